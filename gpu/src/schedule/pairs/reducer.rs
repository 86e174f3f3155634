//! A function of a pair together with the reduction of its values, and one thread's tally of a tile.

use super::Variant;
use super::batch::{Batch, Separation};
use crate::each_below;
use crate::math::vector::{Scalar, Vector};
use crate::ops::function::OfPair;
use crate::ops::reduce::{Lanes, MadeOf, Onto, Places, Reduce, Stage, Summarise, Together, Values};
use crate::schedule::tiling::{PairOrder, Tile, Tiling};

/// The reduction `X` of the `N` values of the function `F`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Reducer<F, X, const N: usize> {
    pub function: F,
    pub reduction: X,
}

impl<F, X: Reduce, const N: usize> Reducer<F, X, N> {
    /// The reduction, in a loop that is compiled for this variant.
    #[inline(always)]
    pub fn reduction(&self, variant: Variant) -> X {
        (self.reduction).fixed_to(Summarise::of_terms(variant.statistics))
    }

    /// The function's values, times any weights.
    #[inline(always)]
    pub(crate) fn values<V: Vector, const EXACT: bool>(
        &self,
        pair: Separation<impl Batch<Vector = V>>,
        weights: Option<(V, V)>,
    ) -> [V; N]
    where
        F: OfPair<V::Scalar, N>,
    {
        let mut values = if const { F::IS_A_METRIC } {
            self.function.values::<V, true>(pair)
        } else {
            self.function.values::<V, EXACT>(pair)
        };
        if let Some((row, column)) = weights {
            // One at a time, as two in physical units often overflow or underflow where the value does not.
            each_below!(k < N => { values[k] = values[k] * column * row });
        }
        values
    }

    /// Gives the reduction what it takes of the pairs that are `kept`.
    #[inline(always)]
    pub(crate) fn add<L: Lanes, V: Onto<L>>(
        &self,
        held: &mut X::Held<L>,
        (pair, weights): (Separation<impl Batch<Vector = V>>, Option<(V, V)>),
        kept: Option<V::Mask>,
        places: impl Places<V>,
    ) where
        F: OfPair<L::Scalar, N>,
    {
        let reduction = self.reduction(pair.variant);
        macro_rules! add {
            ($stage:ident, $values:expr) => {
                if const { X::STAGES & Stage::$stage != 0 } {
                    if reduction.takes(Stage::$stage) {
                        let values = &$values;
                        let batch = Values {
                            values,
                            kept,
                            places,
                        };
                        reduction.add::<{ Stage::$stage }, L, V>(held, batch);
                    }
                }
            };
        }
        // Lanes that are together take all of a tile's pairs, whose number is known.
        if const { L::ARE_APART } {
            add!(COUNT, []);
        }
        if const { F::IS_A_METRIC } {
            let values = self.values::<V, true>(pair, weights);
            add_exact(reduction, held, &values, kept, places);
        } else {
            add!(FAST, self.values::<V, false>(pair, weights));
            add!(EXACT, self.values::<V, true>(pair, weights));
        }
    }
}

/// Gives a reduction exact values for both of the stages that have values.
#[inline(always)]
pub(crate) fn add_exact<X: Reduce, L: Lanes, V: Onto<L>>(
    reduction: X,
    held: &mut X::Held<L>,
    values: &[V],
    kept: Option<V::Mask>,
    places: impl Places<V>,
) {
    let batch = Values {
        values,
        kept,
        places,
    };
    if reduction.takes(Stage::FAST) {
        reduction.add::<{ Stage::FAST }, L, V>(held, batch);
    }
    if reduction.takes(Stage::EXACT) {
        reduction.add::<{ Stage::EXACT }, L, V>(held, batch);
    }
}

/// The weights of a batch's rows and of its columns, if the job has any.
///
/// # Safety
/// The variant describes the batch's points.
#[inline(always)]
pub(crate) unsafe fn weights<B: Batch>(
    batch: B,
    variant: Variant,
) -> Option<(B::Vector, B::Vector)> {
    if variant.weighted {
        // SAFETY: the weights of weighted points follow their attributes, and the variant describes these points.
        Some(unsafe { batch.load(variant.width + variant.attributes) })
    } else {
        None
    }
}

/// One thread's part of a tile. Every call gives the same [`Variant`]; it is an argument so that a hot
/// loop can give it as a constant.
pub struct Tally<'a, R: Vector, F, X: Reduce, const N: usize> {
    reducer: &'a Reducer<F, X, N>,
    tile: Tile,
    held: X::Held<Together<R>>,
}

impl<'a, R: Vector, F: OfPair<R::Scalar, N>, X: Reduce, const N: usize> Tally<'a, R, F, X, N> {
    #[inline(always)]
    pub fn new(reducer: &'a Reducer<F, X, N>, tile: Tile) -> Self {
        Self {
            reducer,
            tile,
            held: reducer.reduction.start(),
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
        unsafe { self.add(variant, batch, None, false) }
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
        unsafe { self.add(variant, batch, Some(is_pair), needs_rescaling) }
    }

    /// # Safety
    /// As for [`Tally::add_plain`].
    #[inline(always)]
    unsafe fn add<V: MadeOf<R>>(
        &mut self,
        variant: Variant,
        batch: impl Batch<Vector = V>,
        is_pair: Option<V::Mask>,
        needs_rescaling: bool,
    ) {
        // SAFETY: the variant describes the batch's points, whose width is not zero, which the caller guarantees.
        let (weights, pair) = unsafe {
            (
                weights(batch, variant),
                Separation::new(batch, variant, self.tile, needs_rescaling),
            )
        };
        let places = InTile {
            batch,
            tile: &self.tile,
            rows: &batch.row(),
            columns: &batch.column(),
        };
        (self.reducer).add::<Together<R>, V>(&mut self.held, (pair, weights), is_pair, places);
    }

    #[inline(always)]
    pub fn end_run(&mut self, variant: Variant) {
        self.reducer.reduction(variant).end_run(&mut self.held);
    }

    #[inline(always)]
    pub fn end_rows(&mut self, variant: Variant) {
        self.reducer.reduction(variant).end_rows(&mut self.held);
    }

    /// The result, after the last run has ended.
    #[inline(always)]
    pub fn finish(&self, variant: Variant, order: PairOrder) -> X::Partial {
        self.reducer.reduction(variant).of_all(
            &self.held,
            #[inline(always)]
            |place: R::Scalar| {
                let place = place.to_u32();
                order.number(
                    self.tile.first_row + u64::from(place / Tiling::LONGEST_SIDE),
                    self.tile.first_column + u64::from(place % Tiling::LONGEST_SIDE),
                )
            },
        )
    }
}

/// Each lane's row and column in a tile.
#[derive(Clone, Copy)]
struct InTile<'a, B, V> {
    batch: B,
    tile: &'a Tile,
    rows: &'a V,
    columns: &'a V,
}

impl<V: Vector, B: Batch<Vector = V>> Places<V> for InTile<'_, B, V> {
    /// From the batch, so that only the few batches that are asked work out their rows.
    #[inline(always)]
    fn order(self) -> V {
        (self.batch.row()).mul_add(
            V::constant(Tiling::LONGEST_SIDE.into()),
            self.batch.column(),
        )
    }

    #[inline(always)]
    fn indices(self, lane: usize) -> (u64, u64) {
        (
            self.tile.first_row + u64::from(self.rows.lanes()[lane].to_u32()),
            self.tile.first_column + u64::from(self.columns.lanes()[lane].to_u32()),
        )
    }
}
