//! One pass over each cell of a table on a GPU. Each call waits.

use std::sync::Arc;

use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::schedule::elementwise::{AddScaled, CELLS_IN_A_SURVEY, Shift, Survey};

use crate::Result;
use crate::data::findings::Findings;
use crate::data::resident::Resident;
use crate::data::table::Strides;
use crate::primitives::sort::List;
use crate::runtime::gpu::Gpu;

/// The blocks that keep enough of a multiprocessor's loads in flight.
const BLOCKS_AT_ONCE: u32 = 8;

/// The table has a cell.
pub(crate) fn survey<T: Scalar>(gpu: &Arc<Gpu>, table: &Resident) -> Result<Findings> {
    let (rows, width) = (table.shape.0 as u64, table.shape.1 as u64);
    let mut found = [0, u64::MAX, u64::MAX];
    let on_gpu = List::from_slice(gpu, &found)?;
    let at_once = gpu.card.multiprocessors * BLOCKS_AT_ONCE * CELLS_IN_A_SURVEY;
    let rounds = (rows * width).div_ceil(at_once.into()) as u32;
    let survey = Survey::<T> {
        cells: table.cells(),
        largest: on_gpu.global(),
        below_least: on_gpu.global().skip(1),
        first_not_finite: on_gpu.global().skip(2),
        rows,
        width,
        lies_by_rows: (table.strides.column == 1).into(),
        rounds,
    };
    // SAFETY: a table on a GPU has no gaps.
    unsafe { gpu.cover(rows * width, rounds * CELLS_IN_A_SURVEY, survey)? };
    on_gpu.buffer.read(0, &mut found)?;
    let first_not_finite = Some(found[2]).filter(|&place| place != u64::MAX);
    Ok(Findings::new::<T>(found[0], found[1], first_not_finite))
}

pub(crate) fn shifted<T: Scalar>(gpu: &Arc<Gpu>, table: &Resident, power: f64) -> Result<Resident> {
    let count = table.shape.0 as u64 * table.shape.1 as u64;
    let shifted = gpu.allocate::<T>(count)?;
    let shift = Shift::<T> {
        cells: table.cells(),
        shifted: shifted.global(),
        count,
        power,
    };
    // SAFETY: a table on a GPU has no gaps, so both have `count` cells.
    unsafe { gpu.cover(count, THREADS_IN_A_BLOCK, shift)? };
    gpu.wait()?;
    Ok(Resident::new(shifted, table.shape, table.strides))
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
        base: base.cells(),
        step: step.cells(),
        sums: sums.global(),
        base_strides: strides(base),
        step_strides: strides(step),
        count,
        width: width as u64,
        factor,
    };
    // SAFETY: the three tables have one shape.
    unsafe { gpu.cover(count, THREADS_IN_A_BLOCK, add)? };
    gpu.wait()?;
    Ok(Resident::new(sums, base.shape, Strides::row_major(width)))
}
