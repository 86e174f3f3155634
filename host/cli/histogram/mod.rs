//! `tuplewise histogram`.

mod axes;
mod bars;
mod binning;
mod checks;
mod edges;
mod grid;
mod json;
mod kinds;
mod table;

use std::path::Path;

use clap::Args;
use tuplewise::internal::Measure;
use tuplewise::{Bins, Device, Float, Formula, Histogram, Metric, Quantity};
use tuplewise_files::{FileFloat, Source};
use tuplewise_gpu::schedule::traversal::MOST_POINTS;

use crate::batch::Batching;
use crate::failure::Result;
use crate::formula::PairFormula;
use crate::formula::range::PairTrial;
use crate::metric::Measuring;
use crate::output::Output;
use crate::periodic::Periodic;
use crate::points::{Needs, Points, Roles};
use crate::ranks;
use crate::running::{Precision, Running, Watch};
use crate::sets::Sets;
use crate::weights::Weights;
use axes::{Axes, Axis};
use binning::Binning;
use kinds::{ByKind, Groups};
use table::Counts;

pub const EXAMPLES: &str = "\
Examples:
  tuplewise histogram points.csv --bins 20 --range 0:1
  tuplewise histogram galaxies.npy --bins 15 --range 0.1:100 --log -o counts.csv
  tuplewise histogram galaxies.csv randoms.csv --edges edges.txt --weights w --other-weights w
  tuplewise histogram liquid.npy --box 10 --bins 100 --range 0:5 --rdf
  tuplewise histogram trajectory.xyz --bins 100 --range 0:12 --rdf --by species
  tuplewise histogram galaxies.npy --axis r-perp 0.1:30:14:log --axis r-par 0:40:40
  tuplewise histogram simulation.npy --box 500 --axis r @edges.txt --axis mu 0:1:20 --json
  tuplewise histogram sky.csv randoms.csv --axis theta 0.01:10:20:log --by region -o counts.parquet
  tuplewise histogram atoms.csv --columns x,y,z --axis r 0:6:12 --axis 'charge_i*charge_j' -1:1:2
  tuplewise histogram embeddings.npy --metric cosine --bins 40 --range 0:2
  tuplewise histogram atoms.csv --columns x,y,z --metric 'charge_i*charge_j/r' --bins 20 --range -1:1
  tuplewise histogram --random 1000000x3 --bins 10 --range 0:0.01 --json";

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    binning: Binning,

    #[command(flatten)]
    measuring: Measuring,

    #[command(flatten)]
    axes: Axes,

    /// Keep only the pairs with r < R, by their nearest image. It spares a formula the distant pairs
    #[arg(long, value_name = "R", allow_negative_numbers = true)]
    cutoff: Option<f64>,

    #[command(flatten)]
    by_kind: ByKind,

    /// Add g(r): each bin's count over that of as many points spread evenly in the box or cell, with every
    /// image in range counted. Euclidean only. With --by, each pair of kinds has its partial g(r)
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

/// What the options ask to count, before the points are read.
struct Plan<'a> {
    /// With `--axis`, it has the axes' formulas.
    measure: Measure<PairFormula<'a>>,
    /// There are none without `--axis`.
    axes: Vec<Axis<'a>>,
    /// Those of each axis, or else those of the metric.
    bins: Vec<Bins>,
}

/// The same once the formulas know their columns.
struct Counting<'a> {
    metric: Metric,
    formulas: Vec<Formula>,
    /// There are none without `--axis`.
    quantities: Vec<Quantity>,
    bins: &'a [Bins],
    groups: Option<Groups>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let Arguments {
        measuring, points, ..
    } = arguments;
    let parameters = measuring.parameters()?;
    let axes = arguments.axes.read(&parameters)?;
    let measure = match axes[..] {
        [] => measuring.read()?,
        _ => axes::measure(&axes, parameters)?,
    };
    points.check(arguments.other_inputs(), &arguments.output)?;
    let device = arguments.running.device()?;
    let options = points.options_for_other_files();
    let bins = match axes[..] {
        [] => vec![arguments.binning.bins(options)?],
        _ => axes::bins(&axes, &options)?,
    };
    let (sources, own) = points.open(arguments.roles(), measure.formula())?;
    let plan = Plan {
        measure,
        axes,
        bins,
    };
    match arguments.running.precision.unwrap_or(own) {
        Precision::F32 => arguments.run_in::<f32>(&device, &plan, sources),
        Precision::F64 => arguments.run_in::<f64>(&device, &plan, sources),
    }
}

