//! Inputs on which simpler arithmetic loses digits.

use equipment::pairs::{Job, Kind, Points, Value};
use equipment::{Precision, assert_within, on_every_device};
use fastrand::Rng;
use tuplewise::Device;
use tuplewise::reductions::Mean;

on_every_device!(
    differences_come_before_squares,
    far_from_the_origin<T>,
    equal_terms_do_not_drift<T>,
    wide_points_do_not_drift<T>,
    variance_survives_an_offset,
    sums_of_f32_may_exceed_its_range,
    weights_whose_product_leaves_the_range,
);

fn differences_come_before_squares(device: &Device) {
    let values = [30000.0, 40000.0, 30003.0, 40004.0, 30000.0, 40001.0];
    let results = Job::within(Points::<f32>::new(2, values)).check(device, Kind::Distance);
    assert_eq!((results.min, results.max), (Some(1.0), Some(5.0)));
    assert_within(results.sum, 6.0 + 4.242_640_5, 1e-6, "sum");

    let equal = Points::<f32>::repeated(2, &[100.1, 200.2, 300.3]);
    assert_eq!(Job::within(equal).check(device, Kind::Distance).sum, 0.0);
}

fn far_from_the_origin<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(1);
    let offset = 1e-3 / T::EPSILON;
    let points = Points::<T>::new(3, (0..900).map(|_| offset + random.f64()));
    Job::within(points).check(device, Kind::InverseDistance);
}

/// Equal terms round the same way each time, so nothing averages out: this is a sum's worst case.
fn equal_terms_do_not_drift<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(2);
    for kind in Kind::ALL.into_iter().chain([Kind::InverseDistance; 40]) {
        let mut set = |count| Points::<T>::repeated(count, &[0; 3].map(|_| random.f64()));
        let job = Job::between(set(128), set(128));
        let other = &job.others.as_ref().unwrap().values[..3];
        let value = Value::of(kind, &job.points.values[..3], other);
        let mean = kind.reduce(job.on(device), Mean).unwrap().unwrap();
        assert_within(mean, value.exact, T::TOLERANCE * value.scale, kind);
    }
}

fn wide_points_do_not_drift<T: Precision>(device: &Device) {
    for (width, difference) in [(4096, 0.1), (4096, 1.7), (100_003, 0.3)] {
        let values = [vec![0.0; width], vec![difference; width]].concat();
        Job::within(Points::<T>::new(width, values)).check(device, Kind::InverseDistance);
    }
}

fn variance_survives_an_offset(device: &Device) {
    let offsets = [1.0, 4.0, 7.0, 12.0].map(|value| 2e9 + value);
    let with_copies = |origins, copies| {
        let others = Points::<f64>::new(1, offsets.repeat(copies));
        let job = Job::between(Points::repeated(origins, &[0.0]), others);
        job.check(device, Kind::Distance)
    };
    let results = with_copies(1, 1);
    assert_eq!(results.mean, Some(2_000_000_006.0));
    assert_within(results.var.unwrap(), 22.0, 1e-6, "four values");

    let count = 130.0 * 400.0;
    let expected = 16.5 * count / (count - 1.0);
    assert_within(with_copies(130, 100).var.unwrap(), expected, 1e-6, "many");
}

fn sums_of_f32_may_exceed_its_range(device: &Device) {
    let mut job = Job::between(
        Points::<f32>::repeated(256, &[0.0; 3]),
        Points::repeated(256, &[1e9, 0.0, 0.0]),
    );
    job.points.weights = Some(vec![1e18; 256]);
    let sum = Kind::SquaredDistance.results(job.on(device)).sum;
    assert_within(sum, 65536e36, 65536e30, "sum");
}

fn weights_whose_product_leaves_the_range(device: &Device) {
    for (weight, r, expected) in [(1e-24, 1e-15, 1e-33), (1e20, 1e11, 1e29)] {
        let mut points = Points::<f32>::new(3, [0.0, 0.0, 0.0, r, 0.0, 0.0]);
        points.weights = Some(vec![weight; 2]);
        let sum = Kind::InverseDistance
            .results(Job::within(points).on(device))
            .sum;
        assert_within(sum, expected, 1e-6 * expected, weight);
    }
}
