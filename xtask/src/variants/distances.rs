//! The variants of the kernels of `distances` that are assembled.

use tuplewise::internal::{LoadOptions, distances_kernel};
use tuplewise_gpu::distances::{self, Formula};

use super::with_path;

pub fn variants() -> Vec<(String, LoadOptions)> {
    let mut variants = Vec::new();
    for formula in Formula::all() {
        for (axes, careful) in [3, 100, 1000]
            .into_iter()
            .flat_map(|axes| [(axes, false), (axes, true)])
        {
            let variant = distances::Variant {
                careful,
                ..distances::Variant::new(formula, axes)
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
    variants
}
