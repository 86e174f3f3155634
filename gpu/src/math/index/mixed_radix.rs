use bytemuck::{Pod, Zeroable};

use super::divisor::{Fraction, coarse_whole_part};

/// The tuples whose digit `i` is below `radices[i]`, with the last varying fastest, as Python's
/// `itertools.product` orders them.
///
/// Both directions are exact for up to 2^64 - 1 tuples.
///
/// ```
/// use tuplewise_gpu::index::MixedRadix;
///
/// let clock = MixedRadix::new(&[24, 60, 60]).unwrap();
/// assert_eq!(clock.len(), 86_400);
/// assert!(clock.digits(3725).unwrap().eq([1, 2, 5]));
/// assert_eq!(clock.index(&[1, 2, 5]), Some(3725));
///
/// let minutes = clock.places().nth(1).unwrap();
/// assert_eq!((minutes.stride(), minutes.digit(3725)), (60, 2));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MixedRadix<'a> {
    radices: &'a [u64],
    len: u64,
}

impl<'a> MixedRadix<'a> {
    /// `None` if the count overflows. A radix of zero leaves no tuples, and no radices leave one.
    #[inline]
    pub fn new(radices: &'a [u64]) -> Option<Self> {
        let len = if radices.contains(&0) {
            0
        } else {
            let times = |len: u64, &radix| len.checked_mul(radix);
            radices.iter().try_fold(1, times)?
        };
        Some(Self { radices, len })
    }

    /// The number of tuples.
    #[inline]
    pub const fn len(self) -> u64 {
        self.len
    }

    /// Whether there are no tuples.
    #[inline]
    pub const fn is_empty(self) -> bool {
        self.len == 0
    }

    /// A place for each radix, or none if there are no tuples. Making one takes a division, so keep
    /// them for a loop or a kernel.
    #[inline]
    pub fn places(self) -> impl Iterator<Item = Place> + use<'a> {
        self.radices.iter().scan(self.len, |period, &radix| {
            let place = (*period > 0).then(|| Place {
                reciprocal: Fraction::reciprocal(*period),
                radix,
                stride: *period / radix,
            })?;
            *period = place.stride;
            Some(place)
        })
    }

    /// The tuple with this index, if there is one.
    #[inline]
    pub fn digits(self, index: u64) -> Option<impl Iterator<Item = u64> + use<'a>> {
        (index < self.len).then(|| self.places().map(move |place| place.digit(index)))
    }

    /// The index of this tuple, if it is one.
    #[inline]
    pub fn index(self, digits: &[u64]) -> Option<u64> {
        if digits.len() != self.radices.len() || self.is_empty() {
            return None;
        }
        let mut places = digits.iter().zip(self.radices);
        places.try_fold(0, |index, (&digit, &radix)| {
            (digit < radix).then(|| index * radix + digit)
        })
    }
}

/// One position in the tuples of a [`MixedRadix`]. It gives its digit of any index with no division,
/// and without the other digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct Place {
    /// Of the period.
    reciprocal: Fraction,
    radix: u64,
    stride: u64,
}

impl Place {
    /// How many values the digit takes.
    #[inline(always)]
    pub const fn radix(self) -> u64 {
        self.radix
    }

    /// For how many indices it keeps each value.
    #[inline(always)]
    pub const fn stride(self) -> u64 {
        self.stride
    }

    /// After how many indices it starts again.
    #[inline(always)]
    pub const fn period(self) -> u64 {
        self.stride * self.radix
    }

    /// `index / stride % radix`, for every `u64`.
    #[inline(always)]
    pub const fn digit(self, index: u64) -> u64 {
        let through_period = self.reciprocal.fractional_part_of(index);
        through_period.whole_part_of(self.radix)
    }

    /// [`Place::digit`] in a quarter of the multiplications, if the period is below 2^32 or the radix is 1.
    #[inline(always)]
    pub(crate) const fn digit_in_short_period(self, index: u32) -> u32 {
        let through_period = self.reciprocal.coarse().wrapping_mul(index as u64);
        coarse_whole_part(through_period, self.radix as u32)
    }
}
