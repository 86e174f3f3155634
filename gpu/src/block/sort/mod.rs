//! Parts for any job: scan, compaction and radix sort of up to [`MOST_ROWS`](crate::jobs::unique::MOST_ROWS)
//! values, and the simple moves between them.

mod compact;
mod moves;
mod radix;
mod scan;

pub use compact::{CountFlags, FLAGS_IN_A_RUN, Select};
pub use moves::{Fill, Take, VALUES_IN_A_MOVE, Widen};
pub use radix::{CountDigits, DIGIT_BITS, DIGITS, KEYS_IN_A_TILE, Key, Pass, Scatter};
pub use scan::{Scan, VALUES_IN_A_TILE};
