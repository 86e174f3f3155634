//! Each row's sums of a term's derivatives, with a coefficient for each pair: the dot product of the row's vectors
//! and the column's. That is one side of the backward pass of a sum, or of a product with vectors.
//!
//! In an [exponential](Shape::EXPONENTIAL) job the coefficient is also multiplied by the exponential of the term and of
//! both points' shifts, which makes it that of a log-sum-exp. With one vector, the row's own is left for the caller to
//! apply. In one set, the factors that a point has as a row follow those that it has as a column.

use super::axes::{AxisSums, Contents};
use super::{Shape, masking};
use crate::arch::global::Global;
use crate::each_below;
use crate::jobs::pairs::gradient::{WIDEST_NARROW, each_of};
use crate::math::vector::{Four, Scalar, Vector};
use crate::ops::function::{MOST_EXTRAS, OfGradient};
use crate::ops::reduce::Each;
use crate::ops::reduce::sum::{Add, Compensated};
use crate::schedule::traversal::cell::Cell;
use crate::schedule::traversal::mirror::ColumnSums;
use crate::schedule::traversal::records::{Origin, Row};
use crate::schedule::traversal::tensor::{OfProducts, Sixteen, Threads};
use crate::schedule::traversal::walk::{Mask, PairBatch};
use crate::schedule::traversal::{
    Columns, Flags, FourColumns, Memory, OneColumn, Packet, Recorder, Tail, Variant,
};

const AXES: usize = WIDEST_NARROW as usize;
/// A record has the pairs that were kept, the sum of the values, that for each axis of narrow points, and the extras.
const FIRST_AXIS: usize = 2;
const FIRST_EXTRA: usize = FIRST_AXIS + AXES;
const FIELDS: usize = FIRST_EXTRA + MOST_EXTRAS;

/// A record less its axes, and but for the count times the row's weight.
pub type BackwardShare = [f64; 2 + MOST_EXTRAS];

#[inline(always)]
pub fn backward_records(shape: Shape) -> Each<Add, FIELDS> {
    Each {
        reduction: Add,
        count: FIRST_EXTRA as u32 + shape.extras,
    }
}

#[inline(always)]
pub fn backward_totals(shape: Shape) -> Each<Add, { 2 + MOST_EXTRAS }> {
    Each {
        reduction: Add,
        count: 2 + shape.extras,
    }
}

/// Those of a row of the results.
#[inline(always)]
pub fn backward_words(shape: Shape, width: u32) -> u32 {
    1 + shape.extras + u32::from(shape.is(Shape::NARROW | Shape::WIDE)) * width
}

/// That of a [wide](Shape::WIDE) job off the tensor cores.
pub fn backward_tail_bytes<T>(width: u32, is_a_formula: bool) -> u64 {
    AxisSums::tail_bytes::<T>(width, !is_a_formula)
}

/// Its results are a row of `f64` for each point: the sums of the values, of each extra, and for each axis. They lack
/// the row's own weight.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Backward<F, const AT_LOAD: bool> {
    pub function: F,
    pub shape: Shape,
}

#[derive(Clone, Copy)]
pub struct Sums<V> {
    count: Compensated<V>,
    values: Compensated<V>,
    narrow: [Compensated<V>; AXES],
    extras: [Compensated<V>; MOST_EXTRAS],
    wide: AxisSums,
}

/// A mask of the lanes of a cell, as [`masking`] makes.
trait Masked<V>: Fn(V, f64) -> V + Copy {}

impl<V, M: Fn(V, f64) -> V + Copy> Masked<V> for M {}

impl<F, const AT_LOAD: bool> Backward<F, AT_LOAD> {
    #[inline(always)]
    fn shape(&self) -> Shape {
        self.shape.or_loaded::<AT_LOAD>()
    }

    #[inline(always)]
    fn contents<T: Scalar>(&self) -> Contents
    where
        F: OfGradient<T>,
    {
        Contents {
            is_through_dot: self.shape().is(Shape::THROUGH_DOT),
            has_direct: !F::IS_A_FORMULA,
            drops: self.shape().is(Shape::EXPONENTIAL),
        }
    }

