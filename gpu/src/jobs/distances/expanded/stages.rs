//! Brings a slice's rows and columns through shared memory, a few axes at a time. There are three buffers: while one is
//! read, the next two are on their way. An axis holds the columns, and then the rows.

use bytemuck::Zeroable;

use super::{Expanded, SIDE};
use crate::arch::copy;
use crate::arch::shared::Shared;
use crate::arch::thread::{THREADS_IN_A_BLOCK, sync_threads, thread_idx_x};
use crate::jobs::distances::Prepared;
use crate::math::vector::{Scalar, Vector};
use crate::{each_below, unrolled};

const BUFFERS: u32 = 3;
/// The values of an axis that its threads copy at once, with 16 bytes each.
const PIECE: u32 = 32;

/// What a thread computes from the axes as they pass. Those past the rows' last are zeros, which must change nothing.
pub(super) trait Summing<T>: Copy {
    type Operands: Copy;
    type Sums: Vector<Scalar = T>;

    const AXES_IN_A_STEP: u32;
    /// Whether a step is so short that a loop's own instructions would slow it.
    const UNROLLS: bool;

    /// # Safety
    /// `axis` starts a step's axes in a buffer that is ready.
    unsafe fn operands(self, axis: Shared<T>) -> Self::Operands;
    /// # Safety
    /// Every thread of the block makes this same call.
    unsafe fn step(self, sums: Self::Sums, operands: Self::Operands) -> Self::Sums;
}

/// The sets from a slice's corner on. Both start at a multiple of 16 bytes, as does each of their axes.
#[derive(Clone, Copy)]
pub(super) struct Stages<T, const CAPABILITY: u32> {
    pub rows: Prepared<T>,
    pub columns: Prepared<T>,
    pub axes: u32,
}

/// A thread's part of a buffer, on a card that copies through registers.
type Pieces<T> = [<T as Scalar>::Widest; 6];

impl<T: Scalar, const CAPABILITY: u32> Stages<T, CAPABILITY> {
    const GROUP: u32 = T::Widest::LANES as u32;
    const THREADS_IN_AN_AXIS: u32 = PIECE / Self::GROUP;
    const AXES_IN_A_BUFFER: u32 = THREADS_IN_A_BLOCK / Self::THREADS_IN_AN_AXIS;
    const PIECES: u32 = (SIDE + Expanded::<T, CAPABILITY>::ROWS_IN_A_BLOCK) / PIECE;
    /// The tensor cores read four axes at once, which a gap puts in different banks.
    pub const PITCH: u32 =
        Self::PIECES * PIECE + 4 * Expanded::<T, CAPABILITY>::USES_TENSOR_CORES as u32;
    const VALUES_IN_A_BUFFER: u32 = Self::AXES_IN_A_BUFFER * Self::PITCH;
    pub const VALUES: u32 = BUFFERS * Self::VALUES_IN_A_BUFFER;
    const COPIES_DIRECTLY: bool = CAPABILITY >= 80;

    /// Sums each `run` of axes from zero, and gives those sums to `end_run`, with whether they are the first.
    ///
    /// # Safety
    /// Every thread of the block makes this same call, after a barrier that follows any other use of the buffers. The
    /// corner is a cell, and `run` is a multiple of 16.
    #[inline(always)]
    pub unsafe fn sweep<S: Summing<T>>(
        self,
        run: u32,
        summing: S,
        mut end_run: impl FnMut(S::Sums, bool),
    ) {
        let buffer = |number: u32| Shared::<T>::at(0).skip(number * Self::VALUES_IN_A_BUFFER);
        let (mut current, mut next, mut last) = (buffer(0), buffer(1), buffer(2));
        let (steps, stride) = (
            Self::AXES_IN_A_BUFFER / S::AXES_IN_A_STEP,
            S::AXES_IN_A_STEP * Self::PITCH,
        );
        // SAFETY: a buffer is read after the barrier that follows the wait for its copies. All its loads come before
        // the next barrier, and only then is it filled again.
        unsafe {
            let first = self.start(0, current);
            let second = self.start(Self::AXES_IN_A_BUFFER, next);
            Self::finish(first, current);
            Self::finish(second, next);
            sync_threads();
            // Operands are loaded a step ahead, even across a barrier, so that the arithmetic never waits for them.
            let (mut operands, mut axis) = (summing.operands(current), 0);
            while axis < self.axes {
                let (is_first, end) = (axis == 0, self.axes.min(axis + run));
                let mut sums = S::Sums::zeroed();
                macro_rules! step_and_load {
                    ($place:expr) => {{
                        let ahead = summing.operands($place);
                        (sums, operands) = (summing.step(sums, operands), ahead);
                    }};
                }
                loop {
                    let pieces = self.start(axis + 2 * Self::AXES_IN_A_BUFFER, last);
                    if const { S::UNROLLS } {
                        each_below!(const STEP < (Self::AXES_IN_A_BUFFER / S::AXES_IN_A_STEP) as usize - 1 => {
                            step_and_load!(current.skip((STEP as u32 + 1) * stride));
                        });
                    } else {
                        // Two at a time, so that the two sets of operands need not change places.
                        let mut place = current.skip(stride);
                        while place != current.skip((steps - 1) * stride) {
                            step_and_load!(place);
                            step_and_load!(place.skip(stride));
                            place = place.skip(2 * stride);
                        }
                        step_and_load!(place);
                    }
                    Self::finish(pieces, last);
                    sync_threads();
                    step_and_load!(next);
                    (current, next, last) = (next, last, current);
                    axis += Self::AXES_IN_A_BUFFER;
                    if axis >= end {
                        break;
                    }
                }
                end_run(sums, is_first);
            }
            sync_threads();
        }
    }

