//! The variants of the kernels of `distances` that are assembled.

use tuplewise::internal::{distances_kernel, skinny_kernel};
use tuplewise_gpu::manifest::MODULES;
use tuplewise_gpu::math::vector::{Four, Scalar, Twice};
use tuplewise_gpu::ops::metric::{MetricKind, Preparation};

use super::loaded;
use tuplewise_gpu::ops::metric;

pub fn variants() -> Vec<super::Variant> {
    let mut variants = Vec::new();
    for kind in MetricKind::all() {
        for (axes, needs_rescaling) in [3, 40, 100, 1000]
            .into_iter()
            .flat_map(|axes| [(axes, false), (axes, true)])
        {
            let variant = metric::Variant {
                needs_rescaling,
                ..metric::Variant::new(kind, axes)
            };
            if needs_rescaling && !kind.can_rescale() {
                continue;
            }
            if variant.expands() {
                let modules = MODULES.iter().map(|module| module.name);
                let expanded = modules.filter(|name| name.starts_with("expanded"));
                variants.extend(
                    expanded.map(|name| super::Variant::of(name, variant.constants(false))),
                );
            } else {
                let kernels = [
                    distances_kernel::<f32>(variant, None),
                    distances_kernel::<f64>(variant, None),
                ];
                variants.extend(kernels.map(loaded));
            }
        }
    }
    for kind in [
        MetricKind::EUCLIDEAN,
        MetricKind::CHEBYSHEV,
        MetricKind::MINKOWSKI,
    ] {
        for axes in [3, 1000] {
            let variant = metric::Variant {
                needs_rescaling: true,
                is_periodic: true,
                ..metric::Variant::new(kind, axes)
            };
            variants.push(loaded(distances_kernel::<f32>(variant, None)));
            variants.push(loaded(distances_kernel::<f64>(variant, None)));
        }
    }
    variants.extend([skinny::<f32>(), skinny::<f64>()].concat());
    variants
}

fn skinny<T: Scalar>() -> Vec<super::Variant> {
    let mut variants = Vec::new();
    for (kind, preparation, axes) in [
        (MetricKind::EUCLIDEAN, Preparation::NONE, 16),
        (MetricKind::EUCLIDEAN, Preparation::NONE, 768),
        (MetricKind::COSINE, Preparation::CENTRED, 768),
        (MetricKind::BRAY_CURTIS, Preparation::NONE, 768),
        (MetricKind::YULE, Preparation::WORDS, 64),
    ] {
        let variant = metric::Variant {
            needs_rescaling: kind.can_rescale(),
            ..metric::Variant::new(kind, axes)
        };
        let kernels = [
            skinny_kernel::<T>,
            skinny_kernel::<Four<T>>,
            skinny_kernel::<Twice<Four<T>>>,
            skinny_kernel::<Four<Four<T>>>,
        ];
        variants.extend(kernels.map(|kernel| loaded(Ok(kernel(variant, preparation)))));
    }
    variants
}
