//! The distances from a few of a search's rows, its probes, to a sample of its columns.

use tuplewise_gpu::jobs::neighbors::search::WIDEST_SEARCHED;
use tuplewise_gpu::math::curve::MOST_AXES;
use tuplewise_gpu::math::periodic;
use tuplewise_gpu::math::vector::Vector;
use tuplewise_gpu::ops::metric::MetricKind;
use tuplewise_gpu::ops::metric::length;

use super::Pruned;
use crate::base::memory;
use crate::primitives::rows;
use crate::runtime::simd::{Simd, Vectorised};
use crate::{Result, Table};

/// A multiple of every register's lanes.
const PROBES: usize = 32;

impl<T: Simd> Pruned<'_, T> {
    /// For each probe in turn, its distances to so many columns. They are lengths, for `sqeuclidean` too. Also the
    /// [`widest_axes`] of those columns.
    pub(super) fn sample(&self, count: usize) -> Result<(Vec<T>, u32)> {
        let (sets, mut distances) = (&self.sets, memory::allocate(PROBES * count)?);
        let columns = sets.others.as_ref().unwrap_or(&sets.rows);
        let kind = match self.kind {
            MetricKind::SQUARED => MetricKind::EUCLIDEAN,
            kind => kind,
        };
        let columns = self.spaced_rows(&columns.points, count)?;
        let measuring = Measuring {
            probes: &self.spaced_rows(&sets.rows.points, PROBES)?,
            columns: &columns,
            sides: sets.geometry.sides.as_ref().map(|sides| &sides.0[..]),
            metric: (kind, self.power),
            distances: &mut distances,
        };
        T::dispatch(self.device.cpu.instruction_set, measuring);
        Ok((distances, widest_axes(&columns, columns.len() / count)))
    }

    /// So many of the table's rows, of which it has enough, wrapped into any box.
    fn spaced_rows(&self, table: &Table<T>, count: usize) -> Result<Vec<T>> {
        // Rows often take turns among some groups, of which a step with a small factor would miss most.
        let is_rough = |step: &usize| [2, 3, 5].iter().all(|&it| !step.is_multiple_of(it));
        let step = (1..=table.rows() / count).rfind(is_rough).unwrap_or(1);
        let first = (table.rows() - (count - 1) * step) / 2;
        let numbers = Vec::from_iter((0..count).map(|place| (first + place * step) as u32));
        let mut cells = rows::take(table, &numbers)?.into_vec()?;
        if let Some(sides) = &self.sets.geometry.sides {
            for (cell, &side) in cells.iter_mut().zip(sides.0.iter().cycle()) {
                *cell = periodic::wrapped(*cell, side);
            }
        }
        Ok(cells)
    }
}

/// A bit for each of the axes along which one of these rows is usually furthest from the next. Their ranges would say
/// nothing of columns that are all scaled to one range, or that have outliers.
fn widest_axes<T: Simd>(cells: &[T], width: usize) -> u32 {
    let mut spreads = Vec::from_iter((0..width).map(|axis| (axis, 0.0)));
    // Half the sample apart, as neighbours in a sorted table are alike.
    let (first, second) = cells.split_at(cells.len() / width / 2 * width);
    for (one, other) in first.chunks(width).zip(second.chunks(width)) {
        for (axis, spread) in &mut spreads {
            *spread += (one[*axis] - other[*axis]).abs().widen();
        }
    }
    spreads.sort_by(|one, other| f64::total_cmp(&other.1, &one.1));
    spreads[..MOST_AXES].iter().map(|(axis, _)| 1 << axis).sum()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_widest_axes_are_not_those_of_the_longest_range() {
        let mut random = fastrand::Rng::with_seed(1);
        let cell = |place: usize| match (place / 12, place % 12) {
            (0, ..4) => 3.0,
            (_, ..4) => 0.1 * random.f32(),
            _ => random.f32().round(),
        };
        let cells = Vec::from_iter((0..12 * 101).map(cell));
        assert_eq!(widest_axes(&cells, 12), 0b1111_1111_0000);
    }
}
