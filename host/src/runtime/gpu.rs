//! A GPU with its loaded kernels and its buffers. This is always compiled, and reaches the hardware only through
//! [`Driver`], so tests run the same schedules on an emulator.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use bytemuck::Pod;
use tuplewise_gpu::arch::constant::Setting;
use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::kernel::Kernel;
use tuplewise_gpu::block::sort::{Fill, VALUES_IN_A_MOVE};

use super::cache::Cache;
use super::card::Card;
use super::driver::{Driver, KernelId, LoadOptions};
use super::module::{Entry, Location};
use super::transfer;
use crate::{Backend, Error, Result};

/// A driver, and the kernels that it has loaded.
pub(crate) struct Gpu {
    pub(crate) driver: Box<dyn Driver>,
    pub card: Card,
    index: usize,
    loaded: Mutex<Cache>,
    pub(crate) pinned: Mutex<Option<transfer::Pinned>>,
    /// In the copies that pinned memory could have sped up, since the last trim.
    pub(super) copied_bytes: AtomicU64,
}

impl Gpu {
    pub fn new(driver: Box<dyn Driver>, index: usize) -> Arc<Self> {
        Self::as_card(driver.card(), driver, index)
    }

    pub fn as_card(card: Card, driver: Box<dyn Driver>, index: usize) -> Arc<Self> {
        Arc::new(Self {
            card,
            driver,
            index,
            loaded: Mutex::default(),
            pinned: Mutex::default(),
            copied_bytes: AtomicU64::new(0),
        })
    }

    pub fn backend(&self) -> Backend {
        Backend::Cuda(self.index)
    }

    /// Waits for the queued work.
    pub fn wait(&self) -> Result<()> {
        self.driver.wait()
    }

    pub fn trim(&self) -> Result<()> {
        self.keep_pinned(None);
        self.copied_bytes.store(0, Ordering::Relaxed);
        self.driver.trim()
    }

    /// Room for `count` values of `T`, which hold nothing in particular.
    pub fn allocate<T>(self: &Arc<Self>, count: u64) -> Result<Buffer> {
        let bytes = count.saturating_mul(size_of::<T>() as u64);
        let address = match (bytes, self.card.has_memory_pools) {
            (0, _) => 0,
            (_, true) => self.driver.allocate(bytes)?,
            (_, false) => self.driver.allocate_plainly(bytes)?,
        };
        Ok(Buffer {
            gpu: Arc::clone(self),
            address,
            bytes,
            is_borrowed: false,
        })
    }

    /// `count` copies of a value of up to 8 bytes.
    pub(crate) fn filled<T: Pod>(self: &Arc<Self>, count: u64, value: T) -> Result<Buffer> {
        let bytes = bytemuck::bytes_of(&value);
        let value = u64::from_ne_bytes(std::array::from_fn(|k| bytes[k % bytes.len()]));
        let count = (count * size_of::<T>() as u64).div_ceil(8);
        let buffer = self.allocate::<u64>(count)?;
        let fill = Fill {
            words: buffer.global(),
            count,
            value,
        };
        // SAFETY: the buffer was just allocated with `count` words.
        unsafe { self.cover(count, VALUES_IN_A_MOVE, fill) }.map(|()| buffer)
    }

