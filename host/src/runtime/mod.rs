//! The processors: the CPU with its threads and vectors, and a GPU behind its [`driver`].

pub(crate) mod cache;
pub(crate) mod card;
pub(crate) mod cpu;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
pub(crate) mod driver;
pub(crate) mod frame;
pub(crate) mod gpu;
pub(crate) mod interrupt;
pub(crate) mod kernels;
pub(crate) mod module;
pub(crate) mod parallel;
pub(crate) mod pipeline;
pub(crate) mod program;
pub(crate) mod ptx;
pub(crate) mod simd;
pub(crate) mod splice;
pub(crate) mod transfer;
