//! Built-in terms are right in any units, and with any mixture of magnitudes.

use std::ops::ControlFlow;

use equipment::emulator::Emulator;
use equipment::pairs::unbounded::{Big, Link, links};
use equipment::pairs::{Job, Kind, Points, Results};
use equipment::ranks::on_ranks;
use equipment::{Precision, assert_within, on_every_device};
use fastrand::Rng;
use tuplewise::reductions::{Max, Mean, Min, Std, Sum};
use tuplewise::terms::{Distance, Gaussian, InverseDistance, SquaredDistance};
use tuplewise::{Device, Error, Pairs, Progress};

use super::both_ways;

on_every_device!(
    any_units<T>,
    mixed_magnitudes<T>,
    the_ends_of_the_range<T>,
    a_nan_spoils_only_its_own_point<T>,
    the_tails_of_a_gaussian<T>,
    a_second_pass_is_part_of_the_one_job,
    a_mean_lies_between_the_extremes<T>,
);

struct Case<T> {
    job: Job<T>,
    kind: Kind,
    side: Option<f64>,
    cutoff: Option<f64>,
}

impl<T: Precision> Case<T> {
    fn open(job: Job<T>, kind: Kind) -> Self {
        Self {
            job,
            kind,
            side: None,
            cutoff: None,
        }
    }

    fn on<'a>(&'a self, device: &'a Device) -> Pairs<'a, T> {
        let job = (self.side.iter()).fold(self.job.on(device), |job, &side| job.periodic(&[side]));
        self.cutoff.into_iter().fold(job, Pairs::cutoff)
    }

    /// Panics unless the total, each point's results and the gradient are all right.
    #[track_caller]
    fn check(&self, device: &Device, label: impl std::fmt::Debug) {
        let (kind, what) = (
            self.kind,
            &format!("{label:?}, {:?}, {} bytes", self.kind, size_of::<T>()),
        );
        let links = links(&self.job, kind, self.side, self.cutoff);
        let once = links
            .iter()
            .filter(|link| self.job.others.is_some() || link.pair.0 < link.pair.1);
        let once = Vec::from_iter(once);
        check_results::<T>(&kind.results(self.on(device)), &once, what);

        let gradient = kind.gradient(self.on(device)).unwrap();
        let [sum, scale] = sums(&once, |link| [link.value, link.scales[0]]);
        assert_near::<f64>(
            gradient.sum,
            sum,
            scale * tolerance::<T>(),
            ("gradient's sum", what),
        );
        for (row, results) in kind.results_per_point(self.on(device)).iter().enumerate() {
            let own = Vec::from_iter(links.iter().filter(|link| link.pair.0 == row));
            check_results::<T>(results, &own, &format!("row {row} of {what}"));
            for (axis, got) in gradient
                .derivatives
                .row(row)
                .unwrap()
                .into_iter()
                .enumerate()
            {
                let [expected, scale] = sums(&own, |link| [link.derivatives[axis], link.scales[1]]);
                assert_near::<T>(
                    got.into(),
                    expected,
                    scale * tolerance::<T>(),
                    (row, axis, what),
                );
            }
        }
    }
}

fn tolerance<T: Precision>() -> f64 {
    3.0 * T::TOLERANCE
}

fn sums(links: &[&Link], parts: impl Fn(&Link) -> [Big; 2]) -> [Big; 2] {
    [0, 1].map(|part| Big::sum(links.iter().map(|link| parts(link)[part])))
}

/// For a result of the type `R`, which is infinite if that cannot hold it.
#[track_caller]
fn assert_near<R: Precision>(got: f64, expected: Big, allowed: Big, what: impl std::fmt::Debug) {
    let negligible = if size_of::<R>() == 4 { 1e-35 } else { 1e-285 };
    let [low, high] = [
        expected - allowed - negligible,
        expected + allowed + negligible,
    ];
    assert!(
        (R::rounded(low.value())..=R::rounded(high.value())).contains(&got),
        "{what:?}: got {got:e}, expected {:e} ({expected:?})",
        expected.value()
    );
}

