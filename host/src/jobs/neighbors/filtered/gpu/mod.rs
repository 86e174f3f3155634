//! What the two filtered searches share on a GPU: the sets, their rounding, the sweeps and the exact distances.

mod nearest;
mod within;

use std::ops::Range;
use std::sync::Arc;

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::jobs::neighbors::filter::{
    Decide, FindUnits, Maxima, Round, Rounded, Rounding, SLAB, Sample, Sift, Sink, Skim, Source,
    Sweep, THREADS_IN_A_ROW, TILE, Visits,
};
use tuplewise_gpu::ops::metric::{Preparation, Unit};

use super::{Search, Shape};
use crate::base::progress::Pace;
use crate::data::place::strided;
use crate::jobs::distances::gpu::skinny::MOST_SHORT_ROWS;
use crate::primitives::rows;
use crate::runtime::card::Card;
use crate::runtime::gpu::{Buffer, Gpu};
use crate::runtime::simd::Simd;
use crate::{Result, Table};
pub(super) use nearest::nearest;
pub(super) use within::within;

/// With so few rows in one set, the dense search reads the other once, where it lies. Only a skim does better, and that
/// from `FEWEST_SKIMMED` rows.
const FEW_ROWS: u32 = MOST_SHORT_ROWS as u32;
const FEWEST_SKIMMED: u32 = 17;
/// The dense search's time, in picoseconds on an H100, that repays the filter's launches and waits.
const PICOSECONDS_TO_REPAY: f64 = 3e8;
/// So many pairs of the dense search take longer than a candidate's exact distance, with its listing and ranking.
const PAIRS_FOR_A_CANDIDATE: u32 = 32;
/// The blocks of a sweep that a multiprocessor holds, and how many times over they should fill the card.
const BLOCKS_AT_ONCE: u32 = 2;
const WAVES: u32 = 8;
/// Past so many steps, a block's start no longer shows.
const STEPS_IN_A_BLOCK: u32 = 256;
/// The rounded rows that may stay in the L2 cache.
const BYTES_IN_A_BAND: u32 = 6 << 20;
/// How many times faster the tensor cores multiply than the `f32` units, at the least.
const TENSOR_SPEEDUP: f64 = 2.0;
/// With so many pairs in a row, a warp loads few rows at once.
const PAIRS_TO_SHARE_A_ROW: u32 = 4;
/// The rows of a first batch, whose results size the others.
const ROWS_IN_A_TRIAL: u32 = 2048;

pub(super) fn can_run_on(card: &Card) -> bool {
    card.capability >= (8, 0) && card.most_shared_bytes >= Sift::<Maxima>::SHARED_BYTES
}

pub(super) fn repays(shape: Shape) -> bool {
    // The dense search pads a row's columns to a tile, and spends as long again on picking.
    let pairs = f64::from(shape.rows) * f64::from(shape.columns + 2 * TILE);
    (shape.rows > FEW_ROWS || (skims(shape) && shape.rows >= FEWEST_SKIMMED))
        && shape.columns > FEW_ROWS.max(16 * shape.k)
        && pairs * picoseconds_for_a_dense_pair(shape.width) >= PICOSECONDS_TO_REPAY
}

fn picoseconds_for_a_dense_pair(width: u32) -> f64 {
    4.0 + 0.1 * f64::from(width)
}

pub(super) fn least_bytes<'t, 'a: 't, T: Simd>(
    shape: Shape,
    tables: impl Iterator<Item = &'t Table<'a, T>>,
) -> u64 {
    let of_table = |table: &Table<T>| {
        let units = u64::from(shape.has_units) * (table.rows() * size_of::<Unit>()) as u64;
        units
            + if is_row_major(table) {
                0
            } else {
                table.bytes()
            }
    };
    let own = match shape.k {
        0 => within::least_bytes::<T>(shape),
        _ => nearest::least_bytes::<T>(shape),
    };
    tables.map(of_table).sum::<u64>() + RoundedSet::bytes(shape.columns, stored_width(shape)) + own
}

/// Whether the rows are so few that the columns are rounded as they are scored.
fn skims(shape: Shape) -> bool {
    shape.k > 0 && !shape.is_one_set && shape.rows <= Skim::<f32>::MOST_ROWS
}

/// The axes of the rounded columns that are kept.
fn stored_width(shape: Shape) -> u32 {
    if skims(shape) { 0 } else { shape.width }
}

/// Once it is on a GPU.
fn is_row_major<T: Simd>(table: &Table<T>) -> bool {
    let strides = match table.resident() {
        Some(resident) => Some(resident.strides),
        None => table.on_host().dense().map(|(_, strides)| strides),
    };
    strides.is_none_or(|strides| strides.is_row_major(table.shape()))
}

