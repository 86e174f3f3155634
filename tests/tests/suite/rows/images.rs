//! In a box, a formula's difference of coordinates is that of the image that `r` measures.

use equipment::{Precision, assert_within, on_every_device, sum};
use fastrand::Rng;
use tuplewise::reductions::{Max, Sum};
use tuplewise::{Device, Formula};

use super::both_ways;

on_every_device!(
    differences_go_to_the_nearest_image<T>,
    gradients_follow_the_image<T>
);

const SIDES: [f64; 3] = [8.0, f64::INFINITY, 4.0];

/// The wrapped points i and j, and the difference to j's nearest image.
type Truth = fn([f64; 3], [f64; 3], [f64; 3]) -> f64;

const FORMULAS: [(&str, Truth); 16] = [
    ("x_i - x_j", |_, _, d| d[0]),
    ("(z_j - z_i)^3", |_, _, d| -d[2].powi(3)),
    ("y_i - y_j", |a, b, _| a[1] - b[1]),
    ("-x_j + c0_i", |_, _, d| d[0]),
    ("2 + X_i + z_i - x_j - z_j", |_, _, d| 2.0 + d[0] + d[2]),
    ("x_i - (z_i + x_j)", |a, _, d| d[0] - a[2]),
    ("k*x_i/4 - x_j/4*k", |_, _, d| 0.75 * d[0]),
    ("abs(x_i - x_j) < 1", |_, _, d| f64::from(d[0].abs() < 1.0)),
    ("(x_i - x_j)*(z_i - z_j) + x_i", |a, _, d| {
        d[0] * d[2] + a[0]
    }),
    ("-2*x_j + x_i*2", |_, _, d| 2.0 * d[0]),
    ("x_i/2 - 0.5*x_j", |_, _, d| 0.5 * d[0]),
    ("-k*z_i + (k + 0)*x_i + k*z_j - x_j*(k + 0)", |_, _, d| {
        3.0 * (d[0] - d[2])
    }),
    ("x_i + x_j", |a, b, _| a[0] + b[0]),
    ("x_i - z_j", |a, b, _| a[0] - b[2]),
    ("2*x_i - x_j", |a, b, _| 2.0 * a[0] - b[0]),
    ("x_i*z_j - x_j*z_i", |a, b, _| a[0] * b[2] - b[0] * a[2]),
];

/// On a grid, so that all of the arithmetic is exact. No two are half a side apart, or coincide.
fn points(count: usize) -> Vec<[f64; 3]> {
    let random = &mut Rng::with_seed(1);
    let point =
        |row: usize| [(); 3].map(|()| f64::from(random.i8(-20..20)) / 2.0 + row as f64 / 128.0);
    (0..count).map(point).collect()
}

fn truth_of(truth: Truth, a: [f64; 3], b: [f64; 3]) -> f64 {
    let wrap = |point: [f64; 3]| [point[0].rem_euclid(8.0), point[1], point[2].rem_euclid(4.0)];
    let d = [0, 1, 2].map(|axis| a[axis] - b[axis]);
    let image = |d: f64, side: f64| d - side * (d / side).round();
    truth(wrap(a), wrap(b), [image(d[0], 8.0), d[1], image(d[2], 4.0)])
}

fn formula(text: &str) -> Formula {
    Formula::new(text)
        .unwrap()
        .columns(["x", "y", "z"])
        .set("k", 3.0)
}

fn differences_go_to_the_nearest_image<T: Precision>(device: &Device) {
    let points = points(40);
    let narrow = Vec::from_iter(points.iter().map(|point| point.map(T::nearest)));
    for (text, truth) in FORMULAS {
        let (formula, value) = (&formula(text), |i: usize, j: usize| {
            truth_of(truth, points[i], points[j])
        });
        let pairs = (0..40).flat_map(|i| (i + 1..40).map(move |j| (i, j)));
        let expected = Vec::from_iter(pairs.map(|(i, j)| value(i, j)));
        let matrix = device
            .distances(&narrow, formula)
            .periodic(&SIDES)
            .run()
            .unwrap();
        for (&got, &expected) in matrix.values().iter().zip(&expected) {
            assert_within(got.into(), expected, T::TOLERANCE * expected.abs(), text);
        }
        let job = || device.pairs(&narrow).periodic(&SIDES);
        let allowed = T::TOLERANCE * sum(expected.iter().map(|value| value.abs()));
        assert_within(
            job().reduce(formula, Sum).unwrap(),
            sum(expected.into_iter()),
            allowed,
            text,
        );
        for (i, max) in job()
            .per_point()
            .reduce(formula, Max)
            .unwrap()
            .into_iter()
            .enumerate()
        {
            let expected = (0..40)
                .filter(|&j| j != i)
                .map(|j| value(i, j))
                .fold(f64::MIN, f64::max);
            assert_within(
                max.unwrap().into(),
                expected,
                T::TOLERANCE * expected.abs(),
                (text, i),
            );
        }
    }
}

/// Against central differences of the sum, with steps too small to change any image or wrap any point.
fn gradients_follow_the_image<T: Precision>(device: &Device) {
    let mut points = points(30);
    points[0] = [1e-3, 0.0, 1e-3].map(T::rounded);
    let stress: Truth = |a, _, d| {
        let r2 = d[0] * d[0] + d[1] * d[1] + d[2] * d[2];
        if r2 < 3.9 {
            d[0] * d[2] * (1.0 + a[0]) / (r2 + 1.0)
        } else {
            0.0
        }
    };
    for point in &mut points {
        point[1] /= 8.0;
    }
    let narrow = Vec::from_iter(points.iter().map(|point| point.map(T::nearest)));
    let total = |points: &[[f64; 3]]| {
        sum((0..30).flat_map(|i| (i + 1..30).map(move |j| truth_of(stress, points[i], points[j]))))
    };
    for device in both_ways(device) {
        let job = device
            .pairs(&narrow)
            .periodic(&SIDES)
            .cutoff(3.9_f64.sqrt());
        let found = job
            .gradient(&formula("(x_i - x_j)*(z_i - z_j)*(1 + x_i)/(r2 + 1)"))
            .unwrap();
        assert!(found.count > 20);
        for (cell, got) in found
            .derivatives
            .into_vec()
            .unwrap()
            .into_iter()
            .enumerate()
        {
            let [ahead, behind] = [1e-6, -1e-6].map(|step| {
                let mut moved = points.clone();
                moved[cell / 3][cell % 3] += step;
                total(&moved)
            });
            assert_within(
                got.into(),
                (ahead - behind) / 2e-6,
                1e-7 + 100.0 * T::TOLERANCE,
                cell,
            );
        }
    }
}
