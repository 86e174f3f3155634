//! `--term`.

use clap::ValueEnum;
use tuplewise::reductions::Count;
use tuplewise::terms::{Distance, Gaussian, InverseDistance, LennardJones, SquaredDistance};
use tuplewise::{Float, Formula, Gradient, Metric, Pairs};

use crate::failure::{Failure, Result};
use crate::metric;
use crate::parameters::Parameters;
use crate::reducing::{Chosen, Counted};

pub const HELP: &str = "\
The function of each pair, whose distance is r: a name, or a formula

  distance           r
  squared-distance   r^2
  inverse-distance   1 / sqrt(r^2 + softening^2)
  gaussian           exp(-r^2 / (2 sigma^2))
  lennard-jones      4 epsilon ((sigma/r)^12 - (sigma/r)^6)

Any metric of the distances command is a term too, such as cosine or cityblock.

A formula can use r, r2, dot, the rows' numbers i and j, and any column q as q_i and q_j, or column 0
as c0_i and c0_j.";

#[derive(Clone, Copy, ValueEnum)]
enum Name {
    Distance,
    SquaredDistance,
    InverseDistance,
    Gaussian,
    LennardJones,
}

/// Any of them as one type, so that the code around a job is compiled once.
pub enum Term {
    Distance(Distance),
    SquaredDistance(SquaredDistance),
    InverseDistance(InverseDistance),
    Gaussian(Gaussian),
    LennardJones(LennardJones),
    Metric(Metric),
    Formula(Formula),
}

/// Evaluates `$body` with the library's own term, whose type differs from arm to arm. A metric may
/// have an arm of its own.
macro_rules! with_term {
    ($any:expr, |$term:ident| $body:expr) => {
        with_term!($any, |$term| $body, |$term| $body)
    };
    ($any:expr, |$term:ident| $body:expr, |$metric:ident| $of_metric:expr) => {
        match $any {
            &Term::Distance($term) => $body,
            &Term::SquaredDistance($term) => $body,
            &Term::InverseDistance($term) => $body,
            &Term::Gaussian($term) => $body,
            &Term::LennardJones($term) => $body,
            &Term::Metric($metric) => $of_metric,
            Term::Formula($term) => $body,
        }
    };
}

impl Term {
    pub fn named(text: &str, mut parameters: Parameters) -> Result<Self> {
        if text.parse::<Metric>().is_ok() {
            return metric::named(text, parameters).map(Self::Metric);
        }
        let term = match Name::from_str(text.trim(), true).map_err(|_| unknown(text))? {
            Name::Distance => Self::Distance(Distance),
            Name::SquaredDistance => Self::SquaredDistance(SquaredDistance),
            Name::InverseDistance => {
                Self::InverseDistance(InverseDistance::softened(parameters.take("softening", 0.0)))
            }
            Name::Gaussian => Self::Gaussian(Gaussian::new(parameters.take("sigma", 1.0))),
            Name::LennardJones => Self::LennardJones(LennardJones::new(
                parameters.take("sigma", 1.0),
                parameters.take("epsilon", 1.0),
            )),
        };
        parameters.check_all_taken("term")?;
        Ok(term)
    }

    pub fn formula(&self) -> Option<&Formula> {
        match self {
            Self::Formula(formula) => Some(formula),
            _ => None,
        }
    }

    pub fn metric(&self) -> Option<Metric> {
        match self {
            Self::Metric(metric) => Some(*metric),
            _ => None,
        }
    }

    pub fn reduce<T: Float>(&self, job: Pairs<T>, chosen: Chosen) -> tuplewise::Result<Counted<T>> {
        with_term!(self, |term| job.reduce(term, (Count, chosen)))
    }

    pub fn reduce_per_point<T: Float>(
        &self,
        job: Pairs<T>,
        chosen: Chosen,
    ) -> tuplewise::Result<Vec<Counted<T>>> {
        with_term!(self, |term| job.per_point().reduce(term, (Count, chosen)))
    }

    pub fn gradient<T: Float>(&self, job: Pairs<T>) -> Result<Gradient<T>> {
        with_term!(self, |term| Ok(job.gradient(term)?), |metric| Err(
            Failure::Usage(format!(
                "--gradient: the metric {metric} has none; give another term, or a formula"
            ))
        ))
    }
}

fn unknown(text: &str) -> Failure {
    const LEAST_LIKENESS: f64 = 0.7;
    let names = Name::value_variants().iter();
    let names = names.filter_map(|name| Some(name.to_possible_value()?.get_name().to_owned()));
    let metrics = Metric::all().map(|metric| metric.to_string());
    let names: Vec<String> = names.chain(metrics).collect();
    let likeness = |name: &String| strsim::jaro_winkler(name, &text.to_lowercase());
    let nearest = names
        .iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let remedy = match nearest.filter(|name| likeness(name) > LEAST_LIKENESS) {
        Some(name) => format!("the nearest name is {name}"),
        None => format!("give a formula such as 1/r, or one of {}", names.join(", ")),
    };
    Failure::Usage(format!("there is no term {text:?}; {remedy}"))
}
