//! A few hundred of a column's values, which one lane adds in order.

use core::hint::select_unpredictable;

use bytemuck::Zeroable;

use super::partial::Extreme;
use super::{Cell, Partial, Variant, Wanted};

/// The accumulators of one lane. A value's step is its number in the run.
#[derive(Clone, Copy)]
pub struct Run<T: Cell> {
    pub sum: [T::Word; 2],
    pub spread: [T::Word; 4],
    pub least: Best<T>,
    pub greatest: Best<T>,
}

impl<T: Cell> Run<T> {
    /// Nothing is added yet. Only floats need their `first` value; it will have `first_step`.
    #[inline(always)]
    pub fn new(first: T::Value, first_step: u32) -> Self {
        let best = |value| Best {
            value,
            step: first_step,
        };
        Self {
            sum: Zeroable::zeroed(),
            spread: T::start_spread(first),
            least: best(T::BOUNDS.1),
            greatest: best(T::BOUNDS.0),
        }
    }

    /// Adds a value to the statistics that are `wanted`.
    #[inline(always)]
    pub fn add(&mut self, wanted: impl Fn(Wanted) -> bool, value: T::Value, step: u32) {
        if wanted(Wanted::SUM) {
            T::add_to_sum(&mut self.sum, value);
        }
        if wanted(Wanted::SPREAD) {
            T::add_to_spread(&mut self.spread, value);
        }
        if wanted(Wanted::LEAST) {
            self.least.add(value, step, value >= self.least.value);
        }
        if wanted(Wanted::GREATEST) {
            self.greatest.add(value, step, value <= self.greatest.value);
        }
    }

    /// Adds values to [`Wanted::LEAST`] or [`Wanted::GREATEST`] in fewer instructions, and loses its step.
    #[inline(always)]
    pub fn add_without_steps(&mut self, extreme: Wanted, values: &[T::Value]) {
        let (mut best, mut has_nan) = (values[0], false);
        for &value in values {
            let is_better = match extreme {
                Wanted::LEAST => value < best,
                _ => value > best,
            };
            best = select_unpredictable(is_better, value, best);
            has_nan |= T::is_nan(value);
        }
        // A float with every bit set is NaN.
        let best = select_unpredictable(has_nan, T::value_of(u64::MAX), best);
        let steps = (self.least.step, self.greatest.step);
        self.add(|each| each == extreme, best, 0);
        (self.least.step, self.greatest.step) = steps;
    }

    /// The partial of its `count > 0` values, given the row of each step.
    #[inline(always)]
    pub fn end(self, variant: Variant, count: u32, row_of: impl Fn(u32) -> u64) -> Partial {
        let mut partial = Partial::EMPTY;
        partial.sum = T::end_sum(self.sum);
        if variant.has(Wanted::SPREAD) {
            partial.spread = T::end_spread(self.spread, count);
        }
        if variant.has(Wanted::LEAST) {
            partial.least = self.least.end(u64::MAX, &row_of);
        }
        if variant.has(Wanted::GREATEST) {
            partial.greatest = self.greatest.end(0, &row_of);
        }
        partial
    }
}

/// The most extreme value so far, and the first step that had it. NaN beats any number.
#[derive(Clone, Copy)]
pub struct Best<T: Cell> {
    pub value: T::Value,
    pub step: u32,
}

impl<T: Cell> Best<T> {
    #[inline(always)]
    fn add(&mut self, value: T::Value, step: u32, is_no_better: bool) {
        let stays = is_no_better | T::is_nan(self.value);
        self.value = select_unpredictable(stays, self.value, value);
        self.step = select_unpredictable(stays, self.step, step);
    }

    #[inline(always)]
    fn end(self, flip: u64, row_of: impl Fn(u32) -> u64) -> Extreme {
        Extreme {
            rank: select_unpredictable(T::is_nan(self.value), u64::MAX, T::rank(self.value) ^ flip),
            earliness: !row_of(self.step),
        }
    }
}
