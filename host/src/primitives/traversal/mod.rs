//! Runs the [traversal](tuplewise_gpu::schedule::traversal). Its code takes addresses, so all but the launches is
//! written once, for either [`Place`](crate::data::place::Place).

pub(crate) mod cpu;
pub(crate) mod gpu;
mod layout;
mod mirrored;
mod plan;
pub(crate) mod records;

pub(crate) use layout::{Layout, Sets};
pub(crate) use plan::Plan;
