//! Jobs across ranks, which threads stand in for. The command's tests use a real `mpirun`.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use equipment::ranks::on_ranks;
use equipment::{devices, gpu_test, on_every_device};
use probe::pairs::Reciprocal;
use tuplewise::reductions::Sum;
use tuplewise::terms::Distance;
use tuplewise::{Device, Error, Formula, Metric, Progress, Table};

use crate::jobs::{self, Call, bits, points};
use crate::own::equipped;

on_every_device!(
    more_ranks_than_tiles,
    a_wide_gradient_and_an_own_term,
    a_failure_ends_every_rank
);

/// Each rank has limits of its own, which change its steps.
fn have_the_bits_of_one_process(device: &Device, count: usize, sizes: &[usize]) {
    let points = points::<f32>(count);
    for (name, job) in jobs::spread() {
        let alone = bits(job(&Call::new(device, &points)).unwrap());
        for &size in sizes {
            let found = on_ranks(size, |ranks, rank| {
                let device = device.clone().with_threads(1 + rank % 2).unwrap();
                let device = device.with_memory_limit(u64::MAX >> (rank % 2 * 34));
                let call = Call {
                    ranks: Some(ranks),
                    ..Call::new(&device, &points)
                };
                bits(job(&call).unwrap())
            });
            assert!(
                found.iter().all(|found| *found == alone),
                "{name} on {size} ranks"
            );
        }
    }
}

fn more_ranks_than_tiles(device: &Device) {
    have_the_bits_of_one_process(device, 13, &[1, 5]);
    for count in [0, 1] {
        let points = points::<f32>(count);
        let sums = on_ranks(3, |ranks, _| {
            let job = || device.pairs(&points).across(ranks);
            (
                job().reduce(Distance, Sum).unwrap(),
                job().gradient(Distance).unwrap().sum,
            )
        });
        assert_eq!(sums, [(0.0, 0.0); 3]);
    }
}

#[test]
fn the_bits_are_the_same_on_the_cpu() {
    have_the_bits_of_one_process(&Device::cpu(), 2999, &[1, 2, 3, 7]);
}

#[test]
fn the_bits_are_the_same_on_the_emulator() {
    have_the_bits_of_one_process(&devices::emulator().always_saving_pairs(true), 1100, &[3]);
    // Enough tiles for several nodes of the fold.
    let (device, points) = (devices::emulator(), points::<f32>(3001));
    let alone = device.pairs(&points).reduce(Distance, Sum).unwrap();
    let sums = on_ranks(2, |ranks, rank| {
        let device = device.clone().with_memory_limit([u64::MAX, 80_000][rank]);
        device
            .pairs(&points)
            .across(ranks)
            .reduce(Distance, Sum)
            .unwrap()
    });
    assert_eq!(sums, [alone; 2]);
}

gpu_test! {
    fn the_bits_are_the_same_on_the_gpu() {
        for count in [2999, 70_001] {
            have_the_bits_of_one_process(&devices::gpu(), count, &[1, 2, 3, 7]);
        }
    }
}

fn a_wide_gradient_and_an_own_term(device: &Device) {
    let (device, cells) = (equipped(device), points::<f64>(19 * 90));
    let wide = Table::from_rows(cells.as_flattened(), 19).unwrap();
    let on = |ranks: Option<&dyn tuplewise::Ranks>| {
        let job = || {
            ranks
                .into_iter()
                .fold(device.pairs(&wide), |job, ranks| job.across(ranks))
        };
        let derivatives = job().gradient(Distance).unwrap().derivatives;
        let sum = job().reduce(Reciprocal, Sum).unwrap();
        bits([derivatives.into_vec().unwrap(), vec![sum]].concat())
    };
    assert!(on_ranks(3, |ranks, _| on(Some(ranks))) == vec![on(None); 3]);
}

fn a_failure_ends_every_rank(device: &Device) {
    let points = points::<f32>(300);
    for (name, job) in jobs::spread() {
        for (how, part) in ["cancelled", "on purpose", "working memory"]
            .into_iter()
            .enumerate()
        {
            let errors = on_ranks(3, |ranks, rank| {
                let progress = move |_| match (rank, how) {
                    (1, 0) => ControlFlow::Break(()),
                    (1, 1) => panic!("on purpose"),
                    _ => ControlFlow::Continue(()),
                };
                let limit = if (rank, how) == (1, 2) { 1 } else { u64::MAX };
                let limited = device.clone().with_memory_limit(limit);
                let call = Call {
                    ranks: Some(ranks),
                    progress: &progress,
                    ..Call::new(&limited, &points)
                };
                let error = job(&call).unwrap_err();
                let after = device
                    .pairs(&[0.0_f32, 2.0])
                    .across(ranks)
                    .reduce(Distance, Sum);
                assert_eq!(after.unwrap(), 2.0);
                error
            });
            for (rank, error) in errors.iter().enumerate() {
                let is_anothers = matches!(error, Error::OtherRank { rank: 1, .. });
                assert!(
                    is_anothers == (rank != 1) && error.to_string().contains(part),
                    "{name}: {error}"
                );
            }
        }
    }
}

