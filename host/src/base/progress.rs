use std::ops::{ControlFlow, Range, RangeInclusive};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use crate::{Backend, Error, Result};

/// How far a job has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The pieces of work that are finished. They are about equal; their size is not specified.
    pub done: u64,
    /// All of the job's pieces. It is zero if there is nothing to do. [Across ranks](crate::Ranks), both
    /// count this rank's share. It grows if a job finds that some results need a second pass.
    pub total: u64,
    /// Where the job is running.
    pub backend: Backend,
    /// The time that the finished pieces took to compute, without any spent in callbacks.
    pub computing: Duration,
}

pub(crate) type Callback<'a> = dyn FnMut(Progress) -> ControlFlow<()> + Send + 'a;

/// Calls a user's callback, whose panic then ends the job as any error does.
pub(crate) fn guarded<R>(callback: impl FnOnce() -> R) -> Result<R> {
    catch_unwind(AssertUnwindSafe(callback)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied());
        Error::Panicked {
            message: text.unwrap_or("no message").into(),
        }
    })
}

/// Hears what share of some work is done, and may cancel the rest.
pub(crate) type PartWay<'a> = dyn FnMut(f64) -> Result<()> + 'a;

/// Tells a callback when a job starts, and whenever more of it is done.
pub(crate) struct Reporter<'a> {
    progress: Progress,
    callback: &'a mut Callback<'a>,
    resumed: Instant,
}

impl<'a> Reporter<'a> {
    pub fn start(total: u64, backend: Backend, callback: &'a mut Callback) -> Result<Self> {
        let progress = Progress {
            done: 0,
            total,
            backend,
            computing: Duration::ZERO,
        };
        let mut reporter = Self {
            progress,
            callback,
            resumed: Instant::now(),
        };
        reporter.report().map(|()| reporter)
    }

    /// So many more pieces are done, and took this long.
    pub fn advance(&mut self, pieces: u64, time: Duration) -> Result<()> {
        if pieces == 0 {
            return Ok(());
        }
        self.progress.done += pieces;
        self.progress.computing += time;
        self.report()
    }

    /// So many more are done, and took the time since the last report.
    pub fn step(&mut self, pieces: u64) -> Result<()> {
        self.advance(pieces, self.resumed.elapsed())
    }

    /// The job has found that it needs so many more pieces.
    pub fn extend(&mut self, pieces: u64) {
        self.progress.total += pieces;
    }

    /// About this share of the job is done, but not all.
    pub fn part_way(&mut self, share: f64) -> Result<()> {
        let total = self.progress.total;
        self.reach(((share * total as f64) as u64).min(total.saturating_sub(1)))
    }

    pub fn finish(mut self) -> Result<()> {
        self.reach(self.progress.total)
    }

    fn reach(&mut self, done: u64) -> Result<()> {
        self.step(done - self.progress.done)
    }

    fn report(&mut self) -> Result<()> {
        let flow = guarded(|| (self.callback)(self.progress))?;
        self.resumed = Instant::now();
        flow.continue_value().ok_or(Error::Cancelled)
    }
}

/// Gives `work` what is left of the `pieces` until nothing is, reporting before the first call and after
/// each. It does some from the start of that range, and says how many.
pub(crate) fn in_steps(
    pieces: Range<u64>,
    backend: Backend,
    callback: &mut Callback,
    mut work: impl FnMut(Range<u64>) -> Result<u64>,
) -> Result<()> {
    let mut reporter = Reporter::start(pieces.end - pieces.start, backend, callback)?;
    let mut next = pieces.start;
    while next < pieces.end {
        next += work(next..pieces.end)?;
        reporter.reach(next - pieces.start)?;
    }
    Ok(())
}

/// Sizes each step of a job from the time that the last took, as a term can cost anything.
pub(crate) struct Pace {
    pieces: u64,
    allowed: RangeInclusive<u64>,
    started: Instant,
}

impl Pace {
    /// What a step should take.
    pub const SECONDS: f64 = 0.15;

    pub fn new(first: u64, allowed: RangeInclusive<u64>) -> Self {
        Self {
            pieces: first,
            allowed,
            started: Instant::now(),
        }
    }

    /// Starts a step, and gives its number of pieces.
    pub fn start(&mut self) -> u64 {
        self.started = Instant::now();
        self.pieces
    }

    pub fn finish(&mut self, pieces: u64) {
        self.learn(pieces, self.started.elapsed());
    }

    fn learn(&mut self, pieces: u64, time: Duration) {
        let in_time = Self::SECONDS * pieces as f64 / time.as_secs_f64();
        self.pieces = (in_time as u64).clamp(*self.allowed.start(), *self.allowed.end());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_follow_the_measured_speed_within_their_bounds() {
        let mut pace = Pace::new(100, 10..=600);
        assert_eq!(pace.start(), 100);
        for (milliseconds, next) in [(400, 37), (40, 375), (0, 600), (60_000, 10)] {
            pace.learn(100, Duration::from_millis(milliseconds));
            assert_eq!(pace.start(), next);
        }
    }
}
