//! The kernels. Each is a type of arguments, shared with the host, whose [`Kernel::run`] is the body.

pub mod distances;
mod fold;
mod pack;
mod pairs;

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

/// The library's own PTX modules. A cfg enables one at a time, or they would all land in every
/// user's PTX too.
mod modules {
    #[cfg(any(tuplewise_module = "pairs_f32", tuplewise_module = "pairs_f64"))]
    use crate::terms::BuiltIn;

    #[cfg(tuplewise_module = "pairs_f32")]
    crate::pair_kernels!(@in f32, BuiltIn);
    #[cfg(tuplewise_module = "pairs_f64")]
    crate::pair_kernels!(@in f64, BuiltIn);

    #[cfg(tuplewise_module = "support")]
    const _: () = {
        crate::entry_point!("pack_f32", super::Pack<f32>);
        crate::entry_point!("pack_f64", super::Pack<f64>);
        crate::entry_point!("fold", super::Fold);
    };

    #[cfg(tuplewise_module = "strips_f32")]
    crate::entry_point!("strips_f32", super::distances::Strips<f32>);
    #[cfg(tuplewise_module = "strips_f64")]
    crate::entry_point!("strips_f64", super::distances::Strips<f64>);
    #[cfg(tuplewise_module = "tiles_f32")]
    crate::entry_point!("tiles_f32", super::distances::Tiles<f32>);
    #[cfg(tuplewise_module = "tiles_f64")]
    crate::entry_point!("tiles_f64", super::distances::Tiles<f64>);

    #[cfg(tuplewise_module = "rows")]
    const _: () = {
        use super::distances::{Mirror, Prepare, ZeroDiagonal};

        crate::entry_point!("prepare_f32", Prepare<f32>);
        crate::entry_point!("prepare_f64", Prepare<f64>);
        crate::entry_point!("mirror_f32", Mirror<f32>);
        crate::entry_point!("mirror_f64", Mirror<f64>);
        crate::entry_point!("zero_diagonal_f32", ZeroDiagonal<f32>);
        crate::entry_point!("zero_diagonal_f64", ZeroDiagonal<f64>);
    };
}
