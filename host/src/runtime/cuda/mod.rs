//! NVIDIA GPUs through `cust`. Nothing here knows a job.

mod driver;
pub(crate) mod handles;
#[cfg(tuplewise_loader)]
mod loader;
mod small;

use cust::device::{Device, DeviceAttribute};
use cust::error::CudaError;
use cust::{CudaApiVersion, CudaFlags, sys};

use super::card::Card;
use super::driver::Driver;
use crate::{Error, GpuInfo, Result};

/// The kernels are compiled for `sm_70`.
const OLDEST_CAPABILITY: (u32, u32) = (7, 0);
/// The first that has the calls for memory pools.
const OLDEST_DRIVER: (i32, i32) = (11, 2);

pub fn list() -> Result<Vec<GpuInfo>> {
    cust::init(CudaFlags::empty()).map_err(|error| Error::no_gpu(why_no_driver(error)))?;
    let version = CudaApiVersion::get().map_err(unusable)?;
    if (version.major(), version.minor()) < OLDEST_DRIVER {
        return Err(Error::no_gpu(format!(
            "the NVIDIA driver supports CUDA {}.{}, and {}.{} is needed; update the driver",
            version.major(),
            version.minor(),
            OLDEST_DRIVER.0,
            OLDEST_DRIVER.1
        )));
    }
    let devices = Device::devices().map_err(unusable)?.enumerate();
    devices
        .map(|(index, device)| describe(index, device?))
        .collect::<Result<_, _>>()
        .map_err(unusable)
}

/// Of a GPU that was listed. It is not started.
pub fn card_of(index: usize) -> Result<Card> {
    Device::get_device(index as u32)
        .and_then(card)
        .map_err(unusable)
}

/// Starts the GPU with this index.
pub fn open(index: usize) -> Result<Box<dyn Driver>> {
    open_on(index, None)
}

pub(crate) fn open_on(index: usize, stream: Option<handles::Queue>) -> Result<Box<dyn Driver>> {
    let gpus = list()?;
    let Some(gpu) = gpus.get(index) else {
        let count = gpus.len();
        return Err(Error::no_gpu(format!(
            "there is no cuda:{index}; GPUs count from 0, and this machine shows {count}"
        )));
    };
    if let Some(problem) = &gpu.problem {
        return Err(Error::no_gpu(format!(
            "cuda:{index} ({}): {problem}",
            gpu.name
        )));
    }
    let driver = driver::Cuda::start(index, stream).map_err(|cause| {
        Error::no_gpu(format!("cuda:{index} did not start ({cause}); `nvidia-smi` shows whether another program is holding it"))
    })?;
    Ok(Box::new(driver))
}

fn describe(index: usize, device: Device) -> Result<GpuInfo, CudaError> {
    let capability = card(device)?.capability;
    let prohibited = sys::CUcomputemode::CU_COMPUTEMODE_PROHIBITED as i32;
    let problem = if capability < OLDEST_CAPABILITY {
        Some("it is older than compute capability 7.0 (Volta); use a newer card, or the CPU")
    } else if device.get_attribute(DeviceAttribute::ComputeMode)? == prohibited {
        Some(
            "its compute mode is Prohibited; an administrator can change that with `nvidia-smi -c DEFAULT`",
        )
    } else {
        None
    };
    Ok(GpuInfo {
        index,
        name: device.name()?,
        memory: device.total_memory()? as u64,
        capability,
        problem: problem.map(String::from),
    })
}

fn card(device: Device) -> Result<Card, CudaError> {
    use sys::CUdevice_attribute::{
        CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
        CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED,
    };

    let attribute = |attribute| device.get_attribute(attribute).map(|value| value as u32);
    // `cust` does not name these.
    let newer_attribute = |attribute| {
        let mut value = 0;
        // SAFETY: it writes one integer, and leaves the zero on failure.
        unsafe { sys::cuDeviceGetAttribute(&mut value, attribute, device.as_raw()) };
        value as u32
    };
    let capability = (
        attribute(DeviceAttribute::ComputeCapabilityMajor)?,
        attribute(DeviceAttribute::ComputeCapabilityMinor)?,
    );
    let multiprocessors = attribute(DeviceAttribute::MultiprocessorCount)?;
    let lanes = multiprocessors * if capability > (8, 0) { 128 } else { 64 };
    Ok(Card {
        capability,
        multiprocessors,
        f32_per_second: f64::from(lanes) * f64::from(attribute(DeviceAttribute::ClockRate)?) * 1e3,
        f64_ratio: attribute(DeviceAttribute::SingleToDoublePrecisionPerfRatio)?.max(1),
        most_shared_bytes: newer_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
        has_memory_pools: newer_attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) != 0,
    })
}

fn why_no_driver(error: CudaError) -> String {
    #[cfg(tuplewise_loader)]
    if let Some(failure @ loader::Failure::NoDriver(_)) = loader::Failure::last() {
        return format!("{failure}; install one or, in a container, pass `--gpus`");
    }
    let cause = handles::named(error);
    match error {
        CudaError::NoDevice => {
            "the NVIDIA driver finds no GPU; check `nvidia-smi`, CUDA_VISIBLE_DEVICES and, in a container, `--gpus`".into()
        }
        // Also what `cust` makes of the codes that are newer than it.
        CudaError::UnknownError => format!(
            "the NVIDIA driver did not start ({cause}); install or update it and reboot, and keep the \
             toolkit's `stubs` folder off LD_LIBRARY_PATH"
        ),
        _ => format!("the NVIDIA driver did not start ({cause}); check that `nvidia-smi` works"),
    }
}

fn unusable(error: CudaError) -> Error {
    Error::no_gpu(format!(
        "the NVIDIA driver could not describe its GPUs ({}); check that `nvidia-smi` works",
        handles::named(error)
    ))
}
