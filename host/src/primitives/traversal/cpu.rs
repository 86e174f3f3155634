//! The CPU's side of the [traversal](tuplewise_gpu::schedule::traversal). A packet is one thread's vector
//! registers, and threads take tasks as they are free.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytemuck::Pod;
use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::math::vector::{Four, Scalar, Vector};
use tuplewise_gpu::ops::reduce::Merge;
use tuplewise_gpu::schedule::traversal::{
    Arrange, Memory, OneColumn, Packet, Recorder, Records, Share, Variant,
};

use crate::runtime::cpu::{Cpu, in_parallel};
use crate::runtime::simd::{InstructionSet, Simd, Vectorised};
use crate::runtime::{interrupt, parallel};

/// Several of the widest packets, so that a pruned task outlasts the handing out.
pub(crate) const ROWS_IN_A_TASK: u32 = 256;

/// A thread whose rows are the lanes of `V`.
#[derive(Clone, Copy)]
pub(crate) struct Thread<V>(PhantomData<V>);

impl<V: Copy> Memory for Thread<V> {
    #[inline(always)]
    unsafe fn load<E: Pod>(at: Global<E>) -> E {
        // SAFETY: `at` is the address of an `E` in the host's memory, which the caller guarantees.
        unsafe { Self::read(at) }
    }

    #[inline(always)]
    unsafe fn store<E: Pod>(at: Global<E>, value: E) {
        // SAFETY: `at` has room for an `E` that no other thread touches, which the caller guarantees.
        unsafe {
            std::ptr::with_exposed_provenance_mut::<E>(at.address() as usize).write_unaligned(value)
        }
    }

    #[inline(always)]
    unsafe fn read<E: Pod, W: Pod>(at: Global<E>) -> W {
        // SAFETY: a `W` can be read at `at`, which the caller guarantees.
        unsafe { std::ptr::with_exposed_provenance::<W>(at.address() as usize).read_unaligned() }
    }

    #[inline(always)]
    unsafe fn raise(at: Global<f64>, value: f64) {
        // SAFETY: an aligned word is there, which only atomics touch, as the caller guarantees.
        let word = unsafe {
            AtomicU64::from_ptr(std::ptr::with_exposed_provenance_mut(at.address() as usize))
        };
        if word.load(Relaxed) < value.to_bits() {
            word.fetch_max(value.to_bits(), Relaxed);
        }
    }
}

// SAFETY: there is one thread, whose lanes are a power of two up to 64, and only the bits of `kept` are visited.
unsafe impl<V: Vector> Packet for Thread<V> {
    type Rows = V;
    type Plain = OneColumn;

    const THREADS: u32 = 1;
    const TAKES_SYSTEMS: bool = true;

    #[inline(always)]
    fn thread() -> u32 {
        0
    }

    #[inline(always)]
    unsafe fn any(vote: bool) -> bool {
        vote
    }

    #[inline(always)]
    unsafe fn votes(votes: <V::Register as Vector>::Mask) -> u32 {
        V::Register::bits(votes) as u32
    }

    #[inline(always)]
    unsafe fn least(values: V) -> V::Scalar {
        values.min_lane()
    }

    #[inline(always)]
    unsafe fn of_next<T: Scalar>(value: T) -> T {
        value
    }

    #[inline(always)]
    fn each_kept(kept: V::Mask, mut visit: impl FnMut(usize)) {
        let mut bits = V::bits(kept);
        while bits != 0 {
            visit(bits.trailing_zeros() as usize % V::LANES);
            bits &= bits - 1;
        }
    }

    #[inline(always)]
    fn between_leaves() {
        interrupt::check();
    }
}

/// The first row of each of a task's packets.
#[inline(always)]
pub(crate) fn packets<P: Packet>(rows: &Range<u32>) -> impl Iterator<Item = u32> + use<P> {
    rows.clone().step_by(P::ROWS as usize)
}

/// Gives `work` the rows and the chunk of each task, and a state that no other thread has.
pub(crate) fn each_task<S: Send, R: Send>(
    cpu: &Cpu,
    (rows, chunks): (Range<u32>, u32),
    states: &mut [S],
    work: impl Fn(Range<u32>, u32, &mut S) -> R + Sync,
) -> Vec<R> {
    let tasks = u64::from((rows.end - rows.start).div_ceil(ROWS_IN_A_TASK)) * u64::from(chunks);
    let workers = states.len().min(tasks as usize);
    let results = in_parallel(cpu, 0..tasks, &mut states[..workers], |task, state| {
        let first = rows.start + (task / u64::from(chunks)) as u32 * ROWS_IN_A_TASK;
        work(
            first..rows.end.min(first + ROWS_IN_A_TASK),
            (task % u64::from(chunks)) as u32,
            state,
        )
    });
    results.collect()
}

