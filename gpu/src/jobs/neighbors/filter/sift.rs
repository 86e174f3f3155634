//! Scores rows against columns on the tensor cores, and hands the scores to a [`Sink`] while they are in registers.
//!
//! ```text
//!              a chunk of the columns
//!            +--------+--------+ - - - -    A block has one tile of rows, and sweeps a chunk. A warp has 64 x 64
//!            | warp 0 | warp 1 |  next      pairs of each tile, and a thread 8 rows by 16 columns of those.
//!  128 rows  +--------+--------+  tile
//!            | warp 2 | warp 3 |            A step takes one slab of both. While it does, the next three are on
//!            +--------+--------+ - - - -    their way into a ring in shared memory. Narrow rows stay there.
//! ```
//!
//! The tensor cores limit the speed for wide rows, and the sink for narrow ones.

use super::round::Rounded;
use super::{GROUPS_IN_A_TILE, TILE};
use crate::arch::copy;
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::matrix::{load_blocks, multiply_add};
use crate::arch::opaque::pinned;
use crate::arch::shared::Shared;
use crate::arch::thread::{block_idx_x, sync_threads, sync_threads_or, thread_idx_x};
use crate::arch::warp::{lane_id, warp_id};
use crate::unrolled;

const STAGES: u32 = 4;
/// A tile's offsets are still read after the barrier that frees its last slab, so their ring is longer.
const STAGES_OF_OFFSETS: u32 = 2 * STAGES;
const SLAB_WORDS: u32 = Rounded::WORDS_IN_A_SLAB;
const ROW_WORDS: u32 = Rounded::WORDS_IN_A_ROW_OF_A_SLAB;

/// A thread's scores, by its rows and then its columns.
pub type Scores = [[f32; 16]; 8];

/// The first of a thread's pairs in a tile.
#[derive(Clone, Copy)]
pub struct Corner {
    row: u32,
    column: u32,
}

impl Corner {
    #[inline(always)]
    pub(super) fn row(self, down: u32) -> u32 {
        self.row + 8 * down
    }

    #[inline(always)]
    pub(super) fn column(self, across: u32) -> u32 {
        self.column + across / 2 * 8 + across % 2
    }

    /// A bit for each of the thread's columns that is not before this one.
    #[inline(always)]
    pub(super) fn columns_from(self, first: u32) -> u32 {
        let ahead = first.saturating_sub(self.column).min(64);
        u32::MAX << (ahead / 8 * 2 + (ahead % 8).min(2))
    }
}

/// What becomes of the scores. It keeps one number for each of a thread's rows, which is NaN once the row wants no
/// more. Each method needs its rows to be the sweep's, and the sink's arrays to be as their fields say.
pub trait Sink: Copy + 'static {
    /// # Safety
    /// See the trait.
    unsafe fn start(&self, row: u32) -> f32;

    /// # Safety
    /// See the trait. Every thread of the warp makes this call.
    unsafe fn take(&self, corner: Corner, scores: &Scores, states: &mut [f32; 8]);

    /// `group` numbers the threads that have had this row, over all chunks.
    ///
    /// # Safety
    /// See the trait.
    #[inline(always)]
    unsafe fn finish(&self, _row: u32, _group: u32, _state: f32) {}
}

/// Which pairs each block takes.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sweep {
    pub row_tiles: u32,
    /// Blocks go down so many tiles of rows before they go on to the next chunk, so that those stay in the L2 cache.
    pub band: u32,
    /// The tiles of columns are these, in `chunks` of the given length.
    pub first_tile: u32,
    pub end_tile: u32,
    pub chunks: u32,
    pub tiles_in_a_chunk: u32,
    /// Whether the rows are the columns from `first_tile` on, and skip the tiles before their own.
    pub is_triangle: bool,
}

impl Sweep {
    pub fn blocks(self) -> u64 {
        u64::from(self.row_tiles.next_multiple_of(self.band)) * u64::from(self.chunks)
    }
}

/// Launched with [`Sweep::blocks`] blocks.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sift<S> {
    pub rows: Rounded,
    pub columns: Rounded,
    /// One of the columns' two arrays of offsets, which are taken from the products.
    pub offsets: Global<f32>,
    pub sweep: Sweep,
    pub sink: S,
}

impl<S> Sift<S> {
    pub const SHARED_BYTES: u32 = 4 * (2 * STAGES * SLAB_WORDS + STAGES_OF_OFFSETS * TILE);
}

impl<S: Sink> Kernel for Sift<S> {
    fn shared_bytes(&self) -> u32 {
        Self::SHARED_BYTES
    }

