//! The kernel of `product`, which stores its rows.
//!
//! ```text
//!            | one step: whole groups of rows, and aligned           |
//!            | chunk 0     | chunk 1     | chunk 2     | ...         |   A block has one chunk of each step
//!  band 0    [ . . . t . . ][            ][            ][            ]   in a band, and a thread t has the
//!            [ . . . t . . ][            ][            ][            ]   same 16 bytes of each. Only their
//!  band 1    [             ][            ][            ][            ]   slow cells differ between steps.
//! ```
//!
//! So a thread works out its fast cells once, and keeps them in registers. The block puts the few slow
//! values of its chunks in shared memory, where each of a thread's slow cells has a fixed slot. A step
//! then takes no index arithmetic, and writes limit the speed. [`crate::jobs::product`] explains the terms.

mod cells;
pub mod chosen;
mod heads;
pub mod kept;
mod sweep;

pub use heads::Heads;
pub use sweep::{Arrangement, Chosen, Found, Grid, Space, Sweep, Tails};

use bytemuck::{Pod, Zeroable};

use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::shared::Shared;
use crate::arch::thread::{THREADS_IN_A_BLOCK, block_idx_x, sync_threads, thread_idx_x};
use crate::math::index::{Divisor, Place};
pub use cells::slot_bytes;
use cells::{OfSize, Pattern, Vector};

/// What a block stores in a step.
pub const BYTES_IN_A_CHUNK: u32 = THREADS_IN_A_BLOCK * size_of::<Vector>() as u32;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Column {
    pub place: Place,
    /// A cell for each digit, or [`Global::NONE`] to store the digits themselves.
    pub list: Global<u8>,
    /// How many columns before it in its sheet vary, or `u64::MAX` if it does not vary itself.
    pub rank: u64,
}

/// Consecutive rows, stored row by row. Positions count cells from `output`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Sheet {
    /// The start of the cache line that has the first cell.
    pub output: Global<u8>,
    /// The first cell's position, and the number of cells.
    pub start: u64,
    pub cells: u64,
    /// A row that starts a group, and how many cells before position 0 that is. It may have wrapped.
    pub origin: u64,
    pub cells_from_origin: u64,
    /// `width` of them.
    pub columns: Global<Column>,
    /// The columns that vary, of which the first `slow_count` are slow.
    pub varying: Global<Column>,
    pub width: Divisor,
    /// At most 2^31.
    pub rows_in_a_group: Divisor,
    /// Whole groups, and whole vectors.
    pub cells_in_a_step: u64,
    pub rows_in_a_step: u64,
    pub chunks_in_a_step: Divisor,
    /// Each is 1 if there are no slow columns. A chunk has a slot for each slow column of each group
    /// that it can touch.
    pub slow_columns: Divisor,
    pub slots: Divisor,
    pub slow_count: u32,
    /// A multiple of the steps in a [slot](slot_bytes).
    pub steps_in_a_band: u32,
    pub first_block: u64,
}

/// Fills sheets whose cells have so many bytes. It is launched with each sheet's blocks in turn: one
/// for each chunk of each band.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Fill<const BYTES: u32> {
    pub sheets: Global<Sheet>,
    pub sheet_count: u32,
    /// Enough for the slots of any sheet's band.
    pub shared_bytes: u32,
}

impl<const BYTES: u32> Kernel for Fill<BYTES> {
    fn shared_bytes(&self) -> u32 {
        self.shared_bytes
    }

    #[inline(always)]
    unsafe fn run(self) {
        // SAFETY: the sheets are as they say, and the barrier separates the slots' stores from their loads.
        unsafe {
            let sheet = self.my_sheet();
            let block = block_idx_x() - sheet.first_block as u32;
            let (band, chunk) = sheet.chunks_in_a_step.div_rem_u32(block);
            let first_step = u64::from(band) * u64::from(sheet.steps_in_a_band);
            let chunk_start = u64::from(chunk) * u64::from(BYTES_IN_A_CHUNK / BYTES);
            let (row, column) = sheet.width.div_rem(sheet.cells_from_origin + chunk_start);
            let (_, row_in_group) = sheet.rows_in_a_group.div_rem(row);

            let first_row =
                (row - row_in_group + first_step * sheet.rows_in_a_step).wrapping_add(sheet.origin);
            Self::fill_slots(&sheet, first_row);
            let offset = thread_idx_x() * OfSize::<BYTES>::IN_A_VECTOR;
            let pattern = Self::pattern(&sheet, row_in_group as u32, column as u32 + offset);
            sync_threads();

            let in_step = chunk_start + u64::from(offset);
            if in_step < sheet.cells_in_a_step {
                let position = first_step * sheet.cells_in_a_step + in_step;
                Self::store_band(&sheet, &pattern, position);
            }
        }
    }
}

impl<const BYTES: u32> Fill<BYTES> {
    /// # Safety
    /// There are `sheet_count > 0` sheets.
    #[inline(always)]
    unsafe fn my_sheet(&self) -> Sheet {
        let (mut first, mut count) = (self.sheets, self.sheet_count);
        // SAFETY: the search stays among the sheets.
        unsafe {
            while count > 1 {
                let middle = first.skip((count / 2).into());
                if middle.load().first_block <= block_idx_x().into() {
                    first = middle;
                }
                count -= count / 2;
            }
            first.load()
        }
    }

