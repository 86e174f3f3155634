//! Reduces each group's runs, and merges them in place. See [`groups`](crate::jobs::columns::groups).
//!
//! ```text
//! thread     a column of the later run in window 0, 1, ...  |  of the first run of group 0, 1, ...
//! stores     that column and window of `later`              |  that column and group of `first`
//! ```
//!
//! No thread has more than a run, however large its group. Scattered reads of the cells limit it.

use super::runs::{Runs, steps_in_a_batch};
use super::{Loadable, Partials, With, divided, merge_four, thread_number};
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::thread::{THREADS_IN_A_BLOCK, block_idx_x, thread_idx_x};
use crate::jobs::columns::groups::{Group, ROWS_IN_A_RUN};
use crate::jobs::columns::{Mask, Variant};
use crate::ops::reduce::{Cell, ReduceCells};
use crate::{each_below, with_cell};

/// The loads of cells that a thread has in flight.
const MOST_STEPS_IN_A_BATCH: usize = 8;

/// The list of rows, group by group. No group is empty.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Listing {
    /// The row at each place, or [`Global::NONE`] if each is at its own number.
    pub rows: Global<u32>,
    /// The group at each place.
    pub groups: Global<u32>,
    /// Each group's first place, and last `places`.
    pub starts: Global<u32>,
    pub places: u64,
}

impl Listing {
    /// The windows of `2^level` runs.
    #[inline(always)]
    pub fn windows(self, level: u32) -> u64 {
        (self.places + (u64::from(ROWS_IN_A_RUN) << level) - 1) >> (ROWS_IN_A_RUN.ilog2() + level)
    }

    /// # Safety
    /// `number` is that of a group, and the starts are written.
    #[inline(always)]
    unsafe fn group(self, number: u64) -> Group {
        // SAFETY: `starts` has an entry for this group and one after it, which the caller guarantees.
        unsafe {
            Group {
                start: self.starts.skip(number).load_cached(),
                end: self.starts.skip(number + 1).load_cached(),
            }
        }
    }

    /// The group, its number and its node, if a node of `2^level` runs that is not its group's first
    /// starts in this window.
    ///
    /// # Safety
    /// `window` is below [`Listing::windows`] of this level, and the starts are written.
    #[inline(always)]
    unsafe fn later_node(self, window: u64, level: u32) -> Option<(Group, u64, u32)> {
        let place = (window * u64::from(ROWS_IN_A_RUN)) << level;
        // SAFETY: the window starts at a place of the listing, which the caller guarantees.
        unsafe {
            let number = self.groups.skip(place).load_cached().into();
            let group = self.group(number);
            Some((group, number, group.later_node(place as u32, level)?))
        }
    }

    /// # Safety
    /// `place` is below [`Listing::places`].
    #[inline(always)]
    unsafe fn row(self, place: u32) -> u64 {
        if self.rows.is_none() {
            place.into()
        } else {
            // SAFETY: `place < self.places`, which the caller guarantees.
            unsafe { self.rows.skip(place.into()).load_cached().into() }
        }
    }
}

/// Writes [`Listing::starts`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FindStarts(pub Listing);

impl FindStarts {
    const PLACES_IN_A_THREAD: usize = 4;
    pub const PLACES_IN_A_BLOCK: u32 = Self::PLACES_IN_A_THREAD as u32 * THREADS_IN_A_BLOCK;
}

impl Kernel for FindStarts {
    #[inline(always)]
    unsafe fn run(self) {
        const N: usize = FindStarts::PLACES_IN_A_THREAD;
        let (Self(listing), last) = (self, self.0.places as u32 - 1);
        let place = |k: usize| {
            block_idx_x() * Self::PLACES_IN_A_BLOCK + k as u32 * THREADS_IN_A_BLOCK + thread_idx_x()
        };
        // SAFETY: each place that is read is kept in the listing, and each group has one that is its first.
        unsafe {
            let group_at = |place: u32| listing.groups.skip(place.min(last).into()).load_cached();
            let mut groups = [(0, 0); N];
            each_below!(k < N => { groups[k] = (group_at(place(k).max(1) - 1), group_at(place(k))) });
            each_below!(k < N => {
                let (before, group) = groups[k];
                if place(k) == 0 || before != group {
                    listing.starts.skip(group.into()).store(place(k));
                }
                if place(k) == last {
                    listing.starts.skip(u64::from(group) + 1).store(last + 1);
                }
            });
        }
    }
}

/// Where the runs of some columns are stored.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct GroupRuns {
    pub listing: Listing,
    /// With a node for each group.
    pub first: Partials,
    /// With a node for each window.
    pub later: Partials,
}

impl GroupRuns {
    /// The partials that have a group's run, and its node in them.
    #[inline(always)]
    fn home(self, group: Group, number: u64, run: u32) -> (Partials, u64) {
        match run {
            0 => (self.first, number),
            _ => (self.later, group.slot(run).into()),
        }
    }
}

/// Launched with at least [`ReduceGroups::threads`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ReduceGroups {
    pub runs: GroupRuns,
    /// A table with the listing's rows and the partials' columns, and these strides in cells.
    pub cells: Global<u8>,
    pub row_stride: u64,
    pub column_stride: u64,
    pub mask: Mask,
}

impl ReduceGroups {
    pub fn threads(&self) -> u64 {
        self.runs.first.columns * self.tasks()
    }

    #[inline(always)]
    fn tasks(&self) -> u64 {
        self.runs.later.nodes + self.runs.first.nodes
    }

