//! The pairs within a radius on a GPU, a batch of rows at a time. Each batch is sized by what the last one found.

use std::ops::Range;
use std::sync::Arc;

use tuplewise_gpu::jobs::neighbors::filter::{Pool, Sift, Sweep, TILE, Visits};

use super::{PAIRS_FOR_A_CANDIDATE, ROWS_IN_A_TRIAL, RoundedSet, Sets, whole_tiles};
use crate::Result;
use crate::jobs::neighbors::delivery::Block;
use crate::jobs::neighbors::filtered::{Outlet, Search, Shape};
use crate::jobs::neighbors::selection::gpu::{self as selection, Cells};
use crate::jobs::neighbors::unchecked::Unchecked;
use crate::primitives::sort::List;
use crate::runtime::gpu::Gpu;
use crate::runtime::simd::Simd;

/// The candidates of a batch: the least that there is memory for, a first guess, and the most.
const CANDIDATES: (u64, u64, u64) = (1 << 12, 1 << 20, 1 << 25);
/// A batch's rounded rows.
const BYTES_IN_A_BATCH: u64 = 128 << 20;

/// To sort it, measure it, pick it, and download it.
fn bytes_in_a_candidate<T: Simd>() -> u64 {
    32 + 2 * Block::<T>::BYTES_IN_A_PAIR
}

pub(super) fn least_bytes<T: Simd>(shape: Shape) -> u64 {
    RoundedSet::bytes(TILE, shape.width) + CANDIDATES.0 * bytes_in_a_candidate::<T>() + 4096
}

pub(in crate::jobs::neighbors::filtered) fn within<T: Simd>(
    gpu: &Arc<Gpu>,
    (search, mut unchecked): (&Search<T>, Unchecked<T>),
    reach: f32,
    outlet: &mut Outlet<T>,
) -> Result<()> {
    let shape = search.shape;
    let sets = Sets::new(gpu, search)?;
    unchecked.check::<f32>(search.device, &sets.columns.buffer)?;
    let most = (CANDIDATES.0 + search.spare / 2 / bytes_in_a_candidate::<T>()).min(CANDIDATES.2);
    let mut most_rows = sets.rows_in_time();
    if !shape.is_one_set {
        let bytes = BYTES_IN_A_BATCH.min(search.spare / 2);
        most_rows = most_rows.min(whole_tiles(bytes / RoundedSet::bytes_in_a_row(shape.width)));
    }
    let is_large = shape.rows >= 8 * ROWS_IN_A_TRIAL;
    let mut count = if is_large { ROWS_IN_A_TRIAL } else { most_rows };
    let (mut first, mut capacity, mut rows_to_leave) = (0, CANDIDATES.1, 0);
    while first < shape.rows {
        count = count
            .min(most_rows)
            .min((shape.rows - first).next_multiple_of(TILE));
        let rows = first..shape.rows.min(first + count);
        let repaying = outlet.pairs_of(&rows) / u64::from(PAIRS_FOR_A_CANDIDATE) + CANDIDATES.0;
        let limit = repaying.min(most);
        let (pairs, found) = sets.find(rows.clone(), reach, capacity.min(limit), limit)?;
        if found <= pairs.len.into() {
            sets.deliver(
                List::of(pairs.buffer, found as u32),
                rows.len() as u32,
                outlet,
            )?;
            outlet.finish(rows.clone())?;
            // The next should fill half of what there may be.
            count = whole_tiles(u64::from(count) * most / (2 * found + 1));
            let next = u64::from(count.min(most_rows).min(shape.rows - rows.end));
            capacity = (2 * found * next / rows.len() as u64).max(CANDIDATES.1);
            (first, rows_to_leave) = (rows.end, 0);
        } else if found <= limit {
            capacity = found;
        } else if repaying > most && count > TILE {
            count = whole_tiles((count / 4).into());
        } else {
            drop(pairs);
            // Each start of the dense search prepares the columns, so a run of such batches doubles.
            rows_to_leave = count.max(2 * rows_to_leave).min(shape.rows - first);
            outlet.leave(first..first + rows_to_leave)?;
            first += rows_to_leave;
        }
    }
    Ok(())
}

impl<T: Simd> Sets<'_, '_, T> {
    /// A list of this capacity, and the number of these rows' candidates, which it holds if they fit. Past the
    /// `limit` that number may be too low. It waits.
    fn find(
        &self,
        rows: Range<u32>,
        reach: f32,
        capacity: u64,
        limit: u64,
    ) -> Result<(List<u64>, u64)> {
        let (shape, count) = (self.search.shape, rows.len() as u32);
        let (rounded, _memory) = self.batch(rows.clone())?;
        let (pairs, on_gpu) = (
            List::new(self.gpu, capacity as u32)?,
            self.gpu.filled(1, 0_u64)?,
        );
        let first_tile = if shape.is_one_set {
            rows.start / TILE
        } else {
            0
        };
        let sift = Sift {
            rows: rounded,
            columns: self.columns.rounded,
            offsets: self.columns.rounded.lower,
            sweep: Sweep {
                is_triangle: shape.is_one_set,
                ..self.sweep(count, first_tile..shape.columns.div_ceil(TILE))
            },
            sink: Pool {
                lower: rounded.lower,
                rows: count,
                reach,
                count: on_gpu.global(),
                pairs: pairs.global(),
                capacity,
                most: limit,
                first_row: rows.start,
                is_one_set: shape.is_one_set,
            },
        };
        // SAFETY: the rows and the columns are rounded, and the pool was just allocated.
        unsafe { self.sift(sift)? };
        let mut found = [0];
        on_gpu.read(0, &mut found).map(|()| (pairs, found[0]))
    }

    /// Hands over those of the candidates of so many rows that are in range, in order.
    fn deliver(&self, pairs: List<u64>, rows: u32, outlet: &mut Outlet<T>) -> Result<()> {
        if pairs.len == 0 {
            return Ok(());
        }
        let bits = u32::BITS
            + (self.search.sets[0].rows() as u32)
                .next_power_of_two()
                .ilog2();
        let (pairs, _) = pairs.sorted(None, bits)?;
        // SAFETY: they are pairs of this search.
        let distances = unsafe { self.decide(pairs.global(), pairs.len, (rows, Visits::NONE))? };
        let wanted = (outlet.radius, pairs.len as usize);
        selection::below(Cells::Listed(&pairs), &distances, wanted, &mut |block| {
            outlet.take(block)
        })
    }
}
