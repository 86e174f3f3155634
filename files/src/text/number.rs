//! The spellings of a number, and the decimal mark that a file must keep to.

use crate::{FileFloat, Options, quoted};

/// Whether the cell is a number, with either decimal mark.
pub(crate) fn is_number(cell: &[u8]) -> bool {
    parse(cell).is_some()
}

/// Whether the cell says that its value is missing. `Na` does not: it is sodium.
pub(crate) fn is_missing(cell: &[u8]) -> bool {
    matches!(
        cell,
        b"" | b"NA"
            | b"na"
            | b"N/A"
            | b"N/a"
            | b"n/a"
            | b"#N/A"
            | b"<NA>"
            | b"NULL"
            | b"Null"
            | b"null"
            | b"NONE"
            | b"None"
            | b"none"
            | b"?"
            | b"\\N"
    )
}

/// Whether the cell is neither a number nor missing.
pub(crate) fn is_word(cell: &[u8]) -> bool {
    !is_missing(cell) && !is_number(cell)
}

pub(crate) fn parse(cell: &[u8]) -> Option<f64> {
    let plain = fast_float2::parse(cell).ok();
    plain.or_else(|| Some(interpret(cell, None)?.0))
}

pub(crate) fn is_whole(cell: &[u8]) -> bool {
    !cell.is_empty() && cell.iter().all(u8::is_ascii_digit)
}

pub(super) fn starts_like_a_number(cell: &[u8]) -> bool {
    cell.iter()
        .find(|byte| !b"+-.".contains(byte))
        .is_some_and(u8::is_ascii_digit)
}

/// The cell's value, and the decimal mark that it implies. `given` is the mark of `--decimal`.
fn interpret<T: FileFloat>(cell: &[u8], given: Option<char>) -> Option<(T, Option<char>)> {
    if is_plainly_a_word(cell) {
        return None;
    }
    let text = str::from_utf8(cell).ok()?.trim().replace('\u{2212}', "-");
    // `1,` is a number beside a delimiter, not a number with a decimal comma.
    if text.ends_with(',') || text.starts_with(',') {
        return None;
    }
    let first_mark = text.chars().find(|&sign| matches!(sign, '.' | ','));
    let convert = |digits: &str, mark| {
        let mut digits = digits.replace(',', ".");
        // Fortran writes `1.5D+03`, and `0.25-101` where the exponent needs the letter's place.
        if digits.contains('.') {
            digits = digits.replace(['d', 'D'], "e");
            if lacks_its_e(digits.as_bytes()) {
                digits.insert(digits.len() - 4, 'e');
            }
        }
        Some((fast_float2::parse(digits).ok()?, mark))
    };
    let grouped = |mark| convert(&ungrouped(&text, mark)?, first_mark.and(Some(mark)));
    // Unless the mark is given, `1,234` has decimals. Only a cell like `1,234.5` has thousands.
    given
        .and_then(grouped)
        .or_else(|| convert(&text, first_mark))
        .or_else(|| grouped('.'))
        .or_else(|| grouped(','))
}

/// A quick test that most words and dates pass, and no number does.
fn is_plainly_a_word(cell: &[u8]) -> bool {
    let is_foreign = |byte: &u8| {
        byte.is_ascii_graphic()
            && !byte.is_ascii_digit()
            && !b"+-.,'deinfatyDEINFATY".contains(byte)
    };
    let is_dash = |pair: &&[u8]| pair[0].is_ascii_digit() && pair[1] == b'-';
    cell.iter().any(is_foreign) || cell.windows(2).filter(is_dash).count() > 1
}

/// Whether the text has at most one digit before its point, and ends in a signed exponent from 100.
fn lacks_its_e(text: &[u8]) -> bool {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let (mantissa, exponent) = match unsigned.split_last_chunk::<4>() {
        Some((mantissa, [b'+' | b'-', exponent @ ..])) => (mantissa, exponent),
        _ => return false,
    };
    matches!(exponent, [b'1'..=b'3', _, _])
        && matches!(
            mantissa,
            [b'.', .., b'0'..=b'9'] | [_, b'.', .., b'0'..=b'9']
        )
}

/// The text without its thousands separators, if it has some and each is in its place.
fn ungrouped(text: &str, decimal_mark: char) -> Option<String> {
    const SEPARATORS: [char; 6] = [',', '.', '\'', '\u{2019}', '\u{a0}', '\u{202f}'];
    let (whole, fraction) = text.split_at(text.find(decimal_mark).unwrap_or(text.len()));
    let (first, others) = whole.split_once(SEPARATORS)?;
    let first = first.strip_prefix(['+', '-']).unwrap_or(first);
    let is_group = |group: &str| group.len() == 3 && is_whole(group.as_bytes());
    let leads = first.len() <= 3 && is_whole(first.as_bytes()) && !first.starts_with('0');
    (leads && others.split(SEPARATORS).all(is_group))
        .then(|| whole.replace(SEPARATORS, "") + fraction)
}

/// Whether the cell is like `1,234` or `-12.345`, which can be read either way.
fn could_be_thousands(cell: &[u8]) -> bool {
    let sign = cell
        .iter()
        .take_while(|byte| !byte.is_ascii_digit() && !b".,".contains(byte));
    match cell[sign.count()..].split_last_chunk::<3>() {
        Some(([b'1'..=b'9', more @ .., b'.' | b','], last)) => more.len() <= 2 && is_whole(last),
        _ => false,
    }
}

