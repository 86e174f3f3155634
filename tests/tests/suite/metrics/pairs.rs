//! A metric as the term of `pairs`.

use equipment::distances::{Rows, bits, metrics};
use equipment::{Precision, assert_within, on_every_device, sum};
use fastrand::Rng;
use probe::pairs::TwoLeast;
use tuplewise::reductions::{ArgMax, ArgMin, Count, Max, Min, Sum, Var};
use tuplewise::terms::Distance;
use tuplewise::{Device, Distances, Error, Metric, Pairs};

use super::{cells, has_enough_rows, samples};
use crate::pairs::refusals::assert_refused;

on_every_device!(
    narrow_rows<T>,
    wide_rows<T>,
    several_runs_of_axes<T>,
    whole_tiles<T>,
    boxes_and_cutoffs<T>,
    awkward_rows<T>,
    too_few_rows,
    resident_results_under_a_memory_limit,
    refusals,
);

// Only its types are checked.
tuplewise_gpu::pair_kernels!(tuplewise::Metric, TwoLeast);

type Cell = ((usize, usize), f64);
/// The count, the sum, the variance, the extremes and their pairs.
type Found<T> = (
    (u64, f64, Option<f64>),
    (Option<T>, Option<T>),
    (Option<(usize, usize)>, Option<(usize, usize)>),
);

#[derive(Clone, Copy, Debug)]
struct Job<'a, T> {
    metric: Metric,
    points: &'a Rows<T>,
    others: Option<&'a Rows<T>>,
    /// Powers of two, whose products are exact. Each set takes the first of them.
    weights: Option<&'a [T]>,
    sides: Option<&'a [f64]>,
    cutoff: Option<f64>,
}

impl<'a, T: Precision> Job<'a, T> {
    fn new(metric: Metric, points: &'a Rows<T>, others: Option<&'a Rows<T>>) -> Self {
        Self {
            metric,
            points,
            others,
            weights: None,
            sides: None,
            cutoff: None,
        }
    }

