//! The loops that are awkward on a GPU, on NVIDIA GPUs and on the CPU: one call, accurate, repeatable to
//! the bit, and near the hardware's limit.
//!
//! ```
//! use tuplewise::reductions::{ArgMin, Max, Sum};
//! use tuplewise::terms::{Distance, InverseDistance};
//! use tuplewise::{Device, Table};
//!
//! let device = Device::auto();
//! let points = Table::from_rows(&[0.0, 0.0, 3.0, 4.0, 9.0, 12.0], 2)?;
//!
//! let energy = device.pairs(&points).reduce(InverseDistance::new(), Sum)?;
//! assert!((energy - (1.0 / 5.0 + 1.0 / 15.0 + 1.0 / 10.0)).abs() < 1e-15);
//!
//! let (nearest, longest) = device.pairs(&points).reduce(Distance, (ArgMin, Max))?;
//! assert_eq!((nearest, longest), (Some((0, 1)), Some(15.0)));
//! # Ok::<(), tuplewise::Error>(())
//! ```
//!
//! A [`Device`] runs jobs, and a [`Table`] borrows their input.
//!
//! | Job | Does |
//! |---|---|
//! | [`Pairs`] | Applies one of the [`terms`], a [`Term`] of your own or a [`Formula`] to every pair, and combines the values with any of the [`reductions`]: whole, [`PerPoint`], or with their [`Gradient`] |
//! | [`Distances`] | Stores a [`Metric`], a term or a formula of every pair |
//! | [`Neighbors`] | Finds each point's nearest, or all pairs within a radius |
//! | [`Histogram`] | Counts pairs by their distance |
//! | [`Product`] | Gives every combination of a value from each of some lists; or tests, ranks or reduces them without storing them |
//! | [`Unique`] | Finds the distinct rows |
//! | [`Columns`] | Reduces every column at once, whole or by key |
//!
//! # Features
//! - `cuda`: run on NVIDIA GPUs. Without it, nothing of CUDA is needed to build or to run.
//! - `mpi`: spread jobs across the [`Ranks`] of an MPI communicator.
//! - `ndarray`: take `ndarray`'s arrays as tables, and give tables as arrays.
//! - `cli` (default): the `tuplewise` command. A library user can turn it off.

mod cells;
mod columns;
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod device;
mod distances;
mod element;
mod error;
mod float;
mod formula;
mod function;
mod histogram;
mod inspect;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod io;
mod kernels;
mod launch;
mod neighbors;
mod overlap;
mod pairs;
mod periodic;
mod product;
mod progress;
mod ranks;
mod ratio;
pub mod reductions;
mod rows;
mod steps;
mod table;
mod tree;
mod unique;

pub use columns::{Columns, ColumnsByKey, Grouped};
pub use device::{Backend, Device, GpuInfo};
pub use distances::{DistanceMatrix, Distances, Metric, ResidentDistances};
pub use element::Element;
pub use error::{Error, Result};
pub use float::Float;
pub use formula::Formula;
pub use function::{DistanceFunction, GradientFunction, PairFunction, ProductFunction};
pub use histogram::{Bins, Histogram, PairCounts};
pub use kernels::Kernels;
pub use neighbors::{Nearest, Neighbors, Within};
pub use pairs::{Gradient, Pairs, PerPoint};
pub use product::{Filtered, Mapped, Product, ProductBlock, ProductRows, Selection};
pub use progress::Progress;
pub use ranks::Ranks;
pub use table::{Fields, Mixed, MixedTable, Table, Tuples};
#[doc(inline)]
pub use tuplewise_gpu::{
    Differentiable, Pair, Real, Reduction, RowFunction, Term, Terms, index, terms,
};
pub use unique::{Distinct, Unique};

// The versions whose types the API takes.
#[cfg(feature = "cuda")]
pub use cust;
#[cfg(feature = "mpi")]
pub use mpi;
pub use nalgebra;
#[cfg(feature = "ndarray")]
pub use ndarray;

/// For this workspace's own tests and tools. Not part of the API: it changes without notice.
#[doc(hidden)]
pub mod internal {
    pub use crate::cpu::simd::InstructionSet;
    pub use crate::cpu::threads_to_start;
    pub use crate::formula::{ExactList, ExactValue, Program, RangeTrial, Step, apply};
    pub use crate::histogram::bins::MOST_BINS;
    pub use crate::inspect::{distances_kernel, pairs_kernel, rows_kernels, sweep_kernel};
    pub use crate::launch::pairs::load_options as pairs_load_options;
    pub use crate::launch::ptx::{only_entry, with_options};
    pub use crate::launch::rows::load_options as rows_load_options;
    pub use crate::launch::{Driver, KernelId, LoadOptions, Module, Splice};
    pub use crate::product::mapped::{Input, List};
    pub use crate::ranks::{Census, Polling, Team, Transport, threads_for_one_of};
    pub use crate::steps::PointSteps;
    pub use tuplewise_gpu::product::Steps;
}
