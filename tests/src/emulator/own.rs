//! The bodies of the kernels in the tests' own crate, by the names that the macros give them.

use probe::pairs::{Lopsided, Moments, Reciprocal, Three, TwoLeast};
use probe::product::{Cost, Triples};
use tuplewise::terms::Distance;
use tuplewise_gpu::distances::Own;
use tuplewise_gpu::function::Several;
use tuplewise_gpu::kernels::distances::{Strips, Tiles};
use tuplewise_gpu::kernels::product::Sweep;
use tuplewise_gpu::kernels::{Body, Fold, Kernel, ReducePairs};
use tuplewise_gpu::pairs::{Combine, Summarise};
use tuplewise_gpu::reduction::{States, Summaries};
use tuplewise_gpu::vector::Scalar;

pub fn body(entry: &str) -> Option<Body> {
    match entry {
        "fold_Three_3" => Some(of::<Fold<Summaries<3>>>()),
        "fold_Distance_by_TwoLeast" => Some(of::<Fold<States<TwoLeast>>>()),
        "fold_Three_3_by_Moments" => Some(of::<Fold<States<Moments>>>()),
        _ => in_type::<f32>(entry)
            .or_else(|| in_type::<f64>(entry))
            .or_else(|| super::own_columns::body(entry)),
    }
}

fn in_type<T: Scalar>(entry: &str) -> Option<Body> {
    Some(match entry.split_once(&format!("_{}_", T::NAME))? {
        ("pairs", "Reciprocal") => of::<ReducePairs<T, Summarise<Reciprocal, 1>>>(),
        ("pairs", "Lopsided") => of::<ReducePairs<T, Summarise<Lopsided, 1>>>(),
        ("pairs", "Three_3") => of::<ReducePairs<T, Summarise<Several<Three>, 3>>>(),
        ("pairs", "Distance_by_TwoLeast") => of::<ReducePairs<T, Combine<Distance, TwoLeast, 1>>>(),
        ("pairs", "Three_3_by_Moments") => {
            of::<ReducePairs<T, Combine<Several<Three>, Moments, 3>>>()
        }
        ("strips", "Lopsided") => of::<Strips<T, Own<Lopsided>>>(),
        ("tiles", "Lopsided") => of::<Tiles<T, Own<Lopsided>>>(),
        ("sweep", "Cost_6") => of::<Sweep<T, Cost, 6>>(),
        ("sweep", "Triples_3") => of::<Sweep<T, Triples, 3>>(),
        _ => return None,
    })
}

pub fn of<K: Kernel>() -> Body {
    // SAFETY: whoever calls a body gives it that kernel's arguments.
    |arguments| unsafe { arguments.cast::<K>().read().run() }
}
