//! The variants that are assembled of the kernels that reduce or count a metric.

use tuplewise::Formula;
use tuplewise::internal::measured_formula_kernel;
use tuplewise_gpu::jobs::histogram::Sharing;
use tuplewise_gpu::jobs::histogram::kernel::Histogram;
use tuplewise_gpu::jobs::histogram::shape::Quantity;
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::formula::Spliced;
use tuplewise_gpu::ops::metric::{self, Measured, MetricKind, Own};
use tuplewise_gpu::ops::reduce::Statistics;
use tuplewise_gpu::schedule::pairs;
use tuplewise_gpu::schedule::traversal::Flags;

use super::histogram::constants as counting;
use super::loaded;
use super::traversal::variant;

const FORMULAS: [&str; 2] = ["1-dot", "c0_i*c1_j*erfc(r)/r + (i-j)"];

pub fn variants() -> Vec<super::Variant> {
    [in_type::<f32>(), in_type::<f64>()].concat()
}

fn in_type<T: Scalar>() -> Vec<super::Variant> {
    let mut variants = Vec::new();
    for (kind, width, is_periodic) in [
        (MetricKind::COSINE, 768, false),
        (MetricKind::CITY_BLOCK, 3, true),
        (MetricKind::STANDARDISED, 8, false),
        (MetricKind::BRAY_CURTIS, 200, false),
        (MetricKind::YULE, 33, false),
        (MetricKind::MINKOWSKI, 200, true),
        (MetricKind::HAVERSINE, 3, false),
    ] {
        let measure = metric::Variant {
            needs_rescaling: is_periodic,
            is_periodic,
            ..metric::Variant::new(kind, width - u32::from(kind.counts_bits()))
        };
        let measure = measure.constants(width <= pairs::Variant::WIDEST_CONSTANT);
        let flags = Flags::NONE.and_if(is_periodic, Flags::PERIODIC);
        let module = |name| format!("metric_{name}_{}", T::NAME);
        for weighted in [false, true] {
            let job = variant(width, weighted, Statistics::NONE, &[flags, Flags::TOTAL]);
            let constants = job.constants().chain(measure);
            let constants = constants.chain(counting(
                &[Quantity::FUNCTION],
                &[],
                Sharing((!weighted).into()),
            ));
            variants.push(super::Variant::of(&module("histogram"), constants));

            let statistics = if weighted {
                Statistics::ALL
            } else {
                Statistics::SUM
            };
            let job = variant(width, weighted, statistics, &[flags]);
            let constants = job.constants().chain(measure);
            variants.push(super::Variant::of(&module("by_row"), constants));
            if !is_periodic {
                let constants = job.pairs.constants().into_iter().chain(measure);
                variants.push(super::Variant::of(&module("pairs"), constants));
            }
        }
    }
    for text in FORMULAS {
        let formula = Formula::new(text).expect("it is a formula");
        for (width, weighted) in [(3, true), (200, false)] {
            let job = variant(width, weighted, Statistics::NONE, &[Flags::TOTAL]);
            let kernel = measured_formula_kernel::<T, Histogram<T, Measured<T, Own<Spliced<T>>>>>;
            variants.push(loaded(kernel(
                job,
                &counting(&[Quantity::FUNCTION], &[], Sharing::ALL),
                &formula,
            )));
        }
    }
    variants
}
