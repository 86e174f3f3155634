use std::ops::{ControlFlow, Range};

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

/// Calls `work` on `0..total` in ranges of `step`, reporting before the first and after each.
pub(crate) fn in_steps(
    total: u64,
    step: u64,
    backend: Backend,
    callback: &mut Callback,
    mut work: impl FnMut(Range<u64>) -> Result<()>,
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
        let end = done + step.min(total - done);
        work(done..end)?;
        done = end;
    }
}
