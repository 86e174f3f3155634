//! How products of weights become integers, which add up to the same in any order.

use tuplewise_gpu::jobs::histogram::FRACTION_BITS;
use tuplewise_gpu::jobs::histogram::finish::{BITS_KEPT, Unit};
use tuplewise_gpu::math::vector::Extended;

use crate::primitives::points::Set;
use crate::runtime::simd::Simd;
use crate::{Device, Result};

pub(super) struct Weighing {
    /// Of the powers of two that the rows' weights and the columns' are multiplied by.
    pub exponents: [i32; 2],
    /// Each scaled weight is below 2 to this, so that neither a product nor the sum of all overflows.
    bits: i32,
    pub unit: Unit,
}

/// The power of two just above a magnitude.
pub(super) fn power_above(value: f64) -> i32 {
    let Extended { fraction, exponent } = Extended::new(value);
    exponent as i32 + i32::from(fraction.abs() >= 1.0)
}

impl Weighing {
    pub fn new<T: Simd>(
        device: &Device,
        (rows, others): (&Set<T>, Option<&Set<T>>),
        most_pairs: u64,
    ) -> Result<Self> {
        let bits_of_count = (u64::BITS - most_pairs.leading_zeros()) as i32;
        let bits = 62.min(126 - FRACTION_BITS - bits_of_count) / 2;
        // The exponent, and the power of two below the least scaled weight.
        let describe = |set: &Set<T>, name| -> Result<(i32, i32)> {
            let Some(weights) = &set.weights else {
                return Ok((bits - 1, bits - 1));
            };
            device.check_finite(weights, name)?;
            let found = device.survey(weights)?;
            let [least, largest] =
                [found.least, found.largest].map(|size| power_above(size).max(-1074));
            let exponent = (bits - largest).min(f64::MAX_EXP - 1);
            Ok((exponent, least - 1 + exponent))
        };
        let (exponent, least) = describe(rows, "weights")?;
        let (other_exponent, other_least) = match others {
            None => (exponent, least),
            Some(others) => describe(others, "other weights")?,
        };
        Ok(Self {
            exponents: [exponent, other_exponent],
            bits,
            unit: Unit {
                exponent: -(FRACTION_BITS + exponent + other_exponent),
                keeps_all: (least + other_least + FRACTION_BITS >= BITS_KEPT).into(),
            },
        })
    }

    /// The powers of two in a band of weights so narrow that the pairs of any two bands keep all their digits.
    pub fn breadth(&self) -> i32 {
        self.bits - (BITS_KEPT - FRACTION_BITS + 1) / 2
    }
}
