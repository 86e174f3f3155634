//! The `pairs` job: totals by [`tiles`] over points that [`pack`] lays out, and the recorders that the
//! traversal runs for each point: [`per_point`], [`gradient`] and [`slow`].

pub mod finish;
pub mod gradient;
pub mod pack;
pub mod per_point;
pub mod slow;
pub mod tiles;
