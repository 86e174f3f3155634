//! The rows that need no thought, which in a large file is nearly all of them.
//!
//! Each number is converted where it lies in the read buffer. A row is plain only if the general
//! reader would make the same of it. Every other row, and so every note and refusal, is left to
//! that reader.

use super::form::Form;
use super::number::{is_missing, is_number, is_word};
use super::parts::MISSING;
use super::records::SPACES;
use super::rows::least_watched_integer;
use super::texts::Texts;
use super::totals::is_total;
use crate::select::Reading;
use crate::{FileFloat, Options, Words};

/// A fixed length lets a few vector instructions exchange the decimal marks.
const LONGEST_RESPELLED: usize = 32;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// With its place among the row's values.
    Value(usize),
    /// The same for a column that has shown a word, and so must hold no number.
    Words(usize),
    /// The same for a column that could hold words, whose text is kept too.
    Either(usize),
    Text,
    Weight,
    Label,
    Blank,
    Unused,
}

/// Plain rows that follow one another, less their values.
#[derive(Default)]
pub(super) struct Run {
    pub rows: usize,
    pub bytes: usize,
    /// Row by row, and perhaps then part of a row that was not plain.
    pub texts: Texts,
    pub labels: Words,
    pub weights: Vec<f64>,
}

pub(super) struct PlainRows {
    roles: Vec<Role>,
    values_in_a_row: usize,
    /// From this magnitude on, a number without an exponent is left to the general reader.
    least_watched: f64,
    /// Whether a value can be [`MISSING`].
    takes_missing: bool,
    delimiter: u8,
    /// For each byte, whether it may stand around a cell.
    is_padding: [bool; 256],
    /// For each byte, whether a plain cell cannot go on past it.
    is_stop: [bool; 256],
}

impl PlainRows {
    /// `None` if one column has two roles, or a comment can start as a plain row does.
    pub(super) fn new(form: &Form, options: &Options) -> Option<Self> {
        let (selection, delimiter) = (&form.selection, form.sample.delimiter);
        let comment = options.comments.mark().and_then(<[u8]>::first).copied();
        let is_safe = |sign: u8| sign.is_ascii_punctuation() && !b"\"+-.,".contains(&sign);
        if comment.is_some_and(|sign| sign == delimiter || !is_safe(sign)) {
            return None;
        }
        let role = |(column, place)| match selection.worded.contains(&column) {
            true => (column, Role::Either(place)),
            false => (column, Role::Value(place)),
        };
        let values = selection.numbers().zip(0..).map(role);
        let texts = selection
            .texts()
            .into_iter()
            .filter(|column| !selection.worded.contains(column))
            .map(|column| (column, Role::Text));
        let blanks = selection.blanks.iter().map(|&column| (column, Role::Blank));
        let weights = selection.weights.map(|column| (column, Role::Weight));
        let labels = selection.labels.map(|column| (column, Role::Label));
        let mut roles = vec![Role::Unused; form.layout.width];
        for (column, role) in values
            .chain(texts)
            .chain(blanks)
            .chain(weights)
            .chain(labels)
        {
            if std::mem::replace(&mut roles[column], role) != Role::Unused {
                return None;
            }
        }
        let is_blank = |byte| matches!(byte, b' ' | b'\t');
        let is_delimiter = |byte| byte == delimiter || (delimiter == SPACES && is_blank(byte));
        let table = |test: &dyn Fn(u8) -> bool| std::array::from_fn(|byte| test(byte as u8));
        Some(Self {
            roles,
            values_in_a_row: selection.numbers().count(),
            least_watched: least_watched_integer(options, selection.reading),
            takes_missing: selection.reading == Reading::Numbers,
            delimiter,
            is_padding: table(&|byte| is_blank(byte) && (delimiter == SPACES || byte != delimiter)),
            is_stop: table(&|byte| {
                is_delimiter(byte) || b"\"\r\n".contains(&byte) || Some(byte) == comment
            }),
        })
    }

    /// From now on, this column of values holds words.
    pub(super) fn expect_words(&mut self, column: usize) {
        if let Role::Value(place) = self.roles[column] {
            self.roles[column] = Role::Words(place);
        }
    }

    pub(super) fn values_in_a_row(&self) -> usize {
        self.values_in_a_row
    }

    /// Reads rows from the start of `text`, until one is not plain or it has these `rows`, for which `values` has room.
    pub(super) fn read<T: FileFloat>(
        &self,
        text: &[u8],
        rows: usize,
        values: &mut [T],
        mark: Option<char>,
    ) -> Run {
        let mut run = Run::default();
        while run.rows < rows {
            let row = &mut values[run.rows * self.values_in_a_row..][..self.values_in_a_row];
            let Some(rest) = self.read_row(&text[run.bytes..], row, mark, &mut run) else {
                break;
            };
            run.rows += 1;
            run.bytes = text.len() - rest.len();
        }
        run
    }

