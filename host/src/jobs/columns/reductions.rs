//! The reductions as the `columns` job takes them: the thin layer that gives its results their types.

use tuplewise_gpu::jobs::columns::Wanted;

use super::outcome::{Entry, Outcome, Request};
use crate::base::element::sealed::Sum as _;
use crate::primitives::reductions::Reductions;
use crate::primitives::reductions::named::{ArgMax, ArgMin, Count, Max, Mean, Min, Std, Sum, Var};
use crate::{Element, Fields, Result};
use sealed::Statistic;

/// A reduction that [`Columns::reduce`](crate::Columns::reduce) takes, for columns of the types `T`.
///
/// | Reduction | Its value for a column of `T` |
/// |---|---|
/// | [`Count`] | `u64`, the values that are present |
/// | [`Sum`] | [`T::Sum`](Element::Sum): `i128` or `f64` |
/// | [`Mean`], [`Var`], [`Std`] | `Option<f64>` |
/// | [`Min`], [`Max`] | `Option<T>` |
/// | [`ArgMin`], [`ArgMax`] | `Option<usize>`, the row |
pub trait ColumnReduction<T: ColumnTypes>: Reductions {
    /// Its result: a value for each column, in a `Vec` for a table and in a tuple for a tuple.
    type Output;
    /// Its result by key: the same, with a `Vec` over the groups in place of each value.
    type ByKey;

    #[doc(hidden)]
    fn request(&self) -> Request;
    #[doc(hidden)]
    fn output(&self, outcome: &Outcome) -> Result<Self::Output>;
    #[doc(hidden)]
    fn by_key(&self, outcome: &Outcome) -> Result<Self::ByKey>;
}

/// The [`Fields`] that can be reduced: an [`Element`] for a table, or a tuple of them for a tuple of
/// columns.
pub trait ColumnTypes: Fields {
    #[doc(hidden)]
    type Each<S: Statistic>;
    #[doc(hidden)]
    type EachByKey<S: Statistic>;

    #[doc(hidden)]
    fn each<S: Statistic>(outcome: &Outcome) -> Result<Self::Each<S>>;
    #[doc(hidden)]
    fn each_by_key<S: Statistic>(outcome: &Outcome) -> Result<Self::EachByKey<S>>;
}

mod sealed {
    use super::{Element, Entry};

    /// A reduction that has one value for a column.
    pub trait Statistic {
        type Value<T: Element>: Send;

        fn value<T: Element>(entry: Entry) -> Self::Value<T>;
    }
}

macro_rules! statistics {
    ($($name:ident: $wanted:ident, |$entry:ident| -> $value:ty $body:block)*) => {$(
        impl Statistic for $name {
            type Value<T: Element> = $value;

            #[inline]
            fn value<T: Element>($entry: Entry) -> $value $body
        }

        impl<T: ColumnTypes> ColumnReduction<T> for $name {
            type Output = T::Each<Self>;
            type ByKey = T::EachByKey<Self>;

            fn request(&self) -> Request {
                Request::one(Wanted::$wanted)
            }

            fn output(&self, outcome: &Outcome) -> Result<Self::Output> {
                T::each::<Self>(outcome)
            }

            fn by_key(&self, outcome: &Outcome) -> Result<Self::ByKey> {
                T::each_by_key::<Self>(outcome)
            }
        }
    )*};
}

statistics! {
    Count: NONE, |entry| -> u64 { entry.count }
    Sum: SUM, |entry| -> T::Sum { T::Sum::from_bits(if T::TYPE.is_float() { entry.float_sum().to_bits().into() } else { entry.integer_sum() as u128 }) }
    Mean: MEAN, |entry| -> Option<f64> { entry.mean() }
    Var: SPREAD, |entry| -> Option<f64> { entry.variance() }
    Std: SPREAD, |entry| -> Option<f64> { entry.deviation() }
    Min: LEAST, |entry| -> Option<T> { entry.least().map(|(bits, _)| T::from_raw(bits)) }
    Max: GREATEST, |entry| -> Option<T> { entry.greatest().map(|(bits, _)| T::from_raw(bits)) }
    ArgMin: LEAST_AND_ROW, |entry| -> Option<usize> { entry.least().map(|(_, row)| row as usize) }
    ArgMax: GREATEST_AND_ROW, |entry| -> Option<usize> { entry.greatest().map(|(_, row)| row as usize) }
}