    /// The kernel, compiled with these options on first use.
    pub fn load<K: Kernel>(&self, entry: Entry<K>, options: LoadOptions) -> Result<Loaded<'_, K>> {
        Ok(Loaded {
            gpu: self,
            id: self.kernel_at(entry.location(), options)?,
            arguments: PhantomData,
        })
    }

    /// The library's own kernel that takes `K`, with these constants.
    pub fn load_built_in<K: Kernel>(
        &self,
        constants: impl IntoIterator<Item = Setting>,
    ) -> Result<Loaded<'_, K>> {
        self.load(Entry::built_in(), LoadOptions::of(constants))
    }

    /// Queues a kernel that has no constants, with as many blocks as `count` things need, if any.
    ///
    /// # Safety
    /// As for [`Loaded::launch`].
    pub unsafe fn cover<K: Kernel>(&self, count: u64, in_a_block: u32, arguments: K) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        let kernel = self.load(Entry::built_in(), LoadOptions::default())?;
        // SAFETY: the caller guarantees that the arguments suit so many blocks.
        unsafe { kernel.cover(count, in_a_block, arguments) }
    }

    fn kernel_at(&self, location: Location, options: LoadOptions) -> Result<Arc<KernelId>> {
        let loaded = || self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (location, options);
        if let Some(id) = loaded().get(&key) {
            return Ok(id);
        }
        let ((module, name), options) = &key;
        for constant in module.declaration().iter().flat_map(|it| it.constants()) {
            let is_set = constant
                .slots()
                .all(|slot| options.constant(slot).is_some());
            assert!(is_set, "{name} is loaded without {}", constant.name);
        }
        if let Some((major, minor)) = module.target().filter(|&it| it > self.card.capability) {
            let (backend, own) = (self.backend(), self.card.capability);
            return Err(Error::no_gpu(format!(
                "the kernel {name} needs compute capability {major}.{minor}, and {backend} has {}.{}",
                own.0, own.1
            )));
        }
        // Unlocked, so that other threads' jobs go on while this one compiles.
        let id = self.driver.load(*module, name, options)?;
        let (id, unwanted) = loaded().insert(key, id);
        for kernel in unwanted {
            self.wait()?;
            // SAFETY: no job holds it, the cache no longer gives it, and its launches have ended.
            unsafe { self.driver.unload(kernel) };
        }
        Ok(id)
    }

    /// Lets a kernel have so much shared memory for a block.
    fn grant_shared_memory(&self, kernel: KernelId, bytes: u32) -> Result<()> {
        let (backend, most) = (self.backend(), self.card.most_shared_bytes);
        if bytes <= Card::PLAIN_SHARED_BYTES {
            Ok(())
        } else if bytes <= most {
            self.driver.opt_in_to_shared_memory(kernel)
        } else {
            Err(Error::no_gpu(format!(
                "a kernel needs {bytes} bytes of shared memory, and {backend} has {most} for a block"
            )))
        }
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        self.keep_pinned(None);
    }
}

/// A kernel that takes the arguments `K`.
pub(crate) struct Loaded<'a, K> {
    gpu: &'a Gpu,
    id: Arc<KernelId>,
    arguments: PhantomData<K>,
}

impl<K: Kernel> Loaded<'_, K> {
    /// Queues it with as many blocks as `count` things need, if any.
    ///
    /// # Safety
    /// As for [`Loaded::launch`].
    pub unsafe fn cover(&self, count: u64, in_a_block: u32, arguments: K) -> Result<()> {
        let blocks = u32::try_from(count.div_ceil(in_a_block.into()));
        match blocks.expect("so much does not fit a GPU's memory") {
            0 => Ok(()),
            // SAFETY: the caller guarantees that the arguments suit so many blocks.
            blocks => unsafe { self.launch(blocks, arguments) },
        }
    }

    /// Queues the kernel, and does not wait.
    ///
    /// # Safety
    /// `arguments` and `blocks` are as `K` documents.
    pub unsafe fn launch(&self, blocks: u32, arguments: K) -> Result<()> {
        let (gpu, shared_bytes) = (self.gpu, arguments.shared_bytes());
        gpu.grant_shared_memory(*self.id, shared_bytes)?;
        // SAFETY: an `Entry<K>` takes a `K`, and the caller guarantees that this one is valid.
        unsafe {
            gpu.driver.launch(
                *self.id,
                blocks,
                shared_bytes,
                (&raw const arguments).cast(),
            )
        }
    }
}

/// GPU memory, which is freed once the work queued so far is done with it.
pub(crate) struct Buffer {
    pub(crate) gpu: Arc<Gpu>,
    pub(crate) address: u64,
    pub(crate) bytes: u64,
    /// Whether the memory is the caller's, and is only read.
    pub(crate) is_borrowed: bool,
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
        let offset = (first as u64).saturating_mul(size_of::<T>() as u64);
        assert!(offset.saturating_add(size_of_val(values) as u64) <= self.bytes);
        (!values.is_empty()).then_some(self.address + offset)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.bytes == 0 || self.is_borrowed {
            return;
        }
        let driver = &self.gpu.driver;
        if self.gpu.card.has_memory_pools {
            // SAFETY: it came from this driver's pool, and nothing else frees it.
            unsafe { driver.free(self.address, self.bytes) }
        } else {
            // A plain free is not queued. If the wait fails, no kernel runs any more.
            _ = driver.wait();
            // SAFETY: this driver allocated it plainly, nothing else frees it, and the queue is empty.
            unsafe { driver.free_plainly(self.address) }
        }
    }
}
