//! Sorts distinct rows on the CPU, in rounds that each take the runs of rows that are still tied.

use bytemuck::{Pod, Zeroable};
use rayon::slice::ParallelSliceMut;
use tuplewise_gpu::jobs::unique::{Digit, KeyColumns, Position, Spread};

use super::{ROWS_IN_A_BLOCK, cells};
use crate::Result;
use crate::base::memory::allocate;
use crate::base::progress::PartWay;
use crate::jobs::unique::digits::Digits;
use crate::jobs::unique::keys::Placed;
use crate::runtime::cpu::Cpu;
use crate::runtime::parallel;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed(4))]
struct Entry {
    key: u64,
    row: u32,
}

/// Puts these rows, whose keys all differ, in the order of their keys.
///
/// # Safety
/// The keys are on the host, and have these rows.
pub(super) unsafe fn sort(
    cpu: &Cpu,
    keys: &Placed,
    rows: &mut [u32],
    part_way: &mut PartWay,
) -> Result<()> {
    if rows.len() < 2 {
        return Ok(());
    }
    let key = keys.cells();
    // SAFETY: the keys are on the host and have these rows, which the caller guarantees.
    let of_cells = |&cells| unsafe { spreads(cells, rows) };
    let spreads: Vec<_> = cpu.enter(|| key.iter().flat_map(of_cells).collect());
    let mut digits = Digits::new(&key, &spreads);
    let mut entries = allocate::<Entry>(rows.len())?;
    entries
        .iter_mut()
        .zip(&*rows)
        .for_each(|(entry, &row)| entry.row = row);

    let mut ties = vec![entries.as_mut_slice()];
    while !ties.is_empty() {
        let from = digits.first_unsettled();
        digits.settle(u64::BITS);
        // Most ties are short, so a thread takes many at a time.
        let at_once = ties.len().div_ceil(64 * cpu.threads());
        let mut refined = Vec::from_iter(ties.chunks(at_once).map(|_| Vec::new()));
        cpu.enter(|| {
            parallel::in_turn(
                ties.chunks_mut(at_once).zip(&mut refined),
                |(ties, refined)| {
                    for tie in ties {
                        // SAFETY: the digits are the keys' columns, and a tie holds some of `rows`.
                        refined.extend(unsafe { refine(&digits, from, std::mem::take(tie)) });
                    }
                },
            )
        });
        ties = Vec::with_capacity(refined.iter().map(Vec::len).sum());
        refined.into_iter().for_each(|some| ties.extend(some));
        let tied: usize = ties.iter().map(|tie| tie.len()).sum();
        part_way(1.0 - 0.5 * tied as f64 / rows.len() as f64)?;
        digits.shorten(tied, |places, digits| {
            // SAFETY: the digits are the keys' columns, and the ties hold some of `rows`.
            Ok(unsafe { sample(&ties, places, digits) })
        })?;
    }
    rows.iter_mut()
        .zip(&entries)
        .for_each(|(row, entry)| *row = entry.row);
    Ok(())
}

