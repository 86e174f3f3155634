//! `--metric`: a name or a formula, with its parameters.

use std::f64::consts::FRAC_PI_2;

use clap::Args;
use tuplewise::internal::{Measure, Parameters, named_metric};
use tuplewise::{Float, Metric};
use tuplewise_files::FileFloat;

use crate::failure::{Failure, Result, note};
use crate::formula::PairFormula;
use crate::parameters::{parameters, parse_setting};
use crate::set::Set;
use crate::sets::Sets;

#[derive(Args)]
#[group(skip)]
pub struct Measuring {
    #[arg(long, value_name = "NAME|FORMULA", default_value = "euclidean", help = help())]
    #[arg(allow_hyphen_values = true)]
    metric: String,

    /// A parameter of the metric: minkowski's p (default 2), or a name in a formula
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_setting)]
    set: Vec<(String, f64)>,
}

fn help() -> String {
    format!(
        "How to measure: {}, or a formula as for pairs, such as 'abs(x_i - x_j)'",
        names()
    )
}

impl Measuring {
    /// Those of `--set`.
    pub fn parameters(&self) -> Result<Parameters<'_>> {
        parameters(&self.set)
    }

    /// Fails on a bad name, formula or parameter before any file is read.
    pub fn read(&self) -> Result<Measure<PairFormula<'_>>> {
        let parameters = self.parameters()?;
        Ok(if parameters.is_meant_as_a_name(&self.metric) {
            Measure::Named(named_metric(&self.metric, parameters).map_err(Failure::usage)?)
        } else {
            Measure::Formula(PairFormula::new(&self.metric, parameters)?)
        })
    }
}

#[derive(Args)]
#[group(skip)]
pub struct Packing {
    /// Each value is a byte that holds eight booleans, as numpy.packbits writes them; for hamming and the
    /// boolean metrics
    #[arg(long, conflicts_with = "random")]
    pub bits: bool,
}

impl Packing {
    /// Fails before any file is read if the metric does not take the rows.
    pub fn check(&self, measure: &Measure<PairFormula>) -> Result<()> {
        if self.bits {
            measure.for_bits().map_err(Failure::of_option("--bits"))?;
        }
        Ok(())
    }
}

/// All of them, for the help.
pub fn names() -> String {
    let names: Vec<_> = Metric::all().map(|metric| metric.to_string()).collect();
    names.join(", ")
}

/// Haversine takes radians, and a file of places seldom has them.
pub fn mention_degrees<T: Float + FileFloat>(metric: Metric, sets: &Sets<T>) {
    if metric == Metric::Haversine {
        let sets = std::iter::once(sets.first()).chain(sets.other());
        sets.for_each(mention_a_latitude_past_a_pole);
    }
}

fn mention_a_latitude_past_a_pole<T: Float + FileFloat>(set: &Set<T>) {
    let values = &set.contents.values;
    // A pole, rounded to a few digits, can be just past a quarter turn.
    let is_past_a_pole = |(_, latitude): &(usize, T)| latitude.to_f64().abs() > FRAC_PI_2 + 0.01;
    if let Some((row, latitude)) = values
        .iter()
        .step_by(2)
        .enumerate()
        .find(is_past_a_pole)
        .filter(|_| values.shape().1 == 2)
    {
        note(format_args!(
            "{}: the latitude of row {row} is {}, which is past a pole; haversine takes latitude and then \
             longitude, in radians, so multiply degrees by pi/180",
            set.name,
            latitude.to_text()
        ));
    }
}
