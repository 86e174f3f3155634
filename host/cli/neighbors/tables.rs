//! The table of neighbours, and those of their distances, shifts and vectors.

use std::borrow::Cow;
use std::io;

use tuplewise::{Float, Within};
use tuplewise_files::{FileFloat, Shape, TableWriter, Value};

use crate::failure::{Failure, Result};
use crate::output::Output;
use crate::sets::Sets;

/// The indices that are turned into i64 at once.
const INDICES_IN_A_BLOCK: usize = 1 << 18;

/// The index of a neighbour that a point of a small system lacks.
pub const MISSING: usize = usize::MAX;

pub struct Tables<'a, T> {
    sets: &'a Sets<T>,
    indices: Option<Sink<'a, i64>>,
    distances: Option<Sink<'a, T>>,
    shifts: Option<Sink<'a, i32>>,
    vectors: Option<Sink<'a, T>>,
}

struct Sink<'a, V> {
    output: &'a Output,
    writer: TableWriter<V>,
    is_labelled: bool,
}

/// What Parquet calls some columns: a few have names of their own, and the rest are numbered.
#[derive(Clone, Copy)]
struct Names {
    own: &'static [&'static str],
    stem: &'static str,
    numbered: usize,
}

impl Names {
    fn of(own: &'static [&'static str]) -> Self {
        Self {
            own,
            stem: "",
            numbered: 0,
        }
    }

    fn and(self, stem: &'static str, numbered: usize) -> Self {
        Self {
            stem,
            numbered,
            ..self
        }
    }

    fn is_empty(self) -> bool {
        self.own.is_empty() && self.numbered == 0
    }

    fn iter(self) -> impl Iterator<Item = String> {
        let numbered = (0..self.numbered).map(move |place| format!("{}_{place}", self.stem));
        self.own.iter().map(|&name| name.into()).chain(numbered)
    }
}

impl<'a, V: Value> Sink<'a, V> {
    /// `None` if the table goes nowhere. Its columns are any of `labels`, and then the others.
    fn start(
        output: Option<&'a Output>,
        mut shape: Shape,
        [labels, names]: [Names; 2],
    ) -> Result<Option<Self>> {
        let Some(output) = output else {
            return Ok(None);
        };
        let is_labelled = !labels.is_empty() && output.holds_words();
        if is_labelled && names.is_empty() {
            // The writer counts no labels in the width.
            shape = Shape::Growing(0);
        }
        let header = output.parquet_header(labels.iter().chain(names.iter()));
        Ok(output.table(shape, header.as_ref())?.map(|writer| Self {
            output,
            writer,
            is_labelled,
        }))
    }

