//! The lines, and the ends of lines, that are or may be comments.

use super::number::is_number;
use super::records::SPACES;

/// What the user said about comments.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Comments {
    /// A line that starts with `#` is a row if it fits the table, and otherwise a comment.
    #[default]
    Guessed,
    /// Every line that starts with this mark is a comment.
    StartingWith(Vec<u8>),
    /// No line is a comment.
    Absent,
}

impl Comments {
    /// What a comment starts with.
    pub(super) fn mark(&self) -> Option<&[u8]> {
        match self {
            Self::Guessed => Some(b"#"),
            Self::StartingWith(mark) => Some(mark),
            Self::Absent => None,
        }
    }
}

/// What a line's first characters make of it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mark {
    Comment,
    /// `# ` with a space, or a banner: a comment above the first row, and below it a row if it fits the table.
    Spaced,
    /// A row if it fits the table.
    Doubtful,
}

/// The marks of one file.
#[derive(Clone)]
pub(super) struct Marks {
    pub comments: Comments,
    /// The last of the `@` lines with which a plotting program heads a table, or 0.
    pub last_plot_line: u64,
}

impl Marks {
    pub(super) fn new(comments: Comments) -> Self {
        Self {
            comments,
            last_plot_line: 0,
        }
    }

    /// The mark of the line with this number.
    pub(super) fn of(&self, line: &[u8], number: u64) -> Option<Mark> {
        let line = line.trim_ascii_start();
        let Some(text) = line.strip_prefix(self.comments.mark()?) else {
            let is_plot_line = number <= self.last_plot_line && line.starts_with(b"@");
            return is_plot_line.then_some(Mark::Doubtful);
        };
        match text {
            _ if self.comments != Comments::Guessed => Some(Mark::Comment),
            [b' ', ..] => Some(Mark::Spaced),
            _ if text.iter().all(|byte| b"#-=*".contains(byte)) => Some(Mark::Spaced),
            _ => (!is_spreadsheet_error(text)).then_some(Mark::Doubtful),
        }
    }

    /// The length of a row less any comment that follows its last number, with a space on one side of
    /// its `#`. Any other `#` is part of a cell.
    pub(super) fn length_before_comment(&self, line: &[u8], delimiter: u8) -> usize {
        let mark = memchr::memchr(b'#', line).filter(|_| self.comments.mark() == Some(b"#"));
        let Some(mark) = mark else {
            return line.len();
        };
        let (before, after) = (&line[..mark], &line[mark + 1..]);
        let is_set_off = match after.first() {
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
            && is_set_off
            && !is_spreadsheet_error(after);
        if is_comment { mark } else { line.len() }
    }
}

/// Whether this follows the `#` of a cell such as `#DIV/0!`, whose row must not pass for a comment.
fn is_spreadsheet_error(text: &[u8]) -> bool {
    const ERRORS: [&str; 7] = ["N/A", "DIV/0!", "VALUE!", "REF!", "NAME?", "NUM!", "NULL!"];
    ERRORS
        .iter()
        .any(|error| text.starts_with(error.as_bytes()))
}
