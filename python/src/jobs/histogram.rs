//! `histogram`.

use pyo3::prelude::*;
use tuplewise::{Bins, Histogram, LineOfSight};

use super::With;
use super::points::Points;
use crate::dlpack::DataType;
use crate::errors::{Failure, Result};
use crate::input::{Input, with_float};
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

#[derive(FromPyObject)]
pub struct Kinds {
    /// Those of each set, as `i64`.
    labels: [Option<Input>; 2],
}

/// The counts, the weights and g(r), each flat.
type Cells = (Output, Option<Output>, Option<Output>);
/// The cells, each axis's edges, the groups' labels, and the cells' shape.
type Found = (Cells, Vec<Output>, Option<Output>, Vec<usize>);

#[pyfunction]
pub fn histogram(
    python: Python,
    running: Running,
    points: Points,
    edges: Vec<Py<Edges>>,
    kinds: Option<Kinds>,
    options: (Option<String>, Option<f64>, bool),
) -> Result<Found> {
    let (line_of_sight, cutoff, rdf) = options;
    let line_of_sight = line_of_sight.map(|text| text.parse::<LineOfSight>());
    let line_of_sight = line_of_sight.transpose()?;
    let axes: Vec<&Bins> = edges.iter().map(|edges| &edges.get().0).collect();
    let bins = *(axes.first()).ok_or_else(|| Failure::invalid("a histogram needs an axis"))?;
    let reach = bins.edges().last().copied().filter(|_| rdf);
    running.run(python, points.size_within(reach), |call| {
        let quantities = points.quantities()?;
        let metric = quantities.is_empty().then(|| points.metric()).transpose()?;
        let list = |values: &[f64]| call.values(values, DataType::F64, 1);
        // First, so that the job's own wait covers the copies.
        let edges = axes.iter().map(|bins| list(bins.edges()));
        let edges = edges.collect::<Result<_>>()?;
        let (batch, other_batch) = points.batches(call.device)?;
        let labels = |side: usize| {
            let labels = kinds.as_ref().and_then(|it| it.labels[side].as_ref());
            labels.map(|it| it.table::<i64>(call.device)).transpose()
        };
        let found = with_float!(points.first.0.data_type, |T| {
            let tables = points.tables::<T>(call.device)?;
            let mut job = match tables.others {
                Some(others) => call.device.histogram_between(tables.points, others, bins),
                None => call.device.histogram(tables.points, bins),
            };
            for (place, (quantity, bins)) in quantities.into_iter().zip(&axes).enumerate() {
                job = match place {
                    0 => job.quantity(quantity),
                    _ => job.axis(quantity, bins),
                };
            }
            job.with(metric.as_ref(), Histogram::metric)
                .with(line_of_sight, Histogram::line_of_sight)
                .with(cutoff, Histogram::cutoff)
                .with(labels(0)?, Histogram::kinds)
                .with(labels(1)?, Histogram::other_kinds)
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
        let groups =
            (kinds.as_ref()).map(|_| call.values(found.groups.as_flattened(), DataType::I64, 1));
        let shape = found.shape();
        let weights = found.weights.map(|it| call.array(it, DataType::F64, 1));
        let counts = call.array(found.counts, DataType::I64, 1)?;
        let cells = (counts, weights.transpose()?, rdf.transpose()?);
        Ok((cells, edges, groups.transpose()?, shape))
    })
}