/// The buffer behind a [`Rounded`].
struct RoundedSet {
    rounded: Rounded,
    room: u32,
    /// It starts with the lower offsets.
    buffer: Buffer,
}

impl RoundedSet {
    fn bytes_in_a_row(width: u32) -> u64 {
        2 * u64::from(width.next_multiple_of(SLAB)) + 8
    }

    fn bytes(rows: u32, width: u32) -> u64 {
        u64::from(rows.next_multiple_of(TILE)) * Self::bytes_in_a_row(width)
    }

    fn allocate(gpu: &Arc<Gpu>, rows: u32, width: u32) -> Result<Self> {
        let (buffer, room) = (
            gpu.allocate::<u8>(Self::bytes(rows, width))?,
            rows.next_multiple_of(TILE),
        );
        let after = |arrays: u64| buffer.global::<f32>().skip(arrays * u64::from(room));
        Ok(Self {
            rounded: Rounded {
                lower: after(0),
                upper: after(1),
                words: after(2).cast(),
                slabs: width.div_ceil(SLAB),
            },
            room,
            buffer,
        })
    }
}

/// One of the two sets, by its place in [`Search::sets`].
#[derive(Clone, Copy)]
enum Side {
    Rows,
    Columns,
}

/// A search whose columns are rounded, unless it [skims].
struct Sets<'s, 'a, T> {
    gpu: &'s Arc<Gpu>,
    search: &'s Search<'a, T>,
    sources: [Source<T>; 2],
    /// The frame's centre and its two sets of factors, and then the metric's factors.
    frame: Buffer,
    columns: RoundedSet,
    _tables: Vec<(Table<'a, T>, Buffer)>,
}

impl<'s, 'a, T: Simd> Sets<'s, 'a, T> {
    fn new(gpu: &'s Arc<Gpu>, search: &'s Search<'a, T>) -> Result<Self> {
        let (shape, mut tables) = (search.shape, Vec::new());
        let mut source_of = |table: &Table<'a, T>| {
            let rows = table.rows() as u32;
            let table = match is_row_major(table) {
                true => table.clone(),
                false => rows::row_major(table)?,
            };
            let with_units = if shape.has_units { rows } else { 0 };
            let units = gpu.allocate::<Unit>(with_units.into())?;
            let source = Source {
                table: strided(&table),
                units: units.global(),
            };
            let centres = search.preparation == Preparation::CENTRED;
            let find = FindUnits {
                source,
                rows,
                centres,
            };
            // SAFETY: if it runs, there is room for each row's unit.
            unsafe { gpu.cover(with_units.into(), THREADS_IN_A_BLOCK, find)? };
            tables.push((table, units));
            Result::<_>::Ok(source)
        };
        let of_columns = source_of(&search.sets[1])?;
        let of_rows = if shape.is_one_set {
            of_columns
        } else {
            source_of(&search.sets[0])?
        };

        let frame = &search.frame;
        let values = [
            &frame.centre[..],
            &frame.factors[0],
            &frame.factors[1],
            &search.factors,
        ]
        .concat();
        let sets = Self {
            gpu,
            search,
            sources: [of_rows, of_columns],
            frame: gpu.allocate::<T>(values.len() as u64)?,
            columns: RoundedSet::allocate(gpu, shape.columns, stored_width(shape))?,
            _tables: tables,
        };
        sets.frame.write(0, &values)?;
        if !skims(shape) {
            sets.round(Side::Columns, 0..shape.columns, Sample::NONE, &sets.columns)?;
        }
        Ok(sets)
    }

    fn of_frame(&self, number: usize) -> Global<T> {
        let length = self.search.frame.centre.len();
        self.frame.global().skip((number * length) as u64)
    }

    fn rounding(&self, side: Side) -> Rounding<T> {
        Rounding {
            source: self.sources[side as usize],
            centre: self.of_frame(0),
            factors: self.of_frame(1 + side as usize),
            bound: self.search.frame.bound,
        }
    }

