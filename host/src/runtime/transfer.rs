//! Large copies between the host and a GPU. The GPU reads and writes pinned memory several times
//! faster than any other, so they pass through two pinned buffers, while threads fill or empty the other.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{Arc, MutexGuard, PoisonError};

use bytemuck::Pod;

use super::cpu::Cpu;
use super::gpu::{Buffer, Gpu};
use super::parallel;
use super::pipeline::pipelined;
use crate::Result;

/// Below this, pinning the buffers takes longer than it saves.
pub(crate) const LEAST_STAGED_BYTES: u64 = 64 << 20;
/// Below this, waking threads takes longer than it saves, even if the buffers are pinned.
const LEAST_SHARED_BYTES: u64 = 8 << 20;
/// A copy has four pieces, so that most of it overlaps, unless they would be smaller or larger than this.
const BYTES_IN_A_PIECE: (usize, usize) = (4 << 20, 16 << 20);
pub(crate) const BYTES_FOR_A_THREAD: usize = 1 << 20;
/// Two huge pages.
pub(crate) const BYTES_TO_FAULT_IN: usize = 4 << 20;

/// Pinned memory of the host's, all of it written. Pinning is slow, so the GPU keeps the last.
pub(crate) struct Pinned {
    address: usize,
    bytes: usize,
}

/// Two pinned buffers of `T`.
pub(crate) struct Staging<'a, T> {
    gpu: &'a Gpu,
    pinned: Option<Pinned>,
    length: usize,
    element: PhantomData<T>,
}

impl Gpu {
    pub fn staging<T: Pod>(&self, length: usize) -> Result<Staging<'_, T>> {
        let bytes = length.saturating_mul(2 * size_of::<T>()).max(1);
        let kept = self.spare_pinned().take_if(|pinned| pinned.bytes >= bytes);
        let pinned = match kept {
            Some(pinned) => pinned,
            None => {
                self.keep_pinned(None);
                let address = self.driver.allocate_pinned(bytes)?;
                // SAFETY: the driver has just allocated so many bytes there.
                unsafe { address.write_bytes(0, bytes) };
                Pinned {
                    address: address.expose_provenance(),
                    bytes,
                }
            }
        };
        Ok(Staging {
            gpu: self,
            pinned: Some(pinned),
            length,
            element: PhantomData,
        })
    }

    /// The buffers for a copy of so many bytes, if they repay it. They are kept, so copies that are each too small
    /// to repay pinning them do so together.
    fn staging_for_a_copy<T: Pod>(&self, bytes: usize) -> Result<Option<Staging<'_, T>>> {
        let bytes = bytes as u64;
        let repays = bytes >= LEAST_SHARED_BYTES
            && self.copied_bytes.fetch_add(bytes, Ordering::Relaxed) + bytes >= LEAST_STAGED_BYTES;
        let staging = || self.staging(BYTES_IN_A_PIECE.1 / size_of::<T>());
        repays.then(staging).transpose()
    }

    /// Keeps this for the next job, and frees what was kept before.
    pub(super) fn keep_pinned(&self, pinned: Option<Pinned>) {
        let older = std::mem::replace(&mut *self.spare_pinned(), pinned);
        if let Some(older) = older {
            // SAFETY: this driver allocated it, and every copy has waited for its end.
            unsafe { self.driver.free_pinned(older.pointer()) };
        }
    }

    fn spare_pinned(&self) -> MutexGuard<'_, Option<Pinned>> {
        self.pinned.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Pinned {
    fn pointer(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.address)
    }
}

impl<T: Pod> Staging<'_, T> {
    pub fn halves(&mut self) -> [&mut [T]; 2] {
        let pinned = self.pinned.as_ref().expect("it is taken only on drop");
        // SAFETY: it has room for both, is aligned and written, and is this value's alone.
        let both =
            unsafe { std::slice::from_raw_parts_mut(pinned.pointer().cast(), 2 * self.length) };
        both.split_at_mut(self.length).into()
    }
}

impl<T> Drop for Staging<'_, T> {
    fn drop(&mut self) {
        self.gpu.keep_pinned(self.pinned.take());
    }
}

impl Buffer {
    /// Fills the buffer with `values`.
    pub fn upload<T: Pod + Send + Sync>(&self, values: &[T]) -> Result<()> {
        let Some(mut staging) = self.gpu.staging_for_a_copy(size_of_val(values))? else {
            return self.write(0, values);
        };
        pipelined(
            &Cpu::new(),
            &mut pieces::<T>(values.len()),
            staging.halves(),
            &mut |piece, staged| {
                copy(&values[piece.clone()], &mut staged[..piece.len()]);
                Ok(())
            },
            &mut |piece, staged, _| self.write(piece.start, &staged[..piece.len()]),
        )
    }

    /// Queues a copy of the first `bytes > 0` of another buffer of this GPU, to this `offset` in bytes.
    pub fn copy_from(&self, offset: u64, source: &Self, bytes: u64) -> Result<()> {
        assert!(Arc::ptr_eq(&self.gpu, &source.gpu) && self.address != source.address);
        assert!(bytes <= source.bytes && offset.saturating_add(bytes) <= self.bytes);
        // SAFETY: they are two buffers of this GPU, which have these bytes, as asserted.
        unsafe { (self.gpu.driver).copy(source.address, self.address + offset, bytes) }
    }

    /// Reads the whole buffer.
    pub fn download<T: Pod + Send + Sync>(&self, values: &mut [T]) -> Result<()> {
        self.download_from(0, values)
    }

    /// Reads from element `first` on.
    pub fn download_from<T: Pod + Send + Sync>(
        &self,
        first: usize,
        values: &mut [T],
    ) -> Result<()> {
        if size_of_val(values) as u64 >= LEAST_SHARED_BYTES {
            fault_in(values);
        }
        let Some(mut staging) = self.gpu.staging_for_a_copy(size_of_val(values))? else {
            return self.read(first, values);
        };
        pipelined(
            &Cpu::new(),
            &mut pieces::<T>(values.len()),
            staging.halves(),
            &mut |piece, staged| self.read(first + piece.start, &mut staged[..piece.len()]),
            &mut |piece, staged, _| {
                copy(&staged[..piece.len()], &mut values[piece.clone()]);
                Ok(())
            },
        )
    }
}

/// Touches each page of memory that is about to be overwritten. Each thread takes a long stretch, which
/// is faster than faulting during a copy, where threads share huge pages and wait for the slowest.
pub(crate) fn fault_in<T: Pod + Send>(fresh: &mut [T]) {
    const PAGE: usize = 4096;
    parallel::for_each_chunk(fresh, BYTES_TO_FAULT_IN / size_of::<T>(), &|_, piece| {
        piece
            .iter_mut()
            .step_by(PAGE / size_of::<T>())
            .for_each(|first| *first = T::zeroed());
    });
}

/// Copies on several threads, as one cannot keep up with the GPU.
pub(crate) fn copy<T: Pod + Send + Sync>(from: &[T], to: &mut [T]) {
    let length = BYTES_FOR_A_THREAD / size_of::<T>();
    parallel::for_each_chunk(to, length, &|first, to| {
        to.copy_from_slice(&from[first..][..to.len()])
    });
}

/// The pieces of `count` values.
fn pieces<T>(count: usize) -> impl Iterator<Item = Range<usize>> + use<T> {
    let (least, most) = BYTES_IN_A_PIECE;
    let length = (count.div_ceil(4)).clamp(least / size_of::<T>(), most / size_of::<T>());
    let starts = (0..count).step_by(length);
    starts.map(move |start| start..count.min(start + length))
}
