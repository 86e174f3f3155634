//! Tables that borrow lists of rows, and `nalgebra`'s matrices.

use std::mem::offset_of;

use nalgebra::{Dim, Matrix, Point, RawStorage, SVector};

use super::{Strides, Table, View};
use crate::Element;

/// What a job takes for a [`Table`]: whatever converts [`Into`] one.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be read as a table",
    label = "expected a `Table`, or a reference to rows of numbers",
    note = "give a reference, as `&points`, to a slice, an array or a `Vec` of rows, or to a matrix",
    note = "a row is a number, or an array, a tuple, a `Vec` or a slice of numbers",
    note = "all the numbers in a job's tables have one type, such as `f32` or `f64`"
)]
pub trait IntoTable<'a, T: 'a>: Into<Table<'a, T>> {}

#[diagnostic::do_not_recommend]
impl<'a, T: 'a, I: Into<Table<'a, T>>> IntoTable<'a, T> for I {}

/// One row of numbers of the type `T`. A reference to a slice, an array or a `Vec` of rows is a [`Table`].
///
/// | Row | The table |
/// |---|---|
/// | `T`, `[T; D]`, a tuple of up to 12 `T`s, `nalgebra::Point`, `nalgebra::SVector` | Borrows the list as it lies |
/// | `Vec<T>`, `Box<[T]>`, `&[T]`, `&[T; D]`, `&Vec<T>` | Borrows each row, and keeps their addresses |
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a row of a table",
    note = "a row is a number, or an array, a tuple, a `Vec` or a slice of numbers of one type"
)]
pub trait Row<T>: sealed::Row<T> {}

#[diagnostic::do_not_recommend]
impl<T, R: sealed::Row<T>> Row<T> for R {}

mod sealed {
    pub trait Row<T>: Sized {
        fn table(rows: &[Self]) -> super::Table<'_, T>;
    }
}

impl<'a, T: Element, R: Row<T>> From<&'a [R]> for Table<'a, T> {
    fn from(rows: &'a [R]) -> Self {
        R::table(rows)
    }
}

impl<'a, T: Element, R: Row<T>, const N: usize> From<&'a [R; N]> for Table<'a, T> {
    fn from(rows: &'a [R; N]) -> Self {
        R::table(rows)
    }
}

impl<'a, T: Element, R: Row<T>> From<&'a Vec<R>> for Table<'a, T> {
    fn from(rows: &'a Vec<R>) -> Self {
        R::table(rows)
    }
}

impl<'a, T: Element> From<&'a Table<'_, T>> for Table<'a, T> {
    fn from(table: &'a Table<'_, T>) -> Self {
        table.clone()
    }
}

impl<'a, T: Element, R: Dim, C: Dim, S: RawStorage<T, R, C>> From<&'a Matrix<T, R, C, S>>
    for Table<'a, T>
{
    fn from(matrix: &'a Matrix<T, R, C, S>) -> Self {
        let (row, column) = matrix.strides();
        // SAFETY: `RawStorage` promises that its pointer, shape and strides describe its cells.
        unsafe { View::strided(matrix.as_ptr(), matrix.shape(), Strides { row, column }) }
            .into_table()
    }
}

/// # Safety
/// An `R` is `width` values of `T`, in order, and nothing else.
unsafe fn in_place<R, T>(rows: &[R], width: usize) -> Table<'_, T> {
    let (shape, strides) = ((rows.len(), width), Strides::row_major(width));
    // SAFETY: the cells are exactly the slice, which the caller guarantees.
    unsafe { View::strided(rows.as_ptr().cast(), shape, strides) }.into_table()
}

macro_rules! arrays {
    ($($row:ty, $width:tt $(, const $parameter:ident)?;)*) => {$(
        impl<T: Element $(, const $parameter: usize)?> sealed::Row<T> for $row {
            fn table(rows: &[Self]) -> Table<'_, T> {
                const { assert!(size_of::<Self>() == $width * size_of::<T>()) };
                // SAFETY: each of these types is an array of `T`, or a `repr(C)` wrapper of one.
                unsafe { in_place(rows, $width) }
            }
        }
    )*};
}

arrays! {
    T, 1;
    [T; D], D, const D;
    Point<T, D>, D, const D;
    SVector<T, D>, D, const D;
}

macro_rules! slices {
    ($($row:ty $(, const $parameter:ident)?;)*) => {$(
        impl<T: Element $(, const $parameter: usize)?> sealed::Row<T> for $row {
            fn table(rows: &[Self]) -> Table<'_, T> {
                Table::of_slices(rows.iter().map(|row| &row[..]).collect())
            }
        }
    )*};
}

slices! {
    Vec<T>;
    Box<[T]>;
    &[T];
    &[T; D], const D;
    &Vec<T>;
}

/// Implements the trait for each tuple that has the fields in brackets and some of the rest.
macro_rules! tuples {
    ([$($field:tt $type:ident)*]) => {};
    ([$($field:tt $type:ident)*] $last:tt $($rest:tt)*) => {
        impl<T: Element> sealed::Row<T> for ($($type,)* T,) {
            fn table(rows: &[Self]) -> Table<'_, T> {
                let (width, size) = ($last + 1, size_of::<T>());
                let offsets = [$(offset_of!(Self, $field),)* offset_of!(Self, $last)];
                // The compiler is free to reorder a tuple's fields, though it has no reason to.
                if size_of::<Self>() == width * size && (0..width).all(|k| offsets[k] == k * size) {
                    // SAFETY: the fields lie in order and fill the tuple, as just checked.
                    return unsafe { in_place(rows, width) };
                }
                let cells = rows.iter().flat_map(|row| [$(row.$field,)* row.$last]);
                View::owning(cells.collect(), (rows.len(), width), Strides::row_major(width)).into_table()
            }
        }

        tuples!([$($field $type)* $last T] $($rest)*);
    };
}

tuples!([] 0 1 2 3 4 5 6 7 8 9 10 11);
