//! The `histogram` job: its options. [`run`] checks them, and picks a back end.

pub(crate) mod axes;
mod bands;
pub(crate) mod bins;
mod counts;
mod cpu;
mod directions;
mod distribution;
mod gpu;
pub(crate) mod kinds;
mod pass;
mod quantity;
mod queue;
pub(crate) mod run;
mod thresholds;
mod totals;
mod weights;

use std::fmt;
use std::ops::ControlFlow;

use crate::jobs::distances::quantity::{Given, given};
use crate::{
    Batch, Cell, Device, DistanceFunction, Float, IntoTable, Metric, Pairs, Progress, Ranks,
    Result, Table,
};
use axes::Request;
pub use bins::Bins;
pub use counts::{PairCounts, ResidentCounts};
pub use quantity::{LineOfSight, Quantity};
use run::Counting;

impl Device {
    /// Starts a count of the pairs `i < j` of one set of points, by their Euclidean distance or by another
    /// [metric](Histogram::metric).
    pub fn histogram<'a, T: Float>(
        &'a self,
        points: impl IntoTable<'a, T>,
        bins: &Bins,
    ) -> Histogram<'a, T> {
        Histogram::new(self.pairs(points), bins)
    }

    /// Starts a count of every pair of a point of `points` and a point of `others`.
    pub fn histogram_between<'a, T: Float>(
        &'a self,
        points: impl IntoTable<'a, T>,
        others: impl IntoTable<'a, T>,
        bins: &Bins,
    ) -> Histogram<'a, T> {
        Histogram::new(self.pairs_between(points, others), bins)
    }
}

/// A count of pairs by their distance, or on several [axes](Histogram::axis) and by [kind](Histogram::kinds), from
/// [`Device::histogram`] or [`Device::histogram_between`].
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
    request: Request,
    given: Given<T, Counting>,
    /// Those of each set.
    kinds: [Option<Table<'a, i64>>; 2],
}

impl<'a, T: Float> Histogram<'a, T> {
    fn new(pairs: Pairs<'a, T>, bins: &Bins) -> Self {
        Self {
            pairs,
            request: Request {
                axes: vec![(None, bins.clone())],
                line_of_sight: None,
                cutoff: None,
                counts_every_image: false,
            },
            given: given::<T, _>(Metric::Euclidean),
            kinds: [None, None],
        }
    }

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
    pub fn metric(mut self, metric: impl DistanceFunction) -> Self {
        (self.given, self.request.axes[0].0) = (given::<T, _>(metric), None);
        self
    }

    /// Makes the first axis count this [`Quantity`], or formula, in place of a metric.
    pub fn quantity(mut self, quantity: impl Into<Quantity>) -> Self {
        self.request.axes[0].0 = Some(quantity.into());
        self
    }

    /// Adds an axis, up to three in all. A pair counts if it is in a bin on each. The last edges of named quantities
    /// prune the job.
    ///
    /// ```
    /// use tuplewise::{Bins, Device, LineOfSight, Quantity};
    ///
    /// let (device, bins) = (Device::auto(), Bins::linear(2, 0.0..=8.0)?);
    /// let points = [[0.0, 0.0, 0.0], [3.0, 4.0, 1.0], [0.0, 0.0, 6.0]];
    /// let job = device.histogram(&points, &bins).quantity(Quantity::RPerp).axis(Quantity::RPar, &bins);
    /// let found = job.line_of_sight(LineOfSight::Z).run()?;
    /// assert_eq!((found.shape(), found.counts), (vec![2, 2], vec![0, 1, 1, 1]));
    /// # Ok::<(), tuplewise::Error>(())
    /// ```
    pub fn axis(mut self, quantity: impl Into<Quantity>, bins: &Bins) -> Self {
        self.request
            .axes
            .push((Some(quantity.into()), bins.clone()));
        self
    }

    /// The default is [`LineOfSight::Z`] in a box or a cell, which can have no other, and otherwise
    /// [`LineOfSight::Midpoint`].
    pub fn line_of_sight(mut self, line: LineOfSight) -> Self {
        self.request.line_of_sight = Some(line);
        self
    }

    /// Counts only the pairs with `r < radius`, which is rounded to the points' type. That prunes a formula or a term
    /// as a [cutoff](Pairs::cutoff) does, but a pair still counts once, by its nearest image.
    pub fn cutoff(mut self, radius: f64) -> Self {
        self.request.cutoff = Some(radius);
        self
    }

    /// Gives each point a kind, by any labels of which up to 1,024 differ. The result then has a histogram for each
    /// [group](PairCounts::groups): each unordered pair of kinds, or between two sets each kind of the first with each of the
    /// second. A set without kinds has the one kind 0.
    ///
    /// ```
    /// use tuplewise::{Bins, Device};
    ///
    /// let (device, bins) = (Device::auto(), Bins::linear(2, 0.0..=3.0)?);
    /// let water = device.histogram(&[-1.0, 0.0, 1.0], &bins).kinds(&[1, 8, 1]).run()?;
    /// assert_eq!(water.groups, [[1, 1], [1, 8], [8, 8]]);
    /// assert_eq!(water.counts, [0, 1, 2, 0, 0, 0]);
    /// # Ok::<(), tuplewise::Error>(())
    /// ```
    pub fn kinds(mut self, labels: impl IntoTable<'a, i64>) -> Self {
        self.kinds[0] = Some(labels.into());
        self
    }

    /// As [`Histogram::kinds`], for the second set of [`Device::histogram_between`].
    pub fn other_kinds(mut self, labels: impl IntoTable<'a, i64>) -> Self {
        self.kinds[1] = Some(labels.into());
        self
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
    pub fn every_image(mut self) -> Self {
        self.request.counts_every_image = true;
        self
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
        fields
            .field("pairs", &self.pairs)
            .field("bins", &self.request.axes[0].1);
        fields
            .field("metric", &format_args!("{}", self.given.choice))
            .field("axes", &self.request.names(&self.given.choice))
            .finish_non_exhaustive()
    }
}
