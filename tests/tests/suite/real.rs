//! A term from outside the library, and through it the documented accuracy of each operation.

use equipment::devices::{self, PROBE_KERNELS};
use equipment::pairs::{Job, Points};
use equipment::{Precision, assert_within, on_every_device};
use fastrand::Rng;
use probe::Probe;
use tuplewise::reductions::{Max, Sum};
use tuplewise::{Device, Error};

on_every_device!(
    operations_keep_to_their_bounds<T>,
    special_arguments<T>,
    whole_tiles<T>
);

/// The function of `x`, as sums get it and as extremes do.
fn evaluate<T: Precision>(device: &Device, function: u64, x: f64) -> (f64, f64) {
    let factor = 1_f64.copysign(x);
    let points = [0.0, x].map(T::nearest);
    let pairs = device.pairs(&points);
    let (fast, exact) = pairs
        .reduce(Probe { function, factor }, (Sum, Max))
        .unwrap();
    (fast, exact.unwrap().into())
}

fn piecewise<T: Precision>(x: f64) -> f64 {
    if (1.0..2.0).contains(&x) || x > 3.0 {
        T::rounded(x.mul_add(x, -x))
    } else {
        T::rounded(T::rounded(T::rounded(x + 3.0) / x) - 0.5)
    }
}

fn operations_keep_to_their_bounds<T: Precision>(device: &Device) {
    let device = &device.clone().with_kernels(PROBE_KERNELS).unwrap();
    let portable = &devices::cpus().last().unwrap();
    let random = &mut Rng::with_seed(1);
    let check = |function, x: f64, expected: f64, units: f64| {
        let (fast, exact) = evaluate::<T>(device, function, x);
        let unit = expected.abs().log2().floor().exp2() * T::EPSILON;
        for got in [fast, exact] {
            assert_within(got, expected, units * unit, (function, x));
        }
        assert_eq!(exact, evaluate::<T>(portable, function, x).1);
    };
    for _ in 0..200 {
        let mut between = |low: f64, high: f64| low + (high - low) * random.f64();
        let x = T::rounded(between(T::LEAST.log2() + 2.0, T::GREATEST.log2() - 3.0).exp2());
        check(Probe::SQRT, x, T::rounded(x.sqrt()), 0.0);
        check(Probe::RSQRT, x, 1.0 / x.sqrt(), 4.0);
        check(Probe::RECIP, -x, -1.0 / x, 1.0);
        let small = between(-2.0, 2.0);
        for x in [small, between(T::LEAST.ln() + 1.0, T::GREATEST.ln() - 0.01)].map(T::rounded) {
            check(Probe::EXP, x, x.exp(), 2.0 + 1.5 * x.abs());
        }
        let x = T::rounded(between(-1.0, 5.0));
        check(Probe::PIECEWISE, x, piecewise::<T>(x), 0.0);
    }
    for x in [1.0, 2.0, 3.0] {
        assert_eq!(
            evaluate::<T>(device, Probe::PIECEWISE, x).0,
            piecewise::<T>(x)
        );
    }
}

fn special_arguments<T: Precision>(device: &Device) {
    let device = &device.clone().with_kernels(PROBE_KERNELS).unwrap();
    let (infinity, nan) = (f64::INFINITY, f64::NAN);
    for (function, x, expected) in [
        (Probe::SQRT, 0.0, 0.0),
        (Probe::SQRT, -1.0, nan),
        (Probe::SQRT, infinity, infinity),
        (Probe::RSQRT, 0.0, infinity),
        (Probe::RSQRT, -2.0, nan),
        (Probe::RSQRT, infinity, 0.0),
        (Probe::RSQRT, nan, nan),
        (Probe::RECIP, 0.0, infinity),
        (Probe::RECIP, -0.0, -infinity),
        (Probe::RECIP, infinity, 0.0),
        (Probe::RECIP, nan, nan),
        (Probe::EXP, 0.0, 1.0),
        (Probe::EXP, 710.0, infinity),
        (Probe::EXP, -746.0, 0.0),
        (Probe::EXP, 1e30, infinity),
        (Probe::EXP, -1e30, 0.0),
        (Probe::EXP, infinity, infinity),
        (Probe::EXP, -infinity, 0.0),
        (Probe::EXP, nan, nan),
    ] {
        let (fast, exact) = evaluate::<T>(device, function, x);
        assert_within(fast, expected, 0.0, ("fast", function, x));
        assert_within(exact, expected, 0.0, ("exact", function, x));
    }
}

fn whole_tiles<T: Precision>(device: &Device) {
    let device = &device.clone().with_kernels(PROBE_KERNELS).unwrap();
    let job = Job::within(Points::<T>::line(400));
    let term = Probe {
        function: Probe::EXP,
        factor: -1.0 / 256.0,
    };
    let (sum, _) = job.on(device).reduce(term, (Sum, Max)).unwrap();
    let apart = (1..400).map(f64::from);
    let expected: f64 = apart.map(|d| (400.0 - d) * (-d / 256.0).exp()).sum();
    assert_within(sum, expected, T::TOLERANCE * expected, "sum");
}

#[test]
fn a_gpu_without_the_kernels_names_the_term_and_the_remedy() {
    let term = Probe {
        function: Probe::SQRT,
        factor: 1.0,
    };
    let device = devices::emulator();
    let error = device.pairs(&[0.0, 4.0]).reduce(term, Sum).unwrap_err();
    assert!(matches!(error, Error::MissingKernels { .. }));
    assert!(error.to_string().contains("probe::Probe"));
    assert!(error.to_string().contains("Device::with_kernels"));
}
