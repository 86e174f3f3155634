//! Runs the [`tuplewise_gpu::schedule::traversal`] schedule. Its code takes addresses, so all but the launches is written
//! once, for either [`Place`].

pub(crate) mod cpu;
pub(crate) mod gpu;
mod layout;
mod mirrored;
mod plan;
pub(crate) mod records;

pub(crate) use layout::{Layout, Sets};
pub(crate) use plan::Plan;
