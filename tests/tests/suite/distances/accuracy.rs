//! Inputs on which a shorter formula, or one long sum, loses its digits.

use std::f64::consts::PI;

use equipment::distances::{Rows, bits, metrics};
use equipment::{Precision, assert_within, on_every_device};
use fastrand::Rng;
use nalgebra::DMatrix;
use tuplewise::{Device, Metric, Table};

on_every_device!(
    differences_come_before_squares,
    far_from_the_origin<T>,
    equal_rows_are_at_zero<T>,
    equal_differences_do_not_drift<T>,
    powers_do_not_overflow<T>,
    any_magnitude<T>,
    a_distance_ignores_other_rows<T>,
    minkowski_at_any_power<T>,
    close_and_opposite_points_on_the_sphere<T>,
    close_distributions<T>,
    given_spreads<T>,
    an_outlier_harms_no_other_pair<T>,
);

fn tolerance<T>() -> f64 {
    if size_of::<T>() == 4 { 1e-5 } else { 1e-13 }
}

#[track_caller]
fn check<T: Precision>(device: &Device, rows: &Rows<T>, metric: Metric) {
    rows.check(
        None,
        metric,
        &device.distances(rows.table(), metric).run().unwrap(),
    );
}

fn differences_come_before_squares(device: &Device) {
    let points = [[30000.0, 40000.0], [30003.0, 40004.0], [30000.0, 40001.0]];
    for table in [
        Table::from(&points).to_f32().unwrap(),
        device.upload(&points).unwrap().to_f32().unwrap(),
    ] {
        let matrix = device.distances(table, Metric::Euclidean).run().unwrap();
        assert_eq!(matrix.values(), [5.0, 1.0, 4.2426405]);
    }
}

fn far_from_the_origin<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(1);
    for width in [3, 19] {
        let rows = Rows::<T>::from_fn(60, width, |_, _| 1e-3 / T::EPSILON + random.f64());
        for metric in [
            Metric::Euclidean,
            Metric::SEuclidean,
            Metric::Mahalanobis,
            Metric::Correlation,
        ] {
            check(device, &rows, metric);
        }
    }
}

fn equal_rows_are_at_zero<T: Precision>(device: &Device) {
    assert_eq!(
        Rows::<T>::of(&[[100.1, 200.2, 300.3]; 2]).distances(device, Metric::Euclidean),
        [0.0]
    );
    assert_eq!(
        Rows::<T>::of(&[[1.0, 1.0, 0.0]; 2]).distances(device, Metric::Cosine),
        [0.0]
    );
    for metric in metrics().filter(|&metric| metric != Metric::InnerProduct) {
        let width = if metric == Metric::Haversine { 2 } else { 19 };
        let cell =
            |row: usize, column| 0.1 + Rng::with_seed((row % 130 * width + column) as u64).f64();
        let matrix = device
            .distances(Rows::<T>::from_fn(133, width, cell).table(), metric)
            .rows(..3)
            .run()
            .unwrap();
        assert_eq!(
            [0, 1, 2].map(|i| matrix.get(i, i + 130).unwrap().into()),
            [0.0; 3],
            "{metric}"
        );
    }
}

fn equal_differences_do_not_drift<T: Precision>(device: &Device) {
    for width in [4095, 4096, 20_000] {
        let rows = Rows::<T>::from_fn(12, width, |row, _| 0.1 * (row * row) as f64);
        for metric in [Metric::Euclidean, Metric::CityBlock] {
            check(device, &rows, metric);
        }
    }
}

fn powers_do_not_overflow<T: Precision>(device: &Device) {
    assert_eq!(
        Rows::<T>::of(&[[0.0, 0.0], [30.0, 40.0]]).distances(device, Metric::Minkowski(250.0)),
        [40.0]
    );
    let unit = if size_of::<T>() == 4 { 1e30 } else { 1e200 };
    let far =
        Rows::<T>::of(&[[0.0, 0.0], [3.0 * unit, 4.0 * unit]]).distances(device, Metric::Euclidean);
    assert_within(
        far[0],
        5.0 * unit,
        5.0 * unit * tolerance::<T>(),
        "the hypotenuse",
    );
}

/// Scaling by a power of two is exact, so it must scale the distances, or leave them alone.
fn any_magnitude<T: Precision>(device: &Device) {
    let scaling = [Metric::Euclidean, Metric::Minkowski(3.25)].map(|metric| (metric, 1));
    let unitless = [
        Metric::SEuclidean,
        Metric::Mahalanobis,
        Metric::Cosine,
        Metric::Correlation,
        Metric::JensenShannon,
    ];
    let large = 2_f64.powi(if size_of::<T>() == 4 { 100 } else { 900 });
    for (metric, power) in scaling
        .into_iter()
        .chain(unitless.map(|metric| (metric, 0)))
    {
        for width in [3, 19] {
            let distances = |scale: f64| {
                let random = &mut Rng::with_seed(2);
                Rows::<T>::from_fn(40, width, |_, _| (0.1 + random.f64()) * scale)
                    .distances(device, metric)
            };
            for scale in [large, 1.0 / large] {
                for (got, plain) in distances(scale).into_iter().zip(distances(1.0)) {
                    assert_within(
                        got / scale.powi(power),
                        plain,
                        plain * tolerance::<T>(),
                        (metric, scale),
                    );
                }
            }
        }
    }
}

