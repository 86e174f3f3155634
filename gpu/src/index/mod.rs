//! Exact maps between a flat index and the tuple that it stands for. The kernels use these too.

mod triangle;

pub use triangle::Triangle;
pub(crate) use triangle::pairs_before;
