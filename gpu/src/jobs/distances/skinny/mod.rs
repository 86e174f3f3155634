//! Distances between a few rows and very many, which are read where they lie.
//!
//! ```text
//!    the long set          shared memory, by axis
//!  +-------+-------+--    +------------+ +-------+   A block takes 128 long rows, and copies 128 bytes of each
//!  | chunk | chunk |   -> | 128 rows   | | short |   at a time, with neighbouring threads on neighbouring bytes.
//!  | chunk | chunk |      | 128 rows   | | short |   A thread then folds its own row against the short ones.
//! ```
//!
//! Memory limits the speed, and each fold is one read of the table. Other blocks hide a block's loads.

mod chunks;

use core::cell::Cell;
use core::marker::PhantomData;
use core::ops::Range;

use super::Prepared;
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::shared::Shared;
use crate::arch::strided::Strided;
use crate::arch::thread::{
    THREADS_IN_A_BLOCK, block_idx_x, sync_threads, sync_threads_or, thread_idx_x,
};
use crate::arch::warp::WARP_SIZE;
use crate::math::vector::{Four, Scalar, Vector};
use crate::ops::metric::expansion::SquaredNorm;
use crate::ops::metric::{Axes, Measure, Preparation, Step, Unit, Values, Variant};
use crate::unrolled;
use chunks::{Chunks, Line, PITCH};

/// The two sets, each of at least one row and one axis, and where their distances go.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct LongAndShort<T> {
    /// Its preparation is a load-time constant, and [is by value](Preparation::is_by_value).
    pub long: Strided<T>,
    pub long_count: u64,
    /// With their norms, if the variant needs those.
    pub short: Prepared<T>,
    /// The rows that are taken from the start of `short`.
    pub short_count: u32,
    /// One for each axis, if the metric has factors.
    pub factors: Global<T>,
    pub output: Global<T>,
    /// From a distance to that of the next long row, and to that of the next short one.
    pub steps: [u64; 2],
    pub width: T,
}

/// A thread takes a short row in each lane of a `V`, which has 1, 4, 8 or 16. A launch has a block for each such
/// group of short rows and every [`THREADS_IN_A_BLOCK`] long ones. The metric is not heavy, and has no box.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Skinny<T, V>(pub LongAndShort<T>, pub PhantomData<V>);

impl<T: Scalar, V: Vector<Scalar = T>> Kernel for Skinny<T, V> {
    fn shared_bytes(&self) -> u32 {
        Chunks::<T>::AXES * (PITCH + V::LANES as u32) * size_of::<T>() as u32
    }

    #[inline(always)]
    unsafe fn run(self) {
        let (work, lanes) = (self.0, V::LANES as u32);
        // The blocks that share long rows run together, so that all but one find them in the cache.
        let groups = work.short_count.div_ceil(lanes).max(1);
        let first_long = u64::from(block_idx_x() / groups) * u64::from(THREADS_IN_A_BLOCK);
        let first_short = block_idx_x() % groups * lanes;
        let long = Chunks {
            table: Strided {
                first: work.long.cell(first_long, 0),
                ..work.long
            },
            last: (work.long_count - first_long).min(THREADS_IN_A_BLOCK.into()) as u32 - 1,
        };
        let preparation = Preparation::loaded();
        let batch = Batch::<T, V> {
            long,
            unit: if preparation.scales_to_unit() {
                Some(Unit::of(long, preparation == Preparation::CENTRED))
            } else {
                None
            },
            short: work.short.skip(first_short.into()),
            last_short: (work.short_count - first_short).min(lanes) - 1,
            tally: &Cell::new(Tally::new()),
            lanes: PhantomData,
        };
        let measure = Measure {
            variant: Variant::loaded(work.long.width),
            width: work.width,
            power: T::zeroed(),
            // SAFETY: a metric asks for an axis's factor only if it has factors.
            factor: move |axis: u32| unsafe { work.factors.skip(axis.into()).load_vector() },
        };
        let corner = first_long * work.steps[0] + u64::from(first_short) * work.steps[1];
        // SAFETY: the whole block is here, the batch gives prepared rows, and the block's cells start at the corner.
        unsafe {
            let distances = measure.distances(batch);
            batch.store(distances, work.output.skip(corner), work.steps);
        }
    }
}

