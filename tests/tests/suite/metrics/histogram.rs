//! Histograms of metrics, formulas and terms, and those that stay on the device.

use equipment::distances::{Rows, metrics};
use equipment::{Precision, assert_within, on_every_device, sum};
use fastrand::Rng;
use probe::pairs::Lopsided;
use tuplewise::{
    Bins, Device, DistanceFunction, Distances, Error, Formula, Histogram, Metric, PairCounts, Table,
};

use super::{cells, has_enough_rows, samples};
use crate::own::equipped;
use crate::pairs::refusals::assert_refused;

on_every_device!(
    every_metric<T>,
    pruned_and_in_a_box<T>,
    formulas<T>,
    values_of_every_sign_and_size<T>,
    a_term_of_ones_own<T>,
    weights_of_any_magnitudes<T>,
    resident_counts<T>,
    a_memory_limit_changes_nothing,
    refusals,
);

/// The sets and options of a job.
#[derive(Clone)]
struct Job<'a, T> {
    points: Table<'a, T>,
    others: Option<Table<'a, T>>,
    attributes: [Option<Table<'a, T>>; 2],
    weights: [Option<&'a [T]>; 2],
    sides: Option<&'a [f64]>,
}

impl<'a, T: Precision> Job<'a, T> {
    fn new(points: &'a Rows<T>, others: Option<&'a Rows<T>>) -> Self {
        Self {
            points: points.table(),
            others: others.map(Rows::table),
            attributes: [None, None],
            weights: [None; 2],
            sides: None,
        }
    }

    fn values(&self, device: &Device, metric: impl DistanceFunction) -> Vec<((usize, usize), f64)> {
        let [attributes, other_attributes] = self.attributes.clone();
        let job = match &self.others {
            Some(others) => device.distances_between(&self.points, others, metric),
            None => device.distances(&self.points, metric),
        };
        let job = self.sides.into_iter().fold(job, Distances::periodic);
        let job = attributes.into_iter().fold(job, Distances::attributes);
        let job = (other_attributes.into_iter()).fold(job, Distances::other_attributes);
        cells(&job.run().unwrap())
    }

    fn histogram(&self, device: &'a Device, bins: &Bins) -> Histogram<'a, T> {
        let [attributes, other_attributes] = self.attributes.clone();
        let job = match self.others.clone() {
            Some(others) => device.histogram_between(self.points.clone(), others, bins),
            None => device.histogram(self.points.clone(), bins),
        };
        let job = self.sides.into_iter().fold(job, Histogram::periodic);
        let job = attributes.into_iter().fold(job, Histogram::attributes);
        let job = (other_attributes.into_iter()).fold(job, Histogram::other_attributes);
        let job = self.weights[0].into_iter().fold(job, Histogram::weights);
        (self.weights[1].into_iter()).fold(job, Histogram::other_weights)
    }

    /// Panics unless the histogram bins what `distances` gives on the CPU. By default the edges lie on some of
    /// the values, so that a last bit would show.
    #[track_caller]
    fn check(
        &self,
        device: &Device,
        metric: impl DistanceFunction + Copy,
        edges: Option<&[f64]>,
    ) -> PairCounts {
        let values = self.values(&Device::cpu(), metric);
        let finite = values.iter().map(|cell| cell.1).filter(|it| it.is_finite());
        let mut chosen = Vec::from_iter(finite.step_by(values.len() / 97 + 1));
        chosen.extend(
            [1.0, 2.0]
                .into_iter()
                .filter(|_| chosen.len() < 9)
                .collect::<Vec<_>>(),
        );
        chosen.push(0.5);
        chosen.sort_by(f64::total_cmp);
        chosen.dedup();
        let edges = edges.unwrap_or(&chosen);
        let last = edges.len() - 1;

        let of_columns = self.weights[usize::from(self.others.is_some())];
        let weight = |weights: Option<&[T]>, row: usize| weights.map_or(1.0, |it| it[row].into());
        let mut members = vec![Vec::new(); last];
        for ((i, j), value) in values {
            if (edges[0]..=edges[last]).contains(&value) {
                members[edges[1..last].partition_point(|&edge| edge <= value)]
                    .push(weight(self.weights[0], i) * weight(of_columns, j));
            }
        }
        let job = self.histogram(device, &Bins::from_edges(edges).unwrap());
        let job = job.metric(metric);
        let (what, found) = (format!("{job:?}"), job.run().unwrap());
        let counts = Vec::from_iter(members.iter().map(|bin| bin.len() as u64));
        assert_eq!(found.counts, counts, "{what}");
        assert_eq!(found.weights.is_some(), self.weights != [None; 2]);
        for (&got, bin) in found.weights.iter().flatten().zip(&members) {
            let allowed = 1e-12 * sum(bin.iter().map(|weight| weight.abs()));
            assert_within(got, sum(bin.iter().copied()), allowed, &what);
        }
        found
    }
}

fn signed<T: Precision>(count: usize, random: &mut Rng) -> Vec<T> {
    Vec::from_iter((0..count).map(|_| T::nearest(2.0 * random.f64() - 0.7)))
}

fn every_metric<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(1);
    for metric in metrics() {
        for [points, others] in samples::<T>(metric, random) {
            // Past this width, the Euclidean histogram adds the squares in the order of a cutoff.
            if metric == Metric::Euclidean && points.table().width() > 32 {
                continue;
            }
            if has_enough_rows(metric, &points) {
                Job::new(&points, None).check(device, metric, None);
            }
            let weights = [&points, &others].map(|set| signed(set.table().rows(), random));
            let between = Job {
                weights: [Some(&weights[0]), Some(&weights[1])],
                ..Job::new(&points, Some(&others))
            };
            between.check(device, metric, None);
        }
    }
}

fn pruned_and_in_a_box<T: Precision>(device: &Device) {
    let (random, device) = (
        &mut Rng::with_seed(2),
        device.clone().always_saving_pairs(true),
    );
    for (width, scale) in [(2, 1.0), (5, 1.0), (3, T::LEAST.sqrt() / 8.0), (11, 1.0)] {
        // On a lattice many pairs lie along a diagonal, as far as the last edge lets them.
        let points = Rows::<T>::from_fn(150, width, |_, _| f64::from(random.i8(-2..4)) * scale);
        for (metric, last) in [
            (Metric::SqEuclidean, 9.0 * scale * scale),
            (Metric::CityBlock, 4.0 * scale),
            (Metric::Chebyshev, 2.0 * scale),
            (Metric::Minkowski(0.5), 9.0 * scale),
            (Metric::Minkowski(7.0), 2.5 * scale),
        ] {
            for sides in [None, Some(&[5.5 * scale][..])] {
                let job = Job {
                    sides,
                    ..Job::new(&points, None)
                };
                job.check(&device, metric, Some(&[0.0, last / 2.0, last]));
            }
        }
    }
}

fn formulas<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(3);
    let long = "sin(r)*cos(r2) + erf(dot)*tanh(r) - log(r)*r^0.3 + erfc(r)";
    for [points, others] in samples::<T>(Metric::Euclidean, random) {
        let width = points.table().width();
        let charges = [&points, &others].map(|set| signed::<T>(set.table().rows(), random));
        for text in ["r", "-dot", "q_i*c0_j/r + (i - 2*j)", "c1_i - c1_j", long] {
            let formula = Formula::new(text).unwrap().alias("q", width);
            let within = Job {
                attributes: [Some((&charges[0]).into()), None],
                ..Job::new(&points, None)
            };
            within.check(device, &formula, None);
            let between = Job {
                attributes: charges.each_ref().map(|it| Some(it.into())),
                weights: [None, Some(&charges[1])],
                sides: Some(&[1.25]),
                ..Job::new(&points, Some(&others))
            };
            between.check(device, &formula, None);
        }
    }
}

