//! Shares a GPU's memory with the process's other libraries, and with other processes.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use pyo3::Python;
use tuplewise::Device;

/// The idle memory that the pool may always keep.
const KEPT_BYTES: u64 = 256 << 20;
/// Giving a GiB back and taking it again costs 2.5 ms on an H100, so a loop of large jobs does it only so often.
const BETWEEN_TRIMS: Duration = Duration::from_secs(1);
/// Dropped results wait until they are so many, or so large, to share one wait for the GPU.
const MOST_DROPPED: usize = 64;
const MOST_DROPPED_BYTES: usize = 32 << 20;

type AnyTable = Box<dyn Send + Sync>;

/// A device that lasts as long as the process. On the CPU, its methods find nothing to do.
pub struct Card {
    pub device: Device,
    /// Set when the driver must no longer be called: in a forked child, and as the interpreter exits.
    is_closed: AtomicBool,
    /// Results that their libraries have dropped, and the size of them all.
    dropped: Mutex<(Vec<AnyTable>, usize)>,
    trims: Mutex<Trims>,
}

#[derive(Default)]
struct Trims {
    last: Option<Instant>,
    has_run_a_job_since: bool,
    is_one_scheduled: bool,
}

/// A result on the GPU, while another library has it.
pub struct Lent {
    card: &'static Card,
    table: Option<AnyTable>,
    bytes: usize,
}

impl Card {
    pub fn new(device: Device) -> &'static Self {
        Box::leak(Box::new(Self {
            device,
            is_closed: false.into(),
            dropped: Mutex::default(),
            trims: Mutex::default(),
        }))
    }

    pub fn lend(&'static self, table: AnyTable, bytes: usize) -> Lent {
        Lent {
            card: self,
            table: Some(table),
            bytes,
        }
    }

    /// It takes no lock, as a forked child may have inherited one that is held.
    pub fn close(&self) {
        self.is_closed.store(true, Relaxed);
    }

    /// Waits for a trim that another thread has begun.
    pub fn finish_trimming(&self) {
        drop(lock(&self.trims));
    }

    /// Waits until the job's results are complete.
    pub fn after_a_job(&'static self) -> tuplewise::Result<()> {
        self.device.settle().map(|idle| self.give_back(idle, true))
    }

    fn give_back(&'static self, idle: u64, has_run_a_job: bool) {
        let mut trims = lock(&self.trims);
        trims.has_run_a_job_since |= has_run_a_job;
        if idle <= KEPT_BYTES || trims.is_one_scheduled {
            return;
        }
        let since = trims.last.filter(|_| trims.has_run_a_job_since);
        let delay = since.and_then(|last| BETWEEN_TRIMS.checked_sub(last.elapsed()));
        trims.is_one_scheduled = delay.is_some_and(|delay| {
            let later = move || {
                std::thread::sleep(delay);
                self.trim(&mut lock(&self.trims));
            };
            std::thread::Builder::new().spawn(later).is_ok()
        });
        if !trims.is_one_scheduled {
            self.trim(&mut trims);
        }
    }

    fn trim(&self, trims: &mut Trims) {
        if !self.is_closed.load(Relaxed) {
            _ = self.device.trim();
        }
        *trims = Trims {
            last: Some(Instant::now()),
            ..Trims::default()
        };
    }
}

impl Drop for Lent {
    /// DLPack does not say which streams may still be reading a dropped array, so its memory is used again only
    /// after a wait for all of them, as `cudaFree` makes.
    fn drop(&mut self) {
        let (card, table) = (self.card, self.table.take());
        if card.is_closed.load(Relaxed) {
            return std::mem::forget(table);
        }
        let mut dropped = lock(&card.dropped);
        dropped.0.extend(table);
        dropped.1 += self.bytes;
        if dropped.0.len() < MOST_DROPPED && dropped.1 < MOST_DROPPED_BYTES {
            return;
        }
        let (mut tables, bytes) = std::mem::take(&mut *dropped);
        drop(dropped);
        // The GPU's work can be waiting for a callback that needs the GIL, which this thread may hold.
        Python::try_attach(|python| {
            python.detach(|| {
                card.device.wait_for_every_stream()?;
                tables.clear();
                card.device.settle().map(|idle| card.give_back(idle, false))
            })
        });
        // Without the wait they stay, and a failure of the GPU is left for the next job to report.
        if !tables.is_empty() {
            let mut dropped = lock(&card.dropped);
            dropped.0.append(&mut tables);
            dropped.1 += bytes;
        }
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
