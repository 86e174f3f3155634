//! The pairs that a thread sums with its own instructions: its part of a grid, or a few from a list.

use bytemuck::Zeroable;

use super::SIDE;
use super::stages::{Stages, Summing};
use crate::arch::shared::Shared;
use crate::arch::warp::{lane_id, warp_id};
use crate::math::vector::{Four, Scalar, Twice, Vector};
use crate::ops::metric::{Axes, Step, Variant};
use crate::{each_below, unrolled};

/// Some cells of a slice, one in each lane.
pub(super) trait Cells<T>: Copy {
    type Vector: Vector<Scalar = T>;
    /// Their coordinates on one axis, with none repeated.
    type Operands: Copy;

    /// A lane's row and column.
    fn cell(self, lane: u32) -> (u32, u32);
    /// # Safety
    /// `axis` starts an axis in a buffer that is ready.
    unsafe fn operands(self, axis: Shared<T>) -> Self::Operands;
    /// The coordinate of each lane's row, and of its column.
    fn pairs(operands: Self::Operands) -> (Self::Vector, Self::Vector);
}

/// Two groups of rows by 8 columns, where a group is 16 bytes. A warp is 4 threads down by 8 across, whose groups
/// lie side by side, and the block is two warps by two.
#[derive(Clone, Copy)]
pub(super) struct Grid<T> {
    top: u32,
    left: u32,
    element: core::marker::PhantomData<T>,
}

impl<T: Scalar> Grid<T> {
    const GROUP: u32 = T::Widest::LANES as u32;
    /// Those of the whole block.
    pub const ROWS: u32 = 16 * Self::GROUP;

    /// This thread's part of the rows from `top`.
    #[inline(always)]
    pub fn new(top: u32) -> Self {
        Self {
            top: top + (warp_id() / 2 * 8 + lane_id() / 8) * Self::GROUP,
            left: warp_id() % 2 * (SIDE / 2) + lane_id() % 8 * Self::GROUP,
            element: core::marker::PhantomData,
        }
    }

    /// Lanes run across and back, so that each multiply-add shares an operand with the last, and the card
    /// can reuse it. The map is its own inverse.
    #[inline(always)]
    fn zigzag(lane: u32) -> u32 {
        lane ^ (lane / 8 % 2 * 7)
    }

    /// Gives `store` each group of neighbouring columns, with the first one's cell.
    #[inline(always)]
    pub fn each_group(
        self,
        values: <Self as Cells<T>>::Vector,
        store: impl Fn((u32, u32), T::Widest),
    ) {
        each_below!(const PLACE < 16 => {
            let (first, mut group) = (PLACE as u32 * Self::GROUP, T::Widest::zeroed());
            unrolled!(LANE in 0 1 2 3 => {
                if LANE < Self::GROUP {
                    group.lanes_mut()[LANE as usize] = values.lanes()[Self::zigzag(first + LANE) as usize];
                }
            });
            store(self.cell(Self::zigzag(first)), group);
        });
    }
}

impl<T: Scalar> Cells<T> for Grid<T> {
    type Vector = Four<Four<T::Widest>>;
    type Operands = (Twice<T::Widest>, Twice<Four<T>>);

    #[inline(always)]
    fn cell(self, lane: u32) -> (u32, u32) {
        let (down, across) = (lane / 8, Self::zigzag(lane) % 8);
        (
            self.top + down / Self::GROUP * 4 * Self::GROUP + down % Self::GROUP,
            self.left + across / Self::GROUP * 8 * Self::GROUP + across % Self::GROUP,
        )
    }

    #[inline(always)]
    unsafe fn operands(self, axis: Shared<T>) -> Self::Operands {
        let (rows, columns) = (axis.skip(SIDE + self.top), axis.skip(self.left));
        // SAFETY: each group is aligned, and in an axis that is ready, which the caller guarantees.
        unsafe {
            let rows = Twice(rows.load(), rows.skip(4 * Self::GROUP).load());
            let mut across = Twice::<Four<T>>::zeroed();
            unrolled!(FIRST in 0 2 4 6 => {
                if FIRST.is_multiple_of(Self::GROUP) {
                    let group: T::Widest = columns.skip(FIRST * 8).load();
                    across.lanes_mut()[FIRST as usize..][..T::Widest::LANES].copy_from_slice(group.lanes());
                }
            });
            (rows, across)
        }
    }

    #[inline(always)]
    fn pairs((rows, columns): Self::Operands) -> (Self::Vector, Self::Vector) {
        let (mut of_rows, mut of_columns) = (Self::Vector::zeroed(), Self::Vector::zeroed());
        each_below!(const LANE < Four::<Four<T::Widest>>::LANES => {
            of_rows.lanes_mut()[LANE] = rows.lanes()[LANE / 8];
            of_columns.lanes_mut()[LANE] = columns.lanes()[Self::zigzag(LANE as u32) as usize % 8];
        });
        (of_rows, of_columns)
    }
}

