//! Kernels that pass once over a set of points, before or after a job on its pairs.

mod cells;
mod curve;

pub use cells::{AddScaled, CELLS_IN_A_SURVEY, Shift, Survey};
pub use curve::{FindBounds, FindRuns, MakeKeys, ROWS_IN_A_THREAD, Round};

use crate::arch::thread::{THREADS_IN_A_BLOCK, block_idx_x, thread_idx_x};

super::modules! {
    "points" {
        "survey_f32": Survey<f32>,
        "survey_f64": Survey<f64>,
        "add_scaled_f32": AddScaled<f32>,
        "add_scaled_f64": AddScaled<f64>,
        "shift_f32": Shift<f32>,
        "shift_f64": Shift<f64>,
        "find_bounds_f32": FindBounds<f32>,
        "find_bounds_f64": FindBounds<f64>,
        "make_keys_f32": MakeKeys<f32>,
        "make_keys_f64": MakeKeys<f64>,
        "find_runs_u32": FindRuns<u32>,
        "find_runs_u64": FindRuns<u64>,
    }
}

/// This thread's number in its launch.
#[inline(always)]
fn own_number() -> u64 {
    u64::from(block_idx_x()) * u64::from(THREADS_IN_A_BLOCK) + u64::from(thread_idx_x())
}