    #[inline(always)]
    fn my_place(buffer: Shared<T>) -> Shared<T> {
        let (axis, group) = Self::my_axis_and_group();
        buffer.skip(axis * Self::PITCH + group * Self::GROUP)
    }

    #[inline(always)]
    fn my_axis_and_group() -> (u32, u32) {
        (
            thread_idx_x() / Self::THREADS_IN_AN_AXIS,
            thread_idx_x() % Self::THREADS_IN_AN_AXIS,
        )
    }

    /// Starts to fill a buffer with the axes from `first` on.
    ///
    /// # Safety
    /// The corner is a cell, and no thread is using the buffer.
    #[inline(always)]
    unsafe fn start(self, first: u32, buffer: Shared<T>) -> Pieces<T> {
        let (mut pieces, place) = ([T::Widest::zeroed(); 6], Self::my_place(buffer));
        let (ahead, group) = Self::my_axis_and_group();
        let (axis, indent) = (first + ahead, u64::from(group * Self::GROUP));
        let columns = self.columns.axis(axis).skip(indent);
        let rows = self.rows.axis(axis).skip(indent);
        // SAFETY: the sets have the axis, and their margins allow a whole slice from any cell. Each place is aligned,
        // and has one thread.
        unsafe {
            if axis < self.axes {
                unrolled!(NUMBER in 0 1 2 3 4 5 => {
                    let from = match (NUMBER * PIECE).checked_sub(SIDE) {
                        None => columns.skip((NUMBER * PIECE).into()),
                        Some(down) => rows.skip(down.into()),
                    };
                    if const { NUMBER < Self::PIECES && Self::COPIES_DIRECTLY } {
                        copy::start(from, place.skip(NUMBER * PIECE));
                    } else if NUMBER < Self::PIECES {
                        pieces[NUMBER as usize] = from.load_vector();
                    }
                });
            } else if const { Self::COPIES_DIRECTLY } {
                Self::store(pieces, buffer);
            }
        }
        if const { Self::COPIES_DIRECTLY } {
            copy::commit();
        }
        pieces
    }

    /// Follows [`Stages::start`] of this buffer. This thread's part of every earlier buffer is then in place.
    ///
    /// # Safety
    /// No thread is using the buffer.
    #[inline(always)]
    unsafe fn finish(pieces: Pieces<T>, buffer: Shared<T>) {
        if const { Self::COPIES_DIRECTLY } {
            copy::wait::<1>();
        } else {
            // SAFETY: the caller guarantees the same.
            unsafe { Self::store(pieces, buffer) };
        }
    }

    /// # Safety
    /// No thread is using the buffer.
    #[inline(always)]
    unsafe fn store(pieces: Pieces<T>, buffer: Shared<T>) {
        unrolled!(NUMBER in 0 1 2 3 4 5 => {
            if NUMBER < Self::PIECES {
                // SAFETY: the place is aligned, and this thread's alone.
                unsafe { Self::my_place(buffer).skip(NUMBER * PIECE).store(pieces[NUMBER as usize]) };
            }
        });
    }
}
