//! Counts pairs into bins, with integer atomics.

use super::{Binned, CountPairs, Counter};
use crate::arch::constant::loaded;
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::shared::Shared;
use crate::arch::thread::{THREADS_IN_A_BLOCK, block_idx_x, sync_threads, thread_idx_x};
use crate::math::vector::{Scalar, Vector};
use crate::schedule::traversal::kernels::my_part;
use crate::schedule::traversal::warp::Warp;
use crate::schedule::traversal::{Packet, Variant};
use crate::terms::Distance;

/// The kernel for the function `F`. A job that goes by [systems](crate::schedule::traversal::Flags::SYSTEMS) has its own.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Histogram<T, F = Distance, const SYSTEMS: bool = false>(pub Work<T>, pub F);

/// Launched with a block for each task of the rows from `first_row` on, from `first_task` on.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Work<T> {
    pub job: CountPairs<T>,
    /// For each bin its count, and the low and high half of its weight.
    pub totals: Global<[u64; 3]>,
    pub first_row: u32,
    pub first_task: u32,
    /// The words of shared memory, or zero.
    pub shared_words: u32,
}

impl<T> Work<T> {
    /// The words of shared memory that a bin takes: its count, and its weight's four.
    pub fn words_in_a_bin(weighted: bool) -> u32 {
        if weighted { 5 } else { 1 }
    }
}

impl<T: Scalar, F: Binned<T> + 'static, const SYSTEMS: bool> Kernel for Histogram<T, F, SYSTEMS> {
    fn shared_bytes(&self) -> u32 {
        4 * self.0.shared_words
    }

    #[inline(always)]
    unsafe fn run(self) {
        // SAFETY: the caller's guarantees are those of `count`.
        unsafe {
            if const { SYSTEMS } {
                self.count::<Warp<T>>()
            } else {
                self.count::<Warp<T::Widest>>()
            }
        }
    }
}

impl<T: Scalar, F: Binned<T>, const SYSTEMS: bool> Histogram<T, F, SYSTEMS> {
    /// # Safety
    /// As for [`Kernel::run`], with the packet that the tasks were planned for.
    #[inline(always)]
    unsafe fn count<P: Packet<Rows: Vector<Scalar = T>>>(self) {
        let Self(work, function) = self;
        let variant = Variant::loaded_for::<SYSTEMS>(work.job.space.width);
        let (row, chunk) = my_part::<P>(work.first_task + block_idx_x(), work.job.tasks.chunks);
        let mut bins = Bins {
            totals: work.totals,
            is_shared: loaded!(COUNTS_IN_SHARED) != 0,
            words: Work::<T>::words_in_a_bin(variant.pairs.weighted),
        };
        let (words, row) = (Shared::<u32>::at(0), work.first_row + row);
        // SAFETY: the rows are the set's, a warp takes one branch, and the barriers separate the three uses of
        // shared memory.
        unsafe {
            let mut word = thread_idx_x();
            while word < work.shared_words {
                words.skip(word).store(0_u32);
                word += THREADS_IN_A_BLOCK;
            }
            sync_threads();
            if row < work.job.space.rows.count {
                work.job
                    .sweep::<P>(variant, row, chunk, &function, &mut bins);
            }
            sync_threads();
            let mut bin = thread_idx_x();
            while bin * bins.words < work.shared_words {
                let word = |k: u32| words.skip(bin * bins.words + k).load::<u32>();
                let (count, mut weight) = (word(0), None);
                if variant.pairs.weighted {
                    let part = |k: u32| i128::from(word(1 + k)) << (32 * k);
                    weight = Some(part(0) | part(1) | part(2) | part(3));
                }
                if count > 0 {
                    bins.add_to_total(bin, count, weight);
                }
                bin += THREADS_IN_A_BLOCK;
            }
        }
    }
}

/// Whoever overflows a word of a weight adds the carry to the next, so the sum is exact in any order.
struct Bins {
    totals: Global<[u64; 3]>,
    is_shared: bool,
    words: u32,
}

impl Bins {
    /// # Safety
    /// The job has this bin.
    #[inline(always)]
    unsafe fn add_to_total(&self, bin: u32, count: u32, weight: Option<i128>) {
        let total = self.totals.skip(bin.into()).cast::<u64>();
        // SAFETY: the job has this bin, and only atomics touch it.
        unsafe {
            total.atomic_add(count.into());
            if let Some(weight) = weight {
                let low = weight as u64;
                let (_, carry) = total.skip(1).fetch_add(low).overflowing_add(low);
                total
                    .skip(2)
                    .atomic_add(((weight >> 64) as u64).wrapping_add(carry.into()));
            }
        }
    }
}

impl Counter for Bins {
    #[inline(always)]
    unsafe fn add(&mut self, bin: u32, weight: Option<i128>) {
        // SAFETY: the job has this bin, and only atomics touch it between the barriers.
        unsafe {
            if !self.is_shared {
                return self.add_to_total(bin, 1, weight);
            }
            let words = Shared::<u32>::at(0).skip(bin * self.words);
            words.fetch_add(1);
            if let Some(mut weight) = weight {
                crate::unrolled!(WORD in 1 2 3 4 => {
                    let part = weight as u32;
                    weight >>= 32;
                    if part != 0 {
                        weight += i128::from(words.skip(WORD).fetch_add(part).overflowing_add(part).1);
                    }
                });
                let _ = weight;
            }
        }
    }
}
