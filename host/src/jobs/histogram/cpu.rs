//! Counts pairs on the CPU, where each thread has bins of its own.

use std::ops::Range;

use tuplewise_gpu::jobs::histogram::{CountPairs, Counter};
use tuplewise_gpu::math::vector::{Four, Vector};
use tuplewise_gpu::schedule::traversal::Variant;

use crate::primitives::traversal::cpu::{Thread, each_task, packets};
use crate::runtime::cpu::Cpu;
use crate::runtime::simd::{Simd, Vectorised};

/// One thread's share of a histogram. `weights` is empty if the job has none.
pub(crate) struct Tallies {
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

/// Counts these rows' pairs, on a thread for each of the `tallies`.
///
/// # Safety
/// As for [`CountPairs::sweep`].
pub(crate) unsafe fn count<T: Simd>(
    cpu: &Cpu,
    variant: Variant,
    job: CountPairs<T>,
    rows: Range<u32>,
    tallies: &mut [Tallies],
) {
    struct Task<'a, T>(Variant, CountPairs<T>, Range<u32>, u32, &'a mut Tallies);

    impl<T: Simd> Vectorised<T> for Task<'_, T> {
        type Output = ();

        #[inline(always)]
        fn run<R: Vector<Scalar = T, Register = R>>(self) {
            let Self(variant, job, rows, chunk, tallies) = self;
            for row in packets::<Thread<Four<R>>>(&rows) {
                // SAFETY: the job's arrays suit the variant and have this row, which `count`'s caller guarantees.
                unsafe { job.sweep::<Thread<Four<R>>>(variant, row, chunk, tallies) };
            }
        }
    }

    each_task(
        cpu,
        (rows, job.tasks.chunks),
        tallies,
        |rows, chunk, tallies| {
            T::dispatch(
                cpu.instruction_set,
                Task(variant, job, rows, chunk, tallies),
            )
        },
    );
}
