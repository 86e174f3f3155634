//! The distances from a few of a search's rows, its probes, to a sample of its columns.

use tuplewise_gpu::jobs::neighbors::search::{WIDEST_SEARCHED, length};
use tuplewise_gpu::math::periodic;
use tuplewise_gpu::math::vector::Vector;
use tuplewise_gpu::ops::metric::MetricKind;

use super::Pruned;
use crate::base::memory;
use crate::data::table::Strides;
use crate::primitives::elementwise;
use crate::runtime::simd::{Simd, Vectorised};
use crate::{Result, Table};

/// A multiple of every register's lanes.
const PROBES: usize = 32;

impl<T: Simd> Pruned<'_, T> {
    /// For each probe in turn, its distances to so many columns. They are lengths, for `sqeuclidean` too.
    pub(super) fn sample(&self, count: usize) -> Result<Vec<T>> {
        let (sets, mut distances) = (&self.sets, memory::allocate(PROBES * count)?);
        let columns = sets.others.as_ref().unwrap_or(&sets.rows);
        let kind = match self.kind {
            MetricKind::SQUARED => MetricKind::EUCLIDEAN,
            kind => kind,
        };
        let measuring = Measuring {
            probes: &self.spaced_rows(&sets.rows.points, PROBES)?,
            columns: &self.spaced_rows(&columns.points, count)?,
            sides: sets.sides.as_ref().map(|sides| &sides.0[..]),
            metric: (kind, self.power),
            distances: &mut distances,
        };
        T::dispatch(self.device.cpu.instruction_set, measuring);
        Ok(distances)
    }

    /// So many of the table's rows, of which it has enough, wrapped into any box.
    fn spaced_rows(&self, table: &Table<T>, count: usize) -> Result<Vec<T>> {
        // Rows often take turns among some groups, of which a step with a small factor would miss most.
        let is_rough = |step: &usize| [2, 3, 5].iter().all(|&it| !step.is_multiple_of(it));
        let step = (1..=table.rows() / count).rfind(is_rough).unwrap_or(1);
        let (first, width) = ((table.rows() - (count - 1) * step) / 2, table.width());
        let mut cells = match (
            self.device.gpu_for(table.resident(), false)?,
            table.resident(),
        ) {
            (Some(gpu), Some(table)) => elementwise::gpu::rows(gpu, table, (first, step, count))?,
            _ => {
                let mut cells = memory::allocate(count * width)?;
                for (row, cells) in (first..).step_by(step).zip(cells.chunks_mut(width)) {
                    (table.on_host()).copy_rows(row..row + 1, cells, Strides::row_major(width));
                }
                cells
            }
        };
        if let Some(sides) = &self.sets.sides {
            for (cell, &side) in cells.iter_mut().zip(sides.0.iter().cycle()) {
                *cell = periodic::wrapped(*cell, side);
            }
        }
        Ok(cells)
    }
}

struct Measuring<'a, T> {
    probes: &'a [T],
    columns: &'a [T],
    sides: Option<&'a [T]>,
    metric: (MetricKind, T),
    distances: &'a mut [T],
}

impl<T: Simd> Vectorised<T> for Measuring<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<R: Vector<Scalar = T, Register = R>>(self) {
        let (width, count) = (self.probes.len() / PROBES, self.distances.len() / PROBES);
        let groups = self.probes.chunks(R::LANES * width);
        for (probes, distances) in groups.zip(self.distances.chunks_mut(R::LANES * count)) {
            let mut axes = [R::constant(0.0); WIDEST_SEARCHED as usize];
            for (place, &cell) in probes.iter().enumerate() {
                axes[place % width].lanes_mut()[place / width] = cell;
            }
            for (number, column) in self.columns.chunks(width).enumerate() {
                let found = length(
                    self.metric,
                    width as u32,
                    true,
                    #[inline(always)]
                    |axis| {
                        let apart = axes[axis as usize] - R::splat(column[axis as usize]);
                        match self.sides {
                            Some(sides) => periodic::gap(apart, R::splat(sides[axis as usize])),
                            None => apart,
                        }
                    },
                );
                for (lane, &distance) in found.lanes().iter().enumerate() {
                    distances[lane * count + number] = distance;
                }
            }
        }
    }
}