/// Calls `run` with each number below `items`, on as many threads as they repay.
pub(crate) fn for_each_item(cpu: &Cpu, items: u32, run: impl Fn(u32) + Sync) {
    const ITEMS_FOR_A_THREAD: usize = 2048;
    let of_piece = |piece: usize| {
        ((piece * ITEMS_FOR_A_THREAD) as u32..items)
            .take(ITEMS_FOR_A_THREAD)
            .for_each(&run)
    };
    match (items as usize).div_ceil(ITEMS_FOR_A_THREAD) {
        0 | 1 => of_piece(0),
        pieces => cpu.install(|| parallel::for_each_below(pieces, &of_piece)),
    }
}

/// # Safety
/// As for [`Arrange::run`].
pub(crate) unsafe fn arrange<T: Simd>(cpu: &Cpu, variant: Variant, arrange: &Arrange<T>) {
    for (stage, items) in arrange.stages() {
        // SAFETY: the caller guarantees the arrays' sizes, and the stages come in order.
        for_each_item(cpu, items, |item| unsafe {
            arrange.run::<Thread<T>>(variant, stage, item)
        });
    }
}

/// The part of a job that is compiled for each recorder.
pub(crate) type RecordPart<'a, T, P> = dyn Fn(Part<T>) -> P + Sync + 'a;

/// A task of a band's first pass, or the same rows in its second.
pub(crate) struct Part<'a, T> {
    pub instruction_set: InstructionSet,
    /// Which of the job's own passes this is.
    pub pass: u32,
    variant: Variant,
    records: &'a Records<T>,
    rows: Range<u32>,
    /// `None` in the band's second pass.
    chunk: Option<u32>,
}

impl<T: Simd> Part<'_, T> {
    /// The rows' share of the total, if this is the second pass.
    pub fn record<X: Recorder<T>>(self, recorder: X) -> Share<T, X> {
        let totals = recorder.totals(self.variant);
        if let Some(chunk) = self.chunk {
            T::dispatch(
                self.instruction_set,
                Sweep {
                    part: self,
                    chunk,
                    recorder,
                },
            );
            return totals.empty();
        }
        // SAFETY: `record` has done the first pass, and its caller guarantees that the records suit this recorder.
        let share = |row| unsafe {
            self.records
                .gather::<Thread<T>, X>(self.variant, &recorder, row)
        };
        self.rows
            .clone()
            .fold(totals.empty(), |total, row| totals.merge(total, share(row)))
    }
}

struct Sweep<'a, T, X> {
    part: Part<'a, T>,
    chunk: u32,
    recorder: X,
}

impl<T: Simd, X: Recorder<T>> Vectorised<T> for Sweep<'_, T, X> {
    type Output = ();

    #[inline(always)]
    fn run<R: Vector<Scalar = T, Register = R>>(self) {
        if const { X::IS_HEAVY } {
            self.in_packets::<Thread<R>>()
        } else {
            self.in_packets::<Thread<Four<R>>>()
        }
    }
}

impl<T: Simd, X: Recorder<T>> Sweep<'_, T, X> {
    #[inline(always)]
    fn in_packets<P: Packet<Rows: Vector<Scalar = T>>>(self) {
        // A copy, which the compiler knows that no store changes.
        let records = *self.part.records;
        let row_task = records.row_task(self.part.rows, self.chunk);
        for row in packets::<P>(&row_task.rows) {
            // SAFETY: the records suit this recorder, which the caller of `record` guarantees, and the task is
            // the band's.
            unsafe { records.sweep::<P>(self.part.variant, &self.recorder, row, &row_task) };
        }
    }
}

/// Does the first pass of a band and, if it `gathers`, the second, which gives each group's share of the total.
///
/// # Safety
/// As for [`Records::sweep`], with the recorder that `run` uses.
pub(crate) unsafe fn record<T: Simd, P: Send>(
    cpu: &Cpu,
    (variant, pass, gathers): (Variant, u32, bool),
    records: &Records<T>,
    run: &RecordPart<T, P>,
) -> Vec<P> {
    let (instruction_set, states) = (cpu.instruction_set, &mut vec![(); cpu.threads()]);
    let run = |rows, chunk| {
        run(Part {
            instruction_set,
            pass,
            variant,
            records,
            rows,
            chunk,
        })
    };
    let rows = 0..records.band.rows;
    each_task(
        cpu,
        (rows.clone(), records.tasks.chunks),
        states,
        |rows, chunk, ()| _ = run(rows, Some(chunk)),
    );
    if !gathers {
        return Vec::new();
    }
    each_task(cpu, (rows, 1), states, |rows, _, ()| run(rows, None))
}
