//! A cutoff keeps exactly the pairs nearer than it, whether or not tiles are pruned.

use equipment::pairs::{Kind, Points};
use equipment::{Precision, on_every_device};
use fastrand::Rng;
use tuplewise::Device;
use tuplewise::reductions::{ArgMax, ArgMin, Count};

use super::reference::Nested;
use super::scene::{Scene, extreme_scales};
use super::{RAGGED_COUNTS, WIDTHS, both_ways};

on_every_device!(
    every_term<T>,
    ragged_sizes<T>,
    widths<T>,
    awkward_points<T>,
    the_last_bit_of_the_radius_decides<T>,
    tiny_and_huge_scales<T>,
    no_pair_or_every_pair_in_range<T>,
    what_lies_beyond_cannot_spoil_a_sum<T>,
);

fn every_term<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(1);
    for kind in Kind::ALL {
        let points = Points::<T>::random(300, 3, random);
        let scene = Scene::within(points).periodic(&[1.0]).cutoff(0.2);
        scene.check_sums(device, kind);
        scene.check_gradient(device, kind);
    }
}

fn ragged_sizes<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(2);
    let mut points = |count| Points::<T>::random(count, 2, random);
    let counts = [0, 1].into_iter().chain(RAGGED_COUNTS);
    for (count, other_count) in counts.clone().zip(counts.rev()) {
        for scene in [
            Scene::within(points(count)),
            Scene::between(points(count), points(other_count)),
        ] {
            let scene = scene.cutoff(0.25);
            scene.check_total(device, Kind::Distance);
            scene.check_per_point(device, Kind::Distance);
        }
    }
}

fn widths<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(3);
    for width in WIDTHS {
        // Long on the last axis, so that tiles can be ruled out at any width.
        let mut points = Points::<T>::random(300, width, random).weighted(random);
        for row in points.values.chunks_mut(width) {
            row[width - 1] = T::nearest(20.0 * random.f64());
        }
        let scene = Scene::within(points).cutoff(0.5 * (width as f64).sqrt());
        let results = scene.check_total(device, Kind::Distance);
        assert!((500..15_000).contains(&results.count), "{results:?}");
    }
}

fn awkward_points<T: Precision>(device: &Device) {
    for scene in Scene::<T>::awkward() {
        assert!(scene.check_total(device, Kind::Distance).count > 0);
        scene.check_per_point(device, Kind::Distance);
        scene.check_gradient(device, Kind::Distance);
    }
}

fn the_last_bit_of_the_radius_decides<T: Precision>(device: &Device) {
    let scene = Scene::within(Points::<T>::random(260, 3, &mut Rng::with_seed(4)));
    let distances: Vec<_> = Nested::new(&scene).pairs().map(|link| link.r).collect();
    for &r in distances.iter().filter(|&&r| r < 0.3).step_by(400) {
        // The second rounds to the first in `f32`, and the third is the next number in either type.
        for radius in [r, r * (1.0 + 1e-9), r * (1.0 + 0.75 * T::EPSILON)] {
            let expected = distances.iter().filter(|&&r| r < T::rounded(radius));
            let expected = expected.count() as u64;
            for device in &both_ways(device) {
                let count = Kind::Distance.reduce(scene.pairs(device).cutoff(radius), Count);
                assert_eq!(count.unwrap(), expected, "{radius}");
            }
        }
    }
}

fn tiny_and_huge_scales<T: Precision>(device: &Device) {
    let open = Scene::within(Points::<T>::random(300, 3, &mut Rng::with_seed(5))).cutoff(0.2);
    for scene in [open.clone().periodic(&[1.0]), open] {
        let choices = |scene: &Scene<T>, device| {
            let reductions = (Count, ArgMin, ArgMax);
            let choices = Kind::Distance.per_point(scene.pairs(device), reductions);
            choices.unwrap()
        };
        let (expected, devices) = (choices(&scene, device), both_ways(device));
        for scale in extreme_scales::<T>() {
            let scaled = scene.clone().scaled(scale);
            for device in &devices {
                assert_eq!(choices(&scaled, device), expected, "{scale:e}");
            }
            scaled.check_sums(device, Kind::InverseDistance);
            scaled.check_gradient(device, Kind::Distance);
        }
    }
}

fn no_pair_or_every_pair_in_range<T: Precision>(device: &Device) {
    let points = Points::<T>::random(200, 3, &mut Rng::with_seed(6));
    for (radius, count) in [(1e-30, 0), (1e30, 19_900), (f64::INFINITY, 19_900)] {
        let scene = Scene::within(points.clone()).cutoff(radius);
        assert_eq!(scene.check_total(device, Kind::Distance).count, count);
        scene.check_per_point(device, Kind::Distance);
    }
}

/// The outlier's squared distance from any other point is infinite.
fn what_lies_beyond_cannot_spoil_a_sum<T: Precision>(device: &Device) {
    let mut points = Points::<T>::random(150, 3, &mut Rng::with_seed(7));
    points.values[3 * 40] = T::nearest(T::GREATEST / 4.0);
    let scene = Scene::within(points).cutoff(0.5);
    scene.check_sums(device, Kind::SquaredDistance);
    scene.check_gradient(device, Kind::SquaredDistance);
}
