//! The reductions as the `columns` job takes them: the thin layer that gives its results their types.

use std::marker::PhantomData;

use tuplewise_gpu::ops::reduce::Output;

use crate::base::memory::reserve;
#[cfg(doc)]
use crate::primitives::reductions::named::*;
use crate::primitives::reductions::{Finished, Form, Named, Reductions};
use crate::{Element, Fields, Result, Table};

/// A reduction that [`Columns::reduce`](crate::Columns::reduce) takes, for columns of the types `T`.
///
/// | Reduction | Its value for a column of `T` |
/// |---|---|
/// | [`Count`] | `u64`, the values that are present |
/// | [`Sum`] | [`T::Sum`](Element::Sum): `i128` or `f64` |
/// | [`Mean`], [`Var`], [`Std`] | `Option<f64>` |
/// | [`Min`], [`Max`] | `Option<T>` |
/// | [`ArgMin`], [`ArgMax`] | `Option<usize>`, the row |
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not one of the library's reductions",
    note = "give a value from `tuplewise::reductions`, such as `Sum`, or a tuple or an `Option` of those",
    note = "a `Reduction` of your own goes to `fold`"
)]
pub trait ColumnReduction<T: ColumnTypes>:
    Reductions<
        Of<Whole<T>> = <Self as ColumnReduction<T>>::Output,
        Of<ByKey<T>> = <Self as ColumnReduction<T>>::ByKey,
        Of<Resident<T>> = <Self as ColumnReduction<T>>::Resident,
    >
{
    /// Its result: a value for each column, in a `Vec` for a table and in a tuple for a tuple.
    type Output;
    /// Its result by key: the same, with a `Vec` over the groups in place of each value.
    type ByKey;
    /// Its result from `reduce_resident`: a [`Table`] for a table, and a tuple of them for a tuple.
    type Resident;
}

#[diagnostic::do_not_recommend]
impl<T: ColumnTypes, R: Reductions> ColumnReduction<T> for R {
    type Output = R::Of<Whole<T>>;
    type ByKey = R::Of<ByKey<T>>;
    type Resident = R::Of<Resident<T>>;
}

/// The [`Fields`] that can be reduced: an [`Element`] for a table, or a tuple of them for a tuple of
/// columns.
pub trait ColumnTypes: Fields {
    #[doc(hidden)]
    type Whole<S: Named>: Send + 'static;
    #[doc(hidden)]
    type ByKey<S: Named>: Send + 'static;
    #[doc(hidden)]
    type Resident<S: Named>: Send + 'static;

    #[doc(hidden)]
    fn whole<S: Named>(parts: &[Finished], output: Output) -> Result<Self::Whole<S>>;
    #[doc(hidden)]
    fn by_key<S: Named>(parts: &[Finished], output: Output) -> Result<Self::ByKey<S>>;
    #[doc(hidden)]
    fn resident<S: Named>(parts: &[Finished], output: Output) -> Result<Self::Resident<S>>;
}

macro_rules! forms {
    ($($form:ident: $read:ident),*) => {$(
        /// One of the forms that results take, for columns of the types `T`.
        pub struct $form<T>(PhantomData<T>);

        impl<T: ColumnTypes> Form for $form<T> {
            type Of<S: Named> = T::$form<S>;
            type Source<'a> = &'a [Finished];

            fn read<S: Named>(parts: &[Finished], output: Output) -> Result<Self::Of<S>> {
                T::$read::<S>(parts, output)
            }
        }
    )*};
}

forms!(Whole: whole, ByKey: by_key, Resident: resident);

/// So many results of a part on the host, from the `first` on.
fn values<T: Element, S: Named>(
    part: &Finished,
    output: Output,
    first: usize,
    count: usize,
) -> Result<Vec<S::Value<T, usize>>> {
    let reader = part.reader();
    part.tabulate(count, |number| {
        S::value(reader.get::<T, S>(output, first + number), |row| {
            row as usize
        })
    })
}

impl<T: Element> ColumnTypes for T {
    type Whole<S: Named> = Vec<S::Value<T, usize>>;
    type ByKey<S: Named> = Vec<Vec<S::Value<T, usize>>>;
    type Resident<S: Named> = Table<'static, S::Cell<T>>;

    fn whole<S: Named>(parts: &[Finished], output: Output) -> Result<Self::Whole<S>> {
        values::<T, S>(&parts[0], output, 0, parts[0].len())
    }

    fn by_key<S: Named>(parts: &[Finished], output: Output) -> Result<Self::ByKey<S>> {
        let ((width, groups), mut columns) = (parts[0].shape(), Vec::new());
        reserve(&mut columns, width)?;
        for column in 0..width {
            columns.push(values::<T, S>(&parts[0], output, column * groups, groups)?);
        }
        Ok(columns)
    }

    fn resident<S: Named>(parts: &[Finished], output: Output) -> Result<Self::Resident<S>> {
        Ok(parts[0].table::<T, S>(output))
    }
}

/// Implements the trait for the tuple of these types, and for each shorter one. Each member is a table of one column.
macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
    (@one $($type:ident)*) => {
        impl<$($type: Element),*> ColumnTypes for ($($type,)*) {
            type Whole<S: Named> = ($(S::Value<$type, usize>,)*);
            type ByKey<S: Named> = ($(Vec<S::Value<$type, usize>>,)*);
            type Resident<S: Named> = ($(Table<'static, S::Cell<$type>>,)*);

            fn whole<S: Named>(mut parts: &[Finished], output: Output) -> Result<Self::Whole<S>> {
                Ok(($(<$type>::whole::<S>(next(&mut parts), output)?.remove(0),)*))
            }

            fn by_key<S: Named>(mut parts: &[Finished], output: Output) -> Result<Self::ByKey<S>> {
                Ok(($(<$type>::by_key::<S>(next(&mut parts), output)?.remove(0),)*))
            }

            fn resident<S: Named>(mut parts: &[Finished], output: Output) -> Result<Self::Resident<S>> {
                Ok(($(<$type>::resident::<S>(next(&mut parts), output)?,)*))
            }
        }
    };
}

tuples!(A B C D E F G H I J K L);

fn next<'a>(parts: &mut &'a [Finished]) -> &'a [Finished] {
    parts.split_off(..1).expect("each column has a part")
}
