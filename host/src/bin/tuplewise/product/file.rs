//! `@FILE`: one column or one row, of numbers or of words.

use std::io::{self, Cursor};
use std::path::Path;
use std::rc::Rc;

use tuplewise::io::{
    Array, Column, Contents, Matrix, Options, Source, Typed, Value, Words, counted,
};

use super::axis::Values;
use super::number::Number;
use crate::failure::{Failure, Result, note};

/// The values, and the header's name for them.
pub fn read(path: &Path, options: &Options) -> Result<(Values, Option<Vec<u8>>)> {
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
    let attempt = |options: &Options| -> Result<Contents<Typed>> {
        let source = match &piped {
            Some(bytes) => Source::from_reader(&name, Cursor::new(Rc::clone(bytes))),
            None => Source::open(path),
        };
        Ok(source?
            .read_typed(options)?
            .try_map(|keyed| Ok(keyed.values))?)
    };

    let mut contents = attempt(options);
    if options.columns.is_empty() && !contents.as_ref().is_ok_and(has_numbers) {
        // The reader finds titles, headers and delimiters by where the numbers are. Among words, take none
        // for a title or a header, and keep the spaces in a word.
        let literal = Options {
            header: options.header.or(Some(false)),
            skip: options.skip.or(Some(0)),
            delimiter: options.delimiter.or(Some(b',')),
            ..options.clone()
        };
        contents = match (attempt(&literal), contents) {
            (Ok(words), Err(error)) if starts_with_digits(&words) => Err(error),
            (Err(_), Err(error)) => Err(error),
            (words, _) => words,
        };
        if let (Ok(words), None, None) = (&mut contents, options.header, options.skip) {
            words.notes.push(format!(
                "{name}: took the first line as a value; pass --header if it names the list, --skip 1 if it is a title, or --no-header if neither"
            ));
        }
    }
    let Contents {
        values,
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
    let values = match values {
        Typed::Array(array) => from_array(&array),
        Typed::Columns(columns) => from_columns(&columns),
    };
    if matches!(&values, Values::Words(words) if words.iter().any(<[u8]>::is_empty)) {
        return Err(Failure::Job(format!("{name}: the list has an empty cell")));
    }
    Ok((values, header))
}

fn read_pipe(path: &Path) -> Result<Rc<[u8]>> {
    let mut bytes = Vec::new();
    let outcome = if path == "-" {
        io::copy(&mut io::stdin(), &mut bytes)
    } else {
        std::fs::File::open(path).and_then(|mut pipe| io::copy(&mut pipe, &mut bytes))
    };
    outcome.map_err(|error| Failure::Job(format!("{}: {error}", path.display())))?;
    Ok(bytes.into())
}

fn word_columns(contents: &Contents<Typed>) -> impl Iterator<Item = Option<&Words>> {
    let columns = match &contents.values {
        Typed::Columns(columns) => columns.as_slice(),
        Typed::Array(_) => &[],
    };
    columns.iter().map(|column| match column {
        Column::Words(words) => Some(words),
        _ => None,
    })
}

fn has_numbers(contents: &Contents<Typed>) -> bool {
    let is_number = |word: &[u8]| str::from_utf8(word).ok().and_then(Number::parse).is_some();
    let has_one = |words: Option<&Words>| words.is_none_or(|words| words.iter().any(is_number));
    matches!(contents.values, Typed::Array(_))
        || (contents.values.shape().0 > 0 && word_columns(contents).any(has_one))
}

/// Such a file is more likely numbers with a mistake, which the reader's refusal explains.
fn starts_with_digits(contents: &Contents<Typed>) -> bool {
    let mut words = word_columns(contents).flatten().flat_map(Words::iter);
    words.any(|word| word.first().is_some_and(u8::is_ascii_digit))
}

fn from_array(array: &Array) -> Values {
    fn integers<T: Value + Into<i128>>(matrix: &Matrix<T>) -> Values {
        Values::Numbers(
            matrix
                .iter()
                .map(|value| Number::Integer(value.into()))
                .collect(),
        )
    }
    match array {
        Array::Bool(matrix) => integers(matrix),
        Array::I8(matrix) => integers(matrix),
        Array::I16(matrix) => integers(matrix),
        Array::I32(matrix) => integers(matrix),
        Array::I64(matrix) => integers(matrix),
        Array::U8(matrix) => integers(matrix),
        Array::U16(matrix) => integers(matrix),
        Array::U32(matrix) => integers(matrix),
        Array::U64(matrix) => integers(matrix),
        Array::F16(matrix) => Values::Singles(matrix.iter().map(f32::from).collect()),
        Array::F32(matrix) => Values::Singles(matrix.iter().collect()),
        Array::F64(matrix) => Values::Numbers(matrix.iter().map(Number::from_f64).collect()),
    }
}

/// The cells of one column, or of one row, which is all words if any cell is.
fn from_columns(columns: &[Column]) -> Values {
    let (mut numbers, mut words) = (Vec::new(), Vec::new());
    let has_words = columns
        .iter()
        .any(|column| matches!(column, Column::Words(_) | Column::Gapped(..)));
    for column in columns {
        match column {
            Column::I64(values) => {
                numbers.extend(values.iter().map(|&value| Number::Integer(value.into())))
            }
            Column::U64(values) => {
                numbers.extend(values.iter().map(|&value| Number::Integer(value.into())))
            }
            Column::F64(values) => numbers.extend(values.iter().copied().map(Number::from_f64)),
            Column::Gapped(..) => words.push(Vec::new()),
            Column::Words(cells) => words.extend(cells.iter().map(<[u8]>::to_vec)),
        }
        if has_words {
            words.extend(
                numbers
                    .drain(..)
                    .map(|number| number.to_string().into_bytes()),
            );
        }
    }
    if has_words {
        Values::Words(words.iter().collect())
    } else {
        Values::Numbers(numbers)
    }
}
