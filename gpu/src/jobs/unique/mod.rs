//! The `unique` job: its [`kernels`], and what both back ends share, which is how a row's cells are found and
//! compared, how equal rows meet, and how rows become keys to sort by.

mod code;
mod digits;
mod fingerprint;
pub mod kernels;
mod key_columns;

pub use code::{Code, CodedColumn};
pub use digits::{Digit, Position, Spread};
pub use fingerprint::{Seed, Slots};
pub use key_columns::{KeyColumns, ordered};

/// Row numbers have 32 bits, with room to run past the end of a tile.
pub const MOST_ROWS: u32 = 4_000_000_000;
/// A [`Position`] has 32 bits.
pub const MOST_COLUMNS: u32 = 60_000_000;