    #[inline(always)]
    unsafe fn run(self) {
        let (sweep, sink, slabs) = (self.sweep, self.sink, self.rows.slabs);
        let (band, chunks) = (sweep.band.max(1), sweep.chunks.max(1));
        let (in_band, beyond) = (block_idx_x() % band, block_idx_x() / band);
        let (chunk, row_tile) = (beyond % chunks, beyond / chunks * band + in_band);
        let start = sweep.first_tile + chunk * sweep.tiles_in_a_chunk;
        let end = sweep.end_tile.min(start + sweep.tiles_in_a_chunk);
        let start = start.max(sweep.first_tile + if sweep.is_triangle { row_tile } else { 0 });
        if row_tile >= sweep.row_tiles || start >= end {
            return;
        }
        let (down, across) = (warp_id() / 2 * 64, warp_id() % 2 * 64 + lane_id() % 4 * 2);
        let corner = |tile: u32| Corner {
            row: pinned(row_tile * TILE + down + lane_id() / 4),
            column: tile * TILE + across,
        };
        let (thread, steps) = (u64::from(thread_idx_x()), (end - start) * slabs);
        let mut feed = Feed {
            rows: self.rows.skip_tiles(row_tile).words.skip(4 * thread),
            columns: self.columns.skip_tiles(start).words.skip(4 * thread),
            slabs,
            steps,
            // If a tile's slabs divide the ring, each stage keeps its slab of the rows.
            steps_with_rows: if STAGES.is_multiple_of(slabs) {
                steps.min(STAGES)
            } else {
                steps
            },
            step: 0,
            slab: 0,
        };
        let copy_offsets = |tile: u32| {
            let from = self.offsets.skip(u64::from(tile * TILE) + 4 * thread);
            let is_wanted = (tile < end) & (thread_idx_x() < TILE / 4);
            // SAFETY: the tile has these offsets, and the last to use their stage was done five tiles ago.
            unsafe { copy::start_if(is_wanted, from, offsets_of(tile).skip(4 * thread_idx_x())) };
        };
        let mut states = [0.0; 8];

        // SAFETY: the tiles are the sweep's, and all conditions here are the same in the whole block. A slab is read
        // after the wait and the barrier that follow its copy, and its stage is filled again after the next barrier.
        unsafe {
            unrolled!(AHEAD in 0 1 2 => {
                copy_offsets(start + AHEAD);
                feed.start_next();
            });
            let mut is_wanted = false;
            unrolled!(DOWN in 0 1 2 3 4 5 6 7 => {
                states[DOWN as usize] = sink.start(corner(0).row(DOWN));
                is_wanted |= !states[DOWN as usize].is_nan();
            });
            copy::wait::<{ STAGES as usize - 2 }>();
            let last_tile = if sync_threads_or(is_wanted) {
                end
            } else {
                start
            };
            let (mut step, mut first_half) = (0, Fragments::load(0, 0));
            for tile in start..last_tile {
                copy_offsets(tile + STAGES - 1);
                let (mut scores, last_step) = ([[0.0; 16]; 8], step + slabs);
                loop {
                    let second_half = Fragments::load(step, 1);
                    first_half.add_to(&mut scores);
                    feed.start_next();
                    copy::wait::<{ STAGES as usize - 2 }>();
                    sync_threads();
                    step += 1;
                    // Past the last step it loads that again, as a branch would hold the loads back.
                    first_half = Fragments::load(step.min(steps - 1), 0);
                    second_half.add_to(&mut scores);
                    if step == last_step {
                        break;
                    }
                }
                unrolled!(PAIR in 0 1 2 3 4 5 6 7 => {
                    let pair: u64 = offsets_of(tile).skip(across + 8 * PAIR).cast::<u64>().load();
                    unrolled!(DOWN in 0 1 2 3 4 5 6 7 => {
                        scores[DOWN as usize][2 * PAIR as usize] -= f32::from_bits(pair as u32);
                        scores[DOWN as usize][2 * PAIR as usize + 1] -= f32::from_bits((pair >> 32) as u32);
                    });
                });
                sink.take(corner(tile), &scores, &mut states);
            }
            copy::wait::<0>();
            let group = chunk * GROUPS_IN_A_TILE + warp_id() % 2 * 4 + lane_id() % 4;
            unrolled!(DOWN in 0 1 2 3 4 5 6 7 => {
                sink.finish(corner(0).row(DOWN), group, states[DOWN as usize]);
            });
        }
    }
}