#[track_caller]
fn check_results<T: Precision>(results: &Results, links: &[&Link], what: &str) {
    assert_eq!(results.count, links.len() as u64, "{what}");
    let (count, [sum, scale]) = (
        links.len() as f64,
        sums(links, |link| [link.value, link.scales[0]]),
    );
    let allowed = scale * tolerance::<T>();
    assert_near::<f64>(results.sum, sum, allowed, ("sum", what));
    if links.is_empty() {
        return;
    }
    assert_near::<f64>(
        results.mean.unwrap(),
        sum / count,
        allowed / count,
        ("mean", what),
    );
    if links.len() > 1 {
        let square = |value: Big| value * value / (count - 1.0);
        let [variance, scale] = sums(links, |link| {
            [link.value - sum / count, link.scales[0]].map(square)
        });
        let (std, allowed) = (variance.sqrt(), scale.sqrt() * tolerance::<T>());
        assert_near::<f64>(results.std.unwrap(), std, allowed, ("std", what));
        assert_near::<f64>(
            results.var.unwrap(),
            variance,
            allowed * (std * 2.0 + allowed),
            ("var", what),
        );
    }
    for (sign, value, pair) in [
        (1.0, results.min, results.argmin),
        (-1.0, results.max, results.argmax),
    ] {
        let chosen = links
            .iter()
            .find(|link| Some(link.pair) == pair)
            .expect(what);
        let allowed = |link: &Link| link.scales[0] * tolerance::<T>();
        assert_near::<T>(value.unwrap(), chosen.value, allowed(chosen), (sign, what));
        for link in links {
            let worst = T::rounded((link.value * sign + allowed(link)).value());
            let negligible = if size_of::<T>() == 4 { 1e-35 } else { 1e-285 };
            assert!(
                sign * value.unwrap() <= worst + negligible,
                "{what}: {:?} beats {pair:?}",
                link.pair
            );
        }
    }
}

/// 2 to a random power, up to this share of the type's range.
fn magnitude<T: Precision>(share: f64, random: &mut Rng) -> f64 {
    (share * T::LEAST.log2() * (2.0 * random.f64() - 1.0))
        .round()
        .exp2()
}

fn with_parameters(kind: Kind, length: f64, energy: f64) -> Kind {
    match kind {
        Kind::Softened(softening) => Kind::Softened(softening * length),
        Kind::Gaussian(sigma) => Kind::Gaussian(sigma * length),
        Kind::LennardJones(sigma, epsilon) => Kind::LennardJones(sigma * length, epsilon * energy),
        kind => kind,
    }
}

/// Coordinates on a grid of 1/4096 of the unit, so that no cutoff or image is decided by rounding.
fn in_units<T: Precision>(count: usize, [length, weight]: [f64; 2], random: &mut Rng) -> Points<T> {
    let mut points = Points::new(
        3,
        (0..3 * count).map(|_| length * f64::from(random.u16(..4096)) / 4096.0),
    );
    points.weights = Some(
        (0..count)
            .map(|_| T::nearest(weight * (3.0 * random.f64() - 1.0)))
            .collect(),
    );
    points
}

fn any_units<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(1);
    for (number, kind) in Kind::ALL.into_iter().cycle().take(36).enumerate() {
        let [length, energy, weight, other_weight] = [(); 4].map(|()| magnitude::<T>(0.85, random));
        let points = in_units::<T>(21, [length, weight], random);
        let job = match number / 6 % 2 {
            0 => Job::within(points),
            _ => Job::between(points, in_units(18, [length, other_weight], random)),
        };
        let is_limited = number / 12 == 1;
        let case = Case {
            side: is_limited.then_some(length * 8193.0 / 8192.0),
            cutoff: is_limited.then_some(T::rounded(length * 0.43)),
            ..Case::open(job, with_parameters(kind, length, energy))
        };
        case.check(&both_ways(device)[number % 5 % 2], number);
    }
}

