//! The variants of the kernels of the traversal that are assembled.

use tuplewise::internal::traversal_kernels;
use tuplewise::{Float, Formula};
use tuplewise_gpu::arch::constant;
use tuplewise_gpu::jobs::neighbors::search;
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::metric::MetricKind;
use tuplewise_gpu::ops::reduce::Statistics;
use tuplewise_gpu::schedule::pairs;
use tuplewise_gpu::schedule::traversal::{Flags, Variant};
use tuplewise_gpu::terms::BuiltIn;

const FORMULAS: [&str; 2] = ["exp(-k*r)/r", "c0_i*c1_j*erfc(k*r)/r + dot*(i-j)"];

pub fn variants() -> Vec<super::Variant> {
    [
        in_type::<f32>(),
        in_type::<f64>(),
        in_both_types(),
        searches::<f32>(),
        searches::<f64>(),
    ]
    .concat()
}

pub(super) fn variant(
    width: u32,
    weighted: bool,
    statistics: Statistics,
    flags: &[Flags],
) -> Variant {
    Variant {
        pairs: pairs::Variant {
            width,
            attributes: 0,
            weighted,
            statistics,
        },
        flags: (flags.iter()).fold(Flags::ONE_SET, |all, &more| all.and_if(true, more)),
    }
}

const IN_A_BOX: [Flags; 3] = [Flags::PERIODIC, Flags::LIMITED, Flags::PRUNED];

fn in_type<T: Float + Scalar>() -> Vec<super::Variant> {
    let every_statistic = Statistics::ALL;
    let jobs = [
        variant(3, true, Statistics::SUM, &[]),
        variant(4, true, Statistics::SUM, &[Flags::MIRRORED]),
        variant(8, true, every_statistic, &IN_A_BOX),
        variant(9, false, Statistics::SUM, &[Flags::PERIODIC]),
    ];
    let mut variants = Vec::new();
    for job in jobs {
        for module in ["by_row", "gradient"] {
            let name = format!("{module}_{}", T::NAME);
            let of_term =
                |term| super::Variant::of(&name, job.constants().chain([constant::TERM.set(term)]));
            variants.extend(BuiltIn::KINDS.map(of_term));
        }
        let derivatives = Variant {
            pairs: pairs::Variant {
                statistics: Statistics::NONE,
                ..job.pairs
            },
            ..job
        };
        if !job.is(Flags::MIRRORED) {
            let name = format!("slow_{}", T::NAME);
            variants
                .extend([job, derivatives].map(|job| super::Variant::of(&name, job.constants())));
        }
        for text in FORMULAS {
            let formula = Formula::new(text).expect("it is a formula").set("k", 1.5);
            let kernels = traversal_kernels::<T>(job, &formula).expect("the variant is valid");
            variants.extend(kernels.map(super::Variant::loaded));
        }
    }
    variants
}

fn in_both_types() -> Vec<super::Variant> {
    let arranging = |(width, weighted)| {
        let job = variant(width, weighted, Statistics::NONE, &IN_A_BOX);
        super::Variant::of("arrange", job.for_arranging().constants())
    };
    [(3, false), (8, true)].map(arranging).into()
}

fn searches<T: Scalar>() -> Vec<super::Variant> {
    let mut variants = Vec::new();
    for (width, kind, slots) in [
        (3, MetricKind::EUCLIDEAN, 4_u32),
        (3, MetricKind::MINKOWSKI, 2),
        (8, MetricKind::EUCLIDEAN, 32),
        (8, MetricKind::CHEBYSHEV, 8),
        (32, MetricKind::EUCLIDEAN, 16),
        (32, MetricKind::MINKOWSKI, 2),
    ] {
        let flags = [Flags::PERIODIC, Flags::PRUNED];
        let job = (variant(width, false, Statistics::NONE, &flags), kind);
        let queues = Some(constant::QUEUE_SLOTS.set(slots));
        for (module, own) in [
            ("nearest", None),
            ("many_nearest", queues),
            ("within", None),
        ] {
            let name = format!("{module}_{}", T::NAME);
            variants.push(super::Variant::of(&name, search::constants(job).chain(own)));
        }
    }
    variants
}
