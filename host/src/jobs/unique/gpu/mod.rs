//! The GPU schedule of `unique`: find each row's first equal, list those firsts, and put them in order.

mod order;

use std::sync::Arc;

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::kernel::Kernel;
use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::arch::warp::WARP_SIZE;
use tuplewise_gpu::jobs::unique::kernels::{
    Compare, CountRows, Fingerprint, Gather, Meet, Number, Settle, Sweep,
};
use tuplewise_gpu::jobs::unique::{KeyColumns, Slots};

use super::keys::{Order, Placed, cells_of};
use crate::base::element::Bits;
use crate::base::progress::PartWay;
use crate::data::resident::Resident;
use crate::data::table::{AnyTable, BitsTable, Strides, with_bits};
use crate::primitives::sort::{List, Marks};
use crate::runtime::gpu::Gpu;
use crate::{Result, Table};

/// About what a large card runs at once.
const THREADS_TO_FILL_A_GPU: u64 = 1 << 18;
/// Fewer measure slower, as a thread's start then costs more than its reads.
const CELLS_FOR_A_LANE: u32 = 16;

/// The groups of equal keys.
pub(crate) struct Groups<'a> {
    gpu: &'a Arc<Gpu>,
    keys: Placed<'a>,
    /// Flags each group's first row.
    marks: Marks,
    /// Each row's first, unless the groups are runs.
    firsts: Option<List<u32>>,
    /// Each group's first row.
    pub index: List<u32>,
}

impl<'a> Groups<'a> {
    /// # Panics
    /// If `keys` were not placed on this GPU.
    pub fn find(gpu: &'a Arc<Gpu>, keys: Placed<'a>, part_way: &mut PartWay) -> Result<Self> {
        let is_here = |part: &AnyTable| part.resident().is_some_and(|table| table.is_on(gpu));
        assert!(keys.parts.iter().all(is_here));
        let (marks, firsts) = match keys.order {
            // SAFETY: the keys are on this GPU, as asserted.
            Order::Consecutive => (Marks::new(unsafe { differences(gpu, &keys, None) }?)?, None),
            Order::First | Order::Sorted => {
                // SAFETY: the keys are on this GPU, as asserted.
                let (marks, firsts) = unsafe { first_equals(gpu, &keys) }?;
                (marks, Some(firsts))
            }
        };
        part_way(0.5)?;
        let mut index = marks.places()?;
        if keys.order == Order::Sorted {
            // SAFETY: the keys are on this GPU, as asserted, and the index lists rows that all differ.
            index = unsafe { order::sorted(gpu, &keys, index, part_way) }?;
        }
        Ok(Self {
            gpu,
            keys,
            marks,
            firsts,
            index,
        })
    }

    /// Each row's group.
    pub fn inverse(&self) -> Result<List<u32>> {
        let Some(firsts) = &self.firsts else {
            return self.marks.numbers();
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
        let counts = List::filled(self.gpu, self.index.len, 1)?;
        let rows = self.keys.rows;
        let count = CountRows {
            groups: inverse.global(),
            is_first: self.marks.flags.global(),
            counts: counts.global(),
            rows,
        };
        // SAFETY: each row has a flag and a group, and each group a count.
        unsafe {
            self.gpu
                .cover(rows.into(), CountRows::ROWS_IN_A_BLOCK, count)?
        };
        Ok(counts)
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

/// Flags the rows that have no equal before them, and gives each row's first equal.
///
/// # Safety
/// The keys are on this GPU.
unsafe fn first_equals(gpu: &Arc<Gpu>, keys: &Placed) -> Result<(Marks, List<u32>)> {
    let (rows, compared) = (keys.rows, keys.compared());
    let (key, lanes) = (
        List::from_slice(gpu, &compared)?,
        lanes_for_a_row(&compared, rows),
    );
    let firsts = List::new(gpu, rows)?;
    let mut pending = None;
    loop {
        let (fingerprints, slots) = (List::new(gpu, rows)?, Slots::for_rows(rows));
        let fingerprint = Fingerprint {
            key: key.global(),
            fingerprints: fingerprints.global(),
            seed: keys.new_seed(),
            parts: key.len,
            rows,
            lanes,
        };
        // SAFETY: the cells are the keys', which are on this GPU.
        unsafe { for_each(gpu, u64::from(rows) * u64::from(lanes), fingerprint)? };

        let (earliest, table) = (
            List::filled(gpu, rows, u32::MAX)?,
            gpu.filled(slots.count, 0_u32)?,
        );
        let meet = Meet {
            fingerprints: fingerprints.global(),
            table: table.global(),
            slots,
            pending: List::global_or_none(pending.as_ref()),
            owners: firsts.global(),
            earliest: earliest.global(),
            rows,
        };
        let is_first = List::new(gpu, rows)?;
        let settle = Settle {
            firsts: firsts.global(),
            earliest: earliest.global(),
            is_first: is_first.global(),
            rows,
        };
        // SAFETY: the lists are as the kernels say, and a row that is not pending has its first.
        unsafe {
            for_each(gpu, rows.into(), meet)?;
            for_each(gpu, rows.into(), settle)?;
        }
        drop((fingerprints, table, earliest));

        let marks = Marks::new(is_first)?;
        if marks.count == rows {
            return Ok((marks, firsts));
        }
        // SAFETY: the caller guarantees that the keys are on this GPU, and `Settle` leaves a row in each first.
        let collisions = Marks::new(unsafe { differences(gpu, keys, Some(&firsts)) }?)?;
        if collisions.count == 0 {
            return Ok((marks, firsts));
        }
        pending = Some(collisions.flags);
    }
}

/// Flags the rows that differ from their firsts; or without those, the rows that start a run.
///
/// # Safety
/// The keys are on this GPU, and `firsts` has a row of them for each of their rows.
unsafe fn differences(
    gpu: &Arc<Gpu>,
    keys: &Placed,
    firsts: Option<&List<u32>>,
) -> Result<List<u8>> {
    let differs = List::filled(gpu, keys.rows, 0)?;
    let others: Global<u32> = List::global_or_none(firsts);
    for cells in keys.compared() {
        let sweep = Sweep {
            cells,
            rows: keys.rows,
        };
        let compare = Compare {
            sweep,
            others,
            differs: differs.global(),
        };
        // SAFETY: the cells are the keys', which are on this GPU, and each first is a row.
        unsafe { gpu.cover(sweep.count(), Sweep::CELLS_IN_A_BLOCK, compare)? };
    }
    if firsts.is_none() && keys.rows > 0 {
        differs.buffer.write(0, &[1_u8])?;
    }
    Ok(differs)
}

/// Several threads share a row where its cells are neighbours, so that they read few lines at once,
/// or where there are too few rows to fill the card.
fn lanes_for_a_row(key: &[KeyColumns], rows: u32) -> u32 {
    let Some(widest) = key.iter().max_by_key(|cells| cells.columns) else {
        return 1;
    };
    let mut lanes = widest.columns.div_ceil(CELLS_FOR_A_LANE);
    if !widest.lies_by_rows() {
        lanes = lanes.min((THREADS_TO_FILL_A_GPU / u64::from(rows.max(1))) as u32);
    }
    lanes.next_power_of_two().min(WARP_SIZE)
}

/// Queues a kernel of this module with at least so many threads.
///
/// # Safety
/// As for [`Gpu::cover`].
unsafe fn for_each<K: Kernel>(gpu: &Gpu, threads: u64, arguments: K) -> Result<()> {
    // SAFETY: the arguments suit so many threads, which the caller guarantees.
    unsafe { gpu.cover(threads, THREADS_IN_A_BLOCK, arguments) }
}
