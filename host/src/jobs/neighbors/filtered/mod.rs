//! The search for metrics that follow from a dot product, at any width. A cheap product with a
//! [bound](tuplewise_gpu::jobs::neighbors::filter::bound) on its error rules out nearly every pair. Rows that keep too
//! many candidates go to the [`dense`] search, so hard data is slower, and never wrong.

mod clump;
mod cpu;
mod frame;
mod gpu;
mod mend;

use std::ops::{ControlFlow, Range};
use std::time::Instant;

use tuplewise_gpu::jobs::neighbors::filter::bound::{self, WIDEST};
use tuplewise_gpu::ops::metric::{MetricKind, Preparation, Variant};

use super::Nearest;
use super::delivery::{Block, Delivery};
use super::dense::{self, Role};
use super::results::{Results, bytes_of_nearest};
use super::unchecked::Unchecked;
use crate::base::progress::{Callback, Reporter};
use crate::data::place::Place;
use crate::jobs::distances::extent::Extent;
use crate::jobs::distances::run::Run;
use crate::runtime::simd::Simd;
use crate::{Device, Result, Table};
use frame::Frame;

/// A job that the filter serves, and whose tables are where it runs.
struct Search<'a, T> {
    device: &'a Device,
    /// The rows' set and the columns', which in one set are the same.
    sets: [Table<'a, T>; 2],
    shape: Shape,
    preparation: Preparation,
    variant: Variant,
    /// Those of `seuclidean`.
    factors: Vec<T>,
    frame: Frame<T>,
    /// The memory that it may take beyond its least.
    spare: u64,
}

/// The size of a job, from which a back end knows whether it repays the filter and what memory it needs.
#[derive(Clone, Copy)]
struct Shape {
    rows: u32,
    columns: u32,
    width: u32,
    is_one_set: bool,
    has_units: bool,
    /// The columns that bound a row's neighbours, which in one set count the row itself; or 0 within a radius.
    k: u32,
}

pub(super) fn nearest<T: Simd>(
    mut run: Run<T>,
    unchecked: Unchecked<T>,
    k: usize,
    resident: bool,
) -> Result<Nearest<T>> {
    let (rows, is_one_set) = (run.problem.points.rows(), run.problem.others.is_none());
    let results_bytes = bytes_of_nearest::<T>(rows, k, resident || run.gpu.is_none());
    let besides = results_bytes + dense::least_bytes_to_mend(&run, k);
    let Some(search) = Search::of(&mut run, k as u32 + u32::from(is_one_set), besides)? else {
        return dense::nearest(run, unchecked, k, resident);
    };
    let (place, mut progress) = (run.place(), take_progress(&mut run));
    let mut results = Results::allocate(place, rows, k)?;
    let total = run.problem.extent.len();
    let mut reporter = Reporter::start(total, place.backend(), &mut *progress)?;
    let left = match place {
        Place::Cpu(cpu) => cpu::nearest(cpu, &search, &mut results, &mut reporter)?,
        Place::Gpu(gpu) => gpu::nearest(gpu, (&search, unchecked), &results, &mut reporter)?,
    };
    run.needed += results_bytes;
    search.mend(&mut run, left, &mut results, &mut reporter)?;
    place.wait()?;
    Ok(results.into_nearest())
}

pub(super) fn within<T: Simd>(
    mut run: Run<T>,
    unchecked: Unchecked<T>,
    radius: T,
    mut delivery: Delivery<T>,
) -> Result<()> {
    let for_dense = dense::least_bytes_within(&run);
    let search = Search::of(&mut run, 0, for_dense)?;
    let reach = (search.as_ref()).map_or(f32::NAN, |search| search.reach(radius));
    let Some(mut search) = search.filter(|_| !reach.is_nan()) else {
        return dense::within(&mut run, radius, &mut delivery, Role::Whole(unchecked));
    };
    let (place, mut progress) = (run.place(), take_progress(&mut run));
    // The two searches take turns, and keep their memory meanwhile.
    let limit = run.job.device.memory_limit;
    search.spare /= 2;
    run.needed = limit - search.spare - for_dense;
    let extent = run.problem.extent.clone();
    let mut outlet = Outlet {
        reporter: Reporter::start(extent.len(), place.backend(), &mut *progress)?,
        started: Instant::now(),
        run,
        extent,
        radius,
        delivery,
    };
    match place {
        Place::Cpu(cpu) => cpu::within(cpu, &search, reach, &mut outlet),
        Place::Gpu(gpu) => gpu::within(gpu, (&search, unchecked), reach, &mut outlet),
    }
}

