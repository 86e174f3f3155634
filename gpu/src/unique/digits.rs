//! To be sorted, a row is read as one long number, with a digit for each column that varies, of as few
//! bits as that column needs. Rows are sorted by 64 bits of it. Those that tie are then sorted by the
//! bits from where they first differ, and so on.

use bytemuck::{Pod, Zeroable};

use super::Cells;
use crate::reduction::Merge;

/// What a column's [ordered](super::ordered) values have in common.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Spread {
    pub least: u64,
    pub greatest: u64,
    /// The bits that are set in any.
    pub any: u64,
}

impl Spread {
    pub const EMPTY: Self = Self {
        least: u64::MAX,
        greatest: 0,
        any: 0,
    };

    #[inline(always)]
    pub fn of(value: u64) -> Self {
        Self {
            least: value,
            greatest: value,
            any: value,
        }
    }
}

impl Merge for Spread {
    #[inline(always)]
    fn merge(self, later: Self) -> Self {
        Self {
            least: self.least.min(later.least),
            greatest: self.greatest.max(later.greatest),
            any: self.any | later.any,
        }
    }
}

/// A column, and how its values become digits.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Digit {
    pub column: Cells,
    least: u64,
    shift: u32,
    /// From 1 to 64.
    pub bits: u32,
}

/// A digit's number times 64, plus how many of its high bits come before.
pub type Position = u32;

impl Digit {
    /// `None` if the column does not vary.
    pub fn new(column: Cells, spread: Spread) -> Option<Self> {
        let shift = spread.any.trailing_zeros();
        (spread.least < spread.greatest).then(|| Self {
            column,
            least: spread.least,
            shift,
            bits: ((spread.greatest - spread.least) >> shift).ilog2() + 1,
        })
    }

    /// The digit of an ordered value, in the high bits.
    #[inline(always)]
    fn of(self, value: u64) -> u64 {
        (value - self.least) >> self.shift << (64 - self.bits)
    }

    /// A row's 64 bits from `start` on, with zeros past its end. `read` gives each of its `digits`,
    /// with the ordered value there.
    #[inline(always)]
    pub fn window(digits: u32, start: Position, read: impl Fn(u32) -> (Self, u64)) -> u64 {
        let (mut number, mut skipped) = (start / 64, start % 64);
        let (mut window, mut filled) = (0, 0);
        while filled < 64 && number < digits {
            let (digit, value) = read(number);
            window |= digit.of(value) << skipped >> filled;
            filled += digit.bits - skipped;
            (number, skipped) = (number + 1, 0);
        }
        window
    }

    /// Where two values of this digit, which has this number, first differ.
    #[inline(always)]
    pub fn parting(self, number: u32, values: [u64; 2]) -> Option<Position> {
        let difference = self.of(values[0]) ^ self.of(values[1]);
        (difference != 0).then(|| number * 64 + difference.leading_zeros())
    }
}
