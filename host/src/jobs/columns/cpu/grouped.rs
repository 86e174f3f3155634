//! The CPU schedule of `columns` by key.
//!
//! First come the later runs of all groups, in the order of their first rows, so that groups which are
//! mixed together share the table's cache lines. Then each group adds its first run, and merges.

use std::borrow::Cow;
use std::ops::Range;

use bytemuck::Zeroable;
use tuplewise_gpu::jobs::columns::MaskLayout;
use tuplewise_gpu::jobs::columns::groups::ROWS_IN_A_RUN;
use tuplewise_gpu::ops::reduce::Cell;

use super::listing::{Disjoint, Listing};
use super::strip::{LANES, OwnedSteps, Places, STEPS_IN_A_BATCH, Strips};
use super::{MOST_VALUES_IN_A_PIECE, PIECES_IN_A_STEP};
use crate::base::memory::allocate;
use crate::base::progress::PartWay;
use crate::data::place::Array;
use crate::data::table::{Bitmap, with_bits};
use crate::jobs::columns::by_key::Listed;
use crate::jobs::columns::host_table::HostTable;
use crate::jobs::columns::{Part, Sink};
use crate::runtime::cpu::{Cpu, in_parallel};
use crate::runtime::simd::prefetch;
use crate::{Element, Result, Table};

/// From this many columns that lie together, filling a strip with them repays.
const NARROWEST_STRIP: usize = 6;
/// How many places ahead cells are fetched.
const PLACES_AHEAD: usize = 16;

pub(in crate::jobs::columns) struct Lists<'a> {
    cpu: &'a Cpu,
    listing: Listing,
    /// The places of each run that is not its group's first, in the order of their first rows.
    later: Vec<Range<u32>>,
    /// For each slot, its run's number in `later`.
    numbers: Vec<u32>,
}

/// The memory for the lists, and for a part's later runs.
pub(in crate::jobs::columns) fn working_bytes(part: &Part) -> u64 {
    let (rows, run) = (part.rows as u64, u64::from(ROWS_IN_A_RUN));
    let partials = part.values() / run * part.partial_bytes();
    (2 * rows + 3 * rows.div_ceil(run)) * size_of::<u32>() as u64 + partials
}

/// Lists the rows, given each one's group of `count`.
pub(in crate::jobs::columns) fn list<'a>(
    cpu: &'a Cpu,
    inverse: &[u32],
    count: u32,
) -> Result<Lists<'a>> {
    let listing = Listing::new(cpu, inverse, count as usize)?;
    let mut numbers = allocate(inverse.len().div_ceil(ROWS_IN_A_RUN as usize))?;
    let mut later = Vec::with_capacity(numbers.len());
    for group in (0..listing.groups()).map(|number| listing.group(number)) {
        later.extend((1..group.runs()).map(|run| group.places(run)));
    }
    later.sort_unstable_by_key(|places| listing.rows[places.start as usize]);
    for (places, number) in later.iter().zip(0..) {
        numbers[(places.start / ROWS_IN_A_RUN) as usize] = number;
    }
    Ok(Lists {
        cpu,
        listing,
        later,
        numbers,
    })
}

impl Listed for Lists<'_> {
    fn reduce(
        &self,
        part: &Part,
        sink: Option<&Sink>,
        part_way: &mut PartWay,
    ) -> Result<Array<u8>> {
        assert_eq!(part.rows, self.listing.rows.len());
        let stored = if sink.is_some() {
            0
        } else {
            self.listing.groups() * part.width
        };
        let mut partials = allocate(stored.saturating_mul(part.partial_bytes() as usize))?;
        let shared = Disjoint::new(&mut partials);
        // SAFETY: a sink gets each number once.
        let store =
            |number: usize, partial: &[u8]| unsafe { shared.copy(number * partial.len(), partial) };
        with_bits!(&part.table.bits, |table| self.reduce_as(
            table,
            part,
            sink.unwrap_or(&store),
            part_way
        ))?;
        Ok(Array::on_host(partials))
    }

    fn starts(&self) -> Result<Cow<'_, [u32]>> {
        Ok(Cow::Borrowed(&self.listing.starts))
    }
}

/// Gives the partials of the run at these places, for up to [`LANES`] columns.
type ReduceRun<'a> = dyn FnMut(Range<u32>, Range<usize>, &mut [u8]) + Send + 'a;
/// Takes a range of runs or groups, their columns, what reduces a run, and room for its partials.
type ReducePiece<'a> = dyn Fn(Range<usize>, Range<usize>, &mut ReduceRun, &mut [u8]) + Sync + 'a;

