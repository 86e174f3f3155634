//! One pass of a stable radix sort, by a digit of up to 8 bits. A block takes a tile, a warp an eighth of it,
//! and a lane every 32nd key of that. [`CountDigits`] counts each tile's digits, and [`ScanDigits`] adds up each
//! digit's counts. [`Scatter`] then sorts each tile in shared memory, so that equal digits leave in runs. The number
//! of those runs sets its speed, more than the bytes do: so tiles are large, and digits no longer than they must be.

use bytemuck::Pod;

use crate::arch::global::Global;
use crate::arch::kernel;
use crate::arch::kernel::Kernel;
use crate::arch::shared::Shared;
use crate::arch::thread::{block_idx_x, sync_threads, thread_idx_x};
use crate::arch::warp::{WARP_SIZE, ballot, lane_id, shuffle_idx, warp_id};
use crate::{block, each_below};

pub const MOST_DIGIT_BITS: u32 = 8;
const MOST_DIGITS: u32 = 1 << MOST_DIGIT_BITS;
/// A block of these kernels has a thread for each digit.
pub const THREADS_IN_A_PASS: u32 = MOST_DIGITS;
const WARPS: usize = (THREADS_IN_A_PASS / WARP_SIZE) as usize;
const KEYS_IN_A_THREAD: usize = 16;
pub const KEYS_IN_A_TILE: u32 = KEYS_IN_A_THREAD as u32 * THREADS_IN_A_PASS;

/// `u32` or `u64`.
///
/// # Safety
/// Only those two types implement it. A pass finds a key's place from its digit, which it takes several times.
pub unsafe trait Key: Pod + Into<u64> {
    const MAX: Self;
}

// SAFETY: it is `u32`.
unsafe impl Key for u32 {
    const MAX: Self = u32::MAX;
}

// SAFETY: it is `u64`.
unsafe impl Key for u64 {
    const MAX: Self = u64::MAX;
}

/// How many keys have each digit.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Counts {
    /// A word for each digit and tile, by digit first.
    pub in_tiles: Global<u32>,
    /// A word for each digit.
    pub totals: Global<u32>,
    /// A power of two, of up to [`MOST_DIGIT_BITS`].
    pub digits: u32,
    pub tiles: u32,
}

impl Counts {
    #[inline(always)]
    fn of(self, digit: u32, tile: u32) -> Global<u32> {
        self.in_tiles.skip((digit * self.tiles + tile).into())
    }
}

/// What the kernels that read the keys take. They have a block for each tile.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pass<K> {
    /// `count` of them.
    pub keys: Global<K>,
    pub counts: Counts,
    pub count: u32,
    /// The bits below the digit.
    pub shift: u32,
}

/// The place of this thread's key number `k`.
#[inline(always)]
fn place(k: usize) -> u32 {
    let step = warp_id() * KEYS_IN_A_THREAD as u32 + k as u32;
    block_idx_x() * KEYS_IN_A_TILE + step * WARP_SIZE + lane_id()
}

impl<K: Key> Pass<K> {
    #[inline(always)]
    fn digit(self, key: K) -> u32 {
        (key.into() >> self.shift) as u32 & (self.counts.digits - 1)
    }

    /// Places past the end get the greatest key, and so come after all others.
    ///
    /// # Safety
    /// The fields are as they say.
    #[inline(always)]
    unsafe fn own_keys(self) -> [K; KEYS_IN_A_THREAD] {
        let mut keys = [K::MAX; KEYS_IN_A_THREAD];
        each_below!(k < KEYS_IN_A_THREAD => {
            if place(k) < self.count {
                // SAFETY: the place is below `count`, and there are so many keys.
                keys[k] = unsafe { self.keys.skip(place(k).into()).load_cached() };
            }
        });
        keys
    }
}

/// Fills in [`Counts::in_tiles`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CountDigits<K> {
    pub pass: Pass<K>,
}

impl<K: Key> Kernel for CountDigits<K> {
    fn shared_bytes(&self) -> u32 {
        4 * MOST_DIGITS
    }

