//! Counts pairs on the CPU, where each thread has totals of its own unless those are large.

use std::ops::Range;
use std::sync::atomic::AtomicU64;

use tuplewise_gpu::jobs::histogram::shape::Shape;
use tuplewise_gpu::jobs::histogram::{Binned, CountPairs};
use tuplewise_gpu::math::vector::{Four, Vector};
use tuplewise_gpu::schedule::traversal::Variant;

use super::pass::Pass;
use super::queue::{Queue, Words};
use super::totals::{Tallies, Totals};
use crate::Result;
use crate::base::memory;
use crate::primitives::traversal::cpu::{Thread, each_task, packets};
use crate::runtime::cpu::Cpu;
use crate::runtime::simd::{InstructionSet, Simd, Vectorised};

/// With more, threads seldom meet in a cell, and a copy for each would take much memory.
const MOST_WORDS_OF_A_THREAD: usize = 1 << 21;

/// Some rows by a chunk of columns, for a function to be counted over.
pub(crate) struct Task<'a, T> {
    instruction_set: InstructionSet,
    variant: (Variant, Shape),
    job: CountPairs<T>,
    rows: Range<u32>,
    chunk: u32,
    words: Words<'a>,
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
        // A copy, which the compiler knows that no count changes.
        let (job, (variant, shape)) = (task.job, task.variant);
        let mut queue = Queue::new(task.instruction_set, task.words, variant.pairs.weighted);
        // SAFETY: the job's arrays suit the variant and have these rows, which `count`'s caller guarantees.
        unsafe {
            for row in packets::<Thread<Four<R>>>(&task.rows) {
                job.sweep::<Thread<Four<R>>, F>(
                    task.variant,
                    (row, task.chunk),
                    &function,
                    &mut queue,
                );
            }
            queue.empty(&job, shape)
        }
    }
}

/// Further threads may take the `spare` bytes.
///
/// # Safety
/// The pass is for the CPU, and as [`CountPairs::sweep`] says.
pub(super) unsafe fn count<T: Simd>(cpu: &Cpu, pass: Pass<T>, spare: u64) -> Result<Totals> {
    let (function, is_shared) = (&pass.wanted.function, pass.words > MOST_WORDS_OF_A_THREAD);
    let of_a_thread = function.bytes() + if is_shared { 0 } else { 8 * pass.words as u64 };
    let workers = (cpu.threads() as u64)
        .min(pass.plan.groups() * u64::from(pass.plan.tasks.chunks))
        .min((spare / of_a_thread.max(1)).saturating_add(1))
        .max(1) as usize;
    let copies =
        (0..if is_shared { 1 } else { workers }).map(|_| memory::allocate::<u64>(pass.words));
    let mut copies = copies.collect::<Result<Vec<_>>>()?;
    let all = Vec::from_iter(copies.iter_mut().map(|words| Words {
        // SAFETY: on a 64-bit target the two types have one layout, and the words are borrowed for no other use.
        words: unsafe { &*(std::ptr::from_mut(&mut words[..]) as *const [AtomicU64]) },
        is_shared,
    }));
    let mut states = Vec::from_iter(all.into_iter().cycle().take(workers));

    let (job, variant, shape) = (pass.job, pass.variant, pass.shape);
    (pass.in_steps)(&mut |rows, _| {
        each_task(
            cpu,
            (rows, job.tasks.chunks),
            &mut states,
            |rows, chunk, &mut words| {
                let task = Task {
                    instruction_set: cpu.instruction_set,
                    variant: (variant, shape),
                    job,
                    rows,
                    chunk,
                    words,
                };
                // SAFETY: the job suits the variant and the function, which the caller guarantees.
                unsafe { function.on_cpu(task, cpu.instruction_set, variant.pairs.attributes) }
            },
        );
        Ok(())
    })?;
    let tallies = copies
        .into_iter()
        .map(|words| Tallies::new(words, variant.pairs.weighted));
    Ok(Totals::Host(
        tallies.reduce(Tallies::merge).expect("there is a worker"),
    ))
}
