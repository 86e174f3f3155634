//! The `pairs` job: totals by [`tiles`], and the recorders that the traversal runs for each point.

pub mod gradient;
pub mod pack;
pub mod per_point;
pub mod slow;
pub mod tiles;
