//! The result of a histogram.

use super::distribution::Population;
use crate::{Result, Table};

/// How many pairs have a value in each of some [`Bins`](crate::Bins).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PairCounts {
    /// The bins' edges, of which there is one more than there are bins.
    pub edges: Vec<f64>,
    /// The number of pairs in each bin.
    pub counts: Vec<u64>,
    /// If the points have weights, each bin's sum of the products of its pairs' weights.
    pub weights: Option<Vec<f64>>,
    pub(crate) population: Population,
}

/// [`PairCounts`] that lie where [`Device::upload`](crate::Device::upload) would put a table, from
/// [`Histogram::run_resident`](crate::Histogram::run_resident). Each table has one column, and a row for each bin.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ResidentCounts {
    /// The bins' edges, of which there is one more than there are bins.
    pub edges: Vec<f64>,
    /// The number of pairs in each bin.
    pub counts: Table<'static, u64>,
    /// If the points have weights, each bin's sum of the products of its pairs' weights.
    pub weights: Option<Table<'static, f64>>,
    /// The population's weights, each as its fraction and its exponent.
    pub(super) extended_weights: Option<Table<'static, f64>>,
    pub(super) population: Population,
}

impl ResidentCounts {
    /// The counts in the host's memory.
    pub fn download(self) -> Result<PairCounts> {
        let extended = self.extended_weights.map(Table::into_vec).transpose()?;
        Ok(PairCounts {
            edges: self.edges,
            counts: self.counts.into_vec()?,
            weights: self.weights.map(Table::into_vec).transpose()?,
            population: Population {
                weights: bytemuck::cast_slice(&extended.unwrap_or_default()).to_vec(),
                ..self.population
            },
        })
    }
}