fn mixed_magnitudes<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(2);
    for (number, kind) in Kind::ALL.into_iter().cycle().take(48).enumerate() {
        let (width, share) = (
            [1, 3, 2, 11][number / 6 % 4],
            [0.2, 0.5, 0.99][random.usize(..3)],
        );
        let mut set = |count: usize| {
            let scales = Vec::from_iter((0..count).map(|_| magnitude::<T>(share, random)));
            let cells = (0..count * width).map(|cell| scales[cell / width] * (random.f64() - 0.5));
            let mut points = Points::<T>::new(width, cells);
            let weight = |_| T::nearest(magnitude::<T>(share, random) * (random.f64() - 0.3));
            points.weights = (number % 5 > 1).then(|| (0..count).map(weight).collect());
            points
        };
        let job = if number < 24 {
            Job::within(set(19))
        } else {
            Job::between(set(7), set(2))
        };
        let [length, energy] = [(); 2].map(|()| magnitude::<T>(share, random));
        let kind = with_parameters(kind, length, energy);
        Case::open(job, kind).check(device, number);
    }
}

fn the_ends_of_the_range<T: Precision>(device: &Device) {
    let (least, greatest) = (T::LEAST * T::EPSILON, T::GREATEST);
    for kind in Kind::ALL {
        for places in [
            vec![0.0, least, 3.0 * least],
            vec![-greatest, greatest, 0.5 * greatest],
            vec![-greatest, 0.0, 5.0 * least, 1.0, greatest],
        ] {
            let mut points = Points::<T>::new(1, places.clone());
            Case::open(Job::within(points.clone()), kind).check(device, &places);
            let weights = [least, greatest, 0.0, -greatest, 1.0].map(T::nearest);
            points.weights = Some(weights[..places.len()].into());
            Case::open(Job::within(points), kind).check(device, ("weighted", &places));
        }
    }
}

fn a_nan_spoils_only_its_own_point<T: Precision>(device: &Device) {
    let near = T::LEAST.powf(0.4);
    let (points, origin) = ([f64::NAN, near, 1.0].map(T::nearest), [T::nearest(0.0)]);
    let found = device
        .pairs_between(&points, &origin)
        .gradient(InverseDistance::new());
    let derivatives = found.unwrap().derivatives.into_vec().unwrap();
    for (got, expected) in derivatives
        .into_iter()
        .zip([f64::NAN, -near.powi(-2), -1.0])
    {
        assert_within(
            got.into(),
            expected,
            tolerance::<T>() * expected.abs(),
            "force",
        );
    }
}

/// Only the far points are in doubt, and they are on both sides of a packet's edge.
fn the_tails_of_a_gaussian<T: Precision>(device: &Device) {
    let mut points = Points::<T>::random(140, 2, &mut Rng::with_seed(3));
    for (row, far) in [(0, 20.0), (127, -30.0), (128, 60.0), (139, 90.0)] {
        points.values[2 * row] = T::nearest(far);
    }
    points.weights = Some(
        (0..140)
            .map(|row| T::nearest(1e30 * f64::from(row % 128 + 1)))
            .collect(),
    );
    let case = Case::open(Job::within(points), Kind::Gaussian(1.0));
    case.check(device, "outliers");

    let far_apart = [0.0, 20.0].map(T::nearest);
    let sum = device
        .pairs(&far_apart)
        .reduce(Gaussian::new(1.0), Sum)
        .unwrap();
    assert_within(sum, (-200_f64).exp(), 1e-99, "two points");

    let resident = device.upload(case.job.points.table()).unwrap();
    let job = device
        .pairs(&resident)
        .weights(case.job.points.weights.as_ref().unwrap());
    let found = job
        .gradient_resident(Gaussian::new(1.0))
        .unwrap()
        .derivatives;
    assert_eq!(found.backend(), resident.backend());
    let expected = case.kind.gradient(case.on(device)).unwrap().derivatives;
    assert!(found.into_vec().unwrap() == expected.into_vec().unwrap());
}

