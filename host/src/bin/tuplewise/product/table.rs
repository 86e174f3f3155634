//! Writes a product. A `.npy` file of short axes is the product of their values. Anything else is the
//! product of their indices, each of which then becomes a value or its text.

use std::io;
use std::ops::Range;

use tuplewise::index::MixedRadix;
use tuplewise::io::{Shape, TableWriter, Value, Words, quoted};
use tuplewise::{Backend, Device, Element, Product};

use super::axis::{Axis, Values};
use super::number::{Cell, Number, Type, with_type};
use crate::failure::{Failure, Result};
use crate::output::{Output, Wording};
use crate::running::{Precision, Watch};

/// An axis up to this long is converted once, before the first row. A longer one is never stored.
const LONGEST_STORED: u64 = 1 << 16;
const CELLS_CONVERTED_AT_ONCE: usize = 1 << 16;

pub struct Job<'a> {
    pub device: &'a Device,
    pub axes: &'a [Axis],
    pub copies: usize,
    pub rows: Range<u64>,
    pub header: Option<Words>,
    pub cell_type: Option<Type>,
    pub precision: Option<Precision>,
    pub output: &'a Output,
    pub wording: Wording,
}

impl Job<'_> {
    /// Gives the back end, and the seconds that it took.
    pub fn write(&self) -> Result<(Backend, f64)> {
        let wants_numbers = self.cell_type.is_some() || !self.output.is_text();
        let mut words = self
            .axes
            .iter()
            .filter_map(|axis| Some((axis, axis.telling_word()?)));
        match words.next() {
            Some((axis, word)) if wants_numbers => Err(Failure::Job(format!(
                "{axis}: {} is a word, and words go only to CSV or TSV, without --type",
                quoted(word)
            ))),
            Some(_) => self.write_text(),
            None if self.output.is_text() && !self.output.is_discarded() => self.write_text(),
            None => with_type!(self.common_type(), |T| self.write_numbers::<T>()),
        }
    }

    fn common_type(&self) -> Type {
        let has_decimals = |axis: &&Axis| axis.telling_numbers().any(|number| !is_integer(&number));
        let floats = self
            .axes
            .iter()
            .filter(has_decimals)
            .map(|axis| self.float_type(axis));
        let widest = floats.max_by_key(|&float| float == Type::F64);
        self.cell_type.or(widest).unwrap_or_else(|| {
            let is_huge =
                |number| matches!(number, Number::Integer(integer) if integer > i64::MAX.into());
            if self
                .axes
                .iter()
                .flat_map(Axis::telling_numbers)
                .any(is_huge)
            {
                Type::U64
            } else {
                Type::I64
            }
        })
    }

    fn float_type(&self, axis: &Axis) -> Type {
        match (self.precision, &axis.values) {
            (Some(Precision::F32), _) => Type::F32,
            (None, Values::File(list)) if list.is_single_precision() => Type::F32,
            _ => Type::F64,
        }
    }

    fn write_numbers<T: Cell>(&self) -> Result<(Backend, f64)> {
        self.axes
            .iter()
            .try_for_each(|axis| axis.check::<T>(|_| true))?;
        let store = |axis: &Axis| -> Option<Vec<T>> {
            let cells = (0..axis.len()).map(|index| axis.cell(index));
            (axis.len() <= LONGEST_STORED).then(|| cells.collect())
        };
        let stored: Vec<_> = self.axes.iter().map(store).collect();
        if stored.iter().all(Option::is_some) {
            return self.stream(
                self.device.product(stored.iter().flatten()),
                TableWriter::write_rows,
            );
        }
        let convert = |indices: &[u64]| {
            let cells = indices.iter().zip(self.axes.iter().zip(&stored).cycle());
            let values = cells.map(|(&index, (axis, stored))| match stored {
                Some(values) => values[index as usize],
                None => axis.cell::<T>(index),
            });
            values.collect::<Vec<T>>()
        };
        let length = CELLS_CONVERTED_AT_ONCE.next_multiple_of(self.width().max(1));
        self.stream(self.indices(), |writer, rows, indices| {
            if indices.is_empty() {
                return writer.write_rows(rows, &[]);
            }
            let mut pieces = indices.chunks(length).map(convert);
            pieces.try_for_each(|values| writer.write_rows(values.len() / self.width(), &values))
        })
    }

    fn write_text(&self) -> Result<(Backend, f64)> {
        let spellers = self
            .axes
            .iter()
            .map(|axis| Speller::new(axis, self.cell_type, self.float_type(axis), self.wording));
        let spellers: Vec<Speller> = spellers.collect::<Result<_>>()?;
        if let Some(file) = &self.output.file {
            let room = file.check_room(self.least_text_bytes(&spellers));
            room.map_err(|error| self.output.failure(&error))?;
        }
        let by_column: Vec<&Speller> = spellers.iter().cycle().take(self.width()).collect();
        self.stream(self.indices(), |writer, rows, indices| {
            writer.write_spelled(rows, indices, |column, index, text| {
                by_column[column].push(index, text)
            })
        })
    }

    /// Exact for a column's whole periods, if its axis is stored. Any other cell has at least a character and a delimiter.
    fn least_text_bytes(&self, spellers: &[Speller]) -> u128 {
        let lengths: Vec<u64> = self
            .axes
            .iter()
            .map(Axis::len)
            .cycle()
            .take(self.width())
            .collect();
        let places = MixedRadix::new(&lengths)
            .into_iter()
            .flat_map(MixedRadix::places);
        let rows = self.rows.end - self.rows.start;
        let longer_by = |speller: &Speller| -> u128 {
            let cells = speller.stored.iter().flat_map(Words::iter);
            cells.map(|cell| cell.len() as u128 - 1).sum()
        };
        let extras: Vec<u128> = spellers.iter().map(longer_by).collect();
        let columns = places.zip(extras.iter().cycle()).map(|(place, extra)| {
            2 * u128::from(rows) + u128::from(rows / place.period() * place.stride()) * extra
        });
        columns.sum()
    }

    fn width(&self) -> usize {
        self.axes.len() * self.copies
    }

    fn indices(&self) -> Product<'_, u64> {
        self.device
            .product_of_indices(self.axes.iter().map(Axis::len))
    }

    /// `write` takes each block's number of rows, and its cells.
    fn stream<T: Element, V: Value>(
        &self,
        product: Product<T>,
        mut write: impl FnMut(&mut TableWriter<V>, usize, &[T]) -> io::Result<()>,
    ) -> Result<(Backend, f64)> {
        let shape = Shape::Table(self.rows.end - self.rows.start, self.width());
        let mut writer = self.output.table(shape, self.header.as_ref())?;
        let failed = |error| self.output.failure(&error);
        let mut watch = Watch::new("product");
        let product = product.repeat(self.copies).rows(self.rows.clone());
        product
            .progress(|progress| watch.update(progress))
            .stream(|_, block| {
                let cells = block.as_slice().expect("a block is on the host");
                let written = writer
                    .as_mut()
                    .map(|writer| write(writer, block.rows(), cells));
                written.unwrap_or(Ok(())).map_err(failed)
            })?;
        writer.map_or(Ok(()), TableWriter::finish).map_err(failed)?;
        Ok((watch.backend, watch.seconds()))
    }
}

fn is_integer(number: &Number) -> bool {
    matches!(number, Number::Integer(_))
}

/// Gives an axis's values as cells of text.
struct Speller<'a> {
    axis: &'a Axis,
    /// Whether integers are written as they are, whatever the type.
    keeps_integers: bool,
    push_in_type: fn(&Axis, u64, &mut Vec<u8>),
    stored: Option<Words>,
}

impl<'a> Speller<'a> {
    fn new(axis: &'a Axis, given: Option<Type>, float: Type, wording: Wording) -> Result<Self> {
        let keeps_integers = given.is_none();
        let mut speller = Self {
            axis,
            keeps_integers,
            push_in_type: with_type!(given.unwrap_or(float), |T| {
                axis.check::<T>(|number| !(keeps_integers && is_integer(number)))?;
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
    fn push(&self, index: u64, text: &mut Vec<u8>) {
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
