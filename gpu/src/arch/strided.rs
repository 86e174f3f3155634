//! A table as its owner laid it out.

use bytemuck::Pod;

use super::global::Global;

/// Its cells lie at `row * row_stride + column * column_stride`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Strided<T> {
    pub first: Global<T>,
    pub row_stride: u64,
    pub column_stride: u64,
    pub width: u32,
}

impl<T: Pod> Strided<T> {
    /// Stands for a table that is absent.
    pub const NONE: Self = Self {
        first: Global::NONE,
        row_stride: 0,
        column_stride: 0,
        width: 0,
    };

    #[inline(always)]
    pub fn cell(self, row: u64, column: u32) -> Global<T> {
        self.first
            .skip(row * self.row_stride + u64::from(column) * self.column_stride)
    }
}
