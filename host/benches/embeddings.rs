//! Searches among wide rows: whole library calls on rows that are already on the device, whose result stays there.
//! `xtask/peers/embeddings.py` times the same beside the peers, and on hard data.

#[allow(dead_code, reason = "these workloads leave no input for a peer")]
mod support;

use criterion::Criterion;
use support::{Comparison, workload};
use tuplewise::{Device, Metric, Table};

const MILLION: usize = 1_000_000;

#[derive(Clone, Copy, Debug)]
enum Wanted {
    Nearest(usize),
    CosineWithin(f64),
}

fn main() {
    use Wanted::{CosineWithin, Nearest};
    let criterion = &mut support::criterion();
    let cpu = ("embeddings-cpu", &Device::cpu());
    search(criterion, cpu, (4000, Some(40_000), 384), Nearest(10));
    search(criterion, cpu, (10_000, None, 128), Nearest(10));

    if Device::gpus().is_ok() {
        let device = Device::cuda(0).expect("the first GPU is usable");
        for (shape, wanted) in [
            ((100_000, None, 128), Nearest(10)),
            ((100_000, None, 768), Nearest(10)),
            ((100_000, None, 16), Nearest(10)),
            ((100_000, None, 128), Nearest(100)),
            ((100_001, None, 129), Nearest(11)),
            ((10_000, Some(MILLION), 128), Nearest(10)),
            ((1, Some(MILLION), 768), Nearest(10)),
            ((32, Some(MILLION), 768), Nearest(10)),
            ((MILLION, Some(1024), 128), Nearest(1)),
            ((100_000, None, 384), CosineWithin(0.75)),
        ] {
            search(criterion, ("embeddings-gpu", &device), shape, wanted);
        }
    }
    criterion.final_summary();
}

/// Of so many rows, among themselves or so many others.
fn search(
    criterion: &mut Criterion,
    (group, device): (&str, &Device),
    (rows, others, width): (usize, Option<usize>, usize),
    wanted: Wanted,
) {
    let among = others.map_or(String::new(), |others| format!("-among-{others}"));
    let name = format!("{wanted:?}-{rows}x{width}{among}");
    workload(criterion, group, &name, || {
        let upload = |rows, seed| {
            let values = bell_shaped(rows * width, seed);
            let table = Table::from_rows(&values, width).expect("the rows are whole");
            device.upload(table).expect("the rows fit")
        };
        let (points, others) = (upload(rows, 1), others.map(|rows| upload(rows, 2)));
        let call = move || {
            let job = |metric| match &others {
                None => device.neighbors(&points, metric),
                Some(others) => device.neighbors_between(&points, others, metric),
            };
            let found = match wanted {
                Wanted::Nearest(k) => job(Metric::Euclidean)
                    .nearest_resident(k)
                    .map(|found| found.distances),
                Wanted::CosineWithin(radius) => job(Metric::Cosine)
                    .within_resident(radius)
                    .map(|found| found.distances),
            };
            found.expect("the search runs").rows() as f64
        };
        (call, Comparison::default())
    });
}

/// Seeded values about 0, each the sum of four even ones.
fn bell_shaped(count: usize, seed: u64) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    let value = |_| {
        let parts: [i16; 4] = bytemuck::cast(random.u64(..));
        parts.into_iter().map(f32::from).sum::<f32>() / 32768.0
    };
    (0..count).map(value).collect()
}