    /// Calls `visit` with each axis whose sum is in registers.
    #[inline(always)]
    fn each_narrow(&self, variant: Variant, visit: impl FnMut(usize, u32)) {
        if self.shape().is(Shape::NARROW) {
            each_of::<AXES>(0..variant.pairs.width, visit)
        }
    }

    /// Adds the values and the extras, and gives the coefficients, and those times the slopes.
    #[inline(always)]
    fn add_terms<T: Scalar, P: Packet<Rows: Vector<Scalar = T>>, C: Columns>(
        &self,
        held: &mut Sums<P::Rows>,
        pair: PairBatch<P, C>,
        masked: impl Masked<C::Of<P::Rows>>,
    ) -> (C::Of<P::Rows>, C::Of<P::Rows>)
    where
        F: OfGradient<T>,
    {
        let (shape, one) = (self.shape(), Vector::constant(1.0));
        let (is_second, _) = pair.batch.ordered((Vector::constant(0.0), one));
        let seen = shape.for_function(pair, !F::IS_A_FORMULA);
        let (mut value, mut slope, mut extras) =
            self.function.with_extras(seen, is_second, shape.extras);

        let first = u32::from(shape.is(Shape::SHIFTED));
        let of_rows = u32::from(pair.batch.variant.is(Flags::ONE_SET)) * (first + shape.vectors);
        // SAFETY: the points have the factors that the shape says.
        let of_row = |number| unsafe { shape.factor(pair, (of_rows, number)) }.0;
        // SAFETY: as above.
        let of_column = |number| unsafe { shape.factor(pair, (0, number)) }.1;
        let mut coefficient = of_column(first);
        if shape.vectors > 1 {
            coefficient = coefficient * of_row(first);
            for number in first + 1..first + shape.vectors {
                coefficient = of_row(number).mul_add(of_column(number), coefficient);
            }
        }
        coefficient = masked(coefficient, 0.0);
        if shape.is(Shape::EXPONENTIAL) {
            // A weight of zero drops even an infinite term, and a pair without a share has no derivatives either.
            let (shift, zero) = (of_column(0), Vector::constant(0.0));
            let is_dropped = shift.equals(Vector::constant(f64::NEG_INFINITY));
            let share = Vector::select(is_dropped, zero, (value + shift + of_row(0)).fast_exp());
            let share = masked(share, 0.0);
            (coefficient, value, slope) = (coefficient * share, one, slope.unless_zero(share));
            each_below!(k < MOST_EXTRAS => { extras[k] = extras[k].unless_zero(share) });
        } else {
            (value, slope) = (masked(value, 0.0), masked(slope, 0.0));
            each_below!(k < MOST_EXTRAS => { extras[k] = masked(extras[k], 0.0) });
        }
        held.values.run = C::add_products(held.values.run, coefficient, value);
        each_of::<MOST_EXTRAS>(
            0..shape.extras,
            #[inline(always)]
            |k, _| {
                let run = &mut held.extras[k].run;
                *run = C::add_products(*run, coefficient, extras[k]);
            },
        );
        (coefficient, coefficient * slope)
    }

