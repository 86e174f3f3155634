//! Reduces each run of a table to a state, and merges each column's states in place. A thread takes a run.
//!
//! ```text
//!            row by row                      column by column
//! step 0     a0 b0 c0 a1 b1 c1 ... c31       a0  a1  a2  ... a31
//! step 1     a32 b32 c32 ...       c63       a32 a33 a34 ... a63
//! thread     0  1  2  3  4  5  ... 95        0   1   2   ... 31
//! ```
//!
//! The states lie run by run, so in the end the first of them are the columns' results. Memory limits a
//! simple reduction, but for cells of 1 or 2 bytes, where the number of loads in flight does.

use super::{Own, OwnCell, StridedTable, load, merge_four, skips, steps_in_a_batch};
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::opaque::opaque;
use crate::jobs::columns::kernels::{divided, thread_number};
use crate::jobs::columns::{Mask, Tiling, Variant};
use crate::{Reduction, each_below};

const MOST_STEPS_IN_A_BATCH: usize = 16;

/// Launched with at least a thread for each state.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RunsOfColumns {
    /// With `rows` rows and `columns` columns.
    pub cells: StridedTable,
    /// Room for every column of each of `runs` runs.
    pub states: Global<u8>,
    pub rows: u64,
    pub columns: u64,
    /// The runs that have a row: the lanes of every tile, but perhaps not all of the last one's.
    pub runs: u64,
    /// The place that the reduction is told for the first cell.
    pub first_row: u64,
    pub first_column: u64,
    pub tiling: Tiling,
}

impl<Q: Reduction, T: OwnCell + Into<Q::Value>> Kernel for Own<RunsOfColumns, Q, T> {
    const STATE_BYTES: usize = size_of::<Q::State>();

    #[inline(always)]
    unsafe fn run(self) {
        let table = self.arguments;
        let Some((run, column)) = table.cells.deal(table.runs, table.columns) else {
            return;
        };
        let Tiling { lanes, steps } = table.tiling;
        let (lane_bits, lanes) = (lanes.trailing_zeros(), u64::from(lanes));
        let row = (run >> lane_bits) * table.tiling.rows() + (run & (lanes - 1));
        let steps_in_the_table = (table.rows + (lanes - 1) - row) >> lane_bits;
        let mut walk = Walk {
            reduction: &self.reduction,
            variant: Variant::loaded(),
            mask: table.cells.mask,
            origin: (table.first_row, table.first_column),
            state: self.reduction.identity(),
            place: (table.first_row + row, table.first_column + column),
            rows_apart: lanes,
            address: table.cells.address::<T>(row, column),
            bytes_apart: lanes * table.cells.row_stride * size_of::<T>() as u64,
        };
        // SAFETY: those steps are in the table, and each run and column has a state of its own.
        unsafe {
            walk.take::<T>(steps_in_the_table.min(steps.into()) as u32);
            let states = table.states.cast::<Q::State>();
            states.skip(run * table.columns + column).store(walk.state);
        }
    }
}

/// A thread on its way down a column.
struct Walk<'a, Q: Reduction> {
    reduction: &'a Q,
    variant: Variant,
    mask: Mask,
    /// The place of the mask's first cell.
    origin: (u64, u64),
    state: Q::State,
    /// The row and column of the next cell to add.
    place: (u64, u64),
    rows_apart: u64,
    /// The address of the next cell to load.
    address: u64,
    bytes_apart: u64,
}

