//! Elementwise work on a set of points, before or after a job on its pairs: surveys, samples and arithmetic of tables,
//! and the steps that order points along a curve.

mod curve;
mod rows;
mod tables;

pub use curve::{FindBounds, FindRuns, MakeKeys, ROWS_IN_A_THREAD, Round};
pub use rows::{TakeRows, sampled_row};
pub use tables::{AddScaled, CELLS_IN_A_SURVEY, Shift, Survey};

use crate::arch::thread::thread_number;
