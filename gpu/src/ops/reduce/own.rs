//! A user's reduction, as the schedules run it.

use core::marker::PhantomData;

use super::lanes::MOST_CHAINS;
use super::{
    Cell, Filler, Lanes, Merge, Onto, Places, Reduce, ReduceCells, Stage, Stretches, Values,
    or_else,
};
use crate::math::element::ElementType;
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

/// What a table can hold.
#[diagnostic::on_unimplemented(
    message = "a table cannot hold `{Self}`",
    note = "a cell is an integer of 8 to 64 bits, an `f32`, an `f64` or a `bool`"
)]
pub trait OwnCell: Copy + 'static {
    /// The [`Cell`] that it is read as.
    const READ_AS: ElementType = ElementType::integer(size_of::<Self>(), false);

    fn from_cell(bits: u64) -> Self;
}

macro_rules! own_cells {
    (@each [$($type:ty),*] $items:tt) => { $(impl OwnCell for $type $items)* };
    ($($($type:ty),* $(as $element:ident)?: |$bits:ident| $cell:expr;)*) => {
        $(own_cells!(@each [$($type),*] { $(const READ_AS: ElementType = ElementType::$element;)?
            #[inline(always)]
            fn from_cell($bits: u64) -> Self {
                $cell
            }
        });)*
    };
}

own_cells! {
    u8, i8, u16, i16, u32, i32, u64, i64, usize, isize: |bits| bits as Self;
    bool: |bits| bits != 0;
    f32 as F32: |bits| Self::from_bits(bits as u32);
    f64 as F64: |bits| Self::from_bits(bits);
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
unsafe impl<Q: Reduction, I: Copy + 'static> Merge for OwnReduction<Q, I> {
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

impl<Q: Reduction, I: OwnCell + Into<Q::Value>> ReduceCells for OwnReduction<Q, I> {
    const ONLY: Option<ElementType> = Some(I::READ_AS);

    type Runs<T: Cell, const N: usize> = [Q::State; N];

    #[inline(always)]
    fn fillers<T: Cell>(&self) -> u32 {
        Filler::NONE
    }

    #[inline(always)]
    fn start_run<T: Cell, const N: usize>(
        &self,
        runs: &mut Self::Runs<T, N>,
        lane: usize,
        _: (T::Value, u32),
    ) {
        runs[lane] = self.empty();
    }

    #[inline(always)]
    fn add_cells<T: Cell, const N: usize, const STEPS: usize>(
        &self,
        runs: &mut Self::Runs<T, N>,
        cells: &impl Stretches<T, STEPS>,
    ) {
        cells.each(
            self.fillers::<T>(),
            #[inline(always)]
            |stretch| {
                let mut state = runs[stretch.lane];
                for step in 0..STEPS {
                    if stretch.has(step) {
                        let value = I::from_cell(stretch.values[step].bits()).into();
                        state = self.merge(
                            state,
                            self.0.lift(value, (stretch.rows[step], stretch.column)),
                        );
                    }
                }
                runs[stretch.lane] = state;
            },
        );
    }

    #[inline(always)]
    fn of_run<T: Cell, const N: usize>(
        &self,
        runs: &Self::Runs<T, N>,
        lane: usize,
        _: u32,
        _: impl Fn(u32) -> u64,
    ) -> Q::State {
        runs[lane]
    }
}
