//! Writes a product. A `.npy` file of short axes is the product of their values. Anything else is the
//! product of their indices, each of which then becomes a value or its text.

use std::any::type_name;
use std::io;

use tuplewise::index::MixedRadix;
use tuplewise_files::{
    Cell as FileCell, ColumnType, Shape, TableWriter, UntypedWriter, Value, ValueType, Words,
    quoted,
};

use super::axis::{Axis, LONGEST_STORED, Values};
use super::job::{Job, Report, Stream, Take};
use super::number::{Cell, Number, Type, with_type};
use super::speller::Speller;
use crate::failure::{Failure, Result};
use crate::ranks;
use crate::running::Watch;

const CELLS_CONVERTED_AT_ONCE: usize = 1 << 16;

/// The rows that formulas give, in place of all the product's.
pub struct Picked<'a> {
    pub size: Size,
    /// The type that the terms were computed in, if the rows have them.
    pub term_type: Option<Type>,
    /// A row is its indices, and then any term as the bits of an f64.
    pub stream: &'a Stream<'a>,
}

/// How many they are.
#[derive(Clone, Copy, PartialEq)]
pub enum Size {
    Every,
    Counted(u64),
    Unknown,
    /// Not known either; and ranks do not each have a part of them, but all.
    Ranked,
}

