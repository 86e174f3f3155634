//! The `histogram` job: its options. [`run`] checks them, and picks a back end.

mod bands;
pub(crate) mod bins;
mod counts;
mod cpu;
mod distribution;
pub(crate) mod gpu;
mod guide;
pub(crate) mod run;
mod totals;
mod weights;

use std::fmt;
use std::ops::ControlFlow;

use crate::jobs::distances::quantity::{self, Given};
use crate::{
    Batch, Cell, Device, DistanceFunction, Float, IntoTable, Metric, Pairs, Progress, Ranks, Result,
};
pub use bins::Bins;
pub use counts::{PairCounts, ResidentCounts};
use run::Counting;

impl Device {
    /// Starts a count of the pairs `i < j` of one set of points, by their Euclidean distance or by another
    /// [metric](Histogram::metric).
    pub fn histogram<'a, T: Float>(
        &'a self,
        points: impl IntoTable<'a, T>,
        bins: &Bins,
    ) -> Histogram<'a, T> {
        Histogram {
            pairs: self.pairs(points),
            bins: bins.clone(),
            given: quantity::given::<T, _>(Metric::Euclidean),
            counts_every_image: false,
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
            given: quantity::given::<T, _>(Metric::Euclidean),
            counts_every_image: false,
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
#[must_use = "nothing is computed until `run` or `run_resident` is called"]
pub struct Histogram<'a, T> {
    pairs: Pairs<'a, T>,
    bins: Bins,
    given: Given<T, Counting>,
    counts_every_image: bool,
}

impl<'a, T: Float> Histogram<'a, T> {
    /// Counts the pairs by a [`Metric`], a [`Term`](crate::Term) or a [`Formula`](crate::Formula): by the value
    /// that [`Device::distances`] gives them. A NaN is in no bin.
    ///
    /// ```
    /// use tuplewise::{Bins, Device, Formula};
    ///
    /// let (device, bins) = (Device::auto(), Bins::linear(2, -4.0..=4.0)?);
    /// let step = Formula::new("c0_j - c0_i")?;
    /// let found = device.histogram(&[0.0, 3.0, 1.0], &bins).metric(&step).run()?;
    /// assert_eq!(found.counts, [1, 2]);
    /// # Ok::<(), tuplewise::Error>(())
    /// ```
    pub fn metric(self, metric: impl DistanceFunction) -> Self {
        Self {
            given: quantity::given::<T, _>(metric),
            ..self
        }
    }

    /// As [`Pairs::attributes`], for a term or a formula.
    pub fn attributes(self, attributes: impl IntoTable<'a, T>) -> Self {
        Self {
            pairs: self.pairs.attributes(attributes),
            ..self
        }
    }

    /// As [`Pairs::other_attributes`].
    pub fn other_attributes(self, attributes: impl IntoTable<'a, T>) -> Self {
        Self {
            pairs: self.pairs.other_attributes(attributes),
            ..self
        }
    }

    /// As [`Distances::periodic`](crate::Distances::periodic). The last edge may pass half the box. Each pair
    /// counts once, by its nearest image, unless [every image](Histogram::every_image) does.
    pub fn periodic(self, sides: &[f64]) -> Self {
        Self {
            pairs: self.pairs.periodic(sides),
            ..self
        }
    }

    /// As [`Histogram::periodic`], in a cell of any shape, or with one for each system.
    pub fn cell(self, cell: &Cell) -> Self {
        Self {
            pairs: self.pairs.cell(cell),
            ..self
        }
    }

    /// Counts every image up to the last edge, a point's own too, as a [cutoff](Pairs::cutoff) does. That is what
    /// [g(r)](PairCounts::radial_distribution) needs past half the cell. It is for the Euclidean distance.
    pub fn every_image(self) -> Self {
        Self {
            counts_every_image: true,
            ..self
        }
    }

    /// As [`Pairs::batch`]. The systems' counts are added up.
    pub fn batch(self, batch: &Batch) -> Self {
        Self {
            pairs: self.pairs.batch(batch),
            ..self
        }
    }

    /// As [`Pairs::other_batch`].
    pub fn other_batch(self, batch: &Batch) -> Self {
        Self {
            pairs: self.pairs.other_batch(batch),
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
        self.count(false)?.download()
    }

    /// As [`Histogram::run`], but leaves the counts and the weights where [`Device::upload`] would put a table.
    pub fn run_resident(self) -> Result<ResidentCounts> {
        let resident = self.pairs.device.keeps_results;
        self.count(resident)
    }

    fn count(self, resident: bool) -> Result<ResidentCounts> {
        (self.pairs).together(|pairs| run::count::<T>(Self { pairs, ..self }, resident))
    }
}

impl<T: fmt::Debug> fmt::Debug for Histogram<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = formatter.debug_struct("Histogram");
        fields.field("pairs", &self.pairs).field("bins", &self.bins);
        fields
            .field("metric", &format_args!("{}", self.given.choice))
            .finish()
    }
}
