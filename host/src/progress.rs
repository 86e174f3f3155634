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
