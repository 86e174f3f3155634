//! How the columns vary, for the two metrics that measure in units of that. All of it is in `f64`,
//! on the host, in an order that the table's shape alone decides.

use std::ops::Range;

use nalgebra::{Cholesky, DMatrix, DVector};
use rayon::prelude::*;

use crate::error::require;
use crate::table::{Strides, View};
use crate::{Error, Float, Result, Table, cpu};

/// A column is dependent on those before it if they explain all but this share of its variance.
const LEAST_UNEXPLAINED: f64 = 1e-12;
const ROWS_IN_A_CHUNK: usize = 64;
const LEAST_ROWS_IN_A_PART: usize = 256;
const MOST_PARTS: usize = 64;

/// The columns' means, in two parts, as one number loses too much where they are far from zero.
struct Centre {
    nearest: DVector<f64>,
    rest: DVector<f64>,
}

/// The rows of one set, or of two, on the host.
pub(super) struct Sample<'a, T> {
    pub views: Vec<View<'a, T>>,
    pub width: usize,
}

impl<T: Float> Sample<'_, T> {
    /// What `seuclidean` multiplies each column's differences by.
    pub fn factors(&self, variances: Option<&[f64]>) -> Result<Vec<T>> {
        let deviations: Vec<f64> = match variances {
            Some(variances) => variances.iter().map(|variance| variance.sqrt()).collect(),
            None => self.deviations(&self.centre(), "seuclidean")?.data.into(),
        };
        let factor = |(column, deviation): (usize, f64)| {
            let factor = T::narrowed(1.0 / deviation);
            require!(
                factor.into() < f64::INFINITY,
                "column {column} varies too little to standardise in this type: scale it up"
            );
            Ok(factor)
        };
        deviations.into_iter().enumerate().map(factor).collect()
    }

    /// Each set, changed so that the Euclidean distances are the Mahalanobis distances.
    pub fn whitened(
        &self,
        inverse_covariance: Option<&DMatrix<f64>>,
    ) -> Result<Vec<Table<'static, T>>> {
        let centre = self.centre();
        let whitening = match inverse_covariance {
            Some(given) => Cholesky::new((given + given.transpose()) / 2.0)
                .ok_or_else(|| {
                    Error::InvalidInput("the inverse covariance is not positive definite".into())
                })?
                .unpack()
                .transpose(),
            None => self.whitening(&centre)?,
        };
        let width = self.width;
        let whiten = |view: &View<T>| {
            let mut values = cpu::allocate::<T>(view.shape().0.saturating_mul(width))?;
            let chunks = values.par_chunks_mut(ROWS_IN_A_CHUNK * width).enumerate();
            chunks.for_each(|(number, output)| {
                let first = number * ROWS_IN_A_CHUNK;
                let chunk = load(view, first..first + output.len() / width);
                // Row by row, so that equal rows stay equal wherever they are.
                for (row, output) in chunk.column_iter().zip(output.chunks_mut(width)) {
                    let whitened = &whitening * (row - &centre.nearest);
                    output
                        .iter_mut()
                        .zip(&whitened)
                        .for_each(|(to, &from)| *to = T::narrowed(from));
                }
            });
            Ok(View::owning(values, view.shape(), Strides::row_major(width)).into_table())
        };
        self.views.iter().map(whiten).collect()
    }

    /// The inverse of the covariance's Cholesky factor. It goes by way of the correlations, in which
    /// the columns' units neither overflow nor hide a dependence.
    fn whitening(&self, centre: &Centre) -> Result<DMatrix<f64>> {
        let (count, width) = (self.count(), self.width);
        require!(
            count > width,
            "the covariance is singular: mahalanobis needs more rows than columns, and there are {count} rows of {width}"
        );
        let deviations = self.deviations(centre, "mahalanobis")?;
        let of_part = |part: &Part<T>| {
            let mut sums = DMatrix::zeros(width, width);
            for mut chunk in part.chunks() {
                for mut row in chunk.column_iter_mut() {
                    row -= &centre.nearest;
                    row -= &centre.rest;
                    row.component_div_assign(&deviations);
                }
                sums.gemm(1.0 / (count - 1) as f64, &chunk, &chunk.transpose(), 1.0);
            }
            sums
        };
        let parts = self.parts(matrices_at_once(width));
        let sums: Vec<DMatrix<f64>> = parts.par_iter().map(of_part).collect();
        let correlations = sums
            .into_iter()
            .reduce(|total, part| total + part)
            .expect("there are rows");
        let factor = Cholesky::new_with_substitute(correlations, LEAST_UNEXPLAINED / 2.0)
            .expect("the substitute is positive")
            .unpack();
        if let Some(column) =
            (0..width).find(|&column| factor[(column, column)].powi(2) < LEAST_UNEXPLAINED)
        {
            return Err(Error::InvalidInput(format!(
                "the covariance is singular: column {column} is a combination of those before it; leave it out"
            )));
        }
        let mut whitening = DMatrix::from_diagonal(&deviations.map(f64::recip));
        factor.solve_lower_triangular_unchecked_mut(&mut whitening);
        Ok(whitening)
    }

    /// The mean of each column's finite values, which is exact if they are all equal.
    fn centre(&self) -> Centre {
        // The first, the count, and the sum of the differences from the first.
        let merge = |(first, count, sum): (f64, f64, f64), other: (f64, f64, f64)| match count {
            0.0 => other,
            _ => (
                first,
                count + other.1,
                sum + other.2 + other.1 * (other.0 - first),
            ),
        };
        let of_cell = |_, value: f64| {
            if value.is_finite() {
                (value, 1.0, 0.0)
            } else {
                (0.0, 0.0, 0.0)
            }
        };
        let sums = self.reduce(of_cell, merge);
        let parts = |column: usize| {
            let (first, count, sum) = sums[column];
            let offset = sum / f64::max(count, 1.0);
            (first + offset, first - (first + offset) + offset)
        };
        Centre {
            nearest: DVector::from_fn(self.width, |column, _| parts(column).0),
            rest: DVector::from_fn(self.width, |column, _| parts(column).1),
        }
    }

    /// Each column's standard deviation, which divides by one less than the number of rows.
    fn deviations(&self, centre: &Centre, metric: &str) -> Result<DVector<f64>> {
        let off_centre =
            |column: usize, value: f64| value - centre.nearest[column] - centre.rest[column];
        // Squares are taken as shares of the largest, so that none overflows.
        let largest = self.reduce(|column, value| off_centre(column, value).abs(), f64::max);
        let share =
            |column, value| off_centre(column, value) / largest[column].max(f64::MIN_POSITIVE);
        let squares = self.reduce(|column, value| share(column, value).powi(2), |a, b| a + b);
        let deviation =
            |column: usize| largest[column] * (squares[column] / (self.count() - 1) as f64).sqrt();
        for column in 0..self.width {
            require!(
                deviation(column).is_finite(),
                "{metric} needs the variance of column {column}, which has a NaN or an infinity"
            );
            require!(
                deviation(column) > 0.0,
                "the covariance is singular: column {column} is constant, and {metric} divides by its variance; leave it out"
            );
        }
        Ok(DVector::from_fn(self.width, |column, _| deviation(column)))
    }

    /// For each column, `of_cell(column, value)` of its cells, merged from the default in their order.
    fn reduce<S: Copy + Default + Send>(
        &self,
        of_cell: impl Fn(usize, f64) -> S + Sync,
        merge: impl Fn(S, S) -> S + Sync,
    ) -> Vec<S> {
        let start = || vec![S::default(); self.width];
        let of_part = |part: &Part<T>| {
            let mut states = start();
            for chunk in part.chunks() {
                for row in chunk.as_slice().chunks(self.width) {
                    for (column, (state, &value)) in states.iter_mut().zip(row).enumerate() {
                        *state = merge(*state, of_cell(column, value));
                    }
                }
            }
            states
        };
        let parts: Vec<_> = self.parts(MOST_PARTS).par_iter().map(of_part).collect();
        let merge_all = |all: Vec<S>, part: Vec<S>| {
            all.into_iter()
                .zip(part)
                .map(|(a, b)| merge(a, b))
                .collect()
        };
        parts.into_iter().fold(start(), merge_all)
    }

    fn count(&self) -> usize {
        self.views.iter().map(|view| view.shape().0).sum()
    }

    /// At most so many, and one more if there are two sets.
    fn parts(&self, most: usize) -> Vec<Part<'_, T>> {
        let length = self.count().div_ceil(most).max(LEAST_ROWS_IN_A_PART);
        let mut parts = Vec::new();
        for view in &self.views {
            let count = view.shape().0;
            let rows = (0..count)
                .step_by(length)
                .map(|first| first..count.min(first + length));
            parts.extend(rows.map(|rows| Part { view, rows }));
        }
        parts
    }
}

