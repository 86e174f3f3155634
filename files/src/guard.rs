//! Words as cells of text: quoted for readers of CSV, and guarded from spreadsheets.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::text;

/// In the tables that this process has finished.
static GUARDED_CELLS: AtomicU64 = AtomicU64::new(0);

/// Which words get an apostrophe in front, so that a spreadsheet takes them as text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Guard {
    /// None.
    Off,
    /// Those that could call a function, a program or another sheet.
    Calls,
    /// All that a spreadsheet would evaluate.
    Formulas,
}

impl Guard {
    /// Whether this word gets one.
    pub fn applies_to(self, word: &[u8]) -> bool {
        let is_guarded = match (self, word.trim_ascii_start()) {
            (Self::Off, _) | (_, [_]) => false,
            (_, [b'=', ..]) | (Self::Formulas, [b'+' | b'-' | b'@', ..]) => true,
            (Self::Calls, [b'+' | b'-' | b'@', rest @ ..]) => {
                rest.iter().any(|byte| b"(|!".contains(byte))
            }
            _ => false,
        };
        is_guarded && !text::is_number(word)
    }

    /// Appends a cell that readers will not take as several cells or as a comment, and says whether
    /// the cell was guarded.
    pub(super) fn push_word(self, line: &mut Vec<u8>, word: &[u8]) -> bool {
        let is_guarded = self.applies_to(word);
        let needs_quotes = word.iter().any(|byte| b",;\t\"#\r\n".contains(byte))
            || word.trim_ascii().len() < word.len();
        line.extend(needs_quotes.then_some(b'"'));
        line.extend(is_guarded.then_some(b'\''));
        let start = line.len();
        line.resize(start + 2 * word.len(), 0);
        let (_, _, written) = csv_core::quote(word, &mut line[start..], b'"', b'"', true);
        line.truncate(start + written);
        line.extend(needs_quotes.then_some(b'"'));
        is_guarded
    }
}

/// The number of cells that got an apostrophe, in all the tables that this process has finished.
pub fn guarded_cells() -> u64 {
    GUARDED_CELLS.load(Relaxed)
}

pub(super) fn add_guarded_cells(count: u64) {
    GUARDED_CELLS.fetch_add(count, Relaxed);
}
