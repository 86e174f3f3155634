//! To be sorted, a row is read as one long number, with a digit for each column that varies, of as few
//! bits as that column needs. Rows are sorted by 64 bits of it. Those that tie are then sorted by the
//! bits from where they first differ, and so on.
//!
//! A column such as 0.1, 0.2, 0.3 needs many bits to say little. It can be given a short digit before its
//! own, which is odd for each of some known values, and even for the gaps between them. After an odd
//! one, its own digit is left out.

use bytemuck::{Pod, Zeroable};

use super::KeyColumns;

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

    #[inline(always)]
    pub fn merge(self, later: Self) -> Self {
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
    pub column: KeyColumns,
    least: u64,
    shift: u32,
    own_bits: u32,
    /// For a short digit, the start and the length of its run in a list of known digits.
    known: [u32; 2],
}

/// A digit's number times 64, plus how many of its high bits come before.
pub type Position = u32;

impl Digit {
    /// `None` if the column does not vary.
    pub fn new(column: KeyColumns, spread: Spread) -> Option<Self> {
        let shift = spread.any.trailing_zeros();
        (spread.least < spread.greatest).then(|| Self {
            column,
            least: spread.least,
            shift,
            own_bits: ((spread.greatest - spread.least) >> shift).ilog2() + 1,
            known: [0; 2],
        })
    }

    /// The short digit for this one, given the start and length of an ascending run of its known values.
    pub fn short(self, start: u32, count: u32) -> Self {
        Self {
            known: [start, count],
            ..self
        }
    }

    /// From 1 to 64.
    #[inline(always)]
    pub fn bits(self) -> u32 {
        match self.known[1] {
            0 => self.own_bits,
            count => u32::BITS - (2 * count).leading_zeros(),
        }
    }

    /// The digit of an ordered value, in the high bits. `known` reads the list of known digits.
    #[inline(always)]
    pub fn of(self, value: u64, known: impl Fn(u32) -> u64) -> u64 {
        let own = (value - self.least) >> self.shift << (64 - self.own_bits);
        let [start, count] = self.known;
        if count == 0 {
            return own;
        }
        let (mut last_not_above, mut left) = (0, count);
        while left > 1 {
            let half = left / 2;
            last_not_above += if known(start + last_not_above + half) <= own {
                half
            } else {
                0
            };
            left -= half;
        }
        let nearest = known(start + last_not_above);
        let short = 2 * last_not_above + u32::from(nearest <= own) + u32::from(nearest < own);
        u64::from(short) << (64 - self.bits())
    }

    /// A row's 64 bits from `start` on, with zeros past its end. `read` gives each of its `digits`, with
    /// what that is [of](Digit::of) the row.
    #[inline(always)]
    pub fn window(digits: u32, start: Position, read: impl Fn(u32) -> (Self, u64)) -> u64 {
        let (mut number, mut skipped) = (start / 64, start % 64);
        let (mut window, mut filled) = (0, 0);
        while filled < 64 && number < digits {
            let (digit, value) = read(number);
            window |= value << skipped >> filled;
            filled += digit.bits() - skipped;
            let is_known = digit.known[1] > 0 && value << (digit.bits() - 1) != 0;
            (number, skipped) = (number + 1 + u32::from(is_known), 0);
        }
        window
    }

    /// Where two rows first differ in the digit that has this number, given what it is [of](Digit::of) each.
    #[inline(always)]
    pub fn parting(number: u32, values: [u64; 2]) -> Option<Position> {
        let difference = values[0] ^ values[1];
        (difference != 0).then(|| number * 64 + difference.leading_zeros())
    }
}
