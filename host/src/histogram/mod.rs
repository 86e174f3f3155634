//! Counts of pairs by their distance.

mod bins;
mod counts;

pub use bins::Bins;
pub use counts::PairCounts;
