//! Rows to measure, and a check of any matrix of them against the reference.

mod reference;

use fastrand::Rng;
use tuplewise::{Device, DistanceMatrix, Metric, Table};

use crate::{Precision, assert_within};
pub use reference::Reference;

/// Every metric, with Minkowski's in its general form.
pub fn metrics() -> impl Iterator<Item = Metric> {
    Metric::all().map(|metric| match metric {
        Metric::Minkowski(_) => Metric::Minkowski(3.25),
        metric => metric,
    })
}

/// A table that owns its values.
#[derive(Clone, Debug)]
pub struct Rows<T> {
    values: Vec<T>,
    shape: (usize, usize),
}

impl<T: Precision> Rows<T> {
    /// With the nearest values to `cell(row, column)`.
    pub fn from_fn(count: usize, width: usize, mut cell: impl FnMut(usize, usize) -> f64) -> Self {
        Self {
            values: (0..count * width)
                .map(|k| T::nearest(cell(k / width, k % width)))
                .collect(),
            shape: (count, width),
        }
    }

    /// With the nearest values to these.
    pub fn of<const WIDTH: usize>(rows: &[[f64; WIDTH]]) -> Self {
        Self::from_fn(rows.len(), WIDTH, |row, column| rows[row][column])
    }

    /// Values that suit the metric, among which are zeros and repeats.
    pub fn random(metric: Metric, count: usize, width: usize, random: &mut Rng) -> Self {
        Self::from_fn(count, width, |_, column| match (metric, random.u8(..8)) {
            (Metric::Haversine, _) => (random.f64() - 0.5) * [3.1, 12.0][column],
            (_, 0..3) => 0.0,
            (_, 3) => 1.0,
            (Metric::JensenShannon | Metric::BrayCurtis, _) => random.f64(),
            _ => 3.0 * random.f64() - 1.0,
        })
    }

    /// As a job takes it.
    pub fn table(&self) -> Table<'_, T> {
        Table::from_strides(&self.values, self.shape, (self.shape.1, 1)).unwrap()
    }

    /// The condensed distances.
    pub fn distances(&self, device: &Device, metric: Metric) -> Vec<f64> {
        let matrix = device.distances(self.table(), metric).run().unwrap();
        matrix.values().iter().map(|&value| value.into()).collect()
    }

    /// Each row in `f64`.
    pub fn widened(&self) -> Vec<Vec<f64>> {
        let (count, width) = self.shape;
        let row = |row: usize| {
            self.values[row * width..][..width]
                .iter()
                .map(|&value| value.into())
                .collect()
        };
        (0..count).map(row).collect()
    }

    /// Panics unless `matrix` has the distances among these rows, or from them to `others`.
    #[track_caller]
    pub fn check(&self, others: Option<&Self>, metric: Metric, matrix: &DistanceMatrix<T>) {
        let (rows, columns) = (self.widened(), others.unwrap_or(self).widened());
        let both = [rows.clone(), others.map(Self::widened).unwrap_or_default()].concat();
        let reference = Reference::new(metric, &both);
        // These round each row as they prepare it, or have a reference that cancels.
        let floor = match metric {
            Metric::Cosine | Metric::Correlation | Metric::JensenShannon | Metric::Haversine => 0.1,
            Metric::Mahalanobis => 10.0,
            _ => 0.0,
        };
        let tolerance = if size_of::<T>() == 4 { 1e-5 } else { 1e-13 };

        assert_eq!(matrix.width(), columns.len());
        let mut values = matrix.values().iter();
        for i in matrix.row_range() {
            for (j, column) in
                columns
                    .iter()
                    .enumerate()
                    .skip(if matrix.is_condensed() { i + 1 } else { 0 })
            {
                let on_diagonal = others.is_none() && i == j && metric != Metric::InnerProduct;
                let expected = if on_diagonal {
                    0.0
                } else {
                    reference.distance(&rows[i], column)
                };
                let got = (*values.next().expect("a value for each pair")).into();
                // Products of either sign cancel.
                let size = match metric {
                    Metric::InnerProduct => {
                        rows[i].iter().zip(column).map(|(u, v)| (u * v).abs()).sum()
                    }
                    _ => expected + floor,
                };
                assert_within(got, expected, tolerance * size, (metric, self.shape, i, j));
            }
        }
        assert!(values.next().is_none());
    }
}

/// Bits to compare, in which all NaNs are alike.
pub fn bits<T: Precision>(values: &[T]) -> Vec<u64> {
    let wide = values.iter().map(|&value| value.into());
    wide.map(|value: f64| {
        if value.is_nan() {
            u64::MAX
        } else {
            value.to_bits()
        }
    })
    .collect()
}
