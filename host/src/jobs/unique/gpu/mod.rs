//! The GPU schedule of `unique`: find each row's first equal, list those firsts, and put them in order.

mod equals;
mod order;

use std::sync::Arc;

use tuplewise_gpu::arch::kernel::Kernel;
use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::jobs::unique::KeyColumns;
use tuplewise_gpu::jobs::unique::kernels::{CountRows, Gather, Number, Sweep};

use self::equals::{claim, claimed, differences, first_equals, settle};
use super::keys::{Order, Placed, cells_of};
use crate::base::element::Bits;
use crate::base::progress::PartWay;
use crate::data::resident::Resident;
use crate::data::table::{AnyTable, BitsTable, Strides, with_bits};
use crate::primitives::sort::{List, Marks};
use crate::runtime::gpu::Gpu;
use crate::{Result, Table};

/// A pass over so many rows takes longer than another wait does.
const LEAST_ROWS_TO_GLANCE: u32 = 1 << 22;

/// The groups of equal keys.
pub(crate) struct Groups<'a> {
    gpu: &'a Arc<Gpu>,
    keys: Placed<'a>,
    /// Flags each group's first row, or its code.
    marks: Marks,
    members: Members,
    /// Each group's first row.
    pub index: List<u32>,
}

/// Which mark is each row's.
enum Members {
    /// The last at or before it.
    Runs,
    /// That at its first row.
    Firsts(List<u32>),
    /// That at its code.
    Codes(List<u32>),
}

impl<'a> Groups<'a> {
    /// # Panics
    /// If `keys` were not placed on this GPU.
    pub fn find(gpu: &'a Arc<Gpu>, keys: Placed<'a>, part_way: &mut PartWay) -> Result<Self> {
        let is_here = |part: &AnyTable| part.resident().is_some_and(|table| table.is_on(gpu));
        assert!(keys.parts.iter().all(is_here));
        // SAFETY: the keys are on this GPU, as asserted, and the code and its table are theirs.
        let (marks, members, table) = unsafe {
            if keys.order == Order::Consecutive {
                let starts = differences(gpu, &keys, None)?;
                (Marks::new(starts)?, Members::Runs, None)
            } else {
                let code = keys.code(LEAST_ROWS_TO_GLANCE, |key, rows| {
                    order::spreads(gpu, key, rows, None)
                })?;
                if let Some((code, slots)) = code.and_then(|it| Some((it, keys.slots_for(&it)?))) {
                    let (codes, table) = claim(gpu, code, slots, keys.rows)?;
                    if keys.order == Order::Sorted {
                        (claimed(gpu, &table)?, Members::Codes(codes), Some(table))
                    } else {
                        let is_first = settle(gpu, &codes, &table, false)?;
                        (Marks::new(is_first)?, Members::Firsts(codes), None)
                    }
                } else {
                    let (marks, firsts) = first_equals(gpu, &keys, code)?;
                    (marks, Members::Firsts(firsts), None)
                }
            }
        };
        part_way(0.5)?;
        let mut index = marks.places()?;
        if let Some(table) = table {
            // SAFETY: there is a mark for each slot.
            index = unsafe { table.take(&index) }?;
        } else if keys.order == Order::Sorted {
            // SAFETY: the keys are on this GPU, as asserted, and the index lists rows that all differ.
            index = unsafe { order::sorted(gpu, &keys, index, part_way) }?;
        }
        Ok(Self {
            gpu,
            keys,
            marks,
            members,
            index,
        })
    }

    /// Each row's group.
    pub fn inverse(&self) -> Result<List<u32>> {
        let firsts = match &self.members {
            Members::Runs => return self.marks.numbers(),
            Members::Firsts(firsts) if self.keys.order == Order::Sorted => firsts,
            Members::Firsts(places) | Members::Codes(places) => {
                // SAFETY: each is the place of a mark.
                return unsafe { self.marks.numbers_at(places) };
            }
        };
        let numbers = List::new(self.gpu, self.keys.rows)?;
        let groups = self.index.len;
        let number = Number {
            firsts: self.index.global(),
            numbers: numbers.global(),
            groups,
        };
        // SAFETY: the index lists distinct rows, and each row's first is among them.
        unsafe {
            for_each(self.gpu, groups.into(), number)?;
            numbers.take(firsts)
        }
    }

    /// The rows in each group.
    ///
    /// # Safety
    /// `inverse` is what [`Groups::inverse`] gave.
    pub unsafe fn counts(&self, inverse: &List<u32>) -> Result<List<u64>> {
        let (rows, groups) = (self.keys.rows, self.index.len);
        let is_first = match self.members {
            Members::Codes(_) => None,
            _ => Some(&self.marks.flags),
        };
        if groups == rows {
            return List::filled(self.gpu, groups, 1);
        }
        let counts = List::filled(self.gpu, groups, is_first.is_some().into())?;
        let count = CountRows {
            groups: inverse.global(),
            is_first: List::global_or_none(is_first),
            counts: counts.global(),
            rows,
        };
        // SAFETY: each row has a group and any flag, and each group a count.
        unsafe {
            self.gpu
                .cover(rows.into(), CountRows::ROWS_IN_A_BLOCK, count)?
        };
        Ok(counts)
    }

    /// Frees all but any borrowed keys, as dropping those waits for the queued work.
    pub fn into_lent_keys(self) -> Vec<AnyTable<'a>> {
        let mut parts = self.keys.into_parts();
        parts.retain(|part| part.resident().is_some_and(Resident::is_lent));
        parts
    }

    /// Each group's first row, whole, on the GPU.
    pub fn rows(&self) -> Result<Vec<AnyTable<'static>>> {
        let gathered = |part: &AnyTable| {
            let cells = cells_of(part).pop();
            // SAFETY: the table and the cells are those of one part of the keys.
            let bits = unsafe {
                with_bits!(&part.bits, |table| BitsTable::new(
                    self.gather(table, cells)?
                ))
            };
            Ok(part.with_cells(bits))
        };
        self.keys.parts.iter().map(gathered).collect()
    }

    /// # Safety
    /// `table` is a part of the keys, and `cells` are its [`cells_of`].
    unsafe fn gather<B: Bits>(
        &self,
        table: &Table<B>,
        cells: Option<KeyColumns>,
    ) -> Result<Table<'static, B>> {
        let (rows, width) = (self.index.len as usize, table.width());
        let buffer = self.gpu.allocate::<B>(rows as u64 * width as u64)?;
        let mut strides = Strides::row_major(width);
        if let Some(cells) = cells {
            if width > 1 && !cells.lies_by_rows() {
                strides = Strides::column_major(rows);
            }
            let sweep = Sweep {
                cells: cells.as_wide_integers(),
                rows: self.index.len,
            };
            let gather = Gather {
                sweep,
                chosen: self.index.global(),
                output: buffer.global(),
            };
            // SAFETY: the index lists rows of the table, and the buffer has room for them.
            unsafe {
                self.gpu
                    .cover(sweep.count(), Sweep::CELLS_IN_A_BLOCK, gather)?
            };
        }
        Ok(Resident::new(buffer, (rows, width), strides).into_table())
    }
}

/// Queues a kernel of this module with at least so many threads.
///
/// # Safety
/// As for [`Gpu::cover`].
unsafe fn for_each<K: Kernel>(gpu: &Gpu, threads: u64, arguments: K) -> Result<()> {
    // SAFETY: the arguments suit so many threads, which the caller guarantees.
    unsafe { gpu.cover(threads, THREADS_IN_A_BLOCK, arguments) }
}
