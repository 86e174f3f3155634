//! The bodies of the kernels in the tests' own crate, by the names that the macros give them.

use probe::pairs::{Lopsided, Moments, Mutual, Reciprocal, Skewed, Three, TwoLeast};
use probe::product::{Cost, Triples};
use tuplewise::terms::Distance;
use tuplewise_gpu::arch::kernel;
use tuplewise_gpu::arch::kernel::{Body, Kernel};
use tuplewise_gpu::jobs::distances::{Strips, Tiles};
use tuplewise_gpu::jobs::histogram::kernel::Histogram;
use tuplewise_gpu::jobs::pairs::gradient::Derivatives;
use tuplewise_gpu::jobs::pairs::operator::backward::Backward;
use tuplewise_gpu::jobs::pairs::operator::times::Times;
use tuplewise_gpu::jobs::pairs::tiles::ReducePairs;
use tuplewise_gpu::jobs::product::kernels::{Chosen, Grid, Sweep};
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::formula::Spliced;
use tuplewise_gpu::ops::function::{OfPair, Several};
use tuplewise_gpu::ops::metric::{Measured, Own};
use tuplewise_gpu::ops::reduce::{Each, OwnReduction, Reduce, Summarise};
use tuplewise_gpu::schedule::fold::Fold;
use tuplewise_gpu::schedule::pairs::Reducer;
use tuplewise_gpu::schedule::traversal::kernels::RecordRows;

pub fn body(entry: &str) -> Option<Body> {
    match entry {
        "reverse" => Some(of::<probe::shared::Reverse>()),
        "fold_Three_3" => Some(of::<Fold<Threes>>()),
        "fold_Distance_by_TwoLeast" | "fold_any_formula_by_TwoLeast" => Some(of::<Fold<Least>>()),
        "fold_Three_3_by_Moments" => Some(of::<Fold<OfThree>>()),
        "systems_by_row_f32_Three_3" => Some(by_systems::<f32, Several<Three>, Threes, 3>()),
        "systems_by_row_f32_Distance_by_TwoLeast" => Some(by_systems::<f32, Distance, Least, 1>()),
        "systems_by_row_f32_Three_3_by_Moments" => {
            Some(by_systems::<f32, Several<Three>, OfThree, 3>())
        }
        _ => in_type::<f32>(entry)
            .or_else(|| in_type::<f64>(entry))
            .or_else(|| super::own_columns::body(entry)),
    }
}

type Threes = Each<Summarise, 3, true>;
type Least = OwnReduction<TwoLeast, f64>;
type OfThree = OwnReduction<Moments, [f64; 3]>;

/// The kernel of `pairs`, or that for each point.
fn of_pairs<T: Scalar, F: OfPair<T, N> + 'static, X: Reduce, const N: usize>(job: &str) -> Body {
    if job == "pairs" {
        of::<ReducePairs<T, F, X, N>>()
    } else {
        of::<RecordRows<T, Reducer<F, X, N>>>()
    }
}

fn by_systems<T: Scalar, F: OfPair<T, N> + 'static, X: Reduce, const N: usize>() -> Body {
    of::<RecordRows<T, Reducer<F, X, N>, true>>()
}

fn in_type<T: Scalar>(entry: &str) -> Option<Body> {
    Some(match entry.split_once(&format!("_{}_", T::NAME))? {
        (job @ ("pairs" | "by_row"), name) => match name {
            "Reciprocal" => of_pairs::<T, Reciprocal, Summarise, 1>(job),
            "Lopsided" => of_pairs::<T, Lopsided, Summarise, 1>(job),
            "Three_3" => of_pairs::<T, Several<Three>, Threes, 3>(job),
            "Distance_by_TwoLeast" => of_pairs::<T, Distance, Least, 1>(job),
            "any_formula_by_TwoLeast" => of_pairs::<T, Spliced<T>, Least, 1>(job),
            "Three_3_by_Moments" => of_pairs::<T, Several<Three>, OfThree, 3>(job),
            _ => return None,
        },
        ("systems_by_row", "Lopsided") => by_systems::<T, Lopsided, Summarise, 1>(),
        ("systems_by_row", "any_formula_by_TwoLeast") => by_systems::<T, Spliced<T>, Least, 1>(),
        ("systems_gradient", "Skewed") => of::<RecordRows<T, Derivatives<Skewed>, true>>(),
        ("gradient", "Mutual") => of::<RecordRows<T, Derivatives<Mutual>>>(),
        ("gradient", "Skewed") => of::<RecordRows<T, Derivatives<Skewed>>>(),
        ("backward", "Mutual") => of::<RecordRows<T, Backward<Mutual, true>>>(),
        ("backward", "Skewed") => of::<RecordRows<T, Backward<Skewed, true>>>(),
        ("systems_backward", "Skewed") => of::<RecordRows<T, Backward<Skewed, true>, true>>(),
        ("times", "Skewed") => of::<RecordRows<T, Times<Skewed, true>>>(),
        ("systems_times", "Skewed") => of::<RecordRows<T, Times<Skewed, true>, true>>(),
        ("strips", "Lopsided") => of::<Strips<T, Own<Lopsided>>>(),
        ("tiles", "Lopsided") => of::<Tiles<T, Own<Lopsided>>>(),
        ("histogram", "Lopsided") => of::<Histogram<T, Measured<T, Own<Lopsided>>>>(),
        ("sweep", "Cost_6") => of::<Sweep<T, Cost, 6, Grid>>(),
        ("sweep", "Triples_3") => of::<Sweep<T, Triples, 3, Grid>>(),
        ("chosen", "Cost_6") => of::<Sweep<T, Cost, 6, Chosen>>(),
        _ => return None,
    })
}

pub fn of<K: Kernel>() -> Body {
    kernel::body::<K>
}
