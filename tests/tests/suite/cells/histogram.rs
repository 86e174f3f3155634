//! Counts by the nearest image or by every one, and g(r) over frames.

use std::f64::consts::PI;

use equipment::{Precision, assert_within, on_every_device, sum};
use tuplewise::{Bins, Device, Metric, PairCounts, Quantity};

use super::both_ways;
use super::input::Input;
use super::law::{EUCLIDEAN, Law};
use super::samples::{SPACE, Samples};
use super::scene::{Link, Point, Scene};
use crate::pairs::refusals::assert_refused;

on_every_device!(
    awkward_cells<T>,
    batches<T>,
    other_metrics_and_formulas<T>,
    weights_of_any_magnitudes<T>,
    the_radial_distribution_of_frames<T>,
    a_short_radial_distribution_needs_one_image<T>,
    partial_radial_distributions<T>,
    separations_along_and_across<T>,
);

const BINS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Images {
    Nearest,
    Every,
}

/// Edges from 0 to about the scene's reach, with the weights of the pairs in each bin.
fn expected(scene: &Scene, law: Law, images: Images) -> (Bins, Vec<Vec<f64>>) {
    let mut links = scene.links((images == Images::Every).then_some(scene.reach));
    links.retain(|link| link.is_in_half);
    let values = Vec::from_iter(links.iter().map(|link| law.value(link)));
    let edge = |k| scene.clear_of(values.iter().copied(), scene.reach * k as f64 / BINS as f64);
    let edges = Vec::from_iter([0.0].into_iter().chain((1..=BINS).map(edge)));
    let members = edges.windows(2).map(|ends| {
        let inside = (links.iter().zip(&values)).filter(|it| (ends[0]..ends[1]).contains(it.1));
        inside.map(|(link, _)| link.weight).collect()
    });
    (Bins::from_edges(&edges).unwrap(), members.collect())
}

fn check<T: Precision>(scene: &Scene, device: &Device, law: Law, images: Images) -> PairCounts {
    let (input, (bins, members)) = (Input::<T>::new(scene, law), expected(scene, law, images));
    let what = &format!("{}: {law:?}, {images:?}", scene.name);
    let [_, pruned] = both_ways(device).map(|device| {
        let found = match images {
            Images::Nearest => input.histogram(&device, &bins).run(),
            Images::Every => input.histogram(&device, &bins).every_image().run(),
        };
        let found = found.expect(what);
        let counts = Vec::from_iter(members.iter().map(|bin| bin.len() as u64));
        assert_eq!(found.counts, counts, "{what}");
        assert_eq!(
            found.weights.as_ref().map(Vec::len),
            scene.is_weighted.then_some(BINS)
        );
        for (&got, bin) in found.weights.iter().flatten().zip(&members) {
            let allowed = 1e-12 * sum(bin.iter().map(|weight| weight.abs()));
            assert_within(got, sum(bin.iter().copied()), allowed, what);
        }
        found
    });
    pruned
}

fn check_each<T: Precision>(scenes: &[Scene], device: &Device) {
    for scene in scenes {
        for images in [Images::Nearest, Images::Every] {
            check::<T>(scene, device, EUCLIDEAN, images);
        }
    }
}

fn awkward_cells<T: Precision>(device: &Device) {
    check_each::<T>(&Samples::new::<T>(1).awkward(), device);
}

fn batches<T: Precision>(device: &Device) {
    check_each::<T>(&Samples::new::<T>(2).batches(), device);
}

fn other_metrics_and_formulas<T: Precision>(device: &Device) {
    let samples = &mut Samples::new::<T>(3);
    for scene in [samples.several_cells(), samples.labelled()] {
        for law in [Law::Metric(Metric::CityBlock), Law::Lopsided] {
            check::<T>(&scene, device, law, Images::Nearest);
        }
    }
    let [.., mut wide] = samples.wide();
    wide.reach = 1.2;
    check::<T>(&wide, device, Law::Metric(Metric::Cosine), Images::Nearest);
}

