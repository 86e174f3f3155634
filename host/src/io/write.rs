//! Writing a table as `.npy`, CSV or TSV, whole or not at all.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use half::f16;
use tempfile::NamedTempFile;

use super::{Words, npy, refuse, text};

/// A file to write, in the format that its ending names.
#[derive(Clone, Debug)]
pub struct Destination {
    path: PathBuf,
    /// `None` for `.npy`.
    delimiter: Option<u8>,
}

impl Destination {
    /// Refuses an ending other than `.npy`, `.csv` and `.tsv`.
    pub fn new(path: PathBuf) -> super::Result<Self> {
        let ending = path.extension().unwrap_or_default().to_ascii_lowercase();
        let delimiter = match ending.to_str() {
            Some("npy") => None,
            Some("csv") => Some(b','),
            Some("tsv") => Some(b'\t'),
            _ => refuse!("the name must end in .npy, .csv or .tsv"),
        };
        Ok(Self { path, delimiter })
    }

    /// The path as it was given.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Fails if the file could not be written, so that a long job can find out before it starts.
    pub fn check(&self) -> io::Result<()> {
        self.draft().map(drop)
    }

    /// A temporary file, and the path beside it that it is to replace.
    fn draft(&self) -> io::Result<(NamedTempFile, PathBuf)> {
        // Resolving links replaces the file that a link points to, and keeps the link.
        let target = fs::canonicalize(&self.path).or_else(|_| std::path::absolute(&self.path))?;
        let existing = fs::metadata(&target).ok();
        if existing
            .as_ref()
            .is_some_and(|file| !file.is_file() || file.permissions().readonly())
        {
            return Err(io::Error::other("it is read-only, or not a plain file"));
        }
        // `File::create_new` gives the usual permissions, where `tempfile` would give private ones.
        let draft = tempfile::Builder::new()
            .prefix(".tuplewise-")
            .make_in(target.parent().unwrap_or(&target), |path| {
                fs::File::create_new(path)
            })?;
        if let Some(existing) = existing {
            draft.as_file().set_permissions(existing.permissions())?;
        }
        Ok((draft, target))
    }
}

/// The size of a table to be written.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// So many values: a 1-D array, or a value a line.
    List(u64),
    /// So many rows, of so many columns.
    Table(u64, usize),
}

/// Writes a table a row at a time. Dropped before [`Self::finish`], it leaves no file behind.
pub struct TableWriter<T> {
    draft: BufWriter<NamedTempFile>,
    target: PathBuf,
    delimiter: Option<u8>,
    width: usize,
    rows_left: u64,
    line: Vec<u8>,
    element: std::marker::PhantomData<T>,
}

impl<T: Value> TableWriter<T> {
    /// Starts a table. `header` is the first line of a text file, with a cell for the labels if
    /// the rows have them. A `.npy` file holds neither header nor labels.
    pub fn create(
        destination: &Destination,
        shape: Shape,
        header: Option<&Words>,
    ) -> io::Result<Self> {
        let (draft, target) = destination.draft()?;
        let mut draft = BufWriter::with_capacity(1 << 18, draft);
        let mut line = Vec::new();
        match (destination.delimiter, header) {
            (None, _) => line = npy::encode_header(T::NPY_TYPE, shape),
            (Some(delimiter), Some(header)) => {
                for name in header.iter() {
                    push_word(&mut line, name);
                    line.push(delimiter);
                }
                end_line(&mut line);
            }
            (Some(_), None) => {}
        }
        draft.write_all(&line)?;
        let (rows_left, width) = match shape {
            Shape::List(length) => (length, 1),
            Shape::Table(rows, width) => (rows, width),
        };
        let delimiter = destination.delimiter;
        Ok(Self {
            draft,
            target,
            delimiter,
            width,
            rows_left,
            line,
            element: std::marker::PhantomData,
        })
    }

