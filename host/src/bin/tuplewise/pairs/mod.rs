//! `tuplewise pairs`.

mod points;
mod term;

use std::path::Path;

use clap::Args;
use tuplewise::io::{FileFloat, Source};
use tuplewise::reductions::{ArgMax, ArgMin, Count, Max, Min};
use tuplewise::{Device, Float, Table};

use crate::failure::{Failure, Result, note};
use crate::formula::{self, PairFormula};
use crate::output::Output;
use crate::parameters::{Parameters, parse_setting};
use crate::points::Points;
use crate::reducing::Reducing;
use crate::results::{Answer, Item, Results};
use crate::running::{Precision, Running, Watch};
use points::Sets;
use term::Term;

pub const EXAMPLES: &str = "\
Examples:
  tuplewise pairs points.csv --term inverse-distance
  tuplewise pairs points.npy --term distance --reduce min,argmin,mean --json
  tuplewise pairs atoms.csv --columns x,y,z --weights charge --term inverse-distance
  tuplewise pairs atoms.xyz --skip 2 --labels 0 --term lennard-jones --set sigma=3.4
  tuplewise pairs a.csv b.csv --term gaussian --set sigma=0.5 --reduce mean
  tuplewise pairs points.csv --term 'exp(-k*r)/r' --set k=1.5
  tuplewise pairs atoms.csv --columns x,y,z --term 'if(r < 5, charge_i*charge_j/r, 0)'
  tuplewise pairs --random 100000x2 --term inverse-distance";

#[derive(Args)]
pub struct Arguments {
    /// The function of each pair, whose distance is r: distance, squared-distance, inverse-distance,
    /// gaussian, lennard-jones, or a formula such as 'q_i*q_j/r'
    #[arg(long, allow_hyphen_values = true, long_help = term::HELP)]
    term: String,

    /// A parameter of the term: softening (default 0), sigma (1), epsilon (1), or a name in a formula
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_setting)]
    set: Vec<(String, f64)>,

    #[command(flatten)]
    reducing: Reducing,

    /// Multiply each term by w_i w_j, from this column or file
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

    #[command(flatten)]
    points: Points,

    #[command(flatten)]
    running: Running,

    #[command(flatten)]
    output: Output,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let parameters = Parameters::new(&arguments.set)?;
    let (named, formula) = if formula::is_meant_as_a_name(&arguments.term, &parameters) {
        (Some(Term::named(&arguments.term, parameters)?), None)
    } else {
        (None, Some(PairFormula::new(&arguments.term, parameters)?))
    };
    let weights = arguments.weights.iter().chain(&arguments.other_weights);
    arguments
        .points
        .check(weights.map(Path::new), &arguments.output)?;
    let device = arguments.running.device()?;
    let (sources, own) = arguments.points.open()?;
    match arguments.running.precision.unwrap_or(own) {
        Precision::F32 => arguments.run_in::<f32>(&device, named, formula, sources),
        Precision::F64 => arguments.run_in::<f64>(&device, named, formula, sources),
    }
}

impl Arguments {
    /// There is either a named term or a formula.
    fn run_in<T: Float + FileFloat>(
        &self,
        device: &Device,
        named: Option<Term>,
        formula: Option<PairFormula>,
        sources: Vec<Source>,
    ) -> Result<()> {
        if let Some(term) = &named {
            // A job without points finds a bad parameter before a large file is read.
            let no_points = Table::<T>::from_rows(&[], 1)?;
            term.reduce(Device::cpu().pairs(&no_points), Count)
                .map_err(Failure::usage)?;
        }
        let weights = [self.weights.as_ref(), self.other_weights.as_ref()];
        let loaded = self.points.load::<T>(sources, weights, formula.as_ref())?;
        let term = named.or(loaded.formula.map(Term::Formula));
        let term = term.expect("a term is a name or a formula");
        let sets = Sets::new(loaded.first, loaded.other)?;
        sets.notes().for_each(note);
        self.running.mention_unused_gpu();

        let results = self.reduce(device, &sets, &term)?;
        results.deliver(&self.output)?;
        for (reduction, answer) in results.answers.iter().filter(|_| !self.output.json) {
            if let Some(Answer::Pair(pair, Some(_))) = answer {
                note(format_args!("the {reduction} is {}", sets.describe(*pair)));
            }
        }
        if let Some(total) = results.first_total_not_finite() {
            let mut watch = Watch::new("finding the pair to blame");
            let job = sets
                .pairs(device)?
                .progress(|progress| watch.update(progress));
            let extremes = term.reduce(job, (Min, ArgMin, Max, ArgMax))?;
            drop(watch);
            results.blame(total, extremes, |pair| sets.describe(pair));
        }
        Ok(())
    }

    fn reduce<T: Float + FileFloat>(
        &self,
        device: &Device,
        sets: &Sets<T>,
        term: &Term,
    ) -> Result<Results<T>> {
        let mut watch = Watch::new("pairs");
        let job = sets
            .pairs(device)?
            .ddof(self.reducing.ddof)
            .progress(|progress| watch.update(progress));
        let reduced = term.reduce(job, (Count, self.reducing.chosen()))?;
        let labelled = |pair| Answer::Pair(pair, sets.labels(pair));
        Ok(Results::new(
            Item::Pair,
            &self.reducing,
            reduced,
            labelled,
            watch,
        ))
    }
}
