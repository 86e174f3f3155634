//! Any reduction of each row's pairs. Its results are a stored partial for each row, in the caller's order.

use core::ops::Range;

use crate::arch::global::Global;
use crate::each_below;
use crate::math::vector::{Scalar, Vector};
use crate::ops::function::OfPair;
use crate::ops::reduce::{Apart, Places, Reduce, Stage, Values};
use crate::schedule::pairs::{self, Reducer, add_exact, weights};
use crate::schedule::partials::Slot;
use crate::schedule::traversal::mirror::ColumnSums;
use crate::schedule::traversal::packet::mirrors;
use crate::schedule::traversal::records::{Origin, Row};
use crate::schedule::traversal::walk::{Mask, PairBatch};
use crate::schedule::traversal::{
    Columns, Flags, Memory, OneColumn, Packet, Recorder, Variant, rank_as_index,
};

/// The ranks of a batch's rows and of its column. A row's pairs are in the order of their columns' ranks,
/// from either side.
#[derive(Clone, Copy)]
pub(super) struct Ranks<'a, V> {
    pub variant: Variant,
    pub ranks: &'a (V, V),
}

impl<V: Vector> Places<V> for Ranks<'_, V> {
    #[inline(always)]
    fn order(self) -> V {
        self.ranks.1
    }

    #[inline(always)]
    fn indices(self, lane: usize) -> (u64, u64) {
        let (rows, columns) = self.ranks;
        self.variant.pair(
            rank_as_index(rows.lanes()[lane]),
            rank_as_index(columns.lanes()[0]),
        )
    }
}

/// The rank of a plain cell's column. Such a job is not pruned, so its columns come in the caller's order.
#[derive(Clone, Copy)]
struct NextColumn<V>(V);

impl<V: Vector> Places<V> for NextColumn<V> {
    #[inline(always)]
    fn order(self) -> V {
        self.0
    }

    #[inline(always)]
    fn come_in_order(self) -> bool {
        true
    }

    /// No user's reduction is given these places.
    #[inline(always)]
    fn indices(self, _: usize) -> (u64, u64) {
        (0, 0)
    }
}

// SAFETY: only a sum is mirrored, and that is one `f64`.
unsafe impl<T, F, X, const N: usize> Recorder<T> for Reducer<F, X, N>
where
    T: Scalar,
    F: OfPair<T, N>,
    X: Reduce,
{
    type Held<V: Vector<Scalar = T>> = X::Held<Apart<V>>;
    type Records = X;
    type Totals = X;

    #[inline(always)]
    fn records(&self, variant: Variant) -> X {
        self.reduction(variant.pairs)
    }

    #[inline(always)]
    fn totals(&self, variant: Variant) -> X {
        self.reduction(variant.pairs)
    }

    #[inline(always)]
    fn takes_plain(&self, variant: Variant) -> bool {
        let reduction = self.reduction(variant.pairs);
        // Wide rows are limited by their loads, which several columns then share.
        let is_wide = F::IS_A_METRIC && variant.pairs.width > pairs::Variant::WIDEST_CONSTANT;
        let compares = !F::IS_BULKY & reduction.only_compares();
        (reduction.is_a_sum() | is_wide | compares) & !self.function.is_long()
    }

    #[inline(always)]
    fn is_ordered(&self, variant: Variant) -> bool {
        variant.reorders_pairs()
    }

    #[inline(always)]
    fn mirrored_fields(&self, variant: Variant) -> Range<u32> {
        0..self.reduction(variant.pairs).is_a_sum().into()
    }

    #[inline(always)]
    fn start<V: Vector<Scalar = T>>(&self) -> Self::Held<V> {
        self.reduction.start()
    }

    #[inline(always)]
    fn add_all<P: Packet<Rows: Vector<Scalar = T>>>(
        &self,
        held: &mut Self::Held<P::Rows>,
        columns: &mut ColumnSums<T>,
        pair: PairBatch<P, P::Plain>,
    ) {
        // Only the library's statistics have several stages. A user's reduction takes plain cells of a metric alone.
        if const { N > 1 || !F::IS_A_METRIC && X::STAGES.count_ones() == 1 } {
            return;
        }
        let (variant, reduction) = (pair.batch.variant, self.reduction(pair.variant));
        // SAFETY: a separation's variant describes its batch.
        let weights = unsafe { weights(pair.batch, pair.variant) };
        let (next, (mut rows, mut ranks)) = (P::Plain::rotate::<P::Rows>, pair.batch.ranks());
        if const { !F::IS_BULKY } && !reduction.is_a_sum() {
            let mut values = self.values::<_, true>(pair, weights)[0];
            return each_below!(_column < P::Plain::COUNT as usize => {
                let batch = Values {
                    values: &[next(&mut values)],
                    kept: None,
                    places: NextColumn(next(&mut ranks)),
                };
                reduction.add::<{ Stage::EXACT }, _, _>(held, batch);
            });
        }
        let mut values = self.values::<_, false>(pair, weights)[0];
        if const { F::IS_A_METRIC } && !reduction.is_a_sum() {
            for _ in 0..P::Plain::COUNT {
                let ranks = &(next(&mut rows), next(&mut ranks));
                add_exact(
                    reduction,
                    held,
                    &[next(&mut values)],
                    None,
                    Ranks { variant, ranks },
                );
            }
            return reduction.end_run(held);
        }
        let batch = Values {
            values: &[P::Plain::total::<P::Rows>(values)],
            kept: None,
            places: NextColumn(P::Rows::constant(0.0)),
        };
        (self.reduction(pair.variant.summing())).add::<{ Stage::FAST }, _, _>(held, batch);
        if mirrors::<P>(variant) {
            columns.add_products(0, values, Vector::constant(1.0));
        }
    }

    #[inline(always)]
    fn add<P: Packet<Rows: Vector<Scalar = T>>>(
        &self,
        held: &mut Self::Held<P::Rows>,
        pair: PairBatch<P, OneColumn>,
        kept: Mask<P>,
    ) {
        let places = Ranks {
            variant: pair.batch.variant,
            ranks: &pair.batch.ranks(),
        };
        // SAFETY: a separation's variant describes its batch.
        let weights = unsafe { weights(pair.batch, pair.variant) };
        Reducer::add::<Apart<P::Rows>, _>(self, held, (pair, weights), Some(kept), places);
    }

    #[inline(always)]
    fn end_run<V: Vector<Scalar = T>>(&self, held: &mut Self::Held<V>, variant: Variant) {
        self.reduction(variant.pairs).end_run(held);
    }

    #[inline(always)]
    fn record<V: Vector<Scalar = T>>(
        &self,
        held: &Self::Held<V>,
        lane: usize,
        origin: Origin,
    ) -> X::Partial {
        self.reduction(origin.variant.pairs).of_lane(
            held,
            lane,
            #[inline(always)]
            |rank| origin.place(rank),
        )
    }

    #[inline(always)]
    unsafe fn deliver<M: Memory>(
        &self,
        variant: Variant,
        results: Global<u8>,
        row: Row<T>,
        record: X::Partial,
    ) -> X::Partial {
        if !variant.is(Flags::TOTAL) {
            let reduction = &self.reduction(variant.pairs);
            // SAFETY: without `TOTAL`, the results have a partial for this row, for this thread alone, which the
            // caller guarantees.
            unsafe {
                Slot::among(reduction, results, row.index.into()).store::<M, X>(reduction, record)
            };
        }
        record
    }
}