impl<T: ColumnTypes, R: ColumnReduction<T>> ColumnReduction<T> for Option<R> {
    type Output = Option<R::Output>;
    type ByKey = Option<R::ByKey>;

    fn request(&self) -> Request {
        self.as_ref().map_or(Request::NONE, R::request)
    }

    fn output(&self, outcome: &Outcome) -> Result<Self::Output> {
        self.as_ref().map(|it| it.output(outcome)).transpose()
    }

    fn by_key(&self, outcome: &Outcome) -> Result<Self::ByKey> {
        self.as_ref().map(|it| it.by_key(outcome)).transpose()
    }
}

impl<T: Element> ColumnTypes for T {
    type Each<S: Statistic> = Vec<S::Value<T>>;
    type EachByKey<S: Statistic> = Vec<Vec<S::Value<T>>>;

    fn each<S: Statistic>(outcome: &Outcome) -> Result<Self::Each<S>> {
        outcome.of_each_column(S::value::<T>)
    }

    fn each_by_key<S: Statistic>(outcome: &Outcome) -> Result<Self::EachByKey<S>> {
        outcome.of_each_column_and_group(S::value::<T>)
    }
}

/// Calls a macro with these names, and with each shorter list of them.
macro_rules! for_each_length {
    ($implement:ident:) => {};
    ($implement:ident: $first:ident $($rest:ident)*) => {
        $implement!($first $($rest)*);
        for_each_length!($implement: $($rest)*);
    };
}

macro_rules! tuple_of_reductions {
    ($($name:ident)*) => {
        #[allow(non_snake_case, reason = "the types' names double as the fields'")]
        impl<T: ColumnTypes, $($name: ColumnReduction<T>),*> ColumnReduction<T> for ($($name,)*) {
            type Output = ($($name::Output,)*);
            type ByKey = ($($name::ByKey,)*);

            fn request(&self) -> Request {
                let ($($name,)*) = self;
                Request::NONE$(.and($name.request()))*
            }

            fn output(&self, outcome: &Outcome) -> Result<Self::Output> {
                let ($($name,)*) = self;
                Ok(($($name.output(outcome)?,)*))
            }

            fn by_key(&self, outcome: &Outcome) -> Result<Self::ByKey> {
                let ($($name,)*) = self;
                Ok(($($name.by_key(outcome)?,)*))
            }
        }
    };
}

macro_rules! tuple_of_columns {
    ($($type:ident)*) => {
        impl<$($type: Element),*> ColumnTypes for ($($type,)*) {
            type Each<S: Statistic> = ($(S::Value<$type>,)*);
            type EachByKey<S: Statistic> = ($(Vec<S::Value<$type>>,)*);

            fn each<S: Statistic>(outcome: &Outcome) -> Result<Self::Each<S>> {
                let mut part = counter();
                Ok(($(S::value::<$type>(outcome.entry(part(), 0, 0)),)*))
            }

            fn each_by_key<S: Statistic>(outcome: &Outcome) -> Result<Self::EachByKey<S>> {
                let mut part = counter();
                Ok(($(outcome.of_each_group(part(), 0, S::value::<$type>)?,)*))
            }
        }
    };
}

for_each_length!(tuple_of_reductions: A B C D E F G H I);
for_each_length!(tuple_of_columns: A B C D E F G H I J K L);

/// Gives 0, 1, 2, and so on.
fn counter() -> impl FnMut() -> usize {
    let mut calls = 0;
    move || {
        calls += 1;
        calls - 1
    }
}