    #[inline(always)]
    fn add_cell<T: Scalar, P: Packet<Rows: Vector<Scalar = T>>, C: Columns>(
        &self,
        held: &mut Sums<P::Rows>,
        mut pair: PairBatch<P, C>,
        is_plain: bool,
        masked: impl Masked<C::Of<P::Rows>>,
    ) where
        F: OfGradient<T>,
    {
        let (cell, contents, zero) = (pair.batch, self.contents(), Vector::constant(0.0));
        let (mut along, mut squared) = ([zero, zero, zero, zero], zero);
        self.each_narrow(
            cell.variant,
            #[inline(always)]
            |k, axis| {
                // SAFETY: the points have this axis.
                along[k] = unsafe { cell.along(axis, contents.is_through_dot) };
                squared = along[k].mul_add(along[k], squared);
            },
        );
        let is_wide = self.shape().is(Shape::WIDE);
        // The driver does not merge the loads of a distance with those of its differences.
        if is_plain && self.shape().is(Shape::NARROW) && !contents.is_through_dot {
            pair = pair.with_squared(squared);
        }
        let (coefficient, factors) = self.add_terms(held, pair, masked);
        self.each_narrow(
            cell.variant,
            #[inline(always)]
            |k, _| {
                // A plain cell's differences are finite.
                let along = if is_plain {
                    along[k]
                } else {
                    along[k].unless_zero(factors)
                };
                held.narrow[k].run = C::add_products(held.narrow[k].run, factors, along);
            },
        );
        if is_wide {
            // SAFETY: a wide job's sums were opened for these rows.
            unsafe { held.wide.add(cell, factors, contents) };
        }

        let seen = self.shape().for_function(pair, true);
        if const { F::IS_A_FORMULA } || !self.function.has_direct_derivatives(seen) {
            return;
        }
        let direct = core::convert::identity(
            #[inline(always)]
            |sums, axis: u32| {
                let both = self.function.direct_derivatives(seen, axis as usize);
                let own = seen.batch.ordered(both).0;
                let own = if contents.drops {
                    own.unless_zero(coefficient)
                } else {
                    masked(own, 0.0)
                };
                C::add_products(sums, coefficient, own)
            },
        );
        self.each_narrow(
            cell.variant,
            #[inline(always)]
            |k, axis| held.narrow[k].run = direct(held.narrow[k].run, axis),
        );
        let width = cell.variant.pairs.width;
        for axis in 0..u32::from(is_wide) * width {
            let values = direct(Vector::constant(0.0), axis);
            // SAFETY: the sums of a term in Rust have direct parts.
            unsafe { held.wide.add_direct::<T, P>((axis, width), values) };
        }
    }
}

// SAFETY: no field is mirrored.
unsafe impl<T: Scalar, F: OfGradient<T>, const AT_LOAD: bool> Recorder<T> for Backward<F, AT_LOAD> {
    type Held<V: Vector<Scalar = T>> = Sums<V>;
    type Records = Each<Add, FIELDS>;
    type Totals = Each<Add, { 2 + MOST_EXTRAS }>;

    const CAN_MIRROR: bool = false;

    #[inline(always)]
    fn records(&self, _: Variant) -> Self::Records {
        backward_records(self.shape())
    }

    #[inline(always)]
    fn totals(&self, _: Variant) -> Self::Totals {
        backward_totals(self.shape())
    }

    /// A module has no room for a formula's ordered plain cells.
    #[inline(always)]
    fn takes_plain(&self, variant: Variant) -> bool {
        !self.function.is_long() & !(F::IS_SPLICED & Recorder::<T>::is_ordered(self, variant))
    }

    #[inline(always)]
    fn is_ordered(&self, _: Variant) -> bool {
        self.shape().is(Shape::ORDERED)
    }

    #[inline(always)]
    fn start<V: Vector<Scalar = T>>(&self) -> Sums<V> {
        let zero = Compensated::zero();
        Sums {
            count: zero,
            values: zero,
            narrow: [zero, zero, zero, zero],
            extras: [zero, zero, zero, zero],
            wide: AxisSums::NONE,
        }
    }

    #[inline(always)]
    unsafe fn open<P: Packet<Rows: Vector<Scalar = T>>>(
        &self,
        held: &mut Sums<P::Rows>,
        variant: Variant,
        tail: Tail,
    ) {
        if self.shape().is(Shape::WIDE) {
            // SAFETY: a wide job's tails have `backward_tail_bytes`, which the caller guarantees.
            held.wide =
                unsafe { AxisSums::new::<T, P>(tail, variant.pairs.width, self.contents()) };
        }
    }

    #[inline(always)]
    fn add_all<P: Packet<Rows: Vector<Scalar = T>>>(
        &self,
        held: &mut Sums<P::Rows>,
        _: &mut ColumnSums<T>,
        pair: PairBatch<P, P::Plain>,
    ) {
        let pair = if F::IS_SPLICED {
            pair.unordered()
        } else {
            pair
        };
        self.add_cell(held, pair, true, |values, _| values);
    }

    #[inline(always)]
    fn add<P: Packet<Rows: Vector<Scalar = T>>>(
        &self,
        held: &mut Sums<P::Rows>,
        pair: PairBatch<P, OneColumn>,
        kept: Mask<P>,
    ) {
        if pair.batch.variant.is(Flags::LIMITED) {
            held.count.run = held.count.run + masking(kept)(Vector::constant(1.0), 0.0);
        }
        self.add_cell(held, pair, false, masking(kept));
    }

