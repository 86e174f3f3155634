//! The `pairs` job: its options, its checks, and the choice of a back end.

use std::ops::ControlFlow;

use tuplewise_gpu::index::Triangle;
use tuplewise_gpu::pairs::{Statistics, Variant};
use tuplewise_gpu::reduction::Summary;
use tuplewise_gpu::tiling::Tiling;

use crate::cpu::simd::Simd;
use crate::device::COST_THAT_REPAYS_A_GPU;
use crate::error::require;
use crate::launch::pairs::Plan;
use crate::progress::Callback;
use crate::reductions::{Outcome, PairReduction};
use crate::{Device, Error, Float, Progress, Result, Table, Term, cpu, launch};

/// Fewer make too few tiles to use much of a card, however wide the points are.
const PAIRS_THAT_FILL_A_GPU: u64 = 500_000;

impl Device {
    /// Starts a reduction over the pairs `i < j` of one set of points.
    pub fn pairs<'a, T: Float>(&'a self, points: impl Into<Table<'a, T>>) -> Pairs<'a, T> {
        Pairs {
            device: self,
            points: points.into(),
            others: None,
            weights: None,
            other_weights: None,
            ddof: 1,
            progress: Box::new(|_| ControlFlow::Continue(())),
        }
    }

    /// Starts a reduction over every pair of a point `i` of `points` and a point `j` of `others`.
    pub fn pairs_between<'a, T: Float>(
        &'a self,
        points: impl Into<Table<'a, T>>,
        others: impl Into<Table<'a, T>>,
    ) -> Pairs<'a, T> {
        Pairs {
            others: Some(others.into()),
            ..self.pairs(points)
        }
    }
}

/// A reduction over pairs of points, from [`Device::pairs`] or [`Device::pairs_between`].
///
/// It computes in the points' type, and carries sums in `f64`. On one back end and kind of
/// processor, the same input gives the same bits, whatever its layout, the number of threads or the
/// memory limit.
///
/// ```
/// use tuplewise::{Device, reductions::Sum, terms::InverseDistance};
///
/// let positions = [[0.0, 0.0, 0.0], [2.0, 0.0, 0.0]];
/// let charges = [1.0, -3.0];
/// let energy = Device::auto().pairs(&positions).weights(&charges).reduce(InverseDistance::new(), Sum)?;
/// assert!((energy + 1.5).abs() < 1e-15);
/// # Ok::<(), tuplewise::Error>(())
/// ```
#[must_use = "nothing is computed until `reduce` is called"]
pub struct Pairs<'a, T> {
    device: &'a Device,
    points: Table<'a, T>,
    others: Option<Table<'a, T>>,
    weights: Option<Table<'a, T>>,
    other_weights: Option<Table<'a, T>>,
    ddof: u64,
    progress: Box<Callback<'a>>,
}

impl<'a, T: Float> Pairs<'a, T> {
    /// Gives each point a weight, such as a mass or a charge. Every pair's term is multiplied by
    /// `w_i w_j` before it is reduced. That is in the points' type, so in `f32` choose units in
    /// which the product is neither tiny nor huge. Between two sets, a set without weights has weights of 1.
    pub fn weights(mut self, weights: impl Into<Table<'a, T>>) -> Self {
        self.weights = Some(weights.into());
        self
    }

    /// As [`Pairs::weights`], for the second set of [`Device::pairs_between`].
    pub fn other_weights(mut self, weights: impl Into<Table<'a, T>>) -> Self {
        self.other_weights = Some(weights.into());
        self
    }

    /// Variances divide by the number of pairs less this. The default is 1.
    pub fn ddof(mut self, ddof: u64) -> Self {
        self.ddof = ddof;
        self
    }

    /// Calls `callback` on this thread: first when the back end is ready and nothing is done, then
    /// several times a second, and last when all is done. If it returns [`ControlFlow::Break`], the
    /// job ends with [`Error::Cancelled`].
    pub fn progress(
        mut self,
        callback: impl FnMut(Progress) -> ControlFlow<()> + Send + 'a,
    ) -> Self {
        self.progress = Box::new(callback);
        self
    }

    /// Applies `term` to every pair, reduces the values in one pass, and waits for the result.
    pub fn reduce<F: Term, R: PairReduction<T>>(self, term: F, reduction: R) -> Result<R::Output> {
        let ddof = self.ddof;
        let (count, summary) = T::summarise_pairs(self, term, reduction.statistics())?;
        Ok(reduction.output(&Outcome {
            count,
            summary,
            ddof,
        }))
    }
}

impl<T> std::fmt::Debug for Pairs<'_, T> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let mut fields = formatter.debug_struct("Pairs");
        fields
            .field("points", &self.points)
            .field("others", &self.others)
            .finish_non_exhaustive()
    }
}