    #[inline(always)]
    fn read_row<'a, T: FileFloat>(
        &self,
        mut text: &'a [u8],
        values: &mut [T],
        mark: Option<char>,
        run: &mut Run,
    ) -> Option<&'a [u8]> {
        let (mut label, mut weight) = (None, None);
        // Without a number, a letter or a digit, it could be an empty row or a rule.
        let mut is_filled = false;
        let mut roles = self.roles.iter();
        let mut role = roles.next()?;
        loop {
            if let Role::Value(place) = *role {
                let start = text;
                if let Some(value) = self.number(&mut text, mark) {
                    (values[place], is_filled) = (value, true);
                } else {
                    (values[place], text) = (T::rounded(MISSING), self.after_missing(start)?);
                }
            } else if *role == Role::Weight {
                weight = Some(self.number(&mut text, mark)?);
            } else {
                let mut start = text;
                let word = self.word(&mut text).filter(|word| !is_total(word))?;
                match role {
                    Role::Text => {
                        is_filled = is_filled
                            || word
                                .iter()
                                .any(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii());
                        run.texts.push(word);
                    }
                    Role::Either(place) => {
                        run.texts.push(word);
                        values[*place] = match is_word(word) {
                            true => T::rounded(MISSING),
                            false => self.number(&mut start, mark).filter(|_| {
                                self.unpadded(start).len() == self.unpadded(text).len()
                            })?,
                        };
                    }
                    Role::Words(_) if is_number(word) => return None,
                    Role::Words(place) => values[*place] = T::rounded(MISSING),
                    Role::Label => label = Some(word),
                    Role::Blank if !word.is_empty() => return None,
                    _ => {}
                }
            }
            let Some(next) = roles.next() else { break };
            (role, text) = (next, self.after_delimiter(text)?);
        }
        if !is_filled {
            return None;
        }
        let rest = loop {
            match self.unpadded(text) {
                // After a last `\r`, the next buffer may start with its `\n`.
                [b'\r'] => return None,
                [b'\n', rest @ ..] | [b'\r', b'\n', rest @ ..] | [b'\r', rest @ ..] => break rest,
                [first, rest @ ..] if *first == self.delimiter => text = rest,
                _ => return None,
            }
        };
        weight.inspect(|&weight| run.weights.push(weight));
        label.inspect(|label| run.labels.push(label));
        Some(rest)
    }

    #[inline(always)]
    fn after_delimiter<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        match text.split_first()? {
            (&first, rest) if first == self.delimiter => Some(rest),
            (b'\t', rest) if self.delimiter == SPACES => Some(rest),
            _ => self.unpadded(text).strip_prefix(&[self.delimiter]),
        }
    }

    /// A number that says nothing new about the decimal mark, bare or in quotes.
    #[inline(always)]
    fn number<T: FileFloat>(&self, text: &mut &[u8], mark: Option<char>) -> Option<T> {
        let is_quoted = text.first() == Some(&b'"');
        let start = if is_quoted {
            &text[1..]
        } else {
            self.unpadded(text)
        };
        let respelled: [u8; LONGEST_RESPELLED];
        let digits = if mark == Some('.') {
            start
        } else {
            let is_decimal = mark.is_some() && (is_quoted || self.delimiter != b',');
            // A number with a point then ends too soon, and so its row is not plain.
            respelled = exchanged(start.first_chunk()?, if is_decimal { b',' } else { b'.' });
            &respelled
        };
        let (value, length) = fast_float2::parse_partial::<T, _>(digits).ok()?;
        *text = &start[length..];
        if is_quoted {
            *text = text.strip_prefix(b"\"")?;
        }
        let magnitude = value.to_f64().abs();
        let has_exponent = || start[..length].iter().any(u8::is_ascii_alphabetic);
        let needs_care =
            magnitude >= self.least_watched && (magnitude.is_infinite() || !has_exponent());
        (!needs_care).then_some(value)
    }

    /// What follows a missing value.
    #[cold]
    fn after_missing<'a>(&self, mut text: &'a [u8]) -> Option<&'a [u8]> {
        (self.takes_missing && is_missing(self.word(&mut text)?)).then_some(text)
    }

    /// A cell that is bare, or in quotes that hold nothing special and no padding.
    #[inline(always)]
    fn word<'a>(&self, text: &mut &'a [u8]) -> Option<&'a [u8]> {
        let is_aligned = self.delimiter == SPACES;
        let start = if is_aligned {
            self.unpadded(text)
        } else {
            *text
        };
        let cell;
        if let [b'"', inside @ ..] = start {
            let is_special = |byte: &u8| matches!(byte, b'"' | b'\t' | b'\r' | b'\n');
            let (quoted, rest) = inside.split_at(inside.iter().position(is_special)?);
            (cell, *text) = (quoted, rest.strip_prefix(b"\"")?);
            if cell.trim_ascii().len() < cell.len() {
                return None;
            }
        } else {
            let is_stop = |&byte: &u8| self.is_stop[usize::from(byte)];
            let (bare, rest) = start.split_at(start.iter().position(is_stop)?);
            (cell, *text) = (bare.trim_ascii(), rest);
        }
        (!is_aligned || !cell.is_empty()).then_some(cell)
    }

    #[inline(always)]
    fn unpadded<'a>(&self, mut text: &'a [u8]) -> &'a [u8] {
        while let [first, rest @ ..] = text
            && self.is_padding[usize::from(*first)]
        {
            text = rest;
        }
        text
    }
}

/// The bytes with each point made a comma, and `sign` made the other mark.
#[inline]
fn exchanged(bytes: &[u8; LONGEST_RESPELLED], sign: u8) -> [u8; LONGEST_RESPELLED] {
    let mut exchanged = *bytes;
    for byte in &mut exchanged {
        *byte ^= u8::from((*byte == b'.') | (*byte == sign)) * (b'.' ^ b',');
    }
    exchanged
}
