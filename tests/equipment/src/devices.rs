//! The devices that a test body runs on.

use std::sync::LazyLock;

use tuplewise::internal::InstructionSet;
use tuplewise::{Device, Kernels};

use crate::emulator::Emulator;

/// The kernels of [`probe::Probe`].
// SAFETY: `cargo xtask build-ptx` writes this file.
pub const PROBE_KERNELS: Kernels =
    unsafe { Kernels::from_ptx(include_str!("../../probe/probe.ptx")) };

/// The CPU, with each instruction set that it has.
pub fn cpus() -> impl Iterator<Item = Device> {
    InstructionSet::available().map(|instruction_set| {
        println!("on the CPU with {instruction_set:?}");
        Device::cpu().with_instruction_set(instruction_set)
    })
}

/// The GPU's kernels and schedules, run on this thread.
pub fn emulator() -> Device {
    Emulator::new(0).into_device()
}

/// The first GPU, which tests share so that each variant of a kernel is compiled once.
///
/// # Panics
/// If it cannot be used.
pub fn gpu() -> Device {
    static GPU: LazyLock<tuplewise::Result<Device>> = LazyLock::new(|| Device::cuda(0));
    match &*GPU {
        Ok(device) => device.clone(),
        Err(error) => panic!("{error}"),
    }
}

/// Makes three tests of each function of a `&Device`: `cpu`, `emulator` and `gpu`, in a module of
/// the function's name. A function with `<T>` after its name runs in `f32` and in `f64`.
#[macro_export]
macro_rules! on_every_device {
    ($($name:ident $(<$precision:ident>)?),* $(,)?) => {$(
        mod $name {
            fn body(device: tuplewise::Device) {
                $crate::on_every_device!(@call $name $($precision)?, &device);
            }

            #[test]
            fn cpu() {
                $crate::devices::cpus().for_each(body);
            }

            #[test]
            fn emulator() {
                body($crate::devices::emulator());
            }

            $crate::gpu_test! {
                fn gpu() {
                    body($crate::devices::gpu());
                }
            }
        }
    )*};
    (@call $name:ident, $device:expr) => {
        super::$name($device)
    };
    (@call $name:ident $precision:ident, $device:expr) => {{
        super::$name::<f32>($device);
        super::$name::<f64>($device);
    }};
}

/// Makes tests that need a GPU. They are ignored if the machine that builds them has none. With this
/// crate's `cuda` feature they always run, and fail without a GPU. Each has `gpu` in its path.
#[macro_export]
macro_rules! gpu_test {
    ($($test:item)*) => {$(
        #[test]
        #[cfg_attr(not(gpu_tests), ignore = "the build found no NVIDIA GPU")]
        $test
    )*};
}