impl Lists<'_> {
    /// The table is the part's.
    fn reduce_as<T: Cell + Element>(
        &self,
        _: &Table<T>,
        part: &Part,
        sink: &Sink,
        part_way: &mut PartWay,
    ) -> Result<()> {
        let cells = &HostTable::<T>::new(&part.table);
        let threads = self
            .cpu
            .threads()
            .min((self.later.len() + self.listing.groups()) * part.width);
        let readers = (0..threads).map(|_| {
            let has_strip = part.width >= NARROWEST_STRIP && cells.column_stride() == Some(1);
            let mut reader = Reader {
                part,
                cells,
                listed: &self.listing.rows,
                strip: has_strip
                    .then(|| Strips::new(self.cpu.instruction_set, part, 1, LANES))
                    .transpose()?,
                partial_bytes: part.partial_bytes() as usize,
                gathered: Zeroable::zeroed(),
                rows: Zeroable::zeroed(),
            };
            Ok(Box::new(move |places, columns, partials: &mut [u8]| {
                reader.reduce(places, columns, partials)
            }) as Box<ReduceRun>)
        });
        let band = if cells.lies_by_rows() { LANES } else { 1 };
        self.reduce_with(
            part,
            band,
            &mut readers.collect::<Result<Vec<_>>>()?,
            sink,
            part_way,
        )
    }

    /// It is not compiled again for each size of cell.
    fn reduce_with(
        &self,
        part: &Part,
        band: usize,
        readers: &mut [Box<ReduceRun>],
        sink: &Sink,
        part_way: &mut PartWay,
    ) -> Result<()> {
        let (groups, runs) = (self.listing.groups(), self.later.len());
        let (width, bytes) = (part.width, part.partial_bytes() as usize);
        let mut later = allocate::<u8>((runs * width).saturating_mul(bytes))?;
        let later_share = runs as f64 / (runs + groups) as f64;

        let shared = Disjoint::new(&mut later);
        let reduce_later: &ReducePiece = &|numbers, columns, reduce_run, partials| {
            for number in numbers {
                reduce_run(self.later[number].clone(), columns.clone(), partials);
                // SAFETY: no other piece has this run and these columns.
                unsafe { shared.copy((number * width + columns.start) * bytes, partials) };
            }
        };
        let first_part = &mut |share| part_way(share * later_share);
        self.in_pieces((runs, band), part, readers, reduce_later, first_part)?;

        let (group_stride, column_stride) = if part.is_resident {
            (width, 1)
        } else {
            (1, groups)
        };
        let reduce_groups: &ReducePiece = &|numbers, columns, reduce_run, partials| {
            for number in numbers {
                let group = self.listing.group(number);
                reduce_run(group.places(0), columns.clone(), partials);
                for column in columns.clone() {
                    let partial = &mut partials[(column - columns.start) * bytes..][..bytes];
                    if group.runs() > 1 {
                        let numbers =
                            (1..group.runs()).map(|run| self.numbers[group.slot(run) as usize]);
                        let of_run =
                            |number| &later[(number as usize * width + column) * bytes..][..bytes];
                        part.loops.merge_tree(partial, &mut numbers.map(of_run));
                    }
                    sink(number * group_stride + column * column_stride, partial);
                }
            }
        };
        let second_part = &mut |share| part_way(later_share + share * (1.0 - later_share));
        self.in_pieces((groups, band), part, readers, reduce_groups, second_part)
    }

    /// Shares ranges of `count` runs, in bands of columns, among the readers' threads.
    fn in_pieces(
        &self,
        (count, band): (usize, usize),
        part: &Part,
        readers: &mut [Box<ReduceRun>],
        work: &ReducePiece,
        part_way: &mut PartWay,
    ) -> Result<()> {
        let (width, step) = (part.width, self.cpu.threads() * PIECES_IN_A_STEP as usize);
        let most = MOST_VALUES_IN_A_PIECE as usize / ROWS_IN_A_RUN as usize / band.min(width);
        let (length, bands) = (count.div_ceil(step).clamp(1, most), width.div_ceil(band));
        let pieces = count.div_ceil(length) * bands;
        let threads = readers.len().min(pieces);
        for first in (0..pieces).step_by(step) {
            let end = pieces.min(first + step);
            let numbers = first as u64..end as u64;
            let done = in_parallel(
                self.cpu,
                numbers,
                &mut readers[..threads],
                |piece, reader| {
                    let (run, column) = (
                        piece as usize / bands * length,
                        piece as usize % bands * band,
                    );
                    let columns = column..width.min(column + band);
                    let partials = &mut vec![0; columns.len() * part.partial_bytes() as usize];
                    work(run..count.min(run + length), columns, reader, partials);
                },
            );
            done.for_each(drop);
            part_way(end as f64 / pieces as f64)?;
        }
        Ok(())
    }
}

/// One thread's reading of runs. `T` has the size of the part's cells.
struct Reader<'a, T> {
    part: &'a Part<'a>,
    cells: &'a HostTable<'a, T>,
    /// Every row of the part.
    listed: &'a [u32],
    /// If there are enough columns that lie together.
    strip: Option<Strips<T>>,
    partial_bytes: usize,
    gathered: OwnedSteps<T>,
    rows: [u32; ROWS_IN_A_RUN as usize],
}

