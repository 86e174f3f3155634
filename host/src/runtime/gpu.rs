//! Each job's GPU schedule: its buffers, grids and passes. This is always compiled, and reaches the
//! hardware only through [`Driver`], so tests run the same schedules on an emulator.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use bytemuck::Pod;
use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::kernel::Kernel;

use super::driver::{Driver, KernelId, LoadOptions, Module};
use super::transfer;
use crate::{Backend, Result};

/// A driver, and the kernels that it has loaded.
pub(crate) struct Gpu {
    pub(crate) driver: Box<dyn Driver>,
    index: usize,
    loaded: Mutex<HashMap<(Entry, LoadOptions), KernelId>>,
    pub(crate) pinned: Mutex<Option<transfer::Pinned>>,
}

/// Where a kernel is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Entry {
    pub module: Module,
    pub name: &'static str,
}

impl Gpu {
    pub fn new(driver: Box<dyn Driver>, index: usize) -> Arc<Self> {
        Arc::new(Self {
            driver,
            index,
            loaded: Mutex::default(),
            pinned: Mutex::default(),
        })
    }

    pub fn backend(&self) -> Backend {
        Backend::Cuda(self.index)
    }

    /// As [`Driver::instructions_per_second`].
    pub fn instructions_per_second(&self, is_f64: bool) -> f64 {
        self.driver.instructions_per_second(is_f64)
    }

    /// Waits for the queued work.
    pub fn wait(&self) -> Result<()> {
        self.driver.wait()
    }

    pub fn trim(&self) -> Result<()> {
        self.keep_pinned(None);
        self.driver.trim()
    }

    /// Room for `count` values of `T`, which hold nothing in particular.
    pub fn allocate<T>(self: &Arc<Self>, count: u64) -> Result<Buffer> {
        let bytes = count.saturating_mul(size_of::<T>() as u64);
        let address = if bytes == 0 {
            0
        } else {
            self.driver.allocate(bytes)?
        };
        Ok(Buffer {
            gpu: Arc::clone(self),
            address,
            bytes,
            is_borrowed: false,
            findings: OnceLock::new(),
        })
    }

    /// The kernel, compiled with these options on first use.
    pub(crate) fn load<K: Kernel>(
        &self,
        entry: Entry,
        options: LoadOptions,
    ) -> Result<Loaded<'_, K>> {
        let loaded = || self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (entry, options);
        let known = loaded().get(&key).copied();
        let id = match known {
            Some(id) => id,
            None => {
                // Unlocked, so that other threads' jobs go on while this one compiles.
                let id = self.driver.load(entry.module, entry.name, &key.1)?;
                *loaded().entry(key).or_insert(id)
            }
        };
        Ok(Loaded {
            gpu: self,
            id,
            arguments: PhantomData,
        })
    }

    /// A kernel that has no variants.
    pub(crate) fn load_plain<K: Kernel>(
        &self,
        module: Module,
        name: &'static str,
    ) -> Result<Loaded<'_, K>> {
        self.load(Entry { module, name }, LoadOptions::default())
    }

    /// Queues a kernel that has no variants, with as many blocks as `count` things need, if any.
    ///
    /// # Safety
    /// As for [`Loaded::launch`].
    pub(crate) unsafe fn cover<K: Kernel>(
        &self,
        module: Module,
        name: &'static str,
        count: u64,
        in_a_block: u32,
        arguments: K,
    ) -> Result<()> {
        match count.div_ceil(in_a_block.into()) {
            0 => Ok(()),
            blocks => {
                let blocks = blocks
                    .try_into()
                    .expect("so much does not fit a GPU's memory");
                // SAFETY: the caller's promise.
                unsafe { self.load_plain(module, name)?.launch(blocks, arguments) }
            }
        }
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        self.keep_pinned(None);
    }
}

pub(crate) fn by_type<T, V>(for_32_bits: V, for_64_bits: V) -> V {
    if size_of::<T>() == 4 {
        for_32_bits
    } else {
        for_64_bits
    }
}

/// A kernel that takes the arguments `K`.
pub(crate) struct Loaded<'a, K> {
    gpu: &'a Gpu,
    id: KernelId,
    arguments: PhantomData<K>,
}

impl<K: Kernel> Loaded<'_, K> {
    /// Queues the kernel, and does not wait.
    ///
    /// # Safety
    /// The entry that was loaded takes `K`, and `arguments` and `blocks` are as `K` documents.
    pub(crate) unsafe fn launch(&self, blocks: u32, arguments: K) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            self.gpu.driver.launch(
                self.id,
                blocks,
                arguments.shared_bytes(),
                (&raw const arguments).cast(),
            )
        }
    }
}

/// GPU memory, which goes back to the pool once the work queued so far is done with it.
pub(crate) struct Buffer {
    pub(crate) gpu: Arc<Gpu>,
    pub(crate) address: u64,
    pub(crate) bytes: u64,
    /// Whether the memory is the caller's, and is only read.
    pub(crate) is_borrowed: bool,
    /// Of a table's cells, which never change, once they are known to be finite.
    pub(crate) findings: OnceLock<crate::primitives::elementwise::Findings>,
}

impl Buffer {
    pub fn backend(&self) -> Backend {
        self.gpu.backend()
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn global<T: Pod>(&self) -> Global<T> {
        Global::new(self.address)
    }

    /// Writes `values` from element `first` on.
    pub(crate) fn write<T: Pod>(&self, first: usize, values: &[T]) -> Result<()> {
        self.place(first, values).map_or(Ok(()), |address| {
            // SAFETY: inside the buffer, as `place` asserts.
            unsafe {
                self.gpu
                    .driver
                    .upload(address, bytemuck::cast_slice(values))
            }
        })
    }

    /// Waits for the queued work, and reads from element `first` on.
    pub fn read<T: Pod>(&self, first: usize, values: &mut [T]) -> Result<()> {
        self.place(first, values).map_or(Ok(()), |address| {
            // SAFETY: inside the buffer, as `place` asserts.
            unsafe {
                self.gpu
                    .driver
                    .download(address, bytemuck::cast_slice_mut(values))
            }
        })
    }

    /// The address of element `first`, unless there are no `values` to go there.
    fn place<T>(&self, first: usize, values: &[T]) -> Option<u64> {
        let offset = (first * size_of::<T>()) as u64;
        assert!(offset + size_of_val(values) as u64 <= self.bytes);
        (!values.is_empty()).then_some(self.address + offset)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.bytes > 0 && !self.is_borrowed {
            // SAFETY: this driver allocated it, and nothing else frees it.
            unsafe { self.gpu.driver.free(self.address, self.bytes) }
        }
    }
}
