//! Finds the cells of a table in the host's memory, in any layout.

use std::marker::PhantomData;

use bytemuck::Pod;

use crate::table::{AnyTable, Strides, View, with_bits};

pub(crate) struct Cells<'a, T> {
    layout: Layout<T>,
    table: PhantomData<&'a [T]>,
}

enum Layout<T> {
    Strided(*const T, Strides),
    /// Where each row starts.
    Rows(Vec<*const T>),
    /// Where each column starts.
    Columns(Vec<*const T>),
}

// SAFETY: the pointers stand for a shared borrow.
unsafe impl<T: Sync> Sync for Cells<'_, T> {}

impl<'a, T: Pod> Cells<'a, T> {
    /// Of a table that has some, and whose type has the size of `T`.
    pub fn new(table: &'a AnyTable) -> Self {
        assert_eq!(table.element.bytes() as usize, size_of::<T>());
        Self {
            layout: with_bits!(&table.bits, |table| Layout::of(table.on_host())),
            table: PhantomData,
        }
    }

    /// It can be read if the table has that row and column.
    #[inline(always)]
    pub fn address(&self, row: usize, column: usize) -> *const T {
        match &self.layout {
            Layout::Strided(first, strides) => {
                first.wrapping_add(row * strides.row + column * strides.column)
            }
            Layout::Rows(rows) => rows[row].wrapping_add(column),
            Layout::Columns(columns) => columns[column].wrapping_add(row),
        }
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

impl<T> Layout<T> {
    fn of<Bits: Clone>(view: &View<Bits>) -> Self {
        let starts = |view: &View<Bits>| -> Option<Vec<*const T>> {
            let columns = 0..view.shape().1;
            columns
                .map(|column| Some(view.column(column)?.0.cast()))
                .collect()
        };
        match (view.strides(), view.column(0)) {
            (Some(strides), Some((first, _))) => Self::Strided(first.cast(), strides),
            (_, Some(_)) => Self::Columns(starts(view).unwrap_or_default()),
            (_, None) => Self::Rows(starts(&view.clone().transposed()).unwrap_or_default()),
        }
    }
}