fn a_second_pass_is_part_of_the_one_job(device: &Device) {
    let mut points = Vec::from_iter((0..700).map(|k| f64::from(k) * 1e-180));
    points[350] = 1e120;
    fn results<'a>(job: &dyn Fn() -> Pairs<'a, f64>) -> String {
        let each = job()
            .per_point()
            .reduce(SquaredDistance, (Sum, Std, Min))
            .unwrap();
        let gradient = job().gradient(InverseDistance::new()).unwrap();
        let total = job().reduce(SquaredDistance, (Std, Mean)).unwrap();
        format!("{total:?} {each:?} {:?}", gradient.derivatives.into_vec())
    }
    let alone = results(&|| device.pairs(&points));
    let spread = on_ranks(3, |ranks, _| {
        results(&|| device.pairs(&points).across(ranks))
    });
    assert_eq!(spread, [(); 3].map(|()| alone.clone()));

    let mut reports = Vec::<Progress>::new();
    let job = device.pairs(&points).progress(|progress| {
        reports.push(progress);
        ControlFlow::Continue(())
    });
    job.reduce(SquaredDistance, Std).unwrap();
    let (first, last) = (reports[0], reports[reports.len() - 1]);
    assert!(
        first.total < last.total && last.done == last.total,
        "{reports:?}"
    );
    assert!(reports.is_sorted_by_key(|report| (report.done, report.computing)));

    let mut limit = 0;
    let limited = loop {
        let device = device.clone().with_memory_limit(limit);
        match device
            .pairs(&points)
            .per_point()
            .reduce(SquaredDistance, Std)
        {
            Err(Error::MemoryLimit {
                needed,
                limit: given,
                ..
            }) if needed > limit && given == limit => limit = needed,
            other => break other.unwrap(),
        }
    };
    assert_eq!(
        limited,
        device
            .pairs(&points)
            .per_point()
            .reduce(SquaredDistance, Std)
            .unwrap()
    );
}

fn a_mean_lies_between_the_extremes<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(4);
    for _ in 0..20 {
        let [points, others] = [37, 3].map(|count| Points::<T>::repeated(count, &[random.f64()]));
        let job = Job::between(points, others);
        let (mean, min, max) = job
            .on(device)
            .reduce(InverseDistance::new(), (Mean, Min, Max))
            .unwrap();
        assert_eq!([mean; 2], [min, max].map(|extreme| extreme.map(Into::into)));
    }
}

/// Speed is lost silently, so this watches the launches.
#[test]
fn ordinary_data_in_any_units_needs_no_slow_loop() {
    fn run<T: Precision>(device: &Device) {
        let random = &mut Rng::with_seed(5);
        for [length, energy, weight] in [[1.0; 3], [3.4e-10, 1.65e-21, 1.6e-19], [3e16, 1.0, 2e30]]
        {
            for kind in Kind::ALL {
                // A plane, with a point of no weight.
                let mut points = in_units::<T>(40, [length, weight], random);
                points
                    .values
                    .iter_mut()
                    .step_by(3)
                    .for_each(|x| *x = T::nearest(0.0));
                points.weights.as_mut().unwrap()[7] = T::nearest(0.0);
                let mut case =
                    Case::open(Job::within(points), with_parameters(kind, length, energy));
                for cutoff in [None, Some(0.1 * length)] {
                    case.cutoff = cutoff;
                    case.kind.results(case.on(device));
                    case.kind.results_per_point(case.on(device));
                    case.kind.gradient(case.on(device)).unwrap();
                }
            }
        }
        let mut with_nan = Points::<T>::random(9, 2, random);
        let guarded = InverseDistance::softened(1e-15);
        device.pairs(with_nan.table()).gradient(guarded).unwrap();
        with_nan.values[..2].copy_from_slice(&[f64::NAN, T::LEAST.sqrt()].map(T::nearest));
        device
            .pairs(with_nan.table())
            .gradient(InverseDistance::new())
            .unwrap();
        let twins = [0.5, 0.25, 0.5].map(T::nearest);
        assert_eq!(
            device
                .pairs(&twins)
                .reduce(InverseDistance::new(), Sum)
                .unwrap(),
            f64::INFINITY
        );
        assert_eq!(
            device
                .pairs(&twins)
                .reduce(Distance, Min)
                .unwrap()
                .map(Into::into),
            Some(0.0)
        );
    }
    let (sender, launches) = std::sync::mpsc::channel();
    let device = Emulator::new(0).reporting_launches(sender).into_device();
    run::<f32>(&device);
    run::<f64>(&device);
    let names = Vec::from_iter(launches.try_iter().map(|launch| launch.entry));
    assert!(names.iter().any(|name| name == "gradient_f32_BuiltIn"));
    assert_eq!(
        names.iter().filter(|name| name.starts_with("slow")).count(),
        0
    );
}