#[test]
fn a_long_job_ends_soon_after_a_rank_fails() {
    // It would take days.
    let endless = Table::from_strides(&[1.0_f32], (100_000_000, 1), (0, 0)).unwrap();
    let (device, started) = (Device::cpu().with_threads(1).unwrap(), Instant::now());
    let errors = on_ranks(2, |ranks, rank| {
        let job = device
            .pairs(&endless)
            .across(ranks)
            .progress(|progress| match progress.done {
                1.. if rank == 1 => ControlFlow::Break(()),
                _ => ControlFlow::Continue(()),
            });
        job.reduce(Distance, Sum).unwrap_err().to_string()
    });
    assert_eq!(
        errors,
        ["rank 1: the job was cancelled", "the job was cancelled"]
    );
    assert!(started.elapsed() < Duration::from_secs(300));
}

#[test]
fn ranks_that_disagree_are_refused() {
    let (cpu, emulator) = (Device::cpu(), devices::emulator());
    let refusals = on_ranks(3, |ranks, rank| {
        let own = [0.0, 1.0 + f32::from(rank == 2)];
        let device = [&cpu, &emulator, &cpu][rank];
        let value = Formula::new("c0").unwrap();
        [
            cpu.pairs(&own).across(ranks).reduce(Distance, Sum),
            cpu.product([&own]).map(&value).across(ranks).reduce(Sum),
            device
                .pairs(&[0.0_f32, 1.0])
                .across(ranks)
                .reduce(Distance, Sum),
            (cpu.product([&[1.0_f32]]).map(&value).across(ranks))
                .stream(|_| Ok::<(), Error>(()))
                .map(|()| 0.0),
        ]
        .map(|outcome| outcome.unwrap_err().to_string())
    });
    let parts = [
        "0 and 2 have different inputs",
        "0 and 2 have different inputs",
        "not all use a GPU",
        "cannot be streamed",
    ];
    for (refusal, part) in refusals.iter().flat_map(|each| each.iter().zip(parts)) {
        assert!(refusal.contains(part), "{refusal}");
    }
}

#[test]
fn a_job_stays_on_the_thread_of_its_communicator() {
    let (device, points) = (Device::cpu(), [0.0, 1.0]);
    on_ranks(1, |ranks, _| {
        let job = device.pairs(&points).across(ranks);
        let outcome = std::thread::scope(|scope| scope.spawn(|| job.reduce(Distance, Sum)).join());
        assert!(outcome.unwrap().unwrap_err().to_string().contains("thread"));
    });
}

#[test]
fn shares_are_even_and_make_the_whole() {
    let (device, points) = (Device::cpu(), points::<f32>(20_000));
    let pieces = |ranks: Option<&dyn tuplewise::Ranks>| {
        let done = AtomicU64::new(0);
        let progress = |progress: Progress| {
            done.store(progress.done, Relaxed);
            ControlFlow::Continue(())
        };
        let call = Call {
            ranks,
            progress: &progress,
            ..Call::new(&device, &points)
        };
        call.pairs().reduce(Distance, Sum).unwrap();
        done.into_inner()
    };
    let (whole, shares) = (pieces(None), on_ranks(7, |ranks, _| pieces(Some(ranks))));
    assert_eq!(shares.iter().sum::<u64>(), whole);
    assert!(
        shares.iter().all(|share| share.abs_diff(whole / 7) <= 1),
        "{shares:?}"
    );
}

#[test]
fn splits_cover_the_rows_with_equal_numbers_of_values() {
    let device = Device::cpu();
    for (count, first, parts) in [
        (0, 0, 2),
        (1, 0, 3),
        (2, 0, 7),
        (1000, 0, 7),
        (1000, 333, 3),
        (9, 9, 2),
    ] {
        let points = points::<f32>(count);
        let job = || device.distances(&points, Metric::Euclidean).rows(first..);
        let (ranges, whole) = (job().split(parts).unwrap(), job().value_count().unwrap());
        assert_eq!(ranges.len(), parts);
        assert!(
            ranges.iter().cloned().flatten().eq(first..count),
            "{ranges:?}"
        );
        for range in ranges {
            let values = job().rows(range).value_count().unwrap();
            assert!(values.abs_diff(whole / parts as u64) <= count as u64);
        }
    }
    let product = device.product_of_indices::<u64>([u64::MAX]).rows(3..);
    let third = (u64::MAX - 3) / 3;
    assert_eq!(
        product.split(3).unwrap(),
        [0, 1, 2].map(|part| 3 + part * third..3 + (part + 1) * third)
    );
    assert!(product.split(0).is_err() && product.split(usize::MAX).is_err());
}
