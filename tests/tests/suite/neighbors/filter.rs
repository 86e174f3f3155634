//! The search that filters by a rounded product: hard data, and its limits.

use std::ops::ControlFlow;
use std::sync::mpsc::channel;

use equipment::distances::{Rows, bits};
use equipment::emulator::{Emulator, SLOW_CARD};
use equipment::{Precision, gpu_test, on_every_device};
use fastrand::Rng;
use proptest::prelude::*;
use tuplewise::internal::Card;
use tuplewise::{Device, Error, Metric, Table};

use super::{FILTERED, Search};

on_every_device!(
    every_metric<T>,
    hard_data<T>,
    long_lists,
    ragged_shapes,
    any_layout,
    pairs_on_the_radius_where_the_product_cancels,
    easy_rows_are_not_left_and_hard_ones_are,
    any_memory_limit_gives_the_same,
    it_can_be_cancelled,
);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Data {
    Normal,
    TightClumps,
    SortedClumps,
    Copies,
    HugeColumn,
    ManyDecades,
    Outliers,
    Subnormal,
    Huge,
    FarFromTheOrigin,
    SmallIntegers,
}

const ALL_DATA: [Data; 11] = [
    Data::Normal,
    Data::TightClumps,
    Data::SortedClumps,
    Data::Copies,
    Data::HugeColumn,
    Data::ManyDecades,
    Data::Outliers,
    Data::Subnormal,
    Data::Huge,
    Data::FarFromTheOrigin,
    Data::SmallIntegers,
];

impl Data {
    fn rows<T: Precision>(self, count: usize, width: usize, random: &mut Rng) -> Rows<T> {
        let greatest = if size_of::<T>() == 4 { 1e38 } else { 1e307 };
        // Two sets have the same clumps.
        let site =
            |site: usize, axis: usize| Rng::with_seed((site * 100_003 + axis) as u64).f64() - 0.5;
        Rows::from_fn(count, width, |row, axis| {
            let noise = random.f64() + random.f64() + random.f64() - 1.5;
            match self {
                Self::TightClumps => site(row % 7, axis) + noise * 0.1_f64.powi(1 + row as i32 % 7),
                Self::SortedClumps => site(row * 5 / count, axis) + 0.05 * noise,
                Self::Copies if row % 3 == 0 => site(0, axis),
                Self::Copies if row % 3 == 1 => site(row / 20, axis),
                Self::HugeColumn if axis == width / 2 => 1e4 * noise,
                Self::ManyDecades => noise * 10_f64.powi(row as i32 % 25 - 12),
                Self::Outliers if row % 61 == 7 => {
                    noise * [1e5, greatest, 0.0, T::LEAST * 9.0][row / 61 % 4]
                }
                Self::Subnormal => noise * T::LEAST * 100.0,
                Self::Huge => noise * greatest,
                Self::FarFromTheOrigin => 3000.0 + noise,
                Self::SmallIntegers => noise.round(),
                _ => noise,
            }
        })
    }
}

/// With radii that some pair lies exactly on, and just inside.
fn check<T: Precision>(device: &Device, search: Search<T>, counts: &[usize]) {
    let all = search.brute_force();
    let mut distances = all.within(f64::INFINITY).1;
    distances.retain(|&distance| {
        distance.is_finite() && (distance > 0.0 || search.metric == Metric::InnerProduct)
    });
    distances.sort_by(f64::total_cmp);
    let next_up = |radius: f64| match size_of::<T>() {
        4 => (radius as f32).next_up().into(),
        _ => radius.next_up(),
    };
    let radii = distances
        .get(distances.len() / 100)
        .map(|&radius| [radius, next_up(radius)]);
    search.check_against(
        &all,
        device,
        counts,
        radii.as_ref().map_or(&[], |radii| radii),
    );
}

fn every_metric<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(1);
    let (points, others) = (
        Data::Normal.rows::<T>(45, 67, random),
        Data::Normal.rows(150, 67, random),
    );
    for metric in FILTERED {
        check(device, Search::new(&others, None, metric), &[3]);
        check(device, Search::new(&points, Some(&others), metric), &[1]);
    }
}

fn hard_data<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(2);
    for data in ALL_DATA {
        let points = data.rows::<T>(250, 36, random);
        for metric in [Metric::SqEuclidean, Metric::Cosine, Metric::InnerProduct] {
            println!("{data:?}");
            check(device, Search::new(&points, None, metric), &[4]);
        }
    }
}

