//! `tuplewise pairs`.

mod gradient;
mod operator;
mod per_point;
mod totals;

use std::path::Path;

use clap::Args;
use tuplewise::internal::AnyTerm;
use tuplewise::reductions::{Count, Statistic};
use tuplewise::terms::Distance;
use tuplewise::{Cell, Device, Float, Gradient, Pairs, Table};
use tuplewise_files::{FileFloat, Source};
use tuplewise_gpu::schedule::traversal::MOST_POINTS;

use crate::batch::Batching;
use crate::failure::{Failure, Result};
use crate::formula::PairFormula;
use crate::formula::range::{PairTrial, compare, is_doubtful};
use crate::output::Output;
use crate::parameters::{parameters, parse_setting};
use crate::periodic::{Geometry, Periodic};
use crate::points::{Needs, Points, Roles};
use crate::ranks;
use crate::reducing::{Counted, Reducing, extremes, numbers};
use crate::running::{Precision, Running, Watch};
use crate::sets::Sets;
use crate::weights::Weights;
use operator::{Operands, Operator};
use totals::Totals;

pub const EXAMPLES: &str = "\
Examples:
  tuplewise pairs points.csv --term inverse-distance
  tuplewise pairs points.npy --term distance --reduce min,argmin,mean --json
  tuplewise pairs atoms.csv --columns x,y,z --weights charge --term inverse-distance
  tuplewise pairs atoms.xyz --term lennard-jones --set sigma=3.4
  tuplewise pairs a.csv b.csv --term gaussian --set sigma=0.5 --reduce mean
  tuplewise pairs embeddings.npy --term cosine --reduce mean
  tuplewise pairs points.csv --term 'exp(-k*r)/r' --set k=1.5
  tuplewise pairs atoms.csv --columns x,y,z --term 'if(r < 5, charge_i*charge_j/r, 0)'
  tuplewise pairs liquid.npy --term lennard-jones --box 10 --cutoff 3 --gradient -o gradient.npy
  tuplewise pairs crystals.xyz --term lennard-jones --cutoff 8 --gradient --virial --json
  tuplewise pairs molecules.csv --batch molecule --term distance --reduce max
  tuplewise pairs grid.csv sample.csv --term gaussian --set sigma=0.1 --per-point --reduce mean
  tuplewise pairs points.npy --term gaussian --diagonal --times vectors.npy -o products.npy
  tuplewise pairs a.npy b.npy --term '-r2/eps' --set eps=0.01 --per-point --reduce logsumexp
  tuplewise pairs points.csv --term gaussian --set sigma=0.5 --derivative sigma
  tuplewise pairs --random 100000x2 --term inverse-distance";

const TERM_HELP: &str = "\
The function of each pair, whose distance is r: a name, or a formula

  distance           r
  squared-distance   r^2
  inverse-distance   1 / sqrt(r^2 + softening^2)
  gaussian           exp(-r^2 / (2 sigma^2))
  lennard-jones      4 epsilon ((sigma/r)^12 - (sigma/r)^6)

Any metric of the distances command is a term too, such as cosine or cityblock.

A formula can use r, r2, dot, the rows' numbers i and j, and any column q as q_i and q_j, or column 0
as c0_i and c0_j. Its functions are sqrt, exp, log, log2, log10, sin, cos, asin, acos, atan2(y, x),
tanh, erf, erfc, abs, floor, ceil, round (halves to even), pow, min, max, if and near.";

#[derive(Args)]
pub struct Arguments {
    /// The function of each pair, whose distance is r: distance, squared-distance, inverse-distance,
    /// gaussian, lennard-jones, a metric such as cosine, or a formula such as 'q_i*q_j/r'
    #[arg(long, allow_hyphen_values = true, long_help = TERM_HELP)]
    term: String,

