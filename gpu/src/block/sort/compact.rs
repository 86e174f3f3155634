//! Lists the places of the flags that are set, in order. A warp takes a run of flags, 32 at a time: once
//! to count them and, after a scan of the counts, again to write. It is bound by those writes.

use super::store_each;
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::thread::block_idx_x;
use crate::arch::warp::{WARP_SIZE, ballot, lane_id, warp_id};
use crate::block::WARPS_IN_A_BLOCK;
use crate::unrolled;

pub const FLAGS_IN_A_RUN: u32 = 8 * WARP_SIZE;

#[inline(always)]
fn own_run() -> u32 {
    block_idx_x() * WARPS_IN_A_BLOCK + warp_id()
}

/// Calls `visit` with each of this lane's places, in or past the end, and the warp's flags there.
///
/// # Safety
/// There are `count > 0` flags, and every thread of the warp makes this call.
#[inline(always)]
unsafe fn each_vote(flags: Global<u8>, count: u32, mut visit: impl FnMut(u32, u32)) {
    let place = |step: u32| own_run() * FLAGS_IN_A_RUN + step * WARP_SIZE + lane_id();
    let mut own = [0; 8];
    // SAFETY: each place is kept below `count`, and the whole warp votes, which the caller guarantees.
    unsafe {
        unrolled!(STEP in 0 1 2 3 4 5 6 7 => {
            own[STEP as usize] = flags.skip(place(STEP).min(count - 1).into()).load_cached();
        });
        unrolled!(STEP in 0 1 2 3 4 5 6 7 => {
            visit(place(STEP), ballot((own[STEP as usize] != 0) & (place(STEP) < count)));
        });
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct CountFlags {
    /// `count` of them.
    pub flags: Global<u8>,
    /// Gets the number that are set in each warp's run.
    pub runs: Global<u32>,
    pub count: u32,
}

impl Kernel for CountFlags {
    #[inline(always)]
    unsafe fn run(self) {
        let mut set = 0;
        // SAFETY: there are `count` flags, every thread comes here, and one lane stores the count of its warp's run.
        unsafe {
            each_vote(self.flags, self.count, |_, votes| set += votes.count_ones());
            if lane_id() == 0 {
                self.runs.skip(own_run().into()).store(set);
            }
        }
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Select {
    /// `count` of them.
    pub flags: Global<u8>,
    /// The number that are set before each warp's run.
    pub runs: Global<u32>,
    /// Gets the place of each that is set, unless it is none.
    pub places: Global<u32>,
    /// Gets for each place the number of the last set flag at or before it, unless it is none.
    pub numbers: Global<u32>,
    /// Gets each 32 flags as bits, above the number that are set before them, unless it is none.
    pub packed: Global<u64>,
    pub count: u32,
}

impl Kernel for Select {
    #[inline(always)]
    unsafe fn run(self) {
        // SAFETY: there are `count` flags, and every thread comes here. Each place, and each set flag's number,
        // has one thread.
        unsafe {
            let mut before = self.runs.skip(own_run().into()).load();
            each_vote(self.flags, self.count, |place, votes| {
                let up_to_own = votes << (WARP_SIZE - 1 - lane_id());
                let number = (before + up_to_own.count_ones()).wrapping_sub(1);
                if !self.places.is_none() && up_to_own >> (WARP_SIZE - 1) != 0 {
                    self.places.skip(number.into()).store(place);
                }
                if !self.numbers.is_none() && place < self.count {
                    self.numbers.skip(place.into()).store(number);
                }
                if !self.packed.is_none() && lane_id() == 0 && place < self.count {
                    let word = u64::from(votes) << u32::BITS | u64::from(before);
                    self.packed.skip((place / WARP_SIZE).into()).store(word);
                }
                before += votes.count_ones();
            });
        }
    }
}

/// Gives for each of some places the number of flags that are set before it. Packed flags are so small that they
/// stay in the cache. A block takes [`VALUES_IN_A_MOVE`](super::VALUES_IN_A_MOVE).
#[derive(Clone, Copy)]
#[repr(C)]
pub struct NumberPlaces {
    /// From [`Select::packed`].
    pub packed: Global<u64>,
    pub places: Global<u32>,
    pub numbers: Global<u32>,
    pub count: u64,
}

impl Kernel for NumberPlaces {
    #[inline(always)]
    unsafe fn run(self) {
        // SAFETY: `places` and `numbers` have `count` elements, and each place is that of a flag.
        unsafe {
            store_each(self.numbers, self.count, |k| {
                let place = self.places.skip(k).load_cached();
                let word = self.packed.skip((place / WARP_SIZE).into()).load_cached();
                let earlier = (word >> u32::BITS) as u32 & ((1 << (place % WARP_SIZE)) - 1);
                word as u32 + earlier.count_ones()
            })
        }
    }
}
