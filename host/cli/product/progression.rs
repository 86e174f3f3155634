//! `START:STOP[:STEP]`, in exact decimal arithmetic and without storing its values.

use tuplewise::internal::Steps;

use super::number::{Decimal, Number};

#[derive(Clone, Copy)]
pub struct Progression {
    /// The digits of the first value and of the step, which share the exponent.
    first: i128,
    step: i128,
    exponent: i32,
    /// Whether the start and the step were written as integers.
    is_whole: bool,
    pub len: u64,
}

impl Progression {
    pub fn parse(text: &str) -> Result<Self, String> {
        const TOO_LONG: &str = "a range's numbers must be finite, and span at most 38 digits";
        let parts: Vec<&str> = text.split(':').map(str::trim).collect();
        let parts = match parts[..] {
            [start, stop] => [start, stop, "1"],
            [start, stop, step] => [start, stop, step],
            _ => return Err("a range is START:STOP or START:STOP:STEP".into()),
        };
        if let Some(part) = parts.iter().find(|part| part.parse::<f64>().is_err()) {
            return Err(format!(
                "a range is START:STOP[:STEP], and {part:?} is not a number"
            ));
        }
        let [Some(start), Some(stop), Some(step)] = parts.map(Decimal::parse) else {
            return Err(TOO_LONG.into());
        };
        if step.digits == 0 {
            return Err("the step is zero".into());
        }
        let is_integer = |text| matches!(Number::parse(text), Some(Number::Integer(_)));
        let significant = [start, stop, step]
            .into_iter()
            .filter(|part| part.digits != 0);
        let exponent = significant.map(|part| part.exponent).min().unwrap_or(0);
        let [Some(first), Some(last), Some(step)] =
            [start, stop, step].map(|part| part.scaled_to(exponent))
        else {
            return Err(TOO_LONG.into());
        };
        let span = last.checked_sub(first).ok_or(TOO_LONG)?;
        if span != 0 && (span < 0) != (step < 0) {
            return Err("the step leads away from the stop; to count down, write 5:1:-1".into());
        }
        let len = span.unsigned_abs() / step.unsigned_abs() + 1;
        Ok(Self {
            first,
            step,
            exponent,
            is_whole: is_integer(parts[0]) && is_integer(parts[2]),
            len: len.try_into().map_err(|_| {
                format!("the range has {len} values, and at most 2^64 - 1 can be numbered")
            })?,
        })
    }

    pub fn get(&self, index: u64) -> Number {
        let decimal = Decimal {
            digits: self.first + self.step * i128::from(index),
            exponent: self.exponent,
        };
        let whole = self.is_whole.then(|| decimal.scaled_to(0)).flatten();
        whole.map_or(Number::Decimal(decimal), Number::Integer)
    }

    /// The same in f64, if only the division rounds.
    pub fn steps(&self) -> Option<Steps> {
        const MOST_EXACT_POWER: u32 = 22;
        let exponent = self.exponent.min(0);
        let exact = |digits| {
            let decimal = Decimal {
                digits,
                exponent: self.exponent,
            };
            let digits = decimal.scaled_to(exponent)?;
            (digits.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS).then_some(digits as f64)
        };
        let span = self.step * i128::from(self.len - 1);
        exact(span).and(exact(self.first + span))?;
        let power = Some(exponent.unsigned_abs()).filter(|&power| power <= MOST_EXACT_POWER)?;
        Some(Steps {
            first: exact(self.first)?,
            step: exact(self.step)?,
            divisor: 10_u128.pow(power) as f64,
        })
    }

    /// A type that holds the values at these indices holds them all: two at each end, which show both
    /// the extent and the spacing, and those beside zero.
    pub fn telling_indices(&self) -> impl Iterator<Item = u64> + use<> {
        let zero = self.first.unsigned_abs() / self.step.unsigned_abs();
        let (zero, last) = (zero.try_into().unwrap_or(u64::MAX), self.len - 1);
        let beside = move |index: u64| index.saturating_sub(1)..=index.saturating_add(1).min(last);
        [0, zero, last].into_iter().flat_map(beside)
    }
}
