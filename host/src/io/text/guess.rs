//! Where the table starts: which lines are a title, and which is the header.

use super::number::{is_number, is_whole, starts_like_a_number};
use super::records::SPACES;
use super::sample::{Row, Sample};
use crate::io::select::{Choices, Reading, is_named};
use crate::io::{Options, Result, refuse};

/// What the sample and the options say about each row.
pub(super) struct Guess<'a> {
    sample: &'a Sample,
    options: &'a Options,
    /// Whether rows of data may have no number.
    is_text: bool,
    /// The number of columns that the data fills.
    pub width: usize,
    /// The columns that must hold numbers, as far as is known without a header.
    selected: Vec<usize>,
    /// The index of the first row with as many numbers as most have, or the number of rows.
    pub sure: usize,
}

impl<'a> Guess<'a> {
    pub(super) fn new(sample: &'a Sample, options: &'a Options, reading: Reading) -> Self {
        let is_text = reading == Reading::Text;
        let with_numbers = sample.body().filter(|row| row.numbers > 0);
        let filled = |row: &Row| row.filled;
        let width = with_numbers
            .map(filled)
            .max()
            .filter(|_| !is_text)
            .or(sample.body().map(filled).max())
            .unwrap_or(0);
        let selected = match Choices::numbered(width).select(options, reading) {
            Ok(selection) => selection.columns().chain(selection.weights).collect(),
            Err(_) => (0..width).collect(),
        };
        let mut guess = Self {
            sample,
            options,
            is_text,
            width,
            selected,
            sure: 0,
        };
        let mut counts: Vec<usize> = sample
            .body()
            .filter(|row| guess.is_data(row))
            .map(|row| row.numbers)
            .collect();
        counts.sort_unstable();
        let usual = counts.get(counts.len() / 2).copied().unwrap_or(0);
        let is_sure = |row: &Row| guess.fits(row) && guess.is_data(row) && row.numbers >= usual;
        guess.sure = sample
            .rows
            .iter()
            .position(is_sure)
            .unwrap_or(sample.rows.len());
        guess
    }

    /// The index of the table's first row, and whether that row is a header.
    pub(super) fn start(&self) -> Result<(usize, bool)> {
        let rows = &self.sample.rows;
        let header = if self.options.header == Some(false) {
            None
        } else {
            self.header()
        };
        let ends_title = |(index, row): (usize, &Row)| match header {
            _ if self.options.skip.is_some() => true,
            // A lone number above a header, such as a year, is a title too.
            Some(header) => index == header || row.numbers >= row.filled.max(self.width.min(2)),
            None => index == self.sure || !self.is_title(index),
        };
        let start = rows.iter().enumerate().position(ends_title).unwrap_or(0);
        let row = &rows[start];
        if let Some(has_header) = self.options.header {
            return Ok((start, has_header));
        }
        let is_words = !self.is_data(row);
        if header.is_none()
            && is_words
            && row.cells.len() + 1 == self.width
            && self.fits_row_names(start)
        {
            let line = row.line;
            refuse!(
                "line {line}: one cell short of the rows below; pass --header if it is a header \
                 and column 0 names the rows, or --skip {line} if it is a title"
            );
        }
        Ok((start, header == Some(start) || (is_words && self.fits(row))))
    }

    fn header(&self) -> Option<usize> {
        let rows = &self.sample.rows;
        let through_sure = &rows[..rows.len().min(self.sure + 1)];
        let can_name = |row: &Row| self.fits(row) || row.cells.len() + 1 == self.width;
        if let Some(named) = through_sure
            .iter()
            .position(|row| can_name(row) && self.is_asked_for(row))
        {
            return Some(named);
        }
        let is_full = |index: usize| {
            rows[index]
                .cells
                .iter()
                .take(self.width)
                .skip(1)
                .all(|cell| !cell.is_empty())
        };
        let is_words = |index: usize| {
            let row = &rows[index];
            self.fits(row) && !self.is_data(row) && row.filled >= self.width.min(2)
        };
        if self.sure == rows.len() {
            return (0..rows.len()).find(|&index| is_words(index));
        }
        if self.is_text {
            // Rows whose numbers are missing can stand between the header and the first that is sure.
            let is_title = |index: usize| {
                let is_prose = self.sample.delimiter == SPACES
                    && self.is_prose_above(&rows[index], &rows[index + 1]);
                index + 1 < self.sure
                    && is_words(index + 1)
                    && is_full(index + 1)
                    && (self.stands_apart(index) || !is_full(index) || is_prose)
            };
            if let Some(header) = (0..self.sure).find(|&index| is_words(index) && !is_title(index))
            {
                return Some(header);
            }
        }
        let Some(mut header) =
            (0..self.sure).rfind(|&index| is_words(index) || self.is_r_header(index))
        else {
            return (0..through_sure.len()).find(|&index| self.is_pandas_header(index));
        };
        // Of two rows of words the lower may be bad data, so the upper is skipped only as prose.
        while header > 0
            && is_words(header - 1)
            && is_full(header - 1)
            && !self.stands_apart(header - 1)
            && !self.is_prose_above(&rows[header - 1], &rows[header])
        {
            header -= 1;
        }
        Some(header)
    }

    pub(super) fn fits(&self, row: &Row) -> bool {
        row.cells.len() >= self.width && row.filled <= self.sample.width
    }

