//! Blocks, memory limits, progress and cancellation.

use std::ops::ControlFlow;
use std::sync::mpsc;
use std::time::Duration;

use equipment::distances::{Rows, bits};
use equipment::emulator::Emulator;
use equipment::{Precision, on_every_device};
use fastrand::Rng;
use rayon::prelude::*;
use tuplewise::{Device, Distances, Error, Metric};

on_every_device!(
    no_tile_is_skipped,
    blocks_have_the_bits_of_the_whole<T>,
    a_failing_callback_ends_the_job,
    reports_and_cancels,
);

/// The values of all the blocks, and how many there were.
fn gather<T: Precision>(job: Distances<T>) -> tuplewise::Result<(Vec<T>, usize)> {
    let (mut values, mut blocks, mut next_row) = (Vec::new(), 0, None);
    job.stream(|block| {
        assert_eq!(
            block.row_range().start,
            next_row.unwrap_or(block.row_range().start)
        );
        values.extend(block.values());
        (blocks, next_row) = (blocks + 1, Some(block.row_range().end));
        Ok::<_, Error>(())
    })?;
    Ok((values, blocks))
}

/// The limit that the error names.
fn least_memory<T: Precision>(job: Distances<T>) -> u64 {
    match gather(job) {
        Err(Error::MemoryLimit { needed, .. }) => needed,
        _ => panic!("the job did not ask for memory"),
    }
}

fn no_tile_is_skipped(device: &Device) {
    let rows = Rows::<f64>::from_fn(2051, 2, |row, column| ((3 + column) * row) as f64);
    let expected: Vec<f64> = (0..2051)
        .rev()
        .flat_map(|after| (1..=after).map(|gap| f64::from(5 * gap)))
        .collect();
    assert_eq!(expected.iter().sum::<f64>(), 7_189_780_500.0);
    assert!(rows.distances(device, Metric::Euclidean) == expected);
    let small = device.clone().with_memory_limit(256 << 10);
    assert!(
        gather(small.distances(rows.table(), Metric::Euclidean))
            .unwrap()
            .0
            == expected
    );
}

fn blocks_have_the_bits_of_the_whole<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(1);
    for (metric, width) in [
        (Metric::Euclidean, 3),
        (Metric::Mahalanobis, 24),
        (Metric::Canberra, 3),
    ] {
        let [points, others] =
            [140, 33].map(|count| Rows::<T>::random(metric, count, width, random));
        let limited = |bytes| device.clone().with_memory_limit(bytes);
        for shape in 0..3 {
            fn job<'a, T: Precision>(
                device: &'a Device,
                sets: [&'a Rows<T>; 2],
                metric: Metric,
                shape: u8,
            ) -> Distances<'a, T> {
                match shape {
                    0 => device.distances(sets[0].table(), metric),
                    1 => device.distances(sets[0].table(), metric).square().rows(7..),
                    _ => device.distances_between(sets[0].table(), sets[1].table(), metric),
                }
            }
            let sets = [&points, &others];
            let whole = job(device, sets, metric, shape).run().unwrap();
            let least = least_memory(job(&limited(0), sets, metric, shape));
            assert_eq!(
                least_memory(job(&limited(least - 1), sets, metric, shape)),
                least
            );
            for limit in [least, least + 12_000] {
                let (values, blocks) = gather(job(&limited(limit), sets, metric, shape)).unwrap();
                assert!(
                    blocks > 1 && bits(&values) == bits(whole.values()),
                    "{metric} {shape} {limit}"
                );
            }
        }
    }
}

fn line(count: usize) -> Vec<f32> {
    (0..count).map(|k| k as f32).collect()
}

fn a_failing_callback_ends_the_job(device: &Device) {
    let (device, points) = (device.clone().with_memory_limit(64 << 10), line(300));
    let job = || device.distances(&points, Metric::Euclidean);
    let mut calls = 0;
    let outcome = job().stream(|_| -> Result<(), Box<dyn std::error::Error>> {
        calls += 1;
        Err("the disk is full".into())
    });
    assert_eq!(
        (outcome.unwrap_err().to_string(), calls),
        ("the disk is full".into(), 1)
    );

    assert_eq!(gather(job()).unwrap().0.len(), 300 * 299 / 2);
}

