//! Cutting text into numbered lines, and lines into cells.

use std::io::BufRead;

use csv_core::{ReadRecordResult, ReaderBuilder, Terminator};

use crate::io::{Result, refuse};

/// The longest line, or row of several lines, in bytes.
pub const MAX_LINE_BYTES: usize = 64 << 20;

/// The most cells in a row.
pub const MAX_COLUMNS: usize = 2_000_000;

/// As a delimiter, a space stands for any run of spaces and tabs.
pub(super) const SPACES: u8 = b' ';

/// Lines that end in LF, CRLF or CR.
pub(super) struct Lines<R> {
    pub stream: R,
    /// The number of the last line read, counting from 1.
    pub number: u64,
}

impl<R: BufRead> Lines<R> {
    /// Replaces `line` with the next one, without its end. False when there are no more.
    pub(super) fn read(&mut self, line: &mut Vec<u8>) -> Result<bool> {
        line.clear();
        self.number += 1;
        loop {
            let buffer = self.stream.fill_buf()?;
            if buffer.is_empty() {
                return Ok(!line.is_empty());
            }
            let length = memchr::memchr2(b'\n', b'\r', buffer).unwrap_or(buffer.len());
            if line.len() + length > MAX_LINE_BYTES {
                refuse!(
                    "line {}: longer than the limit of {} MiB",
                    self.number,
                    MAX_LINE_BYTES >> 20
                );
            }
            line.extend_from_slice(&buffer[..length]);
            let end = buffer.get(length).copied();
            self.stream.consume(length + usize::from(end.is_some()));
            if end == Some(b'\r') && self.stream.fill_buf()?.starts_with(b"\n") {
                self.stream.consume(1);
            }
            if end.is_some() {
                return Ok(true);
            }
        }
    }
}

/// The rows of a text, one at a time, without its comments and empty rows.
pub(super) struct Records<R> {
    lines: Lines<R>,
    delimiter: u8,
    parser: csv_core::Reader,
    text: Vec<u8>,
    /// Room for the current row's cells, and for where each ends. `width` of them are in use.
    bytes: Vec<u8>,
    ends: Vec<usize>,
    width: usize,
    /// The line on which the current row starts.
    pub line: u64,
    /// The first comment that could also be a row whose label starts with `#`.
    pub doubtful_comment: Option<u64>,
}

impl<R: BufRead> Records<R> {
    pub(super) fn new(lines: Lines<R>, delimiter: u8) -> Self {
        Self {
            lines,
            delimiter,
            parser: ReaderBuilder::new()
                .delimiter(delimiter)
                .terminator(Terminator::Any(b'\n'))
                .build(),
            text: Vec::new(),
            bytes: Vec::new(),
            ends: vec![0; 16],
            width: 0,
            line: 0,
            doubtful_comment: None,
        }
    }

    /// Moves to the next row. False when there are no more.
    pub(super) fn advance(&mut self) -> Result<bool> {
        while self.lines.read(&mut self.text)? {
            self.line = self.lines.number;
            if let Some(comment) = comment(&self.text) {
                let is_like_a_row = comment.first().is_some_and(u8::is_ascii_alphanumeric)
                    && comment.last().is_some_and(u8::is_ascii_digit)
                    && comment.split(|&byte| byte == self.delimiter).count() == self.width;
                if is_like_a_row {
                    self.doubtful_comment.get_or_insert(self.line);
                }
            } else if !self.text.trim_ascii().is_empty() {
                self.text.truncate(length_before_comment(&self.text));
                self.split()?;
                if self.cells().any(|cell| !cell.is_empty()) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Parses the current line, and as many more as its quoted cells run over.
    fn split(&mut self) -> Result<()> {
        let mut used = 0;
        self.width = 0;
        loop {
            if self.delimiter == SPACES {
                self.text
                    .iter_mut()
                    .filter(|byte| **byte == b'\t')
                    .for_each(|byte| *byte = b' ');
            }
            self.text.push(b'\n');
            if self.bytes.len() <= used + self.text.len() {
                self.bytes.resize(used + self.text.len() + 1, 0);
            }
            let mut input = self.text.as_slice();
            while !input.is_empty() {
                let before = self.width;
                let (state, read, written, ended) = self.parser.read_record(
                    input,
                    &mut self.bytes[used..],
                    &mut self.ends[before..],
                );
                input = &input[read..];
                used += written;
                self.width += ended;
                if self.delimiter == SPACES {
                    self.width = drop_empty_cells(&mut self.ends[..self.width], before);
                }
                if self.width > MAX_COLUMNS {
                    refuse!(
                        "line {}: more than the limit of {MAX_COLUMNS} columns",
                        self.line
                    );
                }
                if state == ReadRecordResult::Record {
                    return Ok(());
                }
                if self.width == self.ends.len() {
                    self.ends.resize(2 * self.width, 0);
                }
            }
            if used > MAX_LINE_BYTES || !self.lines.read(&mut self.text)? {
                refuse!(
                    "line {}, column {}: a quote opens here and is not closed",
                    self.line,
                    self.width
                );
            }
        }
    }
}

impl<R> Records<R> {
    /// The number of cells in the current row.
    pub(super) fn width(&self) -> usize {
        self.width
    }

    /// Whether the row's first cell is in quotes, and its last is not.
    pub(super) fn is_quoted(&self) -> bool {
        self.text.starts_with(b"\"") && !self.text.ends_with(b"\"\n")
    }

    pub(super) fn cell(&self, column: usize) -> &[u8] {
        let start = column.checked_sub(1).map_or(0, |before| self.ends[before]);
        match &self.bytes[start..self.ends[column]] {
            // The parser sees no quotes after `, `.
            padded @ [b' ', ..] => match padded.trim_ascii() {
                [b'"', inside @ .., b'"'] => inside,
                cell => cell,
            },
            cell => cell.trim_ascii(),
        }
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.width).map(|column| self.cell(column))
    }
}

/// Removes the cells from `first` on that lie between two spaces. Returns how many cells remain.
fn drop_empty_cells(ends: &mut [usize], first: usize) -> usize {
    let mut kept = first;
    for index in first..ends.len() {
        if ends[index] > kept.checked_sub(1).map_or(0, |before| ends[before]) {
            ends[kept] = ends[index];
            kept += 1;
        }
    }
    kept
}

/// What follows the `#`, if the line is a comment.
pub(super) fn comment(line: &[u8]) -> Option<&[u8]> {
    // Taking one of these for a comment would lose a row in silence.
    const SPREADSHEET_ERRORS: [&str; 7] =
        ["N/A", "DIV/0!", "VALUE!", "REF!", "NAME?", "NUM!", "NULL!"];
    let text = line.trim_ascii().strip_prefix(b"#")?;
    (!SPREADSHEET_ERRORS
        .iter()
        .any(|error| text.starts_with(error.as_bytes())))
    .then_some(text)
}

/// A comment may also follow a number and a space. Any other `#` is part of a cell.
fn length_before_comment(line: &[u8]) -> usize {
    let Some(mark) = memchr::memchr(b'#', line) else {
        return line.len();
    };
    let (before, after) = line.split_at(mark);
    let is_comment = before.ends_with(b" ")
        && before
            .trim_ascii_end()
            .last()
            .is_some_and(u8::is_ascii_digit)
        && memchr::memchr_iter(b'"', before).count().is_multiple_of(2)
        && comment(after).is_some_and(|text| !text.first().is_some_and(u8::is_ascii_digit));
    if is_comment { mark } else { line.len() }
}
