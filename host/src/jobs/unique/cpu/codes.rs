//! Finds equal rows on the CPU in a table that their codes index.

use std::sync::atomic::Ordering::Relaxed;

use tuplewise_gpu::jobs::unique::{Code, KeyColumns, Spread};

use super::{ROWS_AHEAD, ROWS_IN_A_BLOCK, atomics, cells, in_blocks, rows_where};
use crate::Result;
use crate::base::memory::allocate;
use crate::runtime::parallel;
use crate::runtime::simd::prefetch;

/// For each code the complement of its first row, so that zero is none.
pub(super) struct Table(Vec<u32>);

impl Table {
    /// The first rows, in the order of their codes.
    pub fn firsts(&self) -> Result<Vec<u32>> {
        let mut index = rows_where(self.0.len() as u32, |code| self.0[code] != 0)?;
        self.look_up(&mut index);
        Ok(index)
    }

    /// Replaces codes by their first rows.
    fn look_up(&self, codes: &mut [u32]) {
        parallel::for_each_chunk(codes, ROWS_IN_A_BLOCK, &|_, block| {
            for code in block {
                *code = !self.0[*code as usize];
            }
        });
    }
}

/// The spread of each of a few columns, over all their rows.
///
/// # Safety
/// The columns are on the host, and have so many rows.
pub(super) unsafe fn spreads(key: &[KeyColumns], rows: u32) -> Vec<Spread> {
    const ROWS_AT_ONCE: u32 = 4 * ROWS_IN_A_BLOCK as u32;
    let of_column = |column| {
        let blocks = parallel::map_below(rows.div_ceil(ROWS_AT_ONCE) as usize, &|number| {
            let start = number as u32 * ROWS_AT_ONCE;
            // SAFETY: the caller guarantees the column and its rows.
            unsafe { cells::first_spread(column, start..rows.min(start + ROWS_AT_ONCE)) }
        });
        blocks.into_iter().fold(Spread::EMPTY, Spread::merge)
    };
    let columns = key.iter().flat_map(|cells| cells.each_column());
    columns.map(of_column).collect()
}

/// Each row's first equal, and each code's.
///
/// # Safety
/// The code's columns are on the host, and have so many rows.
pub(super) unsafe fn first_equals(code: &Code, slots: u32, rows: u32) -> Result<(Vec<u32>, Table)> {
    let (mut codes, mut table) = (
        allocate::<u32>(rows as usize)?,
        Table(allocate(slots as usize)?),
    );
    let slots = atomics(&mut table.0);
    in_blocks(&mut codes, |start, block| {
        // SAFETY: the caller guarantees the columns, and these are rows of them.
        unsafe {
            cells::encode(code, start, block, |sum, part| {
                sum.wrapping_add(part as u32)
            })
        };
        for (number, (row, &code)) in (start..).zip(&*block).enumerate() {
            if let Some(&later) = block.get(number + ROWS_AHEAD) {
                prefetch(slots.as_ptr().wrapping_add(later as usize));
            }
            let slot = &slots[code as usize];
            if !row > slot.load(Relaxed) {
                slot.fetch_max(!row, Relaxed);
            }
        }
    });
    table.look_up(&mut codes);
    Ok((codes, table))
}
