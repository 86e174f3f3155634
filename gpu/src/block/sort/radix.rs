//! One pass of a stable radix sort, by a digit of 8 bits. A block takes a tile, a warp a quarter of it,
//! and a lane every 32nd key of that. [`CountDigits`] counts each tile's digits, and the host scans the
//! counts. [`Scatter`] then sorts each tile in shared memory, so that equal digits leave in runs. It is
//! bound by memory: keys are read twice and written once.

use bytemuck::Pod;

use crate::arch::global::Global;
use crate::arch::kernel;
use crate::arch::kernel::Kernel;
use crate::arch::shared::Shared;
use crate::arch::thread::{THREADS_IN_A_BLOCK, block_idx_x, sync_threads, thread_idx_x};
use crate::arch::warp::{WARP_SIZE, ballot, lane_id, shuffle_idx, warp_id};
use crate::block::{self, WARPS_IN_A_BLOCK};
use crate::unrolled;

pub const DIGIT_BITS: u32 = 8;
/// Two for each thread.
pub const DIGITS: u32 = 1 << DIGIT_BITS;
const KEYS_IN_A_THREAD: u32 = 16;
pub const KEYS_IN_A_TILE: u32 = KEYS_IN_A_THREAD * THREADS_IN_A_BLOCK;

/// Repeats a block for each of a thread's keys.
macro_rules! each_key {
    ($name:ident => $body:block) => {
        unrolled!($name in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 => $body)
    };
}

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

/// What both kernels of a pass take. There is a block for each tile.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pass<K> {
    /// `count` of them.
    pub keys: Global<K>,
    /// A word for each digit and tile, by digit first.
    pub counts: Global<u32>,
    pub count: u32,
    /// The bits below the digit.
    pub shift: u32,
}

impl<K: Key> Pass<K> {
    #[inline(always)]
    fn digit(self, key: K) -> u32 {
        (key.into() >> self.shift) as u32 % DIGITS
    }

    #[inline(always)]
    fn count_of(self, digit: u32) -> Global<u32> {
        let tiles = self.count.div_ceil(KEYS_IN_A_TILE);
        self.counts.skip((digit * tiles + block_idx_x()).into())
    }

    /// The place of this thread's key number `k`.
    #[inline(always)]
    fn place(k: u32) -> u32 {
        block_idx_x() * KEYS_IN_A_TILE + (warp_id() * KEYS_IN_A_THREAD + k) * WARP_SIZE + lane_id()
    }

    /// Places past the end get the greatest key, and so stay at the end of the last tile.
    ///
    /// # Safety
    /// The fields are as they say.
    #[inline(always)]
    unsafe fn own_keys(self) -> [K; KEYS_IN_A_THREAD as usize] {
        let mut keys = [K::MAX; KEYS_IN_A_THREAD as usize];
        each_key!(K_TH => {
            if Self::place(K_TH) < self.count {
                // SAFETY: the place is below `count`, and there are so many keys.
                keys[K_TH as usize] = unsafe { self.keys.skip(Self::place(K_TH).into()).load_cached() };
            }
        });
        keys
    }
}

/// Fills in the counts.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CountDigits<K> {
    pub pass: Pass<K>,
}

impl<K: Key> Kernel for CountDigits<K> {
    fn shared_bytes(&self) -> u32 {
        4 * DIGITS
    }

    #[inline(always)]
    unsafe fn run(self) {
        let (pass, tally) = (self.pass, Shared::<u32>::at(0));
        let digit = |half| half * THREADS_IN_A_BLOCK + thread_idx_x();
        // SAFETY: each digit has a tally and a count for this tile, and the barriers separate the three uses of
        // the tally.
        unsafe {
            let keys = pass.own_keys();
            unrolled!(HALF in 0 1 => { tally.skip(digit(HALF)).store(0) });
            sync_threads();
            each_key!(K_TH => { tally.skip(pass.digit(keys[K_TH as usize])).fetch_add(1); });
            sync_threads();
            unrolled!(HALF in 0 1 => { pass.count_of(digit(HALF)).store(tally.skip(digit(HALF)).load()) });
        }
    }
}

/// Moves keys and their values to their places, given the scanned counts.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Scatter<K> {
    pub pass: Pass<K>,
    /// A value for each key, or none for the keys' places.
    pub values: Global<u32>,
    pub sorted_keys: Global<K>,
    pub sorted_values: Global<u32>,
}

