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

use core::hint::select_unpredictable;

use super::{Partials, divided, thread_number};
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::opaque::opaque;
use crate::jobs::columns::{Cell, Mask, MaskLayout, Partial, Run, Tiling, Variant, Wanted};
use crate::math::element::ElementType;
use crate::{unrolled, with_cell};

/// The loads that a thread has in flight.
const STEPS_IN_A_BATCH: u32 = 16;
const EVERY_STEP: u32 = (1 << STEPS_IN_A_BATCH) - 1;

struct Batch {
    words: [u64; STEPS_IN_A_BATCH as usize],
    /// For each run, a bit for each step that has a value.
    present: [u32; 4],
}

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
    /// Of the same rows and columns, dealt to the tiling's lanes.
    pub mask: Mask,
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

    /// # Safety
    /// The fields are as they say, for this variant, and the cells have the type `T`.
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
            masks: [RunMask::NONE; 4],
            block_stride: self.mask.layout.block_stride,
        };
        if variant.is_masked() {
            // Opaque, or the same division below would hold registers through the walk, even with no mask.
            let (mut lane, mut column) = divided(opaque(place), columns_in_a_line);
            unrolled!(RUN in 0 1 2 3 => {
                if RUN < packed {
                    let row = tile * self.tiling.rows() + (lane.wrapping_sub(before) & u64::from(lanes - 1));
                    let (word, _) = self.mask.layout.place(row, line + column);
                    walk.masks[RUN as usize] = RunMask {
                        first: self.mask.words.skip(word),
                        lag: (lane < before).into(),
                    };
                    (lane, column) = next_run(lane, column, columns_in_a_line);
                }
            });
            let _ = (lane, column);
        }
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
                (lane, column) = next_run(lane, column, columns_in_a_line);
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

/// The lane and column of the run whose cells follow this one's.
#[inline(always)]
fn next_run(lane: u64, column: u64, columns_in_a_line: u64) -> (u64, u64) {
    if column + 1 == columns_in_a_line {
        (lane + 1, 0)
    } else {
        (lane, column + 1)
    }
}

/// A run's words in a [`Mask`].
#[derive(Clone, Copy)]
struct RunMask {
    /// The word in its tile's first block.
    first: Global<u32>,
    /// 1 if the run starts a step before its tile, as its line starts within a word of cells.
    lag: i32,
}

impl RunMask {
    const NONE: Self = Self {
        first: Global::NONE,
        lag: 0,
    };

    /// The word that has a step's bit, and the bit's number.
    ///
    /// # Safety
    /// The table has that step of the run.
    #[inline(always)]
    unsafe fn load(self, step: u32, block_stride: u64) -> (u32, u32) {
        let (step, steps) = (step as i32 - self.lag, MaskLayout::STEPS_IN_A_WORD);
        let block = i64::from(step >> steps.ilog2()) as u64;
        // SAFETY: the mask has a bit for each cell of the table.
        let word = unsafe {
            self.first
                .skip(block.wrapping_mul(block_stride))
                .load_cached()
        };
        (word, step as u32 % steps)
    }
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
    masks: [RunMask; 4],
    block_stride: u64,
}

impl<T: Cell> Walk<T> {
    const PACKED: u32 = cells_in_a_word(size_of::<T>() as u32);
    /// The bits of a word's first cell, and the lowest bit of every cell.
    const CELL: u32 = u32::MAX >> (32 - 32 / Self::PACKED);
    const IN_EACH_CELL: u32 = u32::MAX / Self::CELL;

