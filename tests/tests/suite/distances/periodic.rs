//! Distances in a periodic box.

use bytemuck::{Pod, Zeroable};
use equipment::devices::{PROBE_KERNELS, cpus};
use equipment::distances::{Reference, Rows, bits};
use equipment::{Precision, assert_within, on_every_device};
use fastrand::Rng;
use probe::pairs::Lopsided;
use tuplewise::{Device, Error, Formula, Metric, Pair, Real, Term};

on_every_device!(
    the_minkowski_family<T>,
    the_edges_of_the_box<T>,
    an_open_box_changes_nothing<T>,
    tiny_and_huge_boxes<T>,
    terms_and_formulas<T>,
    refusals,
);

const OPEN: f64 = f64::INFINITY;
const FAMILY: [Metric; 5] = [
    Metric::Euclidean,
    Metric::SqEuclidean,
    Metric::CityBlock,
    Metric::Chebyshev,
    Metric::Minkowski(3.25),
];

/// Points that are mostly outside their box. All are multiples of 1/8, so wrapping them is exact.
struct Boxed {
    points: Vec<Vec<f64>>,
    sides: Vec<f64>,
}

impl Boxed {
    fn random(count: usize, width: usize, random: &mut Rng) -> Self {
        let mut point = |_| {
            (0..width)
                .map(|_| f64::from(random.i8(-60..60)) / 8.0)
                .collect()
        };
        Self {
            points: (0..count).map(&mut point).collect(),
            sides: (0..width)
                .map(|axis| [3.0, 1.375, OPEN, 5.5][axis % 4])
                .collect(),
        }
    }

    fn rows<T: Precision>(&self, count: usize) -> Rows<T> {
        Rows::from_fn(count, self.sides.len(), |row, axis| self.points[row][axis])
    }

    fn wrapped(&self, row: usize) -> Vec<f64> {
        let wrap = |(&x, &side): (&f64, &f64)| if side == OPEN { x } else { x.rem_euclid(side) };
        self.points[row].iter().zip(&self.sides).map(wrap).collect()
    }

    /// To the nearest image, or at exactly half a side to that in the box.
    fn differences(&self, i: usize, j: usize) -> Vec<f64> {
        let (u, v) = (self.wrapped(i), self.wrapped(j));
        let along = |(axis, side): (usize, &f64)| {
            let images = [0.0, -side, *side].map(|shift| u[axis] - v[axis] + shift);
            images
                .into_iter()
                .min_by(|a, b| a.abs().total_cmp(&b.abs()))
                .unwrap()
        };
        self.sides.iter().enumerate().map(along).collect()
    }
}

fn the_minkowski_family<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(1);
    for (count, width) in [(140, 1), (37, 3), (21, 7), (9, 150)] {
        let set = Boxed::random(count, width, random);
        let (points, few, origin) = (set.rows::<T>(count), set.rows(5), vec![0.0; width]);
        for metric in FAMILY {
            let reference = Reference::new(metric, &[]);
            for job in [
                device.distances(points.table(), metric),
                device.distances(points.table(), metric).square().rows(2..),
                device.distances_between(points.table(), few.table(), metric),
            ] {
                let matrix = job.periodic(&set.sides).run().unwrap();
                for (i, j) in matrix
                    .row_range()
                    .flat_map(|i| (0..matrix.width()).map(move |j| (i, j)))
                {
                    let expected = reference.distance(&set.differences(i, j), &origin);
                    let got = matrix.get(i, j).unwrap().into();
                    assert_within(
                        got,
                        expected,
                        10.0 * T::TOLERANCE * expected,
                        (metric, width, i, j),
                    );
                }
            }
        }
    }
}

fn the_edges_of_the_box<T: Precision>(device: &Device) {
    let far = 2.0_f64.powi(70);
    let others = [
        10.0,
        -10.0,
        -1e-30,
        5.0,
        9.5,
        -0.5,
        1003.0,
        far,
        f64::NAN,
        OPEN,
    ];
    let expected = [0.0, 0.0, 0.0, 5.0, 0.5, 0.5, 3.0, 4.0, f64::NAN, f64::NAN];
    let (origin, others) = (Rows::<T>::of(&[[0.0]]), Rows::of(&others.map(|x| [x])));
    for metric in [Metric::Euclidean, Metric::CityBlock, Metric::Chebyshev] {
        let job = device.distances_between(origin.table(), others.table(), metric);
        let matrix = job.periodic(&[10.0]).run().unwrap();
        assert_eq!(bits(matrix.values()), bits(&expected), "{metric}");
    }
}

