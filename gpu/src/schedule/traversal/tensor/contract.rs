//! Each row's sum of a factor times its difference from each column, as `u * sum(f) - sum(f * v)` on the tensor cores.
//!
//! A row's factors are scaled by its largest of late, and split into halves as the coordinates are. The test that the
//! pairs have passed also bounds what the subtraction cancels. Of four lanes with the same rows, lane `t` sums the axes
//! `2t` and `2t + 1` of every eight.
//!
//! The sums of one slab stay in registers for a run of leaves. With more slabs, the run's factors wait in shared memory
//! instead. Each run adds to the rows' tails, which until the end are in the order of the lanes: that of the axes would
//! take the L1 cache four times as long.

use super::products::{Halves, Layout, add_products, line};
use super::split::{AXES_IN_A_STEP, Words, halves_of};
use super::{Block, Sixteen, Threads, ahead, of_all};
use crate::arch::global::Global;
use crate::arch::matrix::{from_halves, multiply_add, to_halves};
use crate::arch::shared::Shared;
use crate::arch::thread::{THREADS_IN_A_BLOCK, thread_idx_x};
use crate::arch::warp::{WARP_SIZE, ballot, lane_id, sync_warp};
use crate::each_below;
use crate::math::vector::{Four, Vector};
use crate::schedule::traversal::{Columns, FourColumns, Tail};

/// More would add to the tails less often, and take more registers.
pub const LEAVES_THAT_WAIT: u32 = 8;
const WAITING: usize = LEAVES_THAT_WAIT as usize;
/// A longer run would lose more to rounding.
const LEAVES_IN_REGISTERS: u32 = 32;
const EIGHTS_IN_A_SLAB: usize = 8;
/// Those of a job with several slabs.
pub const SHARED_BYTES: u32 = LEAVES_THAT_WAIT * THREADS_IN_A_BLOCK * size_of::<Factors>() as u32;

/// The power of two that a row's largest factor is scaled to. Its scale then lasts until one passes [`LIMIT`].
const SCALED: u32 = 7;
const LIMIT: f64 = 32768.0;
/// What a run remembers of the largest before it. The factors that one large one hides are then under 2e-7 of it in all.
const MEMORY: f64 = 0.25;

/// A thread's of one leaf, by pair of rows and by half.
type Factors = [[[u32; 4]; 2]; 2];
/// Those of eight axes, by pair of rows.
type Sums = [[f32; 4]; 2];

/// The sums for whole steps of axes, and the lanes' sums of the factors.
pub fn tail_bytes(width: u32) -> u64 {
    u64::from(width.next_multiple_of(AXES_IN_A_STEP) + 4) * size_of::<f32>() as u64
}

pub(super) struct Contraction {
    /// This lane's place among the warp's tails.
    own: Tail,
    layout: Layout,
    width: u32,
    /// Whether a factor multiplies the column's coordinates, and not the differences.
    is_through_dot: bool,
    /// This lane's in the first leaf that has not been multiplied.
    lines: Global<Words>,
    leaves: u32,
    /// The factor that last lowered each row's scale, less what the runs since have forgotten.
    largest: Four<f32>,
    scale: Four<f32>,
    /// This thread's sums of the run's factors.
    totals: Four<f32>,
    sums: [Sums; EIGHTS_IN_A_SLAB],
}

/// That of one of a leaf's four quartets of words.
#[inline(always)]
fn place_of(leaf: u32, quartet: usize) -> Shared<u32> {
    let before = (4 * leaf + quartet as u32) * THREADS_IN_A_BLOCK + thread_idx_x();
    Shared::at(ahead::SHARED_BYTES).skip(4 * before)
}

/// The number in a lane's own tail of its first or `next` sum among eight axes.
#[inline(always)]
fn number_of(eight: u32, next: usize) -> u32 {
    8 * eight + 4 * next as u32
}

#[inline(always)]
fn by_row(sums: Sums, next: usize) -> Four<f32> {
    bytemuck::cast([
        sums[0][next],
        sums[0][2 + next],
        sums[1][next],
        sums[1][2 + next],
    ])
}