/// Every row of a clump is a candidate for every other, and yet they are too few to be left to the dense search.
fn long_lists(device: &Device) {
    let mut random = Rng::with_seed(12);
    let mut clumps = |count| {
        let cell = |row: usize, axis| f64::from(u8::from(axis == row % 40)) + 1e-4 * random.f64();
        Rows::<f32>::from_fn(count, 64, cell)
    };
    let (points, others) = (clumps(20), clumps(3000));
    Search::new(&points, Some(&others), Metric::Euclidean).check(device, &[2], &[]);
}

fn ragged_shapes(device: &Device) {
    let random = &mut Rng::with_seed(3);
    for (rows, columns, width, k) in [
        (1, 1, 40, 1),
        (1, 700, 33, 100),
        (129, 127, 1, 11),
        (300, 5, 96, 5),
        (17, 257, 129, 2),
        (64, 131, 64, 3),
        (6, 300, 65, 4),
        (3, 1100, 200, 1024),
    ] {
        let data = Data::Normal;
        let (points, others) = (
            data.rows::<f32>(rows, width, random),
            data.rows(columns, width, random),
        );
        check(
            device,
            Search::new(&points, Some(&others), Metric::InnerProduct),
            &[k],
        );
    }
}

fn any_layout(device: &Device) {
    let (mut random, shape) = (Rng::with_seed(4), (140, 40));
    let values = Vec::from_iter((0..1 + 3 * shape.0 * shape.1).map(|_| random.f32()));
    for strides in [(1, shape.0), (3 * shape.1, 2), (shape.1 + 1, 1)] {
        let found = |device: Device| {
            let table = Table::from_strides(&values[1..], shape, strides).unwrap();
            let found = device
                .neighbors(table, Metric::Correlation)
                .nearest(3)
                .unwrap();
            (
                found.indices.into_vec().unwrap(),
                found.distances.into_vec().unwrap(),
            )
        };
        let expected = found(Device::cpu().always_saving_pairs(false));
        assert!(found(device.clone().always_saving_pairs(true)) == expected);
    }
}

/// Each pair is far from the centre and close together, in values that `f16` holds. So nothing is lost in rounding, and
/// the margin for the product's own sum is all that keeps the pair.
fn pairs_on_the_radius_where_the_product_cancels(device: &Device) {
    let random = &mut Rng::with_seed(5);
    for width in [64, 1000] {
        let mut last = vec![0.0; width];
        let points = Rows::<f32>::from_fn(120, width, |row, axis| {
            if row % 2 == 0 {
                last[axis] = f64::from(random.u32(1500..2000)) * f64::from(u8::from(row % 8 == 0));
            }
            last[axis] + f64::from(u8::from(axis == row % 2 * (1 + row % 60)))
        });
        let search = Search::new(&points, None, Metric::SqEuclidean);
        assert!(search.brute_force().within(2.000_001).0.contains(&[8, 9]));
        search.check(device, &[1], &[2.000_001]);
    }
}

/// The rows that a search for the nearest leaves to the dense one, by how its total grows.
fn rows_left(device: &Device, points: &Rows<f32>) -> u64 {
    let (device, mut totals) = (device.clone().always_saving_pairs(true), Vec::new());
    let job = device
        .neighbors(points.table(), Metric::Euclidean)
        .progress(|progress| {
            totals.push(progress.total);
            ControlFlow::Continue(())
        });
    job.nearest(5).unwrap();
    (totals[totals.len() - 1] - totals[0]) / points.table().rows() as u64
}

fn easy_rows_are_not_left_and_hard_ones_are(device: &Device) {
    let random = &mut Rng::with_seed(6);
    for data in [Data::Normal, Data::FarFromTheOrigin, Data::SortedClumps] {
        assert_eq!(
            rows_left(device, &data.rows(500, 40, random)),
            0,
            "{data:?}"
        );
    }
    assert!((1..30).contains(&rows_left(device, &Data::Outliers.rows(500, 40, random))));
    assert!((167..300).contains(&rows_left(device, &Data::Copies.rows(500, 40, random))));
}

/// From the least that the dense search takes, to more than the filter can use.
fn limits() -> impl Iterator<Item = u64> {
    (0..8).map(|step| (200_000.0 * 1.6_f64.powi(step)) as u64)
}

