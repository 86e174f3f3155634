//! Rows of booleans that are packed eight to a byte. A job takes them as a table of words, each in the bits of one float.

use std::sync::Arc;

use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::jobs::distances::bits::{CELLS_IN_A_TEST, FindNonBoolean, PadRows, is_boolean};
use tuplewise_gpu::math::vector::Scalar;

use super::{Distances, Metric};
use crate::base::error::require;
use crate::base::memory::allocate;
use crate::data::resident::Resident;
use crate::data::table::{Strides, View};
use crate::primitives::sort::List;
use crate::runtime::gpu::Gpu;
use crate::runtime::interrupt;
use crate::{Device, Float, IntoTable, Result, Table};

impl Device {
    /// As [`Device::distances`], for rows in which each byte holds eight booleans, as `numpy.packbits` writes them.
    ///
    /// The metric is [`Metric::Hamming`] or a boolean one, and `T` is the type of the distances. Every bit is a
    /// column, any that pad a row too. The bytes are read where they lie if each row is whole, aligned words of
    /// the size of `T`, and are otherwise copied now.
    ///
    /// ```
    /// use tuplewise::{Device, Metric};
    ///
    /// let fingerprints: [[u8; 2]; 2] = [[0b1111_0000, 0], [0b1100_0000, 0b11]];
    /// let device = Device::auto();
    /// let job = device.distances_of_bits::<f32>(&fingerprints, Metric::Hamming)?;
    /// assert_eq!(job.run()?.values(), [4.0 / 16.0]);
    /// # Ok::<(), tuplewise::Error>(())
    /// ```
    pub fn distances_of_bits<'a, T: Float>(
        &'a self,
        points: impl IntoTable<'a, u8>,
        metric: Metric,
    ) -> Result<Distances<'a, T>> {
        job(self, points.into(), None, metric)
    }

    /// As [`Device::distances_between`], for the rows that [`Device::distances_of_bits`] takes.
    pub fn distances_between_bits<'a, T: Float>(
        &'a self,
        points: impl IntoTable<'a, u8>,
        others: impl IntoTable<'a, u8>,
        metric: Metric,
    ) -> Result<Distances<'a, T>> {
        job(self, points.into(), Some(others.into()), metric)
    }
}

fn job<'a, T: Float>(
    device: &'a Device,
    points: Table<'a, u8>,
    others: Option<Table<'a, u8>>,
    metric: Metric,
) -> Result<Distances<'a, T>> {
    metric.kind_for_bits()?;
    let tables = || std::iter::once(&points).chain(&others);
    for table in tables() {
        table.check_rows()?;
        require!(table.validity.is_none(), "packed bits cannot be missing");
    }
    let bytes = points.common_width(others.as_ref())?.unwrap_or(0);
    // So that a count of bits is exact.
    let most: usize = if size_of::<T>() == 4 {
        1 << 24
    } else {
        1 << 31
    };
    require!(
        bytes <= most / 8,
        "a row of {bytes} bytes is too long: f32 counts up to 2^24 bits, and f64 up to 2^31"
    );
    let copied = tables().filter(|table| in_place::<T>(table).is_none());
    let in_a_row = bytes.next_multiple_of(size_of::<T>()) as u64;
    let sizes = copied.map(|table| in_a_row.saturating_mul(table.rows() as u64));
    device.spare_memory(sizes.fold(0, u64::saturating_add))?;

    let words = |table: &Table<'a, u8>| match (in_place(table), table.resident()) {
        (Some(words), _) => Ok(words),
        (None, Some(resident)) => padded_on_gpu(resident.gpu(), resident),
        (None, None) => padded_on_host(table.on_host()),
    };
    Ok(Distances {
        others: others.as_ref().map(words).transpose()?,
        packed_bits: Some(8 * bytes as u32),
        ..device.distances(words(&points)?, metric)
    })
}

/// The same memory as words, if it lies so.
fn in_place<'a, T: Float>(table: &Table<'a, u8>) -> Option<Table<'a, T>> {
    let Some(resident) = table.resident() else {
        return table.on_host().as_words().map(View::into_table);
    };
    resident.as_words::<T>().map(Resident::into_table)
}

fn padded_on_host<'a, T: Float>(bytes: &View<u8>) -> Result<Table<'a, T>> {
    let (rows, width) = (bytes.shape().0, bytes.shape().1.div_ceil(size_of::<T>()));
    let mut words = allocate::<T>(rows.saturating_mul(width))?;
    let strides = Strides::row_major(width * size_of::<T>());
    bytes.copy_rows(0..rows, bytemuck::cast_slice_mut(&mut words), strides);
    Ok(View::owning(words, (rows, width), Strides::row_major(width)).into_table())
}

fn padded_on_gpu<'a, T: Float>(gpu: &Arc<Gpu>, bytes: &Resident) -> Result<Table<'a, T>> {
    let (rows, width) = (bytes.shape.0, bytes.shape.1.div_ceil(size_of::<T>()));
    let words_in_a_row = (width * size_of::<T>() / size_of::<u32>()) as u64;
    let count = rows as u64 * words_in_a_row;
    let words = gpu.allocate::<u32>(count)?;
    let arguments = PadRows {
        bytes: bytes.strided(),
        words: words.global(),
        words_in_a_row,
        count,
    };
    // SAFETY: there are so many words for each of the table's rows.
    unsafe { gpu.cover(count, THREADS_IN_A_BLOCK, arguments)? };
    Ok(Resident::new(words, (rows, width), Strides::row_major(width)).into_table())
}

/// Whether every value is 0 or 1.
pub(super) fn are_booleans<T: Scalar>(table: &Table<T>) -> Result<bool> {
    let Some(resident) = table.resident() else {
        let (view, width) = (table.on_host(), table.width());
        let all_are = |cells: &[T]| cells.iter().fold(true, |all, &it| all & is_boolean(it));
        let (mut row, strides) = (allocate(width)?, Strides::row_major(width));
        return Ok((0..table.rows()).all(|number| {
            interrupt::check();
            view.row(number).map_or_else(
                || {
                    view.copy_rows(number..number + 1, &mut row, strides);
                    all_are(&row)
                },
                all_are,
            )
        }));
    };
    let (gpu, mut found) = (resident.gpu(), [0_u64]);
    let (flag, count) = (
        List::from_slice(gpu, &found)?,
        table.rows() as u64 * table.width() as u64,
    );
    let arguments = FindNonBoolean::<T> {
        cells: resident.cells(),
        count,
        found: flag.global(),
    };
    // SAFETY: a table on a GPU has no gaps.
    unsafe { gpu.cover(count, CELLS_IN_A_TEST, arguments)? };
    flag.buffer.read(0, &mut found)?;
    Ok(found == [0])
}
