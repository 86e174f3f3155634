//! Users' functions, in Rust and as formulas, beside the built-in terms: whole library calls on input
//! that is already on the device. `cargo xtask bench` runs them, on the CPU beside their peers.

mod support;

use std::any::type_name;
use std::cell::Cell;
use std::hint::black_box;

use criterion::Criterion;
use probe::pairs::{Moments, Reciprocal, Three, TwoLeast};
use probe::product::Cost;
use support::{Comparison, Uniform, input_path, uniform, workload};
use tuplewise::reductions::{ArgMin, Sum};
use tuplewise::terms::{Distance, Gaussian, InverseDistance};
use tuplewise::{Device, DistanceFunction, Formula, Kernels, Metric, Pairs, Product, Table};

const COST: &str = "(c0*c1-c2)^2+(c3*c4-c5)^2+c0*c5";
const YUKAWA: &str = "exp(-1.5*r)/r";

fn main() {
    let criterion = &mut support::criterion();
    let mut cpu = Suite {
        criterion,
        device: Device::cpu(),
        is_gpu: false,
    };
    cpu.terms(50_000);
    cpu.metrics(8192, 4096);
    cpu.products(&["NumPy"]);

    if Device::gpus().is_ok() {
        // SAFETY: `cargo xtask build-ptx` writes this file.
        let kernels = unsafe { Kernels::from_ptx(include_str!("../../tests/probe/probe.ptx")) };
        let device = Device::cuda(0).and_then(|device| device.with_kernels(kernels));
        let mut gpu = Suite {
            criterion,
            device: device.expect("the first GPU is usable"),
            is_gpu: true,
        };
        gpu.terms(1_000_000);
        gpu.metrics(65_536, 32_768);
        gpu.products(&[]);
        gpu.large_products();
        gpu.new_formulas();
    }
    criterion.final_summary();
}

fn formula(text: &str) -> Formula {
    Formula::new(text).unwrap()
}

struct Suite<'a> {
    criterion: &'a mut Criterion,
    device: Device,
    is_gpu: bool,
}

