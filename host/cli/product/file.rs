//! `@FILE`: one column or one row, of numbers or of words.

use std::io::{self, Cursor};
use std::path::Path;
use std::sync::Arc;

use tuplewise_files::{Cell, Contents, Keyed, Options, Source, Typed, counted};

use super::axis::Values;
use super::number::Number;
use crate::failure::{Failure, Result, note};

/// The values, the header's name for them, and whether they were text, whose type is a guess.
pub fn read(path: &Path, options: &Options) -> Result<(Values, Option<Vec<u8>>, bool)> {
    // A pipe can be read only once, and a list of words is read twice.
    let piped = (path == "-"
        || path
            .metadata()
            .is_ok_and(|file| !file.is_file() && !file.is_dir()))
    .then(|| read_pipe(path))
    .transpose()?;
    let name = if path == "-" {
        "standard input".into()
    } else {
        path.to_string_lossy()
    };
    let attempt = |options: &Options| -> Result<Contents<Keyed<Typed>>> {
        let source = match &piped {
            Some(bytes) => Source::from_reader(&name, Cursor::new(Arc::clone(bytes))),
            None => Source::open(path),
        };
        Ok(source?.read_typed(options)?)
    };

    let mut contents = attempt(options);
    if options.columns.is_empty()
        && contents
            .as_ref()
            .is_ok_and(|contents| !has_numbers(contents))
    {
        // The reader finds titles and headers by where the numbers are. Among words, take none for either.
        let literal = Options {
            header: options.header.or(Some(false)),
            skip: options.skip.or(Some(0)),
            ..options.clone()
        };
        contents = attempt(&literal);
        if let (Ok(words), None, None) = (&mut contents, options.header, options.skip) {
            words.notes.push(format!(
                "{name}: took the first line as a value; pass --header if it names the list, --skip 1 if it is a title, or --no-header if neither"
            ));
        }
    }
    let Contents {
        values: Keyed { values, .. },
        names,
        notes,
        ..
    } = contents?;
    notes.iter().for_each(note);

    let (rows, width) = values.shape();
    if rows > 1 && width > 1 {
        return Err(Failure::Job(format!(
            "{name}: an axis is one column or one row, and this has {} and {}; choose a column with --columns",
            counted(rows, "row"),
            counted(width, "column"),
        )));
    }
    let header = names
        .filter(|names| names.len() == 1)
        .map(|names| names[0].to_vec());
    let is_text = values.is_text();
    let list = List(Arc::new(values));
    let cells = (0..list.len()).map(|index| list.cell(index));
    if cells.clone().any(|cell| cell == Cell::Word(b"")) {
        return Err(Failure::Job(format!("{name}: the list has an empty cell")));
    }
    if !cells.clone().any(|cell| matches!(cell, Cell::Word(_))) {
        return Ok((Values::File(list), header, is_text));
    }
    let word = |index| match list.written(index) {
        Cell::Word(word) => word.to_vec(),
        number => number.shown().into_bytes(),
    };
    Ok((
        Values::Words((0..list.len()).map(word).collect()),
        header,
        is_text,
    ))
}

/// A file's one column or one row, as it was read.
#[derive(Clone)]
pub struct List(Arc<Typed>);

impl List {
    pub fn len(&self) -> usize {
        let (rows, width) = self.0.shape();
        rows * width
    }

    /// Whether it is from a file of `f32` or `f16`.
    pub fn is_single_precision(&self) -> bool {
        self.len() > 0 && matches!(self.cell(0), Cell::Single(_))
    }

    /// Text gives what it would on the command line. `None` for a word.
    pub fn number(&self, index: usize) -> Option<Number> {
        let typed = |cell: Cell| match cell {
            Cell::Word(text) => Number::parse(str::from_utf8(text).ok()?),
            number => Number::parse(&number.shown()),
        };
        Some(match self.cell(index) {
            Cell::Word(_) | Cell::Missing => return None,
            Cell::Integer(integer) => Number::Integer(integer),
            Cell::Single(value) => Number::from_f64(value.into()),
            // A decimal of Parquet has its digits, as text does.
            Cell::Double(value)
                if !self.0.is_text() && !matches!(self.written(index), Cell::Word(_)) =>
            {
                Number::from_f64(value)
            }
            Cell::Double(value) => typed(self.written(index))
                .or_else(|| typed(Cell::Double(value)))
                .unwrap_or(Number::from_f64(value)),
        })
    }

    fn place(&self, index: usize) -> (usize, usize) {
        if self.0.shape().1 == 1 {
            (index, 0)
        } else {
            (0, index)
        }
    }

    fn cell(&self, index: usize) -> Cell<'_> {
        let (row, column) = self.place(index);
        self.0.cell(row, column)
    }

    pub fn written(&self, index: usize) -> Cell<'_> {
        let (row, column) = self.place(index);
        self.0.written(row, column)
    }
}

fn read_pipe(path: &Path) -> Result<Arc<[u8]>> {
    let mut bytes = Vec::new();
    let outcome = if path == "-" {
        io::copy(&mut io::stdin(), &mut bytes)
    } else {
        std::fs::File::open(path).and_then(|mut pipe| io::copy(&mut pipe, &mut bytes))
    };
    outcome.map_err(|error| Failure::Job(format!("{}: {error}", path.display())))?;
    Ok(bytes.into())
}

fn has_numbers(contents: &Contents<Keyed<Typed>>) -> bool {
    let values = &contents.values.values;
    let (rows, width) = values.shape();
    let is_number = |place| match values.cell(place / width, place % width) {
        Cell::Word(word) => str::from_utf8(word).ok().and_then(Number::parse).is_some(),
        _ => true,
    };
    !values.is_text() || (0..rows * width).any(is_number)
}
