//! A slice's products on the `f64` tensor cores. A warp takes 64 rows by 32 columns, in squares of 16, and a square
//! takes two instructions. Of each, lane `4g + t` gives the rows and the columns `2g` and `2g + 1` of axis `t`,
//! so that one load serves both. It then has the sums of those rows with the columns from `4t` to `4t + 3`.

use super::SIDE;
use super::stages::Summing;
use crate::arch::matrix_f64::multiply_add;
use crate::arch::shared::Shared;
use crate::arch::warp::{lane_id, warp_id};
use crate::math::vector::{Four, Scalar, Twice, Vector};
use crate::{each_below, unrolled};

pub(super) const ROWS: u32 = 64;
const SQUARE: u32 = 16;

/// For a `T` that is `f64`.
#[derive(Clone, Copy)]
pub(super) struct Tensor {
    /// From an axis of a buffer to the next.
    pub pitch: u32,
}

/// For each square, row by row: the 4 sums of one row, and then those of the next.
pub(super) type Sums<T> = Four<Four<Four<T>>>;

impl Tensor {
    /// Gives `store` each two neighbouring columns, with the first one's cell.
    #[inline(always)]
    pub fn each_group<T: Scalar>(sums: Sums<T>, store: impl Fn((u32, u32), Twice<f64>)) {
        let (top, left) = (
            lane_id() / 4 * 2,
            warp_id() * 2 * SQUARE + lane_id() % 4 * 4,
        );
        each_below!(const GROUP < 32 => {
            let (square, group) = (GROUP as u32 / 4, GROUP as u32 % 4);
            let cell = (top + square / 2 * SQUARE + group / 2, left + square % 2 * SQUARE + group % 2 * 2);
            store(cell, Twice::<T>::load(&sums.lanes()[2 * GROUP..]).widen());
        });
    }
}

impl<T: Scalar> Summing<T> for Tensor {
    type Operands = ([Twice<f64>; 4], [Twice<f64>; 2]);
    type Sums = Sums<T>;

    const AXES_IN_A_STEP: u32 = 4;
    const UNROLLS: bool = true;

    #[inline(always)]
    unsafe fn operands(self, axis: Shared<T>) -> Self::Operands {
        let mine = (axis.cast::<f64>()).skip(lane_id() % 4 * self.pitch + lane_id() / 4 * 2);
        // SAFETY: each place is aligned, and in one of four axes that are ready, which the caller guarantees.
        let of_square = |first: u32| unsafe { mine.skip(first).load() };
        let (row, column) = (
            |number: u32| of_square(SIDE + number * SQUARE),
            |number: u32| of_square((2 * warp_id() + number) * SQUARE),
        );
        ([row(0), row(1), row(2), row(3)], [column(0), column(1)])
    }

    #[inline(always)]
    unsafe fn step(self, mut sums: Sums<T>, (rows, columns): Self::Operands) -> Sums<T> {
        unrolled!(NUMBER in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 => {
            let (square, half) = (NUMBER as usize / 2, NUMBER as usize % 2);
            let (Twice(upper, lower), column) = (rows[square / 2], columns[square % 2].lanes()[half]);
            let mine = &mut sums.lanes_mut()[8 * square + half..];
            let before = [mine[0].widen(), mine[2].widen(), mine[4].widen(), mine[6].widen()];
            // SAFETY: the whole warp is here, which the caller guarantees.
            let [a, b, c, d] = unsafe { multiply_add([upper, lower], column, before) };
            (mine[0], mine[2], mine[4], mine[6]) = (T::from_f64(a), T::from_f64(b), T::from_f64(c), T::from_f64(d));
        });
        sums
    }
}
