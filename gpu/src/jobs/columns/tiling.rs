//! How a whole column is dealt into runs.

/// A tile has `lanes` runs, which take its rows in turn:
///
/// ```text
/// row    0 1 2 3 4 5 6 7 8 9 ...
/// run    0 1 2 3 0 1 2 3 0 1
/// step   0 0 0 0 1 1 1 1 2 2
/// ```
///
/// So the runs of a step read neighbouring cells, whether the table lies row by row or column by
/// column. It depends on the number of rows alone, so a column's bits do not depend on its table.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tiling {
    /// A power of two.
    pub lanes: u32,
    /// The most values in a run.
    pub steps: u32,
}

impl Tiling {
    /// A warp's threads, or two of the widest CPU vectors.
    pub const MOST_LANES: u32 = 32;
    /// Longer runs round more, and leave a GPU idle at the end. Shorter ones make more partials.
    const STEPS: u32 = 512;
    /// A short column has fewer lanes, so that its runs are still about this long.
    const STEPS_THAT_REPAY_A_PARTIAL: u64 = 128;

    pub fn new(rows: u64) -> Self {
        let lanes = (rows / Self::STEPS_THAT_REPAY_A_PARTIAL).min(Self::MOST_LANES.into());
        Self {
            lanes: lanes.next_power_of_two() as u32,
            steps: Self::STEPS,
        }
    }

    /// The rows in a tile.
    #[inline(always)]
    pub fn rows(self) -> u64 {
        u64::from(self.lanes * self.steps)
    }
}
