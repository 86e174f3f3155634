//! All that a schedule needs of a GPU.

use std::ffi::c_void;
use std::hash::{Hash, Hasher};

use super::program::Program;
use crate::Result;

/// A GPU with one queue: its calls take effect in the order in which they are made.
///
/// # Safety
/// Each method does as it says, as the schedules read and write through the addresses that it gives.
pub unsafe trait Driver: Send + Sync {
    /// The `f32` or `f64` instructions that it can run in a second, roughly. It sizes launches.
    fn instructions_per_second(&self, is_f64: bool) -> f64;

    /// The address of `bytes > 0` bytes, aligned to 256.
    fn allocate(&self, bytes: u64) -> Result<u64>;

    /// # Safety
    /// `address` came from [`Driver::allocate`] of so many `bytes`, and no later call uses it.
    unsafe fn free(&self, address: u64, bytes: u64);

    /// Releases the memory that was freed.
    fn trim(&self) -> Result<()>;

    /// `bytes > 0` bytes of the host's memory, aligned to 256, which the GPU can copy at full speed.
    fn allocate_pinned(&self, bytes: usize) -> Result<*mut u8>;

    /// # Safety
    /// `address` came from [`Driver::allocate_pinned`], and nothing uses it any more.
    unsafe fn free_pinned(&self, address: *mut u8);

    /// Waits for the queue.
    fn wait(&self) -> Result<()>;

    /// Queues a copy. `bytes` may change as soon as it returns.
    ///
    /// # Safety
    /// The destination lies in one allocation.
    unsafe fn upload(&self, address: u64, bytes: &[u8]) -> Result<()>;

    /// Waits for the queue, and copies.
    ///
    /// # Safety
    /// The source lies in one allocation.
    unsafe fn download(&self, address: u64, bytes: &mut [u8]) -> Result<()>;

    /// Queues a copy within the GPU.
    ///
    /// # Safety
    /// The source and the destination lie in two allocations.
    unsafe fn copy(&self, from: u64, to: u64, bytes: u64) -> Result<()>;

    /// Compiles a kernel.
    fn load(&self, module: Module, entry: &str, options: &LoadOptions) -> Result<KernelId>;

    /// Queues a kernel with `blocks > 0` blocks, which each have this much shared memory.
    ///
    /// # Safety
    /// `arguments` points at the kernel's argument struct, which is as that type documents.
    unsafe fn launch(
        &self,
        kernel: KernelId,
        blocks: u32,
        shared_bytes: u32,
        arguments: *const c_void,
    ) -> Result<()>;
}

/// What makes one variant of a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct LoadOptions {
    /// The values for the slots of its load-time constants.
    pub constants: Vec<u32>,
    /// A cap on a thread's registers, which is lifted if the kernel would spill.
    pub most_registers: Option<u32>,
    /// What to put in place of its marks, if its function is a formula.
    pub formula: Option<Splice>,
}

/// A formula as a kernel is loaded with it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Splice {
    /// Each with its purpose. The kernel does not reach the marks of any other.
    pub programs: Vec<(usize, Program)>,
    /// Whether they compute in `f64`.
    pub is_double: bool,
    /// Nor does it reach the marks of batches with more lanes.
    pub most_lanes: usize,
}

/// A driver's number for a kernel that it has loaded.
#[derive(Clone, Copy, Debug)]
pub struct KernelId(pub usize);

