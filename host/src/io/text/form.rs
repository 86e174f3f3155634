//! Everything that is settled before the rows are read, and what to say of a row that breaks it.

use super::layout::Layout;
use super::number::is_number;
use super::records::Records;
use super::sample::{Head, Sample};
use crate::io::select::{Choices, Reading, Selection};
use crate::io::{Error, Options, Result, counted, quoted};

const NOT_DATA: &str = "if this line is not data, put a # before it";

pub(super) struct Form {
    pub sample: Sample,
    pub layout: Layout,
    pub selection: Selection,
}

impl Form {
    pub(super) fn guess(head: &Head, options: &Options, reading: Reading) -> Result<Self> {
        let sample = Sample::guess(head, options, reading)?;
        let layout = Layout::guess(head, &sample, options, reading)?;
        let header = layout.header.as_ref();
        let choices = Choices {
            width: layout.width,
            names: header.map(|(_, names)| names),
            row_names: &layout.row_names,
            blanks: &layout.blanks,
        };
        let line = header.map_or(layout.first_line, |&(line, _)| line);
        let mut selection = choices
            .select(options, reading)
            .map_err(|error| error.at(format_args!("line {line}")))?;
        selection.append(&options.appended);
        Ok(Self {
            sample,
            layout,
            selection,
        })
    }

    /// Whether the row is a title or the header. The guesses pass over rows of `""`, which can be data.
    pub(super) fn is_above_data<R>(&self, row: &Records<R>) -> bool {
        let is_empty_data = || {
            self.layout.header.is_none()
                && row.width() >= self.layout.width
                && row.cells().all(<[u8]>::is_empty)
        };
        row.line < self.layout.first_line && !is_empty_data()
    }

    /// Fails unless the row has the table's columns, and nothing outside them.
    pub(super) fn check_row<R>(&self, row: &Records<R>) -> Result<()> {
        let width = self.layout.width;
        if row.width() < width || row.cells().skip(width).any(|cell| !cell.is_empty()) {
            return Err(self.ragged(row));
        }
        let mut blanks = self.selection.blanks.iter();
        match blanks.find(|&&column| !row.cell(column).is_empty()) {
            Some(&column) => Err(Error(format!(
                "line {}, column {column}: {} is in a column that was empty so far; choose the \
                 columns with --columns",
                row.line,
                quoted(row.cell(column))
            ))),
            None => Ok(()),
        }
    }

    #[cold]
    fn ragged<R>(&self, row: &Records<R>) -> Error {
        let (line, found, width) = (row.line, row.width(), self.layout.width);
        let sure_line = self.layout.sure_line;
        let skip = sure_line.saturating_sub(1);
        let remedy = if line == skip && found + 1 == width && self.layout.header.is_none() {
            format!("; if it is a header over row names, pass --header; if a title, --skip {skip}")
        } else if line < sure_line && self.layout.header.is_none() {
            format!("; if the table starts on line {sure_line}, pass --skip {skip}")
        } else if !row.cells().all(is_number) && 2 * found <= width {
            format!("; {NOT_DATA}")
        } else {
            String::new()
        };
        Error(format!(
            "line {line}, column {}: the row has {}, but the table has {}{remedy}",
            found.min(width),
            counted(found, "cell"),
            counted(width, "column"),
        ))
    }

    #[cold]
    pub(super) fn bad_cell<R>(&self, row: &Records<R>, column: usize, fault: &str) -> Error {
        let header = self.layout.header.as_ref();
        let name = header.map(|(_, names)| format!(" ({})", quoted(&names[column])));
        let remedy = self.remedy(row, column).map(|remedy| format!("; {remedy}"));
        Error(format!(
            "line {}, column {column}{}: {fault}{}",
            row.line,
            name.unwrap_or_default(),
            remedy.unwrap_or_default()
        ))
    }

    fn remedy<R>(&self, row: &Records<R>, column: usize) -> Option<String> {
        let (line, cell) = (row.line, row.cell(column));
        if is_number(cell) {
            return None;
        }
        let data = self.sample.body();
        let data = data.filter(|data| data.line >= self.layout.first_line);
        let is_first_row = data.clone().next().is_some_and(|first| first.line == line);
        let could_be_header = is_first_row && self.layout.header.is_none();
        let cells = data.filter(|data| column < data.cells.len());
        let cells = cells.map(|data| &data.cells[column]);
        let numbers = cells.clone().filter(|cell| is_number(cell)).count();
        let words = cells.filter(|cell| !cell.is_empty()).count() - numbers;

        Some(if cell.is_empty() && numbers == 0 {
            "leave the column out with --columns".into()
        } else if cell.is_empty() && could_be_header && column == 0 {
            "write NA for a missing value, or pass --header if this line is one".into()
        } else if cell.is_empty() {
            "write NA for a missing value".into()
        } else if words > numbers && is_decorated_number(cell) {
            "write the numbers without units or other signs, or leave the column out with \
             --columns or --labels"
                .into()
        } else if words > numbers
            && self.selection.labels.is_none()
            && self.selection.reading == Reading::Numbers
        {
            format!(
                "pass --labels {column} if this column names the rows, add it to --by if it groups them, or choose \
                 columns with --columns"
            )
        } else if words > numbers && self.selection.labels.is_none() {
            format!(
                "pass --labels {column} if this column names the rows, or choose columns with \
                 --columns"
            )
        } else if words > numbers {
            "choose the columns of numbers with --columns".into()
        } else if could_be_header {
            format!("if this line is the header, pass --header; if a title, --skip {line}")
        } else if is_first_row && !row.cells().any(is_number) {
            let skip = line - 1;
            format!(
                "if this line holds units, put a # before it; if the header, pass --skip {skip}"
            )
        } else if super::is_total(cell) || !row.cells().any(is_number) && row.width() > 1 {
            NOT_DATA.into()
        } else {
            return None;
        })
    }
}

/// Whether the cell is like `5 kg`, `$5` or `(5)`.
fn is_decorated_number(cell: &[u8]) -> bool {
    let first = cell.iter().find(|byte| byte.is_ascii_alphanumeric());
    first.is_some_and(u8::is_ascii_digit)
}
