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
const ROWS_IN_A_CHUNK: usize = 128;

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
        let mut correlations = DMatrix::zeros(width, width);
        for mut chunk in self.chunks() {
            for mut row in chunk.column_iter_mut() {
                row -= &centre.nearest;
                row -= &centre.rest;
                row.component_div_assign(&deviations);
            }
            correlations.gemm(1.0 / (count - 1) as f64, &chunk, &chunk.transpose(), 1.0);
        }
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
        let sums = self.fold((0.0, 0.0, 0.0), |(first, count, sum), _, value| {
            if value.is_finite() {
                if *count == 0.0 {
                    *first = value;
                }
                *count += 1.0;
                *sum += value - *first;
            }
        });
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
        let largest = self.fold(0.0, |largest: &mut f64, column, value| {
            *largest = largest.max(off_centre(column, value).abs());
        });
        let squares = self.fold(0.0, |sum, column, value| {
            *sum += (off_centre(column, value) / largest[column].max(f64::MIN_POSITIVE)).powi(2);
        });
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

    /// Calls `add(state, column, value)` for every cell, with a state for each column.
    fn fold<S: Clone>(&self, start: S, add: impl Fn(&mut S, usize, f64)) -> Vec<S> {
        let mut states = vec![start; self.width];
        for chunk in self.chunks() {
            for row in chunk.as_slice().chunks(self.width) {
                for (column, (state, &value)) in states.iter_mut().zip(row).enumerate() {
                    add(state, column, value);
                }
            }
        }
        states
    }

    fn count(&self) -> usize {
        self.views.iter().map(|view| view.shape().0).sum()
    }

    fn chunks(&self) -> impl Iterator<Item = DMatrix<f64>> {
        self.views.iter().flat_map(|view| {
            let rows = view.shape().0;
            let firsts = (0..rows).step_by(ROWS_IN_A_CHUNK);
            firsts.map(move |first| load(view, first..rows.min(first + ROWS_IN_A_CHUNK)))
        })
    }
}

/// The rows, as the columns of a matrix.
fn load<T: Float>(view: &View<T>, rows: Range<usize>) -> DMatrix<f64> {
    let (count, width) = (rows.len(), view.shape().1);
    let mut values = vec![T::zeroed(); count * width];
    view.copy_rows(rows, &mut values, Strides::row_major(width));
    DMatrix::from_vec(width, count, values.into_iter().map(Into::into).collect())
}
