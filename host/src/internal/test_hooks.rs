//! The steps before a job on pairs, so that tests can run each alone.

use crate::primitives::curve;
use crate::primitives::periodic::Sides;
use crate::runtime::cpu;
use crate::runtime::simd::Simd;
use crate::{Device, Result, Table};

/// `f32` and `f64`.
pub trait PointSteps: Sized {
    /// Refuses a NaN or an infinity among the points.
    fn check_finite(device: &Device, points: &Table<Self>) -> Result<()>;
    /// The least and the largest magnitude that are finite and not zero, or zeros if there is none.
    fn magnitudes(device: &Device, table: &Table<Self>) -> Result<[f64; 2]>;
    /// The rows of finite points of width 1 to 8 in the curve's order, and the memory claimed for that.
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
            let rows = curve::cpu::order(&device.cpu, points.on_host(), sides.as_ref())?;
            return Ok((rows, curve::cpu::bytes(count, width)));
        };
        let order = curve::gpu::order(gpu, &gpu.resident(points)?, sides.as_ref())?;
        let mut rows = cpu::allocate(count)?;
        order.buffer.read(0, &mut rows)?;
        Ok((rows, curve::gpu::bytes(count, width)))
    }
}
