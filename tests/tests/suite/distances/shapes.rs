//! Every metric and shape against the reference, on sizes and widths at the schedules' edges.

use std::ops::Range;

use equipment::distances::{Rows, bits, metrics};
use equipment::{Precision, on_every_device};
use fastrand::Rng;
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use tuplewise::{Device, Metric, Table};

on_every_device!(
    every_metric_narrow<T>,
    every_metric_wide<T>,
    every_metric_long<T>,
    sizes_around_each_edge<T>,
    widths_around_each_edge<T>,
    the_last_axis_counts<T>,
    inner_products_have_a_diagonal<T>,
    inner_products_that_overflow_can_cancel<T>,
    no_pairs<T>,
    no_columns<T>,
    layouts<T>,
    random_jobs<T>,
);

/// All three shapes of some rows of a set. They must agree with the reference, and bit for bit with
/// each other and with the whole matrix from the CPU.
#[track_caller]
fn check<T: Precision>(
    device: &Device,
    metric: Metric,
    points: &Rows<T>,
    others: &Rows<T>,
    rows: Range<usize>,
) {
    let job = || device.distances(points.table(), metric).rows(rows.clone());
    let (condensed, square) = (job().run().unwrap(), job().square().run().unwrap());
    points.check(None, metric, &condensed);
    assert_eq!(
        (condensed.row_range(), square.row_range()),
        (rows.clone(), rows.clone())
    );
    assert!(bits(square.to_condensed().unwrap().values()) == bits(condensed.values()));

    let cpu = Device::cpu();
    let whole = match cpu.distances(points.table(), metric) {
        job if metric == Metric::InnerProduct => job.square(),
        job => job,
    };
    let whole = whole.run().unwrap().to_square().unwrap();
    let width = whole.width();
    assert!(
        bits(square.values()) == bits(&whole.values()[rows.start * width..rows.end * width]),
        "{metric}"
    );

    let between = device.distances_between(points.table(), others.table(), metric);
    points.check(Some(others), metric, &between.rows(rows).run().unwrap());
}

fn check_random<T: Precision>(device: &Device, metric: Metric, counts: [usize; 2], width: usize) {
    let random = &mut Rng::with_seed((counts[0] + width) as u64);
    let [points, others] = counts.map(|count| Rows::<T>::random(metric, count, width, random));
    check(device, metric, &points, &others, 0..counts[0]);
}

fn every_metric_narrow<T: Precision>(device: &Device) {
    for metric in metrics() {
        check_random::<T>(
            device,
            metric,
            [131, 37],
            if metric == Metric::Haversine { 2 } else { 3 },
        );
    }
}

fn every_metric_wide<T: Precision>(device: &Device) {
    for metric in metrics().filter(|&metric| metric != Metric::Haversine) {
        check_random::<T>(device, metric, [67, 9], 19);
    }
}

/// Several runs of axes, and enough bits for the kernel of wide rows.
fn every_metric_long<T: Precision>(device: &Device) {
    for metric in
        metrics().filter(|metric| !matches!(metric, Metric::Haversine | Metric::Mahalanobis))
    {
        check_random::<T>(device, metric, [35, 5], 651);
    }
}

/// A batch, a slice or a tile ends at each of these powers of two on some device.
fn sizes_around_each_edge<T: Precision>(device: &Device) {
    for edge in [4, 32, 64, 128, 512] {
        for count in [edge - 1, edge, edge + 1] {
            check_random::<T>(device, Metric::Euclidean, [count, 3], 2);
            check_random::<T>(device, Metric::Euclidean, [3, count], 2);
            check_random::<T>(
                device,
                Metric::Euclidean,
                [count.min(255 + count % 3), 3],
                21,
            );
            check_random::<T>(device, Metric::Euclidean, [3, count], 21);
        }
    }
}

fn widths_around_each_edge<T: Precision>(device: &Device) {
    for width in (1..=9).chain([15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 257]) {
        for metric in [Metric::Euclidean, Metric::Jaccard] {
            check_random::<T>(device, metric, [21, 6], width);
        }
    }
}

fn the_last_axis_counts<T: Precision>(device: &Device) {
    for width in [33, 65, 129, 1025] {
        let rows = Rows::<T>::from_fn(3, width, |row, column| match row {
            1 if column == width - 1 => 7.0,
            2 => 1.0,
            _ => 0.0,
        });
        let width = width as f64;
        assert_eq!(
            rows.distances(device, Metric::SqEuclidean),
            [49.0, width, width + 35.0]
        );
    }
}

fn inner_products_have_a_diagonal<T: Precision>(device: &Device) {
    let metric = Metric::InnerProduct;
    for width in [3, 150] {
        let rows = Rows::<T>::random(metric, 133, width, &mut Rng::with_seed(1));
        let job = || device.distances(rows.table(), metric);
        rows.check(None, metric, &job().square().rows(100..).run().unwrap());
    }
    let rows = Rows::<T>::of(&[[1.0, 2.0], [-2.0, 1.0], [-3.0, 0.0]]);
    let job = || device.distances(rows.table(), metric);
    let (condensed, square) = (job().run().unwrap(), job().square().run_resident().unwrap());
    // Rows at a right angle are at 0, and not at -0.
    assert_eq!(bits(condensed.values()), bits(&[0.0, 3.0, -6.0]));
    assert_eq!(square.get(2, 2).unwrap(), Some(T::nearest(-9.0)));
    assert_eq!(condensed.get(2, 2), None);
    let refusal = condensed.to_square().unwrap_err().to_string();
    assert!(refusal.contains("ask the job for a square"), "{refusal}");
}