/// A step's slab of the rows, which that of the columns follows.
#[inline(always)]
fn stage_of(step: u32) -> Shared<u32> {
    Shared::at(0).skip(step % STAGES * 2 * SLAB_WORDS)
}

#[inline(always)]
fn offsets_of(tile: u32) -> Shared<f32> {
    Shared::at(0).skip(2 * STAGES * SLAB_WORDS + tile % STAGES_OF_OFFSETS * TILE)
}

/// The word at which a stage has this quarter of a row. Quarters are swapped so that eight rows meet no bank twice.
#[inline(always)]
fn swizzled(row: u32, quarter: u32) -> u32 {
    row * ROW_WORDS + 4 * (quarter ^ (row / 2 % 4))
}

/// Copies a block's slabs into the ring.
struct Feed {
    /// This thread's first words. Those of the columns move on.
    rows: Global<u32>,
    columns: Global<u32>,
    slabs: u32,
    steps: u32,
    steps_with_rows: u32,
    /// The next step, and its slab.
    step: u32,
    slab: u32,
}

impl Feed {
    /// Commits one group of copies, which has no slab past the last step.
    ///
    /// # Safety
    /// The arrays have the steps, and a barrier has followed the last reading of the next stage.
    #[inline(always)]
    unsafe fn start_next(&mut self) {
        let to = stage_of(self.step).skip(swizzled(thread_idx_x() / 4, thread_idx_x() % 4));
        let rows = self.rows.skip((self.slab * SLAB_WORDS).into());
        unrolled!(PART in 0 1 2 3 => {
            const WORDS: u32 = PART * SLAB_WORDS / 4;
            // SAFETY: each thread copies its own quarters of four rows, to a stage that is free.
            unsafe {
                copy::start_if(self.step < self.steps, self.columns.skip(WORDS.into()), to.skip(SLAB_WORDS + WORDS));
                copy::start_if(self.step < self.steps_with_rows, rows.skip(WORDS.into()), to.skip(WORDS));
            }
        });
        copy::commit();
        self.columns = self.columns.skip(SLAB_WORDS.into());
        self.slab = if self.slab + 1 == self.slabs {
            0
        } else {
            self.slab + 1
        };
        self.step += 1;
    }
}

/// A warp's rows and columns over 16 axes, 16 of them to each entry.
#[derive(Clone, Copy)]
struct Fragments {
    rows: [[u32; 4]; 4],
    columns: [[u32; 4]; 4],
}

impl Fragments {
    /// # Safety
    /// The step's stages can be read, and every thread of the warp makes this call.
    #[inline(always)]
    unsafe fn load(step: u32, half: u32) -> Self {
        let (warp, lane) = (warp_id(), lane_id());
        let row = swizzled(warp / 2 * 64 + lane % 16, 2 * half + lane / 16);
        let column = swizzled(
            warp % 2 * 64 + lane / 16 * 8 + lane % 8,
            2 * half + lane / 8 % 2,
        );
        let (rows, columns) = (
            stage_of(step).skip(row),
            stage_of(step).skip(SLAB_WORDS + column),
        );
        let mut fragments = Self {
            rows: [[0; 4]; 4],
            columns: [[0; 4]; 4],
        };
        // SAFETY: the places are in the stages, and the whole warp is here, which the caller guarantees.
        unsafe {
            unrolled!(PART in 0 1 2 3 => {
                fragments.rows[PART as usize] = load_blocks(rows.skip(PART * 16 * ROW_WORDS));
                fragments.columns[PART as usize] = load_blocks(columns.skip(PART * 16 * ROW_WORDS));
            });
        }
        fragments
    }

    /// # Safety
    /// Every thread of the warp makes this call.
    #[inline(always)]
    unsafe fn add_to(&self, sums: &mut Scores) {
        unrolled!(ACROSS in 0 1 2 3 4 5 6 7 => {
            let (words, left) = (self.columns[ACROSS as usize / 2], 2 * ACROSS as usize);
            let columns = [words[left % 4], words[left % 4 + 1]];
            unrolled!(DOWN in 0 1 2 3 => {
                let (top, bottom) = (2 * DOWN as usize, 2 * DOWN as usize + 1);
                let before = [sums[top][left], sums[top][left + 1], sums[bottom][left], sums[bottom][left + 1]];
                // SAFETY: the whole warp is here, which the caller guarantees.
                let after = unsafe { multiply_add(self.rows[DOWN as usize], columns, before) };
                [sums[top][left], sums[top][left + 1], sums[bottom][left], sums[bottom][left + 1]] = after;
            });
        });
    }
}