    fn pairs(self, device: &'a Device) -> Pairs<'a, T> {
        let weights = |set: Option<&Rows<T>>| Some(&self.weights?[..set?.table().rows()]);
        let job = match self.others {
            Some(others) => device.pairs_between(self.points.table(), others.table()),
            None => device.pairs(self.points.table()),
        };
        let job = (weights(Some(self.points)).into_iter()).fold(job, Pairs::weights);
        let job = (weights(self.others).into_iter()).fold(job, Pairs::other_weights);
        let job = self.sides.into_iter().fold(job, Pairs::periodic);
        self.cutoff.into_iter().fold(job, Pairs::cutoff)
    }

    /// The pairs that count, from both sides within one set, with the terms that `distances` gives on the CPU.
    fn terms(self) -> Vec<Cell> {
        let (cpu, points) = (Device::cpu(), self.points.table());
        let by = |metric: Metric| {
            let job = match self.others {
                Some(others) => cpu.distances_between(&points, others.table(), metric),
                None => cpu.distances(&points, metric).square(),
            };
            let job = self.sides.into_iter().fold(job, Distances::periodic);
            cells(&job.run().unwrap())
        };
        let weight = |row: usize| self.weights.map_or(1.0, |weights| weights[row].into());
        let all = by(self.metric).into_iter().zip(by(Metric::Euclidean));
        all.filter(|&(_, (_, r))| self.cutoff.is_none_or(|cutoff| r < T::rounded(cutoff)))
            .filter(|&(((i, j), _), _)| self.others.is_some() || i != j)
            .map(|(((i, j), value), _)| ((i, j), value * weight(i) * weight(j)))
            .collect()
    }

    /// A sum alone takes loops of its own, and may be mirrored.
    fn check(self, device: &Device) {
        let (terms, all) = (
            self.terms(),
            ((Count, Sum, Var), (Min, Max), (ArgMin, ArgMax)),
        );
        let (device, shape) = (
            &device.clone().always_saving_pairs(true),
            self.points.table(),
        );
        let what = (
            self.metric,
            shape.rows(),
            shape.width(),
            self.others.is_some(),
        );
        let job = || self.pairs(device);

        let once = terms
            .iter()
            .filter(|((i, j), _)| self.others.is_some() || i < j);
        let (found, total) = (
            job().reduce(self.metric, all),
            job().reduce(self.metric, Sum),
        );
        let once = Vec::from_iter(once.copied());
        compare(found.unwrap(), total.unwrap(), &once, what);

        let each = job().per_point().reduce(self.metric, all).unwrap();
        let sums = job().per_point().reduce(self.metric, Sum).unwrap();
        assert_eq!(each.len(), shape.rows());
        for (row, (found, sum)) in each.into_iter().zip(sums).enumerate() {
            let start = |row| terms.partition_point(|((i, _), _)| *i < row);
            compare(found, sum, &terms[start(row)..start(row + 1)], (what, row));
        }
    }
}

#[track_caller]
fn compare<T: Precision>(
    ((count, total, variance), (least, greatest), places): Found<T>,
    total_alone: f64,
    terms: &[Cell],
    what: impl std::fmt::Debug + Copy,
) {
    let values = || terms.iter().map(|term| term.1);
    assert_eq!(count, terms.len() as u64, "{what:?}");
    let (expected, size) = (sum(values()), sum(values().map(f64::abs)));
    for total in [total, total_alone] {
        assert_within(total, expected, 3.0 * T::TOLERANCE * size, what);
    }
    let mean = expected / count as f64;
    let squares = sum(values().map(|value| (value - mean).powi(2)));
    if let Some(variance) = variance.filter(|_| squares.is_normal()) {
        let expected = squares / (count - 1) as f64;
        assert_within(variance, expected, 1e-9 * (expected + mean * mean), what);
    }
    // A NaN wins, and of equals the first.
    let extreme = |sign: f64| {
        let beats = |new: f64, old: f64| !old.is_nan() && (new.is_nan() || sign * new < sign * old);
        let terms = terms.iter().copied();
        terms.reduce(|old, new| if beats(new.1, old.1) { new } else { old })
    };
    for (value, place, sign) in [(least, places.0, 1.0), (greatest, places.1, -1.0)] {
        let (expected_place, expected) = extreme(sign).unzip();
        assert_eq!(place, expected_place, "{what:?}");
        // Adding zero makes the two zeros alike.
        let of = |value: Option<f64>| bits(value.map(|it| it + 0.0).as_slice());
        assert_eq!(of(value.map(Into::into)), of(expected), "{what:?}");
    }
}

fn weights<T: Precision>(random: &mut Rng) -> Vec<T> {
    Vec::from_iter((0..1100).map(|_| T::nearest([-2.0, 0.5, 1.0, 4.0][random.usize(..4)])))
}

fn narrow_rows<T: Precision>(device: &Device) {
    every_metric::<T>(device, 0);
}

fn wide_rows<T: Precision>(device: &Device) {
    every_metric::<T>(device, 1);
}

fn several_runs_of_axes<T: Precision>(device: &Device) {
    every_metric::<T>(device, 2);
}

/// A test takes one of the samples, as the driver compiles some 300 kernels for each.
fn every_metric<T: Precision>(device: &Device, sample: usize) {
    let random = &mut Rng::with_seed(1);
    let weights = weights::<T>(random);
    for metric in metrics() {
        if let Some([points, others]) = samples::<T>(metric, random).into_iter().nth(sample) {
            if has_enough_rows(metric, &points) {
                Job::new(metric, &points, None).check(device);
            }
            let between = Job {
                weights: Some(&weights),
                ..Job::new(metric, &points, Some(&others))
            };
            between.check(device);
        }
    }
}

/// Of long rows, and with two stripes to mirror.
fn whole_tiles<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(5);
    for (metric, count, width) in [
        (Metric::Cosine, 260, 263),
        (Metric::Cosine, 1030, 9),
        (Metric::Dice, 260, 700),
    ] {
        Job::new(
            metric,
            &Rows::<T>::random(metric, count, width, random),
            None,
        )
        .check(device);
    }
}

