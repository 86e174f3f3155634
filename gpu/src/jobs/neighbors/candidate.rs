//! The order of neighbours: by distance, with NaN last, and then by index.

use crate::math::vector::Scalar;

/// A possible neighbour. The nearer is the less.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Candidate {
    /// The bits of the distance's magnitude, inverted if it is negative, so that they rise with it. All NaNs have
    /// the same, and so do both zeros.
    rank: i64,
    pub index: u32,
}

impl Candidate {
    #[inline(always)]
    pub fn new<T: Scalar>(distance: T, index: u32) -> Self {
        let (nan, is_negative) = (Self::last::<T>().rank as u64, distance < T::zeroed());
        let magnitude = distance.abs().to_word().min(nan);
        // A GPU takes two instructions for each on 64 bits.
        let rank = if size_of::<T>() == 4 {
            (magnitude as i32 ^ -i32::from(is_negative)).into()
        } else {
            magnitude as i64 ^ -i64::from(is_negative)
        };
        Self { rank, index }
    }

    /// One that comes after every real candidate.
    #[inline(always)]
    pub fn last<T: Scalar>() -> Self {
        Self {
            rank: T::from_f64(f64::INFINITY).to_word() as i64 | 1 << (T::MANTISSA_BITS - 1),
            index: u32::MAX,
        }
    }

    #[inline(always)]
    pub fn distance<T: Scalar>(self) -> T {
        let if_negative = T::from_word(!self.rank as u64).negated();
        T::select(self.rank < 0, if_negative, T::from_word(self.rank as u64))
    }

    /// `self < other`, without a branch.
    #[inline(always)]
    pub fn precedes(self, other: Self) -> bool {
        (self.rank < other.rank) | ((self.rank == other.rank) & (self.index < other.index))
    }
}
