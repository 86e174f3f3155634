//! Reductions over all pairs, for each point and for each system.

use std::fmt::Debug;

use equipment::{Precision, assert_within, on_every_device, sum};
use probe::pairs::{Placed, TwoLeast};
use tuplewise::reductions::{ArgMin, Count, Mean, Min, Sum, Var};
use tuplewise::terms::Gaussian;
use tuplewise::{Device, Metric, PairFunction, Pairs};

use super::both_ways;
use super::input::Input;
use super::law::{Estimate, Gauge, Law};
use super::samples::Samples;
use super::scene::Scene;
use crate::own::equipped;

on_every_device!(
    awkward_cells<T>,
    batches<T>,
    lines_and_planes<T>,
    no_cutoff_takes_the_nearest_image<T>,
    weights<T>,
    metrics_as_terms<T>,
    a_formula_that_tells_i_from_j<T>,
    sums_alone<T>,
    terms_that_underflow<T>,
    an_own_reduction<T>,
    a_resident_argmin_numbers_the_pair,
);

const BELL: Law = Law::Gaussian(1.5);

type Pair = (usize, usize);
/// The count, sum, mean, variance, minimum, and its pair.
type Summary = (
    u64,
    f64,
    Option<f64>,
    Option<f64>,
    Option<f64>,
    Option<Pair>,
);

/// The values that go into one result.
#[derive(Clone, Default)]
struct Group {
    pairs: Vec<Pair>,
    values: Vec<Estimate>,
}

impl Group {
    /// Those of the total, of each point, and of each system.
    fn all(scene: &Scene, law: Law, cutoff: Option<f64>) -> [Vec<Self>; 3] {
        let gauge = Gauge::new(scene, law);
        let counts = [1, scene.count(0), scene.systems.len()];
        let mut groups = counts.map(|count| vec![Self::default(); count]);
        for link in scene.links(cutoff) {
            let value = gauge.value(&link).times(link.weight);
            let places = [
                (0, link.is_in_half),
                (link.i, true),
                (link.system, link.is_in_half),
            ];
            for (groups, (place, _)) in groups.iter_mut().zip(places).filter(|it| it.1.1) {
                groups[place].pairs.push((link.i, link.j));
                groups[place].values.push(value);
            }
        }
        groups
    }

    fn check(&self, (count, total, mean, variance, min, argmin): Summary, what: &dyn Debug) {
        let (size, expected) = (self.values.len() as f64, Estimate::total(&self.values));
        assert_eq!(count, self.values.len() as u64, "{what:?}");
        expected.check(total, (what, "sum"));
        let given = [
            mean.is_some(),
            min.is_some(),
            argmin.is_some(),
            variance.is_some(),
        ];
        assert_eq!(
            given,
            [count > 0, count > 0, count > 0, count > 1],
            "{what:?}"
        );
        if let (Some(mean), Some(min), Some(argmin)) = (mean, min, argmin) {
            expected.times(1.0 / size).check(mean, (what, "mean"));
            self.check_ranked(0, min, argmin, what);
        }
        if let Some(variance) = variance {
            let spread = |of: &dyn Fn(&Estimate) -> f64| {
                (sum(self.values.iter().map(|it| of(it).powi(2))) / (size - 1.0)).sqrt()
            };
            let deviation = spread(&|it| it.value - expected.value / size);
            let allowed = 10.0 * spread(&|it| it.error);
            assert_within(variance.sqrt(), deviation, allowed, (what, "deviation"));
        }
    }

    /// Panics unless the pair has this value, and so many values are below it, as far as rounding can tell.
    fn check_ranked(&self, rank: usize, value: f64, pair: Pair, what: &dyn Debug) {
        let mut all = self.pairs.iter().zip(&self.values);
        let has_it = all.any(|(&at, it)| at == pair && (it.value - value).abs() <= it.error);
        assert!(has_it, "{what:?}: {pair:?} has no value of {value}");
        let below = self.values.iter().filter(|it| it.value + it.error < value);
        let up_to = self.values.iter().filter(|it| it.value - it.error <= value);
        assert!(
            (below.count()..up_to.count()).contains(&rank),
            "{what:?}: {value} at {rank}"
        );
    }
}

