//! The least value or the greatest, and the first place that has it. NaN beats any number.

use core::hint::select_unpredictable;

use bytemuck::{Pod, Zeroable};

use super::summary::real;
use super::{
    Cell, Entry, Filler, Lanes, Merge, Onto, Output, Places, Reduce, ReduceCells, Stage,
    Statistics, Stretches, Summarise, Values,
};
use crate::math::element::ElementType;
use crate::math::vector::{Scalar, Vector};

#[derive(Clone, Copy)]
pub struct Extreme<const IS_GREATEST: bool>(pub Summarise);

/// A value and its place, as integers of which the greater pair wins.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Ranked {
    /// In the order of the values, or for a least value the reverse. NaN has the highest.
    pub rank: u64,
    /// The place's complement, which is zero for no value.
    pub earliness: u64,
}

// SAFETY: it keeps all its words.
unsafe impl<const IS_GREATEST: bool> Merge for Extreme<IS_GREATEST> {
    type Partial = Ranked;
    type Word = u64;

    #[inline(always)]
    fn merge(&self, earlier: Ranked, later: Ranked) -> Ranked {
        let is_first = (later.rank == earlier.rank) & (later.earliness > earlier.earliness);
        Ranked {
            rank: earlier.rank.max(later.rank),
            earliness: select_unpredictable(
                (later.rank > earlier.rank) | is_first,
                later.earliness,
                earlier.earliness,
            ),
        }
    }
}

impl<const IS_GREATEST: bool> Extreme<IS_GREATEST> {
    const FLIP: u64 = if IS_GREATEST { 0 } else { u64::MAX };
    const SIGN: u64 = 1 << 63;

    /// It takes -0 as 0, as the two tie and back ends may meet either first.
    #[inline(always)]
    pub fn of(float: f64, place: u64) -> Ranked {
        let bits = (float + 0.0).to_bits();
        let rank = bits ^ ((bits as i64 >> 63) as u64 | Self::SIGN) ^ Self::FLIP;
        Ranked {
            rank: select_unpredictable(float.is_nan(), u64::MAX, rank),
            earliness: !place,
        }
    }

    /// It is NaN for no values.
    #[inline(always)]
    pub fn float(partial: Ranked) -> f64 {
        let rank = partial.rank ^ Self::FLIP;
        f64::from_bits(if rank & Self::SIGN == 0 {
            !rank
        } else {
            rank ^ Self::SIGN
        })
    }

    /// The bits of the value, in its own type.
    #[inline(always)]
    fn value(entry: &Entry, partial: Ranked, unit: f64) -> Option<u64> {
        let float = f64::from_bits(real(Self::float(partial), unit));
        (entry.summary.count > 0).then_some(match entry.of.element {
            ElementType::F32 if float.is_nan() => f32::NAN.to_bits().into(),
            ElementType::F32 => (float as f32).to_bits().into(),
            ElementType::F64 => float.to_bits(),
            _ => partial.rank ^ Self::FLIP ^ entry.of.bias(),
        })
    }
}

/// The least value in each lane, and its order, which is infinite for none. A greatest value is negated.
#[derive(Clone, Copy)]
pub struct Leasts<V> {
    values: V,
    order: V,
}

impl<V: Vector> Leasts<V> {
    /// Forgets a value that another thread's beats, so that fewer batches seem to hold a new one.
    /// `least_of_all` gives the least of those threads' values that are not NaN.
    #[inline(always)]
    pub fn share(&mut self, least_of_all: impl Fn(V) -> V) {
        let least = least_of_all(self.values);
        let is_beaten = least.less(self.values);
        self.values = V::select(is_beaten, least, self.values);
        self.order = V::select(is_beaten, V::constant(f64::INFINITY), self.order);
    }
}

impl<const IS_GREATEST: bool> Reduce for Extreme<IS_GREATEST> {
    const STAGES: u32 = Stage::EXACT;

    type Held<L: Lanes> = Leasts<L::Values>;

    #[inline(always)]
    fn start<L: Lanes>(&self) -> Self::Held<L> {
        Leasts {
            values: Vector::constant(f64::INFINITY),
            order: Vector::constant(f64::INFINITY),
        }
    }

    #[inline(always)]
    fn add<const STAGE: u32, L: Lanes, V: Onto<L>>(
        &self,
        held: &mut Self::Held<L>,
        batch: Values<V, impl Places<V>>,
    ) {
        let values = match IS_GREATEST {
            true => batch.values[0].negated(),
            false => batch.values[0],
        };
        if batch.places.come_in_order() {
            let (values, order) = values.least_by(batch.places, batch.kept);
            // No tie can win. A lane without a place takes this one, even for an infinite value.
            let wins = !held.values.at_most(values) & held.values.equals(held.values);
            held.values = Vector::select(wins, values, held.values);
            held.order = Vector::select(wins, order, held.order.least(order));
            return;
        }
        // Few batches can hold the least, so most cost one comparison a value.
        let could_win = !V::from_lanes(held.values).less(values);
        if !V::any(match batch.kept {
            Some(kept) => kept & could_win,
            None => could_win,
        }) {
            return;
        }
        let (values, order) = values.least_by(batch.places, batch.kept);
        let (is_nan, was_nan) = (!values.equals(values), !held.values.equals(held.values));
        let tie = values.equals(held.values) | (is_nan & was_nan);
        let wins = values.less(held.values) | (is_nan & !was_nan) | (tie & order.less(held.order));
        held.values = Vector::select(wins, values, held.values);
        held.order = Vector::select(wins, order, held.order);
    }

