//! Rows that choose from one list: its combinations or its permutations.
//!
//! ```text
//!  4 of 5:   head  tail      the tails       Rows that share a head are a group. Each group's tails are the
//!            0 1 | 2 3         0 1           last so many of one table, which is therefore worked out once.
//!            0 1 | 2 4         0 2           A tail's digit is a place among the values that are left for it:
//!            0 1 | 3 4         1 2           for combinations those past the head's width, and for
//!            0 2 | 3 4                       permutations, whose groups have every tail, those that the
//!            1 2 | 3 4                       head has not taken.
//! ```

use core::ops::Range;

use crate::arch::global::Global;
use crate::math::index::{Combinations, Permutations, Taken, Ways, ways_below};

/// An index map that has rows.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub enum Choices {
    Combinations(Combinations),
    Permutations(Permutations),
}

/// Where [`Choices::fill_binomials`] left its table.
pub trait Binomials: Copy {
    /// # Safety
    /// The table has this entry.
    unsafe fn entry(self, position: u64) -> u64;
}

impl Binomials for &[u64] {
    #[inline(always)]
    unsafe fn entry(self, position: u64) -> u64 {
        self[position as usize]
    }
}

impl Binomials for Global<u64> {
    #[inline(always)]
    unsafe fn entry(self, position: u64) -> u64 {
        // SAFETY: the table has this entry, which the caller guarantees, and no kernel writes it.
        unsafe { self.skip(position).load_cached() }
    }
}

/// A table of binomials for combinations with as much room, and at least as many digits, as those it is used for.
#[derive(Clone, Copy)]
struct LookedUp<B> {
    binomials: B,
    pitch: u64,
}

impl<B: Binomials> LookedUp<B> {
    /// # Safety
    /// The table is such a one.
    #[inline(always)]
    unsafe fn new(binomials: B, map: Combinations) -> Self {
        let pitch = map.room() + 2;
        Self { binomials, pitch }
    }
}

impl<B: Binomials> Ways for LookedUp<B> {
    #[inline(always)]
    fn get(self, digits: u64, room: u64) -> u64 {
        let line = digits - Combinations::LEAST_LOOKED_UP;
        // SAFETY: the maps ask for no more digits than they have, and for at most one more than their room.
        unsafe { self.binomials.entry(line * self.pitch + room) }
    }
}

impl Choices {
    #[inline(always)]
    pub fn row_count(self) -> u64 {
        match self {
            Self::Combinations(map) => map.len(),
            Self::Permutations(map) => map.len(),
        }
    }

    #[inline(always)]
    pub fn width(self) -> u64 {
        match self {
            Self::Combinations(map) => map.width(),
            Self::Permutations(map) => map.width(),
        }
    }

    /// As [`Combinations::index`].
    pub fn index(self, digits: &[u64]) -> Option<u64> {
        match self {
            Self::Combinations(map) => map.index(digits),
            Self::Permutations(map) => map.index(digits),
        }
    }

    /// As [`Combinations::advance`].
    #[inline]
    pub fn advance(self, digits: &mut [u64]) -> bool {
        match self {
            Self::Combinations(map) => map.advance(digits),
            Self::Permutations(map) => map.advance(digits),
        }
    }

    /// Sets the digits of one row, without a table.
    pub fn set_digits(self, row: u64, digits: &mut [u64]) {
        let mut set = |found: &mut dyn Iterator<Item = u64>| {
            (digits.iter_mut().zip(found)).for_each(|(digit, found)| *digit = found)
        };
        match self {
            Self::Combinations(map) => set(&mut map.digits(row).into_iter().flatten()),
            Self::Permutations(map) => set(&mut map.digits(row).into_iter().flatten()),
        }
    }

    /// The length of the table that speeds up the search for many rows. It is at most a few million.
    pub fn binomial_count(self) -> usize {
        match self {
            Self::Combinations(map) => {
                let lines = (map.width() + 1).saturating_sub(Combinations::LEAST_LOOKED_UP);
                (lines * map.room().saturating_add(2)) as usize
            }
            Self::Permutations(_) => 0,
        }
    }

    /// Fills that table by Pascal's rule. It also serves the heads and tails of [`Groups`].
    pub fn fill_binomials(self, table: &mut [u64]) {
        let Self::Combinations(map) = self else {
            return;
        };
        let pitch = map.room().saturating_add(2) as usize;
        for position in 0..table.len() {
            let room = position % pitch;
            let of_fewer = match position.checked_sub(pitch) {
                Some(above) => table[above],
                None => {
                    let unread = LookedUp::<&[u64]> {
                        binomials: &[],
                        pitch: 0,
                    };
                    ways_below(Combinations::LEAST_LOOKED_UP - 1, room as u64, unread)
                }
            };
            table[position] = of_fewer + if room == 0 { 0 } else { table[position - 1] };
        }
    }

    /// Gives `visit` each column and its digit, of a row that there is.
    ///
    /// # Safety
    /// The table is that of these choices, or of those whose heads or tails they are.
    #[inline(always)]
    pub unsafe fn each_digit(
        self,
        row: u64,
        binomials: impl Binomials,
        visit: impl FnMut(u64, u64),
    ) {
        let whole = Groups {
            all: self,
            heads: self,
            longest: 1,
        };
        // SAFETY: the caller guarantees the table.
        unsafe { whole.find(row, binomials, visit) };
    }
}

