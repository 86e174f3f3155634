//! The K nearest on a GPU, a batch of rows at a time. The host waits once for each, to learn its number of candidates.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::arch::warp::WARP_SIZE;
use tuplewise_gpu::jobs::neighbors::filter::{
    FindThresholds, GROUPS_IN_A_TILE, Lists, Maxima, Rank, Rounded, Sample, Sift, Skim, Sweep,
    TILE, Tally, Trim, Visits,
};
use tuplewise_gpu::jobs::neighbors::selection::Least;

use super::{
    PAIRS_FOR_A_CANDIDATE, ROWS_IN_A_TRIAL, RoundedSet, Sets, Side, picoseconds_for_a_dense_pair,
    skims, whole_tiles,
};
use crate::Result;
use crate::base::progress::Reporter;
use crate::data::place::Array;
use crate::jobs::neighbors::filtered::{Search, Shape};
use crate::jobs::neighbors::results::Results;
use crate::jobs::neighbors::unchecked::Unchecked;
use crate::primitives::sort::{List, Marks};
use crate::runtime::gpu::{Buffer, Gpu};
use crate::runtime::simd::Simd;

/// On an H100: what a column in a list costs each row, and all rows together, as one warp goes through a list.
const PICOSECONDS_TO_LIST: (f64, f64) = (100.0, 50_000.0);
/// What scoring a pair costs, besides and for each axis; and rounding a value.
const PICOSECONDS_TO_SCORE: (f64, f64) = (0.25, 0.0042);
const PICOSECONDS_TO_ROUND: f64 = 3.0;
/// The K-th best of so many groups' maxima for each neighbour is nearly the K-th best of the sample.
const GROUPS_FOR_A_NEIGHBOR: u32 = 3;
/// A few rows have more groups, which are more blocks, up to this.
const MOST_GROUPS_TO_FILL: u32 = 2048;
/// A batch's lists and rounded rows.
const BYTES_IN_A_BATCH: u64 = 256 << 20;
/// With which one tile of rows takes half of that.
const LONGEST_LIST: u32 = (BYTES_IN_A_BATCH / 16) as u32 / TILE;
/// Lists take this much, however few the rows, so that a small job seldom has to start again.
const BYTES_FOR_FEW_ROWS: u64 = 32 << 20;
/// Longer rows of candidates are sorted, and not counted through.
const MOST_TO_COUNT_THROUGH: u64 = 64;

/// The sizes that follow from a job's shape.
#[derive(Clone, Copy)]
struct Plan {
    shape: Shape,
    sample: Sample,
    /// The usual length of a list, and one that hardly any row of easy data passes.
    usual: u32,
    capacity: u32,
    /// A row with more is left to the dense search.
    most_candidates: u32,
}

impl Plan {
    /// `blocks` would fill the card.
    fn new(shape: Shape, blocks: u32) -> Self {
        let (k, columns) = (f64::from(shape.k), f64::from(shape.columns));
        let to_list = PICOSECONDS_TO_LIST.0 + PICOSECONDS_TO_LIST.1 / f64::from(shape.rows);
        // A sample of s columns costs s scores a row, and leaves k n / s columns to list.
        let to_score = PICOSECONDS_TO_SCORE.0 + PICOSECONDS_TO_SCORE.1 * f64::from(shape.width);
        // And each is rounded, for all the rows.
        let to_score =
            to_score + PICOSECONDS_TO_ROUND * f64::from(shape.width) / f64::from(shape.rows);
        let size = (k * columns * to_list / to_score).sqrt().min(columns);
        let tiles = (size as u32).div_ceil(TILE).max(1);
        let filling =
            (blocks / shape.rows.div_ceil(TILE)).min(MOST_GROUPS_TO_FILL / GROUPS_IN_A_TILE);
        let chunks = (GROUPS_FOR_A_NEIGHBOR * shape.k)
            .div_ceil(GROUPS_IN_A_TILE)
            .max(filling.min(tiles));
        let sample = Sample {
            chunks,
            tiles_in_a_chunk: ((tiles + chunks / 2) / chunks).max(1),
        };
        // Few rows go through their lists no sooner than one would, and may do so four times.
        let dense = columns * f64::from(shape.rows) * picoseconds_for_a_dense_pair(shape.width);
        let repaying = (dense / (4.0 * PICOSECONDS_TO_LIST.1)) as u32;
        // The K-th of a sample has a gamma distribution among all the columns, and the groups add a little.
        let apart = 1.25 * (columns / f64::from(sample.size())).max(1.0);
        Self {
            shape,
            sample,
            usual: (k * apart) as u32,
            capacity: (((k + 5.0 * k.sqrt() + 12.0) * apart) as u32).min(shape.columns),
            most_candidates: repaying
                .min(shape.columns / PAIRS_FOR_A_CANDIDATE)
                .min(LONGEST_LIST)
                + 2 * shape.k
                + 32,
        }
    }

