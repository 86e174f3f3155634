//! The variants of the kernels of the `rows` schedule that are assembled.

use tuplewise::Formula;
use tuplewise::internal::{LoadOptions, rows_kernels, rows_load_options};
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::reduction::Statistics;
use tuplewise_gpu::schedule::pairs;
use tuplewise_gpu::schedule::traversal::{Traits, Variant};
use tuplewise_gpu::terms::BuiltIn;

use super::with_path;
use crate::ptx::path_of;

const FORMULAS: [&str; 2] = ["exp(-k*r)/r", "c0_i*c1_j*erfc(k*r)/r + dot*(i-j)"];

pub fn variants() -> Vec<(String, LoadOptions)> {
    [in_type::<f32>(), in_type::<f64>(), in_both_types()].concat()
}

fn variant(width: u32, weighted: bool, statistics: Statistics, traits: &[Traits]) -> Variant {
    Variant {
        pairs: pairs::Variant {
            width,
            attributes: 0,
            weighted,
            statistics,
        },
        traits: (traits.iter()).fold(Traits::ONE_SET, |all, &more| all.and_if(true, more)),
    }
}

const IN_A_BOX: [Traits; 3] = [Traits::PERIODIC, Traits::LIMITED, Traits::PRUNED];

fn in_type<T: Scalar>() -> Vec<(String, LoadOptions)> {
    let every_statistic = Statistics::ALL.and(Statistics::COUNT);
    let jobs = [
        variant(3, true, Statistics::SUM, &[]),
        variant(4, true, Statistics::SUM, &[Traits::MIRRORED]),
        variant(8, true, every_statistic, &IN_A_BOX),
        variant(9, false, Statistics::SUM, &[Traits::PERIODIC]),
    ];
    let mut variants = Vec::new();
    for job in jobs {
        for module in ["by_row", "gradient"] {
            let path = path_of(&format!("{module}_{}", T::NAME));
            variants
                .extend(BuiltIn::KINDS.map(|term| (path.clone(), rows_load_options(job, term, 0))));
        }
        let derivatives = Variant {
            pairs: pairs::Variant {
                statistics: Statistics::NONE,
                ..job.pairs
            },
            ..job
        };
        if !job.is(Traits::MIRRORED) {
            let path = path_of(&format!("slow_{}", T::NAME));
            variants
                .extend([job, derivatives].map(|job| (path.clone(), rows_load_options(job, 0, 0))));
        }
        for text in FORMULAS {
            let formula = Formula::new(text).expect("it is a formula").set("k", 1.5);
            let kernels = rows_kernels::<T>(job, &formula).expect("the variant is valid");
            variants.extend(kernels.map(|kernel| with_path(Ok(kernel))));
        }
    }
    variants
}

fn in_both_types() -> Vec<(String, LoadOptions)> {
    use tuplewise_gpu::ops::metric::Formula;
    let mut variants = Vec::new();
    for (width, weighted) in [(3, false), (8, true)] {
        let counting = variant(
            width,
            weighted,
            Statistics::NONE,
            &[&IN_A_BOX[..], &[Traits::TOTAL]].concat(),
        );
        let searching = variant(
            width,
            false,
            Statistics::NONE,
            &[Traits::PERIODIC, Traits::PRUNED],
        );
        let mut add = |module, variant, spare| {
            variants.push((path_of(module), rows_load_options(variant, 0, spare)))
        };
        add("arrange", counting.for_arranging(), 0);
        add("histogram", counting, 0);
        add("histogram", counting, 1);
        for formula in [Formula::EUCLIDEAN, Formula::CHEBYSHEV, Formula::MINKOWSKI] {
            add("nearest", searching, formula.0);
            add("within", searching, formula.0);
        }
    }
    variants
}
