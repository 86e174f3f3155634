//! The library's statistics, and users' reductions, of each row. Their results are a stored record for
//! each row, in the caller's order.

use core::ops::Range;

use bytemuck::Zeroable;

use crate::arch::global::Global;
use crate::block::Merge;
use crate::math::vector::{MOST_LANES, Scalar, Vector};
use crate::ops::function::OfPair;
use crate::ops::reduction::{Least, Merging, Moments, States, Statistics, Summaries, Summary};
use crate::schedule::pairs::{Combine, FromValues, Reducer, Summarise, WeightedBatch};
use crate::schedule::traversal::mirror::{ColumnSums, Fields};
use crate::schedule::traversal::packet::mirrors;
use crate::schedule::traversal::records::{Row, Sums};
use crate::schedule::traversal::walk::{Mask, PairBatch};
use crate::schedule::traversal::{
    Columns, Flags, Memory, OneColumn, Packet, Recorder, Variant, rank_as_index,
};
use crate::{Reduction, each_below, each_lane};

/// Whether a pair must be put in the caller's order. Without pruning, a triangle's rows already come before its
/// columns.
#[inline(always)]
fn is_ordered(variant: Variant) -> bool {
    variant.is_triangle() & variant.is(Flags::PRUNED)
}

/// The pair that a row and a column make, by their indices.
#[inline(always)]
fn pair_of(variant: Variant, row: u32, column: u32) -> (u64, u64) {
    if is_ordered(variant) {
        (row.min(column).into(), row.max(column).into())
    } else {
        (row.into(), column.into())
    }
}

/// A [`Least`] in each lane. A row's pairs are in the order of their columns' ranks, from either side.
#[derive(Clone, Copy)]
pub(super) struct Leasts<V> {
    values: V,
    /// Infinite for none.
    ranks: V,
}

impl<V: Vector> Leasts<V> {
    #[inline(always)]
    pub fn none() -> Self {
        let infinity = V::constant(f64::INFINITY);
        Self {
            values: infinity,
            ranks: infinity,
        }
    }

    #[inline(always)]
    pub fn add(&mut self, values: V, ranks: V, kept: V::Mask) {
        if !V::any(kept & !self.values.less(values)) {
            return;
        }
        let (is_nan, was_nan) = (!values.equals(values), !self.values.equals(self.values));
        let tie = values.equals(self.values) | (is_nan & was_nan);
        let wins = kept
            & (values.less(self.values) | (is_nan & !was_nan) | (tie & ranks.less(self.ranks)));
        self.values = V::select(wins, values, self.values);
        self.ranks = V::select(wins, ranks, self.ranks);
    }

    /// The ranks are those of points of the type `T`, perhaps widened.
    #[inline(always)]
    pub fn of<T: Scalar>(&self, variant: Variant, lane: usize, index: u32) -> Least {
        let rank = self.ranks.lanes()[lane];
        if rank == Vector::constant(f64::INFINITY) {
            return Least::NONE;
        }
        let (i, j) = pair_of(variant, index, rank_as_index(T::from_f64(rank.widen())));
        Least {
            value: self.values.lanes()[lane].widen(),
            i,
            j,
        }
    }
}

/// A [`Summary`] in each lane.
#[derive(Clone, Copy)]
pub struct Summarising<V: Vector> {
    count: Sums<V>,
    sum: Sums<V>,
    moments: Moments<V::Wide>,
    least: Leasts<V>,
    greatest: Leasts<V>,
}

/// Runs a block for each field of a [`Summary`] that is among the statistics, in the order that they are stored.
macro_rules! each_field {
    ($field:ident of $summary:expr, $statistics:expr => $body:block) => {
        each_field!(
            @ $field, $summary, $statistics, $body,
            COUNT count SUM sum MOMENTS moments LEAST least GREATEST greatest
        )
    };
    (@ $field:ident, $summary:expr, $statistics:expr, $body:block, $($statistic:ident $name:ident)*) => {{$(
        if $statistics.has_any(Statistics::$statistic) {
            let $field = &mut $summary.$name;
            $body
        }
    )*}};
}

