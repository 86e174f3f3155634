//! Where the table starts. Above the first row that is surely data, the header is the first row of
//! names that no lower one overrules, and the lines above it are a title.

use super::number::{is_missing, is_number, is_whole, is_word, starts_like_a_number};
use super::profile::Profile;
use super::records::SPACES;
use super::sample::{Row, Sample};
use crate::select::{Choices, Reading, is_named};
use crate::{Options, Result, counted, refuse};

/// What the sample and the options say about each row.
pub(super) struct Guess<'a> {
    rows: &'a [Row],
    delimiter: u8,
    profile: &'a Profile,
    options: &'a Options,
    reading: Reading,
    /// The columns that are read, as far as is known without a header.
    selected: Vec<usize>,
    /// The index of the first row with as many numbers as most have, or the number of rows.
    pub sure: usize,
}

impl<'a> Guess<'a> {
    pub(super) fn new(
        sample: &'a Sample,
        profile: &'a Profile,
        options: &'a Options,
        reading: Reading,
    ) -> Self {
        let mut selected: Vec<_> = match Choices::numbered(profile.width).select(options, reading) {
            Ok(selection) => selection.columns().chain(selection.weights).collect(),
            Err(_) => (0..profile.width).collect(),
        };
        if reading.leaves_out_words(options) && profile.has_numbers() {
            selected.retain(|&column| profile.is_numeric[column]);
        }
        let (rows, delimiter, sure) = (&sample.rows[..], sample.delimiter, sample.rows.len());
        let guess = Self {
            rows,
            delimiter,
            profile,
            options,
            reading,
            selected,
            sure,
        };
        let data = sample
            .body()
            .filter(|row| row.numbers > 0 && guess.is_data(row));
        let mut counts = Vec::from_iter(data.map(|row| row.numbers));
        counts.sort_unstable();
        let usual = counts.get(counts.len() / 2).copied().unwrap_or(0);
        let is_sure =
            |row: &Row| profile.has_width(row) && guess.is_data(row) && row.numbers >= usual;
        let sure = rows.iter().position(is_sure).unwrap_or(sure);
        Self { sure, ..guess }
    }

    /// The index of the table's first row, and whether that row is a header.
    pub(super) fn start(&self) -> Result<(usize, bool)> {
        let Self {
            options, profile, ..
        } = self;
        let header = self.header().filter(|_| options.header != Some(false));
        let ends_title = |(index, row): (usize, &Row)| match header {
            _ if options.skip.is_some() => true,
            // A lone number above a header, such as a year, is a title too.
            Some(header) => index == header || row.numbers >= row.filled.max(profile.width.min(2)),
            None => index == self.sure || !self.is_title(index),
        };
        let start = self
            .rows
            .iter()
            .enumerate()
            .position(ends_title)
            .unwrap_or(0);
        let row = &self.rows[start];
        let is_header = header == Some(start) || (profile.has_width(row) && !self.is_data(row));
        let has_header = options.header.unwrap_or(is_header);
        if has_header && row.cells.len() < profile.width {
            self.check_short_header(start)?;
        }
        Ok((start, has_header))
    }

    fn header(&self) -> Option<usize> {
        let (rows, profile) = (self.rows, self.profile);
        let mut through_sure = 0..rows.len().min(self.sure + 1);
        let asked_for = through_sure.clone().find(|&index| {
            let row = &rows[index];
            (profile.has_width(row) || row.cells.len() + 1 == profile.width)
                && self.is_asked_for(row)
        });
        // A name over each value, but for the corner.
        let is_full = |index: usize| {
            let values = rows
                .get(self.sure)
                .into_iter()
                .flat_map(|row| row.cells.iter());
            let mut cells = rows[index].cells.iter().zip(values).skip(1);
            cells.all(|(name, value)| !name.is_empty() || value.is_empty())
        };
        let can_overrule = |&index: &usize| {
            let is_short = || index + 1 == self.sure && self.is_short_header(index);
            profile.has_numbers() && (self.is_names(index) || is_short()) && is_full(index)
        };
        let lowest = (0..self.sure).rfind(can_overrule);
        // A lower row of words may be data, so it wins only if the upper one looks like a title.
        let is_overruled = |index: usize| {
            let next = Some(index + 1).filter(|next| *next < self.sure && can_overrule(next));
            let lower = if self.reading == Reading::Text {
                next
            } else {
                lowest
            };
            lower.is_some_and(|lower| {
                let is_apart = || (index..lower).any(|index| self.stands_apart(index));
                lower > index
                    && (!is_full(index) || is_apart() || self.is_prose_above(index, lower))
            })
        };
        let is_header = |&index: &usize| self.is_names(index) && !is_overruled(index);
        asked_for
            .or_else(|| (0..self.sure).find(is_header))
            .or_else(|| (0..self.sure).rfind(|&index| self.is_short_header(index)))
            .or_else(|| through_sure.find(|&index| self.is_pandas_header(index)))
    }