/// The rows of some choices, by their heads.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Groups {
    all: Choices,
    heads: Choices,
    /// The number of tails.
    longest: u64,
}

/// One of the [`Groups`].
#[derive(Clone, Default)]
pub struct Group {
    pub rows: Range<u64>,
    /// It has nothing for combinations.
    pub(crate) taken: Taken,
}

impl Groups {
    /// With heads of so many digits, which are fewer than a row's. It also gives the tails.
    pub fn new(all: Choices, head_width: u64) -> (Self, Choices) {
        let [heads, tails] = match all {
            Choices::Combinations(map) => [head_width, map.width() - head_width]
                .map(|width| Choices::Combinations(map.narrowed(width))),
            Choices::Permutations(map) => map.split(head_width).map(Choices::Permutations),
        };
        let longest = tails.row_count();
        let groups = Self {
            all,
            heads,
            longest,
        };
        (groups, tails)
    }

    #[inline(always)]
    pub fn count(&self) -> u64 {
        self.heads.row_count()
    }

    #[inline(always)]
    pub fn longest(&self) -> u64 {
        self.longest
    }

    #[inline(always)]
    pub fn head_width(&self) -> u64 {
        self.heads.width()
    }

    #[inline(always)]
    pub fn tail_width(&self) -> u64 {
        self.all.width() - self.heads.width()
    }

    #[inline(always)]
    pub fn permutes(&self) -> bool {
        matches!(self.all, Choices::Permutations(_))
    }

    /// How many values a tail's digits range over.
    #[inline(always)]
    pub fn places(&self) -> u64 {
        match self.all {
            Choices::Combinations(map) => map.digit(self.tail_width() - 1, 0) + 1,
            Choices::Permutations(map) => map.values() - self.head_width(),
        }
    }

    /// What is added to a tail's digit, before a permutation's skips those that are taken.
    #[inline(always)]
    pub fn first_place(&self) -> u64 {
        match self.all {
            Choices::Combinations(map) => map.digit(self.head_width(), map.room()),
            Choices::Permutations(_) => 0,
        }
    }

    /// The digit in the whole row of a tail's digit.
    #[inline(always)]
    pub fn digit(&self, group: &Group, place: u64) -> u64 {
        group.taken.digit(self.first_place() + place)
    }

    /// The first column in which the next group's head differs from this one, if they are combinations.
    #[inline]
    pub fn first_to_rise(&self, head: &[u64]) -> Option<usize> {
        match self.heads {
            Choices::Combinations(heads) => heads.first_to_rise(head),
            Choices::Permutations(_) => None,
        }
    }

    /// Steps to that group's head, and gives the number of its rows.
    ///
    /// # Safety
    /// As for [`Groups::of_row`], and the column is from [`Groups::first_to_rise`].
    #[inline]
    pub unsafe fn raise(&self, head: &mut [u64], column: usize, binomials: impl Binomials) -> u64 {
        let Choices::Combinations(heads) = self.heads else {
            return self.longest;
        };
        heads.raise(head, column);
        let room = heads.digit(column as u64, 0) - head[column];
        // SAFETY: the caller guarantees the table, and heads have the room of whole rows.
        ways_below(self.tail_width(), room + 1, unsafe {
            LookedUp::new(binomials, heads)
        })
    }

    /// The number of the group that has this row.
    ///
    /// # Safety
    /// The table is that of all the rows' choices.
    #[inline(always)]
    pub unsafe fn of_row(&self, row: u64, binomials: impl Binomials) -> u64 {
        let Choices::Combinations(all) = self.all else {
            return row / self.longest.max(1);
        };
        // SAFETY: the caller guarantees the table.
        let ways = unsafe { LookedUp::new(binomials, all) };
        let (mut rooms, mut number, mut left) =
            (all.rooms(row), self.count() - 1, self.head_width());
        while left > 0 {
            number -= ways_below(left, rooms.next(ways), ways);
            left -= 1;
        }
        number
    }

    /// The group with this number, which there is. `visit` gets each column of its head, and the digit there.
    ///
    /// # Safety
    /// As for [`Groups::of_row`].
    #[inline(always)]
    pub unsafe fn find(
        &self,
        number: u64,
        binomials: impl Binomials,
        mut visit: impl FnMut(u64, u64),
    ) -> Group {
        let (width, mut column) = (self.all.width(), 0);
        match self.heads {
            Choices::Combinations(heads) => {
                // SAFETY: the caller guarantees the table, and heads have the room of whole rows.
                let ways = unsafe { LookedUp::new(binomials, heads) };
                let (mut rooms, mut room) = (heads.rooms(number), heads.room());
                let mut end = self.all.row_count();
                while column < heads.width() {
                    room = rooms.next(ways);
                    visit(column, heads.digit(column, room));
                    end -= ways_below(width - column, room, ways);
                    column += 1;
                }
                let length = match width - column {
                    0 => 1,
                    tail_width => ways_below(tail_width, room + 1, ways),
                };
                Group {
                    rows: end - length..end,
                    taken: Taken::default(),
                }
            }
            Choices::Permutations(heads) => {
                let mut picks = heads.picks(number);
                while column < heads.width() {
                    visit(column, picks.next());
                    column += 1;
                }
                Group {
                    rows: number * self.longest..(number + 1) * self.longest,
                    taken: picks.taken,
                }
            }
        }
    }
}
