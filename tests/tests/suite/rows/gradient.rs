//! Gradients of built-in terms and of formulas.

use equipment::pairs::{Kind, Points};
use equipment::{Precision, assert_within, on_every_device, sum};
use fastrand::Rng;
use tuplewise::reductions::Sum;
use tuplewise::terms::InverseDistance;
use tuplewise::{Device, Formula, Table};

use super::derivatives::{Expected, Function, five_point};
use super::reference::{Link, tolerance};
use super::scene::{Scene, lattice};
use super::{RAGGED_COUNTS, WIDTHS};

on_every_device!(
    every_term<T>,
    ragged_sizes<T>,
    widths<T>,
    no_pairs<T>,
    formulas<T>,
    finite_differences_of_the_total,
    forces_sum_to_zero<T>,
    coincident_points_do_not_pull<T>,
    a_step_downhill_stays_on_the_device,
);

fn every_term<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(1);
    for kind in Kind::ALL {
        let mut weighted = |count| Points::<T>::random(count, 3, random).weighted(random);
        Scene::within(weighted(150)).check_gradient(device, kind);
        Scene::between(weighted(70), weighted(133)).check_gradient(device, kind);
    }
}

fn ragged_sizes<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(2);
    let mut points = |count| Points::<T>::random(count, 2, random);
    for (count, other_count) in RAGGED_COUNTS
        .into_iter()
        .zip(RAGGED_COUNTS.into_iter().rev())
    {
        // Padding would coincide with this point, and spoil it.
        let mut first = points(count);
        first.values[..2].fill(T::nearest(0.0));
        Scene::within(first.clone()).check_gradient(device, Kind::InverseDistance);
        Scene::between(first, points(other_count)).check_gradient(device, Kind::InverseDistance);
    }
}

fn widths<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(3);
    for width in WIDTHS {
        let scene = Scene::within(Points::<T>::random(135, width, random));
        scene.check_gradient(device, Kind::InverseDistance);
    }
}

fn no_pairs<T: Precision>(device: &Device) {
    let points = |count| Points::<T>::repeated(count, &[1.0, 2.0]);
    for scene in [
        Scene::within(points(0)),
        Scene::within(points(1)),
        Scene::between(points(0), points(200)),
        Scene::between(points(200), points(0)),
    ] {
        scene.check_gradient(device, Kind::InverseDistance);
    }
}

fn r2(link: &Link) -> f64 {
    link.difference.iter().map(|d| d * d).sum()
}

fn dot(link: &Link) -> f64 {
    (0..3).map(|axis| link.u[axis] * link.v[axis]).sum()
}

/// Of the columns x, y, z, a and b. Most change when `i` and `j` change places.
const FORMULAS: [(&str, Function); 5] = [
    ("a_i * a_j * exp(-k * r) / r", |link| {
        let r = r2(link).sqrt();
        link.u[3] * link.v[3] * (-1.5 * r).exp() / r
    }),
    ("a_i * r2 + b_j * r / 3", |link| {
        link.u[3] * r2(link) + link.v[4] * r2(link).sqrt() / 3.0
    }),
    ("tanh(dot) * r + dot^2", |link| {
        dot(link).tanh() * r2(link).sqrt() + dot(link).powi(2)
    }),
    ("sin(x_i * y_j) + z_j^2 * r2 - x_j", |link| {
        (link.u[0] * link.v[1]).sin() + link.v[2].powi(2) * r2(link) - link.v[0]
    }),
    ("(i - 2 * j) / 100 * r2 + y_i * j / 100", |link| {
        let (i, j) = (link.i as f64, link.j as f64);
        (i - 2.0 * j) / 100.0 * r2(link) + link.u[1] * j / 100.0
    }),
];

