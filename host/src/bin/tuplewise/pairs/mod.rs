//! `tuplewise pairs`.

mod points;
mod results;
mod term;

use std::path::Path;

use clap::Args;
use tuplewise::io::{FileFloat, Source, Value};
use tuplewise::reductions::{ArgMax, ArgMin, Count, Max, Min};
use tuplewise::terms::{Distance, Gaussian, InverseDistance, LennardJones, SquaredDistance};
use tuplewise::{Device, Float, Table, Term};

use crate::failure::{Failure, Result, note};
use crate::output::Output;
use crate::parameters::{Parameters, parse_setting};
use crate::points::Points;
use crate::reducing::{Reducing, Reduction};
use crate::running::{Precision, Running, Watch};
use points::Sets;
use results::{Answer, Results};
use term::TermName;

pub const EXAMPLES: &str = "\
Examples:
  tuplewise pairs points.csv --term inverse-distance
  tuplewise pairs points.npy --term distance --reduce min,argmin,mean --json
  tuplewise pairs atoms.csv --columns x,y,z --weights charge --term inverse-distance
  tuplewise pairs atoms.xyz --skip 2 --labels 0 --term lennard-jones --set sigma=3.4
  tuplewise pairs a.csv b.csv --term gaussian --set sigma=0.5 --reduce mean
  tuplewise pairs --random 100000x2 --term inverse-distance";

#[derive(Args)]
pub struct Arguments {
    /// The function of each pair, whose distance is r
    #[arg(long, ignore_case = true)]
    term: TermName,

    /// A parameter of the term: softening (default 0), sigma (1) or epsilon (1)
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
    let mut parameters = Parameters::new(&arguments.set)?;
    match arguments.term {
        TermName::Distance => arguments.run_term(Distance, &parameters),
        TermName::SquaredDistance => arguments.run_term(SquaredDistance, &parameters),
        TermName::InverseDistance => arguments.run_term(
            InverseDistance::softened(parameters.take("softening", 0.0)),
            &parameters,
        ),
        TermName::Gaussian => {
            arguments.run_term(Gaussian::new(parameters.take("sigma", 1.0)), &parameters)
        }
        TermName::LennardJones => {
            let (sigma, epsilon) = (
                parameters.take("sigma", 1.0),
                parameters.take("epsilon", 1.0),
            );
            arguments.run_term(LennardJones::new(sigma, epsilon), &parameters)
        }
    }
}

impl Arguments {
    fn run_term(&self, term: impl Term, parameters: &Parameters) -> Result<()> {
        parameters.check_all_taken("term")?;
        let weights = self.weights.iter().chain(&self.other_weights);
        self.points.check(weights.map(Path::new), &self.output)?;
        let device = self.running.device()?;
        let (sources, own) = self.points.open()?;
        match self.running.precision.unwrap_or(own) {
            Precision::F32 => self.run_in::<f32>(&device, term, sources),
            Precision::F64 => self.run_in::<f64>(&device, term, sources),
        }
    }

    fn run_in<T: Float + FileFloat>(
        &self,
        device: &Device,
        term: impl Term,
        sources: Vec<Source>,
    ) -> Result<()> {
        // A job without points finds a bad parameter before a large file is read.
        let no_points = Table::<T>::from_rows(&[], 1)?;
        Device::cpu()
            .pairs(&no_points)
            .reduce(term, Count)
            .map_err(Failure::usage)?;

        let sets = Sets::<T>::load(self, sources)?;
        sets.notes().for_each(note);
        self.running.mention_unused_gpu();
        let results = self.reduce(device, &sets, term)?;
        results.deliver(&self.output)?;
        for (reduction, answer) in results.answers.iter().filter(|_| !self.output.json) {
            if let Some(Answer::Pair(pair, Some(_))) = answer {
                note(format_args!("the {reduction} is {}", sets.describe(*pair)));
            }
        }
        if let Some((reduction, value)) = results.first_total_not_finite() {
            note(format_args!(
                "the {reduction} is {}: {}",
                value.to_text(),
                blame(device, &sets, term)?
            ));
        }
        Ok(())
    }

    fn reduce<T: Float + FileFloat>(
        &self,
        device: &Device,
        sets: &Sets<T>,
        term: impl Term,
    ) -> Result<Results<T>> {
        let mut watch = Watch::new("pairs");
        let job = sets
            .pairs(device)?
            .ddof(self.reducing.ddof)
            .progress(|progress| watch.update(progress));
        let (pairs, (_, sum, mean, var, std, min, max, argmin, argmax)) =
            job.reduce(term, (Count, self.reducing.chosen()))?;
        let seconds = watch.seconds();

        let labelled = |pair| Answer::Pair(pair, sets.labels(pair));
        let answer = |reduction| match reduction {
            Reduction::Count => Some(Answer::Count(pairs)),
            Reduction::Sum => sum.map(Answer::Total),
            Reduction::Mean => mean.flatten().map(Answer::Total),
            Reduction::Var => var.flatten().map(Answer::Total),
            Reduction::Std => std.flatten().map(Answer::Total),
            Reduction::Min => min.flatten().map(Answer::Term),
            Reduction::Max => max.flatten().map(Answer::Term),
            Reduction::Argmin => argmin.flatten().map(labelled),
            Reduction::Argmax => argmax.flatten().map(labelled),
        };
        let list = self.reducing.list().into_iter();
        Ok(Results {
            answers: list
                .map(|reduction| (reduction, answer(reduction)))
                .collect(),
            pairs,
            backend: watch.backend,
            seconds,
        })
    }
}

/// Why a total is not finite, found by a second pass over the pairs.
fn blame<T: Float + FileFloat>(device: &Device, sets: &Sets<T>, term: impl Term) -> Result<String> {
    const OVERFLOW: &str = "every term is finite, but combining them overflowed";
    let mut watch = Watch::new("finding the pair to blame");
    let job = sets
        .pairs(device)?
        .progress(|progress| watch.update(progress));
    let (min, argmin, max, argmax) = job.reduce(term, (Min, ArgMin, Max, ArgMax))?;
    let extremes = argmin.zip(min).into_iter().chain(argmax.zip(max));
    let first = extremes
        .filter(|(_, value)| !value.to_f64().is_finite())
        .min_by_key(|&(pair, _)| pair);
    Ok(match first {
        Some((pair, value)) => format!(
            "the first pair whose term is {} is {}",
            value.to_text(),
            sets.describe(pair)
        ),
        None if size_of::<T>() == 4 => format!("{OVERFLOW}; try --precision f64"),
        None => OVERFLOW.into(),
    })
}