    /// A parameter of the term: softening (default 0), sigma (1), epsilon (1), p (2), or a name in a formula
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_setting)]
    set: Vec<(String, f64)>,

    #[command(flatten)]
    reducing: Reducing,

    /// Give a row for each point of FILE, reduced over all other points, or over all of OTHER
    ///
    /// argmin and argmax are the other point's row. A point without pairs gets -1 for those, 0 for count
    /// and sum, -inf for logsumexp, and nan for the rest.
    #[arg(long)]
    per_point: bool,

    /// Give the sum's derivative by each coordinate of FILE, which is minus the force
    #[arg(long, conflicts_with = "per_point")]
    gradient: bool,

    /// Also give the sum over pairs of D times the term's derivative by D, where D is the pair's vector. Over
    /// the volume it is the stress
    #[arg(long, requires = "gradient", conflicts_with = "per_point")]
    virial: bool,

    #[command(flatten)]
    operator: Operator,

    /// Keep only the pairs with r < R. In a box or cell every image within R counts, a point's own too
    #[arg(long, value_name = "R", allow_negative_numbers = true)]
    cutoff: Option<f64>,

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
    let parameters = parameters(&arguments.set)?;
    let (named, formula) = if parameters.is_meant_as_a_name(&arguments.term) {
        let term = AnyTerm::named(&arguments.term, parameters);
        (Some(term.map_err(Failure::usage)?), None)
    } else {
        (None, Some(PairFormula::new(&arguments.term, parameters)?))
    };
    if arguments.gradient && arguments.reducing.list() != [Statistic::Sum] {
        return Err(Failure::usage(
            "--gradient is that of the sum, so --reduce can have nothing else",
        ));
    }
    (arguments.operator).check(&arguments.reducing, arguments.per_point)?;
    arguments
        .points
        .check(arguments.other_inputs(), &arguments.output)?;
    let device = arguments.running.device()?;
    let (sources, own) = (arguments.points).open(arguments.roles(), formula.as_ref())?;
    match arguments.running.precision.unwrap_or(own) {
        Precision::F32 => arguments.run_in::<f32>(&device, named, formula, sources),
        Precision::F64 => arguments.run_in::<f64>(&device, named, formula, sources),
    }
}

enum Found<T: 'static> {
    /// One for each system.
    Totals(Vec<Counted<T>>),
    PerPoint(Vec<Counted<T>>),
    Gradient(Box<Gradient<T>>),
    /// That of `--times` or `--derivative`.
    Table(Box<Table<'static, T>>),
}

impl<T: Float> Found<T> {
    /// Those that depend on the terms' magnitudes. A point's derivatives count as the largest of them.
    fn numbers(&self) -> Vec<f64> {
        match self {
            Self::Totals(rows) | Self::PerPoint(rows) => rows.iter().flat_map(numbers).collect(),
            Self::Gradient(gradient) => {
                let sums = gradient.sums.iter().copied();
                largest_in_rows(&gradient.derivatives).chain(sums).collect()
            }
            Self::Table(table) => largest_in_rows(table).collect(),
        }
    }
}

fn largest_in_rows<'a, T: Float>(table: &'a Table<T>) -> impl Iterator<Item = f64> + 'a {
    let rows = table
        .as_slice()
        .unwrap_or_default()
        .chunks(table.width().max(1));
    let magnitude = |&cell: &T| Into::<f64>::into(cell).abs();
    rows.filter_map(move |row| row.iter().map(magnitude).max_by(f64::total_cmp))
}

