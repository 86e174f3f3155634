//! How rows are centred and scaled before they are rounded. Any choice is right; a good one leaves few candidates.

use tuplewise_gpu::jobs::neighbors::filter::SLAB;
use tuplewise_gpu::jobs::neighbors::filter::bound::{Bound, GREATEST_SCALE};
use tuplewise_gpu::ops::metric::{MetricKind, Preparation};
use tuplewise_gpu::schedule::elementwise::sampled_row;

use crate::primitives::rows;
use crate::runtime::simd::Simd;
use crate::{Result, Table};

/// Their medians are near enough to the set's to add only a tenth to the squared norms, and outliers do not move them.
const ROWS_IN_A_SAMPLE: u32 = 15;
/// A usual row's largest value becomes about this. A row 4,000 times larger or smaller still fits `f16`.
const USUAL_LARGEST: f64 = 8.0;

pub(super) struct Frame<T> {
    /// These have a value for each axis, and zeros up to whole slabs.
    pub centre: Vec<T>,
    /// Those of the rows, and of the columns.
    pub factors: [Vec<T>; 2],
    /// What the factors multiply a pair's gap by.
    pub scale_of_gaps: f64,
    pub bound: Bound,
}

impl<T: Simd> Frame<T> {
    /// With its samples, and its copy on a GPU.
    pub fn bytes(width: u32) -> u64 {
        let rows = 3 * u64::from(ROWS_IN_A_SAMPLE) + 8;
        rows * u64::from(width.next_multiple_of(SLAB)) * size_of::<T>() as u64
    }

    /// `weights` are the factors of `seuclidean`, or none. It is `None` if the sampled rows are all equal, or so large or small
    /// that their exact distances may leave the type's range.
    pub fn of(
        [rows, columns]: &[Table<T>; 2],
        (preparation, kind): (Preparation, MetricKind),
        weights: &[T],
    ) -> Result<Option<Self>> {
        let (width, is_inner_product) = (columns.width(), kind == MetricKind::INNER_PRODUCT);
        let weight = |axis: usize| weights.get(axis).map_or(1.0, |weight| weight.widen());
        let of_columns = sample(columns, preparation)?;
        let mut centre = vec![T::zeroed(); width.next_multiple_of(SLAB as usize)];
        if !is_inner_product {
            let mut values = Vec::new();
            for (axis, centre) in centre[..width].iter_mut().enumerate() {
                values.clear();
                values.extend(of_columns.iter().map(|row| row[axis].widen()));
                *centre = T::from_f64(median(&mut values).unwrap_or(0.0));
            }
        }
        let scale_for = |sample: &[Vec<T>]| {
            let largest = |row: &Vec<T>| {
                let size = |axis: usize| (row[axis] - centre[axis]).abs().widen() * weight(axis);
                (0..width).map(size).fold(0.0, f64::max)
            };
            let mut sizes = Vec::from_iter(sample.iter().map(largest).filter(|&size| size > 0.0));
            let scale = (USUAL_LARGEST / median(&mut sizes)?).log2().round().exp2();
            (1.0 / GREATEST_SCALE..=GREATEST_SCALE)
                .contains(&scale)
                .then_some(scale)
        };
        // Queries for an inner product may have any size of their own.
        let of_columns = scale_for(&of_columns);
        let of_rows = match is_inner_product {
            true => scale_for(&sample(rows, preparation)?),
            false => of_columns,
        };
        // So that a factor is exact, and a difference cannot overflow before it is weighted.
        let is_moderate = |axis| (1.0 / GREATEST_SCALE..=GREATEST_SCALE).contains(&weight(axis));
        let scales = of_rows
            .zip(of_columns)
            .filter(|_| (0..width).all(is_moderate));
        Ok(scales.map(|(of_rows, of_columns)| Self {
            factors: [of_rows, of_columns].map(|scale| {
                let factor = |axis| {
                    if axis < width {
                        scale * weight(axis)
                    } else {
                        0.0
                    }
                };
                (0..centre.len()).map(factor).map(T::from_f64).collect()
            }),
            centre,
            scale_of_gaps: of_rows * of_columns,
            bound: Bound::new(width as u32, is_inner_product),
        }))
    }
}

/// Some prepared rows from all over the table, less those that are NaN.
fn sample<T: Simd>(table: &Table<T>, preparation: Preparation) -> Result<Vec<Vec<T>>> {
    let (total, width) = (table.rows() as u32, table.width());
    let count = total.min(ROWS_IN_A_SAMPLE);
    let numbers = Vec::from_iter((0..count).map(|part| sampled_row(part, count, total)));
    let cells = rows::take(table, &numbers)?.into_vec()?;
    let prepared = cells.chunks(width).map(|row| {
        let mut prepared = vec![T::zeroed(); width];
        let put = |axis: u32, value| prepared[axis as usize] = value;
        preparation.apply(width as u32, |axis| row[axis as usize], put);
        prepared
    });
    Ok(prepared.filter(|row| !row[0].widen().is_nan()).collect())
}

fn median(values: &mut [f64]) -> Option<f64> {
    let middle = values.len() / 2;
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(middle, f64::total_cmp).1)
}
