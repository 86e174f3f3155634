//! The order of neighbours: by distance, with NaN last, and then by index.

use crate::math::vector::Scalar;

/// A possible neighbour. The nearer is the less.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Candidate {
    /// The distance's bits, which rise with it, as it is not negative. All NaNs have the same.
    rank: u64,
    pub index: u32,
}

impl Candidate {
    #[inline(always)]
    pub fn new<T: Scalar>(distance: T, index: u32) -> Self {
        Self {
            rank: distance.abs().to_word().min(Self::last::<T>().rank),
            index,
        }
    }

    /// One that comes after every real candidate.
    #[inline(always)]
    pub fn last<T: Scalar>() -> Self {
        Self {
            rank: T::from_f64(f64::INFINITY).to_word() | 1 << (T::MANTISSA_BITS - 1),
            index: u32::MAX,
        }
    }

    #[inline(always)]
    pub fn distance<T: Scalar>(self) -> T {
        T::from_word(self.rank)
    }

    /// `self < other`, without a branch.
    #[inline(always)]
    pub fn precedes(self, other: Self) -> bool {
        (self.rank < other.rank) | ((self.rank == other.rank) & (self.index < other.index))
    }
}