/// So that it can be called while the dense search borrows the run.
fn take_progress<'a, T>(run: &mut Run<'a, T>) -> Box<Callback<'a>> {
    let silent = Box::new(|_| ControlFlow::Continue(()));
    std::mem::replace(&mut run.job.progress, silent)
}

impl<'a, T: Simd> Search<'a, T> {
    /// `None` if the job is better done otherwise, or leaves too little memory once it has taken `besides`.
    fn of(run: &mut Run<'a, T>, k: u32, besides: u64) -> Result<Option<Self>> {
        let (device, place, problem) = (run.job.device, run.place(), &run.problem);
        let kind = problem.variant.kind;
        let has_a_product = kind.sums_squares()
            || [MetricKind::STANDARDISED, MetricKind::INNER_PRODUCT].contains(&kind);
        if !has_a_product
            || problem.function.is_some()
            || problem.variant.is_periodic
            || problem.extent.len() == 0
            || !(1..=WIDEST).contains(&problem.width)
        {
            return Ok(None);
        }
        let shape = Shape {
            rows: problem.points.rows() as u32,
            columns: problem.extent.columns as u32,
            width: problem.width,
            is_one_set: problem.others.is_none(),
            has_units: kind == MetricKind::COSINE,
            k,
        };
        let (can, is_worth_it, least) = match place {
            Place::Cpu(_) => (true, cpu::repays(shape), cpu::least_bytes::<T>(shape)),
            Place::Gpu(gpu) => (
                gpu::can_run_on(&gpu.card),
                gpu::repays(shape),
                gpu::least_bytes(shape, problem.tables()),
            ),
        };
        let needed = (run.needed.saturating_add(besides))
            .saturating_add(least + Frame::<T>::bytes(shape.width));
        let spare = device.memory_limit.checked_sub(needed);
        let Some(spare) = spare.filter(|_| can && device.always_saves_pairs.unwrap_or(is_worth_it))
        else {
            return Ok(None);
        };

        let problem = &mut run.problem;
        problem.take_in_points(&run.job)?;
        if let Place::Gpu(_) = place {
            // Either search needs them there.
            for table in std::iter::once(&mut problem.points).chain(&mut problem.others) {
                *table = place.fetch(table)?;
            }
        }
        let sets = problem.sets().map(|(table, _)| table.clone());
        let (preparation, factors) = (problem.preparation, problem.by_axis());
        let frame = Frame::of(&sets, (preparation, kind), factors)?;
        Ok(frame.map(|frame| Self {
            device,
            sets,
            shape,
            preparation,
            // The slower form gives the same bits, and few pairs take it.
            variant: Variant {
                needs_rescaling: kind.can_rescale(),
                ..problem.variant
            },
            factors: factors.to_vec(),
            frame,
            spare,
        }))
    }

    /// As [`bound::reach`], for a radius.
    fn reach(&self, radius: T) -> f32 {
        let radius = radius.widen();
        let gap = match self.variant.kind {
            MetricKind::EUCLIDEAN | MetricKind::STANDARDISED => 0.5 * radius * radius,
            MetricKind::SQUARED => 0.5 * radius,
            _ => radius,
        };
        bound::reach((gap * self.frame.scale_of_gaps) as f32)
    }
}

/// Where a back end sends the pairs within a radius, by rising rows.
struct Outlet<'r, 'a, 'd, T> {
    run: Run<'a, T>,
    /// The whole job's.
    extent: Extent,
    radius: T,
    delivery: Delivery<'d, T>,
    reporter: Reporter<'r>,
    /// When the work that is not yet reported would have begun, had there been no callbacks.
    started: Instant,
}

impl<T: Simd> Outlet<'_, '_, '_, T> {
    /// The pairs that these rows have, in range or not.
    fn pairs_of(&self, rows: &Range<u32>) -> u64 {
        let rows = rows.start as usize..rows.end as usize;
        self.extent.with_rows(rows).len()
    }

    fn take(&mut self, block: Block<T>) -> Result<()> {
        let called = Instant::now();
        (self.delivery.take)(block)?;
        self.started += called.elapsed();
        Ok(())
    }

    /// All the pairs of these rows have been taken.
    fn finish(&mut self, rows: Range<u32>) -> Result<()> {
        let pairs = self.pairs_of(&rows);
        self.reporter.advance(pairs, self.started.elapsed())?;
        self.started = Instant::now();
        Ok(())
    }

    /// Has the dense search find these rows' pairs.
    fn leave(&mut self, rows: Range<u32>) -> Result<()> {
        self.run.problem.extent.rows = rows.start as usize..rows.end as usize;
        let role = Role::Part(&mut self.reporter);
        dense::within(&mut self.run, self.radius, &mut self.delivery, role)?;
        self.started = Instant::now();
        Ok(())
    }
}
