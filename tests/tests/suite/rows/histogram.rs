//! Counts of distances, which are exact, and their weights.

use std::f64::consts::PI;

use equipment::pairs::Points;
use equipment::{Precision, assert_within, on_every_device, sum};
use fastrand::Rng;
use tuplewise::{Bins, Device, PairCounts};

use super::reference::Nested;
use super::scene::{Scene, extreme_scales, scattered};
use super::{RAGGED_COUNTS, WIDTHS, both_ways};

on_every_device!(
    distances_on_every_edge<T>,
    five_points_in_a_box<T>,
    kinds_of_bins<T>,
    ragged_sizes<T>,
    widths<T>,
    awkward_points<T>,
    edges_within_a_bit_of_a_distance<T>,
    tiny_and_huge_scales<T>,
    weights<T>,
    weights_of_any_magnitudes<T>,
    uniform_points_have_a_flat_radial_distribution<T>,
    a_radial_distribution_takes_weights_of_any_size,
);

/// Panics unless the histogram is the nested loop's, with pruning and without.
#[track_caller]
fn check<T: Precision>(scene: &Scene<T>, device: &Device, bins: &Bins) -> PairCounts {
    let (edges, what) = (bins.edges(), &scene.description());
    let last = edges.len() - 1;
    let mut members = vec![Vec::new(); last];
    for link in Nested::new(scene).pairs() {
        if (edges[0]..=edges[last]).contains(&link.r) {
            members[edges[1..last].partition_point(|&edge| edge <= link.r)].push(link.weight);
        }
    }
    let counts: Vec<_> = members.iter().map(|bin| bin.len() as u64).collect();
    let mut sets = std::iter::once(&scene.job.points).chain(&scene.job.others);
    let is_weighted = sets.any(|set| set.weights.is_some());

    let [whole, pruned] = both_ways(device).map(|device| scene.histogram(&device, bins).run());
    let [whole, pruned] = [whole.unwrap(), pruned.unwrap()];
    for result in [&whole, &pruned] {
        assert_eq!(
            (&result.counts, &result.edges[..]),
            (&counts, edges),
            "{what}"
        );
        assert_eq!(
            result.weights.as_ref().map(Vec::len),
            is_weighted.then_some(last)
        );
        for (&got, bin) in result.weights.iter().flatten().zip(&members) {
            let allowed = 1e-12 * sum(bin.iter().map(|weight| weight.abs()));
            assert_within(got, sum(bin.iter().copied()), allowed, what);
        }
    }
    pruned
}

/// Clusters along a line, each with weights of its own size, so that most bins hold only light pairs.
fn weights_of_any_magnitudes<T: Precision>(device: &Device) {
    let (random, bins) = (
        &mut Rng::with_seed(9),
        Bins::linear(40, 0.0..=40.0).unwrap(),
    );
    for share in [0.1, 0.45] {
        let mut set = |count: usize| {
            let places = (0..count).map(|k| ((k % 9).pow(2) / 2) as f64 + random.f64());
            let mut points = Points::<T>::new(1, places);
            let power = |k: usize| share * T::LEAST.log2() * ((k % 9) as f64 / 4.0 - 1.0);
            let weight = |k: usize| T::nearest(power(k).exp2() * f64::from(random.i8(-2..9)) / 7.0);
            points.weights = Some((0..count).map(weight).collect());
            points
        };
        let (points, others) = (set(60), set(23));
        let unweighted = Points::new(1, [0.0]);
        let scenes = [
            Scene::within(points.clone()),
            Scene::between(points.clone(), others),
            Scene::between(unweighted, points),
        ];
        for scene in scenes {
            let found = check(&scene, device, &bins);
            assert_eq!(found, scene.histogram(&Device::cpu(), &bins).run().unwrap());
        }
    }
}

fn distances_on_every_edge<T: Precision>(device: &Device) {
    let bins = Bins::linear(22, 0.0..=22.0).unwrap();
    let counts = check(&Scene::within(Points::<T>::line(23)), device, &bins).counts;
    let expected = [0].into_iter().chain((3..=22).rev()).chain([3]);
    assert_eq!(counts, Vec::from_iter(expected));
}

