//! A warp finds the next groups of some choices, a lane for each, and then works on each of them together.

use core::ops::Range;

use crate::arch::global::Global;
use crate::arch::warp::{WARP_SIZE, ballot, lane_id, shuffle_idx};
use crate::jobs::product::{Group, Groups};
use crate::math::index::Taken;

/// Groups, with their binomials on a GPU.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Heads {
    pub groups: Groups,
    pub binomials: Global<u64>,
}

/// A lane's group, as far as it lies in the warp's rows. A lane without one has a length of zero.
pub(super) struct Part {
    /// The first of those rows, counted from the warp's first.
    pub start: u32,
    pub length: u32,
    /// The group's rows that come after those. Only the last group of the warp's rows has any.
    pub after: u64,
    taken: Taken,
}

impl Heads {
    /// How many groups a warp can take at once, if it has `room` for their heads and each takes so many bytes.
    #[inline(always)]
    pub(super) fn at_once(room: u32, bytes: u32) -> u32 {
        (room / bytes.max(1)).min(WARP_SIZE)
    }

    /// This lane's of the `count` groups from `first` on. The rows are fewer than 2^31, and none of the groups ends
    /// before them. `visit` is as for [`Groups::find`].
    ///
    /// # Safety
    /// The binomials are those of the groups.
    #[inline(always)]
    pub(super) unsafe fn find(
        &self,
        (first, count): (u64, u32),
        rows: &Range<u64>,
        visit: impl FnMut(u64, u64),
    ) -> Part {
        let mut group = Group::default();
        if lane_id() < count && u64::from(lane_id()) < self.groups.count() - first {
            let number = first + u64::from(lane_id());
            // SAFETY: the caller guarantees the binomials.
            group = unsafe { self.groups.find(number, self.binomials, visit) };
        }
        let (start, end) = (
            group.rows.start.max(rows.start),
            group.rows.end.min(rows.end),
        );
        Part {
            start: (start - rows.start) as u32,
            length: end.saturating_sub(start) as u32,
            after: group.rows.end - end,
            taken: group.taken,
        }
    }
}

impl Part {
    /// How many lanes have a group, which are the first ones; and whether those end the warp's `length` rows.
    ///
    /// # Safety
    /// Every thread of the warp makes this call.
    #[inline(always)]
    pub unsafe fn count(&self, length: u32) -> (u32, bool) {
        let has_rows = self.length > 0;
        // SAFETY: the whole warp is here, which the caller guarantees.
        unsafe {
            let are_last = ballot(has_rows && self.start + self.length == length) != 0;
            (ballot(has_rows).count_ones(), are_last)
        }
    }

    /// What the permutations of a lane's group have taken.
    ///
    /// # Safety
    /// Every thread of the warp makes this call, for a lane that has a group.
    #[inline(always)]
    pub unsafe fn taken(&self, lane: u32) -> Taken {
        // SAFETY: the whole warp is here, which the caller guarantees.
        unsafe {
            let mut places = 0;
            crate::unrolled!(SHIFT in 0 32 64 96 => {
                places |= u128::from(shuffle_idx((self.taken.places >> SHIFT) as u32, lane)) << SHIFT;
            });
            Taken {
                places,
                count: shuffle_idx(self.taken.count, lane),
                bits: shuffle_idx(self.taken.bits, lane),
            }
        }
    }
}
