//! Terms that read all that a pair offers, have several values, or go to a reduction of one's own.

use equipment::{Precision, assert_within, devices, on_every_device, sum};
use fastrand::Rng;
use probe::pairs::{Lopsided, Moments, Placed, Reciprocal, Three, TwoLeast};
use tuplewise::reductions::{ArgMax, ArgMin, Max, Min, Sum};
use tuplewise::terms::{Distance, InverseDistance};
use tuplewise::{Device, DistanceFunction, Error, Formula, Metric, PairFunction, Result, Table};

use super::equipped;

on_every_device!(
    a_term_sees_all_of_a_pair<T>,
    a_metric_sees_all_of_a_pair<T>,
    a_users_term_has_the_bits_of_the_built_in_one<T>,
    several_values_and_own_reductions<T>,
);

/// Small integers, for which [`Lopsided`] is exact.
struct Set<T> {
    width: usize,
    /// A row is the coordinates, two attributes and a weight.
    cells: Vec<T>,
}

impl<T: Precision> Set<T> {
    fn random(count: usize, width: usize, random: &mut Rng) -> Self {
        let cells = (0..count * (width + 3)).map(|_| T::nearest(random.i8(-3..=3).into()));
        Self {
            width,
            cells: cells.collect(),
        }
    }

    fn count(&self) -> usize {
        self.cells.len() / (self.width + 3)
    }

    fn columns(&self, first: usize, count: usize) -> Table<'_, T> {
        Table::from_strides(
            &self.cells[first..],
            (self.count(), count),
            (self.width + 3, 1),
        )
        .unwrap()
    }

    fn points(&self) -> Table<'_, T> {
        self.columns(0, self.width)
    }

    fn attributes(&self) -> Table<'_, T> {
        self.columns(self.width, 2)
    }

    fn cell(&self, row: usize, column: usize) -> f64 {
        self.cells[row * (self.width + 3) + column].into()
    }

    fn lopsided(&self, i: usize, other: &Self, j: usize, with_excess: bool) -> f64 {
        let of_axis = |axis| {
            let (u, v) = (self.cell(i, axis), other.cell(j, axis));
            2.0 * (u - v).powi(2) + u * v + if with_excess { (u - v).max(0.0) } else { 0.0 }
        };
        let charges = self.cell(i, self.width) * other.cell(j, self.width + 1);
        sum((0..self.width).map(of_axis)) + 2.0 * self.cell(i, 0) - other.cell(j, 0)
            + charges
            + i as f64
            - 3.0 * j as f64
    }

    /// [`Lopsided`] but for its fold, which a formula cannot say.
    fn formula(&self) -> Formula {
        let names = (0..self.width)
            .map(|axis| format!("x{axis}"))
            .chain(["a".into(), "b".into()]);
        let formula = Formula::new("scale*r2 + dot + 2*x0_i - x0_j + a_i*b_j + i - 3*j").unwrap();
        formula.columns(names).set("scale", 2.0)
    }
}

