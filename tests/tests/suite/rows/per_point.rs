//! Every term and reduction for each point, on sizes and widths at the schedules' edges.

use equipment::pairs::{Kind, Points};
use equipment::{Precision, assert_within, on_every_device};
use fastrand::Rng;
use tuplewise::Device;
use tuplewise::reductions::{ArgMax, ArgMin, Sum, Var};
use tuplewise::terms::Distance;

use super::scene::Scene;
use super::{RAGGED_COUNTS, WIDTHS};

on_every_device!(
    every_term<T>,
    ragged_sizes<T>,
    widths<T>,
    no_partners<T>,
    a_copy_of_a_point_is_its_partner<T>,
    a_nan_reaches_only_its_partners<T>,
    ties_go_to_the_least_index,
    degrees_of_freedom,
);

fn every_term<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(1);
    for kind in Kind::ALL {
        let scene = Scene::within(Points::<T>::random(150, 3, random));
        scene.check_per_point(device, kind);
        scene.check_sums(device, kind);
    }
}

fn ragged_sizes<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(2);
    // Far from the origin, where padding would be the farthest point.
    let mut far = |count| Points::<T>::new(3, (0..3 * count).map(|_| 50.0 + random.f64()));
    for (count, other_count) in RAGGED_COUNTS
        .into_iter()
        .zip(RAGGED_COUNTS.into_iter().rev())
    {
        Scene::within(far(count)).check_per_point(device, Kind::Distance);
        Scene::between(far(count), far(other_count)).check_per_point(device, Kind::Distance);
    }
    Scene::between(far(1), far(5000)).check_per_point(device, Kind::Distance);
}

fn widths<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(3);
    for width in WIDTHS {
        let mut weighted = |count| Points::<T>::random(count, width, random).weighted(random);
        let (points, others) = (weighted(70), weighted(139));
        let plain = Points::random(35, width, random);
        for scene in [
            Scene::within(points.clone()),
            Scene::between(points, others.clone()),
            Scene::between(plain, others),
        ] {
            scene.check_per_point(device, Kind::Distance);
        }
    }
}

fn no_partners<T: Precision>(device: &Device) {
    let points = |count| Points::<T>::repeated(count, &[1.0, 2.0, 3.0]);
    for (scene, count) in [
        (Scene::within(points(0)), 0),
        (Scene::within(points(1)), 1),
        (Scene::between(points(0), points(200)), 0),
        (Scene::between(points(200), points(0)), 200),
    ] {
        let results = scene.check_per_point(device, Kind::InverseDistance);
        assert_eq!(results.len(), count);
        for of_point in results {
            assert_eq!((of_point.count, of_point.sum), (0, 0.0));
            assert_eq!((of_point.mean, of_point.argmin), (None, None));
        }
    }
}

fn a_copy_of_a_point_is_its_partner<T: Precision>(device: &Device) {
    let mut points = Points::<T>::random(200, 3, &mut Rng::with_seed(4));
    points.values.copy_within(3 * 5..3 * 6, 3 * 170);
    let scene = Scene::within(points.clone());
    let sums = Kind::InverseDistance.per_point(scene.pairs(device), Sum);
    let sums = sums.unwrap();
    let infinite: Vec<_> = (0..200).filter(|&i| !sums[i].is_finite()).collect();
    assert_eq!((infinite, sums[5]), (vec![5, 170], f64::INFINITY));

    let against_itself = Scene::between(points.clone(), points);
    let results = against_itself.check_per_point(device, Kind::Distance);
    assert_eq!((results[9].count, results[9].argmin), (200, Some((9, 9))));
}

fn a_nan_reaches_only_its_partners<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(5);
    let [mut spoilt, clean] = [140, 50].map(|count| Points::<T>::random(count, 3, random));
    spoilt.values[3 * 131 + 1] = T::nearest(f64::NAN);
    let reduce = |scene: Scene<T>| {
        let results = Kind::Distance.results_per_point(scene.pairs(device));
        let spoilt = results.into_iter().filter(|of_point| of_point.sum.is_nan());
        spoilt.map(|of_point| of_point.argmin.unwrap()).collect()
    };
    let places: Vec<_> = reduce(Scene::between(spoilt.clone(), clean.clone()));
    assert_eq!(places, [(131, 0)]);
    let places: Vec<_> = reduce(Scene::between(clean, spoilt));
    assert_eq!(places, Vec::from_iter((0..50).map(|i| (i, 131))));
}

fn ties_go_to_the_least_index(device: &Device) {
    let pairs = device.pairs(&[2.0, 3.0, 1.0, 0.0, 4.0]).per_point();
    let places = pairs.reduce(Distance, (ArgMin, ArgMax)).unwrap();
    let expected = [(1, 3), (0, 3), (0, 4), (2, 4), (1, 3)];
    for (i, (nearest, farthest)) in expected.into_iter().enumerate() {
        assert_eq!(places[i], (Some((i, nearest)), Some((i, farthest))));
    }
}

fn degrees_of_freedom(device: &Device) {
    let variances = |ddof| {
        let pairs = device.pairs(&[0.0, 1.0, 4.0]).ddof(ddof);
        pairs.per_point().reduce(Distance, Var).unwrap()
    };
    for (got, expected) in variances(0).into_iter().zip([2.25, 1.0, 0.25]) {
        assert_within(got.unwrap(), expected, 1e-15, "with no degree taken");
    }
    assert_eq!(variances(2), [None; 3]);
}
