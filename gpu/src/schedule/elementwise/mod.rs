//! Elementwise work on a set of points, before or after a job on its pairs: surveys and arithmetic of tables,
//! and the steps that order points along a curve.

mod curve;
mod tables;

pub use curve::{FindBounds, FindRuns, MakeKeys, ROWS_IN_A_THREAD, Round};
pub use tables::{AddScaled, CELLS_IN_A_SURVEY, Shift, Survey};

use crate::arch::thread::{THREADS_IN_A_BLOCK, block_idx_x, thread_idx_x};

/// This thread's number in its launch.
#[inline(always)]
pub(crate) fn own_number() -> u64 {
    u64::from(block_idx_x()) * u64::from(THREADS_IN_A_BLOCK) + u64::from(thread_idx_x())
}
