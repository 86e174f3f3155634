//! `tuplewise histogram`.

mod bars;
mod binning;
mod table;

use std::path::Path;

use clap::Args;
use tuplewise::internal::Measure;
use tuplewise::{Batch, Bins, Cell, Device, Float, Histogram, Metric, Table};
use tuplewise_files::{FileFloat, Source};
use tuplewise_gpu::schedule::traversal::MOST_POINTS;

use crate::batch::Batching;
use crate::failure::{Failure, Result};
use crate::formula::PairFormula;
use crate::formula::range::PairTrial;
use crate::metric::Measuring;
use crate::output::Output;
use crate::periodic::{Geometry, Periodic};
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
  tuplewise histogram liquid.npy --box 10 --bins 100 --range 0:5 --rdf
  tuplewise histogram trajectory.xyz --bins 100 --range 0:12 --rdf
  tuplewise histogram embeddings.npy --metric cosine --bins 40 --range 0:2
  tuplewise histogram atoms.csv --columns x,y,z --metric 'charge_i*charge_j/r' --bins 20 --range -1:1
  tuplewise histogram --random 1000000x3 --bins 10 --range 0:0.01 --json";

const NO_CELL: &str = "--rdf needs --box, --cell, or an XYZ file with a Lattice that repeats";

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    binning: Binning,

    #[command(flatten)]
    measuring: Measuring,

    /// Add g(r): each bin's count over that of as many points spread evenly in the box or cell, with every
    /// image in range counted. Euclidean only
    #[arg(long)]
    rdf: bool,

    #[command(flatten)]
    periodic: Periodic,

    #[command(flatten)]
    batching: Batching,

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
    points.check(arguments.other_inputs(), &arguments.output)?;
    let device = arguments.running.device()?;
    let bins = binning.bins(points.options_for_other_files())?;
    let (sources, own) = points.open(
        arguments.weights.of_each_set(),
        measure.formula(),
        Some(&arguments.batching),
    )?;
    match arguments.running.precision.unwrap_or(own) {
        Precision::F32 => arguments.run_in::<f32>(&device, &bins, &measure, sources),
        Precision::F64 => arguments.run_in::<f64>(&device, &bins, &measure, sources),
    }
}

impl Arguments {
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.points.files().chain(self.other_inputs())
    }

    fn other_inputs(&self) -> impl Iterator<Item = &Path> {
        (self.weights.paths())
            .chain(self.batching.paths())
            .chain(self.periodic.file())
            .chain(self.binning.file())
    }

    fn run_in<T: Float + FileFloat>(
        &self,
        device: &Device,
        bins: &Bins,
        measure: &Measure<PairFormula>,
        sources: Vec<Source>,
    ) -> Result<()> {
        let geometry = (self.periodic).read::<T>(measure.metric(), &self.points, &sources)?;
        self.check::<T>(bins, measure, &geometry)?;
        let needs = Needs {
            most_rows: Some(MOST_POINTS),
            shows_rows: false,
            precision: self.running.precision,
            bits: false,
            batching: Some(&self.batching),
        };
        let weights = self.weights.of_each_set();
        let loaded = (self.points).load::<T>(sources, weights, measure.formula(), needs)?;
        let measure = measure.bound(loaded.formula);
        let mut sets = Sets::new(loaded.first, loaded.other, loaded.batches)?;
        sets.give_notes(measure.metric(), &self.running);
        geometry.apply(&mut sets)?;
        if self.rdf && geometry.single_cell().is_none() {
            let cell = sets
                .cell
                .as_ref()
                .ok_or_else(|| Failure::Job(NO_CELL.into()))?;
            check_rdf::<T>(bins, measure.metric(), cell, sets.first().width())
                .map_err(|error| Failure::Job(format!("--rdf: {error}")))?;
        }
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
        if let Some(mut trial) = PairTrial::new(
            measure.formula(),
            sets,
            (self.periodic.sides(), None),
            false,
        )? {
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
        if self.rdf {
            job = job.every_image();
        }
        job = sets.cell.iter().fold(job, Histogram::cell);
        job = sets.give_batches(job, Histogram::batch, Histogram::other_batch);
        let job = ranks::spread(job, Histogram::across);
        let found = job.progress(|progress| watch.update(progress)).run()?;
        let report = watch.report();
        let g = self.rdf.then(|| found.radial_distribution()).transpose()?;
        Counts { found, g }.deliver(&self.output, report)
    }

    /// Jobs of at most one pair find bins that do not suit the metric, or that the box cannot normalise, before
    /// a large file is read.
    fn check<T: Float>(
        &self,
        bins: &Bins,
        measure: &Measure<PairFormula>,
        geometry: &Geometry,
    ) -> Result<()> {
        let (cpu, width) = (Device::cpu(), geometry.width);
        if let &Measure::Named(metric) = measure
            && bins.edges()[0] < 0.0
        {
            let job = cpu.histogram(Table::<T>::from_rows(&[], width)?, bins);
            (job.metric(metric).run()).map_err(|error| self.binning.failure(error))?;
        }
        match geometry.single_cell() {
            _ if !self.rdf => Ok(()),
            _ if !geometry.is_possible => Err(Failure::usage(NO_CELL)),
            _ if measure.formula().is_some() => Err(Failure::usage(
                "--rdf: g(r) needs a histogram of the Euclidean distance, and --metric is a formula",
            )),
            Some(cell) => check_rdf::<T>(bins, measure.metric(), cell, width)
                .map_err(Failure::of_option("--rdf")),
            None => Ok(()),
        }
    }
}

/// Finds g(r) of one pair in each cell, which fails where that of the points would.
fn check_rdf<T: Float>(
    bins: &Bins,
    metric: Metric,
    cell: &Cell,
    width: usize,
) -> tuplewise::Result<()> {
    let (cpu, batch) = (Device::cpu(), Batch::from_sizes(vec![2; cell.count()])?);
    let pairs = vec![T::zeroed(); 2 * cell.count() * width];
    let job = cpu
        .histogram(Table::from_rows(&pairs, width)?, bins)
        .metric(metric);
    let job = if cell.count() == 1 {
        job
    } else {
        job.batch(&batch)
    };
    job.cell(cell)
        .every_image()
        .run()?
        .radial_distribution()
        .map(drop)
}
