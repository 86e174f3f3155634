//! The number of values, for a job that does not know it beforehand.

use super::sum::Sums;
use super::{Entry, Lanes, Merge, Onto, Places, Reduce, Stage, Summarise, Values};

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

impl Entry {
    #[inline(always)]
    pub(super) fn count(&self) -> Option<u64> {
        Some(self.summary.count)
    }
}
