//! What the jobs share that give a range of rows, whole or as a stream of blocks.

use std::ops::{Bound, Range};
use std::sync::Arc;

use bytemuck::Pod;

use super::pipelined;
use crate::base::error::require;
use crate::base::memory;
use crate::base::progress::{Callback, Reporter, guarded};
use crate::runtime::cpu::Cpu;
use crate::runtime::gpu::{Buffer, Gpu};
use crate::{Backend, Error, Result};

/// Long enough that starting a block costs little, and short enough to keep the pipeline full.
pub(crate) const BYTES_IN_A_BLOCK: u64 = 32 << 20;

/// One block is being taken while one is filled, which a GPU does by way of its own memory.
pub(crate) fn buffer_count(on_gpu: bool) -> u64 {
    2 + u64::from(on_gpu)
}

/// The rows within `bounds`, if they are among `count`.
pub(crate) fn row_range(bounds: (Bound<u64>, Bound<u64>), count: u64) -> Result<Range<u64>> {
    let start = match bounds.0.map(u128::from) {
        Bound::Included(start) => start,
        Bound::Excluded(before) => before + 1,
        Bound::Unbounded => 0,
    };
    let end = match bounds.1.map(u128::from) {
        Bound::Included(last) => last + 1,
        Bound::Excluded(end) => end,
        Bound::Unbounded => count.into(),
    };
    require!(
        start.max(end) <= count.into(),
        "the rows asked for reach {}, and there are {count}",
        start.max(end)
    );
    require!(
        start <= end,
        "the rows asked for start at {start}, after their end at {end}"
    );
    Ok(start as u64..end as u64)
}

/// A result on its way to `take`, which has each block on this thread while the next is filled.
pub(crate) struct Stream<'a, 'c, 't, I, B, T> {
    pub cpu: &'a Cpu,
    /// Each block's number of pieces, and what describes it.
    pub blocks: I,
    /// The most pieces in a block, and those in all of them.
    pub longest: u64,
    pub total: u64,
    /// Progress counts pieces, as a result can have more values than 64 bits could.
    pub values_in_a_piece: u64,
    pub progress: &'a mut Callback<'c>,
    pub take: &'a mut Take<'t, B, T>,
}

pub(crate) type Take<'a, B, T> = dyn FnMut(&B, &[T]) -> Result<()> + 'a;

impl<I: Iterator<Item = (u64, B)>, B: Sync, T: Pod + Send> Stream<'_, '_, '_, I, B, T> {
    pub fn on_cpu(self, fill: impl FnMut(&B, &mut [T]) -> Result<()> + Send) -> Result<()> {
        let length = usize::try_from(self.longest * self.values_in_a_piece).unwrap_or(usize::MAX);
        let (mut first, mut second) = (memory::allocate(length)?, memory::allocate(length)?);
        self.through([&mut first, &mut second], Backend::Cpu, fill)
    }

    /// `fill` puts a block at the start of the buffer.
    pub fn on_gpu(
        self,
        gpu: &Arc<Gpu>,
        fill: impl Fn(&B, &Buffer) -> Result<()> + Sync,
    ) -> Result<()> {
        let length = self.longest * self.values_in_a_piece;
        let buffer = gpu.allocate::<T>(length)?;
        let mut staging = gpu.staging::<T>(length as usize)?;
        self.through(staging.halves(), gpu.backend(), |block, values| {
            fill(block, &buffer)?;
            buffer.read(0, values)
        })
    }

    fn through(
        mut self,
        buffers: [&mut [T]; 2],
        backend: Backend,
        mut fill: impl FnMut(&B, &mut [T]) -> Result<()> + Send,
    ) -> Result<()> {
        let mut reporter = Reporter::start(self.total, backend, self.progress)?;
        let length = |pieces: &u64| (pieces * self.values_in_a_piece) as usize;
        pipelined(
            self.cpu,
            &mut self.blocks,
            buffers,
            &mut |(pieces, block), values| fill(block, &mut values[..length(pieces)]),
            &mut |(pieces, block), values, time| {
                (self.take)(block, &values[..length(pieces)])?;
                reporter.advance(*pieces, time)
            },
        )
    }
}

/// Carries the error of a caller's callback past code that knows only [`Error`].
pub(crate) struct Refusal<E>(Option<E>);

impl<E: From<Error>> Refusal<E> {
    pub fn new() -> Self {
        Self(None)
    }

    /// Keeps the callback's error, and cancels the job in its place.
    pub fn call(&mut self, callback: impl FnOnce() -> Result<(), E>) -> Result<()> {
        self.0 = guarded(callback)?.err();
        self.0.as_ref().map_or(Ok(()), |_| Err(Error::Cancelled))
    }

    /// The callback's error, or else how the job ended.
    pub fn or(self, outcome: Result<()>) -> Result<(), E> {
        self.0.map_or_else(|| Ok(outcome?), Err)
    }
}
