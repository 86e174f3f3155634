//! The kernels of the [`rows`](crate::rows) schedule. A warp is a packet, and a block takes four
//! neighbouring ones through one chunk. Columns and nodes are read through the L1 cache, where a warp's
//! threads all want the same ones.

use core::marker::PhantomData;

use bytemuck::Pod;

use super::Kernel;
use crate::arch::constant::load_time_constant;
use crate::arch::global::Global;
use crate::arch::shared::Shared;
use crate::arch::thread::{THREADS_IN_A_BLOCK, block_idx_x, sync_threads, thread_idx_x};
use crate::arch::warp::{WARP_SIZE, ballot, lane_id, shuffle_idx, warp_id};
use crate::block::WARPS_IN_A_BLOCK;
use crate::distances::Formula;
use crate::each_lane;
use crate::formula::Spliced;
use crate::pairs::Summarise;
use crate::reduction::Merging;
use crate::rows::{
    Arrange, CountPairs, Counter, Derivatives, FindNearest, FindWithin, FourColumns, Memory,
    Packet, Recorder, Records, Stage, Variant,
};
use crate::terms::Chosen;
use crate::vector::{Scalar, Vector};

/// A warp whose threads have the rows `V`.
#[derive(Clone, Copy)]
struct Warp<V>(PhantomData<V>);

impl<V: Copy> Memory for Warp<V> {
    #[inline(always)]
    unsafe fn load<E: Pod>(at: Global<E>) -> E {
        // SAFETY: the caller's promise.
        unsafe { at.load() }
    }

    #[inline(always)]
    unsafe fn store<E: Pod>(at: Global<E>, value: E) {
        // SAFETY: the caller's promise.
        unsafe { at.store(value) }
    }

    #[inline(always)]
    unsafe fn read<E: Pod, W: Pod>(at: Global<E>) -> W {
        // SAFETY: the caller's promise.
        unsafe { at.load_vector() }
    }
}

impl<V: Vector> Packet for Warp<V> {
    type Rows = V;
    type Plain = FourColumns;

    const THREADS: u32 = WARP_SIZE;

    #[inline(always)]
    fn thread() -> u32 {
        lane_id()
    }

    #[inline(always)]
    unsafe fn any(vote: bool) -> bool {
        // SAFETY: the caller's promise.
        unsafe { ballot(vote) != 0 }
    }

    #[inline(always)]
    unsafe fn first(value: u32) -> u32 {
        // SAFETY: the caller's promise.
        unsafe { shuffle_idx(value, 0) }
    }

    #[inline(always)]
    fn each_kept(kept: V::Mask, mut visit: impl FnMut(usize)) {
        let ones = V::select(kept, V::constant(1.0), V::constant(0.0));
        each_lane!(lane in V => {
            if ones.lanes()[lane] != Vector::constant(0.0) {
                visit(lane)
            }
        });
    }
}

/// The rows that a block of [`RecordRows`] or [`Histogram`] takes.
pub const fn rows_in_a_block<T: Scalar>() -> u32 {
    THREADS_IN_A_BLOCK * T::Widest::LANES as u32
}

/// The first row of this warp's packet in a task, and the task's chunk.
#[inline(always)]
fn my_part<T: Scalar>(task: u32, chunks: u32) -> (u32, u32) {
    let packet = task / chunks * WARPS_IN_A_BLOCK + warp_id();
    (packet * Warp::<T::Widest>::ROWS, task % chunks)
}

#[inline(always)]
fn my_item() -> u32 {
    block_idx_x() * THREADS_IN_A_BLOCK + thread_idx_x()
}

/// Launched with a thread for each item.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ArrangePoints<T> {
    pub arrange: Arrange<T>,
    pub stage: Stage,
    pub items: u32,
}

impl<T: Scalar> Kernel for ArrangePoints<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let variant = Variant::loaded(self.arrange.coordinates.width);
        if my_item() < self.items {
            // SAFETY: the host launches the stages in order.
            unsafe { self.arrange.run::<Warp<T>>(variant, self.stage, my_item()) }
        }
    }
}

/// Launched for a band twice: with a block for each task, and then with a thread for each row.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RecordRows<T: Scalar, X: Recorder<T>> {
    pub records: Records<T>,
    /// In the second launch, room for a partial a block; or [`Global::NONE`], if no total is wanted.
    pub totals: Global<<X::Merging as Merging>::Partial>,
    pub is_second: u32,
    pub recorder: X,
}

impl<T: Scalar, X: Recorder<T> + 'static> Kernel for RecordRows<T, X> {
    const STATE_BYTES: usize = size_of::<<X::Merging as Merging>::Partial>();

    fn shared_bytes(&self) -> u32 {
        X::Merging::SHARED_BYTES
    }

    #[inline(always)]
    unsafe fn run(self) {
        let (records, recorder) = (&self.records, &self.recorder);
        let variant = Variant::loaded(records.space.width);
        // SAFETY: the rows are the band's; a warp takes one branch, and a block merges together.
        unsafe {
            if self.is_second == 0 {
                let (row, chunk) = my_part::<T>(block_idx_x(), records.tasks.chunks);
                if row < records.band.rows {
                    records.sweep::<Warp<T::Widest>>(variant, recorder, row, chunk);
                }
                return;
            }
            let mut share = recorder.merging().empty();
            if my_item() < records.band.rows {
                share = records.gather::<Warp<T>, X>(variant, recorder, my_item());
            }
            if !self.totals.is_none() {
                let total = recorder.merge_block(variant, share);
                if thread_idx_x() == 0 {
                    self.totals.skip(block_idx_x().into()).store(total);
                }
            }
        }
    }
}