/// The number of pairs, and their statistics.
pub(crate) fn summarise<T: Simd, F: Term>(
    job: Pairs<T>,
    term: F,
    statistics: Statistics,
) -> Result<(u64, Summary)> {
    let Pairs {
        device,
        points,
        others,
        weights,
        other_weights,
        mut progress,
        ..
    } = job;
    require!(
        others.is_some() || other_weights.is_none(),
        "other weights were given, but there is no other set of points"
    );
    if let Some((name, value, [least, most])) =
        term.built_in().and_then(|term| term.bad_parameter::<T>())
    {
        return Err(Error::InvalidInput(format!(
            "{name} is {value:?}, and in {} it must be from {least:e} to {most:e}",
            T::NAME
        )));
    }
    let others = others
        .map(|others| Set::new(others, other_weights, "other weights"))
        .transpose()?;
    let problem = Problem::new(Set::new(points, weights, "weights")?, others, statistics)?;

    let entry = launch::pairs::entry::<T, F>(device, term);
    let suits_gpu = entry.is_ok()
        && problem.count >= PAIRS_THAT_FILL_A_GPU
        && problem.cost(problem.count as f64) >= COST_THAT_REPAYS_A_GPU;
    let summary = match device.gpu_for(problem.tables().filter_map(Table::resident), suits_gpu)? {
        Some(gpu) => {
            Plan::new(device, &problem, entry?)?.run(gpu, &problem, term, &mut progress)?
        }
        None => cpu::pairs::summarise(device, &problem, term, &mut progress)?,
    };
    Ok((problem.count, summary))
}

/// Points, and their weights if they have any.
pub(crate) struct Set<'a, T> {
    pub points: Table<'a, T>,
    pub weights: Option<Table<'a, T>>,
}

impl<'a, T> Set<'a, T> {
    fn new(points: Table<'a, T>, weights: Option<Table<'a, T>>, name: &str) -> Result<Self> {
        if let Some(weights) = &weights {
            let (count, width) = (weights.rows(), weights.width());
            require!(
                width == 1,
                "the {name} must be one column, and have {width}"
            );
            require!(
                count == points.rows(),
                "there are {count} {name} for {} points",
                points.rows()
            );
        }
        Ok(Self { points, weights })
    }

    pub fn tables(&self) -> impl Iterator<Item = &Table<'a, T>> {
        std::iter::once(&self.points).chain(&self.weights)
    }
}

/// A job that has passed its checks.
pub(crate) struct Problem<'a, T> {
    pub rows: Set<'a, T>,
    /// `None` for the pairs `i < j` of `rows`.
    pub others: Option<Set<'a, T>>,
    pub variant: Variant,
    pub count: u64,
}

impl<'a, T> Problem<'a, T> {
    fn new(rows: Set<'a, T>, others: Option<Set<'a, T>>, statistics: Statistics) -> Result<Self> {
        let (n, width) = (rows.points.rows() as u64, rows.points.width());
        let count = match &others {
            None => Triangle::new(n).map(Triangle::len),
            Some(others) => n.checked_mul(others.points.rows() as u64),
        };
        let count =
            count.ok_or_else(|| Error::InvalidInput("there are 2^64 pairs or more".into()))?;

        let common =
            Table::common_width(&rows.points, others.as_ref().map(|others| &others.points))?;
        require!(common != Some(0), "the points have no coordinates");
        require!(
            u32::try_from(width).is_ok(),
            "points have {width} coordinates, and the limit is 2^32 - 1"
        );

        let weighted = std::iter::once(&rows)
            .chain(&others)
            .any(|set| set.weights.is_some());
        let variant = Variant {
            width: width as u32,
            weighted,
            statistics,
        };
        Ok(Self {
            rows,
            others,
            variant,
            count,
        })
    }

    pub fn columns(&self) -> &Set<'a, T> {
        self.others.as_ref().unwrap_or(&self.rows)
    }

    pub fn sets(&self) -> impl Iterator<Item = &Set<'a, T>> {
        std::iter::once(&self.rows).chain(&self.others)
    }

    pub fn tables(&self) -> impl Iterator<Item = &Table<'a, T>> {
        self.sets().flat_map(Set::tables)
    }

    /// The coordinates of a point, and its weight if any set has weights.
    pub fn values_in_a_point(&self) -> usize {
        self.variant.width as usize + usize::from(self.variant.weighted)
    }

    /// Roughly the `f32` instructions that so many pairs take with a simple term.
    pub fn cost(&self, pairs: f64) -> f64 {
        pairs * (2.0 * f64::from(self.variant.width) + 4.0) * (size_of::<T>() / 4) as f64
    }

    /// The tiling with the longest side, from `shortest` to `longest`, that still makes
    /// `enough_tiles`. It depends on the job's shape alone, as the result's bits must.
    pub fn tiling(&self, shortest: u32, longest: u32, enough_tiles: u64) -> Tiling {
        // With no pairs there is no tile, not even the diagonal one of a single point.
        let rows = if self.count == 0 {
            0
        } else {
            self.rows.points.rows() as u64
        };
        let columns = self
            .others
            .as_ref()
            .map(|others| others.points.rows() as u64);
        let with_side = |power: u32| Tiling::new(rows, columns, 1 << power);
        let longer = (shortest.ilog2() + 1..=longest.max(1).ilog2())
            .rev()
            .map(with_side);
        { longer }
            .find(|tiling| tiling.tile_count() >= enough_tiles)
            .unwrap_or(with_side(shortest.ilog2()))
    }
}
