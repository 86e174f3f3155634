//! Spreads a job over the ranks of a communicator. Each takes a [`share`] of the job's pieces, and
//! they [`merge`] what they find. Whatever goes wrong, they all end the job as one [`team`].

mod merge;
#[cfg(feature = "mpi")]
mod mpi;
mod share;
mod team;

use std::num::NonZero;
use std::thread::available_parallelism;

pub(crate) use share::{even_part, even_parts};
pub use team::Team;

/// The processes that a job can be spread across. With the `mpi` feature, a
/// `mpi::topology::SimpleCommunicator` is one.
///
/// A job that is given one, as by [`Pairs::across`](crate::Pairs::across), is collective. Every rank makes
/// the same call on the same whole input, does a share of the work, and gets the whole result, with the
/// bits that one process would give. If any rank fails they all return an error, which for the others is
/// [`Error::OtherRank`](crate::Error::OtherRank), and the communicator can be used again. MPI is called
/// only on the thread that makes the job, which must also run it.
pub trait Ranks: Transport {}

/// For how many ranks it holds that they are still working, have failed, and are leaving for good.
pub type Census = [u64; 3];

/// Gives a [`Census`] once every rank has taken part in it.
pub type Polling = Box<dyn FnMut() -> Option<Census>>;

/// All that a job needs of a communicator. Every call but the first is collective.
pub trait Transport {
    /// This rank's number, and the number of ranks.
    fn place(&self) -> (usize, usize);

    /// The same, among the ranks on this machine.
    fn place_on_machine(&self) -> (usize, usize);

    /// Replaces each of fewer than 2^31 values by its sum over the ranks, which does not overflow.
    fn add_up(&self, values: &mut [u64]);

    /// The same, without waiting. It is polled until it gives the sums.
    fn start_census(&self, mine: Census) -> Polling;
}

/// A launcher may have bound this rank to cores of its own, or to some that it shares, or to none.
pub fn threads_for_one_of(ranks_on_machine: usize) -> usize {
    let allowed = available_parallelism().map_or(1, NonZero::get);
    #[cfg(unix)]
    // SAFETY: it only reads a setting.
    let all = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(1) as usize;
    #[cfg(not(unix))]
    let all = allowed;
    (all / ranks_on_machine).clamp(1, allowed)
}
