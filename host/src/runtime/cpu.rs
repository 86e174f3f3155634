//! The CPU back end: `rayon` threads take tiles, and work through them in vector registers.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;
use rayon::{Scope, ThreadPool, ThreadPoolBuilder};

use super::simd::InstructionSet;
use crate::base::error::require;
use crate::{Backend, Error, Result};

const MOST_THREADS: usize = 4096;
/// A pool can have so many threads on any machine.
const CHEAP_THREADS: usize = 32;
pub(crate) const CACHE_LINE: usize = 64;

#[derive(Clone)]
pub(crate) struct Cpu {
    /// `None` for the caller's current pool.
    pool: Option<Arc<ThreadPool>>,
    pub instruction_set: InstructionSet,
}

impl Cpu {
    pub fn new() -> Self {
        Self {
            pool: None,
            instruction_set: InstructionSet::best(),
        }
    }

    pub fn set_threads(&mut self, threads: usize) -> Result<()> {
        require!(
            (1..=MOST_THREADS).contains(&threads),
            "the number of threads must be from 1 to {MOST_THREADS}, and is {threads}"
        );
        let threads = threads_to_start(threads);
        let pool = ThreadPoolBuilder::new().num_threads(threads).build();
        let pool = pool
            .map_err(|error| Error::invalid(format!("cannot start {threads} threads: {error}")))?;
        self.pool = Some(Arc::new(pool));
        Ok(())
    }

    pub fn threads(&self) -> usize {
        self.pool
            .as_ref()
            .map_or_else(rayon::current_num_threads, |pool| {
                pool.current_num_threads()
            })
    }

    pub fn install<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        match &self.pool {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }

    /// As [`Cpu::install`], but always on a thread of the pool, from which many short parallel calls are
    /// far cheaper than from outside.
    pub fn enter<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        self.install(|| rayon::scope(|_| work()))
    }

    /// Runs `work` on this thread, and what it spawns on the pool.
    pub fn in_place_scope<'s, R>(&self, work: impl FnOnce(&Scope<'s>) -> R) -> R {
        match &self.pool {
            Some(pool) => pool.in_place_scope(work),
            None => rayon::in_place_scope(work),
        }
    }
}

/// More threads than cores gain nothing, and each idle thread searches all the others for work, which
/// takes seconds when there are thousands.
pub fn threads_to_start(wanted: usize) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    wanted.min(cores.max(CHEAP_THREADS))
}

/// The results of `work` for `numbers`, in order. A thread for each of `states` takes the next number
/// whenever it is free.
pub(crate) fn in_parallel<S: Send, R: Send>(
    cpu: &Cpu,
    numbers: Range<u64>,
    states: &mut [S],
    work: impl Fn(u64, &mut S) -> R + Sync,
) -> impl Iterator<Item = R> {
    let next = AtomicU64::new(numbers.start);
    let take =
        || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|number| numbers.contains(number));
    let worker = |state: &mut S| {
        std::iter::from_fn(take)
            .map(|number| (number, work(number, state)))
            .collect::<Vec<_>>()
    };
    let mut results: Vec<_> = match states {
        [state] => worker(state),
        _ => cpu.install(|| {
            states
                .par_iter_mut()
                .with_max_len(1)
                .flat_map_iter(worker)
                .collect()
        }),
    };
    results.sort_by_key(|&(number, _)| number);
    results.into_iter().map(|(_, result)| result)
}

/// Zeros, or an error where a `Vec` would end the process.
pub(crate) fn allocate<T: bytemuck::Zeroable>(length: usize) -> Result<Vec<T>> {
    let mut values = bytemuck::try_zeroed_vec(length).map_err(|()| Error::OutOfMemory {
        backend: Backend::Cpu,
        bytes: (length as u64).saturating_mul(size_of::<T>() as u64),
    })?;
    prefer_huge_pages(&mut values);
    Ok(values)
}

/// As [`allocate`], for these items.
pub(crate) fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut values = Vec::new();
    reserve(&mut values, items.len())?;
    values.extend(items);
    Ok(values)
}

/// [`Vec::reserve`], with an error where that would end the process.
pub(crate) fn reserve<T>(values: &mut Vec<T>, more: usize) -> Result<()> {
    values.try_reserve(more).map_err(|_| Error::OutOfMemory {
        backend: Backend::Cpu,
        bytes: (values.len() as u64)
            .saturating_add(more as u64)
            .saturating_mul(size_of::<T>() as u64),
    })
}

/// Faulting in a large table 4 KiB at a time can take longer than filling it.
pub(crate) fn prefer_huge_pages<T>(values: &mut Vec<T>) {
    advise_huge_pages(
        values.as_mut_ptr().cast(),
        values.capacity() * size_of::<T>(),
    );
}

/// Asks for huge pages for an allocation, if it is large.
pub fn advise_huge_pages(_start: *mut u8, _bytes: usize) {
    #[cfg(target_os = "linux")]
    if _bytes >= 4 << 20 {
        // SAFETY: the advice reads no memory and changes no contents, whatever the address.
        unsafe {
            // All of its pages, because a mapping that is advised in part can grow only by being copied.
            let before = _start.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            libc::madvise(
                _start.wrapping_sub(before).cast(),
                before + _bytes,
                libc::MADV_HUGEPAGE,
            );
        }
    }
}
