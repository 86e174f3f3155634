//! The derivatives of a sum over pairs by each row's coordinates. In one set a pair is met from both sides.

use super::records::{Row, Sums};
use super::walk::{Mask, Met};
use super::{Columns, Memory, OneColumn, Packet, Recorder, Traits, Variant};
use crate::arch::global::Global;
use crate::each_below;
use crate::function::OfGradient;
use crate::reduction::{Statistics, Summaries, Summary};
use crate::vector::{Scalar, Vector};

/// Each takes registers, so wider points take several passes.
pub const MOST_AXES_IN_A_PASS: u32 = 8;
const AXES: usize = MOST_AXES_IN_A_PASS as usize;

#[inline(always)]
pub fn gradient_record_bytes(width: u32) -> u32 {
    (2 + width.min(MOST_AXES_IN_A_PASS)) * size_of::<f64>() as u32
}

/// Its results are a table of `T`, row by row in the caller's order.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Derivatives<F> {
    pub function: F,
    /// This pass's: a multiple of [`MOST_AXES_IN_A_PASS`].
    pub first_axis: u32,
}

/// One row's sums, or one in each lane. They lack the row's own weight.
#[derive(Clone, Copy)]
pub struct Parts<S> {
    count: S,
    sum: S,
    derivatives: [S; AXES],
}

impl<F> Derivatives<F> {
    /// Calls `visit` with the number in the pass, and in the point, of each of the pass's axes.
    #[inline(always)]
    fn each_axis(&self, variant: Variant, mut visit: impl FnMut(usize, u32)) {
        let width = variant.pairs.width;
        let first = if width <= MOST_AXES_IN_A_PASS {
            0
        } else {
            self.first_axis
        };
        #[cfg(target_arch = "nvptx64")]
        each_below!(k < AXES => {
            if first + (k as u32) < width {
                visit(k, first + k as u32)
            }
        });
        #[cfg(not(target_arch = "nvptx64"))]
        for k in 0..AXES.min((width - first) as usize) {
            visit(k, first + k as u32)
        }
    }

    /// `add` adds each row's products of two factors to its sum.
    #[inline(always)]
    fn add_with<T: Scalar, P: Packet<Rows: Vector<Scalar = T>>, C: Columns>(
        &self,
        held: &mut Parts<Sums<P::Rows>>,
        met: Met<P, C>,
        add: impl Fn(P::Rows, C::Of<P::Rows>, C::Of<P::Rows>) -> P::Rows + Copy,
    ) where
        F: OfGradient<T>,
    {
        let (cell, pairs) = (met.batch, met.variant);
        let (value, mut slope) = self.function.value_and_slope(met);
        let mut weight = Vector::constant(1.0);
        if pairs.weighted {
            // SAFETY: the points have weights.
            (_, weight) = unsafe { cell.read(pairs.width + pairs.attributes) };
            slope = slope * weight;
        }
        held.sum.run = add(held.sum.run, value, weight);
        let may_have_direct = const { C::COUNT == 1 || !F::LONG_IF_DIRECT };
        let has_direct = may_have_direct && self.function.has_direct_derivatives(met);
        self.each_axis(
            cell.variant,
            #[inline(always)]
            |k, axis| {
                let run = &mut held.derivatives[k].run;
                // SAFETY: the points have this axis.
                *run = add(*run, slope, unsafe { cell.between(cell.read(axis), axis) });
                if has_direct {
                    let (by_row, _) =
                        cell.ordered(self.function.direct_derivatives(met, axis as usize));
                    *run = add(*run, by_row, weight);
                }
            },
        );
    }
}

impl<T: Scalar, F: OfGradient<T>> Recorder<T> for Derivatives<F> {
    type Merging = Summaries<1>;
    type Held<V: Vector<Scalar = T>> = Parts<Sums<V>>;
    type Record = Parts<f64>;

    #[inline(always)]
    fn merging(&self) -> Summaries<1> {
        Summaries
    }

    #[inline(always)]
    fn takes_plain(&self, variant: Variant) -> bool {
        // More axes would take more registers than a GPU's thread has.
        (variant.pairs.width <= 4) & !self.function.is_long()
    }

    #[inline(always)]
    fn is_ordered(&self, variant: Variant) -> bool {
        variant.is(Traits::ONE_SET) & !self.function.is_symmetric()
    }

