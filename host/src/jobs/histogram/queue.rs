//! The CPU's counter. It queues the keys of the pairs that are in a bin, and finds the cells of many at once.
//!
//! So no lane is spent on a pair that is out of range, and no branch on which those are. Each loop's loads also need no
//! address that an earlier pair has yet to work out, which some processors would wait for.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tuplewise_gpu::jobs::histogram::binning::last_bits;
use tuplewise_gpu::jobs::histogram::shape::{MOST_AXES, Shape};
use tuplewise_gpu::jobs::histogram::{CountPairs, Counter, Entry, Kept, words_in_a_total};
use tuplewise_gpu::math::vector::{MOST_LANES, Scalar, Vector};

use crate::primitives::traversal::cpu::Thread;
use crate::runtime::simd::{InstructionSet, Simd, Vectorised};

/// The pairs from which a queue is emptied, and those that it has room for.
const FULL: usize = 448;
const ROOM: usize = FULL + MOST_LANES;
/// The cells that are loaded before any of them is added to.
const AHEAD: usize = 8;

/// The [words](words_in_a_total) that one thread adds to.
#[derive(Clone, Copy)]
pub(super) struct Words<'a> {
    pub words: &'a [AtomicU64],
    /// Whether other threads add to them too.
    pub is_shared: bool,
}

impl Words<'_> {
    /// Gives the carry.
    #[inline(always)]
    fn add_to(self, word: usize, value: u64) -> bool {
        let word = &self.words[word];
        let held = match self.is_shared {
            true => word.fetch_add(value, Relaxed),
            false => {
                let held = word.load(Relaxed);
                word.store(held.wrapping_add(value), Relaxed);
                held
            }
        };
        held.overflowing_add(value).1
    }

    #[inline(always)]
    fn add(self, cell: u32, pairs: u32, weight: Option<i128>) {
        let first = cell as usize * words_in_a_total(weight.is_some()) as usize;
        self.add_to(first, pairs.into());
        if let Some(weight) = weight {
            let carry = self.add_to(first + 1, weight as u64);
            self.add_to(
                first + 2,
                ((weight >> 64) as u64).wrapping_add(carry.into()),
            );
        }
    }
}

pub(super) struct Queue<'a, T> {
    instruction_set: InstructionSet,
    words: Words<'a>,
    is_weighted: bool,
    length: usize,
    keys: [[T; ROOM]; MOST_AXES],
    groups: [T; ROOM],
    /// The rows', and the columns'.
    weights: [[T; ROOM]; 2],
}

impl<'a, T: Simd> Queue<'a, T> {
    pub fn new(instruction_set: InstructionSet, words: Words<'a>, is_weighted: bool) -> Self {
        let empty = [T::zeroed(); ROOM];
        Self {
            instruction_set,
            words,
            is_weighted,
            length: 0,
            keys: [empty; MOST_AXES],
            groups: empty,
            weights: [empty; 2],
        }
    }

    /// Counts the pairs that are queued.
    ///
    /// # Safety
    /// They are of this job and shape.
    #[inline(never)]
    pub unsafe fn empty(&mut self, job: &CountPairs<T>, shape: Shape) {
        T::dispatch(self.instruction_set, Emptying(self, job, shape));
        self.length = 0;
    }
}

/// Puts the lanes that have a bit at the start of the `list`, and spoils what follows them.
#[inline(always)]
fn append<V: Vector>(list: &mut [V::Scalar], values: V, mut bits: u64) {
    let (list, lanes, mut length) = (&mut list[..V::LANES], V::Register::LANES, 0);
    for register in values.lanes().chunks_exact(lanes) {
        let own = (bits & ((1 << lanes) - 1)) as u32;
        let kept = V::Register::load(register).compressed(own);
        // SAFETY: no more lanes are kept than came before this register, and the list has room for all.
        unsafe { (list.as_mut_ptr().add(length).cast::<V::Register>()).write_unaligned(kept) };
        (length, bits) = (length + own.count_ones() as usize, bits >> lanes);
    }
}

impl<T: Simd> Counter<T> for Queue<'_, T> {
    #[inline(always)]
    unsafe fn add(&mut self, job: &CountPairs<T>, shape: Shape, entry: Entry) {
        (self.words).add(
            job.cell(shape, (entry.group, entry.slots), 0),
            entry.pairs,
            entry.weight,
        );
    }

    #[inline(always)]
    unsafe fn add_kept<V: Vector<Scalar = T>>(
        &mut self,
        job: &CountPairs<T>,
        shape: Shape,
        pairs: Kept<V>,
    ) {
        let (bits, start) = (V::bits(pairs.kept), self.length);
        shape.each_axis(
            #[inline(always)]
            |axis| {
                append(
                    &mut self.keys[axis as usize][start..],
                    pairs.keys.at(axis),
                    bits,
                )
            },
        );
        if shape.is(Shape::KINDS) {
            append(&mut self.groups[start..], pairs.groups, bits);
        }
        if let Some([rows, columns]) = pairs.weights {
            append(&mut self.weights[0][start..], rows, bits);
            append(&mut self.weights[1][start..], columns, bits);
        }
        self.length = start + bits.count_ones() as usize;
        if self.length >= FULL {
            // SAFETY: the counter was made for this job and shape, which the caller guarantees.
            unsafe { self.empty(job, shape) }
        }
    }
}

/// The arguments of [`Queue::empty`].
struct Emptying<'a, 'w, T>(&'a Queue<'w, T>, &'a CountPairs<T>, Shape);

impl<T: Scalar> Vectorised<T> for Emptying<'_, '_, T> {
    type Output = ();

    #[inline(always)]
    fn run<R: Vector<Scalar = T, Register = R>>(self) {
        let Self(queue, job, shape) = self;
        let (mut cells, mut estimates) = ([0; ROOM], [T::zeroed(); ROOM]);
        let (cells, words) = (&mut cells[..queue.length], queue.words);
        if shape.is(Shape::KINDS) {
            (cells.iter_mut().zip(&queue.groups))
                .for_each(|(cell, &group)| *cell = last_bits(group));
        }
        for axis in 0..shape.axes() {
            let (binning, keys) = (job.axes.at(axis), &queue.keys[axis as usize]);
            let registers = (estimates.chunks_exact_mut(R::LANES)).zip(keys.chunks_exact(R::LANES));
            for (estimates, keys) in registers.take(cells.len().div_ceil(R::LANES)) {
                estimates.copy_from_slice(
                    binning
                        .estimates(shape.spacing(axis), R::load(keys))
                        .lanes(),
                );
            }
            for (cell, (&key, &estimate)) in cells.iter_mut().zip(keys.iter().zip(&estimates)) {
                // SAFETY: the job has this axis, which the caller of `empty` guarantees.
                let slot = unsafe { binning.slot::<Thread<T>>((shape, axis), key, estimate) };
                *cell = *cell * binning.bins + slot - 1;
            }
        }

        if queue.is_weighted {
            let weights = queue.weights[0].iter().zip(&queue.weights[1]);
            for (&cell, (&row, &column)) in cells.iter().zip(weights) {
                words.add(cell, 1, Some(job.fixed_point(row, column)));
            }
            return;
        }
        let (batches, rest) = cells.as_chunks::<AHEAD>();
        for &batch in batches {
            batch.into_iter().for_each(|cell| words.add(cell, 1, None));
        }
        rest.iter().for_each(|&cell| words.add(cell, 1, None));
    }
}
