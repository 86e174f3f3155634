//! Reads a file in the way that a line of flags asks, and checks what comes of it.

use std::fmt::Debug;
use std::fs;
use std::path::Path;

use tuplewise_files::{Comments, Contents, Error, FileFloat, Keys, Options, Source, Typed, Words};

/// The command's options, and the reader that its job would call.
#[derive(Clone, Default)]
pub struct Request {
    pub options: Options,
    reader: Reader,
}

#[derive(Clone, Copy, Default)]
enum Reader {
    #[default]
    Doubles,
    Singles,
    Numbers,
    Typed,
}

impl Request {
    /// From flags such as `columns=x,1: header typed`. It ignores any that the command would refuse.
    pub fn new(flags: &str) -> Self {
        let (mut options, mut reader) = (Options::default(), Reader::default());
        for flag in flags.split_whitespace() {
            let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
            let list = || value.split(',').map(String::from).collect();
            match (name, value.as_bytes()) {
                ("columns", _) => options.columns = list(),
                ("by", _) if value.contains(',') || names_no_file(value) => options.by = list(),
                ("text", _) => options.text = list(),
                ("comment", b"none") => options.comments = Comments::Absent,
                ("comment", [_, ..]) => options.comments = Comments::StartingWith(value.into()),
                ("exact", _) => options.exact_bits = Some(f64::MANTISSA_DIGITS),
                ("skip-nan", _) => options.nan_is_missing = true,
                ("shows-rows", _) => options.shows_rows = true,
                ("mentioned", _) => options.mentioned = list(),
                ("labels", _) => options.labels = Some(value.into()),
                ("weights", _) if names_no_file(value) => options.weights = Some(value.into()),
                ("batch", _) if names_no_file(value) => options.batch = Some(value.into()),
                ("batches", _) => options.takes_batches = true,
                ("header", _) => options.header = Some(true),
                ("no-header", _) => options.header = Some(false),
                ("skip", _) => options.skip = value.parse().ok(),
                ("delimiter", b"tab") => options.delimiter = Some(b'\t'),
                ("delimiter", b"space") => options.delimiter = Some(b' '),
                ("delimiter", &[sign])
                    if sign.is_ascii_punctuation() && !b"\"#.+-".contains(&sign) =>
                {
                    options.delimiter = Some(sign);
                }
                ("decimal", &[mark @ (b'.' | b',')]) => options.decimal = Some(mark),
                ("transpose", _) => options.transpose = true,
                ("singles", _) => reader = Reader::Singles,
                ("numbers", _) => reader = Reader::Numbers,
                ("typed", _) => reader = Reader::Typed,
                _ => {}
            }
        }
        match reader {
            Reader::Doubles | Reader::Singles => options.by.clear(),
            Reader::Numbers | Reader::Typed => (options.weights, options.batch) = (None, None),
        }
        Self { options, reader }
    }

    /// All that was read, as text to compare, or else the refusal.
    pub fn read(&self, source: Result<Source, Error>) -> Result<String, String> {
        let outcome = source.and_then(|source| match self.reader {
            Reader::Doubles => self.floats::<f64>(source),
            Reader::Singles => self.floats::<f32>(source),
            Reader::Numbers => self.numbers(source),
            Reader::Typed => self.typed(source),
        });
        let outcome = outcome.map_err(|error| error.to_string());
        outcome.inspect_err(|message| assert_one_line(message))
    }

    fn floats<T: FileFloat + Debug>(&self, mut source: Source) -> Result<String, Error> {
        let outline = (!self.options.mentioned.is_empty())
            .then(|| source.outline(&self.options))
            .transpose()?;
        let contents = source.read_floats::<T>(&self.options)?;
        let (shape, values) = (contents.values.shape(), contents.values.iter());
        if let Some(outline) = outline.filter(|_| shape.0 > 0 && shape.1 > 0) {
            let transpose = self.options.transpose;
            let width = if transpose { shape.0 } else { shape.1 };
            assert_eq!(outline.selected().count(), width);
        }
        Ok(checked(&contents, shape, None, Vec::from_iter(values)))
    }

    fn numbers(&self, source: Source) -> Result<String, Error> {
        let mut contents = source.read_numbers(&self.options)?;
        let parts = contents.values.values.drain(..);
        let (mut shapes, mut values) = (Vec::new(), Vec::new());
        for part in parts {
            shapes.push(part.array.shape());
            values.push((
                part.columns,
                part.validity,
                cells(&Typed::Array(part.array)),
            ));
        }
        assert!(shapes.iter().all(|shape| shape.0 == shapes[0].0));
        let shape = (shapes[0].0, shapes.iter().map(|shape| shape.1).sum());
        let keys = contents.values.keys.as_ref();
        Ok(checked(&contents, shape, keys, values))
    }

    fn typed(&self, source: Source) -> Result<String, Error> {
        let contents = source.read_typed(&self.options)?;
        let (values, keys) = (&contents.values.values, contents.values.keys.as_ref());
        Ok(checked(&contents, values.shape(), keys, cells(values)))
    }
}

/// Weights or keys that are no column come from a file, and the fuzzer must open none but its own.
fn names_no_file(item: &str) -> bool {
    item.chars()
        .all(|sign| sign.is_alphanumeric() || sign == ':')
        && !Path::new(item).exists()
}

/// Checks that everything beside the values has their shape, and describes it all.
fn checked<V>(
    contents: &Contents<V>,
    (rows, width): (usize, usize),
    keys: Option<&Keys>,
    values: impl Debug,
) -> String {
    let Contents {
        names,
        labels,
        weights,
        systems,
        frames,
        notes,
        ..
    } = contents;
    notes.iter().for_each(|note| assert_one_line(note));
    assert!(names.as_ref().is_none_or(|names| names.len() == width));
    // A table of text without columns does not know its rows.
    if width > 0 {
        let lengths = [
            labels.as_ref().map(Words::len),
            weights.as_ref().map(Vec::len),
            keys.map(|keys| keys.cells.shape().0),
            systems.as_ref().map(|systems| systems.sizes.iter().sum()),
            frames.as_ref().map(|frames| frames.sizes.iter().sum()),
        ];
        assert!(lengths.into_iter().flatten().all(|length| length == rows));
    }
    let keys = keys.map(|keys| {
        assert_eq!(keys.names.len(), keys.cells.shape().1 + width);
        cells(&keys.cells)
    });
    let batch = (systems, frames);
    format!(
        "{rows} x {width} {values:?} {keys:?} {names:?} {labels:?} {weights:?} {batch:?} {notes:?}"
    )
}

fn cells(table: &Typed) -> Vec<[String; 2]> {
    let (rows, width) = table.shape();
    let places = (0..rows * width).map(|place| (place / width, place % width));
    let cells = places.map(|(row, column)| [table.cell(row, column), table.written(row, column)]);
    cells.map(|both| both.map(|cell| cell.shown())).collect()
}

pub fn assert_one_line(message: &str) {
    assert!(!message.contains(['\n', '\r']), "{message:?}");
}

/// An input's first line, and the bytes after it.
pub fn first_line(input: &[u8]) -> Option<(&str, &[u8])> {
    let end = input.iter().position(|&byte| byte == b'\n')?;
    Some((str::from_utf8(&input[..end]).ok()?, &input[end + 1..]))
}

/// A file with these bytes, which goes when it is dropped.
pub fn own_file(bytes: &[u8]) -> tempfile::TempPath {
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    fs::write(&path, bytes).unwrap();
    path
}
