//! The log-sum-exp of pairs, of a product and of columns.

use equipment::{Precision, assert_within, on_every_device};
use fastrand::Rng;
use tuplewise::reductions::{ArgMax, Count, LogSumExp, Mean, Sum};
use tuplewise::{Device, Formula, Table};

use super::dense::{Dense, Each};
use super::law::Law;
use super::scene::{Scene, values};

on_every_device!(
    random_jobs<T>,
    exponents_beyond_any_type<T>,
    of_lists<T>,
    every_form_of_a_last_step,
    of_integers_and_by_key,
    weights_multiply_the_exponentials,
);

const INFINITY: f64 = f64::INFINITY;

fn random_jobs<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(31);
    for _ in 0..30 {
        let (device, scene) = (
            device.clone().always_saving_pairs(random.bool()),
            Scene::<T>::random(random),
        );
        let total = if scene.is_a_batch() {
            Each::System
        } else {
            Each::Total
        };
        let each = if random.bool() { total } else { Each::Point };
        Dense::new(&scene, each, true, random).check(&device, false);
    }
}

fn exponents_beyond_any_type<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(32);
    for blur in [1e-5, -1e-4] {
        let scene = Scene::<T>::new(Law::Transport(blur), 3, &[40, 700], random);
        let weighted = scene.clone().weighted(1e-30..1e-25, random);
        for (scene, each) in [
            (&scene, Each::Total),
            (&scene, Each::Vector(2)),
            (&weighted, Each::Point),
        ] {
            Dense::new(scene, each, true, random).check(device, each == Each::Point);
        }
    }
}

fn reference(values: &[f64]) -> f64 {
    let greatest = values.iter().fold(-INFINITY, |most, &it| most.max(it));
    let shift = if greatest.is_finite() { greatest } else { 0.0 };
    shift + equipment::sum(values.iter().map(|it| (it - shift).exp())).ln()
}

/// The same values as a column, as a product's, and as one point's terms.
fn of_lists<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(33);
    let ramp = |step: f64| Vec::from_iter((0..3001).map(|k| f64::from(k) * step));
    let mut lists = vec![
        vec![],
        vec![-3.5],
        ramp(7.0),
        ramp(-7.0),
        ramp(1e-3),
        vec![0.0; 5000],
    ];
    lists.extend([1.0, 1e3, 3e8, 1e30].map(|size| values(1234, -size..size, random)));
    for special in [-INFINITY, INFINITY, f64::NAN, T::GREATEST, -T::GREATEST] {
        let mut among = values(777, -5.0..5.0, random);
        (among[0], among[500]) = (special, special);
        lists.extend([vec![special; 70], among]);
    }
    let of_j = Formula::new("c1_j").unwrap();
    for (number, list) in lists.iter().enumerate() {
        let list = Vec::from_iter(list.iter().map(|&it| T::nearest(it)));
        let (zero, zeros) = ([T::nearest(0.0)], vec![T::nearest(0.0); list.len()]);
        let job = || {
            device
                .pairs_between(&zero, &zeros)
                .attributes(&zero)
                .other_attributes(&list)
        };
        let product = device
            .product([&list])
            .map(&Formula::new("c0").unwrap())
            .reduce((Count, LogSumExp))
            .unwrap();
        let found = [
            device.columns(&list).reduce(LogSumExp).unwrap()[0],
            device.columns(&list).reduce((Mean, LogSumExp)).unwrap().1[0],
            product.1,
            job().reduce(&of_j, LogSumExp).unwrap(),
            job()
                .per_point()
                .reduce(&of_j, (ArgMax, LogSumExp))
                .unwrap()[0]
                .1,
        ];
        let expected = reference(&Vec::from_iter(list.iter().map(|&it| it.into())));
        for (job, found) in found.into_iter().enumerate() {
            assert_within(
                found,
                expected,
                T::TOLERANCE * (1.0 + expected.abs() / 100.0),
                (number, job),
            );
        }
    }
}

/// A GPU fuses that with a product before it.
fn every_form_of_a_last_step(device: &Device) {
    for (text, expected) in [
        ("c0_j + 3*r2", 32.0),
        ("3*r2 + c0_j", 32.0),
        ("c0_j - r2*3", -22.0),
        ("r2*3 - c0_j", 22.0),
        ("c0_j - r2/4", 2.75),
        ("r2/c0_i - c0_j", -0.5),
        ("r2*c0_i - r2*c0_i", 0.0),
        ("r2*c0_i + r2*c0_i", 36.0),
    ] {
        let job = device.pairs_between(&[2.0_f32], &[5.0]);
        let found = job.reduce(&Formula::new(text).unwrap(), LogSumExp).unwrap();
        assert_within(found, expected, 1e-5, text);
    }
}

fn of_integers_and_by_key(device: &Device) {
    let random = &mut Rng::with_seed(34);
    let cells = Vec::from_iter((0..3 * 2003).map(|_| random.i16(-900..900)));
    let (table, keys) = (
        Table::from_rows(&cells, 3).unwrap(),
        Vec::from_iter((0..2003_u16).map(|row| row.min(1500) % 4)),
    );
    let of = |column: usize, key: Option<u16>| {
        let rows = (0..2003).filter(|&row| key.is_none_or(|it| it == keys[row]));
        reference(&Vec::from_iter(
            rows.map(|row| f64::from(cells[3 * row + column])),
        ))
    };
    for (column, found) in device
        .columns(&table)
        .reduce(LogSumExp)
        .unwrap()
        .into_iter()
        .enumerate()
    {
        assert_within(found, of(column, None), 1e-12, column);
    }
    let groups = device
        .columns(&table)
        .by(&keys)
        .reduce((Sum, LogSumExp))
        .unwrap();
    assert_eq!(groups.values.1.concat().len(), 12);
    for (column, of_groups) in groups.values.1.into_iter().enumerate() {
        for (key, found) in (0..).zip(of_groups) {
            assert_within(found, of(column, Some(key)), 1e-12, (key, column));
        }
    }
}

fn weights_multiply_the_exponentials(device: &Device) {
    let (of_j, terms) = (Formula::new("c1_j").unwrap(), [1000.0, 1000.0, INFINITY]);
    for (weights, sum) in [
        ([3.0, 0.5, 0.0], 7.0),
        ([3.0, -0.5, 0.0], 5.0),
        ([0.0; 3], 0.0),
        ([3.0, INFINITY, 0.0], INFINITY),
        ([3.0, -INFINITY, 0.0], -INFINITY),
        ([-1.0, 0.0, 0.0], -2.0_f64),
    ] {
        let job = device
            .pairs_between(&[0.0], &[0.0; 3])
            .attributes(&[0.0])
            .other_attributes(&terms);
        let found = job
            .weights(&[2.0])
            .other_weights(&weights)
            .reduce(&of_j, LogSumExp);
        assert_within(found.unwrap(), 1000.0 + sum.ln(), 1e-12, weights);
    }
}
