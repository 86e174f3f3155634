//! Checks a `histogram` job, prepares its points, and makes its result of one [pass](super::pass) or more.

use tuplewise_gpu::jobs::histogram::Binned;
use tuplewise_gpu::jobs::histogram::kernel::{self, Work};
use tuplewise_gpu::jobs::histogram::shape::Quantity as Code;
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::reduce::Statistics;

use super::axes::Axes;
use super::distribution::Population;
use super::kinds::Kinds;
use super::totals::Weights;
use super::{Histogram, ResidentCounts, bands, cpu, directions, pass};
use crate::base::error::require;
use crate::base::float::{HasNative, precompile};
use crate::data::place::Array;
use crate::jobs::distances::measured::PreparedRows;
use crate::jobs::distances::own::Choice;
use crate::jobs::distances::quantity::{self, KernelUser, Sweep};
use crate::jobs::pairs::passes::Passes;
use crate::jobs::pairs::problem::Problem;
use crate::primitives::geometry::Geometry;
use crate::primitives::traversal::Sets;
use crate::runtime::simd::Simd;
use crate::{Pairs, Result};

/// The job's loops.
pub(crate) struct Counting;

/// What a job measures of a pair, besides the named quantities.
pub(super) type Function<'a, T> = quantity::Quantity<'a, T, Counting>;

impl Sweep for Counting {
    type Task<'a, T: 'a> = cpu::Task<'a, T>;
    type Work<T: Scalar> = Work<T>;

    unsafe fn on_cpu<T: Simd>(task: cpu::Task<T>, function: impl Binned<T>) {
        // SAFETY: the caller guarantees the task.
        unsafe { task.count(function) }
    }

    fn with_kernel<T: Scalar, F: Binned<T> + 'static, U: KernelUser<Work<T>, F>>(
        by_systems: bool,
        user: U,
    ) -> U::Output {
        match by_systems {
            true => user.of(kernel::Histogram::<T, F, true>),
            false => user.of(kernel::Histogram::<T, F, false>),
        }
    }
}

/// What each pass of a job counts.
pub(super) struct Wanted<'a, T> {
    pub axes: &'a Axes,
    pub kinds: Option<&'a Kinds>,
    pub function: Function<'a, T>,
    pub groups: usize,
    /// Over all the groups.
    pub cells: usize,
}

/// The tables are on the host, unless they are to stay `resident`.
#[inline(never)]
pub(crate) fn count<H: HasNative>(
    Histogram {
        mut pairs,
        request,
        mut given,
        kinds,
    }: Histogram<H::Native>,
    resident: bool,
) -> Result<ResidentCounts> {
    let (device, problem) = (pairs.device, Problem::new(&pairs, Statistics::NONE)?);
    let mut axes = request.check(&pairs, &mut given.choice)?;
    let (metric, names) = (given.choice.metric(), request.names(&given.choice));
    require!(
        problem.variant.attributes == 0 || !matches!(given.choice, Choice::Metric(_)),
        "{} reads no attributes; a term or a formula can",
        names[0]
    );
    axes.checked_cells(1)?;
    let kinds = Kinds::new(&pairs, kinds)?;
    let groups = kinds.as_ref().map(Kinds::groups);
    let count = groups.as_ref().map_or(1, Vec::len);
    let cells = axes.checked_cells(count)?;
    let edges = Vec::from_iter(request.axes.iter().map(|(_, bins)| bins.edges().to_vec()));
    let bits = Vec::from_iter(edges.iter().map(|it| bytemuck::cast_slice::<_, u64>(it)));
    pairs.team.agree(bits, "have different bins")?;
    let options = (axes.is_midpoint, axes.cutoff.map(f64::to_bits), &kinds);
    let named = Vec::from_iter(
        request
            .axes
            .iter()
            .map(|(it, _)| it.as_ref().map(ToString::to_string)),
    );
    (pairs.team).agree((named, options), "have different axes, cutoffs or kinds")?;

    let sets = (problem.rows, problem.others);
    let sets = Sets::new(sets, Geometry::OPEN, problem.variant, true)?;
    sets.check_finite(device)?;
    let tables = Vec::from_iter(
        std::iter::once(&sets.rows)
            .chain(&sets.others)
            .map(|set| &set.points),
    );
    let mut held = 0;
    if matches!(axes.list[..], [(Code::CHORD, _)]) && axes.cutoff.is_none() {
        // Between directions a chord is the distance, which prunes and counts fastest.
        let mut directions;
        (directions, held) = directions::directions(device, &tables)?;
        (pairs.points, pairs.others) = (directions.remove(0), directions.pop());
        axes.list[0].0 = Code::R;
    } else if axes.has(Code::CHORD) {
        axes.radii = Some(directions::radii(device, &tables)?);
    }

    let wanted = |function| Wanted {
        axes: &axes,
        kinds: kinds.as_ref(),
        function,
        groups: count,
        cells,
    };
    let (counts, weights, population) = if axes.has(Code::FUNCTION) {
        let term = given
            .term
            .as_deref()
            .filter(|_| matches!(given.choice, Choice::Term(_)));
        let has_kernels = term.is_none_or(|term| term.has_kernels(device));
        let rows = PreparedRows::new(&pairs, given.choice, has_kernels, resident)?;
        let function = Function::new(&rows.measurer, metric, term);
        rows.run(pairs, |job| in_passes(job, &wanted(function), 0, resident))?
    } else {
        in_passes(pairs, &wanted(Function::Distance), held, resident)?
    };
    // Ranks, bands of weights and a term without kernels leave an array on the host, wherever it is wanted.
    let place = device.place_of_results(resident)?;
    let (weights, extended) = weights.map(|Weights(one, other)| (one, other)).unzip();
    let table = |weights: Option<Array<f64>>, width| {
        let table = weights.map(|weights| weights.into_table_at(place, (cells, width)));
        table.transpose()
    };
    Ok(ResidentCounts {
        edges: edges[0].clone(),
        axes: edges,
        has_groups: groups.is_some(),
        groups: groups.unwrap_or_default(),
        counts: counts.into_table_at(place, (cells, 1))?,
        weights: table(weights, 1)?,
        extended_weights: table(extended, 2)?,
        population,
    })
}

precompile!(count);

/// One pass, and more if its weights are not accurate. The caller has `held` so much memory.
fn in_passes<T: Simd>(
    job: Pairs<T>,
    wanted: &Wanted<T>,
    held: u64,
    resident: bool,
) -> Result<(Array<u64>, Option<Weights>, Population)> {
    let (population, mut passes) = (Population::new(&job, wanted)?, Passes::new(job));
    let (totals, weighing) = passes.run(held, |job| pass::tally(job, wanted, resident))?;
    let unit = weighing.as_ref().map(|weighing| weighing.unit);
    let (counts, mut weights) = totals.finish(wanted.cells, unit)?;
    if let Some(weighing) = weighing.filter(|_| weights.is_none()) {
        let weighed = bands::weigh(&mut passes, wanted, &weighing, held)?;
        weights = Some(Weights::on_host(weighed));
    }
    Ok((counts, weights, population))
}
