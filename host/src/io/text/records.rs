//! Cutting text into numbered lines, and lines into cells.

use std::io::BufRead;
use std::ops::Range;

use csv_core::{ReadFieldResult, ReaderBuilder, Terminator};

use super::number::is_number;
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

/// The rows of a text, one at a time, without its comments, rules and empty rows.
pub(super) struct Records<R> {
    lines: Lines<R>,
    delimiter: u8,
    parser: csv_core::Reader,
    /// The last line read.
    text: Vec<u8>,
    /// The current row, and where in it each cell is: with any padding that was in quotes, and without.
    unquoted: Vec<u8>,
    cells: Vec<[Range<usize>; 2]>,
    /// The line on which the current row starts.
    pub line: u64,
    /// Whether the row's first cell is in quotes and its last is not, as R writes a named row.
    pub has_quoted_name: bool,
    /// The first comment that could also be a row whose label starts with `#`.
    pub doubtful_comment: Option<u64>,
    /// Whether any text is data. A `#` inside a cell then starts no comment, and a row of empty cells
    /// counts if it has quotes.
    pub takes_any_text: bool,
    /// The last row of bare delimiters.
    pub empty_row: Option<u64>,
    /// The last line that only drew a rule.
    pub rule: Option<u64>,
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
            unquoted: Vec::new(),
            cells: Vec::new(),
            line: 0,
            has_quoted_name: false,
            doubtful_comment: None,
            takes_any_text: false,
            empty_row: None,
            rule: None,
        }
    }

    /// Moves to the next row. False when there are no more.
    pub(super) fn advance(&mut self) -> Result<bool> {
        while self.lines.read(&mut self.text)? {
            self.line = self.lines.number;
            if is_rule(&self.text) {
                self.rule = Some(self.line);
            } else if let Some(comment) = comment(&self.text) {
                if self.is_like_a_row(comment) {
                    self.doubtful_comment.get_or_insert(self.line);
                }
            } else if !self.text.is_empty() {
                if !self.takes_any_text || self.delimiter == SPACES {
                    self.text
                        .truncate(length_before_comment(&self.text, self.delimiter));
                }
                self.split()?;
                if self.cells().any(|cell| !cell.is_empty())
                    || (self.takes_any_text && self.text.contains(&b'"'))
                {
                    return Ok(true);
                }
                if self.width() > 1 {
                    self.empty_row = Some(self.line);
                }
            }
        }
        Ok(false)
    }

    /// Lets `take` have lines from the buffer. It returns what is left, and the lines that it took.
    pub(super) fn lend(&mut self, take: impl FnOnce(&[u8]) -> (&[u8], usize)) -> Result<()> {
        let buffer = self.lines.stream.fill_buf()?;
        let (rest, lines) = take(buffer);
        let taken = buffer.len() - rest.len();
        self.lines.stream.consume(taken);
        self.lines.number += lines as u64;
        Ok(())
    }

    fn is_like_a_row(&self, comment: &[u8]) -> bool {
        let cells = comment.split(|&byte| byte == self.delimiter);
        let mut after_label = cells.skip(1).map(<[u8]>::trim_ascii);
        if self.takes_any_text {
            return !comment.starts_with(b" ")
                || comment.contains(&self.delimiter) && self.delimiter != SPACES;
        }
        comment.first().is_some_and(u8::is_ascii_alphanumeric) && after_label.any(is_number)
    }

    /// Parses the current line, and as many more as its quoted cells run over.
    fn split(&mut self) -> Result<()> {
        self.cells.clear();
        self.has_quoted_name = self.text.starts_with(b"\"") && !self.text.ends_with(b"\"");
        let (mut start, mut end) = (0, 0);
        let mut opens_with_quote = None;
        loop {
            if self.delimiter == SPACES {
                tabs_to_spaces(&mut self.text, opens_with_quote.is_some());
            }
            self.text.push(b'\n');
            self.unquoted.resize(end + self.text.len(), 0);
            let mut input = self.text.as_slice();
            while !input.is_empty() {
                if opens_with_quote.is_none() {
                    input = up_to_a_quote(input, self.delimiter);
                }
                let output = &mut self.unquoted[end..];
                let (state, read, written) = self.parser.read_field(input, output);
                let opened = *opens_with_quote.get_or_insert(input[0] == b'"');
                let (field, rest) = input.split_at(read);
                input = rest;
                end += written;
                let ReadFieldResult::Field { record_end } = state else {
                    continue;
                };
                let padded = &field[..read - 1];
                let bare = padded.trim_ascii_end();
                let is_quoted = opened && bare.ends_with(b"\"");
                if end > start || is_quoted || self.delimiter != SPACES {
                    let cell = trimmed(&self.unquoted, start..end);
                    let text = if is_quoted {
                        start..end - (padded.len() - bare.len())
                    } else {
                        cell.clone()
                    };
                    self.cells.push([text, cell]);
                }
                (start, opens_with_quote) = (end, None);
                if self.cells.len() > MAX_COLUMNS {
                    let line = self.line;
                    refuse!("line {line}: more than the limit of {MAX_COLUMNS} columns");
                }
                if record_end {
                    return Ok(());
                }
            }
            let is_too_long = end > MAX_LINE_BYTES;
            if is_too_long || !self.lines.read(&mut self.text)? {
                let limit = is_too_long
                    .then(|| format!(" within the limit of {} MiB", MAX_LINE_BYTES >> 20));
                let limit = limit.unwrap_or_default();
                refuse!(
                    "line {}, column {}: a quote opens here and is not closed{limit}",
                    self.line,
                    self.width()
                );
            }
        }
    }
}