fn values_of_every_sign_and_size<T: Precision>(device: &Device) {
    let (infinity, tiny) = (f64::INFINITY, T::LEAST * T::EPSILON);
    let sizes = [0.0, tiny, T::LEAST, 0.7, 1.0, 3.0, T::GREATEST, infinity];
    let values = sizes.into_iter().flat_map(|size| [size, -size]);
    let values = Vec::from_iter(values.chain([f64::NAN]).map(T::nearest));
    let (points, origin) = (Rows::from_fn(17, 1, |_, _| 0.0), Rows::of(&[[0.0]]));
    let job = Job {
        attributes: [Some((&values).into()), Some(origin.table())],
        ..Job::new(&points, Some(&origin))
    };
    let formula = Formula::new("c1_i").unwrap();
    let many = Bins::linear(9000, -3.0..=1.0).unwrap();
    for edges in [
        &[-infinity, infinity][..],
        &[
            -infinity, -1e300, -0.7, -tiny, 0.0, tiny, 0.7, 1e300, infinity,
        ],
        &[-f64::MAX, -0.0, f64::MAX],
        &[-3.0, -1.0],
        &[-1.0, -0.0],
        &[0.0, 5e-324],
        &[-5e-324, 0.0, 1e-300, 1e300, 1e301],
        &[-1e301, -1e300],
        many.edges(),
    ] {
        job.check(device, &formula, Some(edges));
    }
}

