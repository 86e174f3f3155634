//! The statistics of some of a column's values, how two such merge, and the results that they give.

use bytemuck::{Pod, Zeroable};

use super::{Scale, Variant, Wanted};
use crate::math::vector::{Vector, power_of_two};
use crate::ops::reduce::spread::Moments;

/// It has one form for every type, so that only the reading of cells is compiled for each.
/// Signed integers are held plus their [bias](Variant::bias).
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Partial {
    /// An integer, from its lowest word up, or the bits of an `f64`.
    pub(super) sum: [u64; 2],
    /// The sum of the squares of integers, from its lowest word up, or a [`Spread`].
    pub(super) spread: [u64; 4],
    pub(super) least: Extreme,
    pub(super) greatest: Extreme,
    /// Its values, if the variant has [`Wanted::COUNT`].
    pub count: u64,
}

impl Partial {
    /// Of no values. Merging with it changes no bit.
    pub const EMPTY: Self = Self {
        sum: [0; 2],
        spread: [0; 4],
        least: Extreme::NONE,
        greatest: Extreme::NONE,
        count: 0,
    };

    #[inline(always)]
    pub fn merge(mut self, later: Self, variant: Variant) -> Self {
        if variant.element.is_float() {
            self.sum[0] = (f64::from_bits(self.sum[0]) + f64::from_bits(later.sum[0])).to_bits();
            if variant.has(Wanted::SPREAD) {
                let spread = bytemuck::cast::<_, Spread>(self.spread);
                self.spread = bytemuck::cast(spread.merge(bytemuck::cast(later.spread)));
            }
        } else {
            self.sum = words(joined(self.sum).wrapping_add(joined(later.sum)));
            self.spread = add_squares(self.spread, later.spread);
        }
        self.least = self.least.merge(later.least);
        self.greatest = self.greatest.merge(later.greatest);
        self.count += later.count;
        self
    }

    /// The sum, if its `count` values are integers.
    #[inline]
    pub fn integer_sum(&self, variant: Variant, count: u64) -> i128 {
        joined(self.sum).wrapping_sub(u128::from(variant.bias()) * u128::from(count)) as i128
    }

    /// The sum, if its values are floats.
    #[inline]
    pub fn float_sum(&self) -> f64 {
        f64::from_bits(self.sum[0])
    }

    /// The mean of its `count > 0` integers. It is rounded once, and so lies between their extremes.
    #[inline]
    pub fn integer_mean(&self, variant: Variant, count: u64) -> f64 {
        let sum = self.integer_sum(variant, count);
        if sum.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS {
            return sum as i64 as f64 / count as f64;
        }
        // The quotient has over 70 bits, so its lowest can stand for the remainder.
        let shift = sum.unsigned_abs().leading_zeros();
        let (dividend, count) = (sum.unsigned_abs() << shift, u128::from(count));
        let quotient = (dividend / count) | u128::from(dividend % count != 0);
        quotient as f64 * power_of_two(-(shift as i32)) * sum.signum() as f64
    }

    /// A mean of its floats, or the extreme that rounding has taken that mean past.
    #[inline]
    pub fn between_extremes(&self, variant: Variant, mean: f64) -> f64 {
        if !variant.has(Wanted::LEAST.and(Wanted::GREATEST)) {
            return mean;
        }
        let (least, greatest) = (
            ranked_float(!self.least.rank),
            ranked_float(self.greatest.rank),
        );
        mean.greater(least).lesser(greatest)
    }

    /// The scale at which the sum of its floats is right.
    #[inline]
    pub fn scale_for_sum(&self) -> Scale {
        Scale::for_sum(f64::from_bits(self.sum[0]))
    }

    /// The scale at which the variance of its floats is right.
    #[inline]
    pub fn scale_for_variance(&self) -> Scale {
        let Spread { moments, .. } = bytemuck::cast(self.spread);
        Scale::for_squared_deviations(moments.squared_deviations)
    }

    /// Whether it has an extreme that shows one of its floats to be NaN, which no scale mends.
    #[inline]
    pub fn shows_nan(&self) -> bool {
        self.least.rank == u64::MAX || self.greatest.rank == u64::MAX
    }

    /// The squared deviations of its `count` values, divided by `freedom > 0`.
    #[inline]
    pub fn variance(&self, variant: Variant, count: u64, freedom: u64) -> f64 {
        if variant.element.is_float() {
            let Spread { moments, .. } = bytemuck::cast(self.spread);
            moments.squared_deviations / freedom as f64
        } else {
            integer_variance(self.sum, self.spread, count, freedom)
        }
    }

    /// The bits of the least value, and its first row.
    #[inline]
    pub fn least(&self, variant: Variant) -> (u64, u64) {
        (unranked(!self.least.rank, variant), !self.least.earliness)
    }

    /// The bits of the greatest value, and its first row.
    #[inline]
    pub fn greatest(&self, variant: Variant) -> (u64, u64) {
        let Extreme { rank, earliness } = self.greatest;
        (unranked(rank, variant), !earliness)
    }
}

