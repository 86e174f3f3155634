//! Jobs that cannot be done, and what their errors say.

use equipment::distances::Rows;
use equipment::on_every_device;
use nalgebra::DMatrix;
use tuplewise::{Device, Distances, Error, Float, Metric, Table};

on_every_device!(bad_options, singular_spreads, results_that_do_not_fit);

#[track_caller]
fn assert_refused<T: Float>(job: Distances<T>, cause: &str) {
    let error = job.run().unwrap_err();
    assert!(
        matches!(error, Error::InvalidInput { .. }) && error.to_string().contains(cause),
        "{error}"
    );
}

fn copies(count: usize, width: usize) -> Table<'static, f32> {
    Table::from_strides(&[1.0], (count, width), (0, 0)).unwrap()
}

fn bad_options(device: &Device) {
    let job = |metric| device.distances(&[[0.0, 1.0, 2.0], [3.0, 5.0, 4.0]], metric);
    for p in [0.0, -1.0, f64::NAN, f64::NEG_INFINITY] {
        assert_refused(job(Metric::Minkowski(p)), "p must be above 0");
    }
    assert_refused(job(Metric::Haversine), "two columns");
    assert_refused(
        job(Metric::Euclidean).rows(1..3),
        "reach 3, and there are 2",
    );
    assert_refused(
        job(Metric::Euclidean).rows(..=usize::MAX),
        "and there are 2",
    );
    assert_refused(
        job(Metric::Euclidean).rows(std::ops::Range { start: 2, end: 1 }),
        "after their end",
    );
    assert_refused(
        job(Metric::Euclidean).variances(&[1.0; 3]),
        "only seuclidean",
    );
    assert_refused(
        job(Metric::SEuclidean).variances(&[1.0; 2]),
        "2 variances for 3 columns",
    );
    assert_refused(
        job(Metric::SEuclidean).variances(&[1.0, 0.0, 1.0]),
        "column 1 must be above 0",
    );
    for (metric, matrix, cause) in [
        (Metric::Cosine, DMatrix::identity(3, 3), "only mahalanobis"),
        (Metric::Mahalanobis, DMatrix::identity(3, 2), "3 x 2"),
        (
            Metric::Mahalanobis,
            -DMatrix::identity(3, 3),
            "not positive definite",
        ),
        (Metric::Mahalanobis, DMatrix::repeat(3, 3, f64::NAN), "NaN"),
    ] {
        let job = device.distances(&[[0.0, 1.0, 2.0], [3.0, 5.0, 4.0]], metric);
        assert_refused(job.inverse_covariance(&matrix), cause);
    }

    let between =
        |width| device.distances_between(copies(2, 2), copies(2, width), Metric::Euclidean);
    assert_refused(between(3), "the second's have 3");
    assert_refused(between(2).square(), "within one set");
    assert_refused(
        device
            .distances(copies(1 << 32, 1), Metric::Euclidean)
            .square(),
        "2^64",
    );
    assert_refused(
        device.distances(copies(2, 1 << 32), Metric::Euclidean),
        "the limit is 2^31",
    );
    assert_refused(
        device.distances(copies(2, (1 << 24) + 1), Metric::Jaccard),
        "use f64",
    );
}

fn singular_spreads(device: &Device) {
    let with_last = |last: fn(f64) -> f64| {
        Rows::<f32>::from_fn(50, 3, |row, column| {
            [f64::sin, f64::cos, last][column](row as f64)
        })
    };
    let dependent = with_last(|x| 0.3 * x.sin() - 2.0 * x.cos() + 1.0);
    assert_refused(
        device.distances(dependent.table(), Metric::Mahalanobis),
        "singular: column 2 is a combination",
    );
    let kelvin = Rows::<f32>::from_fn(500, 2, |row, column| {
        15.0 + 8.0 * (row as f64).sin() + 273.15 * column as f64
    });
    assert_refused(
        device.distances(kelvin.table(), Metric::Mahalanobis),
        "column 1 is a combination",
    );
    assert_refused(
        device.distances(copies(2, 1 << 25), Metric::SEuclidean),
        "the limit is 2^24",
    );
    assert_refused(
        device.distances(copies(3, 3), Metric::Mahalanobis),
        "3 rows of 3",
    );
    for metric in [Metric::SEuclidean, Metric::Mahalanobis] {
        assert_refused(
            device.distances(with_last(|_| 0.1).table(), metric),
            "column 2 is constant",
        );
        assert_refused(
            device.distances(with_last(f64::ln).table(), metric),
            "column 2, which has a NaN or an infinity",
        );
    }
}

fn results_that_do_not_fit(device: &Device) {
    let limited = device.clone().with_memory_limit(1 << 20);
    let too_many = device
        .distances(copies(1 << 30, 1), Metric::Euclidean)
        .square()
        .run()
        .map(drop);
    let job = || limited.distances(copies(1000, 1), Metric::Euclidean);
    for (outcome, size) in [
        (too_many, 1 << 62),
        (job().run().map(drop), 1_998_000),
        (job().run_resident().map(drop), 1_998_000),
    ] {
        let error = outcome.unwrap_err();
        assert!(matches!(error, Error::ResultTooLarge { bytes, .. } if bytes == size));
        assert!(
            error.to_string().contains(&format!("has {size} bytes"))
                && error.to_string().contains("stream it")
        );
    }
}

#[test]
fn names_parse_and_a_wrong_one_gets_the_nearest() {
    for metric in Metric::all() {
        assert_eq!(
            metric.to_string().to_uppercase().parse::<Metric>().unwrap(),
            metric
        );
    }
    assert_eq!("Bray-Curtis".parse::<Metric>().unwrap(), Metric::BrayCurtis);
    for (wrong, right) in [
        ("euclidian", "euclidean"),
        ("manhattan", "cityblock"),
        ("cos", "cosine"),
        ("jacard", "jaccard"),
    ] {
        let message = wrong.parse::<Metric>().unwrap_err().to_string();
        assert!(
            message.ends_with(&format!("the nearest name is {right}")),
            "{message}"
        );
    }
}

#[test]
fn narrowing_refuses_a_value_past_f32() {
    let error = Table::from(&[[1.0, f64::INFINITY], [1e39, 0.0]])
        .to_f32()
        .unwrap_err();
    assert!(error.to_string().contains("row 1, column 0"), "{error}");
}
