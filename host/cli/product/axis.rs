//! An axis as it is typed, and its values.

use std::any::type_name;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use tuplewise::internal::ExactList;
use tuplewise_files::{Options, Words, quoted};

use super::file;
use super::number::{Cell, Number};
use super::progression::Progression;
use crate::failure::{Failure, Result, note};

/// An axis up to this long is converted once, before the first row. A longer one is never stored.
pub const LONGEST_STORED: u64 = 1 << 16;

/// `[NAME=]VALUES`.
#[derive(Clone)]
pub struct Specification {
    name: Option<String>,
    origin: Origin,
}

#[derive(Clone)]
enum Origin {
    Typed(Values),
    File(PathBuf),
}

#[derive(Clone)]
pub enum Values {
    Range(Progression),
    /// With the text of each.
    Numbers(Vec<Number>, Words),
    /// Numbers alone.
    File(file::List),
    Words(Words),
}

pub struct Axis {
    pub name: Option<Vec<u8>>,
    position: usize,
    pub values: Values,
}

impl FromStr for Specification {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let text = text.trim();
        let is_name =
            |name: &str| !name.is_empty() && !name.starts_with('@') && !name.contains(',');
        let (name, values) = match text.split_once('=') {
            Some((name, values)) if is_name(name) => (Some(name.trim().into()), values.trim()),
            _ => (None, text),
        };
        let origin = match values.strip_prefix('@') {
            Some("") => return Err("expected a file's name after the @".into()),
            Some(path) => Origin::File(path.into()),
            None if is_range(values) => Origin::Typed(Values::Range(Progression::parse(values)?)),
            None => Origin::Typed(parse_list(values)?),
        };
        Ok(Self { name, origin })
    }
}

/// Also one with a mistake, such as `1:` or `:5`. Words such as `host:80` and `1:2,1:3` are not.
fn is_range(text: &str) -> bool {
    let starts_one = |start: &str| start.is_empty() || start.trim().parse::<f64>().is_ok();
    !text.contains(',')
        && text
            .split_once(':')
            .is_some_and(|(start, _)| starts_one(start))
}

fn parse_list(text: &str) -> std::result::Result<Values, String> {
    let items: Vec<&str> = text.split_terminator(',').map(str::trim).collect();
    if items.contains(&"") {
        return Err("the list has an empty value".into());
    }
    // As in a file, `007` is a code.
    let is_code = |item: &str| {
        matches!(
            item.trim_start_matches(['+', '-']).as_bytes(),
            [b'0', b'0'..=b'9', ..]
        )
    };
    let number = |item: &&str| Number::parse(item).filter(|_| !is_code(item));
    let numbers = items.iter().map(number).collect::<Option<_>>();
    Ok(match numbers {
        Some(numbers) => Values::Numbers(numbers, items.iter().collect()),
        None => Values::Words(items.iter().collect()),
    })
}

impl Specification {
    pub fn path(&self) -> Option<&Path> {
        match &self.origin {
            Origin::File(path) => Some(path),
            Origin::Typed(_) => None,
        }
    }

    /// A file's header names an axis that has no name of its own.
    pub fn load(&self, position: usize, options: &Options) -> Result<Axis> {
        let (values, header, is_text) = match &self.origin {
            Origin::Typed(values) => (values.clone(), None, true),
            Origin::File(path) => file::read(path, options)?,
        };
        let axis = Axis {
            name: self.name.clone().map(String::into_bytes).or(header),
            position,
            values,
        };
        // A typo in a list of numbers, or a range within a list, would otherwise pass in silence.
        let is_numeric = |word: &[u8]| {
            str::from_utf8(word)
                .is_ok_and(|word| Number::parse(word).is_some() || Progression::parse(word).is_ok())
        };
        if let (Values::Words(words), Some(word)) = (&axis.values, axis.telling_word())
            && is_text
            && words.iter().any(is_numeric)
        {
            note(format_args!(
                "{axis}: took every value as a word, as {} is not a plain number",
                quoted(word)
            ));
        }
        Ok(axis)
    }
}

