//! `--metric`, where it is a name.

use std::f64::consts::FRAC_PI_2;

use tuplewise::{Device, Float, Metric, Table};
use tuplewise_files::FileFloat;

use crate::failure::{Failure, Result, note};
use crate::parameters::Parameters;
use crate::set::Set;

/// All of them, for the help.
pub fn names() -> String {
    let names: Vec<_> = Metric::all().map(|metric| metric.to_string()).collect();
    names.join(", ")
}

pub fn named(name: &str, mut parameters: Parameters) -> Result<Metric> {
    let metric = match name.parse().map_err(Failure::usage)? {
        Metric::Minkowski(default) => Metric::Minkowski(parameters.take("p", default)),
        metric => metric,
    };
    parameters.check_all_taken("metric")?;
    // A job without points finds a bad parameter before a large file is read.
    let no_points = Table::<f64>::from_rows(&[], 2)?;
    Device::cpu()
        .distances(no_points, metric)
        .value_count()
        .map_err(Failure::usage)?;
    Ok(metric)
}

/// Haversine takes radians, and a file of places seldom has them.
pub fn mention_degrees<T: Float + FileFloat>(set: &Set<T>) {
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
