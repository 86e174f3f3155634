//! The variants of the kernels of `pairs` that are assembled.

use tuplewise::internal::{LoadOptions, pairs_load_options};
use tuplewise_gpu::ops::reduction::Statistics;
use tuplewise_gpu::schedule::pairs::Variant;
use tuplewise_gpu::terms::BuiltIn;

use crate::ptx::{OWN_TERM, path_of};

pub fn variants() -> Vec<(String, LoadOptions)> {
    let mut variants = Vec::new();
    for width in [2, 3, Variant::WIDEST_CONSTANT, Variant::WIDEST_CONSTANT + 1] {
        for (weighted, statistics) in [(false, Statistics::SUM), (true, Statistics::ALL)] {
            let variant = Variant {
                width,
                attributes: 0,
                weighted,
                statistics,
            };
            // The tests' term is five functions in one, too many for wide points with every statistic.
            if width <= Variant::WIDEST_CONSTANT || statistics == Statistics::SUM {
                variants.push((OWN_TERM.into(), pairs_load_options::<f32>(variant, None)));
            }
            for term in BuiltIn::KINDS.map(Some) {
                variants.push((
                    path_of("pairs_f32"),
                    pairs_load_options::<f32>(variant, term),
                ));
                variants.push((
                    path_of("pairs_f64"),
                    pairs_load_options::<f64>(variant, term),
                ));
            }
        }
    }
    variants
}
