//! Totals, reductions per point and gradients in a periodic box.

use equipment::pairs::{Kind, Points};
use equipment::{Precision, on_every_device};
use fastrand::Rng;
use tuplewise::Device;

use super::scene::{Scene, scattered};

on_every_device!(
    every_term<T>,
    shapes_of_boxes<T>,
    widths<T>,
    points_on_and_beside_the_faces<T>,
    whole_boxes_away_change_nothing<T>,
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
