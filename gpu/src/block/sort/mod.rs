//! Parts for any job: scan, compaction and radix sort of up to [`MOST_ROWS`](crate::jobs::unique::MOST_ROWS)
//! values, and the simple moves between them.

mod compact;
mod moves;
mod radix;
mod scan;

pub use compact::{CountFlags, FLAGS_IN_A_RUN, NumberPlaces, Select};
pub(crate) use moves::store_each;
pub use moves::{Fill, Take, VALUES_IN_A_MOVE, Widen};
pub use radix::{
    CountDigits, Counts, KEYS_IN_A_TILE, Key, MOST_DIGIT_BITS, Pass, ScanDigits, Scatter,
    THREADS_IN_A_PASS,
};
pub use scan::{Scan, VALUES_IN_A_TILE};
