//! For this workspace's own tests and tools. Not part of the API: it changes without notice.

pub(crate) mod inspect;
pub(crate) mod test_hooks;

pub use crate::base::error::Size;
pub use crate::base::ranks::{Census, Polling, Team, Transport, threads_for_one_of};
pub use crate::formula::{ExactList, ExactValue, RangeTrial};
pub use crate::jobs::histogram::bins::MOST_BINS;
pub use crate::jobs::pairs::gpu::load_options as pairs_load_options;
pub use crate::jobs::product::mapped::{Input, List};
pub use crate::primitives::traversal::gpu::load_options as rows_load_options;
pub use crate::runtime::cpu::{advise_huge_pages, threads_to_start};
pub use crate::runtime::driver::{Driver, KernelId, LoadOptions, Module, Splice};
pub use crate::runtime::program::{Program, Step, apply};
pub use crate::runtime::ptx::{only_entry, with_options};
pub use crate::runtime::simd::InstructionSet;
pub use inspect::{distances_kernel, pairs_kernel, rows_kernels, sweep_kernel};
pub use test_hooks::PointSteps;
pub use tuplewise_gpu::jobs::product::Steps;
