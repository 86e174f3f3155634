use bytemuck::{Pod, Zeroable};

/// The tuples of `k` different digits below `n`, as Python's `itertools.permutations` orders them.
///
/// Both directions are exact for up to 2^64 - 1 tuples.
///
/// ```
/// use tuplewise_gpu::index::Permutations;
///
/// let podiums = Permutations::new(8, 3).unwrap();
/// assert_eq!(podiums.len(), 336);
/// assert!(podiums.digits(42).unwrap().eq([1, 0, 2]));
/// assert_eq!(podiums.index(&[7, 6, 5]), Some(335));
///
/// let mut podium = [0, 7, 6];
/// assert!(podiums.advance(&mut podium));
/// assert_eq!(podium, [1, 0, 2]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct Permutations {
    values: u64,
    /// At most 20 if there are tuples, as 21! overflows.
    width: u64,
    len: u64,
}

impl Permutations {
    /// `None` if the count overflows. A `k` past `n` leaves no tuples, and a `k` of zero leaves one.
    #[inline]
    pub fn new(n: u64, k: usize) -> Option<Self> {
        let width = k as u64;
        let len = match width <= n {
            true => (0..width).try_fold(1, |len: u64, taken| len.checked_mul(n - taken))?,
            false => 0,
        };
        Some(Self {
            values: n,
            width,
            len,
        })
    }

    /// The number of tuples.
    #[inline(always)]
    pub const fn len(self) -> u64 {
        self.len
    }

    /// Whether there are no tuples.
    #[inline]
    pub const fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The tuple with this index, if there is one.
    #[inline]
    pub fn digits(self, index: u64) -> Option<impl Iterator<Item = u64>> {
        let mut picks = (index < self.len).then(|| self.picks(index))?;
        Some((0..self.width).map(move |_| picks.next()))
    }

    /// The index of this tuple, if it is one.
    #[inline]
    pub fn index(self, digits: &[u64]) -> Option<u64> {
        if digits.len() as u64 != self.width || self.is_empty() {
            return None;
        }
        (0..digits.len()).try_fold(0, |index, column| {
            let (before, digit) = (&digits[..column], digits[column]);
            let lower = before.iter().filter(|&&other| other < digit).count();
            (digit < self.values && !before.contains(&digit))
                .then(|| index * (self.values - column as u64) + (digit - lower as u64))
        })
    }

    /// Turns one of the tuples into the next, and says whether there was one.
    #[inline]
    pub fn advance(self, digits: &mut [u64]) -> bool {
        // Fewer than 64 are taken, so one word has a bit for each that is in the way.
        let first_free = |taken: &[u64], from: u64| {
            let bit = |digit: &u64| match digit.wrapping_sub(from) {
                near @ ..64 => 1 << near,
                _ => 0,
            };
            let bits = taken.iter().map(bit).fold(0, |bits: u64, bit| bits | bit);
            from.saturating_add(bits.trailing_ones().into())
        };
        for first in (0..digits.len()).rev() {
            let risen = first_free(&digits[..=first], digits[first]);
            if risen < self.values {
                digits[first] = risen;
                for later in first + 1..digits.len() {
                    digits[later] = first_free(&digits[..later], 0);
                }
                return true;
            }
        }
        false
    }

    #[inline(always)]
    pub(crate) const fn width(self) -> u64 {
        self.width
    }

    #[inline(always)]
    pub(crate) const fn values(self) -> u64 {
        self.values
    }

    /// Those of its first `head` digits, and those of the rest among the values that these leave.
    pub(crate) fn split(self, head: u64) -> [Self; 2] {
        [(self.values, head), (self.values - head, self.width - head)]
            .map(|(n, k)| Self::new(n, k as usize).unwrap_or(self))
    }

    /// The digits of the tuple with this index, which is below the count.
    #[inline(always)]
    pub(crate) const fn picks(self, index: u64) -> Picks {
        Picks {
            rest: index,
            period: self.len,
            values: self.values,
            taken: Taken {
                places: 0,
                count: 0,
                bits: u64::BITS - self.values.saturating_sub(1).leading_zeros(),
            },
        }
    }
}

/// An index is a mixed-radix number, each of whose digits is a place among the values that are left.
pub(crate) struct Picks {
    rest: u64,
    period: u64,
    values: u64,
    pub taken: Taken,
}

impl Picks {
    /// It is called at most once for each digit.
    #[inline(always)]
    pub fn next(&mut self) -> u64 {
        self.period = (self.period / self.values.max(1)).max(1);
        let place = self.rest / self.period;
        (self.rest, self.values) = (self.rest - place * self.period, self.values - 1);
        let digit = self.taken.digit(place);
        self.taken.places = self.taken.places << self.taken.bits | u128::from(place);
        self.taken.count += 1;
        digit
    }
}

/// The digits that a permutation has used, as the place of each among the values that were then left.
#[derive(Clone, Copy, Default)]
pub(crate) struct Taken {
    /// The latest is lowest. The most that they take is 100 bits, for 20 of 20.
    pub places: u128,
    pub count: u32,
    /// Of each place.
    pub bits: u32,
}

impl Taken {
    /// The value at this place among those that are left.
    #[inline(always)]
    pub fn digit(self, place: u64) -> u64 {
        let mut digit = place;
        self.each_place(|taken| digit += u64::from(digit >= taken));
        digit
    }

    /// From the latest back. A place among the values that are left rises by one for each that it reaches.
    #[inline(always)]
    pub fn each_place(mut self, mut visit: impl FnMut(u64)) {
        let mask = ((1_u128 << self.bits) - 1) as u64;
        while self.count > 0 {
            visit(self.places as u64 & mask);
            (self.places, self.count) = (self.places >> self.bits, self.count - 1);
        }
    }
}
