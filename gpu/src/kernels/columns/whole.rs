//! Reduces each run of a table to a partial. A thread takes a run, or the 2 or 4 whose cells share a word.
//!
//! ```text
//!            row by row: one line            column by column: a line each
//! step 0     a0 b0 c0 a1 b1 c1 ... c31       a0  a1  a2  ... a31
//! step 1     a32 b32 c32 ...       c63       a32 a33 a34 ... a63
//! thread     0  1  2  3  4  5  ... 95        0   1   2   ... 31
//! ```
//!
//! So at any width a warp reads neighbouring words, no thread idles, and none waits for another. Memory
//! limits it, but for several statistics of 8-bit cells, where the integer units do.

use super::{Partials, divided, thread_number};
use crate::arch::global::Global;
use crate::arch::opaque::opaque;
use crate::columns::{Cell, Partial, Run, Tiling, Variant, Wanted};
use crate::element::ElementType;
use crate::kernels::Kernel;
use crate::{unrolled, with_cell};

/// The loads that a thread has in flight.
const STEPS_IN_A_BATCH: u32 = 16;
type Batch = [u64; STEPS_IN_A_BATCH as usize];

/// Launched with at least [`ReduceColumns::threads`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ReduceColumns {
    /// The first of `rows` rows. It is aligned to a word if they lie row by row.
    pub cells: Global<u8>,
    /// With the table's columns, and [`ReduceColumns::nodes`] for each. They are best stored as the
    /// cells lie.
    pub partials: Partials,
    pub rows: u64,
    /// The number that results give the first row.
    pub first_row: u64,
    /// The distance between columns in cells; or 0 if they lie row by row, without gaps.
    pub column_stride: u64,
    /// From [`ReduceColumns::tiling`].
    pub tiling: Tiling,
}

impl ReduceColumns {
    /// For a whole table of this many rows. The order of integers changes nothing, so small ones get
    /// lanes for a warp to read whole words, and bytes get longer runs, to make no more partials.
    pub fn tiling(element: ElementType, rows: u64) -> Tiling {
        let packed = cells_in_a_word(element.bytes());
        let Tiling { lanes, steps } = Tiling::new(rows / u64::from(packed));
        Tiling {
            lanes: lanes * packed,
            steps: steps * packed.div_ceil(2),
        }
    }

    /// The runs in a column, which may start part of the way through a word.
    pub fn nodes(element: ElementType, tiling: Tiling, rows: u64) -> u64 {
        let most_before = u64::from(cells_in_a_word(element.bytes()) - 1);
        (rows + most_before).div_ceil(tiling.rows()) * u64::from(tiling.lanes)
    }

    pub fn threads(&self, element: ElementType) -> u64 {
        self.partials.columns * self.partials.nodes / u64::from(cells_in_a_word(element.bytes()))
    }

    #[inline(always)]
    unsafe fn reduce<T: Cell>(self, variant: Variant) {
        let Tiling { lanes, steps } = self.tiling;
        let packed = Walk::<T>::PACKED;
        let (columns_in_a_line, lines) = match self.column_stride {
            0 => (self.partials.columns, 1),
            _ => (1, self.partials.columns),
        };
        let period = u64::from(lanes) * columns_in_a_line;
        let (line_and_tile, place) = divided(thread_number() * u64::from(packed), period);
        let tiles = self.partials.nodes >> lanes.trailing_zeros();
        let (line, tile) = divided(line_and_tile, tiles);
        if line >= lines {
            return;
        }

        let first = self.cells.cast::<T>().skip(line * self.column_stride);
        let before = u64::from(first.misalignment(packed));
        let mut walk = Walk {
            variant,
            first,
            length: self.rows * columns_in_a_line,
            period,
            position: (tile * u64::from(steps) * period + place).wrapping_sub(before),
            step: 0,
            runs: [Run::new(T::value_of(0), 0); 4],
        };
        // SAFETY: the line has that many cells, and the position is aligned to a word.
        let has_values = unsafe { walk.complete(steps) };

        let (mut lane, mut column) = divided(place, columns_in_a_line);
        unrolled!(RUN in 0 1 2 3 => {
            if RUN < packed {
                let first_row = self.first_row + tile * self.tiling.rows() + lane;
                let row_of = |step| (first_row + u64::from(step * lanes)).wrapping_sub(before);
                let partial = if has_values[RUN as usize] {
                    walk.runs[RUN as usize].end(variant, walk.step, row_of)
                } else {
                    Partial::EMPTY
                };
                // SAFETY: each run has a node of its own.
                unsafe {
                    self.partials.store(variant, line + column, tile * u64::from(lanes) + lane, partial);
                }
                column += 1;
                if column == columns_in_a_line {
                    (lane, column) = (lane + 1, 0);
                }
            }
        });
        let _ = (lane, column);
    }
}

impl Kernel for ReduceColumns {
    #[inline(always)]
    unsafe fn run(self) {
        let variant = Variant::loaded();
        // SAFETY: the cells have that type.
        with_cell!(variant.element, T => unsafe { self.reduce::<T>(variant) })
    }
}

