//! Clumps too tight for the filter to see into. The rows of a large one are left, and searched clump by clump.

use std::ops::ControlFlow;

use equipment::distances::Rows;
use equipment::emulator::Emulator;
use equipment::{Precision, gpu_test, on_every_device};
use fastrand::Rng;
use proptest::prelude::*;
use tuplewise::{Device, Metric};

use super::{FILTERED, Search};

on_every_device!(
    each_clump_meets_only_its_own_columns,
    every_metric<T>,
    small_clumps
);

/// Rows take turns among the clumps, which are the same in any set. With no spread they are copies.
fn clumped<T: Precision>(
    (count, width): (usize, usize),
    (clumps, spread): (usize, f64),
    random: &mut Rng,
) -> Rows<T> {
    Rows::from_fn(count, width, |row, axis| {
        Rng::with_seed((row % clumps * 100_003 + axis) as u64).f64() + spread * random.f64()
    })
}

fn each_clump_meets_only_its_own_columns(device: &Device) {
    let points = clumped::<f32>((500, 40), (5, 1e-5), &mut Rng::with_seed(1));
    let (device, mut done) = (device.clone().always_saving_pairs(true), Vec::new());
    let job = device.neighbors(points.table(), Metric::Euclidean);
    let job = job.progress(|progress| {
        done.push(progress.done);
        ControlFlow::Continue(())
    });
    job.nearest(3).unwrap();
    // The pairs that are measured, and then those that are spared.
    let steps = Vec::from_iter(done.windows(2).map(|pair| pair[1] - pair[0]));
    assert!(
        steps.ends_with(&[100 * 100, 100 * 400].repeat(5)),
        "{steps:?}"
    );
}

fn every_metric<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(2);
    for (metric, spread) in FILTERED
        .into_iter()
        .zip([0.0, 1e-5, 0.0, 1e-5, 0.0, 1e-5, 1e-3])
    {
        let points = clumped::<T>((260, 33), (4, spread), random);
        Search::new(&points, None, metric).check(device, &[3], &[]);
        // One of these clumps has no columns.
        let queries = clumped::<T>((70, 33), (5, 1e-4), random);
        Search::new(&queries, Some(&points), metric).check(device, &[1], &[]);
    }
}

/// On the emulator's card, each of two threads has more of a row's list than it bisects.
fn small_clumps(device: &Device) {
    let random = &mut Rng::with_seed(4);
    let [points, others] = [500, 1200].map(|count| clumped::<f32>((count, 33), (30, 4e-3), random));
    Search::new(&points, Some(&others), Metric::Cosine).check(device, &[1], &[]);
}

gpu_test! {
    fn gpu_agrees_with_its_dense_search_in_large_sets() {
        let (device, random) = (equipment::devices::gpu(), &mut Rng::with_seed(5));
        for clumps in [(60, 0.004), (60, 0.02), (9, 0.004), (20, 0.0), (3, 1e-5)] {
            let [points, others] = [60_001, 40_000].map(|count| clumped::<f32>((count, 130), clumps, random));
            for others in [None, Some(&others)] {
                let search = Search::new(&points, others, Metric::Euclidean);
                let [chosen, dense] = [&device, &device.clone().always_saving_pairs(false)].map(|device| {
                    let found = search.job(device).nearest(10).unwrap();
                    (found.indices, found.distances)
                });
                assert!(chosen == dense, "{clumps:?}");
            }
        }
    }
}

#[test]
fn the_emulator_keeps_to_the_limit() {
    let points = clumped::<f32>((400, 64), (4, 0.0), &mut Rng::with_seed(3));
    let search = Search::new(&points, None, Metric::Euclidean);
    let expected = search.brute_force().nearest(2).0;
    for limit in [600_000, 800_000, 1_100_000, 1_500_000] {
        let emulator = Emulator::new(0);
        let memory = emulator.memory();
        let device = emulator.into_device().always_saving_pairs(true);
        let found = search.job(&device.with_memory_limit(limit)).nearest(2);
        assert!(found.unwrap().indices.into_vec().unwrap() == expected);
        assert!(memory.peak() as u64 <= limit);
    }
}

proptest! {
    #![proptest_config(crate::property_config(60))]

    /// Some rows stray from their clumps by any distance, so that neighbours lie on both sides of a clump's edge.
    #[test]
    fn strays_are_found_on_the_cpu(
        seed: u64,
        metric in prop::sample::select(&FILTERED[..]),
        (rows, columns, clumps) in (0_usize..300, 400_usize..900, 2_usize..7),
        k in 1_usize..12,
    ) {
        let mut random = Rng::with_seed(seed);
        let mut draw = |count: usize| {
            let mut spread = 0.0;
            Rows::<f32>::from_fn(count, 34, |row, axis| {
                if axis == 0 {
                    spread = [0.0, 1e-6, 10_f64.powf(-4.0 * random.f64())][random.usize(..3)];
                }
                Rng::with_seed((row % clumps * 100 + axis) as u64).f64() + spread * random.f64()
            })
        };
        let (points, others) = (draw(columns), draw(rows));
        let search = match rows {
            ..100 => Search::new(&points, None, metric),
            _ => Search::new(&others, Some(&points), metric),
        };
        search.check(&Device::cpu(), &[k], &[]);
    }
}
