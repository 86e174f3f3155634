//! Which statistics a job computes, and the words of a [`Partial`] that it keeps for them.

use super::{Cell, Partial, Scale};
use crate::arch::constant::{self, Setting, loaded};
use crate::math::element::ElementType;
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
    /// The number of values that are present. A variant has it if it skips any.
    pub const COUNT: Self = Self(1 << 10);
    /// The sum, and the extremes if rounding could take the mean past them. It has no word of its own.
    pub const MEAN: Self = Self::SUM.and(Self(1 << 31));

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
    /// How cells are read.
    flags: u32,
}

impl Variant {
    const IS_MASKED: u32 = 1;
    const SKIPS_NAN: u32 = 2;
    const SCALES_DOWN: u32 = 4;
    const SCALES_UP: u32 = 8;
    /// Up to so many copies of an `f32` add up exactly in an `f64`. As rounding keeps order, a mean of so
    /// many values cannot pass their extremes.
    const MOST_EXACT_F32_ROWS: u64 = 1 << (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS);

    /// For columns of at most this many rows.
    pub fn new(element: ElementType, wanted: Wanted, rows: u64) -> Self {
        let mut variant = Self {
            element,
            words: wanted.0,
            flags: 0,
        };
        let can_stray = element == ElementType::F64
            || (element == ElementType::F32 && rows > Self::MOST_EXACT_F32_ROWS);
        if variant.has(Wanted::MEAN) && can_stray {
            variant.words |= Wanted::LEAST.and(Wanted::GREATEST).0;
        }
        variant.words &= 2 * Wanted::COUNT.0 - 1;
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

    /// The same, skipping the cells that a mask marks as missing, or those that are NaN, or both.
    pub fn skipping(mut self, is_masked: bool, skips_nan: bool) -> Self {
        self.flags |= u32::from(is_masked) * Self::IS_MASKED;
        self.flags |= u32::from(skips_nan && self.element.is_float()) * Self::SKIPS_NAN;
        self.words |= u32::from(self.flags != 0) * Wanted::COUNT.0;
        self
    }

    /// The pass over the same `f64` values that computes again what this scale can mend.
    pub fn rescaled(mut self, scale: Scale) -> Self {
        let spread = Wanted::SPREAD.0 * 0b1111;
        let (mended, flag) = match scale {
            Scale::One => return self,
            Scale::Down => (spread | Wanted::SUM.0, Self::SCALES_DOWN),
            Scale::Up => (spread, Self::SCALES_UP),
        };
        self.words &= mended | Wanted::COUNT.0;
        self.flags |= flag;
        self
    }

    /// The load-time constants that select it.
    pub fn constants(self) -> [Setting; 3] {
        [
            constant::ELEMENT.set(self.element.code()),
            constant::PARTIAL_WORDS.set(self.words),
            constant::COLUMN_FLAGS.set(self.flags),
        ]
    }

    /// The one that the running kernel was loaded for.
    #[inline(always)]
    pub(crate) fn loaded() -> Self {
        Self {
            element: ElementType::from_code(loaded!(ELEMENT)),
            words: loaded!(PARTIAL_WORDS),
            flags: loaded!(COLUMN_FLAGS),
        }
    }

    #[inline(always)]
    pub fn has(self, wanted: Wanted) -> bool {
        self.words & wanted.0 == wanted.0
    }

    /// Whether it takes every cell, at the scale that it has.
    #[inline(always)]
    pub fn is_plain(self) -> bool {
        self.flags == 0
    }

    #[inline(always)]
    pub fn is_masked(self) -> bool {
        self.flags & Self::IS_MASKED != 0
    }

    #[inline(always)]
    pub fn skips_nan(self) -> bool {
        self.flags & Self::SKIPS_NAN != 0
    }

    /// Whether this cell is a NaN that it skips. `T` need only have the size of its type.
    #[inline(always)]
    pub fn skips<T: Cell>(self, cell: T) -> bool {
        self.skips_nan()
            & match size_of::<T>() {
                4 => f32::from_bits(cell.bits() as u32).is_nan(),
                8 => f64::from_bits(cell.bits()).is_nan(),
                _ => false,
            }
    }

    /// Whether it multiplies cells of the type `T` by anything but 1.
    #[inline(always)]
    pub fn is_scaled<T: Cell>(self) -> bool {
        T::CAN_LEAVE_RANGE && self.flags & (Self::SCALES_DOWN | Self::SCALES_UP) != 0
    }

    /// A cell at its scale.
    #[inline(always)]
    pub fn scaled<T: Cell>(self, cell: T) -> T {
        if !self.is_scaled::<T>() {
            return cell;
        }
        let is_up = self.flags & Self::SCALES_UP != 0;
        cell.times(if is_up { Scale::Up } else { Scale::Down }.factor())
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
        let before: [u64; 11] = bytemuck::cast(partial);
        let (mut after, mut planes) = ([0; 11], 0);
        unrolled!(WORD in 0 1 2 3 4 5 6 7 8 9 10 => {
            if self.words & 1 << WORD != 0 {
                planes += 1;
                after[WORD as usize] = map(planes - 1, before[WORD as usize]);
            }
        });
        bytemuck::cast(after)
    }
}