    #[inline(always)]
    fn of_lane<L: Lanes>(
        &self,
        held: &Self::Held<L>,
        lane: usize,
        locate: impl Fn(L::Scalar) -> u64,
    ) -> Ranked {
        let (value, order) = (held.values.lanes()[lane].widen(), held.order.lanes()[lane]);
        if order == L::Scalar::from_f64(f64::INFINITY) {
            return Ranked::zeroed();
        }
        Self::of(if IS_GREATEST { -value } else { value }, locate(order))
    }
}

/// The most extreme value of each run so far, and the first step that had it.
#[derive(Clone, Copy, Zeroable)]
#[repr(C)]
pub struct Bests<V, const N: usize> {
    values: [V; N],
    steps: [u32; N],
}

impl<const IS_GREATEST: bool> ReduceCells for Extreme<IS_GREATEST> {
    type Runs<T: Cell, const N: usize> = Bests<T::Value, N>;

    #[inline(always)]
    fn fillers<T: Cell>(&self) -> u32 {
        if IS_GREATEST {
            Filler::LOW
        } else {
            Filler::HIGH
        }
    }

    #[inline(always)]
    fn start_run<T: Cell, const N: usize>(
        &self,
        runs: &mut Self::Runs<T, N>,
        lane: usize,
        first: (T::Value, u32),
    ) {
        (runs.values[lane], runs.steps[lane]) = first;
    }

    #[inline(always)]
    fn add_cells<T: Cell, const N: usize, const STEPS: usize>(
        &self,
        runs: &mut Self::Runs<T, N>,
        cells: &impl Stretches<T, STEPS>,
    ) {
        let (value, place) = match IS_GREATEST {
            true => (Output::Max, Output::ArgMax),
            false => (Output::Min, Output::ArgMin),
        };
        if const { STEPS > 1 } && !self.0.has(place.needs().without(value.needs())) {
            // Without the step, a value takes fewer instructions.
            return cells.each(
                self.fillers::<T>(),
                #[inline(always)]
                |stretch| {
                    let held = runs.values[stretch.lane];
                    let (mut best, mut has_nan) = (held, false);
                    for step in 0..STEPS {
                        let value = stretch.value_or(step, held);
                        let is_better = if IS_GREATEST {
                            value > best
                        } else {
                            value < best
                        };
                        best = select_unpredictable(is_better, value, best);
                        has_nan |= value.is_nan();
                    }
                    // A float with every bit set is NaN.
                    runs.values[stretch.lane] =
                        select_unpredictable(has_nan, T::value_of(u64::MAX), best);
                },
            );
        }
        cells.each(
            self.fillers::<T>(),
            #[inline(always)]
            |stretch| {
                let (mut best, mut best_step) =
                    (runs.values[stretch.lane], runs.steps[stretch.lane]);
                for step in 0..STEPS {
                    let value = stretch.values[step];
                    let is_no_better = if IS_GREATEST {
                        value <= best
                    } else {
                        value >= best
                    };
                    let stays = is_no_better | !stretch.has(step) | best.is_nan();
                    best = select_unpredictable(stays, best, value);
                    best_step = select_unpredictable(
                        stays,
                        best_step,
                        stretch.first_step.wrapping_add(step as u32),
                    );
                }
                (runs.values[stretch.lane], runs.steps[stretch.lane]) = (best, best_step);
            },
        );
    }

    #[inline(always)]
    fn of_run<T: Cell, const N: usize>(
        &self,
        runs: &Self::Runs<T, N>,
        lane: usize,
        _: u32,
        row_of: impl Fn(u32) -> u64,
    ) -> Ranked {
        let (value, row) = (runs.values[lane], row_of(runs.steps[lane]));
        match T::IS_FLOAT {
            true => Self::of(value.float(), row),
            false => Ranked {
                rank: value.bits() ^ Self::FLIP,
                earliness: !row,
            },
        }
    }
}

impl Entry {
    #[inline(always)]
    pub(super) fn min(&self) -> Option<u64> {
        Extreme::<false>::value(self, self.summary.least, self.units.least)
    }

    #[inline(always)]
    pub(super) fn max(&self) -> Option<u64> {
        Extreme::<true>::value(self, self.summary.greatest, self.units.greatest)
    }

    #[inline(always)]
    pub(super) fn argmin(&self) -> Option<u64> {
        (self.summary.count > 0).then_some(!self.summary.least.earliness)
    }

    #[inline(always)]
    pub(super) fn argmax(&self) -> Option<u64> {
        (self.summary.count > 0).then_some(!self.summary.greatest.earliness)
    }

    /// Whether an extreme shows one of its floats to be NaN.
    #[inline(always)]
    pub fn shows_nan(&self) -> bool {
        self.summary.least.rank == u64::MAX || self.summary.greatest.rank == u64::MAX
    }

    /// A mean of some floats, or an extreme of the same pass that rounding has taken it past.
    #[inline(always)]
    pub(super) fn between_extremes(&self, mut mean: f64) -> f64 {
        if self.of.has(Statistics::LEAST) {
            mean = mean.greater(self.as_bound(self.min()));
        }
        if self.of.has(Statistics::GREATEST) {
            mean = mean.lesser(self.as_bound(self.max()));
        }
        mean
    }

    /// NaN, which bounds nothing, for a term that its type cannot hold, as that says less than the mean.
    #[inline(always)]
    fn as_bound(&self, bits: Option<u64>) -> f64 {
        let bits = bits.unwrap_or_default();
        let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
        let (bound, is_normal) = match self.of.element {
            ElementType::F32 => (single.into(), single.is_normal()),
            _ => (double, double.is_normal()),
        };
        if is_normal || !self.of.are_terms() {
            bound
        } else {
            f64::NAN
        }
    }
}
