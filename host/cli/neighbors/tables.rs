//! The table of neighbours, and that of their distances.

use std::io;

use tuplewise::{Float, Within};
use tuplewise_files::{FileFloat, Shape, TableWriter, Value};

use crate::failure::{Failure, Result};
use crate::output::Output;
use crate::sets::Sets;

/// The indices that are turned into i64 at once.
const INDICES_IN_A_BLOCK: usize = 1 << 18;

pub struct Tables<'a, T> {
    sets: &'a Sets<T>,
    indices: Option<Sink<'a, i64>>,
    distances: Option<Sink<'a, T>>,
}

struct Sink<'a, V> {
    output: &'a Output,
    writer: TableWriter<V>,
    is_labelled: bool,
}

impl<'a, V: Value> Sink<'a, V> {
    /// `None` if the table goes nowhere.
    fn start(output: &'a Output, shape: Shape, has_labels: bool) -> Result<Option<Self>> {
        Ok(output.table(shape, None)?.map(|writer| Self {
            output,
            writer,
            is_labelled: has_labels && output.is_text(),
        }))
    }

    fn finish(self) -> Result<()> {
        (self.writer.finish()).map_err(|error| self.output.failure(&error))
    }
}

impl<'a, T: Float + FileFloat> Tables<'a, T> {
    /// The outputs and the shapes are those of the indices and then of the distances.
    pub fn start(
        sets: &'a Sets<T>,
        (output, distances): (&'a Output, Option<&'a Output>),
        [mut shape, shape_of_distances]: [Shape; 2],
    ) -> Result<Self> {
        let has_labels = sets.is_labelled();
        if has_labels && output.is_text() {
            // Names take the indices' place, and the writer counts no labels in the width.
            shape = Shape::Growing(0);
        }
        let distances = distances.map(|output| Sink::start(output, shape_of_distances, has_labels));
        Ok(Self {
            sets,
            distances: distances.transpose()?.flatten(),
            indices: Sink::start(output, shape, has_labels)?,
        })
    }

    /// Each point has `k` neighbours.
    pub fn write_nearest(&mut self, indices: &[usize], distances: &[T], k: usize) -> Result<()> {
        let [first, second] = self.sets.sides();
        self.write_distances(|sink| {
            let labels = first.contents.labels.as_ref();
            sink.writer
                .write_labelled(distances.len() / k, labels, distances)
        })?;
        self.write_indices(|sink| {
            if !sink.is_labelled {
                return write_numbers(&mut sink.writer, indices, k);
            }
            indices.chunks(k).enumerate().try_for_each(|(i, row)| {
                let others = row.iter().map(|&j| second.name_of(j));
                let names = Vec::from_iter(std::iter::once(first.name_of(i)).chain(others));
                sink.writer.write_row(names.iter().map(AsRef::as_ref), &[])
            })
        })
    }

    pub fn write_pairs(&mut self, block: &Within<T>) -> Result<()> {
        let sets = self.sets;
        let mut names = block.pairs.iter().map(|&pair| sets.names(pair));
        self.write_distances(|sink| {
            if !sink.is_labelled {
                return sink
                    .writer
                    .write_rows(block.distances.len(), &block.distances);
            }
            (names.clone().zip(&block.distances))
                .try_for_each(|([i, j], &distance)| sink.writer.write_row([&*i, &*j], &[distance]))
        })?;
        self.write_indices(|sink| {
            if !sink.is_labelled {
                return write_numbers(&mut sink.writer, block.pairs.as_flattened(), 2);
            }
            names.try_for_each(|[i, j]| sink.writer.write_row([&*i, &*j], &[]))
        })
    }

    /// Neither file appears until both are written.
    pub fn finish(mut self) -> Result<()> {
        self.write_distances(|sink| sink.writer.flush())?;
        self.write_indices(|sink| sink.writer.flush())?;
        self.distances.map_or(Ok(()), Sink::finish)?;
        self.indices.map_or(Ok(()), Sink::finish)
    }

    fn write_distances(
        &mut self,
        write: impl FnOnce(&mut Sink<T>) -> io::Result<()>,
    ) -> Result<()> {
        let Some(sink) = &mut self.distances else {
            return Ok(());
        };
        write(sink).map_err(|error| sink.output.failure(&error))
    }

    fn write_indices(
        &mut self,
        write: impl FnOnce(&mut Sink<i64>) -> io::Result<()>,
    ) -> Result<()> {
        let Some(sink) = &mut self.indices else {
            return Ok(());
        };
        match write(sink).map_err(|error| sink.output.failure(&error)) {
            // The file of distances is still wanted.
            Err(Failure::ClosedPipe) if self.distances.is_some() => {
                self.indices = None;
                Ok(())
            }
            written => written,
        }
    }
}

fn write_numbers(writer: &mut TableWriter<i64>, indices: &[usize], width: usize) -> io::Result<()> {
    let mut blocks = indices.chunks(INDICES_IN_A_BLOCK.next_multiple_of(width));
    blocks.try_for_each(|block| {
        let numbers = Vec::from_iter(block.iter().map(|&index| index as i64));
        writer.write_rows(block.len() / width, &numbers)
    })
}
