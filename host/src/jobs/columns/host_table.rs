//! Finds the cells of a table in the host's memory, in any layout.

use crate::Element;
use crate::data::table::{AnyTable, Strides, View};

pub(crate) struct HostTable<'a, T> {
    layout: Layout<'a, T>,
}

enum Layout<'a, T> {
    Strided(*const T, Strides),
    /// A slice for each row, as the columns of this view.
    Rows(View<'a, T>),
    /// A slice for each column.
    Columns(View<'a, T>),
}

// SAFETY: the pointer stands for a shared borrow.
unsafe impl<T: Send + Sync> Sync for HostTable<'_, T> {}

impl<'a, T> HostTable<'a, T> {
    /// For a table that has cells, and whose type has the size of `T`.
    pub fn new(table: &'a AnyTable) -> Self
    where
        T: Element + bytemuck::Pod,
    {
        // SAFETY: any bits make a `T`.
        let view = unsafe { table.clone().into_typed::<T>() }.on_host().clone();
        let layout = match (view.strides(), view.column(0)) {
            (Some(strides), Some((first, _))) => Layout::Strided(first, strides),
            (_, Some(_)) => Layout::Columns(view),
            (_, None) => Layout::Rows(view.transposed()),
        };
        Self { layout }
    }

    /// A cell's address, which can be read if the table has that row and column.
    #[inline(always)]
    pub fn address(&self, row: usize, column: usize) -> *const T {
        let (view, slice, place) = match &self.layout {
            Layout::Strided(first, strides) => {
                return first.wrapping_add(row * strides.row + column * strides.column);
            }
            Layout::Rows(view) => (view, row, column),
            Layout::Columns(view) => (view, column, row),
        };
        let (first, _) = view.column(slice).expect("its columns are slices");
        first.wrapping_add(place)
    }

    /// The addresses in a column from this row on, so many rows `apart`.
    #[inline(always)]
    pub fn down<const N: usize>(&self, row: usize, column: usize, apart: usize) -> [*const T; N] {
        let mut addresses = [self.address(row, column); N];
        for (number, address) in addresses.iter_mut().enumerate() {
            *address = match self.row_stride() {
                Some(stride) => address.wrapping_add(number * apart * stride),
                None => self.address(row + number * apart, column),
            };
        }
        addresses
    }

    /// The distance between neighbouring rows, unless each is a slice of its own.
    #[inline(always)]
    pub fn row_stride(&self) -> Option<usize> {
        match &self.layout {
            Layout::Strided(_, strides) => Some(strides.row),
            Layout::Rows(_) => None,
            Layout::Columns(_) => Some(1),
        }
    }

    /// The same for columns.
    pub fn column_stride(&self) -> Option<usize> {
        match &self.layout {
            Layout::Strided(_, strides) => Some(strides.column),
            Layout::Rows(_) => Some(1),
            Layout::Columns(_) => None,
        }
    }

    /// Whether a row's cells are nearer to each other than a column's.
    pub fn lies_by_rows(&self) -> bool {
        self.column_stride().unwrap_or(usize::MAX) < self.row_stride().unwrap_or(usize::MAX)
    }
}