impl<T: Cell> Reader<'_, T> {
    /// As [`ReduceRun`].
    fn reduce(&mut self, places: Range<u32>, columns: Range<usize>, partials: &mut [u8]) {
        assert!(columns.end <= self.part.width);
        let places = places.start as usize..places.end as usize;
        // SAFETY: the table has these columns, as asserted, and with a strip they lie together.
        unsafe {
            if self.strip.is_some() && columns.len() >= NARROWEST_STRIP {
                return self.reduce_together(places, columns, partials);
            }
            let bytes = self.partial_bytes;
            for (column, number) in columns.zip(0..) {
                self.reduce_one(
                    places.clone(),
                    column,
                    &mut partials[number * bytes..][..bytes],
                );
            }
        }
    }

    /// Gathers the cells that are present, and reduces those.
    ///
    /// # Safety
    /// The table has this column.
    #[inline(always)]
    unsafe fn reduce_one(&mut self, places: Range<usize>, column: usize, partial: &mut [u8]) {
        let Self {
            part,
            cells,
            listed,
            ..
        } = *self;
        let gathered = &mut self.gathered.as_flattened_mut()[..places.len()];
        let cell_at = std::convert::identity(
            #[inline(always)]
            |place: usize| {
                fetch_ahead(cells, listed, place, column);
                // SAFETY: the table has every listed row, and the caller guarantees the column.
                unsafe { cells.address(listed[place] as usize, column).read() }
            },
        );
        let (variant, mut rows) = (part.variant, &listed[places.clone()]);
        if variant.is_plain() {
            for place in places.clone() {
                gathered[place - places.start] = cell_at(place);
            }
        } else {
            let (bitmap, mut count) = (Bitmap::of(part.table.validity(), column), 0);
            for (&row, place) in rows.iter().zip(places) {
                let cell = cell_at(place);
                (gathered[count], self.rows[count]) = (variant.scaled(cell), row);
                count += usize::from(bitmap.has(row as usize) & !variant.skips(cell));
            }
            rows = &self.rows[..count];
        }
        // SAFETY: each of those rows has its cell.
        unsafe {
            part.loops
                .reduce_run(partial, gathered.as_ptr().cast(), rows, column)
        };
    }

    /// Takes a lane of the strip for each column.
    ///
    /// # Safety
    /// The table has these columns, side by side.
    #[inline(never)]
    unsafe fn reduce_together(
        &mut self,
        places: Range<usize>,
        columns: Range<usize>,
        partials: &mut [u8],
    ) {
        const IN_A_WORD: usize = MaskLayout::STEPS_IN_A_WORD as usize;
        let (strip, rows) = (
            self.strip.as_mut().expect("it has one"),
            &self.listed[places.clone()],
        );
        let (mut starts, mut mask, validity) = (
            [[0; 2]; LANES],
            [u32::MAX; LANES],
            self.part.table.validity(),
        );
        (starts.iter_mut().zip(columns.clone())).for_each(|(start, column)| start[1] = column);
        let in_the_table = &Places {
            starts: &starts,
            runs: columns.len(),
            apart: 0,
            listed: Some(rows),
        };
        for first in (0..rows.len()).step_by(STEPS_IN_A_BATCH) {
            for (cells, place) in self
                .gathered
                .iter_mut()
                .zip(places.start + first..places.end)
            {
                for column in [
                    columns.start,
                    columns.start.midpoint(columns.end),
                    columns.end - 1,
                ] {
                    fetch_ahead(self.cells, self.listed, place, column);
                }
                let from = self
                    .cells
                    .address(self.listed[place] as usize, columns.start);
                // SAFETY: the table has these columns side by side, which the caller guarantees.
                cells[..columns.len()]
                    .copy_from_slice(unsafe { std::slice::from_raw_parts(from, columns.len()) });
            }
            if let Some(validity) = validity
                && first.is_multiple_of(IN_A_WORD)
            {
                for (word, column) in mask.iter_mut().zip(columns.clone()) {
                    *word = validity
                        .column(column)
                        .gather(&rows[first..rows.len().min(first + IN_A_WORD)]);
                }
            }
            let is_short = rows.len() < first + STEPS_IN_A_BATCH;
            if is_short {
                mask.iter_mut()
                    .for_each(|word| *word &= (1 << (rows.len() % IN_A_WORD)) - 1);
            }
            let mask = (is_short || validity.is_some()).then_some(&mask);
            strip.add(
                0,
                &self.gathered.each_ref(),
                first as u32,
                mask,
                in_the_table,
            );
        }
        strip.end(0, in_the_table);
        strip.take(1, true, partials);
    }
}

#[inline(always)]
fn fetch_ahead<T>(cells: &HostTable<T>, listed: &[u32], place: usize, column: usize) {
    if let Some(&row) = listed.get(place + PLACES_AHEAD) {
        prefetch(cells.address(row as usize, column));
    }
}
