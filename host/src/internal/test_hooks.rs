//! Parts of jobs, for tests to run alone.

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::kernel::Kernel;
use tuplewise_gpu::math::curve::ANY_AXES;

use crate::base::memory;
use crate::primitives::curve;
use crate::primitives::periodic::Sides;
use crate::runtime::driver::LoadOptions;
use crate::runtime::module::UserKernel;
use crate::runtime::simd::Simd;
use crate::{Device, Result, Table};

/// `f32` and `f64`.
pub trait PointSteps: Sized {
    /// Refuses a NaN or an infinity among the points.
    fn check_finite(device: &Device, points: &Table<Self>) -> Result<()>;
    /// The least and the largest magnitude that are finite and not zero, or zeros if there is none.
    fn magnitudes(device: &Device, table: &Table<Self>) -> Result<[f64; 2]>;
    /// The rows of finite points of width 1 to 32 in the curve's order, and the memory claimed for that.
    fn curve_order(
        device: &Device,
        points: &Table<Self>,
        sides: Option<&[f64]>,
    ) -> Result<(Vec<u32>, u64)>;
}

impl<T: Simd> PointSteps for T {
    fn check_finite(device: &Device, points: &Table<T>) -> Result<()> {
        device.check_finite(points, "points")
    }

    fn magnitudes(device: &Device, table: &Table<T>) -> Result<[f64; 2]> {
        device
            .survey(table)
            .map(|found| [found.least, found.largest])
    }

    fn curve_order(
        device: &Device,
        points: &Table<T>,
        sides: Option<&[f64]>,
    ) -> Result<(Vec<u32>, u64)> {
        let (count, width) = points.shape();
        let sides = (sides.map(|sides| Sides::<T>::new(sides, Some(width)))).transpose()?;
        let Some(gpu) = device.gpu_for(points.resident(), true)? else {
            let rows = curve::cpu::order(
                &device.cpu,
                points.on_host(),
                (sides.as_ref(), None),
                ANY_AXES,
            )?;
            return Ok((rows, curve::cpu::bytes(count, width)));
        };
        // SAFETY: there is no batch.
        let order = unsafe {
            curve::gpu::order(
                gpu,
                &gpu.resident(points)?,
                (sides.as_ref(), None),
                ANY_AXES,
            )
        }?;
        let mut rows = memory::allocate(count)?;
        order.buffer.read(0, &mut rows)?;
        Ok((rows, curve::gpu::bytes(count, width)))
    }
}

/// Launches one block of a kernel from the device's own crates, and gives the `length` words that it stores at
/// the address that `arguments` is given.
///
/// # Safety
/// The kernel touches no other global memory.
pub unsafe fn run_kernel<K: Kernel>(
    device: &Device,
    length: usize,
    arguments: impl FnOnce(Global<u32>) -> K,
) -> Result<Vec<u32>> {
    let gpu = device.gpu_for(None, true)?.expect("the device has a GPU");
    let kernel = gpu.load(
        UserKernel::find::<K, K>(&device.user_kernels)?,
        LoadOptions::default(),
    )?;
    let (buffer, mut words) = (gpu.allocate::<u32>(length as u64)?, vec![0; length]);
    // SAFETY: the buffer has the words, and the caller guarantees that the kernel touches no others.
    unsafe { kernel.launch(1, arguments(buffer.global()))? };
    buffer.read(0, &mut words).map(|()| words)
}
