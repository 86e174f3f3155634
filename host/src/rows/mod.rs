//! Runs the [`tuplewise_gpu::rows`] schedule. Its code takes addresses, so all but the launches is written
//! once, for either [`Place`].

mod layout;
mod mirrored;
mod place;
mod plan;
pub(crate) mod records;

pub(crate) use layout::{Layout, Sets};
pub(crate) use place::{Array, Place};
pub(crate) use plan::Plan;
