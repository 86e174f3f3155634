//! A search of a few rows among very many takes little longer than reading those does. So it does not read them first to
//! see that they are finite, but looks at a value that it computes from each anyway.

use crate::data::resident::Resident;
use crate::data::table::Strides;
use crate::runtime::gpu::Buffer;
use crate::runtime::simd::Simd;
use crate::{Device, Result, Table};

/// A second set that has yet to be checked, if there is one.
pub(super) struct Unchecked<'a, T>(pub Option<Table<'a, T>>);

impl<T: Simd> Unchecked<'_, T> {
    /// Refuses the set if it is not finite. The buffer starts with a `W` for each of its rows, which is finite only if
    /// that row is.
    pub fn check<W: Simd>(&mut self, device: &Device, witnesses: &Buffer) -> Result<()> {
        let Some(table) = self.0.take() else {
            return Ok(());
        };
        let borrowed = Buffer {
            gpu: witnesses.gpu.clone(),
            is_borrowed: true,
            ..*witnesses
        };
        let column = Resident::new(borrowed, (table.rows(), 1), Strides::row_major(1));
        match device.survey::<W>(&column.into_table())?.first_not_finite {
            Some(_) => device.check_finite(&table, "points of the second set"),
            None => Ok(()),
        }
    }
}
