//! Searches that cannot be made, and what their errors say.

use equipment::on_every_device;
use tuplewise::{Device, Error, Metric, Result, Table};

use super::each_search;

on_every_device!(bad_counts, bad_radii_and_boxes, bad_points);

const POINTS: [[f32; 2]; 3] = [[0.0, 1.0], [2.0, 3.0], [5.0, 4.0]];

#[track_caller]
fn assert_refused<R>(outcome: Result<R>, cause: &str) {
    let error = outcome.err().expect("it is refused");
    assert!(
        matches!(error, Error::InvalidInput { .. }) && error.to_string().contains(cause),
        "{error}"
    );
}

fn bad_counts(device: &Device) {
    let job = || device.neighbors(&POINTS, Metric::Euclidean);
    for k in [0, 1025, usize::MAX] {
        assert_refused(job().nearest(k), "from 1 to 1024");
    }
    assert_refused(job().nearest(3), "only 2 to choose from");
    let between = device.neighbors_between(&POINTS, &POINTS, Metric::Euclidean);
    assert_refused(between.nearest_resident(4), "the second set has only 3");
    assert_refused(
        device.neighbors(&POINTS[..0], Metric::Euclidean).nearest(1),
        "only 0",
    );
}

fn bad_radii_and_boxes(device: &Device) {
    let job = |metric| device.neighbors(&POINTS, metric);
    for radius in [0.0, -1.0, f64::NAN, 1e-60] {
        assert_refused(job(Metric::Euclidean).within(radius), "above 0");
    }
    let boxed = |metric| job(metric).periodic(&[8.0, 6.0]);
    for (metric, radius) in [(Metric::Euclidean, 4.3), (Metric::SqEuclidean, 18.5)] {
        // Past half a side, the first and the last point meet by two images.
        let pairs = boxed(metric).within(radius).unwrap().pairs;
        assert_eq!(pairs, [[0, 1], [0, 2], [0, 2], [1, 2]]);
        assert_refused(boxed(metric).within(f64::INFINITY), "images");
    }
    let wide = [[0.0_f32; 4], [1.0; 4]];
    for (metric, longest) in [(Metric::Euclidean, 3.0), (Metric::SqEuclidean, 9.0)] {
        let within = |radius| {
            device
                .neighbors(&wide, metric)
                .periodic(&[6.0])
                .within(radius)
        };
        assert_eq!(within(longest).unwrap().pairs, [[0, 1]]);
        assert_refused(within(longest + 0.01), "past half the box");
        assert_refused(within(f64::INFINITY), "past half the box");
    }
    assert_refused(
        boxed(Metric::Cosine).nearest(1),
        "cosine cannot be used in a periodic box",
    );
    assert_refused(
        job(Metric::Euclidean).periodic(&[1.0; 3]).nearest(1),
        "3 sides",
    );
    assert_refused(
        job(Metric::Euclidean).variances(&[1.0; 2]).nearest(1),
        "only seuclidean",
    );
    assert_refused(job(Metric::Minkowski(0.0)).nearest(1), "p must be above 0");
}

fn bad_points(device: &Device) {
    for device in each_search(device, Metric::Euclidean) {
        for value in [f32::NAN, f32::NEG_INFINITY] {
            let mut bad = POINTS;
            bad[2][1] = value;
            for table in [Table::from(&bad), device.upload(&bad).unwrap()] {
                assert_refused(
                    device.neighbors(&table, Metric::Euclidean).nearest(1),
                    "row 2",
                );
                let between = device.neighbors_between(&POINTS, &table, Metric::Euclidean);
                assert_refused(
                    between.within(1.0),
                    "second set must be finite, and value 1 of row 2",
                );
            }
        }
    }
    let unlike = device.neighbors_between(&POINTS, &[[1.0_f32; 3]], Metric::Euclidean);
    assert_refused(unlike.nearest(1), "the second's have 3");
    let too_many = Table::from_strides(&[1.0_f32], (2_000_000_001, 1), (0, 0)).unwrap();
    assert_refused(
        device.neighbors(too_many, Metric::Euclidean).nearest(1),
        "up to 2000000000",
    );
}
