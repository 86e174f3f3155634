//! How the columns vary, for the two metrics that measure in units of that. All of it is in `f64`,
//! on the host, in an order that the table's shape alone decides.

use std::ops::Range;

use nalgebra::{Cholesky, DMatrix, DVector};

use crate::base::error::require;
use crate::base::memory;
use crate::data::table::{Strides, View};
use crate::runtime::parallel;
use crate::{Error, Float, Result, Table};

/// A column is dependent on those before it if they explain all but this share of its variance.
const LEAST_UNEXPLAINED: f64 = 1e-12;
/// Below this share, it is also dependent if the rest could be the rounding of the values.
const MOST_THAT_IS_ROUNDING: f64 = 1e-3;
const ROWS_IN_A_CHUNK: usize = 64;
/// The sums that all the parts keep at once, unless one part has more.
const MOST_SUMS: usize = 1 << 19;
const LEAST_ROWS_IN_A_PART: usize = 256;
const MOST_PARTS: usize = 64;

/// The columns' means, in two parts, as one number loses too much where they are far from zero.
struct Centre {
    /// A value from each column.
    anchor: DVector<f64>,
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
            None => {
                let first_row = load(&self.views[0], 0..1).column(0).into();
                self.deviations(&self.centre(first_row), "seuclidean")?
                    .data
                    .into()
            }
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
        // Rounding a whitened row costs in proportion to its distance from here.
        let medians = self.medians();
        let whitening = match inverse_covariance {
            Some(given) => Cholesky::new((given + given.transpose()) / 2.0)
                .ok_or_else(|| {
                    Error::invalid("the inverse covariance is not positive definite".into())
                })?
                .unpack()
                .transpose(),
            None => self.whitening(&self.centre(medians.clone()))?,
        };
        let width = self.width;
        let whiten = |view: &View<T>| {
            let mut values = memory::allocate::<T>(view.shape().0.saturating_mul(width))?;
            parallel::for_each_chunk(&mut values, ROWS_IN_A_CHUNK * width, &|first, output| {
                let first = first / width;
                let chunk = load(view, first..first + output.len() / width);
                // Row by row, so that equal rows stay equal wherever they are.
                for (row, output) in chunk.column_iter().zip(output.chunks_mut(width)) {
                    let whitened = &whitening * (row - &medians);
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
        let deviations = self.deviations(centre, "mahalanobis")?;
        let of_part = |part: &Part<T>| {
            let mut sums = DMatrix::zeros(width, width);
            for mut chunk in part.chunks(ROWS_IN_A_CHUNK) {
                for mut row in chunk.column_iter_mut() {
                    row -= &centre.anchor;
                    row -= &centre.rest;
                    row.component_div_assign(&deviations);
                }
                sums.gemm(1.0 / (count - 1) as f64, &chunk, &chunk.transpose(), 1.0);
            }
            sums
        };
        let parts = self.parts(width * width);
        let sums = parallel::map_below(parts.len(), &|number| of_part(&parts[number]));
        let correlations = sums
            .into_iter()
            .reduce(|total, part| total + part)
            .expect("there are rows");
        let factor = Cholesky::new_with_substitute(correlations, LEAST_UNEXPLAINED / 2.0)
            .expect("the substitute is positive")
            .unpack();
        let mut whitening = DMatrix::from_diagonal(&deviations.map(f64::recip));
        factor.solve_lower_triangular_unchecked_mut(&mut whitening);

        let epsilon = if size_of::<T>() == 4 {
            f32::EPSILON.into()
        } else {
            f64::EPSILON
        };
        let last_places = (centre.anchor.abs() + deviations).transpose() * epsilon;
        for column in 0..width {
            let unexplained = factor[(column, column)].powi(2);
            let could_be_rounding = whitening.row(column).component_mul(&last_places).norm() > 1.0;
            require!(
                unexplained
                    >= if could_be_rounding {
                        MOST_THAT_IS_ROUNDING
                    } else {
                        LEAST_UNEXPLAINED
                    },
                "the covariance is singular: column {column} is a combination of those before it; leave it out"
            );
        }
        Ok(whitening)
    }

    /// Of each column's finite values in some evenly spaced rows. Outliers do not move them.
    fn medians(&self) -> DVector<f64> {
        let spaced = self.views.iter().flat_map(|view| {
            let rows = (0..view.shape().0).step_by(self.count().div_ceil(ROWS_IN_A_CHUNK));
            rows.map(|row| load(view, row..row + 1))
        });
        let rows: Vec<_> = spaced.collect();
        DVector::from_fn(self.width, |column, _| {
            let values = rows.iter().map(|row| row[column]);
            let mut values: Vec<f64> = values.filter(|value| value.is_finite()).collect();
            values.sort_by(f64::total_cmp);
            values.get(values.len() / 2).copied().unwrap_or(0.0)
        })
    }

    /// It is exact for a constant column.
    fn centre(&self, anchor: DVector<f64>) -> Centre {
        let sums = self.reduce(|column, value| value - anchor[column], |a, b| a + b);
        Centre {
            anchor,
            rest: DVector::from_vec(sums) / self.count() as f64,
        }
    }

    /// Each column's standard deviation, which divides by one less than the number of rows.
    fn deviations(&self, centre: &Centre, metric: &str) -> Result<DVector<f64>> {
        let off_centre =
            |column: usize, value: f64| value - centre.anchor[column] - centre.rest[column];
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

    /// For each column, `of_cell(column, value)` of its cells, merged from zero in their order.
    fn reduce(
        &self,
        of_cell: impl Fn(usize, f64) -> f64 + Sync,
        merge: impl Fn(f64, f64) -> f64 + Sync,
    ) -> Vec<f64> {
        let start = || vec![0.0; self.width];
        let of_part = |part: &Part<T>| {
            let mut states = start();
            for chunk in part.chunks(1 + 1024 / self.width) {
                for row in chunk.as_slice().chunks(self.width) {
                    for (column, (state, &value)) in states.iter_mut().zip(row).enumerate() {
                        *state = merge(*state, of_cell(column, value));
                    }
                }
            }
            states
        };
        let parts = self.parts(self.width);
        let parts = parallel::map_below(parts.len(), &|number| of_part(&parts[number]));
        let merge_all = |all: Vec<f64>, part: Vec<f64>| {
            all.into_iter()
                .zip(part)
                .map(|(a, b)| merge(a, b))
                .collect()
        };
        parts.into_iter().fold(start(), merge_all)
    }

    fn count(&self) -> usize {
        self.views
            .iter()
            .map(|view| view.shape().0)
            .fold(0, usize::saturating_add)
    }

    /// For work in which each part keeps so many sums.
    fn parts(&self, sums: usize) -> Vec<Part<'_, T>> {
        let length = self.count().div_ceil(part_count(self.count(), sums));
        let mut parts = Vec::new();
        for view in &self.views {
            let count = view.shape().0;
            let rows = (0..count)
                .step_by(length)
                .map(|first| first..count.min(first.saturating_add(length)));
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
    fn chunks(&self, length: usize) -> impl Iterator<Item = DMatrix<f64>> {
        let firsts = self.rows.clone().step_by(length);
        firsts.map(move |first| load(self.view, first..first + length.min(self.rows.end - first)))
    }
}

/// A second set can add one more.
fn part_count(rows: usize, sums: usize) -> usize {
    (MOST_SUMS / sums.max(1))
        .min(rows / LEAST_ROWS_IN_A_PART)
        .clamp(1, MOST_PARTS)
}

/// The memory that finding the spread of so many rows takes, besides any whitened copy of them.
pub(super) fn bytes(rows: usize, width: usize, whitens: bool) -> u64 {
    let (sums, rows_at_once) = if whitens {
        (width * width, ROWS_IN_A_CHUNK)
    } else {
        (width, 1)
    };
    // Each part has its sums and two copies of some rows, and as much again is kept besides.
    let values = (part_count(rows, sums) + 2) as u64 * (sums + 2 * rows_at_once * width) as u64;
    values * size_of::<f64>() as u64
}

/// The rows, as the columns of a matrix.
fn load<T: Float>(view: &View<T>, rows: Range<usize>) -> DMatrix<f64> {
    let (count, width) = (rows.len(), view.shape().1);
    let mut values = vec![T::zeroed(); count * width];
    view.copy_rows(rows, &mut values, Strides::row_major(width));
    DMatrix::from_vec(width, count, values.into_iter().map(Into::into).collect())
}
