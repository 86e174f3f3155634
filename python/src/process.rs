//! The devices of this process. A forked child has neither its parent's threads nor its GPUs, so it starts afresh.

use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{LazyLock, Mutex, OnceLock};

use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use tuplewise::Device;
use tuplewise::internal::DeviceChoice;

use crate::card::{Card, lock};
use crate::errors::{Failure, Result};

/// Past the GPUs of any machine.
const MOST_GPUS: usize = 64;

/// Never freed, as results refer to their cards.
static CURRENT: LazyLock<AtomicPtr<Process>> = LazyLock::new(|| Process::leaked(false).into());

pub struct Process {
    is_forked: bool,
    /// The CPU, the automatic device, and each GPU. A child can read these without a lock.
    cards: [OnceLock<&'static Card>; 2 + MOST_GPUS],
    /// The card and the number of threads that were last asked for, and their device.
    with_threads: Mutex<Option<((usize, usize), Device)>>,
    /// In a child, it takes the place of `rayon`'s global pool.
    pool: OnceLock<ThreadPool>,
}

impl Process {
    pub fn current() -> &'static Self {
        // SAFETY: it always points at a leaked value.
        unsafe { &*CURRENT.load(Ordering::Acquire) }
    }

    /// The card, and its device with so many threads.
    pub fn device(
        &self,
        choice: DeviceChoice,
        threads: Option<usize>,
    ) -> Result<(&'static Card, Device)> {
        let (number, card) = self.card(choice)?;
        let Some(threads) = threads else {
            return Ok((card, card.device.clone()));
        };
        let mut last = lock(&self.with_threads);
        let (_, device) = match last.take().filter(|(key, _)| *key == (number, threads)) {
            Some(same) => last.insert(same),
            None => last.insert((
                (number, threads),
                card.device.clone().with_threads(threads)?,
            )),
        };
        Ok((card, device.clone()))
    }

    /// The pool that a job must run in, if the global one will not do.
    pub fn pool(&self) -> Result<Option<&ThreadPool>> {
        if self.is_forked && self.pool.get().is_none() {
            let pool = ThreadPoolBuilder::new().build();
            _ = self.pool.set(
                pool.map_err(|error| Failure::runtime(format!("cannot start threads: {error}")))?,
            );
        }
        Ok(self.pool.get())
    }

    fn card(&self, choice: DeviceChoice) -> Result<(usize, &'static Card)> {
        let number = match choice {
            // A data loader's workers should not each start a GPU, and mostly cannot.
            DeviceChoice::Auto if !self.is_forked => 1,
            DeviceChoice::Auto | DeviceChoice::Cpu => 0,
            DeviceChoice::Cuda(index) => index.unwrap_or(0).saturating_add(2),
        };
        let Some(slot) = self.cards.get(number) else {
            return Err(Failure::invalid(format!(
                "a GPU's index must be below {MOST_GPUS}"
            )));
        };
        if let Some(card) = slot.get() {
            return Ok((number, card));
        }
        let device = match number {
            0 => Device::cpu(),
            1 => Device::auto(),
            _ => Device::cuda(number - 2).map_err(|error| match self.is_forked {
                true => Failure::runtime(format!(
                    "{error}. This process was forked, and cannot use a GPU if its parent had started one; \
                     start it by the 'spawn' method, or use the CPU"
                )),
                false => error.into(),
            })?,
        };
        Ok((number, slot.get_or_init(|| Card::new(device))))
    }

    fn leaked(is_forked: bool) -> *mut Self {
        Box::into_raw(Box::new(Self {
            is_forked,
            cards: [const { OnceLock::new() }; _],
            with_threads: Mutex::default(),
            pool: OnceLock::new(),
        }))
    }

    fn started(&self) -> impl Iterator<Item = &'static Card> {
        self.cards.iter().filter_map(OnceLock::get).copied()
    }
}

/// To be called in a forked child.
#[pyfunction]
pub fn after_fork() {
    Process::current().started().for_each(Card::close);
    CURRENT.store(Process::leaked(true), Ordering::Release);
}

/// To be called as the interpreter exits, so that no thread of ours is in the driver when that shuts down.
#[pyfunction]
pub fn before_exit(python: Python) {
    python.detach(|| {
        for card in Process::current().started() {
            card.close();
            card.finish_trimming();
        }
    });
}

/// The index, model, memory and compute capability of each usable GPU.
#[pyfunction]
pub fn gpus(python: Python) -> Vec<(usize, String, u64, (u32, u32))> {
    let all = python.detach(Device::gpus).into_iter().flatten();
    let usable = all.filter(|gpu| gpu.problem.is_none());
    Vec::from_iter(usable.map(|gpu| (gpu.index, gpu.name, gpu.memory, gpu.capability)))
}
