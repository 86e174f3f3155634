//! The powers of two that bring `f64` values to where their sums and squares fit.

use crate::math::vector::power_of_two;

/// What a pass multiplies each value by. Every job starts with [`Scale::One`], and its results show the
/// rare columns that need another pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    One,
    /// For a sum, or squared deviations, that overflowed.
    Down,
    /// For squared deviations so small that the squares may have lost digits.
    Up,
}

impl Scale {
    /// Scaled by this, both the least difference of two `f64` and the greatest have normal squares.
    const EXPONENT: i32 = 640;
    /// From here up, what underflowed is less than a rounding error, even for 2^53 values.
    const LEAST_SQUARED_DEVIATIONS: f64 = power_of_two(-900);

    #[inline(always)]
    pub fn factor(self) -> f64 {
        match self {
            Self::One => 1.0,
            Self::Down => power_of_two(-Self::EXPONENT),
            Self::Up => power_of_two(Self::EXPONENT),
        }
    }

    /// The scale at which to compute a sum that came out as this.
    #[inline(always)]
    pub(super) fn for_sum(sum: f64) -> Self {
        if sum.is_finite() {
            Self::One
        } else {
            Self::Down
        }
    }

    /// The same for squared deviations, which are zero only if all the values are equal.
    #[inline(always)]
    pub(super) fn for_squared_deviations(squares: f64) -> Self {
        if squares > 0.0 && squares < Self::LEAST_SQUARED_DEVIATIONS {
            Self::Up
        } else {
            Self::for_sum(squares)
        }
    }
}
