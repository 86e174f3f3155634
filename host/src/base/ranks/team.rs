//! How the ranks of a job stay together.
//!
//! They take one census after another. A rank that is working looks in on the current one between its
//! steps, and never waits. One that is ready to merge, or has failed, waits until a census says that all are
//! ready, or that any has failed. All see the same censuses, so all turn to the same exchange next.

use std::mem;
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use super::{Census, Polling, Ranks};
use crate::base::error::require;
use crate::base::progress::{Callback, guarded};
use crate::{Error, Progress, Result};

const WORKING: Census = [1, 0, 0];
/// A waiting rank sleeps for a share of the time that it has waited, up to this, and leaves its core free.
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

/// The ranks of one job. By default there is only this process.
#[derive(Clone, Default)]
pub struct Team<'a>(Option<Member<'a>>);

#[derive(Clone)]
struct Member<'a> {
    ranks: &'a dyn Ranks,
    thread: ThreadId,
    state: Arc<Mutex<State>>,
}

// SAFETY: `ranks` is reached only on its own thread, as `Member::ranks` asserts.
unsafe impl Send for Member<'_> {}

#[derive(Default)]
struct State {
    census: Option<Polling>,
    /// The least rank that is known to have failed, and its message. Every rank knows the same.
    failure: Option<(usize, String)>,
}

// SAFETY: a census is polled, and done with, on the thread that starts it.
unsafe impl Send for State {}

impl<'a> Team<'a> {
    /// For jobs on this thread.
    pub fn new(ranks: &'a dyn Ranks) -> Self {
        Self(Some(Member {
            ranks,
            thread: thread::current().id(),
            state: Arc::default(),
        }))
    }

    /// This rank's number, and the number of ranks.
    pub fn place(&self) -> (usize, usize) {
        self.ranks().map_or((0, 1), |ranks| ranks.place())
    }

    /// Whether there is nobody to share with.
    pub fn is_alone(&self) -> bool {
        self.place().1 == 1
    }

    pub(super) fn ranks(&self) -> Option<&'a dyn Ranks> {
        self.0.as_ref().map(Member::ranks)
    }

    /// Runs a job, whose team and callback are its `parts`, so that it ends alike on every rank.
    pub(crate) fn run<J, R>(
        mut job: J,
        parts: for<'j> fn(&'j mut J) -> (&'j Self, &'j mut Box<Callback<'a>>),
        work: impl FnOnce(J) -> Result<R>,
    ) -> Result<R> {
        let (team, callback) = parts(&mut job);
        let turn = team.start(callback)?;
        let (mut rest, mut result) = (Some((job, work)), None);
        turn.finish(&mut || {
            let (job, work) = rest.take().expect("it runs once");
            work(job).map(|found| result = Some(found))
        })?;
        Ok(result.expect("it ran"))
    }

    fn start(&self, callback: &mut Box<Callback<'a>>) -> Result<Turn<'a>> {
        let listening =
            |member: Member<'a>| member.listen(callback).map(|listener| (member, listener));
        self.0.clone().map(listening).transpose().map(Turn)
    }

    /// Fails if another rank is known to have. It does not wait.
    pub fn poll(&self) -> Result<()> {
        self.0.as_ref().map_or(Ok(()), Member::poll)
    }

    /// Waits until every rank has made this call, or fails as soon as one has.
    pub fn meet(&self) -> Result<()> {
        self.0.as_ref().map_or(Ok(()), |member| member.meet(None))
    }

    /// The last call of a program's rank, with its `failure` if it has one. It waits until the others
    /// have made it too, and fails if any has.
    pub fn leave(&self, failure: Option<&str>) -> Result<()> {
        let Some(member) = &self.0 else {
            return Ok(());
        };
        let (size, mine) = (self.place().1 as u64, [0, failure.is_some().into(), 1]);
        while member.wait_for_census(mine, failure)[2] < size {}
        member.outcome()
    }
}

