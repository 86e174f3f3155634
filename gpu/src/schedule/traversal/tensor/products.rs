//! The dot products of a warp's rows with the columns of one or two leaves, and the test that they must pass.
//!
//! A product takes three of halves: high by high, and each by the other's low. With `u` and `v` the centred points, it is
//! within `1.3e-6 |u| |v|` of their own for one slab of 64 axes: 2^-22 for each split and for the low by the low, and 2^-23 for
//! each of a slab's truncated sums. Slabs add up in `f32`, which at a width of 4,096 makes that `5e-6`. So a pair whose
//! `r^2 = u.u + v.v - 2 u.v` is at least a [share](SHARE) of `u.u + v.v` has `r` within `1e-5`.

use super::Sixteen;
use super::split::Words;
use crate::arch::constant::{self, Setting, loaded};
use crate::arch::global::Global;
use crate::arch::matrix::multiply_add;
use crate::arch::warp::{WARP_SIZE, lane_id};
use crate::math::vector::{Four, Vector};
use crate::unrolled;

pub const SHARE: f64 = 0.25;
/// Past it, the bound above is not kept.
pub const WIDEST: u32 = 4096;
const MOST_STEPS_IN_A_SLAB: u32 = 4;

/// The choices that the loop is compiled for.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub steps_in_a_slab: u32,
    pub slabs: u32,
    pub has_slabs: bool,
    /// Two share the loads of the rows.
    pub leaves_at_once: u32,
    /// Whether the function reads `dot`, which it is then given in the place of `r2`.
    pub gives_dot: bool,
}

impl Layout {
    pub fn new(width: u32, gives_dot: bool) -> Self {
        let steps = width.div_ceil(super::split::AXES_IN_A_STEP);
        let slabs = steps.div_ceil(MOST_STEPS_IN_A_SLAB);
        Self {
            steps_in_a_slab: steps.div_ceil(slabs),
            slabs,
            has_slabs: slabs > 1,
            leaves_at_once: 2,
            gives_dot,
        }
    }

    /// For points so narrow that differences are quicker than products.
    pub const NARROW: Self = Self {
        steps_in_a_slab: 0,
        slabs: 1,
        has_slabs: false,
        leaves_at_once: 1,
        gives_dot: false,
    };

    #[inline(always)]
    pub fn is_narrow(self) -> bool {
        self.steps_in_a_slab == 0
    }

    #[inline(always)]
    pub fn steps(self) -> u32 {
        self.steps_in_a_slab * self.slabs
    }

    pub fn constants(self) -> [Setting; 4] {
        [
            constant::STEPS_IN_A_SLAB.set(self.steps_in_a_slab),
            constant::HAS_SLABS.set(self.has_slabs),
            constant::LEAVES_AT_ONCE.set(self.leaves_at_once),
            constant::GIVES_DOT.set(self.gives_dot),
        ]
    }

    #[inline(always)]
    pub(super) fn loaded(slabs: u32) -> Self {
        Self {
            steps_in_a_slab: loaded!(STEPS_IN_A_SLAB),
            slabs: if loaded!(HAS_SLABS) != 0 { slabs } else { 1 },
            has_slabs: loaded!(HAS_SLABS) != 0,
            leaves_at_once: loaded!(LEAVES_AT_ONCE),
            gives_dot: loaded!(GIVES_DOT) != 0,
        }
    }
}

/// A job's points in each of the [forms](super::split::Form).
#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(C)]
pub struct Halves {
    pub rows: Global<Words>,
    pub columns: Global<Words>,
    /// Only for a recorder that contracts.
    pub transposed: Global<Words>,
    /// Or their floors.
    pub row_norms: Global<f32>,
    pub column_norms: Global<f32>,
    pub centre: Global<f32>,
    /// 1 over the scale.
    pub unit: f32,
    /// What `r^2` must be, besides its share of the norms. It is negative for a function that is flat at that scale.
    pub floor: f32,
    pub slabs: u32,
}

/// A lane's words in the line with this number.
///
/// # Safety
/// The array has the line from `first` on, and no thread changes it.
#[inline(always)]
pub(super) unsafe fn line(first: Global<Words>, number: u32) -> [u32; 4] {
    // SAFETY: the caller guarantees the words, which are aligned.
    unsafe { (first.skip((number * WARP_SIZE).into()).cast::<u32>()).load_vector() }
}