impl Job<'_> {
    pub fn write(&self, picked: Option<&Picked>) -> Result<Report> {
        let wants_numbers = self.cell_type.is_some() || !self.output.holds_words();
        let mut words = self
            .axes
            .iter()
            .filter_map(|axis| Some((axis, axis.telling_word()?)));
        match words.next() {
            Some((axis, word)) if wants_numbers => Err(Failure::Job(format!(
                "{axis}: {} is a word, and words go only to CSV, TSV or Parquet, without --type",
                quoted(word)
            ))),
            _ if self.output.is_parquet() => self.write_parquet(picked),
            Some(_) => self.write_text(picked),
            None if self.output.is_text() && (picked.is_some() || !self.output.is_discarded()) => {
                self.write_text(picked)
            }
            None => with_type!(self.common_type(self.axes, picked), |T| self
                .write_numbers::<T>(picked)),
        }
    }

    /// The type that holds these axes, and any term.
    fn common_type(&self, axes: &[Axis], picked: Option<&Picked>) -> Type {
        let has_decimals = |axis: &&Axis| axis.telling_numbers().any(|number| !number.is_integer());
        let floats = axes
            .iter()
            .filter(has_decimals)
            .map(|axis| self.float_type(axis));
        let floats = floats.chain(picked.and_then(|picked| picked.term_type));
        let widest = floats.max_by_key(|&float| float == Type::F64);
        self.cell_type.or(widest).unwrap_or_else(|| {
            let is_huge =
                |number| matches!(number, Number::Integer(integer) if integer > i64::MAX.into());
            if axes.iter().flat_map(Axis::telling_numbers).any(is_huge) {
                Type::U64
            } else {
                Type::I64
            }
        })
    }

    fn write_numbers<T: Cell>(&self, picked: Option<&Picked>) -> Result<Report> {
        self.axes
            .iter()
            .try_for_each(|axis| axis.check::<T>(|_| true))?;
        let store = |axis: &Axis| -> Option<Vec<T>> {
            let cells = (0..axis.len()).map(|index| axis.cell(index));
            (axis.len() <= LONGEST_STORED).then(|| cells.collect())
        };
        let stored: Vec<_> = self.axes.iter().map(store).collect();
        if picked.is_none() && stored.iter().all(Option::is_some) {
            let stream = |watch: &mut Watch, take: &mut Take<T>| {
                self.stream(self.device.product(stored.iter().flatten()), watch, take)
            };
            return self.fill(None, &stream, TableWriter::write_rows);
        }
        let (axes, width) = (self.width(), self.table_width(picked));
        let push_row = |row: &[u64], values: &mut Vec<T>| {
            let cells = row[..axes]
                .iter()
                .zip(self.axes.iter().zip(&stored).cycle());
            values.extend(cells.map(|(&index, (axis, stored))| match stored {
                Some(values) => values[index as usize],
                None => axis.cell::<T>(index),
            }));
            row.get(axes)
                .map_or(Ok(()), |&bits| term_as(bits).map(|term| values.push(term)))
        };
        let mut values = Vec::new();
        self.fill_from_indices(picked, |writer, rows, cells| {
            if cells.is_empty() {
                return writer.write_rows(rows, &[]);
            }
            let mut pieces = cells.chunks(CELLS_CONVERTED_AT_ONCE.next_multiple_of(width));
            pieces.try_for_each(|piece| {
                values.clear();
                let mut rows = piece.chunks(width);
                rows.try_for_each(|row| push_row(row, &mut values))?;
                writer.write_rows(piece.len() / width, &values)
            })
        })
    }

    /// `None` for words.
    fn own_type(&self, axis: &Axis) -> Option<Type> {
        let is_of_words = matches!(axis.values, Values::Words(_));
        (!is_of_words).then(|| self.common_type(std::slice::from_ref(axis), None))
    }

    /// That of each column, if the table is Parquet.
    fn column_types(&self, picked: Option<&Picked>) -> Vec<ColumnType> {
        if !self.output.is_parquet() {
            return Vec::new();
        }
        let of_axes = Vec::from_iter(self.axes.iter().map(|axis| self.own_type(axis)));
        let term = picked.and_then(|picked| picked.term_type);
        let term = term.map(|float| self.cell_type.or(Some(float)));
        let types = of_axes.into_iter().cycle().take(self.width()).chain(term);
        let of_numbers = |own| with_type!(own, |T| ColumnType::of::<T>());
        Vec::from_iter(types.map(|own| own.map_or(ColumnType::WORDS, of_numbers)))
    }

    fn write_parquet(&self, picked: Option<&Picked>) -> Result<Report> {
        let mut getters = Vec::<fn(&Axis, u64) -> FileCell>::new();
        for axis in self.axes {
            getters.push(match self.own_type(axis) {
                Some(own) => with_type!(own, |T| {
                    axis.check::<T>(|_| true)?;
                    |axis, index| axis.cell::<T>(index).into()
                }),
                None => |axis, index| FileCell::Word(axis.text(index).unwrap_or_default()),
            });
        }
        let axes = Vec::from_iter(self.axes.iter().zip(getters).cycle().take(self.width()));
        let term: fn(u64) -> io::Result<FileCell<'static>> =
            with_type!(self.cell_type.unwrap_or(Type::F64), |T| |bits| {
                term_as::<T>(bits).map(Into::into)
            });
        self.fill_from_indices(picked, |writer, rows, cells| {
            let terms = cells.iter().skip(axes.len()).step_by(axes.len() + 1);
            if self.table_width(picked) > axes.len() {
                terms.copied().try_for_each(|bits| term(bits).map(drop))?;
            }
            writer.write_cells(rows, cells, &|column, cell| match axes.get(column) {
                Some((axis, get)) => get(axis, cell),
                None => term(cell).expect("the type holds every term"),
            })
        })
    }

    fn write_text(&self, picked: Option<&Picked>) -> Result<Report> {
        let spellers = self.spellers()?;
        if let Some(file) = &self.output.file
            && picked.is_none_or(|picked| picked.size == Size::Every)
        {
            let room = file.check_room(self.least_text_bytes(&spellers));
            room.map_err(|error| self.output.failure(&error))?;
        }
        let by_column: Vec<&Speller> = spellers.iter().cycle().take(self.width()).collect();
        let is_single = picked.is_some_and(|picked| picked.term_type == Some(Type::F32));
        self.fill_from_indices(picked, |writer, rows, cells| {
            writer.write_spelled(rows, cells, |column, cell, text| {
                match by_column.get(column) {
                    Some(speller) => return speller.push(cell, text),
                    None if is_single => (f64::from_bits(cell) as f32).push_text(text),
                    None => f64::from_bits(cell).push_text(text),
                }
                false
            })
        })
    }

    /// Exact for a column's whole periods, if its axis is stored. Any other cell has at least a character and a delimiter.
    fn least_text_bytes(&self, spellers: &[Speller]) -> u128 {
        let rows = self.rows.end - self.rows.start;
        if self.copies.rule().is_some() {
            return 2 * u128::from(rows) * self.width() as u128;
        }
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

    fn table_width(&self, picked: Option<&Picked>) -> usize {
        self.width() + usize::from(picked.is_some_and(|picked| picked.term_type.is_some()))
    }

    fn fill_from_indices<V: Value>(
        &self,
        picked: Option<&Picked>,
        write: impl FnMut(&mut TableWriter<V>, usize, &[u64]) -> io::Result<()>,
    ) -> Result<Report> {
        let all = |watch: &mut Watch, take: &mut Take| self.stream(self.indices(), watch, take);
        self.fill(picked, picked.map_or(&all, |picked| picked.stream), write)
    }

    /// `write` takes each block's number of rows, and its cells.
    fn fill<T, V: Value>(
        &self,
        picked: Option<&Picked>,
        stream: &Stream<T>,
        mut write: impl FnMut(&mut TableWriter<V>, usize, &[T]) -> io::Result<()>,
    ) -> Result<Report> {
        let size = picked.map_or(Size::Every, |picked| picked.size);
        let (writer, mut watch) =
            self.start_table(ValueType::of::<V>(), size, self.table_width(picked))?;
        let writer = writer.map(|writer| writer.with_types(&self.column_types(picked)));
        let (mut writer, mut count) = (writer.map(UntypedWriter::typed), 0);
        stream(&mut watch, &mut |rows, cells| {
            count += rows as u64;
            let Some(writer) = &mut writer else {
                return Ok(());
            };
            let mut written = write(writer, rows, cells);
            // The next row that passes may be long in coming.
            if written.is_ok() && size != Size::Every && rows > 0 {
                written = writer.flush();
            }
            written.map_err(|error| self.output.failure(&error))
        })?;
        self.finish_table(writer.map(TableWriter::untyped), size, count, watch)
    }

    fn start_table(
        &self,
        value_type: ValueType,
        size: Size,
        width: usize,
    ) -> Result<(Option<UntypedWriter>, Watch)> {
        let shape = match size {
            Size::Every => Shape::Table(self.rows.end - self.rows.start, width),
            Size::Counted(rows) => Shape::Table(rows, width),
            Size::Unknown | Size::Ranked => Shape::Growing(width),
        };
        let (output, header) = (self.output, self.header.as_ref());
        Ok(match size {
            Size::Ranked => (
                output.untyped_table(value_type, shape, header)?,
                Watch::new("product"),
            ),
            _ => (
                output.part(value_type, shape, header)?,
                Watch::of_a_part("product"),
            ),
        })
    }

    /// `count` is the number of this rank's rows.
    fn finish_table(
        &self,
        writer: Option<UntypedWriter>,
        size: Size,
        mut count: u64,
        mut watch: Watch,
    ) -> Result<Report> {
        self.output.finish_part(writer)?;
        if size != Size::Ranked {
            watch.join_parts()?;
            count = ranks::team().gather(vec![count])?.iter().sum();
        }
        Ok(Report::new(count, &watch))
    }
}

fn term_as<T: Cell>(bits: u64) -> io::Result<T> {
    let term = Number::from_f64(f64::from_bits(bits));
    T::from_number(term).ok_or_else(|| {
        io::Error::other(format!(
            "{} cannot hold the term {term}; leave out --type",
            type_name::<T>()
        ))
    })
}
