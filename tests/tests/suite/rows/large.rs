//! Jobs too large for the nested loop, whose answers follow from their symmetry. They prune by themselves.

use equipment::pairs::{Kind, Points};
use equipment::{Precision, assert_within, devices, gpu_test};
use fastrand::Rng;
use tuplewise::reductions::{Count, Max};
use tuplewise::{Bins, Device};

use super::reference::tolerance;
use super::scene::{Scene, lattice};

/// A site of a cubic lattice has so many others at the squared distances 1, 2, 3, 4 and 5.
const SHELLS: [u64; 5] = [6, 12, 8, 6, 24];

fn a_crystal<T: Precision>(device: &Device, sides: [usize; 3]) {
    let points = lattice::<T>(sides, &mut Rng::with_seed(1));
    let count = points.count() as u64;
    let scene = Scene::within(points).periodic(&sides.map(|side| side as f64));

    let bins = Bins::from_edges(&[1.0, 1.2, 1.5, 2.0, 2.1, 2.3]).unwrap();
    let counts = scene.histogram(device, &bins).run().unwrap().counts;
    assert_eq!(counts, SHELLS.map(|shell| shell * count / 2));

    // The fourth shell is exactly at the cutoff.
    let scene = scene.cutoff(2.0);
    let each = Kind::SquaredDistance.per_point(scene.pairs(device), (Count, Max));
    assert!(each.unwrap() == vec![(26, Some(T::nearest(3.0))); count as usize]);

    let gradient = Kind::InverseDistance.gradient(scene.pairs(device)).unwrap();
    let energy = (3.0 + 6.0 / 2_f64.sqrt() + 4.0 / 3_f64.sqrt()) * count as f64;
    assert_eq!(gradient.count, 13 * count);
    assert_within(gradient.sum, energy, tolerance::<T>() * energy, "energy");
    for derivative in gradient.derivatives.into_vec().unwrap() {
        assert_within(derivative.into(), 0.0, 10.0 * tolerance::<T>(), "force");
    }
}

/// Each point of a line is pulled by 1 towards each other point.
fn a_line_without_a_cutoff(device: &Device, count: usize) {
    let scene = Scene::within(Points::<f64>::line(count));
    let gradient = Kind::Distance.gradient(scene.pairs(device)).unwrap();
    assert_eq!(gradient.count, (count * (count - 1) / 2) as u64);
    let derivatives = gradient.derivatives.into_vec().unwrap();
    for (i, got) in derivatives.into_iter().enumerate() {
        let expected = i as f64 - (count - 1 - i) as f64;
        assert_within(got, expected, tolerance::<f64>() * count as f64, i);
    }
}

#[test]
fn cpu() {
    a_crystal::<f32>(&Device::cpu(), [37, 41, 43]);
    a_crystal::<f64>(&Device::cpu(), [300, 7, 11]);
    a_line_without_a_cutoff(&Device::cpu(), 9001);
}

#[test]
fn emulator() {
    a_crystal::<f32>(&devices::emulator().always_saving_pairs(true), [67, 11, 7]);
}

gpu_test! {
    fn gpu() {
        a_crystal::<f32>(&devices::gpu(), [127, 131, 137]);
        a_crystal::<f64>(&devices::gpu(), [3000, 7, 11]);
        a_line_without_a_cutoff(&devices::gpu(), 100_003);
    }

    fn a_gpu_counts_past_32_bits_in_one_bin() {
        let mut points = Points::<f32>::line(100_000);
        points.weights = Some(vec![0.5; 100_000]);
        let (scene, bins) = (Scene::within(points), Bins::from_edges(&[0.0, 3.0, 1e5]).unwrap());
        let result = scene.histogram(&devices::gpu(), &bins).run().unwrap();
        let counts = [199_997, 4_999_750_003];
        assert_eq!(result.counts, counts);
        assert_eq!(result.weights.unwrap(), counts.map(|count| count as f64 / 4.0));

        let spot = Scene::within(Points::<f32>::repeated(100_000, &[1.0]));
        let result = spot.histogram(&devices::gpu(), &bins).run().unwrap();
        assert_eq!(result.counts, [4_999_950_000, 0]);
    }
}
