//! `pairs` and `gradient`.

use pyo3::prelude::*;
use tuplewise::{Float, Pairs};

use super::points::Points;
use super::{With, statistics};
use crate::dlpack::DataType;
use crate::errors::Result;
use crate::input::with_float;
use crate::output::Output;
use crate::running::{Call, Running};

/// An array for each reduction.
#[pyfunction]
pub fn pairs(
    python: Python,
    running: Running,
    points: Points,
    cutoff: Option<f64>,
    reduce: Vec<String>,
    per_point: bool,
    ddof: u64,
) -> Result<Vec<Output>> {
    running.run(python, points.size(), |call| {
        let (term, reductions) = (points.term()?, statistics(&reduce)?);
        let data_type = points.first.0.data_type;
        with_float!(data_type, |T| {
            let job = job::<T>(call, &points, cutoff)?.ddof(ddof);
            if per_point {
                let each = job.per_point().reduce_resident(&term, reductions)?;
                return each
                    .into_iter()
                    .map(|tables| call.reduced(tables, data_type, 1))
                    .collect();
            }
            let of_pair = |pair: Option<(usize, usize)>| {
                call.values(&pair.map_or([usize::MAX; 2], Into::into), DataType::I64, 1)
            };
            let totals = job.reduce(&term, reductions)?.into_iter();
            totals.map(|total| call.total(total, of_pair)).collect()
        })
    })
}

/// The sum, its derivatives in the shape of the points, and the number of pairs.
#[pyfunction]
pub fn gradient(
    python: Python,
    running: Running,
    points: Points,
    cutoff: Option<f64>,
) -> Result<(Output, Output, u64)> {
    running.run(python, points.size(), |call| {
        let (term, first) = (points.term()?, &points.first.0);
        with_float!(first.data_type, |T| {
            let found = job::<T>(call, &points, cutoff)?.gradient_resident(&term)?;
            Ok((
                call.values(&[found.sum], DataType::F64, 0)?,
                call.array(found.derivatives, first.data_type, first.dimensions)?,
                found.count,
            ))
        })
    })
}

fn job<'a, T: Float>(
    call: &Call<'a>,
    points: &'a Points,
    cutoff: Option<f64>,
) -> Result<Pairs<'a, T>> {
    let tables = points.tables(call.device)?;
    let job = match tables.others {
        Some(others) => call.device.pairs_between(tables.points, others),
        None => call.device.pairs(tables.points),
    };
    Ok(job
        .with(tables.weights, Pairs::weights)
        .with(tables.other_weights, Pairs::other_weights)
        .with(tables.attributes, Pairs::attributes)
        .with(tables.other_attributes, Pairs::other_attributes)
        .with(points.sides.as_deref(), Pairs::periodic)
        .with(cutoff, Pairs::cutoff)
        .progress(call.progress))
}
