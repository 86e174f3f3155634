//! A function of a pair together with what becomes of its values: the library's statistics, or a
//! user's reduction.

use super::Variant;
use super::batch::{Batch, Separation};
use crate::math::vector::{Scalar, Vector};
use crate::ops::function::OfPair;
use crate::ops::reduction::{Merging, States, Statistics, Summaries, Summary};
use crate::ops::running::{MadeOf, Running};
use crate::schedule::tiling::{Tile, Tiling};
use crate::{Reduction, each_below, each_lane};

/// What a back end runs over a tile. It is driven through a [`Tally`].
pub trait Reducer<T: Scalar>: Copy {
    type Merging: Merging;
    /// One thread's accumulators, on a processor with the registers `R`.
    type Held<R: Vector<Scalar = T>>;

    fn merging(&self) -> Self::Merging;
    fn is_long(&self) -> bool;
    fn start<R: Vector<Scalar = T>>(&self) -> Self::Held<R>;

    fn add<R: Vector<Scalar = T>, V: MadeOf<R>, B: Batch<Vector = V>>(
        &self,
        held: &mut Self::Held<R>,
        cells: WeightedBatch<B>,
    );

    fn end_run<R: Vector<Scalar = T>>(&self, held: &mut Self::Held<R>, statistics: Statistics);

    #[inline(always)]
    fn end_rows<R: Vector<Scalar = T>>(&self, _held: &mut Self::Held<R>) {}

    fn finish<R: Vector<Scalar = T>>(&self, held: &Self::Held<R>, tile: Tile) -> Partial<T, Self>;

    /// # Safety
    /// As for [`Merging::merge_block`], and `statistics` is the same in all threads.
    #[inline(always)]
    unsafe fn merge_block(&self, mine: Partial<T, Self>, _: Statistics) -> Partial<T, Self> {
        // SAFETY: the whole block is here with its shared memory free, which the caller guarantees.
        unsafe { self.merging().merge_block(mine) }
    }
}

type Partial<T, X> = <<X as Reducer<T>>::Merging as Merging>::Partial;

/// One thread's part of a tile. Every call gives the same [`Variant`]; it is an argument so that a hot
/// loop can give it as a constant.
pub struct Tally<'a, R: Vector, X: Reducer<R::Scalar>> {
    reducer: &'a X,
    tile: Tile,
    held: X::Held<R>,
}

impl<'a, R: Vector, X: Reducer<R::Scalar>> Tally<'a, R, X> {
    #[inline(always)]
    pub fn new(reducer: &'a X, tile: Tile) -> Self {
        Self {
            reducer,
            tile,
            held: reducer.start(),
        }
    }

    /// Adds a batch whose cells are all pairs, and none of whose coordinates
    /// [needs rescaling](Scalar::needs_rescaling).
    ///
    /// # Safety
    /// The batch's points are allocated, and have the values that the variant says. Its width is not zero.
    #[inline(always)]
    pub unsafe fn add_plain(&mut self, variant: Variant, batch: impl Batch<Vector: MadeOf<R>>) {
        // SAFETY: the variant describes the batch's points, whose width is not zero, which the caller guarantees.
        let cells = unsafe { WeightedBatch::new(batch, variant, self.tile, None, false) };
        self.reducer.add::<R, _, _>(&mut self.held, cells);
    }

    /// Adds any batch, leaving out the cells that are not pairs.
    ///
    /// # Safety
    /// As for [`Tally::add_plain`].
    #[inline(always)]
    pub unsafe fn add_any<V: MadeOf<R>>(
        &mut self,
        variant: Variant,
        batch: impl Batch<Vector = V>,
        needs_rescaling: bool,
    ) {
        let (tile, row, column) = (self.tile, batch.row(), batch.column());
        let rows = V::splat(Scalar::from_u32(tile.rows));
        let columns = V::splat(Scalar::from_u32(tile.columns));
        let is_pair = row.less(if tile.on_diagonal { column } else { rows }) & column.less(columns);
        // SAFETY: the variant describes the batch's points, whose width is not zero, which the caller guarantees.
        let cells =
            unsafe { WeightedBatch::new(batch, variant, tile, Some(is_pair), needs_rescaling) };
        self.reducer.add::<R, _, _>(&mut self.held, cells);
    }

    /// As [`Running::end_run`].
    #[inline(always)]
    pub fn end_run(&mut self, variant: Variant) {
        self.reducer.end_run(&mut self.held, variant.statistics);
    }

    /// As [`Running::end_rows`].
    #[inline(always)]
    pub fn end_rows(&mut self) {
        self.reducer.end_rows(&mut self.held);
    }

