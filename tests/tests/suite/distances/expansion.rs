//! Wide rows, whose squared distances come from their products where little cancels.

use equipment::distances::{Rows, bits};
use equipment::emulator::{Emulator, OTHER_CARDS};
use equipment::{Precision, assert_within, on_every_device};
use fastrand::Rng;
use proptest::prelude::*;
use tuplewise::internal::Card;
use tuplewise::reductions::{Max, Min};
use tuplewise::{Bins, Device, Metric};

on_every_device!(
    each_pair_decides_alone<T>,
    any_rows_of_any_shape<T>,
    extreme_rows<T>,
    unstored_jobs_agree<T>,
);

/// Between them, they lead a block through both of its passes in either order, over a list and over a whole slice.
#[derive(Clone, Copy, Debug)]
enum Data {
    Centred,
    /// So few rows are alike that their pairs are listed.
    FewCopies,
    /// The list takes two rounds.
    TenClumps,
    ThreeClumps,
    FarAway,
    FarAwayButOne,
    FarAwayButSome,
    /// Many pairs lie on each side of the test, and close to it.
    AtTheLimit,
}

const EVERY_KIND: [Data; 8] = [
    Data::Centred,
    Data::FewCopies,
    Data::TenClumps,
    Data::ThreeClumps,
    Data::FarAway,
    Data::FarAwayButOne,
    Data::FarAwayButSome,
    Data::AtTheLimit,
];

impl Data {
    fn rows<T: Precision>(self, count: usize, width: usize) -> Rows<T> {
        let noise = |row: usize, axis: usize| {
            Rng::with_seed(Rng::with_seed((row << 20 | axis) as u64).u64(..)).f64() - 0.5
        };
        // Noise has a variance of a twelfth.
        let at_the_limit = ((1.0 / share::<T>(width) - 1.0) / 12.0).sqrt();
        Rows::from_fn(count, width, |row, axis| match self {
            Self::Centred => noise(row, axis),
            Self::FewCopies => noise(row % 61, axis),
            Self::TenClumps => noise(row % 10, axis) + 1e-3 * noise(row + 10, axis),
            Self::ThreeClumps => noise(row % 3, axis) + 1e-3 * noise(row + 3, axis),
            Self::FarAwayButOne if row == 9 => noise(row, axis),
            Self::FarAwayButSome if row % 9 == 0 => noise(row, axis),
            Self::AtTheLimit => at_the_limit + noise(row, axis),
            _ => 100.0 + noise(row, axis),
        })
    }
}

fn run<T>(width: usize) -> usize {
    let root = (0..)
        .map(|bits| 1 << bits)
        .find(|run| 2 * run * run > width);
    root.unwrap()
        .max(if size_of::<T>() == 4 { 32 } else { 256 })
}

/// Of the two norms, the share that a squared distance must keep.
fn share<T: Precision>(width: usize) -> f64 {
    let roundings = run::<T>(width).min(width) + width.div_ceil(run::<T>(width)) - 1;
    let allowed = if size_of::<T>() == 4 { 330.0 } else { 1790.0 };
    T::rounded((roundings + 6) as f64 * T::rounded(1.0 / allowed)).min(0.5)
}

/// The definition for ordinary magnitudes and widths up to 4,096, a rounding at a time. It also tells whether the
/// product was accepted.
fn squared_distance<T: Precision>(x: &[f64], y: &[f64]) -> (f64, bool) {
    let fused = |a: f64, b: f64, c: f64| match size_of::<T>() {
        4 => (a as f32).mul_add(b as f32, c as f32).into(),
        _ => a.mul_add(b, c),
    };
    let add = |a: f64, b: f64| T::rounded(a + b);
    let dot = |x: &[f64], y: &[f64], run: usize| {
        let of_run = |(x, y): (&[f64], &[f64])| {
            (x.iter().zip(y)).fold(0.0, |sum, (&u, &v)| fused(u, v, sum))
        };
        x.chunks(run).zip(y.chunks(run)).map(of_run).fold(0.0, add)
    };
    let norm = |row: &[f64]| {
        let step = |(sum, lost): (f64, f64), &value: &f64| {
            let term = fused(value, value, lost);
            (add(sum, term), add(term, -add(add(sum, term), -sum)))
        };
        row.iter().fold((0.0, 0.0), step).0
    };
    let norms = add(norm(x), norm(y));
    let expanded = fused(-2.0, dot(x, y, run::<T>(x.len())), norms);
    if expanded >= T::rounded(norms * share::<T>(x.len())) {
        return (expanded, true);
    }
    let differences = Vec::from_iter(x.iter().zip(y).map(|(&u, &v)| add(u, -v)));
    (dot(&differences, &differences, 128), false)
}