/// Small whole numbers times a power of two, so that the true sums are known.
fn inner_products_that_overflow_can_cancel<T: Precision>(device: &Device) {
    let (metric, random) = (Metric::InnerProduct, &mut Rng::with_seed(2));
    let large = 2_f64.powi(if size_of::<T>() == 4 { 63 } else { 511 });
    for (count, other_count, width) in [(9, 40, 3), (70, 70, 150), (2, 600, 20)] {
        let mut draw =
            |count| Vec::from_iter((0..count * width).map(|_| f64::from(random.i8(-3..=3))));
        let (x, y) = (draw(count), draw(other_count));
        let scaled = |set: &[f64]| {
            Rows::<T>::from_fn(set.len() / width, width, |row, axis| {
                set[row * width + axis] * large
            })
        };
        let sums = x.chunks(width).flat_map(|x| {
            y.chunks(width)
                .map(move |y| x.iter().zip(y).map(|(u, v)| u * v).sum::<f64>())
        });
        let expected = Vec::from_iter(sums.map(|sum| T::nearest(0.0 - sum * large * large)));
        let (x, y) = (scaled(&x), scaled(&y));
        let found = device.distances_between(x.table(), y.table(), metric).run();
        assert_eq!(found.unwrap().values(), expected);
    }
    let huge = if size_of::<T>() == 4 { 1.1e30 } else { 1.1e300 };
    let rows = Rows::<T>::of(&[[huge, huge], [huge, -huge], [1.0, 0.0]]);
    let found = device.neighbors(rows.table(), metric).nearest(2).unwrap();
    assert_eq!(found.indices.into_vec().unwrap()[..2], [2, 1]);
    assert_eq!(
        found.distances.into_vec().unwrap()[..2],
        [-huge, 0.0].map(T::nearest)
    );
    let least = T::LEAST * 1e10;
    let rows = Rows::<T>::of(&[[f64::INFINITY], [least]]);
    assert_eq!(rows.distances(device, metric), [f64::NEG_INFINITY]);
}

fn no_pairs<T: Precision>(device: &Device) {
    for metric in metrics() {
        let [none, one] = [0, 1].map(|count| Rows::<T>::from_fn(count, 2, |_, _| 1.0));
        let to_itself = if metric == Metric::InnerProduct {
            -2.0
        } else {
            0.0
        };
        for (rows, square) in [(&none, &[][..]), (&one, &[T::nearest(to_itself)])] {
            assert!(rows.distances(device, metric).is_empty());
            assert_eq!(
                device
                    .distances(rows.table(), metric)
                    .square()
                    .run()
                    .unwrap()
                    .values(),
                square
            );
        }
        for (points, others) in [(&none, &one), (&one, &none)] {
            let matrix = device
                .distances_between(points.table(), others.table(), metric)
                .run()
                .unwrap();
            assert_eq!(
                matrix.to_matrix().unwrap().shape(),
                (points.table().rows(), others.table().rows())
            );
        }
    }
}

fn no_columns<T: Precision>(device: &Device) {
    for metric in metrics().filter(|&metric| metric != Metric::Haversine) {
        check_random::<T>(device, metric, [5, 3], 0);
    }
}

fn layouts<T: Precision>(device: &Device) {
    let by_columns = [0.0, 3.0, 9.0, 0.0, 4.0, 12.0].map(T::nearest);
    let with_gaps = [0.0, -1.0, 0.0, 3.0, -1.0, 4.0, 9.0, -1.0, 12.0].map(T::nearest);
    let tables = [
        Table::from_strides(&by_columns, (3, 2), (1, 3)),
        Table::from_strides(&with_gaps, (3, 2), (3, 2)),
        Table::from_columns(by_columns.chunks(3)),
    ];
    let plain = Rows::<T>::of(&[[0.0, 0.0], [3.0, 4.0], [9.0, 12.0]]);
    assert_eq!(
        plain.distances(device, Metric::Euclidean),
        [5.0, 15.0, 10.0]
    );
    for table in tables.map(Result::unwrap) {
        for table in [device.upload(&table).unwrap(), table] {
            for metric in [Metric::Euclidean, Metric::SEuclidean, Metric::Cosine] {
                let matrix = device.distances(&table, metric).run().unwrap();
                assert_eq!(
                    bits(matrix.values()),
                    bits(&plain.distances(device, metric))
                );
            }
        }
    }
}

fn random_jobs<T: Precision>(device: &Device) {
    let metric = prop::sample::select(vec![
        Metric::Euclidean,
        Metric::CityBlock,
        Metric::Canberra,
        Metric::Cosine,
    ]);
    let width = prop::sample::select(vec![1, 3, 7, 24]);
    let jobs = (
        metric,
        width,
        0..700_usize,
        0..700_usize,
        0..150_usize,
        any::<u64>(),
    );
    let mut runner = TestRunner::new(crate::property_config(12));
    let outcome = runner.run(
        &jobs,
        |(metric, width, count, other_count, length, seed)| {
            let random = &mut Rng::with_seed(seed);
            let [points, others] =
                [count, other_count].map(|count| Rows::<T>::random(metric, count, width, random));
            let start = random.usize(..=count);
            check(
                device,
                metric,
                &points,
                &others,
                start..count.min(start + length),
            );
            Ok(())
        },
    );
    outcome.unwrap();
}
