//! Which rows of a table make up each system of a batch.

use std::ops::Range;
use std::sync::Arc;

use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::schedule::traversal::MOST_POINTS;
use tuplewise_gpu::schedule::traversal::systems::{Edge, FindEdges};

use crate::base::error::require;
use crate::base::memory;
use crate::data::place::{Array, Place};
use crate::{Device, Error, IntoTable, Result, Table};

pub(crate) const MOST_SYSTEMS: usize = 1 << 27;
/// Labels that would leave more systems empty are names, such as times, and not numbers.
const MOST_EMPTY_SYSTEMS: usize = 1 << 22;

/// The systems that a table of points is cut into: molecules, crystals, clouds or frames. A job with a batch has no
/// pair across two systems, and takes no more launches for many systems than for few.
///
/// ```
/// use tuplewise::{Batch, Device, reductions::Sum, terms::Distance};
///
/// let (points, batch) = ([0.0, 1.0, 0.0, 2.0, 5.0], Batch::from_sizes([2, 0, 3])?);
/// let sums = Device::auto().pairs(&points).batch(&batch).per_system().reduce(Distance, Sum)?;
/// assert_eq!(sums, [1.0, 0.0, 10.0]);
/// # Ok::<(), tuplewise::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Batch {
    /// Each system's first row, and the row after its last.
    pub(crate) ranges: Arc<Vec<[u32; 2]>>,
    /// The systems that have rows, in the order of those; or none, if the ranges are in order.
    pub(crate) order: Arc<[u32]>,
    pub(crate) points: u32,
    /// The rows of the largest system.
    pub(crate) largest: u32,
    /// Whether there may be empty systems after the last, which labels cannot show.
    pub(crate) is_open_ended: bool,
}

impl Batch {
    /// From each system's number of rows, in the order of the rows.
    pub fn from_sizes(sizes: impl IntoIterator<Item = usize>) -> Result<Self> {
        let sizes = sizes.into_iter();
        let mut ranges = Vec::with_capacity(sizes.size_hint().0.min(MOST_EMPTY_SYSTEMS));
        let (mut end, mut largest) = (0, 0);
        for size in sizes {
            require!(
                size <= (MOST_POINTS - end) as usize && ranges.len() < MOST_SYSTEMS,
                "a batch takes up to {MOST_POINTS} points, in up to {MOST_SYSTEMS} systems"
            );
            ranges.push([end, end + size as u32]);
            (end, largest) = (end + size as u32, largest.max(size as u32));
        }
        Ok(Self {
            ranges: ranges.into(),
            order: [].into(),
            points: end,
            largest,
            is_open_ended: false,
        })
    }

    /// The number of systems.
    pub fn len(&self) -> usize {
        self.ranges.len()
    }

    /// Whether it has no system.
    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    /// A system's rows. One past the last has none.
    pub fn rows(&self, system: usize) -> Range<usize> {
        let [start, end] = *self.ranges.get(system).unwrap_or(&[self.points; 2]);
        start as usize..end as usize
    }

    /// The rows of each system that has any, in the order of the rows.
    pub(crate) fn in_order(&self) -> impl Iterator<Item = Range<usize>> {
        let unordered = if self.order.is_empty() {
            0..self.len()
        } else {
            0..0
        };
        let systems = unordered.chain(self.order.iter().map(|&system| system as usize));
        (systems.map(|system| self.rows(system))).filter(|rows| !rows.is_empty())
    }

    /// From all the edges of so many labels, in any order.
    fn from_edges(edges: &[Edge], points: u32) -> Result<Self> {
        let starts = || edges.iter().filter(|edge| edge.labels[1] != Edge::NONE);
        let most = (points as usize + MOST_EMPTY_SYSTEMS).min(MOST_SYSTEMS);
        let invalid = starts().filter(|edge| edge.labels[1] as usize >= most);
        if let Some(row) = invalid.map(|edge| edge.row).min() {
            return Err(Error::invalid(format!(
                "a batch numbers its systems from 0, and the number in row {row} is negative or past {}",
                most - 1
            )));
        }
        let count = starts().map(|edge| edge.labels[1] as usize + 1).max();
        let mut ranges = memory::allocate::<[u32; 2]>(count.unwrap_or(0))?;
        let (mut is_ordered, mut broken) = (true, None::<u32>);
        for &Edge {
            row,
            labels: [ended, started],
        } in edges
        {
            if let Some([_, end]) = ranges.get_mut(ended as usize)
                && std::mem::replace(end, row) != 0
            {
                broken = Some(broken.map_or(ended, |other| other.min(ended)));
            }
            if let Some([start, _]) = ranges.get_mut(started as usize) {
                *start = row;
            }
            is_ordered &= ended == Edge::NONE || ended < started;
        }
        if let Some(system) = broken {
            return Err(Error::invalid(format!(
                "the rows of system {system} are not adjacent: sort the points by their system"
            )));
        }
        let (mut order, mut last, mut largest) = (Vec::new(), 0, 0);
        for (system, range) in (0..).zip(&mut ranges) {
            if range[1] == 0 {
                *range = [last; 2];
            } else if !is_ordered {
                order.push(system);
            }
            (last, largest) = (range[1], largest.max(range[1] - range[0]));
        }
        order.sort_unstable_by_key(|&system| ranges[system as usize]);
        Ok(Self {
            ranges: ranges.into(),
            order: order.into(),
            points,
            largest,
            is_open_ended: true,
        })
    }
}

impl Device {
    /// The batch in which each row is in the system with this number, as in PyTorch Geometric. A system's rows are
    /// adjacent. A number that no row has is an empty system, and so is any later one that a job has a cell for.
    ///
    /// Labels that are on the GPU stay there.
    pub fn batch<'a>(&self, labels: impl IntoTable<'a, i64>) -> Result<Batch> {
        self.batch_of(labels.into())
    }

    fn batch_of(&self, labels: Table<i64>) -> Result<Batch> {
        let (rows, width) = labels.shape();
        require!(
            rows == 0 || (width == 1 && labels.first_missing().is_none()),
            "a batch is one column, with a number for each row"
        );
        require!(
            rows <= MOST_POINTS as usize,
            "a batch takes up to {MOST_POINTS} points, and there are {rows}"
        );
        let rows = rows as u32;
        let (Some(gpu), Some(resident)) =
            (self.gpu_for(labels.resident(), false)?, labels.resident())
        else {
            let labels = labels.into_vec()?;
            let edge = |row| Edge::at(row, rows, |row| labels[row as usize]);
            return Batch::from_edges(&Vec::from_iter((0..=rows).filter_map(edge)), rows);
        };
        let count = Array::<u32>::Gpu(gpu.filled(1, 0_u32)?);
        let edges = Place::Gpu(gpu).allocate::<Edge>(u64::from(rows) + 1)?;
        let find = FindEdges {
            labels: resident.strided(),
            count: count.global(),
            edges: edges.global(),
            rows,
        };
        // SAFETY: the column has so many rows, the count is zero, and there is room for every edge.
        unsafe { gpu.cover(u64::from(rows) + 1, THREADS_IN_A_BLOCK, find)? };
        Batch::from_edges(&edges.read(0..count.read(0..1)?[0] as usize)?, rows)
    }
}
