//! Each job's arguments and kernels.

pub mod columns;
pub mod distances;
pub mod histogram;
pub mod macros;
pub mod neighbors;
pub mod pairs;
pub mod product;
pub mod unique;
