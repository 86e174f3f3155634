//! Finds out whether a formula leaves the range of f32: before a job from a sample, and after it from the results.

use std::ops::Range;

use tuplewise::internal::RangeTrial;
use tuplewise::reductions::ArgMin;
use tuplewise::{Batch, Cell, Device, Float, Formula, Metric, Pairs, Table};
use tuplewise_files::FileFloat;

use crate::failure::{Failure, Result};
use crate::set::Set;
use crate::sets::Sets;

/// Evenly spaced rows in a sample. A smaller set is taken whole.
const SAMPLED_ROWS: usize = 48;
/// Terms that underflowed in f32 can be a noticeable part of a result below this.
const TINY: f64 = 1e-25;

/// A formula's trial on the pairs of a job in f32.
pub struct PairTrial<'a, T> {
    pub trial: RangeTrial,
    sets: &'a Sets<T>,
    /// One whose images the trial cannot find by itself, as it is no box.
    cell: Option<&'a Cell>,
    cutoff: f64,
    /// Whether the job multiplies the formula by the sets' weights.
    pub is_weighted: bool,
}

impl<'a, T: Float + FileFloat> PairTrial<'a, T> {
    /// `None` unless the job has a formula, and is in f32.
    pub fn new(
        formula: Option<&Formula>,
        sets: &'a Sets<T>,
        (sides, cutoff): (Option<&[f64]>, Option<f64>),
        is_gradient: bool,
    ) -> Result<Option<Self>> {
        let Some(formula) = formula.filter(|_| size_of::<T>() == 4) else {
            return Ok(None);
        };
        let shape = (sets.first().width(), sets.first().attributes.len());
        Ok(Some(Self {
            trial: RangeTrial::of_pairs(formula, shape, sides, is_gradient)?,
            sets,
            cell: sets.cell.as_ref().filter(|_| sides.is_none()),
            cutoff: cutoff.unwrap_or(f64::INFINITY),
            is_weighted: true,
        }))
    }

    /// Adds a sample of the pairs whose `i` is among the `rows`, and that the job `has`.
    pub fn sample(&mut self, rows: Range<usize>, has: impl Fn(usize, usize) -> bool) -> Result<()> {
        let [first, second] = self.sets.sides();
        let rows = sample(first, rows);
        let mut pairs = Vec::new();
        for rows in rows.chunk_by(|&a, &b| self.system_of(a) == self.system_of(b)) {
            let columns = match &self.sets.batches {
                Some(batches) => batches.partners(batches.system_of(rows[0])),
                None => 0..second.contents.values.shape().0,
            };
            let columns = sample(second, columns);
            pairs.extend(
                rows.iter()
                    .flat_map(|&i| columns.iter().map(move |&j| [i, j])),
            );
        }
        let nearest = rows.iter().zip(self.nearest(&rows)?);
        pairs.extend(nearest.filter_map(|(&i, j)| Some([i, j?])));
        pairs.retain(|&[i, j]| has(i, j));
        self.add(pairs)
    }

    /// For each row, the nearest point that does not coincide. Such pairs often have the only values that
    /// matter, and a sample of a large set has none.
    fn nearest(&self, rows: &[usize]) -> Result<Vec<Option<usize>>> {
        let ([first, other], cpu) = (self.sets.sides(), Device::cpu());
        let (values, width) = (&first.contents.values, first.width());
        if width == 0 {
            return Ok(Vec::new());
        }
        let cells = rows
            .iter()
            .flat_map(|&row| (0..width).map(move |axis| values.get(row, axis)));
        let cells = Vec::from_iter(cells);
        let job = cpu.pairs_between(Table::from_rows(&cells, width)?, other.table()?);
        let mut job = self.sets.cell.iter().fold(job, Pairs::cell);
        let batch = self.batch_of(rows.iter().copied())?;
        if let Some(batches) = &self.sets.batches {
            job = (job.batch(&batch)).other_batch(batches.other.as_ref().unwrap_or(&batches.first));
        }
        let found = job
            .per_point()
            .reduce(&Formula::new("if(r > 0, r, 3e38)")?, ArgMin)?;
        Ok(found.into_iter().map(|pair| Some(pair?.1)).collect())
    }

    pub fn add(&mut self, mut pairs: Vec<[usize; 2]>) -> Result<()> {
        pairs.sort_unstable();
        let vectors = self.vectors(&pairs)?;
        let mut vectors = vectors.chunks(self.sets.first().width().max(1));
        for [i, j] in pairs {
            let (point, mut other) = (self.point(0, i), self.point(1, j));
            for (axis, step) in vectors.next().into_iter().flatten().enumerate() {
                if other[axis].is_finite() {
                    other[axis] = point[axis] + step;
                }
            }
            let weights = [&point, &other].map(|point| point[point.len() - 1]);
            let weights = if self.is_weighted { weights } else { [1.0; 2] };
            self.trial
                .add_pair([i, j], [&point, &other], weights, self.cutoff);
        }
        Ok(())
    }

