//! Reductions and gradients of built-in terms, which are right at any magnitudes.
//!
//! The fast loops run in the job's own [`units`]. The results that [`doubts`] then picks out, which ordinary
//! data seldom has, are computed again by the slow loop.

mod doubts;
mod units;

use tuplewise_gpu::jobs::pairs::slow::ExtendedSummary;
use tuplewise_gpu::ops::reduction::{Statistics, Summary};
use tuplewise_gpu::schedule::traversal::rank;
use tuplewise_gpu::terms::BuiltIn;

use super::by_row::{self, Summarised};
use super::passes::Passes;
use super::problem::Problem;
use super::run::{check_parameters_within, summarise_built_in};
use crate::base::float::precompile;
use crate::base::memory;
use crate::data::table::{Strides, View};
use crate::primitives::points::Set;
use crate::runtime::simd::Simd;
use crate::{Gradient, Pairs, Result, Table};
use doubts::Doubts;
use units::{Units, shifted};

#[inline(never)]
pub(crate) fn total<T: Simd>(
    job: Pairs<T>,
    term: BuiltIn,
    statistics: Statistics,
) -> Result<ExtendedSummary> {
    let is_plain = job.is_plain();
    let mut run = Run::new(job, term, is_plain)?;
    let fast = run.fast(|job, term| {
        if is_plain {
            return summarise_built_in(job, term, statistics);
        }
        Ok(by_row::summarise_built_in(job, term, statistics)?.total()[0])
    })?;
    run.mended_total(fast, statistics, 0)
}

/// A result for each point: that of a fast loop, unless the slow loop has mended it.
pub struct Summaries {
    fast: Summarised<1>,
    /// The power of two of the fast results' unit.
    unit: f64,
    /// In the order of their points.
    mended: Vec<(usize, ExtendedSummary)>,
}

impl From<Summarised<1>> for Summaries {
    fn from(fast: Summarised<1>) -> Self {
        Self {
            fast,
            unit: 0.0,
            mended: Vec::new(),
        }
    }
}

impl Summaries {
    pub fn each(&self) -> impl ExactSizeIterator<Item = ExtendedSummary> {
        let mut mended = self.mended.iter().peekable();
        self.fast.each().enumerate().map(move |(point, [fast])| {
            let found = mended.next_if(|&&(row, _)| row == point);
            found.map_or_else(|| in_users_units(fast, self.unit), |&(_, summary)| summary)
        })
    }
}

#[inline(never)]
pub(crate) fn per_point<T: Simd>(
    job: Pairs<T>,
    term: BuiltIn,
    statistics: Statistics,
) -> Result<Summaries> {
    let mut run = Run::new(job, term, false)?;
    let fast = run.fast(|job, term| by_row::summarise_built_in(job, term, statistics))?;
    let (unit, mut mended) = (run.units.of_values(), Vec::new());
    if run.doubts.are_possible(statistics) {
        let is_weightless = run.weightless_rows()?;
        let each = fast.each().enumerate();
        let doubted = each.filter_map(|(row, [summary])| {
            let doubts = run.doubts.about(&summary, statistics, is_weightless(row));
            (doubts != Statistics::NONE).then_some((row, (doubts, summary)))
        });
        let (rows, doubted): (Vec<_>, Vec<_>) = doubted.unzip();
        let any = (doubted.iter()).fold(Statistics::NONE, |any, &(doubts, _)| any.and(doubts));
        let held = fast.bytes() + size_of_val(&doubted[..]) as u64;
        let slow = run.slow_rows(&rows, held, |job| by_row::slow_summaries(job, term, any))?;
        let both = rows.into_iter().zip(doubted).zip(slow);
        mended = memory::collect(both.map(|((row, (doubts, fast)), mut slow)| {
            (slow.least.i, slow.greatest.i) = (row as u64, row as u64);
            (row, mend(in_users_units(fast, unit), doubts, slow))
        }))?;
    }
    Ok(Summaries { fast, unit, mended })
}

#[inline(never)]
pub(crate) fn gradient<T: Simd>(
    job: Pairs<T>,
    term: BuiltIn,
    resident: bool,
) -> Result<Gradient<T>> {
    let (device, width) = (job.device, job.points.width());
    let columns = job.others.as_ref().unwrap_or(&job.points).rows() as u64;
    let mut run = Run::new(job, term, false)?;
    let Gradient {
        sum,
        count,
        derivatives: fast,
    } = run.fast(|job, term| by_row::built_in_gradient(job, term, resident))?;

    let (trusted, held) = (run.doubts.derivative, fast.bytes());
    let mut rows = Vec::new();
    if count > 0
        && (trusted.fears_underflow()
            || trusted.fears_overflow() && device.survey(&fast)?.first_not_finite.is_some())
    {
        let (on_host, is_weightless) = (fast.clone().download()?, run.weightless_rows()?);
        let cells = on_host.as_slice().expect("derivatives lie row by row");
        rows.extend((0..on_host.rows()).filter(|&row| {
            let magnitudes = cells[row * width..][..width]
                .iter()
                .map(|cell| cell.widen().abs());
            let largest = magnitudes.max_by(f64::total_cmp).unwrap_or_default();
            trusted.doubts(largest, if is_weightless(row) { 0 } else { columns })
        }));
    }
    let mut derivatives = device.shifted(fast, run.units.of_derivatives())?;
    if !rows.is_empty() {
        let (shape, was_resident) = (derivatives.shape(), derivatives.resident().is_some());
        let mut cells = derivatives.into_vec()?;
        let slow = run.slow_rows(&rows, held, |job| by_row::slow_derivatives(job, term))?;
        for (&row, slow) in rows.iter().zip(slow.chunks(width)) {
            cells[row * width..][..width].copy_from_slice(slow);
        }
        derivatives = View::owning(cells, shape, Strides::row_major(width)).into_table();
        if was_resident {
            derivatives = device.upload(derivatives)?;
        }
    }
    let fast = Summary {
        count,
        sum,
        ..Summary::EMPTY
    };
    Ok(Gradient {
        sum: run
            .mended_total(fast, Statistics::SUM, held)?
            .totals
            .sum
            .value(),
        count,
        derivatives,
    })
}

