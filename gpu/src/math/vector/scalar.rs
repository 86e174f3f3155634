//! `f32` and `f64` as vectors of one lane, and what differs between the two types.

use super::{Four, MOST_LANES, Twice, Vector};
use crate::arch::float;

/// `f32` or `f64`.
pub trait Scalar:
    Vector<Scalar = Self, Mask = bool, Register = Self, Wide = f64> + PartialOrd + Send + Sync
{
    /// The 16 bytes that a GPU thread can load at once.
    type Widest: Vector<Scalar = Self, Register = Self, Wide: Vector<Register = f64>>;

    const NAME: &'static str;
    const MANTISSA_BITS: i32;
    const MAX_EXPONENT: i32;
    /// 0, 1, 2, and so on.
    const COUNTING: &'static [Self; MOST_LANES];

    /// A sum of squares below this may have lost bits to underflow.
    const TINY_SQUARE: f64;
    /// A sum of squares above this may have overflowed.
    const HUGE_SQUARE: f64;
    /// Differences times this, or divided by it, bring a tiny or huge sum of squares into range.
    const RESCALE: f64;
    /// Between points whose coordinates are zero or have magnitudes in this range, a squared
    /// distance is zero or neither tiny nor huge, at any width below 2^32.
    const PLAIN_MAGNITUDES: (f64, f64);

    fn from_f64(value: f64) -> Self;
    fn from_u32(value: u32) -> Self;
    fn to_u32(self) -> u32;
    /// The value whose bits are the lowest of these.
    fn from_word(bits: u64) -> Self;
    fn to_word(self) -> u64;
    fn abs(self) -> Self;
    /// A positive normal number as a factor between the roots of 1/2 and 2, and a power of two's exponent.
    fn split_exponent(self) -> (Self, Self);

    /// Whether distances from a point with this coordinate may need rescaling, or not be finite.
    #[inline(always)]
    fn needs_rescaling(self) -> bool {
        let (least, most) = Self::PLAIN_MAGNITUDES;
        let magnitude = self.greater(self.negated());
        let plain = (magnitude >= Self::from_f64(least)) & (magnitude <= Self::from_f64(most));
        !(plain | (self == Self::from_f64(0.0)))
    }
}

pub(crate) const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

