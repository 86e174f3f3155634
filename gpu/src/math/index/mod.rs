//! Exact maps between a flat index and the tuple that it stands for. The kernels use these too.

mod combinations;
mod divisor;
mod mixed_radix;
mod permutations;
mod triangle;

pub use combinations::Combinations;
pub(crate) use combinations::{Ways, ways_below};
pub use divisor::Divisor;
pub use mixed_radix::{MixedRadix, Place};
pub use permutations::Permutations;
pub(crate) use permutations::Taken;
pub use triangle::Triangle;
pub(crate) use triangle::pairs_before;
