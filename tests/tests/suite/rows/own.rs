//! Users' terms and reductions, and formulas that tell `i` from `j`. Reordering the points for pruning
//! must not show in the indices, the attributes or which point comes first.

use equipment::pairs::Points;
use equipment::{Precision, assert_within, devices, on_every_device, sum};
use fastrand::Rng;
use probe::pairs::{Lopsided, Moments, Placed, Skewed, Three, TwoLeast};
use tuplewise::reductions::{ArgMax, ArgMin, Count, Sum};
use tuplewise::terms::Distance;
use tuplewise::{Device, Error, Formula, PairFunction};

use super::both_ways;
use super::derivatives::Expected;
use super::reference::{Link, Nested, tolerance};
use super::scene::Scene;
use crate::own::equipped;

on_every_device!(
    a_term_sees_all_of_a_pair<T>,
    several_values_and_own_reductions,
    a_formula_is_folded<T>,
    a_term_with_a_derivative<T>,
);

/// Small integers, on which the terms here are exact.
fn integers<T: Precision>(count: usize, width: usize, random: &mut Rng) -> Points<T> {
    Points::new(width, (0..count * width).map(|_| random.i8(-9..=9).into()))
}

/// [`Lopsided`] with a scale of 2, but for its fold.
fn lopsided(link: &Link) -> f64 {
    let (u, v, width) = (link.u, link.v, link.difference.len());
    let of_axis = |axis: usize| 2.0 * link.difference[axis].powi(2) + u[axis] * v[axis];
    let indices = link.i as f64 - 3.0 * link.j as f64;
    sum((0..width).map(of_axis)) + 2.0 * u[0] - v[0] + u[width] * v[width + 1] + indices
}

fn excess(link: &Link) -> f64 {
    sum((0..link.difference.len()).map(|axis| (link.u[axis] - link.v[axis]).max(0.0)))
}

fn check_exactly<T: Precision>(
    scene: &Scene<T>,
    device: &Device,
    term: impl PairFunction,
    value: fn(&Link) -> f64,
) {
    let reduce = |links: &mut dyn Iterator<Item = Link>| {
        let values: Vec<_> = links.map(|link| (value(&link), (link.i, link.j))).collect();
        let first_by = |sign: f64| {
            let values = values.iter();
            let first = values.min_by(|a, b| (sign * a.0).partial_cmp(&(sign * b.0)).unwrap());
            first.map(|placed| placed.1)
        };
        let total = sum(values.iter().map(|placed| placed.0));
        (values.len() as u64, total, first_by(1.0), first_by(-1.0))
    };
    let (nested, what) = (Nested::new(scene), scene.description());
    let total = reduce(&mut nested.pairs());
    let each = Vec::from_iter((0..nested.count()).map(|i| reduce(&mut nested.around(i))));
    for device in &both_ways(device) {
        let (pairs, reductions) = (|| scene.pairs(device), (Count, Sum, ArgMin, ArgMax));
        assert_eq!(pairs().reduce(term, reductions).unwrap(), total, "{what}");
        let got = pairs().per_point().reduce(term, reductions);
        assert_eq!(got.unwrap(), each, "{what}");
    }
}

fn a_term_sees_all_of_a_pair<T: Precision>(device: &Device) {
    let (device, random) = (&equipped(device), &mut Rng::with_seed(1));
    let mut points = |count, width| integers::<T>(count, width, random);
    for scene in [
        Scene::within(points(135, 3)),
        Scene::within(points(300, 3)).periodic(&[13.0]).cutoff(4.0),
        Scene::between(points(70, 3), points(261, 3))
            .periodic(&[11.0])
            .cutoff(5.0),
        Scene::within(points(70, 11)).periodic(&[7.0]),
    ] {
        let scene = scene.with_attributes(random);
        let whole = |link: &Link| lopsided(link) + excess(link);
        check_exactly(&scene, device, Lopsided { scale: 2.0 }, whole);

        let (a, b) = (scene.job.points.width, scene.job.points.width + 1);
        let text = format!("2*r2 + dot + 2*c0_i - c0_j + c{a}_i*c{b}_j + i - 3*j");
        check_exactly(&scene, device, &Formula::new(&text).unwrap(), lopsided);
    }
}

fn two_least<'a>(links: impl Iterator<Item = Link<'a>>, floor: f64) -> [Placed; 2] {
    two_least_of(links.map(|link| (link.r, link.i, link.j)), floor)
}

fn two_least_of(values: impl Iterator<Item = (f64, usize, usize)>, floor: f64) -> [Placed; 2] {
    let above = values
        .filter(|it| it.0 > floor)
        .map(|(value, i, j)| Placed {
            value,
            pair: (i as u64) << 32 | j as u64,
        });
    let none = Placed {
        value: f64::INFINITY,
        pair: u64::MAX,
    };
    let mut least: Vec<_> = above.chain([none; 2]).collect();
    least.sort_by(|a, b| a.value.total_cmp(&b.value));
    [least[0], least[1]]
}

