//! Streams, memory limits, progress and cancellation.

use std::ops::ControlFlow;

use equipment::distances::Rows;
use equipment::emulator::Emulator;
use equipment::on_every_device;
use fastrand::Rng;
use tuplewise::{Device, Error, Metric, Neighbors, Result};

use super::{Search, each_search};

on_every_device!(
    the_least_memory_gives_the_same,
    a_result_too_large_can_be_streamed,
    a_failing_callback_ends_the_job,
    reports_and_cancels,
);

fn cloud(count: usize) -> Rows<f64> {
    let random = &mut Rng::with_seed(1);
    Rows::from_fn(count, 3, |_, _| random.f64())
}

fn gather(job: Neighbors<f64>, radius: f64) -> Result<(Vec<[usize; 2]>, Vec<f64>)> {
    let (mut pairs, mut distances) = (Vec::new(), Vec::new());
    job.stream_within(radius, |block| {
        assert!(!block.pairs.is_empty() && block.pairs.len() == block.distances.len());
        pairs.extend(block.pairs);
        distances.extend(block.distances);
        Ok::<_, Error>(())
    })?;
    Ok((pairs, distances))
}

fn nearest(job: Neighbors<f64>, k: usize) -> Result<(Vec<usize>, Vec<f64>)> {
    let found = job.nearest(k)?;
    Ok((found.indices.into_vec()?, found.distances.into_vec()?))
}

/// The limit that the error names.
fn least_memory<R>(device: &Device, run: impl Fn(&Device) -> Result<R>) -> u64 {
    let needed = |limit| match run(&device.clone().with_memory_limit(limit)) {
        Err(Error::MemoryLimit { needed, .. }) => needed,
        _ => panic!("the job did not ask for memory"),
    };
    let least = needed(0);
    assert_eq!(needed(least - 1), least);
    least
}

fn the_least_memory_gives_the_same(device: &Device) {
    let points = cloud(90);
    for metric in [
        Metric::Euclidean,
        Metric::SEuclidean,
        Metric::Mahalanobis,
        Metric::Canberra,
    ] {
        let search = Search::new(&points, None, metric);
        let all = search.brute_force();
        let radius = all.quantile(0.6);
        for device in each_search(device, metric) {
            let limited = |bytes| device.clone().with_memory_limit(bytes);
            let for_nearest = least_memory(&device, |device| nearest(search.job(device), 5));
            let for_stream = least_memory(&device, |device| gather(search.job(device), radius));
            for more in [0, 20_000] {
                let found = nearest(search.job(&limited(for_nearest + more)), 5);
                assert!(found.unwrap() == all.nearest(5), "{metric} {more}");
                let found = gather(search.job(&limited(for_stream + more)), radius);
                assert!(found.unwrap() == all.within(radius), "{metric} {more}");
            }
        }
    }
}

#[test]
fn the_emulator_keeps_to_the_limit() {
    let points = cloud(300);
    let search = Search::new(&points, None, Metric::Euclidean);
    for prunes in [false, true] {
        for streams in [false, true] {
            let run = |device: &Device| match streams {
                true => gather(search.job(device), 2.0).map(drop),
                false => search.job(device).nearest_resident(3).map(drop),
            };
            let emulator = Emulator::new(0);
            let memory = emulator.memory();
            let device = emulator.into_device().always_saving_pairs(prunes);
            let limit = least_memory(&device, run) + 30_000;
            run(&device.with_memory_limit(limit)).unwrap();
            assert!(memory.peak() as u64 <= limit && memory.in_use() == 0);
        }
    }
}

fn a_result_too_large_can_be_streamed(device: &Device) {
    let points = cloud(400);
    let search = Search::new(&points, None, Metric::Euclidean);
    let all = search.brute_force();
    for device in each_search(
        &device.clone().with_memory_limit(1 << 20),
        Metric::Euclidean,
    ) {
        let error = search.job(&device).within(2.0).unwrap_err();
        assert!(matches!(error, Error::ResultTooLarge { .. }), "{error}");
        assert!(error.to_string().contains("stream it"));
        assert!(gather(search.job(&device), 2.0).unwrap() == all.within(2.0));
        assert!(search.job(&device).within(0.1).unwrap().pairs == all.within(0.1).0);
    }
}

fn a_failing_callback_ends_the_job(device: &Device) {
    let points = cloud(400);
    for device in each_search(
        &device.clone().with_memory_limit(1 << 20),
        Metric::Euclidean,
    ) {
        let mut calls = 0;
        let job = device.neighbors(points.table(), Metric::Euclidean);
        let outcome = job.stream_within(2.0, |_| -> Result<(), Box<dyn std::error::Error>> {
            calls += 1;
            Err("the disk is full".into())
        });
        assert_eq!(
            (outcome.unwrap_err().to_string().as_str(), calls),
            ("the disk is full", 1)
        );
    }
}

fn reports_and_cancels(device: &Device) {
    let points = cloud(200);
    for device in each_search(
        &device.clone().with_memory_limit(256 << 10),
        Metric::Euclidean,
    ) {
        for streams in [false, true] {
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
                let outcome = match streams {
                    true => gather(job, 0.2).map(drop),
                    false => nearest(job, 2).map(drop),
                };
                (outcome, reports)
            };
            let (outcome, reports) = run(usize::MAX);
            outcome.unwrap();
            let (first, last) = (reports[0], reports[reports.len() - 1]);
            assert!(first.done == 0 && last.done == last.total && last.total > 0);
            assert!(reports.is_sorted_by(|a, b| a.done < b.done));

            let (outcome, reports) = run(2);
            assert!(matches!(outcome, Err(Error::Cancelled)) && reports.len() == 2);
        }
    }
}