    #[inline(always)]
    unsafe fn run(self) {
        let (pass, tally, digit) = (self.pass, Shared::<u32>::at(0), thread_idx_x());
        // SAFETY: each digit has a tally and a count for this tile, and the barriers separate the three uses of
        // the tally.
        unsafe {
            let keys = pass.own_keys();
            tally.skip(digit).store(0);
            sync_threads();
            each_below!(k < KEYS_IN_A_THREAD => {
                if place(k) < pass.count {
                    tally.skip(pass.digit(keys[k])).fetch_add(1);
                }
            });
            sync_threads();
            if digit < pass.counts.digits {
                (pass.counts.of(digit, block_idx_x())).store(tally.skip(digit).load());
            }
        }
    }
}

/// Replaces each of [`Counts::in_tiles`] by the sum of its digit's in earlier tiles, and fills in the totals. There is
/// a block for each digit.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ScanDigits(pub Counts);

impl ScanDigits {
    const TILES_IN_A_THREAD: usize = 4;
}

impl Kernel for ScanDigits {
    #[inline(always)]
    unsafe fn run(self) {
        let (Self(counts), digit) = (self, block_idx_x());
        let (mut start, mut total) = (0, 0);
        // SAFETY: each tile is below `tiles` and this thread's alone. All threads scan, with a barrier after each.
        unsafe {
            while start < counts.tiles {
                let first = start + thread_idx_x() * Self::TILES_IN_A_THREAD as u32;
                let (mut within, mut own) = ([0; Self::TILES_IN_A_THREAD], 0);
                each_below!(k < Self::TILES_IN_A_THREAD => {
                    within[k] = own;
                    if first + (k as u32) < counts.tiles {
                        own += counts.of(digit, first + k as u32).load();
                    }
                });
                let (before, all) = block::scan_among::<WARPS>(own);
                each_below!(k < Self::TILES_IN_A_THREAD => {
                    if first + (k as u32) < counts.tiles {
                        counts.of(digit, first + k as u32).store(total + before + within[k]);
                    }
                });
                sync_threads();
                total += all;
                start += THREADS_IN_A_PASS * Self::TILES_IN_A_THREAD as u32;
            }
            if thread_idx_x() == 0 {
                counts.totals.skip(digit.into()).store(total);
            }
        }
    }
}

/// Moves keys and their values to their places, after [`ScanDigits`] if there are several tiles.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Scatter<K> {
    pub pass: Pass<K>,
    /// A value for each key, or none for the keys' places.
    pub values: Global<u32>,
    pub sorted_keys: Global<K>,
    pub sorted_values: Global<u32>,
}

/// Where each part of [`Scatter`]'s shared memory starts. The tile holds the keys, and then their values.
const TALLIES: u32 = kernel::SHARED_BYTES;
const MOVES: u32 = TALLIES + 4 * MOST_DIGITS * WARPS as u32;
const TILE: u32 = MOVES + 4 * MOST_DIGITS;

#[inline(always)]
fn tally(warp: u32, digit: u32) -> Shared<u32> {
    Shared::at(TALLIES).skip(warp * MOST_DIGITS + digit)
}

impl<K: Key> Kernel for Scatter<K> {
    fn shared_bytes(&self) -> u32 {
        TILE + KEYS_IN_A_TILE * size_of::<K>() as u32
    }

