//! Every PTX module of the library, once.

#![allow(unused_imports, reason = "a build for the GPU enables one module")]

use crate::block::sort;
use crate::jobs::columns::kernels as columns;
use crate::jobs::distances;
use crate::jobs::histogram::kernel::Histogram;
use crate::jobs::neighbors::kernels::{Nearest, Within};
use crate::jobs::neighbors::selection;
use crate::jobs::pairs::gradient::Derivatives;
use crate::jobs::pairs::pack::Pack;
use crate::jobs::pairs::slow::SlowLoop;
use crate::jobs::pairs::tiles::ReducePairs;
use crate::jobs::product::kernels as product;
use crate::jobs::unique::kernels as unique;
use crate::ops::formula::{Spliced, VARIABLES};
use crate::ops::metric::Own;
use crate::ops::reduction::Summaries;
use crate::ops::terms::{BuiltIn, Chosen};
use crate::schedule::elementwise;
use crate::schedule::fold::Fold;
use crate::schedule::pairs::Summarise;
use crate::schedule::traversal::kernels::{ArrangePoints, RecordRows};

/// Lists some of the library's own PTX modules, with their entries. A cfg enables one at a time, or
/// they would all land in every user's PTX too. On the host, `body` finds an entry for an emulator.
macro_rules! modules {
    ($($module:literal { $($entry:literal: $kernel:ty),* $(,)? })*) => {
        $(
            #[cfg(tuplewise_module = $module)]
            const _: () = { $($crate::entry_point!($entry, $kernel);)* };
        )*

        #[cfg(not(target_arch = "nvptx64"))]
        #[inline(always)]
        pub fn body(module: &str, entry: &str) -> Option<$crate::arch::kernel::Body> {
            $($(if (module, entry) == ($module, $entry) {
                // SAFETY: whoever calls a body gives it that kernel's arguments.
                return Some(|arguments| unsafe { $crate::arch::kernel::Kernel::run(arguments.cast::<$kernel>().read()) });
            })*)*
            let _ = (module, entry);
            None
        }
    };
}

