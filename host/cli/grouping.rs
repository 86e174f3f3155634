//! The options that say which rows make a group, and in what order the groups come.

use clap::Args;
use tuplewise::{Fields, Unique};
use tuplewise_files::{Options, Typed};

use crate::failure::note;

#[derive(Args)]
#[group(skip)]
pub struct Grouping {
    /// The key columns, which may hold words: names, numbers from 0, or ranges such as 2:5. Or a file with the keys of each row
    #[arg(long, value_name = "A,B|FILE", value_delimiter = ',', conflicts_with_all = ["random", "transpose"])]
    pub by: Vec<String>,

    /// Compare these columns as they are written, so that 2.1 and 2.10 differ
    #[arg(long, value_name = "A,B", value_delimiter = ',', conflicts_with_all = ["random", "transpose"])]
    pub text: Vec<String>,

    /// In lexicographic order, with NaN last [default: in the order of first occurrence]
    #[arg(long, conflicts_with = "consecutive")]
    pub sorted: bool,

    /// Group only rows that are neighbours, as uniq does
    #[arg(long)]
    pub consecutive: bool,
}

impl Grouping {
    /// What the reader needs to know of a job that groups its rows.
    pub fn options(&self) -> Options {
        Options {
            by: self.by.clone(),
            text: self.text.clone(),
            most_rows: Some(tuplewise_gpu::jobs::unique::MOST_ROWS),
            ..Options::default()
        }
    }

    pub fn order<'a, T: Fields>(&self, job: Unique<'a, T>) -> Unique<'a, T> {
        match (self.sorted, self.consecutive) {
            (true, _) => job.sorted(),
            (_, true) => job.consecutive(),
            _ => job,
        }
    }
}

/// Says so if keys that are written differently share a group, given each row's group and each group's first row.
pub fn mention_merged_spellings(keys: &Typed, groups: &[usize], firsts: &[usize]) {
    if let Some([first, later]) = keys.merged_spellings(groups, firsts) {
        let (first, later) = (first.shown(), later.shown());
        note(format_args!(
            "took {first} and {later} as one number; --text compares a column as it is written"
        ));
    }
}