fn a_term_of_ones_own<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(4);
    for width in [3, 10] {
        let [points, attributes] =
            [width, 2].map(|width| Rows::<T>::random(Metric::Euclidean, 170, width, random));
        let job = Job {
            attributes: [Some(attributes.table()), None],
            ..Job::new(&points, None)
        };
        job.check(&equipped(device), Lopsided { scale: -0.3 }, None);
    }
}

/// Clusters along a line, each with weights of its own size, so that most bins hold only light pairs.
fn weights_of_any_magnitudes<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(5);
    let [points, others] = [41, 14].map(|count| {
        Rows::<T>::from_fn(count, 1, |row, _| [0.0, 4.0, 12.0][row % 3] + random.f64())
    });
    let weight = |row: usize| [1e15, 1.0, 1e-15][row % 3] * f64::from(random.i8(-2..9)) / 7.0;
    let weights = Vec::from_iter((0..41).map(weight).map(T::nearest));
    let (formula, bins) = (
        Formula::new("c0_i - c0_j + (i - j)/1000").unwrap(),
        Bins::linear(14, -14.0..=14.0).unwrap(),
    );
    for (others, weights) in [
        (None, [Some(&weights[..]), None]),
        (Some(&others), [Some(&weights[..]), Some(&weights[..14])]),
        (Some(&others), [None, Some(&weights[..14])]),
    ] {
        let job = Job {
            weights,
            ..Job::new(&points, others)
        };
        let found = job.check(device, &formula, Some(bins.edges()));
        let resident = job.histogram(device, &bins).metric(&formula).run_resident();
        assert_eq!(resident.unwrap().download().unwrap(), found);
        job.check(device, Metric::SEuclidean, None);
    }
}

fn resident_counts<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(6);
    let (points, weights) = (
        Rows::<T>::from_fn(140, 3, |_, _| random.f64()),
        signed::<T>(140, random),
    );
    let (backend, none) = (
        device.upload(points.table()).unwrap().backend(),
        Rows::<T>::from_fn(0, 3, |_, _| 0.0),
    );
    for (bins, weights, others) in [
        (1, None, None),
        (131, Some(&weights[..]), None),
        (9000, Some(&weights[..]), None),
        (3, Some(&weights[..]), Some(&none)),
    ] {
        let job = Job {
            weights: [weights, None],
            sides: Some(&[1.0]),
            ..Job::new(&points, others)
        };
        let bins = Bins::linear(bins, 0.0..=0.5).unwrap();
        for metric in [Metric::Euclidean, Metric::CityBlock] {
            let expected = job.check(device, metric, Some(bins.edges()));
            let found = job.histogram(device, &bins).metric(metric);
            let found = found.run_resident().unwrap();
            assert_eq!(found.counts.backend(), backend);
            assert!(found.weights.iter().all(|it| it.backend() == backend));
            assert_eq!(found.download().unwrap(), expected);
        }
    }
}

fn a_memory_limit_changes_nothing(device: &Device) {
    let points = Rows::<f64>::random(Metric::Cosine, 300, 20, &mut Rng::with_seed(7));
    let (job, bins) = (Job::new(&points, None), Bins::linear(9, 0.0..=9.0).unwrap());
    for metric in [Metric::Cosine, Metric::Mahalanobis] {
        let (mut limit, expected) = (0, job.check(device, metric, Some(bins.edges())));
        let found = loop {
            let device = device.clone().with_memory_limit(limit);
            match job.histogram(&device, &bins).metric(metric).run() {
                Err(Error::MemoryLimit { needed, .. }) if needed > limit => limit = needed,
                outcome => break outcome.unwrap(),
            }
        };
        assert!(found == expected && limit > 300 * 20 * 8);
    }
}

fn refusals(device: &Device) {
    let (points, bins) = (
        [[0.0, 1.0], [2.0, 1.0], [3.0, 1.0]],
        Bins::linear(2, 0.0..=2.0).unwrap(),
    );
    let by = |metric| device.histogram(&points, &bins).metric(metric);
    assert_refused(by(Metric::Cosine).periodic(&[9.0]).run(), "periodic box");
    assert_refused(by(Metric::Minkowski(-1.0)).run(), "above 0");
    assert_refused(by(Metric::SEuclidean).run(), "column 1 is constant");
    let found = by(Metric::CityBlock).periodic(&[9.0]).run().unwrap();
    assert_refused(found.radial_distribution(), "Euclidean");
    for metric in [Metric::Euclidean, Metric::Cosine] {
        assert_refused(by(metric).attributes(&points).run(), "no attributes");
        let job = device.histogram(&points, &Bins::linear(2, -1.0..=1.0).unwrap());
        assert_refused(job.metric(metric).run(), "the first is -1");
        let job = device.histogram(&[[0.0, 1.0], [f64::NAN, 1.0]], &bins);
        assert_refused(job.metric(metric).run(), "must be finite");
    }
}
