//! The options that say which rows make a group, and in what order the groups come.

use clap::Args;
use tuplewise::{Fields, Unique};

#[derive(Args)]
#[group(skip)]
pub struct Grouping {
    /// The key columns, which may hold words: names, numbers from 0, or ranges such as 2:5
    #[arg(long, value_name = "A,B", value_delimiter = ',', conflicts_with_all = ["random", "transpose"])]
    pub by: Vec<String>,

    /// In lexicographic order, with NaN last [default: in the order of first occurrence]
    #[arg(long, conflicts_with = "consecutive")]
    pub sorted: bool,

    /// Group only rows that are neighbours, as uniq does
    #[arg(long)]
    pub consecutive: bool,
}

impl Grouping {
    pub fn order<'a, T: Fields>(&self, job: Unique<'a, T>) -> Unique<'a, T> {
        match (self.sorted, self.consecutive) {
            (true, _) => job.sorted(),
            (_, true) => job.consecutive(),
            _ => job,
        }
    }
}
