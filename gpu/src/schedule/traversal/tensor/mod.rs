//! The first pass of the traversal for wide `f32` points, with `r^2` or `dot` from the tensor cores.
//!
//! ```text
//!               leaf     leaf
//!            +--------+--------+ - - -     A warp has 32 rows, and sweeps a chunk. Of each leaf, lane 4g + t has
//!    32 rows | t: 0-3 | t: 0-3 |           rows 4g to 4g + 3 by columns 4t to 4t + 3, which is a plain cell.
//!            +--------+--------+ - - -     The four lanes that share rows merge their records at the end.
//! ```
//!
//! [`split`] prepares the points, and [`products`] multiplies and tests them. If any of a warp's pairs in a leaf fails,
//! that leaf takes differences instead. Halves are read through the L1 cache, which limits the speed.
//!
//! The tensor cores also multiply a leaf's values by many `vectors`. Narrow points come here for that alone.

mod ahead;
pub mod contract;
pub mod products;
pub mod split;
pub(crate) mod vectors;

use super::cell::Cell;
use super::kernels::{Phase, RecordRows};
use super::records::Origin;
use super::walk::PairBatch;
use super::warp::Warp;
use super::{Flags, FourColumns, POINTS_IN_A_LEAF, Points, Recorder, Variant, rank_as_index};
use crate::arch::kernel::Kernel;
use crate::arch::opaque::pinned;
use crate::arch::thread::block_idx_x;
use crate::arch::warp::{ballot, lane_id, warp_id};
use crate::block::{WARPS_IN_A_BLOCK, shuffled};
use crate::math::vector::{Four, Vector};
use crate::ops::real::Lanes;
use crate::schedule::pairs::{self, Separation};
use crate::schedule::partials::merge_lanes;
use crate::schedule::tiling::Tile;
use crate::{Pair, each_below, unrolled};
use contract::Contraction;
use products::{Halves, Layout};

const ROWS_IN_A_WARP: u32 = 32;
/// A thread has four columns of each, and so adds 64 values in a run, as in the traversal's own loop.
const LEAVES_IN_A_RUN: u32 = 16;

pub(crate) type Threads = Warp<Four<f32>>;
pub(crate) type Sixteen = Four<Four<f32>>;
pub(crate) type Block = Cell<Threads, FourColumns>;

/// A recorder that can take its pairs from the tensor cores.
pub trait OfProducts: Recorder<f32> {
    const MAY_BE_NARROW: bool = false;

    /// Whether its tail has a sum for each axis.
    #[inline(always)]
    fn contracts(&self) -> bool {
        false
    }

    /// Whether those are of the columns' coordinates, and not of differences.
    #[inline(always)]
    fn is_through_dot(&self) -> bool {
        false
    }

    /// Whether a factor of zero adds nothing to them, even for a pair that is infinitely far, or NaN.
    #[inline(always)]
    fn drops(&self) -> bool {
        false
    }

    /// Comes last, before its sums become records.
    #[inline(always)]
    fn settle(&self, _: &mut Self::Held<Four<f32>>) {}

    /// Adds a cell, and gives the factors for those sums. `masked` puts its filler where a lane is no pair.
    ///
    /// # Safety
    /// Every thread of the warp makes this call.
    unsafe fn add_masked(
        &self,
        held: &mut Self::Held<Four<f32>>,
        pair: PairBatch<Threads, FourColumns>,
        masked: impl Fn(Sixteen, f64) -> Sixteen + Copy,
    ) -> Sixteen;
}

/// Launched as [`RecordRows`] is for a job with [`Flags::TENSOR`], which is no triangle, and has no cell, batch or cutoff.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RecordProducts<X: OfProducts> {
    pub rows: RecordRows<f32, X>,
    pub halves: Halves,
}