/// A PTX module.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Module {
    /// The kernels of `pairs` that do not depend on a term.
    Support,
    /// The built-in terms in `f32`.
    PairsF32,
    /// The built-in terms in `f64`.
    PairsF64,
    /// The kernels of `distances` that do not depend on a formula.
    Rows,
    /// Distances between narrow rows, in `f32`.
    StripsF32,
    /// The same in `f64`.
    StripsF64,
    /// Distances between wide rows, in `f32`.
    TilesF32,
    /// The same in `f64`.
    TilesF64,
    /// The kernels that pick neighbours from stored distances.
    Selection,
    /// The kernels of `product`.
    Product,
    /// Reductions of whole columns.
    Columns,
    /// Reductions of columns by key.
    Grouped,
    /// The kernels of `unique`.
    Unique,
    /// Scan, compaction and radix sort.
    Sort,
    /// Single passes over points: checks, steps and the order along a curve.
    Points,
    /// `pairs` with a formula, in `f32`.
    FormulaPairsF32,
    /// The same in `f64`.
    FormulaPairsF64,
    /// A formula between narrow rows, in `f32`.
    FormulaStripsF32,
    /// The same in `f64`.
    FormulaStripsF64,
    /// A formula between wide rows, in `f32`.
    FormulaTilesF32,
    /// The same in `f64`.
    FormulaTilesF64,
    /// A formula of a product's rows, in `f32`.
    FormulaSweepF32,
    /// The same in `f64`.
    FormulaSweepF64,
    /// The built-in terms in the `rows` schedule, in `f32`.
    ByRowF32,
    /// The same in `f64`.
    ByRowF64,
    /// Their gradients, in `f32`.
    GradientF32,
    /// The same in `f64`.
    GradientF64,
    /// Their slow loop, for any magnitudes, in `f32`.
    SlowF32,
    /// The same in `f64`.
    SlowF64,
    /// A formula in the `rows` schedule, in `f32`.
    FormulaByRowF32,
    /// The same in `f64`.
    FormulaByRowF64,
    /// Its gradient, in `f32`.
    FormulaGradientF32,
    /// The same in `f64`.
    FormulaGradientF64,
    /// Arranges points for the `rows` schedule.
    Arrange,
    /// The kernels of `histogram`.
    Histogram,
    /// The pruned search for the nearest points.
    Nearest,
    /// The pruned search within a radius.
    Within,
    /// A user's crate.
    User(PtxText),
}

impl Module {
    /// The library's own, and their names in `tuplewise_gpu::arch::kernel` and in `host/ptx`.
    pub const BUILT_IN: [(Self, &str); 37] = [
        (Self::Support, "support"),
        (Self::PairsF32, "pairs_f32"),
        (Self::PairsF64, "pairs_f64"),
        (Self::Rows, "rows"),
        (Self::StripsF32, "strips_f32"),
        (Self::StripsF64, "strips_f64"),
        (Self::TilesF32, "tiles_f32"),
        (Self::TilesF64, "tiles_f64"),
        (Self::Selection, "selection"),
        (Self::Product, "product"),
        (Self::Columns, "columns"),
        (Self::Grouped, "grouped"),
        (Self::Unique, "unique"),
        (Self::Sort, "sort"),
        (Self::Points, "points"),
        (Self::FormulaPairsF32, "formula_pairs_f32"),
        (Self::FormulaPairsF64, "formula_pairs_f64"),
        (Self::FormulaStripsF32, "formula_strips_f32"),
        (Self::FormulaStripsF64, "formula_strips_f64"),
        (Self::FormulaTilesF32, "formula_tiles_f32"),
        (Self::FormulaTilesF64, "formula_tiles_f64"),
        (Self::FormulaSweepF32, "formula_sweep_f32"),
        (Self::FormulaSweepF64, "formula_sweep_f64"),
        (Self::ByRowF32, "by_row_f32"),
        (Self::ByRowF64, "by_row_f64"),
        (Self::GradientF32, "gradient_f32"),
        (Self::GradientF64, "gradient_f64"),
        (Self::SlowF32, "slow_f32"),
        (Self::SlowF64, "slow_f64"),
        (Self::FormulaByRowF32, "formula_by_row_f32"),
        (Self::FormulaByRowF64, "formula_by_row_f64"),
        (Self::FormulaGradientF32, "formula_gradient_f32"),
        (Self::FormulaGradientF64, "formula_gradient_f64"),
        (Self::Arrange, "arrange"),
        (Self::Histogram, "histogram"),
        (Self::Nearest, "nearest"),
        (Self::Within, "within"),
    ];
}

/// Compared by address, so that finding a loaded kernel does not read its module.
#[derive(Clone, Copy)]
pub struct PtxText(pub &'static str);

impl PartialEq for PtxText {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for PtxText {}

impl Hash for PtxText {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}
