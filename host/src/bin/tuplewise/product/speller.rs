//! An axis's values as text.

use tuplewise::Product;
use tuplewise::io::{Value, Words, quoted};

use super::axis::{Axis, LONGEST_STORED, Values};
use super::number::{Number, Type, with_type};
use crate::failure::Result;
use crate::output::{Wording, json_number};

/// Gives an axis's values as cells of text.
pub struct Speller<'a> {
    axis: &'a Axis,
    /// Whether integers are written as they are, whatever the type.
    keeps_integers: bool,
    push_in_type: fn(&Axis, u64, &mut Vec<u8>),
    pub stored: Option<Words>,
}

impl<'a> Speller<'a> {
    pub fn new(axis: &'a Axis, given: Option<Type>, float: Type, wording: Wording) -> Result<Self> {
        let keeps_integers = given.is_none();
        let mut speller = Self {
            axis,
            keeps_integers,
            push_in_type: with_type!(given.unwrap_or(float), |T| {
                axis.check::<T>(|number| !(keeps_integers && number.is_integer()))?;
                |axis, index, text| axis.cell::<T>(index).push_text(text)
            }),
            stored: None,
        };
        let cell = |index| {
            let mut text = Vec::new();
            speller.push(index, &mut text);
            text
        };
        let spelled = |word| {
            let mut text = Vec::new();
            tuplewise::io::Cell::Word(word).push_text(&mut text, wording.verbatim);
            text
        };
        speller.stored = match &axis.values {
            Values::Words(words) => Some(words.iter().map(spelled).collect()),
            _ => (axis.len() <= LONGEST_STORED).then(|| (0..axis.len()).map(cell).collect()),
        };
        Ok(speller)
    }

    #[inline]
    pub fn push(&self, index: u64, text: &mut Vec<u8>) {
        if let Some(cells) = &self.stored {
            return text.extend_from_slice(&cells[index as usize]);
        }
        match self.axis.number(index) {
            Some(Number::Integer(integer)) if self.keeps_integers => {
                text.extend_from_slice(itoa::Buffer::new().format(integer).as_bytes());
            }
            _ => (self.push_in_type)(self.axis, index, text),
        }
    }
}

/// Gives single rows by their numbers, for notes and JSON.
pub struct RowSpeller<'a> {
    pub spellers: Vec<Speller<'a>>,
    pub indices: Product<'a, u64>,
    pub header: Option<&'a Words>,
}

impl RowSpeller<'_> {
    /// Such as `row 7 (a=1, b="red")`.
    pub fn describe(&self, number: u64) -> String {
        let cells = self
            .cells(number)
            .enumerate()
            .map(|(column, (text, is_word))| {
                let text = if is_word {
                    quoted(text.as_bytes())
                } else {
                    text
                };
                match self.header {
                    Some(names) => format!("{}={text}", String::from_utf8_lossy(&names[column])),
                    None => text,
                }
            });
        format!("row {number} ({})", cells.collect::<Vec<_>>().join(", "))
    }

    pub fn json(&self, number: u64) -> Vec<serde_json::Value> {
        let value = |(text, is_word): (String, bool)| {
            let integer = text.parse().ok().and_then(serde_json::Number::from_i128);
            match (integer, text.parse::<f64>()) {
                (Some(integer), _) if !is_word => integer.into(),
                (_, Ok(float)) if !is_word => json_number(float),
                _ => text.into(),
            }
        };
        self.cells(number).map(value).collect()
    }

    /// The text of each, and whether it is a word.
    fn cells(&self, number: u64) -> impl Iterator<Item = (String, bool)> {
        let indices = self.indices.row(number).expect("the job gave this row");
        let cells = indices.into_iter().zip(self.spellers.iter().cycle());
        cells.map(|(index, speller)| {
            let mut text = Vec::new();
            match &speller.axis.values {
                Values::Words(words) => text.extend(&words[index as usize]),
                _ => speller.push(index, &mut text),
            }
            let is_word = matches!(speller.axis.values, Values::Words(_));
            (String::from_utf8_lossy(&text).into_owned(), is_word)
        })
    }
}
