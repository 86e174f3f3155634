//! Runs side by side, each accumulator in an array, so that the compiler makes vectors of them.

use std::array::from_fn;

use bytemuck::Zeroable;
use tuplewise_gpu::columns::{Best, Cell, Run, Tiling, Variant, Wanted};

use crate::cpu::simd::InstructionSet;

pub(super) const LANES: usize = Tiling::MOST_LANES as usize;
/// The steps that are added for each load and store of an accumulator. No more than the ways of a
/// cache, as rows that are a power of two apart all share one set.
pub(super) const STEPS_IN_A_BATCH: usize = 8;

pub(super) type Batch<'a, T> = [&'a [T; LANES]; STEPS_IN_A_BATCH];

#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct Strip<T: Cell> {
    sum: [[T::Word; LANES]; 2],
    spread: [[T::Word; LANES]; 4],
    /// Of the least, and of the greatest.
    values: [[T::Value; LANES]; 2],
    steps: [[u32; LANES]; 2],
}

// SAFETY: its fields are numbers.
unsafe impl<T: Cell> Zeroable for Strip<T> {}

impl<T: Cell> Strip<T> {
    #[inline(always)]
    pub fn get(&self, lane: usize) -> Run<T> {
        let best = |end: usize| Best {
            value: self.values[end][lane],
            step: self.steps[end][lane],
        };
        Run {
            sum: from_fn(|word| self.sum[word][lane]),
            spread: from_fn(|word| self.spread[word][lane]),
            least: best(0),
            greatest: best(1),
        }
    }

    #[inline(always)]
    pub fn set(&mut self, lane: usize, run: Run<T>) {
        for word in 0..run.sum.len() {
            self.sum[word][lane] = run.sum[word];
        }
        for word in 0..run.spread.len() {
            self.spread[word][lane] = run.spread[word];
        }
        (self.values[0][lane], self.steps[0][lane]) = (run.least.value, run.least.step);
        (self.values[1][lane], self.steps[1][lane]) = (run.greatest.value, run.greatest.step);
    }

    /// Adds the batch to each statistic in turn, as a loop for every set of them would be too many.
    pub fn add(
        &mut self,
        instruction_set: InstructionSet,
        variant: Variant,
        batch: &Batch<T>,
        first_step: u32,
    ) {
        instruction_set.vectorise(
            self,
            #[inline(always)]
            move |strip| {
                strip.add_to(Wanted::SUM, variant, batch, first_step);
                strip.add_to(Wanted::SPREAD, variant, batch, first_step);
                strip.add_to(Wanted::LEAST, variant, batch, first_step);
                strip.add_to(Wanted::GREATEST, variant, batch, first_step);
            },
        );
    }

    #[inline(always)]
    fn add_to(&mut self, statistic: Wanted, variant: Variant, batch: &Batch<T>, first_step: u32) {
        if !variant.has(statistic) {
            return;
        }
        let bias = variant.bias();
        for lane in 0..LANES {
            let mut run = self.get(lane);
            for (step, cells) in batch.iter().enumerate() {
                let step = first_step.wrapping_add(step as u32);
                run.add(|each| each == statistic, cells[lane].value(bias), step);
            }
            self.set(lane, run);
        }
    }
}
