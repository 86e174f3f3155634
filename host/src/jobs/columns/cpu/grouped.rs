//! The CPU schedule of `columns` by key.
//!
//! First come the later runs of all groups, in the order of their first rows, so that groups which are
//! mixed together share the table's cache lines. Then each group adds its first run, and merges.

use std::ops::Range;

use tuplewise_gpu::jobs::columns::groups::ROWS_IN_A_RUN;
use tuplewise_gpu::jobs::columns::{Cell, MaskLayout, Partial, Run, Variant};
use tuplewise_gpu::with_cell;

use super::listing::Listing;
use super::strip::{LANES, STEPS_IN_A_BATCH, Strip};
use super::{MOST_VALUES_IN_A_PIECE, PIECES_IN_A_STEP, own};
use crate::Result;
use crate::base::memory::allocate;
use crate::base::progress::PartWay;
use crate::base::tree::Tree;
use crate::data::table::{Bitmap, Validity};
use crate::jobs::columns::Part;
use crate::jobs::columns::by_key::Listed;
use crate::jobs::columns::gpu::own::GroupKernels;
use crate::jobs::columns::host_table::HostTable;
use crate::jobs::columns::own::folding::Folding;
use crate::jobs::columns::planes::{Disjoint, Planes};
use crate::runtime::cpu::{Cpu, in_parallel};
use crate::runtime::simd::{InstructionSet, prefetch};

/// From this many columns that lie together, filling a strip with them repays.
pub(super) const NARROWEST_STRIP: usize = 6;
/// How many places ahead cells are fetched.
pub(super) const PLACES_AHEAD: usize = 16;

pub(crate) struct Lists<'a> {
    cpu: &'a Cpu,
    pub(super) listing: Listing,
    /// The places of each run that is not its group's first, in the order of their first rows.
    pub(super) later: Vec<Range<u32>>,
    /// For each slot, its run's number in `later`.
    pub(super) numbers: Vec<u32>,
}

/// The memory for the lists, and for a part's later runs.
pub(crate) fn working_bytes(part: &Part) -> u64 {
    let (rows, run) = (part.rows as u64, u64::from(ROWS_IN_A_RUN));
    let partials = part.values() / run * part.state_bytes.unwrap_or(size_of::<Partial>() as u64);
    (2 * rows + 3 * rows.div_ceil(run)) * size_of::<u32>() as u64 + partials
}

/// Lists the rows, given each one's group of `count`.
pub(crate) fn list<'a>(cpu: &'a Cpu, inverse: &[u32], count: u32) -> Result<Lists<'a>> {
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
    fn reduce(&self, part: &Part, part_way: &mut PartWay) -> Result<Planes> {
        assert_eq!(part.rows, self.listing.rows.len());
        with_cell!(part.variant.element, T => {
            let reader = Reader {
                instruction_set: self.cpu.instruction_set,
                variant: part.variant,
                cells: HostTable::<T>::new(&part.table),
                validity: part.table.validity(),
                rows: &self.listing.rows,
            };
            let band = if reader.cells.lies_by_rows() { LANES } else { 1 };
            // SAFETY: `reduce_with` gives only the part's columns, and the listing has its rows.
            let reduce_run: &ReduceRun = &|places, column, partials| unsafe { reader.reduce(places, column, partials) };
            self.reduce_with(part, band, reduce_run, part_way)
        })
    }

    fn fold(
        &self,
        part: &Part,
        folding: &dyn Folding,
        _: Option<&GroupKernels>,
        part_way: &mut PartWay,
    ) -> Result<Vec<u8>> {
        own::grouped::fold(self, part, folding, part_way)
    }

    fn into_starts(self: Box<Self>) -> Result<Vec<u32>> {
        Ok(self.listing.starts)
    }
}

/// Gives the partials of the run at these places, for the columns from this one on.
type ReduceRun<'a> = dyn Fn(Range<u32>, usize, &mut [Partial]) + Sync + 'a;

