//! One pass over each cell of a table on a GPU. Each call waits.

use std::sync::Arc;

use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::kernels::points::{AddScaled, CELLS_IN_A_SURVEY, Survey};
use tuplewise_gpu::vector::Scalar;

use super::sort::List;
use super::{Gpu, Module, Resident, by_type};
use crate::Result;
use crate::cells::Findings;
use crate::table::Strides;

pub(crate) fn survey<T: Scalar>(gpu: &Arc<Gpu>, table: &Resident) -> Result<Findings> {
    let known = &table.buffer().finite_magnitude;
    if let Some(&largest_magnitude) = known.get() {
        return Ok(Findings {
            largest_magnitude,
            first_not_finite: None,
        });
    }
    let (rows, width) = (table.shape.0 as u64, table.shape.1 as u64);
    let mut found = [0, u64::MAX];
    let on_gpu = List::from_slice(gpu, &found)?;
    let survey = Survey::<T> {
        cells: table.global(),
        largest: on_gpu.global(),
        first_not_finite: on_gpu.global().skip(1),
        rows,
        width,
        lies_by_rows: (table.strides.column == 1).into(),
    };
    let name = by_type::<T, _>("survey_f32", "survey_f64");
    // SAFETY: a table on a GPU has no gaps.
    unsafe {
        gpu.cover(
            Module::Points,
            name,
            rows * width,
            CELLS_IN_A_SURVEY,
            survey,
        )?
    };
    on_gpu.buffer.read(0, &mut found)?;
    let largest_magnitude = T::from_word(found[0]).widen();
    if largest_magnitude.is_finite() {
        _ = known.set(largest_magnitude);
    }
    Ok(Findings {
        largest_magnitude,
        first_not_finite: Some(found[1]).filter(|&place| place != u64::MAX),
    })
}

pub(crate) fn add_scaled<T: Scalar>(
    gpu: &Arc<Gpu>,
    base: &Resident,
    factor: T,
    step: &Resident,
) -> Result<Resident> {
    assert_eq!(base.shape, step.shape);
    let (rows, width) = base.shape;
    let count = rows as u64 * width as u64;
    let sums = gpu.allocate::<T>(count)?;
    let strides = |table: &Resident| [table.strides.row as u64, table.strides.column as u64];
    let add = AddScaled {
        base: base.global(),
        step: step.global(),
        sums: sums.global(),
        base_strides: strides(base),
        step_strides: strides(step),
        count,
        width: width as u64,
        factor,
    };
    let name = by_type::<T, _>("add_scaled_f32", "add_scaled_f64");
    // SAFETY: the three tables have one shape.
    unsafe { gpu.cover(Module::Points, name, count, THREADS_IN_A_BLOCK, add)? };
    gpu.wait()?;
    Ok(Resident::new(sums, base.shape, Strides::row_major(width)))
}
