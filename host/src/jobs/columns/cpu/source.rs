//! Finds the cells of a strip.
//!
//! A tile's runs are taken in the order in which their cells lie, [`LANES`] to a strip. A strip whose
//! cells are neighbours reads them in place, and any other gathers them first.

use std::ops::Range;

use bytemuck::Zeroable;

use super::strip::{LANES, OwnedSteps, Places, STEPS_IN_A_BATCH, Steps};
use crate::jobs::columns::host_table::HostTable;
use crate::runtime::cpu::CACHE_LINE;
use crate::runtime::simd::prefetch;

/// The strips that go down a row-major tile together. They read a page of `f32` at each step.
pub(super) const STRIPS_IN_A_SWEEP: usize = 32;
/// How far a narrow table is fetched ahead of its use.
const BYTES_AHEAD: usize = 4096;

/// Where a strip's runs start.
#[derive(Clone, Copy, Zeroable)]
pub(super) struct Source {
    /// Their rows and columns. Spare lanes repeat the last run.
    pub starts: [[usize; 2]; LANES],
    pub runs: usize,
    are_neighbours: bool,
}

impl Source {
    /// Takes the next runs, and says whether there were any.
    #[inline(always)]
    pub fn take<T>(
        &mut self,
        cells: &HostTable<T>,
        starts: &mut impl Iterator<Item = [usize; 2]>,
    ) -> bool {
        self.runs = 0;
        for (start, next) in self.starts.iter_mut().zip(starts) {
            *start = next;
            self.runs += 1;
        }
        let Some(&last) = self.starts[..self.runs].last() else {
            return false;
        };
        self.starts[self.runs..].fill(last);

        let [first_row, first_column] = self.starts[0];
        let first = cells.address(first_row, first_column);
        // Separate slices may touch by chance, and then not at the next step.
        self.are_neighbours = (cells.row_stride().is_some() || last[0] == first_row)
            && (cells.column_stride().is_some() || last[1] == first_column)
            && (self.starts.iter().zip(0..)).all(|(&[row, column], lane)| {
                cells.address(row, column) == first.wrapping_add(lane)
            });
        true
    }

    /// For steps that are so many rows `apart`.
    #[inline(always)]
    pub fn places(&self, apart: usize) -> Places<'_> {
        Places {
            starts: &self.starts,
            runs: self.runs,
            apart,
            listed: None,
        }
    }

    /// The cells of the steps from `first_step`, which are so many rows `apart`. Those of spare lanes
    /// are whatever `gathered` held.
    ///
    /// # Safety
    /// The table has those steps of every run.
    #[inline(always)]
    pub unsafe fn batch<'a, T: Copy>(
        &self,
        cells: &'a HostTable<T>,
        apart: usize,
        first_step: usize,
        gathered: &'a mut OwnedSteps<T>,
    ) -> Steps<'a, T> {
        if self.are_neighbours {
            let mut batch = [&gathered[0]; STEPS_IN_A_BATCH];
            let [row, column] = self.starts[0];
            let stride = cells.row_stride().unwrap_or(0) * apart;
            let ahead = (STEPS_IN_A_BATCH * stride).max(BYTES_AHEAD / size_of::<T>());
            let addresses: [_; STEPS_IN_A_BATCH] =
                cells.down(row + first_step * apart, column, apart);
            for (cells, &address) in batch.iter_mut().zip(&addresses) {
                for line in (0..size_of::<[T; LANES]>()).step_by(CACHE_LINE) {
                    prefetch(address.wrapping_add(ahead).wrapping_byte_add(line));
                }
                // SAFETY: they are the cells of the strip's runs at a step that they have.
                *cells = unsafe { &*address.cast() };
            }
            batch
        } else {
            for (lane, &[row, column]) in self.starts[..self.runs].iter().enumerate() {
                let addresses: [_; STEPS_IN_A_BATCH] =
                    cells.down(row + first_step * apart, column, apart);
                for (step, &address) in gathered.iter_mut().zip(&addresses) {
                    // SAFETY: the run has this step.
                    step[lane] = unsafe { address.read() };
                }
            }
            gathered.each_ref()
        }
    }
}

/// Each row and column, row by row or column by column.
pub(super) fn in_order(
    rows: Range<usize>,
    columns: Range<usize>,
    by_rows: bool,
) -> impl Iterator<Item = [usize; 2]> {
    let (outer, inner) = if by_rows {
        (rows, columns)
    } else {
        (columns, rows)
    };
    outer.flat_map(move |outer| {
        let place = move |inner| {
            if by_rows {
                [outer, inner]
            } else {
                [inner, outer]
            }
        };
        inner.clone().map(place)
    })
}