/// The powers of two that scale these largest factors, and that bring them back.
#[inline(always)]
fn powers_for(largest: Four<f32>) -> [Four<f32>; 2] {
    let power = |field: fn(u32) -> u32| {
        largest.map_lanes(
            #[inline(always)]
            move |value| {
                f32::from_bits(field((value.to_bits() >> 23).clamp(SCALED + 1, 254)) << 23)
            },
        )
    };
    [
        power(|field| 254 + SCALED - field),
        power(|field| field - SCALED),
    ]
}

#[inline(always)]
fn split(scaled: Sixteen) -> Factors {
    let mut words = Factors::default();
    each_below!(k < 8_usize => {
        let (across, row) = (k / 4, k % 4);
        let [high, low] = halves_of([scaled.lanes()[8 * across + row], scaled.lanes()[8 * across + 4 + row]]);
        let (words, place) = (&mut words[row / 2], 2 * across + row % 2);
        (words[0][place], words[1][place]) = (high, low);
    });
    words
}

impl Contraction {
    /// # Safety
    /// The tail is that of the warp's first row, and the tails have [`tail_bytes`].
    #[inline(always)]
    pub unsafe fn new(
        (halves, layout, width): (&Halves, Layout, u32),
        first: Tail,
        first_leaf: u32,
        is_through_dot: bool,
    ) -> Self {
        let (zero, lines) = (
            Four::constant(0.0),
            u64::from(first_leaf) * u64::from(2 * layout.steps()),
        );
        let contraction = Self {
            own: first.below(lane_id() % 8 * 4).skip::<f32>(lane_id() / 8),
            layout,
            width,
            is_through_dot,
            lines: (halves.transposed).skip(lines * u64::from(WARP_SIZE) + u64::from(lane_id())),
            leaves: 0,
            largest: zero,
            scale: powers_for(zero)[0],
            totals: zero,
            sums: Default::default(),
        };
        for number in (0..=contraction.number_of_totals()).step_by(4) {
            // SAFETY: the caller guarantees the room, and no other lane has this place.
            unsafe { contraction.own.store::<Threads, _>(number, zero) };
        }
        contraction
    }

    #[inline(always)]
    fn number_of_totals(&self) -> u32 {
        self.width.next_multiple_of(AXES_IN_A_STEP)
    }

    #[inline(always)]
    fn lines_of(&self, leaf: u32) -> Global<Words> {
        (self.lines).skip((leaf * 2 * self.layout.steps() * WARP_SIZE).into())
    }

    /// Takes the factors of the next leaf, by plain arithmetic unless all the warp's pairs `have_passed`. It may have to
    /// [drop](super::OfProducts::drops) some.
    ///
    /// # Safety
    /// The run is not full, and every thread of the warp makes this same call.
    #[inline(always)]
    pub unsafe fn add(&mut self, cell: Block, factors: Sixteen, have_passed: bool, drops: bool) {
        let (has_slabs, eights) = (self.layout.has_slabs, 2 * self.layout.steps_in_a_slab);
        let mut words = Factors::default();
        // SAFETY: the transposed form has the leaf, the whole warp is here, and each thread has its own shared words.
        unsafe {
            if have_passed {
                let mut of_columns = [[0; 4]; EIGHTS_IN_A_SLAB];
                each_below!(eight < EIGHTS_IN_A_SLAB => {
                    if !has_slabs && (eight as u32) < eights {
                        of_columns[eight] = line(self.lines, eight as u32);
                    }
                });
                let mut scaled = factors * Four::repeat(self.scale);
                if ballot(Sixteen::any(
                    Sixteen::constant(LIMIT).less(scaled.magnitude()),
                )) != 0
                {
                    core::hint::cold_path();
                    self.make_room_for(factors);
                    scaled = factors * Four::repeat(self.scale);
                }
                self.totals = self.totals + FourColumns::total::<Four<f32>>(factors);
                words = split(scaled);
                each_below!(eight < EIGHTS_IN_A_SLAB => {
                    if !has_slabs && (eight as u32) < eights {
                        let [a, b, c, d] = of_columns[eight];
                        each_below!(down < 2_usize => {
                            // The tensor cores truncate their sums, so each leaf starts anew, with its small products.
                            let [high, low] = words[down];
                            let small = multiply_add(high, [c, d], multiply_add(low, [a, b], [0.0; 4]));
                            let products = multiply_add(high, [a, b], small);
                            each_below!(k < 4_usize => { self.sums[eight][down][k] += products[k] });
                        });
                    }
                });
            } else {
                self.add_plainly(cell, factors, drops);
            }
            if has_slabs {
                each_below!(quartet < 4_usize => {
                    place_of(self.leaves, quartet).store(words[quartet / 2][quartet % 2]);
                });
            }
        }
        (self.lines, self.leaves) = (self.lines_of((!has_slabs).into()), self.leaves + 1);
    }

