//! `tuplewise histogram`.

mod bars;
mod binning;
mod table;

use std::path::Path;

use clap::Args;
use tuplewise::{Bins, Device, Float, Histogram, Metric, Table};
use tuplewise_files::{FileFloat, Source};
use tuplewise_gpu::schedule::traversal::MOST_POINTS;

use crate::failure::{Failure, Result, note};
use crate::output::Output;
use crate::periodic::Periodic;
use crate::points::{Needs, Points};
use crate::ranks;
use crate::running::{Precision, Running, Watch};
use crate::sets::Sets;
use crate::weights::Weights;
use binning::Binning;
use table::Counts;

pub const EXAMPLES: &str = "\
Examples:
  tuplewise histogram points.csv --bins 20 --range 0:1
  tuplewise histogram galaxies.npy --bins 15 --range 0.1:100 --log -o counts.csv
  tuplewise histogram galaxies.csv randoms.csv --edges edges.txt --weights w --other-weights w
  tuplewise histogram liquid.xyz --skip 2 --labels 0 --box 10 --bins 100 --range 0:5 --rdf
  tuplewise histogram --random 1000000x3 --bins 10 --range 0:0.01 --json";

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    binning: Binning,

    /// Add g(r): each bin's count over that of as many points spread evenly in the box
    #[arg(long, requires = "box")]
    rdf: bool,

    #[command(flatten)]
    periodic: Periodic,

    #[command(flatten)]
    weights: Weights,

    #[command(flatten)]
    points: Points,

    #[command(flatten)]
    running: Running,

    #[command(flatten)]
    output: Output,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let Arguments {
        binning, points, ..
    } = arguments;
    let other_inputs = arguments.weights.paths().chain(binning.file());
    points.check(other_inputs, &arguments.output)?;
    let bins = binning.bins(points.options_for_other_files())?;
    let device = arguments.running.device()?;
    let (sources, own) = points.open()?;
    match arguments.running.precision.unwrap_or(own) {
        Precision::F32 => arguments.run_in::<f32>(&device, &bins, sources),
        Precision::F64 => arguments.run_in::<f64>(&device, &bins, sources),
    }
}

impl Arguments {
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.points
            .files()
            .chain(self.weights.paths())
            .chain(self.binning.file())
    }

    fn run_in<T: Float + FileFloat>(
        &self,
        device: &Device,
        bins: &Bins,
        sources: Vec<Source>,
    ) -> Result<()> {
        self.check::<T>(bins)?;
        let needs = Needs {
            most_rows: Some(MOST_POINTS),
            shows_rows: false,
            precision: self.running.precision,
        };
        let loaded = (self.points).load::<T>(sources, self.weights.of_each_set(), None, needs)?;
        let sets = Sets::new(loaded.first, loaded.other)?;
        sets.notes().for_each(note);
        self.running.mention_unused_gpu();
        let in_f64 = || self.run_on(device, bins, &sets.widened());
        self.running
            .or_in_f64(self.run_on(device, bins, &sets), in_f64)
    }

    fn run_on<T: Float + FileFloat>(
        &self,
        device: &Device,
        bins: &Bins,
        sets: &Sets<T>,
    ) -> Result<()> {
        sets.check_weights()?;
        let (first, [weights, other_weights]) = (sets.first(), sets.weights());
        let mut watch = Watch::new("histogram");
        let mut job = match sets.other() {
            Some(other) => device.histogram_between(first.table()?, other.table()?, bins),
            None => device.histogram(first.table()?, bins),
        };
        if let Some(weights) = weights {
            job = job.weights(weights);
        }
        if let Some(weights) = other_weights {
            job = job.other_weights(weights);
        }
        if let Some(sides) = self.periodic.sides_for(first.width())? {
            job = job.periodic(sides);
        }
        let job = ranks::spread(job, Histogram::across);
        let found = job.progress(|progress| watch.update(progress)).run()?;
        let report = watch.report();
        let g = self.rdf.then(|| found.radial_distribution()).transpose()?;
        Counts { found, g }.deliver(&self.output, report)
    }

    /// A job of one pair finds bins that the box cannot normalise before a large file is read.
    fn check<T: Float>(&self, bins: &Bins) -> Result<()> {
        self.periodic.check::<T>(Metric::Euclidean)?;
        let width = self.periodic.fitting_width();
        if let Some(sides) = self.periodic.sides_for(width)?.filter(|_| self.rdf) {
            let pair = vec![T::zeroed(); 2 * width];
            Device::cpu()
                .histogram(Table::from_rows(&pair, width)?, bins)
                .periodic(sides)
                .run()?
                .radial_distribution()
                .map_err(Failure::of_option("--rdf"))?;
        }
        Ok(())
    }
}
