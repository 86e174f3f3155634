//! Every path through every kernel, once, on ragged jobs so small that `compute-sanitizer`'s slowest
//! tool gets through them in seconds.

use fastrand::Rng;
use tuplewise::{Device, Metric};
use tuplewise_tests::distances::Rows;
use tuplewise_tests::pairs::{Job, Kind, Points};
use tuplewise_tests::{Precision, on_every_device};

on_every_device!(pairs<T>, distances<T>);

fn pairs<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(1);
    for width in [3, 9] {
        let mut points = |count| Points::<T>::random(count, width, random).weighted(random);
        let mut tiny = points(131);
        tiny.values[0] = T::nearest(T::LEAST);
        for job in [Job::within(points(259)), Job::between(points(129), tiny)] {
            job.check(device, Kind::InverseDistance);
        }
    }
}

fn distances<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(2);
    for (metric, count, width) in [
        (Metric::Euclidean, 515, 3),
        (Metric::Euclidean, 259, 19),
        (Metric::BrayCurtis, 35, 147),
        (Metric::SEuclidean, 35, 19),
        (Metric::Jaccard, 35, 651),
        (Metric::Correlation, 35, 3),
        (Metric::JensenShannon, 35, 19),
        (Metric::Haversine, 35, 2),
    ] {
        let rows = Rows::<T>::random(metric, count, width, random);
        let job = || device.distances(rows.table(), metric);
        for job in [job(), job().square().rows(1..34)] {
            rows.check(None, metric, &job.run().unwrap());
        }
    }
    let rescaled = Rows::<T>::from_fn(5, 19, |row, _| row as f64 * T::LEAST);
    assert!(
        rescaled
            .distances(device, Metric::Euclidean)
            .iter()
            .all(|&distance| distance > 0.0)
    );
}