/// Runs a job in one of the scopes that [`Group::all`] numbers.
type Run<'a, T, R> = &'a dyn Fn(Pairs<T>, usize) -> tuplewise::Result<Vec<R>>;

/// Checks the total, each point's result and each system's, with pruning and without.
fn check_with<T: Precision, R>(
    (scene, law, cutoff): (&Scene, Law, Option<f64>),
    device: &Device,
    run: Run<T, R>,
    check: &dyn Fn(&Group, R, &dyn Debug),
) {
    let (input, groups) = (Input::<T>::new(scene, law), Group::all(scene, law, cutoff));
    for (way, device) in both_ways(device).iter().enumerate() {
        for (scope, groups) in groups.iter().enumerate() {
            let what = (
                scene.name,
                law,
                cutoff,
                way,
                ["total", "point", "system"][scope],
            );
            let results = run(input.pairs(device, cutoff), scope);
            let results = results.unwrap_or_else(|error| panic!("{what:?}: {error}"));
            assert_eq!(results.len(), groups.len(), "{what:?}");
            for (place, (group, result)) in groups.iter().zip(results).enumerate() {
                check(group, result, &(what, place));
            }
        }
    }
}

/// Calls a method for the total, for each point or for each system, as [`Group::all`] numbers them.
macro_rules! in_scope {
    ($pairs:ident, $scope:ident, $($call:tt)*) => {
        match $scope {
            0 => $pairs.$($call)*.map(|total| vec![total]),
            1 => $pairs.per_point().$($call)*,
            _ => $pairs.per_system().$($call)*,
        }
    };
}

fn summaries<T: Precision>(
    pairs: Pairs<T>,
    scope: usize,
    term: impl PairFunction,
) -> tuplewise::Result<Vec<Summary>> {
    let all = in_scope!(
        pairs,
        scope,
        reduce(term, (Count, Sum, Mean, Var, Min, ArgMin))
    )?;
    let all = all.into_iter();
    Ok(Vec::from_iter(all.map(|it| {
        (it.0, it.1, it.2, it.3, it.4.map(T::into), it.5)
    })))
}

fn check<T: Precision>(scene: &Scene, device: &Device, law: Law, cutoff: Option<f64>) {
    let run = |pairs: Pairs<T>, scope| match (law, law.formula(scene.width())) {
        (_, Some(formula)) => summaries(pairs, scope, &formula),
        (Law::Gaussian(sigma), _) => summaries(pairs, scope, Gaussian::new(sigma)),
        _ => summaries(pairs, scope, law.metric()),
    };
    check_with((scene, law, cutoff), device, &run, &Group::check);
}

fn check_sums<T: Precision>(scene: &Scene, device: &Device, sigma: f64, cutoff: Option<f64>) {
    check_with::<T, f64>(
        (scene, Law::Gaussian(sigma), cutoff),
        device,
        &|pairs, scope| in_scope!(pairs, scope, reduce(Gaussian::new(sigma), Sum)),
        &|group, got, what| Estimate::total(&group.values).check(got, what),
    );
}

fn check_each<T: Precision>(scenes: &[Scene], device: &Device, law: Law) {
    for scene in scenes {
        check::<T>(scene, device, law, Some(scene.cutoff()));
    }
}

fn awkward_cells<T: Precision>(device: &Device) {
    check_each::<T>(&Samples::new::<T>(1).awkward(), device, BELL);
}

fn batches<T: Precision>(device: &Device) {
    check_each::<T>(&Samples::new::<T>(2).batches(), device, BELL);
}

fn lines_and_planes<T: Precision>(device: &Device) {
    check_each::<T>(&Samples::new::<T>(3).flat()[1..3], device, BELL);
}

