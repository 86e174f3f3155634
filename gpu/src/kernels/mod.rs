//! The kernels. Each is a type of arguments, shared with the host, whose [`Kernel::run`] is the body.

pub mod columns;
pub mod distances;
mod fold;
pub mod formula;
mod macros;
mod pack;
mod pairs;
pub mod points;
pub mod product;
pub mod rows;
pub mod selection;
pub mod sort;
mod strided;
pub mod unique;

pub use fold::Fold;
pub use pack::{Pack, Packed};
pub use pairs::ReducePairs;
pub use strided::Strided;

/// The arguments of a kernel, as a `repr(C)` struct. Blocks have
/// [`THREADS_IN_A_BLOCK`](crate::arch::thread::THREADS_IN_A_BLOCK) threads.
pub trait Kernel: Copy + 'static {
    /// The size of what it stores, where a user's type decides that.
    const STATE_BYTES: usize = 0;
    /// What must agree between a user's PTX and the program that loads it, besides the type's name.
    const SIZES: u64 = (Self::STATE_BYTES as u64) << 32 | size_of::<Self>() as u64;

    /// The shared memory that a block needs.
    fn shared_bytes(&self) -> u32 {
        crate::block::SHARED_BYTES
    }

    /// One thread's work.
    ///
    /// # Safety
    /// Every thread of a launch calls it with the same arguments, which are as their type says.
    unsafe fn run(self);
}

/// Compiles only for a kernel.
pub const fn is_kernel<K: Kernel>() {}

/// One thread's work, given the address of its kernel's arguments.
#[cfg(not(target_arch = "nvptx64"))]
pub type Body = unsafe fn(*const core::ffi::c_void);

/// Lists some of the library's own PTX modules, with their entries. A cfg enables one at a time, or
/// they would all land in every user's PTX too. On the host, `body` finds an entry for an emulator.
macro_rules! modules {
    ($($module:literal { $($entry:literal: $kernel:ty),* $(,)? })*) => {
        $(
            #[cfg(tuplewise_module = $module)]
            const _: () = { $($crate::entry_point!($entry, $kernel);)* };
        )*

        #[cfg(not(target_arch = "nvptx64"))]
        #[inline(always)]
        pub fn body(module: &str, entry: &str) -> Option<$crate::kernels::Body> {
            $($(if (module, entry) == ($module, $entry) {
                // SAFETY: whoever calls a body gives it that kernel's arguments.
                return Some(|arguments| unsafe { $crate::kernels::Kernel::run(arguments.cast::<$kernel>().read()) });
            })*)*
            let _ = (module, entry);
            None
        }
    };
}
use modules;

modules! {
    "support" { "pack_f32": Pack<f32>, "pack_f64": Pack<f64>, "fold": Fold<crate::reduction::Summaries<1>> }
    "pairs_f32" { "pairs_f32_BuiltIn": ReducePairs<f32, crate::pairs::Summarise<crate::terms::BuiltIn, 1>> }
    "pairs_f64" { "pairs_f64_BuiltIn": ReducePairs<f64, crate::pairs::Summarise<crate::terms::BuiltIn, 1>> }
    "strips_f32" { "strips_f32": distances::Strips<f32> }
    "strips_f64" { "strips_f64": distances::Strips<f64> }
    "tiles_f32" { "tiles_f32": distances::Tiles<f32> }
    "tiles_f64" { "tiles_f64": distances::Tiles<f64> }
    "rows" {
        "prepare_f32": distances::Prepare<f32>,
        "prepare_f64": distances::Prepare<f64>,
        "mirror_f32": distances::Mirror<f32>,
        "mirror_f64": distances::Mirror<f64>,
        "zero_diagonal_f32": distances::ZeroDiagonal<f32>,
        "zero_diagonal_f64": distances::ZeroDiagonal<f64>,
    }
}
