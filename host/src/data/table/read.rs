//! Getting values out of a table, such as one that a job has returned.

use std::mem::ManuallyDrop;

use super::validity::nan_for;
use super::{Bitmap, Storage, Strides, Table, Validity};
use crate::base::error::require;
use crate::base::memory;
use crate::{Backend, Element, Result};

impl<'a, T: Element> Table<'a, T> {
    /// Whose memory it is in.
    pub fn backend(&self) -> Backend {
        self.resident()
            .map_or(Backend::Cpu, |table| table.buffer().backend())
    }

    /// The distance between neighbouring rows and between neighbouring columns, in values. `None` if
    /// it was made from a slice for each row or column.
    pub fn strides(&self) -> Option<(usize, usize)> {
        let strides = match &self.storage {
            Storage::Host(view) => view.strides()?,
            Storage::Gpu(resident) => resident.strides,
        };
        Some((strides.row, strides.column))
    }

    /// Its values row by row, if they lie so in the host's memory, without gaps or missing cells. For
    /// those that lie column by column, [transpose](Table::transposed) it first.
    pub fn as_slice(&self) -> Option<&[T]> {
        match &self.storage {
            Storage::Host(_) if self.bytes() == 0 => Some(&[]),
            Storage::Host(_) if self.first_missing().is_some() => None,
            Storage::Host(view) => {
                let (values, strides) = view.dense()?;
                strides.is_row_major(self.shape()).then_some(values)
            }
            Storage::Gpu(_) => None,
        }
    }

    /// On a GPU, the address of its first value in the primary context, for kernels of your own. The
    /// values are complete, and stay there until the table and its clones are dropped. Only read them.
    /// `None` if a cell is missing.
    pub fn device_address(&self) -> Option<u64> {
        let resident = self.resident().filter(|_| self.first_missing().is_none());
        resident.map(|table| table.buffer().address())
    }

    /// A copy of one row, from wherever it is.
    pub fn row(&self, row: usize) -> Result<Vec<T>> {
        self.check_rows()?;
        let (rows, width) = self.shape();
        require!(row < rows, "there is no row {row} in a table of {rows}");
        let mut bits = memory::allocate(width)?;
        match self.clone().into_bits().storage {
            Storage::Host(view) => {
                view.copy_rows(row..row + 1, &mut bits, Strides::row_major(width))
            }
            Storage::Gpu(resident) => resident.read_row(row, &mut bits)?,
        }
        // SAFETY: they are copies of its cells.
        let mut cells = unsafe { vec_from_bits(bits) };
        for (column, cell) in cells.iter_mut().enumerate() {
            if !Bitmap::of(self.validity.as_ref(), column).has(row) {
                *cell = nan_for(row, column)?;
            }
        }
        Ok(cells)
    }

    /// A copy on the host of the rows with these numbers.
    pub(crate) fn rows_at(&self, rows: &[usize]) -> Result<Table<'static, T>>
    where
        T: bytemuck::Pod,
    {
        let (view, width) = (self.to_host()?, self.width());
        let (mut cells, strides) = (
            memory::allocate(rows.len() * width)?,
            Strides::row_major(width),
        );
        for (&row, cells) in rows.iter().zip(cells.chunks_mut(width.max(1))) {
            view.copy_rows(row..row + 1, cells, strides);
        }
        Ok(super::View::owning(cells, (rows.len(), width), strides).into_table())
    }

    /// Its values row by row, from wherever they are. Those that a job's `run` gave in that order are
    /// not copied.
    pub fn into_vec(self) -> Result<Vec<T>> {
        let Storage::Host(view) = self.download()?.with_nan_for_missing()?.storage else {
            unreachable!("it was just downloaded");
        };
        // A job made its values either in their own type, or as bits.
        view.try_into_vec().or_else(|view| {
            // SAFETY: any bits make an unsigned integer, and those are its cells, or copies of them.
            unsafe { Ok(vec_from_bits(view.reinterpreted::<T::Bits>().into_vec()?)) }
        })
    }

    /// The table in the host's memory: itself if it is there, or else a copy in the same layout.
    pub fn download(self) -> Result<Self> {
        let Storage::Gpu(resident) = &self.storage else {
            return self.check_rows().map(|()| self);
        };
        let mut bits = resident.download()?.into_table();
        bits.validity = self.validity.map(Validity::on_host);
        // SAFETY: they are copies of its cells.
        Ok(unsafe { Self::from_bits(bits) })
    }
}

/// # Safety
/// Each has the bits of a `T`.
pub(super) unsafe fn vec_from_bits<T: Element>(bits: Vec<T::Bits>) -> Vec<T> {
    let mut bits = ManuallyDrop::new(bits);
    // SAFETY: the caller guarantees that each value is a `T`, and the two types have one size and alignment.
    unsafe { Vec::from_raw_parts(bits.as_mut_ptr().cast(), bits.len(), bits.capacity()) }
}
