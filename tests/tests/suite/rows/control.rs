//! Progress and cancellation.

use std::ops::ControlFlow;

use equipment::on_every_device;
use equipment::pairs::Points;
use fastrand::Rng;
use tuplewise::reductions::Sum;
use tuplewise::terms::InverseDistance;
use tuplewise::{Bins, Device, Error, Progress, Result};

use super::both_ways;
use super::scene::Scene;

on_every_device!(reports_and_cancels);

type Callback<'a> = &'a mut (dyn FnMut(Progress) -> ControlFlow<()> + Send);
type Run = fn(&Scene<f32>, &Device, Callback) -> Result<()>;

const TERM: InverseDistance = InverseDistance::new();

const JOBS: [Run; 4] = [
    |scene, device, callback| {
        let pairs = scene.pairs(device).progress(callback);
        pairs.reduce(TERM, Sum).map(drop)
    },
    |scene, device, callback| {
        let pairs = scene.pairs(device).progress(callback);
        pairs.per_point().reduce(TERM, Sum).map(drop)
    },
    |scene, device, callback| {
        let pairs = scene.pairs(device).progress(callback);
        pairs.gradient(TERM).map(drop)
    },
    |scene, device, callback| {
        let bins = Bins::linear(5, 0.0..=0.5)?;
        let histogram = scene.histogram(device, &bins);
        histogram.progress(callback).run().map(drop)
    },
];

fn scene(count: usize) -> Scene<f32> {
    let points = Points::random(count, 3, &mut Rng::with_seed(1));
    Scene::within(points).periodic(&[1.0]).cutoff(0.5)
}

/// Panics unless the reports rise from nothing to all. Gives their number.
fn count_reports(run: Run, scene: &Scene<f32>, device: &Device) -> usize {
    let mut reports = Vec::new();
    let mut note = |progress: Progress| {
        reports.push((progress.done, progress.total));
        ControlFlow::Continue(())
    };
    run(scene, device, &mut note).unwrap();
    let total = reports[0].1;
    assert_eq!((reports[0].0, reports[reports.len() - 1].0), (0, total));
    assert!(reports.is_sorted_by(|earlier, later| earlier.0 < later.0 && later.1 == total));
    reports.len()
}

fn reports_and_cancels(device: &Device) {
    let (empty, scene) = (scene(0), scene(300));
    for device in &both_ways(device) {
        for run in JOBS {
            assert_eq!(count_reports(run, &empty, device), 1);
            for last_call in [1, 2] {
                let mut calls = 0;
                let outcome = run(&scene, device, &mut |_| {
                    calls += 1;
                    if calls == last_call {
                        ControlFlow::Break(())
                    } else {
                        ControlFlow::Continue(())
                    }
                });
                assert!(matches!(outcome, Err(Error::Cancelled)), "{outcome:?}");
                assert_eq!(calls, last_call);
            }
            assert!(count_reports(run, &scene, device) >= 2);
        }
    }
}

#[test]
fn a_long_job_reports_on_its_way() {
    let one_thread = Device::cpu().with_threads(1).unwrap();
    for run in JOBS {
        assert!(count_reports(run, &scene(15_000), &one_thread) > 2);
    }
}
