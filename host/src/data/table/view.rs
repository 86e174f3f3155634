//! A table in the host's memory.

use std::any::Any;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use super::{Storage, Table};
use crate::Result;
use crate::base::memory::allocate;

/// The distance between neighbouring rows, and between neighbouring columns, in values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Strides {
    pub row: usize,
    pub column: usize,
}

impl Strides {
    pub fn row_major(width: usize) -> Self {
        Self {
            row: width,
            column: 1,
        }
    }

    pub fn column_major(rows: usize) -> Self {
        Self::row_major(rows).transposed()
    }

    pub fn transposed(self) -> Self {
        Self {
            row: self.column,
            column: self.row,
        }
    }

    /// Whether a table of this shape lies row by row, without gaps.
    pub fn is_row_major(self, (rows, width): (usize, usize)) -> bool {
        (width <= 1 || self.column == 1) && (rows <= 1 || self.row == width)
    }

    /// The values from a table's first cell to its last, or `None` if the count overflows.
    pub fn span(self, (rows, width): (usize, usize)) -> Option<usize> {
        if rows == 0 || width == 0 {
            return Some(0);
        }
        let last_row = (rows - 1).checked_mul(self.row)?;
        last_row
            .checked_add((width - 1).checked_mul(self.column)?)?
            .checked_add(1)
    }
}

#[derive(Clone)]
pub(crate) struct View<'a, T> {
    shape: (usize, usize),
    layout: Layout<'a, T>,
}

#[derive(Clone)]
enum Layout<'a, T> {
    /// A pointer and not a slice, because someone else may be writing between a view's cells.
    Strided {
        first: *const T,
        strides: Strides,
        borrow: PhantomData<&'a T>,
        /// The `Vec` that `first` points into, if it is not borrowed.
        owner: Option<Arc<dyn Any + Send + Sync>>,
    },
    Rows(Arc<[&'a [T]]>),
    Columns(Arc<[&'a [T]]>),
}

// SAFETY: the pointer stands for a shared borrow, or for the `Arc` beside it.
unsafe impl<T: Send + Sync> Send for View<'_, T> {}
// SAFETY: a view only reads its cells, which nothing writes while it lives.
unsafe impl<T: Send + Sync> Sync for View<'_, T> {}

impl<'a, T> View<'a, T> {
    /// # Safety
    /// Every cell can be read, and is not written, for `'a`.
    pub unsafe fn strided(first: *const T, shape: (usize, usize), strides: Strides) -> Self {
        Self {
            shape,
            layout: Layout::Strided {
                first,
                strides,
                borrow: PhantomData,
                owner: None,
            },
        }
    }

    pub fn owning(values: Vec<T>, shape: (usize, usize), strides: Strides) -> Self
    where
        T: Send + Sync + 'static,
    {
        assert!(strides.span(shape).is_some_and(|span| span <= values.len()));
        Self {
            shape,
            layout: Layout::Strided {
                first: values.as_ptr(),
                strides,
                borrow: PhantomData,
                owner: Some(Arc::new(values)),
            },
        }
    }

    pub fn of_rows(rows: Arc<[&'a [T]]>, width: usize) -> Self {
        assert!(rows.iter().all(|row| row.len() == width));
        Self {
            shape: (rows.len(), width),
            layout: Layout::Rows(rows),
        }
    }

    pub fn into_table(self) -> Table<'a, T> {
        Storage::Host(self).into_table()
    }

    pub fn shape(&self) -> (usize, usize) {
        self.shape
    }

    pub fn transposed(self) -> Self {
        let layout = match self.layout {
            Layout::Strided {
                first,
                strides,
                borrow,
                owner,
            } => Layout::Strided {
                first,
                strides: strides.transposed(),
                borrow,
                owner,
            },
            Layout::Rows(rows) => Layout::Columns(rows),
            Layout::Columns(columns) => Layout::Rows(columns),
        };
        Self {
            shape: (self.shape.1, self.shape.0),
            layout,
        }
    }

    /// # Safety
    /// Every cell has the bits of a `U`.
    pub unsafe fn reinterpreted<U>(self) -> View<'a, U> {
        assert!(size_of::<T>() == size_of::<U>() && align_of::<T>() == align_of::<U>());
        // SAFETY: the caller guarantees that each cell is a `U`, whose size and alignment are asserted above.
        let cast = |slice: &&'a [T]| unsafe {
            std::slice::from_raw_parts(slice.as_ptr().cast(), slice.len())
        };
        let layout = match self.layout {
            Layout::Strided {
                first,
                strides,
                owner,
                ..
            } => Layout::Strided {
                first: first.cast(),
                strides,
                borrow: PhantomData,
                owner,
            },
            Layout::Rows(rows) => Layout::Rows(rows.iter().map(cast).collect()),
            Layout::Columns(columns) => Layout::Columns(columns.iter().map(cast).collect()),
        };
        View {
            shape: self.shape,
            layout,
        }
    }

    pub fn strides(&self) -> Option<Strides> {
        match self.layout {
            Layout::Strided { strides, .. } => Some(strides),
            Layout::Rows(_) | Layout::Columns(_) => None,
        }
    }

    /// The address of a column's first cell and the distance to the next, in values, unless there is a
    /// slice for each row. The cells can be read for as long as the view lives.
    pub fn column(&self, column: usize) -> Option<(*const T, usize)> {
        assert!(column < self.shape.1);
        match &self.layout {
            Layout::Strided { first, strides, .. } => {
                let offset = column.wrapping_mul(strides.column);
                Some((first.wrapping_add(offset), strides.row))
            }
            Layout::Columns(columns) => Some((columns[column].as_ptr(), 1)),
            Layout::Rows(_) => None,
        }
    }

    /// The values row by row, if it alone owns just those, as a `Vec` of this very type.
    pub fn try_into_vec(mut self) -> Result<Vec<T>, Self>
    where
        T: 'static,
    {
        let (rows, width) = self.shape;
        if let Layout::Strided { strides, owner, .. } = &mut self.layout
            && strides.is_row_major((rows, width))
            && let Some(owner) = owner.as_mut().and_then(Arc::get_mut)
            && let Some(values) = owner.downcast_mut::<Vec<T>>()
            && values.len() == rows * width
        {
            return Ok(std::mem::take(values));
        }
        Err(self)
    }

    /// A row, if its cells are adjacent. It panics if there is no such row.
    pub fn row(&self, row: usize) -> Option<&[T]> {
        let (rows, width) = self.shape;
        assert!(row < rows);
        match &self.layout {
            _ if width == 0 => Some(&[]),
            _ if width == 1 => Some(std::slice::from_ref(self.cell(row, 0))),
            Layout::Strided { first, strides, .. } if strides.column == 1 => {
                // SAFETY: these are the cells of one of the table's rows, and nothing between them.
                Some(unsafe { std::slice::from_raw_parts(first.add(row * strides.row), width) })
            }
            Layout::Rows(rows) => Some(rows[row]),
            _ => None,
        }
    }

    /// It panics if there is no such cell.
    pub fn cell(&self, row: usize, column: usize) -> &T {
        assert!(row < self.shape.0 && column < self.shape.1);
        match &self.layout {
            // SAFETY: the cell is in the table, by the assertion.
            Layout::Strided { first, strides, .. } => unsafe {
                &*first.add(row * strides.row + column * strides.column)
            },
            Layout::Rows(rows) => &rows[row][column],
            Layout::Columns(columns) => &columns[column][row],
        }
    }

    /// All the values as one slice, if they lie row by row or column by column without gaps.
    pub fn dense(&self) -> Option<(&[T], Strides)> {
        let Layout::Strided { first, strides, .. } = self.layout else {
            return None;
        };
        let (rows, width) = self.shape;
        let is_dense =
            strides == Strides::row_major(width) || strides == Strides::column_major(rows);
        if !is_dense || rows == 0 || width == 0 {
            return None;
        }
        // SAFETY: with these strides the cells are exactly this slice.
        let values = unsafe { std::slice::from_raw_parts(first, rows * width) };
        Some((values, strides))
    }
}

impl<'a> View<'a, u8> {
    /// The same memory as a table of `W`, if each row is a whole number of those, and aligned.
    pub fn as_words<W: bytemuck::Pod>(&self) -> Option<View<'a, W>> {
        let Layout::Strided {
            first,
            strides,
            owner,
            ..
        } = &self.layout
        else {
            return None;
        };
        let ((rows, bytes), size) = (self.shape, size_of::<W>());
        let is_aligned = (first.addr() | strides.row | bytes).is_multiple_of(size);
        (is_aligned && strides.column == 1).then(|| View {
            shape: (rows, bytes / size),
            layout: Layout::Strided {
                first: first.cast(),
                strides: Strides::row_major(strides.row / size),
                borrow: PhantomData,
                owner: owner.clone(),
            },
        })
    }
}

