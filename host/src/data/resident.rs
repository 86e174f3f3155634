//! Tables in a GPU's memory.

use std::sync::{Arc, OnceLock};

use bytemuck::Pod;
use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::strided::Strided;

use super::findings::Findings;
use super::table::{Storage, Strides, View};
use crate::base::memory::allocate;
use crate::runtime::gpu::{Buffer, Gpu};
use crate::{Result, Table};

/// A table with gaps is gathered on the host in pieces of about this size, which stay in its cache.
const STAGING_BYTES: usize = 1 << 20;

/// A table's cells, row by row or column by column without gaps.
#[derive(Clone)]
pub(crate) struct Resident {
    pub(super) buffer: Arc<Buffer>,
    pub shape: (usize, usize),
    pub strides: Strides,
    /// Known once a survey has found every cell finite. The cells never change.
    pub findings: Arc<OnceLock<Findings>>,
    pub(super) loan: Option<Loan>,
}

/// Each job holds a clone of its table. With this in it, however the job ends, no kernel is left reading
/// memory that the caller may then free.
#[derive(Clone)]
pub(super) struct Loan(pub Arc<Gpu>);

impl Drop for Loan {
    fn drop(&mut self) {
        // After a failure nothing runs any more.
        _ = self.0.wait();
    }
}

impl Resident {
    pub fn new(buffer: Buffer, shape: (usize, usize), strides: Strides) -> Self {
        Self {
            buffer: Arc::new(buffer),
            shape,
            strides,
            findings: Arc::default(),
            loan: None,
        }
    }

    pub fn into_table<'a, T>(self) -> Table<'a, T> {
        Storage::Gpu(self).into_table()
    }

    pub fn is_lent(&self) -> bool {
        self.loan.is_some()
    }

    /// Itself, or a copy if it is borrowed.
    pub fn into_owned(self) -> Result<Self> {
        if self.loan.is_some() {
            self.copied()
        } else {
            Ok(self)
        }
    }

    /// It waits, so that the copy is complete and the original is no longer needed.
    pub(super) fn copied(&self) -> Result<Self> {
        let Buffer {
            gpu,
            address,
            bytes,
            ..
        } = &*self.buffer;
        let copy = gpu.allocate::<u8>(*bytes)?;
        if *bytes > 0 {
            // SAFETY: both buffers have that size.
            unsafe { gpu.driver.copy(*address, copy.address, *bytes)? };
        }
        gpu.wait()
            .map(|()| Self::new(copy, self.shape, self.strides))
    }

    pub fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    pub fn read_row<T: Pod>(&self, row: usize, cells: &mut [T]) -> Result<()> {
        // A column-major row takes a copy for each cell.
        let run = if self.strides.column == 1 {
            cells.len().max(1)
        } else {
            1
        };
        cells
            .chunks_mut(run)
            .enumerate()
            .try_for_each(|(number, cells)| {
                self.buffer
                    .read(row * self.strides.row + number * self.strides.column, cells)
            })
    }

    pub fn gpu(&self) -> &Arc<Gpu> {
        &self.buffer.gpu
    }

    pub fn is_on(&self, gpu: &Arc<Gpu>) -> bool {
        Arc::ptr_eq(&self.buffer.gpu, gpu)
    }

    pub fn transposed(self) -> Self {
        Self {
            shape: (self.shape.1, self.shape.0),
            strides: self.strides.transposed(),
            ..self
        }
    }

    /// A table of bytes as one of `W`, if each row is a whole number of those, and aligned.
    pub fn as_words<W>(&self) -> Option<Self> {
        let ((rows, bytes), size) = (self.shape, size_of::<W>());
        let is_aligned = (self.buffer.address | bytes as u64).is_multiple_of(size as u64);
        (is_aligned && self.strides.is_row_major(self.shape)).then(|| Self {
            shape: (rows, bytes / size),
            strides: Strides::row_major(bytes / size),
            findings: Arc::default(),
            ..self.clone()
        })
    }

    pub fn download<'a, T: Pod + Send + Sync>(&self) -> Result<View<'a, T>> {
        let mut values = allocate(self.shape.0 * self.shape.1)?;
        self.buffer.download(&mut values)?;
        Ok(View::owning(values, self.shape, self.strides))
    }

    /// Its width fits 32 bits.
    pub fn strided<T: Pod>(&self) -> Strided<T> {
        Strided {
            first: self.cells(),
            row_stride: self.strides.row as u64,
            column_stride: self.strides.column as u64,
            width: self.shape.1 as u32,
        }
    }

    /// The address of its first cell, for a kernel that reads every cell as a `T`.
    pub fn cells<T: Pod>(&self) -> Global<T> {
        let count = self.shape.0 as u64 * self.shape.1 as u64;
        assert!(count <= self.buffer.bytes / size_of::<T>() as u64);
        self.global()
    }

    pub(crate) fn global<T: Pod>(&self) -> Global<T> {
        self.buffer.global()
    }
}

impl Gpu {
    /// The table on this GPU: itself if it is there, or else a copy.
    pub fn resident<T: Pod + Send + Sync>(self: &Arc<Self>, table: &Table<T>) -> Result<Resident> {
        match &table.storage {
            Storage::Gpu(resident) => Ok(resident.clone()),
            Storage::Host(view) => self.upload(view),
        }
    }

    #[inline(never)]
    fn upload<T: Pod + Send + Sync>(self: &Arc<Self>, view: &View<T>) -> Result<Resident> {
        let (rows, width) = view.shape();
        let buffer = self.allocate::<T>((rows as u64).saturating_mul(width as u64))?;
        let mut strides = Strides::row_major(width);
        if let Some((values, dense_strides)) = view.dense() {
            buffer.upload(values)?;
            strides = dense_strides;
        } else if buffer.bytes > 0 {
            let rows_in_a_piece = (STAGING_BYTES / size_of::<T>() / width).clamp(1, rows);
            let mut staging = allocate(rows_in_a_piece * width)?;
            for first in (0..rows).step_by(rows_in_a_piece) {
                let count = rows_in_a_piece.min(rows - first);
                view.copy_rows(first..first + count, &mut staging, strides);
                buffer.write(first * width, &staging[..count * width])?;
            }
        }
        Ok(Resident::new(buffer, (rows, width), strides))
    }
}
