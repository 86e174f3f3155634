//! Runs a job without the GIL, and meanwhile looks for signals and reports its progress.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use tuplewise::internal::{DeviceChoice, Interrupt, parse_device, parse_size};
use tuplewise::{Device, Progress};

use crate::card::{Card, lock};
use crate::errors::{Failure, Result};
use crate::process::Process;

const BETWEEN_LOOKS: Duration = Duration::from_millis(50);
/// A millisecond or more on the CPU, beside which starting a thread is little.
pub const LARGE: f64 = 4e6;

/// The options that every function takes.
#[derive(FromPyObject)]
pub struct Running {
    device: Option<String>,
    /// The one that the caller's arrays are on.
    gpu: Option<usize>,
    threads: Option<usize>,
    memory: Option<String>,
    /// Is called with the pieces that are done, and all of them.
    report: Option<Py<PyAny>>,
}

/// What a job has to work with.
pub struct Call<'a> {
    pub device: &'a Device,
    pub card: &'static Card,
    /// Whether the results are to be there.
    pub is_on_a_gpu: bool,
    pub progress: &'a Report<'a>,
}

type Report<'a> = dyn Fn(Progress) -> ControlFlow<()> + Sync + 'a;

impl Running {
    /// `size` is about the number of values that the job reads or makes. A large job on the host can go for seconds
    /// without a report, so it gets a thread of its own while this one looks for signals.
    pub fn run<R: Send>(
        self,
        python: Python,
        size: f64,
        job: impl FnOnce(&Call) -> Result<R> + Send,
    ) -> Result<R> {
        let (choice, is_on_a_gpu) = (self.choice()?, self.gpu.is_some());
        let limit = self.memory.as_deref().map(parse_size).transpose();
        let limit = limit.map_err(|expected| Failure::invalid(format!("memory: {expected}")))?;
        let process = Process::current();
        let work = |progress: &Report, interrupt: &Interrupt| {
            let (card, mut device) = process.device(choice, self.threads)?;
            device = device.with_memory_limit(limit.unwrap_or(u64::MAX));
            if !is_on_a_gpu {
                device = device.with_results_for_the_host();
            }
            let call = Call {
                device: &device,
                card,
                is_on_a_gpu,
                progress,
            };
            let outcome = catch_unwind(AssertUnwindSafe(|| interrupt.guarding(|| job(&call))?));
            let settled = card.after_a_job();
            let results = outcome.unwrap_or_else(|_| Err(panicked()))?;
            Ok(settled.map(|()| results)?)
        };

        let (pool, watch) = (process.pool()?, Watch::new(self.report));
        let outcome = python.detach(|| match pool {
            Some(pool) => {
                watch.beside(|report, interrupt| pool.install(|| work(report, interrupt)))
            }
            None if size > LARGE && !is_on_a_gpu => watch.beside(work),
            None => work(
                &|progress| watch.look(Some(progress)),
                &Interrupt::default(),
            ),
        });
        let raised = lock(&watch.raised).take();
        raised.map_or(outcome, |error| Err(error.into()))
    }

    fn choice(&self) -> Result<DeviceChoice> {
        let text = self.device.as_deref().unwrap_or("auto");
        let choice = parse_device(text)
            .map_err(|expected| Failure::invalid(format!("device is {text:?}; {expected}")))?;
        match (self.gpu, choice) {
            (None, _) => Ok(choice),
            (Some(own), DeviceChoice::Cpu | DeviceChoice::Cuda(Some(_)))
                if choice != DeviceChoice::Cuda(Some(own)) =>
            {
                Err(Failure::invalid(format!(
                    "device is {text:?}, and an array is on cuda:{own}; move the array, or leave device out"
                )))
            }
            (own, _) => Ok(DeviceChoice::Cuda(own)),
        }
    }
}

fn panicked() -> Failure {
    Failure::runtime(
        "tuplewise failed a check of its own, which standard error names; this is a bug",
    )
}

/// Python's side of a running job.
struct Watch {
    report: Option<Py<PyAny>>,
    looked: Mutex<Instant>,
    /// By a signal's handler, or by `report`.
    raised: Mutex<Option<PyErr>>,
}

impl Watch {
    fn new(report: Option<Py<PyAny>>) -> Self {
        Self {
            report,
            looked: Instant::now().into(),
            raised: None.into(),
        }
    }

    /// Runs `work` on another thread. It waits even after a signal, as the caller may then free the arrays.
    fn beside<R: Send>(
        &self,
        work: impl FnOnce(&Report, &Interrupt) -> Result<R> + Send,
    ) -> Result<R> {
        let (interrupt, (sender, reports)) = (&Interrupt::default(), channel());
        std::thread::scope(|scope| {
            let report = move |progress| match sender.send(progress) {
                Ok(()) => ControlFlow::Continue(()),
                Err(_) => ControlFlow::Break(()),
            };
            let worker =
                std::thread::Builder::new().spawn_scoped(scope, move || work(&report, interrupt));
            let worker = worker.map_err(PyErr::from)?;
            loop {
                let progress = reports.recv_timeout(BETWEEN_LOOKS);
                if progress == Err(RecvTimeoutError::Disconnected)
                    || self.look(progress.ok()).is_break()
                {
                    break;
                }
            }
            drop(reports);
            interrupt.raise();
            worker.join().unwrap_or_else(|_| Err(panicked()))
        })
    }

    /// It takes the GIL seldom, as another thread may keep that for milliseconds.
    fn look(&self, progress: Option<Progress>) -> ControlFlow<()> {
        let report = self.report.as_ref().zip(progress);
        if report.is_none() && lock(&self.looked).elapsed() < BETWEEN_LOOKS {
            return ControlFlow::Continue(());
        }
        let outcome = Python::try_attach(|python| {
            python.check_signals()?;
            report.map_or(Ok(()), |(report, progress)| {
                report
                    .call1(python, (progress.done, progress.total))
                    .map(drop)
            })
        });
        *lock(&self.looked) = Instant::now();
        match outcome {
            Some(Ok(())) => return ControlFlow::Continue(()),
            Some(Err(error)) => *lock(&self.raised) = Some(error),
            // The interpreter has exited under a daemon thread.
            None => {}
        }
        ControlFlow::Break(())
    }
}
