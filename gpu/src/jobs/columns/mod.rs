//! The `columns` job: its [`kernels`], and what both back ends share, which is all but the order of their loops.
//!
//! A column's values are dealt into short runs, by a [`Tiling`] or by [group](groups). A
//! [reduction](crate::ops::reduce::ReduceCells) makes a partial of each run, and neighbouring partials merge by a
//! fixed binary tree, so all devices agree.

pub mod finish;
pub mod groups;
pub mod kernels;
mod mask;
mod tiling;
mod variant;

pub use mask::{Mask, MaskLayout};
pub use tiling::Tiling;
pub use variant::{Scale, Variant};