    /// From each pair's `i`, which ascends, to the nearest image of its `j`. Without a cell there are none.
    fn vectors(&self, pairs: &[[usize; 2]]) -> Result<Vec<f64>> {
        let Some(lattice) = self.cell.filter(|_| !pairs.is_empty()) else {
            return Ok(Vec::new());
        };
        let ([first, second], systems) = (self.sets.sides(), self.sets.system_count());
        let width = first.width();
        // With each `j` moved to its system's origin, one search finds them all.
        let moved = pairs.iter().flat_map(|&[i, j]| {
            (0..width).map(move |axis| cell(first, i, axis) - cell(second, j, axis))
        });
        let moved = Vec::from_iter(moved.map(|value| if value.is_finite() { value } else { 0.0 }));
        let (cpu, origins) = (Device::cpu(), vec![0.0; systems * width]);
        let batch = self.batch_of(pairs.iter().map(|&[i, _]| i))?;
        let one_each = Batch::from_sizes(vec![1; systems])?;
        let job = cpu.neighbors_between(
            Table::from_rows(&moved, width)?,
            Table::from_rows(&origins, width)?,
            Metric::Euclidean,
        );
        let job = job.cell(lattice).batch(&batch).other_batch(&one_each);
        let vectors = job.vectors().nearest(1)?.vectors.map(Table::into_vec);
        Ok(vectors.transpose()?.unwrap_or_default())
    }

    /// That of these rows of the first set alone, which ascend.
    fn batch_of(&self, rows: impl Iterator<Item = usize>) -> Result<Batch> {
        let mut sizes = vec![0; self.sets.system_count()];
        rows.for_each(|row| sizes[self.system_of(row)] += 1);
        Ok(Batch::from_sizes(sizes)?)
    }

    fn system_of(&self, row: usize) -> usize {
        (self.sets.batches.as_ref()).map_or(0, |batches| batches.system_of(row))
    }

    fn point(&self, side: usize, row: usize) -> Vec<f64> {
        let set = self.sets.sides()[side];
        (0..cell_count(set))
            .map(|column| cell(set, row, column))
            .collect()
    }
}

fn cell_count<T: Float + FileFloat>(set: &Set<T>) -> usize {
    set.width() + set.attributes.len() + 1
}

/// A point has its coordinates, its attributes and its weight.
fn cell<T: Float + FileFloat>(set: &Set<T>, row: usize, column: usize) -> f64 {
    match column
        .checked_sub(set.width())
        .map(|number| set.attributes.get(number))
    {
        None => set.contents.values.get(row, column).to_f64(),
        Some(Some(attribute)) => attribute[row].to_f64(),
        Some(None) => set
            .contents
            .weights
            .as_ref()
            .map_or(1.0, |weights| weights[row]),
    }
}

/// Some evenly spaced rows, and the extremes of each of the last columns.
fn sample<T: Float + FileFloat>(set: &Set<T>, rows: Range<usize>) -> Vec<usize> {
    const MOST_COLUMNS: usize = 20;
    let mut sample = Vec::from_iter(
        rows.clone()
            .step_by(rows.len().div_ceil(SAMPLED_ROWS).max(1)),
    );
    for column in (0..cell_count(set)).rev().take(MOST_COLUMNS) {
        sample.extend(extremes(
            rows.clone().map(|row| (row, cell(set, row, column))),
        ));
    }
    sample.sort_unstable();
    sample.dedup();
    sample
}

/// The places of the least and the largest magnitude that are finite and not zero.
pub fn extremes<P: Copy>(values: impl Iterator<Item = (P, f64)>) -> impl Iterator<Item = P> {
    let (mut least, mut largest) = ((f64::INFINITY, None), (0.0, None));
    for (place, value) in values {
        let magnitude = value.abs();
        if magnitude > 0.0 && magnitude < least.0 {
            least = (magnitude, Some(place));
        }
        if magnitude > largest.0 && magnitude.is_finite() {
            largest = (magnitude, Some(place));
        }
    }
    least.1.into_iter().chain(largest.1)
}

/// Whether a formula's result in f32 may have left the type's range.
pub fn is_doubtful(trial: &RangeTrial, result: f64) -> bool {
    !result.is_finite() || result.abs() < TINY && trial.underflows()
}

/// Fails if the same job's results in f64 show that one in f32 has left the type's range.
pub fn compare(trial: &RangeTrial, in_f32: &[f64], in_f64: &[f64]) -> Result<()> {
    let finite = in_f64.iter().filter(|truth| truth.is_finite());
    let largest = finite.fold(0.0, |largest, truth| truth.abs().max(largest));
    let is_wrong = |&(&result, &truth): &(&f64, &f64)| {
        let agrees = (result - truth).abs() <= 1e-3 * truth.abs();
        // Terms that cancel leave a little in f64, and may leave nothing in f32.
        let is_rounding = result.is_finite() && (TINY..1e-4 * largest).contains(&truth.abs());
        is_doubtful(trial, result) && truth.is_finite() && !agrees && !is_rounding
    };
    match in_f32.iter().zip(in_f64).find(is_wrong) {
        Some((_, truth)) => Err(Failure::OutOfRange(format!(
            "a term of the result {truth:.4e} is outside the range of f32"
        ))),
        None => Ok(()),
    }
}
