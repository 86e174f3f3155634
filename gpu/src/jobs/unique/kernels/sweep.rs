//! Kernels that visit every cell of some rows, in the order in which the cells lie. Neighbouring
//! threads take neighbouring cells, and each has eight in flight. Column-major cells are so taken a
//! column at a time, which keeps the scattered reads in the cache. Both are bound by memory.

use bytemuck::Pod;

use super::value;
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::thread::{THREADS_IN_A_BLOCK, block_idx_x, thread_idx_x};
use crate::jobs::unique::KeyColumns;
use crate::{by_size, unrolled};

const STEPS: usize = 8;

macro_rules! each_step {
    ($name:ident => $body:block) => {
        unrolled!($name in 0 1 2 3 4 5 6 7 => $body)
    };
}

/// So many rows of some cells.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sweep {
    pub cells: KeyColumns,
    pub rows: u32,
}

/// A thread's cell.
#[derive(Clone, Copy)]
struct Place {
    row: u32,
    column: u32,
    /// One past the end has row and column 0.
    exists: bool,
}

impl Sweep {
    pub const CELLS_IN_A_BLOCK: u32 = STEPS as u32 * THREADS_IN_A_BLOCK;

    pub fn count(self) -> u64 {
        u64::from(self.rows) * u64::from(self.cells.columns)
    }

    #[inline(always)]
    fn own_first() -> u64 {
        u64::from(block_idx_x()) * u64::from(Self::CELLS_IN_A_BLOCK) + u64::from(thread_idx_x())
    }

    #[inline(always)]
    fn own_places(self) -> [Place; STEPS] {
        let by_rows = self.cells.lies_by_rows();
        let swapped = |(a, b): (u32, u32)| if by_rows { (a, b) } else { (b, a) };
        let (lines, length) = swapped((self.rows, self.cells.columns));
        let length = length.max(1);
        let mut line = (Self::own_first() / u64::from(length)) as u32;
        let mut within = (Self::own_first() as u32).wrapping_sub(line.wrapping_mul(length));
        let step = (THREADS_IN_A_BLOCK / length, THREADS_IN_A_BLOCK % length);
        let mut next = || {
            let exists = line < lines;
            let (row, column) = if exists {
                swapped((line, within))
            } else {
                (0, 0)
            };
            let wraps = within + step.1 >= length;
            line += step.0 + u32::from(wraps);
            within = within + step.1 - if wraps { length } else { 0 };
            Place {
                row,
                column,
                exists,
            }
        };
        [
            next(),
            next(),
            next(),
            next(),
            next(),
            next(),
            next(),
            next(),
        ]
    }
}

/// Compares each row with another.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Compare {
    pub sweep: Sweep,
    /// The other for each row, or none for the row before.
    pub others: Global<u32>,
    /// Has a flag for each row, which is set if they differ.
    pub differs: Global<u8>,
}

impl Kernel for Compare {
    #[inline(always)]
    unsafe fn run(self) {
        let places = self.sweep.own_places();
        let mut others = [0; STEPS];
        // SAFETY: each place is one of the cells, as is that of its other row, and only atomics touch the flags.
        unsafe {
            each_step!(STEP => {
                let row = places[STEP as usize].row;
                others[STEP as usize] = match self.others.is_none() {
                    true => row.saturating_sub(1),
                    false => self.others.skip(row.into()).load_cached(),
                };
            });
            let mut differences = [false; STEPS];
            let cells = self.sweep.cells;
            by_size!(cells.element, B => each_step!(STEP => {
                let Place { row, column, .. } = places[STEP as usize];
                differences[STEP as usize] =
                    value::<B>(cells, row, column) != value::<B>(cells, others[STEP as usize], column);
            }));
            each_step!(STEP => {
                if differences[STEP as usize] {
                    self.differs.skip(places[STEP as usize].row.into()).atomic_store(1);
                }
            });
        }
    }
}

/// Copies chosen rows.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Gather {
    /// Its rows are the number chosen.
    pub sweep: Sweep,
    pub chosen: Global<u32>,
    /// Gets their cells without gaps, row by row if the source [lies so](KeyColumns::lies_by_rows), and
    /// otherwise column by column.
    pub output: Global<u8>,
}

impl Kernel for Gather {
    #[inline(always)]
    unsafe fn run(self) {
        let mut places = self.sweep.own_places();
        // SAFETY: each place's row is below the number chosen, and each chosen row is one of the source's.
        unsafe {
            each_step!(STEP => {
                let row = &mut places[STEP as usize].row;
                *row = self.chosen.skip((*row).into()).load_cached();
            });
            by_size!(self.sweep.cells.element, B => self.copy::<B>(places));
        }
    }
}

impl Gather {
    /// # Safety
    /// The places are this thread's, with the chosen rows' numbers, and the cells have the size of `B`.
    #[inline(always)]
    unsafe fn copy<B: Pod>(self, places: [Place; STEPS]) {
        let output = self.output.cast::<B>().skip(Sweep::own_first());
        let mut values = [B::zeroed(); STEPS];
        // SAFETY: each place is a cell of the source, with the size of `B`, which the caller guarantees. A
        // place that exists has its own cell of the output.
        unsafe {
            each_step!(STEP => {
                let Place { row, column, .. } = places[STEP as usize];
                values[STEP as usize] = Global::new(self.sweep.cells.address_of(row, column)).load_cached();
            });
            each_step!(STEP => {
                if places[STEP as usize].exists {
                    output.skip((STEP * THREADS_IN_A_BLOCK).into()).store_streaming(values[STEP as usize]);
                }
            });
        }
    }
}
