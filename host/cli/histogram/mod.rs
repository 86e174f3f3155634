//! `tuplewise histogram`.

mod bars;
mod binning;
mod table;

use std::path::Path;

use clap::Args;
use tuplewise::internal::Measure;
use tuplewise::{Bins, Device, Float, Histogram, Table};
use tuplewise_files::{FileFloat, Source};
use tuplewise_gpu::schedule::traversal::MOST_POINTS;

use crate::failure::{Failure, Result};
use crate::formula::PairFormula;
use crate::formula::range::PairTrial;
use crate::metric::Measuring;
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
  tuplewise histogram embeddings.npy --metric cosine --bins 40 --range 0:2
  tuplewise histogram atoms.csv --columns x,y,z --metric 'charge_i*charge_j/r' --bins 20 --range -1:1
  tuplewise histogram --random 1000000x3 --bins 10 --range 0:0.01 --json";

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    binning: Binning,

    #[command(flatten)]
    measuring: Measuring,

    /// Add g(r): each bin's count over that of as many points spread evenly in the box. Euclidean only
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
    let measure = arguments.measuring.read()?;
    let other_inputs = arguments.weights.paths().chain(binning.file());
    points.check(other_inputs, &arguments.output)?;
    let bins = binning.bins(points.options_for_other_files())?;
    let device = arguments.running.device()?;
    let (sources, own) = points.open()?;
    match arguments.running.precision.unwrap_or(own) {
        Precision::F32 => arguments.run_in::<f32>(&device, &bins, &measure, sources),
        Precision::F64 => arguments.run_in::<f64>(&device, &bins, &measure, sources),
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
        measure: &Measure<PairFormula>,
        sources: Vec<Source>,
    ) -> Result<()> {
        self.check::<T>(bins, measure)?;
        let needs = Needs {
            most_rows: Some(MOST_POINTS),
            shows_rows: false,
            precision: self.running.precision,
            bits: false,
        };
        let weights = self.weights.of_each_set();
        let loaded = (self.points).load::<T>(sources, weights, measure.formula(), needs)?;
        let measure = measure.bound(loaded.formula);
        let sets = Sets::new(loaded.first, loaded.other)?;
        sets.give_notes(measure.metric(), &self.running);
        let in_f64 = || self.run_on(device, bins, &measure, &sets.widened());
        self.running
            .or_in_f64(self.run_on(device, bins, &measure, &sets), in_f64)
    }

    fn run_on<T: Float + FileFloat>(
        &self,
        device: &Device,
        bins: &Bins,
        measure: &Measure,
        sets: &Sets<T>,
    ) -> Result<()> {
        sets.check_weights()?;
        let (first, [weights, other_weights]) = (sets.first(), sets.weights());
        let sides = self.periodic.sides_for(first.width())?;
        if let Some(mut trial) = PairTrial::new(measure.formula(), sets, (sides, None), false)? {
            trial.is_weighted = false;
            let rows = 0..first.contents.values.shape().0;
            trial.sample(rows, |i, j| sets.other().is_some() || i < j)?;
            trial.trial.check(true)?;
        }
        let mut watch = Watch::new("histogram");
        let job = match sets.other() {
            Some(other) => device.histogram_between(first.table()?, other.table()?, bins),
            None => device.histogram(first.table()?, bins),
        };
        let mut job = job.metric(measure);
        job = sets.give_attributes(job, Histogram::attributes, Histogram::other_attributes)?;
        if let Some(weights) = weights {
            job = job.weights(weights);
        }
        if let Some(weights) = other_weights {
            job = job.other_weights(weights);
        }
        if let Some(sides) = sides {
            job = job.periodic(sides);
        }
        let job = ranks::spread(job, Histogram::across);
        let found = job.progress(|progress| watch.update(progress)).run()?;
        let report = watch.report();
        let g = self.rdf.then(|| found.radial_distribution()).transpose()?;
        Counts { found, g }.deliver(&self.output, report)
    }

    /// Jobs of at most one pair find bins that do not suit the metric, or that the box cannot normalise, before
    /// a large file is read.
    fn check<T: Float>(&self, bins: &Bins, measure: &Measure<PairFormula>) -> Result<()> {
        self.periodic.check::<T>(measure.metric())?;
        let (cpu, width) = (Device::cpu(), self.periodic.fitting_width());
        if let &Measure::Named(metric) = measure
            && bins.edges()[0] < 0.0
        {
            let job = cpu.histogram(Table::<T>::from_rows(&[], width)?, bins);
            (job.metric(metric).run()).map_err(|error| self.binning.failure(error))?;
        }
        if let Some(sides) = self.periodic.sides_for(width)?.filter(|_| self.rdf) {
            if measure.formula().is_some() {
                return Err(Failure::usage(
                    "--rdf: g(r) needs a histogram of the Euclidean distance, and --metric is a formula",
                ));
            }
            let pair = vec![T::zeroed(); 2 * width];
            cpu.histogram(Table::from_rows(&pair, width)?, bins)
                .metric(measure.metric())
                .periodic(sides)
                .run()?
                .radial_distribution()
                .map_err(Failure::of_option("--rdf"))?;
        }
        Ok(())
    }
}
