//! What a call costs when there is next to nothing to compute: each job on 100 points.

mod support;

use criterion::Criterion;
use support::{Comparison, uniform, workload};
use tuplewise::reductions::{ArgMin, Sum};
use tuplewise::terms::InverseDistance;
use tuplewise::{Bins, Device, Formula, Metric, Result, Table};

type Job<'a> = (&'a str, &'a dyn Fn() -> Result<()>);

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
        #[cfg(feature = "cuda")]
        borrowed(criterion, &device, &values);
    }
}

/// Each brings its result to the host.
fn every_job(criterion: &mut Criterion, group: &str, device: &Device, points: &Table<f32>) {
    let (term, bins) = (InverseDistance::new(), Bins::linear(20, 0.0..=1.0).unwrap());
    let (list, formula) = (uniform::<f32>(10), Formula::new("c0 * c1").unwrap());
    let neighbors = || device.neighbors(points, Metric::Euclidean);
    let jobs: [Job; _] = [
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
        ("unique", &|| {
            let job = device.unique(points).with_index().with_inverse();
            job.with_counts().run().map(drop)
        }),
        ("columns", &|| device.columns(points).reduce(Sum).map(drop)),
    ];
    time_each(criterion, group, &jobs);
}

/// The same jobs as Python makes them: each borrows a buffer, and leaves its tables on the GPU.
#[cfg(feature = "cuda")]
fn borrowed(criterion: &mut Criterion, device: &Device, values: &[f32]) {
    let buffer = |values: &[f32]| device.upload(values).unwrap().into_buffer().unwrap();
    let buffers = (buffer(values), buffer(&values[..10]));
    let points = || device.borrow_buffer(&buffers.0, 3).unwrap();
    let list = || device.borrow_buffer(&buffers.1, 1).unwrap();
    let (term, bins) = (InverseDistance::new(), Bins::linear(20, 0.0..=1.0).unwrap());
    let formula = Formula::new("c0 * c1").unwrap();
    let (pairs, product) = (
        || device.pairs(points()),
        || device.product([list(), list()]),
    );
    let neighbors = || device.neighbors(points(), Metric::Euclidean);
    let unique = || {
        device
            .unique(points())
            .with_index()
            .with_inverse()
            .with_counts()
    };
    let jobs: [Job; _] = [
        ("pairs", &|| pairs().reduce(term, Sum).map(drop)),
        ("per-point", &|| {
            pairs().per_point().reduce_resident(term, Sum).map(drop)
        }),
        ("gradient", &|| pairs().gradient_resident(term).map(drop)),
        ("distances", &|| {
            device
                .distances(points(), Metric::Euclidean)
                .run_resident()
                .map(drop)
        }),
        ("histogram", &|| {
            device.histogram(points(), &bins).run_resident().map(drop)
        }),
        ("nearest", &|| neighbors().nearest_resident(5).map(drop)),
        ("within", &|| neighbors().within_resident(0.2).map(drop)),
        ("product", &|| product().run_resident().map(drop)),
        ("product-argmin", &|| {
            product().map(&formula).reduce(ArgMin).map(drop)
        }),
        ("unique", &|| unique().run_resident().map(drop)),
        ("columns", &|| {
            device.columns(points()).reduce_resident(Sum).map(drop)
        }),
    ];
    time_each(criterion, "small-gpu-borrowed", &jobs);
}

fn time_each(criterion: &mut Criterion, group: &str, jobs: &[Job]) {
    for (name, job) in jobs {
        let call = || job().map(|()| 0.0).unwrap();
        workload(criterion, group, name, || (call, Comparison::default()));
    }
}
