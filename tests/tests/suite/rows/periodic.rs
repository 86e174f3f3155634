//! Totals, reductions per point and gradients in a periodic box.

use equipment::pairs::{Kind, Points};
use equipment::{Precision, on_every_device};
use fastrand::Rng;
use tuplewise::reductions::{Min, Sum};
use tuplewise::terms::Distance;
use tuplewise::{Bins, Device, Formula, Metric, Table};

use super::scene::{Scene, scattered};

on_every_device!(
    every_term<T>,
    shapes_of_boxes<T>,
    widths<T>,
    points_on_and_beside_the_faces<T>,
    whole_boxes_away_change_nothing<T>,
    a_huge_box_rounds_no_coordinate<T>,
    a_coordinate_alone_is_wrapped_unless_the_box_is_vast,
    a_nan_propagates_without_a_cutoff<T>,
);

fn check_each_job<T: Precision>(scene: &Scene<T>, device: &Device, kind: Kind) {
    scene.check_total(device, kind);
    scene.check_per_point(device, kind);
    scene.check_gradient(device, kind);
}

fn every_term<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(1);
    for kind in Kind::ALL {
        let scene = Scene::within(scattered::<T>(140, 3, random)).periodic(&[1.1]);
        scene.check_total(device, kind);
    }
}

fn shapes_of_boxes<T: Precision>(device: &Device) {
    let (random, open) = (&mut Rng::with_seed(2), f64::INFINITY);
    for sides in [&[0.7, 1.3, 2.9][..], &[1.0, open, 0.6], &[open]] {
        let mut points = |count| scattered::<T>(count, 3, random).weighted(random);
        for scene in [
            Scene::within(points(200)),
            Scene::between(points(67), points(150)),
        ] {
            let scene = scene.periodic(sides);
            check_each_job(&scene, device, Kind::InverseDistance);
            check_each_job(&scene.cutoff(0.3), device, Kind::InverseDistance);
        }
    }
}

fn widths<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(3);
    for width in [1, 8, 9, 41] {
        let sides: Vec<_> = (0..width).map(|_| 0.5 + random.f64()).collect();
        let scene = Scene::within(scattered::<T>(135, width, random)).periodic(&sides);
        check_each_job(&scene, device, Kind::Distance);
    }
}

fn points_on_and_beside_the_faces<T: Precision>(device: &Device) {
    let below = 10.0 * (1.0 - T::EPSILON);
    let places = [
        0.0, -0.0, 10.0, -10.0, -1e-30, below, -below, 5.0, 15.0, 1e15, -3e9,
    ];
    let scene = Scene::within(Points::<T>::new(1, places)).periodic(&[10.0]);
    check_each_job(&scene, device, Kind::Distance);
    assert_eq!(scene.check_total(device, Kind::Distance).max, Some(5.0));
}

/// The points are multiples of `EPSILON` on both sides of zero, so every distance is exact.
fn a_huge_box_rounds_no_coordinate<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(5);
    let [r, difference] = ["r", "abs(c0_i - c0_j)"].map(|text| Formula::new(text).unwrap());
    for (count, side) in [(9, 100.0), (9, 1e6), (600, 1e15), (9, 1e30)] {
        let place = |_| f64::from(random.i32(-1 << 20..1 << 20)) / f64::from(1 << 20) + T::EPSILON;
        let places: Vec<_> = (0..count).map(place).collect();
        let values: Vec<_> = places.iter().map(|&x| T::nearest(x)).collect();
        let points = || Table::from(&values);
        let mut gaps = Vec::new();
        for (i, x) in places.iter().enumerate() {
            gaps.extend(places[i + 1..].iter().map(|y| (x - y).abs()));
        }
        let widened = |values: &[T]| Vec::from_iter(values.iter().map(|&x| Into::<f64>::into(x)));

        let matrix = device
            .distances(points(), Metric::Euclidean)
            .periodic(&[side]);
        assert_eq!(widened(matrix.run().unwrap().values()), gaps);
        let search = device
            .neighbors(points(), Metric::Euclidean)
            .periodic(&[side]);
        assert_eq!(widened(&search.within(3.0).unwrap().distances), gaps);
        let bins = Bins::linear(4, 0.0..=2.0).unwrap();
        let histogram = device.histogram(points(), &bins).periodic(&[side]);
        let in_bin = |bin| gaps.iter().filter(|&&gap| (2.0 * gap) as u8 == bin).count() as u64;
        assert_eq!(histogram.run().unwrap().counts, [0, 1, 2, 3].map(in_bin));

        let pairs = || device.pairs(points()).periodic(&[side]);
        let (sum, least) = (
            gaps.iter().sum::<f64>(),
            gaps.iter().copied().reduce(f64::min).map(T::nearest),
        );
        assert_eq!(pairs().reduce(Distance, Min).unwrap(), least);
        assert_eq!(pairs().reduce(&r, Min).unwrap(), least);
        assert!((pairs().gradient(&r).unwrap().sum / sum - 1.0).abs() < 8.0 * T::EPSILON);
        if side > 1024.0 {
            assert_eq!(pairs().reduce(&difference, Min).unwrap(), least);
        }
    }
}

fn a_coordinate_alone_is_wrapped_unless_the_box_is_vast(device: &Device) {
    let points = [-1.0, 0.5];
    for (text, side, expected) in [
        ("c0_i + c0_j", 1024.0, 1023.5),
        ("c0_i + c0_j", 1025.0, -0.5),
        ("dot", 10.0, 4.5),
    ] {
        let formula = Formula::new(text).unwrap();
        let pairs = || device.pairs(&points).periodic(&[side]);
        assert_eq!(pairs().reduce(&formula, Sum).unwrap(), expected);
        assert_eq!(pairs().gradient(&formula).unwrap().sum, expected);
        let matrix = device.distances(&points, &formula).periodic(&[side]);
        assert_eq!(matrix.run().unwrap().values(), [expected]);
    }
}

fn whole_boxes_away_change_nothing<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(4);
    let inside: Vec<_> = (0..600)
        .map(|_| f64::from(random.u16(..768)) / 256.0)
        .collect();
    let outside = inside.iter().map(|x| x + 3.0 * f64::from(random.i8(..)));
    let [inside, outside] = [Points::<T>::new(3, inside.clone()), Points::new(3, outside)]
        .map(|points| Scene::within(points).periodic(&[3.0]))
        .map(|scene| Kind::Distance.results(scene.pairs(device)));
    assert_eq!(inside, outside);
    assert!((2.0..=1.5 * 3_f64.sqrt()).contains(&inside.max.unwrap()));
}

fn a_nan_propagates_without_a_cutoff<T: Precision>(device: &Device) {
    for bad in [f64::NAN, f64::INFINITY] {
        let mut points = scattered::<T>(140, 3, &mut Rng::with_seed(5));
        points.values[3 * 133] = T::nearest(bad);
        let scene = Scene::within(points).periodic(&[1.0]);
        let results = Kind::Distance.results(scene.pairs(device));
        assert!(results.sum.is_nan() && results.max.unwrap().is_nan());
        assert_eq!((results.count, results.argmin), (9730, Some((0, 133))));
    }
}
