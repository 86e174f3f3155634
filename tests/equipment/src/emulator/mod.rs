//! A [`Driver`] that runs the kernels' own source on the host, under the library's own schedules.
//!
//! It panics on what a GPU would get wrong in silence: an access outside an allocation or off its
//! alignment, a race or an unwritten word in shared memory, and a barrier or shuffle that some
//! threads miss. Fresh memory holds NaN. Blocks and warps run in an order drawn from a seed.

mod block;
pub mod formula;
mod memory;
mod own;
mod own_columns;
mod shared;

use std::ffi::c_void;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use probe::Probe;
use tuplewise::internal::{Card, Driver, KernelId, LoadOptions, Module};
use tuplewise::{Device, Result, Term};
use tuplewise_gpu::arch::kernel::{self, Kernel};
use tuplewise_gpu::arch::thread::{block_idx_x, thread_idx_x};
use tuplewise_gpu::jobs::pairs::tiles::ReducePairs;
use tuplewise_gpu::manifest;
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::reduce::{Merge, Summarise};
use tuplewise_gpu::terms::BuiltIn;

pub use block::Launch;
pub use memory::Memory;

/// An emulated GPU.
pub struct Emulator {
    seed: u64,
    card: Card,
    first_row: u64,
    memory: Arc<Memory>,
    /// `None` once it is unloaded.
    kernels: Arc<Mutex<Vec<Option<Loaded>>>>,
    launches: Option<Sender<Launched>>,
    runs_kernels: bool,
    /// Whether a kernel would still be running on a real GPU.
    is_busy: AtomicBool,
}

/// So slow that small jobs take several launches.
pub const SLOW_CARD: Card = Card {
    capability: (9, 0),
    multiprocessors: 1,
    f32_per_second: 1e8,
    f64_ratio: 1,
    most_shared_bytes: 99 << 10,
    has_memory_pools: true,
};

/// Those that take other kernels than [`SLOW_CARD`]: the oldest, and one with room for the `f64` tensor cores' kernel.
pub const OTHER_CARDS: [Card; 2] = [
    Card {
        capability: (7, 0),
        ..SLOW_CARD
    },
    Card {
        most_shared_bytes: 227 << 10,
        ..SLOW_CARD
    },
];

/// A launch, as it is reported.
#[derive(Clone, Debug)]
pub struct Launched {
    /// Where the kernel is.
    pub module: Module,
    /// The kernel's name.
    pub entry: String,
    /// What it was loaded with.
    pub options: LoadOptions,
    /// The size of the grid.
    pub blocks: u32,
}

#[derive(Clone)]
struct Loaded {
    module: Module,
    entry: String,
    options: LoadOptions,
    body: Body,
    most_shared_bytes: u32,
}

/// One thread of a kernel.
#[derive(Clone, Copy)]
enum Body {
    Whole(kernel::Body),
    /// Also takes the first row to compute.
    Windowed(unsafe fn(u64, *const c_void)),
}

impl Emulator {
    /// One that orders its blocks and warps by this seed.
    pub fn new(seed: u64) -> Self {
        Self {
            seed,
            card: SLOW_CARD,
            runs_kernels: true,
            is_busy: false.into(),
            first_row: 0,
            memory: Arc::default(),
            kernels: Arc::default(),
            launches: None,
        }
    }

    /// Leaves out the tiles that start above this row, so that the end of a huge job can be checked.
    pub fn only_rows_from(self, first_row: u64) -> Self {
        let card = Card {
            f32_per_second: 1e13,
            multiprocessors: 128,
            ..self.card
        };
        Self {
            first_row,
            card,
            ..self
        }
    }

    /// Reports these properties, and panics if it is asked for what they rule out.
    pub fn as_card(self, card: Card) -> Self {
        Self { card, ..self }
    }

    /// Runs no kernel, so that the launches of a huge job can be watched. Its memory holds zeros, as the
    /// host takes sizes from there.
    pub fn without_running(self) -> Self {
        Self {
            runs_kernels: false,
            ..self
        }
    }

    /// Sends each launch as it starts.
    pub fn reporting_launches(self, launches: Sender<Launched>) -> Self {
        Self {
            launches: Some(launches),
            ..self
        }
    }

    /// Its memory, which can still be watched once it is a device.
    pub fn memory(&self) -> Arc<Memory> {
        Arc::clone(&self.memory)
    }

    /// Counts the kernels that it has loaded and not unloaded, also once it is a device.
    pub fn kernel_count(&self) -> impl Fn() -> usize + use<> {
        let kernels = Arc::clone(&self.kernels);
        move || kernels.lock().unwrap().iter().flatten().count()
    }

    /// The device that runs on it.
    pub fn into_device(self) -> Device {
        Device::from_driver(Box::new(self), 0)
    }
}

// SAFETY: its addresses are those of memory on the host.
unsafe impl Driver for Emulator {
    fn card(&self) -> Card {
        self.card
    }

    fn allocate(&self, bytes: u64) -> Result<u64> {
        assert!(self.card.has_memory_pools, "the card has no pool");
        self.allocate_plainly(bytes)
    }

    fn allocate_plainly(&self, bytes: u64) -> Result<u64> {
        let address = self.memory.try_allocate(bytes as usize)?;
        if !self.runs_kernels {
            // SAFETY: these bytes were just allocated.
            unsafe { (address as *mut u8).write_bytes(0, bytes as usize) };
        }
        Ok(address)
    }

    unsafe fn free_plainly(&self, address: u64) {
        assert!(
            !self.is_busy.load(Relaxed),
            "a plain free before the queue was waited for"
        );
        // SAFETY: nothing uses the allocation any more, which the caller guarantees.
        unsafe { self.memory.free(address) };
    }

