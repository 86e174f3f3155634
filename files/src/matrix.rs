//! A strided table of one type that owns its memory or its mapping.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;

use super::mapping::Mapping;

/// A table of numbers, as a job can borrow it.
#[derive(Debug)]
pub struct Matrix<T> {
    storage: Storage<T>,
    /// The position in `storage` of row 0, column 0.
    first: usize,
    shape: (usize, usize),
    strides: (usize, usize),
}

#[derive(Debug)]
pub(super) enum Storage<T> {
    Owned(Vec<T>),
    /// Aligned for `T`, and a whole number of them long.
    Mapped(Arc<Mapping>),
}

impl<T: Pod> Matrix<T> {
    /// A table of `shape` rows and columns, from its values in row-major order.
    pub fn from_rows(values: Vec<T>, shape: (usize, usize)) -> Self {
        Self::from_storage(Storage::Owned(values), shape)
    }

    pub(super) fn from_storage(storage: Storage<T>, shape: (usize, usize)) -> Self {
        Self {
            storage,
            first: 0,
            shape,
            strides: (shape.1, 1),
        }
    }

    /// The memory from row 0, column 0 on, to be indexed by [`Self::strides`].
    pub fn values(&self) -> &[T] {
        let all = match &self.storage {
            Storage::Owned(values) => values.as_slice(),
            Storage::Mapped(bytes) => bytemuck::cast_slice(bytes),
        };
        &all[self.first..]
    }

    /// The numbers of rows and of columns.
    pub fn shape(&self) -> (usize, usize) {
        self.shape
    }

    /// The steps, in values, to the next row and to the next column.
    pub fn strides(&self) -> (usize, usize) {
        self.strides
    }

    /// Whether the values are the file's own pages rather than a copy.
    pub fn is_mapped(&self) -> bool {
        matches!(self.storage, Storage::Mapped(_))
    }

    /// Every value, row by row.
    pub fn iter(&self) -> impl Iterator<Item = T> {
        // A table without columns can claim more rows than could ever be stepped through.
        let rows = if self.shape.1 == 0 { 0 } else { self.shape.0 };
        (0..rows).flat_map(move |row| (0..self.shape.1).map(move |column| self.get(row, column)))
    }

    /// The values of one column.
    pub fn column(&self, column: usize) -> Vec<T> {
        (0..self.shape.0).map(|row| self.get(row, column)).collect()
    }

    /// Hides all but the first `width` columns.
    pub fn truncate_columns(&mut self, width: usize) {
        self.shape.1 = self.shape.1.min(width);
    }

    /// The value in this row and column.
    pub fn get(&self, row: usize, column: usize) -> T {
        self.values()[row * self.strides.0 + column * self.strides.1]
    }

    pub(super) fn transposed_if(mut self, transpose: bool) -> Self {
        if transpose {
            self.shape = (self.shape.1, self.shape.0);
            self.strides = (self.strides.1, self.strides.0);
        }
        self
    }

    /// Keeps the given runs of columns. A single run stays where it is.
    pub(super) fn select(mut self, runs: &[Range<usize>]) -> Self {
        let shape = (self.shape.0, runs.iter().map(Range::len).sum());
        match runs {
            [run] if shape.0 > 0 => {
                self.first += run.start * self.strides.1;
                self.shape = shape;
                self
            }
            _ if shape.0 == 0 => Self::from_rows(Vec::new(), shape),
            _ => self.copy_of(runs.iter().cloned().flatten()),
        }
    }

    /// A copy of these columns.
    pub(super) fn copy_of(&self, columns: impl Iterator<Item = usize> + Clone) -> Self {
        let shape = (self.shape.0, columns.clone().count());
        let mut values = Vec::with_capacity(shape.0 * shape.1);
        // As in `iter`.
        for row in (0..shape.0).take_while(|_| shape.1 > 0) {
            values.extend(columns.clone().map(|column| self.get(row, column)));
        }
        Self::from_rows(values, shape)
    }
}
