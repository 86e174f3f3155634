//! Checks a `histogram` job, and runs it on a back end.

use tuplewise_gpu::jobs::histogram::CountPairs;
use tuplewise_gpu::math::vector::Extended;
use tuplewise_gpu::ops::reduce::Statistics;

use super::counts::Population;
use super::cpu::Tallies;
use super::guide::Thresholds;
use super::weights::Weighing;
use super::{Bins, Histogram, PairCounts, cpu, gpu};
use crate::base::float::{HasNative, precompile};
use crate::base::memory;
use crate::data::place::Place;
use crate::jobs::pairs::passes::Passes;
use crate::jobs::pairs::problem::Problem;
use crate::primitives::periodic::Sides;
use crate::primitives::traversal::{Layout, Plan, Sets};
use crate::runtime::simd::Simd;
use crate::{Pairs, Result, Table};

/// The instructions that find a pair's bin, and count the pair.
const INSTRUCTIONS: u32 = 30;
/// A bin's count, and its weight.
const BYTES_IN_A_BIN: u64 = 24;

#[inline(never)]
pub(crate) fn count<H: HasNative>(
    Histogram { pairs, bins }: Histogram<H::Native>,
) -> Result<PairCounts> {
    let mut passes = Passes::new(pairs);
    let (Tallies { counts, weights }, weighing, mut population) =
        passes.run(0, |job| tally(job, &bins))?;
    let weights = weighing.map(|weighing| -> Result<Vec<f64>> {
        let mut each = counts.iter().zip(&weights);
        population.weights = if each.all(|(&count, &sum)| weighing.is_accurate(count, sum)) {
            weights.into_iter().map(|sum| weighing.value(sum)).collect()
        } else {
            weigh_by_bands(&mut passes, &bins, &weighing)?
        };
        Ok(population.weights.iter().map(|sum| sum.value()).collect())
    });
    Ok(PairCounts {
        edges: bins.edges().into(),
        weights: weights.transpose()?,
        counts,
        population,
    })
}

precompile!(count);

/// For weights of such different sizes that one unit cannot serve all bins. Each pair of bands is a job of its
/// own, so that together they meet every pair once.
fn weigh_by_bands<T: Simd>(
    passes: &mut Passes<T>,
    bins: &Bins,
    weighing: &Weighing,
) -> Result<Vec<Extended>> {
    let (device, problem) = (
        passes.job.device,
        Problem::new(&passes.job, Statistics::NONE)?,
    );
    let length = bins.edges().len() - 1;
    // A download, the bands and their rows' numbers; and the first pass's tallies, and two of sums.
    let of_sets = problem
        .tables()
        .map(|table| 2 * table.bytes() + 4 * table.rows() as u64);
    let held = of_sets.sum::<u64>() + 3 * BYTES_IN_A_BIN * length as u64;
    device.spare_memory(held)?;
    let bands = |set| weighing.bands(device, set);
    let (rows, others) = (
        bands(&problem.rows)?,
        problem.others.as_ref().map(bands).transpose()?,
    );
    let mut totals = vec![Extended::zero(); length];
    for (number, first) in rows.iter().enumerate() {
        // Two levels of sums, as there can be hundreds of bands.
        let mut sums = vec![Extended::zero(); length];
        for second in others.as_deref().unwrap_or(&rows[number..]) {
            let (tallies, weighing, _) = passes.run(held, |job| {
                let other = Some(second).filter(|&second| !std::ptr::eq(first, second));
                let job = job.on_sets(
                    (first.points.clone(), first.weights.clone()),
                    other.map(|other| (other.points.clone(), other.weights.clone())),
                );
                tally(job, bins)
            })?;
            let weighing = weighing.expect("a set has weights");
            for (sum, &weight) in sums.iter_mut().zip(&tallies.weights) {
                *sum = *sum + weighing.value(weight).shifted(first.unit + second.unit);
            }
        }
        for (total, sum) in totals.iter_mut().zip(sums) {
            *total = *total + sum;
        }
    }
    Ok(totals)
}

/// One pass over the pairs.
fn tally<T: Simd>(
    mut job: Pairs<T>,
    bins: &Bins,
) -> Result<(Tallies, Option<Weighing>, Population)> {
    let (device, problem) = (job.device, Problem::new(&job, Statistics::NONE)?);
    let width = Table::common_width(&job.points, job.others.as_ref())?;
    let sides = job
        .sides
        .as_ref()
        .map(|sides| Sides::<T>::new(sides, width))
        .transpose()?;
    let weighing = problem
        .variant
        .weighted
        .then(|| Weighing::new(device, &problem))
        .transpose()?;
    let population = Population {
        pairs: (weighing.as_ref())
            .map_or(Extended::new(problem.count as f64), |it| it.of_all_pairs),
        weights: Vec::new(),
        sides: sides
            .as_ref()
            .map(|Sides(sides)| sides.iter().map(|&side| side.into()).collect()),
    };
    let thresholds = Thresholds::<T>::new(bins.edges());
    let mut sets = Sets::new((problem.rows, problem.others), sides, problem.variant, true)?;
    sets.check_finite(device)?;
    sets.open_uncrossed(device, false)?;
    sets.limit(device, thresholds.end);

    let (place, variant, length) = (
        sets.place((device, &job.team), INSTRUCTIONS, true, false)?,
        sets.variant,
        bins.edges().len() - 1,
    );
    let (plan, tally_bytes) = (
        Plan::new(place, &sets, INSTRUCTIONS).with_bounded_tasks(place),
        length as u64 * BYTES_IN_A_BIN,
    );
    let needed = Layout::bytes(place, &sets).saturating_add(thresholds.bytes() + 3 * tally_bytes);
    let more_tallies = device.spare_memory(needed)? / tally_bytes;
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
                unsafe { cpu::count(cpu, variant, counting, rows, &mut tallies) };
                Ok(())
            })?;
            tallies
                .into_iter()
                .reduce(Tallies::merge)
                .expect("there is a worker")
        }
        Place::Gpu(gpu) => {
            let mut totals = memory::allocate(words_of_totals)?;
            let groups = share.iter().rfind(|groups| !groups.is_empty());
            let end = groups.map(|groups| plan.rows_of(groups.clone()).end);
            plan.in_steps((place, &share), steps, progress, &mut |_, rows| {
                let is_last = Some(rows.end) == end;
                let on_gpu = (guide.words.global().cast(), length as u32);
                // SAFETY: the layout and the guide are for this variant, and `totals` has three words a bin.
                unsafe { gpu::count(gpu, (variant, &plan), counting, rows, on_gpu)? };
                if is_last {
                    // This waits too, and saves a round trip.
                    guide.words.read_into(&mut totals)
                } else {
                    gpu.wait()
                }
            })?;
            let totals = totals.as_chunks().0.iter();
            let (counts, weights) = totals
                .map(|&[count, low, high]| (count, i128::from(high) << 64 | i128::from(low)))
                .unzip();
            Tallies { counts, weights }
        }
    };
    job.team.add_up(&mut tallies.counts)?;
    job.team.add_up_wide(&mut tallies.weights)?;
    Ok((tallies, weighing, population))
}
