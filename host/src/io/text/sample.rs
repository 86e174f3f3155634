//! The first rows of a text, and the delimiter that makes a table of them.

use std::collections::BTreeMap;
use std::io::BufRead;

use super::number::is_number;
use super::records::{Lines, MAX_LINE_BYTES, Quotes, Records, SPACES, comment};
use crate::io::select::Reading;
use crate::io::{Options, Result, Words, refuse};

/// Guesses look at this many rows, or at `FEWEST_ROWS` once they have `ENOUGH_BYTES`.
const ENOUGH_ROWS: usize = 200;
const FEWEST_ROWS: usize = 4;
const ENOUGH_BYTES: usize = 1 << 20;

/// The less often a sign stands inside a cell, the earlier it comes.
const DELIMITERS: [u8; 5] = [b'\t', b';', b',', b'|', SPACES];

/// The bytes that tell another format from text.
pub(super) const SIGNATURE_BYTES: u64 = 8;

/// The lines that the guesses look at.
pub(super) struct Head {
    pub text: Vec<u8>,
    /// The number of lines before `text`.
    pub skipped: u64,
}

impl Head {
    pub(super) fn read(lines: &mut Lines<impl BufRead>, options: &Options) -> Result<Self> {
        let skip = options.skip.unwrap_or(0);
        let delimiters = options.delimiter.filter(|&given| given != SPACES);
        let delimiters = delimiters.map_or(DELIMITERS.to_vec(), |given| vec![given]);
        let mut line = Vec::new();
        while lines.number < skip && lines.read(&mut line)? {}
        let (skipped, mut text, mut rows) = (lines.number, Vec::new(), 0);
        let most_bytes = |rows| match rows {
            0..FEWEST_ROWS => 2 * MAX_LINE_BYTES,
            _ => ENOUGH_BYTES,
        };
        let mut is_in_quotes = false;
        while rows < ENOUGH_ROWS && text.len() < most_bytes(rows) && lines.read(&mut line)? {
            let is_empty = line.iter().all(|byte| DELIMITERS.contains(byte));
            if is_in_quotes || (!is_empty && comment(&line).is_none()) {
                is_in_quotes = ends_in_quotes(&line, is_in_quotes, &delimiters);
                rows += usize::from(!is_in_quotes);
            }
            text.extend_from_slice(&line);
            text.push(b'\n');
        }
        Ok(Self { text, skipped })
    }

    /// The comment above `row` as a row, which is where `numpy.savetxt` puts a header.
    pub(super) fn comment_above(&self, row: &Row, delimiter: u8) -> Option<Row> {
        let line = row.line - 1;
        let text = self
            .text
            .split(|&byte| byte == b'\n')
            .nth(line.checked_sub(self.skipped + 1)? as usize)?;
        let head = Self {
            text: comment(text)?.to_vec(),
            skipped: line - 1,
        };
        Sample::split(&head, delimiter, false).ok()?.rows.pop()
    }
}

fn ends_in_quotes(line: &[u8], starts_in_quotes: bool, delimiters: &[u8]) -> bool {
    if !line.contains(&b'"') {
        return starts_in_quotes;
    }
    let start = Quotes::at_line_start(starts_in_quotes);
    let after = |quotes: Quotes, &byte| quotes.after(byte, delimiters);
    line.iter().fold(start, after) == Quotes::Open
}

/// Files that would otherwise pass for a header without rows, or get a baffling message.
pub(super) fn refuse_other_formats(start: &[u8]) -> Result<()> {
    let is_control = |byte: &u8| matches!(byte, 0..=8 | 14..=26 | 28..=31);
    // Archives, workbooks and the like all have control codes among their first bytes.
    if start.iter().any(is_control) {
        refuse!(
            "this is neither .npy nor text in UTF-8 or in UTF-16 with a byte-order mark; unpack \
             it, or save it as CSV"
        );
    }
    if let [b'[' | b'{', b'[' | b'{' | b'"' | b'\r' | b'\n', ..] = start {
        refuse!("this looks like JSON or a printed array; save it as CSV or .npy");
    }
    Ok(())
}

