//! The `neighbors` job: its options and results. [`problem`] checks them, and [`run`] picks a search.

pub(crate) mod delivery;
mod dense;
mod displace;
mod filtered;
mod gathered;
mod listing;
pub(crate) mod problem;
mod pruned;
mod results;
pub(crate) mod run;
pub(crate) mod selection;
mod systems;
mod unchecked;

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use crate::jobs::distances::quantity::{self, SweptTerm};
use crate::runtime::pipeline::blocks::Refusal;
use crate::{
    Batch, Cell, Device, DistanceFunction, Distances, Error, Float, IntoTable, Metric, Progress,
    Result, Table,
};
use displace::Extras;
use systems::Searches;

impl Device {
    /// Starts a search for each point's neighbours among the other points of its table.
    ///
    /// The metric is a [`Metric`], or any [`Term`](crate::Term) or [`Formula`](crate::Formula),
    /// whose value for `i` and `j` is then the distance from `i` to its neighbour `j`.
    pub fn neighbors<'a, T: Float>(
        &'a self,
        points: impl IntoTable<'a, T>,
        metric: impl DistanceFunction,
    ) -> Neighbors<'a, T> {
        Neighbors::by(self.distances(points, Metric::Euclidean), metric)
    }

    /// Starts a search for the neighbours of every row `i` of `points` among the rows `j` of `others`.
    pub fn neighbors_between<'a, T: Float>(
        &'a self,
        points: impl IntoTable<'a, T>,
        others: impl IntoTable<'a, T>,
        metric: impl DistanceFunction,
    ) -> Neighbors<'a, T> {
        Neighbors::by(
            self.distances_between(points, others, Metric::Euclidean),
            metric,
        )
    }

    /// As [`Device::neighbors`], for the rows that [`Device::distances_of_bits`] takes.
    pub fn neighbors_of_bits<'a, T: Float>(
        &'a self,
        points: impl IntoTable<'a, u8>,
        metric: Metric,
    ) -> Result<Neighbors<'a, T>> {
        self.distances_of_bits(points, metric).map(Neighbors::among)
    }

    /// As [`Device::neighbors_between`], for the rows that [`Device::distances_of_bits`] takes.
    pub fn neighbors_between_bits<'a, T: Float>(
        &'a self,
        points: impl IntoTable<'a, u8>,
        others: impl IntoTable<'a, u8>,
        metric: Metric,
    ) -> Result<Neighbors<'a, T>> {
        self.distances_between_bits(points, others, metric)
            .map(Neighbors::among)
    }
}

/// A search to make, from [`Device::neighbors`] or [`Device::neighbors_between`].
///
/// It is exact, and never holds the matrix of distances. Its distances have the bits of
/// [`Device::distances`], so every device finds the same neighbours. A coordinate that is NaN or
/// infinite is an error.
///
/// ```
/// use tuplewise::{Device, Metric};
///
/// let points = [[0.0, 0.0], [3.0, 4.0], [9.0, 12.0]];
/// let device = Device::auto();
///
/// let nearest = device.neighbors(&points, Metric::Euclidean).nearest(1)?;
/// assert_eq!(nearest.indices.into_vec()?, [1, 0, 1]);
///
/// let close = device.neighbors(&points, Metric::Euclidean).within(12.0)?;
/// assert_eq!((close.pairs, close.distances), (vec![[0, 1], [1, 2]], vec![5.0, 10.0]));
/// # Ok::<(), tuplewise::Error>(())
/// ```
#[must_use = "nothing is computed until `nearest`, `within` or the like is called"]
pub struct Neighbors<'a, T> {
    /// Those that it picks from. This has most of the options.
    pub(crate) distances: Distances<'a, T>,
    /// Their function again, if it is a term.
    term: Option<Arc<dyn SweptTerm<T, Searches>>>,
    is_full: bool,
    extras: Extras,
}

