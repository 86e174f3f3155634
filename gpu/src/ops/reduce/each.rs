//! One reduction of each of several values.

use super::{Lanes, Merge, Onto, Places, Reduce, Summarise, Values};
use crate::each_below;

/// A partial for each of `count` values, which registers hold, so there are at most `MOST`. A job with more
/// makes several passes. If it `IS_FULL`, there are always `MOST`, and no loop tests the count.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Each<X, const MOST: usize, const IS_FULL: bool = false> {
    pub reduction: X,
    pub count: u32,
}

impl<X, const MOST: usize, const IS_FULL: bool> Each<X, MOST, IS_FULL> {
    #[inline(always)]
    fn count(&self) -> u32 {
        if IS_FULL {
            MOST as u32
        } else {
            self.count.min(MOST as u32)
        }
    }

    /// Unrolled, as a GPU keeps an array in registers only if every index is a constant.
    #[inline(always)]
    fn for_each(&self, mut visit: impl FnMut(usize)) {
        each_below!(k < MOST => {
            if (k as u32) < self.count() {
                visit(k)
            }
        });
    }

    /// `[first(); MOST]`. The compiler fills an array by a loop, which would keep it in memory.
    #[inline(always)]
    fn filled<S: Copy>(first: impl Fn() -> S) -> [S; MOST] {
        let mut all = [first(); MOST];
        each_below!(k < MOST => { all[k] = first() });
        all
    }
}

// SAFETY: the words of each value's partial follow those of the one before, for at most `MOST` values.
unsafe impl<X: Merge, const MOST: usize, const IS_FULL: bool> Merge for Each<X, MOST, IS_FULL> {
    type Partial = [X::Partial; MOST];
    type Word = X::Word;

    #[inline(always)]
    fn empty(&self) -> Self::Partial {
        Self::filled(
            #[inline(always)]
            || self.reduction.empty(),
        )
    }

    #[inline(always)]
    fn merge(&self, mut earlier: Self::Partial, later: Self::Partial) -> Self::Partial {
        self.for_each(
            #[inline(always)]
            |k| earlier[k] = self.reduction.merge(earlier[k], later[k]),
        );
        earlier
    }

    #[inline(always)]
    fn words(&self) -> u32 {
        self.count() * self.reduction.words()
    }

    #[inline(always)]
    fn map_words(
        &self,
        partials: Self::Partial,
        mut map: impl FnMut(u32, X::Word) -> X::Word,
    ) -> Self::Partial {
        let (mut mapped, words) = (self.empty(), self.reduction.words());
        self.for_each(
            #[inline(always)]
            |k| {
                mapped[k] = self.reduction.map_words(
                    partials[k],
                    #[inline(always)]
                    |number, word| map(k as u32 * words + number, word),
                )
            },
        );
        mapped
    }
}

impl<X: Reduce, const MOST: usize, const IS_FULL: bool> Reduce for Each<X, MOST, IS_FULL> {
    const STAGES: u32 = X::STAGES;

    type Held<L: Lanes> = [X::Held<L>; MOST];

    #[inline(always)]
    fn fixed_to(self, summarise: Summarise) -> Self {
        Self {
            reduction: self.reduction.fixed_to(summarise),
            ..self
        }
    }

    #[inline(always)]
    fn takes(&self, stage: u32) -> bool {
        self.reduction.takes(stage)
    }

    #[inline(always)]
    fn start<L: Lanes>(&self) -> Self::Held<L> {
        Self::filled(
            #[inline(always)]
            || self.reduction.start(),
        )
    }

    #[inline(always)]
    fn add<const STAGE: u32, L: Lanes, V: Onto<L>>(
        &self,
        held: &mut Self::Held<L>,
        batch: Values<V, impl Places<V>>,
    ) {
        self.for_each(
            #[inline(always)]
            |k| {
                let values = batch.values.get(k..).unwrap_or_default();
                (self.reduction).add::<STAGE, L, V>(&mut held[k], Values { values, ..batch })
            },
        );
    }

    #[inline(always)]
    fn end_run<L: Lanes>(&self, held: &mut Self::Held<L>) {
        self.for_each(
            #[inline(always)]
            |k| self.reduction.end_run(&mut held[k]),
        );
    }

    #[inline(always)]
    fn end_rows<L: Lanes>(&self, held: &mut Self::Held<L>) {
        self.for_each(
            #[inline(always)]
            |k| self.reduction.end_rows(&mut held[k]),
        );
    }

    #[inline(always)]
    fn of_lane<L: Lanes>(
        &self,
        held: &Self::Held<L>,
        lane: usize,
        locate: impl Fn(L::Scalar) -> u64 + Copy,
    ) -> Self::Partial {
        let mut partials = self.empty();
        self.for_each(
            #[inline(always)]
            |k| partials[k] = self.reduction.of_lane(&held[k], lane, locate),
        );
        partials
    }
}