fn boxes_and_cutoffs<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(2);
    let weights = weights::<T>(random);
    for (metric, width) in [
        (Metric::Euclidean, 3),
        (Metric::SqEuclidean, 10),
        (Metric::CityBlock, 2),
        (Metric::Chebyshev, 4),
        (Metric::Minkowski(0.7), 3),
    ] {
        let points = Rows::<T>::random(metric, 150, width, random);
        for (sides, cutoff) in [
            (Some(&[2.5][..]), None),
            (Some(&[2.5]), Some(1.2)),
            (None, Some(1.2)),
        ] {
            let job = Job {
                weights: Some(&weights),
                sides,
                cutoff,
                ..Job::new(metric, &points, None)
            };
            job.check(device);
        }
    }
}

fn awkward_rows<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(3);
    for odd in [
        0.0,
        T::LEAST.sqrt() / 1e3,
        T::GREATEST.sqrt() * 1e3,
        f64::NAN,
    ] {
        let cell = |row: usize, _| random.f64() * if row % 100 < 2 { odd } else { 1.0 };
        let points = Rows::<T>::from_fn(259, 9, cell);
        for metric in [Metric::Euclidean, Metric::Chebyshev, Metric::Cosine] {
            Job::new(metric, &points, None).check(device);
        }
    }
}

fn too_few_rows(device: &Device) {
    let [none, one] = [0, 1].map(|count| Rows::<f32>::from_fn(count, 2, |_, _| 1.0));
    for metric in metrics() {
        for (points, others) in [
            (&none, None),
            (&one, None),
            (&one, Some(&none)),
            (&none, Some(&one)),
        ] {
            Job::new(metric, points, others).check(device);
        }
    }
}

fn resident_results_under_a_memory_limit(device: &Device) {
    let points = Rows::<f32>::random(Metric::Cosine, 600, 20, &mut Rng::with_seed(4));
    let backend = device.upload(points.table()).unwrap().backend();
    for metric in [Metric::Cosine, Metric::SEuclidean] {
        let run = |device: &Device| {
            let job = device.pairs(points.table()).per_point();
            job.reduce_resident(metric, (Sum, ArgMin))
        };
        let (mut limit, expected) = (0, run(device).unwrap());
        let found = loop {
            match run(&device.clone().with_memory_limit(limit)) {
                Err(Error::MemoryLimit { needed, .. }) if needed > limit => limit = needed,
                outcome => break outcome.unwrap(),
            }
        };
        assert!(found == expected && found.0.backend() == backend);
    }
}

fn refusals(device: &Device) {
    let points = [[0.0, 1.0, 5.0], [2.0, 1.0, 5.0]];
    let job = || device.pairs(&points);
    assert_refused(
        job().periodic(&[9.0]).reduce(Metric::Cosine, Sum),
        "periodic box",
    );
    assert_refused(
        job().cutoff(1.0).reduce(Metric::Cosine, Sum),
        "a cutoff limits",
    );
    assert_refused(
        job().attributes(&points).reduce(Metric::Cosine, Sum),
        "no attributes",
    );
    assert_refused(
        job().weights(&[1.0]).reduce(Metric::Cosine, Sum),
        "1 weights",
    );
    assert_refused(job().reduce(Metric::Haversine, Sum), "two columns");
    assert_refused(job().reduce(Metric::Mahalanobis, Sum), "singular");
}

/// Without kernels for it, an automatic device takes the CPU.
#[test]
fn a_reduction_of_ones_own_takes_a_metric() {
    let points = Rows::<f64>::random(Metric::Euclidean, 90, 3, &mut Rng::with_seed(5));
    let (device, reduction) = (Device::auto(), TwoLeast { floor: 0.1 });
    let job = || device.pairs(points.table());
    assert_eq!(
        job().fold(Metric::Euclidean, reduction).unwrap(),
        job().fold(Distance, reduction).unwrap()
    );
}
