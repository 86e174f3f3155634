//! The points' kinds, numbered in the order of their labels, and the groups that pairs of them make.

use std::hash::Hash;

use tuplewise_gpu::jobs::histogram;

use crate::base::error::require;
use crate::base::memory;
use crate::data::place::{Array, Place};
use crate::{Device, Pairs, Result, Table};

/// In one set.
pub const MOST_KINDS: usize = 1024;

/// One set's kinds.
#[derive(Hash)]
pub(super) struct Labelled {
    /// Distinct, and rising.
    labels: Vec<i64>,
    /// Each point's place among those; or none, if the set was given no kinds.
    pub numbers: Vec<u32>,
}

impl Labelled {
    pub fn count(&self) -> usize {
        self.labels.len()
    }

    fn new<T>(
        device: &Device,
        points: &Table<T>,
        given: Option<Table<i64>>,
        name: &str,
    ) -> Result<Self> {
        let Some(given) = given else {
            return Ok(Self {
                labels: vec![0],
                numbers: Vec::new(),
            });
        };
        let (rows, width) = given.shape();
        require!(
            rows == 0 || width == 1,
            "the {name} must be one column, and have {width}"
        );
        require!(
            rows == points.rows(),
            "there are {rows} {name} for {} points",
            points.rows()
        );
        require!(
            given.first_missing().is_none(),
            "some of the {name} are missing: each point needs one"
        );
        let found = device.unique(given).sorted().with_inverse().run()?;
        require!(
            found.count <= MOST_KINDS,
            "the {name} have {} different values, and the limit is {MOST_KINDS}",
            found.count
        );
        let inverse = found.inverse.expect("it was asked for");
        Ok(Self {
            labels: found.rows.into_vec()?,
            numbers: memory::collect(inverse.into_iter().map(|number| number as u32))?,
        })
    }
}

#[derive(Hash)]
pub(super) struct Kinds {
    pub rows: Labelled,
    /// `None` within one set.
    pub others: Option<Labelled>,
}

impl Kinds {
    /// `None` if neither set was given any.
    pub fn new<T>(
        job: &Pairs<T>,
        [of_rows, of_others]: [Option<Table<i64>>; 2],
    ) -> Result<Option<Self>> {
        require!(
            job.others.is_some() || of_others.is_none(),
            "other kinds were given, but there is no other set of points"
        );
        if of_rows.is_none() && of_others.is_none() {
            return Ok(None);
        }
        let others = job.others.as_ref();
        let others =
            others.map(|points| Labelled::new(job.device, points, of_others, "other kinds"));
        Ok(Some(Self {
            rows: Labelled::new(job.device, &job.points, of_rows, "kinds")?,
            others: others.transpose()?,
        }))
    }

    fn columns(&self) -> &Labelled {
        self.others.as_ref().unwrap_or(&self.rows)
    }

    /// The kinds of the rows, and those of the columns.
    pub fn counts(&self) -> [usize; 2] {
        [&self.rows, self.columns()].map(Labelled::count)
    }

    /// The labels of each.
    pub fn groups(&self) -> Vec<[i64; 2]> {
        let with_each = |(number, &label): (usize, &i64)| {
            let first = if self.others.is_some() { 0 } else { number };
            (self.columns().labels[first..].iter()).map(move |&other| [label, other])
        };
        self.rows
            .labels
            .iter()
            .enumerate()
            .flat_map(with_each)
            .collect()
    }

    /// What it holds, and as much again for a [copy](Kinds::at).
    pub fn bytes(&self) -> u64 {
        let sets = std::iter::once(&self.rows).chain(&self.others);
        sets.map(|set| 2 * size_of_val(&set.numbers[..]) as u64)
            .sum()
    }

    /// As a loop reads them, and the memory behind that.
    pub fn at(&self, place: Place) -> Result<(histogram::Kinds, Vec<Array<u32>>)> {
        let mut arrays = Vec::new();
        let mut of_set = |set: &Labelled| -> Result<_> {
            let array = (!set.numbers.is_empty()).then(|| place.holding(set.numbers.clone()));
            Ok(Array::global_or_none(
                array.transpose()?.map(|array| &*arrays.push_mut(array)),
            ))
        };
        let rows = of_set(&self.rows)?;
        let kinds = histogram::Kinds {
            rows,
            columns: self.others.as_ref().map_or(Ok(rows), of_set)?,
            count: self.counts()[1] as u32,
        };
        Ok((kinds, arrays))
    }
}