modules! {
    "sort" {
        "fill": sort::Fill,
        "take": sort::Take,
        "widen": sort::Widen,
        "scan": sort::Scan,
        "count_flags": sort::CountFlags,
        "select": sort::Select,
        "count_digits_u32": sort::CountDigits<u32>,
        "count_digits_u64": sort::CountDigits<u64>,
        "scatter_u32": sort::Scatter<u32>,
        "scatter_u64": sort::Scatter<u64>,
    }
    "points" {
        "survey_f32": elementwise::Survey<f32>,
        "survey_f64": elementwise::Survey<f64>,
        "add_scaled_f32": elementwise::AddScaled<f32>,
        "add_scaled_f64": elementwise::AddScaled<f64>,
        "shift_f32": elementwise::Shift<f32>,
        "shift_f64": elementwise::Shift<f64>,
        "find_bounds_f32": elementwise::FindBounds<f32>,
        "find_bounds_f64": elementwise::FindBounds<f64>,
        "make_keys_f32": elementwise::MakeKeys<f32>,
        "make_keys_f64": elementwise::MakeKeys<f64>,
        "find_runs_u32": elementwise::FindRuns<u32>,
        "find_runs_u64": elementwise::FindRuns<u64>,
    }
    "arrange" {
        "arrange_f32": ArrangePoints<f32>,
        "arrange_f64": ArrangePoints<f64>,
    }
    "support" {
        "pack_f32": Pack<f32>,
        "pack_f64": Pack<f64>,
        "fold": Fold<Summaries<1>>,
    }
    "pairs_f32" { "pairs_f32_BuiltIn": ReducePairs<f32, Summarise<BuiltIn, 1>> }
    "pairs_f64" { "pairs_f64_BuiltIn": ReducePairs<f64, Summarise<BuiltIn, 1>> }
    "formula_pairs_f32" { "pairs_f32_Formula": ReducePairs<f32, Summarise<Spliced<f32>, 1>> }
    "formula_pairs_f64" { "pairs_f64_Formula": ReducePairs<f64, Summarise<Spliced<f64>, 1>> }
    "by_row_f32" { "by_row_f32_BuiltIn": RecordRows<f32, Summarise<Chosen<true>, 1>> }
    "by_row_f64" { "by_row_f64_BuiltIn": RecordRows<f64, Summarise<Chosen<true>, 1>> }
    "formula_by_row_f32" { "by_row_f32_Formula": RecordRows<f32, Summarise<Spliced<f32>, 1>> }
    "formula_by_row_f64" { "by_row_f64_Formula": RecordRows<f64, Summarise<Spliced<f64>, 1>> }
    "gradient_f32" { "gradient_f32_BuiltIn": RecordRows<f32, Derivatives<Chosen<true>>> }
    "gradient_f64" { "gradient_f64_BuiltIn": RecordRows<f64, Derivatives<Chosen<true>>> }
    "formula_gradient_f32" { "gradient_f32_Formula": RecordRows<f32, Derivatives<Spliced<f32>>> }
    "formula_gradient_f64" { "gradient_f64_Formula": RecordRows<f64, Derivatives<Spliced<f64>>> }
    "slow_f32" { "slow_f32": RecordRows<f32, SlowLoop> }
    "slow_f64" { "slow_f64": RecordRows<f64, SlowLoop> }
    "rows" {
        "prepare_f32": distances::Prepare<f32>,
        "prepare_f64": distances::Prepare<f64>,
        "mirror_f32": distances::Mirror<f32>,
        "mirror_f64": distances::Mirror<f64>,
        "zero_diagonal_f32": distances::ZeroDiagonal<f32>,
        "zero_diagonal_f64": distances::ZeroDiagonal<f64>,
    }
    "strips_f32" { "strips_f32": distances::Strips<f32> }
    "strips_f64" { "strips_f64": distances::Strips<f64> }
    "tiles_f32" { "tiles_f32": distances::Tiles<f32> }
    "tiles_f64" { "tiles_f64": distances::Tiles<f64> }
    "formula_strips_f32" { "strips_f32_Formula": distances::Strips<f32, Own<Spliced<f32>>> }
    "formula_strips_f64" { "strips_f64_Formula": distances::Strips<f64, Own<Spliced<f64>>> }
    "formula_tiles_f32" { "tiles_f32_Formula": distances::Tiles<f32, Own<Spliced<f32>>> }
    "formula_tiles_f64" { "tiles_f64_Formula": distances::Tiles<f64, Own<Spliced<f64>>> }
    "histogram" {
        "histogram_f32": Histogram<f32>,
        "histogram_f64": Histogram<f64>,
    }
    "nearest" {
        "nearest_f32": Nearest<f32>,
        "nearest_f64": Nearest<f64>,
    }
    "within" {
        "within_f32": Within<f32>,
        "within_f64": Within<f64>,
    }
    "selection" {
        "least_f32": selection::Least<f32>,
        "least_f64": selection::Least<f64>,
        "flag_below_f32": selection::FlagBelow<f32>,
        "flag_below_f64": selection::FlagBelow<f64>,
        "gather_f32": selection::Gather<f32>,
        "gather_f64": selection::Gather<f64>,
    }
    "product" {
        "fill_1": product::Fill<1>,
        "fill_2": product::Fill<2>,
        "fill_4": product::Fill<4>,
        "fill_8": product::Fill<8>,
    }
    "formula_sweep_f32" { "sweep_f32_Formula": product::Sweep<f32, Spliced<f32>, VARIABLES> }
    "formula_sweep_f64" { "sweep_f64_Formula": product::Sweep<f64, Spliced<f64>, VARIABLES> }
    "unique" {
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
    "columns" {
        "reduce_columns": columns::ReduceColumns,
        "fold_columns": columns::FoldColumns,
    }
    "grouped" {
        "find_starts": columns::FindStarts,
        "reduce_groups": columns::ReduceGroups,
        "fold_groups": columns::FoldGroups,
    }
}
