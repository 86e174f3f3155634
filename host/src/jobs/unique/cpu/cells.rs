//! The loops over rows' cells, each in the order in which those lie.

use std::ops::Range;

use bytemuck::Pod;
use tuplewise_gpu::by_size;
use tuplewise_gpu::jobs::unique::{Code, KeyColumns, Seed, Spread, ordered};

use super::ROWS_AHEAD;
use crate::runtime::simd::prefetch;

/// Rows of at least this many bytes in one run are taken so many at a time.
const PIECE: usize = 16;

/// # Safety
/// The cells are in the host's memory, have the size of `B`, and have this row and column.
#[inline(always)]
unsafe fn read<B: Pod>(cells: KeyColumns, row: u32, column: u32) -> B {
    // SAFETY: the cell is in the host's memory and has the size of `B`, which the caller guarantees.
    unsafe { std::ptr::with_exposed_provenance::<B>(cells.address_of(row, column) as usize).read() }
}

/// # Safety
/// As for [`read`].
#[inline(always)]
unsafe fn value<B: Pod + Into<u64>>(cells: KeyColumns, row: u32, column: u32) -> u64 {
    // SAFETY: the cell is in the host's memory and has the size of `B`, which the caller guarantees.
    ordered(unsafe { read::<B>(cells, row, column) }, cells.element)
}

/// The ordered value in a row's first column.
///
/// # Safety
/// The cells are in the host's memory, and have this row.
#[inline(always)]
pub unsafe fn first_value(cells: KeyColumns, row: u32) -> u64 {
    // SAFETY: the caller guarantees the row, and `by_size` picks the cells' size.
    by_size!(cells.element, B => unsafe { value::<B>(cells, row, 0) })
}

/// # Safety
/// The cells are in the host's memory for `'a`, and have this row, which is [solid](KeyColumns::has_solid_rows).
#[inline(always)]
unsafe fn bytes<'a>(cells: KeyColumns, row: u32) -> &'a [u8] {
    let first = std::ptr::with_exposed_provenance(cells.address_of(row, 0) as usize);
    // SAFETY: the row is in the host's memory and has no gaps, which the caller guarantees.
    unsafe {
        std::slice::from_raw_parts(
            first,
            cells.columns as usize * cells.element.bytes() as usize,
        )
    }
}

fn has_pieces(cells: KeyColumns) -> bool {
    cells.has_solid_rows() && cells.columns as usize * cells.element.bytes() as usize >= PIECE
}

/// Asks for a row's first and last cells. The processor's own prefetcher follows a longer one.
#[inline(always)]
fn prefetch_row(cells: KeyColumns, row: u32) {
    for column in [0, cells.columns - 1] {
        prefetch(cells.address_of(row, column) as *const u8);
    }
}

/// They cover the bytes, and the last may overlap the one before.
#[inline(always)]
fn pieces(bytes: &[u8]) -> (&[[u8; PIECE]], &[u8; PIECE]) {
    let last = bytes.last_chunk().expect("there is a whole piece");
    (bytes[..bytes.len() - 1].as_chunks().0, last)
}

/// Calls `visit` for each item with every `step`th column, with the nearer of the two varying faster.
#[inline(always)]
fn each_cell<T>(
    cells: KeyColumns,
    step: usize,
    items: &mut [T],
    mut visit: impl FnMut(u32, &mut T, u32),
) {
    let columns = (0..cells.columns).step_by(step);
    if cells.lies_by_rows() {
        for (number, item) in (0..).zip(items) {
            columns
                .clone()
                .for_each(|column| visit(number, item, column));
        }
    } else {
        for column in columns {
            (0..)
                .zip(&mut *items)
                .for_each(|(number, item)| visit(number, item, column));
        }
    }
}

/// Sets `states` to the fingerprints of the rows from `start` on.
///
/// # Safety
/// The cells are in the host's memory, and have a row for each state.
pub unsafe fn fingerprint(key: &[KeyColumns], seed: Seed, start: u32, states: &mut [u64]) {
    states.fill(seed.start(0));
    for &cells in key {
        if has_pieces(cells) && !cells.element.is_float() {
            for (row, state) in (start..).zip(&mut *states) {
                // SAFETY: the caller guarantees the row, and `has_pieces` has found that it has no gaps.
                let (most, last) = pieces(unsafe { bytes(cells, row) });
                let absorb =
                    |state, piece: &[u8; PIECE]| seed.absorb(state, bytemuck::cast(*piece));
                *state = most.iter().chain([last]).fold(*state, absorb);
            }
            continue;
        }
        by_size!(cells.element, B => each_cell(cells, 4, states, |number, state, first| {
            // SAFETY: the caller guarantees the row, and the column is at most the last.
            let value = |step: u32| unsafe { value::<B>(cells, start + number, (first + step).min(cells.columns - 1)) };
            *state = seed.absorb_four::<B>(*state, [value(0), value(1), value(2), value(3)]);
        }));
    }
    states
        .iter_mut()
        .for_each(|state| *state = seed.finish(*state));
}

