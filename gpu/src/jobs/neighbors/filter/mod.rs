//! The search that filters, and then decides. A product of rounded rows rules out nearly every pair, by the
//! [`bound`] on its error, and the few candidates get their exact distance.
//!
//! | Kernel | For the K nearest | Within a radius |
//! |---|---|---|
//! | [`Round`] | Centres and scales the rows, and rounds them to `f16` | The same |
//! | [`Sift`] into [`Maxima`] | Scores a sample of the columns | |
//! | [`FindThresholds`] | Finds a score that each of a row's neighbours reaches | |
//! | [`Sift`] into [`Lists`] or a [`Pool`] | Lists the columns that reach it | Lists the pairs that may be in range |
//! | [`Skim`] | Does that for a few rows, and rounds the columns itself | |
//! | [`Trim`] | Raises the threshold by those columns' own scores | |
//! | [`Decide`] | Measures the candidates | The same |
//! | [`Rank`] | Puts the K nearest in order | |

pub mod bound;
mod decide;
mod round;
mod sift;
mod sinks;
mod skim;
mod source;
mod stage;
mod team;
mod trim;

pub use decide::{Decide, Rank, Visits};
pub use round::{Round, Rounded, Rounding, Sample, THREADS_IN_A_ROW};
pub use sift::{Sift, Sink, Sweep};
pub use sinks::{Lists, Maxima, Pool};
pub use skim::Skim;
pub use source::{FindUnits, Source};
pub use trim::{FindThresholds, Tally, Trim};

/// The rows, and the columns, that a block scores at once.
pub const TILE: u32 = 128;
/// The axes that it takes in one step.
pub const SLAB: u32 = 32;
/// The threads that share one of a tile's rows. Each has a group of its columns.
pub const GROUPS_IN_A_TILE: u32 = 8;