fn five_points_in_a_box<T: Precision>(device: &Device) {
    let points = [
        [0.5, 1.0, 1.0],
        [9.5, 1.0, 1.0],
        [5.5, 1.0, 1.0],
        [0.5, 1.0, 1.0],
        [0.5, 9.0, 1.0],
    ];
    let scene = Scene::within(Points::<T>::new(3, points.concat())).periodic(&[10.0]);
    let bins = Bins::from_edges(&[0.0, 0.5, 1.5, 3.0, 4.5, 6.0]).unwrap();
    assert_eq!(check(&scene, device, &bins).counts, [1, 2, 3, 1, 3]);
}

fn kinds_of_bins<T: Precision>(device: &Device) {
    let open = Scene::within(scattered::<T>(200, 3, &mut Rng::with_seed(1)));
    let crowded = (0..40).map(|k| 0.5 + f64::from(k) * 1e-9);
    let crowded = Vec::from_iter([0.0].into_iter().chain(crowded).chain([0.6, 40.0]));
    for bins in [
        Bins::linear(1, 0.0..=0.7),
        Bins::linear(20, 0.3..=0.9),
        Bins::linear(100, 0.0..=9.0),
        // More than fit in a block's shared memory.
        Bins::linear(70_001, 0.0..=3.0),
        Bins::logarithmic(33, 1e-3..=2.0),
        Bins::from_edges(&crowded),
        Bins::from_edges(&[0.2, 0.21, 1.0, f64::INFINITY]),
        Bins::from_edges(&[0.0, 1e-300, 0.4, 1e300]),
    ] {
        let bins = bins.unwrap();
        for scene in [&open, &open.clone().periodic(&[1.5, f64::INFINITY, 2.0])] {
            assert!(check(scene, device, &bins).counts.iter().sum::<u64>() > 0);
        }
    }
}

fn ragged_sizes<T: Precision>(device: &Device) {
    let (random, bins) = (&mut Rng::with_seed(2), Bins::linear(7, 0.0..=0.4).unwrap());
    let mut points = |count| Points::<T>::random(count, 3, random);
    let counts = [0, 1].into_iter().chain(RAGGED_COUNTS);
    for (count, other_count) in counts.clone().zip(counts.rev()) {
        check(&Scene::within(points(count)), device, &bins);
        check(
            &Scene::between(points(count), points(other_count)),
            device,
            &bins,
        );
    }
}

fn widths<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(3);
    for width in WIDTHS {
        // Eighths, whose squares add up exactly in any order, and often to an edge's.
        let eighths = (0..150 * width).map(|_| f64::from(random.u8(..24)) / 8.0);
        let scene = Scene::within(Points::<T>::new(width, eighths)).periodic(&[3.0]);
        let bins = Bins::linear(8, 0.0..=(width as f64).sqrt().ceil()).unwrap();
        assert!(check(&scene, device, &bins).counts[6] > 0);
    }
}

fn awkward_points<T: Precision>(device: &Device) {
    for mut scene in Scene::<T>::awkward() {
        let bins = Bins::linear(10, 0.0..=scene.cutoff.take().unwrap()).unwrap();
        assert!(check(&scene, device, &bins).counts.iter().sum::<u64>() > 0);
    }
}

fn edges_within_a_bit_of_a_distance<T: Precision>(device: &Device) {
    let scene = Scene::within(Points::<T>::random(260, 3, &mut Rng::with_seed(4)));
    let nested = Nested::new(&scene);
    let distances = nested.pairs().map(|link| link.r).filter(|&r| r < 0.3);
    let beside = |r: f64| [r.next_down(), r, r.next_up()];
    let mut edges: Vec<_> = distances.step_by(50).flat_map(beside).collect();
    edges.sort_by(f64::total_cmp);
    edges.dedup();
    // The first and the last edge are each just below a distance, on it, and just above it.
    for trimmed in 0..3 {
        let bins = Bins::from_edges(&edges[trimmed..edges.len() - trimmed]).unwrap();
        check(&scene, device, &bins);
    }
}

fn tiny_and_huge_scales<T: Precision>(device: &Device) {
    let points = Points::<T>::random(300, 3, &mut Rng::with_seed(5));
    let scene = Scene::within(points).periodic(&[1.0]);
    let [tiny, huge] = extreme_scales::<T>().map(|scale| {
        let bins = Bins::linear(8, 0.0..=0.25 * scale).unwrap();
        check(&scene.clone().scaled(scale), device, &bins).counts
    });
    assert!(tiny == huge && tiny[7] > 0);
}

