//! The three things that a sweep can do with its scores.

use core::hint::select_unpredictable;

use super::sift::{Corner, Scores, Sink};
use crate::arch::float::shift_in_less;
use crate::arch::global::Global;
use crate::arch::warp::{WARP_SIZE, ballot, lane_id, shuffle_idx};
use crate::block::scan_warp;
use crate::unrolled;

/// Keeps the greatest score of each group of columns.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Maxima {
    /// Row by row, padding included.
    pub maxima: Global<f32>,
    pub groups: u32,
}

impl Sink for Maxima {
    #[inline(always)]
    unsafe fn start(&self, _: u32) -> f32 {
        f32::NEG_INFINITY
    }

    #[inline(always)]
    unsafe fn take(&self, _: Corner, scores: &Scores, maxima: &mut [f32; 8]) {
        unrolled!(DOWN in 0 1 2 3 4 5 6 7 => {
            maxima[DOWN as usize] = maxima[DOWN as usize].max(greatest(&scores[DOWN as usize]));
        });
    }

    #[inline(always)]
    unsafe fn finish(&self, row: u32, group: u32, maximum: f32) {
        let place = u64::from(row) * u64::from(self.groups) + u64::from(group);
        // SAFETY: this group of this row is one thread's.
        unsafe { self.maxima.skip(place).store(maximum) };
    }
}

/// Lists for each row the columns that reach its threshold, in any order.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Lists {
    /// These two have a value for each row, padding included. The counts start at 0.
    pub thresholds: Global<f32>,
    pub counts: Global<u32>,
    /// `capacity` for each row: a column, with its score in the high word. A longer list is cut short.
    pub entries: Global<u64>,
    pub capacity: u32,
    /// Counting may stop past this, which is at least the capacity.
    pub most: u32,
}

impl Lists {
    #[inline(always)]
    pub(super) fn of_row(&self, row: u32) -> Global<u64> {
        self.entries.skip(u64::from(row) * u64::from(self.capacity))
    }

    /// Stores an entry, if there is room at its place.
    ///
    /// # Safety
    /// The row is one of the lists', whose count has given this thread the place.
    #[inline(always)]
    pub(super) unsafe fn put(&self, row: u32, place: u32, column: u32, score: f32) {
        if place < self.capacity {
            let entry = u64::from(score.to_bits()) << 32 | u64::from(column);
            // SAFETY: the place is in the row's list, and is this thread's alone.
            unsafe { self.of_row(row).skip(place.into()).store(entry) };
        }
    }
}

impl Sink for Lists {
    #[inline(always)]
    unsafe fn start(&self, row: u32) -> f32 {
        // SAFETY: the row has a threshold and a count, which only atomics touch.
        unsafe {
            let threshold = self.thresholds.skip(row.into()).load_cached();
            let count = self.counts.skip(row.into()).atomic_load();
            if count > self.most {
                f32::NAN
            } else {
                threshold
            }
        }
    }

    #[inline(always)]
    unsafe fn take(&self, corner: Corner, scores: &Scores, thresholds: &mut [f32; 8]) {
        let (mut starts, mut kept) = ([0; 8], [0; 8]);
        // SAFETY: only atomics touch the counts, and they give each thread places of its own in a list.
        unsafe {
            // All the atomics go out before any is waited for.
            unrolled!(DOWN in 0 1 2 3 4 5 6 7 => {
                let (scores, threshold) = (&scores[DOWN as usize], thresholds[DOWN as usize]);
                if greatest(scores) >= threshold {
                    kept[DOWN as usize] = reaching(scores, threshold);
                    let count = self.counts.skip(corner.row(0).into()).skip((8 * DOWN).into());
                    starts[DOWN as usize] = count.fetch_add(kept[DOWN as usize].count_ones());
                }
            });
            unrolled!(DOWN in 0 1 2 3 4 5 6 7 => {
                let (mut place, mut bits) = (starts[DOWN as usize], kept[DOWN as usize]);
                while bits != 0 {
                    let across = 31 - bits.leading_zeros();
                    let score = score_at(&scores[DOWN as usize], across);
                    self.put(corner.row(DOWN), place, corner.column(across), score);
                    if place >= self.most {
                        thresholds[DOWN as usize] = f32::NAN;
                    }
                    (place, bits) = (place + 1, bits ^ 1 << across);
                }
            });
        }
    }
}