/// Reads a file's numbers, and refuses a mixture of decimal marks: one would be a thousands mark.
#[derive(Clone)]
pub(crate) struct NumberReader {
    given: Option<char>,
    mark: Option<char>,
    delimiter: u8,
    /// The first cell with `mark`, for as long as it could mark thousands in every cell.
    doubt: Option<Vec<u8>>,
    respelled: Vec<u8>,
}

impl NumberReader {
    pub(crate) fn new(options: &Options, delimiter: u8) -> Self {
        let given = options.decimal.map(char::from);
        Self {
            given,
            mark: given,
            delimiter,
            doubt: None,
            respelled: Vec::new(),
        }
    }

    /// The decimal mark, once a cell or `--decimal` has shown it.
    pub(crate) fn mark(&self) -> Option<char> {
        self.mark
    }

    /// The cell's value, if it is plainly spelled and says nothing new about the decimal mark.
    fn read_plain<T: FileFloat>(&mut self, cell: &[u8]) -> Option<T> {
        let digits = match self.mark {
            Some('.') => cell,
            Some(_) => {
                // A point becomes a comma, which no number has.
                let swap = |&byte: &u8| match byte {
                    b',' => b'.',
                    b'.' => b',',
                    _ => byte,
                };
                self.respelled.clear();
                self.respelled.extend(cell.iter().map(swap));
                &self.respelled
            }
            None if cell.contains(&b'.') => return None,
            None => cell,
        };
        let value = fast_float2::parse::<T, _>(digits).ok();
        value.filter(|value| !value.to_f64().is_infinite())
    }

    /// The cell's value, which is NaN if it is missing, or what is wrong with it.
    pub(crate) fn read<T: FileFloat>(&mut self, cell: &[u8]) -> Result<T, String> {
        let value = match self.read_plain(cell) {
            Some(value) => value,
            None => self.read_unusual(cell)?,
        };
        let has_mark = || cell.iter().any(|byte| matches!(byte, b'.' | b','));
        if self.doubt.is_some() && has_mark() && !could_be_thousands(cell) {
            self.doubt = None;
        }
        Ok(value)
    }

    fn read_unusual<T: FileFloat>(&mut self, cell: &[u8]) -> Result<T, String> {
        if is_missing(cell) {
            return Ok(T::rounded(f64::NAN));
        }
        let Some((value, mark)) = interpret::<T>(cell, self.given) else {
            return Err(format!("{} is not a number", quoted(cell)));
        };
        if value.to_f64().is_infinite() && cell.iter().any(u8::is_ascii_digit) {
            return Err(format!("{} {}", quoted(cell), T::TOO_LARGE));
        }
        let Some(mark) = mark else {
            return Ok(value);
        };
        match self.mark {
            None => {
                self.mark = Some(mark);
                // The sign that marks thousands where files with this delimiter are usual.
                let thousands_mark = if self.delimiter == b';' { '.' } else { ',' };
                self.doubt = (mark == thousands_mark).then(|| cell.to_vec());
            }
            Some(usual) if usual != mark => {
                let remedy = if could_be_thousands(cell) {
                    format!("; if \"{mark}\" marks thousands, pass --decimal {usual}")
                } else if self.doubt.is_some() {
                    format!("; if \"{usual}\" marks thousands above, pass --decimal {mark}")
                } else {
                    String::new()
                };
                return Err(format!(
                    "{} does not keep to the decimal mark \"{usual}\"{remedy}",
                    quoted(cell)
                ));
            }
            Some(_) => {}
        }
        Ok(value)
    }

    /// The digits of a cell that has been read, if it is an integer without an exponent.
    pub(super) fn integer_digits(&self, cell: &[u8]) -> Option<String> {
        let mut parts = cell.splitn(2, |&byte| Some(char::from(byte)) == self.mark);
        let (whole, fraction) = (parts.next()?, parts.next().unwrap_or_default());
        let is_integer =
            !whole.iter().any(u8::is_ascii_alphabetic) && fraction.iter().all(|&byte| byte == b'0');
        let digits = whole.iter().filter(|byte| byte.is_ascii_digit());
        let digits = digits.skip_while(|&&digit| digit == b'0');
        is_integer.then(|| digits.map(|&digit| char::from(digit)).collect())
    }

    /// Whether a cell's comma may only separate the items of a list, as in `"1,2"` between commas.
    pub(crate) fn could_be_lists(&self) -> bool {
        self.delimiter == b',' && self.mark == Some(',') && self.given.is_none()
    }

    /// Whether the decimal mark could mark thousands in every cell so far.
    pub(super) fn has_doubt(&self) -> bool {
        self.doubt.is_some()
    }

    /// What to say of that doubt: a note for a point, which is far more often right, and a refusal
    /// for a comma.
    pub(crate) fn verdict(&self) -> Result<Option<String>, String> {
        match (self.doubt.as_deref().map(quoted), self.mark) {
            (Some(cell), Some(',')) => Err(format!(
                "the comma in {cell} could mark decimals or thousands; pass --decimal , for \
                 decimals or --decimal . for thousands"
            )),
            (cell, _) => Ok(cell.map(|cell| {
                format!(
                    "took the point in {cell} as a decimal mark; pass --decimal , if it marks \
                     thousands, or --decimal . if not"
                )
            })),
        }
    }
}
