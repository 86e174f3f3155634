use bytemuck::{Pod, Zeroable};

/// A number to divide by many times. Each division is a few multiplications, and is exact for every
/// `u64`.
///
/// ```
/// use tuplewise_gpu::index::Divisor;
///
/// let by_31 = Divisor::new(31).unwrap();
/// assert_eq!(by_31.div_rem(u64::MAX), (u64::MAX / 31, u64::MAX % 31));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct Divisor {
    reciprocal: Fraction,
    value: u64,
}

impl Divisor {
    /// `None` for zero.
    #[inline]
    pub const fn new(value: u64) -> Option<Self> {
        if value == 0 {
            return None;
        }
        Some(Self {
            reciprocal: Fraction::reciprocal(value),
            value,
        })
    }

    /// The number that it divides by.
    #[inline(always)]
    pub const fn get(self) -> u64 {
        self.value
    }

    /// The quotient and the remainder.
    #[inline(always)]
    pub const fn div_rem(self, dividend: u64) -> (u64, u64) {
        if self.value == 1 {
            return (dividend, 0);
        }
        let quotient = self.reciprocal.whole_part_of(dividend);
        (quotient, dividend - quotient * self.value)
    }

    /// [`Divisor::div_rem`] in a quarter of the multiplications.
    #[inline(always)]
    pub const fn div_rem_u32(self, dividend: u32) -> (u32, u32) {
        if self.value == 1 {
            return (dividend, 0);
        }
        let quotient = coarse_whole_part(self.reciprocal.coarse(), dividend);
        (quotient, dividend - quotient * self.value as u32)
    }
}

/// A number from 0 up to 1, in 128 bits.
///
/// A reciprocal of `d` is rounded up, so its product with `n` is too large by less than `n / 2^128`.
/// That is less than `1 / d`, so the product has not reached the next multiple of `1 / d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Fraction {
    low: u64,
    high: u64,
}

impl Fraction {
    /// That of 1 wraps to 0.
    #[inline]
    pub const fn reciprocal(value: u64) -> Self {
        let bits = (u128::MAX / value as u128).wrapping_add(1);
        Self {
            low: bits as u64,
            high: (bits >> 64) as u64,
        }
    }

    /// Rounded up to 64 bits, which is enough where `n * d < 2^64`.
    #[inline(always)]
    pub const fn coarse(self) -> u64 {
        self.high.wrapping_add(1)
    }

    #[inline(always)]
    pub const fn whole_part_of(self, factor: u64) -> u64 {
        let carried = high_half(self.low, factor) as u128;
        ((self.high as u128 * factor as u128 + carried) >> 64) as u64
    }

    #[inline(always)]
    pub const fn fractional_part_of(self, factor: u64) -> Self {
        Self {
            low: self.low.wrapping_mul(factor),
            high: high_half(self.low, factor).wrapping_add(self.high.wrapping_mul(factor)),
        }
    }
}

/// The whole part of a fraction of 64 bits times `factor`.
#[inline(always)]
pub(super) const fn coarse_whole_part(fraction: u64, factor: u32) -> u32 {
    let carried = (fraction as u32 as u64 * factor as u64) >> 32;
    (((fraction >> 32) * factor as u64 + carried) >> 32) as u32
}

#[inline(always)]
const fn high_half(a: u64, b: u64) -> u64 {
    ((a as u128 * b as u128) >> 64) as u64
}
