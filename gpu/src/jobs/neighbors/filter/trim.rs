//! Finds each row's threshold, from a sample and then from its own list. A [`Team`] takes a row.

use bytemuck::{Pod, Zeroable};

use super::bound::threshold;
use super::round::Rounded;
use super::sinks::{Lists, Maxima};
use super::team::{Team, key_of, score_of};
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::shared::Shared;
use crate::arch::thread::{sync_threads, thread_idx_x};
use crate::arch::warp::{WARP_SIZE, lane_id};
use crate::block;

/// A score above this is mostly the margin of a column that is too large for `f16`.
const SUSPECT_SCORE: f32 = 1e6;

/// Makes the lists ready for a sweep. Launched with a team for each row, padding included.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FindThresholds {
    pub rows: Rounded,
    /// Of sure scores. There are at least `k` groups.
    pub maxima: Maxima,
    pub lists: Lists,
    /// The rows that are wanted.
    pub count: u32,
    /// In one set it counts the row itself.
    pub k: u32,
    pub team_size: u32,
}

impl Kernel for FindThresholds {
    #[inline(always)]
    unsafe fn run(self) {
        let (team, Maxima { maxima, groups }) = (Team::of(self.team_size), self.maxima);
        let own = maxima.skip(u64::from(team.row) * u64::from(groups));
        // SAFETY: every array has the row, whose team alone writes it, and the whole warp is here.
        unsafe {
            let sure =
                team.kth_greatest(self.k, groups, |group| own.skip(group.into()).load_cached());
            if team.lane == 0 {
                let found = threshold(self.rows.offsets(team.row), sure);
                let wanted = if team.row < self.count {
                    found
                } else {
                    f32::NAN
                };
                self.lists.thresholds.skip(team.row.into()).store(wanted);
                self.lists.counts.skip(team.row.into()).store(0);
            }
        }
    }
}

/// What [`Trim`] tells the host.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Tally {
    /// Of all rows. The pairs are stored only if there is room for so many.
    pub candidates: u64,
    /// Of one row.
    pub most_candidates: u64,
    /// The rows that are left to another search.
    pub left: u64,
    /// Those of them that only lacked room in their lists, and the most that one needed.
    pub cramped: u64,
    pub longest_list: u64,
}

/// Turns the lists into pairs, with each row's side by side. Launched with a team for each row.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Trim {
    pub rows: Rounded,
    pub columns: Rounded,
    pub lists: Lists,
    /// Room for `capacity`: a column, with its row in the high word.
    pub pairs: Global<u64>,
    /// These two get, for each row, the place and the number of its pairs; and whether it is left, with none.
    pub spans: Global<[u32; 2]>,
    pub is_left: Global<u8>,
    /// Gets the first column among each row's candidates and itself, which the rows of a clump share.
    pub homes: Global<u32>,
    /// It starts at zero.
    pub tally: Global<Tally>,
    pub capacity: u32,
    /// A row with more candidates is left.
    pub most_candidates: u32,
    pub first_row: u32,
    pub count: u32,
    /// As for [`FindThresholds`].
    pub k: u32,
    pub team_size: u32,
    pub is_one_set: bool,
}