/// What a metric asks of a long row after a fold over all its axes. It is found on the way, which saves a read.
#[derive(Clone, Copy)]
struct Tally<T> {
    ones: u32,
    norm: SquaredNorm<T>,
}

impl<T: Scalar> Tally<T> {
    #[inline(always)]
    fn new() -> Self {
        Self {
            ones: 0,
            norm: SquaredNorm::default(),
        }
    }
}

/// A thread's long row by the block's short ones. Lanes past the last repeat it.
#[derive(Clone, Copy)]
struct Batch<'a, T, V> {
    long: Chunks<T>,
    unit: Option<Unit>,
    short: Prepared<T>,
    last_short: u32,
    tally: &'a Cell<Tally<T>>,
    lanes: PhantomData<V>,
}

impl<T: Scalar, V: Vector<Scalar = T>> Axes for Batch<'_, T, V> {
    type Vector = V;

    const TAKES_HEAVY: bool = false;
    const TAKES_BOX: bool = false;
    const FOLDS_TOGETHER: bool = true;

    #[inline(always)]
    unsafe fn load(self, axis: u32) -> (V, V) {
        let long = if axis < self.long.width() {
            // SAFETY: the rows have this axis.
            self.prepared(unsafe { self.long.load(axis) })
        } else {
            T::from_u32(self.tally.get().ones)
        };
        // SAFETY: the prepared rows have this value, which the caller guarantees.
        (V::splat(long), unsafe { self.of_short(axis) })
    }

    #[inline(always)]
    unsafe fn fold(self, axes: Range<u32>, step: impl Step<V>) -> V {
        let (mut so_far, mut first) = (V::zeroed(), axes.start);
        let mut tally = if first == 0 {
            Tally::new()
        } else {
            self.tally.get()
        };
        while first < axes.end {
            let count = (axes.end - first).min(Chunks::<T>::AXES);
            // SAFETY: the caller guarantees the axes, and brings every thread. Runs are whole chunks, and the
            // barrier follows a chunk's stores.
            unsafe {
                self.stage(first, count);
                sync_threads();
                for axis in 0..count {
                    let long = self.prepared(Chunks::<T>::mine(axis).load());
                    so_far = step(
                        so_far,
                        V::splat(long),
                        Self::staged_short(axis),
                        first + axis,
                    );
                    tally.ones += long.to_word().count_ones();
                    tally.norm.include(long);
                }
            }
            first += Chunks::<T>::AXES;
        }
        self.tally.set(tally);
        so_far
    }

    #[inline(always)]
    unsafe fn squared_norms(self, axes: u32) -> (V, V) {
        // SAFETY: where a variant needs norms, the prepared rows have them after their axes.
        let short = unsafe { self.of_short(axes) };
        (V::splat(self.tally.get().norm.value()), short)
    }

    #[inline(always)]
    unsafe fn any(self, mask: V::Mask) -> bool {
        // SAFETY: the caller brings every thread.
        unsafe { sync_threads_or(V::any(mask)) }
    }
}