    fn write(
        sink: &mut Option<Self>,
        write: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> Result<()> {
        let Some(sink) = sink else {
            return Ok(());
        };
        write(sink).map_err(|error| sink.output.failure(&error))
    }

    fn finish(self) -> Result<()> {
        (self.writer.finish()).map_err(|error| self.output.failure(&error))
    }
}

impl<'a, T: Float + FileFloat> Tables<'a, T> {
    /// `k` is that of the nearest neighbours. Without it, the tables grow.
    pub fn start(
        sets: &'a Sets<T>,
        output: &'a Output,
        [distances, shifts, vectors]: [Option<&'a Output>; 3],
        k: Option<usize>,
    ) -> Result<Self> {
        let (rows, width) = (
            sets.first().contents.values.shape().0 as u64,
            sets.first().width(),
        );
        let [shape, of_distances, of_vectors] = match k {
            Some(k) => [
                Shape::Table(rows, k),
                Shape::Table(rows, k),
                Shape::Table(rows * k as u64, width),
            ],
            None => [Shape::Growing(2), Shape::GrowingList, Shape::Growing(width)],
        };
        let (none, pair) = (Names::of(&[]), Names::of(&["i", "j"]));
        let (indices, distance) = match k {
            Some(k) => (none.and("neighbor", k), none.and("distance", k)),
            None => (pair, Names::of(&["distance"])),
        };
        let labels = match k {
            Some(_) if sets.first().contents.labels.is_some() => Names::of(&["i"]),
            None if sets.is_labelled() => pair,
            _ => none,
        };
        // Labels take the indices' place.
        let neighbors = match k {
            _ if !sets.is_labelled() => [none, indices],
            Some(k) => [Names::of(&["i"]).and("neighbor", k), none],
            None => [pair, none],
        };
        Ok(Self {
            sets,
            distances: Sink::start(distances, of_distances, [labels, distance])?,
            shifts: Sink::start(shifts, of_vectors, [none, none.and("shift", width)])?,
            vectors: Sink::start(vectors, of_vectors, [none, none.and("vector", width)])?,
            indices: Sink::start(Some(output), shape, neighbors)?,
        })
    }

    /// Each point has `k` neighbours.
    pub fn write_nearest(&mut self, indices: &[usize], distances: &[T], k: usize) -> Result<()> {
        let [first, second] = self.sets.sides();
        Sink::write(&mut self.distances, |sink| {
            let labels = first.contents.labels.as_ref();
            sink.writer
                .write_labelled(distances.len() / k, labels, distances)
        })?;
        self.write_indices(|sink| {
            if !sink.is_labelled {
                return write_numbers(&mut sink.writer, indices, k);
            }
            indices.chunks(k).enumerate().try_for_each(|(i, row)| {
                let others = row.iter().map(|&j| match j {
                    MISSING => Cow::from(b"-1"),
                    _ => second.name_of(j),
                });
                let names = Vec::from_iter(std::iter::once(first.name_of(i)).chain(others));
                sink.writer.write_row(names.iter().map(AsRef::as_ref), &[])
            })
        })
    }

    pub fn write_pairs(&mut self, block: &Within<T>) -> Result<()> {
        let sets = self.sets;
        let mut names = block.pairs.iter().map(|&pair| sets.names(pair));
        Sink::write(&mut self.distances, |sink| {
            if !sink.is_labelled {
                return sink
                    .writer
                    .write_rows(block.distances.len(), &block.distances);
            }
            (names.clone().zip(&block.distances))
                .try_for_each(|([i, j], &distance)| sink.writer.write_row([&*i, &*j], &[distance]))
        })?;
        self.write_images(
            block.pairs.len(),
            block.shifts.as_deref(),
            block.vectors.as_deref(),
        )?;
        self.write_indices(|sink| {
            if !sink.is_labelled {
                return write_numbers(&mut sink.writer, block.pairs.as_flattened(), 2);
            }
            names.try_for_each(|[i, j]| sink.writer.write_row([&*i, &*j], &[]))
        })
    }

    /// A row for each of so many `pairs`.
    pub fn write_images(
        &mut self,
        pairs: usize,
        shifts: Option<&[i32]>,
        vectors: Option<&[T]>,
    ) -> Result<()> {
        Sink::write(&mut self.shifts, |sink| {
            sink.writer.write_rows(pairs, shifts.unwrap_or_default())
        })?;
        Sink::write(&mut self.vectors, |sink| {
            sink.writer.write_rows(pairs, vectors.unwrap_or_default())
        })
    }

    /// No file appears until all are written.
    pub fn finish(mut self) -> Result<()> {
        Sink::write(&mut self.distances, |sink| sink.writer.complete())?;
        Sink::write(&mut self.shifts, |sink| sink.writer.complete())?;
        Sink::write(&mut self.vectors, |sink| sink.writer.complete())?;
        self.write_indices(|sink| sink.writer.complete())?;
        self.distances.map_or(Ok(()), Sink::finish)?;
        self.shifts.map_or(Ok(()), Sink::finish)?;
        self.vectors.map_or(Ok(()), Sink::finish)?;
        self.indices.map_or(Ok(()), Sink::finish)
    }

    fn write_indices(
        &mut self,
        write: impl FnOnce(&mut Sink<i64>) -> io::Result<()>,
    ) -> Result<()> {
        let has_files = self.distances.is_some() || self.shifts.is_some() || self.vectors.is_some();
        match Sink::write(&mut self.indices, write) {
            // The files are still wanted.
            Err(Failure::ClosedPipe) if has_files => {
                self.indices = None;
                Ok(())
            }
            written => written,
        }
    }
}

/// [`MISSING`] becomes -1.
fn write_numbers(writer: &mut TableWriter<i64>, indices: &[usize], width: usize) -> io::Result<()> {
    let mut blocks = indices.chunks(INDICES_IN_A_BLOCK.next_multiple_of(width));
    blocks.try_for_each(|block| {
        let numbers = Vec::from_iter(block.iter().map(|&index| index as isize as i64));
        writer.write_rows(block.len() / width, &numbers)
    })
}
