//! A device's pool of `rayon` threads, and its instruction set.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::{Scope, ThreadPool, ThreadPoolBuilder};

use super::interrupt::{self, Handover};
use super::parallel::{self, Slot};
use super::simd::InstructionSet;
use crate::base::error::require;
use crate::{Error, Result};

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

    /// Runs `work` so that its parallel loops take this pool.
    pub fn install<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        self.run_once(false, work)
    }

    /// As [`Cpu::install`], but always on a thread of the pool, from which many short parallel calls are
    /// far cheaper than from outside.
    pub fn enter<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        self.run_once(true, work)
    }

    /// Runs `here` on this thread, and meanwhile `beside` on the pool.
    pub fn both(&self, here: &mut dyn FnMut(), beside: &mut (dyn FnMut() + Send)) {
        Handover::with(|job| {
            let beside = &mut || job.run(&mut *beside);
            match &self.pool {
                Some(pool) => pool.in_place_scope(both_in_a_scope(here, beside)),
                None => rayon::in_place_scope(both_in_a_scope(here, beside)),
            }
        })
    }

    fn run_once<R: Send>(&self, enters: bool, work: impl FnOnce() -> R + Send) -> R {
        let (mut work, mut result) = (Some(work), None);
        self.run(enters, &mut || result = work.take().map(|work| work()));
        result.expect("it ran once")
    }

    /// It is not generic, so that `rayon` is compiled once.
    fn run(&self, enters: bool, work: &mut (dyn FnMut() + Send)) {
        Handover::with(|job| match &self.pool {
            Some(pool) => pool.install(|| job.run(work)),
            None if enters => rayon::scope(|_| job.run(work)),
            None => work(),
        })
    }
}

fn both_in_a_scope<'s>(
    here: &mut dyn FnMut(),
    beside: &'s mut (dyn FnMut() + Send),
) -> impl FnOnce(&Scope<'s>) {
    move |scope| {
        scope.spawn(move |_| beside());
        here();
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
    let count = (numbers.end - numbers.start) as usize;
    let (next, results) = (
        AtomicUsize::new(0),
        Vec::from_iter((0..count).map(|_| Slot::empty())),
    );
    let worker = |state: &mut S| {
        loop {
            interrupt::check();
            let place = next.fetch_add(1, Ordering::Relaxed);
            let Some(result) = results.get(place) else {
                return;
            };
            result.put(work(numbers.start + place as u64, state));
        }
    };
    match states {
        [state] => worker(state),
        _ => cpu.install(|| parallel::for_each(states.iter_mut(), worker)),
    }
    results.into_iter().map(|result| result.take())
}