impl Summary {
    /// What `N` summaries take when only these statistics are stored.
    #[inline(always)]
    pub fn stored_bytes<const N: usize>(statistics: Statistics) -> u32 {
        let (mut summary, mut bytes) = (Self::EMPTY, 0);
        each_field!(field of summary, statistics => { bytes += size_of_val(field) });
        (N * bytes) as u32
    }

    /// # Safety
    /// `N` summaries were stored at `at`, with these statistics.
    #[inline(always)]
    pub unsafe fn load<M: Memory, const N: usize>(
        statistics: Statistics,
        mut at: Global<u8>,
    ) -> [Self; N] {
        let mut summaries = [Self::EMPTY; N];
        each_below!(k < N => {
            each_field!(field of summaries[k], statistics => {
                // SAFETY: these fields were stored there, in this order, which the caller guarantees.
                *field = unsafe { M::load(at.cast()) };
                at = at.skip(size_of_val(field) as u64);
            })
        });
        summaries
    }
}

// SAFETY: `bytes`, `store` and `load` go through the same fields. A mirrored job keeps only its sum.
unsafe impl<T: Scalar, F: OfPair<T, N>, const N: usize> Recorder<T> for Summarise<F, N> {
    type Merging = Summaries<N>;
    type Held<V: Vector<Scalar = T>> = [Summarising<V>; N];
    type Record = [Summary; N];

    #[inline(always)]
    fn merging(&self) -> Summaries<N> {
        Summaries
    }

    #[inline(always)]
    fn takes_plain(&self, variant: Variant) -> bool {
        (N == 1) & (variant.pairs.statistics == Statistics::SUM) & !self.0.is_long()
    }

    #[inline(always)]
    fn is_ordered(&self, variant: Variant) -> bool {
        is_ordered(variant)
    }

    #[inline(always)]
    fn mirrored_fields(&self, _: Variant) -> Range<u32> {
        0..1
    }

    #[inline(always)]
    fn fields(&self, record: [Summary; N]) -> Fields {
        [record[0].sum, 0.0, 0.0, 0.0, 0.0]
    }

    #[inline(always)]
    fn with_fields(&self, mut record: [Summary; N], fields: Fields) -> [Summary; N] {
        record[0].sum = fields[0];
        record
    }

    #[inline(always)]
    fn start<V: Vector<Scalar = T>>(&self) -> [Summarising<V>; N] {
        let none = Leasts::none();
        let empty = Summarising {
            count: Sums::zero(),
            sum: Sums::zero(),
            moments: Moments::zeroed(),
            least: none,
            greatest: none,
        };
        let mut held = [empty; N];
        // The compiler fills an array by a loop, which would keep it in memory.
        each_below!(k < N => { held[k] = empty });
        held
    }

    #[inline(always)]
    fn add_all<P: Packet<Rows: Vector<Scalar = T>>>(
        &self,
        held: &mut [Summarising<P::Rows>; N],
        columns: &mut ColumnSums<T>,
        pair: PairBatch<P, P::Plain>,
    ) {
        if const { N == 1 } {
            let values = WeightedBatch::of(pair).values::<N, false>(&self.0);
            held[0].sum.run = held[0].sum.run + P::Plain::total::<P::Rows>(values[0]);
            if mirrors::<P>(pair.batch.variant) {
                columns.add_products(0, values[0], Vector::constant(1.0));
            }
        }
    }

    #[inline(always)]
    fn add<P: Packet<Rows: Vector<Scalar = T>>>(
        &self,
        held: &mut [Summarising<P::Rows>; N],
        pair: PairBatch<P, OneColumn>,
        kept: Mask<P>,
    ) {
        let (statistics, cells) = (pair.variant.statistics, WeightedBatch::of(pair));
        let (zero, one) = (P::Rows::constant(0.0), P::Rows::constant(1.0));
        if statistics.has_any(Statistics::COUNT) {
            held[0].count.add_if(kept, one);
        }
        if statistics.has_any(Statistics::TOTALS) {
            let values = cells.values::<N, false>(&self.0);
            each_below!(k < N => {
                if statistics.has_any(Statistics::SUM) {
                    held[k].sum.add_if(kept, values[k]);
                }
                if statistics.has_any(Statistics::MOMENTS) {
                    let mean = P::Rows::select(kept, values[k], zero).widen();
                    held[k].moments = held[k].moments.merge(Moments {
                        count: P::Rows::select(kept, one, zero).widen(),
                        mean,
                        // Zero, or NaN if the value is not finite.
                        squared_deviations: mean * Vector::constant(0.0),
                    });
                }
            });
        }
        if statistics.has_any(Statistics::EXTREMES) {
            let (values, (_, ranks)) = (cells.values::<N, true>(&self.0), pair.batch.ranks());
            each_below!(k < N => {
                if statistics.has_any(Statistics::LEAST) {
                    held[k].least.add(values[k], ranks, kept);
                }
                if statistics.has_any(Statistics::GREATEST) {
                    held[k].greatest.add(values[k].negated(), ranks, kept);
                }
            });
        }
    }

