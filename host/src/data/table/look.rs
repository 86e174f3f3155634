//! Looking at a table as at a list of rows: iterating, indexing, comparing and printing.

use std::fmt;
use std::iter::FusedIterator;
use std::mem::MaybeUninit;
use std::ops::{Index, Range};
use std::sync::Arc;

use super::read::vec_from_bits;
use super::validity::nan_for;
use super::{Row, Storage, Table, View};
use crate::base::memory::allocate;
use crate::{Element, Result};

/// The rows, and the cells of each, that `{:?}` shows.
const MOST_SHOWN: usize = 10;

impl<'a, T: Element> Table<'a, T> {
    /// Its rows as slices, from wherever they are. See [looking at a table](Table#looking-at-a-table).
    pub fn iter(&self) -> TableRows<'_, T> {
        TableRows {
            table: self,
            rest: 0..self.rows(),
        }
    }

    /// Its cells, if they can be read where they lie.
    fn in_place(&self) -> Option<&View<'a, T>> {
        match &self.storage {
            Storage::Host(view) if self.validity.is_none() && self.ragged.is_none() => Some(view),
            _ => None,
        }
    }

    fn copy(&self) -> &[T] {
        self.copy.get_or_init(|| match self.to_cells() {
            Ok(cells) => Arc::new(cells),
            Err(error) => panic!("the table cannot be copied to the host: {error}"),
        })
    }

    /// Its cells row by row, with NaN or zero for those that are missing.
    fn to_cells(&self) -> Result<Vec<T>> {
        let width = self.width();
        let mut cells = match self.ragged {
            Some(_) => allocate(self.rows().saturating_mul(width))?,
            None => {
                let bits = self.storage.clone().into_table().into_bits();
                // SAFETY: they are copies of its cells.
                unsafe { vec_from_bits::<T>(bits.into_vec()?) }
            }
        };
        if self.validity.is_some() || self.ragged.is_some() {
            let filler = nan_for(0, 0).unwrap_or(T::zeroed());
            for (place, cell) in cells.iter_mut().enumerate() {
                if self.is_missing(place / width, place % width) {
                    *cell = filler;
                }
            }
        }
        Ok(cells)
    }

    fn cell(&self, row: usize, column: usize) -> Option<T> {
        (!self.is_missing(row, column)).then(|| self[(row, column)])
    }
}

/// A row.
impl<T: Element> Index<usize> for Table<'_, T> {
    type Output = [T];

    #[track_caller]
    fn index(&self, row: usize) -> &[T] {
        let (rows, width) = self.shape();
        assert!(row < rows, "there is no row {row} in a table of {rows}");
        let in_place = self.in_place().and_then(|view| view.row(row));
        in_place.unwrap_or_else(|| &self.copy()[row * width..][..width])
    }
}

/// The cell at a row and a column.
impl<T: Element> Index<(usize, usize)> for Table<'_, T> {
    type Output = T;

    #[track_caller]
    fn index(&self, (row, column): (usize, usize)) -> &T {
        let (rows, width) = self.shape();
        assert!(
            row < rows && column < width,
            "there is no cell ({row}, {column}) in a table of {rows} x {width}"
        );
        match self.in_place() {
            Some(view) => view.cell(row, column),
            None => &self.copy()[row * width + column],
        }
    }
}

/// The rows of a table, from [`Table::iter`].
#[derive(Clone, Debug)]
#[must_use = "iterators are lazy"]
pub struct TableRows<'t, T> {
    table: &'t Table<'t, T>,
    rest: Range<usize>,
}

impl<'t, T: Element> Iterator for TableRows<'t, T> {
    type Item = &'t [T];

    fn next(&mut self) -> Option<&'t [T]> {
        self.rest.next().map(|row| &self.table[row])
    }

    fn nth(&mut self, skipped: usize) -> Option<&'t [T]> {
        self.rest.nth(skipped).map(|row| &self.table[row])
    }

    fn last(mut self) -> Option<&'t [T]> {
        self.next_back()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.rest.size_hint()
    }
}