/// Adds to zeros the parts of the codes of the rows from `start` on.
///
/// # Safety
/// The code's columns are in the host's memory, and have a row for each sum.
pub unsafe fn encode<T: Copy>(code: &Code, start: u32, sums: &mut [T], add: impl Fn(T, u64) -> T) {
    for &coded in code.columns() {
        by_size!(coded.column.element, B => for (row, sum) in (start..).zip(&mut *sums) {
            // SAFETY: the caller guarantees the row, and `by_size` picks the cells' size.
            *sum = add(*sum, coded.of(unsafe { value::<B>(coded.column, row, 0) }));
        });
    }
}

/// The spread of the first column over these rows.
///
/// # Safety
/// The cells are in the host's memory, and have these rows.
pub unsafe fn first_spread(cells: KeyColumns, rows: Range<u32>) -> Spread {
    by_size!(cells.element, B => {
        // SAFETY: the caller guarantees the row, and `by_size` picks the cells' size.
        let values = rows.map(|row| Spread::of(unsafe { value::<B>(cells, row, 0) }));
        values.fold(Spread::EMPTY, Spread::merge)
    })
}

/// Sets the flag of each row from `start` on that differs from its `other`.
///
/// # Safety
/// The cells are in the host's memory, and have a row for each flag, and the `other` of each such row.
pub unsafe fn compare(
    cells: KeyColumns,
    start: u32,
    other: impl Fn(u32) -> u32,
    differs: &mut [bool],
) {
    // SAFETY: the caller guarantees both rows, and `bytes` is reached only if they have no gaps.
    unsafe {
        if !has_pieces(cells) {
            return by_size!(cells.element, B => each_cell(cells, 1, differs, |number, differs, column| {
                let row = start + number;
                *differs |= value::<B>(cells, row, column) != value::<B>(cells, other(row), column);
            }));
        }
        let last = start + differs.len() as u32 - 1;
        for (row, differs) in (start..).zip(differs) {
            prefetch_row(cells, other(last.min(row + ROWS_AHEAD as u32)));
            let other = other(row);
            if row == other {
                continue;
            }
            let ((own, own_last), (theirs, their_last)) =
                (pieces(bytes(cells, row)), pieces(bytes(cells, other)));
            let unlike = |(a, b): (&[u8; PIECE], &[u8; PIECE])| {
                u128::from_ne_bytes(*a) ^ u128::from_ne_bytes(*b)
            };
            let all = own
                .iter()
                .zip(theirs)
                .fold(unlike((own_last, their_last)), |all, pair| {
                    all | unlike(pair)
                });
            // Floats can be equal with other bits.
            let in_values = || {
                by_size!(cells.element, B => {
                    (0..cells.columns).any(|column| value::<B>(cells, row, column) != value::<B>(cells, other, column))
                })
            };
            *differs |= all != 0 && (!cells.element.is_float() || in_values());
        }
    }
}

/// Copies these rows, one after another.
///
/// # Safety
/// The cells are in the host's memory, have the size of `B`, and have these rows.
pub unsafe fn copy<B: Pod>(cells: KeyColumns, rows: &[u32], output: &mut [B]) {
    let outputs = output.chunks_exact_mut(cells.columns as usize);
    for (number, (&row, output)) in rows.iter().zip(outputs).enumerate() {
        rows.get(number + ROWS_AHEAD)
            .inspect(|&&row| prefetch_row(cells, row));
        // SAFETY: the caller guarantees the row and the size, and `bytes` is reached only if the row has no gaps.
        unsafe {
            if has_pieces(cells) {
                bytemuck::cast_slice_mut(output).copy_from_slice(bytes(cells, row));
            } else {
                (0..)
                    .zip(output)
                    .for_each(|(column, cell)| *cell = read(cells, row, column));
            }
        }
    }
}

/// Merges these rows' values into their columns' spreads.
///
/// # Safety
/// The cells are in the host's memory, and have these rows and a column for each spread.
pub unsafe fn spread(cells: KeyColumns, rows: &[u32], spreads: &mut [Spread]) {
    // Few enough that their lines stay in the cache from one column to the next.
    let at_once = if cells.lies_by_rows() {
        64
    } else {
        rows.len().max(1)
    };
    for rows in rows.chunks(at_once) {
        for (column, spread) in (0..).zip(&mut *spreads) {
            *spread = by_size!(cells.element, B => {
                // SAFETY: the cells have this row, and a column for each spread, which the caller guarantees.
                let values = rows.iter().map(|&row| Spread::of(unsafe { value::<B>(cells, row, column) }));
                values.fold(*spread, Spread::merge)
            });
        }
    }
}