fn an_open_box_changes_nothing<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(2);
    for (metric, width) in FAMILY.into_iter().zip([140, 3, 9, 20, 2]) {
        let rows = Rows::<T>::random(metric, 25, width, random);
        let job = || device.distances(rows.table(), metric);
        let (plain, open) = (job().run().unwrap(), job().periodic(&[OPEN]).run().unwrap());
        assert_eq!(bits(open.values()), bits(plain.values()), "{metric}");
    }
}

fn tiny_and_huge_boxes<T: Precision>(device: &Device) {
    for unit in [T::LEAST, 0.5_f64.powi(8) / T::LEAST] {
        let points =
            Rows::<T>::of(&[[1.0, 2.0], [14.0, -18.0]].map(|point| point.map(|x| x * unit)));
        let job = device.distances(points.table(), Metric::Euclidean);
        let matrix = job.periodic(&[16.0 * unit]).run().unwrap();
        assert_eq!(bits(matrix.values()), bits(&[5.0 * unit]));
    }
}

fn terms_and_formulas<T: Precision>(device: &Device) {
    let device = device.clone().with_kernels(PROBE_KERNELS).unwrap();
    let random = &mut Rng::with_seed(3);
    for width in [3, 9] {
        let set = Boxed::random(20, width, random);
        let (points, attributes) = (
            set.rows::<T>(20),
            Rows::<T>::from_fn(20, 2, |row, _| row as f64),
        );
        let formula = Formula::new("2*r2 + dot + 2*c0_i - c0_j + i*j + i - 3*j").unwrap();
        for (job, with_excess) in [
            (
                device.distances(points.table(), Lopsided { scale: 2.0 }),
                true,
            ),
            (device.distances(points.table(), &formula), false),
        ] {
            let job = job.attributes(attributes.table()).square();
            let matrix = job.periodic(&set.sides).run().unwrap();
            for (i, j) in (0..400).map(|cell| (cell / 20, cell % 20)) {
                let (u, v, apart) = (set.wrapped(i), set.wrapped(j), set.differences(i, j));
                let of_axis = |k: usize| {
                    let excess = if with_excess {
                        (u[k] - v[k]).max(0.0)
                    } else {
                        0.0
                    };
                    2.0 * apart[k] * apart[k] + u[k] * v[k] + excess
                };
                let of_indices = (i * j + i) as f64 - 3.0 * j as f64;
                let expected =
                    (0..width).map(of_axis).sum::<f64>() + 2.0 * u[0] - v[0] + of_indices;
                assert_within(
                    matrix.get(i, j).unwrap().into(),
                    expected,
                    0.0,
                    (width, i, j),
                );
            }
        }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Difference {
    axis: usize,
}

impl Term for Difference {
    #[inline(always)]
    fn value<R: Real>(&self, pair: impl Pair<R>) -> R {
        pair.difference(self.axis)
    }
}

#[test]
fn a_difference_is_to_the_nearest_image() {
    let set = Boxed::random(30, 3, &mut Rng::with_seed(4));
    let points = set.rows::<f32>(30);
    for device in cpus() {
        for axis in 0..=3 {
            let job = device
                .distances(points.table(), Difference { axis })
                .square();
            let matrix = job.periodic(&set.sides).run().unwrap();
            for (i, j) in (0..900).map(|cell| (cell / 30, cell % 30)) {
                let expected = set.differences(i, j).get(axis).copied().unwrap_or(f64::NAN);
                assert_within(
                    matrix.get(i, j).unwrap().into(),
                    expected,
                    0.0,
                    (axis, i, j),
                );
            }
        }
    }
}

fn refusals(device: &Device) {
    let assert_refused = |metric: Metric, sides: &[f64], cause: &str| {
        let job = device.distances(&[[0.0_f32, 1.0], [2.0, 0.5], [1.0, 3.0]], metric);
        let error = job.periodic(sides).run().unwrap_err();
        assert!(
            matches!(error, Error::InvalidInput { .. }) && error.to_string().contains(cause),
            "{error}"
        );
    };
    let is_in_family =
        |metric: &Metric| FAMILY.contains(metric) || *metric == Metric::Minkowski(2.0);
    for metric in Metric::all().filter(|metric| !is_in_family(metric)) {
        assert_refused(
            metric,
            &[4.0],
            &format!("{metric} cannot be used in a periodic box"),
        );
    }
    assert_refused(Metric::Euclidean, &[], "0 sides");
    assert_refused(Metric::Euclidean, &[1.0; 3], "3 sides");
    for side in [0.0, -1.0, f64::NAN] {
        assert_refused(Metric::Euclidean, &[1.0, side], "above 0");
    }
    assert_refused(Metric::Euclidean, &[1e300], "f32 cannot hold");
}
