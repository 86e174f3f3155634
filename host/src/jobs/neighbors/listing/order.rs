//! Sorts the entries that a search has found for each row, and stores them as pairs.

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::jobs::neighbors::listed::Listed;
use tuplewise_gpu::jobs::neighbors::listing::{FIRST_RUN, ITEMS_IN_A_BLOCK, Order, Tally};
use tuplewise_gpu::math::vector::Scalar;

use super::{Counted, Format, Kept};
use crate::Result;
use crate::data::place::{Array, Place};
use crate::primitives::traversal::cpu::Thread;
use crate::runtime::simd::prefetch;
use crate::runtime::{interrupt, parallel};

/// The sum and the greatest of so many counts. It waits.
pub(super) fn tally(counts: &Array<u32>, rows: u32) -> Result<[u64; 2]> {
    let counts = match counts {
        Array::Gpu(counts) => counts,
        Array::Host(counts, _) => {
            let each = counts.iter().map(|&count| [count.into(); 2]);
            return Ok(each.fold([0; 2], Tally::merged));
        }
    };
    assert!(u64::from(rows) * size_of::<u32>() as u64 <= counts.bytes);
    let (on_gpu, mut on_host) = (counts.gpu.filled(2, 0_u64)?, [0; 2]);
    let tally = Tally {
        counts: counts.global(),
        tally: on_gpu.global(),
        rows,
    };
    // SAFETY: there is a count for each row, as asserted, and the tally is two zeros.
    unsafe { counts.gpu.cover(rows.into(), ITEMS_IN_A_BLOCK, tally)? };
    on_gpu.read(0, &mut on_host).map(|()| on_host)
}

/// # Safety
/// The entries of the `counted` rows are at this place, as [`Order`] says of `found` and `slots`, and are made of `W`.
/// Nothing else uses them meanwhile. `listed` has room for them all. The CPU has no slots, and a row that is
/// `kept` is not among those found.
pub(super) unsafe fn in_order<T: Scalar, W: Scalar>(
    place: Place,
    ((found, slots, kept), format): ((Global<u64>, Global<u64>, &Kept), Format),
    counted: &Counted,
    listed: Listed<T>,
) -> Result<()> {
    const { assert!(usize::BITS == 64, "pairs are stored as 64-bit indices") };
    let (rows, count) = (counted.indices.len(), counted.total);
    let gpu = match place {
        Place::Gpu(gpu) => gpu,
        Place::Cpu(cpu) => {
            const ROWS_FOR_A_THREAD: usize = 256;
            const ROWS_AHEAD: usize = 4;
            const MOST_BYTES_AHEAD: usize = 1024;
            let starts = counted.starts.read(0..rows)?;
            let start_of = |row: usize| *starts.get(row).unwrap_or(&count);
            let of_piece = |piece: usize| {
                for row in (piece * ROWS_FOR_A_THREAD..rows).take(ROWS_FOR_A_THREAD) {
                    interrupt::check();
                    let (start, i) = (start_of(row), counted.indices.start + row as u32);
                    // Kept rows lie in the tree's order, which the processor cannot foresee.
                    if let Some(later) = kept.address(i.saturating_add(ROWS_AHEAD as u32)) {
                        let count = start_of(row + ROWS_AHEAD + 1) - start_of(row + ROWS_AHEAD);
                        let bytes = MOST_BYTES_AHEAD.min(count as usize * size_of::<[W; 2]>());
                        for line in (later & !63..later + bytes).step_by(64) {
                            prefetch(std::ptr::without_provenance::<u8>(line));
                        }
                    }
                    if start_of(row + 1) == start {
                        continue;
                    }
                    let first = (kept.address(i))
                        .unwrap_or(found.cast::<[W; 2]>().skip(start.into()).address() as usize);
                    // SAFETY: these are the row's entries and its places, which no other row has.
                    unsafe {
                        let entries: &mut [[W; 2]] = std::slice::from_raw_parts_mut(
                            std::ptr::with_exposed_provenance_mut(first),
                            (start_of(row + 1) - start) as usize,
                        );
                        entries.sort_unstable_by_key(|[_, key]| key.to_word());
                        for (place, &entry) in (start..).zip(&*entries) {
                            listed.store::<Thread<T>, W>(place, i, entry);
                        }
                    }
                }
            };
            cpu.install(|| parallel::for_each_below(rows.div_ceil(ROWS_FOR_A_THREAD), &of_piece));
            return Ok(());
        }
    };
    let longest = if format.is_sorted { 0 } else { counted.longest };
    let merged = gpu.allocate::<[W; 2]>(if longest > FIRST_RUN { count.into() } else { 0 })?;
    let mut pass = Order::<T, W> {
        found: found.cast(),
        slots: slots.cast(),
        merged: merged.global(),
        starts: counted.starts.global(),
        listed,
        capacity: format.capacity,
        is_sorted: format.is_sorted,
        first_index: counted.indices.start,
        rows: rows as u32,
        count,
        run: FIRST_RUN,
    };
    loop {
        // SAFETY: each array has room for the rows' entries, which the search or the last pass has stored.
        unsafe { gpu.cover(count.into(), ITEMS_IN_A_BLOCK, pass)? };
        if pass.run >= longest {
            return Ok(());
        }
        (pass.found, pass.merged, pass.run) = (pass.merged, pass.found, 2 * pass.run);
    }
}
