//! The `columns` job: its [`kernels`], and what both back ends share, which is all but the order of their loops.
//!
//! A column's values are dealt into short [`Run`]s, by a [`Tiling`] or by [group](groups). Each run
//! becomes a [`Partial`], and neighbouring partials merge by a fixed binary tree. Integers are added
//! exactly, and floats by correctly rounded operations in that one order, so all devices agree.

mod cell;
pub mod groups;
pub mod kernels;
mod mask;
mod partial;
mod run;
mod scale;
mod tiling;
mod variant;

pub use cell::Cell;
pub use mask::{Mask, MaskLayout};
pub use partial::{Partial, one_nan};
pub use run::{Best, Run};
pub use scale::Scale;
pub use tiling::Tiling;
pub use variant::{Variant, Wanted};

/// Evaluates the body with `$cell` as the [`Cell`] that reduces an
/// [`ElementType`](crate::math::element::ElementType).
#[doc(hidden)]
#[macro_export]
macro_rules! with_cell {
    ($element:expr, $cell:ident => $body:expr) => {
        $crate::with_cell!(@arms $element, $cell, $body;
            (true, 4) f32, (true, _) f64, (_, 1) u8, (_, 2) u16, (_, 4) u32, (_, _) u64)
    };
    (@arms $element:expr, $cell:ident, $body:expr; $($pattern:tt $type:ty),*) => {
        match ($element.is_float(), $element.bytes()) {
            $($pattern => {
                type $cell = $type;
                $body
            })*
        }
    };
}
