//! Checks a `histogram` job, and runs it on a back end.

use tuplewise_gpu::jobs::histogram::finish::sum_of;
use tuplewise_gpu::jobs::histogram::kernel::{self, Work};
use tuplewise_gpu::jobs::histogram::{Binned, CountPairs};
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::reduce::Statistics;

use super::cpu::Tallies;
use super::distribution::Population;
use super::guide::Thresholds;
use super::totals::{Totals, Weights};
use super::weights::Weighing;
use super::{Bins, Histogram, ResidentCounts, bands, cpu, gpu};
use crate::base::error::require;
use crate::base::float::{HasNative, precompile};
use crate::base::memory;
use crate::data::place::{Array, Place};
use crate::jobs::distances::measured::PreparedRows;
use crate::jobs::distances::own::Choice;
use crate::jobs::distances::quantity::{self, KernelUser, Sweep};
use crate::jobs::pairs::passes::Passes;
use crate::jobs::pairs::problem::Problem;
use crate::primitives::geometry::Geometry;
use crate::primitives::traversal::{Layout, Plan, Sets};
use crate::runtime::simd::Simd;
use crate::{Metric, Pairs, Result};

/// The instructions that find a pair's bin, and count the pair.
const INSTRUCTIONS: u32 = 30;
/// A bin's count, and its weight.
pub(super) const BYTES_IN_A_BIN: u64 = 24;

/// The job's loops.
pub(crate) struct Counting;

pub(super) type Quantity<'a, T> = quantity::Quantity<'a, T, Counting>;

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
    pub bins: &'a Bins,
    pub quantity: Quantity<'a, T>,
    pub counts_every_image: bool,
}

/// The tables are on the host, unless they are to stay `resident`.
#[inline(never)]
pub(crate) fn count<H: HasNative>(
    Histogram {
        pairs,
        bins,
        given,
        counts_every_image,
    }: Histogram<H::Native>,
    resident: bool,
) -> Result<ResidentCounts> {
    let (device, metric, first) = (pairs.device, given.choice.metric(), bins.edges()[0]);
    let problem = Problem::new(&pairs, Statistics::NONE)?;
    if let Choice::Metric(_) = given.choice {
        require!(
            first >= 0.0 || metric == Metric::InnerProduct,
            "the edges are {metric} distances, which start at 0, and the first is {first}"
        );
        require!(
            problem.variant.attributes == 0,
            "{metric} reads no attributes; a term or a formula can"
        );
    }
    Sets::new(
        (problem.rows, problem.others),
        Geometry::OPEN,
        problem.variant,
        true,
    )?
    .check_finite(device)?;

    require!(
        !counts_every_image || given.choice.is_r(),
        "every image is counted only by the Euclidean distance, as for g(r), and not by {}",
        given.choice
    );

    let wanted = |quantity| Wanted {
        bins: &bins,
        quantity,
        counts_every_image,
    };
    let (counts, weights, population) = if given.choice.is_r() {
        in_passes(pairs, &wanted(Quantity::Distance), resident)?
    } else {
        let term = given.term.as_deref();
        let has_kernels = term.is_none_or(|term| term.has_kernels(device));
        let rows = PreparedRows::new(&pairs, given.choice, has_kernels, resident)?;
        let quantity = Quantity::new(&rows.measurer, metric, term);
        rows.run(pairs, |job| in_passes(job, &wanted(quantity), resident))?
    };
    // Ranks, bands of weights and a term without kernels leave an array on the host, wherever it is wanted.
    let (place, length) = (device.place_of_results(resident)?, bins.edges().len() - 1);
    let (weights, extended) = weights.map(|Weights(one, other)| (one, other)).unzip();
    let table = |weights: Option<Array<f64>>, width| {
        let table = weights.map(|weights| weights.into_table_at(place, (length, width)));
        table.transpose()
    };
    Ok(ResidentCounts {
        edges: bins.edges().into(),
        counts: counts.into_table_at(place, (length, 1))?,
        weights: table(weights, 1)?,
        extended_weights: table(extended, 2)?,
        population,
    })
}

precompile!(count);

/// One pass, and more if its weights are not accurate.
fn in_passes<T: Simd>(
    job: Pairs<T>,
    wanted: &Wanted<T>,
    resident: bool,
) -> Result<(Array<u64>, Option<Weights>, Population)> {
    let mut passes = Passes::new(job);
    let (totals, weighing, population) = passes.run(0, |job| tally(job, wanted, resident))?;
    let unit = weighing.as_ref().map(|weighing| weighing.unit);
    let (counts, mut weights) = totals.finish(wanted.bins.edges().len() - 1, unit)?;
    if let Some(weighing) = weighing.filter(|_| weights.is_none()) {
        let weighed = bands::weigh(&mut passes, wanted, &weighing)?;
        weights = Some(Weights::on_host(weighed));
    }
    Ok((counts, weights, population))
}