    /// Those of a row in a batch that are always used, and the most that its candidates can add.
    fn bytes_in_a_row<T>(&self, capacity: u32) -> (u64, u64) {
        let rounded = if self.shape.is_one_set {
            0
        } else {
            RoundedSet::bytes_in_a_row(self.shape.width)
        };
        let own = 4 * u64::from(self.sample.groups()) + 40 + 8 * u64::from(capacity);
        (
            rounded + own,
            u64::from(capacity) * (8 + size_of::<T>() as u64),
        )
    }

    fn least_bytes_in_a_batch<T>(&self) -> u64 {
        let (always, more) = self.bytes_in_a_row::<T>(self.capacity);
        u64::from(TILE) * (always + more)
    }
}

pub(super) fn least_bytes<T>(shape: Shape) -> u64 {
    // Filling the card takes more groups, but never a larger sample than this.
    let (fewest, most) = (Plan::new(shape, 0), Plan::new(shape, u32::MAX));
    let sample = RoundedSet::bytes(
        2 * fewest.sample.size().max(most.sample.size()),
        shape.width,
    );
    let batch = 2 * fewest
        .least_bytes_in_a_batch::<T>()
        .max(most.least_bytes_in_a_batch::<T>());
    // A flag for each row, and then the numbers of those that are left, on both sides.
    sample + batch + 10 * u64::from(shape.rows) + 4096
}

/// Gives the rising numbers of the rows that it has left.
pub(in crate::jobs::neighbors::filtered) fn nearest<T: Simd>(
    gpu: &Arc<Gpu>,
    (search, mut unchecked): (&Search<T>, Unchecked<T>),
    results: &Results<T>,
    reporter: &mut Reporter,
) -> Result<Vec<u32>> {
    let shape = search.shape;
    let sets = Sets::new(gpu, search)?;
    let plan = Plan::new(shape, sets.blocks_at_once());
    let batches = Batches {
        sample: RoundedSet::allocate(gpu, plan.sample.size(), shape.width)?,
        is_left: List::filled(gpu, shape.rows, 1)?,
        sets,
        plan,
        results,
        usual_candidates: Cell::new(shape.k + 2),
    };
    (batches.sets).round(
        Side::Columns,
        0..shape.columns,
        plan.sample,
        &batches.sample,
    )?;

    let memory = search
        .spare
        .saturating_add(plan.least_bytes_in_a_batch::<T>());
    let affordable =
        (memory / u64::from(TILE) - plan.bytes_in_a_row::<T>(0).0) / (16 + size_of::<T>() as u64);
    let longest = affordable.min(plan.most_candidates.max(2 * plan.capacity).into()) as u32;
    let is_large = shape.rows >= 8 * ROWS_IN_A_TRIAL;
    let generous = BYTES_FOR_FEW_ROWS / 8 / u64::from(shape.rows.next_multiple_of(TILE));
    let mut capacity = plan.capacity.max(generous as u32).min(longest);
    // The last is the rows since a batch had any success.
    let (mut first, mut left, mut hard_run) = (0, 0, 0);
    while first < shape.rows {
        let (always, more) = plan.bytes_in_a_row::<T>(capacity);
        let most = whole_tiles((BYTES_IN_A_BATCH / always).min(memory / (always + more)));
        let most = most.min(batches.sets.rows_in_time());
        let most = if is_large && (first == 0 || hard_run > 0) {
            most.min(ROWS_IN_A_TRIAL)
        } else {
            most
        };
        let rest = shape.rows - first;
        let even = rest.div_ceil(rest.div_ceil(most)).next_multiple_of(TILE);
        let (count, rest) = (even.min(rest), rest.saturating_sub(even));
        let rows = first..first + count;

        let tally = batches.search(rows.clone(), capacity, longest)?;
        if tally.cramped > 0 {
            capacity = (tally.longest_list as u32 / 4 * 5 + 4).min(longest);
        }
        if starts_again(&tally, &rows) {
            continue;
        }
        // A run of rows that are nearly all left is taken to go on for as long again, so hard data wastes little.
        let is_hard = 16 * tally.left >= 15 * u64::from(count);
        let skipped = if is_hard {
            (hard_run + count).min(rest)
        } else {
            0
        };
        hard_run = if is_hard {
            hard_run + count + skipped
        } else {
            0
        };
        let newly_left = tally.left as u32 + skipped;
        reporter.extend(u64::from(newly_left) * u64::from(shape.columns));
        reporter.step(u64::from(count + skipped) * u64::from(shape.columns))?;
        (first, left) = (rows.end + skipped, left + newly_left);
    }
    unchecked.check::<f32>(search.device, &batches.sets.columns.buffer)?;
    match left {
        0 => Ok(Vec::new()),
        _ => Array::Gpu(Marks::new(batches.is_left)?.places()?.buffer).into_vec(left as usize),
    }
}