impl Lists<'_> {
    /// Apart from [`Listed::reduce`], so that it is not compiled again for each type.
    fn reduce_with(
        &self,
        part: &Part,
        band: usize,
        reduce_run: &ReduceRun,
        part_way: &mut PartWay,
    ) -> Result<Planes> {
        let (groups, runs, variant) = (self.listing.groups(), self.later.len(), part.variant);
        let mut planes = Planes::new(variant.finished(), groups * part.width)?;
        let mut later = allocate::<Partial>(runs * part.width)?;
        let later_share = runs as f64 / (runs + groups) as f64;

        let shared = Disjoint::new(&mut later);
        let reduce_later = |numbers: Range<usize>, columns: Range<usize>| {
            let partials = &mut [Partial::EMPTY; LANES][..columns.len()];
            for number in numbers {
                reduce_run(self.later[number].clone(), columns.start, partials);
                for (column, &partial) in columns.clone().zip(&*partials) {
                    // SAFETY: no other piece has this run and column.
                    unsafe { shared.set(column * runs + number, partial) };
                }
            }
        };
        let first_part = &mut |share| part_way(share * later_share);
        self.in_pieces(runs, part.width, band, &reduce_later, first_part)?;

        let shared = planes.shared();
        let reduce_groups = |numbers: Range<usize>, columns: Range<usize>| {
            let partials = &mut [Partial::EMPTY; LANES][..columns.len()];
            let (mut tree, merge) = (Tree::new(), |a: Partial, b| a.merge(b, variant));
            for number in numbers {
                let group = self.listing.group(number);
                reduce_run(group.places(0), columns.start, partials);
                for (column, partial) in columns.clone().zip(&mut *partials) {
                    if group.runs() > 1 {
                        tree.push_by(*partial, merge);
                        for run in 1..group.runs() {
                            let number = self.numbers[group.slot(run) as usize] as usize;
                            tree.push_by(later[column * runs + number], merge);
                        }
                        *partial = tree.take_root_by(merge).unwrap_or(Partial::EMPTY);
                    }
                    // SAFETY: no other piece has this group and column.
                    unsafe { shared.set(column * groups + number, *partial) };
                }
            }
        };
        let second_part = &mut |share| part_way(later_share + share * (1.0 - later_share));
        self.in_pieces(groups, part.width, band, &reduce_groups, second_part)?;
        Ok(planes)
    }

    /// Shares ranges of `count` runs, in bands of columns, among threads.
    pub(super) fn in_pieces(
        &self,
        count: usize,
        width: usize,
        band: usize,
        work: &ReducePiece,
        part_way: &mut PartWay,
    ) -> Result<()> {
        let step = self.cpu.threads() * PIECES_IN_A_STEP as usize;
        let most = MOST_VALUES_IN_A_PIECE as usize / ROWS_IN_A_RUN as usize / band.min(width);
        let (length, bands) = (count.div_ceil(step).clamp(1, most), width.div_ceil(band));
        let pieces = count.div_ceil(length) * bands;
        let mut threads = vec![(); self.cpu.threads().min(pieces)];
        for first in (0..pieces).step_by(step) {
            let end = pieces.min(first + step);
            let done = in_parallel(
                self.cpu,
                first as u64..end as u64,
                &mut threads,
                |piece, ()| {
                    let (run, column) = (
                        piece as usize / bands * length,
                        piece as usize % bands * band,
                    );
                    work(
                        run..count.min(run + length),
                        column..width.min(column + band),
                    );
                },
            );
            done.for_each(drop);
            part_way(end as f64 / pieces as f64)?;
        }
        Ok(())
    }
}

type ReducePiece<'a> = dyn Fn(Range<usize>, Range<usize>) + Sync + 'a;

struct Reader<'a, T> {
    instruction_set: InstructionSet,
    variant: Variant,
    cells: HostTable<'a, T>,
    validity: Option<&'a Validity<'a>>,
    rows: &'a [u32],
}

