//! The variants of the kernels of `distances` that are assembled, and those that pick from its results.

use tuplewise::internal::{LoadOptions, distances_kernel};
use tuplewise_gpu::ops::metric::Formula;

use super::with_path;
use crate::ptx::path_of;
use tuplewise_gpu::ops::metric;

pub fn variants() -> Vec<(String, LoadOptions)> {
    let mut variants = Vec::new();
    for formula in Formula::all() {
        for (axes, careful) in [3, 100, 1000]
            .into_iter()
            .flat_map(|axes| [(axes, false), (axes, true)])
        {
            let variant = metric::Variant {
                careful,
                ..metric::Variant::new(formula, axes)
            };
            if !careful || formula.can_take_care() {
                let kernels = [
                    distances_kernel::<f32>(variant, None),
                    distances_kernel::<f64>(variant, None),
                ];
                variants.extend(kernels.map(with_path));
            }
        }
    }
    for formula in [Formula::EUCLIDEAN, Formula::CHEBYSHEV, Formula::MINKOWSKI] {
        for axes in [3, 1000] {
            let variant = metric::Variant {
                careful: true,
                is_periodic: true,
                ..metric::Variant::new(formula, axes)
            };
            variants.push(with_path(distances_kernel::<f32>(variant, None)));
            variants.push(with_path(distances_kernel::<f64>(variant, None)));
        }
    }
    variants.push((path_of("selection"), LoadOptions::default()));
    variants
}