fn any_memory_limit_gives_the_same(device: &Device) {
    let points = Data::Copies.rows::<f32>(270, 33, &mut Rng::with_seed(7));
    let search = Search::new(&points, None, Metric::Cosine);
    let all = search.brute_force();
    for limit in limits() {
        let device = device
            .clone()
            .always_saving_pairs(true)
            .with_memory_limit(limit);
        let found = search.job(&device).nearest(2).unwrap();
        assert!(
            found.indices.into_vec().unwrap() == all.nearest(2).0,
            "{limit}"
        );
        let mut pairs = Vec::new();
        let streamed = search.job(&device).stream_within(0.9, |block| {
            pairs.extend(block.pairs);
            Ok::<_, Error>(())
        });
        assert!(
            streamed.is_ok() && pairs == all.within(0.9_f32.into()).0,
            "{limit}"
        );
    }
}

#[test]
fn the_emulator_keeps_to_the_limit() {
    let random = &mut Rng::with_seed(8);
    let (points, others) = (
        Data::Copies.rows::<f32>(300, 33, random),
        Data::Copies.rows(200, 33, random),
    );
    let search = Search::new(&points, Some(&others), Metric::Cosine);
    let (sender, launches) = channel();
    for limit in limits() {
        let emulator = Emulator::new(0).reporting_launches(sender.clone());
        let memory = emulator.memory();
        let device = emulator
            .into_device()
            .always_saving_pairs(true)
            .with_memory_limit(limit);
        search.job(&device).nearest_resident(2).unwrap();
        search
            .job(&device)
            .stream_within(0.5, |_| Ok::<_, Error>(()))
            .unwrap();
        assert!(memory.peak() as u64 <= limit && memory.in_use() == 0);
    }
    let entries = Vec::from_iter(launches.try_iter().map(|launch| launch.entry));
    assert!(entries.contains(&"sift_lists".into()) && entries.contains(&"sift_pool".into()));
}

fn it_can_be_cancelled(device: &Device) {
    let points = Data::Copies.rows::<f32>(270, 33, &mut Rng::with_seed(9));
    let device = device.clone().always_saving_pairs(true);
    for is_nearest in [false, true] {
        let run = |most_reports| {
            let mut reports = Vec::new();
            let job = device
                .neighbors(points.table(), Metric::Euclidean)
                .progress(|progress| {
                    reports.push(progress);
                    match reports.len() < most_reports {
                        true => ControlFlow::Continue(()),
                        false => ControlFlow::Break(()),
                    }
                });
            let outcome = if is_nearest {
                job.nearest(2).map(drop)
            } else {
                job.within(2.0).map(drop)
            };
            (outcome, reports)
        };
        let (outcome, reports) = run(usize::MAX);
        outcome.unwrap();
        assert!(reports.is_sorted_by(|a, b| a.done < b.done));
        let (last, before) = reports.split_last().unwrap();
        assert!(last.done == last.total && before.iter().all(|report| report.done < report.total));
        assert!(matches!(run(2).0, Err(Error::Cancelled)));
    }
}

#[test]
fn a_card_without_the_instructions_takes_the_dense_search() {
    let points = Data::Normal.rows::<f32>(140, 40, &mut Rng::with_seed(10));
    for (capability, filters) in [((7, 5), false), ((8, 0), true)] {
        let (sender, launches) = channel();
        let card = Card {
            capability,
            ..SLOW_CARD
        };
        let device = Emulator::new(0)
            .as_card(card)
            .reporting_launches(sender)
            .into_device();
        Search::new(&points, None, Metric::Cosine).check(&device, &[2], &[]);
        assert_eq!(
            launches
                .try_iter()
                .any(|launch| launch.entry == "sift_lists"),
            filters
        );
    }
}

/// A few rows' search does not read a lent set beforehand, whether it filters or not.
fn a_lent_set_must_be_finite(device: &Device) {
    let (mut random, width) = (Rng::with_seed(13), 68);
    let mut values = Vec::from_iter((0..150 * width).map(|_| random.f32()));
    let queries = Rows::<f32>::from_fn(3, width, |row, axis| (row * axis % 5) as f64);
    // The last is finite, though its distances are not.
    for value in [f32::NAN, f32::NEG_INFINITY, f32::MAX] {
        values[149 * width + 66] = value;
        let owner = device.upload(&values).unwrap();
        // SAFETY: the owner has these values, and outlives the loan.
        let lent = unsafe {
            device.borrow_raw::<f32>(owner.device_address().unwrap(), values.len(), width)
        };
        let lent = lent.unwrap();
        for (&metric, filters) in FILTERED[..5]
            .iter()
            .flat_map(|metric| [(metric, false), (metric, true)])
        {
            let device = device.clone().always_saving_pairs(filters);
            let job = || device.neighbors_between(queries.table(), &lent, metric);
            for outcome in [job().nearest(2).map(drop), job().within(0.1).map(drop)] {
                let refusal = outcome.err().map(|error| error.to_string());
                let names_it = refusal.map(|text| {
                    text.contains("second set must be finite, and value 66 of row 149")
                });
                assert_eq!(
                    names_it,
                    (!value.is_finite()).then_some(true),
                    "{value} by {metric}"
                );
            }
        }
    }
}