impl Kernel for Trim {
    #[inline(always)]
    unsafe fn run(self) {
        let (team, lists) = (Team::of(self.team_size), self.lists);
        let (is_a_row, row) = (team.row < self.count, team.row.min(self.count - 1));
        let number = self.first_row + row;
        let own_column = if self.is_one_set { number } else { u32::MAX };
        // SAFETY: the row is one of the lists', whose entries are read only if all were stored. The whole block is
        // here for each reduction and barrier, and the atomic and the scan give each team places of its own.
        unsafe {
            let listed = lists.counts.skip(row.into()).load();
            let is_listed = is_a_row && (self.k..=lists.capacity).contains(&listed);
            let length = if is_listed { listed } else { 0 };
            let entry = |place: u32| {
                let entry = lists.of_row(row).skip(place.into()).load_cached();
                (entry as u32, f32::from_bits((entry >> 32) as u32))
            };

            // Any K columns give a threshold, and those with the best scores give nearly the best.
            let merit = |place| match entry(place) {
                (column, score) if score > SUSPECT_SCORE => {
                    self.columns.offsets(column).sure(score)
                }
                (_, score) => score,
            };
            let (kth, mut sure) = (team.reached_by(self.k, length, merit), u32::MAX);
            team.each(length, |place| {
                if merit(place) >= kth {
                    let (column, score) = entry(place);
                    sure = sure.min(key_of(self.columns.offsets(column).sure(score)));
                }
            });
            let sure = score_of(team.reduce(sure, u32::min));
            let threshold = threshold(self.rows.offsets(row), sure).max(f32::NEG_INFINITY);
            let is_candidate = |(column, score)| (score >= threshold) & (column != own_column);

            let (mut own, mut home) = (0, u32::MAX);
            team.each(length, |place| {
                let (column, score) = entry(place);
                own += u32::from(is_candidate((column, score)));
                home = home.min(if score >= threshold { column } else { home });
            });
            let (in_row, home) = (team.reduce(own, |a, b| a + b), team.reduce(home, u32::min));
            let is_kept = is_listed && in_row <= self.most_candidates;
            let (own, in_row) = if is_kept { (own, in_row) } else { (0, 0) };
            let (start, has_room) = self.reserve(own);
            // Neighbouring threads store neighbouring pairs.
            let to = self.pairs.skip(team.of_first(start).into());
            team.each_passing(
                if has_room && is_kept { length } else { 0 },
                |place| is_candidate(entry(place)),
                |place, before| {
                    let pair = u64::from(number) << 32 | u64::from(entry(place).0);
                    to.skip(before.into()).store(pair);
                },
            );

            let leads = is_a_row && team.lane == 0;
            if leads {
                self.spans.skip(row.into()).store([start, in_row]);
                self.homes
                    .skip(row.into())
                    .store(if is_kept { home } else { 0 });
                self.is_left.skip(row.into()).store((!is_kept).into());
            }
            let is_cramped = leads && listed > lists.capacity && listed <= lists.most;
            let needed = if is_cramped { listed } else { 0 };
            self.report([
                in_row,
                (leads && !is_kept).into(),
                is_cramped.into(),
                needed,
            ]);
        }
    }
}

impl Trim {
    /// The place for this thread's pairs, and whether the block's all fit.
    ///
    /// # Safety
    /// Every thread of the block makes this call, once.
    #[inline(always)]
    unsafe fn reserve(&self, own: u32) -> (u32, bool) {
        // After the words that the scan uses.
        let first = Shared::<u32>::at(0).skip(block::WARPS_IN_A_BLOCK);
        // SAFETY: the whole block is here, and a barrier separates the store from the loads.
        unsafe {
            let (before, in_block) = block::scan(own);
            if thread_idx_x() == 0 {
                first.store(self.tally.cast::<u64>().fetch_add(in_block.into()) as u32);
            }
            sync_threads();
            let first: u32 = first.load();
            (first + before, first + in_block <= self.capacity)
        }
    }

    /// Adds to the tally's other fields, in order.
    ///
    /// # Safety
    /// Every thread of the warp makes this call.
    #[inline(always)]
    unsafe fn report(&self, own: [u32; 4]) {
        let merge =
            |a: [u32; 4], b: [u32; 4]| [a[0].max(b[0]), a[1] + b[1], a[2] + b[2], a[3].max(b[3])];
        let field = |number| self.tally.cast::<u64>().skip(number);
        // SAFETY: the whole warp is here, and only atomics touch the tally.
        unsafe {
            let [most, left, cramped, longest] =
                block::merge_lanes(own, self.team_size, WARP_SIZE, merge);
            // Most warps have nothing to add, and atomics on one word take turns.
            if lane_id() == 0 && u64::from(most) > field(1).atomic_load() {
                field(1).atomic_max(most.into());
            }
            if lane_id() == 0 && left > 0 {
                field(2).atomic_add(left.into());
                field(3).atomic_add(cramped.into());
                field(4).atomic_max(longest.into());
            }
        }
    }
}