fn weights<T: Precision>(device: &Device) {
    let (random, bins) = (&mut Rng::with_seed(6), Bins::linear(9, 0.0..=0.45).unwrap());
    let plain = Points::<T>::random(70, 3, random);
    for scale in [1.0, 1e-12, 1e12, 0.0] {
        let mut weighted = |count| {
            let mut points = Points::<T>::random(count, 3, random).weighted(random);
            for weight in points.weights.iter_mut().flatten() {
                *weight = T::nearest((*weight).into() * scale);
            }
            points
        };
        for scene in [
            Scene::within(weighted(260)),
            Scene::between(weighted(131), weighted(90)),
            Scene::between(plain.clone(), weighted(140)),
            Scene::between(weighted(140), plain.clone()),
        ] {
            check(&scene.periodic(&[1.0]), device, &bins);
        }
    }
}

fn uniform_points_have_a_flat_radial_distribution<T: Precision>(device: &Device) {
    let (random, bins) = (&mut Rng::with_seed(7), Bins::linear(4, 0.1..=0.5).unwrap());
    // With the volume of a ball of radius 1.
    for (sides, ball) in [(&[1.25, 1.0][..], PI), (&[1.0, 1.25, 1.0], 4.0 / 3.0 * PI)] {
        let width = sides.len();
        let mut points = |count| scattered::<T>(count, width, random);
        let mut heavy = points(500);
        heavy.weights = Some((0..500).map(|k| T::nearest(f64::from(2 + k % 2))).collect());
        for (scene, pairs) in [
            (Scene::within(points(500)), Some(124_750.0)),
            (Scene::between(points(300), points(400)), Some(120_000.0)),
            (Scene::within(heavy), None),
        ] {
            let result = check(&scene.periodic(sides), device, &bins);
            let g = result.radial_distribution().unwrap();
            for (bin, edges) in bins.edges().windows(2).enumerate() {
                let count = result.counts[bin] as f64;
                assert_within(g[bin], 1.0, 5.0 / count.sqrt(), (width, bin));
                if let Some(pairs) = pairs {
                    let shell = ball * (edges[1].powi(width as i32) - edges[0].powi(width as i32));
                    assert_within(g[bin], count / (pairs * shell / 1.25), 1e-12, (width, bin));
                }
            }
        }
    }
}

/// On a ring of 8, the pairs of the points 0, 1 and 3 fall one into each bin, and a bin is a quarter of the ring.
fn a_radial_distribution_takes_weights_of_any_size(device: &Device) {
    let (points, bins) = ([0.0, 1.0, 3.0], Bins::linear(3, 0.5..=3.5).unwrap());
    let job = || device.histogram(&points, &bins).periodic(&[8.0]);
    let check = |found: PairCounts, products: [f64; 3], weights| {
        for (g, product) in found
            .radial_distribution()
            .unwrap()
            .into_iter()
            .zip(products)
        {
            let expected = 4.0 * product / products.iter().sum::<f64>();
            assert_within(g, expected, 1e-12 * expected, weights);
        }
    };
    for unit in [1.0, 1e150, 1e200, 5e307, 1e-160, 1e-200, 1e-305] {
        let weights = [unit, 2.0 * unit, 3.0 * unit];
        let within = job().weights(&weights).run().unwrap();
        check(within, [2.0, 6.0, 3.0], weights);
        let between = device.histogram_between(&[1.0, 2.0, 3.0], &[0.0], &bins);
        let between = between.weights(&weights).other_weights(&weights[..1]);
        check(
            between.periodic(&[8.0]).run().unwrap(),
            [1.0, 2.0, 3.0],
            weights,
        );
    }
    let weights = [1e300, 1e-300, 3e-300];
    check(
        job().weights(&weights).run().unwrap(),
        [1.0, 0.0, 3.0],
        weights,
    );
    for cancelling in [[0.0; 3], [2.0, 2.0, -1.0]] {
        let found = job().weights(&cancelling).run().unwrap();
        let refusal = found.radial_distribution().unwrap_err().to_string();
        assert!(refusal.contains("add up to 0"), "{refusal}");
    }
}