/// Whether longer lists for the whole batch take less time than the dense search would for the rows that need them.
fn starts_again(tally: &Tally, rows: &Range<u32>) -> bool {
    16 * tally.cramped > rows.len() as u64
}

struct Batches<'s, 'a, T> {
    sets: Sets<'s, 'a, T>,
    plan: Plan,
    sample: RoundedSet,
    /// For each of the job's rows. It stays set for those that no batch has.
    is_left: List<u8>,
    results: &'s Results<T>,
    /// Those of a row of the last batch.
    usual_candidates: Cell<u32>,
}

impl<T: Simd> Batches<'_, '_, T> {
    /// Queues the results of the rows that it does not leave, unless the batch [starts again](starts_again). Their
    /// lists have this `capacity`, and could have the `longest`.
    fn search(&self, rows: Range<u32>, capacity: u32, longest: u32) -> Result<Tally> {
        let (gpu, plan, count) = (self.sets.gpu, &self.plan, rows.len() as u32);
        let padded = u64::from(count.next_multiple_of(TILE));
        let (rounded, _memory) = self.sets.batch(rows.clone())?;
        // The spans, the thresholds and the counts.
        let by_row = gpu.allocate::<u32>(4 * padded)?;
        let entries = gpu.allocate::<u64>(padded * u64::from(capacity))?;
        let lists = Lists {
            thresholds: by_row.global().skip(2 * padded),
            counts: by_row.global().skip(3 * padded),
            entries: entries.global(),
            capacity,
            most: longest,
        };
        // SAFETY: the rows are rounded, and the lists were just allocated for them.
        unsafe { self.fill(rounded, count, lists)? };

        let homes = List::new(gpu, count)?;
        let mut trim = Trim {
            rows: rounded,
            columns: self.sets.columns.rounded,
            lists,
            pairs: Global::NONE,
            spans: by_row.global(),
            homes: homes.global(),
            is_left: self.is_left.global().skip(rows.start.into()),
            tally: Global::NONE,
            capacity: count * (self.usual_candidates.get() / 2 * 3 + 3).min(capacity),
            most_candidates: plan.most_candidates,
            first_row: rows.start,
            count,
            k: plan.shape.k,
            team_size: self.team_size(count, plan.usual.max(self.usual_candidates.get())),
            is_one_set: plan.shape.is_one_set,
        };
        loop {
            let (pairs, on_gpu) = (
                gpu.allocate::<u64>(trim.capacity.into())?,
                gpu.filled(5, 0_u64)?,
            );
            (trim.pairs, trim.tally) = (pairs.global(), on_gpu.global());
            // SAFETY: the lists are filled, the arrays have the rows, and the tally is zero.
            unsafe { gpu.cover(count.into(), THREADS_IN_A_BLOCK / trim.team_size, trim)? };
            let mut tally = [Tally::default()];
            on_gpu.read(0, &mut tally)?;
            let [tally] = tally;
            if starts_again(&tally, &rows) {
                return Ok(tally);
            }
            self.usual_candidates
                .set((tally.candidates as u32 / count).max(plan.shape.k + 2));
            if tally.candidates <= trim.capacity.into() {
                // SAFETY: there was room for the pairs.
                return unsafe { self.rank(&trim, &tally, homes) }.map(|()| tally);
            }
            trim.capacity = tally.candidates as u32;
        }
    }