impl<Q: Reduction> Walk<'_, Q> {
    const BATCH: usize = steps_in_a_batch::<Q>(MOST_STEPS_IN_A_BATCH);

    /// # Safety
    /// The table has cells of `T` at so many steps.
    #[inline(always)]
    unsafe fn take<T: OwnCell + Into<Q::Value>>(&mut self, mut steps: u32) {
        let batch = Self::BATCH as u32;
        // SAFETY: no more than `steps` cells are loaded, and the table has so many of the type `T`, which the
        // caller guarantees.
        unsafe {
            // Loads that are used only in the next turn cannot be spread among the additions, which
            // the driver would otherwise do, leaving few in flight.
            if batch > 1 && steps >= batch {
                let (mut cells, mut valid) = (self.load_batch::<T>(), self.load_mask(batch));
                loop {
                    each_below!(step < Self::BATCH => { self.add(cells[step], valid & 1 << step != 0) });
                    steps -= batch;
                    if steps < batch {
                        break;
                    }
                    (cells, valid) = (self.load_batch(), self.load_mask(batch));
                }
            }
            for _ in 0..steps {
                let cell = self.load::<T>();
                self.add(cell, self.load_mask(1) & 1 != 0);
            }
        }
    }

    /// # Safety
    /// The table has cells of `T` at the next [`Walk::BATCH`] steps.
    #[inline(always)]
    unsafe fn load_batch<T: OwnCell>(&mut self) -> [T; MOST_STEPS_IN_A_BATCH] {
        let mut cells = [T::zeroed(); MOST_STEPS_IN_A_BATCH];
        // SAFETY: the caller has that many steps left.
        each_below!(step < Self::BATCH => { cells[step] = unsafe { self.load() } });
        cells
    }

    /// # Safety
    /// The table has a cell of `T` at the next step.
    #[inline(always)]
    unsafe fn load<T: OwnCell>(&mut self) -> T {
        let address = opaque(self.address);
        self.address = address.wrapping_add(self.bytes_apart);
        // SAFETY: the caller has a step left.
        unsafe { load(address) }
    }

    /// The mask's bits for the next cells to add.
    ///
    /// # Safety
    /// The table has so many steps, which are one or a batch.
    #[inline(always)]
    unsafe fn load_mask(&self, steps: u32) -> u32 {
        if !self.variant.is_masked() {
            return u32::MAX;
        }
        let (row, column) = (self.place.0 - self.origin.0, self.place.1 - self.origin.1);
        // SAFETY: the mask has the table's rows and columns.
        let load = |step| unsafe {
            self.mask
                .load(row + u64::from(step) * self.rows_apart, column)
        };
        let mut valid = load(0);
        // An uploaded mask of 8- or 16-bit cells is dealt to more lanes, for the library's own kernel.
        if u64::from(self.mask.layout.lanes) != self.rows_apart {
            valid = (1..steps).fold(valid & 1, |valid, step| valid | (load(step) & 1) << step);
        }
        valid
    }

    /// # Safety
    /// `T` is the type of the table's cells.
    #[inline(always)]
    unsafe fn add<T: OwnCell + Into<Q::Value>>(&mut self, cell: T, is_valid: bool) {
        // SAFETY: `T` is the type of the table's cells, which the caller guarantees.
        if is_valid & !unsafe { skips(self.variant, cell) } {
            let lifted = self.reduction.lift(cell.into(), self.place);
            self.state = self.reduction.combine(self.state, lifted);
        }
        self.place.0 += self.rows_apart;
    }
}

/// Merges each four nodes of `2^level` runs into the first of them. Launched for the levels 0, 2, 4 and
/// so on, while there are several nodes, with at least [`MergeColumnRuns::threads`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MergeColumnRuns {
    /// As [`RunsOfColumns`] left them.
    pub states: Global<u8>,
    pub columns: u64,
    pub runs: u64,
    pub level: u32,
}

impl MergeColumnRuns {
    pub const LEVELS: usize = 2;

    #[inline(always)]
    pub fn nodes(&self) -> u64 {
        (self.runs + (1 << self.level) - 1) >> self.level
    }

    pub fn threads(&self) -> u64 {
        self.columns * self.nodes().div_ceil(4)
    }
}

impl<Q: Reduction> Kernel for Own<MergeColumnRuns, Q> {
    const STATE_BYTES: usize = size_of::<Q::State>();

    #[inline(always)]
    unsafe fn run(self) {
        let tree = self.arguments;
        let (four, column) = divided(thread_number(), tree.columns);
        let count = tree.nodes().saturating_sub(4 * four);
        if count > 1 {
            let states = tree.states.cast::<Q::State>().skip(column);
            // SAFETY: they exist, and each four of a column has one thread.
            unsafe {
                merge_four(
                    &self.reduction,
                    count,
                    #[inline(always)]
                    |member| states.skip(((4 * four + member) << tree.level) * tree.columns),
                );
            }
        }
    }
}
