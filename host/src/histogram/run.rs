//! Checks a `histogram` job, and runs it on a back end.

use tuplewise_gpu::reduction::Statistics;
use tuplewise_gpu::rows::{CountPairs, FRACTION_BITS};

use super::counts::Population;
use super::guide::Thresholds;
use super::{Histogram, PairCounts};
use crate::cpu::rows::Tallies;
use crate::cpu::simd::Simd;
use crate::pairs::problem::{Problem, Set};
use crate::periodic::Sides;
use crate::rows::{Layout, Place, Plan, Sets};
use crate::{Device, Float, Result, Table, cpu, launch};

/// Those of finding a pair's bin, and counting it.
const INSTRUCTIONS: u32 = 30;
/// Its count, and its weight.
const BYTES_IN_A_BIN: u64 = 24;

pub(crate) fn count<T: Simd + Float>(
    Histogram {
        pairs: mut job,
        bins,
    }: Histogram<T>,
) -> Result<PairCounts> {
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
        pairs: weighing
            .as_ref()
            .map_or(problem.count as f64, |weighing| weighing.of_all_pairs),
        sides: sides
            .as_ref()
            .map(|Sides(sides)| sides.iter().map(|&side| side.into()).collect()),
    };
    let thresholds = Thresholds::<T>::new(bins.edges());
    let mut sets = Sets::new((problem.rows, problem.others), sides, problem.variant, true)?;
    sets.limit(device, thresholds.end)?;

    let (place, variant, length) = (
        sets.place(device, INSTRUCTIONS, true, false)?,
        sets.variant,
        bins.edges().len() - 1,
    );
    let (plan, tally_bytes) = (
        Plan::new(place, &sets, INSTRUCTIONS),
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
                    counts: cpu::allocate(length)?,
                    weights: cpu::allocate(if weighing.is_some() { length } else { 0 })?,
                })
            };
            let mut tallies = (0..workers).map(empty).collect::<Result<Vec<_>>>()?;
            plan.in_steps((place, &share), steps, progress, &mut |_, rows| {
                // SAFETY: the layout and the guide are for this variant, and these bins.
                unsafe { cpu::rows::count(cpu, variant, counting, rows, &mut tallies) };
                Ok(())
            })?;
            tallies
                .into_iter()
                .reduce(Tallies::merge)
                .expect("there is a worker")
        }
        Place::Gpu(gpu) => {
            let mut totals = cpu::allocate(words_of_totals)?;
            let groups = share.iter().rfind(|groups| !groups.is_empty());
            let end = groups.map(|groups| plan.rows_of(groups.clone()).end);
            plan.in_steps((place, &share), steps, progress, &mut |_, rows| {
                let is_last = Some(rows.end) == end;
                let on_gpu = (guide.words.global().cast(), length as u32);
                // SAFETY: as above.
                unsafe { launch::rows::count(gpu, variant, counting, rows, on_gpu)? };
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
    Ok(PairCounts {
        edges: bins.edges().into(),
        counts: tallies.counts,
        weights: weighing.map(|weighing| {
            tallies
                .weights
                .into_iter()
                .map(|sum| weighing.value(sum))
                .collect()
        }),
        population,
    })
}

/// How products of weights become integers, which add up to the same in any order.
struct Weighing {
    /// Of the powers of two that the rows' weights and the columns' are multiplied by.
    exponents: [i32; 2],
    of_all_pairs: f64,
}

impl Weighing {
    fn new<T: Simd + Float>(device: &Device, problem: &Problem<T>) -> Result<Self> {
        // Each scaled weight is below 2 to this, so that neither a product nor the sum of all overflows.
        let bits_of_count = (u64::BITS - problem.count.leading_zeros()) as i32;
        let bits = 62.min(126 - FRACTION_BITS - bits_of_count) / 2;
        let describe = |set: &Set<T>, name| -> Result<(i32, [f64; 2])> {
            let Some(weights) = &set.weights else {
                return Ok((bits - 1, [set.points.rows() as f64, 0.0]));
            };
            device.check_finite(weights, name)?;
            let largest = device.largest_magnitude(weights)?;
            let exponent = (largest.to_bits() >> 52) as i32 - 1022;
            // The second is the weight of the pairs within the set.
            let add = |[sum, pairs]: [f64; 2], weight: T| {
                [sum + weight.widen(), sum.mul_add(weight.widen(), pairs)]
            };
            Ok((
                (bits - exponent).min(1023),
                weights.clone().into_vec()?.into_iter().fold([0.0; 2], add),
            ))
        };
        let (exponent, [sum, within]) = describe(&problem.rows, "weights")?;
        Ok(match &problem.others {
            None => Self {
                exponents: [exponent; 2],
                of_all_pairs: within,
            },
            Some(others) => {
                let (other_exponent, [other_sum, _]) = describe(others, "other weights")?;
                Self {
                    exponents: [exponent, other_exponent],
                    of_all_pairs: sum * other_sum,
                }
            }
        })
    }

    fn value(&self, sum: i128) -> f64 {
        // In halves, as the whole power may be past what an `f64` holds where the value is not.
        let exponent = -(self.exponents[0] + self.exponents[1]);
        sum as f64
            * 2_f64.powi(-FRACTION_BITS)
            * 2_f64.powi(exponent / 2)
            * 2_f64.powi(exponent - exponent / 2)
    }
}