/// Moments about one of the values. The mean is then small, so that however large the values' offset
/// is, merging loses none of the digits that they differ in.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Spread {
    moments: Moments<f64>,
    pivot: f64,
}

impl Spread {
    /// From the sums of `count > 0` values' differences from the pivot, and of those squared. As the
    /// pivot is among the values, the subtraction loses at most a factor of `count + 1`.
    #[inline(always)]
    pub fn new(count: f64, pivot: f64, differences: f64, squares: f64) -> Self {
        let mean = differences / count;
        let moments = Moments {
            count,
            mean,
            squared_deviations: Vector::mul_add(-differences, mean, squares).greater(0.0),
        };
        Self { moments, pivot }
    }

    /// Keeps the squared deviations of values that differ above zero, even if every square underflowed.
    #[inline(always)]
    pub fn above_zero_if(mut self, values_differ: bool) -> Self {
        let least = if values_differ {
            f64::MIN_POSITIVE
        } else {
            0.0
        };
        self.moments.squared_deviations = self.moments.squared_deviations.greater(least);
        self
    }
}

impl Spread {
    #[inline(always)]
    fn merge(self, mut later: Self) -> Self {
        if self.moments.count == 0.0 {
            return later;
        }
        if later.moments.count == 0.0 {
            return self;
        }
        later.moments.mean += later.pivot - self.pivot;
        let merged = Self {
            moments: self.moments.merge(later.moments),
            pivot: self.pivot,
        };
        merged.above_zero_if(later.moments.mean != self.moments.mean)
    }
}

/// A value and its row, as integers of which the greater pair wins.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Extreme {
    /// The value's [rank](super::Cell::rank), or its complement for a least value. NaN has the highest.
    pub rank: u64,
    /// The row's complement.
    pub earliness: u64,
}

impl Extreme {
    const NONE: Self = Self {
        rank: 0,
        earliness: 0,
    };
}

impl Extreme {
    #[inline(always)]
    fn merge(self, later: Self) -> Self {
        let is_earlier = (later.rank == self.rank) & (later.earliness > self.earliness);
        Self {
            rank: self.rank.max(later.rank),
            earliness: core::hint::select_unpredictable(
                (later.rank > self.rank) | is_earlier,
                later.earliness,
                self.earliness,
            ),
        }
    }
}

const SIGN: u64 = 1 << 63;

/// An integer in the order of the numbers, in which -0 is 0.
#[inline(always)]
pub(super) fn float_rank(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    bits ^ ((bits as i64 >> 63) as u64 | SIGN)
}

#[inline]
fn ranked_float(rank: u64) -> f64 {
    f64::from_bits(if rank & SIGN == 0 { !rank } else { rank ^ SIGN })
}

/// The bits of the cell that has this rank.
#[inline]
fn unranked(rank: u64, variant: Variant) -> u64 {
    if !variant.element.is_float() {
        return rank ^ variant.bias();
    }
    let value = ranked_float(rank);
    match variant.element.bytes() {
        4 if value.is_nan() => f32::NAN.to_bits().into(),
        4 => (value as f32).to_bits().into(),
        _ => one_nan(value).to_bits(),
    }
}

/// Processors differ in the bits that they give a NaN.
#[inline]
pub fn one_nan(value: f64) -> f64 {
    if value.is_nan() { f64::NAN } else { value }
}

#[inline(always)]
fn joined([low, high]: [u64; 2]) -> u128 {
    u128::from(high) << 64 | u128::from(low)
}

#[inline(always)]
pub(super) fn words(value: u128) -> [u64; 2] {
    [value as u64, (value >> 64) as u64]
}

/// Sums of squares have three words.
#[inline(always)]
pub(super) fn add_squares(a: [u64; 4], b: [u64; 4]) -> [u64; 4] {
    let (low, carry) = joined([a[0], a[1]]).overflowing_add(joined([b[0], b[1]]));
    let [first, second] = words(low);
    [first, second, a[2] + b[2] + u64::from(carry), 0]
}

fn integer_variance(sum: [u64; 2], squares: [u64; 4], count: u64, freedom: u64) -> f64 {
    // The count times the squares, less the square of the sum: exact, so nothing cancels.
    let minuend = product(squares, [count, 0]);
    let subtrahend = product([sum[0], sum[1], 0, 0], sum);
    let (mut difference, mut weight, mut borrow) = (0.0, 1.0, false);
    for (from, less) in minuend.into_iter().zip(subtrahend) {
        let word;
        (word, borrow) = from.borrowing_sub(less, borrow);
        difference += word as f64 * weight;
        weight *= power_of_two(64);
    }
    difference / (count as f64 * freedom as f64)
}

/// A product that fits in four words.
fn product(long: [u64; 4], short: [u64; 2]) -> [u64; 4] {
    let mut product = [0; 4];
    for (shift, factor) in short.into_iter().enumerate() {
        let mut carry = 0;
        for (word, part) in product[shift..].iter_mut().zip(long) {
            (*word, carry) = part.carrying_mul_add(factor, carry, *word);
        }
    }
    product
}