    #[inline(always)]
    fn start<V: Vector<Scalar = T>>(&self) -> Parts<Sums<V>> {
        let zero = Sums::zero();
        Parts {
            count: zero,
            sum: zero,
            derivatives: [zero, zero, zero, zero, zero, zero, zero, zero],
        }
    }

    #[inline(always)]
    fn add_all<P: Packet<Rows: Vector<Scalar = T>>>(
        &self,
        held: &mut Parts<Sums<P::Rows>>,
        met: Met<P, P::Plain>,
    ) {
        self.add_with(held, met, P::Plain::add_products);
    }

    #[inline(always)]
    fn add<P: Packet<Rows: Vector<Scalar = T>>>(
        &self,
        held: &mut Parts<Sums<P::Rows>>,
        met: Met<P, OneColumn>,
        kept: Mask<P>,
    ) {
        if met.batch.variant.is(Traits::LIMITED) {
            held.count.add_if(kept, Vector::constant(1.0));
        }
        self.add_with(
            held,
            met,
            #[inline(always)]
            move |sum, factors, others| P::Rows::select(kept, factors.mul_add(others, sum), sum),
        );
    }

    #[inline(always)]
    fn end_run<V: Vector<Scalar = T>>(&self, held: &mut Parts<Sums<V>>, variant: Variant) {
        if variant.is(Traits::LIMITED) {
            held.count.end_run();
        }
        held.sum.end_run();
        self.each_axis(
            variant,
            #[inline(always)]
            |k, _| held.derivatives[k].end_run(),
        );
    }

    #[inline(always)]
    fn record<V: Vector<Scalar = T>>(
        &self,
        held: &Parts<Sums<V>>,
        _: Variant,
        lane: usize,
        _: u32,
    ) -> Parts<f64> {
        let mut derivatives = [0.0; AXES];
        each_below!(k < AXES => { derivatives[k] = held.derivatives[k].of(lane) });
        Parts {
            count: held.count.of(lane),
            sum: held.sum.of(lane),
            derivatives,
        }
    }

    #[inline(always)]
    fn merge(&self, _: Variant, mut earlier: Parts<f64>, later: Parts<f64>) -> Parts<f64> {
        earlier.count += later.count;
        earlier.sum += later.sum;
        each_below!(k < AXES => { earlier.derivatives[k] += later.derivatives[k] });
        earlier
    }

    #[inline(always)]
    fn bytes(&self, variant: Variant) -> u32 {
        gradient_record_bytes(variant.pairs.width)
    }

    #[inline(always)]
    unsafe fn store<M: Memory>(&self, variant: Variant, at: Global<u8>, record: Parts<f64>) {
        let at = at.cast::<f64>();
        // SAFETY: the caller's promise.
        unsafe {
            M::store(at.cast(), [record.count, record.sum]);
            self.each_axis(
                variant,
                #[inline(always)]
                |k, _| M::store(at.skip(2 + k as u64), record.derivatives[k]),
            );
        }
    }

    #[inline(always)]
    unsafe fn load<M: Memory>(&self, variant: Variant, at: Global<u8>) -> Parts<f64> {
        let (at, mut derivatives) = (at.cast::<f64>(), [0.0; AXES]);
        // SAFETY: the caller's promise.
        unsafe {
            let [count, sum] = M::load(at.cast());
            self.each_axis(
                variant,
                #[inline(always)]
                |k, _| derivatives[k] = M::load(at.skip(2 + k as u64)),
            );
            Parts {
                count,
                sum,
                derivatives,
            }
        }
    }

    #[inline(always)]
    unsafe fn deliver<M: Memory>(
        &self,
        variant: Variant,
        results: Global<u8>,
        row: Row<T>,
        record: Parts<f64>,
    ) -> [Summary; 1] {
        let cells = results
            .cast::<T>()
            .skip(u64::from(row.index) * u64::from(variant.pairs.width));
        let weight = row.weight.widen();
        self.each_axis(
            variant,
            #[inline(always)]
            // SAFETY: the caller's promise.
            |k, axis| unsafe {
                M::store(
                    cells.skip(axis.into()),
                    T::from_f64(record.derivatives[k] * weight),
                )
            },
        );
        [Summary {
            count: record.count as u64,
            sum: record.sum * weight,
            ..Summary::EMPTY
        }]
    }

    #[inline(always)]
    unsafe fn merge_block(&self, _: Variant, [mine]: [Summary; 1]) -> [Summary; 1] {
        // SAFETY: the caller's promise.
        [unsafe { mine.reduce_block(Statistics::COUNT.and(Statistics::SUM)) }]
    }
}