    /// Whether the row fits a table of numbers, or a cell that is read is a number or has a typo in one.
    fn is_data(&self, row: &Row) -> bool {
        if row.cells.len() < self.profile.width {
            return row.numbers > 0;
        }
        let cells = self.selected.iter().map(|&column| &row.cells[column]);
        let mut present = cells.clone().filter(|cell| !is_missing(cell));
        (self.profile.has_numbers() && self.profile.fits(row))
            || present.clone().any(is_number)
            || (cells.clone().any(|cell| !cell.is_empty())
                && (row.numbers > 0 || present.clone().count() <= 1)
                && present.all(starts_like_a_number))
    }

    fn is_names(&self, index: usize) -> bool {
        let (row, profile) = (&self.rows[index], self.profile);
        profile.has_width(row) && !self.is_data(row) && row.filled >= profile.width.min(2)
    }

    /// Whether the row has a name that an option mentions.
    pub(super) fn is_asked_for(&self, row: &Row) -> bool {
        let is_position = |item: &str| {
            item.parse()
                .is_ok_and(|column: usize| column < self.profile.width)
        };
        let mut names = self.options.names().filter(|item| !is_position(item));
        // A number could be one of the values, unless the row has words too.
        row.numbers < row.filled
            && names.any(|name| row.cells.iter().any(|cell| is_named(cell, name)))
    }

    /// R leaves the column of row names out of the header, and commas in numbers add cells to the rows.
    fn is_short_header(&self, index: usize) -> bool {
        let (row, width) = (&self.rows[index], self.profile.width);
        let mut seen = std::collections::HashSet::new();
        let is_numbered = |cell| is_whole(cell) && seen.insert(cell);
        let is_one_short = row.cells.len() + 1 == width && !self.stands_apart(index);
        let is_list = row.cells.len() < width && row.filled > 1 && !row.is_spaced;
        row.numbers == 0
            && self.sure < self.rows.len()
            && ((is_one_short || is_list) && self.has_split_numbers(index)
                || is_one_short && self.has_row_names(index)
                || is_one_short && row.filled > 1 && self.first_cells(index).all(is_numbered))
    }

    /// Refuses a short header, unless only row names can explain it.
    fn check_short_header(&self, index: usize) -> Result<()> {
        let (row, options) = (&self.rows[index], self.options);
        let (line, lacking) = (
            row.line,
            counted(self.profile.width - row.cells.len(), "cell"),
        );
        let is_said = options.header.is_some() || self.is_asked_for(row);
        let remedy = if options.labels.as_deref() != Some("0") && self.has_split_numbers(index) {
            "if column 0 holds row names, pass --labels 0; if there are commas in numbers, put those in \
             quotes, or for one column with decimal commas pass --decimal ,"
        } else if !is_said && self.has_spaces(row) && !self.has_row_names(index) {
            "pass --header if it is a header and column 0 names the rows"
        } else {
            return Ok(());
        };
        refuse!(
            "line {line}: {lacking} short of the rows below; {remedy}; if it is a title, pass --skip {line}"
        )
    }