/// Sorts rows that agree before the digit `from` by the 64 bits from where they part, and gives those
/// that still tie.
///
/// # Safety
/// The digits' columns are on the host, and have the tie's rows.
unsafe fn refine<'a>(
    digits: &Digits,
    from: u32,
    tie: &'a mut [Entry],
) -> impl Iterator<Item = &'a mut [Entry]> + use<'a> {
    let list = &digits.list;
    // SAFETY: it is given only these digits and the tie's rows, which the caller guarantees.
    let value = |digit: &Digit, row| unsafe { digit_of(&digits.known, digit, row) };
    let lead = tie[0].row;
    let lower = |known: Position, entry: &Entry| {
        let earlier = (from..)
            .zip(&list[from as usize..])
            .take_while(|(number, _)| number * 64 < known);
        let mut partings = earlier.filter_map(|(number, digit)| {
            Digit::parting(number, [value(digit, lead), value(digit, entry.row)])
        });
        partings.next().map_or(known, |parting| parting.min(known))
    };
    let give_key = |start, entry: &mut Entry| {
        entry.key = Digit::window(list.len() as u32, start, |number| {
            let digit = &list[number as usize];
            (*digit, value(digit, entry.row))
        });
    };
    // Most ties are short, and would spend longer in `rayon` than in this.
    if tie.len() <= ROWS_IN_A_BLOCK {
        let start = tie[1..].iter().fold(Position::MAX, lower);
        tie.iter_mut().for_each(|entry| give_key(start, entry));
        tie.sort_unstable_by_key(|entry| entry.key);
    } else {
        let partings = parallel::map_chunks(&tie[1..], ROWS_IN_A_BLOCK, |block| {
            block.iter().fold(Position::MAX, lower)
        });
        let start = partings.into_iter().fold(Position::MAX, Position::min);
        parallel::for_each_chunk(tie, ROWS_IN_A_BLOCK, &|_, block| {
            block.iter_mut().for_each(|entry| give_key(start, entry))
        });
        let key = |entry: &Entry| entry.key;
        parallel::sort_in_parts(tie, 1, key, &|part| part.par_sort_unstable_by_key(key));
    }
    tie.chunk_by_mut(|a, b| { a.key } == { b.key })
        .filter(|tie| tie.len() > 1)
}

/// What a digit is of one of the rows being sorted.
///
/// # Safety
/// The digit's column is on the host, and has this row.
#[inline(always)]
unsafe fn digit_of(known: &[u64], digit: &Digit, row: u32) -> u64 {
    // SAFETY: the column is on the host and has this row, which the caller guarantees.
    let value = unsafe { cells::first_value(digit.column, row) };
    digit.of(value, |place| known[place as usize])
}

/// As [`Digits::shorten`] asks.
///
/// # Safety
/// The digits' columns are on the host, and have the ties' rows.
unsafe fn sample(ties: &[&mut [Entry]], places: &[u32], digits: &[Digit]) -> Vec<u64> {
    let ends = ties.iter().scan(0, |end, tie| {
        *end += tie.len() as u32;
        Some(*end)
    });
    let ends = Vec::from_iter(ends);
    let row_at = |&place: &u32| {
        let number = ends.partition_point(|&end| end <= place);
        ties[number][(ends[number] - 1 - place) as usize].row
    };
    let rows = Vec::from_iter(places.iter().map(row_at));
    let of_digit = |digit| {
        // SAFETY: the digits' columns have the ties' rows, which the caller guarantees.
        let of_row = move |&row| unsafe { digit_of(&[], digit, row) };
        rows.iter().map(of_row)
    };
    digits.iter().flat_map(of_digit).collect()
}

/// The spread of each column, over these rows.
///
/// # Safety
/// The cells are in the host's memory, and have these rows.
unsafe fn spreads(cells: KeyColumns, rows: &[u32]) -> Vec<Spread> {
    let of_block = |rows: &[u32]| {
        let mut spreads = vec![Spread::EMPTY; cells.columns as usize];
        // SAFETY: the caller guarantees the rows, and there is a spread for each column.
        unsafe { cells::spread(cells, rows, &mut spreads) };
        spreads
    };
    let merged = |all: Vec<Spread>, more: Vec<Spread>| {
        all.into_iter().zip(more).map(|(a, b)| a.merge(b)).collect()
    };
    let length = rows.len().div_ceil(rayon::current_num_threads());
    let of_share = |rows: &[u32]| rows.chunks(ROWS_IN_A_BLOCK).map(of_block).reduce(merged);
    let shares = parallel::map_chunks(rows, length.max(ROWS_IN_A_BLOCK), of_share);
    shares
        .into_iter()
        .flatten()
        .reduce(merged)
        .unwrap_or_default()
}