    /// Queues the rounding of these rows, or of a sample of them.
    fn round(&self, side: Side, rows: Range<u32>, sample: Sample, into: &RoundedSet) -> Result<()> {
        let count = rows.len() as u32;
        let padded = if sample.chunks == 0 {
            count.next_multiple_of(TILE)
        } else {
            sample.size()
        };
        assert!(count > 0 && rows.end as usize <= self.search.sets[side as usize].rows());
        assert!(padded <= into.room && into.rounded.slabs == self.slabs());
        let round = Round {
            rounding: self.rounding(side),
            rounded: into.rounded,
            sample,
            first: rows.start,
            count,
        };
        let kernel = self.gpu.load_built_in(round.rounding.constants(0))?;
        let in_a_block = THREADS_IN_A_BLOCK / THREADS_IN_A_ROW;
        // SAFETY: the source has the rows, and there is room for them, as asserted.
        unsafe { kernel.cover(padded.into(), in_a_block, round) }
    }

    /// A batch of the rows, which starts a tile, and the memory that it takes. One set's are among the columns.
    fn batch(&self, rows: Range<u32>) -> Result<(Rounded, Option<RoundedSet>)> {
        assert!(rows.start.is_multiple_of(TILE));
        if self.search.shape.is_one_set {
            return Ok((self.columns.rounded.skip_tiles(rows.start / TILE), None));
        }
        let set = RoundedSet::allocate(self.gpu, rows.len() as u32, self.search.variant.axes)?;
        self.round(Side::Rows, rows, Sample::NONE, &set)?;
        Ok((set.rounded, Some(set)))
    }

    /// The most rows that a sweep takes in one step of the job.
    fn rows_in_time(&self) -> u32 {
        let shape = self.search.shape;
        let products = Pace::SECONDS * TENSOR_SPEEDUP * self.gpu.card.f32_per_second;
        let in_a_row = f64::from(shape.columns) * f64::from(shape.width.next_multiple_of(SLAB));
        whole_tiles((products / in_a_row) as u64)
    }

    fn slabs(&self) -> u32 {
        self.search.variant.axes.div_ceil(SLAB)
    }

    fn blocks_at_once(&self) -> u32 {
        BLOCKS_AT_ONCE * self.gpu.card.multiprocessors
    }

    /// Of so many rows, over these tiles of columns.
    fn sweep(&self, rows: u32, tiles: Range<u32>) -> Sweep {
        let (row_tiles, slabs) = (rows.div_ceil(TILE), self.slabs());
        let filling =
            u64::from(row_tiles) * tiles.len() as u64 / u64::from(WAVES * self.blocks_at_once());
        let longest = filling.min((STEPS_IN_A_BLOCK / slabs).into()).max(1) as u32;
        let chunks = (tiles.len() as u32).div_ceil(longest);
        let in_cache = (BYTES_IN_A_BAND / (4 * slabs * Rounded::WORDS_IN_A_SLAB)).max(1);
        Sweep {
            row_tiles,
            band: row_tiles.div_ceil(row_tiles.div_ceil(in_cache)),
            first_tile: tiles.start,
            end_tile: tiles.end,
            chunks,
            tiles_in_a_chunk: (tiles.len() as u32).div_ceil(chunks),
            is_triangle: false,
        }
    }

    /// # Safety
    /// The sift's sets and its sink have the rows and the columns of its sweep.
    unsafe fn sift<S: Sink>(&self, sift: Sift<S>) -> Result<()> {
        // SAFETY: the caller guarantees the arguments.
        unsafe { self.gpu.cover(sift.sweep.blocks(), 1, sift) }
    }

    /// Queues the exact distances of some pairs, which a batch of so many rows has.
    ///
    /// # Safety
    /// There are so many pairs, each of a row and a column of the search. Any visits are to the spans of those rows,
    /// which hold those pairs.
    unsafe fn decide(
        &self,
        pairs: Global<u64>,
        count: u32,
        (rows, visits): (u32, Visits),
    ) -> Result<Buffer> {
        let blocks = match visits.order.is_none() {
            false => u64::from(rows) * u64::from(visits.blocks_in_a_row),
            true => count.div_ceil(THREADS_IN_A_BLOCK).into(),
        };
        let distances = self.gpu.allocate::<T>(count.into())?;
        let decide = Decide {
            rows: self.sources[0],
            columns: self.sources[1],
            factors: self.of_frame(3),
            pairs,
            distances: distances.global(),
            visits,
            stages_rows: count / rows < PAIRS_TO_SHARE_A_ROW,
            count,
        };
        let kernel = self
            .gpu
            .load_built_in(self.search.variant.constants(false))?;
        // SAFETY: it is loaded for the sources' variant, and the caller guarantees the pairs.
        unsafe { kernel.cover(blocks, 1, decide)? };
        Ok(distances)
    }
}

/// So many rows, rounded down to whole tiles, and at least one of those.
fn whole_tiles(rows: u64) -> u32 {
    (rows.min(1 << 24) as u32 / TILE).max(1) * TILE
}
