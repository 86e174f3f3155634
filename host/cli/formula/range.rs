//! Finds out whether a formula leaves the range of f32: before a job from a sample, and after it from the results.

use std::ops::Range;

use tuplewise::internal::RangeTrial;
use tuplewise::reductions::ArgMin;
use tuplewise::{Device, Float, Formula, Pairs, Table};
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
    sides: Option<&'a [f64]>,
    cutoff: f64,
    /// Whether the job multiplies the formula by the sets' weights.
    pub is_weighted: bool,
}

impl<'a, T: Float + FileFloat> PairTrial<'a, T> {
    /// `None` unless the job has a formula, and is in f32.
    pub fn new(
        formula: Option<&Formula>,
        sets: &'a Sets<T>,
        (sides, cutoff): (Option<&'a [f64]>, Option<f64>),
        is_gradient: bool,
    ) -> Result<Option<Self>> {
        let Some(formula) = formula.filter(|_| size_of::<T>() == 4) else {
            return Ok(None);
        };
        let shape = (sets.first().width(), sets.first().attributes.len());
        Ok(Some(Self {
            trial: RangeTrial::of_pairs(formula, shape, sides, is_gradient)?,
            sets,
            sides,
            cutoff: cutoff.unwrap_or(f64::INFINITY),
            is_weighted: true,
        }))
    }

    /// Adds a sample of the pairs whose `i` is among the `rows`, and that the job `has`.
    pub fn sample(&mut self, rows: Range<usize>, has: impl Fn(usize, usize) -> bool) -> Result<()> {
        let columns = 0..self.sets.sides()[1].contents.values.shape().0;
        let [rows, columns] = [(0, rows), (1, columns)].map(|(side, rows)| {
            let sample = sample(self.sets.sides()[side], rows);
            Vec::from_iter(sample.into_iter().map(|row| (row, self.point(side, row))))
        });
        for row in &rows {
            for column in columns.iter().filter(|column| has(row.0, column.0)) {
                self.add_points([row.0, column.0], [&row.1, &column.1]);
            }
        }
        let rows = Vec::from_iter(rows.into_iter().map(|(row, _)| row));
        for (&i, j) in rows.iter().zip(self.nearest(&rows)?) {
            if let Some(j) = j.filter(|&j| has(i, j)) {
                self.add(i, j);
            }
        }
        Ok(())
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
        let job = self.sides.into_iter().fold(job, Pairs::periodic);
        let found = job
            .per_point()
            .reduce(&Formula::new("if(r > 0, r, 3e38)")?, ArgMin)?;
        Ok(found.into_iter().map(|pair| Some(pair?.1)).collect())
    }

    pub fn add(&mut self, i: usize, j: usize) {
        self.add_points([i, j], [&self.point(0, i), &self.point(1, j)]);
    }

    fn add_points(&mut self, indices: [usize; 2], points: [&[f64]; 2]) {
        let weights = points.map(|point| point[point.len() - 1]);
        let weights = if self.is_weighted { weights } else { [1.0; 2] };
        self.trial.add_pair(indices, points, weights, self.cutoff);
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
