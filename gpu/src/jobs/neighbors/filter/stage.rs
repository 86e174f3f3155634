//! Brings each thread a row of its own, a cache line at a time. Were each to load that itself, a warp's load would touch
//! 32 lines, and reach two thirds of the memory's speed. So eight threads copy each line to shared memory, a line ahead.

use bytemuck::Zeroable;

use super::source::Row;
use crate::arch::copy;
use crate::arch::global::Global;
use crate::arch::shared::Shared;
use crate::arch::thread::{THREADS_IN_A_BLOCK, sync_threads, thread_idx_x};
use crate::arch::warp::{lane_id, shuffle_idx};
use crate::math::vector::{Scalar, Vector};
use crate::unrolled;

/// A line of a row, in the widest loads.
pub(super) type Line<T> = [<T as Scalar>::Widest; 8];

/// With one load's padding, eight threads' lines meet no bank twice.
const BYTES_FOR_A_THREAD: u32 = 9 * 16;
const BYTES_IN_A_STAGE: u32 = THREADS_IN_A_BLOCK * BYTES_FOR_A_THREAD;
/// Of shared memory.
pub(super) const BYTES_FOR_A_SIDE: u32 = 2 * BYTES_IN_A_STAGE;

/// The rows of a block's threads.
#[derive(Clone, Copy)]
pub(super) struct Staged<T> {
    /// Where this thread's part of the first line is, in the rows of the eight threads that it works with.
    from: [Global<T>; 8],
    stages: Shared<u8>,
}

impl<T: Scalar> Staged<T> {
    pub const AXES_IN_A_LINE: u32 = 8 * T::Widest::LANES as u32;

    /// It takes the shared memory of this side, counting from 0.
    ///
    /// # Safety
    /// Every thread of the warp makes this call.
    #[inline(always)]
    pub unsafe fn new(row: Row<T>, side: u32) -> Self {
        let (mut from, address) = ([Global::NONE; 8], row.first.address());
        unrolled!(THREAD in 0 1 2 3 4 5 6 7 => {
            // SAFETY: the whole warp is here, which the caller guarantees.
            let half = |shift: u32| unsafe { shuffle_idx((address >> shift) as u32, lane_id() / 8 * 8 + THREAD) };
            let first = u64::from(half(32)) << 32 | u64::from(half(0));
            from[THREAD as usize] = Global::new(first + u64::from(lane_id() % 8 * 16));
        });
        Self {
            from,
            stages: Shared::at(side * BYTES_FOR_A_SIDE),
        }
    }

    #[inline(always)]
    fn place(&self, line: u32, thread: u32, part: u32) -> Shared<T> {
        let offset = line % 2 * BYTES_IN_A_STAGE + thread * BYTES_FOR_A_THREAD + part * 16;
        self.stages.skip(offset).cast()
    }

    /// Starts to copy a line of every thread's row, if it `is_wanted`.
    ///
    /// # Safety
    /// The rows are aligned and have the line. Every thread of the block makes this same call, and a barrier has followed
    /// the reading of the line two before.
    #[inline(always)]
    pub unsafe fn start(&self, line: u32, is_wanted: bool) {
        let (first, part) = (thread_idx_x() / 8 * 8, thread_idx_x() % 8);
        unrolled!(THREAD in 0 1 2 3 4 5 6 7 => {
            let from = self.from[THREAD as usize].skip((line * Self::AXES_IN_A_LINE).into());
            // SAFETY: the row has this line, and the stage is free, which the caller guarantees.
            unsafe { copy::start_if(is_wanted, from, self.place(line, first + THREAD, part)) };
        });
    }

    /// # Safety
    /// The line was started before the last [`arrive`], and the line two later has not been.
    #[inline(always)]
    pub unsafe fn line(&self, line: u32) -> Line<T> {
        let mut values = [T::Widest::zeroed(); 8];
        unrolled!(PART in 0 1 2 3 4 5 6 7 => {
            // SAFETY: the line has arrived, which the caller guarantees.
            values[PART as usize] = unsafe { self.place(line, thread_idx_x(), PART).load() };
        });
        values
    }
}

/// Waits for every line that has been started.
///
/// # Safety
/// Every thread of the block makes this same call.
#[inline(always)]
pub(super) unsafe fn arrive() {
    copy::commit();
    copy::wait::<0>();
    // SAFETY: the whole block is here, which the caller guarantees.
    unsafe { sync_threads() };
}
