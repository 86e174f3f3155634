//! Derivatives by every input.

use std::f64::consts::LN_2;

use equipment::{Precision, assert_within, on_every_device};
use fastrand::Rng;
use tuplewise::reductions::LogSumExp;
use tuplewise::terms::Gaussian;
use tuplewise::{By, Device, Formula, Table};

use super::dense::{Dense, Each, widened};
use super::law::Law;
use super::scene::{Scene, values};

on_every_device!(
    random_jobs<T>,
    a_total_sees_each_pair_in_order<T>,
    many_columns_and_axes<T>,
    the_parameters_of_lennard_jones<T>,
    more_parameters_than_a_pass_has,
    a_pair_without_a_share_adds_nothing,
    padding_may_be_infinite_or_nan<T>,
    each_derivative_is_the_same_alone,
);

fn random_jobs<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(11);
    for _ in 0..40 {
        let (device, scene) = (
            device.clone().always_saving_pairs(random.bool()),
            Scene::<T>::random(random),
        );
        let total = if scene.is_a_batch() {
            Each::System
        } else {
            Each::Total
        };
        let each = *random
            .choice(&[total, Each::Point, Each::Vector(1), Each::Vector(3)])
            .unwrap();
        Dense::new(&scene, each, random.bool(), random).check(&device, true);
    }
}

fn a_total_sees_each_pair_in_order<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(12);
    for (law, width) in [
        (Law::Lopsided(0.75), 3),
        (Law::Skewed, 2),
        (Law::Skewed, 11),
    ] {
        let mut scene = Scene::<T>::new(law, width, &[150], random).weighted(0.5..2.0, random);
        for (cutoff, is_exponential) in [(None, true), (Some(1.0), false)] {
            scene.cutoff = cutoff;
            let device = device.clone().always_saving_pairs(true);
            Dense::new(&scene, Each::Total, is_exponential, random).check(&device, true);
        }
    }
}

fn many_columns_and_axes<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(13);
    for (width, columns, counts) in [(3, 37, [35, 18]), (131, 2, [35, 18]), (9, 1, [3, 1100])] {
        let scene = Scene::<T>::new(Law::Transport(8.0), width, &counts, random);
        for is_exponential in [false, true] {
            Dense::new(&scene, Each::Vector(columns), is_exponential, random).check(device, true);
        }
    }
}

fn the_parameters_of_lennard_jones<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(14);
    let scene = Scene::<T>::new(Law::LennardJones(300.0), 3, &[30], random).moved(|it| 2e3 * it);
    Dense::new(&scene, Each::Point, false, random).check(device, true);
    let term = tuplewise::terms::LennardJones::new(300.0, 0.75);
    let sum = scene.pairs(device, false).gradient(term).unwrap().sum;
    let pass = scene.pairs(device, false).backward();
    let found = pass.derivatives(term, &[By::Parameter("epsilon")]).unwrap();
    assert_within(
        found[0][(0, 0)].into(),
        sum / 0.75,
        20.0 * T::TOLERANCE * sum.abs(),
        "epsilon",
    );
}

/// The three pairs have r = 1, 2 and 3.
fn more_parameters_than_a_pass_has(device: &Device) {
    let names = ["a", "b", "c", "d", "f", "g"];
    let formula = Formula::new("a + b*r + c*r2 + d*r^3 + f*f*r^4 + sin(g)*r^5").unwrap();
    let formula = names
        .iter()
        .fold(formula, |formula, name| formula.set(name, 2.0));
    let pass = device.pairs(&[0.0, 1.0, 3.0]).backward();
    let found = pass
        .derivatives(&formula, &names.map(By::Parameter))
        .unwrap();
    let expected = [3.0, 6.0, 14.0, 36.0, 4.0 * 98.0, 276.0 * 2_f64.cos()];
    for (found, expected) in found.into_iter().zip(expected) {
        assert_within(found[(0, 0)], expected, 1e-11, "a parameter");
    }
}