impl<T: Cell> Reader<'_, T> {
    /// As [`ReduceRun`], for up to [`LANES`] columns.
    ///
    /// # Safety
    /// The table has those columns, and all of `rows`.
    unsafe fn reduce(&self, places: Range<u32>, first_column: usize, partials: &mut [Partial]) {
        let (places, width) = (places.start as usize..places.end as usize, partials.len());
        let columns = first_column..first_column + width;
        let in_batches = places.len() - places.len() % STEPS_IN_A_BATCH;
        // SAFETY: the table has these columns and every listed row, which the caller guarantees.
        unsafe {
            if width < NARROWEST_STRIP || in_batches == 0 || self.cells.column_stride() != Some(1) {
                for (partial, column) in partials.iter_mut().zip(columns) {
                    let run = Run::new(self.value(places.start, column), 0);
                    *partial = self.finish(run, &places, 0, column);
                }
            } else {
                let strip = self.strip(places.start..places.start + in_batches, columns.clone());
                for (lane, (partial, column)) in partials.iter_mut().zip(columns).enumerate() {
                    *partial = self.finish(strip.get(lane), &places, in_batches, column);
                }
            }
        }
    }

    /// The runs of columns that lie together, after whole batches of places.
    ///
    /// # Safety
    /// The table has these columns side by side, and all of `rows`.
    #[inline(never)]
    unsafe fn strip(&self, places: Range<usize>, columns: Range<usize>) -> Strip<T> {
        let mut strip: Strip<T> = bytemuck::Zeroable::zeroed();
        let mut gathered = [[T::zeroed(); LANES]; STEPS_IN_A_BATCH];
        for (lane, column) in columns.clone().enumerate() {
            // SAFETY: the caller gives the table's columns.
            strip.set(
                lane,
                Run::new(unsafe { self.value(places.start, column) }, 0),
            );
        }
        let mut mask = [0; LANES];
        for first in places.clone().step_by(STEPS_IN_A_BATCH) {
            for (cells, place) in gathered.iter_mut().zip(first..) {
                for column in [
                    columns.start,
                    columns.start.midpoint(columns.end),
                    columns.end - 1,
                ] {
                    self.fetch_ahead(place, column);
                }
                let from = self.cells.address(self.rows[place] as usize, columns.start);
                // SAFETY: the table has these columns side by side, which the caller guarantees.
                cells[..columns.len()]
                    .copy_from_slice(unsafe { std::slice::from_raw_parts(from, columns.len()) });
            }
            let first_step = (first - places.start) as u32;
            if let Some(validity) = self.validity
                && first_step.is_multiple_of(MaskLayout::STEPS_IN_A_WORD)
            {
                let rows =
                    &self.rows[first..places.end.min(first + MaskLayout::STEPS_IN_A_WORD as usize)];
                for (word, column) in mask.iter_mut().zip(columns.clone()) {
                    *word = validity.column(column).gather(rows);
                }
            }
            strip.add(
                self.instruction_set,
                self.variant,
                &gathered.each_ref(),
                first_step,
                self.validity.map(|_| &mask),
            );
        }
        strip
    }

    /// Adds the places after so many steps, one by one.
    ///
    /// # Safety
    /// The table has this column, and all of `rows`.
    #[inline(always)]
    unsafe fn finish(
        &self,
        mut run: Run<T>,
        places: &Range<usize>,
        steps_done: usize,
        column: usize,
    ) -> Partial {
        let variant = self.variant;
        let steps = (places.start + steps_done..places.end).zip(steps_done as u32..);
        // SAFETY: the caller gives one of the table's columns.
        let cell = |place| unsafe { self.cell(place, column) };
        if variant.is_plain() {
            for (place, step) in steps {
                self.fetch_ahead(place, column);
                run.add(
                    |each| variant.has(each),
                    cell(place).value(variant.bias()),
                    step,
                    true,
                );
            }
        } else {
            let bitmap = Bitmap::of(self.validity, column);
            for (place, step) in steps {
                self.fetch_ahead(place, column);
                run.add_cell(
                    variant,
                    cell(place),
                    step,
                    bitmap.has(self.rows[place] as usize),
                );
            }
        }
        let row_of = |step| self.rows[places.start + step as usize].into();
        run.end(variant, places.len() as u32, row_of)
    }

    /// # Safety
    /// The table has this column, and all of `rows`.
    #[inline(always)]
    unsafe fn value(&self, place: usize, column: usize) -> T::Value {
        // SAFETY: the caller gives one of the table's columns.
        let cell = unsafe { self.cell(place, column) };
        self.variant.scaled(cell).value(self.variant.bias())
    }

    /// # Safety
    /// The table has this column, and all of `rows`.
    #[inline(always)]
    unsafe fn cell(&self, place: usize, column: usize) -> T {
        let address = self.cells.address(self.rows[place] as usize, column);
        // SAFETY: the caller gives one of the table's columns.
        unsafe { address.read() }
    }

    #[inline(always)]
    fn fetch_ahead(&self, place: usize, column: usize) {
        if let Some(&row) = self.rows.get(place + PLACES_AHEAD) {
            prefetch(self.cells.address(row as usize, column));
        }
    }
}
