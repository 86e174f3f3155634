//! The candidates of a task's rows. For the K nearest, a row's threshold rises as its list fills.

use std::ops::Range;

use tuplewise_gpu::jobs::neighbors::filter::bound::{Offsets, threshold};
use tuplewise_gpu::math::vector::Scalar;

use super::decide::Found;
use super::sift::ROWS_IN_A_PANEL;

#[derive(Clone, Copy)]
pub(super) enum Wanted<T> {
    /// In one set, `with_own` counts the row itself too.
    Nearest {
        k: u32,
        with_own: u32,
    },
    Within {
        reach: f32,
        radius: T,
    },
}

impl<T: Scalar> Wanted<T> {
    pub fn for_lists(self) -> Wanted<()> {
        match self {
            Self::Nearest { k, with_own } => Wanted::Nearest { k, with_own },
            Self::Within { reach, .. } => Wanted::Within { reach, radius: () },
        }
    }

    /// Drops the candidates that their exact distances rule out. They stay row by row.
    pub fn keep(self, found: &mut Vec<Found<T>>) {
        match self {
            Self::Within { radius, .. } => found.retain(|found| found.distance < radius),
            Self::Nearest { k, .. } => {
                for of_row in found.chunk_by_mut(|one, other| one.row == other.row) {
                    of_row.sort_unstable_by_key(Found::candidate);
                }
                let (mut row, mut rank) = (u32::MAX, 0);
                found.retain(|found| {
                    (row, rank) = (found.row, if found.row == row { rank + 1 } else { 0 });
                    rank < k
                });
            }
        }
        found.shrink_to_fit();
    }
}

#[derive(Clone, Copy)]
struct Entry {
    column: u32,
    score: f32,
    sure: f32,
}

#[derive(Clone)]
struct List {
    entries: Vec<Entry>,
    offsets: Offsets,
    /// The length at which it is trimmed next.
    full: usize,
    is_left: bool,
}

pub(super) struct Lists {
    rows: Range<u32>,
    wanted: Wanted<()>,
    /// The candidates that a row may have; or within a radius, that the rows may have on average.
    most: usize,
    is_one_set: bool,
    /// One for each row, and NaN for padding and for a row that wants no more.
    pub thresholds: Vec<f32>,
    lists: Vec<List>,
    /// The rows that are left; or within a radius, the candidates.
    count: usize,
}

impl Lists {
    /// In a list that is twice as long as it may stay and has just doubled its room, and then as it is handed over.
    pub const BYTES_IN_A_CANDIDATE: u64 = 96;

    pub fn new(rows: Range<u32>, wanted: Wanted<()>, most: u32, is_one_set: bool) -> Self {
        let list = List {
            entries: Vec::new(),
            offsets: Offsets::NONE,
            full: 0,
            is_left: false,
        };
        Self {
            thresholds: vec![f32::NAN; rows.len().next_multiple_of(ROWS_IN_A_PANEL as usize)],
            lists: vec![list; rows.len()],
            rows,
            wanted,
            most: most as usize,
            is_one_set,
            count: 0,
        }
    }

    /// The row at this place has these offsets.
    pub fn start(&mut self, place: usize, offsets: Offsets) {
        self.lists[place].offsets = offsets;
        self.thresholds[place] = match self.wanted {
            Wanted::Nearest { .. } => f32::MIN,
            Wanted::Within { reach, .. } => offsets.lower - reach,
        };
    }

    /// Whether the dense search would be done with all the rows before the filter is with those that it has not left.
    #[inline(always)]
    pub fn have_given_up(&self) -> bool {
        match self.wanted {
            Wanted::Nearest { .. } => 2 * self.count > self.lists.len(),
            Wanted::Within { .. } => self.count > self.most * self.lists.len(),
        }
    }

    /// The column has reached the threshold that the row at this place had a moment ago.
    pub fn offer(&mut self, place: usize, column: u32, score: f32, offsets: Offsets) {
        let (list, sure) = (&mut self.lists[place], offsets.sure(score));
        let entry = Entry {
            column,
            score,
            sure,
        };
        match self.wanted {
            Wanted::Within { .. }
                if self.is_one_set && column <= self.rows.start + place as u32 => {}
            Wanted::Within { .. } => {
                list.entries.push(entry);
                self.count += 1;
            }
            Wanted::Nearest { .. } if list.is_left => {}
            Wanted::Nearest { with_own, .. } => {
                list.entries.push(entry);
                if list.entries.len() >= list.full.max(2 * with_own as usize + 4) {
                    self.trim(place, with_own as usize, false);
                }
            }
        }
    }

    /// Raises a row's threshold by its `k` best, or leaves the row.
    fn trim(&mut self, place: usize, k: usize, is_last: bool) {
        let (list, mut found) = (&mut self.lists[place], f32::NAN);
        if list.entries.len() >= k {
            let by_sure_score = |one: &Entry, other: &Entry| other.sure.total_cmp(&one.sure);
            let kth = list.entries.select_nth_unstable_by(k - 1, by_sure_score).1;
            found = threshold(list.offsets, kth.sure);
        }
        let raised = self.thresholds[place].max(found);
        list.entries.retain(|entry| entry.score >= raised);
        (self.thresholds[place], list.full) = (raised, 2 * list.entries.len());
        // Without a threshold, a column whose distance is NaN could be among the nearest.
        if list.entries.len() > self.most || (is_last && raised == f32::MIN) {
            (list.entries, list.is_left) = (Vec::new(), true);
            self.thresholds[place] = f32::NAN;
            self.count += 1;
        }
    }

    /// The pairs to measure, row by row, and the rows that are left.
    pub fn into_candidates<T: Scalar>(mut self) -> (Vec<Found<T>>, Vec<u32>) {
        if self.have_given_up() {
            return (Vec::new(), self.rows.collect());
        }
        let (mut found, mut left) = (Vec::new(), Vec::new());
        for (place, row) in self.rows.clone().enumerate() {
            if let (Wanted::Nearest { with_own, .. }, false) =
                (self.wanted, self.lists[place].is_left)
            {
                self.trim(place, with_own as usize, true);
            }
            left.extend(self.lists[place].is_left.then_some(row));
            let columns = std::mem::take(&mut self.lists[place].entries)
                .into_iter()
                .map(|entry| entry.column);
            let distance = T::zeroed();
            let others = columns.filter(|&column| !self.is_one_set || column != row);
            found.extend(others.map(|column| Found {
                row,
                column,
                distance,
            }));
        }
        (found, left)
    }
}
