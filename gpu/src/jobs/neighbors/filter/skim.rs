//! Lists the candidates of a few rows, and rounds the columns on the way, so that they are read once and never stored.
//!
//! ```text
//!              8 rows   8 rows
//!            +--------+--------+ - -    A warp takes 16 columns, and four threads share two of those. What they
//! 16 columns |        |        |        round is already a matrix operand. The rows come through the L1 cache.
//!            +--------+--------+ - -
//! ```
//!
//! Memory limits the speed.

use super::round::{Rounded, Rounding, Share};
use super::sift::Sink;
use super::sinks::Lists;
use crate::arch::constant::loaded;
use crate::arch::kernel::Kernel;
use crate::arch::matrix::multiply_add;
use crate::arch::thread::{THREADS_IN_A_BLOCK, thread_number};
use crate::arch::warp::{WARP_SIZE, lane_id};
use crate::math::vector::Scalar;
use crate::unrolled;

/// Launched with a block for every [`Skim::COLUMNS_IN_A_BLOCK`] columns.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Skim<T> {
    /// One tile, with at most [`Skim::MOST_ROWS`] besides its padding.
    pub rows: Rounded,
    pub rounding: Rounding<T>,
    /// It gets the offsets of the columns, and needs no words.
    pub columns: Rounded,
    pub lists: Lists,
    pub column_count: u32,
}

impl<T> Skim<T> {
    pub const MOST_ROWS: u32 = 64;
    pub const COLUMNS_IN_A_BLOCK: u32 = 16 * THREADS_IN_A_BLOCK / WARP_SIZE;
}

impl<T: Scalar> Kernel for Skim<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let (group, thread) = (lane_id() / 4, lane_id() % 4);
        let first = (thread_number() / u64::from(WARP_SIZE)) as u32 * 16 + group;
        let (columns, last) = ([first, first + 8], self.column_count - 1);
        let (mut words, mut sums) = (self.rows.first_words(group, thread), [[0.0; 4]; 8]);
        // SAFETY: padding reads the last column, and the rows and the lists fill a tile. The whole warp multiplies and
        // reduces, and only atomics touch the counts.
        unsafe {
            let mut one = Share::new(&self.rounding, columns[0].min(last));
            let mut other = Share::new(&self.rounding, columns[1].min(last));
            for _ in 0..self.rows.slabs {
                let (top, bottom) = (one.next(), other.next());
                unrolled!(PART in 0 1 2 3 4 5 6 7 => {
                    if PART < loaded!(SKIMMED_EIGHTS) {
                        let place = words.skip((8 * PART * Rounded::WORDS_IN_A_ROW_OF_A_SLAB).into());
                        let [a, b, c, d]: [u32; 4] = place.load_vector();
                        let half = multiply_add([top[0], bottom[0], top[1], bottom[1]], [a, b], sums[PART as usize]);
                        sums[PART as usize] = multiply_add([top[2], bottom[2], top[3], bottom[3]], [c, d], half);
                    }
                });
                words = words.skip(Rounded::WORDS_IN_A_SLAB.into());
            }
            let offsets = [
                one.offsets(columns[0] > last),
                other.offsets(columns[1] > last),
            ];
            unrolled!(SIDE in 0 1 => {
                if thread == 0 && columns[SIDE as usize] <= last {
                    self.columns.set_offsets(columns[SIDE as usize], offsets[SIDE as usize]);
                }
            });
            unrolled!(PART in 0 1 2 3 4 5 6 7 => {
                if PART < loaded!(SKIMMED_EIGHTS) {
                    unrolled!(PLACE in 0 1 2 3 => {
                        let (row, side) = (8 * PART + 2 * thread + PLACE % 2, PLACE as usize / 2);
                        self.offer(row, columns[side], sums[PART as usize][PLACE as usize] - offsets[side].lower);
                    });
                }
            });
        }
    }
}

impl<T> Skim<T> {
    /// # Safety
    /// The row is one of the lists'.
    #[inline(always)]
    unsafe fn offer(&self, row: u32, column: u32, score: f32) {
        let lists = &self.lists;
        // SAFETY: the row has a threshold and a count, which gives this thread a place of its own.
        unsafe {
            // Few scores pass the first test, so few wait for the count that the second reads.
            if score >= lists.thresholds.skip(row.into()).load_cached()
                && !lists.start(row).is_nan()
            {
                lists.put(
                    row,
                    lists.counts.skip(row.into()).fetch_add(1),
                    column,
                    score,
                );
            }
        }
    }
}