impl<'t, T: Element> DoubleEndedIterator for TableRows<'t, T> {
    fn next_back(&mut self) -> Option<&'t [T]> {
        self.rest.next_back().map(|row| &self.table[row])
    }
}

impl<T: Element> ExactSizeIterator for TableRows<'_, T> {}

impl<T: Element> FusedIterator for TableRows<'_, T> {}

impl<'t, T: Element> IntoIterator for &'t Table<'_, T> {
    type Item = &'t [T];
    type IntoIter = TableRows<'t, T>;

    fn into_iter(self) -> TableRows<'t, T> {
        self.iter()
    }
}

impl<T: Element> PartialEq<Table<'_, T>> for Table<'_, T> {
    fn eq(&self, other: &Table<'_, T>) -> bool {
        let (rows, width) = self.shape();
        if rows != other.rows() || self.ragged.or(other.ragged).is_some() {
            return false;
        }
        let has_equal =
            |row| (0..width).all(|column| self.cell(row, column) == other.cell(row, column));
        // An empty list of rows has no width, and rows without cells can be too many to step through.
        rows == 0 || (width == other.width() && (width == 0 || (0..rows).all(has_equal)))
    }
}

impl<T: Element, R: Row<T>> PartialEq<[R]> for Table<'_, T> {
    fn eq(&self, rows: &[R]) -> bool {
        self.eq(&Table::from(rows))
    }
}

impl<T: Element, R: Row<T>, const N: usize> PartialEq<[R; N]> for Table<'_, T> {
    fn eq(&self, rows: &[R; N]) -> bool {
        self.eq(&Table::from(rows))
    }
}

impl<T: Element, R: Row<T>> PartialEq<Vec<R>> for Table<'_, T> {
    fn eq(&self, rows: &Vec<R>) -> bool {
        self.eq(&Table::from(rows))
    }
}

/// Its shape, where it lies, and the first cells of its first rows. A missing cell is `_`.
impl<T: fmt::Debug> fmt::Debug for Table<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if let Err(error) = self.check_rows() {
            return write!(formatter, "Table({error})");
        }
        let (rows, width) = self.shape();
        write!(formatter, "Table({rows} x {width}")?;
        if let Some(resident) = self.resident() {
            write!(formatter, " on {}", resident.buffer().backend())?;
        }
        formatter.write_str(": ")?;
        show_first(formatter, rows, &|formatter, row| {
            show_first(formatter, width, &|formatter, column| {
                self.show_cell(formatter, row, column)
            })
        })?;
        formatter.write_str(")")
    }
}

impl<T: fmt::Debug> Table<'_, T> {
    fn show_cell(&self, formatter: &mut fmt::Formatter, row: usize, column: usize) -> fmt::Result {
        match &self.storage {
            _ if self.is_missing(row, column) => formatter.write_str("_"),
            Storage::Host(view) => view.cell(row, column).fmt(formatter),
            Storage::Gpu(resident) => {
                let place = row * resident.strides.row + column * resident.strides.column;
                let (mut cell, size) = (MaybeUninit::<T>::zeroed(), size_of::<T>());
                // SAFETY: these are the cell's bytes, which are all initialised.
                let bytes =
                    unsafe { std::slice::from_raw_parts_mut(cell.as_mut_ptr().cast::<u8>(), size) };
                match resident.buffer().read(place * size, bytes) {
                    // SAFETY: every cell of a table has the bits of a `T`.
                    Ok(()) => unsafe { cell.assume_init_ref() }.fmt(formatter),
                    Err(_) => formatter.write_str("?"),
                }
            }
        }
    }
}

/// The first of `count` items, on one line.
fn show_first(
    formatter: &mut fmt::Formatter,
    count: usize,
    show: &dyn Fn(&mut fmt::Formatter, usize) -> fmt::Result,
) -> fmt::Result {
    formatter.write_str("[")?;
    for item in 0..count.min(MOST_SHOWN) {
        formatter.write_str(if item == 0 { "" } else { ", " })?;
        show(formatter, item)?;
    }
    formatter.write_str(if count > MOST_SHOWN { ", ..]" } else { "]" })
}
