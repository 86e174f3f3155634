//! Runs side by side, each accumulator in an array, so that the compiler makes vectors of them.

use std::hint::select_unpredictable;
use std::mem::MaybeUninit;

use bytemuck::Zeroable;
use tuplewise_gpu::jobs::columns::{Best, Cell, Run, Tiling, Variant, Wanted};

use super::mask::present;
use crate::runtime::simd::InstructionSet;

pub(crate) const LANES: usize = Tiling::MOST_LANES as usize;
/// The steps that are added for each load and store of an accumulator. No more than the ways of a
/// cache, as rows that are a power of two apart all share one set.
pub(crate) const STEPS_IN_A_BATCH: usize = 8;

/// They share a loop, and its test for NaN, as every mean of `f64` values needs them.
const BOTH_EXTREMES: Wanted = Wanted::LEAST.and(Wanted::GREATEST);

pub(super) type Batch<'a, T> = [&'a [T; LANES]; STEPS_IN_A_BATCH];

/// Room for a copy of a batch.
#[repr(align(64))]
struct Steps<T>([[MaybeUninit<T>; LANES]; STEPS_IN_A_BATCH]);

#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct Strip<T: Cell> {
    sum: [[T::Word; LANES]; 2],
    spread: [[T::Word; LANES]; 4],
    /// Of the least, and of the greatest.
    values: [[T::Value; LANES]; 2],
    steps: [[u32; LANES]; 2],
    counts: [u32; LANES],
    /// Each run's first cell that was present, if the variant skips any.
    firsts: [T; LANES],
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
        self.store(Wanted::SUM, lane, run);
        self.store(Wanted::SPREAD, lane, run);
        self.store(Wanted::LEAST, lane, run);
        self.store(Wanted::GREATEST, lane, run);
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
            self.add_scaled(instruction_set, variant, batch, first_step, mask);
        } else if variant.has(Wanted::COUNT) {
            self.add_present(instruction_set, variant, batch, first_step, mask);
        } else {
            self.add_all(instruction_set, variant, batch, first_step);
        }
    }

    #[inline(never)]
    fn add_scaled(
        &mut self,
        instruction_set: InstructionSet,
        variant: Variant,
        batch: &Batch<T>,
        first_step: u32,
        mask: Option<&[u32; LANES]>,
    ) {
        let scaled = batch.map(|cells| cells.map(|cell| variant.scaled(cell)));
        self.add_present(
            instruction_set,
            variant,
            &scaled.each_ref(),
            first_step,
            mask,
        );
    }

    /// Adds copies of the batch in which the missing cells change nothing: zero for sums, and for all
    /// else the run's first value.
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
                let mut copy = Steps([[MaybeUninit::uninit(); LANES]; STEPS_IN_A_BATCH]);
                if variant.has(Wanted::SUM) {
                    let zero = bytemuck::pod_read_unaligned(
                        &variant.bias().to_le_bytes()[..size_of::<T>()],
                    );
                    strip.add_to_sums(variant, &copy.filled(batch, &present, |_| zero));
                }
                let compares = variant.has(Wanted::LEAST) || variant.has(Wanted::GREATEST);
                if compares || (T::IS_FLOAT && variant.has(Wanted::SPREAD)) {
                    let repeated = copy.filled(batch, &present, |lane| strip.firsts[lane]);
                    strip.add_to_others(variant, &repeated, first_step);
                }
            },
        );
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
            move |strip| {
                strip.add_to_sums(variant, batch);
                strip.add_to_others(variant, batch, first_step);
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
            first_values |= select_unpredictable(self.counts[lane] == 0, present[lane], 0);
        }
        if first_values != 0 {
            self.start_runs(variant, batch, first_step, *present);
        }
        for lane in 0..LANES {
            self.counts[lane] = self.counts[lane].wrapping_add((present[lane] as u8).count_ones());
        }
    }

    #[inline(never)]
    fn start_runs(
        &mut self,
        variant: Variant,
        batch: &Batch<T>,
        first_step: u32,
        present: [u32; LANES],
    ) {
        for lane in 0..LANES {
            if self.counts[lane] == 0 && present[lane] != 0 {
                let step = present[lane].trailing_zeros();
                self.firsts[lane] = batch[step as usize][lane];
                let first = self.firsts[lane].value(variant.bias());
                let mut run = Run::new(first, first_step + step);
                // The copies of it in missing cells then only tie with the extremes.
                (run.least.value, run.greatest.value) = (first, first);
                self.set(lane, run);
            }
        }
    }

    /// The statistics that a zero does not change. Each is added in turn, as a loop for every set of them
    /// would be too many.
    #[inline(always)]
    fn add_to_sums(&mut self, variant: Variant, batch: &Batch<T>) {
        let source = (batch, variant.bias(), 0);
        if variant.has(Wanted::SUM) {
            self.add_to::<true>(Wanted::SUM, source);
        }
        if !T::IS_FLOAT && variant.has(Wanted::SPREAD) {
            self.add_to::<true>(Wanted::SPREAD, source);
        }
    }

    /// The statistics that another copy of a run's first value does not change.
    #[inline(always)]
    fn add_to_others(&mut self, variant: Variant, batch: &Batch<T>, first_step: u32) {
        let source = (batch, variant.bias(), first_step);
        if T::IS_FLOAT && variant.has(Wanted::SPREAD) {
            self.add_to::<true>(Wanted::SPREAD, source);
        }
        let has_rows = variant.has(Wanted::LEAST_AND_ROW) || variant.has(Wanted::GREATEST_AND_ROW);
        if variant.has(BOTH_EXTREMES) && !has_rows {
            return self.add_to::<false>(BOTH_EXTREMES, source);
        }
        if variant.has(Wanted::LEAST_AND_ROW) {
            self.add_to::<true>(Wanted::LEAST, source);
        } else if variant.has(Wanted::LEAST) {
            self.add_to::<false>(Wanted::LEAST, source);
        }
        if variant.has(Wanted::GREATEST_AND_ROW) {
            self.add_to::<true>(Wanted::GREATEST, source);
        } else if variant.has(Wanted::GREATEST) {
            self.add_to::<false>(Wanted::GREATEST, source);
        }
    }

    #[inline(always)]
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
                        true,
                    );
                }
            }
            if STEP_BY_STEP {
                self.store(statistic, lane, run);
            }
            if !STEP_BY_STEP && statistic != Wanted::GREATEST {
                run.add_without_steps(Wanted::LEAST, &values);
                self.values[0][lane] = run.least.value;
            }
            if !STEP_BY_STEP && statistic != Wanted::LEAST {
                run.add_without_steps(Wanted::GREATEST, &values);
                self.values[1][lane] = run.greatest.value;
            }
        }
    }

    /// Sets one statistic of a run. In vectors the compiler would also load and store those that stay.
    #[inline(always)]
    fn store(&mut self, statistic: Wanted, lane: usize, run: Run<T>) {
        let ([low, high], [a, b, c, d]) = (&mut self.sum, &mut self.spread);
        match statistic {
            Wanted::SUM => [low[lane], high[lane]] = run.sum,
            Wanted::SPREAD => [a[lane], b[lane], c[lane], d[lane]] = run.spread,
            Wanted::LEAST => {
                (self.values[0][lane], self.steps[0][lane]) = (run.least.value, run.least.step)
            }
            _ => {
                (self.values[1][lane], self.steps[1][lane]) =
                    (run.greatest.value, run.greatest.step)
            }
        }
    }
}

