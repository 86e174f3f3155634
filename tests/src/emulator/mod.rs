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
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use probe::Probe;
use tuplewise::internal::{Driver, KernelId, LoadOptions, Module};
use tuplewise::{Device, Result, Term};
use tuplewise_gpu::arch::kernel::Kernel;
use tuplewise_gpu::arch::thread::{block_idx_x, thread_idx_x};
use tuplewise_gpu::jobs::pairs::tiles::ReducePairs;
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::reduction::Summary;
use tuplewise_gpu::schedule::pairs::Summarise;
use tuplewise_gpu::terms::BuiltIn;

pub use block::Launch;
pub use memory::Memory;
use tuplewise_gpu::arch::kernel;

/// An emulated GPU.
pub struct Emulator {
    seed: u64,
    first_row: u64,
    memory: Arc<Memory>,
    kernels: Mutex<Vec<(Entry, Body, LoadOptions)>>,
    launches: Option<Sender<Entry>>,
}

/// A kernel's module and name.
pub type Entry = (Module, String);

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
            first_row: 0,
            memory: Arc::default(),
            kernels: Mutex::default(),
            launches: None,
        }
    }

    /// Leaves out the tiles that start above this row, so that the end of a huge job can be checked.
    pub fn only_rows_from(self, first_row: u64) -> Self {
        Self { first_row, ..self }
    }

    /// Sends each kernel's name as its launch starts.
    pub fn reporting_launches(self, launches: Sender<Entry>) -> Self {
        Self {
            launches: Some(launches),
            ..self
        }
    }

    /// Its memory, which can still be watched once it is a device.
    pub fn memory(&self) -> Arc<Memory> {
        Arc::clone(&self.memory)
    }

    /// The device that runs on it.
    pub fn into_device(self) -> Device {
        Device::from_driver(Box::new(self), 0)
    }
}

// SAFETY: its addresses are those of memory on the host.
unsafe impl Driver for Emulator {
    /// So slow that small jobs take several launches.
    fn instructions_per_second(&self, _is_f64: bool) -> f64 {
        if self.first_row == 0 { 1e8 } else { 1e13 }
    }

    fn allocate(&self, bytes: u64) -> Result<u64> {
        self.memory.try_allocate(bytes as usize)
    }

    unsafe fn free(&self, address: u64, _bytes: u64) {
        self.memory.free(address);
    }

    fn trim(&self) -> Result<()> {
        Ok(())
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<*mut u8> {
        Ok(self.memory.try_allocate(bytes)? as *mut u8)
    }

    unsafe fn free_pinned(&self, address: *mut u8) {
        self.memory.free(address as u64);
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }

    unsafe fn upload(&self, address: u64, bytes: &[u8]) -> Result<()> {
        self.memory.map().check(address, bytes.len(), 1);
        // SAFETY: just checked.
        unsafe { (address as *mut u8).copy_from(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    unsafe fn download(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        self.memory.map().check(address, bytes.len(), 1);
        // SAFETY: just checked.
        unsafe { (address as *const u8).copy_to(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    unsafe fn copy(&self, from: u64, to: u64, bytes: u64) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            self.upload(
                to,
                std::slice::from_raw_parts(from as *const u8, bytes as usize),
            )
        }
    }

    fn load(&self, module: Module, entry: &str, options: &LoadOptions) -> Result<KernelId> {
        let body = match (module, entry) {
            (Module::PairsF32, "pairs_f32_BuiltIn") => Body::Windowed(windowed::<f32, BuiltIn>),
            (Module::PairsF64, "pairs_f64_BuiltIn") => Body::Windowed(windowed::<f64, BuiltIn>),
            (Module::User(_), "pairs_f32_Probe") => Body::Windowed(windowed::<f32, Probe>),
            (Module::User(_), "pairs_f64_Probe") => Body::Windowed(windowed::<f64, Probe>),
            (Module::User(_), _) => {
                Body::Whole(own::body(entry).expect("the tests have that kernel"))
            }
            _ => Body::Whole(built_in(module, entry).expect("the module has that kernel")),
        };
        let mut kernels = self.kernels.lock().unwrap();
        kernels.push(((module, entry.into()), body, options.clone()));
        Ok(KernelId(kernels.len() - 1))
    }

    unsafe fn launch(
        &self,
        kernel: KernelId,
        blocks: u32,
        shared_bytes: u32,
        arguments: *const c_void,
    ) -> Result<()> {
        assert!(blocks > 0, "a launch with no blocks");
        let (entry, body, options) = self.kernels.lock().unwrap()[kernel.0].clone();
        if let Some(launches) = &self.launches {
            _ = launches.send(entry);
        }
        let first_row = self.first_row;
        let launch = Launch {
            blocks,
            shared_bytes,
            options,
            memory: self.memory.map(),
        };
        // SAFETY: the caller promised that these are the kernel's arguments.
        launch.run(&mut Rng::with_seed(self.seed), move || unsafe {
            match body {
                Body::Whole(body) => body(arguments),
                Body::Windowed(body) => body(first_row, arguments),
            }
        });
        Ok(())
    }
}

fn built_in(module: Module, entry: &str) -> Option<kernel::Body> {
    let (_, name) = Module::BUILT_IN.iter().find(|(each, _)| *each == module)?;
    tuplewise_gpu::manifest::body(name, entry)
}

unsafe fn windowed<T: Scalar, F: Term>(first_row: u64, arguments: *const c_void) {
    // SAFETY: `load` matched the entry to its arguments; and the kernel too stores a summary a block.
    unsafe {
        let kernel = arguments.cast::<ReducePairs<T, Summarise<F, 1>>>().read();
        let block = u64::from(block_idx_x());
        if kernel.tiling.tile(kernel.first_tile + block).first_row >= first_row {
            kernel.run();
        } else if thread_idx_x() == 0 {
            kernel.partials.skip(block).store([Summary::EMPTY]);
        }
    }
}