precompile!(total, per_point, gradient);

/// A job that has passed its checks.
struct Run<'a, T> {
    passes: Passes<'a, T>,
    term: BuiltIn,
    units: Units,
    doubts: Doubts,
}

impl<'a, T: Simd> Run<'a, T> {
    fn new(job: Pairs<'a, T>, term: BuiltIn, is_plain: bool) -> Result<Self> {
        check_parameters_within::<T>(term, [f64::from_bits(1), f64::MAX], f64::MAX)?;
        let problem = Problem::new(&job, Statistics::NONE)?;
        if !is_plain {
            by_row::check(&job)?;
        }
        // Built-in terms read no attributes, and these sets have NaN in any missing cell.
        let set = |set: Set<'a, T>| (set.points, set.weights);
        let job = job.on_sets(set(problem.rows), problem.others.map(set));
        let units = Units::new(&job, term)?;
        Ok(Self {
            doubts: Doubts::new::<T>(&units, job.points.width(), problem.count, job.is_per_point),
            passes: Passes::new(job),
            term,
            units,
        })
    }

    /// Runs a fast loop, in the job's units.
    fn fast<R>(&mut self, pass: impl FnOnce(Pairs<T>, BuiltIn) -> Result<R>) -> Result<R> {
        let (units, copies) = (&self.units, self.units.bytes(&self.passes.job));
        self.passes
            .run(copies, |job| pass(units.convert(job)?, units.term))
    }

    fn mended_total(
        &mut self,
        fast: Summary,
        statistics: Statistics,
        held_bytes: u64,
    ) -> Result<ExtendedSummary> {
        let doubts = self.doubts.about(&fast, statistics, false);
        let fast = in_users_units(fast, self.units.of_values());
        if doubts == Statistics::NONE {
            return Ok(fast);
        }
        let slow = self
            .passes
            .run(held_bytes, |job| by_row::slow_total(job, self.term, doubts))?;
        Ok(mend(fast, doubts, slow))
    }

    /// Tells the rows whose own weight is zero, and whose results are therefore rightly so.
    fn weightless_rows(&self) -> Result<impl Fn(usize) -> bool + use<T>> {
        let weights = self
            .passes
            .job
            .weights
            .clone()
            .map(Table::into_vec)
            .transpose()?;
        Ok(move |row: usize| {
            weights
                .as_ref()
                .is_some_and(|weights| weights[row] == T::zeroed())
        })
    }

    /// Runs the slow loop for these rows alone, as a first set of their own.
    fn slow_rows<R>(
        &mut self,
        rows: &[usize],
        held_bytes: u64,
        pass: impl FnOnce(Pairs<T>) -> Result<Vec<R>>,
    ) -> Result<Vec<R>> {
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let (count, width) = self.passes.job.points.shape();
        let copies = ((count + rows.len()) as u64)
            .saturating_mul((width as u64 + 2) * size_of::<T>() as u64);
        self.passes.run(held_bytes.saturating_add(copies), |job| {
            let weights = (job.weights.as_ref()).map(|weights| weights.rows_at(rows));
            let first = (job.points.rows_at(rows)?, weights.transpose()?);
            let Some(others) = job.others.clone() else {
                let indices = memory::collect((0..count as u32).map(rank::<T>))?;
                let (indices, all) = (
                    Table::from(&indices),
                    (job.points.clone(), job.weights.clone()),
                );
                let job = job.on_sets(first, Some(all));
                return pass(
                    job.attributes(indices.rows_at(rows)?)
                        .other_attributes(indices),
                );
            };
            let others = (others, job.other_weights.clone());
            pass(job.on_sets(first, Some(others)))
        })
    }
}

/// From the unit that is 2 to this power.
#[inline]
fn in_users_units(fast: Summary, unit: f64) -> ExtendedSummary {
    let mut summary = ExtendedSummary::from(fast);
    if unit != 0.0 {
        summary.totals.sum.exponent = unit;
        summary.totals.squared_deviations.exponent = 2.0 * unit;
        for extreme in [&mut summary.least, &mut summary.greatest] {
            extreme.value = shifted(extreme.value, unit);
        }
    }
    summary
}

/// Takes only the statistics in doubt from the slow loop, so that none depends on which others were asked for.
fn mend(
    mut summary: ExtendedSummary,
    doubts: Statistics,
    slow: ExtendedSummary,
) -> ExtendedSummary {
    if doubts.has_any(Statistics::SUM) {
        summary.totals.sum = slow.totals.sum;
    }
    if doubts.has_any(Statistics::MOMENTS) {
        summary.totals.squared_deviations = slow.totals.squared_deviations;
    }
    if doubts.has_any(Statistics::LEAST) {
        summary.least = slow.least;
    }
    if doubts.has_any(Statistics::GREATEST) {
        summary.greatest = slow.greatest;
    }
    summary
}