/// The first column's term is infinite under a weight of zero, or else minus infinity. Only the second counts.
fn a_pair_without_a_share_adds_nothing(device: &Device) {
    for (text, weight, [value, by_x, by_s]) in [
        ("s/r", 0.0, [1.5, 0.75, 0.5]),
        ("s*log(r)", 1.0, [3.0 * LN_2, -1.5, LN_2]),
    ] {
        let term = Formula::new(text).unwrap().set("s", 3.0);
        let (weights, found) = ([weight, 1.0], [value]);
        let job = device
            .pairs_between(&[0.0], &[0.0, 2.0])
            .other_weights(&weights);
        let pass = job.backward().log_sum_exp(&found);
        let tables = pass
            .derivatives(&term, &[By::Points, By::Others, By::Parameter("s")])
            .unwrap();
        let cells = tables.into_iter().flat_map(widened::<f64>);
        for (found, expected) in cells.zip([by_x, 0.0, -by_x, by_s]) {
            assert_within(found, expected, 1e-13, text);
        }
    }
}

/// A point has no share if its weight is zero, or if it is infinitely far. This one is not in the sample that admits a
/// job to the tensor cores.
fn padding_may_be_infinite_or_nan<T: Precision>(device: &Device) {
    let (device, random) = (
        device.clone().always_taking_tensor_cores(),
        &mut Rng::with_seed(16),
    );
    let (term, padded) = (Formula::new("-r2/s").unwrap().set("s", 4.0), 76);
    for width in [3, 19, 67] {
        let [x, y] = [40, 150].map(|rows| values::<T>(rows * width, 0.0..1.0, random));
        let by = |coordinate: f64, weight: f64| {
            let (mut y, mut weights) = (y.clone(), vec![T::nearest(1.0); 150]);
            (y[padded * width + 1], weights[padded]) = (T::nearest(coordinate), T::nearest(weight));
            let [x, y] = [&x, &y].map(|cells| Table::from_rows(cells, width).unwrap());
            let job = || {
                device
                    .pairs_between(x.clone(), y.clone())
                    .other_weights(&weights)
            };
            let (found, upstream) = (
                job().per_point().reduce(&term, LogSumExp).unwrap(),
                [T::nearest(1.0); 40],
            );
            let pass = job().backward().per_point(&upstream).log_sum_exp(&found);
            let tables = pass.derivatives(&term, &[By::Points, By::Others, By::Parameter("s")]);
            Vec::from_iter(tables.unwrap().into_iter().flat_map(widened))
        };
        let expected = by(0.5, 0.0);
        for padding @ (coordinate, weight) in
            [(f64::NAN, 0.0), (f64::INFINITY, 0.0), (f64::INFINITY, 1.0)]
        {
            for (found, &expected) in by(coordinate, weight).into_iter().zip(&expected) {
                assert_within(
                    found,
                    expected,
                    10.0 * T::TOLERANCE * (1.0 + expected.abs()),
                    (width, padding),
                );
            }
        }
    }
}

fn each_derivative_is_the_same_alone(device: &Device) {
    let random = &mut Rng::with_seed(15);
    let scene =
        Scene::<f64>::new(Law::Gaussian(0.5), 2, &[20, 30], random).weighted(-1.0..1.0, random);
    let (vectors, upstream) = (&scene.sets[1].attributes, &scene.sets[0].attributes);
    let all = [
        By::Parameter("sigma"),
        By::Vectors,
        By::Others,
        By::OtherWeights,
        By::Weights,
        By::Points,
    ];
    let by = |by: &[By]| {
        let pass = scene
            .pairs(device, true)
            .backward()
            .times(vectors, upstream);
        pass.derivatives_resident(Gaussian::new(0.5), by).unwrap()
    };
    for (one, table) in all.into_iter().zip(by(&all)) {
        for (alone, together) in widened(by(&[one]).remove(0))
            .into_iter()
            .zip(widened(table))
        {
            assert_within(alone, together, 1e-12, one);
        }
    }
    assert!(by(&[]).is_empty());
}