fn formulas<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(4);
    let mut points = |count| Points::<T>::random(count, 3, random).weighted(random);
    let scenes = [
        Scene::within(points(135))
            .periodic(&[1.0, 0.9, 0.8])
            .cutoff(0.4),
        Scene::between(points(33), points(70))
            .periodic(&[1.0])
            .cutoff(0.5),
        Scene::within(points(37)),
    ]
    .map(|scene| scene.with_attributes(random));
    for (text, function) in FORMULAS {
        println!("{text}");
        let formula = Formula::new(text).unwrap().set("k", 1.5);
        let formula = formula.columns(["x", "y", "z", "a", "b"]);
        for scene in &scenes {
            let expected = Expected::by_differences(scene, function);
            expected.check(scene, device, |pairs| pairs.gradient(&formula));
        }
    }
}

fn finite_differences_of_the_total(device: &Device) {
    let random = &mut Rng::with_seed(5);
    let mut points = lattice::<f64>([2, 2, 3], random).weighted(random);
    for value in &mut points.values {
        *value = 0.15 * *value + 0.03 * random.f64();
    }
    let scene = Scene::within(points);
    for kind in Kind::ALL {
        let gradient = kind.gradient(scene.pairs(device)).unwrap();
        let derivatives = gradient.derivatives.into_vec().unwrap();
        let largest = derivatives.iter().fold(0.0, |most, d| d.abs().max(most));
        for cell in [0, 7, 20, 35] {
            let total = |step: f64| {
                let mut moved = scene.clone();
                moved.job.points.values[cell] += step;
                kind.reduce(moved.pairs(device), Sum).unwrap()
            };
            let expected = five_point(total, 1e-4);
            assert_within(derivatives[cell], expected, 1e-8 * largest, (kind, cell));
        }
    }
}

fn forces_sum_to_zero<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(6);
    let open = Scene::within(Points::<T>::random(600, 3, random).weighted(random));
    for scene in [open.clone().periodic(&[1.0]).cutoff(0.3), open] {
        let gradient = Kind::InverseDistance.gradient(scene.pairs(device));
        let derivatives = gradient.unwrap().derivatives.into_vec().unwrap();
        for axis in 0..3 {
            let forces = || derivatives[axis..].iter().step_by(3).map(|&d| d.into());
            let magnitude = sum(forces().map(f64::abs));
            assert!(magnitude > 1e4);
            assert_within(sum(forces()), 0.0, tolerance::<T>() * magnitude, axis);
        }
    }
}

fn coincident_points_do_not_pull<T: Precision>(device: &Device) {
    let scene = Scene::within(Points::<T>::new(
        3,
        [[1.0, 2.0, 0.0], [1.0, 2.0, 0.0], [4.0, 6.0, 0.0]].concat(),
    ));
    for kind in [Kind::Distance, Kind::Softened(0.5), Kind::Gaussian(3.0)] {
        scene.check_gradient(device, kind);
    }
    let formula = Formula::new("r").unwrap();
    Expected::of_kind(&scene, Kind::Distance)
        .check(&scene, device, |pairs| pairs.gradient(&formula));
}

fn a_step_downhill_stays_on_the_device(device: &Device) {
    let points = Points::<f64>::random(140, 2, &mut Rng::with_seed(7));
    let resident = device.upload(points.table()).unwrap();
    let gradient = |points: &Table<f64>| {
        let pairs = device.pairs(points);
        pairs.gradient_resident(InverseDistance::new()).unwrap()
    };
    let before = gradient(&resident);
    assert_eq!(before.derivatives.backend(), resident.backend());

    let step = 1e-12;
    let moved = device.add_scaled(&resident, -step, &before.derivatives);
    let moved = moved.unwrap();
    assert_eq!(moved.backend(), resident.backend());
    let derivatives = before.derivatives.into_vec().unwrap();
    let fall = step * sum(derivatives.iter().map(|d| d * d));
    assert_within(
        before.sum - gradient(&moved).sum,
        fall,
        1e-2 * fall,
        "the fall",
    );
}
