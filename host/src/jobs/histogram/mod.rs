//! The `histogram` job: its options. [`run`] checks them, and picks a back end.

pub(crate) mod bins;
mod counts;
pub(crate) mod cpu;
pub(crate) mod gpu;
mod guide;
pub(crate) mod run;
mod weights;

use std::ops::ControlFlow;

use crate::{Device, Float, IntoTable, Pairs, Progress, Ranks, Result};
pub use bins::Bins;
pub use counts::PairCounts;

impl Device {
    /// Starts a count of the pairs `i < j` of one set of points, by their Euclidean distance.
    pub fn histogram<'a, T: Float>(
        &'a self,
        points: impl IntoTable<'a, T>,
        bins: &Bins,
    ) -> Histogram<'a, T> {
        Histogram {
            pairs: self.pairs(points),
            bins: bins.clone(),
        }
    }

    /// Starts a count of every pair of a point of `points` and a point of `others`.
    pub fn histogram_between<'a, T: Float>(
        &'a self,
        points: impl IntoTable<'a, T>,
        others: impl IntoTable<'a, T>,
        bins: &Bins,
    ) -> Histogram<'a, T> {
        Histogram {
            pairs: self.pairs_between(points, others),
            bins: bins.clone(),
        }
    }
}

/// A count of pairs by their distance, from [`Device::histogram`] or [`Device::histogram_between`].
///
/// A bin has the distances from its low edge up to, but not at, its high edge; the last has that too.
/// Distances are computed in the points' type and compared with the edges exactly, so every device gives the
/// same counts, and the same bits for weights. Coordinates and weights must be finite.
///
/// ```
/// use tuplewise::{Bins, Device};
///
/// let bins = Bins::linear(3, 0.0..=3.0)?;
/// let found = Device::auto().histogram(&[0.0, 1.0, 3.0, 9.0], &bins).run()?;
/// assert_eq!(found.counts, [0, 1, 2]);
/// # Ok::<(), tuplewise::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "nothing is computed until `run` is called"]
pub struct Histogram<'a, T> {
    pairs: Pairs<'a, T>,
    bins: Bins,
}

impl<'a, T: Float> Histogram<'a, T> {
    /// As [`Pairs::periodic`]. The last edge may pass half the box, and only nearest images are counted.
    pub fn periodic(self, sides: &[f64]) -> Self {
        Self {
            pairs: self.pairs.periodic(sides),
            ..self
        }
    }

    /// Gives each point a weight, so that the result also has each bin's sum of `w_i w_j`. Between two sets,
    /// a set without weights has weights of 1.
    pub fn weights(self, weights: impl IntoTable<'a, T>) -> Self {
        Self {
            pairs: self.pairs.weights(weights),
            ..self
        }
    }

    /// As [`Histogram::weights`], for the second set of [`Device::histogram_between`].
    pub fn other_weights(self, weights: impl IntoTable<'a, T>) -> Self {
        Self {
            pairs: self.pairs.other_weights(weights),
            ..self
        }
    }

    /// As [`Pairs::across`].
    pub fn across(self, ranks: &'a dyn Ranks) -> Self {
        Self {
            pairs: self.pairs.across(ranks),
            ..self
        }
    }

    /// As [`Pairs::progress`].
    pub fn progress(self, callback: impl FnMut(Progress) -> ControlFlow<()> + Send + 'a) -> Self {
        Self {
            pairs: self.pairs.progress(callback),
            ..self
        }
    }

    /// Counts the pairs, and waits for the result.
    pub fn run(self) -> Result<PairCounts> {
        let bins = self.bins;
        self.pairs
            .together(|pairs| run::count::<T>(Self { pairs, bins }))
    }
}
