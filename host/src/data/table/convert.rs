//! Tables that borrow slices and `nalgebra`'s types.

use nalgebra::{Dim, Matrix, Point, RawStorage, SVector};

use super::{Strides, Table, View};
use crate::Element;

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

/// Converts slices, arrays and `Vec`s whose elements are `$width` values of `T` and nothing else.
macro_rules! lists_of {
    ($element:ty, $width:tt $(, const $parameter:ident)?) => {
        impl<'a, T: Element $(, const $parameter: usize)?> From<&'a [$element]> for Table<'a, T> {
            fn from(rows: &'a [$element]) -> Self {
                const { assert!(size_of::<$element>() == $width * size_of::<T>()) };
                let shape = (rows.len(), $width);
                // SAFETY: each of these types is an array of `T`, or a `repr(C)` wrapper of one.
                unsafe { View::strided(rows.as_ptr().cast(), shape, Strides::row_major($width)) }.into_table()
            }
        }

        impl<'a, T: Element, const N: usize $(, const $parameter: usize)?> From<&'a [$element; N]> for Table<'a, T> {
            fn from(rows: &'a [$element; N]) -> Self {
                Self::from(rows.as_slice())
            }
        }

        impl<'a, T: Element $(, const $parameter: usize)?> From<&'a Vec<$element>> for Table<'a, T> {
            fn from(rows: &'a Vec<$element>) -> Self {
                Self::from(rows.as_slice())
            }
        }
    };
}

lists_of!(T, 1);
lists_of!([T; D], D, const D);
lists_of!(Point<T, D>, D, const D);
lists_of!(SVector<T, D>, D, const D);
