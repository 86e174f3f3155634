//! Ends a job between two pieces of a parallel loop, which can be seconds before its next report of progress.
//!
//! The loop unwinds, as it does when a user's term panics, so no loop needs a way to fail.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use crate::{Error, Result};

/// Lets another thread stop a job.
#[derive(Default)]
pub struct Interrupt(AtomicBool);

struct Interrupted;

/// How many of the process's are raised. While none is, a check is one load, which a vector loop can afford.
static RAISED: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// That of the job whose piece this thread is running, or null.
    static CURRENT: Cell<*const Interrupt> = const { Cell::new(std::ptr::null()) };
}

impl Interrupt {
    /// It does not wait.
    pub fn raise(&self) {
        if !self.0.swap(true, Relaxed) {
            RAISED.fetch_add(1, Relaxed);
        }
    }

    /// Gives [`Error::Cancelled`] if this is raised before the last piece of a loop in `job` starts.
    pub fn guarding<R>(&self, job: impl FnOnce() -> R) -> Result<R> {
        let outcome = catch_unwind(AssertUnwindSafe(|| Handover(Some(self)).run(job)));
        outcome.map_err(|panic| match panic.is::<Interrupted>() {
            true => Error::Cancelled,
            false => resume_unwind(panic),
        })
    }
}

impl Drop for Interrupt {
    fn drop(&mut self) {
        if *self.0.get_mut() {
            RAISED.fetch_sub(1, Relaxed);
        }
    }
}

/// Carries a job's interrupt, or its lack of one, to whichever thread takes a piece of it.
#[derive(Clone, Copy)]
pub(crate) struct Handover<'a>(Option<&'a Interrupt>);

impl Handover<'_> {
    /// Gives `work` that of the job which this thread is running.
    pub fn with<R>(work: impl FnOnce(Handover) -> R) -> R {
        // SAFETY: it was set by a call of `run` that is still on this thread's stack, and so outlasts this one.
        work(Handover(unsafe { CURRENT.get().as_ref() }))
    }

    /// Runs a piece of the job, unless that has been interrupted.
    pub fn run<R>(self, piece: impl FnOnce() -> R) -> R {
        struct Restore(*const Interrupt);

        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }

        let _restore =
            Restore(CURRENT.replace(self.0.map_or(std::ptr::null(), std::ptr::from_ref)));
        check();
        piece()
    }
}

/// For a loop whose pieces are its own.
#[inline(always)]
pub(crate) fn check() {
    if RAISED.load(Relaxed) > 0 {
        unwind_if_raised();
    }
}

#[cold]
#[inline(never)]
fn unwind_if_raised() {
    if Handover::with(|job| job.0.is_some_and(|interrupt| interrupt.0.load(Relaxed))) {
        resume_unwind(Box::new(Interrupted));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::parallel;

    #[test]
    fn it_stops_the_nested_loops_of_its_own_job_and_no_other() {
        let (interrupt, done) = (Interrupt::default(), [const { AtomicUsize::new(0) }; 2]);
        let job = |number: usize| {
            parallel::for_each_below(100, &|_| {
                parallel::in_turn(0..100, |_| {
                    if done[number].fetch_add(1, Relaxed) == 50 && number == 0 {
                        interrupt.raise();
                    }
                })
            })
        };
        let (outcome, ()) = parallel::join(|| interrupt.guarding(|| job(0)), || job(1));
        assert!(matches!(outcome, Err(Error::Cancelled)));
        let done = done.map(AtomicUsize::into_inner);
        assert!(
            done[0] > 50 && done[0] < 10_000 && done[1] == 10_000,
            "{done:?}"
        );
    }
}