    #[inline(always)]
    fn end_run<V: Vector<Scalar = T>>(&self, held: &mut Sums<V>, variant: Variant) {
        if variant.is(Flags::LIMITED) {
            held.count.end_run();
        }
        held.values.end_run();
        self.each_narrow(
            variant,
            #[inline(always)]
            |k, _| held.narrow[k].end_run(),
        );
        each_of::<MOST_EXTRAS>(
            0..self.shape().extras,
            #[inline(always)]
            |k, _| held.extras[k].end_run(),
        );
    }

    #[inline(always)]
    unsafe fn close<P: Packet<Rows: Vector<Scalar = T>>>(
        &self,
        held: &mut Sums<P::Rows>,
        rows: Cell<P, OneColumn>,
    ) {
        if self.shape().is(Shape::WIDE) {
            // SAFETY: the sums were opened for these rows, which the caller guarantees.
            unsafe { held.wide.end_run(rows, self.contents()) };
        }
    }

    #[inline(always)]
    fn record<V: Vector<Scalar = T>>(
        &self,
        held: &Sums<V>,
        lane: usize,
        _: Origin,
    ) -> [f64; FIELDS] {
        let mut record = [0.0; FIELDS];
        (record[0], record[1]) = (held.count.of(lane), held.values.of(lane));
        each_below!(k < AXES => { record[FIRST_AXIS + k] = held.narrow[k].of(lane) });
        each_below!(k < MOST_EXTRAS => { record[FIRST_EXTRA + k] = held.extras[k].of(lane) });
        record
    }

    #[inline(always)]
    unsafe fn deliver<M: Memory>(
        &self,
        variant: Variant,
        results: Global<u8>,
        row: Row<T>,
        record: [f64; FIELDS],
    ) -> BackwardShare {
        let (shape, width, weight) = (self.shape(), variant.pairs.width, row.weight.widen());
        let words = u64::from(backward_words(shape, width));
        let words = results.cast::<f64>().skip(u64::from(row.index) * words);
        let axes = words.skip((1 + shape.extras).into());
        let mut share = [0.0; 2 + MOST_EXTRAS];
        (share[0], share[1]) = (record[0], record[1] * weight);
        // SAFETY: the results have this row, for this thread alone, and a wide job's tails start with its sums.
        unsafe {
            M::store(words, record[1]);
            each_of::<MOST_EXTRAS>(
                0..shape.extras,
                #[inline(always)]
                |k, _| {
                    M::store(words.skip(1 + k as u64), record[FIRST_EXTRA + k]);
                    share[2 + k] = super::unpack::weighted(record[FIRST_EXTRA + k], weight);
                },
            );
            self.each_narrow(
                variant,
                #[inline(always)]
                |k, _| M::store(axes.skip(k as u64), record[FIRST_AXIS + k]),
            );
            for axis in 0..u32::from(shape.is(Shape::WIDE)) * width {
                let of = |chunk| row.tail.later(chunk).load::<M, T>(axis).widen();
                M::store(
                    axes.skip(axis.into()),
                    (0..row.chunks).fold(0.0, |sum, chunk| sum + of(chunk)),
                );
            }
        }
        share
    }
}

impl<F: OfGradient<f32>> OfProducts for Backward<F, true> {
    #[inline(always)]
    fn contracts(&self) -> bool {
        self.shape().is(Shape::WIDE)
    }

    #[inline(always)]
    fn is_through_dot(&self) -> bool {
        self.shape().is(Shape::THROUGH_DOT)
    }

    #[inline(always)]
    fn drops(&self) -> bool {
        self.contents().drops
    }

    #[inline(always)]
    unsafe fn add_masked(
        &self,
        held: &mut Sums<Four<f32>>,
        pair: PairBatch<Threads, FourColumns>,
        masked: impl Fn(Sixteen, f64) -> Sixteen + Copy,
    ) -> Sixteen {
        self.add_terms(held, pair, masked).1
    }
}
