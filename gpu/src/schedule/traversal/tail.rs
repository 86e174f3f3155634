//! The part of a row's record that is too long for registers, and that a recorder keeps in memory as it goes.

use bytemuck::Pod;

use super::Memory;
use crate::arch::global::Global;
use crate::math::vector::Vector;

/// The tails of a band: one for each row and chunk. They lie in blocks of [`Tails::ROWS`] rows, and in a block value
/// after value, so that a packet's lanes take neighbouring words.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tails {
    /// At a multiple of 16.
    pub first: Global<u8>,
    /// Of one.
    pub bytes: u64,
}

impl Tails {
    /// Those of the largest packet.
    pub const ROWS: u32 = 128;

    /// That of a row of a band of so many, in its first chunk.
    #[inline(always)]
    pub(super) fn of(self, row: u32, rows: u32) -> Tail {
        let (in_block, before) = (row % Self::ROWS, row / Self::ROWS * Self::ROWS);
        Tail {
            block: self.first.skip(u64::from(before) * self.bytes),
            row: in_block,
            in_a_chunk: u64::from(rows.next_multiple_of(Self::ROWS)) * self.bytes,
        }
    }
}

/// The tail of one row in one chunk, which those of a thread's other rows follow.
#[derive(Clone, Copy)]
pub struct Tail {
    block: Global<u8>,
    row: u32,
    in_a_chunk: u64,
}

impl Tail {
    pub const NONE: Self = Self {
        block: Global::NONE,
        row: 0,
        in_a_chunk: 0,
    };

    /// The same row's, so many chunks on.
    #[inline(always)]
    pub fn later(self, chunks: u32) -> Self {
        Self {
            block: self.block.skip(u64::from(chunks) * self.in_a_chunk),
            ..self
        }
    }

    /// That of the row so many further on, among the same [`Tails::ROWS`].
    #[inline(always)]
    pub fn below(self, rows: u32) -> Self {
        Self {
            row: self.row + rows,
            ..self
        }
    }

    /// What follows so many values of it.
    #[inline(always)]
    pub fn skip<E>(self, values: u32) -> Self {
        let bytes = u64::from(values) * (size_of::<E>() as u32 * Tails::ROWS) as u64;
        Self {
            block: self.block.skip(bytes),
            ..self
        }
    }

    /// Its first value, where a thread of so many rows keeps one for them all.
    #[inline(always)]
    pub fn of_thread<E: Pod>(self, rows: usize) -> Global<E> {
        self.block.cast().skip((self.row / rows as u32).into())
    }

    /// The value with this number, for each of a thread's rows.
    ///
    /// # Safety
    /// The tails have it written, and are this thread's alone. The row is a multiple of the lanes.
    #[inline(always)]
    pub unsafe fn load<M: Memory, V: Vector>(self, number: u32) -> V {
        let at = self.skip::<V::Scalar>(number).of_thread::<V::Scalar>(1);
        // SAFETY: the caller guarantees the values, which are aligned to their whole size.
        unsafe {
            match size_of::<V>() {
                // One instruction.
                16 => bytemuck::cast(M::load(at.cast::<u128>())),
                _ => M::load(at.cast()),
            }
        }
    }

    /// # Safety
    /// As for [`Tail::load`], but it need not be written.
    #[inline(always)]
    pub unsafe fn store<M: Memory, V: Vector>(self, number: u32, values: V) {
        let at = self.skip::<V::Scalar>(number).of_thread::<V::Scalar>(1);
        // SAFETY: the caller guarantees the room, which is aligned to its whole size.
        unsafe {
            match size_of::<V>() {
                16 => M::store(at.cast::<u128>(), bytemuck::cast(values)),
                _ => M::store(at.cast(), values),
            }
        }
    }

    /// # Safety
    /// As for [`Tail::load`].
    #[inline(always)]
    pub unsafe fn add<M: Memory, V: Vector>(self, number: u32, values: V) {
        // SAFETY: the caller guarantees the value.
        unsafe { self.store::<M, V>(number, self.load::<M, V>(number) + values) }
    }
}
