//! The kernels. Each is a type of arguments, shared with the host, whose [`Kernel::run`] is the body.

pub mod columns;
pub mod distances;
mod fold;
mod pack;
mod pairs;
pub mod product;
pub mod sort;
pub mod unique;

pub use fold::Fold;
pub use pack::{Pack, Packed};
pub use pairs::ReducePairs;

/// The arguments of a kernel, as a `repr(C)` struct. Blocks have
/// [`THREADS_IN_A_BLOCK`](crate::arch::thread::THREADS_IN_A_BLOCK) threads.
pub trait Kernel: Copy + 'static {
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

/// Makes the GPU kernels for a [`Term`](crate::Term), in `f32` and `f64`.
///
/// Call it in a `no_std` crate, compile that crate with `tuplewise-build`, and give the result to
/// `Device::with_kernels`. In a build for the host it only checks that the type is a term.
#[macro_export]
macro_rules! pair_kernels {
    ($term:ident) => {
        $crate::pair_kernels!(@in f32, $term);
        $crate::pair_kernels!(@in f64, $term);
    };
    (@in $float:ident, $term:ident) => {
        $crate::entry_point!(
            concat!("pairs_", stringify!($float), "_", stringify!($term)),
            $crate::kernels::ReducePairs<$float, $term>
        );
    };
}

/// Exports a [`Kernel`] from the PTX.
#[doc(hidden)]
#[macro_export]
macro_rules! entry_point {
    ($name:expr, $kernel:ty) => {
        const _: unsafe fn($kernel) = <$kernel as $crate::kernels::Kernel>::run;

        #[cfg(target_arch = "nvptx64")]
        const _: () = {
            #[unsafe(export_name = $name)]
            unsafe extern "ptx-kernel" fn entry(arguments: $kernel) {
                $crate::arch::constant::sign::<$kernel>();
                // SAFETY: the host launches it with arguments of this type.
                unsafe { $crate::kernels::Kernel::run(arguments) }
            }
        };
    };
}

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
    "support" { "pack_f32": Pack<f32>, "pack_f64": Pack<f64>, "fold": Fold }
    "pairs_f32" { "pairs_f32_BuiltIn": ReducePairs<f32, crate::terms::BuiltIn> }
    "pairs_f64" { "pairs_f64_BuiltIn": ReducePairs<f64, crate::terms::BuiltIn> }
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
