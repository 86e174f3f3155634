//! The options that give the bins of `--metric`.

use std::path::{Path, PathBuf};

use clap::Args;
use tuplewise::Bins;
use tuplewise_files::Options;

use super::edges;
use crate::failure::{Failure, Result};

#[derive(Args)]
#[group(skip)]
pub struct Binning {
    /// The number of bins. Each has its low edge and not its high one, but the last has both
    #[arg(
        long,
        value_name = "N",
        requires = "range",
        required_unless_present_any = ["edges", "axis"]
    )]
    bins: Option<usize>,

    /// The first edge and the last
    #[arg(long, value_name = "A:B", value_parser = parse_range, allow_hyphen_values = true)]
    #[arg(required_unless_present_any = ["edges", "axis"])]
    range: Option<(f64, f64)>,

    /// Space the edges evenly in the logarithm
    #[arg(long)]
    log: bool,

    /// Read the edges, as one column or one row, or as a low and a high edge on each line
    #[arg(long, value_name = "FILE", conflicts_with_all = ["bins", "range", "log"])]
    edges: Option<PathBuf>,
}

fn parse_range(text: &str) -> std::result::Result<(f64, f64), &'static str> {
    let range = text
        .split_once(':')
        .and_then(|(low, high)| Some((low.trim().parse().ok()?, high.trim().parse().ok()?)));
    range.ok_or("expected the first edge and the last, such as 0:2.5")
}

impl Binning {
    pub fn file(&self) -> Option<&Path> {
        self.edges.as_deref()
    }

    /// For what is wrong with the edges that these options gave.
    pub fn failure(&self, error: tuplewise::Error) -> Failure {
        match self.file() {
            Some(path) => Failure::Job(format!("--edges {}: {error}", path.display())),
            None => Failure::of_option("--range")(error),
        }
    }

    pub fn bins(&self, options: Options) -> Result<Bins> {
        if let Some(path) = self.file() {
            return edges::read(path, "--edges ", options);
        }
        let given = self.bins.zip(self.range);
        let (count, (low, high)) = given.expect("both are required without --edges or --axis");
        if self.log {
            Bins::logarithmic(count, low..=high)
                .map_err(Failure::of_option("--bins, --range and --log"))
        } else {
            Bins::linear(count, low..=high).map_err(Failure::of_option("--bins and --range"))
        }
    }
}
