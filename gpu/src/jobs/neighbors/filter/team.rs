//! Neighbouring lanes of a warp that share a row.

use crate::arch::thread::thread_number;
use crate::arch::warp::{WARP_SIZE, ballot, lane_id, shuffle_idx};

/// The scores of each thread that stay in the L1 cache.
const MOST_TO_BISECT: u32 = 16;

#[derive(Clone, Copy)]
pub(super) struct Team {
    pub row: u32,
    /// This thread's number in the team.
    pub lane: u32,
    size: u32,
}

impl Team {
    /// The size is a power of two, up to a warp's.
    #[inline(always)]
    pub fn of(size: u32) -> Self {
        Self {
            row: (thread_number() >> size.trailing_zeros()) as u32,
            lane: lane_id() & (size - 1),
            size,
        }
    }

    /// Visits this thread's share of the places below `length`.
    #[inline(always)]
    pub fn each(self, length: u32, mut visit: impl FnMut(u32)) {
        let mut place = self.lane;
        while place < length {
            visit(place);
            place += self.size;
        }
    }

    /// Visits the places below `length` that pass the test, each with the number of those before it.
    ///
    /// # Safety
    /// Every thread of the warp makes this call, and a team's threads give one length.
    #[inline(always)]
    pub unsafe fn each_passing(
        self,
        length: u32,
        test: impl Fn(u32) -> bool,
        mut visit: impl FnMut(u32, u32),
    ) {
        let (mut place, mut before) = (self.lane, 0);
        let members = u32::MAX >> (WARP_SIZE - self.size);
        // SAFETY: the whole warp is here, and goes round until all of it is done.
        unsafe {
            while ballot(place < length) != 0 {
                let passes = place < length && test(place);
                let passing = ballot(passes) >> (lane_id() - self.lane) & members;
                if passes {
                    visit(
                        place,
                        before + (passing & ((1 << self.lane) - 1)).count_ones(),
                    );
                }
                (place, before) = (place + self.size, before + passing.count_ones());
            }
        }
    }

    /// The first thread's value, in each of the team's.
    ///
    /// # Safety
    /// Every thread of the warp makes this call.
    #[inline(always)]
    pub unsafe fn of_first(self, value: u32) -> u32 {
        // SAFETY: the whole warp is here, which the caller guarantees.
        unsafe { shuffle_idx(value, lane_id() - self.lane) }
    }

    /// The team's values merged, in each of its lanes.
    ///
    /// # Safety
    /// Every thread of the warp makes this same call.
    #[inline(always)]
    pub unsafe fn reduce(self, mut value: u32, merge: impl Fn(u32, u32) -> u32) -> u32 {
        let mut apart = 1;
        while apart < self.size {
            // SAFETY: the whole warp is here, which the caller guarantees.
            value = merge(value, unsafe { shuffle_idx(value, lane_id() ^ apart) });
            apart *= 2;
        }
        value
    }

    /// A score that `k` of them reach, and seldom many more. Bisecting a long list would read it from main memory each
    /// time, so there each thread offers only its best.
    ///
    /// # Safety
    /// As for [`Team::kth_greatest`].
    #[inline(always)]
    pub unsafe fn reached_by(self, k: u32, length: u32, score: impl Fn(u32) -> f32) -> f32 {
        let is_long = (length > MOST_TO_BISECT * self.size) & (2 * k <= self.size);
        let (mut best, offered) = (f32::NEG_INFINITY, if is_long { self.size } else { length });
        if is_long {
            self.each(length, |place| best = best.max(score(place)));
        }
        // SAFETY: the caller guarantees the same, and at least `k` are offered.
        unsafe {
            self.kth_greatest(
                k,
                offered,
                |place| if is_long { best } else { score(place) },
            )
        }
    }

    /// The `k`-th greatest of `length` scores, none of which is NaN. It bisects, so it needs no room.
    ///
    /// # Safety
    /// Every thread of the warp makes this same call. The result means nothing unless `1 <= k <= length`.
    #[inline(always)]
    pub unsafe fn kth_greatest(self, k: u32, length: u32, score: impl Fn(u32) -> f32) -> f32 {
        // The answer is from `low` to `high`. The first round finds the range of all the keys.
        let (mut low, mut high, mut middle) = (0, u32::MAX, 0);
        // SAFETY: the whole warp is here, and goes round until all of it is done.
        unsafe {
            loop {
                let (mut count, mut least_above, mut greatest_below) = (0, u32::MAX, 0);
                self.each(length, |place| {
                    let key = key_of(score(place));
                    count += u32::from(key >= middle);
                    least_above = least_above.min(if key >= middle { key } else { u32::MAX });
                    greatest_below = greatest_below.max(if key <= middle.wrapping_sub(1) {
                        key
                    } else {
                        0
                    });
                });
                let count = self.reduce(count, |a, b| a + b);
                let least_above = self.reduce(least_above, u32::min);
                let greatest_below = self.reduce(greatest_below, u32::max);
                if middle == 0 || count < k {
                    high = greatest_below;
                }
                if count >= k {
                    low = if k == 1 { high } else { least_above };
                }
                if count == k {
                    high = low;
                }
                if ballot(low < high) == 0 {
                    return score_of(low);
                }
                middle = high - high.wrapping_sub(low) / 2;
            }
        }
    }
}

/// An integer above 0 that rises with a score.
#[inline(always)]
pub(super) fn key_of(score: f32) -> u32 {
    score.to_bits() ^ ((score.to_bits() as i32 >> 31) as u32 | 1 << 31)
}

#[inline(always)]
pub(super) fn score_of(key: u32) -> f32 {
    f32::from_bits(key ^ ((!key as i32 >> 31) as u32 | 1 << 31))
}
