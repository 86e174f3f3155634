//! Wide rows and many vectors of `f32`, which a GPU multiplies on its tensor cores.

use equipment::emulator::Emulator;
use equipment::{devices, gpu_test, on_every_device};
use fastrand::Rng;
use tuplewise::terms::Gaussian;
use tuplewise::{By, Device, Formula};

use super::dense::{Dense, Each};
use super::law::Law;
use super::scene::{Scene, values};

on_every_device!(
    ragged_sizes_and_widths,
    many_vectors_keep_the_accuracy_of_a_sum,
    an_infinite_term_stays_infinite,
    an_overflow_on_the_diagonal_adds_nothing,
    close_pairs_and_outliers,
    slopes_of_very_different_sizes,
    narrow_and_flat_kernels
);

/// The documented error of `r^2` there.
const TOLERANCE: f64 = 2e-5;

fn check(device: &Device, mut scene: Scene<f32>, each: Each, is_exponential: bool) {
    scene.tolerance = TOLERANCE;
    let device = device.clone().always_taking_tensor_cores();
    Dense::new(&scene, each, is_exponential, &mut Rng::with_seed(20)).check(&device, true);
}

fn ragged_sizes_and_widths(device: &Device) {
    let random = &mut Rng::with_seed(21);
    for (law, width, counts, each, is_exponential) in [
        (
            Law::Gaussian(1.0),
            9,
            &[131, 75][..],
            Each::Vector(1),
            false,
        ),
        (Law::Gaussian(2.0), 64, &[70], Each::Vector(17), false),
        (Law::Distance, 33, &[1, 200], Each::Total, false),
        (Law::Transport(0.5), 65, &[45, 97], Each::Point, true),
        (Law::Attention(0.25), 40, &[33, 66], Each::Vector(6), true),
        (Law::Softened(1.0), 150, &[50], Each::Point, false),
    ] {
        let scene = Scene::new(law, width, counts, random);
        check(device, scene.clone(), each, is_exponential);
        check(
            device,
            scene.weighted(0.1..2.0, random),
            each,
            is_exponential,
        );
    }
}

fn many_vectors_keep_the_accuracy_of_a_sum(device: &Device) {
    let (device, random) = (
        device.clone().always_taking_tensor_cores(),
        &mut Rng::with_seed(26),
    );
    for (law, width, counts, vectors, is_exponential) in [
        (Law::Gaussian(0.3), 3, &[70, 531][..], 16, false),
        (Law::Distance, 1, &[67], 9, false),
        (Law::Lopsided(0.75), 8, &[45], 37, false),
        (Law::Transport(0.01), 2, &[33, 300], 11, true),
        (Law::Attention(3.0), 5, &[40], 16, true),
    ] {
        let mut scene = Scene::<f32>::new(law, width, counts, random);
        scene.tolerance *= 2.0;
        for scene in [scene.clone(), scene.weighted(0.1..2.0, random)] {
            Dense::new(&scene, Each::Vector(vectors), is_exponential, random).check(&device, false);
        }
    }
    // The squares of its distances are beyond `f32`.
    let (points, vectors) = ([0.0_f32, 1e-30, 1e30], [[1.0; 9], [1.0; 9], [0.0; 9]]);
    let found = device
        .pairs(&points)
        .times(&Formula::new("r").unwrap(), &vectors)
        .unwrap();
    for (row, expected) in [1e-30, 1e-30, 2e30].into_iter().enumerate() {
        equipment::assert_within(found[(row, 8)].into(), expected, 2e-6 * expected, row);
    }
}

fn an_infinite_term_stays_infinite(device: &Device) {
    let (device, mut vectors) = (device.clone().always_taking_tensor_cores(), [[1.0; 10]; 3]);
    (vectors[1][3], vectors[0][9]) = (-1.0, f32::MAX);
    let job = device.pairs(&[0.0_f32, 0.0, 4.0]);
    let found = job.times(&Formula::new("1/r2").unwrap(), &vectors).unwrap();
    let cells = [(0, 0), (0, 3), (1, 3), (2, 2), (2, 3), (2, 9)].map(|cell| found[cell]);
    let infinity = f32::INFINITY;
    assert_eq!(
        cells,
        [infinity, -infinity, infinity, 0.125, 0.0, f32::MAX / 16.0]
    );
}

/// The first point's weight times its vector is beyond `f32`. Its squared distances from the others are 1 and 4.
fn an_overflow_on_the_diagonal_adds_nothing(device: &Device) {
    let (device, mut points) = (
        device.clone().always_taking_tensor_cores(),
        [[0.0_f32; 9]; 3],
    );
    (points[1][0], points[2][0]) = (1.0, 2.0);
    let (large, upstream) = ([1e20_f32, 1.0, 1.0], [1.0_f32; 3]);
    let pass = device
        .pairs(&points)
        .weights(&large)
        .backward()
        .times(&large, &upstream);
    let found = pass
        .derivatives(&Formula::new("r2").unwrap(), &[By::Weights])
        .unwrap();
    equipment::assert_within(
        found[0][(0, 0)].into(),
        5e20,
        TOLERANCE * 5e20,
        "its weight",
    );
}

