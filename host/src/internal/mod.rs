//! For this workspace's own command, Python package, tests and tools. Not part of the API: it changes without notice.

mod functions;
pub(crate) mod inspect;
mod loops;
mod options;
mod parameters;
pub(crate) mod test_hooks;

pub use crate::base::error::Size;
pub use crate::base::memory::advise_huge_pages;
pub use crate::base::ranks::{Census, Polling, Team, Transport, threads_for_one_of};
pub use crate::formula::{ExactList, ExactValue, RangeTrial, WordList, split_side};
pub use crate::jobs::histogram::axes::MOST_CELLS;
pub use crate::jobs::histogram::bins::MOST_BINS;
pub use crate::jobs::histogram::kinds::MOST_KINDS;
pub use crate::jobs::pairs::tuning::{REGISTER_CAPS, RegisterCap};
pub use crate::jobs::product::chosen::Rule;
pub use crate::jobs::product::mapped::{Input, List};
pub use crate::runtime::cache::MOST_KERNELS;
pub use crate::runtime::card::Card;
pub use crate::runtime::cpu::threads_to_start;
#[cfg(feature = "cuda")]
pub use crate::runtime::cuda::open as open_gpu;
pub use crate::runtime::driver::{Driver, KernelId, LoadOptions, Splice};
pub use crate::runtime::interrupt::Interrupt;
pub use crate::runtime::module::Module;
pub use crate::runtime::program::{Program, Step, apply};
pub use crate::runtime::ptx::{only_entry, with_options};
pub use crate::runtime::simd::InstructionSet;
pub use functions::{AnyTerm, Measure, named_metric};
pub use inspect::{
    distances_kernel, measured_formula_kernel, operator_kernels, pairs_formula_kernel,
    pairs_kernel, skinny_kernel, sweep_kernel, traversal_kernels,
};
pub use loops::{map_below, sort};
pub use options::{DeviceChoice, parse_device, parse_size};
pub use parameters::Parameters;
pub use test_hooks::{PointSteps, run_kernel};
pub use tuplewise_gpu::jobs::product::Steps;
