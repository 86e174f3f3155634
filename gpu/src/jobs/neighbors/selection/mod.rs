//! The kernels that pick neighbours from a block of stored distances.

mod nearest;
mod short;
mod within;

pub use nearest::Least;
pub use short::LeastOfFew;
pub use within::{Band, CELLS_IN_A_BLOCK, FlagBelow, Gather};
