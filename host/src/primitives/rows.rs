//! Copies of some of a table's rows, which are made where the table is.

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::block::WARPS_IN_A_BLOCK;
use tuplewise_gpu::schedule::elementwise::TakeRows;

use crate::data::resident::Resident;
use crate::data::table::Strides;
use crate::primitives::sort::List;
use crate::runtime::simd::Simd;
use crate::{Result, Table};

/// The rows with these numbers, row by row.
pub(crate) fn take<T: Simd>(table: &Table<T>, numbers: &[u32]) -> Result<Table<'static, T>> {
    assert!(numbers.iter().all(|&row| (row as usize) < table.rows()));
    let Some(resident) = table.resident() else {
        return table.rows_at(&Vec::from_iter(numbers.iter().map(|&row| row as usize)));
    };
    let list = List::<u32>::new(resident.gpu(), numbers.len() as u32)?;
    list.buffer.upload(numbers)?;
    // SAFETY: the numbers are the table's rows, as asserted.
    unsafe { on_gpu(resident, list.global(), list.len) }
}

/// All the rows of a table on a GPU, row by row. There are fewer than 2^32.
pub(crate) fn row_major<T: Simd>(table: &Table<T>) -> Result<Table<'static, T>> {
    let table = table.resident().expect("it is on a GPU");
    // SAFETY: the table has so many rows.
    unsafe { on_gpu(table, Global::NONE, table.shape.0 as u32) }
}

/// # Safety
/// The numbers are so many of the table's rows; or there are none, and the table has so many. Its cells are `T`.
unsafe fn on_gpu<T: Simd>(
    table: &Resident,
    numbers: Global<u32>,
    count: u32,
) -> Result<Table<'static, T>> {
    let (gpu, shape) = (table.gpu(), (count as usize, table.shape.1));
    let taken = gpu.allocate::<T>(u64::from(count) * shape.1 as u64)?;
    let take = TakeRows {
        table: table.strided(),
        numbers,
        taken: taken.global::<T>(),
        count,
    };
    // SAFETY: the caller guarantees the rows, for which there is room.
    unsafe { gpu.cover(count.into(), WARPS_IN_A_BLOCK, take)? };
    Ok(Resident::new(taken, shape, Strides::row_major(shape.1)).into_table())
}
