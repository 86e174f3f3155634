//! The passes of the [spread](super) on a GPU. Only their sums come to the host.

use std::sync::Arc;

use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::jobs::distances::spread::{MergeParts, Parts, Pass, Scale, SumParts, Whiten};

use crate::data::place::{Array, Place};
use crate::runtime::gpu::Gpu;
use crate::runtime::simd::Simd;
use crate::{Result, Table};

/// The sums of each part of each set in turn; or if it `merges`, those of all the parts.
pub(super) fn sum_parts<T: Simd>(
    gpu: &Arc<Gpu>,
    sets: &[(&Table<T>, Parts)],
    (pass, merges): (Pass, bool),
    scales: &[Scale],
) -> Result<Vec<f64>> {
    let (place, width) = (Place::Gpu(gpu), scales.len());
    let (sums, scales) = (pass.sums(width as u32), place.holding(scales.to_vec())?);
    let count: u64 = sets.iter().map(|(_, parts)| parts.count()).sum();
    let all: Array<f64> = place.allocate(count * sums)?;
    let mut partials = all.global();
    for &(table, parts) in sets.iter().filter(|(table, _)| table.rows() > 0) {
        assert_eq!(table.shape(), (parts.rows as usize, width));
        let table = gpu.resident(table)?;
        let arguments = SumParts::<T> {
            table: table.strided(),
            scales: scales.global(),
            partials,
            parts,
            pass,
        };
        // SAFETY: the table has the parts' rows and the scales' columns, as asserted, and there is room for its sums.
        unsafe { gpu.cover(parts.count() * sums, THREADS_IN_A_BLOCK, arguments)? };
        partials = partials.skip(parts.count() * sums);
    }
    if !merges {
        return all.into_vec((count * sums) as usize);
    }
    let arguments = MergeParts {
        partials: all.global(),
        parts: count,
        sums,
        pass,
    };
    assert!(count > 0);
    // SAFETY: there are so many parts, at least one, and each has had its sums stored.
    unsafe { gpu.cover(sums, THREADS_IN_A_BLOCK, arguments)? };
    all.into_vec(sums as usize)
}

/// As [`Whiten`].
pub(super) fn whiten<T: Simd>(
    gpu: &Arc<Gpu>,
    table: &Table<T>,
    matrix: &[f64],
    origin: &[f64],
) -> Result<Table<'static, T>> {
    let (place, shape) = (Place::Gpu(gpu), (table.rows(), origin.len()));
    let (rows, width) = (shape.0 as u64, shape.1 as u64);
    assert!(matrix.len() as u64 == width * width && (rows == 0 || table.shape() == shape));
    let (table, whitened) = (gpu.resident(table)?, place.allocate(rows * width)?);
    let numbers = place.holding([matrix, origin].concat())?;
    let arguments = Whiten::<T> {
        table: table.strided(),
        whitened: whitened.global(),
        matrix: numbers.global(),
        origin: numbers.global().skip(width * width),
        rows,
    };
    let threads = rows.div_ceil(Whiten::<T>::ROWS_IN_A_THREAD) * width;
    // SAFETY: the matrix and the origin have the table's width, as asserted, and `whitened` has its shape.
    unsafe { gpu.cover(threads, THREADS_IN_A_BLOCK, arguments)? };
    Ok(whitened.into_table(shape))
}