fn a_distance_ignores_other_rows<T: Precision>(device: &Device) {
    for metric in [
        Metric::Euclidean,
        Metric::Chebyshev,
        Metric::Minkowski(3.25),
    ] {
        for width in [3, 19, 651] {
            let first_row =
                |intruder: f64| {
                    let random = &mut Rng::with_seed(3);
                    let rows = Rows::<T>::from_fn(20, width, |row, _| {
                        if row == 19 { intruder } else { random.f64() }
                    });
                    bits(&rows.distances(device, metric)[..18])
                };
            for intruder in [T::LEAST, T::GREATEST, f64::NAN] {
                assert_eq!(first_row(intruder), first_row(0.5));
            }
        }
    }
}

fn minkowski_at_any_power<T: Precision>(device: &Device) {
    let rows = Rows::<T>::random(Metric::Euclidean, 30, 19, &mut Rng::with_seed(4));
    for p in [0.25, 0.5, 1.0, 1.5, 2.0, 3.0, 40.0] {
        check(device, &rows, Metric::Minkowski(p));
    }
    for p in [1e17, 1e300, f64::INFINITY] {
        assert_eq!(
            rows.distances(device, Metric::Minkowski(p)),
            rows.distances(device, Metric::Chebyshev)
        );
    }
}

fn close_and_opposite_points_on_the_sphere<T: Precision>(device: &Device) {
    let step = 64.0 * T::EPSILON;
    for (from, to, expected) in [
        ([0.75, 2.0], [0.75 + step, 2.0], step),
        ([0.75, 2.0], [0.75, 2.0 + step], step * 0.75_f64.cos()),
        ([0.5, 0.0], [-0.5, PI], PI),
        ([0.0, 0.0], [0.0, PI - 1e-4], PI - 1e-4),
        ([PI / 2.0, 1.0], [-PI / 2.0, -2.0], PI),
        ([0.0, 3.0], [0.0, -3.0], 2.0 * PI - 6.0),
        ([0.0, 0.0], [0.0, 100.0], 0.530_964_914_873_383_6),
    ] {
        let got = Rows::<T>::of(&[from, to]).distances(device, Metric::Haversine)[0];
        assert_within(got, expected, 8.0 * T::EPSILON * expected, (from, to));
    }
}

fn close_distributions<T: Precision>(device: &Device) {
    let proportional = Rows::<T>::from_fn(30, 19, |row, column| 0.37 * ((row + 1) * column) as f64);
    for distance in proportional.distances(device, Metric::JensenShannon) {
        assert_within(distance, 0.0, 4.0 * T::EPSILON, "proportional rows");
    }
    // For shares 1/2 + t and 1/2 - t, exchanged, the distance is sqrt(2) t, to within t^3.
    let t = 2_f64.powi(if size_of::<T>() == 4 { -12 } else { -28 });
    let close = Rows::<T>::of(&[[0.5 + t, 0.5 - t], [0.5 - t, 0.5 + t]])
        .distances(device, Metric::JensenShannon);
    assert_within(close[0], 2_f64.sqrt() * t, 2.0 * T::EPSILON, "close rows");
}

fn given_spreads<T: Precision>(device: &Device) {
    let rows = Rows::<T>::of(&[[1.0, 1.0], [7.0, 3.0], [f64::NAN, 0.0]]);
    let inverse = DMatrix::from_row_slice(2, 2, &[2.0, 0.5, 1.5, 1.0]);
    for (job, expected) in [
        (
            device
                .distances(rows.table(), Metric::SEuclidean)
                .variances(&[4.0, 0.25]),
            5.0,
        ),
        (
            device
                .distances(rows.table(), Metric::Mahalanobis)
                .inverse_covariance(&inverse),
            10.0,
        ),
    ] {
        for (&got, expected) in
            job.run()
                .unwrap()
                .values()
                .iter()
                .zip([expected, f64::NAN, f64::NAN])
        {
            assert_within(
                got.into(),
                expected,
                10.0 * tolerance::<T>(),
                "a given spread",
            );
        }
    }
}

fn an_outlier_harms_no_other_pair<T: Precision>(device: &Device) {
    let (rows, identity) = (
        Rows::<T>::of(&[[1e20, -1e20], [0.1, 0.2], [0.4, 0.6]]),
        DMatrix::identity(2, 2),
    );
    let job = device
        .distances(rows.table(), Metric::Mahalanobis)
        .inverse_covariance(&identity);
    assert_within(
        job.run().unwrap().values()[2].into(),
        0.5,
        tolerance::<T>(),
        "beside an outlier",
    );
}
