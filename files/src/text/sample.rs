//! The first rows of a text, and the delimiter that makes a table of them.

use std::collections::{BTreeMap, HashSet};
use std::io::BufRead;

use super::comments::{Comments, Mark, Marks};
use super::number::{is_number, is_word, starts_like_a_number};
use super::records::{Line, Lines, MAX_LINE_BYTES, Quotes, Record, Records, SPACES};
use crate::select::Reading;
use crate::{Options, Result, Words};

/// Guesses look at this many rows, or at `FEWEST_ROWS` once they have `ENOUGH_BYTES`.
const ENOUGH_ROWS: usize = 200;
const FEWEST_ROWS: usize = 4;
const ENOUGH_BYTES: usize = 1 << 20;

/// The less often a sign stands inside a cell, the earlier it comes.
const DELIMITERS: [u8; 5] = [b'\t', b';', b',', b'|', SPACES];

/// The lines that the guesses look at.
pub(super) struct Head {
    pub text: Vec<u8>,
    /// The number of lines before `text`.
    pub skipped: u64,
    pub marks: Marks,
}

impl Head {
    pub(super) fn read(lines: &mut Lines<impl BufRead>, options: &Options) -> Result<Self> {
        let delimiters = options.delimiter.filter(|&given| given != SPACES);
        let delimiters = delimiters.map_or(DELIMITERS.to_vec(), |given| vec![given]);
        let (mut line, mut text) = (Vec::new(), Vec::new());
        while lines.number < options.skip.unwrap_or(0) && lines.read(&mut line)? {}
        let (skipped, mut marks) = (lines.number, Marks::new(options.comments.clone()));
        let (mut rows, mut doubtful, mut is_in_quotes, mut is_above) = (0, 0, false, true);
        while rows < ENOUGH_ROWS
            && (text.len() < ENOUGH_BYTES || rows + doubtful < FEWEST_ROWS)
            && text.len() < 2 * MAX_LINE_BYTES
            && lines.read(&mut line)?
        {
            let sign: &[u8] = if marks.last_plot_line > 0 {
                b"@"
            } else {
                b"@ "
            };
            if is_above && line.starts_with(sign) {
                marks.last_plot_line = lines.number;
            }
            let mark = marks.of(&line, lines.number);
            if is_in_quotes
                || (mark.is_none() && !line.iter().all(|byte| DELIMITERS.contains(byte)))
            {
                is_in_quotes = ends_in_quotes(&line, is_in_quotes, &delimiters);
                rows += usize::from(!is_in_quotes);
                is_above &= line.starts_with(b"@");
            }
            doubtful += usize::from(!is_above && mark == Some(Mark::Doubtful));
            text.extend_from_slice(&line);
            text.push(b'\n');
        }
        Ok(Self {
            text,
            skipped,
            marks,
        })
    }

