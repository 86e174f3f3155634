//! Tables whose type is known only at run time, so that a job's code is compiled once for each size
//! of cell, and in this crate.

use std::any::TypeId;

use tuplewise_gpu::math::element::ElementType;

use super::{Storage, Table, Validity};
use crate::base::element::Bits;
use crate::data::resident::Resident;
use crate::{Element, Result};

/// A table as the unsigned integers that have its cells' bits.
#[derive(Clone, Debug)]
pub enum BitsTable<'a> {
    U8(Table<'a, u8>),
    U16(Table<'a, u16>),
    U32(Table<'a, u32>),
    U64(Table<'a, u64>),
}

impl<'a> BitsTable<'a> {
    pub fn new<B: Bits>(table: Table<'a, B>) -> Self {
        // SAFETY: `B` is the unsigned integer of its size.
        unsafe {
            match size_of::<B>() {
                1 => Self::U8(table.reinterpreted()),
                2 => Self::U16(table.reinterpreted()),
                4 => Self::U32(table.reinterpreted()),
                _ => Self::U64(table.reinterpreted()),
            }
        }
    }

    /// `None` if its cells have another size.
    pub fn into_table<B: Bits>(self) -> Option<Table<'a, B>> {
        // SAFETY: `B` is the unsigned integer of its size.
        unsafe {
            match (self, size_of::<B>()) {
                (Self::U8(table), 1) => Some(table.reinterpreted()),
                (Self::U16(table), 2) => Some(table.reinterpreted()),
                (Self::U32(table), 4) => Some(table.reinterpreted()),
                (Self::U64(table), 8) => Some(table.reinterpreted()),
                _ => None,
            }
        }
    }
}

/// Evaluates the body on whichever table a [`BitsTable`] holds.
macro_rules! with_bits {
    ($bits:expr, |$table:pat_param| $body:expr) => {
        match $bits {
            $crate::data::table::BitsTable::U8($table) => $body,
            $crate::data::table::BitsTable::U16($table) => $body,
            $crate::data::table::BitsTable::U32($table) => $body,
            $crate::data::table::BitsTable::U64($table) => $body,
        }
    };
}
pub(crate) use with_bits;

/// A table, and the type that its bits stand for.
#[derive(Clone, Debug)]
pub struct AnyTable<'a> {
    pub(crate) element: ElementType,
    pub(crate) bits: BitsTable<'a>,
    /// Tells `bool` from `u8`.
    rust_type: TypeId,
}

impl<'a> AnyTable<'a> {
    pub(crate) fn new<T: Element>(table: Table<'a, T>) -> Self {
        Self {
            element: T::TYPE,
            bits: BitsTable::new(table.into_bits()),
            rust_type: TypeId::of::<T>(),
        }
    }

    /// Other cells of the same type.
    pub(crate) fn with_cells<'b>(&self, bits: BitsTable<'b>) -> AnyTable<'b> {
        AnyTable {
            element: self.element,
            bits,
            rust_type: self.rust_type,
        }
    }

    pub(super) fn is<T: Element>(&self) -> bool {
        self.rust_type == TypeId::of::<T>()
    }

    pub(crate) fn resident(&self) -> Option<&Resident> {
        with_bits!(&self.bits, |table| table.resident())
    }

    pub(crate) fn validity(&self) -> Option<&Validity<'a>> {
        with_bits!(&self.bits, |table| table.validity.as_ref())
    }

    pub(super) fn check_rows(&self) -> Result<()> {
        with_bits!(&self.bits, |table| table.check_rows())
    }

    /// The numbers of rows and of columns.
    pub(crate) fn shape(&self) -> (usize, usize) {
        with_bits!(&self.bits, |table| table.shape())
    }

    /// # Safety
    /// As for [`Table::from_bits`].
    pub(crate) unsafe fn into_typed<T: Element>(self) -> Table<'a, T> {
        let bits = BitsTable::into_table(self.bits).expect("the table has this type");
        // SAFETY: every cell has the bits of a `T`, which the caller guarantees.
        unsafe { Table::from_bits(bits) }
    }
}

impl<'a, T: Element> Table<'a, T> {
    pub(crate) fn into_bits(self) -> Table<'a, T::Bits> {
        // SAFETY: any bits make an unsigned integer.
        unsafe { self.reinterpreted() }
    }

    /// # Safety
    /// Every cell has the bits of a `T`, as a copy of a cell of such a table does.
    pub(crate) unsafe fn from_bits(bits: Table<'a, T::Bits>) -> Self {
        // SAFETY: every cell has the bits of a `T`, which the caller guarantees.
        unsafe { bits.reinterpreted() }
    }

    /// # Safety
    /// Every cell has the bits of a `U`.
    unsafe fn reinterpreted<U>(self) -> Table<'a, U> {
        let storage = match self.storage {
            // SAFETY: every cell has the bits of a `U`, which the caller guarantees.
            Storage::Host(view) => Storage::Host(unsafe { view.reinterpreted() }),
            Storage::Gpu(resident) => Storage::Gpu(resident),
        };
        Table {
            validity: self.validity,
            ragged: self.ragged,
            ..storage.into_table()
        }
    }
}
