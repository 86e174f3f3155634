//! A product's lists, in the type that a function of its rows computes in.

use tuplewise_gpu::product::Steps;

use crate::error::require;
use crate::product::problem::{Cells, readable};
use crate::table::{BitsTable, Strides, View};
use crate::{Element, Float, Product, Result, Table, cpu};

/// The values of one list.
#[derive(Clone, Debug)]
pub enum List<'a, V> {
    /// In a table of one column.
    Stored(Table<'a, V>),
    /// Worked out as they are needed.
    Steps(Steps),
}

impl<'a, V> List<'a, V> {
    pub(super) fn stored(&self) -> Option<&Table<'a, V>> {
        match self {
            Self::Stored(table) => Some(table),
            Self::Steps(_) => None,
        }
    }
}

/// `V` is the elements' own [`Element::Float`].
pub(super) fn of_product<'a, T: Element, V: Float>(
    product: &Product<'a, T>,
) -> Result<Vec<List<'a, V>>> {
    let Cells::Values(lists) = &product.job.cells else {
        let indices = |(list, &(length, _)): (usize, &(u64, usize))| {
            require!(
                length <= 1 << f64::MANTISSA_DIGITS,
                "list {list} has {length} indices, and a function's f64 holds only those up to 2^53"
            );
            Ok(List::Steps(Steps::INDICES))
        };
        return product.job.shapes.iter().enumerate().map(indices).collect();
    };
    let stored = |(number, list): (usize, &BitsTable<'a>)| {
        let list = match T::TYPE.is_float() {
            true => Product::<V>::typed(list.clone()),
            false => from_integers(&Product::<T>::typed(list.clone()), number)?,
        };
        Ok(List::Stored(list))
    };
    lists.iter().enumerate().map(stored).collect()
}

fn from_integers<T: Element, V: Float>(
    list: &Table<T>,
    number: usize,
) -> Result<Table<'static, V>> {
    let list = readable(list)?;
    let mut floats = cpu::allocate::<V>(list.rows())?;
    let unused_bits = 64 - 8 * size_of::<T>();
    for (float, value) in floats.iter_mut().zip(list.as_slice().unwrap_or_default()) {
        let integer = match T::TYPE.is_signed_integer() {
            true => i128::from((value.to_raw() << unused_bits) as i64 >> unused_bits),
            false => i128::from(value.to_raw()),
        };
        require!(
            integer as f64 as i128 == integer,
            "list {number} has {integer}, which a function's f64 cannot hold exactly"
        );
        *float = V::narrowed(integer as f64);
    }
    Ok(View::owning(floats, (list.rows(), 1), Strides::row_major(1)).into_table())
}
