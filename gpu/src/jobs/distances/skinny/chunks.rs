//! Brings a block's rows through shared memory, 128 bytes of each at a time, from a table of any layout.

use bytemuck::{Pod, Zeroable};

use crate::arch::global::Global;
use crate::arch::opaque::opaque;
use crate::arch::shared::Shared;
use crate::arch::strided::Strided;
use crate::arch::thread::{THREADS_IN_A_BLOCK, sync_threads, thread_idx_x};
use crate::math::vector::{Scalar, Vector};
use crate::ops::metric::Values;
use crate::unrolled;

/// The loads of 16 bytes in a row's chunk, and so those that a thread makes for a block's.
const LOADS_IN_A_CHUNK: u32 = 8;
/// From an axis of the long rows to the next. It is odd, so that a row's values lie in different banks.
pub(super) const PITCH: u32 = THREADS_IN_A_BLOCK + 1;

/// Evenly spaced places that a thread loads from. Past the last it loads that again, and so needs no branch.
#[derive(Clone, Copy)]
pub(super) struct Line<T> {
    start: Global<T>,
    step_bytes: u64,
    last: u32,
}

impl<T: Scalar> Line<T> {
    /// The indices `first`, `first + apart` and so on, up to `last`, of values that lie `stride` apart from `origin`.
    #[inline(always)]
    pub fn new(origin: Global<T>, stride: u64, (first, apart, last): (u32, u32, u32)) -> Self {
        let first = first.min(last);
        Self {
            start: Global::new(opaque(origin.skip(u64::from(first) * stride).address())),
            step_bytes: opaque(stride * u64::from(apart) * size_of::<T>() as u64),
            last: (last - first) / apart,
        }
    }

    /// # Safety
    /// There is an aligned `V` at each of its places.
    #[inline(always)]
    pub unsafe fn load<V: Pod>(self, number: u32) -> V {
        let offset = u64::from(number.min(self.last)) * self.step_bytes;
        // SAFETY: it is one of the places, which the caller guarantees.
        unsafe {
            self.start
                .cast::<u8>()
                .skip(offset)
                .cast::<T>()
                .load_vector()
        }
    }
}

/// A block's long rows, of which each thread sees its own. Threads past the last repeat others.
///
/// Only [`Skinny`](super::Skinny) makes one, and every thread of the block makes the same calls on it.
#[derive(Clone, Copy)]
pub(super) struct Chunks<T> {
    pub table: Strided<T>,
    pub last: u32,
}

impl<T: Scalar> Chunks<T> {
    const IN_A_LOAD: u32 = T::Widest::LANES as u32;
    pub const AXES: u32 = LOADS_IN_A_CHUNK * Self::IN_A_LOAD;

    /// Where this thread's value of a chunk's axis is.
    #[inline(always)]
    pub fn mine(axis: u32) -> Shared<T> {
        Shared::at(0).skip(axis * PITCH + thread_idx_x())
    }

    /// This thread's value, straight from the table.
    ///
    /// # Safety
    /// The rows have this axis.
    #[inline(always)]
    pub unsafe fn load(self, axis: u32) -> T {
        let row = thread_idx_x().min(self.last);
        // SAFETY: the row is one of the table's, and the caller guarantees the axis.
        unsafe { self.table.cell(row.into(), axis).load_vector() }
    }

    /// One axis of every so many rows, from this one on.
    #[inline(always)]
    fn down(self, (row, apart): (u32, u32), axis: u32) -> Line<T> {
        Line::new(
            self.table.cell(0, axis),
            self.table.row_stride,
            (row, apart, self.last),
        )
    }

    /// Copies `count` axes from `first` on to shared memory. It waits until the last chunk has been read, but
    /// not until this one has been written.
    ///
    /// # Safety
    /// The rows have the axes, `first` is a multiple of [`Chunks::AXES`], and `count` is from 1 to so many.
    #[inline(always)]
    pub unsafe fn stage(self, first: u32, count: u32) {
        let Strided {
            row_stride,
            column_stride,
            width,
            ..
        } = self.table;
        let is_aligned =
            (self.table.first.misalignment(Self::IN_A_LOAD) | row_stride as u32 | width)
                .is_multiple_of(Self::IN_A_LOAD);
        // SAFETY: the caller guarantees the axes, and the branch is the same for every thread.
        unsafe {
            sync_threads();
            if is_aligned & (column_stride == 1) {
                self.stage_vectors(first, count);
            } else {
                self.stage_values(first, count);
            }
        }
    }

