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
//! | [`Pairs`] | Applies a term to every pair, and combines the values with any of the [`reductions`] |
//! | [`Distances`] | Stores a [`Metric`], a term or a formula of every pair |
//! | [`Neighbors`] | Finds each point's nearest, or all pairs within a radius |
//! | [`Histogram`] | Counts pairs by a [`Metric`] or a term, or by up to three of any [`Quantity`], and by kind |
//! | [`Product`] | Gives every combination of a value from each list; or tests, ranks or reduces them unstored |
//! | [`Unique`] | Finds the distinct rows |
//! | [`Columns`] | Reduces every column at once, whole or by key |
//!
//! A term is one of the [`terms`], a [`Metric`], a [`Term`] of your own or a [`Formula`]. [`Pairs`] gives one
//! total, a result [`PerPoint`], a sum with its [`Gradient`], or its matrix [times](Pairs::times) some vectors, and the
//! [`Backward`] pass of any of those. Points can lie in a periodic [`Cell`], and in a [`Batch`] of
//! many systems.
//!
//! # Features
//! - `cuda`: run on NVIDIA GPUs. Without it, nothing of CUDA is needed to build or to run.
//! - `mpi`: spread jobs across the [`Ranks`] of an MPI communicator.
//! - `ndarray`: take `ndarray`'s arrays as tables, and give tables as arrays.
//! - `cli` (default): the `tuplewise` command. A library user can turn it off.

mod base;
mod data;
mod formula;
#[doc(hidden)]
pub mod internal;
mod jobs;
mod primitives;
pub mod reductions;
mod runtime;

pub use base::backend::Backend;
pub use base::element::Element;
pub use base::error::{Error, Result};
pub use base::float::Float;
pub use base::progress::Progress;
pub use base::ranks::Ranks;
pub use data::device::Device;
pub use data::table::{Fields, IntoTable, Mixed, MixedTable, Row, Table, TableRows, Tuples};
pub use formula::Formula;
pub use jobs::columns::{Columns, ColumnsByKey, Grouped};
pub use jobs::distances::{DistanceFunction, DistanceMatrix, Distances, Metric, ResidentDistances};
pub use jobs::histogram::{Bins, Histogram, LineOfSight, PairCounts, Quantity, ResidentCounts};
pub use jobs::neighbors::{Nearest, Neighbors, ResidentWithin, Within};
pub use jobs::pairs::function::{GradientFunction, PairFunction};
pub use jobs::pairs::operator::{Backward, By, Softmax};
pub use jobs::pairs::{Gradient, Pairs, PerPoint, PerSystem};
pub use jobs::product::mapped::ProductFunction;
pub use jobs::product::{
    Filtered, Mapped, Product, ProductBlock, ProductRows, ResidentSelection, Selection,
};
pub use jobs::unique::{Distinct, Unique};
pub use primitives::batch::Batch;
pub use primitives::cell::Cell;
pub use runtime::card::GpuInfo;
pub use runtime::kernels::Kernels;
#[doc(inline)]
pub use tuplewise_gpu::{
    Differentiable, Pair, Plain, Real, Reduction, RowFunction, Term, Terms, index, terms,
};

// The versions whose types the API takes.
pub use bytemuck;
#[cfg(feature = "cuda")]
pub use cust;
#[cfg(feature = "mpi")]
pub use mpi;
pub use nalgebra;
#[cfg(feature = "ndarray")]
pub use ndarray;