    /// The comment above `row` as a row, which is where `numpy.savetxt` puts a header.
    pub(super) fn comment_above(&self, row: &Row, delimiter: u8) -> Option<Row> {
        let mut lines = self.text.split(|&byte| byte == b'\n');
        let text = lines.nth(row.line.checked_sub(self.skipped + 2)? as usize)?;
        let head = Self {
            text: text
                .trim_ascii()
                .strip_prefix(self.marks.comments.mark()?)?
                .to_vec(),
            skipped: row.line - 2,
            marks: Marks::new(Comments::Absent),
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

/// A row of the sample.
pub(super) struct Row {
    pub line: u64,
    pub cells: Words,
    /// The number of cells up to the last that is not empty.
    pub filled: usize,
    /// How many cells are numbers, and how many are neither that nor missing.
    pub numbers: usize,
    pub words: usize,
    /// Whether the first cell is in quotes and the last is not, as R writes a named row.
    pub has_quoted_name: bool,
    /// Whether a space follows a delimiter, as in a sentence.
    pub is_spaced: bool,
}

impl Row {
    pub(super) fn of(record: &Record) -> Self {
        let cells: Words = record.cells().collect();
        let numbers = cells.iter().filter(|cell| is_number(cell)).count();
        Self {
            line: record.line,
            filled: (0..cells.len())
                .rfind(|&column| !cells[column].is_empty())
                .map_or(0, |last| last + 1),
            numbers,
            words: cells.iter().filter(|cell| is_word(cell)).count(),
            cells,
            has_quoted_name: false,
            is_spaced: false,
        }
    }
}

/// The head, cut into cells by one delimiter.
pub(super) struct Sample {
    pub delimiter: u8,
    pub rows: Vec<Row>,
    /// The lines that are rows only if they fit the table that `rows` make.
    pub doubtful: Vec<Row>,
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
        // Cells can hold any sign, as in `1;2;3`, but a header shows which one separates them.
        if samples.iter().any(|(_, sample)| sample.is_under_names()) {
            samples.retain(|(_, sample)| sample.is_rectangular());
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

    fn split(head: &Head, delimiter: u8, ends_in_text: bool) -> Result<Self> {
        let (stream, number) = (head.text.as_slice(), head.skipped);
        let mut records = Records::new(Lines { stream, number }, delimiter, head.marks.clone());
        records.ends_in_text = ends_in_text;
        let (mut rows, mut doubtful) = (Vec::new(), Vec::new());
        // The head can have many more: its empty rows are not empty under another delimiter.
        while rows.len() < ENOUGH_ROWS {
            let list = match records.advance() {
                Ok(Some(Line::Row)) => &mut rows,
                Ok(Some(Line::Marked(Mark::Doubtful))) if doubtful.len() < ENOUGH_ROWS => {
                    &mut doubtful
                }
                Ok(Some(_)) => continue,
                Err(error) if rows.is_empty() => return Err(error),
                // The head may end inside a quoted cell. A real fault is met again by the reader.
                Ok(None) | Err(_) => break,
            };
            let text = records.text.trim_ascii();
            list.push(Row {
                has_quoted_name: text.starts_with(b"\"") && !text.ends_with(b"\""),
                is_spaced: text.windows(2).any(|pair| pair == [delimiter, b' ']),
                ..Row::of(&records.row)
            });
        }
        // Under a header and no more, or no numbers, only the doubtful lines can show what the table is.
        let has_numbers = |rows: &[Row]| rows.iter().any(|row| row.numbers > 0);
        if !has_numbers(&rows)
            && (has_numbers(&doubtful) || rows.len() == 1 || rows.is_empty() && ends_in_text)
        {
            let is_like = |row: &Row, upper: &Row| {
                row.line > upper.line && row.cells.len() == upper.cells.len()
            };
            let is_below =
                |row: &mut Row| rows.is_empty() || rows.iter().any(|upper| is_like(row, upper));
            let below = Vec::from_iter(doubtful.extract_if(.., is_below));
            rows.extend(below);
            rows.sort_by_key(|row| row.line);
        }
        let width = usual_width(&rows);
        Ok(Self {
            delimiter,
            rows,
            doubtful,
            width,
        })
    }

    /// The rows of the usual width.
    pub(super) fn body(&self) -> impl Iterator<Item = &Row> + Clone {
        self.rows.iter().filter(|row| row.cells.len() == self.width)
    }

    fn is_rectangular(&self) -> bool {
        self.body().count() == self.rows.len()
    }

    /// Whether a sign cuts the first row into plain names, not a sentence, and all other rows alike.
    fn is_under_names(&self) -> bool {
        let is_name = |cell: &[u8]| {
            let has_sign = cell.iter().any(|byte| b"\t;,|\"".contains(byte));
            is_word(cell) && !starts_like_a_number(cell) && !has_sign
        };
        self.delimiter != SPACES
            && self.is_rectangular()
            && matches!(&self.rows[..], [first, _, ..] if !first.is_spaced && first.cells.iter().all(is_name))
    }

    /// Whether its cells look more like the pieces of one column of phrases. No option picks a column,
    /// and the rows have words. With spaces, they have no numbers or differ in length; with another
    /// sign, they have no numbers, and many lack it. Or they have one name between them.
    fn cuts_phrases(&self, options: &Options) -> bool {
        let with_words = self.rows.iter().filter(|row| row.words > 0).count();
        let mut from_the_body = self
            .rows
            .iter()
            .skip_while(|row| row.cells.len() != self.width);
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
        2 * with_words > self.rows.len()
            && !options.picks_columns()
            && (is_irregular || self.is_under_one_name())
    }

    /// Whether one name heads cells such as `A 1` or `A|1`. R's row names would not come again.
    fn is_under_one_name(&self) -> bool {
        let [name, next, ..] = &self.rows[..] else {
            return false;
        };
        let mut seen = HashSet::new();
        matches!(self.delimiter, SPACES | b'|')
            && (name.cells.len(), self.width) == (1, 2)
            && next.line == name.line + 1
            && next.numbers > 0
            && !next.has_quoted_name
            && !self.body().all(|row| seen.insert(&row.cells[0]))
    }

    /// The number of rows that have numbers, or with `takes_words` anything, and no cell that is numbers
    /// run together, like `5;2`, or a piece of one in quotes.
    fn clean_rows(&self, takes_words: bool) -> usize {
        let is_run_together = |cell: &[u8]| {
            let mut parts = cell
                .split(|byte| b"\t;,| ".contains(byte))
                .filter(|part| !part.is_empty());
            is_word(cell) && !parts.any(is_word)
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
