//! The spellings of a number, and the decimal mark that a file must keep to.

use crate::io::{FileFloat, Options, quoted};

/// Whether the cell is a number, with either decimal mark.
pub(in crate::io) fn is_number(cell: &[u8]) -> bool {
    parse::<f64>(cell).is_some()
}

pub(super) fn is_whole(cell: &[u8]) -> bool {
    !cell.is_empty() && cell.iter().all(u8::is_ascii_digit)
}

pub(super) fn starts_like_a_number(cell: &[u8]) -> bool {
    cell.iter()
        .find(|byte| !b"+-.".contains(byte))
        .is_some_and(u8::is_ascii_digit)
}

pub(super) fn parse<T: FileFloat>(cell: &[u8]) -> Option<T> {
    fast_float2::parse(cell)
        .ok()
        .or_else(|| parse_respelled(cell))
}

fn parse_respelled<T: FileFloat>(cell: &[u8]) -> Option<T> {
    // The letter case matters: `Na` is sodium.
    if let b"NA" | b"N/A" | b"n/a" | b"#N/A" = cell {
        return T::nearest(f64::NAN);
    }
    let text = str::from_utf8(cell).ok()?.trim();
    // `1,` is a number beside a delimiter, not a number with a decimal comma.
    if text.ends_with(',') || text.starts_with(',') {
        return None;
    }
    let is_fortran = text.contains('.') && !text.ends_with(['d', 'D']);
    let plain = text.chars().map(|letter| match letter {
        ',' => b'.',
        '\u{2212}' => b'-',
        'd' | 'D' if is_fortran => b'e',
        _ => u8::try_from(letter).unwrap_or(b'?'),
    });
    let mut spelled = Vec::with_capacity(cell.len());
    spelled.extend(plain);
    fast_float2::parse(spelled).ok()
}

/// Reads a file's numbers, and refuses a mixture of decimal marks: one would be a thousands mark.
#[derive(Clone)]
pub(in crate::io) struct NumberReader {
    mark: Option<u8>,
    /// Whether a comma is known to be a decimal mark, and not the one in `1,234`.
    comma_is_decimal: bool,
    first_comma: Option<Vec<u8>>,
}

impl NumberReader {
    pub(super) fn new(options: &Options, delimiter: u8) -> Self {
        let comma_is_decimal = options.decimal.is_some() || delimiter == b';';
        Self {
            mark: options.decimal,
            comma_is_decimal,
            first_comma: None,
        }
    }

    /// The cell's value, or what is wrong with it.
    pub(in crate::io) fn read<T: FileFloat>(&mut self, cell: &[u8]) -> Result<T, String> {
        let (value, mark) = match fast_float2::parse::<T, _>(cell) {
            // Nearly every cell comes this way, and has nothing to add to what is known.
            Ok(value) if self.mark == Some(b'.') => (value, None),
            plain => match plain.ok().or_else(|| parse_respelled(cell)) {
                Some(value) => (
                    value,
                    cell.iter().copied().find(|byte| b".,".contains(byte)),
                ),
                None if cell.is_empty() => return Err("the cell is empty".into()),
                None => return Err(format!("{} is not a number", quoted(cell))),
            },
        };
        if value.to_f64().is_infinite() && cell.iter().any(u8::is_ascii_digit) {
            return Err(format!("{} {}", quoted(cell), T::TOO_LARGE));
        }
        if let Some(mark) = mark {
            self.keep_to(mark, cell)?;
        }
        Ok(value)
    }

    fn keep_to(&mut self, mark: u8, cell: &[u8]) -> Result<(), String> {
        if *self.mark.get_or_insert(mark) != mark {
            let (found, usual) = if mark == b',' {
                ("comma", "point")
            } else {
                ("point", "comma")
            };
            return Err(format!(
                "{} has a {found}, but the file's decimal mark is a {usual}",
                quoted(cell)
            ));
        }
        if mark == b',' && !self.comma_is_decimal {
            self.comma_is_decimal = !could_be_thousands(cell);
            self.first_comma.get_or_insert_with(|| cell.to_vec());
        }
        Ok(())
    }

    /// The first cell with a comma, if every comma so far could just as well mark thousands.
    pub(in crate::io) fn doubt(&self) -> Option<&[u8]> {
        self.first_comma
            .as_deref()
            .filter(|_| !self.comma_is_decimal)
    }
}

fn could_be_thousands(cell: &[u8]) -> bool {
    let sign = cell
        .iter()
        .take_while(|byte| !byte.is_ascii_digit())
        .count();
    matches!(&cell[sign..], [b'1'..=b'9', more @ .., b',', _, _, _] if more.len() <= 2)
}

/// Whether the cell would be a number without the marks between its groups of digits.
pub(super) fn has_thousands_marks(cell: &[u8]) -> bool {
    let text = String::from_utf8_lossy(cell);
    let groups: Vec<&str> = text
        .split([',', '.', '\'', ' ', '\u{a0}', '\u{202f}'])
        .collect();
    groups.get(1).is_some_and(|group| group.len() == 3)
        && is_whole(groups.concat().trim_start_matches('-').as_bytes())
}
