//! Reduces each group's runs to states, and merges them in place. See [`groups`](crate::jobs::columns::groups).
//!
//! ```text
//! thread     a column of the later run in window 0, 1, ...  |  of the first run of group 0, 1, ...
//! stores     later[column][window]                          |  first[column][group]
//! ```
//!
//! In the end `first` has the results. Scattered reads of the cells limit it.

use super::{Own, OwnCell, StridedTable, load, merge_four, skips, steps_in_a_batch};
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::jobs::columns::Variant;
use crate::jobs::columns::groups::Group;
use crate::jobs::columns::kernels::{Listing, divided, thread_number};
use crate::{Reduction, each_below};

const MOST_STEPS_IN_A_BATCH: usize = 8;

/// Where the states of the groups' runs are stored.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct GroupStates {
    pub listing: Listing,
    /// A state for each column and group.
    pub first: Global<u8>,
    /// A state for each column and window.
    pub later: Global<u8>,
    pub columns: u64,
    pub groups: u64,
}

impl GroupStates {
    /// The windows, and then the groups. Each has at most one run.
    #[inline(always)]
    pub fn tasks(&self) -> u64 {
        self.listing.windows(0) + self.groups
    }

    #[inline(always)]
    fn home<Q: Reduction>(
        &self,
        column: u64,
        (group, number): (Group, u64),
        run: u32,
    ) -> Global<Q::State> {
        let (states, in_a_column, node) = match run {
            0 => (self.first, self.groups, number),
            _ => (self.later, self.listing.windows(0), group.slot(run).into()),
        };
        states.cast().skip(column * in_a_column + node)
    }
}

/// Launched with at least a thread for each column and [task](GroupStates::tasks).
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RunsOfGroups {
    pub states: GroupStates,
    /// With the listing's rows and the states' columns.
    pub cells: StridedTable,
}

impl<Q: Reduction, T: OwnCell + Into<Q::Value>> Own<RunsOfGroups, Q, T> {
    const BATCH: usize = steps_in_a_batch::<Q>(MOST_STEPS_IN_A_BATCH);

    /// # Safety
    /// The table has that column, of the type `T`, and the listing has the places `place..end`, which are not empty.
    #[inline(always)]
    unsafe fn reduce(&self, column: u64, mut place: u32, end: u32) -> Q::State {
        let (variant, mask) = (Variant::loaded(), self.arguments.cells.mask);
        let mut state = self.reduction.identity();
        // SAFETY: the table has the column, and the listing the places up to `end`, which the caller guarantees.
        let (mut rows, mut cells) = unsafe { self.load_batch(column, place, end) };
        loop {
            let mut valid = u32::MAX;
            if variant.is_masked() {
                each_below!(step < Self::BATCH => {
                    // SAFETY: the mask has the table's rows and columns.
                    valid ^= (!unsafe { mask.load(rows[step].into(), column) } & 1) << step;
                });
            }
            each_below!(step < Self::BATCH => {
                // SAFETY: `T` is the type of the table's cells.
                if (place + (step as u32) < end) & (valid & 1 << step != 0) & !unsafe { skips(variant, cells[step]) } {
                    let lifted = self.reduction.lift(cells[step].into(), (rows[step].into(), column));
                    state = self.reduction.combine(state, lifted);
                }
            });
            place += Self::BATCH as u32;
            if place >= end {
                return state;
            }
            // SAFETY: the column and `end` are those of the first batch.
            (rows, cells) = unsafe { self.load_batch(column, place, end) };
        }
    }

    /// The rows and cells from this place on. Steps past the end repeat the last place.
    ///
    /// # Safety
    /// The table has this column, of the type `T`, and the listing has the place `end - 1`.
    #[inline(always)]
    unsafe fn load_batch(
        &self,
        column: u64,
        place: u32,
        end: u32,
    ) -> ([u32; MOST_STEPS_IN_A_BATCH], [T; MOST_STEPS_IN_A_BATCH]) {
        let (listing, table) = (self.arguments.states.listing, self.arguments.cells);
        let mut rows = [0; MOST_STEPS_IN_A_BATCH];
        let mut cells = [T::zeroed(); MOST_STEPS_IN_A_BATCH];
        each_below!(step < Self::BATCH => {
            // SAFETY: the place is at most `end - 1`, which the listing has.
            rows[step] = unsafe { listing.row((place + step as u32).min(end - 1)) } as u32;
        });
        each_below!(step < Self::BATCH => {
            // SAFETY: it is a row of the table, and the caller gives a column.
            cells[step] = unsafe { load(table.address::<T>(rows[step].into(), column)) };
        });
        (rows, cells)
    }
}

impl<Q: Reduction, T: OwnCell + Into<Q::Value>> Kernel for Own<RunsOfGroups, Q, T> {
    const STATE_BYTES: usize = size_of::<Q::State>();

    #[inline(always)]
    unsafe fn run(self) {
        let RunsOfGroups { states, cells } = self.arguments;
        let Some((task, column)) = cells.deal(states.tasks(), states.columns) else {
            return;
        };
        // SAFETY: it is a task, whose run has a state of its own.
        unsafe {
            let found = match task.checked_sub(states.listing.windows(0)) {
                None => states.listing.later_node(task, 0),
                Some(number) => Some((states.listing.group(number), number, 0)),
            };
            if let Some((group, number, run)) = found {
                let places = group.places(run);
                let state = self.reduce(column, places.start, places.end);
                states.home::<Q>(column, (group, number), run).store(state);
            }
        }
    }
}

/// Merges each four nodes of `2^level` runs into the first of them. Launched for the levels 0, 2, 4 and
/// so on, while there are several windows, with at least a thread for each column and window.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MergeGroupRuns {
    pub states: GroupStates,
    pub level: u32,
}

impl MergeGroupRuns {
    pub const LEVELS: usize = 2;
}

impl<Q: Reduction> Kernel for Own<MergeGroupRuns, Q> {
    const STATE_BYTES: usize = size_of::<Q::State>();

    #[inline(always)]
    unsafe fn run(self) {
        let MergeGroupRuns { states, level } = self.arguments;
        let (column, window) = divided(thread_number(), states.listing.windows(level));
        if column >= states.columns {
            return;
        }
        // SAFETY: only the thread of the second of four nodes touches them, and only those that exist.
        unsafe {
            let found = states.listing.later_node(window, level);
            let Some((group, number, second)) = found.filter(|(_, _, node)| node % 4 == 1) else {
                return;
            };
            let (first, last) = (second - 1, (group.runs() - 1) >> level);
            merge_four(
                &self.reduction,
                (last - first + 1).into(),
                #[inline(always)]
                |member| {
                    states.home::<Q>(column, (group, number), (first + member as u32) << level)
                },
            );
        }
    }
}