impl Arguments {
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.points.files().chain(self.other_inputs())
    }

    fn roles(&self) -> Roles<'_> {
        Roles {
            weights: self.weights.of_each_set(),
            batching: Some(&self.batching),
            ..Roles::default()
        }
    }

    fn other_inputs(&self) -> impl Iterator<Item = &Path> {
        self.weights
            .paths()
            .chain(self.batching.paths())
            .chain(self.periodic.file())
            .chain(self.operator.paths())
    }

    /// There is either a named term or a formula.
    fn run_in<T: Float + FileFloat>(
        &self,
        device: &Device,
        named: Option<AnyTerm>,
        formula: Option<PairFormula>,
        sources: Vec<Source>,
    ) -> Result<()> {
        let metric = named.as_ref().and_then(AnyTerm::metric).unwrap_or_default();
        let geometry = self.periodic.read::<T>(metric, &self.points, &sources)?;
        self.check::<T>(named.as_ref(), &geometry)?;
        let is_by_row = self.per_point
            || self.gradient
            || self.operator.gives_a_table()
            || self.reducing.list().contains(&Statistic::LogSumExp)
            || self.cutoff.is_some()
            || geometry.is_possible
            || self.batching.paths().next().is_some();
        let has_places = self.reducing.list().into_iter().any(Statistic::is_a_place);
        let needs = Needs {
            most_rows: is_by_row.then_some(MOST_POINTS),
            shows_rows: self.per_point
                || self.gradient
                || self.operator.gives_a_table()
                || has_places,
            precision: self.running.precision,
            bits: false,
        };
        let loaded = self
            .points
            .load::<T>(sources, self.roles(), formula.as_ref(), needs)?;
        let term = named.or(loaded.formulas.into_iter().next().map(AnyTerm::Formula));
        let term = term.expect("a term is a name or a formula");
        let mut sets = Sets::new(loaded.first, loaded.other, loaded.batches)?;
        sets.give_notes(metric, &self.running);
        geometry.apply(&mut sets)?;
        let operands = self.operator.read(&self.points, &sets, self.per_point)?;
        let in_f64 = || self.run_on(device, (&term, &operands), &sets.widened());
        self.running
            .or_in_f64(self.run_on(device, (&term, &operands), &sets), in_f64)
    }

    fn run_on<T: Float + FileFloat>(
        &self,
        device: &Device,
        job @ (term, _): (&AnyTerm, &Operands),
        sets: &Sets<T>,
    ) -> Result<()> {
        sets.check_weights()?;
        let limits = (self.periodic.sides(), self.cutoff);
        let mut trial = PairTrial::new(
            term.formula(),
            sets,
            limits,
            self.gradient || self.operator.is_a_derivative(),
        )?;
        // First, as it refuses at once the sets that are too large to sample.
        let (found, watch) = self.compute(device, job, sets)?;
        if let Some(trial) = &mut trial {
            let is_one_set = sets.other().is_none();
            let has = |i, j| {
                !is_one_set || i < j || (self.per_point || self.operator.is_by_point()) && i != j
            };
            trial.sample(0..sets.first().contents.values.shape().0, has)?;
            trial.trial.check(false)?;
        }
        if let Some(PairTrial { trial, .. }) = &trial
            && let numbers = found.numbers()
            && numbers.iter().any(|&number| is_doubtful(trial, number))
        {
            let sets = sets.widened();
            let (in_f64, watch) = self.compute(device, job, &sets)?;
            if let wrong @ Err(_) = compare(trial, &numbers, &in_f64.numbers()) {
                let deliver = || self.deliver(device, job, &sets, in_f64, watch);
                return self.running.or_in_f64(wrong, deliver);
            }
        }
        self.deliver(device, job, sets, found, watch)
    }

    /// Also says which pair is to blame for a total that is not finite.
    fn deliver<T: Float + FileFloat>(
        &self,
        device: &Device,
        (term, operands): (&AnyTerm, &Operands),
        sets: &Sets<T>,
        found: Found<T>,
        watch: Watch,
    ) -> Result<()> {
        let (reducing, points) = (&self.reducing, sets.first());
        let totals = match found {
            Found::Totals(systems) => {
                let totals = Totals::new(&systems, reducing, watch, sets);
                totals.deliver(&self.output).map(|()| totals)?
            }
            Found::Gradient(found) => {
                gradient::deliver(*found, watch, reducing, sets, &self.output)?
            }
            Found::Table(table) => {
                return operands.deliver((*table, term), watch, sets, &self.output);
            }
            Found::PerPoint(rows) => {
                return per_point::deliver(&rows, watch, reducing, points, &self.output);
            }
        };
        let mut systems = totals.systems.iter().enumerate();
        let Some((system, total)) =
            systems.find_map(|(system, results)| Some((system, results.first_total_not_finite()?)))
        else {
            return Ok(());
        };
        let mut watch = Watch::new("finding the pair to blame");
        let job = self
            .job(device, sets)?
            .progress(|progress| watch.update(progress));
        let (extremes, place) = match &sets.batches {
            Some(batches) => {
                let extremes = job.per_system().reduce(term, extremes())?[system];
                (extremes, format!(", in {}", batches.describe(system)))
            }
            None => (job.reduce(term, extremes())?, String::new()),
        };
        drop(watch);
        totals.systems[system].blame(total, extremes, |pair| sets.describe(pair) + &place);
        Ok(())
    }

    /// Jobs without points find a bad option before a large file is read.
    fn check<T: Float>(&self, named: Option<&AnyTerm>, geometry: &Geometry) -> Result<()> {
        let cpu = Device::cpu();
        let no_points = Table::<T>::from_rows(&[], geometry.width)?;
        let metric = named.and_then(AnyTerm::metric);
        if let Some(term) = named {
            cpu.pairs(&no_points)
                .reduce(term, Count)
                .map_err(Failure::usage)?;
            if (self.gradient || self.operator.is_a_derivative()) && metric.is_some() {
                cpu.pairs(&no_points)
                    .gradient(term)
                    .map_err(Failure::of_option(if self.gradient {
                        "--gradient"
                    } else {
                        "--derivative"
                    }))?;
            }
        }
        let term = metric.map_or(AnyTerm::Distance(Distance), AnyTerm::Metric);
        self.bounded(cpu.pairs(&no_points), geometry.single_cell())
            .reduce(&term, Count)
            .map_err(Failure::of_option("--cutoff"))?;
        Ok(())
    }

    fn job<'a, T: Float + FileFloat>(
        &self,
        device: &'a Device,
        sets: &'a Sets<T>,
    ) -> Result<Pairs<'a, T>> {
        let (first, [weights, other_weights]) = (sets.first(), sets.weights());
        let mut job = match sets.other() {
            Some(other) => device.pairs_between(first.table()?, other.table()?),
            None => device.pairs(first.table()?),
        };
        if let Some(weights) = weights {
            job = job.weights(weights);
        }
        if let Some(weights) = other_weights {
            job = job.other_weights(weights);
        }
        job = sets.give_attributes(job, Pairs::attributes, Pairs::other_attributes)?;
        job = sets.give_batches(job, Pairs::batch, Pairs::other_batch);
        let job = ranks::spread(self.operator.with_any_diagonal(job), Pairs::across);
        Ok(self.bounded(job.ddof(self.reducing.ddof), sets.cell.as_ref()))
    }

    /// With the cell and the cutoff.
    fn bounded<'a, T: Float>(&self, job: Pairs<'a, T>, cell: Option<&'a Cell>) -> Pairs<'a, T> {
        let job = cell.into_iter().fold(job, Pairs::cell);
        self.cutoff.into_iter().fold(job, Pairs::cutoff)
    }

    fn compute<T: Float + FileFloat>(
        &self,
        device: &Device,
        (term, operands): (&AnyTerm, &Operands),
        sets: &Sets<T>,
    ) -> Result<(Found<T>, Watch)> {
        if self.operator.gives_a_table() {
            let is_exponential = self.reducing.list() == [Statistic::LogSumExp];
            let (table, watch) =
                operands.compute((term, is_exponential), sets, || self.job(device, sets))?;
            return Ok((Found::Table(table.into()), watch));
        }
        let mut watch = Watch::new(if self.gradient { "gradient" } else { "pairs" });
        let job = self
            .job(device, sets)?
            .progress(|progress| watch.update(progress));
        let reductions = (Count, self.reducing.chosen());
        let found = if self.per_point {
            Found::PerPoint(job.per_point().reduce(term, reductions)?)
        } else if self.gradient {
            let job = if self.virial { job.virial() } else { job };
            Found::Gradient(job.gradient(term)?.into())
        } else if sets.batches.is_some() {
            Found::Totals(job.per_system().reduce(term, reductions)?)
        } else {
            Found::Totals(vec![job.reduce(term, reductions)?])
        };
        watch.clear_bar();
        Ok((found, watch))
    }
}
