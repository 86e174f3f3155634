//! Sorts distinct rows on a GPU, in rounds that each take the rows that are still tied.

use std::sync::Arc;

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::warp::WARP_SIZE;
use tuplewise_gpu::jobs::unique::kernels::{FindPartings, FindSpreads, FindTies, MakeKeys, Tied};
use tuplewise_gpu::jobs::unique::{Digit, KeyColumns, Position, Spread};

use super::for_each;
use crate::Result;
use crate::base::progress::PartWay;
use crate::jobs::unique::digits::Digits;
use crate::jobs::unique::keys::Placed;
use crate::primitives::sort::{List, Marks};
use crate::runtime::gpu::Gpu;

/// Neighbouring threads compare neighbouring digits of two rows, which often share a line.
const MOST_LANES_FOR_A_PAIR: u32 = 8;

/// What a round after the first knows of its rows.
struct Ties {
    /// Each row's place in the whole order.
    places: List<u32>,
    /// Each row's tie, of `count`.
    numbers: List<u32>,
    count: u32,
}

/// These rows in the order of their keys.
///
/// # Safety
/// The keys are on this GPU and have these rows, no two of which are equal.
pub(super) unsafe fn sorted(
    gpu: &Arc<Gpu>,
    keys: &Placed,
    mut rows: List<u32>,
    part_way: &mut PartWay,
) -> Result<List<u32>> {
    if rows.len < 2 {
        return Ok(rows);
    }
    let cells = keys.cells();
    // SAFETY: the keys are on this GPU and have these rows, which the caller guarantees.
    let mut digits = Digits::new(&cells, &unsafe {
        spreads(gpu, &cells, rows.len, Some(&rows))
    }?);
    let (mut on_gpu, mut known) = (List::from_slice(gpu, &digits.list)?, List::new(gpu, 0)?);
    let order = List::new(gpu, rows.len)?;
    let mut ties: Option<Ties> = None;
    loop {
        let (count, tie_count) = (rows.len, ties.as_ref().map_or(0, |ties| ties.count));
        let partings = List::filled(gpu, tie_count, Position::MAX)?;
        let tied = Tied {
            digits: on_gpu.global(),
            known: known.global(),
            rows: rows.global(),
            ties: List::global_or_none(ties.as_ref().map(|ties| &ties.numbers)),
            partings: partings.global(),
            digit_count: on_gpu.len,
            count,
        };
        if tie_count > 0 {
            let from = digits.first_unsettled();
            let lanes = (on_gpu.len - from)
                .div_ceil(4)
                .next_power_of_two()
                .min(MOST_LANES_FOR_A_PAIR);
            let threads = u64::from(count - 1) * u64::from(lanes);
            // SAFETY: the lists are as `Tied` says, and a tie has at least two rows.
            unsafe { for_each(gpu, threads, FindPartings { tied, from, lanes })? };
        }
        let for_ties = u32::BITS - tie_count.saturating_sub(1).leading_zeros();
        let (bits, sort_keys) = (digits.settle(u64::BITS - for_ties), List::new(gpu, count)?);
        // SAFETY: the lists are as `Tied` says; and as the rows differ, each tie has its parting.
        unsafe {
            for_each(
                gpu,
                count.into(),
                MakeKeys {
                    tied,
                    keys: sort_keys.global(),
                    bits,
                },
            )?
        };
        let places = ties.map(|ties| ties.places);
        drop(partings);

        let (sort_keys, sorted_rows) = sort_keys.sorted(Some(rows), for_ties + bits)?;
        let (is_tied, opens_a_tie) = (List::new(gpu, count)?, List::new(gpu, count)?);
        let find_ties = FindTies {
            keys: sort_keys.global(),
            rows: sorted_rows.global(),
            places: List::global_or_none(places.as_ref()),
            order: order.global(),
            is_tied: is_tied.global(),
            opens_a_tie: opens_a_tie.global(),
            count,
        };
        // SAFETY: the lists have one length, and the places are distinct ones of `order`.
        unsafe { for_each(gpu, count.into(), find_ties)? };
        drop(sort_keys);

        let still_tied = Marks::new(is_tied)?.places()?;
        if still_tied.len == 0 {
            return Ok(order);
        }
        part_way(1.0 - 0.5 * f64::from(still_tied.len) / f64::from(order.len))?;
        let openings = Marks::new(opens_a_tie)?;
        // SAFETY: they are places in this round's lists.
        unsafe {
            rows = sorted_rows.take(&still_tied)?;
            drop(sorted_rows);
            ties = Some(Ties {
                count: openings.count,
                numbers: openings.numbers()?.take(&still_tied)?,
                places: match places {
                    Some(places) => places.take(&still_tied)?,
                    None => still_tied,
                },
            });
        }
        if digits.shorten(rows.len as usize, |places, digits| {
            // SAFETY: `shorten` gives places below `rows.len`, and whole digits of the keys' columns.
            unsafe { sample(gpu, &rows, places, digits) }
        })? {
            (on_gpu, known) = (
                List::from_slice(gpu, &digits.list)?,
                List::from_slice(gpu, &digits.known)?,
            );
        }
    }
}

/// As [`Digits::shorten`] asks.
///
/// # Safety
/// The places are among `rows`. The digits' columns are on this GPU and have those rows, and no digit is short.
unsafe fn sample(
    gpu: &Arc<Gpu>,
    rows: &List<u32>,
    places: &[u32],
    digits: &[Digit],
) -> Result<Vec<u64>> {
    let mut samples = vec![0; digits.len() * places.len()];
    let digits = List::from_slice(gpu, digits)?;
    let on_gpu = List::<u64>::new(gpu, samples.len() as u32)?;
    // SAFETY: the places are among the rows, and none of the digits is short.
    unsafe {
        let rows = rows.take(&List::from_slice(gpu, places)?)?;
        for number in 0..digits.len {
            let tied = Tied {
                digits: digits.global().skip(number.into()),
                known: Global::NONE,
                rows: rows.global(),
                ties: Global::NONE,
                partings: Global::NONE,
                digit_count: 1,
                count: rows.len,
            };
            let make_keys = MakeKeys {
                tied,
                keys: on_gpu.global().skip((number * rows.len).into()),
                bits: u64::BITS,
            };
            for_each(gpu, rows.len.into(), make_keys)?;
        }
    }
    on_gpu.buffer.read(0, &mut samples).map(|()| samples)
}

/// The spread of each column, over `count > 0` rows: these, or else the first.
///
/// # Safety
/// The columns are on this GPU, and have these rows.
pub(super) unsafe fn spreads(
    gpu: &Arc<Gpu>,
    key: &[KeyColumns],
    count: u32,
    rows: Option<&List<u32>>,
) -> Result<Vec<Spread>> {
    let mut spreads = vec![Spread::EMPTY; key.iter().map(|cells| cells.columns as usize).sum()];
    let on_gpu = List::from_slice(gpu, &spreads)?;
    let mut next = on_gpu.global();
    for &cells in key {
        let lanes = if cells.lies_by_rows() {
            cells.columns.next_power_of_two().min(WARP_SIZE)
        } else {
            1
        };
        let find = FindSpreads {
            cells,
            rows: List::global_or_none(rows),
            spreads: next,
            count,
            lanes,
        };
        let blocks =
            u64::from(count.div_ceil(find.rows_in_a_block())) * u64::from(find.blocks_across());
        // SAFETY: the rows are those of the cells, and each column has a spread.
        unsafe { gpu.cover(blocks, 1, find)? };
        next = next.skip(cells.columns.into());
    }
    on_gpu.buffer.read(0, &mut spreads).map(|()| spreads)
}
