//! Runs the criterion benchmarks, then their peers on the same inputs, and prints a Markdown table.
//!
//! A benchmark leaves a [`Row`] for each workload (see `host/benches/support`). A peer is a script
//! in `xtask/peers` that prints a [`Measurement`] as its last line.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::output_of;

#[derive(clap::Args)]
pub struct Options {
    /// Only the workloads whose names match this regular expression.
    #[arg(default_value = "")]
    filter: String,
    /// Build with the `cuda` feature, which adds the GPU's workloads.
    #[arg(long)]
    cuda: bool,
    /// Run this benchmark program in place of `cargo bench`, on a machine without Rust.
    #[arg(long, value_name = "FILE", conflicts_with = "cuda")]
    prebuilt: Vec<PathBuf>,
    /// The Python that has the peers.
    #[arg(long, default_value = "python3")]
    python: PathBuf,
}

#[derive(Deserialize)]
struct Row {
    name: String,
    /// `None` if it is not finite, which JSON cannot hold.
    answer: Option<f64>,
    /// The median time, if criterion did not measure it.
    seconds: Option<f64>,
    /// The relative difference allowed between a peer's answer and ours.
    tolerance: f64,
    /// Each peer's name, and its script with the arguments.
    peers: Vec<(String, Vec<String>)>,
    /// The operations that the workload cannot do without, by the name of the GPU unit that does them.
    work: BTreeMap<String, f64>,
}

#[derive(Deserialize)]
struct Measurement {
    seconds: f64,
    answer: f64,
}

pub fn run(options: &Options) -> Result<()> {
    let folder = tempfile::tempdir()?;
    for mut benchmark in benchmarks(options) {
        let benchmark = benchmark
            .arg(&options.filter)
            .env("CRITERION_HOME", folder.path())
            .stdout(std::io::stderr());
        ensure!(benchmark.status()?.success(), "a benchmark failed");
    }
    let rows = fs::read_to_string(folder.path().join("rows.jsonl"))
        .context("no workload matches the filter")?;
    let rows = rows
        .lines()
        .map(serde_json::from_str)
        .collect::<Result<Vec<Row>, _>>()?;

    let mut ceilings = BTreeMap::<String, f64>::new();
    if rows.iter().any(|row| !row.work.is_empty()) {
        match script(options, &["ceilings.py".into()]) {
            Ok(measured) => ceilings = measured,
            Err(error) => eprintln!("the GPU's ceilings were not measured: {error}"),
        }
        ceilings
            .iter()
            .for_each(|(unit, rate)| println!("Ceiling of {unit}: {rate:.3e} a second\n"));
    }

    println!(
        "| Workload | ms | Share of the limit | Peers: ms, and times ours |\n|---|--:|--:|---|"
    );
    let mut disagreements = Vec::new();
    for row in &rows {
        let seconds = (row.seconds).map_or_else(|| median_seconds(folder.path(), &row.name), Ok)?;
        let limits = row
            .work
            .iter()
            .filter_map(|(unit, count)| Some(count / ceilings.get(unit)?));
        let share = limits
            .reduce(f64::max)
            .map(|limit| format!("{:.0}%", 100.0 * limit / seconds));

        let mut peers = Vec::new();
        for (name, arguments) in &row.peers {
            peers.push(match script::<Measurement>(options, arguments) {
                Ok(peer) => {
                    let ours = row.answer.unwrap_or(f64::NAN);
                    let agrees = (peer.answer - ours).abs() <= row.tolerance * ours.abs();
                    if !agrees {
                        disagreements.push(format!(
                            "{}: {} from {name}, {ours} from us",
                            row.name, peer.answer
                        ));
                    }
                    format!(
                        "{name} {} ({:.2}x)",
                        milliseconds(peer.seconds),
                        peer.seconds / seconds
                    )
                }
                Err(error) => {
                    disagreements.push(format!("{}: {name} did not run: {error}", row.name));
                    format!("{name} did not run")
                }
            });
        }
        println!(
            "| {} | {} | {} | {} |",
            row.name,
            milliseconds(seconds),
            share.unwrap_or_default(),
            peers.join(", ")
        );
    }
    ensure!(
        disagreements.is_empty(),
        "not every peer confirmed our answer:\n{}",
        disagreements.join("\n")
    );
    Ok(())
}

/// The commands to run, each lacking only the filter.
fn benchmarks(options: &Options) -> Vec<Command> {
    let command = |program: &Path, arguments: &[&str]| {
        let mut command = Command::new(program);
        command.args(arguments);
        command
    };
    if !options.prebuilt.is_empty() {
        return options
            .prebuilt
            .iter()
            .map(|program| command(program, &["--bench"]))
            .collect();
    }
    let cargo = PathBuf::from(env::var_os("CARGO").unwrap_or("cargo".into()));
    let features = if options.cuda {
        "--features=cuda"
    } else {
        "--features="
    };
    vec![command(
        &cargo,
        &["bench", "--package=tuplewise", "--bench=*", features, "--"],
    )]
}

fn script<T: DeserializeOwned>(options: &Options, arguments: &[String]) -> Result<T> {
    let (script, arguments) = arguments.split_first().context("a peer names no script")?;
    let (printed, _) = output_of(
        Command::new(&options.python)
            .arg(Path::new("xtask/peers").join(script))
            .args(arguments),
    )?;
    serde_json::from_str(printed.lines().last().unwrap_or_default())
        .with_context(|| format!("{script} printed {printed:?}"))
}

fn median_seconds(criterion_home: &Path, name: &str) -> Result<f64> {
    let path = criterion_home.join(name).join("new/estimates.json");
    let estimates = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let estimates: serde_json::Value = serde_json::from_slice(&estimates)?;
    Ok(estimates["median"]["point_estimate"]
        .as_f64()
        .context("criterion gave no median")?
        * 1e-9)
}

/// Four significant digits, or all of a whole number.
fn milliseconds(seconds: f64) -> String {
    let milliseconds = seconds * 1e3;
    let decimals = (3.0 - milliseconds.log10().floor()).max(0.0) as usize;
    format!("{milliseconds:.decimals$}")
}