impl<R> Records<R> {
    /// The number of cells in the current row.
    pub(super) fn width(&self) -> usize {
        self.cells.len()
    }

    pub(super) fn cell(&self, column: usize) -> &[u8] {
        &self.unquoted[self.cells[column][1].clone()]
    }

    /// The cell with any padding that was in quotes, which is part of a word.
    pub(super) fn text(&self, column: usize) -> &[u8] {
        &self.unquoted[self.cells[column][0].clone()]
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.width()).map(|column| self.cell(column))
    }
}

/// Whether the parser would be inside quotes after the bytes of a row so far.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Quotes {
    /// At the start of a cell, or in the padding there.
    CanOpen,
    Open,
    /// After a quote that may be half of `""`.
    Closed,
    Absent,
}

impl Quotes {
    pub(super) fn at_line_start(is_open: bool) -> Self {
        if is_open { Self::Open } else { Self::CanOpen }
    }

    pub(super) fn after(self, byte: u8, delimiters: &[u8]) -> Self {
        match (self, byte) {
            (Self::Open, b'"') => Self::Closed,
            (Self::Open, _) | (Self::CanOpen | Self::Closed, b'"') => Self::Open,
            (Self::CanOpen, b' ' | b'\t') => Self::CanOpen,
            _ if delimiters.contains(&byte) => Self::CanOpen,
            _ => Self::Absent,
        }
    }
}

/// The parser knows only one delimiter. A tab in quotes is part of its cell.
fn tabs_to_spaces(line: &mut [u8], starts_in_quotes: bool) {
    let mut quotes = Quotes::at_line_start(starts_in_quotes);
    for byte in line {
        if *byte == b'\t' && quotes != Quotes::Open {
            *byte = SPACES;
        }
        quotes = quotes.after(*byte, &[SPACES]);
    }
}

/// Skips the padding before a cell in quotes, which the parser only sees at a cell's first byte.
fn up_to_a_quote(input: &[u8], delimiter: u8) -> &[u8] {
    let is_padding = |&&byte: &&u8| matches!(byte, b' ' | b'\t') && byte != delimiter;
    let rest = &input[input.iter().take_while(is_padding).count()..];
    if rest.starts_with(b"\"") { rest } else { input }
}

/// The cell without its padding.
fn trimmed(text: &[u8], cell: Range<usize>) -> Range<usize> {
    let padded = &text[cell.clone()];
    let start = cell.end - padded.trim_ascii_start().len();
    start..start + padded.trim_ascii().len()
}

/// Whether the line is like the dashes under a header. Stars are not: they are Fortran's overflow.
fn is_rule(line: &[u8]) -> bool {
    let is_stroke = |byte: &u8| matches!(byte, b'-' | b'=' | b'_' | b'`');
    let is_joint = |byte: &u8| matches!(byte, b'+' | b'|' | b':' | b' ' | b'\t');
    let mut backwards = line.iter().rev();
    backwards.all(|byte| is_stroke(byte) || is_joint(byte))
        && line.windows(3).any(|run| run.iter().all(is_stroke))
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

/// A comment may also follow a number, with a space on one side of its `#`. Any other `#` is part
/// of a cell.
fn length_before_comment(line: &[u8], delimiter: u8) -> usize {
    let Some(mark) = memchr::memchr(b'#', line) else {
        return line.len();
    };
    let (before, after) = line.split_at(mark);
    let is_set_off = |text: &[u8]| match text.first() {
        Some(b' ') => true,
        next => before.ends_with(b" ") && !next.is_some_and(u8::is_ascii_digit),
    };
    let before_blanks = before.trim_ascii_end();
    // Not so `Flat 5 # B`. Numbers with other signs between them are seen while the delimiter is guessed.
    let is_bare = |cell: &[u8]| {
        cell.split(|byte| b"\t;,| ".contains(byte))
            .all(|part| part.is_empty() || is_number(part))
    };
    let last_cell = before_blanks.rsplit(|&byte| byte == delimiter).next();
    let is_comment = before_blanks.last().is_some_and(u8::is_ascii_digit)
        && (delimiter == SPACES || last_cell.is_some_and(is_bare))
        && memchr::memchr_iter(b'"', before).count().is_multiple_of(2)
        && comment(after).is_some_and(is_set_off);
    if is_comment { mark } else { line.len() }
}
