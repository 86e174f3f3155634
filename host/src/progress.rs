use std::ops::{ControlFlow, Range, RangeInclusive};
use std::time::{Duration, Instant};

use crate::{Backend, Error, Result};

/// How far a job has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The pieces of work that are finished. They are about equal; their size is not specified.
    pub done: u64,
    /// All of the job's pieces. It is zero if there is nothing to do.
    pub total: u64,
    /// Where the job is running.
    pub backend: Backend,
}

pub(crate) type Callback<'a> = dyn FnMut(Progress) -> ControlFlow<()> + Send + 'a;

/// Gives `work` what is left of `0..total` until nothing is, reporting before the first call and after
/// each. It does some pieces from the start of that range, and says how many.
pub(crate) fn in_steps(
    total: u64,
    backend: Backend,
    callback: &mut Callback,
    mut work: impl FnMut(Range<u64>) -> Result<u64>,
) -> Result<()> {
    let mut done = 0;
    loop {
        if callback(Progress {
            done,
            total,
            backend,
        })
        .is_break()
        {
            return Err(Error::Cancelled);
        }
        if done == total {
            return Ok(());
        }
        done += work(done..total)?;
    }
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
