//! Columns that have a type each, and the types that text can take without losing anything.

use std::borrow::Cow;
use std::str::FromStr;

use super::text::{NumberReader, is_missing, is_number, is_word};
use super::{Cell, ColumnType, quoted};

/// A list of texts in one allocation. They keep their bytes, whatever the file's code page.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Words {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Words {
    /// The number of texts.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are no texts.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// Every text, in order.
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> + Clone {
        (0..self.len()).map(|index| &self[index])
    }

    /// The first text that is neither a number nor a sign for a missing one.
    pub fn first_word(&self) -> Option<&[u8]> {
        self.iter().find(|cell| is_word(cell))
    }

    /// Whether any text is a number.
    pub fn has_numbers(&self) -> bool {
        self.iter().any(|cell| is_number(cell) && !is_missing(cell))
    }

    pub(super) fn push(&mut self, word: &[u8]) {
        self.bytes.extend_from_slice(word);
        self.ends.push(self.bytes.len());
    }

    pub(super) fn append(&mut self, more: &Self) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(&more.bytes);
        self.ends.extend(more.ends.iter().map(|end| start + end));
    }
}

impl std::ops::Index<usize> for Words {
    type Output = [u8];

    fn index(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.bytes[start..self.ends[index]]
    }
}

impl<W: AsRef<[u8]>> FromIterator<W> for Words {
    fn from_iter<I: IntoIterator<Item = W>>(words: I) -> Self {
        let mut all = Self::default();
        words.into_iter().for_each(|word| all.push(word.as_ref()));
        all
    }
}

/// A column of text, Parquet or Arrow.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Column {
    /// Among numbers, a cell that is not present is zero here, or NaN if it is a missing float.
    pub values: Values,
    /// What each cell is, if not all are present. Words of text all are.
    pub presence: Option<Vec<Presence>>,
    /// The cells, if they are numbers and some have other digits than we would write, such as `3.10`.
    pub(super) spellings: Option<Words>,
    /// The type that its file gave it, unless that is text. A date or a decimal is an integer among the values.
    pub(super) origin: Option<ColumnType>,
}

/// What a cell holds, in the order in which they sort.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Presence {
    /// No text.
    Empty,
    /// A number.
    Present,
    /// `NA` or the like.
    Missing,
    /// A null of Parquet or Arrow, which differs from NaN and from an empty word.
    Null,
}

/// Cells in the first of these types that loses nothing.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// Whole numbers.
    I64(Vec<i64>),
    /// Whole numbers, some of them 2^63 or more.
    U64(Vec<u64>),
    /// The digits of decimals, which no text is read as.
    I128(Vec<i128>),
    /// Numbers, none with a leading zero or more digits than an f64 keeps.
    F64(Vec<f64>),
    /// Anything else.
    Words(Words),
}

impl Default for Values {
    fn default() -> Self {
        Self::I64(Vec::new())
    }
}

impl Column {
    pub(super) fn len(&self) -> usize {
        match &self.values {
            Values::I64(values) => values.len(),
            Values::U64(values) => values.len(),
            Values::I128(values) => values.len(),
            Values::F64(values) => values.len(),
            Values::Words(words) => words.len(),
        }
    }

    pub(super) fn presence(&self, row: usize) -> Presence {
        self.presence
            .as_ref()
            .map_or(Presence::Present, |presence| presence[row])
    }

    pub(super) fn has_spellings(&self) -> bool {
        self.spellings.is_some() && self.origin.is_none()
    }

    pub(super) fn cell(&self, row: usize) -> Cell<'_> {
        match (self.presence(row), &self.origin) {
            (Presence::Empty | Presence::Null, _) => Cell::Word(b""),
            (Presence::Missing, _) => f64::NAN.into(),
            (Presence::Present, None) => self.value(row),
            (Presence::Present, Some(origin)) => {
                origin.meaning(self.value(row), self.spellings.as_ref().map(|it| &it[row]))
            }
        }
    }

    pub(super) fn column_type(&self) -> ColumnType {
        self.origin.clone().unwrap_or_else(|| match self.values {
            Values::I64(_) | Values::I128(_) => ColumnType::of::<i64>(),
            Values::U64(_) => ColumnType::of::<u64>(),
            Values::F64(_) => ColumnType::of::<f64>(),
            Values::Words(_) => ColumnType::WORDS,
        })
    }

    pub(super) fn stored(&self, row: usize) -> Cell<'_> {
        match self.value(row) {
            _ if self.presence(row) != Presence::Present => Cell::Missing,
            Cell::Word([]) if self.origin.is_none() => Cell::Missing,
            value => value,
        }
    }

    fn value(&self, row: usize) -> Cell<'_> {
        match &self.values {
            Values::I64(values) => values[row].into(),
            Values::U64(values) => values[row].into(),
            Values::I128(values) => values[row].into(),
            Values::F64(values) => values[row].into(),
            Values::Words(words) => Cell::Word(&words[row]),
        }
    }

    pub(super) fn written(&self, row: usize) -> Cell<'_> {
        self.spellings
            .as_ref()
            .map_or_else(|| self.cell(row), |cells| Cell::Word(&cells[row]))
    }

    pub(super) fn of_words<'a>(cells: impl Iterator<Item = &'a [u8]>) -> Self {
        Self {
            values: Values::Words(cells.collect()),
            ..Self::default()
        }
    }

    /// The column, and any note on how it was read. The reader is left with the column's decimal mark.
    pub(super) fn from_cells<'a>(
        cells: impl Iterator<Item = &'a [u8]> + Clone,
        reader: &mut NumberReader,
    ) -> (Self, Option<String>) {
        /// A column is taken for numbers gone wrong if half of so many cells are numbers.
        const GLANCE: usize = 100;

        // Without a number beside them, `NA` and `None` are words.
        if cells.clone().all(is_missing) && cells.clone().any(|cell| !cell.is_empty()) {
            return (Self::of_words(cells), None);
        }
        let filled = cells
            .clone()
            .map(|cell| if cell.is_empty() { b"0" } else { cell });
        match Values::of_numbers(filled, reader).and_then(|values| Ok((values, reader.verdict()?)))
        {
            Ok((values, note)) => (
                Self::with_numbers(values, cells, reader.mark() == Some(',')),
                note,
            ),
            Err(why) => {
                let glance = cells.clone().filter(|cell| !is_missing(cell)).take(GLANCE);
                let is_numeric =
                    2 * glance.clone().filter(|cell| is_number(cell)).count() >= glance.count();
                (
                    Self::of_words(cells),
                    is_numeric.then(|| format!("took a column of numbers as text: {why}")),
                )
            }
        }
    }

    fn with_numbers<'a>(
        values: Values,
        cells: impl Iterator<Item = &'a [u8]> + Clone,
        has_decimal_commas: bool,
    ) -> Self {
        let presence = cells.clone().map(|cell| match cell {
            [] => Presence::Empty,
            _ if is_missing(cell) => Presence::Missing,
            _ => Presence::Present,
        });
        let presence = cells.clone().any(is_missing).then(|| presence.collect());
        let mut column = Self {
            values,
            presence,
            ..Self::default()
        };

        // What we write has decimal points.
        let respelled = cells.map(|cell| -> Cow<[u8]> {
            let digits = cell.iter().filter(|&&byte| byte != b'.');
            let with_points = digits.map(|&byte| if byte == b',' { b'.' } else { byte });
            if has_decimal_commas {
                with_points.collect()
            } else {
                cell.into()
            }
        });
        let mut ours = Vec::new();
        let is_ours = |(row, cell): (usize, Cow<[u8]>)| {
            ours.clear();
            column.cell(row).push_text(&mut ours, super::Guard::Off);
            ours == *cell
        };
        if !respelled.clone().enumerate().all(is_ours) {
            column.spellings = Some(respelled.collect());
        }
        column
    }
}

