//! The command under `mpirun`. Every rank runs it; rank 0 alone prints, and says why any of them failed.

use std::cell::RefCell;
use std::ffi::OsString;
use std::hash::{DefaultHasher, Hasher};
use std::io::{BufRead, BufReader};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::OnceLock;
use std::{env, fs, io};

use tuplewise::internal::Team;
use tuplewise::{Error, Ranks};

use crate::failure::{Failure, Result, note};

/// What the launchers of Open MPI, MPICH and Slurm set. Without one, starting MPI would only take time.
const RANK_VARIABLES: [&str; 3] = ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"];

/// How this process stands among those of the job.
#[derive(Clone)]
struct Spread {
    ranks: &'static dyn Ranks,
    team: Team<'static>,
    on_machine: (usize, usize),
}

static RANK: OnceLock<usize> = OnceLock::new();
thread_local! {
    /// On the main thread, while there are several ranks and the job is one that they share.
    static SPREAD: RefCell<Option<Spread>> = const { RefCell::new(None) };
}

/// This process's rank, if a launcher started it.
pub fn launched() -> Option<OsString> {
    RANK_VARIABLES.into_iter().find_map(env::var_os)
}

/// Runs the command on this rank, and gives `end` what to report, which on other ranks than 0 is success.
pub fn run<R>(command: impl FnOnce() -> Result<()>, end: impl FnOnce(Result<()>) -> R) -> R {
    match launched().filter(|_| env::var_os("TUPLEWISE_NO_MPI").is_none()) {
        #[cfg(feature = "mpi")]
        Some(_) => {
            let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled)
                .expect("nothing else starts MPI");
            // Before MPI ends, as `mpirun` may stop all ranks once one has.
            end(among(Box::leak(Box::new(universe.world())), command))
        }
        rank => {
            if rank.is_some_and(|rank| rank == "1") {
                note(
                    "this build has no MPI, so each rank runs the whole job; build with `--features mpi`",
                );
            }
            end(command())
        }
    }
}

#[cfg_attr(not(feature = "mpi"), expect(dead_code))]
fn among(ranks: &'static dyn Ranks, command: impl FnOnce() -> Result<()>) -> Result<()> {
    let team = Team::new(ranks);
    if team.is_alone() {
        return command();
    }
    RANK.get_or_init(|| team.place().0);
    SPREAD.set(Some(Spread {
        ranks,
        team: team.clone(),
        on_machine: ranks.place_on_machine(),
    }));
    let arguments = Vec::from_iter(env::args_os().skip(1));
    let fault = "have different arguments; set TUPLEWISE_NO_MPI=1 for each to run a job of its own";
    let outcome = team.agree(arguments, fault).map_err(Failure::usage);
    let panicked = |_| Err(Failure::Job("it panicked".into()));
    let outcome =
        outcome.and_then(|()| catch_unwind(AssertUnwindSafe(command)).unwrap_or_else(panicked));
    match team.leave(outcome.as_ref().err().map(Failure::message)) {
        _ if !is_first() => Ok(()),
        Err(error @ Error::OtherRank { rank: 1.., .. }) => Err(error.into()),
        _ => outcome,
    }
}

/// What ranks need to know of a job: the files that they would all read, or why they cannot share it.
pub type Sharing<'a> = std::result::Result<Vec<&'a Path>, &'static str>;

/// Runs a job on all ranks if they can share it, and otherwise on rank 0.
pub fn run_job(sharing: Sharing, job: impl FnOnce() -> Result<()>) -> Result<()> {
    let team = team();
    if team.is_alone() {
        return job();
    }
    let is_a_stream = |file: &&Path| {
        *file == "-"
            || file.starts_with("/dev/stdin")
            || file.metadata().is_ok_and(|file| !file.is_file())
    };
    let sees_a_stream = sharing.iter().flatten().any(is_a_stream);
    let reason = match sharing {
        _ if team.gather(vec![u8::from(sees_a_stream)])?.contains(&1) => {
            "only one process can read standard input or a pipe"
        }
        Err(reason) => reason,
        Ok(files) => {
            for file in files {
                let fault = format!(
                    "have different inputs: {} differs, or only one can read it",
                    file.display()
                );
                team.agree(hash_of(file).ok(), &fault)?;
            }
            return job();
        }
    };
    SPREAD.take();
    note(format_args!("{reason}, so rank 0 runs the job alone"));
    if is_first() { job() } else { Ok(()) }
}

fn hash_of(file: &Path) -> io::Result<u64> {
    let (mut reader, mut hasher) = (
        BufReader::with_capacity(1 << 20, fs::File::open(file)?),
        DefaultHasher::new(),
    );
    while let bytes @ [_, ..] = reader.fill_buf()? {
        let length = bytes.len();
        hasher.write(bytes);
        reader.consume(length);
    }
    Ok(hasher.finish())
}

/// Whether this is the process that prints and writes results.
pub fn is_first() -> bool {
    RANK.get().is_none_or(|&rank| rank == 0)
}

/// The job, after its method `across` if ranks share it.
pub fn spread<'a, J>(job: J, across: fn(J, &'a dyn Ranks) -> J) -> J {
    match SPREAD.with_borrow(Option::clone) {
        Some(spread) => across(job, spread.ranks),
        None => job,
    }
}

/// Those that share the job.
pub fn team() -> Team<'static> {
    SPREAD.with_borrow(|spread| spread.clone().map(|spread| spread.team).unwrap_or_default())
}

/// This rank's turn among those that share the job on this machine, and their number.
pub fn on_machine() -> Option<(usize, usize)> {
    SPREAD.with_borrow(|spread| Some(spread.as_ref()?.on_machine))
}

/// This rank's, of the parts that a job is `split` into.
pub fn my_part<P>(split: impl FnOnce(usize) -> tuplewise::Result<Vec<P>>) -> Result<P> {
    let (rank, size) = team().place();
    Ok(split(size)?.swap_remove(rank))
}
