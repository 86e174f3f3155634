//! Runs side by side, each accumulator in an array, so that the compiler makes vectors of them.

use bytemuck::Zeroable;
use tuplewise_gpu::columns::{Best, Cell, Run, Tiling, Variant, Wanted};

use super::mask::present;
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
    counts: [u32; LANES],
}

// SAFETY: its fields are numbers.
unsafe impl<T: Cell> Zeroable for Strip<T> {}

#[allow(
    clippy::needless_range_loop,
    reason = "a lane is an index of every array"
)]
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
            count: self.counts[lane],
        }
    }

    #[inline(always)]
    pub fn set(&mut self, lane: usize, run: Run<T>) {
        let ([low, high], [a, b, c, d]) = (&mut self.sum, &mut self.spread);
        [low[lane], high[lane]] = run.sum;
        [a[lane], b[lane], c[lane], d[lane]] = run.spread;
        (self.values[0][lane], self.steps[0][lane]) = (run.least.value, run.least.step);
        (self.values[1][lane], self.steps[1][lane]) = (run.greatest.value, run.greatest.step);
        self.counts[lane] = run.count;
    }

    /// Adds a batch, given the runs' words of any mask.
    #[inline(always)]
    pub fn add(
        &mut self,
        instruction_set: InstructionSet,
        variant: Variant,
        batch: &Batch<T>,
        first_step: u32,
        mask: Option<&[u32; LANES]>,
    ) {
        if variant.is_scaled::<T>() {
            let scaled = batch.map(|cells| cells.map(|cell| variant.scaled(cell)));
            self.add_present(
                instruction_set,
                variant,
                &scaled.each_ref(),
                first_step,
                mask,
            );
        } else if variant.has(Wanted::COUNT) {
            self.add_present(instruction_set, variant, batch, first_step, mask);
        } else {
            self.add_all(instruction_set, variant, batch, first_step);
        }
    }

    fn add_all(
        &mut self,
        instruction_set: InstructionSet,
        variant: Variant,
        batch: &Batch<T>,
        first_step: u32,
    ) {
        instruction_set.vectorise(
            self,
            #[inline(always)]
            move |strip| strip.add_to_each(variant, batch, first_step, |_| u32::MAX),
        );
    }

    fn add_present(
        &mut self,
        instruction_set: InstructionSet,
        variant: Variant,
        batch: &Batch<T>,
        first_step: u32,
        mask: Option<&[u32; LANES]>,
    ) {
        instruction_set.vectorise(
            self,
            #[inline(always)]
            move |strip| {
                let present = present(variant, batch, first_step, mask);
                strip.count(variant, batch, first_step, &present);
                strip.add_to_each(variant, batch, first_step, |lane| present[lane]);
            },
        );
    }

    /// [`Run::count`] for each run, in vectors unless one has its first value here.
    #[inline(always)]
    fn count(
        &mut self,
        variant: Variant,
        batch: &Batch<T>,
        first_step: u32,
        present: &[u32; LANES],
    ) {
        let mut first_values = 0;
        for lane in 0..LANES {
            first_values |= if self.counts[lane] == 0 {
                present[lane]
            } else {
                0
            };
        }
        if first_values != 0 {
            return self.count_one_by_one(variant, batch, first_step, *present);
        }
        for lane in 0..LANES {
            self.counts[lane] = self.counts[lane].wrapping_add(present[lane].count_ones());
        }
    }

    #[inline(never)]
    fn count_one_by_one(
        &mut self,
        variant: Variant,
        batch: &Batch<T>,
        first_step: u32,
        present: [u32; LANES],
    ) {
        for lane in 0..LANES {
            let mut run = self.get(lane);
            let value_at = |step| batch[step as usize][lane].value(variant.bias());
            run.count(present[lane], first_step, value_at);
            self.set(lane, run);
        }
    }

    /// Adds the batch to each statistic in turn, as a loop for every set of them would be too many.
    /// `present` gives a lane's bit for each step.
    #[inline(always)]
    fn add_to_each(
        &mut self,
        variant: Variant,
        batch: &Batch<T>,
        first_step: u32,
        present: impl Fn(usize) -> u32,
    ) {
        let source = (batch, variant.bias(), first_step);
        if variant.has(Wanted::SUM) {
            self.add_to::<true>(Wanted::SUM, source, &present);
        }
        if variant.has(Wanted::SPREAD) {
            self.add_to::<true>(Wanted::SPREAD, source, &present);
        }
        if variant.has(Wanted::LEAST_AND_ROW) {
            self.add_to::<true>(Wanted::LEAST, source, &present);
        } else if variant.has(Wanted::LEAST) {
            self.add_to::<false>(Wanted::LEAST, source, &present);
        }
        if variant.has(Wanted::GREATEST_AND_ROW) {
            self.add_to::<true>(Wanted::GREATEST, source, &present);
        } else if variant.has(Wanted::GREATEST) {
            self.add_to::<false>(Wanted::GREATEST, source, &present);
        }
    }

    #[inline(always)]
    fn add_to<const STEP_BY_STEP: bool>(
        &mut self,
        statistic: Wanted,
        (batch, bias, first_step): (&Batch<T>, u64, u32),
        present: &impl Fn(usize) -> u32,
    ) {
        for lane in 0..LANES {
            let (mut run, present) = (self.get(lane), present(lane));
            let mut values = [T::value_of(0); STEPS_IN_A_BATCH];
            for step in 0..STEPS_IN_A_BATCH {
                values[step] = batch[step][lane].value(bias);
                if STEP_BY_STEP {
                    run.add(
                        |each| each == statistic,
                        values[step],
                        first_step.wrapping_add(step as u32),
                        present & 1 << step != 0,
                    );
                }
            }
            if !STEP_BY_STEP {
                run.add_without_steps(statistic, &values, present);
            }
            self.set(lane, run);
        }
    }
}
