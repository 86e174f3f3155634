//! The bound on a function's parameters.

use bytemuck::Pod;

/// A struct of numbers without padding, which can be copied to a GPU as bytes. Every [`Pod`] is one.
///
/// Derive that through this crate's [`bytemuck`], or through `tuplewise::bytemuck`. A crate that depends on
/// `bytemuck` itself can leave out the attribute that names it.
///
/// ```
/// use tuplewise_gpu::bytemuck::{Pod, Zeroable};
///
/// #[derive(Clone, Copy, Pod, Zeroable)]
/// #[bytemuck(crate = "tuplewise_gpu::bytemuck")]
/// #[repr(C)]
/// struct Morse {
///     depth: f64,
///     length: f64,
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` must be `Pod`, so that it can be copied to a GPU",
    label = "not `Pod`",
    note = "add `use tuplewise::bytemuck::{{Pod, Zeroable}};`, and above the struct:\n\
            #[derive(Clone, Copy, Pod, Zeroable)]\n\
            #[bytemuck(crate = \"tuplewise::bytemuck\")]\n\
            #[repr(C)]",
    note = "in a crate of kernels, the path is `tuplewise_gpu::bytemuck`"
)]
pub trait Plain: Pod + Send + Sync {}

#[diagnostic::do_not_recommend]
impl<P: Pod + Send + Sync> Plain for P {}

// This applies to no type. With a second candidate the compiler blames `Plain`, and shows the message above.
// With one it would blame `Pod`.
#[doc(hidden)]
#[diagnostic::do_not_recommend]
impl<P> Plain for P
where
    [P; 0]: crate::sealed::Sealed,
    P: Plain,
{
}
