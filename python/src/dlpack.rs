//! The structs of `dlpack.h`, version 1, and the capsules that carry them.

use std::ffi::{CStr, c_void};
use std::ptr::NonNull;
use std::sync::Arc;

use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Device {
    pub kind: i32,
    pub index: i32,
}

impl Device {
    pub const CPU: i32 = 1;
    pub const CUDA: i32 = 2;
    pub const PINNED: i32 = 3;
    pub const MANAGED: i32 = 13;
}

#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct DataType {
    pub code: u8,
    pub bits: u8,
    pub lanes: u16,
}

impl DataType {
    pub const INT: u8 = 0;
    pub const UINT: u8 = 1;
    pub const FLOAT: u8 = 2;
    pub const BOOL: u8 = 6;

    /// Also that of counts and indices, whose `usize::MAX` for "none" then reads as -1.
    pub const I64: Self = Self::of::<i64>(Self::INT);
    pub const F64: Self = Self::of::<f64>(Self::FLOAT);

    pub const fn of<T>(code: u8) -> Self {
        Self {
            code,
            bits: 8 * size_of::<T>() as u8,
            lanes: 1,
        }
    }

    pub fn is_float(self) -> bool {
        self.code == Self::FLOAT
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tensor {
    pub data: *mut c_void,
    pub device: Device,
    pub dimensions: i32,
    pub data_type: DataType,
    pub shape: *const i64,
    /// In values. Null stands for row-major.
    pub strides: *const i64,
    pub byte_offset: u64,
}

/// A tensor with the means to free it.
trait Managed: Sized {
    /// That of a capsule which nobody has consumed.
    const NAME: &CStr;

    fn new(tensor: Tensor, owner: *mut c_void, deleter: Deleter<Self>) -> Self;
    fn owner(&self) -> *mut c_void;
}

type Deleter<M> = unsafe extern "C" fn(*mut M);

/// `DLManagedTensor`.
#[repr(C)]
struct Unversioned {
    tensor: Tensor,
    owner: *mut c_void,
    deleter: Option<Deleter<Self>>,
}

/// `DLManagedTensorVersioned`.
#[repr(C)]
struct Versioned {
    version: [u32; 2],
    owner: *mut c_void,
    deleter: Option<Deleter<Self>>,
    flags: u64,
    tensor: Tensor,
}

impl Managed for Unversioned {
    const NAME: &CStr = c"dltensor";

    fn new(tensor: Tensor, owner: *mut c_void, deleter: Deleter<Self>) -> Self {
        Self {
            tensor,
            owner,
            deleter: Some(deleter),
        }
    }

    fn owner(&self) -> *mut c_void {
        self.owner
    }
}

impl Managed for Versioned {
    const NAME: &CStr = c"dltensor_versioned";

    fn new(tensor: Tensor, owner: *mut c_void, deleter: Deleter<Self>) -> Self {
        Self {
            version: [1, 0],
            owner,
            deleter: Some(deleter),
            flags: 0,
            tensor,
        }
    }

    fn owner(&self) -> *mut c_void {
        self.owner
    }
}

/// The tensor in a capsule. The capsule is not consumed, so the tensor lasts for as long as it does.
pub fn look_into(capsule: &Bound<PyCapsule>) -> PyResult<Tensor> {
    if !capsule.is_valid_checked(Some(Versioned::NAME)) {
        let managed = capsule.pointer_checked(Some(Unversioned::NAME))?;
        // SAFETY: a capsule of this name holds that struct.
        return Ok(unsafe { managed.cast::<Unversioned>().as_ref().tensor });
    }
    let managed = capsule.pointer_checked(Some(Versioned::NAME))?;
    // SAFETY: a capsule of this name starts with its version, and at version 1 holds that struct.
    unsafe {
        match managed.cast::<u32>().read() {
            1 => Ok(managed.cast::<Versioned>().as_ref().tensor),
            major => Err(PyBufferError::new_err(format!(
                "the array came as DLPack {major}, and 1 was asked for"
            ))),
        }
    }
}

/// A capsule whose consumer keeps the `owner` until it is done with the tensor.
///
/// # Safety
/// What the tensor points at lasts for as long as the owner.
pub unsafe fn capsule<O: Send + Sync>(
    python: Python<'_>,
    tensor: Tensor,
    owner: Arc<O>,
    is_versioned: bool,
) -> PyResult<Bound<'_, PyCapsule>> {
    match is_versioned {
        true => capsule_of::<Versioned, O>(python, tensor, owner),
        false => capsule_of::<Unversioned, O>(python, tensor, owner),
    }
}

fn capsule_of<M: Managed, O>(
    python: Python<'_>,
    tensor: Tensor,
    owner: Arc<O>,
) -> PyResult<Bound<'_, PyCapsule>> {
    unsafe extern "C" fn delete<M: Managed, O>(managed: *mut M) {
        // SAFETY: both were leaked below, and DLPack calls a deleter once.
        drop(unsafe { Arc::from_raw(Box::from_raw(managed).owner().cast::<O>()) });
    }

    /// A consumer renames the capsule, and calls the deleter itself.
    unsafe extern "C" fn delete_if_unused<M: Managed, O>(capsule: *mut ffi::PyObject) {
        // SAFETY: Python calls this with the capsule, which holds an `M` while it has that name.
        unsafe {
            if ffi::PyCapsule_IsValid(capsule, M::NAME.as_ptr()) == 1 {
                delete::<M, O>(ffi::PyCapsule_GetPointer(capsule, M::NAME.as_ptr()).cast());
            }
        }
    }

    let owner = Arc::into_raw(owner).cast_mut().cast();
    let managed = NonNull::from(Box::leak(Box::new(M::new(tensor, owner, delete::<M, O>))));
    // SAFETY: the pointer stays valid until one of the two functions above frees it, which any thread may do.
    unsafe {
        PyCapsule::new_with_pointer_and_destructor(
            python,
            managed.cast(),
            M::NAME,
            Some(delete_if_unused::<M, O>),
        )
    }
}