fn a_term_sees_all_of_a_pair<T: Precision>(device: &Device) {
    fn check<T: Precision>(
        device: &Device,
        set: &Set<T>,
        others: Option<&Set<T>>,
        term: impl PairFunction,
        with_excess: bool,
    ) {
        let (columns, weight) = (others.unwrap_or(set), set.width + 2);
        let pairs = (0..set.count())
            .flat_map(|i| (others.map_or(i + 1, |_| 0)..columns.count()).map(move |j| (i, j)));
        let weights =
            |i, j| others.map_or(1.0, |others| set.cell(i, weight) * others.cell(j, weight));
        let values: Vec<_> = pairs
            .map(|(i, j)| {
                (
                    set.lopsided(i, columns, j, with_excess) * weights(i, j),
                    (i, j),
                )
            })
            .collect();
        let first_by = |sign: f64| {
            values
                .iter()
                .min_by(|a, b| (sign * a.0).partial_cmp(&(sign * b.0)).unwrap())
                .unwrap()
        };

        let job = match others {
            None => device.pairs(set.points()),
            Some(others) => device
                .pairs_between(set.points(), others.points())
                .other_attributes(others.attributes())
                .weights(set.columns(weight, 1))
                .other_weights(others.columns(weight, 1)),
        };
        let (total, min, argmin, argmax) = job
            .attributes(set.attributes())
            .reduce(term, (Sum, Min, ArgMin, ArgMax))
            .unwrap();
        assert_eq!(total, sum(values.iter().map(|value| value.0)));
        assert_eq!((min.unwrap().into(), argmin.unwrap()), *first_by(1.0));
        assert_eq!(argmax.unwrap(), first_by(-1.0).1);
    }
    let (device, random) = (&equipped(device), &mut Rng::with_seed(1));
    for (count, width, other_count) in [
        (389, 3, None),
        (131, 8, Some(259)),
        (261, 11, None),
        (1, 2, Some(3)),
    ] {
        let set = Set::<T>::random(count, width, random);
        let others = other_count.map(|count| Set::random(count, width, random));
        check(device, &set, others.as_ref(), Lopsided { scale: 2.0 }, true);
        check(device, &set, others.as_ref(), &set.formula(), false);
    }
}

fn a_metric_sees_all_of_a_pair<T: Precision>(device: &Device) {
    fn check<T: Precision>(
        device: &Device,
        set: &Set<T>,
        others: &Set<T>,
        metric: impl DistanceFunction + Copy,
        with_excess: bool,
    ) {
        let within = || {
            device
                .distances(set.points(), metric)
                .attributes(set.attributes())
        };
        let between = device.distances_between(set.points(), others.points(), metric);
        let between = between
            .attributes(set.attributes())
            .other_attributes(others.attributes());
        for (job, columns) in [
            (within(), set),
            (within().square().rows(3..), set),
            (between, others),
        ] {
            let matrix = job.run().unwrap();
            let cells = matrix.row_range().flat_map(|i| {
                let first = if matrix.is_condensed() { i + 1 } else { 0 };
                (first..columns.count()).map(move |j| set.lopsided(i, columns, j, with_excess))
            });
            assert!(
                cells.eq(matrix.values().iter().map(|&value| value.into())),
                "{}",
                set.width
            );
        }
    }
    let (device, random) = (&equipped(device), &mut Rng::with_seed(2));
    for (count, width, other_count) in [(141, 3, 521), (133, 19, 5), (35, 147, 131)] {
        let [set, others] =
            [count, other_count].map(|count| Set::<T>::random(count, width, random));
        check(device, &set, &others, Lopsided { scale: 2.0 }, true);
        check(device, &set, &others, &set.formula(), false);
    }
}

fn plane<T: Precision>(count: usize) -> Vec<[T; 2]> {
    let random = &mut Rng::with_seed(3);
    (0..count)
        .map(|_| [(); 2].map(|()| T::nearest(random.u16(..1000).into())))
        .collect()
}

fn a_users_term_has_the_bits_of_the_built_in_one<T: Precision>(device: &Device) {
    let (device, points) = (equipped(device), plane::<T>(300));
    assert_eq!(
        device
            .pairs(&points)
            .reduce(Reciprocal, (Sum, Max, ArgMin))
            .unwrap(),
        device
            .pairs(&points)
            .reduce(InverseDistance::new(), (Sum, Max, ArgMin))
            .unwrap()
    );
}

