//! `distances`, and the two searches that pick from them.

use pyo3::prelude::*;
use tuplewise::{Distances, Float, Neighbors};

use super::With;
use super::points::Points;
use crate::dlpack::DataType;
use crate::errors::Result;
use crate::input::{Input, with_float};
use crate::output::Output;
use crate::running::{Call, Running};

/// The columns' variances, and their inverse covariance in `f64`.
#[derive(FromPyObject)]
pub struct Spread(Option<Vec<f64>>, Option<Input>);

/// A condensed matrix has one dimension.
#[pyfunction]
pub fn distances(
    python: Python,
    running: Running,
    points: Points,
    spread: Spread,
    square: bool,
    rows: Option<(usize, usize)>,
) -> Result<Output> {
    running.run(python, points.size(), |call| {
        let data_type = points.float_type();
        with_float!(data_type, |T| {
            let matrix = job::<T>(call, &points, &spread)?
                .when(square, Distances::square)
                .with(rows.map(|(start, end)| start..end), Distances::rows)
                .run_resident()?;
            let dimensions = if matrix.is_condensed() { 1 } else { 2 };
            call.array(matrix.into_table(), data_type, dimensions)
        })
    })
}

/// The indices and the distances.
#[pyfunction]
pub fn nearest(
    python: Python,
    running: Running,
    points: Points,
    spread: Spread,
    k: usize,
) -> Result<(Output, Output)> {
    running.run(python, points.size(), |call| {
        let data_type = points.float_type();
        with_float!(data_type, |T| {
            let found = Neighbors::among(job::<T>(call, &points, &spread)?).nearest_resident(k)?;
            Ok((
                call.array(found.indices, DataType::I64, 2)?,
                call.array(found.distances, data_type, 2)?,
            ))
        })
    })
}

/// The pairs and their distances.
#[pyfunction]
pub fn within(
    python: Python,
    running: Running,
    points: Points,
    spread: Spread,
    radius: f64,
) -> Result<(Output, Output)> {
    running.run(python, points.size(), |call| {
        let data_type = points.float_type();
        with_float!(data_type, |T| {
            let found =
                Neighbors::among(job::<T>(call, &points, &spread)?).within_resident(radius)?;
            Ok((
                call.array(found.pairs, DataType::I64, 2)?,
                call.array(found.distances, data_type, 1)?,
            ))
        })
    })
}

fn job<'a, T: Float>(
    call: &Call<'a>,
    points: &'a Points,
    Spread(variances, inverse): &'a Spread,
) -> Result<Distances<'a, T>> {
    let (device, metric) = (call.device, points.metric()?);
    let inverse = inverse.as_ref().map(|matrix| matrix.table(call.device));
    let job = if points.are_bits() {
        let (metric, tables) = (metric.for_bits()?, points.tables(device)?);
        match tables.others {
            Some(others) => device.distances_between_bits(tables.points, others, metric)?,
            None => device.distances_of_bits(tables.points, metric)?,
        }
    } else {
        let tables = points.tables(device)?;
        let job = match tables.others {
            Some(others) => device.distances_between(tables.points, others, &metric),
            None => device.distances(tables.points, &metric),
        };
        job.with(tables.attributes, Distances::attributes)
            .with(tables.other_attributes, Distances::other_attributes)
    };
    Ok(job
        .with(points.sides.as_deref(), Distances::periodic)
        .with(variances.as_deref(), Distances::variances)
        .with(inverse.transpose()?, Distances::inverse_covariance)
        .progress(call.progress))
}
