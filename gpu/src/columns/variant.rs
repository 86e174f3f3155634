//! Which statistics a job computes, and the words of a [`Partial`] that it keeps for them.

use super::Partial;
use crate::arch::constant::load_time_constant;
use crate::element::ElementType;
use crate::unrolled;

/// A set of statistics. Each is the bit of its first word in a [`Partial`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wanted(u32);

impl Wanted {
    pub const NONE: Self = Self(0);
    pub const SUM: Self = Self(1);
    pub const SPREAD: Self = Self(1 << 2);
    pub const LEAST: Self = Self(1 << 6);
    pub const LEAST_AND_ROW: Self = Self(0b11 << 6);
    pub const GREATEST: Self = Self(1 << 8);
    pub const GREATEST_AND_ROW: Self = Self(0b11 << 8);

    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// The choices that a loop is compiled for. On the GPU they are load-time constants.
///
/// Partials are stored as planes, an array for each word that is kept, so that memory and transfers
/// are spent only on what was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variant {
    pub element: ElementType,
    /// A bit for each word that is kept.
    words: u32,
}

impl Variant {
    /// For columns of at most this many rows.
    pub fn new(element: ElementType, wanted: Wanted, rows: u64) -> Self {
        let mut variant = Self {
            element,
            words: wanted.0,
        };
        let words_for = |bits: u32| (bits + u64::BITS - rows.leading_zeros()).div_ceil(u64::BITS);
        let (sum, spread) = match (element.is_float(), 8 * element.bytes()) {
            (true, _) => (1, 4),
            (false, bits) => (words_for(bits), words_for(2 * bits)),
        };
        // The spread of integers is made from their sum and their squares.
        if variant.has(Wanted::SUM) || (variant.has(Wanted::SPREAD) && !element.is_float()) {
            variant.words |= Wanted::SUM.0 * ((1 << sum) - 1);
        }
        if variant.has(Wanted::SPREAD) {
            variant.words |= Wanted::SPREAD.0 * ((1 << spread) - 1);
        }
        variant
    }

    /// The load-time constants that select it.
    pub fn constants(self) -> [u32; 2] {
        [self.element.code(), self.words]
    }

    /// The one that the running kernel was loaded for.
    #[inline(always)]
    pub(crate) fn loaded() -> Self {
        Self {
            element: ElementType::from_code(load_time_constant::<0>()),
            words: load_time_constant::<1>(),
        }
    }

    #[inline(always)]
    pub fn has(self, wanted: Wanted) -> bool {
        self.words & wanted.0 == wanted.0
    }

    /// The number of words that are kept.
    pub fn planes(self) -> u32 {
        self.words.count_ones()
    }

    /// Without the words that serve only to merge: of the spread of floats, all but the third.
    pub fn finished(self) -> Self {
        let spent = if self.element.is_float() { 0b1011 } else { 0 };
        Self {
            words: self.words & !(Wanted::SPREAD.0 * spent),
            ..self
        }
    }

    /// The numbers of those of its planes that `fewer` keeps.
    pub fn planes_kept_by(self, fewer: Self) -> impl Iterator<Item = usize> {
        let bits = (0..u32::BITS).map(|word| 1 << word);
        let planes = bits.filter(move |bit| self.words & bit != 0).enumerate();
        planes.filter_map(move |(plane, bit)| (fewer.words & bit != 0).then_some(plane))
    }

    /// The bit whose flip makes a signed integer unsigned, in the same order. Otherwise zero.
    #[inline(always)]
    pub fn bias(self) -> u64 {
        u64::from(self.element.is_signed_integer()) << (8 * self.element.bytes() - 1)
    }

    /// Replaces each kept word by a function of its plane's number and itself, and the rest by zero.
    #[inline(always)]
    pub fn map_words(self, partial: Partial, mut map: impl FnMut(u32, u64) -> u64) -> Partial {
        let before: [u64; 10] = bytemuck::cast(partial);
        let (mut after, mut planes) = ([0; 10], 0);
        unrolled!(WORD in 0 1 2 3 4 5 6 7 8 9 => {
            if self.words & 1 << WORD != 0 {
                planes += 1;
                after[WORD as usize] = map(planes - 1, before[WORD as usize]);
            }
        });
        bytemuck::cast(after)
    }
}
