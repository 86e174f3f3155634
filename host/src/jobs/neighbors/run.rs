//! Checks a `neighbors` job, picks its search, and gathers the pairs of a stream.

use super::problem::Problem;
use super::pruned::Pruned;
use super::{Nearest, Neighbors, Within, dense};
use crate::base::float::{HasNative, precompile};
use crate::{Backend, Error, Result};

/// Takes the next pairs, of which there is at least one.
pub(crate) type TakePairs<'a, T> = dyn FnMut(Within<T>) -> Result<()> + 'a;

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
    problem.check_coordinates()?;
    match Pruned::of(problem)? {
        Some(pruned) => pruned.nearest(k, resident, &mut *job.distances.progress),
        None => dense::nearest(job.distances, k, resident),
    }
}

#[inline(never)]
pub(crate) fn stream_within<H: HasNative>(
    mut job: Neighbors<H::Native>,
    radius: f64,
    take: &mut TakePairs<H::Native>,
) -> Result<()> {
    let problem = Problem::new(&job)?;
    let radius = problem.checked_radius(radius)?;
    problem.check_coordinates()?;
    match Pruned::of(problem)? {
        Some(pruned) => pruned.stream_within(radius, &mut *job.distances.progress, take),
        None => dense::stream_within(job.distances, radius, take),
    }
}

/// As the result's size is not known ahead, it and the search get half the memory limit each.
#[inline(never)]
pub(crate) fn within<H: HasNative>(
    job: Neighbors<H::Native>,
    radius: f64,
) -> Result<Within<H::Native>> {
    let limit = job.distances.device.memory_limit;
    let halved = job.distances.device.clone().with_memory_limit(limit / 2);
    let mut job = job;
    job.distances.device = &halved;
    let mut all = Within {
        pairs: Vec::new(),
        distances: Vec::new(),
    };
    match stream_within::<H>(job, radius, &mut |block| all.append(block, limit)) {
        Err(Error::MemoryLimit { needed, .. }) => Err(Error::MemoryLimit {
            needed: needed.saturating_mul(2),
            limit,
        }),
        outcome => outcome.map(|()| all),
    }
}

precompile!(nearest, stream_within, within);

impl<T> Within<T> {
    const BYTES_IN_A_PAIR: u64 = (size_of::<[usize; 2]>() + size_of::<T>()) as u64;

    /// Keeps within half the `limit`.
    fn append(&mut self, mut block: Self, limit: u64) -> Result<()> {
        let count = (self.pairs.len() + block.pairs.len()) as u64;
        let (bytes, most) = (
            count * Self::BYTES_IN_A_PAIR,
            limit / 2 / Self::BYTES_IN_A_PAIR,
        );
        let blame = |error: Error| error.blaming_result(bytes.into());
        if count > most {
            let needed = 2 * bytes;
            return Err(blame(Error::MemoryLimit { needed, limit }));
        }
        if count > self.pairs.capacity() as u64 {
            self.reserve((count + count / 2).min(most)).map_err(blame)?;
        }
        self.pairs.append(&mut block.pairs);
        self.distances.append(&mut block.distances);
        Ok(())
    }

    fn reserve(&mut self, capacity: u64) -> Result<()> {
        let bytes = capacity * Self::BYTES_IN_A_PAIR;
        let refusal = |_| Error::OutOfMemory {
            backend: Backend::Cpu,
            bytes,
        };
        // Linux judges a growing allocation by each step alone, and would grant more than it has.
        let mut whole = Vec::<u8>::new();
        whole
            .try_reserve_exact(usize::try_from(bytes).unwrap_or(usize::MAX))
            .map_err(refusal)?;
        drop(std::hint::black_box(whole));

        let more = capacity as usize - self.pairs.len();
        self.pairs.try_reserve_exact(more).map_err(refusal)?;
        self.distances.try_reserve_exact(more).map_err(refusal)
    }
}
