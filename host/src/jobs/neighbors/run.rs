//! Checks a `neighbors` job, picks its search, and gathers the pairs that it finds.

use tuplewise_gpu::math::lattice::MOST_DIMENSIONS;

use super::delivery::{Block, Delivery};
use super::displace::{Displaced, Displacer};
use super::problem::Problem;
use super::pruned::{Pruned, Wanted};
use super::{Nearest, Neighbors, ResidentWithin, Within, dense, filtered, systems};
use crate::base::error::require;
use crate::base::float::{HasNative, precompile};
use crate::data::growing::{Allowance, Growing};
use crate::runtime::simd::Simd;
use crate::{Error, Result};

/// The tables are where they were computed. Unless they are to stay `resident`, a search leaves room
/// in the memory limit to download them.
#[inline(never)]
pub(crate) fn nearest<H: HasNative>(
    job: Neighbors<H::Native>,
    k: usize,
    resident: bool,
) -> Result<Nearest<H::Native>> {
    require!(
        !job.is_full,
        "a full list is of the pairs within a radius, and not of the nearest"
    );
    let problem = Problem::new(&job)?;
    problem.check_count(k)?;
    let mut displacer = Displacer::new(&problem, job.extras)?;
    if job.extras.are_any() {
        let in_a_pair =
            Block::<H::Native>::BYTES_IN_A_PAIR + job.extras.bytes::<H::Native>(displacer.width);
        let results = in_a_pair.saturating_mul((problem.points.rows() * k) as u64);
        let results = results.saturating_mul(if resident { 1 } else { 2 });
        problem
            .device
            .spare_memory(results.saturating_add(displacer.bytes()))?;
    }
    let mut nearest = find_nearest(job, problem, k, resident)?;
    displacer.add_to(&mut nearest)?;
    Ok(nearest)
}

fn find_nearest<T: Simd>(
    mut job: Neighbors<T>,
    problem: Problem<T>,
    k: usize,
    resident: bool,
) -> Result<Nearest<T>> {
    let unchecked = problem.check_coordinates()?;
    match Pruned::of(&problem, Wanted::Nearest(k), resident)? {
        Some(pruned) => pruned.nearest(k, resident, &mut *job.distances.progress),
        None if problem.geometry.batches.is_some() => systems::nearest((job, problem), k, resident),
        None => filtered::nearest(
            dense::run_for_nearest(job.distances, k, resident)?,
            unchecked,
            k,
            resident,
        ),
    }
}

#[inline(never)]
pub(crate) fn stream_within<H: HasNative>(
    job: Neighbors<H::Native>,
    radius: f64,
    take: &mut dyn FnMut(Within<H::Native>) -> Result<()>,
) -> Result<()> {
    let width = job.distances.points.width();
    search(
        job,
        radius,
        (false, None),
        &mut |block, (shifts, vectors)| {
            let count = block.count;
            take(Within {
                shifts: shifts.map(|it| it.into_vec(count * width)).transpose()?,
                vectors: vectors.map(|it| it.into_vec(count * width)).transpose()?,
                ..Within::new(
                    block.pairs.into_vec(2 * count)?,
                    block.distances.into_vec(count)?,
                )
            })
        },
    )
}

/// Unless the tables are to stay `resident`, each block is downloaded as it is found, so the result need not fit a
/// GPU. As its size is not known ahead, it and the search get half the memory limit each.
#[inline(never)]
pub(crate) fn within<H: HasNative>(
    job: Neighbors<H::Native>,
    radius: f64,
    resident: bool,
) -> Result<ResidentWithin<H::Native>> {
    let (device, limit) = (job.distances.device, job.distances.device.memory_limit);
    let (extras, width) = (job.extras, job.distances.points.width());
    let halved = device.clone().with_memory_limit(limit / 2);
    let mut job = job;
    job.distances.device = &halved;

    let place = device.place_of_results(resident)?;
    let in_a_pair = Block::<H::Native>::BYTES_IN_A_PAIR + extras.bytes::<H::Native>(width);
    let allowance = Allowance::new(device, in_a_pair);
    let mut pairs = Growing::new(place, 2, allowance);
    let mut distances = Growing::new(place, 1, allowance);
    let mut shifts = extras
        .has_shifts
        .then(|| Growing::new(place, width, allowance));
    let mut vectors = extras
        .has_vectors
        .then(|| Growing::new(place, width, allowance));
    let mut take = |block: Block<_>, displaced: Displaced<_>| {
        if let Some((shifts, more)) = shifts.as_mut().zip(displaced.0) {
            shifts.append(more, block.count)?;
        }
        if let Some((vectors, more)) = vectors.as_mut().zip(displaced.1) {
            vectors.append(more, block.count)?;
        }
        pairs.append(block.pairs, block.count)?;
        distances.append(block.distances, block.count)
    };
    search(job, radius, (resident, Some(allowance)), &mut take).map_err(|error| match error {
        Error::MemoryLimit { needed, .. } => Error::MemoryLimit {
            needed: needed.saturating_mul(2),
            limit,
        },
        error => error,
    })?;
    Ok(ResidentWithin {
        pairs: pairs.into_table()?,
        distances: distances.into_table()?,
        shifts: shifts.map(Growing::into_table).transpose()?,
        vectors: vectors.map(Growing::into_table).transpose()?,
    })
}

precompile!(nearest, stream_within, within);

/// Gives `take` each block with its shifts and its vectors.
fn search<T: Simd>(
    job: Neighbors<T>,
    radius: f64,
    (is_resident, allowance): (bool, Option<Allowance>),
    take: &mut dyn FnMut(Block<T>, Displaced<T>) -> Result<()>,
) -> Result<()> {
    let (problem, device) = (Problem::new(&job)?, job.distances.device);
    let radius = problem.checked_radius(radius)?;
    let mut displacer = Displacer::new(&problem, job.extras)?;
    let (held, width) = (displacer.bytes(), displacer.width);
    let limited = device.clone().with_memory_limit(device.spare_memory(held)?);
    let (mut job, mut problem) = (job, problem);
    (job.distances.device, problem.device) = (&limited, &limited);
    let delivery = Delivery {
        is_resident,
        allowance,
        // A search may keep the shifts that the vectors are made from.
        extra_bytes: job.extras.bytes::<T>(width)
            + 4 * u64::from(job.extras.has_vectors) * width as u64,
        take: &mut |mut block| {
            let displaced = displacer.of_block(&mut block)?;
            take(block, displaced)
        },
    };
    find_within(job, problem, radius, delivery).map_err(|error| error.besides(held))
}

fn find_within<T: Simd>(
    mut job: Neighbors<T>,
    problem: Problem<T>,
    radius: T,
    delivery: Delivery<T>,
) -> Result<()> {
    let unchecked = problem.check_coordinates()?;
    let is_full = job.is_full && problem.others.is_none();
    if problem.geometry.batches.is_none() && !problem.needs_images(radius) {
        let is_narrow_r =
            job.distances.metric.is_r() && problem.points.width() <= MOST_DIMENSIONS as usize;
        match Pruned::of(&problem, Wanted::Within(radius), delivery.is_resident)? {
            Some(pruned) if !is_narrow_r => {
                return pruned.within((radius, is_full), &mut *job.distances.progress, delivery);
            }
            None if !is_full => {
                let run = dense::run_for_within(job.distances, delivery.is_resident)?;
                return filtered::within(run, unchecked, radius, delivery);
            }
            _ => {}
        }
    }
    let wants_shifts = job.extras.are_any();
    systems::within((job, problem), radius, wants_shifts, delivery)
}
