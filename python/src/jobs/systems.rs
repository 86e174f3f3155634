//! The cells and the batch of a job on points.

use pyo3::prelude::*;
use tuplewise::{Batch, Cell, Device, Result};

use crate::input::Input;

/// Every cell's vectors, a row each in `f64` on the host, and a byte for each flag of `pbc`.
#[derive(FromPyObject)]
pub struct Lattice(Input, Option<Vec<u8>>);

/// How one set of points is split, by one of its two fields.
#[derive(FromPyObject)]
pub struct Systems {
    labels: Option<Input>,
    /// The number of systems, and of the points in each.
    shape: Option<(usize, usize)>,
}

impl Lattice {
    pub fn cell(&self, device: &Device) -> Result<Cell> {
        let vectors = self.0.table(device)?;
        let cell = Cell::new(vectors.as_slice().unwrap_or_default(), vectors.width())?;
        match &self.1 {
            Some(flags) => cell.with_pbc(&flags.iter().map(|&it| it != 0).collect::<Vec<_>>()),
            None => Ok(cell),
        }
    }

    /// The length of each vector.
    pub fn lengths(&self) -> Vec<f64> {
        let length = |vector: &[f64]| vector.iter().map(|it| it * it).sum::<f64>().sqrt();
        let vectors = self.0.table(&Device::cpu()).ok();
        let values = vectors.as_ref().and_then(|table| table.as_slice());
        (values.unwrap_or_default().chunks(self.0.shape.1.max(1)))
            .map(length)
            .collect()
    }
}

impl Systems {
    pub fn batch(&self, device: &Device) -> Result<Batch> {
        match &self.labels {
            Some(labels) => device.batch(labels.table::<i64>(device)?),
            None => {
                let (count, rows) = self.shape.unwrap_or_default();
                Batch::from_sizes(std::iter::repeat_n(rows, count))
            }
        }
    }
}
