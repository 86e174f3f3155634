//! Metrics in the jobs that do not store them. Their values must be those of `distances`, whose own tests
//! compare it with references.

mod histogram;
mod pairs;
mod spread;

use equipment::Precision;
use equipment::distances::Rows;
use fastrand::Rng;
use tuplewise::{DistanceMatrix, Metric};

/// Each pair that a matrix holds, in order, with its value.
fn cells<T: Precision>(matrix: &DistanceMatrix<T>) -> Vec<((usize, usize), f64)> {
    let of_row = |i: usize| {
        let first = if matrix.is_condensed() { i + 1 } else { 0 };
        let row = (first..).zip(matrix.row(i).unwrap());
        row.map(move |(j, &value)| ((i, j), value.into()))
    };
    matrix.row_range().flat_map(of_row).collect()
}

/// Two sets for a metric in each of three shapes: narrow, wide, and with several runs of axes.
fn samples<T: Precision>(metric: Metric, random: &mut Rng) -> Vec<[Rows<T>; 2]> {
    let shapes: &[_] = match metric {
        Metric::Haversine => &[(261, 35, 2)],
        _ => &[(261, 35, 3), (197, 18, 13), (19, 150, 141)],
    };
    let sets = |&(count, others, width): &(usize, usize, usize)| {
        [count, others].map(|count| Rows::random(metric, count, width, random))
    };
    shapes.iter().map(sets).collect()
}

/// Whether the metric can be found within this set.
fn has_enough_rows<T: Precision>(metric: Metric, rows: &Rows<T>) -> bool {
    metric != Metric::Mahalanobis || rows.table().rows() > rows.table().width()
}
