//! Everything that is settled before the rows are read, and what to say of a row that breaks it.

use std::collections::HashSet;

use super::comments::Mark;
use super::layout::Layout;
use super::number::{is_number, is_word};
use super::profile::Profile;
use super::records::Record;
use super::sample::{Head, Row, Sample};
use crate::select::{Choices, Reading, Selection};
use crate::{Error, Options, Result, counted, quoted};

pub(super) struct Form {
    pub sample: Sample,
    /// That of most rows, and that of every row of data.
    usual: Profile,
    pub profile: Profile,
    pub layout: Layout,
    pub selection: Selection,
    /// The columns of words that were taken out of the selection.
    pub left_out: Vec<usize>,
}

impl Form {
    pub(super) fn guess(head: &Head, options: &Options, reading: Reading) -> Result<Self> {
        let mut sample = Sample::guess(head, options, reading)?;
        let mut usual = Profile::of(&sample, reading);
        // A marked line that fits is a row, unless a title or the header follows it.
        let Sample { rows, doubtful, .. } = &mut sample;
        doubtful.retain(|row| {
            usual.fits(row)
                && rows
                    .iter()
                    .find(|next| next.line > row.line)
                    .is_none_or(|next| usual.fits(next))
        });
        if !doubtful.is_empty() {
            rows.append(doubtful);
            rows.sort_by_key(|row| row.line);
            usual = Profile::of(&sample, reading);
        }
        let layout = Layout::guess(head, &sample, &usual, options, reading)?;
        let header = layout.header.as_ref();
        let choices = Choices {
            names: header.map(|(_, names)| names),
            row_names: &layout.row_names,
            identifiers: &layout.identifiers,
            blanks: &layout.blanks,
            ..Choices::numbered(layout.width)
        };
        let line = header.map_or(layout.first_line, |&(line, _)| line);
        let mut selection = choices
            .select(options, reading)
            .map_err(|error| error.at(format_args!("line {line}")))?;
        let data = layout.data(&sample);
        let has_words = |column: &usize| {
            let mut cells = data.iter().filter_map(|row| row.cells.iter().nth(*column));
            usual.is_numeric.get(*column) == Some(&false) && cells.any(is_word)
        };
        // Words that a formula names are no coordinates.
        if options.columns.is_empty() {
            let named = options
                .mentioned
                .iter()
                .flat_map(|name| choices.named(name));
            selection.remove(&Vec::from_iter(named.filter(has_words)));
        }
        selection.append(&options.appended);
        let appended = options.appended.iter().copied();
        selection.worded = appended
            .filter(|it| options.compared.contains(it) || has_words(it))
            .collect();
        let profile = usual.of_data(data, layout.width);
        let is_left_out = |&column: &usize| selection.leaves_out_words && is_text(data, column);
        let mut left_out = Vec::from_iter(selection.columns().filter(is_left_out));
        // With nothing else to reduce, the first word is refused.
        if !selection.is_keyed && left_out.len() == selection.columns().count() {
            left_out.clear();
        }
        selection.remove(&left_out);
        Ok(Self {
            sample,
            usual,
            profile,
            layout,
            selection,
            left_out,
        })
    }

    /// Whether a marked line among the rows is a row too.
    pub(super) fn takes(&self, record: &Record, mark: Mark) -> bool {
        let row = Row::of(record);
        // A spreadsheet pads a comment to the table's width.
        let is_padded = mark == Mark::Spaced && row.filled < self.layout.width.min(2);
        let mut needed = self.selection.numbers().filter(|column| {
            !self.selection.leaves_out_words && !self.selection.worded.contains(column)
        });
        self.profile.fits(&row) && !is_padded && !needed.any(|column| is_word(record.cell(column)))
    }

    /// Fails unless the row has the table's columns, and nothing outside them.
    pub(super) fn check_row(&self, row: &Record) -> Result<()> {
        let (line, found, width) = (row.line, row.width(), self.layout.width);
        if found < width || row.cells().skip(width).any(|cell| !cell.is_empty()) {
            return Err(Error(format!(
                "line {line}, column {}: the row has {}, but the table has {}{}",
                found.min(width),
                counted(found, "cell"),
                counted(width, "column"),
                self.how_to_skip(row),
            )));
        }
        let mut blanks = self.selection.blanks.iter();
        match blanks.find(|&&column| !row.cell(column).is_empty()) {
            Some(&column) => Err(Error(format!(
                "line {line}, column {column}: {} is in a column that was empty so far; choose the \
                 columns with --columns",
                quoted(row.cell(column))
            ))),
            None => Ok(()),
        }
    }

    #[cold]
    pub(super) fn bad_cell(&self, row: &Record, column: usize, fault: &str) -> Error {
        let (header, cell) = (self.layout.header.as_ref(), row.cell(column));
        let name = header.map(|(_, names)| format!(" ({})", quoted(&names[column])));
        let first = cell.iter().find(|byte| byte.is_ascii_alphanumeric());
        let remedy = if is_number(cell) {
            String::new()
        } else if self.usual.is_numeric.get(column) == Some(&true) {
            self.how_to_skip(row)
        } else if first.is_some_and(u8::is_ascii_digit) {
            "; write the numbers without units or other signs, or leave the column out with --columns".into()
        } else if self.selection.labels.is_none() {
            format!(
                "; pass --labels {column} if this column names the rows, or choose columns with --columns"
            )
        } else {
            "; choose the columns of numbers with --columns".into()
        };
        let (line, name) = (row.line, name.unwrap_or_default());
        Error(format!(
            "line {line}, column {column}{name}: {fault}{remedy}"
        ))
    }

    /// Advice on leaving out a line that breaks the form. There is none if it would lose what could be data.
    #[cold]
    fn how_to_skip(&self, row: &Record) -> String {
        let Layout {
            sure_line, header, ..
        } = &self.layout;
        let is_above = row.line < *sure_line && header.is_none();
        let mut above = self
            .sample
            .rows
            .iter()
            .take_while(|row| is_above && row.line < *sure_line);
        if self.usual.nearly_fits(&Row::of(row)) || above.any(|row| self.usual.nearly_fits(row)) {
            String::new()
        } else if is_above {
            format!(
                "; if the table starts on line {sure_line}, pass --skip {}",
                sure_line - 1
            )
        } else if self.usual.width > 1 && !row.cells().flatten().any(u8::is_ascii_digit) {
            "; if this line is not data, put a # before it".into()
        } else {
            String::new()
        }
    }
}

/// Whether the column has several distinct words, and more of them than numbers. A name can be a number, such as
/// `1917`, whereas a column of numbers has few typos, and repeats its sign for a gap.
fn is_text(data: &[Row], column: usize) -> bool {
    let rows = data.iter().filter(|row| column < row.cells.len());
    let cells = rows.map(|row| &row.cells[column]);
    let words: HashSet<_> = cells.clone().filter(|cell| is_word(cell)).collect();
    words.len() > cells.filter(|cell| is_number(cell)).count().max(1)
}
