//! The jobs' kernels with a formula for their function.

use super::ReducePairs;
use super::distances::{Strips, Tiles};
use super::product::Sweep;
use crate::distances::Own;
use crate::formula::{Spliced, VARIABLES};
use crate::pairs::Summarise;

pub type PairsKernel<T> = ReducePairs<T, Summarise<Spliced<T>, 1>>;
pub type StripsKernel<T> = Strips<T, Own<Spliced<T>>>;
pub type TilesKernel<T> = Tiles<T, Own<Spliced<T>>>;
pub type SweepKernel<T> = Sweep<T, Spliced<T>, VARIABLES>;

super::modules! {
    "formula_pairs_f32" { "pairs_f32_Formula": PairsKernel<f32> }
    "formula_pairs_f64" { "pairs_f64_Formula": PairsKernel<f64> }
    "formula_strips_f32" { "strips_f32_Formula": StripsKernel<f32> }
    "formula_strips_f64" { "strips_f64_Formula": StripsKernel<f64> }
    "formula_tiles_f32" { "tiles_f32_Formula": TilesKernel<f32> }
    "formula_tiles_f64" { "tiles_f64_Formula": TilesKernel<f64> }
    "formula_sweep_f32" { "sweep_f32_Formula": SweepKernel<f32> }
    "formula_sweep_f64" { "sweep_f64_Formula": SweepKernel<f64> }
}
