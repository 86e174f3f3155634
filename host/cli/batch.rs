//! `--batch` and `--other-batch`, and the batches that files of frames are.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use clap::Args;
use tuplewise::{Batch, Device};
use tuplewise_files::{Systems, Words, counted, quoted};

use crate::failure::{Failure, Result};
use crate::set::Set;

#[derive(Args)]
#[group(skip)]
pub struct Batching {
    /// Each row's system, from this column or file. A system's rows are adjacent, and no pair joins two
    /// systems [default: the frames of an XYZ file, or the first axis of a 3-D .npy]
    #[arg(long, value_name = "COL|FILE")]
    batch: Option<String>,

    /// The systems of OTHER, which go with those of FILE that have the same labels
    #[arg(
        long,
        value_name = "COL|FILE",
        requires = "other",
        conflicts_with = "random"
    )]
    other_batch: Option<String>,
}

impl Batching {
    pub fn of_each_set(&self) -> [Option<&String>; 2] {
        [self.batch.as_ref(), self.other_batch.as_ref()]
    }

    /// The files that they are in, unless they turn out to be columns.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.of_each_set().into_iter().flatten().map(Path::new)
    }
}

/// The systems of a job, numbered in the order in which they first appear.
#[derive(Clone)]
pub struct Batches {
    /// Each system's. That of a frame is its number.
    pub labels: Words,
    pub first: Batch,
    pub other: Option<Batch>,
}

impl Batches {
    /// `None` if neither set has systems. A note on the sets goes with those of the first.
    pub fn of<T>(first: &mut Set<T>, other: Option<&Set<T>>) -> Result<Option<Self>> {
        let systems = systems_of(first)?;
        let Some(other) = other else {
            let alone = |systems: Systems| Self::new(systems.labels, &systems.sizes, None);
            return systems.map(alone).transpose();
        };
        let (name, other_name) = (&first.name, &other.name);
        let lacking = |name, option| {
            Failure::Job(format!(
                "only one of the sets is a batch; give the systems of {name} to {option}"
            ))
        };
        let (systems, others) = match (systems, systems_of(other)?) {
            (Some(systems), Some(others)) => (systems, others),
            (Some(_), None) => return Err(lacking(other_name, "--other-batch")),
            (None, Some(_)) => return Err(lacking(name, "--batch")),
            (None, None) => return Ok(None),
        };
        let [count, other_count] = [&systems, &others].map(|systems| systems.sizes.len());
        if count != other_count
            && first.contents.systems.is_none()
            && other.contents.systems.is_none()
        {
            return Err(Failure::Job(format!(
                "{name} has {}, and {other_name} has {other_count}",
                counted(count, "frame")
            )));
        }
        let batches = Self::matched(&systems, &others)?;
        let lone = 2 * batches.labels.len() - count - other_count;
        first.contents.notes.extend((lone > 0).then(|| {
            let systems = counted(lone, "system");
            format!("found no pairs for {systems} whose label only one of the sets has")
        }));
        Ok(Some(batches))
    }

    fn matched(systems: &Systems, others: &Systems) -> Result<Self> {
        let mut labels = Vec::from_iter(systems.labels.iter());
        let numbers: HashMap<_, _> = labels.iter().copied().zip(0..).collect();
        let mut of_rows = Vec::<i64>::new();
        for (label, &size) in others.labels.iter().zip(&others.sizes) {
            let number = numbers.get(label).copied().unwrap_or_else(|| {
                labels.push(label);
                labels.len() as i64 - 1
            });
            of_rows.extend(std::iter::repeat_n(number, size));
        }
        let other = Device::cpu().batch(&of_rows)?;
        Self::new(labels.into_iter().collect(), &systems.sizes, Some(other))
    }

    /// The first set has no rows of the systems past its `sizes`.
    fn new(labels: Words, sizes: &[usize], other: Option<Batch>) -> Result<Self> {
        let sizes = (0..labels.len()).map(|system| sizes.get(system).copied().unwrap_or(0));
        Ok(Self {
            first: Batch::from_sizes(sizes)?,
            labels,
            other,
        })
    }

    /// For each system, what the frame of its label has, or else the default.
    pub fn by_frame<V: Copy + Default>(&self, of_frames: &[V]) -> Vec<V> {
        let find = |label| of_frames.get(str::from_utf8(label).ok()?.parse::<usize>().ok()?);
        let found = self.labels.iter().map(find);
        found
            .map(|value| value.copied().unwrap_or_default())
            .collect()
    }

    /// The system of a row of the first set.
    pub fn system_of(&self, row: usize) -> usize {
        let mut systems = 0..self.labels.len();
        while systems.len() > 1 {
            let middle = systems.start.midpoint(systems.end);
            match self.first.rows(middle).start <= row {
                true => systems.start = middle,
                false => systems.end = middle,
            }
        }
        systems.start
    }

    /// The rows that a point of this system is paired with.
    pub fn partners(&self, system: usize) -> Range<usize> {
        let batch = self.other.as_ref().unwrap_or(&self.first);
        if system < batch.len() {
            batch.rows(system)
        } else {
            0..0
        }
    }

    /// A system, for a message.
    pub fn describe(&self, system: usize) -> String {
        format!("system {}", quoted(&self.labels[system]))
    }
}

/// Those of its option, or else its frames. One frame of an XYZ file is no batch.
fn systems_of<T>(set: &Set<T>) -> Result<Option<Systems>> {
    let frames = set.contents.frames.as_ref();
    match (
        &set.contents.systems,
        frames.filter(|frames| frames.lattices.len() != 1),
    ) {
        (Some(_), Some(frames)) => Err(Failure::Job(format!(
            "{}: it is a batch of {} already, so it takes no other labels",
            set.name,
            counted(frames.sizes.len(), "frame")
        ))),
        (None, Some(frames)) => Ok(Some(Systems {
            labels: (0..frames.sizes.len())
                .map(|frame| frame.to_string())
                .collect(),
            sizes: frames.sizes.clone(),
        })),
        (systems, None) => Ok(systems.clone()),
    }
}