    /// The partial of a column at `count` places from `start`.
    ///
    /// # Safety
    /// The table has this column, of the type `T`, and the listing has the `count > 0` places.
    #[inline(always)]
    unsafe fn reduce<X: ReduceCells, T: Cell>(
        self,
        reduction: X,
        column: u64,
        start: u32,
        count: u32,
    ) -> X::Partial {
        let (listing, mut run, mut step) = (self.runs.listing, Runs::<X, T, 1>::new(reduction), 0);
        // SAFETY: steps past the end repeat the last, so each has a row of the table.
        let row_of = |step: u32| unsafe { listing.row(start + step.min(count - 1)) };
        // SAFETY: the table has the column, and `row_of` gives only its rows.
        let mut batch = unsafe { self.load::<X, T>(column, step, row_of) };
        run.start(0, batch.cells[0], 0);
        loop {
            each_below!(k < steps_in_a_batch::<X>(MOST_STEPS_IN_A_BATCH) => {
                if step < count {
                    run.add(0, step, (batch.cells[k], batch.valid & 1 << k != 0), (batch.rows[k], column));
                }
                step += 1;
            });
            if step >= count {
                return run.end(0, count, row_of);
            }
            // SAFETY: the table has the column, and `row_of` gives only its rows.
            batch = unsafe { self.load::<X, T>(column, step, row_of) };
        }
    }

    /// # Safety
    /// The table has this column, of the type `T`, and every row that `row_of` gives.
    #[inline(always)]
    unsafe fn load<X: ReduceCells, T: Cell>(
        self,
        column: u64,
        first_step: u32,
        row_of: impl Fn(u32) -> u64,
    ) -> Batch<T> {
        let first = self.cells.cast::<T>().skip(column * self.column_stride);
        let (mut rows, mut valid) = ([0; MOST_STEPS_IN_A_BATCH], u32::MAX);
        let mut cells = [T::zeroed(); MOST_STEPS_IN_A_BATCH];
        each_below!(k < steps_in_a_batch::<X>(MOST_STEPS_IN_A_BATCH) => { rows[k] = row_of(first_step + k as u32) });
        each_below!(k < steps_in_a_batch::<X>(MOST_STEPS_IN_A_BATCH) => {
            // SAFETY: the table has this row and column, which the caller guarantees.
            cells[k] = unsafe { first.skip(rows[k] * self.row_stride).load_cached() };
        });
        if Variant::loaded().is_masked() {
            each_below!(k < steps_in_a_batch::<X>(MOST_STEPS_IN_A_BATCH) => {
                // SAFETY: the mask has the table's rows and columns.
                valid ^= (!unsafe { self.mask.load(rows[k], column) } & 1) << k;
            });
        }
        Batch { rows, cells, valid }
    }
}

/// Some of a column's cells, with their rows and their bits in the mask.
struct Batch<T> {
    rows: [u64; MOST_STEPS_IN_A_BATCH],
    cells: [T; MOST_STEPS_IN_A_BATCH],
    valid: u32,
}

impl<X: Loadable + ReduceCells> Kernel for With<ReduceGroups, X> {
    const STATE_BYTES: usize = size_of::<X::Partial>();

    #[inline(always)]
    unsafe fn run(self) {
        let (table, runs, reduction) = (self.0, self.0.runs, self.1.loaded());
        // Neighbouring threads take cells that lie together.
        let by_rows = table.column_stride < table.row_stride;
        let inner = if by_rows {
            runs.first.columns
        } else {
            table.tasks()
        };
        let (outer, inner) = divided(thread_number(), inner);
        let (task, column) = if by_rows {
            (outer, inner)
        } else {
            (inner, outer)
        };
        if task >= table.tasks() || column >= runs.first.columns {
            return;
        }
        // SAFETY: the task is a window or a group, each of which has one run and a node for it.
        unsafe {
            let found = match task.checked_sub(runs.later.nodes) {
                None => runs.listing.later_node(task, 0),
                Some(number) => Some((runs.listing.group(number), number, 0)),
            };
            let Some((group, number, run)) = found else {
                return;
            };
            let places = group.places(run);
            let count = places.end - places.start;
            let partial = with_cell!(X, Variant::loaded().of.element, T => {
                table.reduce::<X, T>(reduction, column, places.start, count)
            });
            let (partials, node) = runs.home(group, number, run);
            partials.store(&reduction, column, node, partial);
        }
    }
}

/// Merges each four nodes of `2^level` runs into the first of them. Launched for the levels 0, 2, 4 and
/// so on, while there are several windows, with at least [`FoldGroups::threads`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FoldGroups {
    pub runs: GroupRuns,
    pub level: u32,
}

impl FoldGroups {
    pub const LEVELS: usize = 2;

    pub fn threads(&self) -> u64 {
        self.runs.first.columns * self.runs.listing.windows(self.level)
    }
}

impl<X: Loadable> Kernel for With<FoldGroups, X> {
    const STATE_BYTES: usize = size_of::<X::Partial>();

    #[inline(always)]
    unsafe fn run(self) {
        let (FoldGroups { runs, level }, reduction) = (self.0, &self.1.loaded());
        let (column, window) = divided(thread_number(), runs.listing.windows(level));
        if column >= runs.first.columns {
            return;
        }
        // SAFETY: only the thread of the second of four nodes touches them, and only those that exist.
        unsafe {
            let found = runs.listing.later_node(window, level);
            let Some((group, number, second)) = found.filter(|(_, _, node)| node % 4 == 1) else {
                return;
            };
            let run_of = |member: u64| (second - 1 + member as u32) << level;
            let merged = merge_four(
                reduction,
                (((group.runs() - 1) >> level) + 2 - second).into(),
                #[inline(always)]
                |member| {
                    let (partials, node) = runs.home(group, number, run_of(member));
                    partials.load(reduction, column, node)
                },
            );
            let (partials, node) = runs.home(group, number, run_of(0));
            partials.store(reduction, column, node, merged);
        }
    }
}
