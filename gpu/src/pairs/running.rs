//! One thread's summary of the batches that it has seen in a tile.

use bytemuck::Zeroable;

use super::batch::{Batch, Separation};
use super::{Statistics, Variant};
use crate::Term;
use crate::real::Lanes;
use crate::reduction::{Least, Merge, Moments, Summary, displaces};
use crate::tiling::{Tile, Tiling};
use crate::vector::{Scalar, Vector};

/// The `f64` register of the processor that has the vector `V`.
pub type Doubles<V> = <<V as Vector>::Wide as Vector>::Register;

/// Accumulators in registers of the type `R`. Every call for a tile gives the same [`Variant`]; it is
/// an argument so that a hot loop can give it as a constant.
pub struct Running<R: Vector> {
    tile: Tile,
    /// The sum since [`Running::end_run`], in the job's own type.
    run: R,
    /// The sum of the runs since [`Running::end_rows`].
    sum: Doubles<R>,
    earlier_rows: Doubles<R>,
    moments: Moments<Doubles<R>>,
    least: LeastInTile<R::Scalar>,
    greatest: LeastInTile<R::Scalar>,
}

impl<R: Vector> Running<R> {
    /// The most batches of `f32` between calls of [`Running::end_run`]. With the tree inside a
    /// batch, a value is rounded at most 12 times before it reaches an `f64`: 7.2e-7 at worst.
    pub const BATCHES_IN_A_RUN: u32 = 8;
    const IS_DOUBLE: bool = size_of::<R::Scalar>() == 8;

    #[inline(always)]
    pub fn new(tile: Tile) -> Self {
        Self {
            tile,
            run: R::zeroed(),
            sum: Zeroable::zeroed(),
            earlier_rows: Zeroable::zeroed(),
            moments: Moments::zeroed(),
            least: LeastInTile::none(),
            greatest: LeastInTile::none(),
        }
    }

    /// Adds a batch whose cells are all pairs, and none of whose coordinates
    /// [needs care](Scalar::needs_care).
    ///
    /// # Safety
    /// The batch's points have the width, and the weights if any, that the variant says.
    #[inline(always)]
    pub unsafe fn add_plain<B, F: Term>(&mut self, variant: Variant, batch: B, term: &F)
    where
        B: Batch<
            Vector: Vector<Scalar = R::Scalar, Register = R, Wide: Vector<Register = Doubles<R>>>,
        >,
    {
        // SAFETY: the caller's promise.
        unsafe { self.add(variant, batch, term, None, false) }
    }

    /// Adds any batch, leaving out the cells that are not pairs.
    ///
    /// # Safety
    /// As for [`Running::add_plain`].
    #[inline(always)]
    pub unsafe fn add_any<B, F: Term>(
        &mut self,
        variant: Variant,
        batch: B,
        term: &F,
        careful: bool,
    ) where
        B: Batch<
            Vector: Vector<Scalar = R::Scalar, Register = R, Wide: Vector<Register = Doubles<R>>>,
        >,
    {
        let Tile {
            rows,
            columns,
            on_diagonal,
            ..
        } = self.tile;
        let (row, column) = (batch.row(), batch.column());
        let rows = B::Vector::splat(Scalar::from_u32(rows));
        let columns = B::Vector::splat(Scalar::from_u32(columns));
        let is_pair = row.less(if on_diagonal { column } else { rows }) & column.less(columns);
        // SAFETY: the caller's promise.
        unsafe { self.add(variant, batch, term, Some(is_pair), careful) }
    }

    #[inline(always)]
    unsafe fn add<V, B, F: Term>(
        &mut self,
        variant: Variant,
        batch: B,
        term: &F,
        is_pair: Option<V::Mask>,
        careful: bool,
    ) where
        V: Vector<Scalar = R::Scalar, Register = R, Wide: Vector<Register = Doubles<R>>>,
        B: Batch<Vector = V>,
    {
        let Variant {
            width,
            weighted,
            statistics,
        } = variant;
        // SAFETY: the caller promised that the variant describes the batch.
        let (pair, weights) = unsafe {
            let weights = if weighted {
                Some(batch.load(width))
            } else {
                None
            };
            (Separation::new(batch, width, careful), weights)
        };

        if statistics.has_any(Statistics::SUM.and(Statistics::MOMENTS)) {
            let values = times(term.value::<Lanes<V, false>>(pair).0, weights);
            let values = or_else(is_pair, values, 0.0);
            if statistics.has_any(Statistics::SUM) {
                self.run = self.run + values.sum_registers();
            }
            if statistics.has_any(Statistics::MOMENTS) {
                self.moments = self.moments.merge(moments(values, is_pair));
            }
        }

        // Extremes choose a pair, so they use values that every processor agrees on.
        if statistics.has_any(Statistics::LEAST.and(Statistics::GREATEST)) {
            let values = times(term.value::<Lanes<V, true>>(pair).0, weights);
            if statistics.has_any(Statistics::LEAST) {
                self.least.add(batch, values, is_pair);
            }
            if statistics.has_any(Statistics::GREATEST) {
                self.greatest.add(batch, values.negated(), is_pair);
            }
        }
    }