/// Few points are heavy, so most bins hold only light pairs. Light and heavy points share systems.
fn weights_of_any_magnitudes<T: Precision>(device: &Device) {
    let samples = &mut Samples::new::<T>(4);
    let step = if size_of::<T>() == 4 { 50 } else { 200 };
    for scene in [samples.ragged(), samples.labelled()] {
        let mut scene = scene.weighted();
        check::<T>(&scene, device, EUCLIDEAN, Images::Every);
        for (number, system) in scene.systems.iter_mut().enumerate() {
            for (k, point) in system
                .sets
                .iter_mut()
                .flat_map(|set| set.iter_mut().enumerate())
            {
                let power = match (number, k) {
                    (2, 0..2) => 1,
                    (_, 0) => 0,
                    _ => -1,
                };
                point.weight *= 2_f64.powi(step * power);
            }
        }
        check_each::<T>(&[scene], device);
    }
}

/// What evenly spread points would put between two distances.
fn expectation(scene: &Scene, low: f64, high: f64) -> f64 {
    let width = scene.width();
    let ball = |radius: f64| [2.0, PI, 4.0 / 3.0 * PI][width - 1] * radius.powi(width as i32);
    let weight = |point: &Point| if scene.is_weighted { point.weight } else { 1.0 };
    sum(scene.systems.iter().map(|system| {
        let [first, second] = [0, 1].map(|set| sum(system.sets[set].iter().map(weight)));
        let squares = sum(system.sets[0].iter().map(|point| weight(point).powi(2)));
        let (distinct, own) = match scene.is_one_set {
            true => ((first * first - squares) / 2.0, squares / 2.0),
            false => (first * second, 0.0),
        };
        let shortest = system.lattice.shortest_vector();
        let beyond = ball(high.max(shortest)) - ball(low.max(shortest));
        (distinct * (ball(high) - ball(low)) + own * beyond) / system.lattice.volume()
    }))
}

fn check_distribution<T: Precision>(scene: &Scene, device: &Device, images: Images) {
    let found = check::<T>(scene, device, EUCLIDEAN, images);
    let distribution = found.radial_distribution().unwrap();
    assert_eq!(distribution.len(), BINS);
    for (bin, got) in distribution.into_iter().enumerate() {
        let count = (found.weights.as_ref()).map_or(found.counts[bin] as f64, |all| all[bin]);
        let even = expectation(scene, found.edges[bin], found.edges[bin + 1]);
        let expected = if even == 0.0 { 0.0 } else { count / even };
        assert_within(got, expected, 1e-9 * expected.abs(), (scene.name, bin));
    }
}

/// Each has a volume of its own, and no open axis.
fn frames(samples: &mut Samples, width: usize, counts: &[[usize; 2]], reach: f64) -> Scene {
    let frame = |(&counts, number): (&[usize; 2], i32)| {
        let lattice = samples.sheared(&SPACE[..width], 2.0 + 0.4 * f64::from(number));
        samples.system(lattice, counts)
    };
    let systems = counts.iter().zip(0..).map(frame).collect();
    samples.batch("frames", systems, reach)
}

fn the_radial_distribution_of_frames<T: Precision>(device: &Device) {
    let samples = &mut Samples::new::<T>(5);
    let counts = [9, 1, 0, 20].map(|size| [size, 0]);
    let space = frames(samples, 3, &counts, 3.5);
    for scene in [
        space.alone(0),
        // Its first bins expect nothing.
        space.alone(1),
        space,
        frames(samples, 2, &counts, 3.5),
        frames(samples, 3, &[[4, 9], [0, 3], [7, 2]], 3.5),
    ] {
        check_distribution::<T>(&scene, device, Images::Every);
    }
}

fn a_short_radial_distribution_needs_one_image<T: Precision>(device: &Device) {
    let mut scene = frames(
        &mut Samples::new::<T>(6),
        3,
        &[[25, 0], [0, 0], [30, 0]],
        1.0,
    );
    let lattices = scene.systems.iter().map(|system| &system.lattice);
    let half = lattices.fold(f64::INFINITY, |least, it| least.min(it.shortest_vector())) / 2.0;
    scene.reach = half;
    check_distribution::<T>(&scene, device, Images::Nearest);
    check_distribution::<T>(&scene.clone().weighted(), device, Images::Nearest);

    scene.reach = 1.5 * half;
    let found = check::<T>(&scene, device, EUCLIDEAN, Images::Nearest);
    assert_refused(found.radial_distribution(), "every_image");
}

