//! A trial of a product's formulas within the range of f32.

use tuplewise::internal::{RangeTrial, WordList};

use super::axis::Axis;
use super::formulas::Formulas;
use super::job::Job;
use super::number::{Cell, Number};
use crate::failure::Result;
use crate::formula::range::extremes;

/// A smaller product is tried whole.
const SAMPLED_ROWS: u64 = 4096;
/// The values of an axis among which its extremes are sought.
const MOST_SCANNED: u64 = 1 << 20;

pub struct RowTrial<'a> {
    pub trial: RangeTrial,
    axes: &'a [Axis],
    words: &'a [Option<WordList>],
}

impl<'a> RowTrial<'a> {
    /// It has no rows yet. `None` if only exact arithmetic can read the filter, which then has a long integer.
    pub fn new(job: &Job<'a>, formulas: &'a Formulas, exact_lists: bool) -> Result<Option<Self>> {
        let (term, filter) = (formulas.term.as_ref(), formulas.filter.as_ref());
        match RangeTrial::of_rows(term, filter, job.width(), exact_lists) {
            Err(tuplewise::Error::InvalidFormula { .. }) => Ok(None),
            trial => Ok(Some(Self {
                trial: trial?,
                axes: job.axes,
                words: &formulas.words,
            })),
        }
    }

    /// Adds rows from all over the `job`, which must be the same on every rank.
    pub fn sample(&mut self, job: &Job) -> Result<()> {
        /// Odd, and near 2^64 over the golden ratio, so that its multiples follow no list's period.
        const SCATTER: u64 = 0x9E37_79B9_7F4A_7C15;
        let (product, rows) = (job.indices().repeat(job.copies), &job.all_rows);
        let count = rows.end - rows.start;
        // A very wide row takes as long as many.
        for number in 0..count
            .min(SAMPLED_ROWS)
            .min((1 << 20) / job.width().max(1) as u64)
        {
            let offset = if count > SAMPLED_ROWS {
                number.wrapping_mul(SCATTER) % count
            } else {
                number
            };
            self.add(&product.row(rows.start + offset)?);
        }
        if count > SAMPLED_ROWS && count == product.row_count()? {
            let of_axis = |axis: &Axis| {
                let indices = (0..axis.len().min(MOST_SCANNED)).chain([axis.len() - 1]);
                Vec::from_iter(extremes(indices.map(|index| (index, number(axis, index)))))
            };
            let extremes = Vec::from_iter(self.axes.iter().map(of_axis));
            for which in 0..2 {
                let index = |column: usize| extremes[column % extremes.len()].get(which).copied();
                self.add(&Vec::from_iter(
                    (0..job.width()).map(|column| index(column).unwrap_or(0)),
                ));
            }
        }
        Ok(())
    }

    /// The row that has these indices in the lists.
    pub fn add(&mut self, indices: &[u64]) {
        let (axes, words) = (self.axes, self.words);
        self.trial
            .add_row(|column| match &words[column % axes.len()] {
                Some(words) => words.codes()[indices[column] as usize].into(),
                None => number(&axes[column % axes.len()], indices[column]),
            });
    }
}

/// NaN for a word.
fn number(axis: &Axis, index: u64) -> f64 {
    match axis.number(index) {
        Some(Number::Integer(integer)) => integer as f64,
        number => number.and_then(f64::from_number).unwrap_or(f64::NAN),
    }
}