/// Launched with a block for each task of the rows from `first_row` on. Its spare constant says whether a
/// block counts in shared memory first.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Histogram<T> {
    pub job: CountPairs<T>,
    /// For each bin its count, and the low and high half of its weight.
    pub totals: Global<[u64; 3]>,
    pub first_row: u32,
    /// The words of shared memory, or zero.
    pub shared_words: u32,
}

impl<T> Histogram<T> {
    /// The words of shared memory that a bin takes: its count, and its weight's four.
    pub fn words_in_a_bin(weighted: bool) -> u32 {
        if weighted { 5 } else { 1 }
    }
}

impl<T: Scalar> Kernel for Histogram<T> {
    fn shared_bytes(&self) -> u32 {
        4 * self.shared_words
    }

    #[inline(always)]
    unsafe fn run(self) {
        let variant = Variant::loaded(self.job.space.width);
        let (row, chunk) = my_part::<T>(block_idx_x(), self.job.tasks.chunks);
        let mut bins = Bins {
            totals: self.totals,
            is_shared: load_time_constant::<{ Variant::SPARE_SLOT }>() != 0,
            words: Self::words_in_a_bin(variant.pairs.weighted),
        };
        let (words, row) = (Shared::<u32>::at(0), self.first_row + row);
        // SAFETY: the rows are the set's, a warp takes one branch, and the barriers separate the three uses of
        // shared memory.
        unsafe {
            let mut word = thread_idx_x();
            while word < self.shared_words {
                words.skip(word).store(0_u32);
                word += THREADS_IN_A_BLOCK;
            }
            sync_threads();
            if row < self.job.space.rows.count {
                self.job
                    .sweep::<Warp<T::Widest>>(variant, row, chunk, &mut bins);
            }
            sync_threads();
            let mut bin = thread_idx_x();
            while bin * bins.words < self.shared_words {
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

/// Its spare constant is the number of the metric's formula.
#[inline(always)]
fn loaded_search(width: u32) -> (Variant, Formula) {
    (
        Variant::loaded(width),
        Formula(load_time_constant::<{ Variant::SPARE_SLOT }>()),
    )
}

/// Launched with a thread for each row from `first_row` on.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Nearest<T> {
    pub job: FindNearest<T>,
    /// Room for `k` entries a thread.
    pub heaps: Global<[T; 2]>,
    pub first_row: u32,
}

impl<T: Scalar> Kernel for Nearest<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let (space, row) = (&self.job.search.space, my_item() - lane_id());
        let heaps = self.heaps.skip(u64::from(row) * u64::from(self.job.k));
        if self.first_row + row < space.rows.count {
            // SAFETY: the rows are the set's, and a warp takes one branch.
            unsafe {
                self.job
                    .run::<Warp<T>>(loaded_search(space.width), self.first_row + row, heaps)
            }
        }
    }
}

/// Launched with a thread for each row from `first_row` on.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Within<T> {
    pub job: FindWithin<T>,
    pub first_row: u32,
}

impl<T: Scalar> Kernel for Within<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let (space, row) = (
            &self.job.search.space,
            self.first_row + my_item() - lane_id(),
        );
        if row < space.rows.count {
            // SAFETY: the rows are the set's, and a warp takes one branch.
            unsafe { self.job.run::<Warp<T>>(loaded_search(space.width), row) }
        }
    }
}

pub type BuiltInSums<T> = RecordRows<T, Summarise<Chosen<true>, 1>>;
pub type BuiltInGradient<T> = RecordRows<T, Derivatives<Chosen<true>>>;
pub type FormulaSums<T> = RecordRows<T, Summarise<Spliced<T>, 1>>;
pub type FormulaGradient<T> = RecordRows<T, Derivatives<Spliced<T>>>;

super::modules! {
    "by_row_f32" { "by_row_f32_BuiltIn": BuiltInSums<f32> }
    "by_row_f64" { "by_row_f64_BuiltIn": BuiltInSums<f64> }
    "gradient_f32" { "gradient_f32_BuiltIn": BuiltInGradient<f32> }
    "gradient_f64" { "gradient_f64_BuiltIn": BuiltInGradient<f64> }
    "formula_by_row_f32" { "by_row_f32_Formula": FormulaSums<f32> }
    "formula_by_row_f64" { "by_row_f64_Formula": FormulaSums<f64> }
    "formula_gradient_f32" { "gradient_f32_Formula": FormulaGradient<f32> }
    "formula_gradient_f64" { "gradient_f64_Formula": FormulaGradient<f64> }
    "arrange" { "arrange_f32": ArrangePoints<f32>, "arrange_f64": ArrangePoints<f64> }
    "histogram" { "histogram_f32": Histogram<f32>, "histogram_f64": Histogram<f64> }
    "nearest" { "nearest_f32": Nearest<f32>, "nearest_f64": Nearest<f64> }
    "within" { "within_f32": Within<f32>, "within_f64": Within<f64> }
}
