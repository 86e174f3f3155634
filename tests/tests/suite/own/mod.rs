//! Functions in Rust from outside the library, and formulas that say the same.

mod pairs;
mod product;

use equipment::devices::PROBE_KERNELS;
use tuplewise::Device;

pub fn equipped(device: &Device) -> Device {
    device.clone().with_kernels(PROBE_KERNELS).unwrap()
}