impl<T: Cell> Steps<T> {
    /// A copy of a batch, with each lane's `fill` in its missing cells.
    #[inline(always)]
    #[allow(
        clippy::needless_range_loop,
        reason = "a lane is an index of every array"
    )]
    fn filled<'a>(
        &'a mut self,
        batch: &Batch<'a, T>,
        present: &[u32; LANES],
        fill: impl Fn(usize) -> T,
    ) -> Batch<'a, T> {
        // Bits that are wider than the cells would leave vectors of cells mostly empty.
        let mut narrow = [0; LANES];
        for lane in 0..LANES {
            narrow[lane] = present[lane] as u8;
        }
        for lane in 0..LANES {
            for step in 0..STEPS_IN_A_BATCH {
                let is_present = match size_of::<T>() {
                    1 | 2 => narrow[lane] & 1 << step != 0,
                    _ => present[lane] & 1 << step != 0,
                };
                self.0[step][lane].write(select_unpredictable(
                    is_present,
                    batch[step][lane],
                    fill(lane),
                ));
            }
        }
        let mut copy = *batch;
        for step in 0..STEPS_IN_A_BATCH {
            // SAFETY: every cell was just written.
            copy[step] = unsafe { &*self.0[step].as_ptr().cast() };
        }
        copy
    }
}