impl<T: Scalar, V: Vector<Scalar = T>> Batch<'_, T, V> {
    const LANES: u32 = V::LANES as u32;

    #[inline(always)]
    fn prepared(self, value: T) -> T {
        match self.unit {
            Some(unit) => unit.apply(value),
            None => value,
        }
    }

    /// # Safety
    /// The prepared rows have this value.
    #[inline(always)]
    unsafe fn of_short(self, axis: u32) -> V {
        // SAFETY: the row is one of the short ones, and the caller guarantees the axis.
        let of_lane = |lane: u32| unsafe { self.short.load(lane.min(self.last_short), axis) };
        let mut values = V::zeroed();
        unrolled!(LANE in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 => {
            if LANE < Self::LANES {
                values.lanes_mut()[LANE as usize] = of_lane(LANE);
            }
        });
        values
    }

    /// The short rows' chunk, which follows that of the long ones.
    #[inline(always)]
    fn short_chunk() -> Shared<T> {
        Shared::at(0).skip(Chunks::<T>::AXES * PITCH)
    }

    /// [`Chunks::stage`], for both sets.
    ///
    /// # Safety
    /// As for that.
    #[inline(always)]
    unsafe fn stage(self, first: u32, count: u32) {
        let in_all = Chunks::<T>::AXES * Self::LANES;
        let place = |round: u32| round * THREADS_IN_A_BLOCK + thread_idx_x();
        let (axis, row) = (thread_idx_x() / Self::LANES, thread_idx_x() % Self::LANES);
        let axes = (
            first + axis,
            THREADS_IN_A_BLOCK / Self::LANES,
            first + count - 1,
        );
        let origin = self.short.values.skip(row.min(self.last_short).into());
        let line = Line::new(origin, self.short.count, axes);
        let mut values = [T::zeroed(); 4];
        // SAFETY: rows and axes are kept to the last. The long rows' staging waits for the last chunk to be
        // read, and each place has one thread.
        unsafe {
            unrolled!(ROUND in 0 1 2 3 => {
                if ROUND * THREADS_IN_A_BLOCK < in_all {
                    values[ROUND as usize] = line.load(ROUND);
                }
            });
            self.long.stage(first, count);
            unrolled!(ROUND in 0 1 2 3 => {
                if ROUND * THREADS_IN_A_BLOCK < in_all && place(ROUND) < in_all {
                    Self::short_chunk().skip(place(ROUND)).store(values[ROUND as usize]);
                }
            });
        }
    }

    /// # Safety
    /// A barrier has followed the staging of a chunk with this axis.
    #[inline(always)]
    unsafe fn staged_short(axis: u32) -> V {
        let (place, mut values) = (Self::short_chunk().skip(axis * Self::LANES), V::zeroed());
        // SAFETY: the axis is written, which the caller guarantees, and four lanes are aligned.
        unsafe {
            if Self::LANES == 1 {
                return V::splat(place.load());
            }
            unrolled!(LANE in 0 4 8 12 => {
                if LANE < Self::LANES {
                    let four: Four<T> = place.skip(LANE).load();
                    values.lanes_mut()[LANE as usize..][..4].copy_from_slice(four.lanes());
                }
            });
        }
        values
    }

    /// # Safety
    /// Every thread is here, and the block's cells start at `corner`, with these steps.
    #[inline(always)]
    unsafe fn store(self, distances: V, corner: Global<T>, steps: [u64; 2]) {
        let thread = thread_idx_x();
        let store = |long: u32, short: u32, value: T| {
            if (long <= self.long.last) & (short <= self.last_short) {
                let cell = corner.skip(u64::from(long) * steps[0] + u64::from(short) * steps[1]);
                // SAFETY: the cell is the block's, and each is given to one thread.
                unsafe { cell.store_streaming(value) };
            }
        };
        if Self::LANES == 1 || steps[0] == 1 {
            unrolled!(LANE in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 => {
                if LANE < Self::LANES {
                    store(thread, LANE, distances.lanes()[LANE as usize]);
                }
            });
            return;
        }
        // They are turned in shared memory, so that neighbouring threads store neighbouring cells.
        let (turned, pitch) = (
            Shared::<T>::at(0),
            THREADS_IN_A_BLOCK + WARP_SIZE / Self::LANES,
        );
        // SAFETY: the lanes fit where the chunks were, and the barriers separate those, these stores and these loads.
        unsafe {
            sync_threads();
            unrolled!(LANE in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 => {
                if LANE < Self::LANES {
                    turned.skip(LANE * pitch + thread).store(distances.lanes()[LANE as usize]);
                }
            });
            sync_threads();
            unrolled!(ROUND in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 => {
                if ROUND < Self::LANES {
                    let (long, short) = ((ROUND * THREADS_IN_A_BLOCK + thread) / Self::LANES, thread % Self::LANES);
                    store(long, short, turned.skip(short * pitch + long).load());
                }
            });
        }
    }
}
