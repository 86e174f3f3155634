//! A job that passes over its pairs more than once, and is still one job to its caller.

use std::time::Duration;

use super::Pairs;
use crate::{Progress, Result};

/// Later passes run on the first one's back end, and their progress carries on from its.
pub(crate) struct Passes<'a, T> {
    pub job: Pairs<'a, T>,
    last_report: Option<Progress>,
}

impl<'a, T: Clone> Passes<'a, T> {
    pub fn new(job: Pairs<'a, T>) -> Self {
        Self {
            job,
            last_report: None,
        }
    }

    /// Gives `pass` a copy of the job, which may use what the caller's `held_bytes` leave of the memory limit.
    pub fn run<R>(
        &mut self,
        held_bytes: u64,
        pass: impl FnOnce(Pairs<T>) -> Result<R>,
    ) -> Result<R> {
        let (mut pass, mut result) = (Some(pass), None);
        self.run_erased(held_bytes, &mut |job| {
            pass.take().expect("it runs once")(job).map(|found| result = Some(found))
        })?;
        Ok(result.expect("it ran"))
    }

    #[inline(never)]
    fn run_erased(
        &mut self,
        held_bytes: u64,
        pass: &mut dyn FnMut(Pairs<T>) -> Result<()>,
    ) -> Result<()> {
        let Self { job, last_report } = self;
        let mut device =
            (job.device.clone()).with_memory_limit(job.device.spare_memory(held_bytes)?);
        let (mut done, mut computing) = (0, Duration::ZERO);
        if let Some(last) = last_report {
            (device, done, computing) = (device.kept_to(last.backend), last.done, last.computing);
        }
        let callback = &mut job.progress;
        let report = move |progress: Progress| {
            callback(*last_report.insert(Progress {
                done: done + progress.done,
                total: done + progress.total,
                computing: computing + progress.computing,
                ..progress
            }))
        };
        pass(Pairs {
            device: &device,
            points: job.points.clone(),
            others: job.others.clone(),
            weights: job.weights.clone(),
            other_weights: job.other_weights.clone(),
            attributes: job.attributes.clone(),
            other_attributes: job.other_attributes.clone(),
            domain: job.domain.clone(),
            team: job.team.clone(),
            progress: Box::new(report),
            ..*job
        })
        .map_err(|error| error.besides(held_bytes))
    }
}
