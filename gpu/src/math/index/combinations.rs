use bytemuck::{Pod, Zeroable};

/// The ascending tuples of `k` digits below `n`, as Python's `itertools.combinations` and
/// `combinations_with_replacement` order them.
///
/// Both directions are exact for up to 2^64 - 1 tuples.
///
/// ```
/// use tuplewise_gpu::index::Combinations;
///
/// let hands = Combinations::new(52, 5).unwrap();
/// assert_eq!(hands.len(), 2_598_960);
/// assert!(hands.digits(48).unwrap().eq([0, 1, 2, 4, 5]));
/// assert_eq!(hands.index(&[47, 48, 49, 50, 51]), Some(2_598_959));
///
/// let mut hand = [0, 1, 2, 50, 51];
/// assert!(hands.advance(&mut hand));
/// assert_eq!(hand, [0, 1, 3, 4, 5]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct Combinations {
    /// A digit's *room* is how much it can still rise. This is the room of each in the first tuple, and
    /// in any tuple the rooms descend.
    room: u64,
    width: u64,
    /// The least step from a digit to the next: 1, or with replacement 0.
    gap: u64,
    len: u64,
}

/// Gives the number of ways for so many digits, which are at least [`Combinations::LEAST_LOOKED_UP`], to all
/// have less than some room.
pub(crate) trait Ways: Copy {
    fn get(self, digits: u64, room: u64) -> u64;
}

/// Works each out, with a division for each digit.
#[derive(Clone, Copy)]
struct Computed;

impl Ways for Computed {
    #[inline]
    fn get(self, digits: u64, room: u64) -> u64 {
        let most = room.checked_sub(1);
        most.map_or(0, |most| ways_within(digits, most).unwrap_or(u64::MAX))
    }
}

impl Combinations {
    /// The ways for fewer digits have closed forms.
    pub(crate) const LEAST_LOOKED_UP: u64 = 4;

    /// `None` if the count overflows. A `k` past `n` leaves no tuples, and a `k` of zero leaves one.
    #[inline]
    pub fn new(n: u64, k: usize) -> Option<Self> {
        Self::with_room(n.checked_sub(k as u64), k as u64, 1)
    }

    /// As [`Combinations::new`], where a digit may equal the one before.
    #[inline]
    pub fn with_replacement(n: u64, k: usize) -> Option<Self> {
        Self::with_room(n.checked_sub(k.min(1) as u64), k as u64, 0)
    }

    #[inline]
    fn with_room(room: Option<u64>, width: u64, gap: u64) -> Option<Self> {
        Some(Self {
            room: room.unwrap_or(0),
            width,
            gap,
            len: room.map_or(Some(0), |room| ways_within(width, room))?,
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
        let mut rooms = (index < self.len).then(|| self.rooms(index))?;
        Some((0..self.width).map(move |column| self.digit(column, rooms.next(Computed))))
    }

    /// The index of this tuple, if it is one.
    #[inline]
    pub fn index(self, digits: &[u64]) -> Option<u64> {
        let (mut index, mut most) = (self.len.checked_sub(1)?, self.room);
        if digits.len() as u64 != self.width {
            return None;
        }
        for (column, &digit) in (0..).zip(digits) {
            most = (self.digit(column, 0).checked_sub(digit)).filter(|&room| room <= most)?;
            index -= ways_below(self.width - column, most, Computed);
        }
        Some(index)
    }

    /// Turns one of the tuples into the next, and says whether there was one.
    #[inline]
    pub fn advance(self, digits: &mut [u64]) -> bool {
        let first = self.first_to_rise(digits);
        first.inspect(|&first| self.raise(digits, first)).is_some()
    }

    /// The first column in which the next tuple differs, if there is one.
    #[inline]
    pub(crate) fn first_to_rise(self, digits: &[u64]) -> Option<usize> {
        (0..digits.len()).rfind(|&column| digits[column] < self.digit(column as u64, 0))
    }

    /// Raises that column, and starts the later ones again.
    #[inline]
    pub(crate) fn raise(self, digits: &mut [u64], first: usize) {
        let risen = digits[first] + 1;
        for (later, digit) in (0..).zip(&mut digits[first..]) {
            *digit = risen + later * self.gap;
        }
    }

    #[inline(always)]
    pub(crate) const fn width(self) -> u64 {
        self.width
    }

    #[inline(always)]
    pub(crate) const fn room(self) -> u64 {
        self.room
    }

    /// The digit of a column that has so much room.
    #[inline(always)]
    pub(crate) const fn digit(self, column: u64, room: u64) -> u64 {
        self.room - room + column * self.gap
    }

    /// The same with fewer digits, which have as much room.
    pub(crate) fn narrowed(self, width: u64) -> Self {
        Self::with_room(Some(self.room), width.min(self.width), self.gap).unwrap_or(self)
    }

    /// The rooms of the tuple with this index, which is below the count.
    #[inline(always)]
    pub(crate) const fn rooms(self, index: u64) -> Rooms {
        Rooms {
            later: self.len - 1 - index,
            last: self.room,
            left: self.width,
        }
    }
}

/// The tuples after one are, for each of its digits, those that first differ there: all the ways for that digit
/// and the rest to have less room. So each room is the most that the count of later tuples allows.
pub(crate) struct Rooms {
    later: u64,
    last: u64,
    left: u64,
}

impl Rooms {
    /// It is called at most once for each digit.
    #[inline(always)]
    pub fn next(&mut self, ways: impl Ways) -> u64 {
        let (mut low, mut high) = (0, self.last);
        if self.left == 1 {
            return self.later;
        }
        while low < high {
            let middle = high - (high - low) / 2;
            if ways_below(self.left, middle, ways) <= self.later {
                low = middle;
            } else {
                high = middle - 1;
            }
        }
        self.later -= ways_below(self.left, low, ways);
        (self.last, self.left) = (low, self.left - 1);
        low
    }
}

/// The ways for so many `digits`, at least one, to all have less than this room. The answer fits.
#[inline(always)]
pub(crate) fn ways_below(digits: u64, room: u64, ways: impl Ways) -> u64 {
    /// Multiplying by it divides any multiple of 3, even one that has wrapped.
    const THIRD: u64 = 0xAAAA_AAAA_AAAA_AAAB;
    if digits >= Combinations::LEAST_LOOKED_UP {
        return ways.get(digits, room);
    } else if digits == 1 {
        return room;
    }
    let of_two = room.div_ceil(2) * (room | 1);
    match digits {
        2 => of_two,
        _ => of_two.wrapping_mul(room + 2).wrapping_mul(THIRD),
    }
}

/// The binomial coefficient of `digits + room` and either, if it fits. It at least doubles in each step.
#[inline]
fn ways_within(digits: u64, room: u64) -> Option<u64> {
    let greater = u128::from(digits.max(room));
    (1..=digits.min(room)).try_fold(1, |ways: u64, step| {
        let step = u128::from(step);
        (u128::from(ways).checked_mul(greater + step)? / step)
            .try_into()
            .ok()
    })
}
