//! The `tuplewise` command: a subcommand for each job, over shared input, running and output.

mod cells;
mod columns;
mod devices;
mod distances;
mod failure;
mod file;
mod formula;
mod grouping;
mod histogram;
mod input;
mod metric;
mod neighbors;
mod output;
mod pairs;
mod parameters;
mod periodic;
mod points;
mod product;
mod random;
mod reducing;
mod results;
mod rows;
mod running;
mod set;
mod sets;
mod unique;
mod weights;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

const EXAMPLES: &str = "\
Examples:
  tuplewise pairs points.csv --term inverse-distance
  tuplewise pairs points.csv --term 'exp(-k*r)/r' --set k=1.5
  tuplewise distances points.csv -o distances.npy
  tuplewise histogram points.csv --bins 20 --range 0:1
  tuplewise neighbors points.csv --nearest 5
  tuplewise product rate=0:1:0.1 layers=2,4,8
  tuplewise unique rows.csv --count
  tuplewise columns sales.csv --by shop --reduce sum,max
  tuplewise pairs --help
  tuplewise devices";

/// Fast, repeatable loops over pairs, combinations, rows and columns, on NVIDIA GPUs and on the CPU.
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
    /// Count the pairs of points by their distance, within one set or between two
    #[command(after_help = histogram::EXAMPLES)]
    Histogram(Box<histogram::Arguments>),
    /// Find each point's nearest neighbours, or all pairs within a distance
    #[command(after_help = neighbors::EXAMPLES, alias = "neighbours")]
    Neighbors(Box<neighbors::Arguments>),
    /// Make every combination of a value from each of some lists
    #[command(after_help = product::EXAMPLES)]
    Product(Box<product::Arguments>),
    /// Keep one of each distinct row
    #[command(after_help = unique::EXAMPLES)]
    Unique(Box<unique::Arguments>),
    /// Reduce every column of a table at once, over all rows or by key
    #[command(after_help = columns::EXAMPLES)]
    Columns(Box<columns::Arguments>),
    /// List the processors that jobs can run on, and say why a GPU cannot be used
    #[command(after_help = devices::EXAMPLES)]
    Devices,
}

fn main() -> ExitCode {
    let line = product::with_axes_marked(std::env::args_os());
    let outcome = match Command::parse_from(line).job {
        Job::Pairs(arguments) => pairs::run(&arguments),
        Job::Distances(arguments) => distances::run(&arguments),
        Job::Histogram(arguments) => histogram::run(&arguments),
        Job::Neighbors(arguments) => neighbors::run(&arguments),
        Job::Product(arguments) => product::run(&arguments),
        Job::Unique(arguments) => unique::run(&arguments),
        Job::Columns(arguments) => columns::run(&arguments),
        Job::Devices => devices::run(),
    };
    outcome.map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS)
}
