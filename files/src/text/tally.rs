//! Counts lines of one kind, for a note.

use crate::counted;

#[derive(Default)]
pub(super) struct Tally {
    pub count: usize,
    pub first_line: u64,
}

impl Tally {
    pub(super) fn add(&mut self, line: u64) {
        if self.count == 0 {
            self.first_line = line;
        }
        self.count += 1;
    }

    /// Such as "1 rule (line 2)" or "3 rules (from line 2)". `None` if there were none.
    pub(super) fn of(&self, noun: &str) -> Option<String> {
        let (from, line) = (if self.count > 1 { "from " } else { "" }, self.first_line);
        (self.count > 0).then(|| format!("{} ({from}line {line})", counted(self.count, noun)))
    }
}
