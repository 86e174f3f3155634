use std::fmt;

/// The GPU kernels of a crate of your own terms, for [`Device::with_kernels`](crate::Device::with_kernels).
/// Get one from [`include_kernels!`](crate::include_kernels).
#[derive(Clone, Copy)]
pub struct Kernels {
    pub(crate) ptx: &'static str,
}

impl Kernels {
    /// Takes PTX from anywhere, such as a file that you built earlier and committed.
    ///
    /// # Safety
    /// `ptx` is the unchanged output of `tuplewise-build`. The GPU will run whatever it says.
    pub const unsafe fn from_ptx(ptx: &'static str) -> Self {
        Self { ptx }
    }
}

impl fmt::Debug for Kernels {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Kernels").finish_non_exhaustive()
    }
}

/// Embeds the [`Kernels`] that this crate's build script compiled with `tuplewise-build`.
///
/// The argument is the kernel crate's library name, as in a `use`: `include_kernels!(my_terms)`.
#[macro_export]
macro_rules! include_kernels {
    ($crate_name:ident) => {
        // SAFETY: `tuplewise-build` writes this file.
        unsafe {
            $crate::Kernels::from_ptx(include_str!(concat!(
                env!("OUT_DIR"),
                "/",
                stringify!($crate_name),
                ".tuplewise.ptx"
            )))
        }
    };
}