    /// # Safety
    /// As for [`Chunks::stage`], no thread is reading the last chunk, and each row is whole, aligned vectors.
    #[inline(always)]
    unsafe fn stage_vectors(self, first: u32, count: u32) {
        const ROWS_AT_ONCE: u32 = THREADS_IN_A_BLOCK / LOADS_IN_A_CHUNK;
        let row = thread_idx_x() / LOADS_IN_A_CHUNK;
        let axis = thread_idx_x() % LOADS_IN_A_CHUNK * Self::IN_A_LOAD;
        if axis >= count {
            return;
        }
        let line = self.down((row, ROWS_AT_ONCE), first + axis);
        let mut vectors = [T::Widest::zeroed(); LOADS_IN_A_CHUNK as usize];
        let places = Shared::<T>::at(0).skip(axis * PITCH + row);
        // SAFETY: the rows have the axes, and each place has one thread.
        unsafe {
            unrolled!(LOAD in 0 1 2 3 4 5 6 7 => {
                vectors[LOAD as usize] = line.load(LOAD);
            });
            unrolled!(LOAD in 0 1 2 3 4 5 6 7 => {
                unrolled!(LANE in 0 1 2 3 => {
                    if LANE < Self::IN_A_LOAD {
                        let value = vectors[LOAD as usize].lanes()[LANE as usize];
                        places.skip(LANE * PITCH + LOAD * ROWS_AT_ONCE).store(value);
                    }
                });
            });
        }
    }

    /// # Safety
    /// As for [`Chunks::stage`], and no thread is reading the last chunk.
    #[inline(always)]
    unsafe fn stage_values(self, first: u32, count: u32) {
        const AT_ONCE: u32 = 8;
        let thread = thread_idx_x();
        // Where neighbouring rows lie close together, a thread takes its own.
        let (line, loads, mut place, step) = if self.table.row_stride <= AT_ONCE.into() {
            let origin = self.table.cell(thread.min(self.last).into(), first);
            let line = Line::new(origin, self.table.column_stride, (0, 1, count - 1));
            (line, count, Self::mine(0), PITCH)
        } else {
            let (row, axis) = (thread / Self::AXES, thread % Self::AXES);
            let apart = THREADS_IN_A_BLOCK / Self::AXES;
            let line = self.down((row, apart), first + axis.min(count - 1));
            (
                line,
                Self::AXES,
                Shared::at(0).skip(axis * PITCH + row),
                apart,
            )
        };
        let mut done = 0;
        loop {
            let mut values = [T::zeroed(); AT_ONCE as usize];
            // SAFETY: the line keeps to the table. A chunk has a multiple of `AT_ONCE` axes, and each of its
            // places has one thread.
            unsafe {
                unrolled!(LOAD in 0 1 2 3 4 5 6 7 => {
                    values[LOAD as usize] = line.load(done + LOAD);
                });
                unrolled!(LOAD in 0 1 2 3 4 5 6 7 => {
                    place.skip(LOAD * step).store(values[LOAD as usize]);
                });
            }
            (place, done) = (place.skip(AT_ONCE * step), done + AT_ONCE);
            if done >= loads {
                return;
            }
        }
    }
}

impl<T: Scalar> Values<T> for Chunks<T> {
    #[inline(always)]
    fn width(self) -> u32 {
        self.table.width
    }

    #[inline(always)]
    fn first(self) -> T {
        // SAFETY: the rows have an axis.
        unsafe { self.load(0) }
    }

    #[inline(always)]
    fn fold(self, step: impl Fn(f64, T) -> f64) -> f64 {
        let (mut so_far, mut first) = (0.0, 0);
        while first < self.width() {
            let count = (self.width() - first).min(Self::AXES);
            // SAFETY: the rows have these axes, every thread is here, and the barrier follows the chunk's stores.
            unsafe {
                self.stage(first, count);
                sync_threads();
                for axis in 0..count {
                    so_far = step(so_far, Self::mine(axis).load());
                }
            }
            first += Self::AXES;
        }
        so_far
    }
}
