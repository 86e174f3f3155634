//! Delimited text. The form is guessed from the first rows, and then every row is held to it.

mod layout;
mod number;
mod records;
mod sample;

use std::io::{BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

pub(super) use number::{NumberReader, is_number};
pub use records::{MAX_COLUMNS, MAX_LINE_BYTES};

use super::select::{Choices, Selection};
use super::{
    Column, Contents, Error, FileFloat, Matrix, Options, Result, Typed, Words, counted, quoted,
    refuse,
};
use layout::Layout;
use records::{Lines, Records};
use sample::{Head, Sample};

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
    contents.try_map(|((rows, width), numbers)| {
        let (shape, strides) = if options.transpose {
            ((width, rows), (1, width))
        } else {
            ((rows, width), (width, 1))
        };
        let column = |column: usize| {
            let cells = (0..shape.0).map(|row| &cells[row * strides.0 + column * strides.1]);
            Column::from_cells(cells, numbers.clone())
        };
        Ok(Typed::Columns((0..shape.1).map(column).collect()))
    })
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
    let Form {
        layout,
        selection,
        sample,
    } = &form;
    let lines = Lines {
        stream: Cursor::new(head.text).chain(lines.stream),
        number: head.skipped,
    };
    let mut records = Records::new(lines, sample.delimiter);

    let columns: Vec<usize> = selection.columns().collect();
    let mut numbers = NumberReader::new(options, sample.delimiter);
    let (mut rows, mut labels, mut weights) = (0, Words::default(), Vec::new());
    let (mut first_doubt, mut total) = (None, None);
    while records.advance()? {
        if records.line < layout.first_line {
            continue;
        }
        form.check_width(&records)?;
        for &column in &columns {
            take(records.cell(column), &mut numbers)
                .map_err(|fault| form.bad_cell(&records, column, fault))?;
        }
        if let Some(column) = selection.weights {
            weights.push(
                numbers
                    .read(records.cell(column))
                    .map_err(|fault| form.bad_cell(&records, column, fault))?,
            );
        }
        if let Some(column) = selection.labels {
            labels.push(records.cell(column));
        }
        first_doubt = first_doubt.or(numbers.doubt().map(|_| records.line));
        total = is_total(records.cell(selection.labels.unwrap_or(0))).then_some(records.line);
        rows += 1;
    }
    if let (Some(line), Some(cell)) = (first_doubt, numbers.doubt()) {
        refuse!(
            "line {line}: the comma in {} could mark decimals or thousands; pass --decimal , or save the numbers without thousands separators",
            quoted(cell)
        );
    }

    let mut notes = [&layout.notes[..], &selection.notes].concat();
    if selection.labels.is_some() && options.labels.is_none() {
        notes.push("took column 0 as row names, since the header leaves it unnamed; --labels and --columns settle it".into());
    }
    if let Some(line) = records
        .doubtful_comment
        .filter(|_| selection.labels == Some(0))
    {
        notes.push(format!(
            "skipped line {line} as a comment; if it is a row, put its name in quotes"
        ));
    }
    if let Some(line) = total {
        notes.push(format!("line {line} looks like a row of totals, and was read as data; a # before it leaves it out"));
    }
    Ok(Contents {
        values: ((rows, columns.len()), numbers),
        names: layout
            .header
            .as_ref()
            .map(|(_, names)| columns.iter().map(|&column| &names[column]).collect()),
        labels: selection.labels.map(|_| labels),
        weights: selection.weights.map(|_| weights),
        notes,
    })
}

fn is_total(label: &[u8]) -> bool {
    ["total", "totals", "grand total", "sum"]
        .iter()
        .any(|word| label.eq_ignore_ascii_case(word.as_bytes()))
}

/// Everything that was settled before the rows are read, and what to say of a row that breaks it.
struct Form {
    sample: Sample,
    layout: Layout,
    selection: Selection,
}

impl Form {
    fn guess(head: &Head, options: &Options) -> Result<Self> {
        let sample = Sample::guess(head, options)?;
        let layout = Layout::guess(head, &sample, options)?;
        let names = layout.header.as_ref().map(|(_, names)| names);
        let line = layout
            .header
            .as_ref()
            .map_or(layout.first_line, |&(line, _)| line);
        let choices = Choices {
            width: layout.width,
            names,
            implied_labels: layout.implied_labels,
        };
        let selection = choices
            .select(options)
            .map_err(|error| error.at(format_args!("line {line}")))?;
        Ok(Self {
            sample,
            layout,
            selection,
        })
    }

    fn check_width<R>(&self, row: &Records<R>) -> Result<()> {
        let (line, found, width) = (row.line, row.width(), self.layout.width);
        if found == width || (found > width && row.cells().skip(width).all(<[u8]>::is_empty)) {
            return Ok(());
        }
        let remedy = if line >= self.layout.sure_line {
            String::new()
        } else if found + 1 == width {
            format!(
                "; if it is a header over row names, pass --header; if a title, --skip {}",
                self.layout.sure_line - 1
            )
        } else {
            format!(
                "; if the table starts on line {}, pass --skip {}",
                self.layout.sure_line,
                self.layout.sure_line - 1
            )
        };
        refuse!(
            "line {line}, column {}: the row has {}, but the table has {}{remedy}",
            found.min(width),
            counted(found, "cell"),
            counted(width, "column"),
        )
    }

    #[cold]
    fn bad_cell<R>(&self, row: &Records<R>, column: usize, fault: String) -> Error {
        let name = self
            .layout
            .header
            .as_ref()
            .map(|(_, names)| format!(" ({})", quoted(&names[column])));
        let remedy = self.remedy(row, column).map(|remedy| format!("; {remedy}"));
        Error(format!(
            "line {}, column {column}{}: {fault}{}",
            row.line,
            name.unwrap_or_default(),
            remedy.unwrap_or_default()
        ))
    }

    fn remedy<R>(&self, row: &Records<R>, column: usize) -> Option<String> {
        let cell = row.cell(column);
        if number::has_thousands_marks(cell) {
            return Some("save the numbers without thousands separators".into());
        }
        if is_number(cell) {
            return None;
        }
        let mut data = self
            .sample
            .body()
            .filter(|data| data.line >= self.layout.first_line);
        let is_first_row = data
            .clone()
            .next()
            .is_some_and(|first| first.line == row.line);
        let has_numbers =
            data.any(|data| column < data.cells.len() && is_number(&data.cells[column]));
        let could_be_header = is_first_row && self.layout.header.is_none();
        Some(if cell.is_empty() && !has_numbers {
            "leave the column out with --columns".into()
        } else if cell.is_empty() {
            let header = if could_be_header && column == 0 {
                ", or pass --header if this line is one"
            } else {
                ""
            };
            format!("write NA for a missing value{header}")
        } else if !has_numbers && self.selection.labels.is_none() {
            format!(
                "pass --labels {column} if this column names the rows, or choose columns with --columns"
            )
        } else if !has_numbers {
            "choose the columns of numbers with --columns".into()
        } else if could_be_header {
            "if this line is the header, pass --header".into()
        } else if is_first_row && !row.cells().any(is_number) {
            format!(
                "if this line is the header or its units, pass --skip {}",
                row.line - 1
            )
        } else {
            return None;
        })
    }
}
