//! The CPU back end: `rayon` threads take tiles, and work through them in vector registers.

pub(crate) mod pairs;
pub(crate) mod simd;

use std::sync::Arc;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::require;
use crate::{Backend, Error, Result};
use simd::InstructionSet;

const MOST_THREADS: usize = 4096;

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
        let pool = ThreadPoolBuilder::new().num_threads(threads).build();
        let pool = pool.map_err(|error| {
            Error::InvalidInput(format!("cannot start {threads} threads: {error}"))
        })?;
        self.pool = Some(Arc::new(pool));
        Ok(())
    }

    fn threads(&self) -> usize {
        self.pool
            .as_ref()
            .map_or_else(rayon::current_num_threads, |pool| {
                pool.current_num_threads()
            })
    }

    fn install<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        match &self.pool {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }
}

/// Zeros, or an error where a `Vec` would end the process.
pub(crate) fn allocate<T: bytemuck::Zeroable>(length: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(length).map_err(|()| Error::OutOfMemory {
        backend: Backend::Cpu,
        bytes: (length as u64).saturating_mul(size_of::<T>() as u64),
    })
}