impl<T: bytemuck::Pod + Send + Sync> View<'_, T> {
    /// Copies `rows` to the start of `output`, with these strides.
    #[inline(always)]
    pub fn copy_rows(&self, rows: Range<usize>, output: &mut [T], to: Strides) {
        assert!(rows.end <= self.shape.0);
        match &self.layout {
            Layout::Strided { first, strides, .. } => {
                self.copy_cells(rows, output, to, |row, column| {
                    // SAFETY: the cell is in the table, by the assertion and `copy_cells`' loops.
                    unsafe {
                        first
                            .add(row * strides.row + column * strides.column)
                            .read()
                    }
                })
            }
            Layout::Rows(slices) => {
                self.copy_cells(rows, output, to, |row, column| slices[row][column])
            }
            Layout::Columns(slices) => {
                self.copy_cells(rows, output, to, |row, column| slices[column][row])
            }
        }
    }

    #[inline(always)]
    fn copy_cells(
        &self,
        rows: Range<usize>,
        output: &mut [T],
        to: Strides,
        cell: impl Fn(usize, usize) -> T,
    ) {
        // A table without columns can have more rows than could ever be stepped through.
        for (place, row) in rows.enumerate().take_while(|_| self.shape.1 > 0) {
            for column in 0..self.shape.1 {
                output[place * to.row + column * to.column] = cell(row, column);
            }
        }
    }

    /// A copy that borrows nothing.
    pub fn to_owned(&self) -> Result<View<'static, T>> {
        let strides = Strides::row_major(self.shape.1);
        Ok(View::owning(self.to_vec()?, self.shape, strides))
    }

    /// The values row by row, which are not copied if it alone owns just those.
    pub fn into_vec(self) -> Result<Vec<T>> {
        self.try_into_vec().or_else(|view| view.to_vec())
    }

    fn to_vec(&self) -> Result<Vec<T>> {
        let (rows, width) = self.shape;
        let mut values = allocate(rows.saturating_mul(width))?;
        self.copy_rows(0..rows, &mut values, Strides::row_major(width));
        Ok(values)
    }
}
