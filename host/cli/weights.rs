//! `--weights` and `--other-weights`.

use std::path::Path;

use clap::Args;

#[derive(Args)]
#[group(skip)]
pub struct Weights {
    /// Weigh each pair by w_i w_j, from this column or file
    #[arg(long, value_name = "COL|FILE")]
    weights: Option<String>,

    /// The weights of OTHER. A set without weights has weights of 1
    #[arg(
        long,
        value_name = "COL|FILE",
        requires = "other",
        conflicts_with = "random"
    )]
    other_weights: Option<String>,
}

impl Weights {
    pub fn of_each_set(&self) -> [Option<&String>; 2] {
        [self.weights.as_ref(), self.other_weights.as_ref()]
    }

    /// The files that they are in, unless they turn out to be columns.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.of_each_set().into_iter().flatten().map(Path::new)
    }
}
