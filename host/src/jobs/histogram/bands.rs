//! Weights of such different sizes that one unit cannot serve all bins. The points fall into bands by their
//! weights, and each pair of bands is a pass of its own, so that together they weigh every pair once.

use std::collections::BTreeMap;

use tuplewise_gpu::math::vector::Extended;
use tuplewise_gpu::ops::reduce::Statistics;
use tuplewise_gpu::schedule::elementwise::Shift;

use super::pass::tally;
use super::run::Wanted;
use super::weights::{Weighing, power_above};
use crate::data::table::{Strides, View};
use crate::jobs::pairs::passes::Passes;
use crate::jobs::pairs::problem::Problem;
use crate::primitives::points::Set;
use crate::runtime::simd::Simd;
use crate::{Device, Pairs, Result, Table};

/// A cell's count, and its weight.
const BYTES_IN_A_CELL: u64 = 24;

/// Each cell's weight. The caller has `held` so much memory.
pub(super) fn weigh<T: Simd>(
    passes: &mut Passes<T>,
    wanted: &Wanted<T>,
    weighing: &Weighing,
    held: u64,
) -> Result<Vec<Extended>> {
    let (device, problem) = (
        passes.job.device,
        Problem::new(&passes.job, Statistics::NONE)?,
    );
    let length = wanted.cells;
    // A download, the bands and their rows' numbers; and the first pass's tallies, and two of sums.
    let of_sets = problem
        .tables()
        .map(|table| 2 * table.bytes() + 4 * table.rows() as u64);
    let held = held + of_sets.sum::<u64>() + 3 * BYTES_IN_A_CELL * length as u64;
    device.spare_memory(held)?;
    let apart = wanted.function.is_a_metric()
        && wanted.kinds.is_none()
        && passes.job.domain.batch.is_none();
    let split = |set| split(device, set, weighing.breadth(), apart);
    let (rows, others) = (
        split(&problem.rows)?,
        problem.others.as_ref().map(split).transpose()?,
    );
    let sums_of = |job: Pairs<T>| -> Result<_> {
        let (totals, weighing) = tally(job, wanted, false)?;
        Ok((totals.into_sums(), weighing.expect("a set has weights")))
    };
    let mut totals = vec![Extended::zero(); length];
    for (number, first) in rows.iter().enumerate() {
        // Two levels of sums, as there can be hundreds of bands.
        let mut sums = vec![Extended::zero(); length];
        for second in others.as_deref().unwrap_or(&rows[number..]) {
            let other = Some(second).filter(|&second| !std::ptr::eq(first, second));
            let mut pass =
                |sign| passes.run(held, |job| sums_of(narrowed(job, first, other, sign)));
            let (mut found, weighing) = pass(1.0)?;
            if first.points.is_none() && others.is_none() && other.is_some() {
                // The pairs within each of the two bands cancel, exactly, and the rest count twice.
                for (sum, opposite) in found.iter_mut().zip(pass(-1.0)?.0) {
                    *sum = (*sum - opposite) / 2;
                }
            }
            for (sum, weight) in sums.iter_mut().zip(found) {
                *sum = *sum
                    + weighing
                        .unit
                        .weight(weight)
                        .shifted(first.unit + second.unit);
            }
        }
        for (total, sum) in totals.iter_mut().zip(sums) {
            *total = *total + sum;
        }
    }
    Ok(totals)
}

/// Some of a set's points.
struct Band<T: 'static> {
    /// `None` if they keep their places in the set, for a batch, kinds, or a function that reads their numbers or their order.
    points: Option<Table<'static, T>>,
    rows: Vec<usize>,
    /// In the `unit`. `None` for a whole set without weights.
    weights: Option<Vec<T>>,
    /// A power of two.
    unit: f64,
}

/// The job on one band, or on two. If those keep their places in one set, the second's weights take this `sign`.
fn narrowed<'a, T: Simd>(
    job: Pairs<'a, T>,
    first: &Band<T>,
    second: Option<&Band<T>>,
    sign: f64,
) -> Pairs<'a, T> {
    let column = |values: Vec<T>| {
        let shape = (values.len(), 1);
        View::owning(values, shape, Strides::row_major(1)).into_table()
    };
    let set_of = |band: &Band<T>| Some((band.points.clone()?, band.weights.clone().map(column)));
    if let Some(set) = set_of(first) {
        return job.on_sets(set, second.and_then(set_of));
    }
    // The points of other bands weigh nothing.
    let spread = |set: &Table<T>, bands: &[(Option<&Band<T>>, f64)]| {
        let mut weights = vec![T::zeroed(); set.rows()];
        for &(band, sign) in bands {
            let Some(band) = band else { continue };
            for (&row, &weight) in band.rows.iter().zip(band.weights.as_ref()?) {
                weights[row] = weight * T::from_f64(sign);
            }
        }
        Some(column(weights))
    };
    let (weights, other_weights) = match &job.others {
        None => (
            spread(&job.points, &[(Some(first), 1.0), (second, sign)]),
            None,
        ),
        Some(others) => (
            spread(&job.points, &[(Some(first), 1.0)]),
            spread(others, &[(second, 1.0)]),
        ),
    };
    let job = weights.into_iter().fold(job, Pairs::weights);
    other_weights.into_iter().fold(job, Pairs::other_weights)
}

/// Bands of so many powers of two, which have copies of their points if they are to lie `apart`. Points of
/// weight zero are left out.
fn split<T: Simd>(
    device: &Device,
    set: &Set<T>,
    breadth: i32,
    apart: bool,
) -> Result<Vec<Band<T>>> {
    let points = apart.then(|| set.points.clone().download()).transpose()?;
    let band = |rows: Vec<usize>, weights, unit| {
        Ok(Band {
            points: points.as_ref().map(|it| it.rows_at(&rows)).transpose()?,
            rows,
            weights,
            unit,
        })
    };
    let Some(weights) = &set.weights else {
        return Ok(vec![band((0..set.points.rows()).collect(), None, 0.0)?]);
    };
    let largest = power_above(device.survey(weights)?.largest);
    let (weights, mut rows) = (weights.clone().into_vec()?, BTreeMap::new());
    for (row, &weight) in weights.iter().enumerate() {
        if weight != T::zeroed() {
            let number = (largest - power_above(weight.widen())) / breadth;
            rows.entry(number).or_insert_with(Vec::new).push(row);
        }
    }
    let numbered = |(number, rows): (i32, Vec<usize>)| {
        let unit = f64::from(largest - number * breadth);
        let scaled = rows.iter().map(|&row| Shift::of(weights[row], -unit));
        let scaled = Some(scaled.collect());
        band(rows, scaled, unit)
    };
    rows.into_iter().map(numbered).collect()
}
