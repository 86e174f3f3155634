//! Counts pairs on the CPU, where each thread has bins of its own.

use std::ops::Range;

use tuplewise_gpu::jobs::histogram::{Binned, CountPairs, Counter};
use tuplewise_gpu::math::vector::{Four, Vector};
use tuplewise_gpu::schedule::traversal::Variant;

use super::run::Quantity;
use crate::primitives::traversal::cpu::{Thread, each_task, packets};
use crate::runtime::cpu::Cpu;
use crate::runtime::simd::{InstructionSet, Simd, Vectorised};

/// One thread's share of a histogram. `weights` is empty if the job has none.
pub(super) struct Tallies {
    pub counts: Vec<u64>,
    pub weights: Vec<i128>,
}

impl Tallies {
    pub fn merge(mut self, other: Self) -> Self {
        self.counts
            .iter_mut()
            .zip(other.counts)
            .for_each(|(count, more)| *count += more);
        self.weights
            .iter_mut()
            .zip(other.weights)
            .for_each(|(weight, more)| *weight += more);
        self
    }
}

impl Counter for Tallies {
    #[inline(always)]
    unsafe fn add(&mut self, bin: u32, weight: Option<i128>) {
        self.counts[bin as usize] += 1;
        if let Some(weight) = weight {
            self.weights[bin as usize] += weight;
        }
    }
}

/// Some rows by a chunk of columns, for a function to be counted over.
pub(crate) struct Task<'a, T> {
    instruction_set: InstructionSet,
    variant: Variant,
    job: CountPairs<T>,
    rows: Range<u32>,
    chunk: u32,
    tallies: &'a mut Tallies,
}

impl<T: Simd> Task<'_, T> {
    /// # Safety
    /// As for [`CountPairs::sweep`].
    pub unsafe fn count(self, function: impl Binned<T>) {
        T::dispatch(self.instruction_set, Counting(self, function))
    }
}

struct Counting<'a, T, F>(Task<'a, T>, F);

impl<T: Simd, F: Binned<T>> Vectorised<T> for Counting<'_, T, F> {
    type Output = ();

    #[inline(always)]
    fn run<R: Vector<Scalar = T, Register = R>>(self) {
        let Self(task, function) = self;
        let (job, variant) = (task.job, task.variant);
        for row in packets::<Thread<Four<R>>>(&task.rows) {
            // SAFETY: the job's arrays suit the variant and have this row, which `count`'s caller guarantees.
            unsafe {
                job.sweep::<Thread<Four<R>>>(variant, row, task.chunk, &function, task.tallies)
            };
        }
    }
}

/// Counts these rows' pairs, on a thread for each of the `tallies`.
///
/// # Safety
/// As for [`CountPairs::sweep`].
pub(super) unsafe fn count<T: Simd>(
    cpu: &Cpu,
    (variant, quantity): (Variant, &Quantity<T>),
    job: CountPairs<T>,
    rows: Range<u32>,
    tallies: &mut [Tallies],
) {
    each_task(
        cpu,
        (rows, job.tasks.chunks),
        tallies,
        |rows, chunk, tallies| {
            let task = Task {
                instruction_set: cpu.instruction_set,
                variant,
                job,
                rows,
                chunk,
                tallies,
            };
            // SAFETY: the job suits the variant and the quantity, which the caller guarantees.
            unsafe { quantity.on_cpu(task, cpu.instruction_set, variant.pairs.attributes) }
        },
    );
}
