//! Checks a `neighbors` job, picks its search, and gathers the pairs that it finds.

use super::delivery::{Block, Delivery};
use super::problem::Problem;
use super::pruned::{Pruned, Wanted};
use super::unchecked::Unchecked;
use super::{Nearest, Neighbors, ResidentWithin, Within, dense, filtered};
use crate::base::float::{HasNative, precompile};
use crate::data::growing::{Allowance, Growing};
use crate::runtime::simd::Simd;
use crate::{Error, Result};

/// The tables are where they were computed. Unless they are to stay `resident`, a search leaves room
/// in the memory limit to download them.
#[inline(never)]
pub(crate) fn nearest<H: HasNative>(
    mut job: Neighbors<H::Native>,
    k: usize,
    resident: bool,
) -> Result<Nearest<H::Native>> {
    let problem = Problem::new(&job)?;
    problem.check_count(k)?;
    let unchecked = problem.check_coordinates()?;
    match Pruned::of(problem, Wanted::Nearest(k), resident)? {
        Some(pruned) => pruned.nearest(k, resident, &mut *job.distances.progress),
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
    let (problem, radius) = checked(&job, radius)?;
    let delivery = Delivery {
        is_resident: false,
        allowance: None,
        take: &mut |block: Block<_>| take(block.download()?),
    };
    search(job, problem, radius, delivery)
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
    let halved = device.clone().with_memory_limit(limit / 2);
    let mut job = job;
    job.distances.device = &halved;
    let (problem, radius) = checked(&job, radius)?;

    let place = device.place_of_results(resident)?;
    let allowance = Allowance::new(device, Block::<H::Native>::BYTES_IN_A_PAIR);
    let mut pairs = Growing::new(place, 2, allowance);
    let mut distances = Growing::new(place, 1, allowance);
    let delivery = Delivery {
        is_resident: resident,
        allowance: Some(allowance),
        take: &mut |block: Block<_>| {
            pairs.append(block.pairs, block.count)?;
            distances.append(block.distances, block.count)
        },
    };
    search(job, problem, radius, delivery).map_err(|error| match error {
        Error::MemoryLimit { needed, .. } => Error::MemoryLimit {
            needed: needed.saturating_mul(2),
            limit,
        },
        error => error,
    })?;
    Ok(ResidentWithin {
        pairs: pairs.into_table()?,
        distances: distances.into_table()?,
    })
}

precompile!(nearest, stream_within, within);

type Checked<'a, T> = (Problem<'a, T>, Unchecked<'a, T>);

/// With the radius in the points' type.
fn checked<'a, T: Simd>(job: &Neighbors<'a, T>, radius: f64) -> Result<(Checked<'a, T>, T)> {
    let problem = Problem::new(job)?;
    let radius = problem.checked_radius(radius)?;
    let unchecked = problem.check_coordinates()?;
    Ok(((problem, unchecked), radius))
}

fn search<T: Simd>(
    mut job: Neighbors<T>,
    (problem, unchecked): Checked<T>,
    radius: T,
    delivery: Delivery<T>,
) -> Result<()> {
    match Pruned::of(problem, Wanted::Within(radius), delivery.is_resident)? {
        Some(pruned) => pruned.within(radius, &mut *job.distances.progress, delivery),
        None => {
            let run = dense::run_for_within(job.distances, delivery.is_resident)?;
            filtered::within(run, unchecked, radius, delivery)
        }
    }
}
