//! The variants of the kernels of `pairs` that are assembled.

use std::collections::BTreeSet;
use tuplewise::internal::{REGISTER_CAPS, pairs_kernel};
use tuplewise_gpu::ops::reduce::Statistics;
use tuplewise_gpu::schedule::pairs::Variant;
use tuplewise_gpu::terms::BuiltIn;

use super::TUNED;
use crate::ptx::OWN_TERM;

pub fn variants() -> Vec<super::Variant> {
    let tuned = BTreeSet::from_iter(
        REGISTER_CAPS
            .iter()
            .map(|cap| cap.capability)
            .chain([TUNED]),
    );
    let mut variants = Vec::new();
    for width in [2, 3, Variant::WIDEST_CONSTANT, Variant::WIDEST_CONSTANT + 1] {
        for (weighted, statistics) in [
            (false, Statistics::SUM),
            (true, Statistics::ALL.without(Statistics::COUNT)),
        ] {
            let variant = Variant {
                width,
                attributes: 0,
                weighted,
                statistics,
            };
            // The tests' term is five functions in one, too many for wide points with every statistic.
            if width <= Variant::WIDEST_CONSTANT || statistics == Statistics::SUM {
                let own = super::Variant::of("", variant.constants());
                variants.push(super::Variant {
                    path: OWN_TERM.into(),
                    ..own
                });
            }
            for (term, &capability) in
                BuiltIn::KINDS.flat_map(|term| tuned.iter().map(move |it| (term, it)))
            {
                let kernels = [pairs_kernel::<f32>, pairs_kernel::<f64>]
                    .map(|kernel| super::Variant::loaded(kernel(variant, term, capability)));
                variants.extend(kernels.map(|kernel| super::Variant {
                    capability,
                    ..kernel
                }));
            }
        }
    }
    variants
}
