//! Reads and writes tables as `.npy`, CSV, TSV and Parquet, and reads XYZ and Arrow: one reader and one writer for every job.
//!
//! This crate serves the `tuplewise` command and has no stable API. Any version may change it.

#[cfg(unix)]
mod allocator;
mod array;
mod cell;
mod column;
mod columnar;
mod comparable;
mod destination;
mod draft;
mod format;
mod guard;
mod gzip;
mod half;
mod keys;
mod mapping;
mod matrix;
mod memory;
mod npy;
mod outline;
mod pages;
mod parallel;
mod select;
#[cfg(unix)]
mod signals;
mod source;
mod systems;
mod text;
mod typed;
mod value;
mod write;
mod xyz;

#[cfg(unix)]
pub use allocator::WatchedAllocator;
pub use array::{Array, FileFloat};
pub use cell::Cell;
pub use column::{Column, Presence, Values, Words};
pub use columnar::{ColumnType, MAX_PARQUET_COLUMNS};
pub use comparable::Comparable;
pub use destination::{Destination, Shape};
pub use draft::NoRoom;
pub use guard::{Guard, guarded_cells};
pub use keys::read_keys;
pub use mapping::check_mapped_files;
pub use matrix::Matrix;
pub use memory::set_memory_limit;
pub use outline::Outline;
pub use pages::set_page_advice;
#[cfg(unix)]
pub use signals::announce_interruptions;
pub use source::{Source, read_weights};
pub use systems::{Systems, read_systems};
pub use text::{Comments, MAX_COLUMNS, MAX_LINE_BYTES};
pub use typed::{Keyed, Keys, Part, Typed};
pub use value::Value;
pub use write::{TableWriter, UntypedWriter, ValueType};
pub use xyz::{Frames, Lattice, flag};

/// What the user said about a file. Whatever is left out is guessed.
///
/// Columns and the header are those of the file as it is written; `transpose` applies last.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Names, numbers and half-open ranges. Empty means all but the labels and weights.
    pub columns: Vec<String>,
    /// The key columns, in the same forms, or else one file of keys. Beside floats, a file is left to [`read_keys`].
    pub by: Vec<String>,
    /// The columns that are compared as they are written, though they hold numbers.
    pub text: Vec<String>,
    /// The column that names the rows.
    pub labels: Option<String>,
    /// The column, or else the file, that holds a weight for each row.
    pub weights: Option<String>,
    /// The column, or else the file, that holds each row's system. A file is left to [`read_systems`].
    pub batch: Option<String>,
    /// Whether a job on points takes several frames, or a 3-D array.
    pub takes_batches: bool,
    /// Whether a last row of text is data even if it is like a sheet's totals.
    pub keeps_totals: bool,
    /// Whether a line of text with only empty cells, as many as the table has columns, is a row.
    pub keeps_empty_lines: bool,
    /// The numbers of more columns, which follow the selected ones among the values.
    pub appended: Vec<usize>,
    /// Those of the appended columns that are only compared, and so can hold words among numbers.
    pub compared: Vec<usize>,
    /// The names that a formula uses. As with those of the options, a row that has one is the header.
    pub mentioned: Vec<String>,
    /// Whether the table's first row names the columns.
    pub header: Option<bool>,
    /// The number of lines above the table.
    pub skip: Option<u64>,
    /// The byte between cells. A space stands for any run of spaces and tabs.
    pub delimiter: Option<u8>,
    /// The decimal mark, a point or a comma.
    pub decimal: Option<u8>,
    /// Which lines are comments.
    pub comments: Comments,
    /// Whether a NaN in text counts as missing, and so leaves a column of integers exact.
    pub nan_is_missing: bool,
    /// Whether to exchange rows and columns, and with them the labels and names.
    pub transpose: bool,
    /// The job's limit, if it has one. An array's header tells its rows before any value is copied.
    pub most_rows: Option<u32>,
    /// Whether the job's output numbers the rows, or has a row for each. A note then counts the empty ones.
    pub shows_rows: bool,
    /// The significant bits of the job's floats, if an integer that they would round is to be refused.
    pub exact_bits: Option<u32>,
}

impl Options {
    /// Those that also hold for the job's other files, such as its weights.
    pub fn for_other_files(&self) -> Self {
        Self {
            decimal: self.decimal,
            comments: self.comments.clone(),
            shows_rows: self.shows_rows,
            exact_bits: self.exact_bits,
            ..Self::default()
        }
    }