/// Any four cells, each as `row * SIDE + column`.
#[derive(Clone, Copy)]
pub(super) struct Listed(pub [u32; 4]);

impl<T: Scalar> Cells<T> for Listed {
    type Vector = Four<T>;
    type Operands = (Four<T>, Four<T>);

    #[inline(always)]
    fn cell(self, lane: u32) -> (u32, u32) {
        (self.0[lane as usize] / SIDE, self.0[lane as usize] % SIDE)
    }

    #[inline(always)]
    unsafe fn operands(self, axis: Shared<T>) -> Self::Operands {
        let (mut rows, mut columns) = (Four::<T>::zeroed(), Four::<T>::zeroed());
        unrolled!(LANE in 0 1 2 3 => {
            let (row, column) = Cells::<T>::cell(self, LANE);
            // SAFETY: the cell is the slice's, and the axis is ready, which the caller guarantees.
            unsafe {
                rows.lanes_mut()[LANE as usize] = axis.skip(SIDE + row).load();
                columns.lanes_mut()[LANE as usize] = axis.skip(column).load();
            }
        });
        (rows, columns)
    }

    #[inline(always)]
    fn pairs(operands: Self::Operands) -> Self::Operands {
        operands
    }
}

/// A thread's cells as a metric sees them. Its sums also take in axes of zeros, and do not number the axes, so it
/// serves only the kinds that [expand](Variant::expands).
#[derive(Clone, Copy)]
pub(super) struct Batch<T, C, const CAPABILITY: u32, const UNROLLS: bool> {
    pub stages: Stages<T, CAPABILITY>,
    pub cells: C,
}

impl<T: Scalar, C: Cells<T>, const CAPABILITY: u32, const UNROLLS: bool> Axes
    for Batch<T, C, CAPABILITY, UNROLLS>
{
    type Vector = C::Vector;

    const TAKES_HEAVY: bool = false;
    const TAKES_BOX: bool = false;
    // The kernel calls for each half of an expansion itself.
    const EXPANDS: bool = false;
    const FOLDS_TOGETHER: bool = true;

    #[inline(always)]
    unsafe fn load(self, axis: u32) -> (C::Vector, C::Vector) {
        let (mut rows, mut columns) = (C::Vector::zeroed(), C::Vector::zeroed());
        each_below!(const LANE < C::Vector::LANES => {
            let (row, column) = self.cells.cell(LANE as u32);
            // SAFETY: the slice's cells are within the margins, and the caller keeps to the axes.
            unsafe {
                rows.lanes_mut()[LANE] = self.stages.rows.load(row, axis);
                columns.lanes_mut()[LANE] = self.stages.columns.load(column, axis);
            }
        });
        (rows, columns)
    }

    #[inline(always)]
    unsafe fn squared_norms(self, axes: u32) -> (C::Vector, C::Vector) {
        // SAFETY: where a variant needs norms, they follow the axes.
        unsafe { self.load(axes) }
    }

    #[inline(always)]
    unsafe fn any(self, mask: <C::Vector as Vector>::Mask) -> bool {
        // SAFETY: the caller brings every thread.
        unsafe { crate::arch::thread::sync_threads_or(C::Vector::any(mask)) }
    }

    #[inline(always)]
    unsafe fn sum(self, variant: Variant, step: impl Step<C::Vector>) -> C::Vector {
        // SAFETY: the caller guarantees the same.
        unsafe { self.sum_in_runs(variant.axes, variant.run(), step) }
    }

    #[inline(always)]
    unsafe fn sum_in_runs(self, _: u32, run: u32, step: impl Step<C::Vector>) -> C::Vector {
        let mut total = C::Vector::zeroed();
        // SAFETY: the caller brings every thread, and every kind of run is a multiple of 16.
        unsafe {
            self.stages.sweep(
                run,
                Folding::<C, _, UNROLLS>(self.cells, step),
                #[inline(always)]
                |part, _| total = total + part,
            );
        }
        total
    }
}

#[derive(Clone, Copy)]
struct Folding<C, S, const UNROLLS: bool>(C, S);

impl<T, C: Cells<T>, S: Step<C::Vector>, const UNROLLS: bool> Summing<T>
    for Folding<C, S, UNROLLS>
{
    type Operands = C::Operands;
    type Sums = C::Vector;

    const AXES_IN_A_STEP: u32 = 1;
    const UNROLLS: bool = UNROLLS;

    #[inline(always)]
    unsafe fn operands(self, axis: Shared<T>) -> C::Operands {
        // SAFETY: the caller guarantees the same.
        unsafe { self.0.operands(axis) }
    }

    #[inline(always)]
    unsafe fn step(self, sums: C::Vector, operands: C::Operands) -> C::Vector {
        let (rows, columns) = C::pairs(operands);
        self.1(sums, rows, columns, 0)
    }
}
