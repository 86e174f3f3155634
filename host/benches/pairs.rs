//! The `pairs` workloads: whole library calls on points that are already on the device.
//! `cargo xtask bench` runs them, on the CPU beside their peers.

mod support;

use std::any::type_name;

use criterion::Criterion;
use support::{Comparison, Uniform, input_path, uniform, workload};
use tuplewise::reductions::{ArgMax, ArgMin, Sum, Var};
use tuplewise::terms::{Distance, Gaussian, InverseDistance, LennardJones, SquaredDistance};
use tuplewise::{Device, Float, Pairs, Table, Term};

fn main() {
    let criterion = &mut support::criterion();

    let mut cpu = Suite {
        criterion,
        device: Device::cpu(),
        is_gpu: false,
    };
    cpu.potential::<f32>(200_000, 2, &["C"]);
    cpu.potential::<f64>(100_000, 2, &["C"]);
    cpu.potential::<f32>(10_000, 2, &["C"]);
    cpu.neighbouring_workloads(30_000);

    if Device::gpus().is_ok() {
        let device = Device::cuda(0).expect("the first GPU is usable");
        let mut gpu = Suite {
            criterion,
            device,
            is_gpu: true,
        };
        gpu.potential::<f32>(1_000_000, 2, &[]);
        gpu.potential::<f64>(1_000_000, 2, &[]);
        gpu.potential::<f32>(100_000, 2, &[]);
        gpu.potential::<f32>(10_000, 2, &[]);
        gpu.neighbouring_workloads(200_000);
    }
    criterion.final_summary();
}

struct Suite<'a> {
    criterion: &'a mut Criterion,
    device: Device,
    is_gpu: bool,
}

impl Suite<'_> {
    /// Other shapes, terms and reductions, to show that none falls off a cliff.
    fn neighbouring_workloads(&mut self, n: usize) {
        for width in [1, 2, 3, 5, 8, 9, 31, 129] {
            self.potential::<f32>(n + 1, width, &[]);
        }
        for width in [3, 31] {
            self.potential::<f64>(n + 1, width, &[]);
        }
        let weights = self.device.upload(&uniform::<f32>(n)).unwrap();
        let inverse = InverseDistance::new();
        self.other("weighted", n, |pairs| {
            sum(pairs.weights(weights.clone()), inverse)
        });
        self.other("softened", n, |pairs| {
            sum(pairs, InverseDistance::softened(0.01))
        });
        self.other("distance", n, |pairs| sum(pairs, Distance));
        self.other("squared-distance", n, |pairs| sum(pairs, SquaredDistance));
        self.other("gaussian", n, |pairs| sum(pairs, Gaussian::new(0.3)));
        self.other("lennard-jones", n, |pairs| {
            sum(pairs, LennardJones::new(0.001, 1.0))
        });
        self.other("distance-var", n, |pairs| {
            pairs.reduce(Distance, Var).unwrap().unwrap()
        });
        self.other("distance-argmin", n, |pairs| {
            pairs.reduce(Distance, ArgMin).unwrap().unwrap().0 as f64
        });
        self.other("every-statistic", n, |pairs| {
            pairs.reduce(inverse, (Sum, Var, ArgMin, ArgMax)).unwrap().0
        });

        let tiny: Vec<f32> = uniform::<f32>(3 * n)
            .iter()
            .map(|value| value * 1e-25)
            .collect();
        self.time(
            &format!("rescaled-{n}x3-f32"),
            || tiny.clone(),
            3,
            |pairs| sum(pairs, inverse),
            |_| Comparison::default(),
        );
        // So narrow that every term underflows in the fast loop.
        self.other("slow-loop", n, |pairs| sum(pairs, Gaussian::new(1e-6)));
    }

    /// The sum of 1/r.
    fn potential<T: Uniform>(&mut self, n: usize, width: usize, peers: &[&'static str]) {
        let name = format!("potential-{n}x{width}-{}", type_name::<T>());
        let (is_gpu, is_f32) = (self.is_gpu, size_of::<T>() == 4);
        let comparison = |values: &[T]| {
            let path = input_path(&name);
            if !peers.is_empty() {
                std::fs::write(&path, bytemuck::cast_slice(values)).unwrap();
            }
            let script = |peer: &str| {
                [
                    "pairs.py",
                    peer,
                    path.to_str().unwrap(),
                    type_name::<T>(),
                    &width.to_string(),
                ]
                .map(String::from)
            };
            // A subtraction and a multiply-add for each axis, the root, and the sum. In f64 the
            // root's estimate takes five more to refine.
            let (pairs, arithmetic) = ((n * (n - 1) / 2) as f64, 2.0 * width as f64 + 1.0);
            let work = match (is_gpu, is_f32) {
                (false, _) => vec![],
                (true, true) => vec![("rsqrt", pairs), ("f32", pairs * (arithmetic + 1.0))],
                (true, false) => vec![("f64", pairs * (arithmetic + 5.0))],
            };
            let peers = peers
                .iter()
                .map(|&peer| (peer, script(peer).into()))
                .collect();
            Comparison {
                tolerance: if is_f32 { 1e-4 } else { 1e-10 },
                peers,
                work,
            }
        };
        self.time(
            &name,
            || uniform::<T>(n * width),
            width,
            |pairs| sum(pairs, InverseDistance::new()),
            comparison,
        );
    }

    fn other(&mut self, name: &str, n: usize, job: impl Fn(Pairs<f32>) -> f64) {
        self.time(
            &format!("{name}-{n}x3-f32"),
            || uniform(3 * n),
            3,
            job,
            |_| Comparison::default(),
        );
    }

    fn time<T: Float>(
        &mut self,
        name: &str,
        values: impl Fn() -> Vec<T>,
        width: usize,
        job: impl Fn(Pairs<T>) -> f64,
        comparison: impl Fn(&[T]) -> Comparison,
    ) {
        let (device, job) = (&self.device, &job);
        let group = if self.is_gpu {
            "pairs-gpu"
        } else {
            "pairs-cpu"
        };
        workload(self.criterion, group, name, || {
            let values = values();
            let points = device
                .upload(Table::from_rows(&values, width).unwrap())
                .unwrap();
            (move || job(device.pairs(&points)), comparison(&values))
        });
    }
}

fn sum<T: Float>(pairs: Pairs<T>, term: impl Term) -> f64 {
    pairs.reduce(term, Sum).unwrap()
}
