//! The `distances` job: its options. [`problem`] checks them, and [`run`] picks a back end.

mod bits;
pub(crate) mod cpu;
pub(crate) mod extent;
pub(crate) mod gpu;
mod matrix;
pub(crate) mod measured;
mod metric;
pub(crate) mod own;
pub(crate) mod problem;
pub(crate) mod quantity;
pub(crate) mod run;
mod spread;
mod term;

use std::fmt;
use std::ops::{Bound, ControlFlow, Range, RangeBounds};

use crate::base::progress::Callback;
use crate::base::ranks::even_parts;
use crate::primitives::geometry::Domain;
use crate::runtime::pipeline::blocks::Refusal;
use crate::{Cell, Device, Error, Float, IntoTable, Progress, Result, Table};
pub use matrix::{DistanceMatrix, ResidentDistances};
pub use metric::Metric;
use own::Choice;
pub use own::DistanceFunction;

impl Device {
    /// Starts a job for the distances between the rows `i < j` of one table, in SciPy's condensed order.
    ///
    /// The metric is a [`Metric`], or any [`Term`](crate::Term) or [`Formula`](crate::Formula).
    pub fn distances<'a, T: Float>(
        &'a self,
        points: impl IntoTable<'a, T>,
        metric: impl DistanceFunction,
    ) -> Distances<'a, T> {
        Distances {
            device: self,
            points: points.into(),
            others: None,
            metric: metric.choice::<T>(),
            attributes: None,
            other_attributes: None,
            packed_bits: None,
            is_square: false,
            domain: Domain::default(),
            rows: (Bound::Unbounded, Bound::Unbounded),
            variances: None,
            inverse_covariance: None,
            progress: Box::new(|_| ControlFlow::Continue(())),
        }
    }

    /// Starts a job for the distance from every row `i` of `points` to every row `j` of `others`.
    pub fn distances_between<'a, T: Float>(
        &'a self,
        points: impl IntoTable<'a, T>,
        others: impl IntoTable<'a, T>,
        metric: impl DistanceFunction,
    ) -> Distances<'a, T> {
        Distances {
            others: Some(others.into()),
            ..self.distances(points, metric)
        }
    }
}

/// A matrix of distances to compute, from [`Device::distances`] or [`Device::distances_between`].
///
/// It computes in the rows' type. A distance's bits depend on its two rows alone: not on the device,
/// the shape, the range of rows or the memory limit. [`Metric::SEuclidean`] and
/// [`Metric::Mahalanobis`] also depend on the other rows, by way of the columns' spread.
///
/// ```
/// use tuplewise::{Device, Metric};
///
/// let points = [[0.0, 0.0], [3.0, 4.0], [9.0, 12.0]];
/// let device = Device::auto();
/// let last_row = device.distances(&points, Metric::Euclidean).square().rows(2..).run()?;
/// assert_eq!(last_row.values(), [15.0, 10.0, 0.0]);
/// # Ok::<(), tuplewise::Error>(())
/// ```
#[must_use = "nothing is computed until `run`, `run_resident` or `stream` is called"]
pub struct Distances<'a, T> {
    pub(crate) device: &'a Device,
    pub(crate) points: Table<'a, T>,
    pub(crate) others: Option<Table<'a, T>>,
    pub(crate) metric: Choice<T>,
    attributes: Option<Table<'a, T>>,
    other_attributes: Option<Table<'a, T>>,
    /// The booleans in a row, if the tables hold words of them.
    pub(crate) packed_bits: Option<u32>,
    pub(crate) is_square: bool,
    /// Only a search has a batch.
    pub(crate) domain: Domain,
    rows: (Bound<usize>, Bound<usize>),
    variances: Option<&'a [f64]>,
    inverse_covariance: Option<Table<'a, f64>>,
    pub(crate) progress: Box<Callback<'a>>,
}

impl<'a, T: Float> Distances<'a, T> {
    /// Gives one set's distances as whole rows. By a [`Metric`] the matrix equals its transpose, bit for
    /// bit, and its diagonal is zero, or `-u.u` by [`Metric::InnerProduct`]. A term or a formula is computed for
    /// every cell.
    pub fn square(mut self) -> Self {
        self.is_square = true;
        self
    }

    /// Computes only these rows of the matrix.
    pub fn rows(mut self, rows: impl RangeBounds<usize>) -> Self {
        self.rows = (rows.start_bound().cloned(), rows.end_bound().cloned());
        self
    }

    /// Puts the points in a periodic box, with one side for all axes or one for each. An infinite side
    /// leaves its axis open. Points are wrapped into the box, and each distance is to the nearest image.
    ///
    /// It is for terms, formulas, and the metrics of the Minkowski family: [`Metric::Euclidean`],
    /// [`Metric::SqEuclidean`], [`Metric::CityBlock`], [`Metric::Chebyshev`] and [`Metric::Minkowski`].
    pub fn periodic(self, sides: &[f64]) -> Self {
        self.cell(&Cell::from_sides(sides))
    }