impl<X: OfProducts + 'static> Kernel for RecordProducts<X> {
    fn shared_bytes(&self) -> u32 {
        let has_run = !self.halves.transposed.is_none() && self.halves.slabs > 1;
        match self.rows.phase == Phase::SWEEP {
            true => ahead::SHARED_BYTES + u32::from(has_run) * contract::SHARED_BYTES,
            false => self.rows.shared_bytes(),
        }
    }

    #[inline(always)]
    unsafe fn run(self) {
        let records = &self.rows.records;
        let loaded = Variant::loaded(records.space.width);
        // So that the compiler drops the code for other jobs.
        let variant = Variant {
            pairs: pairs::Variant {
                width: match X::MAY_BE_NARROW {
                    true => loaded.pairs.width,
                    false => records.space.width.max(pairs::Variant::WIDEST_CONSTANT + 1),
                },
                ..loaded.pairs
            },
            flags: (Flags::NONE.and_if(loaded.is(Flags::ONE_SET), Flags::ONE_SET))
                .and_if(loaded.is(Flags::TOTAL), Flags::TOTAL),
        };
        // Neighbouring blocks share a chunk, which then stays in the caches.
        let groups = (records
            .band
            .rows
            .div_ceil(WARPS_IN_A_BLOCK * ROWS_IN_A_WARP))
        .max(1);
        let block = self.rows.first_block + block_idx_x();
        let row = (block % groups * WARPS_IN_A_BLOCK + warp_id()) * ROWS_IN_A_WARP;
        // SAFETY: the arguments are as documented, a block takes one phase, and a warp one branch.
        unsafe {
            if self.rows.phase == Phase::GATHER {
                self.rows.gather(variant);
            } else if row < records.band.rows {
                self.sweep(variant, row, block / groups);
            }
        }
    }
}

impl<X: OfProducts> RecordProducts<X> {
    /// # Safety
    /// The band has the row, which starts a warp's, and the job has the chunk. Every thread of the warp makes this call.
    #[inline(always)]
    unsafe fn sweep(&self, variant: Variant, row: u32, chunk: u32) {
        let (records, recorder, halves) = (&self.rows.records, &self.rows.recorder, &self.halves);
        let (space, layout) = (&records.space, Layout::loaded(halves.slabs));
        let (first_row, mine) = (records.band.first_row + row, lane_id() / 4 * 4);
        let (indent, leaves) = (
            lane_id() % 4 * 4,
            records.tasks.portion(space.columns, chunk).leaves,
        );
        let cell_at = |leaf: u32| {
            let columns = space.columns.at(variant, leaf * POINTS_IN_A_LEAF);
            let rows = space.rows.at(variant, first_row + mine);
            // SAFETY: these are four rows and four columns of the padded sets.
            unsafe { Block::new(variant, [rows, columns.skip(indent)], space.sides) }
        };
        let mut held = recorder.start::<Four<f32>>();
        // SAFETY: the sets are padded, each leaf is the chunk's, and the whole warp takes the same steps.
        unsafe {
            let is_narrow = X::MAY_BE_NARROW && layout.is_narrow();
            let (mut row_norms, mut rows_are_plain) = (Four::constant(0.0), true);
            if is_narrow {
                rows_are_plain = !space
                    .rows
                    .needs_rescaling::<Threads>((first_row + mine) / POINTS_IN_A_LEAF);
            } else {
                row_norms = (halves.row_norms.skip((first_row + mine).into())).load_vector();
            }
            let (width, tail) = (variant.pairs.width, records.tail(row).later(chunk));
            let mut contraction = (recorder.contracts()).then(|| {
                Contraction::new(
                    (halves, layout, width),
                    tail,
                    leaves.start,
                    recorder.is_through_dot(),
                )
            });
            let mut leaf = leaves.start;
            while leaf < leaves.end {
                let pair_of_leaves = [leaf, (leaf + 1).min(leaves.end - 1)];
                // These are loaded before the products, which then hide the wait.
                let loads = |leaf: u32| {
                    let norms = halves
                        .column_norms
                        .skip((leaf * POINTS_IN_A_LEAF + indent).into());
                    match is_narrow {
                        true => (Four::constant(0.0), 0.0),
                        false => (
                            norms.load_vector(),
                            match recorder.contracts() {
                                true => 0.0,
                                false => any_attribute(variant, space.columns, leaf),
                            },
                        ),
                    }
                };
                let (mut loaded, next_loaded) = (loads(leaf), loads(pair_of_leaves[1]));
                let [mut products, next] = match is_narrow {
                    true => [Vector::constant(0.0); 2],
                    false => halves.products(layout, first_row, pair_of_leaves),
                };
                if recorder.contracts() {
                    let next = (leaf + 2).min(space.columns.padded() / POINTS_IN_A_LEAF - 2);
                    ahead::fetch((halves, layout), (variant, space.columns), next);
                }
                // Hidden from the compiler, so that the function is written once.
                let mut left = pinned(layout.leaves_at_once).min(leaves.end - leaf);
                loop {
                    let (cell, first_column) = (cell_at(leaf), leaf * POINTS_IN_A_LEAF);
                    let (squares, passes) = if is_narrow {
                        let width = width.min(pairs::Variant::WIDEST_CONSTANT);
                        let pair = Separation::new(
                            cell,
                            pairs::Variant {
                                width,
                                ..variant.pairs
                            },
                            Tile::ORIGIN,
                            false,
                        );
                        let is_plain =
                            rows_are_plain & !space.columns.needs_rescaling::<Threads>(leaf);
                        (Pair::<Lanes<_, false>>::squared_distance(pair).0, is_plain)
                    } else {
                        // Failing does no harm, and this use keeps the attribute's load.
                        let (squares, passes) =
                            halves.tested(layout, products, (row_norms, loaded.0));
                        (squares, passes & !loaded.1.is_nan())
                    };
                    let have_passed = ballot(!passes) == 0;
                    let mut pair = Separation::of_squares(cell, variant.pairs, squares);
                    if !have_passed {
                        pair = match layout.gives_dot {
                            true => pair.with_squared(Pair::<Lanes<_, false>>::dot(pair).0),
                            false => Separation::new(cell, variant.pairs, Tile::ORIGIN, true),
                        };
                    }
                    let is_one_set = variant.is(Flags::ONE_SET);
                    let is_edge = (first_column + POINTS_IN_A_LEAF > space.columns.count)
                        | is_one_set & (first_column.wrapping_sub(first_row) < ROWS_IN_A_WARP);
                    let factors = recorder.add_masked(
                        &mut held,
                        pair,
                        #[inline(always)]
                        |values, filler| match is_edge {
                            true => of_pairs(cell, is_one_set, values, filler),
                            false => values,
                        },
                    );
                    if let Some(contraction) = &mut contraction {
                        contraction.add(cell, factors, have_passed, recorder.drops());
                    }
                    (products, loaded, leaf, left) = (next, next_loaded, leaf + 1, left - 1);
                    if layout.leaves_at_once == 1 || left == 0 {
                        break;
                    }
                }
                let is_last = leaf == leaves.end;
                if is_last | (leaf - leaves.start).is_multiple_of(LEAVES_IN_A_RUN) {
                    recorder.end_run(&mut held, variant);
                }
                if let Some(contraction) = &mut contraction
                    && is_last | contraction.is_full()
                {
                    contraction.end_run(halves);
                }
            }

            if let Some(contraction) = contraction {
                ahead::end();
                contraction.finish(halves, cell_at(0), tail.below(mine));
            }
            recorder.settle(&mut held);
            let (merging, ranks) = (&recorder.records(variant), cell_at(0).ranks().0);
            each_below!(lane < 4_usize => {
                let origin = Origin::new(variant, rank_as_index(ranks.lanes()[lane]), space);
                let record = merge_lanes(merging, recorder.record(&held, lane, origin), 1, 4);
                let row = row + mine + lane as u32;
                if indent == 0 && row < records.band.rows {
                    let slot = records.slot::<Threads>(variant, recorder, row, chunk);
                    slot.store::<Threads, _>(merging, record);
                }
            });
        }
    }
}