fn a_formula_is_folded<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(5);
    let (points, others) = (integers::<T>(270, 2, random), integers(33, 2, random));
    let formula = &Formula::new("k*r2 + c0_i - 2*c1_j").unwrap().set("k", 3.0);
    let with_value = |link: Link<'_>| {
        let squared = sum(link.difference.iter().map(|gap| gap * gap));
        let value = 3.0 * squared + link.u[0] - 2.0 * link.v[1];
        (value, link.i, link.j)
    };
    for scene in [
        Scene::within(points.clone()),
        Scene::within(points.clone()).cutoff(3.0),
        Scene::between(points, others),
    ] {
        let (nested, least) = (Nested::new(&scene), TwoLeast { floor: -4.0 });
        let expected = |links: &mut dyn Iterator<Item = Link>| {
            two_least_of(links.map(with_value), least.floor)
        };
        for device in &both_ways(&equipped(device)) {
            let total = scene.pairs(device).fold(formula, least).unwrap();
            assert_eq!(total, expected(&mut nested.pairs()));
            let each = scene
                .pairs(device)
                .per_point()
                .fold(formula, least)
                .unwrap();
            assert!((each.into_iter()).eq((0..270).map(|i| expected(&mut nested.around(i)))));
        }
    }
}

/// In one type, as each compiles four more loops.
fn several_values_and_own_reductions(device: &Device) {
    let open = Scene::within(integers::<f32>(270, 2, &mut Rng::with_seed(2)));
    for scene in [open.clone().periodic(&[17.0]).cutoff(3.0), open] {
        let (nested, least) = (Nested::new(&scene), TwoLeast { floor: 1.0 });
        for device in &both_ways(&equipped(device)) {
            let pairs = || scene.pairs(device);
            let check = |links: Vec<Link>, [r, x, y]: [f64; 3], moments: [f64; 3]| {
                let total = |value: &dyn Fn(&Link) -> f64| sum(links.iter().map(value));
                let along = |link: &Link, axis: usize| link.v[axis] - link.u[axis];
                let length = total(&|link| link.r);
                for got in [r, moments[1]] {
                    assert_within(got, length, tolerance::<f32>() * length, "r");
                }
                assert_eq!([x, y], [0, 1].map(|axis| total(&|link| along(link, axis))));
                let products = total(&|link| along(link, 0) * along(link, 1));
                assert_eq!((moments[0], moments[2]), (links.len() as f64, products));
            };

            let sums = pairs().reduce_each(Three, Sum).unwrap();
            let moments = pairs().fold_all(Three, Moments).unwrap();
            check(nested.pairs().collect(), sums, moments);
            let nearest = pairs().fold(Distance, least).unwrap();
            assert_eq!(nearest, two_least(nested.pairs(), least.floor));

            let sums = pairs().per_point().reduce_each(Three, Sum).unwrap();
            let moments = pairs().per_point().fold_all(Three, Moments).unwrap();
            let nearest = pairs().per_point().fold(Distance, least).unwrap();
            for i in 0..nested.count() {
                check(nested.around(i).collect(), sums[i], moments[i]);
                assert_eq!(nearest[i], two_least(nested.around(i), least.floor));
            }
        }
    }
}

fn a_term_with_a_derivative<T: Precision>(device: &Device) {
    let (device, random) = (&equipped(device), &mut Rng::with_seed(3));
    let mut points = |count, width| Points::<T>::random(count, width, random).weighted(random);
    for scene in [
        Scene::within(points(70, 3)),
        Scene::between(points(33, 3), points(130, 3)),
        Scene::within(points(270, 2))
            .periodic(&[0.9, 0.7])
            .cutoff(0.2),
        Scene::within(points(35, 11)),
    ] {
        let scene = scene.with_attributes(random);
        let expected = Expected::by_differences(&scene, |link| {
            let (u, v, difference) = (link.u, link.v, &link.difference);
            let stiffness = u[difference.len()] + 0.01 * (link.i as f64 - 2.0 * link.j as f64);
            let squared = sum(difference.iter().map(|d| d * d));
            stiffness * squared + u[0] * v[0] * v[0] + 3.0 * difference[difference.len() - 1]
        });
        expected.check(&scene, device, |pairs| {
            pairs.gradient(Skewed { scale: 0.01 })
        });
    }
}

#[test]
fn a_gpu_without_the_kernels_names_the_function() {
    let (device, points) = (devices::emulator(), [[0.0_f32, 0.0], [1.0, 1.0]]);
    let pairs = || device.pairs(&points).attributes(&points);
    for (error, name) in [
        (pairs().gradient(Skewed { scale: 1.0 }).err(), "Skewed"),
        (pairs().per_point().reduce_each(Three, Sum).err(), "Three"),
    ] {
        let error = error.expect("it is refused");
        let is_named = error.to_string().contains(name);
        assert!(
            matches!(error, Error::MissingKernels { .. }) && is_named,
            "{error}"
        );
    }
}
