//! The formulas that are spliced into each kernel and assembled. Between them they have every operation.

use tuplewise::internal::{distances_kernel, pairs_formula_kernel, sweep_kernel};
use tuplewise::{Float, Formula};
use tuplewise_gpu::jobs::product::Goal;
use tuplewise_gpu::jobs::product::kernels::{Chosen, Grid, Tails};
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::reduce::Statistics;
use tuplewise_gpu::schedule::pairs;

use super::loaded;
use tuplewise_gpu::ops::metric;

const OF_A_PAIR: [&str; 5] = [
    "1/r",
    "c0_i*c1_j*exp(-k*r)/r + (i-j)/sqrt(r2+k)",
    "1-dot",
    "if(r<k && !(r<=1) || r==2 || r!=3, log(r)*sin(r)*cos(r), tanh(r)+erf(r)+erfc(r)) + r^k%2 + \
     min(abs(r-k), max(floor(r), near(r,k), near(r,k,k)))",
    "atan2(asin(r), acos(r2)) + round(log2(r))*ceil(log10(r))",
];
const OF_A_ROW: &str = "(c0*c1-c2)^2+(c3*c4-c5)^2+c0*c5";
const TEST: &str = "c0<c5 && c1^2+c3^2==c4^2";

pub fn variants() -> Vec<super::Variant> {
    [in_type::<f32>(), in_type::<f64>()].concat()
}

fn in_type<T: Float + Scalar>() -> Vec<super::Variant> {
    let formula = |text| Formula::new(text).expect("it is a formula").set("k", 1.5);
    let mut kernels = Vec::new();
    for formula in OF_A_PAIR.map(formula) {
        for (width, statistics) in [
            (2, Statistics::SUM),
            (3, Statistics::ALL.without(Statistics::COUNT)),
            (20, Statistics::SUM),
        ] {
            let variant = pairs::Variant {
                width,
                attributes: 0,
                weighted: false,
                statistics,
            };
            kernels.push(pairs_formula_kernel::<T>(variant, &formula, super::TUNED));
        }
        for axes in [3, 100] {
            let variant = metric::Variant::new(metric::MetricKind::EUCLIDEAN, axes);
            kernels.push(distances_kernel::<T>(variant, Some(&formula)));
        }
    }
    let (value, test) = (formula(OF_A_ROW), formula(TEST));
    for (statistics, collects, ranks, test) in [
        (Statistics::LEAST, false, false, None),
        (Statistics::ALL, false, false, Some(&test)),
        (Statistics::NONE, true, true, Some(&test)),
    ] {
        let goal = Goal {
            statistics,
            collects,
            ranks,
        };
        kernels.push(sweep_kernel::<T, Grid>(goal, (3, 3), &value, test, &[]));
        for constants in [
            Tails::Counted.constants(true),
            Tails::Values.constants(false),
            Tails::FewPlaces.constants(true),
        ] {
            kernels.push(sweep_kernel::<T, Chosen>(
                goal,
                (3, 3),
                &value,
                test,
                &constants,
            ));
        }
    }
    kernels.into_iter().map(loaded).collect()
}
