//! The input of every job, and the result of those that give rows.

#[cfg(feature = "ndarray")]
mod arrays;
mod bits;
mod convert;
mod look;
mod read;
mod tuples;
mod validity;
mod view;

use std::sync::{Arc, OnceLock};

use super::resident::Resident;
use crate::base::error::require;
use crate::base::memory;
use crate::{Element, Error, Result};
pub(crate) use bits::{AnyTable, BitsTable, with_bits};
pub use convert::{IntoTable, Row};
pub use look::TableRows;
pub use tuples::{Fields, Mixed, MixedTable, Tuples};
pub(crate) use validity::{Bitmap, Validity};
pub(crate) use view::{Strides, View};

/// Rows of one width, of any [`Element`] type; for pair jobs, a row is a point.
///
/// A table borrows the data where it lies, in whatever layout, and is cheap to clone. Besides the
/// constructors, anything that converts with [`From`] can be given to a job as it is:
///
/// | From a reference to | Rows |
/// |---|---|
/// | a slice, array or `Vec` of numbers | one number each |
/// | a slice, array or `Vec` of arrays, tuples, `Vec`s, slices, or any other [`Row`] | one element each |
/// | any `nalgebra` matrix or view | the matrix's rows; see [`Table::transposed`] |
/// | with the `ndarray` feature, any array or view of one or two dimensions | its first axis |
///
/// Rows that differ in length make a table without values: a job that is given it, like any call that reads
/// it and can fail, returns an error that names the first such row.
///
/// [`Table::with_validity`] marks cells as missing.
/// [`Device::upload`](crate::Device::upload) makes a table that stays on the GPU. Jobs that give rows
/// return a table that owns them, which [`Table::into_vec`] and [`Table::as_slice`] read.
///
/// ```
/// use tuplewise::Table;
///
/// let interleaved = Table::from_rows(&[0.0, 0.0, 3.0, 4.0, 9.0, 12.0], 2)?;
/// let separate = Table::from_columns([&[0.0, 3.0, 9.0], &[0.0, 4.0, 12.0]])?;
/// let arrays = Table::from(&[[0.0, 0.0], [3.0, 4.0], [9.0, 12.0]]);
/// for table in [interleaved, separate, arrays] {
///     assert_eq!((table.rows(), table.width()), (3, 2));
/// }
/// # Ok::<(), tuplewise::Error>(())
/// ```
///
/// # Looking at a table
/// [`Table::iter`], `table[row]`, `table[(row, column)]` and `==` work on every table, wherever it lies.
///
/// | The table | Is read |
/// |---|---|
/// | In the host's memory, without a mask | In place; but whole rows come from a copy unless their cells are adjacent |
/// | On a GPU, or with a mask | From a copy on the host |
///
/// The copy is of the whole table. It is made once, and lasts as long as the table. [`Table::row`] and `{:?}`
/// fetch only what they give. A [missing](Table::is_missing) cell reads as NaN among floats, and otherwise as
/// zero.
///
/// Two tables are equal if they have the same rows, whatever their layouts and devices. As in a slice, NaN
/// equals nothing. A missing cell equals only a missing cell. A table also compares with a list of [`Row`]s.
///
/// An index that is out of range panics, as a slice's does. So does a copy for which there is no memory, or whose
/// GPU has failed: [`Table::row`] and [`Table::into_vec`] return an error instead.
///
/// ```
/// let table = tuplewise::Device::auto().upload(&vec![(1, 2), (3, 4)])?;
/// assert_eq!(table, [[1, 2], [3, 4]]);
/// assert_eq!((&table[1], table[(0, 1)]), (&[3, 4][..], 2));
/// assert_eq!(table.iter().map(|row| row[0] * row[1]).sum::<i32>(), 14);
/// # Ok::<(), tuplewise::Error>(())
/// ```
#[derive(Clone)]
pub struct Table<'a, T> {
    pub(crate) storage: Storage<'a, T>,
    pub(crate) validity: Option<Validity<'a>>,
    /// Set if it was converted from rows that differ in length. Its storage then has only a shape.
    ragged: Option<Ragged>,
    /// Its cells row by row, once they have been looked at and could not be borrowed.
    copy: OnceLock<Arc<Vec<T>>>,
}

