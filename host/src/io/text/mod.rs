//! Delimited text. The form is guessed from the first rows, and then every row is held to it.

mod form;
mod guess;
mod layout;
mod number;
mod plain;
mod records;
mod sample;
mod shortcut;

use std::io::{BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

pub(super) use number::{NumberReader, is_number};
pub use records::{MAX_COLUMNS, MAX_LINE_BYTES};

use super::{Column, Contents, Error, FileFloat, Matrix, Options, Result, Typed, Words};
use form::Form;
use records::{Lines, Records};
use sample::Head;
use shortcut::Shortcut;

/// Enough for every thread to have several pieces between reads.
const BUFFER_BYTES: usize = 4 << 20;

pub(super) fn read_floats<T: FileFloat>(
    stream: &mut dyn Read,
    options: &Options,
) -> Result<Contents<Matrix<T>>> {
    let mut values = Vec::new();
    let contents = read_cells(stream, options, &mut values)?;
    contents
        .try_map(|(shape, _)| Ok(Matrix::from_rows(values, shape).transposed_if(options.transpose)))
}

pub(super) fn read_typed(stream: &mut dyn Read, options: &Options) -> Result<Contents<Typed>> {
    let mut cells = Words::default();
    let contents = read_cells(stream, options, &mut cells)?;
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

/// Where the selected cells go, row by row.
trait Cells {
    /// Takes a cell, or says what is wrong with it.
    fn take(&mut self, cell: &[u8], numbers: &mut NumberReader) -> std::result::Result<(), String>;

    /// May take whole rows from the start of `text`. Returns the rest.
    fn take_rows<'a>(&mut self, _: &mut Shortcut, text: &'a [u8], _: &mut Rows) -> &'a [u8] {
        text
    }
}

impl<T: FileFloat> Cells for Vec<T> {
    fn take(&mut self, cell: &[u8], numbers: &mut NumberReader) -> std::result::Result<(), String> {
        numbers.read(cell).map(|value| self.push(value))
    }

    fn take_rows<'a>(
        &mut self,
        shortcut: &mut Shortcut,
        text: &'a [u8],
        rows: &mut Rows,
    ) -> &'a [u8] {
        shortcut.read(text, self, rows)
    }
}

impl Cells for Words {
    fn take(&mut self, cell: &[u8], _: &mut NumberReader) -> std::result::Result<(), String> {
        self.push(cell);
        Ok(())
    }
}

/// What the rows so far have given, besides their selected cells.
struct Rows {
    count: usize,
    labels: Words,
    weights: Vec<f64>,
    numbers: NumberReader,
}

/// Fills `cells`. The values returned are their shape, and the reader for the file's numbers.
fn read_cells(
    stream: &mut dyn Read,
    options: &Options,
    cells: &mut impl Cells,
) -> Result<Contents<((usize, usize), NumberReader)>> {
    let decoded = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(stream);
    let mut lines = Lines {
        stream: BufReader::with_capacity(BUFFER_BYTES, decoded),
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
    let mut shortcut = Shortcut::new(&form);
    let mut rows = Rows {
        count: 0,
        labels: Words::default(),
        weights: Vec::new(),
        numbers: NumberReader::new(options, form.sample.delimiter),
    };
    let (mut first_doubt, mut total) = (None, None);
    while records.advance()? {
        if records.line < layout.first_line {
            continue;
        }
        form.check_row(&records)?;
        for &column in &columns {
            let taken = cells.take(records.cell(column), &mut rows.numbers);
            taken.map_err(|fault| form.bad_cell(&records, column, &fault))?;
        }
        if let Some(column) = selection.weights {
            let weight = rows.numbers.read(records.cell(column));
            let weight = weight.map_err(|fault| form.bad_cell(&records, column, &fault))?;
            rows.weights.push(weight);
        }
        if let Some(column) = selection.labels {
            rows.labels.push(records.cell(column));
        }
        if is_total(records.cell(selection.labels.unwrap_or(0))) {
            total.get_or_insert(records.line);
        }
        rows.count += 1;

        if rows.numbers.has_doubt() {
            first_doubt.get_or_insert(records.line);
        } else if let Some(shortcut) = &mut shortcut {
            let before = rows.count;
            records.lend(|text| {
                (
                    cells.take_rows(shortcut, text, &mut rows),
                    rows.count - before,
                )
            })?;
        }
    }

    let mut notes = [&layout.notes[..], &selection.notes].concat();
    if let Some(line) = first_doubt {
        let at_line = |message| format!("line {line}: {message}");
        let note = rows.numbers.verdict().map_err(at_line).map_err(Error)?;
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
    if rows.count == 0 {
        notes.push("there are no rows below the header".into());
    }
    let names = layout.header.as_ref().map(|(_, names)| names);
    Ok(Contents {
        values: ((rows.count, columns.len()), rows.numbers),
        names: names.map(|names| columns.iter().map(|&column| &names[column]).collect()),
        labels: selection.labels.map(|_| rows.labels),
        weights: selection.weights.map(|_| rows.weights),
        notes,
    })
}

#[inline]
fn is_total(label: &[u8]) -> bool {
    const WORDS: [&[u8]; 4] = [b"total", b"totals", b"grand total", b"sum"];
    label.first().is_some_and(u8::is_ascii_alphabetic)
        && WORDS.iter().any(|word| label.eq_ignore_ascii_case(word))
}
