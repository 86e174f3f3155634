//! How products of weights become integers, which add up to the same in any order.

use tuplewise_gpu::jobs::histogram::FRACTION_BITS;
use tuplewise_gpu::jobs::histogram::finish::{BITS_KEPT, Unit};
use tuplewise_gpu::math::vector::Extended;

use crate::jobs::pairs::problem::Problem;
use crate::primitives::points::Set;
use crate::runtime::simd::Simd;
use crate::{Device, Result};

pub(super) struct Weighing {
    /// Of the powers of two that the rows' weights and the columns' are multiplied by.
    pub exponents: [i32; 2],
    /// Each scaled weight is below 2 to this, so that neither a product nor the sum of all overflows.
    bits: i32,
    pub unit: Unit,
    pub of_all_pairs: Extended,
}

/// The power of two just above a magnitude.
pub(super) fn power_above(value: f64) -> i32 {
    let Extended { fraction, exponent } = Extended::new(value);
    exponent as i32 + i32::from(fraction.abs() >= 1.0)
}

/// The sum of the weights, and that of the products of any two.
fn sum_and_sum_of_pairs<T: Simd>(weights: &[T]) -> [Extended; 2] {
    let weights = weights.iter().map(|weight| weight.widen());
    let add = |[sum, pairs]: [f64; 2], weight| [sum + weight, sum.mul_add(weight, pairs)];
    let plain = weights.clone().fold([0.0; 2], add);
    // Products that underflowed cannot matter beside a sum in this range.
    if (1e-280..f64::INFINITY).contains(&plain[1].abs()) && plain[0].is_finite() {
        return plain.map(Extended::new);
    }
    let add = |[sum, pairs]: [Extended; 2], weight| [sum + weight, sum * weight + pairs];
    weights.map(Extended::new).fold([Extended::zero(); 2], add)
}

impl Weighing {
    pub fn new<T: Simd>(device: &Device, problem: &Problem<T>) -> Result<Self> {
        let bits_of_count = (u64::BITS - problem.count.leading_zeros()) as i32;
        let bits = 62.min(126 - FRACTION_BITS - bits_of_count) / 2;
        // The exponent, the power of two below the least scaled weight, the sum of the weights, and the
        // weight of the pairs within the set.
        let describe = |set: &Set<T>, name| -> Result<(i32, i32, [Extended; 2])> {
            let Some(weights) = &set.weights else {
                let sums = [set.points.rows() as f64, 0.0].map(Extended::new);
                return Ok((bits - 1, bits - 1, sums));
            };
            device.check_finite(weights, name)?;
            let found = device.survey(weights)?;
            let [least, largest] =
                [found.least, found.largest].map(|size| power_above(size).max(-1074));
            let exponent = (bits - largest).min(f64::MAX_EXP - 1);
            let sums = sum_and_sum_of_pairs(&weights.clone().into_vec()?);
            Ok((exponent, least - 1 + exponent, sums))
        };
        let (exponent, least, [sum, within]) = describe(&problem.rows, "weights")?;
        let (other_exponent, other_least, of_all_pairs) = match &problem.others {
            None => (exponent, least, within),
            Some(others) => {
                let (exponent, least, [other_sum, _]) = describe(others, "other weights")?;
                (exponent, least, sum * other_sum)
            }
        };
        Ok(Self {
            exponents: [exponent, other_exponent],
            bits,
            unit: Unit {
                exponent: -(FRACTION_BITS + exponent + other_exponent),
                keeps_all: (least + other_least + FRACTION_BITS >= BITS_KEPT).into(),
            },
            of_all_pairs,
        })
    }

    /// The powers of two in a band of weights so narrow that the pairs of any two bands keep all their digits.
    pub fn breadth(&self) -> i32 {
        self.bits - (BITS_KEPT - FRACTION_BITS + 1) / 2
    }
}
