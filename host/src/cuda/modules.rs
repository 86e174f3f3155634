//! The library's kernels, as PTX.

use crate::launch::Module;

pub fn text_of(module: Module) -> &'static str {
    match module {
        Module::Support => include_str!("../../ptx/support.ptx"),
        Module::PairsF32 => include_str!("../../ptx/pairs_f32.ptx"),
        Module::PairsF64 => include_str!("../../ptx/pairs_f64.ptx"),
        Module::Rows => include_str!("../../ptx/rows.ptx"),
        Module::StripsF32 => include_str!("../../ptx/strips_f32.ptx"),
        Module::StripsF64 => include_str!("../../ptx/strips_f64.ptx"),
        Module::TilesF32 => include_str!("../../ptx/tiles_f32.ptx"),
        Module::TilesF64 => include_str!("../../ptx/tiles_f64.ptx"),
        Module::Selection => include_str!("../../ptx/selection.ptx"),
        Module::Product => include_str!("../../ptx/product.ptx"),
        Module::Columns => include_str!("../../ptx/columns.ptx"),
        Module::Grouped => include_str!("../../ptx/grouped.ptx"),
        Module::Unique => include_str!("../../ptx/unique.ptx"),
        Module::Sort => include_str!("../../ptx/sort.ptx"),
        Module::Points => include_str!("../../ptx/points.ptx"),
        Module::FormulaPairsF32 => include_str!("../../ptx/formula_pairs_f32.ptx"),
        Module::FormulaPairsF64 => include_str!("../../ptx/formula_pairs_f64.ptx"),
        Module::FormulaStripsF32 => include_str!("../../ptx/formula_strips_f32.ptx"),
        Module::FormulaStripsF64 => include_str!("../../ptx/formula_strips_f64.ptx"),
        Module::FormulaTilesF32 => include_str!("../../ptx/formula_tiles_f32.ptx"),
        Module::FormulaTilesF64 => include_str!("../../ptx/formula_tiles_f64.ptx"),
        Module::FormulaSweepF32 => include_str!("../../ptx/formula_sweep_f32.ptx"),
        Module::FormulaSweepF64 => include_str!("../../ptx/formula_sweep_f64.ptx"),
        Module::ByRowF32 => include_str!("../../ptx/by_row_f32.ptx"),
        Module::ByRowF64 => include_str!("../../ptx/by_row_f64.ptx"),
        Module::GradientF32 => include_str!("../../ptx/gradient_f32.ptx"),
        Module::GradientF64 => include_str!("../../ptx/gradient_f64.ptx"),
        Module::FormulaByRowF32 => include_str!("../../ptx/formula_by_row_f32.ptx"),
        Module::FormulaByRowF64 => include_str!("../../ptx/formula_by_row_f64.ptx"),
        Module::FormulaGradientF32 => include_str!("../../ptx/formula_gradient_f32.ptx"),
        Module::FormulaGradientF64 => include_str!("../../ptx/formula_gradient_f64.ptx"),
        Module::Arrange => include_str!("../../ptx/arrange.ptx"),
        Module::Histogram => include_str!("../../ptx/histogram.ptx"),
        Module::Nearest => include_str!("../../ptx/nearest.ptx"),
        Module::Within => include_str!("../../ptx/within.ptx"),
        Module::User(text) => text.0,
    }
}
