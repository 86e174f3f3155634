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
    /// The values that were present, if the variant has [`Wanted::COUNT`].
    pub count: u32,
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
            count: 0,
        }
    }

    /// Counts values before they are added: `present` has a bit for each step from `first_step`, and
    /// `value_at` takes the number of a bit. The run starts afresh at its first value that is present.
    #[inline(always)]
    pub fn count(&mut self, present: u32, first_step: u32, value_at: impl FnOnce(u32) -> T::Value) {
        if (self.count == 0) & (present != 0) {
            let bit = present.trailing_zeros();
            *self = Self::new(value_at(bit), first_step + bit);
        }
        self.count += present.count_ones();
    }

    /// Adds a value to the statistics that are `wanted`. One that is not present changes no bit.
    #[inline(always)]
    pub fn add(
        &mut self,
        wanted: impl Fn(Wanted) -> bool,
        value: T::Value,
        step: u32,
        is_present: bool,
    ) {
        let value_or = |neutral| select_unpredictable(is_present, value, neutral);
        if wanted(Wanted::SUM) {
            T::add_to_sum(&mut self.sum, value_or(Zeroable::zeroed()));
        }
        if wanted(Wanted::SPREAD) {
            let value = value_or(T::pivot(&self.spread));
            T::add_to_spread(&mut self.spread, value);
        }
        // A float's comparison takes one more condition for nothing, and an integer's is a plain minimum.
        let value_or = |worst| if T::IS_FLOAT { value } else { value_or(worst) };
        let is_skipped = T::IS_FLOAT & !is_present;
        if wanted(Wanted::LEAST) {
            let value = value_or(T::BOUNDS.1);
            self.least
                .add(value, step, (value >= self.least.value) | is_skipped);
        }
        if wanted(Wanted::GREATEST) {
            let value = value_or(T::BOUNDS.0);
            self.greatest
                .add(value, step, (value <= self.greatest.value) | is_skipped);
        }
    }

    /// Does all that the variant does with one cell, given the cell's bit in any mask.
    #[inline(always)]
    pub fn add_cell(&mut self, variant: Variant, cell: T, step: u32, is_valid: bool) {
        let value = variant.scaled(cell).value(variant.bias());
        let is_present = is_valid & !(T::IS_FLOAT & variant.skips(cell));
        if variant.has(Wanted::COUNT) {
            self.count(is_present.into(), step, |_| value);
        }
        self.add(|each| variant.has(each), value, step, is_present);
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
        self.add(|each| each == extreme, best, 0, true);
        (self.least.step, self.greatest.step) = steps;
    }

    /// Its partial after `steps > 0`, given the row of each step.
    #[inline(always)]
    pub fn end(self, variant: Variant, steps: u32, row_of: impl Fn(u32) -> u64) -> Partial {
        let (mut partial, skips) = (Partial::EMPTY, variant.has(Wanted::COUNT));
        if skips && self.count == 0 {
            return partial;
        }
        let count = if skips { self.count } else { steps };
        partial.count = count.into();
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
