//! An axis's values as text.

use tuplewise::Product;
use tuplewise_files::{Guard, Value, Words, quoted};

use super::axis::{Axis, LONGEST_STORED, Values};
use super::number::{Cell, Number, Type, with_type};
use crate::failure::Result;
use crate::output::json_number;

/// Gives an axis's values as cells of text.
pub struct Speller<'a> {
    axis: &'a Axis,
    /// Whether `--type` converts every value. Otherwise only decimals are rounded.
    converts: bool,
    is_single: bool,
    push_in_type: fn(&Axis, u64, &mut Vec<u8>),
    pub stored: Option<Words>,
    /// For each of the stored cells, or empty if none is.
    is_guarded: Vec<bool>,
}

impl<'a> Speller<'a> {
    pub fn new(axis: &'a Axis, given: Option<Type>, float: Type, guard: Guard) -> Result<Self> {
        let converts = given.is_some();
        let mut speller = Self {
            axis,
            converts,
            is_single: float == Type::F32,
            push_in_type: with_type!(given.unwrap_or(float), |T| {
                axis.check::<T>(|number| converts || !number.is_integer())?;
                |axis, index, text| axis.cell::<T>(index).push_text(text)
            }),
            stored: None,
            is_guarded: Vec::new(),
        };
        let cell = |index| {
            let mut text = Vec::new();
            speller.push(index, &mut text);
            text
        };
        if let Values::Words(words) = &axis.values {
            let spelled = |word| {
                let mut text = Vec::new();
                let is_guarded = tuplewise_files::Cell::Word(word).push_text(&mut text, guard);
                speller.is_guarded.push(is_guarded);
                text
            };
            speller.stored = Some(words.iter().map(spelled).collect());
        } else if axis.len() <= LONGEST_STORED {
            speller.stored = Some((0..axis.len()).map(cell).collect());
        }
        Ok(speller)
    }

    /// Says whether the cell was guarded.
    #[inline]
    pub fn push(&self, index: u64, text: &mut Vec<u8>) -> bool {
        if let Some(cells) = &self.stored {
            text.extend_from_slice(&cells[index as usize]);
            return self.is_guarded.get(index as usize) == Some(&true);
        }
        match self.as_typed(index) {
            Some(typed) => _ = tuplewise_files::Cell::Word(typed).push_text(text, Guard::Off),
            None => self.push_number(index, text),
        }
        false
    }

    /// A value's own text, unless an option has changed the value.
    fn as_typed(&self, index: u64) -> Option<&[u8]> {
        let loses_digits = |number: Number| {
            let single = f32::from_number(number).and_then(|single| single.to_text().parse().ok());
            !number.is_integer() && single != f64::from_number(number)
        };
        let typed = self.axis.text(index).filter(|_| !self.converts)?;
        (!(self.is_single && self.axis.number(index).is_some_and(loses_digits))).then_some(typed)
    }

    /// With the fewest digits.
    fn push_number(&self, index: u64, text: &mut Vec<u8>) {
        match self.axis.number(index) {
            Some(Number::Integer(integer)) if !self.converts => {
                text.extend_from_slice(itoa::Buffer::new().format(integer).as_bytes());
            }
            _ => (self.push_in_type)(self.axis, index, text),
        }
    }

    fn number_text(&self, index: u64) -> String {
        let mut text = Vec::new();
        self.push_number(index, &mut text);
        String::from_utf8_lossy(&text).into_owned()
    }

    fn shown(&self, index: u64) -> String {
        match (&self.axis.values, self.as_typed(index)) {
            (Values::Words(words), _) => quoted(&words[index as usize]),
            (_, Some(typed)) => String::from_utf8_lossy(typed).into_owned(),
            (_, None) => self.number_text(index),
        }
    }

    /// A number is a string where only its spelling tells it from another value, as 3.10 from 3.1.
    fn json(&self, index: u64) -> serde_json::Value {
        if let Values::Words(words) = &self.axis.values {
            return String::from_utf8_lossy(&words[index as usize]).into();
        }
        let (shown, text) = (self.shown(index), self.number_text(index));
        let is_twin = |other| self.number_text(other) == text && self.shown(other) != shown;
        if shown != text && (0..self.axis.len()).any(is_twin) {
            return shown.into();
        }
        let integer = text.parse().ok().and_then(serde_json::Number::from_i128);
        match (integer, text.parse::<f64>()) {
            (Some(integer), _) => integer.into(),
            (_, Ok(float)) if text.parse::<i128>().is_err() => json_number(float),
            _ => text.into(),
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
        let cells = self.cells(number).enumerate();
        let cells = cells.map(|(column, (index, speller))| {
            let text = speller.shown(index);
            match self.header {
                Some(names) => format!("{}={text}", String::from_utf8_lossy(&names[column])),
                None => text,
            }
        });
        format!("row {number} ({})", cells.collect::<Vec<_>>().join(", "))
    }

    pub fn json(&self, number: u64) -> Vec<serde_json::Value> {
        let cells = self.cells(number);
        cells.map(|(index, speller)| speller.json(index)).collect()
    }

    fn cells(&self, number: u64) -> impl Iterator<Item = (u64, &Speller<'_>)> {
        let indices = self.indices.row(number).expect("the job gave this row");
        indices.into_iter().zip(self.spellers.iter().cycle())
    }
}
