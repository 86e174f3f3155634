//! The `tuplewise` command: a subcommand for each job, over shared input, running and output.

mod devices;
mod distances;
mod failure;
mod input;
mod output;
mod pairs;
mod parameters;
mod points;
mod random;
mod running;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

const EXAMPLES: &str = "\
Examples:
  tuplewise pairs points.csv --term inverse-distance
  tuplewise distances points.csv -o distances.npy
  tuplewise pairs --help
  tuplewise devices";

/// Fast, repeatable pair reductions and distance matrices, on NVIDIA GPUs and on the CPU.
#[derive(Parser)]
#[command(name = "tuplewise", version, after_help = EXAMPLES)]
struct Command {
    #[command(subcommand)]
    job: Job,
}

#[derive(Subcommand)]
enum Job {
    /// Reduce a term over all pairs of points, within one set or between two
    #[command(after_help = pairs::EXAMPLES)]
    Pairs(Box<pairs::Arguments>),
    /// Compute the distance between every two points, within one set or between two
    #[command(after_help = distances::EXAMPLES)]
    Distances(Box<distances::Arguments>),
    /// List the processors that jobs can run on, and say why a GPU cannot be used
    #[command(after_help = devices::EXAMPLES)]
    Devices,
}

fn main() -> ExitCode {
    let outcome = match Command::parse().job {
        Job::Pairs(arguments) => pairs::run(&arguments),
        Job::Distances(arguments) => distances::run(&arguments),
        Job::Devices => devices::run(),
    };
    outcome.map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS)
}