/// Combines the values of the four lanes that have the same rows, for each of those lanes.
///
/// # Safety
/// Every thread of the warp makes this call.
#[inline(always)]
pub(crate) unsafe fn of_all(
    mut values: Four<f32>,
    combine: impl Fn(Four<f32>, Four<f32>) -> Four<f32>,
) -> Four<f32> {
    unrolled!(APART in 1 2 => {
        // SAFETY: the whole warp is here, which the caller guarantees.
        values = combine(values, unsafe { shuffled(values, lane_id() ^ APART) });
    });
    values
}

/// One of a leaf's first 16 attributes, from another half of one for each lane. That brings them into the L1 cache.
/// Without a contraction this is enough, and is quicker than [`ahead::fetch`].
///
/// # Safety
/// The padded set has the leaf.
#[inline(always)]
unsafe fn any_attribute(variant: Variant, columns: Points<f32>, leaf: u32) -> f32 {
    let pairs::Variant {
        width, attributes, ..
    } = variant.pairs;
    if attributes == 0 {
        return 0.0;
    }
    let first = columns.at(variant, leaf * POINTS_IN_A_LEAF).axis(width);
    let half = lane_id().min(2 * attributes - 1);
    // SAFETY: the leaf has two halves of each attribute.
    unsafe {
        first
            .skip((half * POINTS_IN_A_LEAF / 2).into())
            .load_vector()
    }
}

/// The values, with the filler where the column is padding or the row itself.
#[inline(always)]
fn of_pairs(cell: Block, is_one_set: bool, values: Sixteen, filler: f64) -> Sixteen {
    let ((rows, columns), infinity) = (cell.ranks(), Sixteen::constant(f64::INFINITY));
    let own = if is_one_set { rows } else { infinity };
    let is_pair = columns.less(infinity) & !columns.equals(own);
    Vector::select(is_pair, values, Vector::constant(filler))
}