    /// Takes up to `steps`, and says which runs had values.
    ///
    /// # Safety
    /// The fields describe a line and its mask, and the position is aligned to a word.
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
                    self.runs[RUN as usize] =
                        Run::new(self.variant.scaled(first).value(self.variant.bias()), is_before.into());
                }
            });
            if Self::PACKED > 1 && (self.position as i64) < 0 {
                self.add_step();
            }
            // Loads that are used only in the next turn cannot be spread among the additions, which
            // the driver would otherwise do, leaving few in flight.
            if self.has_batch(steps) {
                let mut batch = self.load_batch();
                loop {
                    self.add_batch(&mut batch);
                    if !self.has_batch(steps) {
                        break;
                    }
                    batch = self.load_batch();
                }
            }
            while self.step < steps && self.position < self.length {
                self.add_step();
            }
        }
        has_values
    }

    /// Adds those of the next word's cells that are in the line.
    ///
    /// # Safety
    /// The fields describe a line and its mask.
    #[inline(always)]
    unsafe fn add_step(&mut self) {
        let variant = self.variant;
        unrolled!(RUN in 0 1 2 3 => {
            let position = self.position.wrapping_add(RUN.into());
            if RUN < Self::PACKED && position < self.length {
                // SAFETY: `position < self.length`, so the cell is in the line.
                let cell = unsafe { self.first.skip(position).load_cached() };
                let is_valid = !variant.is_masked() || {
                    // SAFETY: the cell is in the line, so the table has this step of the run.
                    let (word, bit) = unsafe { self.masks[RUN as usize].load(self.step, self.block_stride) };
                    word >> bit & 1 != 0
                };
                self.runs[RUN as usize].add_cell(variant, cell, self.step, is_valid);
            }
        });
        self.advance(1);
    }

    #[inline(always)]
    fn has_batch(&self, steps: u32) -> bool {
        let reach = u64::from(STEPS_IN_A_BATCH - 1) * self.period + u64::from(Self::PACKED);
        self.step + STEPS_IN_A_BATCH <= steps && self.position + reach <= self.length
    }

    /// The next words, and which of their cells are present.
    ///
    /// # Safety
    /// The walk [has a batch](Walk::has_batch), and its position is aligned to a word.
    #[inline(always)]
    unsafe fn load_batch(&self) -> Batch {
        let mut words = [0; STEPS_IN_A_BATCH as usize];
        let mut next = self.first.skip(self.position);
        unrolled!(STEP in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 => {
            let address = opaque(next.address());
            // SAFETY: the line has a whole aligned word at each step of the batch, which the caller guarantees.
            words[STEP as usize] = unsafe {
                match size_of::<T>() {
                    8 => Global::<u64>::new(address).load_cached(),
                    _ => Global::<u32>::new(address).load_cached().into(),
                }
            };
            next = Global::new(address).skip(self.period);
        });
        let _ = next;
        let mut present = [EVERY_STEP; 4];
        unrolled!(RUN in 0 1 2 3 => {
            if RUN < Self::PACKED && self.variant.is_masked() {
                // SAFETY: every run has the batch's steps, as the caller guarantees.
                let load = |step| unsafe { self.masks[RUN as usize].load(step, self.block_stride) };
                let (low, bit) = load(self.step);
                // Only where lines start within a word can a batch lie across two blocks.
                let (high, _) = if Self::PACKED > 1 { load(self.step + STEPS_IN_A_BATCH - 1) } else { (0, 0) };
                present[RUN as usize] &= ((u64::from(high) << 32 | u64::from(low)) >> bit) as u32;
            }
        });
        Batch { words, present }
    }

    #[inline(always)]
    fn add_batch(&mut self, batch: &mut Batch) {
        let variant = self.variant;
        if variant.is_scaled::<T>() {
            unrolled!(STEP in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 => {
                let word = &mut batch.words[STEP as usize];
                *word = variant.scaled(f64::from_bits(*word)).to_bits();
            });
        }
        if T::IS_FLOAT && variant.skips_nan() {
            unrolled!(STEP in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 => {
                if T::is_nan(T::value_of(batch.words[STEP as usize])) {
                    batch.present[0] &= !(1 << STEP);
                }
            });
        }
        if variant.has(Wanted::COUNT) {
            self.count(batch);
        }
        self.add_to(Wanted::SUM, batch);
        self.add_to(Wanted::SPREAD, batch);
        self.add_to(Wanted::LEAST, batch);
        self.add_to(Wanted::GREATEST, batch);
        self.advance(STEPS_IN_A_BATCH);
    }

    #[inline(always)]
    fn count(&mut self, batch: &Batch) {
        unrolled!(RUN in 0 1 2 3 => {
            if RUN < Self::PACKED {
                let mut run = self.runs[RUN as usize];
                run.count(batch.present[RUN as usize], self.step, #[inline(always)] |bit| {
                    // Only floats use it. An index that is not constant would put the batch in local memory.
                    let mut word = 0;
                    unrolled!(STEP in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 => {
                        word = select_unpredictable(bit == STEP, batch.words[STEP as usize], word);
                    });
                    T::value_of(word)
                });
                self.runs[RUN as usize] = run;
            }
        });
    }

    #[inline(always)]
    fn add_to(&mut self, statistic: Wanted, batch: &Batch) {
        if self.variant.has(statistic) {
            unrolled!(STEP in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 => {
                self.add_word(statistic, batch, STEP);
            });
        }
    }

    #[inline(always)]
    fn add_word(&mut self, statistic: Wanted, batch: &Batch, step: u32) {
        let mut word = batch.words[step as usize];
        if !T::IS_FLOAT {
            // All the word's missing integers at once become values that change nothing.
            word ^= self.variant.bias() * u64::from(Self::IN_EACH_CELL);
            let kept = Self::bits_of_present_cells(batch, step);
            word = if statistic == Wanted::LEAST {
                word | !kept
            } else {
                word & kept
            };
        }
        let is_present = !T::IS_FLOAT | (batch.present[0] & 1 << step != 0);
        unrolled!(RUN in 0 1 2 3 => {
            if RUN < Self::PACKED {
                let value = T::value_of(word >> (RUN * 32 / Self::PACKED));
                self.runs[RUN as usize].add(|each| each == statistic, value, self.step + step, is_present);
            }
        });
    }

    /// The bits of a step's word that belong to cells that are present.
    #[inline(always)]
    fn bits_of_present_cells(batch: &Batch, step: u32) -> u64 {
        if Self::PACKED == 1 {
            return select_unpredictable(batch.present[0] & 1 << step != 0, u64::MAX, 0);
        }
        // Each cell takes as many of its run's bits as it has room for, and all those steps share the result.
        let (cell_bits, mut cells) = (32 / Self::PACKED, 0);
        unrolled!(RUN in 0 1 2 3 => {
            if RUN < Self::PACKED {
                let bits = batch.present[RUN as usize] >> (step - step % cell_bits);
                cells |= (bits & Self::CELL) << (RUN * cell_bits);
            }
        });
        ((cells >> (step % cell_bits) & Self::IN_EACH_CELL) * Self::CELL).into()
    }

    #[inline(always)]
    fn advance(&mut self, steps: u32) {
        self.step += steps;
        self.position = self.position.wrapping_add(u64::from(steps) * self.period);
    }
}
