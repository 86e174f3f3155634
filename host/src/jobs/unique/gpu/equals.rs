//! Finds equal rows on a GPU: in a table that their codes index, or else in a hash table.

use std::sync::Arc;

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::warp::WARP_SIZE;
use tuplewise_gpu::block::sort::VALUES_IN_A_MOVE;
use tuplewise_gpu::jobs::unique::kernels::{
    Claim, Compare, Fingerprint, FlagClaimed, Meet, Scramble, Settle, Sweep,
};
use tuplewise_gpu::jobs::unique::{Code, KeyColumns, Slots};

use super::for_each;
use crate::Result;
use crate::jobs::unique::keys::Placed;
use crate::primitives::sort::{List, Marks};
use crate::runtime::gpu::Gpu;

/// About what a large card runs at once.
const THREADS_TO_FILL_A_GPU: u64 = 1 << 18;
/// Fewer measure slower, as a thread's start then costs more than its reads.
const CELLS_FOR_A_LANE: u32 = 16;

/// Each row's code, and each code's first row or else `u32::MAX`.
///
/// # Safety
/// The code's columns are on this GPU and have so many rows, and its greatest is below `slots`.
pub(super) unsafe fn claim(
    gpu: &Arc<Gpu>,
    code: Code,
    slots: u32,
    rows: u32,
) -> Result<(List<u32>, List<u32>)> {
    let (codes, table) = (List::new(gpu, rows)?, List::filled(gpu, slots, u32::MAX)?);
    let claim = Claim {
        code,
        codes: codes.global(),
        table: table.global(),
        rows,
    };
    // SAFETY: the lists are as the kernel says, and the caller guarantees the code.
    unsafe { gpu.cover(rows.into(), Claim::ROWS_IN_A_BLOCK, claim) }.map(|()| (codes, table))
}

/// Marks the codes that some row has.
pub(super) fn claimed(gpu: &Arc<Gpu>, table: &List<u32>) -> Result<Marks> {
    let flags = List::new(gpu, table.len)?;
    let flag = FlagClaimed {
        table: table.global(),
        flags: flags.global(),
        slots: table.len.into(),
    };
    // SAFETY: there is a flag for each slot.
    unsafe { gpu.cover(flag.slots, VALUES_IN_A_MOVE, flag)? };
    Marks::new(flags)
}

/// Turns each row's owner or code into its first, and flags the rows that are their own.
///
/// # Safety
/// The lists are as [`Settle`] says.
pub(super) unsafe fn settle(
    gpu: &Arc<Gpu>,
    firsts: &List<u32>,
    earliest: &List<u32>,
    are_owners: bool,
) -> Result<List<u8>> {
    let (rows, is_first) = (firsts.len, List::new(gpu, firsts.len)?);
    let settle = Settle {
        firsts: firsts.global(),
        earliest: earliest.global(),
        is_first: is_first.global(),
        rows,
        are_owners,
    };
    // SAFETY: each row has a flag, and the caller guarantees the other lists.
    unsafe { gpu.cover(rows.into(), Settle::ROWS_IN_A_BLOCK, settle) }.map(|()| is_first)
}

/// Each row's fingerprint, under a new seed.
///
/// # Safety
/// The keys are on this GPU, and any code is theirs.
unsafe fn fingerprints(gpu: &Arc<Gpu>, keys: &Placed, code: Option<Code>) -> Result<List<u64>> {
    let (rows, seed, list) = (keys.rows, keys.new_seed(), List::new(gpu, keys.rows)?);
    let fingerprints = list.global();
    if let Some(code) = code {
        let scramble = Scramble {
            code,
            fingerprints,
            seed,
            rows,
        };
        // SAFETY: the code's columns are the keys', which are on this GPU.
        unsafe { gpu.cover(rows.into(), Scramble::ROWS_IN_A_BLOCK, scramble)? };
        return Ok(list);
    }
    let compared = keys.compared();
    let (key, lanes) = (
        List::from_slice(gpu, &compared)?,
        lanes_for_a_row(&compared, rows),
    );
    let fingerprint = Fingerprint {
        key: key.global(),
        fingerprints,
        seed,
        parts: key.len,
        rows,
        lanes,
    };
    // SAFETY: the cells are the keys', which are on this GPU.
    unsafe { for_each(gpu, u64::from(rows) * u64::from(lanes), fingerprint) }.map(|()| list)
}

/// Flags the rows that have no equal before them, and gives each row's first equal, by a hash table.
///
/// # Safety
/// The keys are on this GPU, and any code is theirs.
pub(super) unsafe fn first_equals(
    gpu: &Arc<Gpu>,
    keys: &Placed,
    code: Option<Code>,
) -> Result<(Marks, List<u32>)> {
    let (rows, slots) = (keys.rows, Slots::for_rows(keys.rows));
    let firsts = List::new(gpu, rows)?;
    let mut pending = None;
    loop {
        // SAFETY: the caller guarantees the keys and the code.
        let fingerprints = unsafe { fingerprints(gpu, keys, code) }?;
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
        // SAFETY: the lists are as the kernels say, and a row that is not pending has its first.
        let is_first = unsafe {
            for_each(gpu, rows.into(), meet)?;
            settle(gpu, &firsts, &earliest, true)?
        };
        drop((fingerprints, table, earliest));

        let marks = Marks::new(is_first)?;
        if marks.count == rows || code.is_some() {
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
pub(super) unsafe fn differences(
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
