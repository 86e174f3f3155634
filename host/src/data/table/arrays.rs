//! Tables that borrow `ndarray`'s arrays, and arrays from tables.

use ndarray::{Array2, ArrayBase, ArrayRef, ArrayView, Axis, Data, Ix1, Ix2};

use super::{Strides, Table, View};
use crate::{Element, Result};

/// Nothing is copied, unless an axis runs backwards.
impl<'a, T: Element> From<ArrayView<'a, T, Ix2>> for Table<'a, T> {
    fn from(array: ArrayView<'a, T, Ix2>) -> Self {
        let shape = array.dim();
        let stride = |axis| usize::try_from(array.stride_of(Axis(axis)));
        let view = match (stride(0), stride(1)) {
            // SAFETY: a view's pointer, shape and strides describe cells that it borrows.
            (Ok(row), Ok(column)) => unsafe {
                View::strided(array.as_ptr(), shape, Strides { row, column })
            },
            _ => View::owning(
                array.iter().copied().collect(),
                shape,
                Strides::row_major(shape.1),
            ),
        };
        view.into_table()
    }
}

/// One column.
impl<'a, T: Element> From<ArrayView<'a, T, Ix1>> for Table<'a, T> {
    fn from(array: ArrayView<'a, T, Ix1>) -> Self {
        array.insert_axis(Axis(1)).into()
    }
}

macro_rules! references_to {
    ($($dimension:ty),*) => {$(
        impl<'a, T: Element, S: Data<Elem = T>> From<&'a ArrayBase<S, $dimension>> for Table<'a, T> {
            fn from(array: &'a ArrayBase<S, $dimension>) -> Self {
                array.view().into()
            }
        }

        impl<'a, T: Element> From<&'a ArrayRef<T, $dimension>> for Table<'a, T> {
            fn from(array: &'a ArrayRef<T, $dimension>) -> Self {
                array.view().into()
            }
        }
    )*};
}

references_to!(Ix1, Ix2);

impl<T: Element> Table<'_, T> {
    /// As [`Table::into_vec`], with its shape.
    pub fn into_array(self) -> Result<Array2<T>> {
        let shape = self.shape();
        Array2::from_shape_vec(shape, self.into_vec()?)
            .map_err(|error| crate::Error::invalid(format!("the table is no array: {error}")))
    }
}
