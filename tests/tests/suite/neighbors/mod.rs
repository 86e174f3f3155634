//! Searches, against sorting and filtering every distance.

mod bound;
mod clumps;
mod control;
mod filter;
mod functions;
mod lattices;
mod lists;
mod metrics;
mod refusals;
mod shapes;
mod wide;

use equipment::Precision;
use equipment::distances::{Rows, bits};
use tuplewise::{Device, Metric, Neighbors};

const MINKOWSKI_FAMILY: [Metric; 6] = [
    Metric::Euclidean,
    Metric::SqEuclidean,
    Metric::CityBlock,
    Metric::Chebyshev,
    Metric::Minkowski(3.25),
    Metric::Minkowski(0.5),
];

const FILTERED: [Metric; 7] = [
    Metric::Euclidean,
    Metric::SqEuclidean,
    Metric::Cosine,
    Metric::Correlation,
    Metric::InnerProduct,
    Metric::SEuclidean,
    Metric::Mahalanobis,
];

#[test]
fn the_kernels_that_select_are_intact() {
    let barriers = [
        ("flag_below_f32", 0),
        ("flag_below_f64", 0),
        ("gather_f32", 0),
        ("gather_f64", 0),
        ("least_f32", 4),
        ("least_f64", 4),
        ("least_of_few_f32", 0),
        ("least_of_few_f64", 0),
    ];
    crate::ptx::assert_intact(
        include_str!("../../../../host/ptx/selection.ptx"),
        &barriers,
    );
}

fn is_among(metric: Metric, metrics: &[Metric]) -> bool {
    (metrics.iter()).any(|other| other.to_string() == metric.to_string())
}

/// The device, made to use each search that can serve the metric.
fn each_search(device: &Device, metric: Metric) -> Vec<Device> {
    let mut devices = vec![device.clone().always_saving_pairs(false)];
    if is_among(metric, &MINKOWSKI_FAMILY) || is_among(metric, &FILTERED) {
        devices.push(device.clone().always_saving_pairs(true));
    }
    devices
}

struct Search<'a, T> {
    points: &'a Rows<T>,
    others: Option<&'a Rows<T>>,
    metric: Metric,
    sides: Option<&'a [f64]>,
}

impl<'a, T: Precision> Search<'a, T> {
    fn new(points: &'a Rows<T>, others: Option<&'a Rows<T>>, metric: Metric) -> Self {
        Self {
            points,
            others,
            metric,
            sides: None,
        }
    }

    fn periodic(self, sides: &'a [f64]) -> Self {
        Self {
            sides: Some(sides),
            ..self
        }
    }

    fn job<'j>(&'j self, device: &'j Device) -> Neighbors<'j, T> {
        let job = match self.others {
            None => device.neighbors(self.points.table(), self.metric),
            Some(others) => {
                device.neighbors_between(self.points.table(), others.table(), self.metric)
            }
        };
        match self.sides {
            Some(sides) => job.periodic(sides),
            None => job,
        }
    }

    /// From the whole matrix of `distances`, which has its own tests.
    fn brute_force(&self) -> BruteForce {
        let cpu = Device::cpu();
        let mut job = match self.others {
            None => cpu.distances(self.points.table(), self.metric).square(),
            Some(others) => cpu.distances_between(self.points.table(), others.table(), self.metric),
        };
        if let Some(sides) = self.sides {
            job = job.periodic(sides);
        }
        let matrix = job.run().unwrap();
        self.brute_force_by(|i, j| matrix.get(i, j).unwrap().into())
    }

    fn brute_force_by(&self, distance: impl Fn(usize, usize) -> f64) -> BruteForce {
        let columns = self.others.unwrap_or(self.points).table().rows();
        let row = |i| (0..columns).map(|j| distance(i, j)).collect();
        BruteForce {
            matrix: (0..self.points.table().rows()).map(row).collect(),
            is_one_set: self.others.is_none(),
        }
    }

    #[track_caller]
    fn check(&self, device: &Device, counts: &[usize], radii: &[f64]) {
        self.check_against(&self.brute_force(), device, counts, radii);
    }

    #[track_caller]
    fn check_against(&self, all: &BruteForce, device: &Device, counts: &[usize], radii: &[f64]) {
        let (table, metric) = (self.points.table(), self.metric);
        let mut devices = each_search(device, metric);
        if is_among(metric, &MINKOWSKI_FAMILY) && (9..=32).contains(&table.width()) {
            devices.push(device.clone().always_pruning());
        }
        for (number, device) in devices.iter().enumerate() {
            let what = format!(
                "search {number} by {metric:?} of {table:?} in {:?}",
                self.sides
            );
            for &k in counts {
                let found = self.job(device).nearest(k).unwrap();
                let (indices, distances) = all.nearest(k);
                assert_eq!(
                    (found.indices.rows(), found.indices.width()),
                    (table.rows(), k)
                );
                assert!(
                    found.indices.as_slice().unwrap() == indices,
                    "{what}, k = {k}"
                );
                let found = found.distances.as_slice().unwrap();
                assert!(bits(found) == bits(&distances), "{what}, k = {k}");
            }
            for &radius in radii {
                let found = self.job(device).within(radius).unwrap();
                let (pairs, distances) = all.within(T::rounded(radius));
                assert!(found.pairs == pairs, "{what}, within {radius}");
                assert!(
                    bits(&found.distances) == bits(&distances),
                    "{what}, within {radius}"
                );
            }
        }
    }
}

struct BruteForce {
    matrix: Vec<Vec<f64>>,
    is_one_set: bool,
}

impl BruteForce {
    fn nearest(&self, k: usize) -> (Vec<usize>, Vec<f64>) {
        let of_row = |(i, row): (usize, &Vec<f64>)| {
            let mut cells: Vec<_> = row.iter().copied().enumerate().collect();
            cells.retain(|&(j, _)| !self.is_one_set || j != i);
            // The sort is stable, so ties stay in the order of their indices.
            cells.sort_by(|(_, a), (_, b)| a.partial_cmp(b).unwrap_or(a.is_nan().cmp(&b.is_nan())));
            cells.into_iter().take(k)
        };
        self.matrix.iter().enumerate().flat_map(of_row).unzip()
    }

    fn within(&self, radius: f64) -> (Vec<[usize; 2]>, Vec<f64>) {
        let (mut pairs, mut distances) = (Vec::new(), Vec::new());
        for (i, row) in self.matrix.iter().enumerate() {
            for (j, &distance) in row.iter().enumerate() {
                if distance < radius && (i < j || !self.is_one_set) {
                    pairs.push([i, j]);
                    distances.push(distance);
                }
            }
        }
        (pairs, distances)
    }

    /// A radius that some pair lies exactly on, with about this share of the pairs inside it.
    fn quantile(&self, share: f64) -> f64 {
        let mut distances = self.within(f64::INFINITY).1;
        distances.retain(|&distance| distance > 0.0);
        distances.sort_by(f64::total_cmp);
        distances[(share * distances.len() as f64) as usize]
    }
}