fn no_cutoff_takes_the_nearest_image<T: Precision>(device: &Device) {
    let samples = &mut Samples::new::<T>(4);
    for scene in [
        samples.several_cells(),
        samples.every_mix(3),
        samples.labelled(),
    ] {
        check::<T>(&scene, device, BELL, None);
    }
}

fn weights<T: Precision>(device: &Device) {
    let samples = &mut Samples::new::<T>(5);
    check_each::<T>(
        &[samples.ragged(), samples.labelled()].map(Scene::weighted),
        device,
        BELL,
    );
}

fn metrics_as_terms<T: Precision>(device: &Device) {
    let samples = &mut Samples::new::<T>(6);
    let (scene, [.., wide]) = (samples.every_mix(3), samples.wide());
    for cutoff in [None, Some(scene.cutoff())] {
        check::<T>(&scene, device, Law::Metric(Metric::CityBlock), cutoff);
    }
    check::<T>(&wide, device, Law::Metric(Metric::Cosine), None);
}

fn a_formula_that_tells_i_from_j<T: Precision>(device: &Device) {
    let samples = &mut Samples::new::<T>(7);
    let scenes = [
        samples.ragged(),
        samples.several_cells(),
        samples.labelled(),
    ];
    check_each::<T>(&scenes, device, Law::Lopsided);
    check::<T>(&scenes[0], device, Law::Lopsided, None);
}

/// They have loops of their own.
fn sums_alone<T: Precision>(device: &Device) {
    let samples = &mut Samples::new::<T>(8);
    for scene in [samples.several_cells(), samples.ragged()] {
        for cutoff in [None, Some(scene.cutoff())] {
            check_sums::<T>(&scene, device, 1.5, cutoff);
        }
    }
}

/// In `f32` most of these sums are left to the slow loop, which must find the same images.
fn terms_that_underflow<T: Precision>(device: &Device) {
    let samples = &mut Samples::new::<T>(9);
    let batch = samples.ragged();
    for scene in [batch.alone(1), batch.alone(5), batch, samples.labelled()] {
        check_sums::<T>(&scene, device, 0.0625, Some(scene.cutoff()));
    }
}

fn an_own_reduction<T: Precision>(device: &Device) {
    let (samples, least) = (&mut Samples::new::<T>(10), TwoLeast { floor: f64::MIN });
    let formula = &Law::Lopsided.formula(3).unwrap();
    for scene in [samples.ragged(), samples.labelled()] {
        check_with::<T, [Placed; 2]>(
            (&scene, Law::Lopsided, Some(scene.cutoff())),
            &equipped(device),
            &|pairs, scope| in_scope!(pairs, scope, fold(formula, least)),
            &|group, found, what| {
                for (rank, Placed { value, pair }) in found.into_iter().enumerate() {
                    assert_eq!(pair == u64::MAX, rank >= group.values.len(), "{what:?}");
                    if pair != u64::MAX {
                        let pair = ((pair >> 32) as usize, pair as u32 as usize);
                        group.check_ranked(rank, value, pair, what);
                    }
                }
            },
        );
    }
}

fn a_resident_argmin_numbers_the_pair(device: &Device) {
    let samples = &mut Samples::new::<f32>(11);
    for scene in [samples.ragged(), samples.labelled()] {
        let (input, term) = (Input::<f32>::new(&scene, BELL), Gaussian::new(1.5));
        let job = || input.pairs(device, Some(scene.reach)).per_system();
        let columns = scene.count(scene.second_set());
        let number = |pair: Option<Pair>| pair.map_or(usize::MAX, |(i, j)| i * columns + j);
        let expected = job().reduce(term, ArgMin).unwrap().into_iter().map(number);
        let found = job().reduce_resident(term, ArgMin).unwrap();
        assert_eq!(found.into_vec().unwrap(), Vec::from_iter(expected));
    }
}
