//! Sharing streams and memory with a caller's own kernels.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use cust::context::{Context, ContextHandle};
use cust::memory::{DeviceBuffer, DeviceCopy, DevicePointer};
use cust::stream::Stream;
use cust::sys;

use super::table::Storage;
use crate::base::error::require;
use crate::runtime::cuda;
use crate::runtime::cuda::handles::{CallersContext, Queue, check, failed, named};
use crate::{Backend, Device, Element, Error, Result, Table};

impl Device {
    /// The GPU of a stream of yours, with all its work on that stream. So a job sees what your earlier
    /// kernels wrote, with no wait between them. The stream must be of the GPU's primary context, as those
    /// of `cust::quick_init` and `cust::context::Context::new` are.
    pub fn cuda_on_stream(stream: Arc<Stream>) -> Result<Self> {
        Self::on_queue(Queue::of(stream))
    }

    /// As [`Device::cuda_on_stream`], for a `CUstream` from another library, such as cudarc. For the default
    /// stream, which is null, the GPU's primary context must be current on this thread.
    ///
    /// # Safety
    /// The stream outlives this device, its clones and their tables. It is not the per-thread default stream.
    pub unsafe fn cuda_on_raw_stream(stream: *mut c_void) -> Result<Self> {
        Self::on_queue(Queue {
            handle: stream.cast(),
            _owner: None,
        })
    }

    /// Rows of `width` values in a `cust` buffer on this device's GPU, as a table for its jobs. Nothing is
    /// copied. For columns one after another, give their length as the width, and [transpose](Table::transposed)
    /// the table.
    ///
    /// Kernels that write the buffer must be on this device's stream, or be finished.
    pub fn borrow_buffer<'a, T: Element + DeviceCopy>(
        &self,
        values: &'a DeviceBuffer<T>,
        width: usize,
    ) -> Result<Table<'a, T>> {
        // SAFETY: a buffer has that many values, for as long as it is borrowed.
        unsafe { self.borrow_raw(values.as_device_ptr().as_raw(), values.len(), width) }
    }

    /// As [`Device::borrow_buffer`], for `length` values at a raw address, such as a cudarc slice's, or
    /// part of a buffer. They are copied if the address is not a multiple of 16.
    ///
    /// # Safety
    /// They are valid values of `T`, in the GPU's primary context. For `'a` they are not freed, and they are
    /// not written after the work that has been queued on this device's stream so far.
    pub unsafe fn borrow_raw<'a, T: Element>(
        &self,
        address: u64,
        length: usize,
        width: usize,
    ) -> Result<Table<'a, T>> {
        require!(
            width > 0 && length.is_multiple_of(width),
            "{length} values do not make rows of width {width}"
        );
        let gpu = self.gpu_for(None, true)?.ok_or_else(|| {
            Error::invalid("the buffer is on a GPU, and this device uses none".into())
        })?;
        if length > 0 {
            let owner = owner_of(address);
            require!(
                owner == Some(gpu.backend()),
                "the buffer is {}, and this device is {}",
                owner.map_or("not in a GPU's memory".into(), |owner| format!(
                    "on {owner}"
                )),
                gpu.backend()
            );
        }
        let bytes = (length * size_of::<T>()) as u64;
        // SAFETY: the memory is on this GPU, as checked, and the caller guarantees that it holds the values for `'a`.
        Ok(unsafe { gpu.borrow(address, bytes, (length / width, width)) }?.into_table())
    }

    fn on_queue(stream: Queue) -> Result<Self> {
        cuda::list()?;
        let index = gpu_of(&stream)?;
        Ok(Self::from_driver(
            cuda::open_on(index, Some(stream))?,
            index,
        ))
    }
}

impl<T: Element + DeviceCopy> Table<'_, T> {
    /// Hands a table on a GPU over as a `cust` buffer, with its values as they [lie](Table::strides). It is
    /// copied only if it is borrowed, or has clones. Keep the GPU's primary context alive while you have
    /// the buffer, and drop it only once your kernels are done with it.
    pub fn into_buffer(self) -> Result<DeviceBuffer<T>> {
        let length = self.rows() * self.width();
        require!(
            self.first_missing().is_none(),
            "the table has missing cells, and a buffer has no mask"
        );
        let Storage::Gpu(resident) = self.storage else {
            return Err(Error::invalid(
                "the table is in the host's memory; `Device::upload` puts it on a GPU".into(),
            ));
        };
        // SAFETY: the allocation has so many values and is the buffer's alone; and the driver's plain
        // `cuMemFree`, which the buffer will call, also takes the memory of a pool.
        Ok(unsafe {
            DeviceBuffer::from_raw_parts(DevicePointer::from_raw(resident.give_up()?), length)
        })
    }
}

/// The index of the GPU whose primary context has this stream.
fn gpu_of(stream: &Queue) -> Result<usize> {
    let unknown = |cause| failed("finding the stream's GPU", cause);
    let (_callers, mut context, mut index) = (CallersContext::save(), null_mut(), 0);
    // SAFETY: the stream is alive, and so its context is. The other two calls write one value each.
    unsafe {
        check(sys::cuStreamGetCtx(stream.handle, &mut context)).map_err(unknown)?;
        check(sys::cuCtxSetCurrent(context)).map_err(unknown)?;
        check(sys::cuCtxGetDevice(&mut index)).map_err(unknown)?;
    }
    let primary = cust::device::Device::get_device(index as u32).and_then(Context::new);
    require!(
        primary.map_err(|error| unknown(named(error)))?.get_inner() == context,
        "the stream is not of its GPU's primary context; make the context with `cust::context::Context::new`"
    );
    Ok(index as usize)
}

/// `None` for the host's memory, and for an address that the driver does not know.
fn owner_of(address: u64) -> Option<Backend> {
    use sys::CUpointer_attribute::{
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
    };

    let attribute = |attribute| {
        let mut value = 0_u32;
        // SAFETY: both attributes have 32 bits.
        let code =
            unsafe { sys::cuPointerGetAttribute((&raw mut value).cast(), attribute, address) };
        check(code).ok().map(|()| value)
    };
    let on_a_gpu = sys::CUmemorytype::CU_MEMORYTYPE_DEVICE as u32;
    attribute(CU_POINTER_ATTRIBUTE_MEMORY_TYPE).filter(|&kind| kind == on_a_gpu)?;
    attribute(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL).map(|index| Backend::Cuda(index as usize))
}