    /// Finds the thresholds of so many rows, and lists the columns that reach them.
    ///
    /// # Safety
    /// The rows and the lists have so many, padded to whole tiles.
    unsafe fn fill(&self, rows: Rounded, count: u32, lists: Lists) -> Result<()> {
        let (sets, sample, padded) = (&self.sets, self.plan.sample, count.next_multiple_of(TILE));
        let groups = sample.groups();
        let scores: Buffer = sets
            .gpu
            .allocate::<f32>(u64::from(padded) * u64::from(groups))?;
        let maxima = Maxima {
            maxima: scores.global(),
            groups,
        };
        let over_sample = Sift {
            rows,
            columns: self.sample.rounded,
            offsets: self.sample.rounded.upper,
            sweep: Sweep {
                chunks: sample.chunks,
                tiles_in_a_chunk: sample.tiles_in_a_chunk,
                ..sets.sweep(count, 0..sample.size() / TILE)
            },
            sink: maxima,
        };
        let find = FindThresholds {
            rows,
            maxima,
            lists,
            count,
            k: self.plan.shape.k,
            team_size: self.team_size(count, groups),
        };
        let columns = self.plan.shape.columns;
        let skim = Skim {
            rows,
            rounding: sets.rounding(Side::Columns),
            columns: sets.columns.rounded,
            lists,
            column_count: columns,
        };
        let over_all = Sift {
            rows,
            columns: sets.columns.rounded,
            offsets: sets.columns.rounded.lower,
            sweep: sets.sweep(count, 0..columns.div_ceil(TILE)),
            sink: lists,
        };
        // SAFETY: each kernel's arrays have the padded rows, and the one before it has filled those that it reads.
        unsafe {
            sets.sift(over_sample)?;
            (sets.gpu).cover(padded.into(), THREADS_IN_A_BLOCK / find.team_size, find)?;
            match skims(self.plan.shape) {
                true => {
                    let kernel = sets.gpu.load_built_in(skim.rounding.constants(count))?;
                    kernel.cover(columns.into(), Skim::<T>::COLUMNS_IN_A_BLOCK, skim)
                }
                false => sets.sift(over_all),
            }
        }
    }

    /// For so many rows, that each have about `length` values.
    fn team_size(&self, rows: u32, length: u32) -> u32 {
        let filling = 4 * THREADS_IN_A_BLOCK * self.sets.blocks_at_once() / rows;
        (length / 8).max(filling).next_power_of_two().min(WARP_SIZE)
    }

    /// # Safety
    /// The trim has run, has given this tally, and had room for its pairs. The homes are its own.
    unsafe fn rank(&self, trim: &Trim, tally: &Tally, homes: List<u32>) -> Result<()> {
        let (gpu, results, count) = (self.sets.gpu, self.results, tally.candidates as u32);
        let (indices, distances) = (results.indices.global().cast(), results.distances.global());
        let before = u64::from(trim.first_row) * results.k as u64;
        let shape = self.plan.shape;
        let has_clumps = count / trim.count >= 2 * shape.k + THREADS_IN_A_BLOCK / 2;
        let bits = shape.columns.next_power_of_two().ilog2();
        let by_homes = has_clumps.then(|| homes.sorted(None, bits)).transpose()?;
        let visits = by_homes.as_ref().map_or(Visits::NONE, |(_, order)| Visits {
            order: order.global(),
            spans: trim.spans,
            blocks_in_a_row: (tally.most_candidates as u32).div_ceil(THREADS_IN_A_BLOCK),
        });
        // SAFETY: a row has no pairs or at least K, in its span, and the results have K places for every row.
        unsafe {
            let candidates = self.sets.decide(trim.pairs, count, (trim.count, visits))?;
            if tally.most_candidates <= MOST_TO_COUNT_THROUGH {
                let rank = Rank::<T> {
                    pairs: trim.pairs,
                    spans: trim.spans,
                    candidates: candidates.global(),
                    indices,
                    distances,
                    first_row: trim.first_row,
                    count,
                    k: results.k as u32,
                };
                return gpu.cover(count.into(), THREADS_IN_A_BLOCK, rank);
            }
            let least = Least::<T> {
                cells: candidates.global(),
                cell_indices: trim.pairs,
                column_indices: Global::NONE,
                spans: trim.spans,
                numbers: Global::NONE,
                distances: distances.skip(before),
                indices: indices.skip(before),
                first_own: Least::<T>::NO_OWN,
                columns: 0,
                segment_bits: 0,
                count: results.k as u32,
            };
            gpu.cover(trim.count.into(), 1, least)
        }
    }
}
