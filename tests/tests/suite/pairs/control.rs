//! Progress and cancellation.

use std::ops::ControlFlow;

use equipment::pairs::{Job, Kind, Points};
use equipment::{devices, gpu_test, on_every_device};
use fastrand::Rng;
use tuplewise::reductions::Sum;
use tuplewise::{Backend, Device, Error};

on_every_device!(an_empty_job_reports_once);

const KIND: Kind = Kind::InverseDistance;

/// `count` points must take the device at least two steps.
fn reports_and_cancels(device: &Device, count: usize, backend: Backend) {
    let job = Job::within(Points::<f32>::random(count, 3, &mut Rng::with_seed(1)));
    let mut reports = Vec::new();
    let pairs = job.on(device).progress(|progress| {
        reports.push(progress);
        ControlFlow::Continue(())
    });
    let sum = KIND.reduce(pairs, Sum).unwrap();

    let total = reports[0].total;
    assert!(reports.len() > 2, "{reports:?}");
    assert_eq!((reports[0].done, reports.last().unwrap().done), (0, total));
    assert!(reports.is_sorted_by(|earlier, later| earlier.done < later.done));
    assert!(
        reports
            .iter()
            .all(|report| (report.total, report.backend) == (total, backend))
    );

    for last_call in [1, 2] {
        let mut calls = 0;
        let pairs = job.on(device).progress(|_| {
            calls += 1;
            if calls == last_call {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
        assert!(matches!(KIND.reduce(pairs, Sum), Err(Error::Cancelled)));
        assert_eq!(calls, last_call);
    }

    let pairs = job.on(device).progress(|progress| {
        assert_eq!(progress.done, 0, "a callback that panics on purpose");
        ControlFlow::Continue(())
    });
    assert!(matches!(
        KIND.reduce(pairs, Sum),
        Err(Error::Panicked { .. })
    ));

    assert_eq!(KIND.reduce(job.on(device), Sum).unwrap(), sum);
}

#[test]
fn cpu() {
    let device = Device::cpu().with_threads(1).unwrap();
    reports_and_cancels(&device, 15_000, Backend::Cpu);
}

#[test]
fn emulator() {
    reports_and_cancels(&devices::emulator(), 1700, Backend::Cuda(0));
}

gpu_test! {
    fn gpu() {
        reports_and_cancels(&devices::gpu(), 1_200_000, Backend::Cuda(0));
    }
}

fn an_empty_job_reports_once(device: &Device) {
    let mut reports = Vec::new();
    let pairs = device.pairs(&[1.0]).progress(|progress| {
        reports.push((progress.done, progress.total));
        ControlFlow::Continue(())
    });
    assert_eq!(KIND.reduce(pairs, Sum).unwrap(), 0.0);
    assert_eq!(reports, [(0, 0)]);
}