    unsafe fn free(&self, address: u64, _bytes: u64) {
        assert!(self.card.has_memory_pools, "the card has no pool");
        // SAFETY: nothing uses the allocation any more, which the caller guarantees.
        unsafe { self.memory.free(address) };
    }

    fn idle_bytes(&self) -> Result<u64> {
        Ok(0)
    }

    fn trim(&self) -> Result<()> {
        Ok(())
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<*mut u8> {
        Ok(self.memory.try_allocate(bytes)? as *mut u8)
    }

    unsafe fn free_pinned(&self, address: *mut u8) {
        // SAFETY: nothing uses the allocation any more, which the caller guarantees.
        unsafe { self.memory.free(address as u64) };
    }

    fn wait(&self) -> Result<()> {
        self.is_busy.store(false, Relaxed);
        Ok(())
    }

    fn wait_for_every_stream(&self) -> Result<()> {
        self.wait()
    }

    unsafe fn upload(&self, address: u64, bytes: &[u8]) -> Result<()> {
        self.memory.map().check(address, bytes.len(), 1);
        // SAFETY: the bytes lie in one allocation, as just checked.
        unsafe { (address as *mut u8).copy_from(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    unsafe fn download(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        self.memory.map().check(address, bytes.len(), 1);
        // SAFETY: the bytes lie in one allocation, as just checked.
        unsafe { (address as *const u8).copy_to(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    unsafe fn copy(&self, from: u64, to: u64, bytes: u64) -> Result<()> {
        // SAFETY: `from` has so many bytes, in another allocation than `to`, which the caller guarantees.
        unsafe {
            self.upload(
                to,
                std::slice::from_raw_parts(from as *const u8, bytes as usize),
            )
        }
    }

    fn load(&self, module: Module, entry: &str, options: &LoadOptions) -> Result<KernelId> {
        let body = match (module.declaration(), entry) {
            (Some(_), "pairs_f32_BuiltIn") => Body::Windowed(windowed::<f32, BuiltIn>),
            (Some(_), "pairs_f64_BuiltIn") => Body::Windowed(windowed::<f64, BuiltIn>),
            (None, "pairs_f32_Probe") => Body::Windowed(windowed::<f32, Probe>),
            (None, "pairs_f64_Probe") => Body::Windowed(windowed::<f64, Probe>),
            (None, _) => Body::Whole(own::body(entry).expect("the tests have that kernel")),
            (Some(module), _) => {
                Body::Whole(manifest::body(module.name, entry).expect("the module has that kernel"))
            }
        };
        let mut options = options.clone();
        if let Some(module) = module.declaration() {
            assert!(module.target <= self.card.capability);
            // So that a kernel which reads any other panics.
            let is_declared = |slot| module.constants().any(|it| it.slots().contains(&slot));
            options.constants.retain(|&(slot, _)| is_declared(slot));
        }
        let mut kernels = self.kernels.lock().unwrap();
        kernels.push(Some(Loaded {
            module,
            entry: entry.into(),
            options,
            body,
            most_shared_bytes: Card::PLAIN_SHARED_BYTES,
        }));
        Ok(KernelId(kernels.len() - 1))
    }

    unsafe fn unload(&self, kernel: KernelId) {
        let unloaded = self.kernels.lock().unwrap()[kernel.0].take();
        unloaded.expect("it is unloaded once");
    }

    fn opt_in_to_shared_memory(&self, kernel: KernelId) -> Result<()> {
        let mut kernels = self.kernels.lock().unwrap();
        let loaded = kernels[kernel.0].as_mut().expect("it is still loaded");
        loaded.most_shared_bytes = self.card.most_shared_bytes;
        Ok(())
    }

    unsafe fn launch(
        &self,
        kernel: KernelId,
        blocks: u32,
        shared_bytes: u32,
        arguments: *const c_void,
    ) -> Result<()> {
        let Loaded {
            module,
            entry,
            options,
            body,
            most_shared_bytes,
        } = self.kernels.lock().unwrap()[kernel.0]
            .clone()
            .expect("it is still loaded");
        assert!(blocks > 0, "a launch with no blocks");
        assert!(shared_bytes <= most_shared_bytes, "too much shared memory");
        if let Some(launches) = &self.launches {
            _ = launches.send(Launched {
                module,
                entry,
                options: options.clone(),
                blocks,
            });
        }
        self.is_busy.store(true, Relaxed);
        if !self.runs_kernels {
            return Ok(());
        }
        let first_row = self.first_row;
        let launch = Launch {
            blocks,
            threads: module.threads(),
            shared_bytes,
            options,
            memory: self.memory.map(),
        };
        // SAFETY: `arguments` points at this kernel's argument struct, which the caller guarantees.
        launch.run(&mut Rng::with_seed(self.seed), move || unsafe {
            match body {
                Body::Whole(body) => body(arguments),
                Body::Windowed(body) => body(first_row, arguments),
            }
        });
        Ok(())
    }
}

/// # Safety
/// `arguments` points at a valid `ReducePairs<T, F, Summarise, 1>`.
unsafe fn windowed<T: Scalar, F: Term>(first_row: u64, arguments: *const c_void) {
    // SAFETY: the caller guarantees the arguments, whose `partials` have room for a summary a block.
    unsafe {
        let kernel = arguments.cast::<ReducePairs<T, F, Summarise, 1>>().read();
        let block = u64::from(block_idx_x());
        if kernel.tiling.tile(kernel.first_tile + block).first_row >= first_row {
            kernel.run();
        } else if thread_idx_x() == 0 {
            kernel
                .partials
                .skip(block)
                .store(kernel.reducer.reduction.empty());
        }
    }
}
