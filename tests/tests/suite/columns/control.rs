//! Progress, cancellation and the choice of a back end.

use std::ops::ControlFlow;

use equipment::{gpu_test, on_every_device};
use tuplewise::reductions::Sum;
use tuplewise::{Backend, Device, Error, Progress};

on_every_device!(progress_runs_from_nothing_to_all, a_callback_cancels);

fn progress_runs_from_nothing_to_all(device: &Device) {
    let (bytes, floats) = (vec![1_u8; 50_000], vec![0.5_f32; 50_000]);
    let mut reports = Vec::new();
    let job = device.columns((&bytes, &floats)).progress(|progress| {
        reports.push(progress);
        ControlFlow::Continue(())
    });
    assert_eq!(job.reduce(Sum).unwrap(), (50_000, 25_000.0));
    assert_complete(&reports);
}

pub fn assert_complete(reports: &[Progress]) {
    let last = reports.last().unwrap();
    assert!(reports.len() > 2 && reports[0].done == 0 && last.done == last.total);
    assert!(reports.is_sorted_by(|a, b| a.done < b.done && a.total == b.total));
}

fn a_callback_cancels(device: &Device) {
    let values = vec![1.0; 50_000];
    for stop_at in [1, 2] {
        let mut calls = 0;
        let job = device.columns((&values, &values)).progress(|_| {
            calls += 1;
            if calls == stop_at {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
        assert!(matches!(job.reduce(Sum), Err(Error::Cancelled)));
        assert_eq!(calls, stop_at);
    }
}

gpu_test! {
    fn an_automatic_device_takes_the_gpu_for_a_table_that_is_there() {
        let (device, values) = (Device::auto(), vec![1_u32; 1 << 24]);
        let uploaded = device.upload(&values).unwrap();
        for (table, expected) in [(uploaded, Backend::Cuda(0)), ((&values).into(), Backend::Cpu)] {
            let job = device.columns(table).progress(|progress| {
                assert_eq!(progress.backend, expected);
                ControlFlow::Continue(())
            });
            assert_eq!(job.reduce(Sum).unwrap(), [1 << 24]);
        }
    }
}
