//! The orders in which pairs and cells are visited, which several jobs share.

pub mod elementwise;
pub mod finish;
pub mod fold;
pub mod pairs;
pub mod partials;
pub mod tiling;
pub mod traversal;
