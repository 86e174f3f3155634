//! A few rows against very many, which a GPU reads where they lie.

use std::ops::ControlFlow;

use equipment::distances::{Rows, bits, metrics};
use equipment::{Precision, on_every_device};
use fastrand::Rng;
use tuplewise::{Backend, Device, Error, Metric, Table};

on_every_device!(
    every_metric<T>,
    counts_around_each_edge<T>,
    widths_around_each_edge<T>,
    layouts<T>,
    some_rows_in_blocks<T>,
    awkward_values<T>,
    the_long_set_is_not_copied,
);

/// Either set may come first. The bits must be those of the CPU.
#[track_caller]
fn check_bits<T: Precision>(device: &Device, metric: Metric, long: &Table<T>, short: &Table<T>) {
    for (points, others) in [(long, short), (short, long)] {
        let found = device.distances_between(points, others, metric).run();
        let [points, others] = [points, others].map(|table| table.clone().download().unwrap());
        let cpu = Device::cpu();
        let expected = cpu.distances_between(&points, &others, metric).run();
        assert!(
            bits(found.unwrap().values()) == bits(expected.unwrap().values()),
            "{metric} from {points:?} to {others:?}"
        );
    }
}

#[track_caller]
fn check_random<T: Precision>(device: &Device, metric: Metric, counts: [usize; 2], width: usize) {
    let random = &mut Rng::with_seed((counts[1] + width) as u64);
    let [long, short] = counts.map(|count| Rows::<T>::random(metric, count, width, random));
    check_bits(device, metric, &long.table(), &short.table());
    let job = device.distances_between(short.table(), long.table(), metric);
    short.check(Some(&long), metric, &job.rows(..1).run().unwrap());
}

fn every_metric<T: Precision>(device: &Device) {
    for metric in metrics().filter(|&metric| metric != Metric::Haversine) {
        check_random::<T>(device, metric, [515, 3], 7);
    }
    // Several runs of axes.
    for metric in [Metric::Correlation, Metric::InnerProduct, Metric::Chebyshev] {
        check_random::<T>(device, metric, [513, 2], 292);
    }
}

fn counts_around_each_edge<T: Precision>(device: &Device) {
    for (short, long) in [
        (1, 512),
        (4, 639),
        (5, 640),
        (8, 641),
        (9, 512),
        (17, 513),
        (64, 512),
    ] {
        check_random::<T>(device, Metric::Euclidean, [long, short], 6);
    }
    for short in [1, 7, 19] {
        check_random::<T>(device, Metric::SqEuclidean, [513, short], 68);
    }
}

fn widths_around_each_edge<T: Precision>(device: &Device) {
    for width in [1, 2, 4, 8, 9, 16, 17, 32, 33, 63, 64, 129, 260] {
        check_random::<T>(device, Metric::Euclidean, [517, 2], width);
    }
}

fn layouts<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(1);
    for width in [4, 36] {
        let [by_columns, short] = [(width, 516), (3, width)]
            .map(|(count, width)| Rows::<T>::random(Metric::Cosine, count, width, random));
        let long = device.upload(by_columns.table().transposed()).unwrap();
        for metric in [Metric::Euclidean, Metric::Cosine] {
            check_bits(device, metric, &long, &short.table());
        }
    }
}

fn some_rows_in_blocks<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(2);
    let [long, short] =
        [1500, 21].map(|count| Rows::<T>::random(Metric::Euclidean, count, 3, random));
    let limited = device
        .clone()
        .with_memory_limit(24_000 * size_of::<T>() as u64);
    for (points, others, rows) in [(&long, &short, 77..1403), (&short, &long, 2..20)] {
        let job = limited.distances_between(points.table(), others.table(), Metric::Euclidean);
        let mut starts = Vec::new();
        let outcome = job.rows(rows.clone()).stream::<Error>(|block| {
            points.check(Some(others), Metric::Euclidean, &block);
            starts.push(block.row_range().start);
            Ok(())
        });
        outcome.unwrap();
        assert!(starts.len() > 1 && starts[0] == rows.start, "{starts:?}");
    }
    let job = device.distances_between(long.table(), short.table(), Metric::Euclidean);
    let cancelled = job.progress(|_| ControlFlow::Break(())).run();
    assert!(matches!(cancelled, Err(Error::Cancelled)));
}

/// Nothing looks at the long set before its distances are computed.
fn awkward_values<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(3);
    let scales = [
        1.0,
        0.0,
        8.0 * T::LEAST,
        T::GREATEST / 128.0,
        f64::NAN,
        f64::INFINITY,
    ];
    for width in [5, 72] {
        let near = |row: usize, column: usize| (100 + column + row % 2) as f64;
        let long = Rows::<T>::from_fn(520, width, |row, column| match row {
            130..142 => scales[row % 6] * random.f64(),
            400..404 => near(row, column),
            _ => random.f64() - 0.5,
        });
        let short = Rows::<T>::from_fn(2, width, |row, column| row as f64 * near(0, column));
        for metric in [Metric::Euclidean, Metric::Chebyshev, Metric::Cosine] {
            check_bits(device, metric, &long.table(), &short.table());
        }
    }
}

fn the_long_set_is_not_copied(device: &Device) {
    let rows = Rows::<f32>::random(Metric::Cosine, 2000, 64, &mut Rng::with_seed(4));
    let (long, query) = (
        device.upload(rows.table()).unwrap(),
        rows.table().row(1234).unwrap(),
    );
    // The CPU's threads copy a few rows at a time.
    let share = if long.backend() == Backend::Cpu {
        2
    } else {
        16
    };
    let limited = device.clone().with_memory_limit(2000 * 64 * 4 / share);
    let query = Table::from_rows(&query, 64).unwrap();
    let nearest = limited
        .distances_between(query, &long, Metric::Cosine)
        .run();
    assert_eq!(nearest.unwrap().get(0, 1234), Some(0.0));
}