/// The first slice whose length is not that of slice 0.
#[derive(Clone, Copy, Debug)]
struct Ragged {
    number: usize,
    length: usize,
    expected: usize,
}

impl Ragged {
    fn error(self, name: &str) -> Error {
        Error::invalid(format!(
            "{name} {} has {} values, and {name} 0 has {}",
            self.number, self.length, self.expected
        ))
    }
}

#[derive(Clone)]
pub(crate) enum Storage<'a, T> {
    Host(View<'a, T>),
    Gpu(Resident),
}

impl<'a, T> Storage<'a, T> {
    /// A table that has every cell.
    pub fn into_table(self) -> Table<'a, T> {
        Table {
            storage: self,
            validity: None,
            ragged: None,
            copy: OnceLock::new(),
        }
    }
}

impl<'a, T: Element> Table<'a, T> {
    /// Rows of `width` values, one row after another.
    pub fn from_rows(values: &'a [T], width: usize) -> Result<Self> {
        require!(
            width > 0 && values.len().is_multiple_of(width),
            "{} values do not make rows of width {width}",
            values.len()
        );
        Self::from_strides(values, (values.len() / width, width), (width, 1))
    }

    /// A slice for each column. They must have the same length.
    pub fn from_columns<C>(columns: impl IntoIterator<Item = &'a C>) -> Result<Self>
    where
        C: AsRef<[T]> + ?Sized + 'a,
    {
        let table = Self::of_slices(columns.into_iter().map(C::as_ref).collect());
        match table.ragged {
            Some(ragged) => Err(ragged.error("column")),
            None => Ok(table.transposed()),
        }
    }

    /// A slice for each row, as in a `Vec<Vec<T>>`. They must have the same length.
    pub fn from_row_slices<R>(rows: impl IntoIterator<Item = &'a R>) -> Result<Self>
    where
        R: AsRef<[T]> + ?Sized + 'a,
    {
        let table = Self::of_slices(rows.into_iter().map(R::as_ref).collect());
        table.check_rows().map(|()| table)
    }

    /// The table of shape `(rows, width)` whose cell `(r, c)` is
    /// `values[r * strides.0 + c * strides.1]`. Column-major data has the strides `(1, rows)`.
    pub fn from_strides(
        values: &'a [T],
        shape: (usize, usize),
        strides: (usize, usize),
    ) -> Result<Self> {
        let strides = Strides {
            row: strides.0,
            column: strides.1,
        };
        require!(
            strides.span(shape).is_some_and(|span| span <= values.len()),
            "{} rows of width {}, with the strides {} and {}, reach past the {} values given",
            shape.0,
            shape.1,
            strides.row,
            strides.column,
            values.len()
        );
        // SAFETY: every cell lies in `values`, as just checked.
        Ok(unsafe { View::strided(values.as_ptr(), shape, strides) }.into_table())
    }

    /// As [`Table::from_strides`], for the array of another library, which may be writing between the cells.
    ///
    /// # Safety
    /// `first` is aligned and not null. Every cell is a `T` that can be read, and is not written, for `'a`.
    #[doc(hidden)]
    pub unsafe fn from_raw_parts(
        first: *const T,
        shape: (usize, usize),
        (row, column): (usize, usize),
    ) -> Self {
        // SAFETY: the caller guarantees the cells.
        unsafe { View::strided(first, shape, Strides { row, column }) }.into_table()
    }

    /// The same data, with the columns as rows. Nothing is copied.
    #[must_use]
    pub fn transposed(self) -> Self {
        let storage = match self.storage {
            Storage::Host(view) => Storage::Host(view.transposed()),
            Storage::Gpu(resident) => Storage::Gpu(resident.transposed()),
        };
        Self {
            validity: self.validity.map(Validity::transposed),
            ragged: self.ragged,
            ..storage.into_table()
        }
    }

    /// The table in the host's memory: itself if it is there, or else a copy.
    pub(crate) fn to_host(&self) -> Result<View<'a, T>> {
        Ok(self.clone().download()?.on_host().clone())
    }

    fn of_slices(rows: Arc<[&'a [T]]>) -> Self {
        let expected = rows.first().map_or(0, |first| first.len());
        let Some(number) = rows.iter().position(|row| row.len() != expected) else {
            return View::of_rows(rows, expected).into_table();
        };
        // With a likely shape, a job's other checks do not hide the cause.
        let (shape, strides) = ((rows.len(), expected.max(1)), Strides { row: 0, column: 0 });
        Self {
            ragged: Some(Ragged {
                number,
                length: rows[number].len(),
                expected,
            }),
            ..View::owning(vec![T::zeroed()], shape, strides).into_table()
        }
    }
}

impl Table<'_, f64> {
    /// A copy on the host with every value rounded to `f32`, for GPUs whose `f64` is slow. It refuses
    /// a finite value that would become infinite.
    pub fn to_f32(&self) -> Result<Table<'static, f32>> {
        let view = self.clone().download()?.with_nan_for_missing()?.to_host()?;
        let (rows, width) = self.shape();
        let mut narrow = memory::allocate::<f32>(rows.saturating_mul(width))?;
        let mut wide = memory::allocate(width.min(narrow.len()))?;
        let strides = Strides::row_major(width);
        for (row, cells) in narrow.chunks_mut(width.max(1)).enumerate() {
            view.copy_rows(row..row + 1, &mut wide, strides);
            for (column, (cell, &value)) in cells.iter_mut().zip(&wide).enumerate() {
                *cell = value as f32;
                require!(
                    cell.is_finite() || !value.is_finite(),
                    "row {row}, column {column}: {value:e} is too large for f32"
                );
            }
        }
        Ok(Table {
            validity: self.validity.as_ref().map(Validity::to_owned).transpose()?,
            ..View::owning(narrow, (rows, width), strides).into_table()
        })
    }
}