impl Suite<'_> {
    fn terms(&mut self, n: usize) {
        self.potential::<f32>(n, 2);
        self.potential::<f32>(n, 3);
        self.potential::<f64>(n / 2, 2);
        self.potential::<f32>(n / 5, 31);

        self.pairs::<f32>("yukawa-formula", (n, 3), |pairs| {
            pairs.reduce(&formula(YUKAWA), Sum).unwrap()
        });
        let mut other =
            |name, width, job: &dyn Fn(Pairs<f32>) -> f64| self.pairs(name, (n / 5, width), job);
        other("gaussian-built-in", 3, &|pairs| {
            pairs.reduce(Gaussian::new(0.5), Sum).unwrap()
        });
        for (name, text) in [
            ("gaussian-formula", "exp(-2*r2)"),
            ("cutoff-formula", "if(r<0.5, (0.001/r)^12-(0.001/r)^6, 0)"),
            ("ewald-formula", "c0_i*c0_j*erfc(2*r)/r"),
            ("long-formula", "r^1.3*sin(r)+log(r)"),
        ] {
            other(name, 3, &|pairs| pairs.reduce(&formula(text), Sum).unwrap());
        }
        other("three-values-rust", 2, &|pairs| {
            pairs.reduce_each(Three, Sum).unwrap()[0]
        });
        other("own-moments-rust", 2, &|pairs| {
            pairs.fold_all(Three, Moments).unwrap()[1]
        });
        other("own-two-least-rust", 2, &|pairs| {
            pairs.fold(Distance, TwoLeast { floor: 0.0 }).unwrap()[1].value
        });
    }

    /// The sum of 1/r, three ways.
    fn potential<T: Uniform>(&mut self, n: usize, width: usize) {
        self.pairs::<T>("potential-built-in", (n, width), |pairs| {
            pairs.reduce(InverseDistance::new(), Sum).unwrap()
        });
        self.pairs::<T>("potential-rust", (n, width), |pairs| {
            pairs.reduce(Reciprocal, Sum).unwrap()
        });
        self.pairs::<T>("potential-formula", (n, width), |pairs| {
            pairs.reduce(&formula("1/r"), Sum).unwrap()
        });
    }

    fn pairs<T: Uniform>(
        &mut self,
        name: &str,
        (n, width): (usize, usize),
        job: impl Fn(Pairs<T>) -> f64,
    ) {
        let name = format!("{name}-{n}x{width}-{}", type_name::<T>());
        let (group, device, job) = (self.group(), &self.device, &job);
        workload(self.criterion, group, &name, || {
            let values = uniform::<T>(n * width);
            let points = device
                .upload(Table::from_rows(&values, width).unwrap())
                .unwrap();
            (move || job(device.pairs(&points)), Comparison::default())
        });
    }

    fn metrics(&mut self, narrow: usize, wide: usize) {
        for shape in [(narrow, 3), (wide, 128)] {
            self.distances("euclidean-built-in", shape, Metric::Euclidean);
            self.distances("euclidean-formula", shape, &formula("r"));
            self.distances("kernel-formula", shape, &formula("exp(-r2/9)"));
        }
    }

    fn distances(
        &mut self,
        name: &str,
        (n, width): (usize, usize),
        metric: impl DistanceFunction + Copy,
    ) {
        let (group, device) = (self.group(), &self.device);
        workload(
            self.criterion,
            group,
            &format!("{name}-{n}x{width}-f32"),
            || {
                let values = uniform::<f32>(n * width);
                let points = device
                    .upload(Table::from_rows(&values, width).unwrap())
                    .unwrap();
                let call = move || {
                    black_box(device.distances(&points, metric).run_resident().unwrap());
                    0.0
                };
                (call, Comparison::default())
            },
        );
    }

    fn products(&mut self, peers: &[&'static str]) {
        let (cost, lengths) = (&formula(COST), &[31; 6]);
        let row = |found: tuplewise::Result<Option<u64>>| found.unwrap().unwrap() as f64;
        self.product::<f32>("argmin-formula", lengths, peers, |product| {
            row(product.map(cost).reduce(ArgMin))
        });
        self.product::<f64>("argmin-formula", lengths, &[], |product| {
            row(product.map(cost).reduce(ArgMin))
        });

        let mut other = |name, lengths, job: &dyn Fn(Product<f32>) -> f64| {
            self.product(name, lengths, &[], job)
        };
        let (rare, half) = (&formula(&format!("{COST} < 0.01")), &formula("c0+c5 < 1"));
        other("argmin-rust", lengths, &|product| {
            row(product.map(Cost).reduce(ArgMin))
        });
        other("sum-formula", lengths, &|product| {
            product.map(cost).reduce(Sum).unwrap()
        });
        other("count-formula", lengths, &|product| {
            product.filter(rare).count().unwrap() as f64
        });
        other("keep-few-formula", lengths, &|product| {
            product.filter(rare).run().unwrap().numbers.len() as f64
        });
        other("keep-half-of-1e7-formula", lengths, &|product| {
            product
                .rows(..10_000_000)
                .filter(half)
                .run()
                .unwrap()
                .numbers
                .len() as f64
        });
        other("smallest-10-formula", lengths, &|product| {
            product.map(cost).smallest(10).unwrap().values[9].into()
        });
        other("largest-100000-formula", lengths, &|product| {
            product.map(cost).largest(100_000).unwrap().values[9].into()
        });

        other("keep-few-resident-formula", lengths, &|product| {
            product.filter(rare).run_resident().unwrap().rows.rows() as f64
        });
        other("keep-half-of-1e7-resident-formula", lengths, &|product| {
            let kept = product.rows(..10_000_000).filter(half).run_resident();
            kept.unwrap().rows.rows() as f64
        });
        for (name, count) in [
            ("largest-10-resident-formula", 10),
            ("largest-100000-resident-formula", 100_000),
        ] {
            other(name, lengths, &|product| {
                let best = product.map(cost).largest_resident(count).unwrap();
                best.values.row(9).unwrap()[0].into()
            });
        }

        // About as many rows in other shapes, to show that none falls off a cliff.
        let of_ends = |count: usize| formula(&format!("(c0*c{0}-0.3)^2+c{0}", count - 1));
        let bits = (0..30)
            .map(|bit| format!("{}*c{bit}", bit + 1))
            .collect::<Vec<_>>()
            .join("+");
        let shapes: [(_, &[usize], _); 4] = [
            ("argmin-square", &[29_791; 2], of_ends(2)),
            ("argmin-long-by-short", &[8_800_001, 101], of_ends(2)),
            ("argmin-short-by-long", &[101, 8_800_001], of_ends(2)),
            (
                "argmin-subset-sum",
                &[2; 30],
                formula(&format!("abs({bits}-200)")),
            ),
        ];
        for (name, lengths, formula) in &shapes {
            self.product::<f32>(name, lengths, &[], |product| {
                row(product.map(formula).reduce(ArgMin))
            });
        }
    }

    fn large_products(&mut self) {
        let cost = &formula(&format!("{COST}+(c6*c7-c0)^2"));
        self.product::<f32>("argmin-formula", &[31; 8], &[], |product| {
            product.map(cost).reduce(ArgMin).unwrap().unwrap() as f64
        });
        self.product::<f32>("argmin-of-combinations", &[100], &[], |list| {
            list.combinations(6)
                .map(cost)
                .reduce(ArgMin)
                .unwrap()
                .unwrap() as f64
        });
        self.product::<f32>("smallest-10-formula", &[31; 8], &[], |product| {
            product.map(cost).smallest(10).unwrap().values[9].into()
        });
    }

    /// The lists are seeded values from 0 to 1. Peers find the row with the least [`COST`].
    fn product<T: Uniform>(
        &mut self,
        name: &str,
        lengths: &[usize],
        peers: &[&'static str],
        job: impl Fn(Product<T>) -> f64,
    ) {
        let name = format!(
            "product-{name}-{}-lists-{}",
            lengths.len(),
            type_name::<T>()
        );
        let (group, device, job) = (self.group(), &self.device, &job);
        workload(self.criterion, group, &name, || {
            let (values, path) = (uniform::<T>(lengths.iter().sum()), input_path(&name));
            if !peers.is_empty() {
                std::fs::write(&path, bytemuck::cast_slice(&values)).unwrap();
            }
            let script = |peer| ["own.py", peer, path.to_str().unwrap(), "6"].map(String::from);
            let comparison = Comparison {
                peers: peers
                    .iter()
                    .map(|&peer| (peer, script(peer).into()))
                    .collect(),
                ..Comparison::default()
            };
            let mut rest = values.as_slice();
            let upload =
                |&length: &usize| device.upload(rest.split_off(..length).unwrap()).unwrap();
            let lists: Vec<Table<T>> = lengths.iter().map(upload).collect();
            (move || job(device.product(&lists)), comparison)
        });
    }

    /// Tiny jobs with a constant that the driver has never seen, so that each call compiles a kernel.
    fn new_formulas(&mut self) {
        let (group, device, constant) = (self.group(), &self.device, Cell::new(fastrand::f64()));
        let points = uniform::<f32>(128 * 3);
        let rows = |width| Table::from_rows(&points, width).unwrap();
        type Job<'a> = &'a dyn Fn(&Formula);
        let jobs: [(&str, &str, Job); 5] = [
            ("pairs", YUKAWA, &|new| {
                _ = device.pairs(rows(3)).reduce(new, Sum).unwrap()
            }),
            ("long-pairs", "r^1.3*sin(r)+log(r)*erfc(r)", &|new| {
                _ = device.pairs(rows(3)).reduce(new, (Sum, ArgMin)).unwrap()
            }),
            ("wide-distances", YUKAWA, &|new| {
                _ = device.distances(rows(128), new).run().unwrap()
            }),
            ("product", COST, &|new| {
                _ = device
                    .product([&points[..4]; 6])
                    .map(new)
                    .reduce(ArgMin)
                    .unwrap()
            }),
            ("best-of-product", COST, &|new| {
                _ = device
                    .product([&points[..4]; 6])
                    .map(new)
                    .smallest(3)
                    .unwrap()
            }),
        ];
        for (name, text, job) in jobs {
            let call = || {
                constant.set(constant.get() + 0.001);
                job(&formula(&format!("{text}+{}", constant.get())));
                0.0
            };
            workload(
                self.criterion,
                group,
                &format!("new-formula-{name}"),
                || (call, Comparison::default()),
            );
        }
    }

    fn group(&self) -> &'static str {
        if self.is_gpu { "own-gpu" } else { "own-cpu" }
    }
}