    #[inline(always)]
    unsafe fn run(self) {
        let (pass, counts, digit) = (self.pass, self.pass.counts, thread_idx_x());
        let (tile_keys, tile_values) = (Shared::<K>::at(TILE), Shared::<u32>::at(TILE));
        let held = pass.count - block_idx_x() * KEYS_IN_A_TILE;
        let in_tile = |k: usize| k as u32 * THREADS_IN_A_PASS + thread_idx_x();
        // SAFETY: the arrays have `count` elements. All threads reach each barrier, and whole warps each vote. The
        // barriers separate the phases, and the ranks give each key a place of its own, which is below `held`.
        unsafe {
            let keys = pass.own_keys();
            let (mut total, mut in_earlier_tiles) = (0, 0);
            if digit < counts.digits {
                total = counts.totals.skip(digit.into()).load_cached();
                if block_idx_x() > 0 {
                    in_earlier_tiles = counts.of(digit, block_idx_x()).load_cached();
                }
            }
            each_below!(warp < WARPS => { tally(warp as u32, digit).store(0) });
            let (of_lesser_digits, _) = block::scan_among::<WARPS>(total);

            // Rank each key among its warp's with the same digit.
            let mut ranks = [0; KEYS_IN_A_THREAD];
            if ballot(place(0) < pass.count) != 0 {
                each_below!(k < KEYS_IN_A_THREAD => { ranks[k] = rank_in_warp(pass.digit(keys[k])) });
            }
            sync_threads();
            place_digit(of_lesser_digits + in_earlier_tiles);
            sync_threads();

            // Sort the tile's keys, and write them out.
            let mut values = [0; KEYS_IN_A_THREAD];
            each_below!(k < KEYS_IN_A_THREAD => {
                ranks[k] += tally(warp_id(), pass.digit(keys[k])).load::<u32>();
                values[k] = place(k);
                if place(k) < pass.count {
                    tile_keys.skip(ranks[k]).store(keys[k]);
                }
            });
            each_below!(k < KEYS_IN_A_THREAD => {
                if !self.values.is_none() && place(k) < pass.count {
                    values[k] = self.values.skip(place(k).into()).load_cached();
                }
            });
            sync_threads();
            let mut places = [0; KEYS_IN_A_THREAD];
            each_below!(k < KEYS_IN_A_THREAD => {
                let key: K = tile_keys.skip(in_tile(k).min(held - 1)).load();
                places[k] = in_tile(k).wrapping_add(Shared::<u32>::at(MOVES).skip(pass.digit(key)).load());
                if in_tile(k) < held {
                    self.sorted_keys.skip(places[k].into()).store(key);
                }
            });
            sync_threads();

            // The values go the same way.
            each_below!(k < KEYS_IN_A_THREAD => {
                if place(k) < pass.count {
                    tile_values.skip(ranks[k]).store(values[k]);
                }
            });
            sync_threads();
            each_below!(k < KEYS_IN_A_THREAD => {
                let value = tile_values.skip(in_tile(k).min(held - 1)).load();
                if in_tile(k) < held {
                    self.sorted_values.skip(places[k].into()).store(value);
                }
            });
        }
    }
}

/// Turns each warp's tally of this thread's digit into its start in the tile, and notes how far the digit then
/// moves, to its place `among_all` the keys.
///
/// # Safety
/// A barrier has followed the tallies and any earlier scan. Every thread of the block makes this call.
#[inline(always)]
unsafe fn place_digit(among_all: u32) {
    let (digit, mut tallies, mut own) = (thread_idx_x(), [0; WARPS], 0);
    // SAFETY: all threads are here, and each touches its own digit.
    unsafe {
        each_below!(warp < WARPS => {
            tallies[warp] = tally(warp as u32, digit).load();
            own += tallies[warp];
        });
        let (mut start, _) = block::scan_among::<WARPS>(own);
        (Shared::<u32>::at(MOVES).skip(digit)).store(among_all.wrapping_sub(start));
        each_below!(warp < WARPS => {
            tally(warp as u32, digit).store(start);
            start += tallies[warp];
        });
    }
}

/// Tallies each lane's digit, and gives the number of this warp's keys before it that have the same.
///
/// # Safety
/// `digit < MOST_DIGITS`, a barrier has followed the clearing of the tallies, and every thread of the warp makes
/// this call.
#[inline(always)]
unsafe fn rank_in_warp(digit: u32) -> u32 {
    let mut peers = u32::MAX;
    // SAFETY: the whole warp is here. The shuffle waits for each addition before the next is made.
    unsafe {
        each_below!(bit < MOST_DIGIT_BITS as usize => {
            let is_set = digit & (1 << bit) != 0;
            peers &= ballot(is_set) ^ u32::from(is_set).wrapping_sub(1);
        });
        let leader = WARP_SIZE - 1 - peers.leading_zeros();
        let mut earlier = 0;
        if lane_id() == leader {
            earlier = tally(warp_id(), digit).fetch_add(peers.count_ones());
        }
        shuffle_idx(earlier, leader) + (peers & ((1 << lane_id()) - 1)).count_ones()
    }
}