    /// Finds the slow values of this block's chunks, the first of which is in the group of `first_row`.
    /// Rows outside the sheet may wrap, but still have digits within the lists.
    ///
    /// # Safety
    /// The sheet is this block's, and a barrier comes before any thread reads the slots.
    #[inline(always)]
    unsafe fn fill_slots(sheet: &Sheet, first_row: u64) {
        if sheet.slow_count == 0 {
            return;
        }
        let steps = OfSize::<BYTES>::STEPS_IN_A_SLOT;
        let count = sheet.steps_in_a_band / steps * sheet.slots.get() as u32;
        let mut number = thread_idx_x();
        while number < count {
            let (turn, slot) = sheet.slots.div_rem_u32(number);
            let (group, rank) = sheet.slow_columns.div_rem_u32(slot);
            let mut row = (u64::from(turn * steps) * sheet.rows_in_a_step)
                .wrapping_add(u64::from(group) * sheet.rows_in_a_group.get())
                .wrapping_add(first_row);
            // SAFETY: the rank is a slow column's, and the launch has room for `count` slots.
            unsafe {
                let column = sheet.varying.skip(rank.into()).load();
                let mut values = 0;
                crate::unrolled!(STEP in 0 1 2 3 => {
                    if OfSize::<BYTES>::has_step(STEP) {
                        let value = OfSize::<BYTES>::load(column.list, column.place.digit(row));
                        values |= value << (STEP * BYTES * 8 % 64);
                        row = row.wrapping_add(sheet.rows_in_a_step);
                    }
                });
                OfSize::<BYTES>::set_slot(number, values);
            }
            number += THREADS_IN_A_BLOCK;
        }
    }

    /// For the vector that starts `offset` cells after the start of this row of the chunk's first group.
    ///
    /// # Safety
    /// The sheet is as its fields say.
    #[inline(always)]
    unsafe fn pattern(sheet: &Sheet, row: u32, offset: u32) -> Pattern<BYTES> {
        let (rows_down, mut column) = sheet.width.div_rem_u32(offset);
        let (group, mut row) = sheet.rows_in_a_group.div_rem_u32(row + rows_down);
        let mut first_slot = group * sheet.slow_count;
        if sheet.width.get() == 1
            && row + OfSize::<BYTES>::IN_A_VECTOR <= sheet.rows_in_a_group.get() as u32
        {
            // SAFETY: the sheet has a column.
            let Column { place, list, .. } = unsafe { sheet.columns.load() };
            // A long list leaves few steps, so these two short cuts decide its speed.
            if sheet.slow_count == 1 {
                return Pattern::of_one_slot(first_slot);
            } else if place.stride() == 1 && !list.is_none() {
                // SAFETY: the group is the column's period, so its rows are the digits.
                return unsafe { Pattern::of_cells(list.skip(u64::from(row) * u64::from(BYTES))) };
            }
        }
        let mut next_cell = || {
            let cell = (column, row, first_slot);
            column += 1;
            if column == sheet.width.get() as u32 {
                (column, row) = (0, row + 1);
            }
            if row == sheet.rows_in_a_group.get() as u32 {
                (row, first_slot) = (0, first_slot + sheet.slow_count);
            }
            cell
        };
        let mut pattern = Pattern::new();
        crate::unrolled!(CELL in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 => {
            if OfSize::<BYTES>::has_cell(CELL) {
                let (column, row, first_slot) = next_cell();
                // SAFETY: the column is below the width, and any digit is in its list.
                unsafe {
                    let Column { place, list, rank } = sheet.columns.skip(column.into()).load();
                    let is_slow = (rank as u32) < sheet.slow_count;
                    // Without a branch, so that the cells' loads overlap.
                    let digit = if is_slow { 0 } else { place.digit_in_short_period(row) };
                    let value = OfSize::<BYTES>::load(list, digit.into());
                    pattern.set(CELL, value, is_slow.then_some(first_slot.wrapping_add(rank as u32)));
                }
            }
        });
        pattern
    }

    /// Stores this thread's vector of each step, the first at `position`.
    ///
    /// # Safety
    /// The pattern and the position are this thread's, and a barrier has followed the filling of the slots.
    #[inline(always)]
    unsafe fn store_band(sheet: &Sheet, pattern: &Pattern<BYTES>, mut position: u64) {
        let band = u64::from(sheet.steps_in_a_band) * sheet.cells_in_a_step;
        let end = (position + band).min(sheet.start + sheet.cells);
        let mut slots = Shared::at(0);
        while position < end {
            // SAFETY: the block has filled the band's slots, and no other thread has these positions.
            unsafe {
                let vectors = pattern.vectors((sheet.slow_count > 0).then_some(slots));
                crate::unrolled!(STEP in 0 1 2 3 => {
                    if OfSize::<BYTES>::has_step(STEP) {
                        Self::store(sheet, position, vectors[STEP as usize]);
                        position += sheet.cells_in_a_step;
                    }
                });
            }
            slots = slots.skip(sheet.slots.get() as u32 * OfSize::<BYTES>::SLOT_BYTES);
        }
    }

    /// Stores those of a vector's cells that are in the sheet.
    ///
    /// # Safety
    /// `position` is a multiple of a vector's cells, and no other thread touches that vector.
    #[inline(always)]
    unsafe fn store(sheet: &Sheet, position: u64, vector: Vector) {
        let (count, end) = (
            u64::from(OfSize::<BYTES>::IN_A_VECTOR),
            sheet.start + sheet.cells,
        );
        let at = |position: u64| sheet.output.skip(position * u64::from(BYTES));
        // SAFETY: the cells are in the sheet, and a vector's position is a multiple of its length.
        unsafe {
            if position >= sheet.start && position + count <= end {
                return at(position).cast().store_streaming(vector);
            }
            let mut rest: u128 = bytemuck::cast(vector);
            for cell in position..end.min(position + count) {
                if cell >= sheet.start {
                    OfSize::<BYTES>::store(at(cell), rest as u64);
                }
                rest >>= 8 * BYTES;
            }
        }
    }
}
