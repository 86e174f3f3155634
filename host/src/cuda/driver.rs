//! [`Driver`] on a GPU's primary context, with one stream and a memory pool of its own.

use std::collections::HashMap;
use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};
use std::sync::{Mutex, PoisonError, RwLock};

use cust::context::{Context, CurrentContext};
use cust::device::{Device, DeviceAttribute};
use cust::function::{Function, FunctionAttribute};
use cust::module::Module as CudaModule;
use cust::stream::{Stream, StreamFlags};
use cust::sys;
use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;

use crate::launch::ptx::{only_entry, with_options};
use crate::launch::{Driver, KernelId, LoadOptions, Module};
use crate::{Backend, Error, Result};

/// One serves all the entries of a module of the library's own, and the named entry of a user's.
type Compilation = (Module, Option<String>, LoadOptions);

pub struct Cuda {
    index: usize,
    /// In `f32` and in `f64`.
    instructions_per_second: (f64, f64),
    // Fields drop in order, and each needs those after it.
    /// They borrow the modules in truth, and are never handed out.
    kernels: RwLock<Vec<Function<'static>>>,
    modules: Mutex<HashMap<Compilation, Box<CudaModule>>>,
    pool: Pool,
    stream: Stream,
    context: Context,
}

impl Cuda {
    pub fn start(index: usize) -> Result<Self, String> {
        let device = Device::get_device(index as u32).map_err(named)?;
        let _callers = CallersContext::save();
        let context = Context::new(device).map_err(named)?;

        let attribute = |attribute| {
            device
                .get_attribute(attribute)
                .map(f64::from)
                .map_err(named)
        };
        // An SM's f32 lanes. Some cards of capability 8 have 128, and just get shorter launches.
        let lanes = if attribute(DeviceAttribute::ComputeCapabilityMajor)? >= 9.0 {
            128.0
        } else {
            64.0
        };
        let single = attribute(DeviceAttribute::MultiprocessorCount)?
            * lanes
            * attribute(DeviceAttribute::ClockRate)?
            * 1e3;
        let double = single / attribute(DeviceAttribute::SingleToDoublePrecisionPerfRatio)?;

        Ok(Self {
            index,
            instructions_per_second: (single, double),
            kernels: RwLock::default(),
            modules: Mutex::default(),
            pool: Pool::new(device)?,
            stream: Stream::new(StreamFlags::DEFAULT, None).map_err(named)?,
            context,
        })
    }

    /// A context is current on one thread, and any thread may call, so every call starts here.
    fn enter(&self) -> Result<CallersContext> {
        let callers = CallersContext::save();
        CurrentContext::set_current(&self.context)
            .map_err(|error| failed("entering its context", named(error)))?;
        Ok(callers)
    }

    fn synchronise(&self) -> Result<()> {
        // SAFETY: the stream is this context's.
        check(unsafe { sys::cuStreamSynchronize(self.stream.as_inner()) }).map_err(|cause| {
            Error::Gpu(format!(
                "running a kernel: {cause}; the process must restart to use it again"
            ))
        })
    }
}

impl Driver for Cuda {
    fn instructions_per_second(&self, is_f64: bool) -> f64 {
        if is_f64 {
            self.instructions_per_second.1
        } else {
            self.instructions_per_second.0
        }
    }

    fn allocate(&self, bytes: u64) -> Result<u64> {
        let _entered = self.enter()?;
        let mut address = 0;
        // SAFETY: the pool and the stream are this context's.
        match unsafe {
            sys::cuMemAllocFromPoolAsync(
                &mut address,
                bytes as usize,
                self.pool.0,
                self.stream.as_inner(),
            )
        } {
            sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => Err(Error::OutOfMemory {
                backend: Backend::Cuda(self.index),
                bytes,
            }),
            code => check(code)
                .map(|()| address)
                .map_err(|cause| failed("allocating memory", cause)),
        }
    }

    unsafe fn free(&self, address: u64) {
        // This fails only once the context has, which the next call reports.
        if let Ok(_entered) = self.enter() {
            // SAFETY: the caller's promise.
            unsafe { sys::cuMemFreeAsync(address, self.stream.as_inner()) };
        }
    }

