//! How the columns vary, for the two metrics that measure in units of that. The passes over the rows run where
//! the job does, in `f64`, and in an order that the tables' shapes alone decide. The host factors the matrix.

mod cpu;
mod gpu;

use nalgebra::{Cholesky, DMatrix, DVector};
use tuplewise_gpu::jobs::distances::spread::{Parts, Pass, Scale};

use crate::base::error::require;
use crate::data::place::Place;
use crate::runtime::simd::Simd;
use crate::{Error, Result, Table};

/// A column is dependent on those before it if they explain all but this share of its variance.
const LEAST_UNEXPLAINED: f64 = 1e-12;
/// Below this share, it is also dependent if the rest could be the rounding of the values.
const MOST_THAT_IS_ROUNDING: f64 = 1e-3;
const ROWS_IN_A_CHUNK: usize = 64;
const ROWS_FOR_A_MEDIAN: usize = 64;
/// The sums that all the parts keep at once, unless one part has more.
const MOST_SUMS: usize = 1 << 19;
const LEAST_ROWS_IN_A_PART: usize = 256;
const MOST_PARTS: usize = 64;

/// The rows of one set, or of two. There are at least two, and they have some columns.
pub(super) struct Sample<'a, T> {
    pub place: Place<'a>,
    /// They lie at the place.
    pub tables: Vec<&'a Table<'a, T>>,
    pub width: usize,
}

impl<T: Simd> Sample<'_, T> {
    /// What `seuclidean` multiplies each column's differences by.
    pub fn factors(&self, variances: Option<&[f64]>) -> Result<Vec<T>> {
        let deviations: Vec<f64> = match variances {
            Some(variances) => variances.iter().map(|variance| variance.sqrt()).collect(),
            None => {
                let mut first_row = self.spaced_rows(self.count())?;
                first_row.truncate(self.width);
                self.deviations(&self.centre(&first_row)?, "seuclidean")?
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
        let medians = self.medians()?;
        let whitening = match inverse_covariance {
            Some(given) => Cholesky::new((given + given.transpose()) / 2.0)
                .ok_or_else(|| {
                    Error::invalid("the inverse covariance is not positive definite".into())
                })?
                .unpack()
                .transpose(),
            None => self.whitening(&self.centre(&medians)?)?,
        };
        let matrix = whitening.as_slice();
        let whiten = |table: &&Table<T>| match self.place {
            Place::Cpu(cpu) => cpu::whiten(cpu, table.on_host(), matrix, &medians),
            Place::Gpu(gpu) => gpu::whiten(gpu, table, matrix, &medians),
        };
        self.tables.iter().map(whiten).collect()
    }

    /// The inverse of the covariance's Cholesky factor. It goes by way of the correlations, in which
    /// the columns' units neither overflow nor hide a dependence.
    fn whitening(&self, centre: &[Scale]) -> Result<DMatrix<f64>> {
        let width = self.width;
        let deviations = DVector::from_vec(self.deviations(centre, "mahalanobis")?);
        // One that varies less would have an infinite factor.
        if let Some(column) = deviations.iter().position(|it| it.recip().is_infinite()) {
            return Err(Error::invalid(format!(
                "column {column} varies too little to standardise in this type: scale it up"
            )));
        }
        let scales = in_units(centre, deviations.iter().map(|it| it.recip()));
        let products = DMatrix::from_vec(width, width, self.reduce(Pass::PRODUCTS, &scales)?);
        // It reads only the lower triangle.
        let correlations = products / (self.count() - 1) as f64;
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
        let anchors = DVector::from_fn(width, |column, _| centre[column].anchor);
        let last_places = (anchors.abs() + deviations).transpose() * epsilon;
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
    fn medians(&self) -> Result<Vec<f64>> {
        let rows = self.spaced_rows(self.count().div_ceil(ROWS_FOR_A_MEDIAN))?;
        let median = |column: usize| {
            let values = rows.chunks(self.width).map(|row| row[column]);
            let mut values: Vec<f64> = values.filter(|value| value.is_finite()).collect();
            values.sort_by(f64::total_cmp);
            values.get(values.len() / 2).copied().unwrap_or(0.0)
        };
        Ok((0..self.width).map(median).collect())
    }

    /// The columns' means, given a value from each. They are exact for a constant column.
    fn centre(&self, anchors: &[f64]) -> Result<Vec<Scale>> {
        let mut centre = Vec::from_iter(anchors.iter().copied().map(from_anchor));
        let sums = self.reduce(Pass::SUM, &centre)?;
        for (scale, sum) in centre.iter_mut().zip(sums) {
            scale.rest = sum / self.count() as f64;
        }
        Ok(centre)
    }

    /// Each column's standard deviation, which divides by one less than the number of rows.
    fn deviations(&self, centre: &[Scale], metric: &str) -> Result<Vec<f64>> {
        // Squares are taken as shares of the largest, so that none overflows.
        let largest = self.reduce(Pass::LARGEST, centre)?;
        let units = largest.iter().map(|size| size.max(f64::MIN_POSITIVE));
        let squares = self.reduce(Pass::SQUARES, &in_units(centre, units))?;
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
        Ok((0..self.width).map(deviation).collect())
    }

    /// A pass over all the rows.
    fn reduce(&self, pass: Pass, scales: &[Scale]) -> Result<Vec<f64>> {
        let sums = pass.sums(self.width as u32) as usize;
        let length = self.count().div_ceil(part_count(self.count(), sums));
        let sets = self.parts(length, length);
        match self.place {
            Place::Gpu(gpu) => gpu::sum_parts(gpu, &sets, (pass, true), scales),
            Place::Cpu(cpu) => {
                let mut totals = vec![0.0; sums];
                for part in cpu::sum_parts(cpu, &sets, pass, scales) {
                    for (total, sum) in totals.iter_mut().zip(part) {
                        *total = pass.merge(*total, sum);
                    }
                }
                Ok(totals)
            }
        }
    }

    /// Each set's first row, and those at every `step` after it. A part of one row has that row as its sum.
    fn spaced_rows(&self, step: usize) -> Result<Vec<f64>> {
        let (sets, scales) = (self.parts(step, 1), vec![from_anchor(0.0); self.width]);
        match self.place {
            Place::Gpu(gpu) => gpu::sum_parts(gpu, &sets, (Pass::SUM, false), &scales),
            Place::Cpu(cpu) => Ok(cpu::sum_parts(cpu, &sets, Pass::SUM, &scales).concat()),
        }
    }

    fn count(&self) -> usize {
        let counts = self.tables.iter().map(|table| table.rows());
        counts.fold(0, usize::saturating_add)
    }

    fn parts(&self, step: usize, length: usize) -> Vec<(&Table<'_, T>, Parts)> {
        let parts = |rows: usize| Parts {
            rows: rows as u64,
            step: step as u64,
            length: length as u64,
        };
        Vec::from_iter(self.tables.iter().map(|&it| (it, parts(it.rows()))))
    }
}

fn from_anchor(anchor: f64) -> Scale {
    Scale {
        anchor,
        rest: 0.0,
        unit: 1.0,
    }
}

fn in_units(centre: &[Scale], units: impl Iterator<Item = f64>) -> Vec<Scale> {
    let each = centre.iter().zip(units);
    each.map(|(&scale, unit)| Scale { unit, ..scale }).collect()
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
