//! Orders points along a space-filling curve.

pub(crate) mod cpu;
pub(crate) mod gpu;
