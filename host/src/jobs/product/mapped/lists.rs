//! A product's lists, in the type that a function of its rows computes in.

use tuplewise_gpu::jobs::product::Steps;

use crate::base::error::require;
use crate::base::memory;
use crate::data::table::{BitsTable, Strides, View};
use crate::formula::{ExactList, ExactValue};
use crate::jobs::product::problem::{ListValues, readable};
use crate::{Element, Float, Product, Result, Table};

/// The values of one list.
#[derive(Clone, Debug)]
pub enum List<'a, V> {
    /// In a table of one column.
    Stored(Table<'a, V>),
    /// Worked out as they are needed.
    Steps(Steps),
}

/// A list, with what it was rounded from.
#[derive(Clone, Debug)]
pub struct Input<'a, V> {
    /// What a device reads.
    pub list: List<'a, V>,
    /// For a test to be exact. Floats that came in binary have none.
    pub exact: Option<ExactList<'a>>,
    /// If rounding changed an integer: the error for a job that reads it outside an exact comparison.
    pub refusal: Option<String>,
}

impl<'a, V> From<List<'a, V>> for Input<'a, V> {
    fn from(list: List<'a, V>) -> Self {
        Self {
            list,
            exact: None,
            refusal: None,
        }
    }
}

impl<'a, V: Float> Input<'a, V> {
    /// From a list of integers or booleans, which has this number among the product's.
    pub fn of_integers<T: Element>(list: &Table<'a, T>, number: usize) -> Result<Self> {
        let (list, mut refusal) = (readable(list)?, None);
        let (length, unused_bits) = (list.rows(), 64 - 8 * size_of::<T>());
        let integer = move |value: T| match T::TYPE.is_signed_integer() {
            true => i128::from((value.to_raw() << unused_bits) as i64 >> unused_bits),
            false => i128::from(value.to_raw()),
        };
        let mut floats = memory::allocate::<V>(length)?;
        let (mut low, mut high) = (i128::MAX, i128::MIN);
        for (float, &value) in floats.iter_mut().zip(list.as_slice().unwrap_or_default()) {
            let integer = integer(value);
            if integer as f64 as i128 != integer && refusal.is_none() {
                refusal = Some(format!(
                    "list {number} has {integer}, which a function's f64 cannot hold exactly"
                ));
            }
            *float = V::narrowed(integer as f64);
            (low, high) = (low.min(integer), high.max(integer));
        }
        // No integer is nearer to zero than 1 or -1.
        let telling = [low, 1.min(high).max(low), (-1).min(high).max(low), high];
        let telling = telling.map(|integer| ExactValue::Decimal(integer, 0));
        let value = move |index: u64| {
            ExactValue::Decimal(
                integer(list.as_slice().unwrap_or_default()[index as usize]),
                0,
            )
        };
        Ok(Input {
            list: List::Stored(
                View::owning(floats, (length, 1), Strides::row_major(1)).into_table(),
            ),
            exact: Some(ExactList::new(value, telling)),
            refusal,
        })
    }
}

impl<'a, V> List<'a, V> {
    pub(crate) fn stored(&self) -> Option<&Table<'a, V>> {
        match self {
            Self::Stored(table) => Some(table),
            Self::Steps(_) => None,
        }
    }
}

impl<V: Float> List<'_, V> {
    /// With any stored values as a slice on the host.
    pub(crate) fn on_host(&self) -> Result<Self> {
        match self {
            Self::Stored(table) => readable(table).map(Self::Stored),
            steps => Ok(steps.clone()),
        }
    }
}

/// `V` is the elements' own [`Element::Float`].
pub(super) fn of_product<'a, T: Element, V: Float>(
    product: &Product<'a, T>,
) -> Result<Vec<Input<'a, V>>> {
    let ListValues::Values(lists) = &product.job.cells else {
        let indices = |(list, &(length, _)): (usize, &(u64, usize))| {
            require!(
                length <= 1 << f64::MANTISSA_DIGITS,
                "list {list} has {length} indices, and a function's f64 holds only those up to 2^53"
            );
            let value = |index: u64| ExactValue::Decimal(index.into(), 0);
            let telling = [0, 1, length.saturating_sub(1)].map(value);
            Ok(Input {
                exact: Some(ExactList::new(value, telling)),
                ..List::Steps(Steps::INDICES).into()
            })
        };
        return product.job.shapes.iter().enumerate().map(indices).collect();
    };
    let stored = |(number, list): (usize, &BitsTable<'a>)| match T::TYPE.is_float() {
        // SAFETY: any bits make a float.
        true => Ok(List::Stored(unsafe { Product::<V>::typed(list.clone()) }).into()),
        // SAFETY: the list is one of a product of `T`.
        false => Input::of_integers(&unsafe { Product::<T>::typed(list.clone()) }, number),
    };
    lists.iter().enumerate().map(stored).collect()
}
