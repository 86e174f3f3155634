//! The `tuplewise` command: a subcommand for each job, over shared input, running and output.

mod batch;
mod cell_table;
mod columns;
mod completions;
mod devices;
mod distances;
mod failure;
mod file;
mod formula;
mod grouping;
mod histogram;
mod input;
mod json;
mod lending;
mod metric;
mod neighbors;
mod output;
mod pairs;
mod parameters;
mod parts;
mod periodic;
mod points;
mod product;
mod random;
mod ranks;
mod reducing;
mod results;
mod rows;
mod running;
mod set;
mod sets;
mod unique;
mod weights;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use failure::{Failure, Result};

#[cfg(unix)]
#[global_allocator]
static ALLOCATOR: tuplewise_files::WatchedAllocator = tuplewise_files::WatchedAllocator;

const EXAMPLES: &str = "\
Examples:
  tuplewise pairs points.csv --term inverse-distance
  tuplewise pairs points.csv --term 'exp(-k*r)/r' --set k=1.5
  tuplewise distances points.csv -o distances.npy
  tuplewise histogram points.csv --bins 20 --range 0:1
  tuplewise neighbors points.csv --nearest 5
  tuplewise neighbors crystals.xyz --within 5 -o pairs.npy --shifts shifts.npy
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
    /// Count the pairs of points by their distance, or on several axes and by kind, within one set or between two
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
    /// Print the script with which a shell completes this command's subcommands and options
    #[command(after_help = completions::EXAMPLES)]
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

impl Job {
    fn run(&self) -> Result<()> {
        match self {
            Self::Pairs(arguments) => pairs::run(arguments),
            Self::Distances(arguments) => distances::run(arguments),
            Self::Histogram(arguments) => histogram::run(arguments),
            Self::Neighbors(arguments) => neighbors::run(arguments),
            Self::Product(arguments) => product::run(arguments),
            Self::Unique(arguments) => unique::run(arguments),
            Self::Columns(arguments) => columns::run(arguments),
            Self::Devices => devices::run(),
            Self::Completions { shell } => completions::run(*shell, Command::command()),
        }
    }

    fn sharing(&self) -> ranks::Sharing<'_> {
        match self {
            Self::Pairs(arguments) => Ok(arguments.inputs().collect()),
            Self::Histogram(arguments) => Ok(arguments.inputs().collect()),
            Self::Distances(arguments) => arguments.sharing(),
            Self::Product(arguments) => arguments.sharing(),
            _ => Err("ranks share only pairs, histogram, distances and product"),
        }
    }
}

fn main() -> ExitCode {
    ranks::run(parse_and_run, |outcome| {
        outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
    })
}

fn parse_and_run() -> Result<()> {
    #[cfg(unix)]
    if ranks::is_first() {
        tuplewise_files::announce_interruptions();
    }
    tuplewise_files::set_page_advice(tuplewise::internal::advise_huge_pages);
    let line = product::with_axes_marked(std::env::args_os());
    let job = Command::try_parse_from(line).map_err(Failure::Parsing)?.job;
    ranks::run_job(job.sharing(), || job.run())?;
    output::mention_guarded_cells();
    Ok(())
}
