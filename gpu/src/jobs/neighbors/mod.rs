//! The `neighbors` job: searches by the pruned traversal, and [`selection`] from stored distances.

pub mod candidate;
pub mod kernels;
pub mod listing;
pub mod nearest;
pub mod search;
pub mod selection;
pub mod within;
