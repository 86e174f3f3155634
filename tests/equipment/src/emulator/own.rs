//! The bodies of the kernels in the tests' own crate, by the names that the macros give them.

use probe::pairs::{Lopsided, Moments, Mutual, Reciprocal, Skewed, Three, TwoLeast};
use probe::product::{Cost, Triples};
use tuplewise::terms::Distance;
use tuplewise_gpu::arch::kernel;
use tuplewise_gpu::arch::kernel::{Body, Kernel};
use tuplewise_gpu::jobs::distances::{Strips, Tiles};
use tuplewise_gpu::jobs::pairs::gradient::Derivatives;
use tuplewise_gpu::jobs::pairs::tiles::ReducePairs;
use tuplewise_gpu::jobs::product::kernels::Sweep;
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::function::Several;
use tuplewise_gpu::ops::metric::Own;
use tuplewise_gpu::ops::reduction::{States, Summaries};
use tuplewise_gpu::schedule::fold::Fold;
use tuplewise_gpu::schedule::pairs::{Combine, Reducer, Summarise};
use tuplewise_gpu::schedule::traversal::Recorder;
use tuplewise_gpu::schedule::traversal::kernels::RecordRows;

pub fn body(entry: &str) -> Option<Body> {
    match entry {
        "reverse" => Some(of::<probe::shared::Reverse>()),
        "fold_Three_3" => Some(of::<Fold<Summaries<3>>>()),
        "fold_Distance_by_TwoLeast" => Some(of::<Fold<States<TwoLeast>>>()),
        "fold_Three_3_by_Moments" => Some(of::<Fold<States<Moments>>>()),
        _ => in_type::<f32>(entry)
            .or_else(|| in_type::<f64>(entry))
            .or_else(|| super::own_columns::body(entry)),
    }
}

/// The kernel of `pairs`, or that for each point.
fn of_pairs<T: Scalar, X: Reducer<T> + Recorder<T> + 'static>(job: &str) -> Body {
    if job == "pairs" {
        of::<ReducePairs<T, X>>()
    } else {
        of::<RecordRows<T, X>>()
    }
}

fn in_type<T: Scalar>(entry: &str) -> Option<Body> {
    Some(match entry.split_once(&format!("_{}_", T::NAME))? {
        (job @ ("pairs" | "by_row"), "Reciprocal") => of_pairs::<T, Summarise<Reciprocal, 1>>(job),
        (job @ ("pairs" | "by_row"), "Lopsided") => of_pairs::<T, Summarise<Lopsided, 1>>(job),
        (job @ ("pairs" | "by_row"), "Three_3") => of_pairs::<T, Summarise<Several<Three>, 3>>(job),
        (job @ ("pairs" | "by_row"), "Distance_by_TwoLeast") => {
            of_pairs::<T, Combine<Distance, TwoLeast, 1>>(job)
        }
        (job @ ("pairs" | "by_row"), "Three_3_by_Moments") => {
            of_pairs::<T, Combine<Several<Three>, Moments, 3>>(job)
        }
        ("gradient", "Mutual") => of::<RecordRows<T, Derivatives<Mutual>>>(),
        ("gradient", "Skewed") => of::<RecordRows<T, Derivatives<Skewed>>>(),
        ("strips", "Lopsided") => of::<Strips<T, Own<Lopsided>>>(),
        ("tiles", "Lopsided") => of::<Tiles<T, Own<Lopsided>>>(),
        ("sweep", "Cost_6") => of::<Sweep<T, Cost, 6>>(),
        ("sweep", "Triples_3") => of::<Sweep<T, Triples, 3>>(),
        _ => return None,
    })
}

pub fn of<K: Kernel>() -> Body {
    kernel::body::<K>
}