    /// Whether each row of the table's width below row `index` has two cells that a comma joins into a
    /// number, which may have a currency before it or a unit after it.
    fn has_split_numbers(&self, index: usize) -> bool {
        let is_joined = |(left, right): (&[u8], &[u8])| {
            let joined = String::from_utf8_lossy(&[left, right].join(&b',')).into_owned();
            let bare = joined
                .trim_start_matches(|sign: char| !sign.is_alphanumeric() && !".,".contains(sign));
            is_number(
                bare.trim_end_matches(|sign: char| !sign.is_numeric() && sign != ',')
                    .as_bytes(),
            )
        };
        let pairs = |row: &'a Row| row.cells.iter().zip(row.cells.iter().skip(1));
        let mut below = self.rows[index + 1..]
            .iter()
            .filter(|row| self.profile.has_width(row));
        self.delimiter == b','
            && below.all(|row| pairs(row).skip(row.has_quoted_name.into()).any(is_joined))
    }

    /// pandas leaves the corner empty, even when the names beside it are numbers.
    fn is_pandas_header(&self, index: usize) -> bool {
        let row = &self.rows[index];
        let names_count_up = || self.profile.width > 2 && counts_from(0, row.cells.iter().skip(1));
        self.profile.has_width(row)
            && row.cells[0].is_empty()
            && (self.are_row_names(index) || names_count_up())
    }

    /// Column 0 of the rows below row `index`.
    fn first_cells(&self, index: usize) -> impl Iterator<Item = &'a [u8]> + Clone {
        self.rows[index + 1..].iter().map(|row| &row.cells[0])
    }

    /// Whether column 0 below row `index` is words, or counts the rows.
    fn are_row_names(&self, index: usize) -> bool {
        let cells = self.first_cells(index);
        let words = cells.clone().filter(|cell| is_word(cell));
        let rows = cells.clone().count();
        2 * words.count() > rows || (rows > 1 && counts_rows(cells))
    }

    /// Whether the cells, their quotes or an option show that the rows below row `index` have names.
    fn has_row_names(&self, index: usize) -> bool {
        self.are_row_names(index)
            || self.options.labels.is_some()
            || self
                .rows
                .get(index + 1)
                .is_some_and(|row| row.has_quoted_name)
    }

    /// Whether a row above a table without a header is safe to skip.
    fn is_title(&self, index: usize) -> bool {
        let (row, is_apart) = (&self.rows[index], self.stands_apart(index));
        if self.profile.has_width(row) {
            row.numbers == 0
                && row.filled < self.profile.width.min(2)
                && (is_apart || !self.profile.fits(row))
        } else {
            2 * row.numbers < row.filled && (row.filled == 1 || is_apart || self.has_spaces(row))
        }
    }

    /// Whether an empty line or a comment follows row `index`.
    fn stands_apart(&self, index: usize) -> bool {
        matches!(&self.rows[index..], [row, next, ..] if next.line > row.line + 1)
    }

    fn has_spaces(&self, row: &Row) -> bool {
        (self.delimiter == SPACES && row.filled > 1)
            || row.cells.iter().any(|cell| cell.contains(&b' '))
    }

    /// Whether the upper row is a sentence that has as many pieces as the table has columns.
    fn is_prose_above(&self, upper: usize, lower: usize) -> bool {
        let (upper, lower) = (&self.rows[upper], &self.rows[lower]);
        let length = |row: &Row| row.cells.iter().map(<[u8]>::len).sum::<usize>();
        let is_name = |cell: &[u8]| {
            cell.is_empty() || String::from_utf8_lossy(cell).starts_with(char::is_alphabetic)
        };
        (self.delimiter == SPACES
            || upper.cells.len() == 1
            || (upper.is_spaced && !lower.is_spaced))
            && self.has_spaces(upper)
            && length(upper) > length(lower)
            && lower.cells.iter().all(is_name)
    }
}

pub(super) fn counts_from<'a>(first: usize, cells: impl Iterator<Item = &'a [u8]>) -> bool {
    cells
        .zip(first..)
        .all(|(cell, number)| cell == itoa::Buffer::new().format(number).as_bytes())
}

pub(super) fn counts_rows<'a>(cells: impl Iterator<Item = &'a [u8]> + Clone) -> bool {
    counts_from(0, cells.clone()) || counts_from(1, cells)
}