/// Products cannot tell such pairs apart, so those take differences.
fn close_pairs_and_outliers(device: &Device) {
    let random = &mut Rng::with_seed(22);
    for (law, is_diagonal) in [(Law::Distance, false), (Law::Gaussian(1e-3), true)] {
        let mut scene = Scene::<f32>::new(law, 24, &[140], random).moved(|it| it + 100.0);
        let points = &mut scene.sets[0].points;
        for cell in 24 * 100..points.len() {
            points[cell] =
                points[cell - 24 * 70] + 1e-3 * random.f32() * f32::from(cell < 24 * 130);
        }
        (points[24 * 7], points[24 * 8 + 5]) = (1e9, -3e4);
        scene.has_diagonal = is_diagonal;
        check(device, scene, Each::Vector(2), false);
    }
}

/// A row's scale changes within a run of leaves and between runs, in one slab and in two.
fn slopes_of_very_different_sizes(device: &Device) {
    let random = &mut Rng::with_seed(27);
    let shapes: [fn(f32) -> f32; 3] = [
        |at| 60.0 * at - 30.0,
        |at| -40.0 * at,
        |at| 11.0 * (40.0 * at).sin(),
    ];
    for (width, shape) in [20, 70]
        .into_iter()
        .flat_map(|width| shapes.map(|it| (width, it)))
    {
        let mut scene = Scene::<f32>::new(Law::Gaussian(2.0), width, &[5, 600], random)
            .weighted(1.0..2.0, random);
        for (column, weight) in scene.sets[1].weights.iter_mut().flatten().enumerate() {
            *weight *= shape(column as f32 / 600.0).exp2();
        }
        check(device, scene, Each::Point, false);
    }
}

fn narrow_and_flat_kernels(device: &Device) {
    let random = &mut Rng::with_seed(23);
    for (sigma, unit) in [(0.2, 1.0), (1e4, 1.0), (1.0, 1e-20), (1.0, 1e20)] {
        let scene = Scene::new(Law::Gaussian(sigma * unit), 32, &[40, 70], random);
        check(
            device,
            scene.moved(|it| (it + 500.0) * unit),
            Each::Vector(1),
            false,
        );
    }
    let scene = Scene::new(Law::Transport(1e-3), 32, &[40, 70], random);
    check(device, scene, Each::Point, true);
}

#[test]
fn only_a_large_job_of_spread_points_takes_them() {
    let (sender, launches) = std::sync::mpsc::channel();
    let device = Emulator::new(0).reporting_launches(sender).into_device();
    let random = &mut Rng::with_seed(24);
    let takes_them = |scene: Scene<f32>| {
        // The first launch shows the choice.
        let has_launched = std::sync::atomic::AtomicBool::new(false);
        let progress = |_| match has_launched.swap(true, std::sync::atomic::Ordering::Relaxed) {
            true => std::ops::ControlFlow::Break(()),
            false => std::ops::ControlFlow::Continue(()),
        };
        let job = scene.pairs(&device, true).progress(progress);
        drop(job.times(&Law::Transport(1.0).formula(16), &scene.set(1).attributes));
        Vec::from_iter(launches.try_iter())
            .iter()
            .any(|it| it.entry == "split")
    };
    let large = Scene::new(Law::Transport(1.0), 16, &[4096], random);
    let mut clumps = large.clone();
    for (cell, value) in clumps.sets[0].points.iter_mut().enumerate() {
        *value += (cell / 16 % 3) as f32 * 1e3;
    }
    assert!(takes_them(large));
    assert!(!takes_them(clumps));
    assert!(!takes_them(Scene::new(
        Law::Transport(1.0),
        16,
        &[100],
        random
    )));
}

gpu_test! {
    fn a_large_job_on_the_gpu_agrees_with_f64() {
        let (device, random) = (devices::gpu(), &mut Rng::with_seed(25));
        for (width, counts) in [(64, [9001, 7003]), (100, [300, 70_001]), (784, [5003, 4099])] {
            let single = Scene::<f32>::new(Law::Distance, width, &counts, random);
            let mut double = Scene::<f64>::new(Law::Distance, width, &counts, random);
            for (to, from) in double.sets.iter_mut().zip(&single.sets) {
                to.points = from.points.iter().map(|&it| it.into()).collect();
            }
            let (vectors, term) = (values::<f32>(counts[1], 0.0..1.0, random), Gaussian::new((width as f64).sqrt() / 4.0));
            let wide = Vec::from_iter(vectors.iter().map(|&it| f64::from(it)));
            let products = || single.pairs(&device, true).times(term, &vectors).unwrap().into_vec().unwrap();
            let expected = double.pairs(&device, true).times(term, &wide).unwrap().into_vec().unwrap();
            assert_eq!(products(), products());
            for (found, expected) in products().into_iter().zip(expected) {
                equipment::assert_within(found.into(), expected, TOLERANCE * expected, width);
            }
            let found = single.pairs(&device, false).gradient(term).unwrap().derivatives.into_vec().unwrap();
            let expected = double.pairs(&device, false).gradient(term).unwrap().derivatives.into_vec().unwrap();
            let largest = expected.iter().fold(0.0, |most: f64, it| most.max(it.abs()));
            for (found, expected) in found.into_iter().zip(expected) {
                equipment::assert_within(found.into(), expected, TOLERANCE * largest, width);
            }
        }
    }
}
