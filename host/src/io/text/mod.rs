//! Delimited text. The form is guessed from the first rows, and then every row is held to it.

mod form;
mod guess;
mod layout;
mod number;
mod records;
mod sample;

use std::io::{BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

pub(super) use number::{NumberReader, is_number};
pub use records::{MAX_COLUMNS, MAX_LINE_BYTES};

use super::{Column, Contents, Error, FileFloat, Matrix, Options, Result, Typed, Words};
use form::Form;
use records::{Lines, Records};
use sample::Head;

pub(super) fn read_floats<T: FileFloat>(
    stream: &mut dyn Read,
    options: &Options,
) -> Result<Contents<Matrix<T>>> {
    let mut values = Vec::new();
    let contents = read_cells(stream, options, |cell, numbers| {
        values.push(numbers.read(cell)?);
        Ok(())
    })?;
    contents
        .try_map(|(shape, _)| Ok(Matrix::from_rows(values, shape).transposed_if(options.transpose)))
}

pub(super) fn read_typed(stream: &mut dyn Read, options: &Options) -> Result<Contents<Typed>> {
    let mut cells = Words::default();
    let contents = read_cells(stream, options, |cell, _| {
        cells.push(cell);
        Ok(())
    })?;
    let mut doubt = None;
    let mut contents = contents.try_map(|((rows, width), numbers)| {
        let (shape, strides) = if options.transpose {
            ((width, rows), (1, width))
        } else {
            ((rows, width), (width, 1))
        };
        let column = |column: usize| {
            let cells = (0..shape.0).map(|row| &cells[row * strides.0 + column * strides.1]);
            let mut numbers = numbers.clone();
            let column = Column::from_cells(cells, &mut numbers);
            if let (Column::F64(_), Ok(Some(note))) = (&column, numbers.verdict()) {
                doubt.get_or_insert(note);
            }
            column
        };
        Ok(Typed::Columns((0..shape.1).map(column).collect()))
    })?;
    contents.notes.extend(doubt);
    Ok(contents)
}

/// Hands each selected cell to `take`, row by row, which may say what is wrong with it.
/// The values returned are the cells' shape, and the reader for the file's numbers.
fn read_cells(
    stream: &mut dyn Read,
    options: &Options,
    mut take: impl FnMut(&[u8], &mut NumberReader) -> std::result::Result<(), String>,
) -> Result<Contents<((usize, usize), NumberReader)>> {
    let decoded = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(stream);
    let mut lines = Lines {
        stream: BufReader::with_capacity(1 << 16, decoded),
        number: 0,
    };
    let head = Head::read(&mut lines, options.skip.unwrap_or(0))?;
    let form = Form::guess(&head, options)?;
    let (layout, selection) = (&form.layout, &form.selection);
    let lines = Lines {
        stream: Cursor::new(head.text).chain(lines.stream),
        number: head.skipped,
    };
    let mut records = Records::new(lines, form.sample.delimiter);

    let columns: Vec<usize> = selection.columns().collect();
    let mut numbers = NumberReader::new(options, form.sample.delimiter);
    let (mut rows, mut labels, mut weights) = (0, Words::default(), Vec::new());
    let (mut first_doubt, mut total) = (None, None);
    while records.advance()? {
        if records.line < layout.first_line {
            continue;
        }
        form.check_row(&records)?;
        for &column in &columns {
            take(records.cell(column), &mut numbers)
                .map_err(|fault| form.bad_cell(&records, column, &fault))?;
        }
        if let Some(column) = selection.weights {
            let weight = numbers.read(records.cell(column));
            weights.push(weight.map_err(|fault| form.bad_cell(&records, column, &fault))?);
        }
        if let Some(column) = selection.labels {
            labels.push(records.cell(column));
        }
        if numbers.has_doubt() {
            first_doubt.get_or_insert(records.line);
        }
        if is_total(records.cell(selection.labels.unwrap_or(0))) {
            total.get_or_insert(records.line);
        }
        rows += 1;
    }

    let mut notes = [&layout.notes[..], &selection.notes].concat();
    if let Some(line) = first_doubt {
        let at_line = |message| format!("line {line}: {message}");
        let note = numbers.verdict().map_err(at_line).map_err(Error)?;
        notes.extend(note.map(at_line));
    }
    let starts_with_labels = !columns.contains(&0) && selection.weights != Some(0);
    if let Some(line) = records.doubtful_comment.filter(|_| starts_with_labels) {
        notes.push(format!(
            "skipped line {line} as a comment; if it is a row, put its name in quotes"
        ));
    }
    if let Some(line) = records.rule {
        notes.push(format!("skipped line {line}, and any like it, as a rule"));
    }
    if let Some(line) = total {
        notes.push(format!(
            "took line {line} as data, though it looks like totals; a # before it leaves it out"
        ));
    }
    if rows == 0 {
        notes.push("there are no rows below the header".into());
    }
    let names = layout.header.as_ref().map(|(_, names)| names);
    Ok(Contents {
        values: ((rows, columns.len()), numbers),
        names: names.map(|names| columns.iter().map(|&column| &names[column]).collect()),
        labels: selection.labels.map(|_| labels),
        weights: selection.weights.map(|_| weights),
        notes,
    })
}

#[inline]
fn is_total(label: &[u8]) -> bool {
    const WORDS: [&[u8]; 4] = [b"total", b"totals", b"grand total", b"sum"];
    label.first().is_some_and(u8::is_ascii_alphabetic)
        && WORDS.iter().any(|word| label.eq_ignore_ascii_case(word))
}
