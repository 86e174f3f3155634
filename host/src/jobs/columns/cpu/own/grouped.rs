//! The CPU schedule of `columns` by key for a user's reduction, in the two passes of the
//! [library's own](crate::jobs::columns::cpu::grouped).

use std::ops::Range;

use tuplewise_gpu::jobs::columns::Cell;
use tuplewise_gpu::jobs::columns::groups::ROWS_IN_A_RUN;

use crate::base::memory::allocate;
use crate::base::progress::PartWay;
use crate::data::table::Bitmap;
use crate::jobs::columns::Part;
use crate::jobs::columns::cpu::LANES;
use crate::jobs::columns::cpu::grouped::{Lists, NARROWEST_STRIP, PLACES_AHEAD};
use crate::jobs::columns::cpu::listing::Listing;
use crate::jobs::columns::host_table::HostTable;
use crate::jobs::columns::own::folding::Folding;
use crate::jobs::columns::planes::Disjoint;
use crate::runtime::simd::prefetch;
use crate::{Element, Result};

/// Gives the states of the run at these places, for up to [`LANES`] columns.
type FoldRun<'a> = Box<dyn Fn(Range<u32>, Range<usize>, &mut [u8]) + Sync + 'a>;

/// A state for each column and group, column by column.
pub(in crate::jobs::columns::cpu) fn fold(
    lists: &Lists,
    part: &Part,
    folding: &dyn Folding,
    part_way: &mut PartWay,
) -> Result<Vec<u8>> {
    let (listing, bytes, width) = (&lists.listing, folding.state_bytes(), part.width);
    let (band, fold_run) = match part.table.element.bytes() {
        1 => reader::<u8>(part, folding, listing),
        2 => reader::<u16>(part, folding, listing),
        4 => reader::<u32>(part, folding, listing),
        _ => reader::<u64>(part, folding, listing),
    };
    let (groups, runs) = (listing.groups(), lists.later.len());
    let mut results = allocate::<u8>((groups * width).saturating_mul(bytes))?;
    let mut later = allocate::<u8>((runs * width).saturating_mul(bytes))?;
    let later_share = runs as f64 / (runs + groups) as f64;

    let shared = Disjoint::new(&mut later);
    let fold_later = |numbers: Range<usize>, columns: Range<usize>| {
        let mut states = vec![0; columns.len() * bytes];
        for number in numbers {
            fold_run(lists.later[number].clone(), columns.clone(), &mut states);
            // SAFETY: no other piece has this run and these columns.
            unsafe { shared.copy((number * width + columns.start) * bytes, &states) };
        }
    };
    let first_part = &mut |share| part_way(share * later_share);
    lists.in_pieces(runs, width, band, &fold_later, first_part)?;

    let shared = Disjoint::new(&mut results);
    let fold_groups = |numbers: Range<usize>, columns: Range<usize>| {
        let mut states = vec![0; columns.len() * bytes];
        for number in numbers {
            let group = listing.group(number);
            fold_run(group.places(0), columns.clone(), &mut states);
            for (column, state) in columns.clone().zip(states.chunks_mut(bytes)) {
                if group.runs() > 1 {
                    let numbers =
                        (1..group.runs()).map(|run| lists.numbers[group.slot(run) as usize]);
                    let state_of =
                        |number| &later[(number as usize * width + column) * bytes..][..bytes];
                    folding.merge_tree(state, &mut numbers.map(state_of));
                }
                // SAFETY: no other piece has this group and column.
                unsafe { shared.copy((column * groups + number) * bytes, state) };
            }
        }
    };
    let second_part = &mut |share| part_way(later_share + share * (1.0 - later_share));
    lists.in_pieces(groups, width, band, &fold_groups, second_part)?;
    Ok(results)
}

/// The columns to take together, and what reads them. `T` has the size of the reduction's cells.
fn reader<'a, T: Element + Cell>(
    part: &'a Part,
    folding: &'a dyn Folding,
    listing: &'a Listing,
) -> (usize, FoldRun<'a>) {
    let listed = &listing.rows[..];
    assert_eq!(part.rows, listed.len());
    let (cells, bytes) = (HostTable::<T>::new(&part.table), folding.state_bytes());
    let band = if cells.lies_by_rows() { LANES } else { 1 };
    let fold_run = move |places: Range<u32>, columns: Range<usize>, states: &mut [u8]| {
        assert!(columns.end <= part.width);
        let places = places.start as usize..places.end as usize;
        let fetch_ahead = |place: usize, column| {
            if let Some(&row) = listed.get(place + PLACES_AHEAD) {
                prefetch(cells.address(row as usize, column));
            }
        };
        if !part.variant.is_plain() {
            let mut gathered = [T::zeroed(); ROWS_IN_A_RUN as usize];
            let mut rows = [0; ROWS_IN_A_RUN as usize];
            for (column, state) in columns.zip(states.chunks_mut(bytes)) {
                let (bitmap, mut count) = (Bitmap::of(part.table.validity(), column), 0);
                for place in places.clone() {
                    fetch_ahead(place, column);
                    let row = listed[place];
                    // SAFETY: the table has that row and column.
                    let cell = unsafe { cells.address(row as usize, column).read() };
                    (gathered[count], rows[count]) = (cell, row);
                    count += usize::from(bitmap.has(row as usize) & !part.variant.skips(cell));
                }
                // SAFETY: each of those rows has its cell.
                unsafe {
                    folding.fold_run(state, gathered.as_ptr().cast(), &rows[..count], column)
                };
            }
        } else if columns.len() >= NARROWEST_STRIP && cells.column_stride() == Some(1) {
            let mut starts = [[0; 2]; LANES];
            let starts = &mut starts[..columns.len()];
            (starts.iter_mut().zip(columns.clone())).for_each(|(start, column)| start[1] = column);
            folding.clear(states);
            for place in places {
                for column in [
                    columns.start,
                    columns.start.midpoint(columns.end),
                    columns.end - 1,
                ] {
                    fetch_ahead(place, column);
                }
                let row = listed[place] as usize;
                // SAFETY: the table has that row and those columns, which lie together.
                unsafe {
                    folding.add_step(
                        states,
                        cells.address(row, columns.start).cast(),
                        starts,
                        row,
                    )
                };
            }
        } else {
            let mut gathered = [const { std::mem::MaybeUninit::uninit() }; ROWS_IN_A_RUN as usize];
            let gathered = &mut gathered[..places.len()];
            for (column, state) in columns.zip(states.chunks_mut(bytes)) {
                for (cell, place) in gathered.iter_mut().zip(places.clone()) {
                    fetch_ahead(place, column);
                    // SAFETY: the table has that row and column.
                    cell.write(unsafe { cells.address(listed[place] as usize, column).read() });
                }
                // SAFETY: each row's cell was just written.
                unsafe {
                    folding.fold_run(
                        state,
                        gathered.as_ptr().cast(),
                        &listed[places.clone()],
                        column,
                    )
                };
            }
        }
    };
    (band, Box::new(fold_run))
}