/// A team's part in one job, unless it is alone. It knows no job's type, so it is compiled once.
struct Turn<'a>(Option<(Member<'a>, Arc<Mutex<Listener<'a>>>)>);

impl Turn<'_> {
    fn finish(self, work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        match self.0 {
            Some((member, listener)) => member.finish(&listener, work),
            None => work(),
        }
    }
}

/// The caller's callback, and the last report, which it gets when every rank has finished.
struct Listener<'a> {
    callback: Box<Callback<'a>>,
    last: Option<(Progress, Instant)>,
}

impl<'a> Member<'a> {
    fn ranks(&self) -> &'a dyn Ranks {
        assert_eq!(thread::current().id(), self.thread);
        self.ranks
    }

    /// Puts a callback in the caller's place that also stops the job when another rank fails.
    fn listen(&self, callback: &mut Box<Callback<'a>>) -> Result<Arc<Mutex<Listener<'a>>>> {
        require!(
            thread::current().id() == self.thread,
            "a job across ranks must run on the thread that gave it the communicator"
        );
        let listener = Arc::new(Mutex::new(Listener {
            callback: mem::replace(callback, Box::new(|_| ControlFlow::Continue(()))),
            last: None,
        }));
        let (member, shared) = (self.clone(), Arc::clone(&listener));
        *callback = Box::new(move |progress| {
            let mut listener = locked(&shared);
            if progress.done == progress.total {
                listener.last = Some((progress, Instant::now()));
            }
            if progress.done == 0 {
                (listener.callback)(progress)
            } else if member.poll().is_err() {
                ControlFlow::Break(())
            } else if progress.done < progress.total {
                (listener.callback)(progress)
            } else {
                ControlFlow::Continue(())
            }
        });
        Ok(listener)
    }

    fn finish(
        &self,
        listener: &Mutex<Listener>,
        work: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        let outcome = catch_unwind(AssertUnwindSafe(work));
        self.outcome()?;
        match outcome {
            Ok(Ok(())) => self.meet(None)?,
            Ok(Err(error)) => {
                _ = self.meet(Some(&error.to_string()));
                return Err(error);
            }
            Err(panic) => {
                _ = self.meet(Some("it panicked"));
                resume_unwind(panic);
            }
        }
        let mut listener = locked(listener);
        if let Some((mut progress, since)) = listener.last {
            progress.computing += since.elapsed();
            // The others have their result by now, so it is too late to cancel.
            _ = guarded(|| (listener.callback)(progress));
        }
        Ok(())
    }

    fn poll(&self) -> Result<()> {
        self.outcome()?;
        self.look_at_census(WORKING, None);
        self.outcome()
    }

    fn meet(&self, failure: Option<&str>) -> Result<()> {
        self.outcome()?;
        loop {
            let [working, _, leaving] =
                self.wait_for_census([0, failure.is_some().into(), 0], failure);
            self.outcome()?;
            if working == 0 {
                require!(leaving == 0, "some ranks ended without running this job");
                return Ok(());
            }
        }
    }

    fn wait_for_census(&self, mine: Census, failure: Option<&str>) -> Census {
        let started = Instant::now();
        loop {
            if let Some(census) = self.look_at_census(mine, failure) {
                return census;
            }
            thread::sleep((started.elapsed() / 16).min(LONGEST_SLEEP));
        }
    }

    /// Starts one with `mine`, unless one is under way. If it shows failures, the ranks exchange their messages.
    fn look_at_census(&self, mine: Census, failure: Option<&str>) -> Option<Census> {
        let (ranks, mut state) = (self.ranks(), locked(&self.state));
        let polling = state.census.get_or_insert_with(|| ranks.start_census(mine));
        let census = polling()?;
        state.census = None;
        if census[1] > 0 {
            let first = super::merge::first_message(ranks, failure);
            state.failure.get_or_insert(first);
        }
        Some(census)
    }

    fn outcome(&self) -> Result<()> {
        match locked(&self.state).failure.clone() {
            Some((rank, message)) => Err(Error::OtherRank { rank, message }),
            None => Ok(()),
        }
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