/// Where each part of [`Scatter`]'s shared memory starts.
const TALLIES: u32 = kernel::SHARED_BYTES;
const MOVES: u32 = TALLIES + 4 * DIGITS * WARPS_IN_A_BLOCK;
const VALUES: u32 = MOVES + 4 * DIGITS;
const KEYS: u32 = VALUES + 4 * KEYS_IN_A_TILE;

#[inline(always)]
fn tally(warp: u32, digit: u32) -> Shared<u32> {
    Shared::at(TALLIES).skip(warp * DIGITS + digit)
}

impl<K: Key> Kernel for Scatter<K> {
    fn shared_bytes(&self) -> u32 {
        KEYS + KEYS_IN_A_TILE * size_of::<K>() as u32
    }

    #[inline(always)]
    unsafe fn run(self) {
        let pass = self.pass;
        let (tile_keys, tile_values) = (Shared::<K>::at(KEYS), Shared::<u32>::at(VALUES));
        // SAFETY: the arrays have `count` elements. All threads reach each barrier and vote, the barriers
        // separate the phases, and the ranks give each key a place of its own.
        unsafe {
            // Rank each key among its warp's with the same digit.
            let keys = pass.own_keys();
            unrolled!(HALF in 0 1 => { tally(0, 4 * (HALF * THREADS_IN_A_BLOCK + thread_idx_x())).store([0; 4]) });
            sync_threads();
            let mut ranks = [0; KEYS_IN_A_THREAD as usize];
            each_key!(K_TH => { ranks[K_TH as usize] = rank_in_warp(pass.digit(keys[K_TH as usize])) });
            sync_threads();

            self.place_digits();
            sync_threads();

            // Sort the tile.
            each_key!(K_TH => {
                let (key, from) = (keys[K_TH as usize], Pass::<K>::place(K_TH));
                let to = tally(warp_id(), pass.digit(key)).load::<u32>() + ranks[K_TH as usize];
                let has_value = !self.values.is_none() && from < pass.count;
                let value = if has_value { self.values.skip(from.into()).load_cached() } else { from };
                tile_keys.skip(to).store(key);
                tile_values.skip(to).store(value);
            });
            sync_threads();

            // Write it out.
            let held = pass.count - block_idx_x() * KEYS_IN_A_TILE;
            each_key!(K_TH => {
                let from = K_TH * THREADS_IN_A_BLOCK + thread_idx_x();
                let key: K = tile_keys.skip(from).load();
                let to = from.wrapping_add(Shared::<u32>::at(MOVES).skip(pass.digit(key)).load());
                if from < held {
                    self.sorted_keys.skip(to.into()).store(key);
                    self.sorted_values.skip(to.into()).store(tile_values.skip(from).load());
                }
            });
        }
    }
}

impl<K: Key> Scatter<K> {
    /// Turns each warp's tally of a digit into its start in the tile, and notes how far each digit then
    /// moves to its place among all the keys.
    ///
    /// # Safety
    /// The counts are scanned, and a barrier has followed the tallies. Every thread of the block makes this call.
    #[inline(always)]
    unsafe fn place_digits(self) {
        let mut tallies = [[0; WARPS_IN_A_BLOCK as usize]; 2];
        let mut own = 0;
        // SAFETY: all threads are here, and each touches its own two digits.
        unsafe {
            unrolled!(HALF in 0 1 => { unrolled!(WARP in 0 1 2 3 => {
                tallies[HALF as usize][WARP as usize] = tally(WARP, 2 * thread_idx_x() + HALF).load();
                own += tallies[HALF as usize][WARP as usize];
            }) });
            let (mut start, _) = block::scan(own);
            unrolled!(HALF in 0 1 => {
                let digit = 2 * thread_idx_x() + HALF;
                let among_all = self.pass.count_of(digit).load_cached();
                Shared::<u32>::at(MOVES).skip(digit).store(among_all.wrapping_sub(start));
                unrolled!(WARP in 0 1 2 3 => {
                    tally(WARP, digit).store(start);
                    start += tallies[HALF as usize][WARP as usize];
                });
            });
        }
    }
}

/// Tallies each lane's digit, and gives the number of this warp's keys before it that have the same.
///
/// # Safety
/// `digit < DIGITS`, a barrier has followed the clearing of the tallies, and every thread of the warp makes this call.
#[inline(always)]
unsafe fn rank_in_warp(digit: u32) -> u32 {
    let mut peers = u32::MAX;
    // SAFETY: the whole warp is here. The shuffle waits for each addition before the next is made.
    unsafe {
        unrolled!(BIT in 0 1 2 3 4 5 6 7 => {
            let is_set = digit & (1 << BIT) != 0;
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