#[test]
fn a_run_of_hard_rows_is_skipped_and_the_filter_then_resumes() {
    let mut random = Rng::with_seed(14);
    let points = Rows::<f32>::from_fn(
        1100,
        33,
        |row, _| if row < 400 { -0.5 } else { random.f64() },
    );
    // So slow that a batch is one tile.
    let card = Card {
        f32_per_second: 1e7,
        ..SLOW_CARD
    };
    let (sender, launches) = channel();
    let device = Emulator::new(0)
        .as_card(card)
        .reporting_launches(sender)
        .into_device();
    let search = Search::new(&points, None, Metric::Cosine);
    let found = search
        .job(&device.always_saving_pairs(true))
        .nearest(2)
        .unwrap();
    assert!(found.indices.into_vec().unwrap() == search.brute_force().nearest(2).0);
    // Of nine tiles, the first and the third are hard, and one and then three are skipped.
    let batches = launches
        .try_iter()
        .filter(|launch| launch.entry == "sift_lists");
    assert_eq!(batches.count(), 5);
}

proptest! {
    #![proptest_config(crate::property_config(40))]

    #[test]
    fn any_search_on_the_cpu_misses_nothing(
        seed: u64,
        data in prop::sample::select(&ALL_DATA[..]),
        metric in prop::sample::select(&FILTERED[..5]),
        (rows, columns, width) in (0_usize..200, 30_usize..2500, 33_usize..80),
        k in 1_usize..20,
    ) {
        let random = &mut Rng::with_seed(seed);
        let (points, others) = (data.rows::<f32>(rows, width, random), data.rows(columns, width, random));
        check(&Device::cpu(), Search::new(&points, Some(&others), metric), &[k]);
    }
}

/// Against the dense search, at sizes that take many batches and chunks.
fn large<T: Precision>(
    device: &Device,
    data: Data,
    (rows, columns, width): (usize, usize, usize),
    k: usize,
) {
    let random = &mut Rng::with_seed(11);
    let points = data.rows::<T>(rows, width, random);
    let others = (columns > 0).then(|| data.rows(columns, width, random));
    for metric in [Metric::Euclidean, Metric::Cosine, Metric::InnerProduct] {
        let search = Search::new(&points, others.as_ref(), metric);
        let [dense, filtered] =
            [false, true].map(|always| device.clone().always_saving_pairs(always));
        let nearest = |device| {
            let found = search.job(device).nearest(k).unwrap();
            (
                found.indices.into_vec().unwrap(),
                bits(found.distances.as_slice().unwrap()),
            )
        };
        let expected = nearest(&dense);
        assert!(nearest(&filtered) == expected, "{data:?} by {metric}");

        let mut radii = Vec::from_iter(expected.1.iter().map(|&bits| f64::from_bits(bits)));
        radii.retain(|&radius| {
            radius.is_finite() && (radius > 0.0 || metric == Metric::InnerProduct)
        });
        radii.sort_by(f64::total_cmp);
        // Many copies would make a list of most pairs.
        if let Some(&radius) = radii.first().filter(|_| data != Data::Copies) {
            let radius = if data == Data::Normal {
                radii[radii.len() / 2]
            } else {
                radius
            };
            let within = |device| search.job(device).within(radius).unwrap();
            assert!(within(&filtered) == within(&dense), "{data:?} by {metric}");
        }
    }
}

gpu_test! {
    fn a_lent_set_must_be_finite_on_a_gpu() {
        a_lent_set_must_be_finite(&equipment::devices::gpu());
    }

    fn gpu_agrees_with_its_dense_search_on_large_sets() {
        let device = equipment::devices::gpu();
        for data in ALL_DATA {
            large::<f32>(&device, data, (17_001, 0, 100), 10);
        }
        large::<f64>(&device, Data::SortedClumps, (20_000, 9001, 259), 100);
        large::<f32>(&device, Data::TightClumps, (30_000, 70_001, 70), 10);
        large::<f32>(&device, Data::TightClumps, (61, 50_001, 520), 7);
        large::<f32>(&device, Data::Normal, (33, 300_000, 48), 1000);
        large::<f32>(&device, Data::Normal, (300_000, 1000, 48), 1);
    }
}
