//! How a group is dealt into runs.
//!
//! The rows are listed group by group, and in each group by their numbers. A group is cut into runs
//! from its own start, so its bits depend on its own values alone:
//!
//! ```text
//! window   |   0   |   1   |   2   |   3   |
//! group    a a b b b b b b b b b b b c d d d
//! run      0   0       1       2     0 0
//! slot                 1       2
//! ```
//!
//! A group's first run is stored by the group's number. At most one later run starts in each window of
//! a run's length, so it is stored by the window's number, and no list of runs is needed.

use core::ops::Range;

/// The most rows in a run. Longer ones would keep a warp waiting for its longest.
pub const ROWS_IN_A_RUN: u32 = 128;

/// The places in the list that a group has.
#[derive(Clone, Copy)]
pub struct Group {
    pub start: u32,
    pub end: u32,
}

impl Group {
    #[inline(always)]
    pub fn runs(self) -> u32 {
        (self.end - self.start).div_ceil(ROWS_IN_A_RUN)
    }

    /// The places of one of its runs.
    #[inline(always)]
    pub fn places(self, run: u32) -> Range<u32> {
        let start = self.start + run * ROWS_IN_A_RUN;
        start..start + (self.end - start).min(ROWS_IN_A_RUN)
    }

    /// Where a run other than the first is stored.
    #[inline(always)]
    pub fn slot(self, run: u32) -> u32 {
        self.start / ROWS_IN_A_RUN + run
    }

    /// Of its nodes of `2^level` runs, the number of the first that starts at or after one of its
    /// places, unless that is node 0 or there is none.
    #[inline(always)]
    pub fn later_node(self, place: u32, level: u32) -> Option<u32> {
        let run = (place - self.start).div_ceil(ROWS_IN_A_RUN);
        let node = (run + (1 << level) - 1) >> level;
        (node > 0 && node << level < self.runs()).then_some(node)
    }
}
