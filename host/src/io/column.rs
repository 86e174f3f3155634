//! Columns of text, and the types that they can take without losing anything.

use std::str::FromStr;

use super::text::NumberReader;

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

/// A column of a text file, in the first of these types that loses nothing.
#[derive(Debug, PartialEq)]
pub enum Column {
    /// Whole numbers.
    I64(Vec<i64>),
    /// Whole numbers, some of them 2^63 or more.
    U64(Vec<u64>),
    /// Numbers, none with a leading zero or more digits than an f64 keeps.
    F64(Vec<f64>),
    /// Anything else, empty cells included.
    Words(Words),
}

impl Column {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::I64(values) => values.len(),
            Self::U64(values) => values.len(),
            Self::F64(values) => values.len(),
            Self::Words(words) => words.len(),
        }
    }

    pub(super) fn from_cells<'a>(
        cells: impl Iterator<Item = &'a [u8]> + Clone,
        numbers: &mut NumberReader,
    ) -> Self {
        if !cells.clone().any(has_leading_zero) {
            if let Some(values) = cells.clone().map(whole).collect() {
                return Self::I64(values);
            }
            if let Some(values) = cells.clone().map(whole).collect() {
                return Self::U64(values);
            }
            let exact = |cell| {
                numbers
                    .read(cell)
                    .ok()
                    .filter(|&value| keeps_digits(cell, value))
            };
            if let Some(values) = cells.clone().map(exact).collect()
                && numbers.verdict().is_ok()
            {
                return Self::F64(values);
            }
        }
        Self::Words(cells.collect())
    }
}

fn whole<T: FromStr>(cell: &[u8]) -> Option<T> {
    str::from_utf8(cell).ok()?.parse().ok()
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
    if cell.len() <= f64::DIGITS as usize && value.is_normal() {
        return true;
    }
    let written = significant_digits(cell);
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
