//! Results per point as tables that stay where they were computed, and reductions that are chosen at run time.

use equipment::pairs::Points;
use equipment::{Precision, assert_within, on_every_device, sum};
use fastrand::Rng;
use probe::pairs::{Placed, Three, TwoLeast};
use tuplewise::reductions::{Answer, ArgMax, ArgMin, Count, Max, Mean, Min, Statistic, Sum, Var};
use tuplewise::terms::{Distance, Gaussian};
use tuplewise::{Device, Element, Error, Formula, Table};

use super::both_ways;
use super::reference::{Nested, tolerance};
use super::scene::{Scene, lattice};
use crate::own::equipped;

on_every_device!(
    tables_hold_each_points_results<T>,
    mended_results_reach_the_tables<T>,
    extremes_alone_take_infinity_and_nan<T>,
    a_memory_limit_changes_no_bit,
    own_functions_give_tables,
    reductions_are_chosen_at_run_time,
);

/// The cells of a table of so many rows, which lies where an upload would.
fn cells<E: Element>(device: &Device, table: Table<E>, rows: usize) -> Vec<E> {
    assert_eq!(table.rows(), rows);
    assert_eq!(table.backend(), device.upload(&[0.0]).unwrap().backend());
    table.into_vec().unwrap()
}

/// Integer points, so that every distance is one correctly rounded root, and many tie.
fn scenes<T: Precision>() -> [Scene<T>; 6] {
    let random = &mut Rng::with_seed(3);
    let mut sites = |sides| lattice::<T>(sides, random);
    let none = Points::new(3, []);
    [
        Scene::between(sites([9, 11, 7]), sites([5, 5, 3])),
        Scene::within(sites([5, 6, 7])).periodic(&[5.0, 6.0, 7.0]),
        // Most points have no partner, and some have one.
        Scene::between(sites([9, 9, 7]), sites([3, 2, 1])).cutoff(1.2),
        Scene::within(sites([1, 1, 1])),
        Scene::between(sites([3, 1, 1]), none.clone()),
        Scene::between(none, sites([3, 1, 1])),
    ]
}

fn tables_hold_each_points_results<T: Precision>(device: &Device) {
    for scene in scenes::<T>() {
        let (nested, what) = (Nested::new(&scene), scene.description());
        let rows = nested.count();
        for device in &both_ways(device) {
            let reductions = (Count, Sum, Var, (Min, Some(ArgMin)), None::<Mean>, ArgMax);
            let job = || scene.pairs(device).per_point();
            let (counts, sums, variances, (least, nearest), none, furthest) =
                job().reduce_resident(Distance, reductions).unwrap();
            assert!(none.is_none());
            let (counts, sums) = (cells(device, counts, rows), cells(device, sums, rows));
            let (variances, least) = (cells(device, variances, rows), cells(device, least, rows));
            let nearest = cells(device, nearest.unwrap(), rows);
            let furthest = cells(device, furthest, rows);
            let on_host = job().reduce(Distance, (Sum, Var)).unwrap();
            let alone = job().reduce_resident(Distance, Sum).unwrap();
            assert_eq!(
                cells(device, alone, rows),
                job().reduce(Distance, Sum).unwrap()
            );
            let extremes = job().reduce_resident(Distance, (ArgMin, ArgMax)).unwrap();
            assert_eq!(cells(device, extremes.0, rows), nearest, "{what}");
            assert_eq!(cells(device, extremes.1, rows), furthest, "{what}");
            for i in 0..rows {
                let links = Vec::from_iter(nested.around(i).map(|link| (link.r, link.j)));
                let first_by = |sign: f64| {
                    links
                        .iter()
                        .min_by(|a, b| (sign * a.0).total_cmp(&(sign * b.0)))
                };
                let place = |sign| first_by(sign).map_or(usize::MAX, |link| link.1);
                let expected = (links.len() as u64, place(1.0), place(-1.0));
                assert_eq!((counts[i], nearest[i], furthest[i]), expected, "{what}");
                match first_by(1.0) {
                    Some(&(r, _)) => assert_eq!(least[i], T::nearest(r), "{what}"),
                    None => assert!(least[i].into().is_nan(), "{what}"),
                }
                let total = sum(links.iter().map(|link| link.0));
                assert_within(sums[i], total, tolerance::<T>() * total, &what);
                let variance = Some(variances[i]).filter(|it| !it.is_nan());
                assert_eq!((sums[i], variance), on_host[i], "{what}");
                assert_eq!(variance.is_some(), links.len() > 1, "{what}");
            }
        }
    }
}

/// Every third point is so far from the others that only the slow loop finds its Gaussians.
fn mended_results_reach_the_tables<T: Precision>(device: &Device) {
    let (gap, weight): (f64, f64) = if size_of::<T>() == 4 {
        (15.0, 2_f64.powi(40))
    } else {
        (40.0, 2_f64.powi(400))
    };
    let place = |k: usize| T::nearest(if k.is_multiple_of(3) { gap } else { 1.0 });
    let points = Vec::from_iter((0..301).map(place));
    let weights = Vec::from_iter((0..301).map(|k| T::nearest(if k == 6 { 0.0 } else { weight })));
    let (others, other_weights) = ([T::nearest(0.0)], [T::nearest(weight)]);
    let job = device.pairs_between(&points, &others).weights(&weights);
    let job = job.other_weights(&other_weights).per_point();
    let (sums, greatest) = job.reduce_resident(Gaussian::new(1.0), (Sum, Max)).unwrap();
    let (sums, greatest) = (cells(device, sums, 301), cells(device, greatest, 301));
    for k in 0..301 {
        let half = (-points[k].into().powi(2) / 4.0).exp();
        let expected = (half * weights[k].into()) * (half * weight);
        assert_within(sums[k], expected, 1e-4 * expected, "sum");
        assert_within(greatest[k].into(), expected, 1e-4 * expected, "max");
    }
}

