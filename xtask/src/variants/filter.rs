//! The variants of the kernels of the filtered search that are assembled.

use tuplewise_gpu::arch::constant;
use tuplewise_gpu::ops::metric::{self, MetricKind};

use super::Variant;

pub fn variants() -> Vec<Variant> {
    let mut variants = Vec::new();
    for (has_units, is_aligned, eights) in [(false, true, 4_u32), (true, true, 8), (true, false, 8)]
    {
        let constants = [
            constant::HAS_UNITS.set(has_units),
            constant::IS_ALIGNED.set(is_aligned),
            constant::SKIMMED_EIGHTS.set(eights),
        ];
        variants.extend(["round", "skim"].map(|module| Variant::of(module, constants)));
    }
    for (kind, axes) in [
        (MetricKind::EUCLIDEAN, 40),
        (MetricKind::EUCLIDEAN, 1000),
        (MetricKind::COSINE, 1000),
        (MetricKind::INNER_PRODUCT, 1000),
    ] {
        let variant = metric::Variant {
            needs_rescaling: kind.can_rescale(),
            ..metric::Variant::new(kind, axes)
        };
        let constants = variant.constants(false);
        variants.extend(["decide_f32", "decide_f64"].map(|module| Variant::of(module, constants)));
    }
    variants
}