fn reports_and_cancels(device: &Device) {
    let (small, points) = (device.clone().with_memory_limit(64 << 10), line(300));
    for is_streamed in [false, true] {
        let run = |last_call: usize| {
            let mut reports = Vec::new();
            let job =
                if is_streamed { &small } else { device }.distances(&points, Metric::Euclidean);
            let job = job.progress(|progress| {
                reports.push(progress);
                if reports.len() == last_call {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            });
            let outcome = if is_streamed {
                gather(job).map(drop)
            } else {
                job.run().map(drop)
            };
            (outcome, reports)
        };
        let (outcome, reports) = run(usize::MAX);
        let last = reports[reports.len() - 1];
        assert!(
            outcome.is_ok()
                && reports[0].done == 0
                && last.done == last.total
                && last.computing > Duration::ZERO
        );
        assert!(reports.is_sorted_by(|earlier, later| earlier.done < later.done));
        for last_call in [1, 2] {
            let (outcome, reports) = run(last_call);
            assert!(matches!(outcome, Err(Error::Cancelled)) && reports.len() == last_call);
        }
    }
}

#[test]
fn a_gpu_job_keeps_to_its_memory_limit_and_frees_all() {
    let emulator = Emulator::new(0);
    let (memory, limit) = (emulator.memory(), 40_000);
    let device = emulator.into_device().with_memory_limit(limit);
    gather(device.distances(&line(700), Metric::Euclidean).square()).unwrap();
    assert!((limit / 2..=limit).contains(&(memory.peak() as u64)));
    device.trim().unwrap();
    assert_eq!(memory.in_use(), 0);
}

#[test]
fn the_next_block_is_computed_while_one_is_taken() {
    let emulator = Emulator::new(0);
    let (sender, launches) = mpsc::channel();
    let device = emulator
        .reporting_launches(sender)
        .into_device()
        .with_memory_limit(40_000);
    let mut blocks = 0;
    let outcome = device.distances(&line(300), Metric::Euclidean).stream(|_| {
        // One launch prepares the rows, and one computes each of the first two blocks.
        for _ in 0..3 {
            launches.recv_timeout(Duration::from_secs(60)).unwrap();
        }
        blocks += 1;
        Err(Error::Cancelled)
    });
    assert!(outcome.is_err() && blocks == 1);
}

#[test]
fn jobs_can_stream_from_every_thread_of_a_pool() {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(2)
        .build()
        .unwrap();
    let (device, points) = (Device::cpu().with_memory_limit(1 << 20), line(1500));
    let count = |_| {
        gather(device.distances(&points, Metric::Euclidean))
            .unwrap()
            .0
            .len()
    };
    assert_eq!(
        pool.install(|| (0..8).into_par_iter().map(count).sum::<usize>()),
        8 * 1500 * 1499 / 2
    );
}

#[test]
fn blocks_grow_where_that_saves_work() {
    let device = Device::cpu().with_threads(1).unwrap();
    let first_block = |job: Distances<f64>| {
        let mut first = None;
        let outcome = job.stream(|block| {
            first = Some(block.into_owned());
            Err(Error::Cancelled)
        });
        assert!(outcome.is_err());
        first.unwrap().row_range()
    };
    let copies = |shape| tuplewise::Table::from_strides(&[1.0], shape, (0, 0)).unwrap();
    assert_eq!(
        first_block(device.distances(copies((1 << 20, 2)), Metric::Euclidean)),
        0..4
    );
    assert_eq!(
        first_block(device.distances(copies((1 << 20, 16)), Metric::Euclidean)),
        0..8
    );
    assert_eq!(
        first_block(
            device
                .distances(copies((2100, 128)), Metric::Euclidean)
                .square()
        ),
        0..2100
    );
}
