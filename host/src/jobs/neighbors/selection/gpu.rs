//! Picks neighbours from a block of distances on a GPU.

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::jobs::neighbors::selection::{
    Band, CELLS_IN_A_BLOCK, FlagBelow, Gather, Least, LeastOfFew,
};
use tuplewise_gpu::math::vector::Scalar;

use crate::Result;
use crate::data::place::Place;
use crate::jobs::distances::extent::Extent;
use crate::jobs::neighbors::delivery::{Block, Take};
use crate::primitives::sort::{List, Marks};
use crate::runtime::gpu::Buffer;

/// More than the segments' own neighbours take.
pub(crate) const BYTES_A_CELL_FOR_LEAST: u64 = 1;
/// A flag, a place, and a share of the counts.
pub(crate) const BYTES_A_CELL_FOR_BELOW: u64 = 6;
/// Rows are cut into segments until there are this many, which fill a card.
const ENOUGH_BLOCKS: u64 = 2048;
/// The cells in a segment, in all and for each neighbour, that repay its sorts.
const SHORTEST_SEGMENT: (u64, u64) = (8192, 64);
/// Up to this many cells, a row is for one thread and not for a block.
const MOST_CELLS_FOR_A_THREAD: usize = 64;

/// Queues putting the `k` nearest of each of the extent's rows in that row of the whole job's tables. In one set,
/// a row leaves out its own column. The rows may be some of that job's, and then have their `numbers` there; and if so, the
/// columns may too.
///
/// # Safety
/// The tables and any numbers are on the cells' GPU, and have `k` places and a number for each of these rows and columns. Each
/// row has at least `k > 0` candidates, and there are at most 2^31 cells.
pub(crate) unsafe fn least<T: Scalar>(
    extent: &Extent,
    cells: &Buffer,
    (k, is_one_set): (usize, bool),
    [numbers, column_indices]: [Global<u32>; 2],
    (indices, distances): (Global<u64>, Global<T>),
) -> Result<()> {
    let (gpu, k) = (&cells.gpu, k as u64);
    let (first, rows) = (extent.rows.start as u64, extent.rows.len() as u64);
    assert!(extent.bytes::<T>() <= cells.bytes.into());
    let are_short = extent.columns <= MOST_CELLS_FOR_A_THREAD && rows >= ENOUGH_BLOCKS;
    if are_short && !is_one_set && numbers.is_none() {
        let few = LeastOfFew::<T> {
            cells: cells.global(),
            distances: distances.skip(first * k),
            indices: indices.skip(first * k),
            rows,
            columns: extent.columns as u32,
            count: k as u32,
        };
        // SAFETY: the cells and the tables have these rows, each with at least `k` cells.
        return unsafe { gpu.cover(rows, THREADS_IN_A_BLOCK, few) };
    }
    let launch = |least: Least<T>| {
        // SAFETY: the cells and the tables have these rows, and the segments' tables are
        // allocated below. A segment is far longer than `k`.
        unsafe { gpu.cover(rows << least.segment_bits, 1, least) }
    };
    let (numbers, first) = match numbers.is_none() {
        true => (numbers, first),
        false => (numbers.skip(first), 0),
    };
    let whole_rows = Least::<T> {
        cells: cells.global(),
        cell_indices: Global::NONE,
        column_indices,
        spans: Global::NONE,
        numbers,
        distances: distances.skip(first * k),
        indices: indices.skip(first * k),
        first_own: if is_one_set {
            first
        } else {
            Least::<T>::NO_OWN
        },
        columns: extent.columns as u32,
        segment_bits: 0,
        count: k as u32,
    };

    let most_segments = extent.columns as u64 / SHORTEST_SEGMENT.0.max(SHORTEST_SEGMENT.1 * k);
    let segment_bits = most_segments.min(ENOUGH_BLOCKS / rows).max(1).ilog2();
    if segment_bits == 0 {
        launch(whole_rows)
    } else {
        let columns = k << segment_bits;
        let best_indices = gpu.allocate::<u64>(rows * columns)?;
        let best_distances = gpu.allocate::<T>(rows * columns)?;
        launch(Least {
            distances: best_distances.global(),
            indices: best_indices.global(),
            segment_bits,
            ..whole_rows
        })?;
        launch(Least {
            cells: best_distances.global(),
            cell_indices: best_indices.global(),
            columns: columns as u32,
            ..whole_rows
        })
    }
}

/// Which pairs some distances are of.
#[derive(Clone, Copy)]
pub(crate) enum Cells<'a> {
    Of(&'a Extent),
    /// Each is a column, with its row in the high word.
    Listed(&'a List<u64>),
}

/// Gives `take` the pairs whose cells are below the radius, in order, and from one to `most` at a time.
pub(crate) fn below<T: Scalar>(
    pairs: Cells,
    cells: &Buffer,
    (radius, most): (T, usize),
    take: &mut Take<T>,
) -> Result<()> {
    let (count, band, listed) = match pairs {
        Cells::Of(extent) => (extent.len(), super::band(extent), Global::NONE),
        Cells::Listed(list) => (list.len.into(), Band::NONE, list.global()),
    };
    assert!(count <= 1 << 31 && count * size_of::<T>() as u64 <= cells.bytes);
    assert_eq!(usize::BITS, 64, "CUDA has no other hosts");
    let count = count as u32;
    let gpu = &cells.gpu;
    let flags = List::new(gpu, count)?;
    let flag = FlagBelow {
        cells: cells.global(),
        flags: flags.global(),
        radius,
        count,
    };
    // SAFETY: there are so many cells, as asserted, and flags.
    unsafe { gpu.cover(count.into(), CELLS_IN_A_BLOCK, flag)? };
    let marks = Marks::new(flags)?;
    if marks.count == 0 {
        return Ok(());
    }

    let (all_places, total) = (marks.places()?, marks.count as usize);
    for first in (0..total).step_by(most) {
        let block = Block::allocate(Place::Gpu(gpu), most.min(total - first))?;
        let gather = Gather::<T> {
            band,
            listed,
            cells: cells.global(),
            places: all_places.global().skip(first as u64),
            pairs: block.pairs.global().cast(),
            distances: block.distances.global(),
            count: block.count as u32,
        };
        // SAFETY: the places are those of cells, and the block has room for so many.
        unsafe { gpu.cover(block.count as u64, THREADS_IN_A_BLOCK, gather)? };
        take(block)?;
    }
    Ok(())
}
