//! A clump's rows have their neighbours in that clump, so the dense search needs no other columns for them.
//!
//! Take one row, the pivot, whose K-th nearest column is at `d`. By the triangle inequality, a row within `r` of the
//! pivot has K columns within `r + d`. So its K nearest, and all that tie with them, are within `2r + d` of the pivot.

use tuplewise_gpu::ops::metric::MetricKind;
use tuplewise_gpu::schedule::elementwise::sampled_row;

use crate::runtime::simd::Simd;

/// The pivot's distances that show how far apart the columns are.
const SAMPLED: u32 = 64;
/// A clump's rows are so many times nearer to the pivot than the furthest tenth of the columns.
const TIGHTNESS: f64 = 8.0;
/// A length errs by at most 2e-5 of itself, and four of them meet in the proof.
const SLACK: f64 = 1.001;
/// Up to this length, no distance has overflowed.
const LONGEST: f64 = (1_u64 << 60) as f64;

/// The distances from one row to every column.
pub(super) struct Pivot<'p, T> {
    to_columns: &'p [T],
    /// Whether a distance is the square of a length, or half of that.
    are_squares: bool,
    /// More than what underflow can change a length by.
    least_length: f64,
    /// The distance within which a row is of the pivot's clump. Any choice is right.
    pub radius: T,
}

impl<'p, T: Simd> Pivot<'p, T> {
    pub fn serves(kind: MetricKind) -> bool {
        kind.sums_squares() || kind == MetricKind::STANDARDISED
    }

    /// For a kind that it [serves](Pivot::serves), and at least one column.
    pub fn new(to_columns: &'p [T], kind: MetricKind, width: u32) -> Self {
        let mut pivot = Self {
            to_columns,
            are_squares: [MetricKind::SQUARED, MetricKind::COSINE].contains(&kind),
            least_length: (f64::from(width) * T::TINY_SQUARE).sqrt(),
            radius: T::zeroed(),
        };
        pivot.radius = pivot.distance(pivot.far() / TIGHTNESS);
        pivot
    }

    fn length(&self, distance: T) -> f64 {
        match self.are_squares {
            true => distance.widen().sqrt(),
            false => distance.widen(),
        }
    }

    fn distance(&self, length: f64) -> T {
        T::from_f64(if self.are_squares {
            length * length
        } else {
            length
        })
    }

    /// The length that about a tenth of the columns are beyond.
    fn far(&self) -> f64 {
        let count = self.to_columns.len() as u32;
        let parts = count.min(SAMPLED);
        let of_part = |part| self.length(self.to_columns[sampled_row(part, parts, count) as usize]);
        let mut lengths = Vec::from_iter((0..parts).map(of_part).filter(|it| !it.is_nan()));
        lengths.sort_by(f64::total_cmp);
        lengths.get(lengths.len() * 9 / 10).map_or(0.0, |far| *far)
    }

    /// The rising numbers of some columns, which have the `k` nearest of any row that is no further from the pivot
    /// than `furthest`. It is `None` if the clump has fewer than `k` columns, or their distances may overflow.
    pub fn columns_for(&self, furthest: T, k: usize) -> Option<Vec<u32>> {
        let radius = self.radius;
        let mut near = Vec::from_iter(self.to_columns.iter().copied().filter(|&it| it <= radius));
        if near.len() < k {
            return None;
        }
        let kth = *near.select_nth_unstable_by_key(k - 1, |it| it.to_word()).1;
        drop(near);
        let reach = (2.0 * self.length(furthest) + self.length(kth)) * SLACK + self.least_length;
        let limit = self.distance(reach);
        let reached = (0..).zip(self.to_columns).filter(|(_, it)| **it <= limit);
        (reach < LONGEST).then(|| reached.map(|(column, _)| column).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// On a line the inequality is tight: the row at 2 is as near to the column at 5 as to that at -1.
    #[test]
    fn a_column_that_ties_at_the_edge_is_kept() {
        let mut lengths = vec![1000.0_f32; 100];
        lengths[..4].copy_from_slice(&[5.1, 5.0, 1.0, f32::NAN]);
        for (kind, power) in [(MetricKind::EUCLIDEAN, 1), (MetricKind::SQUARED, 2)] {
            let distances = Vec::from_iter(lengths.iter().map(|length| length.powi(power)));
            let (pivot, furthest) = (Pivot::new(&distances, kind, 1), 2_f32.powi(power));
            assert_eq!(pivot.columns_for(furthest, 1), Some(vec![1, 2]));
            assert_eq!(pivot.columns_for(furthest, 4), None);
        }
    }
}