    /// Carries the run's sum into `f64`.
    #[inline(always)]
    pub fn end_run(&mut self, variant: Variant) {
        if variant.statistics.has_any(Statistics::SUM) {
            self.sum = self.sum + self.run.widen().sum_registers();
            self.run = R::zeroed();
        }
    }

    /// Sets the sum aside after a sweep across the tile, so that neither level adds more than about a
    /// thousand values in a row. A sum of `f32` values has digits to spare.
    #[inline(always)]
    pub fn end_rows(&mut self) {
        if Self::IS_DOUBLE {
            self.earlier_rows = self.earlier_rows + self.sum;
            self.sum = Zeroable::zeroed();
        }
    }

    /// The summary, after the last run and its rows have ended.
    #[inline(always)]
    pub fn summary(&self) -> Summary {
        let sum = if Self::IS_DOUBLE {
            self.earlier_rows
        } else {
            self.sum
        };
        let lane = |lane: usize| {
            let Moments {
                count,
                mean,
                squared_deviations,
            } = &self.moments;
            let moments = Moments {
                count: count.lanes()[lane],
                mean: mean.lanes()[lane],
                squared_deviations: squared_deviations.lanes()[lane],
            };
            Summary {
                sum: sum.lanes()[lane],
                moments,
                ..Summary::EMPTY
            }
        };
        Summary {
            least: self.least.placed(&self.tile),
            greatest: self.greatest.placed(&self.tile),
            ..(1..Doubles::<R>::LANES)
                .map(lane)
                .fold(lane(0), Merge::merge)
        }
    }
}

/// One weight at a time, as two in physical units often overflow or underflow where the value does not.
#[inline(always)]
fn times<V: Vector>(values: V, weights: Option<(V, V)>) -> V {
    match weights {
        Some((row, column)) => values * column * row,
        None => values,
    }
}

/// `values`, with `filler` in the lanes that `keep` leaves out.
#[inline(always)]
fn or_else<V: Vector>(keep: Option<V::Mask>, values: V, filler: f64) -> V {
    match keep {
        Some(keep) => V::select(keep, values, V::constant(filler)),
        None => values,
    }
}

/// The moments of a batch, in two passes over its registers. Values that are left out are zero.
#[inline(always)]
fn moments<V: Vector>(values: V, is_pair: Option<V::Mask>) -> Moments<Doubles<V>> {
    let ones = or_else(is_pair, V::constant(1.0), 0.0).widen();
    let values = values.widen();
    let count = ones.sum_registers();
    let mean = values.sum_registers() / count.greater(Vector::constant(1.0));
    let deviations = values - V::Wide::repeat_register(mean) * ones;
    Moments {
        count,
        mean,
        squared_deviations: (deviations * deviations).sum_registers(),
    }
}

/// A [`Least`] in two registers.
#[derive(Clone, Copy)]
struct LeastInTile<T> {
    value: T,
    /// `row * LONGEST_SIDE + column`, which keeps the condensed order; infinite for none.
    place: T,
}

impl<T: Scalar> LeastInTile<T> {
    #[inline(always)]
    fn none() -> Self {
        let infinity = T::from_f64(f64::INFINITY);
        Self {
            value: infinity,
            place: infinity,
        }
    }

    #[inline(always)]
    fn add<V, B>(&mut self, batch: B, values: V, is_pair: Option<V::Mask>)
    where
        V: Vector<Scalar = T>,
        B: Batch<Vector = V>,
    {
        // Few batches can hold the least, so most cost one comparison a value.
        let values = or_else(is_pair, values, f64::INFINITY);
        if !V::any(!V::splat(self.value).less(values)) {
            return;
        }
        let is_nan = !values.equals(values);
        let (value, has_it) = if V::any(is_nan) {
            (T::from_f64(f64::NAN), is_nan)
        } else {
            let value = values.min_lane();
            (value, values.equals(V::splat(value)))
        };
        let places = batch
            .row()
            .mul_add(V::constant(Tiling::LONGEST_SIDE.into()), batch.column());
        let places = or_else(is_pair, places, f64::INFINITY);
        let place = or_else(Some(has_it), places, f64::INFINITY).min_lane();
        if displaces(value, self.value, place < self.place) {
            *self = Self { value, place };
        }
    }

    #[inline(always)]
    fn placed(self, tile: &Tile) -> Least {
        if self.place == Self::none().place {
            return Least::NONE;
        }
        let place = self.place.to_u32();
        Least {
            value: self.value.widen(),
            i: tile.first_row + u64::from(place / Tiling::LONGEST_SIDE),
            j: tile.first_column + u64::from(place % Tiling::LONGEST_SIDE),
        }
    }
}
