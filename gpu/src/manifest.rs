//! Every PTX module of the library, once. Loading, the emulator, `build-ptx` and `check-ptx` all read this.
//!
//! The host finds a kernel by the type of its arguments, and never by a name, so it cannot launch one with
//! another's arguments.

use core::any::TypeId;

use crate::arch::constant::{self, Constant};
use crate::arch::kernel::Kernel;
use crate::arch::thread::THREADS_IN_A_BLOCK as THREADS;
use crate::block::sort;
use crate::jobs::columns::finish::OfColumns;
use crate::jobs::columns::kernels as columns;
use crate::jobs::distances;
use crate::jobs::histogram::finish::FinishBins;
use crate::jobs::histogram::kernel::Histogram;
use crate::jobs::histogram::quantities::FindDirections;
use crate::jobs::neighbors::displace::Displace;
use crate::jobs::neighbors::kernels::{Nearest, SearchSystems, Within};
use crate::jobs::neighbors::nearest::{Heaps, Queues};
use crate::jobs::neighbors::{filter, listing, selection};
use crate::jobs::pairs::finish::OfPoints;
use crate::jobs::pairs::gradient::Derivatives;
use crate::jobs::pairs::operator::{self, backward::Backward, times::Times, unpack::Unpack};
use crate::jobs::pairs::pack::Pack;
use crate::jobs::pairs::slow::SlowLoop;
use crate::jobs::pairs::tiles::ReducePairs;
use crate::jobs::product::kernels as product;
use crate::jobs::unique::kernels as unique;
use crate::math::vector::{Four, Twice};
use crate::ops::formula::{Spliced, VARIABLES};
use crate::ops::metric::{Measured, Own};
use crate::ops::reduce::Summarise;
use crate::ops::terms::{BuiltIn, Chosen, Distance};
use crate::schedule::elementwise;
use crate::schedule::finish::Finish;
use crate::schedule::fold::Fold;
use crate::schedule::pairs::Reducer;
use crate::schedule::traversal::kernels::{ArrangePoints, ForEach, RecordRows};
use crate::schedule::traversal::systems;
use crate::schedule::traversal::tensor::{RecordProducts, split::Split};

/// A PTX file. It is loaded on first use, and compiled anew for each setting of its constants.
#[derive(Debug)]
pub struct Module {
    /// The file's name, less `.ptx`, and the value of `cfg(tuplewise_module)` that compiles it.
    pub name: &'static str,
    /// The oldest compute capability that it runs on.
    pub target: (u32, u32),
    /// The size of its blocks, which its kernels must be written for. Those of `block` assume `THREADS`.
    pub threads: u32,
    constants: &'static [&'static [Constant]],
    /// Each kernel's name, and the type of its arguments.
    pub entries: &'static [(&'static str, TypeId)],
}

impl Module {
    /// Those that its kernels may read, which loading must set.
    pub fn constants(&self) -> impl Iterator<Item = Constant> {
        self.constants.iter().copied().flatten().copied()
    }
}

/// The number in [`MODULES`] of the kernel that takes these arguments, and the kernel's name.
pub fn find(arguments: TypeId) -> Option<(usize, &'static str)> {
    MODULES.iter().enumerate().find_map(|(number, module)| {
        let (name, _) = module.entries.iter().find(|(_, own)| *own == arguments)?;
        Some((number, *name))
    })
}

const fn arguments<K: Kernel>() -> TypeId {
    TypeId::of::<K>()
}

