//! The parts that several jobs are built from.

pub(crate) mod batch;
pub(crate) mod cell;
pub(crate) mod curve;
pub(crate) mod elementwise;
pub(crate) mod fold;
pub(crate) mod geometry;
pub(crate) mod periodic;
pub(crate) mod points;
pub(crate) mod reductions;
pub(crate) mod rows;
pub(crate) mod sort;
pub(crate) mod traversal;