    /// Whether a selected cell is a number, or the row is one of numbers with a typo in it.
    fn is_data(&self, row: &Row) -> bool {
        if row.cells.len() < self.width {
            return row.numbers > 0;
        }
        let mut cells = self.selected.iter().map(|&column| &row.cells[column]);
        cells.clone().any(is_number)
            || (self.is_text && row.numbers > 0 && cells.clone().all(<[u8]>::is_empty))
            || (cells.all(starts_like_a_number) && (row.numbers > 0 || self.selected.len() == 1))
    }

    /// Whether the row has a name that an option mentions.
    pub(super) fn is_asked_for(&self, row: &Row) -> bool {
        let Options {
            columns,
            by,
            labels,
            weights,
            mentioned,
            ..
        } = self.options;
        let is_position = |item: &str| item.parse().is_ok_and(|column: usize| column < self.width);
        let mut names = columns
            .iter()
            .chain(by)
            .chain(labels)
            .chain(weights)
            .chain(mentioned)
            .filter(|item| !is_position(item));
        // A number could be one of the values, unless the row has words too.
        row.numbers < row.filled
            && names.any(|name| row.cells.iter().any(|cell| is_named(cell, name)))
    }

    /// R leaves the column of row names out of the header.
    fn is_r_header(&self, index: usize) -> bool {
        let row = &self.sample.rows[index];
        row.cells.len() + 1 == self.width
            && row.numbers == 0
            && !self.stands_apart(index)
            && (self.has_row_names(index)
                || self.options.labels.is_some()
                || (row.filled > 1 && !self.has_spaces(row) && self.fits_row_names(index))
                || self.sample.rows[index + 1].has_quoted_name)
    }

    /// pandas leaves the corner empty, even when the names beside it are numbers.
    fn is_pandas_header(&self, index: usize) -> bool {
        let row = &self.sample.rows[index];
        let names_count_up = || self.width > 2 && counts_from(0, row.cells.iter().skip(1));
        self.fits(row) && row.cells[0].is_empty() && (self.has_row_names(index) || names_count_up())
    }

    /// Column 0 of the rows below row `index`.
    fn first_cells(&self, index: usize) -> impl Iterator<Item = &[u8]> + Clone {
        self.sample.rows[index + 1..]
            .iter()
            .map(|row| &row.cells[0])
    }

    /// Whether column 0 below row `index` is words, or counts the rows.
    fn has_row_names(&self, index: usize) -> bool {
        let cells = self.first_cells(index);
        let (rows, words) = (
            cells.clone().count(),
            cells
                .clone()
                .filter(|cell| !cell.is_empty() && !is_number(cell)),
        );
        2 * words.count() > rows
            || (rows > 1 && (counts_from(0, cells.clone()) || counts_from(1, cells)))
    }

    /// Whether column 0 below row `index` could be what is left of numbered rows.
    fn fits_row_names(&self, index: usize) -> bool {
        let mut seen = std::collections::HashSet::new();
        self.first_cells(index)
            .all(|cell| is_whole(cell) && seen.insert(cell))
    }

    /// Whether a row above a table without a header is safe to skip.
    fn is_title(&self, index: usize) -> bool {
        let row = &self.sample.rows[index];
        if 2 * row.numbers >= row.filled
            || (self.is_text
                && self.options.header == Some(false)
                && self.fits(row)
                && !self.stands_apart(index))
            || (self.fits(row) && (self.is_data(row) || row.filled >= self.width.min(2)))
        {
            return false;
        }
        let could_be_r = row.cells.len() + 1 == self.width && self.fits_row_names(index);
        row.filled == 1 || self.stands_apart(index) || (self.has_spaces(row) && !could_be_r)
    }

    /// Whether an empty line or a comment follows row `index`.
    fn stands_apart(&self, index: usize) -> bool {
        matches!(&self.sample.rows[index..], [row, next, ..] if next.line > row.line + 1)
    }

    fn has_spaces(&self, row: &Row) -> bool {
        (self.sample.delimiter == SPACES && row.filled > 1)
            || row.cells.iter().any(|cell| cell.contains(&b' '))
    }

    fn is_prose_above(&self, upper: &Row, lower: &Row) -> bool {
        let length = |row: &Row| row.cells.iter().map(<[u8]>::len).sum::<usize>();
        let is_name = |cell: &[u8]| {
            cell.is_empty() || String::from_utf8_lossy(cell).starts_with(char::is_alphabetic)
        };
        self.has_spaces(upper) && length(upper) > length(lower) && lower.cells.iter().all(is_name)
    }

    pub(super) fn title_note(&self, first: u64, last: u64, has_header: bool) -> String {
        let lines = if first == last {
            format!("line {first}")
        } else {
            format!("lines {first} to {last}")
        };
        let could_be_one_column = !has_header
            && (self.sample.delimiter, self.width) == (b',', 2)
            && self.sample.body().all(|row| is_whole(&row.cells[1]));
        let remedy = if could_be_one_column {
            "pass --decimal , if it heads one column with decimal commas"
        } else {
            "--skip sets the number of lines above the table"
        };
        format!("skipped {lines} as a title; {remedy}")
    }
}

pub(super) fn counts_from<'a>(first: usize, cells: impl Iterator<Item = &'a [u8]>) -> bool {
    cells
        .zip(first..)
        .all(|(cell, number)| cell == itoa::Buffer::new().format(number).as_bytes())
}
