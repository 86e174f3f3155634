//! Where a table goes, and its size.

use std::io;
use std::path::{Path, PathBuf};

use super::draft::Draft;
use super::gzip::ending_of;
use super::{Guard, refuse};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    Npy,
    /// With this delimiter.
    Text(u8),
    Parquet,
}

/// A file to write, in the format that its ending names.
#[derive(Clone, Debug)]
pub struct Destination {
    path: PathBuf,
    pub(super) form: Form,
    pub(super) is_gzipped: bool,
    pub(super) guard: Guard,
}

impl Destination {
    /// Refuses an ending other than `.npy`, `.csv`, `.tsv` and `.parquet`. Text can have `.gz` after it.
    pub fn new(path: PathBuf) -> super::Result<Self> {
        let (ending, is_gzipped) = ending_of(&path.to_string_lossy());
        let form = match (&*ending, is_gzipped) {
            ("npy", false) => Form::Npy,
            ("csv", _) => Form::Text(b','),
            ("tsv", _) => Form::Text(b'\t'),
            ("parquet", false) => Form::Parquet,
            _ => refuse!(
                "the name must end in .npy, .csv, .tsv or .parquet, or in .csv.gz or .tsv.gz"
            ),
        };
        Ok(Self {
            path,
            form,
            is_gzipped,
            guard: Guard::Formulas,
        })
    }

    /// With this guard in place of [`Guard::Formulas`].
    #[must_use]
    pub fn with_guard(self, guard: Guard) -> Self {
        Self { guard, ..self }
    }

    /// The path as it was given.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Fails if the file could not be written, so that a long job can find out before it starts.
    pub fn check(&self) -> io::Result<()> {
        self.check_room(0)
    }

    /// As [`Self::check`], for a file of at least this size.
    pub fn check_room(&self, bytes: u128) -> io::Result<()> {
        Draft::new(&self.path, bytes).map(drop)
    }

    /// Whether it is CSV or TSV.
    pub fn is_text(&self) -> bool {
        matches!(self.form, Form::Text(_))
    }

    /// Whether it is Parquet.
    pub fn is_parquet(&self) -> bool {
        self.form == Form::Parquet
    }
}

/// The size of a table to be written.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// So many values: a 1-D array, or a value a line.
    List(u64),
    /// So many rows, of so many columns.
    Table(u64, usize),
    /// Any number of rows, of so many columns.
    Growing(usize),
    /// Any number of values, as for [`Shape::List`].
    GrowingList,
}

impl Shape {
    /// The rows that are sure to come, and their width.
    pub fn rows_and_width(self) -> (u64, usize) {
        match self {
            Self::List(length) => (length, 1),
            Self::Table(rows, width) => (rows, width),
            Self::Growing(width) => (0, width),
            Self::GrowingList => (0, 1),
        }
    }

    /// With just so many rows.
    pub fn with_rows(self, rows: u64) -> Self {
        match self {
            Self::List(_) | Self::GrowingList => Self::List(rows),
            Self::Table(_, width) | Self::Growing(width) => Self::Table(rows, width),
        }
    }

    /// What it has become after so many rows. `None` if it does not grow.
    pub(super) fn grown_to(self, rows: u64) -> Option<Self> {
        matches!(self, Self::Growing(_) | Self::GrowingList).then(|| self.with_rows(rows))
    }
}