    /// # Safety
    /// Every thread of the warp makes this call.
    #[inline(always)]
    unsafe fn add_plainly(&self, cell: Block, factors: Sixteen, drops: bool) {
        for axis in 0..self.width {
            // SAFETY: the axis is below the width, and the whole warp is here.
            unsafe {
                let along = cell.along(axis, self.is_through_dot);
                let along = if drops {
                    along.unless_zero(factors)
                } else {
                    along
                };
                let mine = FourColumns::add_products(Four::constant(0.0), factors, along);
                let sums: Four<f32> = of_all(mine, |a, b| a + b);
                if axis / 2 % 4 == lane_id() % 4 {
                    self.own
                        .add::<Threads, _>(number_of(axis / 8, axis as usize % 2), sums);
                }
            }
        }
    }

    /// Lowers the scales, and what the run has so far.
    ///
    /// # Safety
    /// Every thread of the warp makes this call.
    #[inline(always)]
    unsafe fn make_room_for(&mut self, mut factors: Sixteen) {
        let [_, unit] = powers_for(self.largest);
        each_below!(_column < 4_usize => {
            self.largest = self.largest.greatest(FourColumns::rotate::<Four<f32>>(&mut factors).magnitude());
        });
        // SAFETY: the whole warp is here, and each thread has its own shared words, which the run has written.
        unsafe {
            self.largest = of_all(self.largest, Vector::greatest);
            self.scale = powers_for(self.largest)[0];
            let by: [[f32; 2]; 2] = bytemuck::cast(self.scale * unit);
            each_below!(eight < EIGHTS_IN_A_SLAB => {
                each_below!(k < 8_usize => { self.sums[eight][k / 4][k % 4] *= by[k / 4][k / 2 % 2] });
            });
            for leaf in 0..u32::from(self.layout.has_slabs) * self.leaves {
                each_below!(quartet < 4_usize => {
                    let mut words: [u32; 4] = place_of(leaf, quartet).load();
                    each_below!(k < 4_usize => {
                        let ([a, b], by) = (from_halves(words[k]), by[quartet / 2][k % 2]);
                        words[k] = to_halves([a * by, b * by]);
                    });
                    place_of(leaf, quartet).store(words);
                });
            }
        }
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.leaves
            == if self.layout.has_slabs {
                LEAVES_THAT_WAIT
            } else {
                LEAVES_IN_REGISTERS
            }
    }

    /// Adds the run to the tails, and starts the next.
    ///
    /// # Safety
    /// The halves are those that it was made for. Every thread of the warp makes this call.
    #[inline(always)]
    pub unsafe fn end_run(&mut self, halves: &Halves) {
        let (zero, [_, unit]) = (Four::<f32>::constant(0.0), powers_for(self.largest));
        let length = Four::splat(if self.is_through_dot {
            halves.unit
        } else {
            -halves.unit
        });
        let plus = |earlier, sums: Four<f32>| (sums * length).mul_add(unit, earlier);
        // SAFETY: the tail has each of these numbers, and the whole warp is here.
        unsafe {
            let totals = self.own.load::<Threads, Four<f32>>(self.number_of_totals()) + self.totals;
            if self.layout.has_slabs {
                self.add_those_that_wait(plus);
                self.lines = self.lines_of(self.leaves);
            } else {
                // All are loaded first, so that it waits only once.
                let mut earlier = [zero; 2 * EIGHTS_IN_A_SLAB];
                each_below!(k < 2 * EIGHTS_IN_A_SLAB => {
                    if (k as u32) < 4 * self.layout.steps_in_a_slab {
                        earlier[k] = self.own.load::<Threads, _>(number_of(0, k));
                    }
                });
                each_below!(k < 2 * EIGHTS_IN_A_SLAB => {
                    if (k as u32) < 4 * self.layout.steps_in_a_slab {
                        self.own.store::<Threads, _>(number_of(0, k), plus(earlier[k], by_row(self.sums[k / 2], k % 2)));
                    }
                });
            }
            self.own
                .store::<Threads, _>(self.number_of_totals(), totals);
        }
        self.largest = self.largest * Four::constant(MEMORY);
        self.scale = powers_for(self.largest)[0];
        (self.leaves, self.totals, self.sums) = (0, zero, Default::default());
    }