/// Each point's nearest neighbours, from [`Neighbors::nearest`]. Both tables are row-major.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Nearest<T: 'static> {
    /// A row for each point, with the indices of its `k` neighbours. In a batch, a point that has fewer gets `usize::MAX`
    /// for the rest, at an infinite distance.
    pub indices: Table<'static, usize>,
    /// The distance to each of them.
    pub distances: Table<'static, T>,
    /// [If asked for](Neighbors::shifts), a row for each neighbour of each point.
    pub shifts: Option<Table<'static, i32>>,
    /// [If asked for](Neighbors::vectors), the same.
    pub vectors: Option<Table<'static, T>>,
}

/// Pairs that are closer than a radius, from [`Neighbors::within`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Within<T> {
    /// Each `[i, j]`, by `i`, then by `j` and then by shift. In one set `i < j`, unless the list is
    /// [full](Neighbors::full) or the pair is of a point and its own image.
    pub pairs: Vec<[usize; 2]>,
    /// The distance of each.
    pub distances: Vec<T>,
    /// [If asked for](Neighbors::shifts), as many numbers for each pair as a point has.
    pub shifts: Option<Vec<i32>>,
    /// [If asked for](Neighbors::vectors), the same.
    pub vectors: Option<Vec<T>>,
}

/// The same pairs as tables, from [`Neighbors::within_resident`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ResidentWithin<T: 'static> {
    /// A row `[i, j]` for each. It is row-major.
    pub pairs: Table<'static, usize>,
    /// The distance of each, in one column.
    pub distances: Table<'static, T>,
    /// [If asked for](Neighbors::shifts), a row for each.
    pub shifts: Option<Table<'static, i32>>,
    /// [If asked for](Neighbors::vectors), a row for each.
    pub vectors: Option<Table<'static, T>>,
}

impl<T: Float> ResidentWithin<T> {
    /// The pairs in the host's memory.
    pub fn download(self) -> Result<Within<T>> {
        Ok(Within {
            shifts: self.shifts.map(Table::into_vec).transpose()?,
            vectors: self.vectors.map(Table::into_vec).transpose()?,
            ..Within::new(self.pairs.into_vec()?, self.distances.into_vec()?)
        })
    }
}

impl<'a, T: Float> Neighbors<'a, T> {
    /// A search among these distances, which are neither square nor cut to some rows.
    #[doc(hidden)]
    pub fn among(distances: Distances<'a, T>) -> Self {
        Self {
            distances,
            term: None,
            is_full: false,
            extras: Extras::default(),
        }
    }

    fn by(mut distances: Distances<'a, T>, metric: impl DistanceFunction) -> Self {
        let given = quantity::given::<T, _>(metric);
        distances.metric = given.choice;
        Self {
            term: given.term,
            ..Self::among(distances)
        }
    }

    /// As [`Distances::cell`], or with a cell for each system of a batch.
    pub fn cell(self, cell: &Cell) -> Self {
        Self {
            distances: self.distances.cell(cell),
            ..self
        }
    }

    /// As [`Pairs::batch`](crate::Pairs::batch). Indices are rows of the whole table.
    pub fn batch(mut self, batch: &Batch) -> Self {
        self.distances.domain.batch = Some(batch.clone());
        self
    }

    /// As [`Pairs::other_batch`](crate::Pairs::other_batch).
    pub fn other_batch(mut self, batch: &Batch) -> Self {
        self.distances.domain.other_batch = Some(batch.clone());
        self
    }

    /// Makes [`Neighbors::within`] list each pair of one set from both sides: `(i, j, shift)` and `(j, i, -shift)`.
    pub fn full(mut self) -> Self {
        self.is_full = true;
        self
    }

    /// Also gives each pair's shift: the numbers of the cell's vectors that take `j`, as it was given, to the image
    /// that is `i`'s neighbour. Without a cell they are zeros.
    pub fn shifts(mut self) -> Self {
        self.extras.has_shifts = true;
        self
    }

    /// Also gives each pair's vector, `x[j] - x[i] + shift @ cell`.
    pub fn vectors(mut self) -> Self {
        self.extras.has_vectors = true;
        self
    }

    /// As [`Distances::periodic`].
    pub fn periodic(self, sides: &[f64]) -> Self {
        Self {
            distances: self.distances.periodic(sides),
            ..self
        }
    }