/// The rows that one thread sums.
struct Part<'a, T> {
    view: &'a View<'a, T>,
    rows: Range<usize>,
}

impl<T: Float> Part<'_, T> {
    fn chunks(&self) -> impl Iterator<Item = DMatrix<f64>> {
        let firsts = self.rows.clone().step_by(ROWS_IN_A_CHUNK);
        firsts.map(|first| load(self.view, first..self.rows.end.min(first + ROWS_IN_A_CHUNK)))
    }
}

/// The parts that sum a covariance each. More than one have at most 4 MiB in all.
fn matrices_at_once(width: usize) -> usize {
    ((1 << 19) / width / width).clamp(1, MOST_PARTS)
}

/// The memory of the matrices that whitening takes, for so many rows.
pub(super) fn matrix_bytes(count: usize, width: usize) -> u64 {
    let sums = matrices_at_once(width.max(1)).min(count.div_ceil(LEAST_ROWS_IN_A_PART));
    (width as u64)
        .pow(2)
        .saturating_mul((sums as u64 + 2) * size_of::<f64>() as u64)
}

/// The rows, as the columns of a matrix.
fn load<T: Float>(view: &View<T>, rows: Range<usize>) -> DMatrix<f64> {
    let (count, width) = (rows.len(), view.shape().1);
    let mut values = vec![T::zeroed(); count * width];
    view.copy_rows(rows, &mut values, Strides::row_major(width));
    DMatrix::from_vec(width, count, values.into_iter().map(Into::into).collect())
}
