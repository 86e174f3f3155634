//! A bitonic sort of the values in a warp's registers.

use core::hint::select_unpredictable;

use bytemuck::Pod;

use super::shuffled;
use crate::arch::warp::{WARP_SIZE, lane_id};
use crate::each_below;

/// The most values in a lane.
pub(crate) const MOST_SLOTS: usize = 32;
/// For each bit of a slot's number, the slots that have it.
const SLOTS_BY_BIT: [u32; 5] = [
    0xaaaa_aaaa,
    0xcccc_cccc,
    0xf0f0_f0f0,
    0xff00_ff00,
    0xffff_0000,
];

/// A value that is aligned to at least 4 bytes.
pub(crate) trait Ordered: Pod {
    /// `self < other`, without a branch.
    fn precedes(self, other: Self) -> bool;
}

/// Values that are dealt to the lanes in turn, so that those of a slot are loaded and stored together.
pub(crate) struct Run<E> {
    pub values: [E; MOST_SLOTS],
    /// Those in use: a power of two. It is a load-time constant, so the others take no registers.
    slots: u32,
}

impl<E: Ordered> Run<E> {
    #[inline(always)]
    pub fn filled(slots: u32, value: E) -> Self {
        let mut values = [E::zeroed(); MOST_SLOTS];
        each_below!(slot < MOST_SLOTS => { values[slot] = value });
        Self { values, slots }
    }

    /// Replaces the run by the lesser half, in ascending order, of its values and those of another run that ascends.
    /// `other` gives this lane's value in a slot of that one. All but the last `count` of this run's values are the
    /// greatest that there is.
    ///
    /// # Safety
    /// Every thread of the warp makes this same call.
    #[inline(always)]
    pub unsafe fn sort_and_merge(&mut self, count: u32, other: impl Fn(usize) -> E) {
        let (length, mut size) = (self.slots * WARP_SIZE, 2);
        // One loop, so that there is one copy of the network. It first sorts the run in descending order.
        while size <= 2 * length {
            if size / 2 >= count {
                each_below!(quartet < MOST_SLOTS / 4 => { self.keep_lesser(4 * quartet, &other) });
                size = 2 * length;
            }
            // SAFETY: the whole warp is here with the same `count`, which the caller guarantees.
            unsafe { self.merge_parts(size) };
            size *= 2;
        }
    }

    /// Of four slots, so that so many loads are in flight.
    #[inline(always)]
    fn keep_lesser(&mut self, first: usize, other: &impl Fn(usize) -> E) {
        let mut others = [E::zeroed(); 4];
        each_below!(step < 4 => {
            if ((first + step) as u32) < self.slots {
                others[step] = other(first + step);
            }
        });
        each_below!(step < 4 => {
            let (own, other) = (self.values[first + step], others[step]);
            self.values[first + step] = select_unpredictable(other.precedes(own), other, own);
        });
    }

    /// Sorts each bitonic part of `size` values. They descend and ascend in turn, and the last descends. A size
    /// past the run's makes it all ascend.
    ///
    /// # Safety
    /// As for [`Run::sort_and_merge`].
    #[inline(always)]
    unsafe fn merge_parts(&mut self, size: u32) {
        let slots = self.slots;
        // A bit for each slot whose value is in a part that descends.
        let mut descending =
            u32::from((lane_id() | (slots * WARP_SIZE)) & size != 0).wrapping_neg();
        each_below!(step < SLOTS_BY_BIT.len() => {
            if size == WARP_SIZE << step {
                descending |= SLOTS_BY_BIT[step];
            }
        });
        each_below!(step < SLOTS_BY_BIT.len() => {
            let apart = MOST_SLOTS >> (step + 1);
            if (apart as u32) < slots && apart as u32 * WARP_SIZE < size {
                each_below!(low < MOST_SLOTS => {
                    if low & apart == 0 && (low as u32) < slots {
                        let (first, second) = (self.values[low], self.values[low | apart]);
                        let swaps = second.precedes(first) != (descending >> low & 1 != 0);
                        self.values[low] = select_unpredictable(swaps, second, first);
                        self.values[low | apart] = select_unpredictable(swaps, first, second);
                    }
                });
            }
        });
        let mut apart = size.min(WARP_SIZE) / 2;
        while apart > 0 {
            let keeps_greater = descending ^ u32::from(lane_id() & apart != 0).wrapping_neg();
            each_below!(slot < MOST_SLOTS => {
                if (slot as u32) < slots {
                    let own = self.values[slot];
                    // SAFETY: the whole warp is here with the same `size`, which the caller guarantees.
                    let other = unsafe { shuffled(own, lane_id() ^ apart) };
                    let swaps = other.precedes(own) != (keeps_greater >> slot & 1 != 0);
                    self.values[slot] = select_unpredictable(swaps, other, own);
                }
            });
            apart /= 2;
        }
    }
}