#[inline(always)]
const fn cells_in_a_word(bytes: u32) -> u32 {
    4_u32.div_ceil(bytes)
}

/// A thread on its way along a line.
struct Walk<T: Cell> {
    variant: Variant,
    /// The line's cells.
    first: Global<T>,
    length: u64,
    /// The cells from one step to the next.
    period: u64,
    /// Where its next word is in the line. That wraps if the line starts within the word.
    position: u64,
    step: u32,
    runs: [Run<T>; 4],
}

impl<T: Cell> Walk<T> {
    const PACKED: u32 = cells_in_a_word(size_of::<T>() as u32);

    /// Takes up to `steps`, and says which runs had values.
    #[inline(always)]
    unsafe fn complete(&mut self, steps: u32) -> [bool; 4] {
        let mut has_values = [false; 4];
        // SAFETY: cells are read only where they are in the line.
        unsafe {
            unrolled!(RUN in 0 1 2 3 => {
                let position = self.position.wrapping_add(RUN.into());
                let is_before = Self::PACKED > 1 && (position as i64) < 0;
                let position = position.wrapping_add(if is_before { self.period } else { 0 });
                if RUN < Self::PACKED && position < self.length {
                    has_values[RUN as usize] = true;
                    let first = self.first.skip(position).load_cached();
                    self.runs[RUN as usize] = Run::new(first.value(self.variant.bias()), is_before.into());
                }
            });
            if Self::PACKED > 1 && (self.position as i64) < 0 {
                self.add_step();
            }
            // Loads that are used only in the next turn cannot be spread among the additions, which
            // the driver would otherwise do, leaving few in flight.
            if self.has_batch(steps) {
                let mut words = self.load_batch();
                loop {
                    self.add_batch(&words);
                    if !self.has_batch(steps) {
                        break;
                    }
                    words = self.load_batch();
                }
            }
            while self.step < steps && self.position < self.length {
                self.add_step();
            }
        }
        has_values
    }

    /// Adds those of the next word's cells that are in the line.
    #[inline(always)]
    unsafe fn add_step(&mut self) {
        let variant = self.variant;
        unrolled!(RUN in 0 1 2 3 => {
            let position = self.position.wrapping_add(RUN.into());
            if RUN < Self::PACKED && position < self.length {
                // SAFETY: it is in the line.
                let value = unsafe { self.first.skip(position).load_cached() }.value(variant.bias());
                self.runs[RUN as usize].add(|each| variant.has(each), value, self.step);
            }
        });
        self.advance(1);
    }

    #[inline(always)]
    fn has_batch(&self, steps: u32) -> bool {
        let reach = u64::from(STEPS_IN_A_BATCH - 1) * self.period + u64::from(Self::PACKED);
        self.step + STEPS_IN_A_BATCH <= steps && self.position + reach <= self.length
    }

    /// The next words, if it [has a batch](Walk::has_batch).
    #[inline(always)]
    unsafe fn load_batch(&self) -> Batch {
        let mut words = [0; STEPS_IN_A_BATCH as usize];
        let mut next = self.first.skip(self.position);
        unrolled!(STEP in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 => {
            let address = opaque(next.address());
            // SAFETY: the caller's promise.
            words[STEP as usize] = unsafe {
                match size_of::<T>() {
                    8 => Global::<u64>::new(address).load_cached(),
                    _ => Global::<u32>::new(address).load_cached().into(),
                }
            };
            next = Global::new(address).skip(self.period);
        });
        let _ = next;
        words
    }

    #[inline(always)]
    fn add_batch(&mut self, words: &Batch) {
        self.add_to(Wanted::SUM, words);
        self.add_to(Wanted::SPREAD, words);
        self.add_to(Wanted::LEAST, words);
        self.add_to(Wanted::GREATEST, words);
        self.advance(STEPS_IN_A_BATCH);
    }

    #[inline(always)]
    fn add_to(&mut self, statistic: Wanted, words: &Batch) {
        if self.variant.has(statistic) {
            unrolled!(STEP in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 => {
                self.add_word(statistic, words[STEP as usize], self.step + STEP);
            });
        }
    }

    #[inline(always)]
    fn add_word(&mut self, statistic: Wanted, word: u64, step: u32) {
        let in_each_cell = u32::MAX / (u32::MAX >> (32 - 32 / Self::PACKED));
        let bias = if T::IS_FLOAT { 0 } else { self.variant.bias() };
        let word = word ^ (bias * u64::from(in_each_cell));
        unrolled!(RUN in 0 1 2 3 => {
            if RUN < Self::PACKED {
                let value = T::value_of(word >> (RUN * 32 / Self::PACKED));
                self.runs[RUN as usize].add(|each| each == statistic, value, step);
            }
        });
    }

    #[inline(always)]
    fn advance(&mut self, steps: u32) {
        self.step += steps;
        self.position = self.position.wrapping_add(u64::from(steps) * self.period);
    }
}