macro_rules! scalar {
    (
        $type:ident, widest: $widest:ty, squares: 2^$tiny:literal to 2^$huge:literal, rescale: 2^$rescale:literal,
        floor: $floor:ident,
        $($(#[$only:meta])? $method:ident($($argument:ident),*) = $instruction:ident;)*
    ) => {
        impl Scalar for $type {
            type Widest = $widest;

            const NAME: &'static str = stringify!($type);
            const MANTISSA_BITS: i32 = $type::MANTISSA_DIGITS as i32 - 1;
            const MAX_EXPONENT: i32 = $type::MAX_EXP;
            const COUNTING: &'static [Self; MOST_LANES] = &{
                let mut values = [0.0; MOST_LANES];
                let mut lane = 0;
                while lane < MOST_LANES {
                    values[lane] = lane as $type;
                    lane += 1;
                }
                values
            };

            const TINY_SQUARE: f64 = power_of_two($tiny);
            const HUGE_SQUARE: f64 = power_of_two($huge);
            const RESCALE: f64 = power_of_two($rescale);
            // Two such values differ by at least the last place of the least, and by at most twice
            // the greatest, which 2^32 axes can multiply by 2^16.
            const PLAIN_MAGNITUDES: (f64, f64) = (
                power_of_two($tiny / 2 + Self::MANTISSA_BITS),
                power_of_two($huge / 2 - 17),
            );

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as $type
            }

            #[inline(always)]
            fn from_u32(value: u32) -> Self {
                value as $type
            }

            #[inline(always)]
            fn to_u32(self) -> u32 {
                self as u32
            }

            #[inline(always)]
            fn from_word(bits: u64) -> Self {
                Self::from_bits(bits as _)
            }

            #[inline(always)]
            fn to_word(self) -> u64 {
                self.to_bits().into()
            }

            #[inline(always)]
            fn abs(self) -> Self {
                $type::abs(self)
            }

            #[inline(always)]
            fn split_exponent(self) -> (Self, Self) {
                let (one, least) = ((1.0 as $type).to_bits(), core::$type::consts::FRAC_1_SQRT_2.to_bits());
                // The exponent field steps up at the root of 2, and no longer at 2.
                let shifted = self.to_bits().wrapping_add(one - least);
                let factor = Self::from_bits((shifted & ((1 << Self::MANTISSA_BITS) - 1)) + least);
                // As the last bits of a large power of two, the field becomes a float without a conversion.
                let large = power_of_two(Self::MANTISSA_BITS) as $type;
                let field = Self::from_bits(large.to_bits() | shifted >> Self::MANTISSA_BITS);
                (factor, field - (large + (Self::MAX_EXPONENT - 1) as $type))
            }
        }

        // SAFETY: a float is one lane, and each method is that float's own operation.
        unsafe impl Vector for $type {
            type Scalar = Self;
            type Mask = bool;
            type Register = Self;
            type Wide = f64;

            $(
                $(#[$only])?
                #[inline(always)]
                fn $method(self, $($argument: Self),*) -> Self {
                    float::$instruction(self, $($argument),*)
                }
            )*

            #[cfg(target_arch = "nvptx64")]
            #[inline(always)]
            fn rounded_down(self) -> Self {
                float::$floor(self)
            }

            #[cfg(target_arch = "nvptx64")]
            #[inline(always)]
            fn fast_div(self, divisor: Self) -> Self {
                self * divisor.fast_recip()
            }

            #[inline(always)]
            fn splat(value: Self) -> Self {
                value
            }

            #[inline(always)]
            fn less(self, other: Self) -> bool {
                self < other
            }

            #[inline(always)]
            fn at_most(self, other: Self) -> bool {
                self <= other
            }

            #[inline(always)]
            fn equals(self, other: Self) -> bool {
                self == other
            }

            #[inline(always)]
            fn select(mask: bool, yes: Self, no: Self) -> Self {
                core::hint::select_unpredictable(mask, yes, no)
            }

            #[inline(always)]
            fn any(mask: bool) -> bool {
                mask
            }

            #[inline(always)]
            fn widen(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn shift_exponent(self, rounded: Self) -> Self {
                Self::from_bits(self.to_bits().wrapping_add(rounded.to_bits() << Self::MANTISSA_BITS))
            }

            #[inline(always)]
            fn repeat_register(register: Self) -> Self {
                register
            }

            #[inline(always)]
            fn sum_registers(self) -> Self {
                self
            }

            #[inline(always)]
            fn min_registers(self) -> Self {
                self
            }
        }
    };
}

scalar! {
    f32, widest: Four<f32>, squares: 2^-100 to 2^126, rescale: 2^100,
    floor: floor_f32,
    mul_add(factor, addend) = fma_f32;
    sqrt() = sqrt_f32;
    sqrt_in_range() = sqrt_in_range_f32;
    #[cfg(target_arch = "nvptx64")]
    rough_sqrt() = rough_sqrt_f32;
    fast_rsqrt() = fast_rsqrt_f32;
    fast_recip() = fast_recip_f32;
    #[cfg(target_arch = "nvptx64")]
    fast_exp() = fast_exp_f32;
    greatest(other) = max_f32;
    least(other) = min_f32;
}

scalar! {
    f64, widest: Twice<f64>, squares: 2^-960 to 2^1000, rescale: 2^600,
    floor: floor_f64,
    mul_add(factor, addend) = fma_f64;
    sqrt() = sqrt_f64;
    #[cfg(target_arch = "nvptx64")]
    rough_sqrt() = rough_sqrt_f64;
    fast_rsqrt() = fast_rsqrt_f64;
    fast_recip() = fast_recip_f64;
}
