//! Exact maps between a flat index and the tuple that it stands for. The kernels use these too.

mod divisor;
mod mixed_radix;
mod triangle;

pub use divisor::Divisor;
pub use mixed_radix::{MixedRadix, Place};
pub use triangle::Triangle;
pub(crate) use triangle::pairs_before;