/// Adds the products of some rows' halves with some columns' to the high sums and the low.
///
/// # Safety
/// Every thread of the warp makes this call.
#[inline(always)]
pub(super) unsafe fn add_products(
    [high, low]: [[u32; 4]; 2],
    [a, b, c, d]: [u32; 4],
    [high_sums, low_sums]: [&mut [f32; 4]; 2],
) {
    // SAFETY: the whole warp is here, which the caller guarantees.
    unsafe {
        *low_sums = multiply_add(low, [a, b], *low_sums);
        *high_sums = multiply_add(high, [a, b], *high_sums);
        *low_sums = multiply_add(high, [c, d], *low_sums);
    }
}

/// By leaf, by pair of columns, and by pair of rows.
type Sums = [[[[f32; 4]; 2]; 2]; 2];

impl Halves {
    /// Of the scaled points.
    ///
    /// # Safety
    /// The padded sets have the 32 rows from `first_row`, and the leaves. Every thread of the warp makes this call.
    #[inline(always)]
    pub(super) unsafe fn products(
        &self,
        layout: Layout,
        first_row: u32,
        leaves: [u32; 2],
    ) -> [Sixteen; 2] {
        let start = |array: Global<Words>, lines: u32| {
            let words = u64::from(lines) * u64::from(layout.steps() * WARP_SIZE);
            array.skip(words + u64::from(lane_id()))
        };
        let mut rows = start(self.rows, first_row / 32 * 4);
        let mut columns = [
            start(self.columns, leaves[0] * 2),
            start(self.columns, leaves[1] * 2),
        ];
        let (mut totals, mut low) = (Sums::default(), Sums::default());
        let mut slabs = layout.slabs;
        loop {
            let mut high = Sums::default();
            // SAFETY: each line is of a step of these points, and the whole warp takes the same branches.
            unsafe {
                unrolled!(STEP in 0 1 2 3 => {
                    if STEP == 0 || STEP < layout.steps_in_a_slab {
                        let of_rows = [
                            [line(rows, 4 * STEP), line(rows, 4 * STEP + 1)],
                            [line(rows, 4 * STEP + 2), line(rows, 4 * STEP + 3)],
                        ];
                        unrolled!(LEAF in 0 1 => {
                            if LEAF == 0 || layout.leaves_at_once > 1 {
                                unrolled!(ACROSS in 0 1 => {
                                    let (leaf, across) = (LEAF as usize, ACROSS as usize);
                                    let of_columns = line(columns[leaf], 2 * STEP + ACROSS);
                                    unrolled!(DOWN in 0 1 => {
                                        let down = DOWN as usize;
                                        let sums = [&mut high[leaf][across][down], &mut low[leaf][across][down]];
                                        add_products(of_rows[down], of_columns, sums);
                                    });
                                });
                            }
                        });
                    }
                });
            }
            // The driver would not see from the count that this is no loop.
            if !layout.has_slabs {
                return cells(plus(high, low));
            }
            slabs -= 1;
            if slabs == 0 {
                return cells(plus(plus(high, low), totals));
            }
            totals = plus(totals, high);
            let lines = u64::from(layout.steps_in_a_slab * WARP_SIZE);
            rows = rows.skip(4 * lines);
            columns = [columns[0].skip(2 * lines), columns[1].skip(2 * lines)];
        }
    }

    /// The pairs' `r^2` or `dot`, and whether each keeps the bound.
    #[inline(always)]
    pub(super) fn tested(
        &self,
        layout: Layout,
        products: Sixteen,
        (of_rows, of_columns): (Four<f32>, Four<f32>),
    ) -> (Sixteen, bool) {
        let norms = Four::repeat(of_rows) + Four::splat_quarters(of_columns);
        let area = self.unit * self.unit;
        if layout.gives_dot {
            let dots = products * Vector::splat(area);
            return (dots, !Sixteen::any(!norms.at_most(dots.magnitude())));
        }
        let squares = products.mul_add(Vector::splat(-2.0 * area), norms);
        let least = norms.mul_add(Vector::constant(SHARE), Vector::splat(self.floor));
        (squares, !Sixteen::any(!least.at_most(squares)))
    }
}

#[inline(always)]
fn plus(one: Sums, other: Sums) -> Sums {
    let [one, other]: [crate::math::vector::Twice<Sixteen>; 2] = bytemuck::cast([one, other]);
    bytemuck::cast(one + other)
}

#[inline(always)]
fn cells(sums: Sums) -> [Sixteen; 2] {
    let mut cells = [Sixteen::constant(0.0); 2];
    crate::each_below!(k < 32_usize => {
        let (leaf, column, row) = (k / 16, k / 4 % 4, k % 4);
        cells[leaf].lanes_mut()[k % 16] = sums[leaf][column / 2][row / 2][row % 2 * 2 + column % 2];
    });
    cells
}