    #[inline(always)]
    fn end_run<V: Vector<Scalar = T>>(&self, held: &mut [Summarising<V>; N], variant: Variant) {
        if variant.pairs.statistics.has_any(Statistics::COUNT) {
            held[0].count.end_run();
        }
        if variant.pairs.statistics.has_any(Statistics::SUM) {
            each_below!(k < N => { held[k].sum.end_run() });
        }
    }

    #[inline(always)]
    fn record<V: Vector<Scalar = T>>(
        &self,
        held: &[Summarising<V>; N],
        variant: Variant,
        lane: usize,
        index: u32,
    ) -> [Summary; N] {
        let mut record = [Summary::EMPTY; N];
        each_below!(k < N => {
            let Summarising { sum, moments, least, greatest, .. } = &held[k];
            record[k] = Summary {
                count: held[0].count.of(lane) as u64,
                sum: sum.of(lane),
                moments: Moments {
                    count: moments.count.lanes()[lane],
                    mean: moments.mean.lanes()[lane],
                    squared_deviations: moments.squared_deviations.lanes()[lane],
                },
                least: least.of::<T>(variant, lane, index),
                greatest: greatest.of::<T>(variant, lane, index),
            }
        });
        record
    }

    #[inline(always)]
    fn merge(&self, _: Variant, earlier: [Summary; N], later: [Summary; N]) -> [Summary; N] {
        Summaries.merge(earlier, later)
    }

    #[inline(always)]
    fn bytes(&self, variant: Variant) -> u32 {
        Summary::stored_bytes::<N>(variant.pairs.statistics)
    }

    #[inline(always)]
    unsafe fn store<M: Memory>(
        &self,
        variant: Variant,
        mut at: Global<u8>,
        mut record: [Summary; N],
    ) {
        each_below!(k < N => {
            each_field!(field of record[k], variant.pairs.statistics => {
                // SAFETY: there is aligned room for a record, which the caller guarantees. These fields add up
                // to its size.
                unsafe { M::store(at.cast(), *field) };
                at = at.skip(size_of_val(field) as u64);
            })
        });
    }

    #[inline(always)]
    unsafe fn load<M: Memory>(&self, variant: Variant, at: Global<u8>) -> [Summary; N] {
        // SAFETY: a record of `N` summaries was stored there, with the variant's statistics, which the caller
        // guarantees.
        unsafe { Summary::load::<M, N>(variant.pairs.statistics, at) }
    }

    #[inline(always)]
    unsafe fn deliver<M: Memory>(
        &self,
        variant: Variant,
        results: Global<u8>,
        row: Row<T>,
        record: [Summary; N],
    ) -> [Summary; N] {
        if !variant.is(Flags::TOTAL) {
            let at = results.skip(u64::from(row.index) * u64::from(self.bytes(variant)));
            // SAFETY: without `TOTAL`, the results have a record for this row, for this thread alone, which the
            // caller guarantees.
            unsafe { self.store::<M>(variant, at, record) };
        }
        record
    }

    #[inline(always)]
    unsafe fn merge_block(&self, variant: Variant, mut mine: [Summary; N]) -> [Summary; N] {
        // SAFETY: the whole block is here with one variant, and its shared memory free, which the caller guarantees.
        each_below!(k < N => { mine[k] = unsafe { mine[k].reduce_block(variant.pairs.statistics) } });
        mine
    }
}

/// The most rows that a thread has.
const MOST_ROWS: usize = if cfg!(target_arch = "nvptx64") {
    4
} else {
    MOST_LANES
};

