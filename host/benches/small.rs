//! What a call costs when there is next to nothing to compute: each job on 100 points.

mod support;

use criterion::Criterion;
use support::{Comparison, uniform, workload};
use tuplewise::reductions::{ArgMin, Sum};
use tuplewise::terms::InverseDistance;
use tuplewise::{Bins, Device, Formula, Metric, Result, Table};

fn main() {
    let criterion = &mut support::criterion();
    let values = uniform::<f32>(300);
    let points = Table::from_rows(&values, 3).unwrap();
    every_job(criterion, "small-cpu", &Device::cpu(), &points);
    if Device::gpus().is_ok() {
        let device = Device::cuda(0).expect("the first GPU is usable");
        every_job(
            criterion,
            "small-gpu",
            &device,
            &device.upload(&points).unwrap(),
        );
        every_job(criterion, "small-gpu-from-host", &device, &points);
    }
}

/// Each brings its result to the host.
fn every_job(criterion: &mut Criterion, group: &str, device: &Device, points: &Table<f32>) {
    let (term, bins) = (InverseDistance::new(), Bins::linear(20, 0.0..=1.0).unwrap());
    let (list, formula) = (uniform::<f32>(10), Formula::new("c0 * c1").unwrap());
    let neighbors = || device.neighbors(points, Metric::Euclidean);
    let jobs: [(&str, &dyn Fn() -> Result<()>); _] = [
        ("pairs", &|| {
            device.pairs(points).reduce(term, Sum).map(drop)
        }),
        ("per-point", &|| {
            device.pairs(points).per_point().reduce(term, Sum).map(drop)
        }),
        ("gradient", &|| {
            device.pairs(points).gradient(term).map(drop)
        }),
        ("distances", &|| {
            device.distances(points, Metric::Euclidean).run().map(drop)
        }),
        ("histogram", &|| {
            device.histogram(points, &bins).run().map(drop)
        }),
        ("nearest", &|| neighbors().nearest(5).map(drop)),
        ("within", &|| neighbors().within(0.2).map(drop)),
        ("product", &|| {
            device.product([&list, &list]).run().map(drop)
        }),
        ("product-argmin", &|| {
            device
                .product([&list, &list])
                .map(&formula)
                .reduce(ArgMin)
                .map(drop)
        }),
        ("unique", &|| device.unique(points).run().map(drop)),
        ("columns", &|| device.columns(points).reduce(Sum).map(drop)),
    ];
    for (name, job) in jobs {
        let call = || job().map(|()| 0.0).unwrap();
        workload(criterion, group, name, || (call, Comparison::default()));
    }
}
