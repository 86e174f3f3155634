//! A `pairs` job that has passed its checks.

use tuplewise_gpu::index::Triangle;
use tuplewise_gpu::ops::reduce::Statistics;
use tuplewise_gpu::schedule::pairs::Variant;
use tuplewise_gpu::schedule::tiling::Tiling;

use super::Pairs;
use crate::base::error::require;
use crate::primitives::points::{Set, attribute_count};
use crate::{Element, Error, Result, Table};

/// Leaves a 32-bit count of axes room for the attributes and the weight.
const WIDEST: usize = 1 << 31;

/// A job that has passed its checks.
pub(crate) struct Problem<'a, T> {
    pub rows: Set<'a, T>,
    /// `None` for the pairs `i < j` of `rows`.
    pub others: Option<Set<'a, T>>,
    pub variant: Variant,
    pub count: u64,
}

impl<'a, T> Problem<'a, T> {
    #[inline(never)]
    pub fn new(job: &Pairs<'a, T>, statistics: Statistics) -> Result<Self>
    where
        T: Element,
    {
        require!(
            job.others.is_some() || job.other_weights.is_none(),
            "other weights were given, but there is no other set of points"
        );
        let attributes = attribute_count(
            (&job.points, job.attributes.as_ref()),
            (job.others.as_ref(), job.other_attributes.as_ref()),
        )?;
        let rows = Set::new(&job.points, &job.attributes, &job.weights, "weights")?;
        let others = job.others.as_ref().map(|others| {
            Set::new(
                others,
                &job.other_attributes,
                &job.other_weights,
                "other weights",
            )
        });
        let others = others.transpose()?;
        let (n, width) = (rows.points.rows() as u64, rows.points.width());
        let count = match &others {
            None => Triangle::new(n).map(Triangle::len),
            Some(others) => n.checked_mul(others.points.rows() as u64),
        };
        let count = count.ok_or_else(|| Error::invalid("there are 2^64 pairs or more".into()))?;

        let common =
            Table::common_width(&rows.points, others.as_ref().map(|others| &others.points))?;
        require!(common != Some(0), "the points have no coordinates");
        require!(
            width <= WIDEST,
            "points have {width} coordinates, and the limit is 2^31"
        );

        let weighted = std::iter::once(&rows)
            .chain(&others)
            .any(|set| set.weights.is_some());
        let variant = Variant {
            width: width as u32,
            attributes,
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

    pub fn values_in_a_point(&self) -> usize {
        self.variant.values_in_a_point() as usize
    }

    /// Roughly the instructions that so many pairs take with a simple term.
    pub fn instructions(&self, pairs: f64) -> f64 {
        pairs * (2.0 * f64::from(self.variant.width) + 4.0)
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
