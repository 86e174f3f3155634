//! Cutting text into numbered lines, and lines into cells.

use std::io::BufRead;
use std::ops::Range;

use csv_core::{ReadFieldResult, ReaderBuilder, Terminator};

use super::comments::{Mark, Marks};
use crate::{Result, refuse};

/// The longest line, or row of several lines, in bytes.
pub const MAX_LINE_BYTES: usize = 64 << 20;

/// The most cells in a row.
pub const MAX_COLUMNS: usize = 2_000_000;

/// As a delimiter, a space stands for any run of spaces and tabs.
pub(super) const SPACES: u8 = b' ';

/// Lines that end in LF, CRLF or CR.
pub(crate) struct Lines<R> {
    pub stream: R,
    /// The number of the last line read, counting from 1.
    pub number: u64,
}

impl<R: BufRead> Lines<R> {
    /// Replaces `line` with the next one, without its end. False when there are no more.
    pub(crate) fn read(&mut self, line: &mut Vec<u8>) -> Result<bool> {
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

/// The cells of one row.
#[derive(Clone, Default)]
pub(super) struct Record {
    /// The line on which the row starts.
    pub line: u64,
    unquoted: Vec<u8>,
    /// Where each cell is in `unquoted`: with any padding that was in quotes, and without.
    cells: Vec<[Range<usize>; 2]>,
}

impl Record {
    pub(super) fn width(&self) -> usize {
        self.cells.len()
    }

    /// Gives an empty line one empty cell.
    pub(super) fn fill(&mut self) {
        if self.cells.is_empty() {
            self.cells.push([0..0, 0..0]);
        }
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

/// What a line holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Line {
    Row,
    /// Cells that are a row or a comment.
    Marked(Mark),
    /// No cells but empty ones.
    Empty,
    /// Dashes or the like, and no cells.
    Rule,
}

/// The lines of a text, cut into cells one at a time, without those that are sure to be comments.
pub(super) struct Records<R> {
    lines: Lines<R>,
    delimiter: u8,
    marks: Marks,
    parser: csv_core::Reader,
    /// The last line read.
    pub text: Vec<u8>,
    pub row: Record,
    /// Whether a row's last cell can be any text, so that no comment can follow it.
    pub ends_in_text: bool,
}

impl<R: BufRead> Records<R> {
    pub(super) fn new(lines: Lines<R>, delimiter: u8, marks: Marks) -> Self {
        Self {
            lines,
            delimiter,
            marks,
            parser: ReaderBuilder::new()
                .delimiter(delimiter)
                .terminator(Terminator::Any(b'\n'))
                .build(),
            text: Vec::new(),
            row: Record::default(),
            ends_in_text: false,
        }
    }

    /// Moves to the next line, if there is one.
    pub(super) fn advance(&mut self) -> Result<Option<Line>> {
        while self.lines.read(&mut self.text)? {
            let line = self.lines.number;
            self.row.line = line;
            self.row.cells.clear();
            let mark = self.marks.of(&self.text, line);
            if mark == Some(Mark::Comment) {
                continue;
            } else if self.text.is_empty() {
                return Ok(Some(Line::Empty));
            } else if is_rule(&self.text) {
                return Ok(Some(Line::Rule));
            }
            if !self.ends_in_text || self.delimiter == SPACES {
                let length = self.marks.length_before_comment(&self.text, self.delimiter);
                self.text.truncate(length);
            }
            // A quote in a comment need not be closed.
            let can_run_on =
                mark.is_none_or(|mark| mark != Mark::Spaced && self.delimiter != SPACES);
            if self.split(can_run_on)? {
                return Ok(Some(match mark {
                    Some(mark) if self.lines.number == line => Line::Marked(mark),
                    _ if self.row.cells().all(<[u8]>::is_empty) => Line::Empty,
                    _ => Line::Row,
                }));
            }
        }
        Ok(None)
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

    /// Parses the current line, and as many more as its quoted cells run over. False if a quote is
    /// left open on a line that cannot run on.
    fn split(&mut self, can_run_on: bool) -> Result<bool> {
        let row = &mut self.row;
        let (line, mut start, mut end) = (row.line, 0, 0);
        let mut opens_with_quote = None;
        loop {
            if self.delimiter == SPACES {
                tabs_to_spaces(&mut self.text, opens_with_quote.is_some());
            }
            self.text.push(b'\n');
            row.unquoted.resize(end + self.text.len(), 0);
            let mut input = self.text.as_slice();
            while !input.is_empty() {
                if opens_with_quote.is_none() {
                    input = up_to_a_quote(input, self.delimiter);
                }
                let output = &mut row.unquoted[end..];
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
                    let cell = trimmed(&row.unquoted, start..end);
                    let text = if is_quoted {
                        start..end - (padded.len() - bare.len())
                    } else {
                        cell.clone()
                    };
                    row.cells.push([text, cell]);
                }
                (start, opens_with_quote) = (end, None);
                if row.width() > MAX_COLUMNS {
                    refuse!("line {line}: more than the limit of {MAX_COLUMNS} columns");
                }
                if record_end {
                    return Ok(true);
                }
            }
            if !can_run_on {
                self.parser.reset();
                return Ok(false);
            }
            let is_too_long = end > MAX_LINE_BYTES;
            if is_too_long || !self.lines.read(&mut self.text)? {
                let limit = is_too_long
                    .then(|| format!(" within the limit of {} MiB", MAX_LINE_BYTES >> 20));
                let limit = limit.unwrap_or_default();
                refuse!(
                    "line {line}, column {}: a quote opens here and is not closed{limit}",
                    row.width()
                );
            }
        }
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