/// One pass over the pairs, whose coordinates are finite unless they were prepared. The totals stay on a GPU
/// only if they are to be `resident`.
pub(super) fn tally<T: Simd>(
    mut job: Pairs<T>,
    Wanted {
        bins,
        quantity,
        counts_every_image,
    }: &Wanted<T>,
    resident: bool,
) -> Result<(Totals, Option<Weighing>, Population)> {
    let (device, problem) = (job.device, Problem::new(&job, Statistics::NONE)?);
    let mut geometry = Geometry::new(&job.domain, &job.points, job.others.as_ref())?;
    let thresholds = Thresholds::<T>::new(bins.edges());
    let has_shells = matches!(quantity, Quantity::Distance);
    let population = Population::new(
        (&job.domain, &geometry),
        &problem,
        has_shells,
        *counts_every_image,
    )?;
    if *counts_every_image
        && geometry
            .sides
            .as_ref()
            .is_some_and(|it| it.has_rivals_within(thresholds.end.widen()))
    {
        geometry.take_lattice();
        if let Some(sides) = &geometry.sides {
            sides.check_reach("the last edge", bins.edges()[bins.edges().len() - 1])?;
        }
    }
    let mut sets = Sets::new(
        (problem.rows, problem.others),
        geometry,
        problem.variant,
        true,
    )?;
    let measurer = quantity.measurer();
    sets.counts_every_image = *counts_every_image;
    sets.open_uncrossed(device, measurer.is_some_and(|it| it.reads_coordinates))?;
    if let Some(reach) = quantity.reach(thresholds.end) {
        sets.limit(device, reach)?;
    }

    let instructions = INSTRUCTIONS.saturating_add(measurer.map_or(0, |it| it.instructions));
    let place = sets.place((device, &job.team), instructions, true, resident)?;
    sets.settle(device, place)?;
    let (variant, length, images) = (sets.variant, bins.edges().len() - 1, sets.images_in_reach());
    // With images a point makes pairs with itself too.
    let own = if images > 1.0 { sets.row_count() } else { 0 };
    let most_pairs = (problem.count + u64::from(own)).saturating_mul(images as u64);
    let weigh = || Weighing::new(device, (&sets.rows, sets.others.as_ref()), most_pairs);
    let weighing = variant.pairs.weighted.then(weigh).transpose()?;
    let (plan, tally_bytes) = (
        Plan::new(place, &sets, instructions).with_bounded_tasks(place),
        length as u64 * BYTES_IN_A_BIN,
    );
    let needed = Layout::bytes(place, &sets)
        .saturating_add(thresholds.bytes() + 3 * tally_bytes + quantity.bytes());
    let more_tallies = device.spare_memory(needed)? / (tally_bytes + quantity.bytes());
    let words_of_totals = match place {
        Place::Cpu(_) => 0,
        Place::Gpu(_) => 3 * length,
    };
    let layout = Layout::new(place, &sets)?;
    let guide = thresholds.guide(place, words_of_totals)?;
    let exponents = weighing
        .as_ref()
        .map_or([0; 2], |weighing| weighing.exponents);
    let counting = CountPairs {
        space: layout.space,
        tasks: plan.tasks,
        binning: guide.binning,
        scales: exponents.map(|exponent| 2_f64.powi(exponent)),
    };
    let (steps, progress) = ((1, plan.most_groups(0, u64::MAX)), &mut *job.progress);

    job.team.agree(
        bytemuck::cast_slice::<_, u64>(bins.edges()),
        "have different bins",
    )?;
    let share = plan.share(&job.team, place, &sets)?;

    let mut tallies = match place {
        Place::Cpu(cpu) => {
            let tasks = plan.groups() * u64::from(plan.tasks.chunks);
            let workers = (cpu.threads() as u64)
                .min(tasks)
                .min(more_tallies.saturating_add(1))
                .max(1);
            let empty = |_| {
                Ok(Tallies {
                    counts: memory::allocate(length)?,
                    weights: memory::allocate(if weighing.is_some() { length } else { 0 })?,
                })
            };
            let mut tallies = (0..workers).map(empty).collect::<Result<Vec<_>>>()?;
            plan.in_steps((place, &share), steps, progress, &mut |_, rows| {
                // SAFETY: the layout and the guide are for this variant, and these bins.
                unsafe { cpu::count(cpu, (variant, quantity), counting, rows, &mut tallies) };
                Ok(())
            })?;
            tallies
                .into_iter()
                .reduce(Tallies::merge)
                .expect("there is a worker")
        }
        Place::Gpu(gpu) => {
            let in_a_task = plan.pairs_in_a_task() as f64 * images;
            let shared_words = gpu::shared_words(length as u32, variant.pairs.weighted, in_a_task);
            let options = gpu::options(shared_words);
            // SAFETY: prepared rows come with a device that is kept to their back end.
            let kernel = unsafe { quantity.load((device, gpu), variant, options)? };
            let stays = resident && job.team.is_alone();
            let mut totals = memory::allocate(if stays { 0 } else { words_of_totals })?;
            let groups = share.iter().rfind(|groups| !groups.is_empty());
            let end = groups.map(|groups| plan.rows_of(groups.clone()).end);
            plan.in_steps((place, &share), steps, progress, &mut |_, rows| {
                let is_last = Some(rows.end) == end;
                let on_gpu = (guide.words.global().cast(), shared_words);
                // SAFETY: the layout and the guide are for this variant, whose words start with three for each bin.
                unsafe { gpu::count((&kernel, &plan), counting, rows, on_gpu)? };
                if is_last && !stays {
                    // This waits too, and saves a round trip.
                    guide.words.read_into(&mut totals)
                } else {
                    gpu.wait()
                }
            })?;
            if stays && let Array::Gpu(words) = guide.words {
                return Ok((Totals::Gpu(words), weighing, population));
            }
            let totals = totals.as_chunks().0.iter();
            let (counts, weights) = totals.map(|&total| (total[0], sum_of(total))).unzip();
            Tallies { counts, weights }
        }
    };
    job.team.add_up(&mut tallies.counts)?;
    job.team.add_up_wide(&mut tallies.weights)?;
    Ok((Totals::Host(tallies), weighing, population))
}
