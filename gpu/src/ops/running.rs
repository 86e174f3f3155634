//! One thread's summary of the values that it has seen in a tile.

use bytemuck::Zeroable;

use super::reduction::{Least, Moments, Statistics, Summary, displaces};
use crate::block::Merge;
use crate::math::vector::{Scalar, Vector};

/// The `f64` register of the processor that has the vector `V`.
pub type Doubles<V> = <<V as Vector>::Wide as Vector>::Register;

/// A vector made of the registers `R`.
pub trait MadeOf<R: Vector>:
    Vector<Scalar = R::Scalar, Register = R, Wide: Vector<Register = Doubles<R>>>
{
}

impl<R: Vector, V> MadeOf<R> for V where
    V: Vector<Scalar = R::Scalar, Register = R, Wide: Vector<Register = Doubles<R>>>
{
}

/// The most batches of `f32` between calls of [`Running::end_run`]. With the tree inside a batch, a
/// value is rounded at most 12 times before it reaches an `f64`: 7.2e-7 at worst.
pub const BATCHES_IN_A_RUN: u32 = 8;

/// Accumulators in registers of the type `R`. Every call for a tile gives the same [`Statistics`]; they
/// are an argument so that a hot loop can give them as a constant.
///
/// A tile has at most 2^24 values, so that their places and their count are exact in an `f32`.
#[derive(Clone, Copy)]
pub struct Running<R: Vector> {
    count: R,
    /// The sum since [`Running::end_run`], in the job's own type.
    run: R,
    /// The sum of the runs since [`Running::end_rows`].
    sum: Doubles<R>,
    earlier_rows: Doubles<R>,
    moments: Moments<Doubles<R>>,
    least: LeastInTile<R::Scalar>,
    greatest: LeastInTile<R::Scalar>,
}

impl<R: Vector> Default for Running<R> {
    #[inline(always)]
    fn default() -> Self {
        Self {
            count: R::zeroed(),
            run: R::zeroed(),
            sum: Zeroable::zeroed(),
            earlier_rows: Zeroable::zeroed(),
            moments: Moments::zeroed(),
            least: LeastInTile::none(),
            greatest: LeastInTile::none(),
        }
    }
}

impl<R: Vector> Running<R> {
    const IS_DOUBLE: bool = size_of::<R::Scalar>() == 8;

    #[inline(always)]
    pub fn add_to_count<V: MadeOf<R>>(&mut self, kept: V::Mask) {
        self.count = self.count + or_else(Some(kept), V::constant(1.0), 0.0).sum_registers();
    }

    /// Adds to the [`Statistics::TOTALS`] the values that are `kept`, or all of them.
    #[inline(always)]
    pub fn add_to_totals<V: MadeOf<R>>(
        &mut self,
        statistics: Statistics,
        values: V,
        kept: Option<V::Mask>,
    ) {
        let values = or_else(kept, values, 0.0);
        if statistics.has_any(Statistics::SUM) {
            self.run = self.run + values.sum_registers();
        }
        if statistics.has_any(Statistics::MOMENTS) {
            self.moments = self.moments.merge(moments(values, kept));
        }
    }

    /// The same for the [`Statistics::EXTREMES`]. Of equal values, that with the least place wins.
    #[inline(always)]
    pub fn add_to_extremes<V: MadeOf<R>>(
        &mut self,
        statistics: Statistics,
        values: V,
        kept: Option<V::Mask>,
        places: impl Fn() -> V + Copy,
    ) {
        if statistics.has_any(Statistics::LEAST) {
            self.least.add(values, kept, places);
        }
        if statistics.has_any(Statistics::GREATEST) {
            self.greatest.add(values.negated(), kept, places);
        }
    }

    /// Forgets each extreme that another thread's beats, so that fewer batches seem to hold a new one.
    /// `least_of_all` gives the least of those threads' values that are not NaN.
    #[inline(always)]
    pub fn share_extremes(
        &mut self,
        statistics: Statistics,
        least_of_all: impl Fn(R::Scalar) -> R::Scalar,
    ) {
        if statistics.has_any(Statistics::LEAST) {
            self.least.bound_by(least_of_all(self.least.value));
        }
        if statistics.has_any(Statistics::GREATEST) {
            self.greatest.bound_by(least_of_all(self.greatest.value));
        }
    }

    /// Carries the run's sum into `f64`.
    #[inline(always)]
    pub fn end_run(&mut self, statistics: Statistics) {
        if statistics.has_any(Statistics::SUM) {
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

    /// The summary, after the last run and its rows have ended. `locate` gives a place's indices.
    #[inline(always)]
    pub fn summary(&self, locate: impl Fn(u32) -> (u64, u64) + Copy) -> Summary {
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
        let counts = (0..R::LANES).map(|lane| u64::from(self.count.lanes()[lane].to_u32()));
        Summary {
            count: counts.sum(),
            least: self.least.placed(locate),
            greatest: self.greatest.placed(locate),
            ..(1..Doubles::<R>::LANES)
                .map(lane)
                .fold(lane(0), Merge::merge)
        }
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
fn moments<V: Vector>(values: V, kept: Option<V::Mask>) -> Moments<Doubles<V>> {
    let ones = or_else(kept, V::constant(1.0), 0.0).widen();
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
    /// Infinite for none.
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
    fn add<V: Vector<Scalar = T>>(
        &mut self,
        values: V,
        kept: Option<V::Mask>,
        places: impl Fn() -> V,
    ) {
        // Few batches can hold the least, so most cost one comparison a value.
        let could_win = !V::splat(self.value).less(values);
        if !V::any(match kept {
            Some(kept) => kept & could_win,
            None => could_win,
        }) {
            return;
        }
        let values = or_else(kept, values, f64::INFINITY);
        // Only numbers pass out of these branches. The compiler would pack masks into words.
        let is_number = values.equals(values);
        let (value, places) = if V::any(!is_number) {
            core::hint::cold_path();
            (
                T::from_f64(f64::NAN),
                or_else(Some(!is_number), places(), f64::INFINITY),
            )
        } else {
            let value = values.min_lane();
            let places = or_else(kept, places(), f64::INFINITY);
            (
                value,
                or_else(Some(values.equals(V::splat(value))), places, f64::INFINITY),
            )
        };
        let place = places.min_lane();
        if displaces(value, self.value, place < self.place) {
            *self = Self { value, place };
        }
    }

    #[inline(always)]
    fn bound_by(&mut self, value: T) {
        if value < self.value {
            *self = Self {
                value,
                ..Self::none()
            };
        }
    }

    #[inline(always)]
    fn placed(self, locate: impl Fn(u32) -> (u64, u64)) -> Least {
        if self.place == Self::none().place {
            return Least::NONE;
        }
        let (i, j) = locate(self.place.to_u32());
        Least {
            value: self.value.widen(),
            i,
            j,
        }
    }
}