impl Values {
    /// Or why they cannot be.
    fn of_numbers<'a>(
        cells: impl Iterator<Item = &'a [u8]> + Clone,
        reader: &mut NumberReader,
    ) -> Result<Self, String> {
        fn integers<'a, T: FromStr + Default>(
            cells: impl Iterator<Item = &'a [u8]>,
        ) -> Option<Vec<T>> {
            let whole = |cell| {
                str::from_utf8(cell)
                    .ok()?
                    .parse()
                    .ok()
                    .filter(|_| !has_leading_zero(cell))
            };
            cells
                .map(|cell| whole(cell).or_else(|| is_missing(cell).then(T::default)))
                .collect()
        }

        if let Some(values) = integers(cells.clone()) {
            return Ok(Self::I64(values));
        }
        if let Some(values) = integers(cells.clone()) {
            return Ok(Self::U64(values));
        }
        let is_given = reader.mark().is_some();
        let exact = |cell| match reader.read(cell)? {
            _ if has_leading_zero(cell) => Err(format!("{} has a leading zero", quoted(cell))),
            value if !keeps_digits(cell, value) => {
                Err(format!("{} would lose digits", quoted(cell)))
            }
            value => Ok(value),
        };
        let values = cells.clone().map(exact).collect::<Result<_, _>>()?;
        // Points alone, as in an IP address, may mark no thousands.
        if !is_given
            && reader.mark() == Some(',')
            && !cells.into_iter().any(|cell| cell.contains(&b','))
        {
            return Err(
                "it has several points in a cell; if they mark thousands, pass --decimal ,".into(),
            );
        }
        if reader.could_be_lists() {
            return Err(
                "its commas could separate the items of lists; if they mark decimals, pass --decimal ,"
                    .into(),
            );
        }
        Ok(Self::F64(values))
    }
}

/// `007` is a code, which must not become equal to `7`.
fn has_leading_zero(cell: &[u8]) -> bool {
    matches!(
        cell,
        [b'0', b'0'..=b'9', ..] | [b'+' | b'-', b'0', b'0'..=b'9', ..]
    )
}

/// Whether `value`, printed to as many digits as the cell has, gives the cell's digits.
fn keeps_digits(cell: &[u8], value: f64) -> bool {
    if cell == b"0" || (cell.len() <= f64::DIGITS as usize && value.is_normal()) {
        return true;
    }
    // A whole number's last zeros are digits too.
    if value.abs() >= 1e15 && !cell.iter().any(u8::is_ascii_alphabetic) {
        return significant_digits(cell) == significant_digits(format!("{value:.3}").as_bytes());
    }
    // Most long cells have the fewest digits that read back, and those are much quicker to find.
    let mut buffer = zmij::Buffer::new();
    let shortest = buffer.format(value).as_bytes();
    if cell == shortest || shortest.strip_suffix(b".0") == Some(cell) {
        return true;
    }
    let written = significant_digits(cell);
    if written == significant_digits(shortest) {
        return true;
    }
    // No f64 has more digits than this, and `format!` limits its precision.
    let decimals = written.len().saturating_sub(1).min(767);
    written == significant_digits(format!("{value:.decimals$e}").as_bytes())
}

fn significant_digits(number: &[u8]) -> Vec<u8> {
    let mantissa = number
        .iter()
        .copied()
        .take_while(|byte| !byte.is_ascii_alphabetic());
    let mut digits: Vec<u8> = mantissa
        .filter(u8::is_ascii_digit)
        .skip_while(|&digit| digit == b'0')
        .collect();
    while digits.pop_if(|digit| *digit == b'0').is_some() {}
    digits
}
