//! Chores of the workspace: `cargo xtask --help`.

mod api;
mod assemble;
mod bench;
mod ptx;
mod split;
mod variants;

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Compile the kernels to the PTX files that are committed. Needs rust-src.
    BuildPtx {
        /// Change nothing, and fail if a committed file is stale.
        #[arg(long)]
        check: bool,
        /// Only the files whose paths have this text.
        #[arg(default_value = "")]
        only: String,
    },
    /// Assemble variants of the committed PTX, and fail on spills or local memory. Needs ptxas and nvdisasm.
    CheckPtx {
        /// Only the files whose paths have this text.
        #[arg(default_value = "")]
        only: String,
    },
    /// Write each published crate's `public-api.txt`. Needs what the `cuda` and `mpi` features do.
    Api {
        /// Change nothing, and fail if a committed file is stale.
        #[arg(long)]
        check: bool,
    },
    /// Time each workload beside its peers, check that the answers agree, and print the table.
    Bench(bench::Options),
}

fn main() -> Result<()> {
    env::set_current_dir(workspace_root()?)?;
    match Task::parse() {
        Task::BuildPtx { check, only } => ptx::build(check, &only),
        Task::CheckPtx { only } => assemble::check(&only),
        Task::Api { check } => api::record(check),
        Task::Bench(options) => bench::run(&options),
    }
}

/// Found at run time, so that a copy of this program works on a machine without Cargo.
fn workspace_root() -> Result<PathBuf> {
    let here = env::current_dir()?;
    let root = here
        .ancestors()
        .find(|folder| folder.join("xtask/Cargo.toml").is_file());
    root.map(PathBuf::from)
        .context("run this inside the tuplewise workspace")
}

/// Runs a program, and returns its standard output and standard error if it succeeds.
fn output_of(command: &mut Command) -> Result<(String, String)> {
    let program = command.get_program().display().to_string();
    let output = command
        .stdin(Stdio::null())
        .output()
        .with_context(|| format!("cannot run {program}"))?;
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    ensure!(
        output.status.success(),
        "{program} failed: {}",
        stderr.trim()
    );
    Ok((stdout, stderr))
}
