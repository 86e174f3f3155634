//! A term from outside the library, and through it the documented accuracy of each operation.

use equipment::devices::{self, PROBE_KERNELS};
use equipment::pairs::{Job, Points};
use equipment::{Precision, assert_within, on_every_device};
use fastrand::Rng;
use probe::Probe;
use tuplewise::reductions::{Max, Sum};
use tuplewise::{Device, Error, Real};
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::real::Lanes;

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

/// Plain numbers in each place that takes one, beside arithmetic of their own that must still compile.
fn with_numbers<R: Real>(x: R, k: f64) -> [R; 10] {
    let third = 1.0 / 3.0;
    [
        1.0 + x,
        (k * k).abs() - x,
        (third * x).abs(),
        2.0 * k / x,
        x.mul_add(k, 0.5),
        x.modulo(1.25),
        x.maximum(-1.0).minimum(k),
        R::select(x.less_than(k) & !x.at_most(-k) | x.equals(4.0), x, -x),
        x.powf(1.5),
        x.powf(R::splat(1.5)),
    ]
}

fn awkward_numbers<T: Precision>() -> Vec<f64> {
    let random = &mut Rng::with_seed(2);
    let special = [
        0.0,
        1.0,
        4.0,
        T::LEAST,
        T::GREATEST,
        f64::INFINITY,
        f64::NAN,
    ];
    let ordinary = (0..500).map(|_| T::rounded((8.0 * random.f64() - 4.0).exp2()));
    Vec::from_iter(ordinary.chain(special).flat_map(|x| [x, -x]))
}

fn numbers_round_to_the_type<T: Precision + Scalar>() {
    let k = 1.7;
    for x in awkward_numbers::<T>() {
        let (round, is_chosen) = (T::rounded, x.abs() < T::rounded(k) || x == 4.0);
        let expected = [
            1.0 + x,
            round(k * k) - x,
            (round(1.0 / 3.0) * x).abs(),
            round(2.0 * k) / x,
            x.mul_add(round(k), 0.5),
            x.rem_euclid(1.25),
            x.clamp(-1.0, k),
            if is_chosen { x } else { -x },
            x.powf(1.5),
            x.powf(1.5),
        ];
        let got = with_numbers(Lanes::<T, true>(T::nearest(x)), k);
        for (number, (got, expected)) in got.into_iter().zip(expected.map(round)).enumerate() {
            let units = if number < 8 { 0.0 } else { 1.0 };
            let allowed = units * T::EPSILON * expected.abs();
            assert_within(got.0.into(), expected, allowed, (number, x));
        }
    }
}

fn whole_powers<T: Precision + Scalar>() {
    for x in awkward_numbers::<T>() {
        for n in (-70..=70).chain([1000, i32::MAX, i32::MIN]) {
            let expected = T::rounded(x.powf(n.into()));
            // A negative power passes through the positive one, which must be a normal number too.
            let is_ordinary = (2.0 * T::LEAST..0.5 / T::LEAST).contains(&expected.abs());
            if !is_ordinary && x.is_normal() && x.abs() > T::LEAST && x.abs() < T::GREATEST {
                continue;
            }
            let got: f64 = Lanes::<T, true>(T::nearest(x)).powi(n).0.into();
            let units = f64::from(n).abs().min(1000.0) + 1.0;
            let allowed = units * T::EPSILON / 2.0 * expected.abs() + T::LEAST;
            assert_within(got, expected, allowed, (x, n));
            assert!(x.is_nan() || got.is_sign_negative() == expected.is_sign_negative());
        }
    }
}

#[test]
fn plain_numbers_go_wherever_a_real_does() {
    numbers_round_to_the_type::<f32>();
    numbers_round_to_the_type::<f64>();
    assert_eq!(with_numbers(4.0, 1.0)[8], 8.0);
}

#[test]
fn whole_powers_agree_with_the_standard_library() {
    whole_powers::<f32>();
    whole_powers::<f64>();
}
