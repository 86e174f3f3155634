//! Makes a set's factors of its weights and vectors. An item is a point.

use super::Shape;
use crate::arch::global::Global;
use crate::arch::strided::Strided;
use crate::math::vector::{Scalar, Vector, functions};
use crate::schedule::traversal::Memory;
use crate::schedule::traversal::kernels::Step;

/// What the points of one side of the pairs bring. Any table may be absent.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Side<T> {
    pub weights: Strided<T>,
    pub vectors: Strided<T>,
    /// In the backward pass of an exponential job, the log-sum-exp that each point's terms went into.
    pub log_sums: Strided<f64>,
    /// And the softmax's means of the other side's vectors.
    pub means: Strided<T>,
}

/// Stores, column by column: the attributes, any shift, any leading vector, and the side's own vectors.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pack<T> {
    pub attributes: Strided<T>,
    pub side: Side<T>,
    pub cells: Global<T>,
    /// If the side is a backward pass's rows, two columns for what each row's sums lack. The first is for its derivatives
    /// by its own weight, and the second for the rest. Otherwise [`Global::NONE`], and the vectors get the weights.
    pub lacking: [Global<T>; 2],
    pub points: u32,
    /// The column of the first factor.
    pub first: u32,
    pub shape: Shape,
    /// Whether a vector leads the side's own. It is 1; or for a side with means, minus their dot product with its vectors.
    pub has_lead: bool,
}

impl<T: Scalar> Step for Pack<T> {
    #[inline(always)]
    unsafe fn run<M: Memory>(&self, point: u32) {
        let (side, are_rows) = (&self.side, !self.lacking[0].is_none());
        // SAFETY: each table has this point, and the cells have its columns, which the caller guarantees.
        unsafe {
            let of = |table: Strided<T>, column| match table.first.is_none() {
                true => 1.0,
                false => M::load(table.cell(point.into(), column)).widen(),
            };
            let cell = |column: u32| {
                (self.cells).skip(u64::from(column) * u64::from(self.points) + u64::from(point))
            };
            for column in 0..self.attributes.width {
                M::store(
                    cell(column),
                    M::load(self.attributes.cell(point.into(), column)),
                );
            }

            let (weight, mut next) = (of(side.weights, 0), self.first);
            let (mut factor, mut by_weight) = (weight, 1.0);
            if self.shape.is(Shape::SHIFTED) {
                // A row without weight still has a derivative by it.
                let magnitude = f64::select(are_rows & (weight == 0.0), 1.0, Scalar::abs(weight));
                let mut exponent = functions::log(magnitude);
                if !side.log_sums.first.is_none() {
                    // No pair has a share of a sum of nothing.
                    let log_sum = M::load(side.log_sums.cell(point.into(), 0));
                    exponent =
                        f64::select(log_sum == f64::NEG_INFINITY, log_sum, exponent - log_sum);
                }
                let shift = T::from_f64(exponent);
                let rest = Vector::exp(exponent - shift.widen());
                let rest = f64::select(shift.widen() == f64::NEG_INFINITY, 0.0, rest);
                let rest = f64::select(exponent == f64::INFINITY, 1.0, rest);
                factor = f64::select(weight < 0.0, -rest, rest).unless_zero(weight);
                by_weight = rest / magnitude;
                M::store(cell(next), shift);
                next += 1;
            }

            let mut lead = 1.0;
            if !side.means.first.is_none() {
                let product = |column| of(side.vectors, column) * of(side.means, column);
                lead = (0..side.means.width).fold(0.0, |sum, column| sum - product(column));
                // A point that has no pairs has no mean.
                lead = f64::select(by_weight == 0.0, 0.0, lead);
            }
            let count = u32::from(self.has_lead) + side.vectors.width;
            let vector = |number: u32| match number.checked_sub(self.has_lead.into()) {
                Some(column) => of(side.vectors, column),
                None => lead,
            };
            if are_rows {
                let only = if count == 1 { vector(0) } else { 1.0 };
                M::store(
                    self.lacking[0].skip(point.into()),
                    T::from_f64(by_weight * only),
                );
                M::store(
                    self.lacking[1].skip(point.into()),
                    T::from_f64(factor * only),
                );
                if count == 1 {
                    return;
                }
                factor = 1.0;
            }
            for number in 0..count {
                M::store(cell(next + number), T::from_f64(factor * vector(number)));
            }
        }
    }
}