impl Axis {
    pub fn len(&self) -> u64 {
        match &self.values {
            Values::Range(range) => range.len,
            Values::Numbers(numbers, _) => numbers.len() as u64,
            Values::File(list) => list.len() as u64,
            Values::Words(words) => words.len() as u64,
        }
    }

    /// `None` for a word.
    pub fn number(&self, index: u64) -> Option<Number> {
        match &self.values {
            Values::Range(range) => Some(range.get(index)),
            Values::Numbers(numbers, _) => Some(numbers[index as usize]),
            Values::File(list) => list.number(index as usize),
            Values::Words(_) => None,
        }
    }

    /// A value as it was typed, unless it was worked out or came in binary.
    pub fn text(&self, index: u64) -> Option<&[u8]> {
        match &self.values {
            Values::Range(_) => None,
            Values::Numbers(_, words) | Values::Words(words) => Some(&words[index as usize]),
            Values::File(list) => match list.written(index as usize) {
                tuplewise_files::Cell::Word(text) => Some(text),
                _ => None,
            },
        }
    }

    /// Enough of its numbers to show which types hold them all.
    pub fn telling_numbers(&self) -> impl Iterator<Item = Number> {
        let indices: Box<dyn Iterator<Item = u64>> = match &self.values {
            Values::Range(range) => Box::new(range.telling_indices()),
            _ => Box::new(0..self.len()),
        };
        indices.map_while(|index| self.number(index))
    }

    /// For an axis of numbers. `None` unless they are all integers and decimals.
    pub fn exact(&self) -> Option<ExactList<'_>> {
        let value = |index| {
            self.number(index)
                .and_then(Number::exact)
                .expect("every value is exact")
        };
        let mut is_exact = true;
        let telling = self.telling_numbers().map(Number::exact);
        let telling = telling.inspect(|value| is_exact = value.is_some());
        let list = ExactList::new(value, telling.map_while(|value| value));
        is_exact.then_some(list)
    }

    /// The word that best shows why it is not numbers: the last, as the first may be a header.
    pub fn telling_word(&self) -> Option<&[u8]> {
        let Values::Words(words) = &self.values else {
            return None;
        };
        let is_plain_word =
            |word: &&[u8]| str::from_utf8(word).ok().and_then(Number::parse).is_none();
        let is_code = |word: &&[u8]| matches!(word, [b'0', b'0'..=b'9', ..]);
        let words = words.iter();
        let last_plain = words.clone().filter(is_plain_word).last();
        last_plain
            .or(words.clone().find(is_code))
            .or(words.max_by_key(|word| word.len()))
    }

    /// Whether it is from a file of `f32` or `f16`.
    pub fn is_single_precision(&self) -> bool {
        matches!(&self.values, Values::File(list) if list.is_single_precision())
    }

    /// One of its numbers that is `wanted`, and that `T` cannot hold.
    pub fn first_not_held<T: Cell>(&self, wanted: impl Fn(&Number) -> bool) -> Option<Number> {
        self.find(&|&number| wanted(&number) && T::from_number(number).is_none())
    }

    /// Not generic, so that the search is compiled once for all types.
    fn find(&self, is_sought: &dyn Fn(&Number) -> bool) -> Option<Number> {
        self.telling_numbers().find(is_sought)
    }

    /// Fails unless `T` holds those of its numbers that are `wanted`.
    pub fn check<T: Cell>(&self, wanted: impl Fn(&Number) -> bool) -> Result<()> {
        self.refuse(self.first_not_held::<T>(wanted), type_name::<T>())
    }

    fn refuse(&self, not_held: Option<Number>, type_name: &str) -> Result<()> {
        match not_held {
            Some(number) => Err(Failure::Job(format!(
                "{self}: {type_name} cannot hold {number}"
            ))),
            None => Ok(()),
        }
    }

    /// A value that [`Axis::check`] has passed.
    pub fn cell<T: Cell>(&self, index: u64) -> T {
        let cell = self.number(index).and_then(T::from_number);
        cell.expect("the type holds the axis")
    }
}

impl std::fmt::Display for Axis {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.name {
            Some(name) => write!(formatter, "axis {}", quoted(name)),
            None => write!(formatter, "axis {}", self.position),
        }
    }
}
