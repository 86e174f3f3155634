//! Ties, coincident points, NaN, infinities, and magnitudes whose squares leave the type's range.

use equipment::pairs::{Job, Kind, Points, Reference};
use equipment::{Precision, assert_within, on_every_device};
use fastrand::Rng;
use tuplewise::Device;

on_every_device!(
    ties_go_to_the_first_pair<T>,
    coincident_points<T>,
    nan_propagates<T>,
    infinite_coordinates<T>,
    every_value_is_infinite<T>,
    any_magnitude<T>,
    mixed_magnitudes<T>,
    distances_whose_squares_overflow,
);

/// The first and last points, and those on either side of a tile's edge.
const PLACES: [usize; 5] = [0, 127, 128, 200, 299];

/// Variances are left out, as the squares of such values do leave the range.
#[track_caller]
fn check_sum_and_extremes<T: Precision>(job: &Job<T>, device: &Device, kind: Kind) {
    let (results, reference) = (kind.results(job.on(device)), Reference::new(job, kind, 0));
    reference.check_sum(results.sum);
    reference.check_extremes(&results);
}

fn ties_go_to_the_first_pair<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(1);
    for side in [2, 5, 30] {
        let mut lattice = |count: usize| {
            Points::<T>::new(2, (0..2 * count).map(|_| f64::from(random.u8(..side))))
        };
        Job::within(lattice(400)).check(device, Kind::SquaredDistance);
        Job::between(lattice(270), lattice(290)).check(device, Kind::SquaredDistance);
    }

    // The first in condensed order is not the first that a tile or a thread meets.
    let mut points = Points::<T>::line(400);
    points.values[399] = points.values[1];
    points.values[3] = points.values[2];
    let results = Job::within(points).check(device, Kind::Distance);
    assert_eq!((results.min, results.argmin), (Some(0.0), Some((1, 399))));

    // Zeros of both signs tie.
    let mut points = Points::<T>::repeated(300, &[1.5, 2.5]).weighted(random);
    points.weights.as_mut().unwrap()[0] = T::nearest(-1.0);
    let results = Job::within(points).check(device, Kind::Distance);
    assert_eq!(
        results.extremes(),
        "(Some(0.0), Some(0.0), Some((0, 1)), Some((0, 1)))"
    );
}

fn coincident_points<T: Precision>(device: &Device) {
    for place in PLACES.into_iter().filter(|&place| place != 127) {
        let mut points = Points::<T>::random(300, 3, &mut Rng::with_seed(2));
        points.values.copy_within(3 * 127..3 * 128, 3 * place);
        let job = Job::within(points);
        for kind in Kind::ALL {
            job.check(device, kind);
        }
        let results = job.check(device, Kind::InverseDistance);
        assert_eq!(results.sum, f64::INFINITY);
        assert_eq!(results.argmax, Some((place.min(127), place.max(127))));
    }
}

fn nan_propagates<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(3);
    for (place, kind) in PLACES.into_iter().cycle().zip(Kind::ALL) {
        let clean = Points::<T>::random(300, 2, random).weighted(random);
        let [mut coordinate, mut weight] = [clean.clone(), clean];
        coordinate.values[2 * place + 1] = T::nearest(f64::NAN);
        weight.weights.as_mut().unwrap()[place] = T::nearest(f64::NAN);
        for points in [coordinate, weight] {
            let results = Job::within(points).check(device, kind);
            assert!(results.sum.is_nan() && results.var.unwrap().is_nan());
            assert!(results.min.unwrap().is_nan() && results.max.unwrap().is_nan());
            let first = Some((0, place.max(1)));
            assert_eq!((results.argmin, results.argmax), (first, first));
        }
    }
}

fn infinite_coordinates<T: Precision>(device: &Device) {
    for kind in Kind::ALL {
        let mut points = Points::<T>::random(300, 3, &mut Rng::with_seed(4));
        points.values[3 * 200] = T::nearest(f64::NEG_INFINITY);
        Job::within(points.clone()).check(device, kind);

        // Infinity less infinity is not a number.
        points.values[3 * 250] = T::nearest(f64::NEG_INFINITY);
        let results = Job::within(points).check(device, kind);
        assert!(results.sum.is_nan());
        assert_eq!(results.argmin, Some((200, 250)));
    }

    // In wide points too, where an infinite run of axes must not spoil the carry.
    let mut points = Points::<T>::random(3, 100, &mut Rng::with_seed(4));
    points.values[40] = T::nearest(f64::INFINITY);
    let results = Job::within(points).check(device, Kind::SquaredDistance);
    assert_eq!(results.sum, f64::INFINITY);
}

/// An extreme's starting value must not win over real ones.
fn every_value_is_infinite<T: Precision>(device: &Device) {
    for sign in [1.0, -1.0] {
        let mut points = Points::<T>::repeated(130, &[0.5, 0.5]);
        let others = points.clone();
        points.weights = Some(vec![T::nearest(sign); 130]);
        let results = Job::between(points, others).check(device, Kind::InverseDistance);
        let infinity = Some(sign * f64::INFINITY);
        assert_eq!((results.min, results.max), (infinity, infinity));
        assert_eq!(
            (results.argmin, results.argmax),
            (Some((0, 0)), Some((0, 0)))
        );
    }
}

fn any_magnitude<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(5);
    // Up to where a value could no longer be summed with its neighbours in the job's type.
    let (lowest, highest) = (T::LEAST.log2() + 24.0, T::GREATEST.log2() - 20.0);
    for step in 0..=24 {
        let scale = (lowest + (highest - lowest) * f64::from(step) / 24.0).exp2();
        let mut set = |count: usize| {
            Points::<T>::new(3, (0..3 * count).map(|_| scale * (random.f64() - 0.5)))
        };
        let job = Job::between(set(129), set(70));
        check_sum_and_extremes(&job, device, Kind::Distance);
        check_sum_and_extremes(&job, device, Kind::InverseDistance);
        check_sum_and_extremes(&job, device, Kind::Softened(0.25));
    }
}

fn mixed_magnitudes<T: Precision>(device: &Device) {
    let (tiny, huge) = (T::LEAST * 1e3, T::GREATEST * 1e-5);
    for place in PLACES {
        let mut points = Points::<T>::random(300, 3, &mut Rng::with_seed(6));
        let mut set = |place: usize, point: [f64; 3]| {
            points.values[3 * (place % 300)..][..3].copy_from_slice(&point.map(T::nearest));
        };
        // These two differ only by what a square would lose.
        set(place, [0.5, 0.0, 4.0 * tiny]);
        set(place + 150, [0.5, 3.0 * tiny, 0.0]);
        set(place + 40, [huge, -huge, 1.0]);
        let job = Job::within(points);
        check_sum_and_extremes(&job, device, Kind::Distance);
        check_sum_and_extremes(&job, device, Kind::InverseDistance);
    }
}

fn distances_whose_squares_overflow(device: &Device) {
    let job = Job::within(Points::<f64>::new(2, [0.0, 0.0, 3e200, 4e200]));
    let sum = |kind: Kind| kind.results(job.on(device)).sum;
    assert_within(sum(Kind::Distance), 5e200, 5e187, "r");
    assert_within(sum(Kind::InverseDistance), 2e-201, 2e-214, "1 / r");
    assert_eq!(sum(Kind::SquaredDistance), f64::INFINITY);
}
