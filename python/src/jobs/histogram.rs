//! `histogram`.

use pyo3::prelude::*;
use tuplewise::{Bins, Histogram};

use super::With;
use super::points::Points;
use crate::dlpack::DataType;
use crate::errors::Result;
use crate::input::with_float;
use crate::output::Output;
use crate::running::Running;

/// The edges of some bins. They are worked out exactly, which takes long enough to be worth keeping them.
#[pyclass(frozen, module = "tuplewise._native")]
pub struct Edges(Bins);

#[pymethods]
impl Edges {
    #[new]
    fn new(edges: Vec<f64>) -> Result<Self> {
        Ok(Self(Bins::from_edges(&edges)?))
    }

    #[staticmethod]
    fn spaced(python: Python, count: usize, low: f64, high: f64, log: bool) -> Result<Self> {
        let make = if log { Bins::logarithmic } else { Bins::linear };
        Ok(Self(python.detach(|| make(count, low..=high))?))
    }
}

/// The counts, the edges, the weights and g(r).
#[pyfunction]
pub fn histogram(
    python: Python,
    running: Running,
    points: Points,
    edges: Py<Edges>,
    rdf: bool,
) -> Result<(Output, Output, Option<Output>, Option<Output>)> {
    let reach = edges.get().0.edges().last().copied().filter(|_| rdf);
    running.run(python, points.size_within(reach), |call| {
        let (metric, Edges(bins)) = (points.metric()?, edges.get());
        let list = |values: &[f64]| call.values(values, DataType::F64, 1);
        // First, so that the job's own wait covers the copy.
        let edges = list(bins.edges())?;
        let (batch, other_batch) = points.batches(call.device)?;
        let found = with_float!(points.first.0.data_type, |T| {
            let tables = points.tables::<T>(call.device)?;
            let job = match tables.others {
                Some(others) => call.device.histogram_between(tables.points, others, bins),
                None => call.device.histogram(tables.points, bins),
            };
            job.metric(&metric)
                .with(tables.weights, Histogram::weights)
                .with(tables.other_weights, Histogram::other_weights)
                .with(tables.attributes, Histogram::attributes)
                .with(tables.other_attributes, Histogram::other_attributes)
                .with(points.sides.as_deref(), Histogram::periodic)
                .with(points.cell(call.device)?.as_ref(), Histogram::cell)
                .with(batch.as_ref(), Histogram::batch)
                .with(other_batch.as_ref(), Histogram::other_batch)
                .when(rdf, Histogram::every_image)
                .progress(call.progress)
                .run_resident()?
        });
        let rdf = rdf.then(|| list(&found.clone().download()?.radial_distribution()?));
        let weights = found.weights.map(|it| call.array(it, DataType::F64, 1));
        Ok((
            call.array(found.counts, DataType::I64, 1)?,
            edges,
            weights.transpose()?,
            rdf.transpose()?,
        ))
    })
}