fn each_pair_decides_alone<T: Precision>(device: &Device) {
    let narrow = EVERY_KIND.map(|data| (data, 67, 131, 67));
    let long = [
        (Data::FewCopies, 5, 70, 531),
        (Data::AtTheLimit, 35, 9, 531),
    ];
    for (data, count, others, width) in narrow.into_iter().chain(long) {
        let (rows, columns) = (data.rows::<T>(count, width), data.rows::<T>(others, width));
        let (mut expected, mut accepted) = (Vec::new(), 0);
        let wide_columns = columns.widened();
        for x in rows.widened() {
            for y in &wide_columns {
                let (square, is_accepted) = squared_distance::<T>(&x, y);
                expected.push(T::nearest(square));
                accepted += usize::from(is_accepted);
            }
        }
        let share = accepted as f64 / expected.len() as f64;
        let shares = match data {
            Data::Centred | Data::FewCopies | Data::TenClumps => 0.85..1.0,
            Data::ThreeClumps | Data::AtTheLimit | Data::FarAwayButSome => 0.1..0.8,
            Data::FarAway | Data::FarAwayButOne => 0.0..0.03,
        };
        assert!(shares.contains(&share), "{data:?} accepts {share}");
        let job = device.distances_between(rows.table(), columns.table(), Metric::SqEuclidean);
        let found = job.run().unwrap();
        assert!(bits(found.values()) == bits(&expected), "{data:?}, {width}");
    }
}

/// Rows that start anywhere, against the same rows of the whole matrix on the CPU.
fn any_rows_of_any_shape<T: Precision>(device: &Device) {
    let cpu = Device::cpu();
    for (data, metric) in [
        (Data::FewCopies, Metric::Euclidean),
        (Data::AtTheLimit, Metric::Cosine),
        (Data::FarAwayButOne, Metric::Euclidean),
    ] {
        let rows = data.rows::<T>(139, 64);
        let whole = cpu.distances(rows.table(), metric).run().unwrap();
        rows.check(None, metric, &whole);
        let job = || device.distances(rows.table(), metric);
        let between = device.distances_between(rows.table(), rows.table(), metric);
        for job in [
            job().rows(3..),
            job().square().rows(7..30),
            between.rows(133..138),
        ] {
            let found = job.run().unwrap();
            for i in found.row_range() {
                let same =
                    |j| bits(&[found.get(i, j).unwrap()]) == bits(&[whole.get(i, j).unwrap()]);
                assert!((i..139).all(same), "{data:?}, row {i}");
                assert!(
                    found.is_condensed() || (0..i).all(same),
                    "{data:?}, row {i}"
                );
            }
        }
    }
    // More rows of tiles than make a band.
    let (rows, columns) = (
        Data::Centred.rows::<T>(1155, 64),
        Data::Centred.rows::<T>(130, 64),
    );
    let tall = |device: &Device| {
        let job = device.distances_between(rows.table(), columns.table(), Metric::Euclidean);
        bits(job.run().unwrap().values())
    };
    assert!(tall(device) == tall(&cpu));
}

/// Norms that overflow, underflow or are NaN leave a pair to its differences.
fn extreme_rows<T: Precision>(device: &Device) {
    let (tiny, huge) = (T::LEAST.sqrt(), T::GREATEST.sqrt());
    let scales = [
        1.0,
        0.0,
        tiny * 1e-9,
        tiny,
        tiny * 1e4,
        tiny * 1e9,
        huge / 1e4,
        huge / 8.0,
        huge,
        huge * 1e9,
    ];
    // The fewer rows have so few pairs that those are listed.
    for count in [20, 60] {
        let random = &mut Rng::with_seed(1);
        let rows = Rows::<T>::from_fn(count, 70, |row, _| scales[row % 10] * (random.f64() - 0.5));
        let found = device
            .distances(rows.table(), Metric::Euclidean)
            .run()
            .unwrap();
        let wide = rows.widened();
        for (i, j) in (0..count).flat_map(|j| (0..j).map(move |i| (i, j))) {
            let differences = wide[i].iter().zip(&wide[j]).map(|(u, v)| u - v);
            let expected = differences.fold(0.0, f64::hypot);
            let allowed = 50.0 * T::EPSILON * expected;
            assert_within(found.get(i, j).unwrap().into(), expected, allowed, (i, j));
        }
        let on_cpu = rows.distances(&Device::cpu(), Metric::Euclidean);
        assert_eq!(bits(found.values()), bits(&on_cpu));
    }
    let rows = Rows::<T>::from_fn(3, 70, |row, axis| match (row, axis) {
        (1, 69) => f64::INFINITY,
        (2, 0) => f64::NAN,
        _ => (row + axis) as f64,
    });
    for metric in [Metric::Euclidean, Metric::SqEuclidean] {
        let expected = [f64::INFINITY, f64::NAN, f64::NAN];
        assert_eq!(bits(&rows.distances(device, metric)), bits(&expected));
    }
}