    /// Appends a row.
    pub fn write_row(&mut self, label: Option<&[u8]>, values: &[T]) -> io::Result<()> {
        if values.len() != self.width || self.rows_left == 0 {
            return Err(io::Error::other("a row does not fit the table's shape"));
        }
        self.rows_left -= 1;
        self.line.clear();
        if let Some(delimiter) = self.delimiter {
            if let Some(label) = label {
                push_word(&mut self.line, label);
                self.line.push(delimiter);
            }
            for value in values {
                value.push_text(&mut self.line);
                self.line.push(delimiter);
            }
            end_line(&mut self.line);
        } else {
            values
                .iter()
                .for_each(|value| value.push_bytes(&mut self.line));
        }
        self.draft.write_all(&self.line)
    }

    /// Puts the finished file in its place, in one step.
    pub fn finish(self) -> io::Result<()> {
        if self.rows_left > 0 {
            return Err(io::Error::other("the table lacks some of its rows"));
        }
        self.draft.into_inner()?.persist(self.target)?;
        Ok(())
    }
}

/// Replaces the delimiter after the last cell.
fn end_line(line: &mut Vec<u8>) {
    line.pop();
    line.push(b'\n');
}

/// Appends a cell that readers will take as text: not as several cells, a comment or a formula.
fn push_word(line: &mut Vec<u8>, word: &[u8]) {
    let is_formula = matches!(word.trim_ascii_start(), [b'=' | b'+' | b'-' | b'@', _, ..])
        && !text::is_number(word);
    let needs_quotes = word.iter().any(|byte| b",;\t\"#\r\n".contains(byte));
    line.extend(needs_quotes.then_some(b'"'));
    line.extend(is_formula.then_some(b'\''));
    let start = line.len();
    line.resize(start + 2 * word.len(), 0);
    let (_, _, written) = csv_core::quote(word, &mut line[start..], b'"', b'"', true);
    line.truncate(start + written);
    line.extend(needs_quotes.then_some(b'"'));
}

/// A number that a table can hold.
pub trait Value: Copy {
    /// NumPy's name for the type, without the byte order.
    const NPY_TYPE: &str;

    /// Appends the fewest digits that read back as the same value.
    fn push_text(self, text: &mut Vec<u8>);

    /// Appends the little-endian bytes of an `NPY_TYPE`.
    fn push_bytes(self, bytes: &mut Vec<u8>);

    /// The nearest f64.
    fn to_f64(self) -> f64;

    /// The digits of [`Self::push_text`] on their own.
    fn to_text(self) -> String {
        let mut text = Vec::new();
        self.push_text(&mut text);
        String::from_utf8_lossy(&text).into_owned()
    }
}

macro_rules! impl_value {
    ($push_text:expr, $to_f64:expr, $($type:ty: $name:literal),*) => {$(
        impl Value for $type {
            const NPY_TYPE: &str = $name;

            fn push_text(self, text: &mut Vec<u8>) {
                $push_text(self, text);
            }

            fn push_bytes(self, bytes: &mut Vec<u8>) {
                bytes.extend_from_slice(&self.to_le_bytes());
            }

            fn to_f64(self) -> f64 {
                $to_f64(self)
            }
        }
    )*};
}

impl_value!(push_integer, f64::from, i8: "i1", i16: "i2", i32: "i4");
impl_value!(push_integer, f64::from, u8: "u1", u16: "u2", u32: "u4");
impl_value!(push_integer, |value| value as f64, i64: "i8", u64: "u8");
impl_value!(push_float, f64::from, f32: "f4", f64: "f8");
impl_value!(|value, text| push_float(f32::from(value), text), f64::from, f16: "f2");

fn push_integer(value: impl itoa::Integer, text: &mut Vec<u8>) {
    text.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

fn push_float(value: impl zmij::Float, text: &mut Vec<u8>) {
    let mut buffer = zmij::Buffer::new();
    let digits = match buffer.format(value) {
        "NaN" => "nan",
        digits => digits.strip_suffix(".0").unwrap_or(digits),
    };
    text.extend_from_slice(digits.as_bytes());
}