macro_rules! manifest {
    ($($module:literal: $target:expr, $threads:expr, $constants:tt { $($entry:literal: $kernel:ty,)* })*) => {
        pub static MODULES: &[Module] = &[$(Module {
            name: $module,
            target: $target,
            threads: $threads,
            constants: &$constants,
            entries: &[$(($entry, arguments::<$kernel>())),*],
        }),*];

        // One at a time, or they would all land in every user's PTX too.
        $(
            #[cfg(tuplewise_module = $module)]
            const _: () = { $($crate::entry_point!($entry, $kernel);)* };
        )*

        /// The host's copy of a kernel, for an emulator. Being inlined, it is compiled only where it is used.
        #[cfg(not(target_arch = "nvptx64"))]
        #[inline(always)]
        pub fn body(module: &str, entry: &str) -> Option<$crate::arch::kernel::Body> {
            match (module, entry) {
                $($(($module, $entry) => Some($crate::arch::kernel::body::<$kernel>),)*)*
                _ => None,
            }
        }

        /// The text of each of the [`MODULES`], from the `ptx` folder of the crate that calls it.
        #[doc(hidden)]
        #[macro_export]
        macro_rules! include_modules {
            () => { [$(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/ptx/", $module, ".ptx"))),*] };
        }
    };
}

// The sets of constants that the modules below take.
const PAIRS: &[Constant] = &[
    constant::WIDTH,
    constant::IS_WEIGHTED,
    constant::STATISTICS,
    constant::ATTRIBUTES,
];
const TERM: &[Constant] = &[constant::TERM];
const TRAVERSAL: &[Constant] = &[constant::TRAVERSAL_FLAGS];
const OPERATOR: &[Constant] = &[constant::OPERATOR];
const TENSOR: &[Constant] = &[
    constant::STEPS_IN_A_SLAB,
    constant::HAS_SLABS,
    constant::LEAVES_AT_ONCE,
    constant::GIVES_DOT,
];
const HISTOGRAM: &[Constant] = &[constant::COUNTS_IN_SHARED, constant::HISTOGRAM_SHAPE];
const SEARCH: &[Constant] = &[constant::METRIC_KIND];
const GOAL: &[Constant] = &[constant::SEARCH_GOAL];
const QUEUES: &[Constant] = &[constant::QUEUE_SLOTS];
const METRIC: &[Constant] = &[
    constant::METRIC_KIND,
    constant::AXES,
    constant::HAS_LONG_ROWS,
    constant::HAS_WIDE_ROWS,
    constant::NEEDS_RESCALING,
    constant::IS_PERIODIC,
];
const ROUNDING: &[Constant] = &[
    constant::HAS_UNITS,
    constant::IS_ALIGNED,
    constant::SKIMMED_EIGHTS,
];
const SKINNY: &[Constant] = &[constant::PREPARATION];
const FORMULA: &[Constant] = &[
    constant::FORMULA_VARIABLES,
    constant::FORMULA_IS_LONG,
    constant::FORMULA_COLUMNS,
];
const FORMULA_GRADIENT: &[Constant] = &[
    constant::FORMULA_HAS_DIRECT_DERIVATIVES,
    constant::FORMULA_IS_SYMMETRIC,
];
const SWEEP: &[Constant] = &[
    constant::STATISTICS,
    constant::COLLECTS,
    constant::RANKS,
    constant::SLOW_CELLS,
    constant::FAST_CELLS,
    constant::CELL_LISTS,
];
const CHOSEN: &[Constant] = &[constant::PERMUTES, constant::TAILS];
const COLUMNS: &[Constant] = &[
    constant::ELEMENT,
    constant::PARTIAL_WORDS,
    constant::COLUMN_FLAGS,
];

// name: oldest compute capability, threads in a block, [constants] { entry: arguments, ... }
manifest! {
    "sort": (7, 0), THREADS, [] {
        "fill": sort::Fill,
        "take": sort::Take,
        "widen": sort::Widen,
        "scan": sort::Scan,
        "count_flags": sort::CountFlags,
        "select": sort::Select,
        "number_places": sort::NumberPlaces,
    }
    "radix": (7, 0), sort::THREADS_IN_A_PASS, [] {
        "count_digits_u32": sort::CountDigits<u32>,
        "count_digits_u64": sort::CountDigits<u64>,
        "scan_digits": sort::ScanDigits,
        "scatter_u32": sort::Scatter<u32>,
        "scatter_u64": sort::Scatter<u64>,
    }
    "points": (7, 0), THREADS, [] {
        "survey_f32": elementwise::Survey<f32>,
        "survey_f64": elementwise::Survey<f64>,
        "add_scaled_f32": elementwise::AddScaled<f32>,
        "add_scaled_f64": elementwise::AddScaled<f64>,
        "shift_f32": elementwise::Shift<f32>,
        "shift_f64": elementwise::Shift<f64>,
        "take_rows_f32": elementwise::TakeRows<f32>,
        "take_rows_f64": elementwise::TakeRows<f64>,
        "find_bounds_f32": elementwise::FindBounds<f32>,
        "find_bounds_f64": elementwise::FindBounds<f64>,
        "make_keys_f32": elementwise::MakeKeys<f32>,
        "make_keys_f64": elementwise::MakeKeys<f64>,
        "find_runs_u32": elementwise::FindRuns<u32>,
        "find_runs_u64": elementwise::FindRuns<u64>,
    }
    "arrange": (7, 0), THREADS, [PAIRS, TRAVERSAL] {
        "arrange_f32": ArrangePoints<f32>,
        "arrange_f64": ArrangePoints<f64>,
    }
    "support": (7, 0), THREADS, [] {
        "pack_f32": Pack<f32>,
        "pack_f64": Pack<f64>,
        "fold": Fold<Summarise>,
    }
    "finish": (7, 0), THREADS, [] {
        "finish_points": Finish<OfPoints>,
    }
    "pairs_f32": (7, 0), THREADS, [PAIRS, TERM] {
        "pairs_f32_BuiltIn": ReducePairs<f32, BuiltIn, Summarise, 1>,
    }
    "pairs_f64": (7, 0), THREADS, [PAIRS, TERM] {
        "pairs_f64_BuiltIn": ReducePairs<f64, BuiltIn, Summarise, 1>,
    }
    "formula_pairs_f32": (7, 0), THREADS, [PAIRS, FORMULA] {
        "pairs_f32_Formula": ReducePairs<f32, Spliced<f32>, Summarise, 1>,
    }
    "formula_pairs_f64": (7, 0), THREADS, [PAIRS, FORMULA] {
        "pairs_f64_Formula": ReducePairs<f64, Spliced<f64>, Summarise, 1>,
    }
    "metric_pairs_f32": (7, 0), THREADS, [PAIRS, METRIC] {
        "pairs_f32_Metric": ReducePairs<f32, Measured<f32>, Summarise, 1>,
    }
    "metric_pairs_f64": (7, 0), THREADS, [PAIRS, METRIC] {
        "pairs_f64_Metric": ReducePairs<f64, Measured<f64>, Summarise, 1>,
    }
    "by_row_f32": (7, 0), THREADS, [PAIRS, TRAVERSAL, TERM] {
        "by_row_f32_BuiltIn": RecordRows<f32, Reducer<Chosen<true>, Summarise, 1>>,
    }
    "by_row_f64": (7, 0), THREADS, [PAIRS, TRAVERSAL, TERM] {
        "by_row_f64_BuiltIn": RecordRows<f64, Reducer<Chosen<true>, Summarise, 1>>,
    }
    "formula_by_row_f32": (7, 0), THREADS, [PAIRS, TRAVERSAL, FORMULA] {
        "by_row_f32_Formula": RecordRows<f32, Reducer<Spliced<f32>, Summarise, 1>>,
    }
    "formula_by_row_f64": (7, 0), THREADS, [PAIRS, TRAVERSAL, FORMULA] {
        "by_row_f64_Formula": RecordRows<f64, Reducer<Spliced<f64>, Summarise, 1>>,
    }
    "metric_by_row_f32": (7, 0), THREADS, [PAIRS, TRAVERSAL, METRIC] {
        "by_row_f32_Metric": RecordRows<f32, Reducer<Measured<f32>, Summarise, 1>>,
    }
    "metric_by_row_f64": (7, 0), THREADS, [PAIRS, TRAVERSAL, METRIC] {
        "by_row_f64_Metric": RecordRows<f64, Reducer<Measured<f64>, Summarise, 1>>,
    }
    "gradient_f32": (7, 0), THREADS, [PAIRS, TRAVERSAL, TERM] {
        "gradient_f32_BuiltIn": RecordRows<f32, Derivatives<Chosen<true>>>,
    }
    "gradient_f64": (7, 0), THREADS, [PAIRS, TRAVERSAL, TERM] {
        "gradient_f64_BuiltIn": RecordRows<f64, Derivatives<Chosen<true>>>,
    }
    "formula_gradient_f32": (7, 0), THREADS, [PAIRS, TRAVERSAL, FORMULA, FORMULA_GRADIENT] {
        "gradient_f32_Formula": RecordRows<f32, Derivatives<Spliced<f32>>>,
    }
    "formula_gradient_f64": (7, 0), THREADS, [PAIRS, TRAVERSAL, FORMULA, FORMULA_GRADIENT] {
        "gradient_f64_Formula": RecordRows<f64, Derivatives<Spliced<f64>>>,
    }
    "slow_f32": (7, 0), THREADS, [PAIRS, TRAVERSAL] {
        "slow_f32": RecordRows<f32, SlowLoop>,
    }
    "slow_f64": (7, 0), THREADS, [PAIRS, TRAVERSAL] {
        "slow_f64": RecordRows<f64, SlowLoop>,
    }
    "times_f32": (7, 0), THREADS, [PAIRS, TRAVERSAL, OPERATOR, FORMULA] {
        "times_f32_Formula": RecordRows<f32, Times<Spliced<f32>, true>>,
    }
    "metric_times_f32": (7, 0), THREADS, [PAIRS, TRAVERSAL, OPERATOR, METRIC] {
        "times_f32_Metric": RecordRows<f32, Times<Measured<f32>, true>>,
    }
    "backward_f32": (7, 0), THREADS, [PAIRS, TRAVERSAL, OPERATOR, FORMULA] {
        "backward_f32_Formula": RecordRows<f32, Backward<Spliced<f32>, true>>,
    }
    "systems_times_f32": (7, 0), THREADS, [PAIRS, TRAVERSAL, OPERATOR, FORMULA] {
        "systems_times_f32_Formula": RecordRows<f32, Times<Spliced<f32>, true>, true>,
    }
    "systems_metric_times_f32": (7, 0), THREADS, [PAIRS, TRAVERSAL, OPERATOR, METRIC] {
        "systems_times_f32_Metric": RecordRows<f32, Times<Measured<f32>, true>, true>,
    }
    "systems_backward_f32": (7, 0), THREADS, [PAIRS, TRAVERSAL, OPERATOR, FORMULA] {
        "systems_backward_f32_Formula": RecordRows<f32, Backward<Spliced<f32>, true>, true>,
    }
    "times_f64": (7, 0), THREADS, [PAIRS, TRAVERSAL, OPERATOR, FORMULA] {
        "times_f64_Formula": RecordRows<f64, Times<Spliced<f64>, true>>,
    }
    "metric_times_f64": (7, 0), THREADS, [PAIRS, TRAVERSAL, OPERATOR, METRIC] {
        "times_f64_Metric": RecordRows<f64, Times<Measured<f64>, true>>,
    }
    "backward_f64": (7, 0), THREADS, [PAIRS, TRAVERSAL, OPERATOR, FORMULA] {
        "backward_f64_Formula": RecordRows<f64, Backward<Spliced<f64>, true>>,
    }
    "systems_times_f64": (7, 0), THREADS, [PAIRS, TRAVERSAL, OPERATOR, FORMULA] {
        "systems_times_f64_Formula": RecordRows<f64, Times<Spliced<f64>, true>, true>,
    }
    "systems_metric_times_f64": (7, 0), THREADS, [PAIRS, TRAVERSAL, OPERATOR, METRIC] {
        "systems_times_f64_Metric": RecordRows<f64, Times<Measured<f64>, true>, true>,
    }
    "systems_backward_f64": (7, 0), THREADS, [PAIRS, TRAVERSAL, OPERATOR, FORMULA] {
        "systems_backward_f64_Formula": RecordRows<f64, Backward<Spliced<f64>, true>, true>,
    }
    "factors": (7, 0), THREADS, [] {
        "pack_factors_f32": ForEach<operator::pack::Pack<f32>>,
        "pack_factors_f64": ForEach<operator::pack::Pack<f64>>,
        "unpack_f32": ForEach<Unpack<f32>>,
        "unpack_f64": ForEach<Unpack<f64>>,
    }
    "tensor_split": (8, 0), THREADS, [] {
        "split": ForEach<Split>,
    }
    "tensor_times": (8, 0), THREADS, [PAIRS, TRAVERSAL, OPERATOR, TENSOR, FORMULA] {
        "tensor_times": RecordProducts<Times<Spliced<f32>, true>>,
    }
    "tensor_backward": (8, 0), THREADS, [PAIRS, TRAVERSAL, OPERATOR, TENSOR, FORMULA] {
        "tensor_backward": RecordProducts<Backward<Spliced<f32>, true>>,
    }
    "prepare": (7, 0), THREADS, [] {
        "prepare_f32": distances::Prepare<f32>,
        "prepare_f64": distances::Prepare<f64>,
        "find_norms_f32": distances::FindNorms<f32>,
        "find_norms_f64": distances::FindNorms<f64>,
        "mirror_f32": distances::Mirror<f32>,
        "mirror_f64": distances::Mirror<f64>,
        "zero_diagonal_f32": distances::ZeroDiagonal<f32>,
        "zero_diagonal_f64": distances::ZeroDiagonal<f64>,
    }
    "bits": (7, 0), THREADS, [] {
        "pad_rows": distances::bits::PadRows,
        "find_non_boolean_f32": distances::bits::FindNonBoolean<f32>,
        "find_non_boolean_f64": distances::bits::FindNonBoolean<f64>,
    }
    "spread": (7, 0), THREADS, [] {
        "sum_parts_f32": distances::spread::SumParts<f32>,
        "sum_parts_f64": distances::spread::SumParts<f64>,
        "merge_parts": distances::spread::MergeParts,
        "whiten_f32": distances::spread::Whiten<f32>,
        "whiten_f64": distances::spread::Whiten<f64>,
    }
    "strips_f32": (7, 0), THREADS, [METRIC] {
        "strips_f32": distances::Strips<f32>,
    }
    "strips_f64": (7, 0), THREADS, [METRIC] {
        "strips_f64": distances::Strips<f64>,
    }
    "tiles_f32": (7, 0), THREADS, [METRIC] {
        "tiles_f32": distances::Tiles<f32>,
    }
    "tiles_f64": (7, 0), THREADS, [METRIC] {
        "tiles_f64": distances::Tiles<f64>,
    }
    "expanded_f32_70": (7, 0), THREADS, [METRIC] {
        "expanded_f32_70": distances::Expanded<f32, 70>,
    }
    "expanded_f32_80": (8, 0), THREADS, [METRIC] {
        "expanded_f32_80": distances::Expanded<f32, 80>,
    }
    "expanded_f64_70": (7, 0), THREADS, [METRIC] {
        "expanded_f64_70": distances::Expanded<f64, 70>,
    }
    "expanded_f64_90": (9, 0), THREADS, [METRIC] {
        "expanded_f64_90": distances::Expanded<f64, 90>,
    }
    "skinny_1_f32": (7, 0), THREADS, [METRIC, SKINNY] {
        "skinny_1_f32": distances::Skinny<f32, f32>,
    }
    "skinny_4_f32": (7, 0), THREADS, [METRIC, SKINNY] {
        "skinny_4_f32": distances::Skinny<f32, Four<f32>>,
    }
    "skinny_8_f32": (7, 0), THREADS, [METRIC, SKINNY] {
        "skinny_8_f32": distances::Skinny<f32, Twice<Four<f32>>>,
    }
    "skinny_16_f32": (7, 0), THREADS, [METRIC, SKINNY] {
        "skinny_16_f32": distances::Skinny<f32, Four<Four<f32>>>,
    }
    "skinny_1_f64": (7, 0), THREADS, [METRIC, SKINNY] {
        "skinny_1_f64": distances::Skinny<f64, f64>,
    }
    "skinny_4_f64": (7, 0), THREADS, [METRIC, SKINNY] {
        "skinny_4_f64": distances::Skinny<f64, Four<f64>>,
    }
    "skinny_8_f64": (7, 0), THREADS, [METRIC, SKINNY] {
        "skinny_8_f64": distances::Skinny<f64, Twice<Four<f64>>>,
    }
    "skinny_16_f64": (7, 0), THREADS, [METRIC, SKINNY] {
        "skinny_16_f64": distances::Skinny<f64, Four<Four<f64>>>,
    }
    "formula_strips_f32": (7, 0), THREADS, [METRIC, FORMULA] {
        "strips_f32_Formula": distances::Strips<f32, Own<Spliced<f32>>>,
    }
    "formula_strips_f64": (7, 0), THREADS, [METRIC, FORMULA] {
        "strips_f64_Formula": distances::Strips<f64, Own<Spliced<f64>>>,
    }
    "formula_tiles_f32": (7, 0), THREADS, [METRIC, FORMULA] {
        "tiles_f32_Formula": distances::Tiles<f32, Own<Spliced<f32>>>,
    }
    "formula_tiles_f64": (7, 0), THREADS, [METRIC, FORMULA] {
        "tiles_f64_Formula": distances::Tiles<f64, Own<Spliced<f64>>>,
    }
    "histogram_f32": (7, 0), THREADS, [PAIRS, TRAVERSAL, HISTOGRAM] {
        "histogram_f32": Histogram<f32>,
    }
    "histogram_f64": (7, 0), THREADS, [PAIRS, TRAVERSAL, HISTOGRAM] {
        "histogram_f64": Histogram<f64>,
    }
    "metric_histogram_f32": (7, 0), THREADS, [PAIRS, TRAVERSAL, HISTOGRAM, METRIC] {
        "histogram_f32_Metric": Histogram<f32, Measured<f32>>,
    }
    "metric_histogram_f64": (7, 0), THREADS, [PAIRS, TRAVERSAL, HISTOGRAM, METRIC] {
        "histogram_f64_Metric": Histogram<f64, Measured<f64>>,
    }
    "formula_histogram_f32": (7, 0), THREADS, [PAIRS, TRAVERSAL, HISTOGRAM, METRIC, FORMULA] {
        "histogram_f32_Formula": Histogram<f32, Measured<f32, Own<Spliced<f32>>>>,
    }
    "formula_histogram_f64": (7, 0), THREADS, [PAIRS, TRAVERSAL, HISTOGRAM, METRIC, FORMULA] {
        "histogram_f64_Formula": Histogram<f64, Measured<f64, Own<Spliced<f64>>>>,
    }
    "finish_histogram": (7, 0), THREADS, [] {
        "finish_histogram": FinishBins,
    }
    "directions": (7, 0), THREADS, [] {
        "find_directions_f32": ForEach<FindDirections<f32>>,
        "find_directions_f64": ForEach<FindDirections<f64>>,
    }
    "nearest_f32": (7, 0), THREADS, [PAIRS, TRAVERSAL, SEARCH] {
        "nearest_f32": Nearest<f32, Heaps<f32>>,
    }
    "nearest_f64": (7, 0), THREADS, [PAIRS, TRAVERSAL, SEARCH] {
        "nearest_f64": Nearest<f64, Heaps<f64>>,
    }
    "many_nearest_f32": (7, 0), THREADS, [PAIRS, TRAVERSAL, SEARCH, QUEUES] {
        "many_nearest_f32": Nearest<f32, Queues<f32>>,
    }
    "many_nearest_f64": (7, 0), THREADS, [PAIRS, TRAVERSAL, SEARCH, QUEUES] {
        "many_nearest_f64": Nearest<f64, Queues<f64>>,
    }
    "within_f32": (7, 0), THREADS, [PAIRS, TRAVERSAL, SEARCH] {
        "within_f32": Within<f32>,
    }
    "within_f64": (7, 0), THREADS, [PAIRS, TRAVERSAL, SEARCH] {
        "within_f64": Within<f64>,
    }
    "systems": (7, 0), THREADS, [] {
        "find_edges": systems::FindEdges,
        "find_systems_f32": ForEach<systems::FindSystems<f32>>,
        "find_systems_f64": ForEach<systems::FindSystems<f64>>,
        "make_lattices_f32": ForEach<systems::MakeLattices<f32>>,
        "make_lattices_f64": ForEach<systems::MakeLattices<f64>>,
        "wrap_points_f32": ForEach<systems::WrapPoints<f32>>,
        "wrap_points_f64": ForEach<systems::WrapPoints<f64>>,
        "displace_f32": ForEach<Displace<f32>>,
        "displace_f64": ForEach<Displace<f64>>,
    }
    "systems_by_row_f32": (7, 0), THREADS, [PAIRS, TRAVERSAL, TERM] {
        "systems_by_row_f32_BuiltIn": RecordRows<f32, Reducer<Chosen<true>, Summarise, 1>, true>,
    }
    "systems_by_row_f64": (7, 0), THREADS, [PAIRS, TRAVERSAL, TERM] {
        "systems_by_row_f64_BuiltIn": RecordRows<f64, Reducer<Chosen<true>, Summarise, 1>, true>,
    }
    "systems_formula_by_row_f32": (7, 0), THREADS, [PAIRS, TRAVERSAL, FORMULA] {
        "systems_by_row_f32_Formula": RecordRows<f32, Reducer<Spliced<f32>, Summarise, 1>, true>,
    }
    "systems_formula_by_row_f64": (7, 0), THREADS, [PAIRS, TRAVERSAL, FORMULA] {
        "systems_by_row_f64_Formula": RecordRows<f64, Reducer<Spliced<f64>, Summarise, 1>, true>,
    }
    "systems_metric_by_row_f32": (7, 0), THREADS, [PAIRS, TRAVERSAL, METRIC] {
        "systems_by_row_f32_Metric": RecordRows<f32, Reducer<Measured<f32>, Summarise, 1>, true>,
    }
    "systems_metric_by_row_f64": (7, 0), THREADS, [PAIRS, TRAVERSAL, METRIC] {
        "systems_by_row_f64_Metric": RecordRows<f64, Reducer<Measured<f64>, Summarise, 1>, true>,
    }
    "systems_gradient_f32": (7, 0), THREADS, [PAIRS, TRAVERSAL, TERM] {
        "systems_gradient_f32_BuiltIn": RecordRows<f32, Derivatives<Chosen<true>>, true>,
    }
    "systems_gradient_f64": (7, 0), THREADS, [PAIRS, TRAVERSAL, TERM] {
        "systems_gradient_f64_BuiltIn": RecordRows<f64, Derivatives<Chosen<true>>, true>,
    }
    "systems_formula_gradient_f32": (7, 0), THREADS, [PAIRS, TRAVERSAL, FORMULA, FORMULA_GRADIENT] {
        "systems_gradient_f32_Formula": RecordRows<f32, Derivatives<Spliced<f32>>, true>,
    }
    "systems_formula_gradient_f64": (7, 0), THREADS, [PAIRS, TRAVERSAL, FORMULA, FORMULA_GRADIENT] {
        "systems_gradient_f64_Formula": RecordRows<f64, Derivatives<Spliced<f64>>, true>,
    }
    "systems_slow_f32": (7, 0), THREADS, [PAIRS, TRAVERSAL] {
        "systems_slow_f32": RecordRows<f32, SlowLoop, true>,
    }
    "systems_slow_f64": (7, 0), THREADS, [PAIRS, TRAVERSAL] {
        "systems_slow_f64": RecordRows<f64, SlowLoop, true>,
    }
    "systems_histogram_f32": (7, 0), THREADS, [PAIRS, TRAVERSAL, HISTOGRAM] {
        "systems_histogram_f32": Histogram<f32, Distance, true>,
    }
    "systems_histogram_f64": (7, 0), THREADS, [PAIRS, TRAVERSAL, HISTOGRAM] {
        "systems_histogram_f64": Histogram<f64, Distance, true>,
    }
    "systems_metric_histogram_f32": (7, 0), THREADS, [PAIRS, TRAVERSAL, HISTOGRAM, METRIC] {
        "systems_histogram_f32_Metric": Histogram<f32, Measured<f32>, true>,
    }
    "systems_metric_histogram_f64": (7, 0), THREADS, [PAIRS, TRAVERSAL, HISTOGRAM, METRIC] {
        "systems_histogram_f64_Metric": Histogram<f64, Measured<f64>, true>,
    }
    "systems_formula_histogram_f32": (7, 0), THREADS, [PAIRS, TRAVERSAL, HISTOGRAM, METRIC, FORMULA] {
        "systems_histogram_f32_Formula": Histogram<f32, Measured<f32, Own<Spliced<f32>>>, true>,
    }
    "systems_formula_histogram_f64": (7, 0), THREADS, [PAIRS, TRAVERSAL, HISTOGRAM, METRIC, FORMULA] {
        "systems_histogram_f64_Formula": Histogram<f64, Measured<f64, Own<Spliced<f64>>>, true>,
    }
    "systems_search_f32": (7, 0), THREADS, [PAIRS, TRAVERSAL, GOAL] {
        "systems_search_f32": SearchSystems<f32, Distance>,
    }
    "systems_search_f64": (7, 0), THREADS, [PAIRS, TRAVERSAL, GOAL] {
        "systems_search_f64": SearchSystems<f64, Distance>,
    }
    "systems_metric_search_f32": (7, 0), THREADS, [PAIRS, TRAVERSAL, GOAL, METRIC] {
        "systems_search_f32_Metric": SearchSystems<f32, Measured<f32>>,
    }
    "systems_metric_search_f64": (7, 0), THREADS, [PAIRS, TRAVERSAL, GOAL, METRIC] {
        "systems_search_f64_Metric": SearchSystems<f64, Measured<f64>>,
    }
    "systems_formula_search_f32": (7, 0), THREADS, [PAIRS, TRAVERSAL, GOAL, METRIC, FORMULA] {
        "systems_search_f32_Formula": SearchSystems<f32, Measured<f32, Own<Spliced<f32>>>>,
    }
    "systems_formula_search_f64": (7, 0), THREADS, [PAIRS, TRAVERSAL, GOAL, METRIC, FORMULA] {
        "systems_search_f64_Formula": SearchSystems<f64, Measured<f64, Own<Spliced<f64>>>>,
    }
    "listing": (7, 0), THREADS, [] {
        "tally": listing::Tally,
        "order_f32": listing::Order<f32, f32>,
        "order_f32_wide": listing::Order<f32, f64>,
        "order_f64": listing::Order<f64, f64>,
    }
    "selection": (7, 0), THREADS, [] {
        "least_f32": selection::Least<f32>,
        "least_f64": selection::Least<f64>,
        "least_of_few_f32": selection::LeastOfFew<f32>,
        "least_of_few_f64": selection::LeastOfFew<f64>,
        "flag_below_f32": selection::FlagBelow<f32>,
        "flag_below_f64": selection::FlagBelow<f64>,
        "gather_f32": selection::Gather<f32>,
        "gather_f64": selection::Gather<f64>,
    }
    "filter": (8, 0), THREADS, [] {
        "find_units_f32": filter::FindUnits<f32>,
        "find_units_f64": filter::FindUnits<f64>,
        "find_thresholds": filter::FindThresholds,
        "trim": filter::Trim,
        "rank_f32": filter::Rank<f32>,
        "rank_f64": filter::Rank<f64>,
    }
    "round": (8, 0), THREADS, [ROUNDING] {
        "round_f32": filter::Round<f32>,
        "round_f64": filter::Round<f64>,
    }
    "skim": (8, 0), THREADS, [ROUNDING] {
        "skim_f32": filter::Skim<f32>,
        "skim_f64": filter::Skim<f64>,
    }
    "sift": (8, 0), THREADS, [] {
        "sift_maxima": filter::Sift<filter::Maxima>,
        "sift_lists": filter::Sift<filter::Lists>,
        "sift_pool": filter::Sift<filter::Pool>,
    }
    "decide_f32": (8, 0), THREADS, [METRIC] {
        "decide_f32": filter::Decide<f32>,
    }
    "decide_f64": (8, 0), THREADS, [METRIC] {
        "decide_f64": filter::Decide<f64>,
    }
    "product": (7, 0), THREADS, [] {
        "fill_1": product::Fill<1>,
        "fill_2": product::Fill<2>,
        "fill_4": product::Fill<4>,
        "fill_8": product::Fill<8>,
    }
    "chosen": (7, 0), THREADS, [] {
        "fill_chosen_1": product::chosen::FillChosen<1>,
        "fill_chosen_2": product::chosen::FillChosen<2>,
        "fill_chosen_4": product::chosen::FillChosen<4>,
        "fill_chosen_8": product::chosen::FillChosen<8>,
        "spell_chosen_1": product::chosen::SpellChosen<1>,
        "spell_chosen_2": product::chosen::SpellChosen<2>,
        "spell_chosen_4": product::chosen::SpellChosen<4>,
        "spell_chosen_8": product::chosen::SpellChosen<8>,
    }
    "kept": (7, 0), THREADS, [] {
        "order_kept_f32": product::kept::Order<f32>,
        "order_kept_f64": product::kept::Order<f64>,
        "keys_of_kept_f32": product::kept::Keys<f32>,
        "keys_of_kept_f64": product::kept::Keys<f64>,
        "pick_kept_f32": product::kept::Pick<f32>,
        "pick_kept_f64": product::kept::Pick<f64>,
        "spare_kept": product::kept::Spare,
        "spell_1": product::kept::Spell<1>,
        "spell_2": product::kept::Spell<2>,
        "spell_4": product::kept::Spell<4>,
        "spell_8": product::kept::Spell<8>,
    }
    "formula_sweep_f32": (7, 0), THREADS, [SWEEP] {
        "sweep_f32_Formula": product::Sweep<f32, Spliced<f32>, VARIABLES, product::Grid>,
    }
    "formula_sweep_f64": (7, 0), THREADS, [SWEEP] {
        "sweep_f64_Formula": product::Sweep<f64, Spliced<f64>, VARIABLES, product::Grid>,
    }
    "formula_chosen_f32": (7, 0), THREADS, [SWEEP, CHOSEN] {
        "chosen_f32_Formula": product::Sweep<f32, Spliced<f32>, VARIABLES, product::Chosen>,
    }
    "formula_chosen_f64": (7, 0), THREADS, [SWEEP, CHOSEN] {
        "chosen_f64_Formula": product::Sweep<f64, Spliced<f64>, VARIABLES, product::Chosen>,
    }
    "unique": (7, 0), THREADS, [] {
        "fingerprint": unique::Fingerprint,
        "meet": unique::Meet,
        "settle": unique::Settle,
        "compare": unique::Compare,
        "gather": unique::Gather,
        "number": unique::Number,
        "count_rows": unique::CountRows,
        "find_spreads": unique::FindSpreads,
        "make_keys": unique::MakeKeys,
        "find_ties": unique::FindTies,
        "find_partings": unique::FindPartings,
    }
    "codes": (7, 0), THREADS, [] {
        "claim": unique::Claim,
        "flag_claimed": unique::FlagClaimed,
        "scramble": unique::Scramble,
    }
    "columns": (7, 0), THREADS, [COLUMNS] {
        "reduce_columns": columns::Summarising<columns::ReduceColumns, false>,
        "fold_columns": columns::Summarising<columns::FoldColumns, false>,
    }
    "grouped": (7, 0), THREADS, [COLUMNS] {
        "find_starts": columns::FindStarts,
        "reduce_groups": columns::Summarising<columns::ReduceGroups, false>,
        "fold_groups": columns::Summarising<columns::FoldGroups, false>,
    }
    "columns_exponentials": (7, 0), THREADS, [COLUMNS] {
        "reduce_columns_exponentials": columns::Summarising<columns::ReduceColumns, true>,
        "fold_columns_exponentials": columns::Summarising<columns::FoldColumns, true>,
    }
    "grouped_exponentials": (7, 0), THREADS, [COLUMNS] {
        "reduce_groups_exponentials": columns::Summarising<columns::ReduceGroups, true>,
        "fold_groups_exponentials": columns::Summarising<columns::FoldGroups, true>,
    }
    "finish_columns": (7, 0), THREADS, [COLUMNS] {
        "finish_columns": Finish<OfColumns>,
    }
    // Never loaded: a formula's steps are copied from the bodies that `ops::formula` exports.
    "operations": (7, 0), THREADS, [] {}
}
