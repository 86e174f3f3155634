//! Runs side by side, each accumulator in an array, so that the compiler makes vectors of them.

use bytemuck::Zeroable;
use tuplewise_gpu::columns::{Best, Cell, Run, Tiling, Variant, Wanted};

use crate::cpu::simd::InstructionSet;

pub(crate) const LANES: usize = Tiling::MOST_LANES as usize;
/// The steps that are added for each load and store of an accumulator. No more than the ways of a
/// cache, as rows that are a power of two apart all share one set.
pub(crate) const STEPS_IN_A_BATCH: usize = 8;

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
        // Spelled out, as `array::from_fn` is inlined too late, and no loop is then vectorised.
        let ([low, high], [a, b, c, d]) = (&self.sum, &self.spread);
        Run {
            sum: [low[lane], high[lane]],
            spread: [a[lane], b[lane], c[lane], d[lane]],
            least: Best {
                value: self.values[0][lane],
                step: self.steps[0][lane],
            },
            greatest: Best {
                value: self.values[1][lane],
                step: self.steps[1][lane],
            },
        }
    }

    #[inline(always)]
    pub fn set(&mut self, lane: usize, run: Run<T>) {
        let ([low, high], [a, b, c, d]) = (&mut self.sum, &mut self.spread);
        [low[lane], high[lane]] = run.sum;
        [a[lane], b[lane], c[lane], d[lane]] = run.spread;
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
                let source = (batch, variant.bias(), first_step);
                if variant.has(Wanted::SUM) {
                    strip.add_to::<true>(Wanted::SUM, source);
                }
                if variant.has(Wanted::SPREAD) {
                    strip.add_to::<true>(Wanted::SPREAD, source);
                }
                if variant.has(Wanted::LEAST_AND_ROW) {
                    strip.add_to::<true>(Wanted::LEAST, source);
                } else if variant.has(Wanted::LEAST) {
                    strip.add_to::<false>(Wanted::LEAST, source);
                }
                if variant.has(Wanted::GREATEST_AND_ROW) {
                    strip.add_to::<true>(Wanted::GREATEST, source);
                } else if variant.has(Wanted::GREATEST) {
                    strip.add_to::<false>(Wanted::GREATEST, source);
                }
            },
        );
    }

    #[inline(always)]
    #[allow(
        clippy::needless_range_loop,
        reason = "a lane is an index of every array"
    )]
    fn add_to<const STEP_BY_STEP: bool>(
        &mut self,
        statistic: Wanted,
        (batch, bias, first_step): (&Batch<T>, u64, u32),
    ) {
        for lane in 0..LANES {
            let mut run = self.get(lane);
            let mut values = [T::value_of(0); STEPS_IN_A_BATCH];
            for step in 0..STEPS_IN_A_BATCH {
                values[step] = batch[step][lane].value(bias);
                if STEP_BY_STEP {
                    run.add(
                        |each| each == statistic,
                        values[step],
                        first_step.wrapping_add(step as u32),
                    );
                }
            }
            if !STEP_BY_STEP {
                run.add_without_steps(statistic, &values);
            }
            self.set(lane, run);
        }
    }
}
