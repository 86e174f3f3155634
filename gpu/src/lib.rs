//! The mathematics of [tuplewise](https://docs.rs/tuplewise), written once: this crate is compiled
//! to PTX for the GPU and also linked into the host library, which runs it on CPU vectors.
//!
//! Depend on it directly to write a [`Term`], a [`RowFunction`] or a [`Reduction`] of your own, or to
//! use the [`index`] maps in a kernel.
//! Modules that this documentation does not show are internal, and change without notice.

#![no_std]
#![allow(
    rustdoc::private_intra_doc_links,
    reason = "hidden modules link into `math` and `ops`"
)]
#![cfg_attr(
    target_arch = "nvptx64",
    feature(
        asm_experimental_arch,
        const_type_name,
        core_intrinsics,
        link_llvm_intrinsics,
        stdarch_nvptx
    ),
    allow(internal_features)
)]

#[doc(hidden)]
pub mod arch;
#[doc(hidden)]
pub mod block;
#[doc(hidden)]
pub mod jobs;
#[doc(hidden)]
pub mod manifest;
#[doc(hidden)]
pub mod schedule;

// Private to rustdoc, whose record of the API would leave out what is exported from a hidden module.
#[cfg(doc)]
mod math;
#[cfg(not(doc))]
#[doc(hidden)]
pub mod math;
#[cfg(doc)]
mod ops;
#[cfg(not(doc))]
#[doc(hidden)]
pub mod ops;

/// Its `Pod` is what lets a term, or a state, be copied to a GPU.
pub use bytemuck;
#[doc(inline)]
pub use math::index;
pub use ops::own_reduction::Reduction;
pub use ops::plain::Plain;
pub use ops::real::Real;
pub use ops::row_function::RowFunction;
pub use ops::term::{Differentiable, Pair, Term, Terms};
#[doc(inline)]
pub use ops::terms;

/// Repeats a block with a constant for each number, as there is no pragma to unroll a loop.
macro_rules! unrolled {
    ($name:ident in $($number:literal)* => $body:block) => {{
        $({
            const $name: u32 = $number;
            $body
        })*
    }};
}
use unrolled;

/// [`unrolled`] for each number below a constant of up to 64, which may depend on a generic parameter.
macro_rules! each_below {
    (const $name:ident < $count:expr => $body:block) => {{
        const { assert!($count <= 64) };
        $crate::unrolled!(NUMBER in
            0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32
            33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62
            63
        => {
            const $name: usize = NUMBER as usize;
            if const { $name < $count } $body
        })
    }};
    // The body is written out once, and inlined only as often as it runs.
    ($name:ident < $count:expr => $body:block) => {{
        #[allow(unused_mut, reason = "some bodies change nothing")]
        let mut visit = core::convert::identity(
            #[inline(always)]
            |$name: usize| $body,
        );
        $crate::each_below!(const INDEX < $count => { visit(INDEX) })
    }};
}
use each_below;

/// Runs a block for each lane of a vector type: unrolled on a GPU, whose lanes are its registers.
macro_rules! each_lane {
    ($name:ident in $vector:ty => $body:block) => {{
        #[cfg(target_arch = "nvptx64")]
        $crate::each_below!($name < <$vector>::LANES => $body);
        #[cfg(not(target_arch = "nvptx64"))]
        #[allow(clippy::needless_range_loop, reason = "the body also serves as a function of the lane")]
        for $name in 0..<$vector>::LANES $body
    }};
}
use each_lane;

mod sealed {
    pub trait Sealed {}
}
