//! What the [`Ranks`] of a job need of devices and tables.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::table::Strides;
use crate::base::memory;
use crate::base::ranks::{Ranks, Team, threads_for_one_of};
use crate::{Device, Element, Result, Table};

const CELLS_HASHED_AT_ONCE: usize = 1 << 16;

impl Device {
    /// As [`Device::auto`], for one of these ranks. Those on a machine take its GPUs in turn, and divide its
    /// cores among them. Every rank must make this call.
    pub fn for_rank(ranks: &dyn Ranks) -> Result<Self> {
        let (turn, neighbours) = ranks.place_on_machine();
        Self::auto_in_turn(turn).with_threads(threads_for_one_of(neighbours))
    }
}

impl Team<'_> {
    /// Refuses tables that differ among the ranks. A program that gave each rank its own part of the points
    /// would otherwise get an answer, and a wrong one.
    #[inline(never)]
    pub(crate) fn agree_on_tables<'t, T: Element>(
        &self,
        tables: &mut dyn Iterator<Item = &'t Table<'t, T>>,
    ) -> Result<()> {
        if self.is_alone() {
            return Ok(());
        }
        let mut hasher = DefaultHasher::new();
        for table in tables {
            let table = table.clone().download()?.with_nan_for_missing()?;
            let ((rows, width), view) = (table.shape(), table.into_bits().to_host()?);
            (rows, width, size_of::<T>()).hash(&mut hasher);
            let at_once = (CELLS_HASHED_AT_ONCE / width.max(1)).max(1);
            let mut cells = memory::allocate(at_once * width)?;
            for first in (0..rows).step_by(at_once).take_while(|_| width > 0) {
                let count = at_once.min(rows - first);
                view.copy_rows(first..first + count, &mut cells, Strides::row_major(width));
                hasher.write(bytemuck::cast_slice(&cells[..count * width]));
            }
        }
        self.agree(
            hasher.finish(),
            "have different inputs; each needs the whole of the same",
        )
    }
}