// SAFETY: a stored record is one state, and no field is mirrored.
unsafe impl<T, F, Q, const N: usize> Recorder<T> for Combine<F, Q, N>
where
    T: Scalar,
    F: OfPair<T, N>,
    Q: Reduction<Value: FromValues<N>>,
{
    type Merging = States<Q>;
    type Held<V: Vector<Scalar = T>> = [Q::State; MOST_ROWS];
    type Record = Q::State;

    #[inline(always)]
    fn merging(&self) -> States<Q> {
        Reducer::<T>::merging(self)
    }

    #[inline(always)]
    fn takes_plain(&self, _: Variant) -> bool {
        false
    }

    #[inline(always)]
    fn is_ordered(&self, variant: Variant) -> bool {
        is_ordered(variant)
    }

    #[inline(always)]
    fn start<V: Vector<Scalar = T>>(&self) -> [Q::State; MOST_ROWS] {
        [self.reduction.identity(); MOST_ROWS]
    }

    #[inline(always)]
    fn add_all<P: Packet<Rows: Vector<Scalar = T>>>(
        &self,
        _: &mut [Q::State; MOST_ROWS],
        _: &mut ColumnSums<T>,
        _: PairBatch<P, P::Plain>,
    ) {
    }

    #[inline(always)]
    fn add<P: Packet<Rows: Vector<Scalar = T>>>(
        &self,
        held: &mut [Q::State; MOST_ROWS],
        pair: PairBatch<P, OneColumn>,
        kept: Mask<P>,
    ) {
        let values = if Q::EXACT {
            WeightedBatch::of(pair).values::<N, true>(&self.function)
        } else {
            WeightedBatch::of(pair).values::<N, false>(&self.function)
        };
        let (rows, columns) = pair.batch.ranks();
        let rows = P::Rows::select(kept, rows, Vector::constant(-1.0));
        each_lane!(lane in P::Rows => {
            let row = rows.lanes()[lane];
            if row >= T::zeroed() {
                let mut of_lane = [0.0; N];
                each_below!(k < N => { of_lane[k] = values[k].lanes()[lane].widen() });
                let place = pair_of(pair.batch.variant, rank_as_index(row), rank_as_index(columns.lanes()[0]));
                let state = self.reduction.lift(Q::Value::from_values(of_lane), place);
                held[lane] = self.reduction.combine(held[lane], state);
            }
        });
    }

    #[inline(always)]
    fn end_run<V: Vector<Scalar = T>>(&self, _: &mut [Q::State; MOST_ROWS], _: Variant) {}

    #[inline(always)]
    fn record<V: Vector<Scalar = T>>(
        &self,
        held: &[Q::State; MOST_ROWS],
        _: Variant,
        lane: usize,
        _: u32,
    ) -> Q::State {
        held[lane]
    }

    #[inline(always)]
    fn merge(&self, _: Variant, earlier: Q::State, later: Q::State) -> Q::State {
        self.reduction.combine(earlier, later)
    }

    #[inline(always)]
    fn bytes(&self, _: Variant) -> u32 {
        size_of::<Q::State>() as u32
    }

    #[inline(always)]
    unsafe fn store<M: Memory>(&self, _: Variant, at: Global<u8>, record: Q::State) {
        // SAFETY: there is aligned room for a state, which the caller guarantees.
        unsafe { M::store(at.cast(), record) }
    }

    #[inline(always)]
    unsafe fn load<M: Memory>(&self, _: Variant, at: Global<u8>) -> Q::State {
        // SAFETY: a state was stored there, which the caller guarantees.
        unsafe { M::load(at.cast()) }
    }

    #[inline(always)]
    unsafe fn deliver<M: Memory>(
        &self,
        variant: Variant,
        results: Global<u8>,
        row: Row<T>,
        record: Q::State,
    ) -> Q::State {
        if !variant.is(Flags::TOTAL) {
            // SAFETY: without `TOTAL`, the results have a state for this row, for this thread alone, which the
            // caller guarantees.
            unsafe { M::store(results.cast().skip(row.index.into()), record) };
        }
        record
    }

    #[inline(always)]
    unsafe fn merge_block(&self, _: Variant, mine: Q::State) -> Q::State {
        // SAFETY: the whole block is here with `SHARED_BYTES` free, which the caller guarantees.
        unsafe { States(self.reduction).merge_block(mine) }
    }
}
