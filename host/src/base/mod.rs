//! What every other folder uses: errors, element types, progress, the merge tree and ranks.

pub(crate) mod backend;
pub(crate) mod element;
pub(crate) mod error;
pub(crate) mod float;
pub(crate) mod memory;
pub(crate) mod progress;
pub(crate) mod ranks;
pub(crate) mod ratio;
pub(crate) mod tree;
