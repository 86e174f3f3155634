//! A user's reduction, as the schedules run it.

use core::marker::PhantomData;

use super::lanes::MOST_CHAINS;
use super::{Lanes, Merge, Onto, Places, Reduce, Stage, Values, or_else};
use crate::math::vector::{Scalar, Vector};
use crate::{Reduction, each_below, each_lane};

/// The reduction `Q` of inputs of the type `I`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct OwnReduction<Q, I>(pub Q, PhantomData<I>);

/// What a job gives a user's reduction at once: a term's value, or all of its several.
pub trait Input: Copy + Send + Sync + 'static {
    /// From the bits of each value.
    fn from_words(word: impl Fn(usize) -> u64) -> Self;
}

impl Input for f64 {
    #[inline(always)]
    fn from_words(word: impl Fn(usize) -> u64) -> Self {
        Self::from_bits(word(0))
    }
}

impl<const N: usize> Input for [f64; N] {
    #[inline(always)]
    fn from_words(word: impl Fn(usize) -> u64) -> Self {
        let mut values = [0.0; N];
        each_below!(k < N => { values[k] = f64::from_bits(word(k)) });
        values
    }
}

impl<Q: Reduction, I> OwnReduction<Q, I> {
    pub fn new(reduction: Q) -> Self {
        const {
            assert!(
                size_of::<Q::State>() <= 1024 && align_of::<Q::State>() >= 4,
                "a reduction's state has up to 1,024 bytes, and a field of at least 4"
            )
        };
        Self(reduction, PhantomData)
    }
}

// SAFETY: it keeps all its words.
unsafe impl<Q: Reduction, I: Input> Merge for OwnReduction<Q, I> {
    type Partial = Q::State;
    type Word = u32;

    #[inline(always)]
    fn empty(&self) -> Q::State {
        self.0.identity()
    }

    #[inline(always)]
    fn merge(&self, earlier: Q::State, later: Q::State) -> Q::State {
        self.0.combine(earlier, later)
    }
}

/// A state for each lane that is apart. Lanes that are together share a few chains, each with a state for the run
/// and one for the runs before it.
#[derive(Clone, Copy)]
pub struct States<S: Copy, L: Lanes> {
    run: L::Array<S>,
    earlier: [S; MOST_CHAINS],
}

const fn chains<L: Lanes>() -> usize {
    if L::ARE_APART || L::Values::LANES < MOST_CHAINS {
        L::Values::LANES
    } else {
        MOST_CHAINS
    }
}

impl<Q: Reduction, I: Input + Into<Q::Value>> Reduce for OwnReduction<Q, I> {
    const STAGES: u32 = if Q::EXACT { Stage::EXACT } else { Stage::FAST };

    type Held<L: Lanes> = States<Q::State, L>;

    #[inline(always)]
    fn start<L: Lanes>(&self) -> Self::Held<L> {
        States {
            run: L::array(self.empty()),
            earlier: [self.empty(); MOST_CHAINS],
        }
    }

    #[inline(always)]
    fn add<const STAGE: u32, L: Lanes, V: Onto<L>>(
        &self,
        held: &mut Self::Held<L>,
        batch: Values<V, impl Places<V>>,
    ) {
        let is_kept = or_else(batch.kept, V::constant(1.0), 0.0);
        each_lane!(lane in V => {
            if batch.kept.is_none() || is_kept.lanes()[lane] != Vector::constant(0.0) {
                let input = I::from_words(
                    #[inline(always)]
                    |k| Scalar::to_word(batch.values[k].lanes()[lane].widen()),
                );
                let state = self.0.lift(input.into(), batch.places.indices(lane));
                let run = &mut held.run[lane % chains::<L>()];
                *run = self.merge(*run, state);
            }
        });
    }

    #[inline(always)]
    fn end_run<L: Lanes>(&self, held: &mut Self::Held<L>) {
        if const { !L::ARE_APART } {
            for chain in 0..chains::<L>() {
                held.earlier[chain] = self.merge(held.earlier[chain], held.run[chain]);
                held.run[chain] = self.empty();
            }
        }
    }

    #[inline(always)]
    fn of_lane<L: Lanes>(
        &self,
        held: &Self::Held<L>,
        lane: usize,
        _: impl Fn(L::Scalar) -> u64,
    ) -> Q::State {
        if const { L::ARE_APART } {
            held.run[lane]
        } else {
            held.earlier[lane]
        }
    }

    #[inline(always)]
    fn of_all<L: Lanes>(
        &self,
        held: &Self::Held<L>,
        locate: impl Fn(L::Scalar) -> u64 + Copy,
    ) -> Q::State {
        let chain = |chain| self.of_lane(held, chain, locate);
        (1..chains::<L>()).fold(chain(0), |state, next| self.merge(state, chain(next)))
    }
}