    /// The result, after the last run and its rows have ended.
    #[inline(always)]
    pub fn finish(&self) -> Partial<R::Scalar, X> {
        self.reducer.finish(&self.held, self.tile)
    }
}

/// A batch, with its weights and which of its cells are pairs.
#[derive(Clone, Copy)]
pub struct WeightedBatch<B: Batch> {
    pair: Separation<B>,
    weights: Option<(B::Vector, B::Vector)>,
    is_pair: Option<<B::Vector as Vector>::Mask>,
}

impl<V: Vector, B: Batch<Vector = V>> WeightedBatch<B> {
    /// # Safety
    /// As for [`Separation::new`].
    #[inline(always)]
    unsafe fn new(
        batch: B,
        variant: Variant,
        tile: Tile,
        is_pair: Option<V::Mask>,
        needs_rescaling: bool,
    ) -> Self {
        // SAFETY: the variant describes the batch's points, whose width is not zero, which the caller guarantees.
        unsafe {
            Self {
                weights: Self::weights(batch, variant),
                pair: Separation::new(batch, variant, tile, needs_rescaling),
                is_pair,
            }
        }
    }

    #[inline(always)]
    pub(crate) fn of(pair: Separation<B>) -> Self {
        Self {
            // SAFETY: a separation's variant describes its batch.
            weights: unsafe { Self::weights(pair.batch, pair.variant) },
            pair,
            is_pair: None,
        }
    }

    /// # Safety
    /// The variant describes the batch's points.
    #[inline(always)]
    unsafe fn weights(batch: B, variant: Variant) -> Option<(V, V)> {
        if variant.weighted {
            // SAFETY: the weights of weighted points follow their attributes, and the variant describes these points.
            Some(unsafe { batch.load(variant.width + variant.attributes) })
        } else {
            None
        }
    }

    #[inline(always)]
    pub(crate) fn values<const N: usize, const EXACT: bool>(
        self,
        function: &impl OfPair<V::Scalar, N>,
    ) -> [V; N] {
        let mut values = function.values::<V, EXACT>(self.pair);
        if let Some((row, column)) = self.weights {
            // One at a time, as two in physical units often overflow or underflow where the value does not.
            each_below!(k < N => { values[k] = values[k] * column * row });
        }
        values
    }
}

/// The library's statistics of each of a function's `N` values.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Summarise<F, const N: usize>(pub F);

impl<T: Scalar, F: OfPair<T, N>, const N: usize> Reducer<T> for Summarise<F, N> {
    type Merging = Summaries<N>;
    type Held<R: Vector<Scalar = T>> = [Running<R>; N];

    #[inline(always)]
    fn merging(&self) -> Summaries<N> {
        Summaries
    }

    #[inline(always)]
    fn is_long(&self) -> bool {
        self.0.is_long()
    }

    #[inline(always)]
    fn start<R: Vector<Scalar = T>>(&self) -> [Running<R>; N] {
        let mut held = [Running::default(); N];
        // The compiler fills an array by a loop, which would keep it in memory.
        each_below!(k < N => { held[k] = Running::default() });
        held
    }

    #[inline(always)]
    fn add<R: Vector<Scalar = T>, V: MadeOf<R>, B: Batch<Vector = V>>(
        &self,
        held: &mut [Running<R>; N],
        cells: WeightedBatch<B>,
    ) {
        let (statistics, batch) = (cells.pair.variant.statistics, cells.pair.batch);
        if statistics.has_any(Statistics::TOTALS) {
            let values = cells.values::<N, false>(&self.0);
            each_below!(k < N => { held[k].add_to_totals(statistics, values[k], cells.is_pair) });
        }
        if statistics.has_any(Statistics::EXTREMES) {
            let values = cells.values::<N, true>(&self.0);
            each_below!(k < N => {
                held[k].add_to_extremes(
                    statistics,
                    values[k],
                    cells.is_pair,
                    // These keep the condensed order.
                    #[inline(always)]
                    || batch.row().mul_add(V::constant(Tiling::LONGEST_SIDE.into()), batch.column()),
                )
            });
        }
    }

    #[inline(always)]
    fn end_run<R: Vector<Scalar = T>>(&self, held: &mut [Running<R>; N], statistics: Statistics) {
        each_below!(k < N => { held[k].end_run(statistics) });
    }

    #[inline(always)]
    fn end_rows<R: Vector<Scalar = T>>(&self, held: &mut [Running<R>; N]) {
        each_below!(k < N => { held[k].end_rows() });
    }