fn unstored_jobs_agree<T: Precision>(device: &Device) {
    let (cpu, rows) = (Device::cpu(), Data::AtTheLimit.rows::<T>(133, 70));
    for metric in [Metric::Euclidean, Metric::SqEuclidean, Metric::Cosine] {
        let square = cpu.distances(rows.table(), metric).square();
        let square = square.run().unwrap();
        let others = |i: usize| {
            let row = square.row(i).unwrap().iter().enumerate();
            row.filter(move |&(j, _)| j != i)
                .map(|(_, &value)| value.into())
        };
        let least = Vec::from_iter((0..133).map(|i| others(i).fold(f64::INFINITY, f64::min)));
        let greatest = Vec::from_iter((0..133).map(|i| others(i).fold(0.0, f64::max)));

        let job = || device.pairs(rows.table());
        let extremes = job().per_point().reduce(metric, (Min, Max)).unwrap();
        let (low, high) = extremes.into_iter().unzip();
        let flat = |values: Vec<Option<T>>| bits(&Vec::from_iter(values.into_iter().flatten()));
        assert_eq!(
            (flat(low), flat(high)),
            (bits(&least), bits(&greatest)),
            "{metric}"
        );
        let of_all = job().reduce(metric, Max).unwrap().unwrap().into();
        assert_eq!(greatest.iter().copied().fold(0.0, f64::max), of_all);
        let nearest = device.neighbors(rows.table(), metric).nearest(1).unwrap();
        assert_eq!(
            bits(&nearest.distances.into_vec().unwrap()),
            bits(&least),
            "{metric}"
        );

        // A histogram of the Euclidean distance is the one exception.
        if metric != Metric::Euclidean {
            let mut edges = Vec::from_iter(others(0));
            edges.sort_by(f64::total_cmp);
            edges.dedup();
            let all = rows.distances(&cpu, metric);
            let count =
                |bin: &[f64]| all.iter().filter(|&d| (bin[0]..bin[1]).contains(d)).count() as u64;
            let bins = Bins::from_edges(&edges).unwrap();
            let found = device.histogram(rows.table(), &bins).metric(metric).run();
            let expected = Vec::from_iter(edges.windows(2).map(count));
            let but_last = expected.len() - 1;
            assert_eq!(
                found.unwrap().counts[..but_last],
                expected[..but_last],
                "{metric}"
            );
        }
    }
}

#[test]
fn every_card_has_the_same_bits() {
    let [oldest, hopper] = OTHER_CARDS.map(|card| Emulator::new(1).as_card(card).into_device());
    each_pair_decides_alone::<f32>(&oldest);
    extreme_rows::<f32>(&oldest);
    each_pair_decides_alone::<f64>(&hopper);
    extreme_rows::<f64>(&hopper);
}

equipment::gpu_test! {
    fn a_gpu_has_those_bits_with_the_oldest_kernels() {
        let driver = tuplewise::internal::open_gpu(0).unwrap();
        let card = Card { capability: (7, 0), ..driver.card() };
        let device = Device::posing_as(driver, card);
        each_pair_decides_alone::<f32>(&device);
        each_pair_decides_alone::<f64>(&device);
    }
}

/// Every run starts with a large term, so that the small equal ones after it are all rounded the same way. The rows
/// are multiples of one, whose distances keep from none of their norms to twice the least that is accepted.
fn keeps_the_bound<T: Precision>(width: usize, small: f64, period: usize) {
    let cell = |row: usize, axis: usize| {
        let kept = share::<T>(width) * row as f64 / 8.0 * 0.99;
        let multiple = (1.0 - (kept * (2.0 - kept)).sqrt()) / (1.0 - kept);
        multiple
            * if axis.is_multiple_of(period) {
                1.0
            } else {
                (small * T::EPSILON).sqrt()
            }
    };
    let rows = Rows::<T>::from_fn(17, width, cell);
    let matrix = Device::cpu()
        .distances(rows.table(), Metric::Euclidean)
        .rows(..1)
        .run();
    rows.check(None, Metric::Euclidean, &matrix.unwrap());
}

proptest! {
    #![proptest_config(crate::property_config(200))]

    #[test]
    fn biased_roundings_keep_the_bound(
        width in prop_oneof![64..300_usize, 300..=4096_usize, Just(4096)],
        small in prop_oneof![0.2..0.8, 0.0..1e3],
        period in prop::sample::select(vec![1, 32, 64, 256, 4096]),
    ) {
        keeps_the_bound::<f32>(width, small, period);
        keeps_the_bound::<f64>(width, small, period);
    }
}
