//! The only code that knows the compiler and the instruction set. Names follow `cuda_std`.
//!
//! Each function has a GPU side and a host side. On the host, arithmetic is portable and the rest
//! asks the [`emulated`] thread, so that the kernels' own source runs in tests without a GPU.

pub mod atomic;
pub(crate) mod bytes;
pub mod constant;
pub mod copy;
#[cfg(not(target_arch = "nvptx64"))]
pub mod emulated;
pub(crate) mod float;
pub mod formula;
pub mod global;
pub mod kernel;
pub mod matrix;
pub mod matrix_f64;
pub(crate) mod opaque;
pub mod shared;
pub mod strided;
pub mod thread;
pub mod warp;

/// Chooses between a function's two sides.
macro_rules! on {
    (gpu: $gpu:expr, host: $host:expr $(,)?) => {{
        #[cfg(target_arch = "nvptx64")]
        let value = $gpu;
        #[cfg(not(target_arch = "nvptx64"))]
        let value = $host;
        value
    }};
}
use on;

/// Runs a load whose operands are the named registers and then the address, and gives their bits as
/// whatever type of that size is expected.
#[cfg(target_arch = "nvptx64")]
macro_rules! load_registers {
    ($instruction:literal, $space:ident $address:expr, $access:ident, $class:ident $word:ty: $($name:ident)*) => {{
        $(let $name: $word;)*
        core::arch::asm!($instruction, $(out($class) $name,)* in($space) $address, options(pure, $access, nostack));
        core::mem::transmute_copy(&[$($name),*])
    }};
}
#[cfg(target_arch = "nvptx64")]
use load_registers;

/// A panic ends the kernel, and the host reports the launch as failed. A crate that is compiled
/// without `tuplewise-build` brings its own handler.
#[cfg(all(target_arch = "nvptx64", tuplewise_build))]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    core::intrinsics::abort()
}