    #[inline(always)]
    fn finish<R: Vector<Scalar = T>>(&self, held: &[Running<R>; N], tile: Tile) -> [Summary; N] {
        let locate = |place| {
            (
                tile.first_row + u64::from(place / Tiling::LONGEST_SIDE),
                tile.first_column + u64::from(place % Tiling::LONGEST_SIDE),
            )
        };
        let mut summaries = [Summary::EMPTY; N];
        each_below!(k < N => { summaries[k] = held[k].summary(locate) });
        summaries
    }

    #[inline(always)]
    unsafe fn merge_block(&self, mut mine: [Summary; N], statistics: Statistics) -> [Summary; N] {
        let statistics = statistics.within(Statistics::ALL);
        // SAFETY: the whole block is here with the same statistics, and its shared memory free, which the caller
        // guarantees.
        each_below!(k < N => { mine[k] = unsafe { mine[k].reduce_block(statistics) } });
        mine
    }
}

/// A user's reduction of a function's `N` values.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Combine<F, Q, const N: usize> {
    pub function: F,
    pub reduction: Q,
}

/// `f64` or `[f64; N]`.
pub trait FromValues<const N: usize> {
    fn from_values(values: [f64; N]) -> Self;
}

impl FromValues<1> for f64 {
    #[inline(always)]
    fn from_values([value]: [f64; 1]) -> Self {
        value
    }
}

impl<const N: usize> FromValues<N> for [f64; N] {
    #[inline(always)]
    fn from_values(values: Self) -> Self {
        values
    }
}

/// The chains of combinations that a thread keeps apart, for a CPU to overlap or vectorise.
const MOST_CHAINS: usize = if cfg!(target_arch = "nvptx64") { 1 } else { 8 };

/// For each chain, the states of the run and of the runs before it.
pub struct Chains<S> {
    run: [S; MOST_CHAINS],
    earlier: [S; MOST_CHAINS],
}

impl<T, F, Q, const N: usize> Reducer<T> for Combine<F, Q, N>
where
    T: Scalar,
    F: OfPair<T, N>,
    Q: Reduction<Value: FromValues<N>>,
{
    type Merging = States<Q>;
    type Held<R: Vector<Scalar = T>> = Chains<Q::State>;

    #[inline(always)]
    fn merging(&self) -> States<Q> {
        States(self.reduction)
    }

    #[inline(always)]
    fn is_long(&self) -> bool {
        self.function.is_long()
    }

    #[inline(always)]
    fn start<R: Vector<Scalar = T>>(&self) -> Chains<Q::State> {
        let none = [self.reduction.identity(); MOST_CHAINS];
        Chains {
            run: none,
            earlier: none,
        }
    }

    #[inline(always)]
    fn add<R: Vector<Scalar = T>, V: MadeOf<R>, B: Batch<Vector = V>>(
        &self,
        held: &mut Chains<Q::State>,
        cells: WeightedBatch<B>,
    ) {
        let values = if Q::EXACT {
            cells.values::<N, true>(&self.function)
        } else {
            cells.values::<N, false>(&self.function)
        };
        let (batch, tile) = (cells.pair.batch, cells.pair.tile);
        let (rows, columns, one) = (batch.row(), batch.column(), V::constant(1.0));
        let is_pair = match cells.is_pair {
            Some(is_pair) => V::select(is_pair, one, V::zeroed()),
            None => one,
        };
        each_lane!(lane in V => {
            if cells.is_pair.is_none() || is_pair.lanes()[lane] != T::zeroed() {
                let mut of_lane = [0.0; N];
                each_below!(k < N => { of_lane[k] = values[k].lanes()[lane].widen() });
                let place = (
                    tile.first_row + u64::from(rows.lanes()[lane].to_u32()),
                    tile.first_column + u64::from(columns.lanes()[lane].to_u32()),
                );
                let state = self.reduction.lift(Q::Value::from_values(of_lane), place);
                let run = &mut held.run[lane % R::LANES.min(MOST_CHAINS)];
                *run = self.reduction.combine(*run, state);
            }
        });
    }

    #[inline(always)]
    fn end_run<R: Vector<Scalar = T>>(&self, held: &mut Chains<Q::State>, _: Statistics) {
        for chain in 0..R::LANES.min(MOST_CHAINS) {
            held.earlier[chain] = self.reduction.combine(held.earlier[chain], held.run[chain]);
            held.run[chain] = self.reduction.identity();
        }
    }

    #[inline(always)]
    fn finish<R: Vector<Scalar = T>>(&self, held: &Chains<Q::State>, _: Tile) -> Q::State {
        (1..R::LANES.min(MOST_CHAINS)).fold(held.earlier[0], |state, chain| {
            self.reduction.combine(state, held.earlier[chain])
        })
    }
}