    /// As [`Distances::attributes`].
    pub fn attributes(self, attributes: impl IntoTable<'a, T>) -> Self {
        Self {
            distances: self.distances.attributes(attributes),
            ..self
        }
    }

    /// As [`Distances::other_attributes`].
    pub fn other_attributes(self, attributes: impl IntoTable<'a, T>) -> Self {
        Self {
            distances: self.distances.other_attributes(attributes),
            ..self
        }
    }

    /// As [`Distances::variances`].
    pub fn variances(self, variances: &'a [f64]) -> Self {
        Self {
            distances: self.distances.variances(variances),
            ..self
        }
    }

    /// As [`Distances::inverse_covariance`].
    pub fn inverse_covariance(self, matrix: impl IntoTable<'a, f64>) -> Self {
        Self {
            distances: self.distances.inverse_covariance(matrix),
            ..self
        }
    }

    /// As [`Pairs::progress`](crate::Pairs::progress).
    pub fn progress(self, callback: impl FnMut(Progress) -> ControlFlow<()> + Send + 'a) -> Self {
        Self {
            distances: self.distances.progress(callback),
            ..self
        }
    }

    /// The `k` nearest of each point, by distance and then by index, with NaN distances last. In one set
    /// a point is not its own neighbour. `k` is from 1 to 1,024, and without a batch there must be so
    /// many to choose from. In a cell each point counts once, by its nearest image.
    pub fn nearest(self, k: usize) -> Result<Nearest<T>> {
        let nearest = run::nearest::<T>(self, k, false)?;
        Ok(Nearest {
            indices: nearest.indices.download()?,
            distances: nearest.distances.download()?,
            shifts: nearest.shifts.map(Table::download).transpose()?,
            vectors: nearest.vectors.map(Table::download).transpose()?,
        })
    }

    /// As [`Neighbors::nearest`], but leaves the tables where [`Device::upload`] would put them.
    pub fn nearest_resident(self, k: usize) -> Result<Nearest<T>> {
        let device = self.distances.device;
        let nearest = run::nearest::<T>(self, k, device.keeps_results)?;
        // A term without kernels is computed on the CPU.
        if !device.keeps_results
            || nearest.indices.backend() == device.place_of_results(true)?.backend()
        {
            return Ok(nearest);
        }
        Ok(Nearest {
            indices: device.upload(nearest.indices)?,
            distances: device.upload(nearest.distances)?,
            shifts: nearest.shifts.map(|it| device.upload(it)).transpose()?,
            vectors: nearest.vectors.map(|it| device.upload(it)).transpose()?,
        })
    }

    /// Every pair whose distance is below the radius, which is first rounded to the points' type. For a
    /// [`Metric`] it must be above 0, and in a box or a cell every image that near is listed, a point's own too.
    /// For the inner product, a term or a formula it is any number. Those see the nearest image alone, and in one set
    /// only the values for `i < j` are tested, unless the list is full.
    ///
    /// It fails with [`Error::ResultTooLarge`] once the pairs pass half the device's memory limit, or the
    /// system refuses their memory.
    pub fn within(self, radius: f64) -> Result<Within<T>> {
        run::within::<T>(self, radius, false)?.download()
    }

    /// As [`Neighbors::within`], but gives tables, which lie where [`Device::upload`] would put them.
    pub fn within_resident(self, radius: f64) -> Result<ResidentWithin<T>> {
        let resident = self.distances.device.keeps_results;
        run::within::<T>(self, radius, resident)
    }

    /// Gives `take` the pairs of [`Neighbors::within`] in blocks, in order and on this thread. Their size
    /// follows the memory limit, so there may be any number of pairs. An error from `take` ends the job.
    pub fn stream_within<E: From<Error>>(
        self,
        radius: f64,
        mut take: impl FnMut(Within<T>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut refusal = Refusal::new();
        let outcome =
            run::stream_within::<T>(self, radius, &mut |block| refusal.call(|| take(block)));
        refusal.or(outcome)
    }
}

impl<T: fmt::Debug> fmt::Debug for Neighbors<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = formatter.debug_tuple("Neighbors");
        fields.field(&self.distances).finish()
    }
}
