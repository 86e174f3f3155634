//! Picks neighbours from a block of stored distances.

pub(crate) mod cpu;
pub(crate) mod gpu;
