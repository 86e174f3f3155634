//! The driver's objects and errors that `cust` lacks.

use std::ffi::CStr;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use cust::device::Device;
use cust::error::CudaError;
use cust::stream::{Stream, StreamFlags};
use cust::sys;

use crate::{Error, Result};

/// Makes the thread's own context current again when dropped, for callers who also use CUDA.
pub struct CallersContext(sys::CUcontext);

impl CallersContext {
    pub fn save() -> Self {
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
pub struct Pool(pub sys::CUmemoryPool);

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Pool {}
// SAFETY: the driver's handles may be used from several threads at once.
unsafe impl Sync for Pool {}

impl Pool {
    pub fn new(device: Device) -> Result<Self, String> {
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

    /// What it holds and has not given out.
    pub fn idle_bytes(&self) -> Result<u64, String> {
        use sys::CUmemPool_attribute::{
            CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, CU_MEMPOOL_ATTR_USED_MEM_CURRENT,
        };

        let read = |attribute| {
            let mut bytes = 0_u64;
            // SAFETY: the pool is alive, and both attributes have 64 bits.
            check(unsafe { sys::cuMemPoolGetAttribute(self.0, attribute, (&raw mut bytes).cast()) })
                .map(|()| bytes)
        };
        let reserved = read(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)?;
        Ok(reserved.saturating_sub(read(CU_MEMPOOL_ATTR_USED_MEM_CURRENT)?))
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // SAFETY: it outlasts its last allocation, if a caller has taken any over.
        unsafe { sys::cuMemPoolDestroy(self.0) };
    }
}

/// The stream that a device's work goes on.
pub struct Queue {
    pub handle: sys::CUstream,
    /// Keeps it alive, unless the caller has promised to.
    pub _owner: Option<Arc<Stream>>,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Queue {}
// SAFETY: the driver's handles may be used from several threads at once.
unsafe impl Sync for Queue {}

impl Queue {
    /// In the current context.
    pub fn new() -> Result<Self, String> {
        let stream = Stream::new(StreamFlags::DEFAULT, None).map_err(named)?;
        Ok(Self::of(Arc::new(stream)))
    }

    pub fn of(stream: Arc<Stream>) -> Self {
        Self {
            handle: stream.as_inner(),
            _owner: Some(stream),
        }
    }
}

/// The driver's own words for a failure, as `cust` does not know the newer codes.
pub fn check(code: sys::CUresult) -> Result<(), String> {
    if code == sys::CUresult::CUDA_SUCCESS {
        return Ok(());
    }
    #[cfg(tuplewise_loader)]
    if let Some(failure) = super::loader::Failure::last().filter(|last| last.code() == code) {
        return Err(failure.to_string());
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
pub fn named(error: CudaError) -> String {
    // These two names hide the cause: `cust` also calls every code that is newer than it unknown.
    #[cfg(tuplewise_loader)]
    if let CudaError::UnknownError | CudaError::SharedObjectSymbolNotFound = error
        && let Some(failure) = super::loader::Failure::last()
    {
        return failure.to_string();
    }
    format!("{error:?}")
}

pub fn failed(action: &str, cause: String) -> Error {
    broken(format!("{action}: {cause}"))
}

pub fn broken(reason: String) -> Error {
    Error::Gpu { reason }
}