/// A row of the sample.
#[derive(Clone)]
pub(super) struct Row {
    pub line: u64,
    pub cells: Words,
    /// The number of cells up to the last that is not empty.
    pub filled: usize,
    /// The number of cells that are numbers.
    pub numbers: usize,
    /// Whether the first cell is in quotes and the last is not, as R writes a named row.
    pub has_quoted_name: bool,
}

/// The head, cut into cells by one delimiter.
pub(super) struct Sample {
    pub delimiter: u8,
    pub rows: Vec<Row>,
    /// The number of cells in the rows that hold most of the numbers.
    pub width: usize,
}

impl Sample {
    /// Cuts the head by the delimiter that was given, or else by the one that suits it.
    pub(super) fn guess(head: &Head, options: &Options, reading: Reading) -> Result<Self> {
        let sample = match options.delimiter {
            Some(delimiter) => Self::split(head, delimiter, false)?,
            None => Self::by_best_delimiter(head, options, reading.takes_words(options))?,
        };
        // What looked like a comment is then data, and may hold more cells.
        if reading == Reading::Text && head.text.contains(&b'#') {
            let whole = Self::split(head, sample.delimiter, true)?;
            if whole.width > sample.width {
                return Ok(whole);
            }
        }
        Ok(sample)
    }

    fn by_best_delimiter(head: &Head, options: &Options, takes_words: bool) -> Result<Self> {
        // Decimal commas can stand between commas only in quotes.
        let commas_are_taken = options.decimal == Some(b',')
            && !head
                .text
                .windows(2)
                .any(|pair| pair == b"\"," || pair == b",\"")
            && memchr::memmem::find(&head.text, b", \"").is_none();
        let candidates = DELIMITERS.into_iter();
        let (mut samples, mut fault) = (Vec::new(), None);
        for delimiter in candidates.filter(|&sign| !(sign == b',' && commas_are_taken)) {
            if delimiter == SPACES || head.text.contains(&delimiter) {
                // A wrong delimiter can take a closing quote, or one in a phrase, to open a cell.
                let sample = match Self::split(head, delimiter, false) {
                    Ok(sample) => sample,
                    Err(error) => {
                        let is_phrase = takes_words && delimiter == SPACES;
                        if samples.is_empty() && !is_phrase {
                            fault.get_or_insert(error);
                        }
                        continue;
                    }
                };
                let cuts_phrases = takes_words && sample.cuts_phrases(options);
                if sample.width > 1 && !sample.is_aligned_with_tabs() && !cuts_phrases {
                    samples.push((sample.clean_rows(takes_words), sample));
                }
            }
        }
        // A title or a typo may suit a wrong delimiter, so the best need not win by every row.
        let most = samples.iter().map(|(clean, _)| *clean).max().unwrap_or(0);
        if let Some(fault) = fault.filter(|_| most == 0) {
            return Err(fault);
        }
        // But words suit any, so among those it must win outright.
        let least = if takes_words { most } else { most.div_ceil(2) };
        match samples.into_iter().find(|(clean, _)| *clean >= least) {
            Some((_, sample)) => Ok(sample),
            None => Self::split(head, if commas_are_taken { b';' } else { b',' }, false),
        }
    }

    fn split(head: &Head, delimiter: u8, takes_any_text: bool) -> Result<Self> {
        let mut records = Records::new(
            Lines {
                stream: head.text.as_slice(),
                number: head.skipped,
            },
            delimiter,
        );
        records.takes_any_text = takes_any_text;
        let mut rows = Vec::new();
        // The head can have many more: its empty rows are not empty under another delimiter.
        while rows.len() < ENOUGH_ROWS {
            match records.advance() {
                Ok(true) => {}
                Err(error) if rows.is_empty() => return Err(error),
                // The head may end inside a quoted cell. A real fault is met again by the reader.
                Ok(false) | Err(_) => break,
            }
            let cells: Words = records.cells().collect();
            let Some(last) = (0..cells.len()).rfind(|&column| !cells[column].is_empty()) else {
                continue;
            };
            let numbers = cells.iter().filter(|cell| is_number(cell)).count();
            rows.push(Row {
                line: records.line,
                cells,
                filled: last + 1,
                numbers,
                has_quoted_name: records.has_quoted_name,
            });
        }
        Ok(Self {
            delimiter,
            width: usual_width(&rows),
            rows,
        })
    }

