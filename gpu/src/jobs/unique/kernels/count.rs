//! Numbers the groups, and counts their rows. Atomics on one address queue, so a block counts its
//! long run of rows in shared memory, where each slot goes to the first group that asks. A common
//! group asks early. The others add to main memory, whose scattered atomics then set the speed.

use super::thread_number;
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::shared::Shared;
use crate::arch::thread::{THREADS_IN_A_BLOCK, block_idx_x, sync_threads, thread_idx_x};
use crate::unrolled;

/// `numbers[firsts[group]] = group`, with a thread for each of `groups`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Number {
    pub firsts: Global<u32>,
    pub numbers: Global<u32>,
    pub groups: u32,
}

impl Kernel for Number {
    #[inline(always)]
    unsafe fn run(self) {
        let group = thread_number();
        if group < self.groups.into() {
            // SAFETY: `group < groups`, `numbers` has a place for each row, and no two groups have one first row.
            unsafe {
                let first = self.firsts.skip(group).load();
                self.numbers.skip(first.into()).store(group as u32);
            }
        }
    }
}

const SLOTS: u32 = 1024;
const FREE: u32 = u32::MAX;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct CountRows {
    /// The group of each of `rows` rows.
    pub groups: Global<u32>,
    /// Flags the rows not to count, so that distinct rows cost nothing, or is none to count all.
    pub is_first: Global<u8>,
    /// One for each group, which is added to.
    pub counts: Global<u64>,
    pub rows: u32,
}

impl CountRows {
    pub const ROWS_IN_A_BLOCK: u32 = 8192;
}

impl Kernel for CountRows {
    fn shared_bytes(&self) -> u32 {
        8 * SLOTS
    }

    #[inline(always)]
    unsafe fn run(self) {
        let (holders, tallies) = (Shared::<u32>::at(0), Shared::<u32>::at(4 * SLOTS));
        let own_slots =
            (0..SLOTS / THREADS_IN_A_BLOCK).map(|step| step * THREADS_IN_A_BLOCK + thread_idx_x());
        // SAFETY: rows are kept below `rows`, each group has a count, and the barriers separate the three uses
        // of the slots.
        unsafe {
            for slot in own_slots.clone() {
                holders.skip(slot).store(FREE);
                tallies.skip(slot).store(0);
            }
            sync_threads();
            for step in 0..Self::ROWS_IN_A_BLOCK / (4 * THREADS_IN_A_BLOCK) {
                let first = block_idx_x() * Self::ROWS_IN_A_BLOCK
                    + step * 4 * THREADS_IN_A_BLOCK
                    + thread_idx_x();
                let mut groups = [FREE; 4];
                unrolled!(K in 0 1 2 3 => {
                    let row = first + K * THREADS_IN_A_BLOCK;
                    let within = u64::from(row.min(self.rows - 1));
                    let group = self.groups.skip(within).load_cached();
                    let is_first = if self.is_first.is_none() { 0 } else { self.is_first.skip(within).load_cached() };
                    groups[K as usize] = if (row < self.rows) & (is_first == 0) { group } else { FREE };
                });
                unrolled!(K in 0 1 2 3 => {
                    let group = groups[K as usize];
                    if group != FREE {
                        let holder = holders.skip(group % SLOTS).compare_and_swap(FREE, group);
                        if holder == FREE || holder == group {
                            tallies.skip(group % SLOTS).fetch_add(1);
                        } else {
                            self.counts.skip(group.into()).atomic_add(1);
                        }
                    }
                });
            }
            sync_threads();
            for slot in own_slots {
                let (holder, tally): (u32, u32) =
                    (holders.skip(slot).load(), tallies.skip(slot).load());
                if holder != FREE {
                    self.counts.skip(holder.into()).atomic_add(tally.into());
                }
            }
        }
    }
}