impl Arguments {
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.points.files().chain(self.other_inputs())
    }

    fn other_inputs(&self) -> impl Iterator<Item = &Path> {
        (self.weights.paths())
            .chain(self.by_kind.paths())
            .chain(self.batching.paths())
            .chain(self.periodic.file())
            .chain(self.binning.file())
            .chain(self.axes.files())
    }

    fn roles(&self) -> Roles<'_> {
        Roles {
            weights: self.weights.of_each_set(),
            kinds: self.by_kind.of_each_set(),
            batching: Some(&self.batching),
        }
    }

    fn run_in<T: Float + FileFloat>(
        &self,
        device: &Device,
        plan: &Plan,
        sources: Vec<Source>,
    ) -> Result<()> {
        let metric = plan.measure.metric();
        let geometry = (self.periodic).read::<T>(metric, &self.points, &sources)?;
        self.check::<T>(plan, &geometry)?;
        let needs = Needs {
            most_rows: Some(MOST_POINTS),
            shows_rows: false,
            precision: self.running.precision,
            bits: false,
        };
        let mut loaded =
            (self.points).load::<T>(sources, self.roles(), plan.measure.formula(), needs)?;
        // The notes on the files come first, as they may explain what is wrong with the kinds.
        let cells =
            [Some(&mut loaded.first), loaded.other.as_mut()].map(|set| set?.contents.kinds.take());
        let mut sets = Sets::new(loaded.first, loaded.other, loaded.batches)?;
        sets.give_notes(metric, &self.running);
        axes::check_coordinates(&plan.axes, sets.first())?;
        let groups = self.by_kind.groups(cells, &sets)?;
        geometry.apply(&mut sets)?;
        self.check_with_points(plan, &geometry, &sets, groups.as_ref())?;
        let counting = Counting {
            metric,
            quantities: axes::quantities(&plan.axes, &loaded.formulas),
            formulas: loaded.formulas,
            bins: &plan.bins,
            groups,
        };
        let in_f64 = || self.run_on(device, &counting, &sets.widened());
        self.running
            .or_in_f64(self.run_on(device, &counting, &sets), in_f64)
    }

    fn run_on<T: Float + FileFloat>(
        &self,
        device: &Device,
        counting: &Counting,
        sets: &Sets<T>,
    ) -> Result<()> {
        sets.check_weights()?;
        for formula in &counting.formulas {
            let limits = (self.periodic.sides(), self.cutoff);
            if let Some(mut trial) = PairTrial::new(Some(formula), sets, limits, false)? {
                trial.is_weighted = false;
                let rows = 0..sets.first().contents.values.shape().0;
                trial.sample(rows, |i, j| sets.other().is_some() || i < j)?;
                trial.trial.check(true)?;
            }
        }
        let mut watch = Watch::new("histogram");
        let job = ranks::spread(self.job(device, counting, sets)?, Histogram::across);
        let found = job.progress(|progress| watch.update(progress)).run()?;
        let report = watch.report();
        let counts = Counts {
            g: self.rdf.then(|| found.radial_distribution()).transpose()?,
            found,
            quantities: &counting.quantities,
            groups: counting.groups.as_ref(),
        };
        counts.deliver(&self.output, &report)
    }

    fn job<'a, T: Float + FileFloat>(
        &self,
        device: &'a Device,
        counting: &'a Counting,
        sets: &'a Sets<T>,
    ) -> Result<Histogram<'a, T>> {
        let (first, bins) = (sets.first().table()?, counting.bins);
        let mut job = match sets.other() {
            Some(other) => device.histogram_between(first, other.table()?, &bins[0]),
            None => device.histogram(first, &bins[0]),
        };
        job = match (&counting.quantities[..], &counting.formulas[..]) {
            ([], []) => job.metric(counting.metric),
            ([], [formula, ..]) => job.metric(formula),
            (quantities, _) => with_axes(job, quantities, bins),
        };
        job = self
            .axes
            .los
            .into_iter()
            .fold(job, Histogram::line_of_sight);
        job = self.cutoff.into_iter().fold(job, Histogram::cutoff);
        job = sets.give_attributes(job, Histogram::attributes, Histogram::other_attributes)?;
        let [weights, other_weights] = sets.weights();
        job = weights.into_iter().fold(job, Histogram::weights);
        job = other_weights
            .into_iter()
            .fold(job, Histogram::other_weights);
        let [kinds, other_kinds] = counting
            .groups
            .as_ref()
            .map_or([None, None], Groups::places);
        job = kinds.into_iter().fold(job, Histogram::kinds);
        job = other_kinds.into_iter().fold(job, Histogram::other_kinds);
        if self.rdf {
            job = job.every_image();
        }
        job = sets.cell.iter().fold(job, Histogram::cell);
        Ok(sets.give_batches(job, Histogram::batch, Histogram::other_batch))
    }
}

/// The job has the first of the `bins` already.
fn with_axes<'a, T: Float>(
    job: Histogram<'a, T>,
    quantities: &[Quantity],
    bins: &[Bins],
) -> Histogram<'a, T> {
    let further = quantities.iter().zip(bins).skip(1);
    further.fold(
        job.quantity(quantities[0].clone()),
        |job, (quantity, bins)| job.axis(quantity.clone(), bins),
    )
}