    /// The rows of the usual width.
    pub(super) fn body(&self) -> impl Iterator<Item = &Row> + Clone {
        self.rows.iter().filter(|row| row.cells.len() == self.width)
    }

    /// Whether its cells look more like the pieces of one column of phrases. No option picks a column,
    /// and the rows have words. With spaces, they have no numbers or differ in length; with another
    /// sign, they have no numbers, and many lack it.
    fn cuts_phrases(&self, options: &Options) -> bool {
        let with_words = self
            .rows
            .iter()
            .filter(|row| row.numbers < row.filled)
            .count();
        let mut from_the_body = self
            .rows
            .iter()
            .skip_while(|row| row.cells.len() != self.width);
        let picks_columns =
            !options.columns.is_empty() || !options.by.is_empty() || options.labels.is_some();
        let has_numbers = self.body().any(|row| row.numbers > 0);
        let is_irregular = if self.delimiter == SPACES {
            !has_numbers || from_the_body.any(|row| row.cells.len() != self.width)
        } else {
            let uncut = from_the_body
                .clone()
                .filter(|row| row.cells.len() == 1)
                .count();
            !has_numbers && 5 * uncut >= from_the_body.count()
        };
        2 * with_words > self.rows.len() && !picks_columns && is_irregular
    }

    /// The number of rows that have numbers, or with `takes_words` anything, and no cell that is numbers
    /// run together, like `5;2`, or a piece of one in quotes.
    fn clean_rows(&self, takes_words: bool) -> usize {
        let is_run_together = |cell: &[u8]| {
            let mut parts = cell
                .split(|byte| b"\t;,| ".contains(byte))
                .filter(|part| !part.is_empty());
            !cell.is_empty() && !is_number(cell) && parts.all(is_number)
        };
        let cuts_quotes = |cell: &[u8]| {
            // After padding, a pair of quotes is more likely prose: `he said, "no"`.
            let is_unpaired = memchr::memchr_iter(b'"', cell).count() % 2 == 1;
            let mut after_signs = cell.split(|byte| b"\t;,|".contains(byte)).skip(1);
            takes_words
                && after_signs.any(|part| {
                    part.starts_with(b"\"")
                        || part.trim_ascii_start().starts_with(b"\"") && is_unpaired
                })
        };
        let is_miscut = |cell| is_run_together(cell) || cuts_quotes(cell);
        self.body()
            .filter(|row| (takes_words || row.numbers > 0) && !row.cells.iter().any(is_miscut))
            .count()
    }

    /// Whether rows differ only in how many tabs stand between their cells.
    fn is_aligned_with_tabs(&self) -> bool {
        let mut rows = self.rows.iter().filter(|row| row.numbers > 0);
        let Some(first) = rows.clone().next().filter(|_| self.delimiter == b'\t') else {
            return false;
        };
        let used = |row: &Row| row.cells.iter().filter(|cell| !cell.is_empty()).count();
        rows.clone().all(|row| used(row) == used(first))
            && rows.any(|row| row.filled != first.filled && row.cells.len() != first.cells.len())
    }
}

/// The width with the most numbers and rows together, then the most rows, then the earliest row.
fn usual_width(rows: &[Row]) -> usize {
    let mut votes = BTreeMap::new();
    for row in rows {
        let (numbers, count, _) =
            votes
                .entry(row.cells.len())
                .or_insert((0, 0, std::cmp::Reverse(row.line)));
        *numbers += row.numbers + 1;
        *count += 1;
    }
    votes
        .into_iter()
        .max_by_key(|&(_, vote)| vote)
        .map_or(0, |(width, _)| width)
}