    /// # Safety
    /// Every thread of the warp makes this call.
    #[inline(always)]
    unsafe fn add_those_that_wait(&self, plus: impl Fn(Four<f32>, Four<f32>) -> Four<f32>) {
        let (mut factors, mut of_columns) = ([Factors::default(); WAITING], [[0; 4]; WAITING]);
        // SAFETY: the whole warp is here, each thread has its own shared words, and the transposed form has a whole run
        // from any leaf, for every eight axes that hold one below the width.
        unsafe {
            for leaf in self.leaves..LEAVES_THAT_WAIT {
                each_below!(quartet < 4_usize => { place_of(leaf, quartet).store([0_u32; 4]) });
            }
            each_below!(leaf < WAITING => {
                of_columns[leaf] = line(self.lines_of(leaf as u32), 0);
                each_below!(quartet < 4_usize => {
                    factors[leaf][quartet / 2][quartet % 2] = place_of(leaf as u32, quartet).load();
                });
            });
            let eights = self.width.div_ceil(8);
            for eight in 0..eights {
                // What is added to and the next columns are loaded before the products, which then hide the wait.
                let own = self.own.skip::<f32>(number_of(eight, 0));
                let earlier = [
                    own.load::<Threads, _>(number_of(0, 0)),
                    own.load::<Threads, _>(number_of(0, 1)),
                ];
                let (mut high, mut low) = (Sums::default(), Sums::default());
                each_below!(leaf < WAITING => {
                    each_below!(down < 2_usize => {
                        add_products(factors[leaf][down], of_columns[leaf], [&mut high[down], &mut low[down]]);
                    });
                    of_columns[leaf] = line(self.lines_of(leaf as u32), (eight + 1).min(eights - 1));
                });
                each_below!(next < 2_usize => {
                    let sums = by_row(high, next) + by_row(low, next);
                    own.store::<Threads, _>(number_of(0, next), plus(earlier[next], sums));
                });
            }
        }
    }

    /// Adds the rows' own part, and leaves each sum at its axis in the `tail` of this thread's rows.
    ///
    /// # Safety
    /// The last run has ended, and the cell and the halves are of its job. Every thread of the warp makes this call.
    #[inline(always)]
    pub unsafe fn finish(self, halves: &Halves, cell: Block, tail: Tail) {
        // SAFETY: each axis is below the width. The warp has read an eight's values before any lane writes over them.
        unsafe {
            let of = |number| self.own.load::<Threads, Four<f32>>(number);
            let totals = of_all(of(self.number_of_totals()), |a, b| a + b);
            for eight in 0..self.width.div_ceil(8) {
                let sums = [of(number_of(eight, 0)), of(number_of(eight, 1))];
                sync_warp();
                each_below!(next < 2_usize => {
                    let (axis, mut sums) = (8 * eight + lane_id() % 4 * 2 + next as u32, sums[next]);
                    if axis < self.width {
                        if !self.is_through_dot {
                            let centre = Vector::splat(halves.centre.skip(axis.into()).load_cached());
                            sums = (cell.of_rows(axis) - centre).unless_zero(totals).mul_add(totals, sums);
                        }
                        tail.store::<Threads, _>(axis, sums);
                    }
                });
            }
        }
    }
}
