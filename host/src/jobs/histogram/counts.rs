//! The result of a histogram.

use super::distribution::Population;
use crate::{Result, Table};

/// How many pairs are in each cell of a [`Histogram`](crate::Histogram): in one bin on each axis, and of one pair of kinds.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PairCounts {
    /// The first axis's edges, of which there is one more than it has bins.
    pub edges: Vec<f64>,
    /// Each axis's edges.
    pub axes: Vec<Vec<f64>>,
    /// With [kinds](crate::Histogram::kinds), the two labels of each group, in rising order. Otherwise it is empty.
    pub groups: Vec<[i64; 2]>,
    pub(super) has_groups: bool,
    /// The number of pairs in each cell: group by group, and in each with the last axis changing fastest.
    pub counts: Vec<u64>,
    /// If the points have weights, each cell's sum of the products of its pairs' weights.
    pub weights: Option<Vec<f64>>,
    pub(crate) population: Population,
}

/// [`PairCounts`] that lie where [`Device::upload`](crate::Device::upload) would put a table, from
/// [`Histogram::run_resident`](crate::Histogram::run_resident). Each table has one column, and a row for each cell.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ResidentCounts {
    /// The first axis's edges, of which there is one more than it has bins.
    pub edges: Vec<f64>,
    /// Each axis's edges.
    pub axes: Vec<Vec<f64>>,
    /// With [kinds](crate::Histogram::kinds), the two labels of each group, in rising order. Otherwise it is empty.
    pub groups: Vec<[i64; 2]>,
    pub(super) has_groups: bool,
    /// The number of pairs in each cell: group by group, and in each with the last axis changing fastest.
    pub counts: Table<'static, u64>,
    /// If the points have weights, each cell's sum of the products of its pairs' weights.
    pub weights: Option<Table<'static, f64>>,
    /// The population's weights, each as its fraction and its exponent.
    pub(super) extended_weights: Option<Table<'static, f64>>,
    pub(super) population: Population,
}

fn shape(groups: Option<usize>, axes: &[Vec<f64>]) -> Vec<usize> {
    let bins = axes.iter().map(|edges| edges.len().saturating_sub(1));
    groups.into_iter().chain(bins).collect()
}

impl PairCounts {
    /// The shape of the counts as a row-major array: the groups if the job had kinds, and then each axis's bins.
    pub fn shape(&self) -> Vec<usize> {
        shape(self.has_groups.then_some(self.groups.len()), &self.axes)
    }
}

impl ResidentCounts {
    /// As [`PairCounts::shape`].
    pub fn shape(&self) -> Vec<usize> {
        shape(self.has_groups.then_some(self.groups.len()), &self.axes)
    }

    /// The counts in the host's memory.
    pub fn download(self) -> Result<PairCounts> {
        let extended = self.extended_weights.map(Table::into_vec).transpose()?;
        Ok(PairCounts {
            edges: self.edges,
            axes: self.axes,
            groups: self.groups,
            has_groups: self.has_groups,
            counts: self.counts.into_vec()?,
            weights: self.weights.map(Table::into_vec).transpose()?,
            population: Population {
                weights: bytemuck::cast_slice(&extended.unwrap_or_default()).to_vec(),
                ..self.population
            },
        })
    }
}