    /// Every item that may be a column's name.
    fn names(&self) -> impl Iterator<Item = &String> {
        let lists = [&self.columns, &self.by, &self.text, &self.mentioned];
        (lists.into_iter().flatten())
            .chain(&self.labels)
            .chain(&self.weights)
            .chain(&self.batch)
    }

    fn picks_columns(&self) -> bool {
        !self.columns.is_empty() || !self.by.is_empty() || self.labels.is_some()
    }

    /// For a file that is not text.
    fn note_on_text_options(&self) -> Option<String> {
        (self.skip.is_some_and(|lines| lines > 0) || self.header == Some(true))
            .then(|| "--skip and --header apply only to text, so every row was read".into())
    }

    /// Refuses more than [`Options::most_rows`].
    pub fn check_rows(&self, rows: usize) -> Result<()> {
        match self.most_rows {
            Some(most) if rows > most as usize => Err(Error(format!(
                "this job takes up to {most} rows, and there are {rows}"
            ))),
            _ => Ok(()),
        }
    }
}

/// What a file holds.
#[derive(Debug)]
pub struct Contents<V> {
    /// The selected cells.
    pub values: V,
    /// A name for each column of `values`.
    pub names: Option<Words>,
    /// A name for each row of `values`.
    pub labels: Option<Words>,
    /// The header's name for the labels, which may be empty.
    pub corner: Vec<u8>,
    /// A weight for each row of `values`.
    pub weights: Option<Vec<f64>>,
    /// The cells of the appended columns that could hold words, by their numbers in the file. Where one does, its
    /// `values` mean nothing.
    pub words: Vec<(usize, Words)>,
    /// The runs of rows that the column of [`Options::batch`] marks.
    pub systems: Option<Systems>,
    /// The columns of [`Options::by`], where the values are floats.
    pub kinds: Option<Typed>,
    /// Those of an XYZ file or a 3-D array.
    pub frames: Option<Frames>,
    /// The lines of text that were left out, and could have been rows.
    pub skipped: Skipped,
    /// The guesses that the user should hear of, a line each.
    pub notes: Vec<String>,
}

/// Numbers of lines that look as rows of nulls do, when Polars or DuckDB has saved them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Skipped {
    /// Those that a row follows.
    pub among_rows: usize,
    /// The others, which an editor may have left.
    pub at_the_end: usize,
    /// Those above what was taken for a header, which are in neither count.
    pub above_the_header: usize,
}

impl Skipped {
    fn total(self) -> usize {
        self.among_rows + self.at_the_end
    }
}

impl<V> Contents<V> {
    /// Values of which nothing else is known.
    pub fn bare(values: V) -> Self {
        Self {
            values,
            names: None,
            labels: None,
            corner: Vec::new(),
            weights: None,
            words: Vec::new(),
            systems: None,
            kinds: None,
            frames: None,
            skipped: Skipped::default(),
            notes: Vec::new(),
        }
    }

    /// The same, with other values made from these.
    pub fn try_map<W>(self, convert: impl FnOnce(V) -> Result<W>) -> Result<Contents<W>> {
        Ok(Contents {
            values: convert(self.values)?,
            names: self.names,
            labels: self.labels,
            corner: self.corner,
            weights: self.weights,
            words: self.words,
            systems: self.systems,
            kinds: self.kinds,
            frames: self.frames,
            skipped: self.skipped,
            notes: self.notes,
        })
    }
}

/// Why a file was refused, in one line.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    /// Puts a place, such as a file or a line, before the message.
    fn at(self, place: impl std::fmt::Display) -> Self {
        Self(format!("{place}: {self}"))
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self(error.to_string())
    }
}

type Result<T> = std::result::Result<T, Error>;

/// Returns an [`Error`] with a formatted message.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::Error(format!($($message)*)))
    };
}
use refuse;

/// A file's text as a message shows it: quoted, short, and on one line.
pub fn quoted(text: &[u8]) -> String {
    const SHOWN: usize = 40;
    let text = String::from_utf8_lossy(text);
    let mut shown: String = text.chars().take(SHOWN).collect();
    if shown.len() < text.len() {
        shown.push_str("...");
    }
    format!("{shown:?}")
}

/// A count with its noun, such as "1 column" or "2 columns".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
