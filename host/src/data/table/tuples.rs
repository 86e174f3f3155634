//! Rows whose fields may differ in type.

use super::{AnyTable, IntoTable, Table};
use crate::base::error::require;
use crate::{Element, Result};

/// Rows whose fields have the types `T`, as `unique` takes them, and `columns` takes its keys. The
/// values of `columns` can be either of the first two.
///
/// | Given | `T` | Rows come back as |
/// |---|---|---|
/// | Whatever converts to a [`Table`] | Its [`Element`] | A `Table` |
/// | A tuple of up to 12 columns, such as slices | The tuple of their types | A tuple of `Table`s of one column |
/// | A [`MixedTable`] | [`Mixed`] | A `MixedTable` |
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be read as rows",
    label = "expected a table, a tuple of columns or a `&MixedTable`",
    note = "a table is a reference to a slice, an array or a `Vec` of numbers, or of rows of one type of number",
    note = "borrow a `Vec` or an array, as `&rows`; give fields of different types as columns, as `(&ids, &prices)`"
)]
pub trait Tuples<'a, T: Fields>: sealed::Sealed<T> {
    /// Its tables, which have the same number of rows.
    #[doc(hidden)]
    fn into_parts(self) -> Result<Vec<AnyTable<'a>>>;
}

/// The types of the fields of some [`Tuples`].
pub trait Fields: sealed::Sealed<()> {
    /// The form in which a job returns such rows.
    type Tables;

    /// # Safety
    /// The parts have copies of the cells of what [`Tuples::into_parts`] gave, each of its own.
    #[doc(hidden)]
    unsafe fn from_parts(parts: Vec<AnyTable<'static>>) -> Self::Tables;
}

mod sealed {
    pub trait Sealed<T> {}
}

impl<'a, T: Element, I: Into<Table<'a, T>>> sealed::Sealed<T> for I {}

#[diagnostic::do_not_recommend]
impl<'a, T: Element, I: Into<Table<'a, T>>> Tuples<'a, T> for I {
    fn into_parts(self) -> Result<Vec<AnyTable<'a>>> {
        of_one_length(vec![AnyTable::new(self.into())])
    }
}

impl<T: Element> sealed::Sealed<()> for T {}

impl<T: Element> Fields for T {
    type Tables = Table<'static, T>;

    unsafe fn from_parts(mut parts: Vec<AnyTable<'static>>) -> Self::Tables {
        // SAFETY: the part's cells are copies of cells of type `T`, which the caller guarantees.
        unsafe { parts.remove(0).into_typed() }
    }
}

/// Implements the traits for the tuple of these columns and their types, and for each shorter one.
macro_rules! tuples {
    () => {};
    ($first:ident $first_type:ident $(, $column:ident $type:ident)*) => {
        tuples!(@one $first $first_type $(, $column $type)*);
        tuples!($($column $type),*);
    };
    (@one $($column:ident $type:ident),*) => {
        impl<'a, $($type: Element, $column: Into<Table<'a, $type>>),*> sealed::Sealed<($($type,)*)> for ($($column,)*) {}

        #[diagnostic::do_not_recommend]
        impl<'a, $($type: Element, $column: Into<Table<'a, $type>>),*> Tuples<'a, ($($type,)*)> for ($($column,)*) {
            #[allow(non_snake_case, reason = "the types' names double as the fields'")]
            fn into_parts(self) -> Result<Vec<AnyTable<'a>>> {
                let ($($column,)*) = self;
                single_columns(vec![$(AnyTable::new($column.into())),*])
            }
        }

        impl<$($type: Element),*> sealed::Sealed<()> for ($($type,)*) {}

        impl<$($type: Element),*> Fields for ($($type,)*) {
            type Tables = ($(Table<'static, $type>,)*);

            unsafe fn from_parts(mut parts: Vec<AnyTable<'static>>) -> Self::Tables {
                // SAFETY: each part's cells are copies of cells of its column's type, which the caller guarantees.
                unsafe { ($(parts.remove(0).into_typed::<$type>(),)*) }
            }
        }
    };
}

tuples!(A TA, B TB, C TC, D TD, E TE, F TF, G TG, H TH, I TI, J TJ, K TK, L TL);

fn single_columns(parts: Vec<AnyTable<'_>>) -> Result<Vec<AnyTable<'_>>> {
    for (number, part) in parts.iter().enumerate() {
        part.check_rows()?;
        let (_, width) = part.shape();
        require!(
            width == 1,
            "each member of a tuple is one column, and member {number} has {width}"
        );
    }
    of_one_length(parts)
}

fn of_one_length(parts: Vec<AnyTable<'_>>) -> Result<Vec<AnyTable<'_>>> {
    let mut column = 0;
    for part in &parts {
        part.check_rows()?;
        let ((rows, width), (first, _)) = (part.shape(), parts[0].shape());
        require!(
            rows == first,
            "column {column} has {rows} values, and column 0 has {first}"
        );
        column = width.saturating_add(column);
    }
    Ok(parts)
}

/// Tables side by side, whose number and types are chosen at run time.
///
/// ```
/// use tuplewise::MixedTable;
///
/// let rows = MixedTable::new().with(&[7_u8, 7, 8]).with(&[[0.5, 1.0], [0.5, 1.0], [0.5, 2.0]]);
/// assert_eq!(rows.part::<f64>(1).map(|part| part.width()), Some(2));
/// assert!(rows.part::<f32>(1).is_none());
/// ```
#[derive(Clone, Debug, Default)]
pub struct MixedTable<'a> {
    parts: Vec<AnyTable<'a>>,
}

impl<'a> MixedTable<'a> {
    /// One without rows or columns.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the columns of a table on the right. A job refuses parts of unequal length.
    pub fn with<T: Element>(mut self, part: impl IntoTable<'a, T>) -> Self {
        self.parts.push(AnyTable::new(part.into()));
        self
    }

    /// The part with this number, counting from 0, if there is one and it has the type `T`.
    pub fn part<T: Element>(&self, number: usize) -> Option<Table<'a, T>> {
        let part = self.parts.get(number).filter(|part| part.is::<T>())?;
        // SAFETY: it has that type.
        Some(unsafe { part.clone().into_typed() })
    }
}

/// The [`Fields`] of a [`MixedTable`].
#[derive(Clone, Copy, Debug)]
pub enum Mixed {}

impl sealed::Sealed<Mixed> for &MixedTable<'_> {}

#[diagnostic::do_not_recommend]
impl<'a> Tuples<'a, Mixed> for &MixedTable<'a> {
    fn into_parts(self) -> Result<Vec<AnyTable<'a>>> {
        of_one_length(self.parts.clone())
    }
}

impl sealed::Sealed<()> for Mixed {}

impl Fields for Mixed {
    type Tables = MixedTable<'static>;

    unsafe fn from_parts(parts: Vec<AnyTable<'static>>) -> Self::Tables {
        MixedTable { parts }
    }
}
