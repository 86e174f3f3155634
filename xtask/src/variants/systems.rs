//! The variants that are assembled of the kernels that go by systems.

use tuplewise::internal::{measured_formula_kernel, traversal_kernels};
use tuplewise::{Float, Formula};
use tuplewise_gpu::arch::constant;
use tuplewise_gpu::jobs::histogram::Sharing;
use tuplewise_gpu::jobs::histogram::kernel::Histogram;
use tuplewise_gpu::jobs::histogram::shape::{Quantity, Shape};
use tuplewise_gpu::jobs::neighbors::kernels::SearchSystems;
use tuplewise_gpu::jobs::neighbors::search;
use tuplewise_gpu::jobs::neighbors::systems::Goal;
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::formula::Spliced;
use tuplewise_gpu::ops::metric::{self, Measured, MetricKind, Own};
use tuplewise_gpu::ops::reduce::Statistics;
use tuplewise_gpu::schedule::traversal::Flags;
use tuplewise_gpu::terms::BuiltIn;

use super::histogram::constants as counting;
use super::traversal::variant;
use super::{Variant, loaded};

const BY_IMAGES: &[Flags] = &[
    Flags::LATTICE,
    Flags::IMAGES,
    Flags::LIMITED,
    Flags::PRUNED,
    Flags::PLAIN,
];
const NEAREST: &[Flags] = &[Flags::LATTICE, Flags::SKEWED, Flags::BATCHED];

pub fn variants() -> Vec<Variant> {
    [in_type::<f32>(), in_type::<f64>()].concat()
}

fn in_type<T: Float + Scalar>() -> Vec<Variant> {
    type OfFormula<T> = Measured<T, Own<Spliced<T>>>;
    let formula = Formula::new("c0_i*c1_j*erfc(r)/r").expect("it is a formula");
    let mut variants = Vec::new();
    for (geometry, is_full) in [(BY_IMAGES, false), (NEAREST, true)] {
        let with = |statistics, own: &[Flags]| {
            variant(
                3,
                is_full,
                statistics,
                &[geometry, own, &[Flags::SYSTEMS]].concat(),
            )
        };
        let statistics = if is_full {
            Statistics::ALL
        } else {
            Statistics::SUM
        };
        let sums = with(
            statistics,
            &[Flags::NONE.and_if(is_full, Flags::PER_SYSTEM)],
        );
        let (gradient, total) = (
            with(Statistics::SUM, &[Flags::VIRIAL]),
            with(Statistics::NONE, &[Flags::TOTAL]),
        );
        let term: &[_] = &[constant::TERM.set(BuiltIn::LENNARD_JONES)];
        let by_kind = [Shape::SQUARED, Shape::NONE.and_if(is_full, Shape::KINDS)];
        let named = &counting(&[Quantity::R], &by_kind, Sharing::ALL);
        let shared = &counting(&[Quantity::FUNCTION], &by_kind, Sharing::ALL);
        let goal = &[constant::SEARCH_GOAL.set(if is_full {
            Goal::NEAREST.0
        } else {
            Goal::HALF.0
        })];
        let measure = metric::Variant {
            needs_rescaling: true,
            is_periodic: true,
            ..metric::Variant::new(MetricKind::MINKOWSKI, 3)
        };
        for (module, job, own, measures) in [
            ("by_row", sums, term, false),
            ("gradient", gradient, term, false),
            (
                "slow",
                if is_full {
                    sums
                } else {
                    with(Statistics::NONE, &[Flags::VIRIAL])
                },
                term,
                false,
            ),
            ("histogram", total, named, false),
            ("search", with(Statistics::NONE, &[]), goal, false),
            ("metric_by_row", sums, term, true),
            ("metric_histogram", total, shared, true),
            ("metric_search", with(Statistics::NONE, &[]), goal, true),
        ] {
            let measure = measure.constants(true).into_iter().filter(|_| measures);
            let name = format!("systems_{module}_{}", T::NAME);
            variants.push(Variant::of(
                &name,
                job.constants().chain(own.iter().copied()).chain(measure),
            ));
        }
        let kernels = traversal_kernels::<T>(gradient, &formula).expect("the variant is valid");
        variants.extend(kernels.map(Variant::loaded));
        variants.extend([
            loaded(
                measured_formula_kernel::<T, Histogram<T, OfFormula<T>, true>>(
                    total, shared, &formula,
                ),
            ),
            loaded(
                measured_formula_kernel::<T, SearchSystems<T, OfFormula<T>>>(total, goal, &formula),
            ),
        ]);
    }
    let with = |own| {
        let flags = [NEAREST, &[Flags::SYSTEMS, own]].concat();
        variant(3, false, Statistics::NONE, &flags)
    };
    let held = constant::SEARCH_GOAL.set(Goal::HELD.0);
    variants.push(Variant::of(
        &format!("systems_search_{}", T::NAME),
        with(Flags::LIMITED).constants().chain([held]),
    ));
    let constants = search::constants((with(Flags::PRUNED), MetricKind::EUCLIDEAN));
    variants.push(Variant::of(&format!("nearest_{}", T::NAME), constants));
    variants
}