    fn trim(&self) -> Result<()> {
        let _entered = self.enter()?;
        self.synchronise()?;
        // SAFETY: the pool is alive.
        check(unsafe { sys::cuMemPoolTrimTo(self.pool.0, 0) })
            .map_err(|cause| failed("releasing memory", cause))
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<*mut u8> {
        let _entered = self.enter()?;
        let mut address = null_mut();
        // SAFETY: it writes one pointer.
        match unsafe { sys::cuMemAllocHost_v2(&mut address, bytes) } {
            sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => Err(Error::OutOfMemory {
                backend: Backend::Cpu,
                bytes: bytes as u64,
            }),
            code => check(code)
                .map(|()| address.cast())
                .map_err(|cause| failed("pinning memory", cause)),
        }
    }

    unsafe fn free_pinned(&self, address: *mut u8) {
        // As in `free`.
        if let Ok(_entered) = self.enter() {
            // SAFETY: the caller's promise.
            unsafe { sys::cuMemFreeHost(address.cast()) };
        }
    }

    fn wait(&self) -> Result<()> {
        let _entered = self.enter()?;
        self.synchronise()
    }

    unsafe fn upload(&self, address: u64, bytes: &[u8]) -> Result<()> {
        let _entered = self.enter()?;
        // SAFETY: the caller's promise. Waiting covers bytes in pinned memory, which the GPU reads
        // after the call returns.
        let code = unsafe {
            sys::cuMemcpyHtoDAsync_v2(
                address,
                bytes.as_ptr().cast(),
                bytes.len(),
                self.stream.as_inner(),
            )
        };
        check(code).map_err(|cause| failed("uploading", cause))?;
        self.synchronise()
    }

    unsafe fn download(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        let _entered = self.enter()?;
        // SAFETY: the caller's promise, and the copy is over before the borrow is.
        let code = unsafe {
            sys::cuMemcpyDtoHAsync_v2(
                bytes.as_mut_ptr().cast(),
                address,
                bytes.len(),
                self.stream.as_inner(),
            )
        };
        self.synchronise()?;
        check(code).map_err(|cause| failed("downloading", cause))
    }

    fn load(&self, module: Module, entry: &str, options: &LoadOptions) -> Result<KernelId> {
        let ptx = match module {
            Module::Support => include_str!("../../ptx/support.ptx"),
            Module::PairsF32 => include_str!("../../ptx/pairs_f32.ptx"),
            Module::PairsF64 => include_str!("../../ptx/pairs_f64.ptx"),
            Module::Rows => include_str!("../../ptx/rows.ptx"),
            Module::StripsF32 => include_str!("../../ptx/strips_f32.ptx"),
            Module::StripsF64 => include_str!("../../ptx/strips_f64.ptx"),
            Module::TilesF32 => include_str!("../../ptx/tiles_f32.ptx"),
            Module::TilesF64 => include_str!("../../ptx/tiles_f64.ptx"),
            Module::Selection => include_str!("../../ptx/selection.ptx"),
            Module::Product => include_str!("../../ptx/product.ptx"),
            Module::Columns => include_str!("../../ptx/columns.ptx"),
            Module::Grouped => include_str!("../../ptx/grouped.ptx"),
            Module::Unique => include_str!("../../ptx/unique.ptx"),
            Module::Sort => include_str!("../../ptx/sort.ptx"),
            Module::Points => include_str!("../../ptx/points.ptx"),
            Module::FormulaPairsF32 => include_str!("../../ptx/formula_pairs_f32.ptx"),
            Module::FormulaPairsF64 => include_str!("../../ptx/formula_pairs_f64.ptx"),
            Module::FormulaStripsF32 => include_str!("../../ptx/formula_strips_f32.ptx"),
            Module::FormulaStripsF64 => include_str!("../../ptx/formula_strips_f64.ptx"),
            Module::FormulaTilesF32 => include_str!("../../ptx/formula_tiles_f32.ptx"),
            Module::FormulaTilesF64 => include_str!("../../ptx/formula_tiles_f64.ptx"),
            Module::FormulaSweepF32 => include_str!("../../ptx/formula_sweep_f32.ptx"),
            Module::FormulaSweepF64 => include_str!("../../ptx/formula_sweep_f64.ptx"),
            Module::ByRowF32 => include_str!("../../ptx/by_row_f32.ptx"),
            Module::ByRowF64 => include_str!("../../ptx/by_row_f64.ptx"),
            Module::GradientF32 => include_str!("../../ptx/gradient_f32.ptx"),
            Module::GradientF64 => include_str!("../../ptx/gradient_f64.ptx"),
            Module::FormulaByRowF32 => include_str!("../../ptx/formula_by_row_f32.ptx"),
            Module::FormulaByRowF64 => include_str!("../../ptx/formula_by_row_f64.ptx"),
            Module::FormulaGradientF32 => include_str!("../../ptx/formula_gradient_f32.ptx"),
            Module::FormulaGradientF64 => include_str!("../../ptx/formula_gradient_f64.ptx"),
            Module::Arrange => include_str!("../../ptx/arrange.ptx"),
            Module::Histogram => include_str!("../../ptx/histogram.ptx"),
            Module::Nearest => include_str!("../../ptx/nearest.ptx"),
            Module::Within => include_str!("../../ptx/within.ptx"),
            Module::User(text) => text.0,
        };
        let _entered = self.enter()?;
        let not_loaded = |error| {
            Error::Gpu(format!(
                "compiling the kernel {entry}: {error:?}; a newer driver may help"
            ))
        };
        let modules = || self.modules.lock().unwrap_or_else(PoisonError::into_inner);
        let only = matches!(module, Module::User(_)).then(|| entry.to_owned());
        let key = (module, only, options.clone());
        if !modules().contains_key(&key) {
            // Unlocked, so that other threads can compile other modules meanwhile.
            let text = match &key.1 {
                Some(entry) => with_options(&only_entry(ptx, entry), options),
                None => with_options(ptx, options),
            };
            let compiled = CudaModule::from_ptx(text, &[]).map_err(not_loaded)?;
            modules().entry(key.clone()).or_insert(Box::new(compiled));
        }
        // SAFETY: the box keeps the module in place, and is dropped only after the functions.
        let function = unsafe { &*std::ptr::from_ref(&*modules()[&key]) }
            .get_function(entry)
            .map_err(not_loaded)?;
        if options.most_registers.is_some()
            && function
                .get_attribute(FunctionAttribute::LocalSizeBytes)
                .map_err(not_loaded)?
                > 0
        {
            let uncapped = LoadOptions {
                most_registers: None,
                ..options.clone()
            };
            return self.load(module, entry, &uncapped);
        }
        let mut kernels = self.kernels.write().unwrap_or_else(PoisonError::into_inner);
        kernels.push(function);
        Ok(KernelId(kernels.len() - 1))
    }

    unsafe fn launch(
        &self,
        kernel: KernelId,
        blocks: u32,
        shared_bytes: u32,
        arguments: *const c_void,
    ) -> Result<()> {
        let _entered = self.enter()?;
        let kernels = self.kernels.read().unwrap_or_else(PoisonError::into_inner);
        let function = &kernels[kernel.0];
        // SAFETY: the caller's promise; the driver only reads the arguments.
        unsafe {
            self.stream.launch(
                function,
                blocks,
                THREADS_IN_A_BLOCK,
                shared_bytes,
                &[arguments.cast_mut()],
            )
        }
        .map_err(|error| failed("launching a kernel", named(error)))
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        // `cust` unloads modules in whichever context is current. Nothing can be done on failure.
        let _entered = self.enter();
        let _ = self.synchronise();
        self.kernels = RwLock::default();
        self.modules = Mutex::default();
    }
}

/// Makes the thread's own context current again when dropped, for callers who also use CUDA.
struct CallersContext(sys::CUcontext);

impl CallersContext {
    fn save() -> Self {
        let mut context = null_mut();
        // SAFETY: it writes one handle, and leaves the null on failure.
        unsafe { sys::cuCtxGetCurrent(&mut context) };
        Self(context)
    }
}

impl Drop for CallersContext {
    fn drop(&mut self) {
        // SAFETY: it was current on this thread a moment ago; null means none.
        unsafe { sys::cuCtxSetCurrent(self.0) };
    }
}

/// Keeps freed memory for the next job. The device's default pool belongs to the whole process.
struct Pool(sys::CUmemoryPool);

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Pool {}
// SAFETY: as above.
unsafe impl Sync for Pool {}

impl Pool {
    fn new(device: Device) -> Result<Self, String> {
        let properties = sys::CUmemPoolProps {
            allocType: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
            handleTypes: sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_NONE,
            location: sys::CUmemLocation {
                type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
                id: device.as_raw(),
            },
            win32SecurityAttributes: null_mut(),
            reserved: [0; 64],
        };
        let mut handle = null_mut();
        let mut keep_all = u64::MAX;
        let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        // SAFETY: the pointers are to live values of the types that the driver documents.
        unsafe {
            check(sys::cuMemPoolCreate(&mut handle, &properties))?;
            let pool = Self(handle);
            check(sys::cuMemPoolSetAttribute(
                handle,
                threshold,
                (&raw mut keep_all).cast(),
            ))?;
            Ok(pool)
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // SAFETY: every buffer keeps the driver alive, so none is left.
        unsafe { sys::cuMemPoolDestroy(self.0) };
    }
}

/// The driver's own words for a failure, as `cust` does not know the newer codes.
fn check(code: sys::CUresult) -> Result<(), String> {
    if code == sys::CUresult::CUDA_SUCCESS {
        return Ok(());
    }
    let mut text = null();
    // SAFETY: the driver leaves null, or a pointer to a static string.
    unsafe {
        sys::cuGetErrorString(code, &mut text);
        Err(if text.is_null() {
            "unknown error".into()
        } else {
            CStr::from_ptr(text).to_string_lossy().into_owned()
        })
    }
}

/// The error's name. Its `Display` asks the driver, and panics in `format!` if that fails too.
fn named(error: cust::error::CudaError) -> String {
    format!("{error:?}")
}

fn failed(action: &str, cause: String) -> Error {
    Error::Gpu(format!("{action}: {cause}"))
}
