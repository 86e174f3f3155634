//! A list whose values are known exactly, and what a proof needs to know of them all.

use std::fmt;
use std::sync::Arc;

use super::number::Number;
use crate::base::ratio::Ratio;

/// A value of an [`ExactList`].
#[derive(Clone, Copy, Debug)]
pub enum ExactValue {
    /// Digits, times ten to an exponent.
    Decimal(i128, i32),
    /// An infinity, NaN or minus zero.
    Special(f64),
}

/// The integers or decimals that a list of floats was rounded from.
#[derive(Clone)]
pub struct ExactList<'a> {
    value: Arc<dyn Fn(u64) -> ExactValue + Send + Sync + 'a>,
    pub(super) extent: Extent,
}

/// Of some values, to within a few roundings.
#[derive(Clone, Copy, Debug)]
pub(super) struct Extent {
    pub low: f64,
    pub high: f64,
    /// The least and the greatest magnitude, of the values that are finite and not zero.
    pub magnitudes: (f64, f64),
    /// The most digits after the point.
    pub places: u32,
    pub has_specials: bool,
}

impl<'a> ExactList<'a> {
    /// `value` gives the value at an index. The `telling` values show the list's ends, its least
    /// magnitude and its most digits after the point.
    pub fn new(
        value: impl Fn(u64) -> ExactValue + Send + Sync + 'a,
        telling: impl IntoIterator<Item = ExactValue>,
    ) -> Self {
        let mut extent = Extent {
            low: f64::INFINITY,
            high: f64::NEG_INFINITY,
            magnitudes: (f64::INFINITY, 0.0),
            places: 0,
            has_specials: false,
        };
        telling.into_iter().for_each(|value| extent.add(value));
        if extent.low > extent.high {
            (extent.low, extent.high) = (0.0, 0.0);
        }
        let value = Arc::new(value);
        Self { value, extent }
    }

    pub(super) fn number(&self, index: u64) -> Number {
        match (self.value)(index) {
            ExactValue::Decimal(digits, exponent) => Ratio::decimal(digits, exponent).into(),
            ExactValue::Special(value) => Number::Special(value),
        }
    }
}

impl fmt::Debug for ExactList<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.extent.fmt(formatter)
    }
}

impl Extent {
    fn add(&mut self, value: ExactValue) {
        let float = match value {
            ExactValue::Special(value) => {
                self.has_specials = true;
                value
            }
            ExactValue::Decimal(0, _) => 0.0,
            ExactValue::Decimal(mut digits, mut exponent) => {
                while exponent < -(self.places as i32) && digits % 10 == 0 {
                    (digits, exponent) = (digits / 10, exponent + 1);
                }
                self.places = self.places.max(exponent.min(0).unsigned_abs());
                // Two factors, as one could underflow where the value does not.
                let [a, b] = [exponent / 2, exponent - exponent / 2].map(power_of_ten);
                let float = digits as f64 * a * b;
                let (least, most) = self.magnitudes;
                self.magnitudes = (least.min(float.abs()), most.max(float.abs()));
                float
            }
        };
        (self.low, self.high) = (self.low.min(float), self.high.max(float));
    }
}

fn power_of_ten(exponent: i32) -> f64 {
    if exponent == 0 {
        1.0
    } else {
        10_f64.powi(exponent)
    }
}
