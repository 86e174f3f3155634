//! The mathematics of [tuplewise](https://docs.rs/tuplewise), written once: this crate is compiled
//! to PTX for the GPU and also linked into the host library, which runs it on CPU vectors.
//!
//! Depend on it directly to write a [`Term`] of your own, or to use the [`index`] maps in a kernel.
//! Modules that this documentation does not show are internal, and change without notice.

#![no_std]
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

pub mod index;
mod real;
mod term;
pub mod terms;

pub use real::Real;
pub use term::{Pair, Term};

#[doc(hidden)]
pub mod arch;
mod block;
#[doc(hidden)]
pub mod columns;
#[doc(hidden)]
pub mod distances;
#[doc(hidden)]
pub mod element;
#[doc(hidden)]
pub mod kernels;
#[doc(hidden)]
pub mod pairs;
#[doc(hidden)]
pub mod product;
#[doc(hidden)]
pub mod reduction;
#[doc(hidden)]
pub mod tiling;
#[doc(hidden)]
pub mod unique;
#[doc(hidden)]
pub mod vector;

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

mod sealed {
    pub trait Sealed {}
}