    /// As [`Distances::periodic`], in a cell of any shape. Each metric measures the displacement to the image that is
    /// nearest by the Euclidean distance.
    pub fn cell(mut self, cell: &Cell) -> Self {
        self.domain.cell = Some(cell.clone());
        self
    }

    /// As [`Pairs::attributes`](crate::Pairs::attributes), for a term or a formula.
    pub fn attributes(mut self, attributes: impl IntoTable<'a, T>) -> Self {
        self.attributes = Some(attributes.into());
        self
    }

    /// As [`Pairs::other_attributes`](crate::Pairs::other_attributes).
    pub fn other_attributes(mut self, attributes: impl IntoTable<'a, T>) -> Self {
        self.other_attributes = Some(attributes.into());
        self
    }

    /// Gives [`Metric::SEuclidean`] a variance for each column. The default is that of all the rows,
    /// of both sets if there are two, divided by one less than their number.
    pub fn variances(mut self, variances: &'a [f64]) -> Self {
        self.variances = Some(variances);
        self
    }

    /// Gives [`Metric::Mahalanobis`] its matrix, which must be positive definite. The default comes
    /// from the same rows as that of [`Distances::variances`].
    pub fn inverse_covariance(mut self, matrix: impl IntoTable<'a, f64>) -> Self {
        self.inverse_covariance = Some(matrix.into());
        self
    }

    /// As [`Pairs::progress`](crate::Pairs::progress).
    pub fn progress(
        mut self,
        callback: impl FnMut(Progress) -> ControlFlow<()> + Send + 'a,
    ) -> Self {
        self.progress = Box::new(callback);
        self
    }

    /// The number of values that it would give, or an error if its shapes and options do not go together.
    /// It computes nothing, so it cannot tell that a covariance is singular.
    pub fn value_count(&self) -> Result<u64> {
        Ok(run::extent::<T>(self)?.len())
    }

    /// Cuts its rows into so many consecutive ranges, for [`Distances::rows`], with about equal numbers of
    /// values: one for each rank, GPU or batch job. Some are empty if there are few rows.
    pub fn split(&self, parts: usize) -> Result<Vec<Range<usize>>> {
        let extent = run::extent::<T>(self)?;
        let values = even_parts(&(0..extent.len()), parts)?;
        let row_at = |value| extent.last_start_within(value);
        let mut rows = Vec::from_iter(
            values
                .iter()
                .map(|part| row_at(part.start)..row_at(part.end)),
        );
        // Rows without values would otherwise belong to no part.
        rows[0].start = extent.rows.start;
        Ok(rows)
    }

    /// Computes the distances into the host's memory. If the system refuses that memory, or they pass
    /// the device's memory limit, it fails at once with [`Error::ResultTooLarge`].
    pub fn run(self) -> Result<DistanceMatrix<'static, T>> {
        run::whole::<T>(self, false)?.download()
    }

    /// As [`Distances::run`], but leaves them where [`Device::upload`] would put a table.
    pub fn run_resident(self) -> Result<ResidentDistances<T>> {
        let resident = self.device.keeps_results;
        run::whole::<T>(self, resident)
    }

    /// Gives `take` the matrix in blocks of rows, in order and on this thread, and computes each
    /// while it has the last. The blocks' size follows the memory limit, so the matrix may have any
    /// size. An error from `take` ends the job.
    ///
    /// ```
    /// use tuplewise::{Device, Metric};
    ///
    /// let points: Vec<f64> = (0..1000).map(f64::from).collect();
    /// let mut close = 0;
    /// let device = Device::auto().with_memory_limit(1 << 20);
    /// device.distances(&points, Metric::Euclidean).stream(|block| {
    ///     close += block.values().iter().filter(|&&distance| distance < 1.5).count();
    ///     Ok::<(), tuplewise::Error>(())
    /// })?;
    /// assert_eq!(close, 999);
    /// # Ok::<(), tuplewise::Error>(())
    /// ```
    pub fn stream<E: From<Error>>(
        self,
        mut take: impl FnMut(DistanceMatrix<'_, T>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut refusal = Refusal::new();
        let outcome = run::stream::<T>(self, &mut |block| refusal.call(|| take(block)));
        refusal.or(outcome)
    }
}

impl<T: fmt::Debug> fmt::Debug for Distances<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = formatter.debug_struct("Distances");
        fields
            .field("points", &self.points)
            .field("others", &self.others);
        fields
            .field("metric", &format_args!("{}", self.metric))
            .finish_non_exhaustive()
    }
}