/// Each group's counts and g(r) are those of a scene that has only its two kinds.
fn partial_radial_distributions<T: Precision>(device: &Device) {
    let samples = &mut Samples::new::<T>(7);
    let space = frames(samples, 3, &[14, 1, 0, 21].map(|size| [size, 0]), 3.5);
    for scene in [space.alone(0), space.clone().weighted(), space] {
        let (input, (bins, _)) = (
            Input::<T>::new(&scene, EUCLIDEAN),
            expected(&scene, EUCLIDEAN, Images::Every),
        );
        let kind_of = |point: &Point| (1e3 * point.place[0].abs()) as i64 % 3;
        let kinds = Vec::from_iter(scene.points(0).map(kind_of));
        let found = input
            .histogram(device, &bins)
            .kinds(&kinds)
            .every_image()
            .run()
            .unwrap();
        assert_eq!(found.shape(), [6, BINS]);
        let distribution = found.radial_distribution().unwrap();
        for (group, &[one, other]) in found.groups.iter().enumerate() {
            let mut part = scene.clone();
            part.is_one_set = one == other;
            for system in &mut part.systems {
                let of_kind = |kind| {
                    system.sets[0]
                        .iter()
                        .filter(|it| kind_of(it) == kind)
                        .cloned()
                        .collect()
                };
                system.sets = [one, other].map(of_kind);
            }
            let links = part.links(Some(bins.edges()[BINS]));
            for (bin, ends) in bins.edges().windows(2).enumerate() {
                let inside = (links.iter()).filter(|it| {
                    it.is_in_half && (ends[0]..ends[1]).contains(&EUCLIDEAN.value(it))
                });
                let (cell, even) = (group * BINS + bin, expectation(&part, ends[0], ends[1]));
                assert_eq!(found.counts[cell], inside.clone().count() as u64);
                let weight = |link: &Link| link.weight;
                let expected = if even == 0.0 {
                    0.0
                } else {
                    sum(inside.clone().map(weight)) / even
                };
                let allowed =
                    1e-9 * sum(inside.map(|link| link.weight.abs())) / even.abs().max(1e-300);
                assert_within(distribution[cell], expected, allowed, (group, bin));
            }
        }
    }
}

/// The line of sight is the third Cartesian axis, in any cell.
fn separations_along_and_across<T: Precision>(device: &Device) {
    let samples = &mut Samples::new::<T>(8);
    for scene in [
        samples.liquid(),
        samples.several_cells(),
        samples.two_sets(),
    ] {
        let mut links = scene.links(None);
        links.retain(|link| link.is_in_half);
        let values = Vec::from_iter(
            links
                .iter()
                .map(|it| [it.vector[0].hypot(it.vector[1]), it.vector[2].abs()]),
        );
        let edges = [0, 1].map(|axis| {
            let clear =
                |share: f64| scene.clear_of(values.iter().map(|it| it[axis]), share * scene.reach);
            [0.0, clear(0.3), clear(0.6)]
        });
        let mut expected = [0; 4];
        for [across, along] in values
            .iter()
            .filter(|it| it[0] < edges[0][2] && it[1] < edges[1][2])
        {
            expected
                [2 * usize::from(*across >= edges[0][1]) + usize::from(*along >= edges[1][1])] += 1;
        }
        assert_ne!(expected, [0; 4]);
        let (input, [across, along]) = (
            Input::<T>::new(&scene, EUCLIDEAN),
            edges.map(|it| Bins::from_edges(&it).unwrap()),
        );
        for device in &both_ways(device) {
            let job = input
                .histogram(device, &across)
                .quantity(Quantity::RPerp)
                .axis(Quantity::RPar, &along);
            assert_eq!(job.run().unwrap().counts, expected, "{}", scene.name);
        }
    }
}