impl<'a, T> Table<'a, T> {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.shape().0
    }

    /// The number of values in a row.
    pub fn width(&self) -> usize {
        self.shape().1
    }

    pub(crate) fn shape(&self) -> (usize, usize) {
        match &self.storage {
            Storage::Host(view) => view.shape(),
            Storage::Gpu(resident) => resident.shape,
        }
    }

    /// Refuses a table whose rows differed in length. Whatever reads the cells of a caller's table comes
    /// through here.
    pub(crate) fn check_rows(&self) -> Result<()> {
        self.ragged.map_or(Ok(()), |it| Err(it.error("row")))
    }

    /// The memory that a copy takes.
    pub(crate) fn bytes(&self) -> u64 {
        let cells = (self.rows() as u64).saturating_mul(self.width() as u64);
        cells.saturating_mul(size_of::<T>() as u64)
    }

    /// The width that the sets of a job must share. An empty list of rows has none.
    pub(crate) fn common_width(&self, other: Option<&Self>) -> Result<Option<usize>> {
        let known =
            |table: &Self| Some(table.width()).filter(|&width| width > 0 || table.rows() > 0);
        let widths = (known(self), other.and_then(known));
        if let (Some(width), Some(other_width)) = widths {
            require!(
                width == other_width,
                "the first set's points have {width} coordinates, and the second's have {other_width}"
            );
        }
        Ok(widths.0.or(widths.1))
    }

    /// For a job that the device has sent to the CPU.
    pub(crate) fn on_host(&self) -> &View<'a, T> {
        match &self.storage {
            Storage::Host(view) => view,
            Storage::Gpu(_) => unreachable!("a job on a GPU's table runs on that GPU"),
        }
    }

    pub(crate) fn resident(&self) -> Option<&Resident> {
        match &self.storage {
            Storage::Host(_) => None,
            Storage::Gpu(resident) => Some(resident),
        }
    }
}