/// Lists the pairs that may be within a radius, of all rows together and in any order.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pool {
    /// The rows' lower offsets, of which only so many are wanted.
    pub lower: Global<f32>,
    pub rows: u32,
    /// The radius, by [`reach`](super::bound::reach).
    pub reach: f32,
    /// It starts at 0.
    pub count: Global<u64>,
    /// Room for `capacity`: a column, with its row in the high word. They hold nothing if there are more.
    pub pairs: Global<u64>,
    pub capacity: u64,
    /// Counting may stop past this, which is at least the capacity.
    pub most: u64,
    /// The number of the sweep's first row.
    pub first_row: u32,
    /// Whether a row takes only the columns after it.
    pub is_one_set: bool,
}

impl Sink for Pool {
    #[inline(always)]
    unsafe fn start(&self, row: u32) -> f32 {
        // SAFETY: the row has an offset, and only atomics touch the count.
        let (lower, count) = unsafe {
            (
                self.lower.skip(row.into()).load_cached(),
                self.count.atomic_load(),
            )
        };
        if row < self.rows && count <= self.most {
            lower - self.reach
        } else {
            f32::NAN
        }
    }

    #[inline(always)]
    unsafe fn take(&self, corner: Corner, scores: &Scores, thresholds: &mut [f32; 8]) {
        let (mut kept, mut own) = ([0_u32; 8], 0);
        unrolled!(DOWN in 0 1 2 3 4 5 6 7 => {
            let (scores, threshold) = (&scores[DOWN as usize], thresholds[DOWN as usize]);
            if greatest(scores) >= threshold {
                let first = if self.is_one_set { self.first_row + corner.row(DOWN) + 1 } else { 0 };
                kept[DOWN as usize] = reaching(scores, threshold) & corner.columns_from(first);
                own += kept[DOWN as usize].count_ones();
            }
        });
        // SAFETY: the whole warp is here. One atomic gives it places of its own, which the scan shares out.
        unsafe {
            if ballot(own > 0) == 0 {
                return;
            }
            let (through_own, mut end) = (scan_warp(own), 0);
            if lane_id() == WARP_SIZE - 1 {
                let before = self.count.fetch_add(through_own.into());
                end = (before + u64::from(through_own)).min(u32::MAX.into()) as u32;
            }
            let end = u64::from(shuffle_idx(end, WARP_SIZE - 1));
            let in_warp = shuffle_idx(through_own, WARP_SIZE - 1);
            if end <= self.capacity {
                let mut place = self
                    .pairs
                    .skip(end - u64::from(in_warp - (through_own - own)));
                unrolled!(DOWN in 0 1 2 3 4 5 6 7 => {
                    let (row, mut bits) = (self.first_row + corner.row(DOWN), kept[DOWN as usize]);
                    while bits != 0 {
                        place.store(u64::from(row) << 32 | u64::from(corner.column(bits.trailing_zeros())));
                        (place, bits) = (place.skip(1), bits & (bits - 1));
                    }
                });
            } else if end > self.most {
                *thresholds = [f32::NAN; 8];
            }
        }
    }
}

/// It passes over NaN.
#[inline(always)]
fn greatest(scores: &[f32; 16]) -> f32 {
    let of_four = |first: usize| {
        (scores[first].max(scores[first + 1])).max(scores[first + 2].max(scores[first + 3]))
    };
    of_four(0).max(of_four(4)).max(of_four(8).max(of_four(12)))
}

/// A bit for each score above the threshold. The bound has enough to spare that no wanted score is on it.
#[inline(always)]
fn reaching(scores: &[f32; 16], threshold: f32) -> u32 {
    let mut bits = 0;
    unrolled!(ACROSS in 15 14 13 12 11 10 9 8 7 6 5 4 3 2 1 0 => {
        bits = shift_in_less(bits, threshold, scores[ACROSS as usize]);
    });
    bits
}

/// `scores[across]`, which as an index would put them in local memory.
#[inline(always)]
fn score_at(scores: &[f32; 16], across: u32) -> f32 {
    let pick = |bit: u32, low: f32, high: f32| select_unpredictable(across & bit != 0, high, low);
    let of_four = |first: usize| {
        let of_two = |first: usize| pick(1, scores[first], scores[first + 1]);
        pick(2, of_two(first), of_two(first + 2))
    };
    pick(
        8,
        pick(4, of_four(0), of_four(4)),
        pick(4, of_four(8), of_four(12)),
    )
}
