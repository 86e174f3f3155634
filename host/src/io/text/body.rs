//! Reads a text's rows: a few with care, which settle its form, and the plain ones by the shortcut.

use std::io::{BufRead, BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::form::Form;
use super::integers::WIDE;
use super::records::{Lines, Records};
use super::sample::{Head, SIGNATURE_BYTES, refuse_other_formats};
use super::shortcut::Shortcut;
use super::texts::Texts;
use super::{NumberReader, is_total};
use crate::io::column::whole;
use crate::io::select::{Reading, Selection};
use crate::io::{Contents, Error, FileFloat, Options, Result, Words};

/// Enough for every thread to have several pieces between reads.
const BUFFER_BYTES: usize = 4 << 20;

pub(super) struct Body<T> {
    pub rows: usize,
    pub selection: Selection,
    /// The name of every column of the file.
    pub header: Option<Words>,
    /// The cells of [`Selection::numbers`], row by row.
    pub values: Vec<T>,
    /// With [`Reading::Numbers`], the place and the exact value of each of those that is a [`WIDE`] integer.
    pub wide: Vec<(usize, i128)>,
    /// The columns of [`Selection::texts`].
    pub texts: Vec<Texts>,
    /// A reader for those, which has read nothing.
    pub numbers: NumberReader,
}

/// What the rows so far have given, besides their numbers.
pub(super) struct Rows {
    pub count: usize,
    pub labels: Words,
    pub weights: Vec<f64>,
    pub texts: Vec<Texts>,
    pub numbers: NumberReader,
}

/// Reads the lines that settle the form, and gives those after them too.
pub(super) fn start(
    stream: &mut dyn Read,
    options: &Options,
    reading: Reading,
) -> Result<(Head, Form, Lines<impl BufRead>)> {
    let mut decoded = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(stream);
    let mut signature = Vec::new();
    (decoded.by_ref().take(SIGNATURE_BYTES)).read_to_end(&mut signature)?;
    refuse_other_formats(&signature)?;
    let mut lines = Lines {
        stream: BufReader::with_capacity(BUFFER_BYTES, Cursor::new(signature).chain(decoded)),
        number: 0,
    };
    let head = Head::read(&mut lines, options)?;
    let form = Form::guess(&head, options, reading)?;
    Ok((head, form, lines))
}

pub(super) fn read<T: FileFloat>(
    stream: &mut dyn Read,
    options: &Options,
    reading: Reading,
) -> Result<Contents<Body<T>>> {
    let (head, form, lines) = start(stream, options, reading)?;
    let (layout, selection) = (&form.layout, &form.selection);
    let lines = Lines {
        stream: Cursor::new(head.text).chain(lines.stream),
        number: head.skipped,
    };
    let mut records = Records::new(lines, form.sample.delimiter);
    records.takes_any_text = reading == Reading::Text;

    let (columns, text_columns) = (Vec::from_iter(selection.numbers()), selection.texts());
    let (mut values, mut wide) = (Vec::new(), Vec::new());
    let mut shortcut = Shortcut::new(&form);
    let mut rows = Rows {
        count: 0,
        labels: Words::default(),
        weights: Vec::new(),
        texts: vec![Texts::default(); text_columns.len()],
        numbers: NumberReader::new(options, form.sample.delimiter),
    };
    let (mut first_doubt, mut total, mut empty_row) = (None, None, None);
    while records.advance()? {
        if form.is_above_data(&records) {
            continue;
        }
        form.check_row(&records)?;
        let is_among_rows = |&line: &u64| rows.count > 0 && line > layout.first_line;
        empty_row = empty_row.or(records.empty_row.take().filter(is_among_rows));
        for &column in &columns {
            let cell = records.cell(column);
            let value: T = rows
                .numbers
                .read(cell)
                .map_err(|fault| form.bad_cell(&records, column, &fault))?;
            if reading == Reading::Numbers && WIDE.contains(&value.to_f64().abs()) {
                wide.extend(whole::<i128>(cell).map(|exact| (values.len(), exact)));
            }
            values.push(value);
        }
        for (texts, &column) in rows.texts.iter_mut().zip(&text_columns) {
            texts.push(records.text(column));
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
                    shortcut.read(text, &mut values, &mut rows),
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
    if let Some(line) = empty_row.filter(|_| records.takes_any_text) {
        notes.push(format!(
            "skipped line {line}, and any like it, as an empty row; with \"\" in a cell it is kept"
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
    let header = form.layout.header.map(|(_, names)| names);
    let selection = form.selection;
    Ok(Contents {
        names: header
            .as_ref()
            .map(|names| selection.columns().map(|column| &names[column]).collect()),
        labels: selection.labels.map(|_| rows.labels),
        corner: header
            .as_ref()
            .zip(selection.labels)
            .map_or(Vec::new(), |(names, column)| names[column].to_vec()),
        weights: selection.weights.map(|_| rows.weights),
        notes,
        values: Body {
            rows: rows.count,
            selection,
            header,
            values,
            wide,
            texts: rows.texts,
            numbers: NumberReader::new(options, form.sample.delimiter),
        },
    })
}