fn several_values_and_own_reductions<T: Precision>(device: &Device) {
    let device = equipped(device);
    for count in [0, 2, 523] {
        let points = plane::<T>(count);
        let of_pair = |i: usize, j: usize| {
            let [x, y] = [0, 1].map(|axis| points[j][axis].into() - points[i][axis].into());
            (
                [T::rounded((x * x + y * y).sqrt()), x, y],
                (i as u64) << 32 | j as u64,
            )
        };
        let pairs: Vec<_> = (0..count)
            .flat_map(|i| (i + 1..count).map(move |j| of_pair(i, j)))
            .collect();
        let total = |value: fn([f64; 3]) -> f64| sum(pairs.iter().map(|pair| value(pair.0)));
        let length = total(|[r, _, _]| r);

        let [r, x, y] = device
            .pairs(&points)
            .reduce_each(Three, (Sum, Max))
            .unwrap();
        assert_within(r.0, length, T::TOLERANCE * length, count);
        assert_eq!((x.0, y.0), (total(|[_, x, _]| x), total(|[_, _, y]| y)));
        assert_eq!(
            y.1.map(Into::into),
            pairs.iter().map(|pair| pair.0[2]).reduce(f64::max)
        );

        let moments = device.pairs(&points).fold_all(Three, Moments).unwrap();
        assert_eq!(
            (moments[0], moments[2]),
            (pairs.len() as f64, total(|[_, x, y]| x * y))
        );
        assert_within(moments[1], length, T::TOLERANCE * length, count);
        let constrained = device
            .clone()
            .with_threads(1)
            .unwrap()
            .with_memory_limit(100_000);
        assert_eq!(
            constrained.pairs(&points).fold_all(Three, Moments).unwrap(),
            moments
        );

        let above = pairs
            .iter()
            .map(|&([value, ..], pair)| Placed { value, pair })
            .filter(|placed| placed.value > 20.0);
        let mut least: Vec<_> = above.collect();
        least.sort_by(|a, b| a.value.total_cmp(&b.value));
        least.resize(
            2,
            Placed {
                value: f64::INFINITY,
                pair: u64::MAX,
            },
        );
        assert_eq!(
            device
                .pairs(&points)
                .fold(Distance, TwoLeast { floor: 20.0 })
                .unwrap()[..],
            least
        );
    }
}

#[test]
fn what_a_term_needs_is_checked() {
    fn message<T: std::fmt::Debug>(outcome: Result<T>) -> String {
        outcome.unwrap_err().to_string()
    }
    let (device, term) = (Device::cpu(), Lopsided { scale: 1.0 });
    let (points, two) = ([[0.0; 3]; 2], [[0.0; 2]; 2]);
    let (pairs, between) = (
        || device.pairs(&points),
        || device.pairs_between(&points, &points),
    );
    for (found, cause) in [
        (
            message(pairs().reduce_each(Three, Sum)),
            "with 2 coordinates, and these have 3",
        ),
        (message(pairs().reduce(term, Sum)), "reads 2 attributes"),
        (
            message(pairs().attributes(&[1.0, 2.0]).reduce(term, Sum)),
            "was given 1",
        ),
        (
            message(pairs().attributes(&two[..1]).reduce(term, Sum)),
            "1 rows of attributes for 2 points",
        ),
        (
            message(pairs().attributes(&[[0.0; 33]; 2]).reduce(term, Sum)),
            "the limit is 32",
        ),
        (
            message(pairs().other_attributes(&two).reduce(term, Sum)),
            "no other set",
        ),
        (
            message(between().attributes(&two).reduce(term, Sum)),
            "the second's have 0",
        ),
        (
            message(device.distances(&points, term).run()),
            "reads 2 attributes",
        ),
        (
            message(
                device
                    .distances(&points, Metric::Cosine)
                    .attributes(&two)
                    .run(),
            ),
            "reads no attributes",
        ),
    ] {
        assert!(found.contains(cause), "{found}");
    }
}

#[test]
fn a_gpu_without_the_kernels_names_the_function() {
    let (device, points) = (devices::emulator(), plane::<f32>(2));
    let errors = [
        device.pairs(&points).reduce_each(Three, Sum).unwrap_err(),
        device.pairs(&points).fold_all(Three, Moments).unwrap_err(),
        // Its crate has these kernels only for pairs.
        equipped(&device)
            .distances(&points, Reciprocal)
            .run()
            .unwrap_err(),
    ];
    for (error, name) in errors.into_iter().zip(["Three", "Moments", "Reciprocal"]) {
        assert!(
            matches!(error, Error::MissingKernels { .. }) && error.to_string().contains(name),
            "{error}"
        );
    }
}
