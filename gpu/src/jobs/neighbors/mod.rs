//! The `neighbors` job: searches by the pruned traversal and by a [`filter`], and [`selection`] from stored distances.

pub mod candidate;
pub mod displace;
mod entry;
pub mod filter;
pub mod kernels;
pub mod listed;
pub mod listing;
pub mod nearest;
pub mod search;
pub mod selection;
pub mod systems;
pub mod within;