/// They have a loop of their own for whole leaves of columns.
fn extremes_alone_take_infinity_and_nan<T: Precision>(device: &Device) {
    let (points, infinity) = ([T::nearest(0.0); 3], f64::INFINITY);
    for (count, nan_at) in [
        (16, None),
        (70, None),
        (70, Some(21)),
        (70, Some(66)),
        (70, Some(0)),
    ] {
        let value = |j| {
            if nan_at.is_some_and(|at| j == at || j == at + 2) {
                f64::NAN
            } else {
                infinity
            }
        };
        let weights = Vec::from_iter((0..count).map(|j| T::nearest(value(j))));
        let others = vec![T::nearest(1.0); count];
        let job = device
            .pairs_between(&points, &others)
            .other_weights(&weights);
        let found = job.per_point().reduce(Distance, (ArgMin, ArgMax, Min));
        let (least, greatest, value) = found.unwrap()[2];
        assert_eq!([least, greatest], [Some((2, nan_at.unwrap_or(0))); 2]);
        assert_eq!(value.unwrap().into() == infinity, nan_at.is_none());
    }
}

fn a_memory_limit_changes_no_bit(device: &Device) {
    let random = &mut Rng::with_seed(4);
    let (points, few) = (
        Points::<f32>::random(2100, 3, random),
        Points::random(9, 3, random),
    );
    for scene in [
        Scene::between(points.clone(), few),
        Scene::within(points).cutoff(0.1),
    ] {
        let run = |limit| {
            let device = &device.clone().with_memory_limit(limit);
            let (sums, nearest) =
                (scene.pairs(device).per_point()).reduce_resident(Distance, (Sum, ArgMin))?;
            Ok((sums.into_vec()?, nearest.into_vec()?))
        };
        let mut limit = 2100 * 16;
        let tight = loop {
            match run(limit) {
                Err(Error::MemoryLimit { needed, .. }) if needed > limit => limit = needed,
                result => break result.unwrap(),
            }
        };
        assert!(limit > 2100 * 16, "the results alone fill that");
        assert_eq!(tight, run(u64::MAX).unwrap());
    }
}

fn own_functions_give_tables(device: &Device) {
    let points = Points::<f32>::random(210, 2, &mut Rng::with_seed(5));
    let (device, scene) = (&equipped(device), Scene::within(points));
    let job = || scene.pairs(device).per_point();
    let (sums, nearest) = job().reduce_each_resident(Three, (Sum, ArgMin)).unwrap();
    assert_eq!((sums.width(), nearest.width()), (3, 3));
    let found = cells(device, sums, 210)
        .into_iter()
        .zip(cells(device, nearest, 210));
    let on_host = job()
        .reduce_each(Three, (Sum, ArgMin))
        .unwrap()
        .into_iter()
        .flatten();
    assert!(found.eq(on_host.map(|(sum, pair)| (sum, pair.unwrap().1))));

    let least = TwoLeast { floor: 0.1 };
    let words = cells(
        device,
        job().fold_resident::<u64, _>(Distance, least).unwrap(),
        210,
    );
    let states: &[[Placed; 2]] = bytemuck::cast_slice(&words);
    assert_eq!(states, job().fold(Distance, least).unwrap());
    let formula = &Formula::new("r").unwrap();
    let of_formula = job().fold_resident::<u64, _>(formula, least).unwrap();
    assert_eq!(cells(device, of_formula, 210), words);
}

fn reductions_are_chosen_at_run_time(device: &Device) {
    let job = || device.pairs(&[0.0_f32, 1.0, 3.0, 7.0]);
    let chosen = Vec::from_iter(
        ["argmax", "VAR", "count", "min", "sum"].map(|name| name.parse::<Statistic>().unwrap()),
    );
    let (variance, total) = job().reduce(Distance, (Var, Sum)).unwrap();
    let expected = [
        Answer::Place(Some((0, 3))),
        Answer::Real(variance),
        Answer::Count(6),
        Answer::Value(Some(1.0)),
        Answer::Sum(total),
    ];
    assert_eq!(job().reduce(Distance, chosen).unwrap(), expected);
    let [Answer::Place(nearest)] = job()
        .per_point()
        .reduce_resident(Distance, [Statistic::ArgMin])
        .unwrap()
    else {
        panic!("argmin gives a place");
    };
    assert_eq!(cells(device, nearest, 4), [1, 0, 1, 2]);
    for &statistic in Statistic::ALL {
        assert_eq!(
            statistic.to_string().parse::<Statistic>().unwrap(),
            statistic
        );
    }
    let refusal = "median".parse::<Statistic>().unwrap_err().to_string();
    assert!(
        refusal.contains("\"median\"") && refusal.contains("argmax"),
        "{refusal}"
    );
}
