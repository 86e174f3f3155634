//! A `neighbors` job that has passed its checks.

use tuplewise_gpu::jobs::neighbors::search::WIDEST_SEARCHED;
use tuplewise_gpu::ops::metric::MetricKind;
use tuplewise_gpu::ops::reduce::Statistics;
use tuplewise_gpu::schedule::pairs;

use super::Neighbors;
use super::unchecked::Unchecked;
use crate::Metric::{Correlation, Cosine, Euclidean, InnerProduct, SqEuclidean};
use crate::base::error::require;
use crate::data::resident::Resident;
use crate::jobs::distances;
use crate::primitives::geometry::Geometry;
use crate::primitives::points::Set;
use crate::runtime::simd::Simd;
use crate::{Device, Error, Result, Table};

/// So that an index, and a place in a row of distances, have 31 bits.
const MOST_POINTS: usize = 2_000_000_000;
/// The candidates for so many fit a GPU block's shared memory.
const MOST_NEIGHBORS: usize = 1024;
const FEW_ROWS: usize = 1024;

pub(crate) struct Problem<'a, T> {
    pub device: &'a Device,
    pub points: Table<'a, T>,
    /// `None` within one set.
    pub others: Option<Table<'a, T>>,
    /// Whether it measures by a term or a formula, whose values need not be lengths.
    has_a_function: bool,
    /// Whether the tables hold words of bits, which are no coordinates.
    pub are_bits: bool,
    /// Whether the metric is of the Minkowski family. Others may share its kind, but prepare their rows.
    pub is_minkowski: bool,
    /// Whether a coordinate that is not finite makes each of its row's distances so, and nothing else reads it first.
    shows_what_is_not_finite: bool,
    pub kind: MetricKind,
    /// Minkowski's `p`.
    pub power: T,
    pub geometry: Geometry<T>,
    /// Whether a function may read where a point lies.
    pub reads_coordinates: bool,
    /// Those of the points, and of the others.
    pub attributes: [Option<Table<'a, T>>; 2],
}

impl<'a, T: Simd> Problem<'a, T> {
    /// Checks a job, without reading its tables.
    pub fn new(job: &Neighbors<'a, T>) -> Result<Self> {
        let checked = distances::problem::Problem::new(&job.distances)?;
        for count in checked.tables().map(Table::rows) {
            require!(
                count <= MOST_POINTS,
                "a search takes up to {MOST_POINTS} points in a set, and there are {count}"
            );
        }
        let has_a_function = checked.function.is_some();
        Ok(Self {
            device: job.distances.device,
            reads_coordinates: checked.reads_coordinates(),
            attributes: checked.attributes,
            points: checked.points,
            others: checked.others,
            has_a_function,
            are_bits: job.distances.packed_bits.is_some(),
            is_minkowski: !has_a_function && job.distances.metric.metric().is_minkowski(),
            shows_what_is_not_finite: !has_a_function
                && !checked.variant.is_periodic
                && checked.geometry.batches.is_none()
                && matches!(
                    job.distances.metric.metric(),
                    Euclidean | SqEuclidean | Cosine | Correlation | InnerProduct
                ),
            kind: checked.variant.kind,
            power: checked.power,
            geometry: checked.geometry,
        })
    }

    pub fn check_count(&self, k: usize) -> Result<()> {
        require!(
            (1..=MOST_NEIGHBORS).contains(&k),
            "the number of neighbours must be from 1 to {MOST_NEIGHBORS}, and is {k}"
        );
        let (candidates, which) = match &self.others {
            Some(others) => (others.rows(), "the second set has"),
            None => (
                self.points.rows().saturating_sub(1),
                "besides a point itself the set has",
            ),
        };
        require!(
            k <= candidates || self.geometry.batches.is_some(),
            "the number of neighbours is {k}, and {which} only {candidates} to choose from"
        );
        Ok(())
    }

    /// The radius in the points' type.
    pub fn checked_radius(&self, radius: f64) -> Result<T> {
        if self.has_a_function || self.kind == MetricKind::INNER_PRODUCT {
            require!(!radius.is_nan(), "the radius must be a number, and is NaN");
            let rounded = T::from_f64(radius).widen();
            if (rounded == 0.0, rounded.is_finite()) != (radius == 0.0, radius.is_finite()) {
                let reason = format!("the radius {radius:e}");
                return Err(Error::OutOfRange { reason });
            }
            return Ok(T::from_f64(radius));
        }
        require!(
            T::from_f64(radius) > T::zeroed(),
            "the radius must be above 0 in {}, and is {radius:?}",
            T::NAME
        );
        let mut geometry = self.geometry.clone();
        geometry.take_lattice();
        match &geometry.sides {
            Some(sides) if self.kind == MetricKind::SQUARED => {
                sides.check_reach("the root of sqeuclidean's radius", radius.sqrt())?;
            }
            Some(sides) => sides.check_reach("the radius", radius)?,
            None => {}
        }
        Ok(T::from_f64(radius))
    }

    /// Whether a list within this radius could have a pair by an image that is not its nearest in a box.
    pub fn needs_images(&self, radius: T) -> bool {
        let reach = match self.kind {
            MetricKind::SQUARED => radius.widen().sqrt(),
            _ => radius.widen(),
        };
        let Geometry { sides, vectors, .. } = &self.geometry;
        self.is_minkowski
            && (vectors.is_some() || sides.as_ref().is_some_and(|it| it.has_rivals_within(reach)))
    }

    /// Its points alone.
    pub fn sets(&self) -> (Set<'a, T>, Option<Set<'a, T>>) {
        let set = |points: &Table<'a, T>| Set {
            points: points.clone(),
            attributes: None,
            weights: None,
        };
        (set(&self.points), self.others.as_ref().map(set))
    }

    /// For a job that has no weights, and keeps no statistics.
    pub fn variant(set: &Set<T>) -> pairs::Variant {
        pairs::Variant {
            width: u32::try_from(set.points.width()).unwrap_or(u32::MAX),
            attributes: set.attributes.as_ref().map_or(0, |it| it.width() as u32),
            weighted: false,
            statistics: Statistics::NONE,
        }
    }

    /// Reads the tables, but for any that the search is to check itself.
    pub(super) fn check_coordinates(&self) -> Result<Unchecked<'a, T>> {
        let check = |table, what| self.device.check_finite(table, what);
        match &self.others {
            _ if self.are_bits => {}
            None => check(&self.points, "points")?,
            Some(others) => {
                check(&self.points, "points of the first set")?;
                // What is found out about any other table on a GPU is kept for the next job.
                let is_lent = others.resident().is_some_and(Resident::is_lent);
                if is_lent && self.shows_what_is_not_finite && self.has_few_wide_rows() {
                    return Ok(Unchecked(Some(others.clone())));
                }
                check(others, "points of the second set")?;
            }
        }
        Ok(Unchecked(None))
    }

    /// Too wide to be pruned, and so few that reading the second set is much of the search.
    fn has_few_wide_rows(&self) -> bool {
        let (rows, width) = self.points.shape();
        (1..=FEW_ROWS).contains(&rows) && width > WIDEST_SEARCHED as usize
    }
}
