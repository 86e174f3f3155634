//! The number of values, for a job that does not know it beforehand.

use super::sum::Sums;
use super::{
    Cell, Entry, Lanes, Merge, Onto, Places, Reduce, ReduceCells, Stage, Stretches, Summarise,
    Values,
};

#[derive(Clone, Copy)]
pub struct Count(pub Summarise);

// SAFETY: it keeps all its words.
unsafe impl Merge for Count {
    type Partial = u64;
    type Word = u64;

    #[inline(always)]
    fn merge(&self, earlier: u64, later: u64) -> u64 {
        earlier + later
    }
}

impl Reduce for Count {
    const STAGES: u32 = Stage::COUNT;

    type Held<L: Lanes> = Sums<L>;

    #[inline(always)]
    fn start<L: Lanes>(&self) -> Sums<L> {
        Sums::zero()
    }

    #[inline(always)]
    fn add<const STAGE: u32, L: Lanes, V: Onto<L>>(
        &self,
        held: &mut Sums<L>,
        batch: Values<V, impl Places<V>>,
    ) {
        held.run = V::constant(1.0).added_to(held.run, batch.kept);
    }

    /// Lanes that are together count exactly in one run.
    #[inline(always)]
    fn end_run<L: Lanes>(&self, held: &mut Sums<L>) {
        if L::ARE_APART {
            held.end_run();
        }
    }

    #[inline(always)]
    fn of_lane<L: Lanes>(&self, held: &Sums<L>, lane: usize, _: impl Fn(L::Scalar) -> u64) -> u64 {
        let mut held = *held;
        held.end_run();
        held.of(lane) as u64
    }
}

/// Schedules count a run's cells themselves, to find its first.
impl ReduceCells for Count {
    type Runs<T: Cell, const N: usize> = ();

    #[inline(always)]
    fn fillers<T: Cell>(&self) -> u32 {
        0
    }

    #[inline(always)]
    fn start_run<T: Cell, const N: usize>(
        &self,
        _: &mut Self::Runs<T, N>,
        _: usize,
        _: (T::Value, u32),
    ) {
    }

    #[inline(always)]
    fn add_cells<T: Cell, const N: usize, const STEPS: usize>(
        &self,
        _: &mut Self::Runs<T, N>,
        _: &impl Stretches<T, STEPS>,
    ) {
    }

    #[inline(always)]
    fn of_run<T: Cell, const N: usize>(
        &self,
        _: &Self::Runs<T, N>,
        _: usize,
        count: u32,
        _: impl Fn(u32) -> u64,
    ) -> u64 {
        count.into()
    }
}

impl Entry {
    #[inline(always)]
    pub(super) fn count(&self) -> Option<u64> {
        Some(self.summary.count)
    }
}
