//! Sums per point, gradients, histograms and neighbours: whole library calls on points that are already on
//! the device. `cargo xtask bench` runs them, on the CPU beside their peers.
//!
//! Many of these calls are too slow for the ten samples that criterion needs, so they are timed here.

#[allow(dead_code, reason = "this benchmark does without criterion")]
mod support;

use std::any::type_name;
use std::hint::black_box;
use std::time::Instant;

use fastrand::Rng;
use regex_lite::Regex;
use support::{Comparison, Uniform, input_path, record, uniform};
use tuplewise::reductions::{ArgMin, Sum};
use tuplewise::terms::{Distance, Gaussian, InverseDistance, LennardJones};
use tuplewise::{Bins, Device, Histogram, Metric, Quantity, Table};

const LEAST_RUNS: usize = 3;
const LEAST_SECONDS: f64 = 0.5;
const MILLION: usize = 1_000_000;

fn main() {
    let filter = std::env::args().skip(1).find(|text| !text.starts_with('-'));
    let filter = &Regex::new(&filter.unwrap_or_default()).expect("a regular expression");

    let cpu = Suite {
        filter,
        device: Device::cpu(),
        is_gpu: false,
    };
    cpu.histogram::<f64>(MILLION, 20, 0.02, &["SciPy"]);
    cpu.histogram::<f64>(300_000, 20, 0.1, &[]);
    cpu.histogram::<f32>(300_000, 20, 0.1, &[]);
    cpu.nearest::<f64>(Cloud::uniform(MILLION, 3), 10, &["SciPy"]);
    cpu.nearest::<f64>(Cloud::clustered(MILLION, 3), 10, &["SciPy"]);
    cpu.nearest::<f64>(Cloud::clustered(100_000, 9), 10, &["SciPy"]);
    cpu.nearest::<f64>(Cloud::uniform(100_000, 3), 100, &["SciPy"]);
    cpu.nearest::<f32>(Cloud::uniform(10_000, 128), 10, &[]);
    cpu.within::<f64>(MILLION, 0.01, &["SciPy"]);
    cpu.list::<f64>(Cloud::gas(200_000), false);
    cpu.histogram::<f32>(20_000, 100, 0.87, &[]);
    cpu.density(30_000);
    cpu.assignment(MILLION, 64);
    cpu.gravity(30_000);
    cpu.fluid::<f64>(100_000);
    cpu.fluid::<f64>(MILLION);

    if Device::gpus().is_ok() {
        let gpu = Suite {
            filter,
            device: Device::cuda(0).expect("the first GPU is usable"),
            is_gpu: true,
        };
        gpu.density(MILLION);
        gpu.assignment(10 * MILLION, 64);
        gpu.gravity(MILLION);
        gpu.nearest::<f32>(Cloud::uniform(MILLION, 3), 10, &[]);
        gpu.nearest::<f32>(Cloud::clustered(MILLION, 3), 10, &[]);
        gpu.nearest::<f32>(Cloud::clustered(MILLION, 9), 10, &[]);
        gpu.nearest::<f32>(Cloud::clustered(MILLION, 32), 10, &[]);
        for k in [32, 100, 300] {
            gpu.nearest::<f32>(Cloud::uniform(MILLION, 3), k, &[]);
        }
        gpu.nearest::<f32>(Cloud::uniform(100_000, 128), 10, &[]);
        gpu.within::<f32>(MILLION, 0.01, &[]);
        gpu.list::<f32>(Cloud::gas(MILLION), true);
        gpu.list::<f64>(Cloud::gas(MILLION), true);
        gpu.list::<f32>(Cloud::gas(MILLION), false);
        gpu.list::<f32>(Cloud::gas(10_000), true);
        gpu.list::<f32>(Cloud::gas_with_a_clump(MILLION), true);
        gpu.histogram::<f64>(MILLION, 20, 0.02, &[]);
        gpu.histogram::<f32>(300_000, 100, 0.87, &[]);
        gpu.open_histogram(300_000, 100);
        gpu.histogram::<f32>(10 * MILLION, 20, 0.1, &[]);
        gpu.projected_histogram(10 * MILLION, 0.1);
        gpu.fluid::<f32>(MILLION);
        gpu.fluid::<f32>(10 * MILLION);
    }
}

struct Suite<'a> {
    filter: &'a Regex,
    device: Device,
    is_gpu: bool,
}

/// What a workload's time is compared with.
#[derive(Default)]
struct Rivals<'a> {
    peers: &'a [&'static str],
    /// The job and its parameters, for `rows.py`.
    arguments: Vec<String>,
    /// The `f32` instructions that each pair needs for both its points, if it visits them all.
    instructions: Option<f64>,
}

impl<'a> Rivals<'a> {
    fn new(peers: &'a [&'static str], job: &str, parameters: &[f64]) -> Self {
        let parameters = parameters.iter().map(f64::to_string);
        Self {
            peers,
            arguments: [job.into()].into_iter().chain(parameters).collect(),
            instructions: None,
        }
    }

    fn with_instructions(mut self, instructions: f64) -> Self {
        self.instructions = Some(instructions);
        self
    }
}

impl Suite<'_> {
    /// The Gaussian sum at each point.
    fn density(&self, count: usize) {
        const SIGMA: f64 = 0.1;
        self.time::<f32, _>(
            "per-point-gaussian",
            Cloud::uniform(count, 3),
            // Two for each axis, the exponent's factor, and the two sums.
            Rivals::default().with_instructions(9.0),
            |points| {
                let pairs = self.device.pairs(points).per_point();
                pairs.reduce(Gaussian::new(SIGMA), Sum).unwrap()
            },
            |sums| sums.iter().sum(),
        );
    }

    /// Each point's nearest centre, as in a step of k-means. The centres are the first points.
    fn assignment(&self, count: usize, centres: usize) {
        let first: Vec<f32> = (uniform::<f64>(3 * centres).into_iter().map(|x| x as f32)).collect();
        let first = (self.device.upload(Table::from_rows(&first, 3).unwrap())).unwrap();
        self.time::<f32, _>(
            &format!("nearest-of-{centres}-centres"),
            Cloud::uniform(count, 3),
            Rivals::default(),
            |points| {
                let pairs = self.device.pairs_between(points, &first).per_point();
                pairs.reduce_resident(Distance, ArgMin).unwrap()
            },
            |labels| labels.into_vec().unwrap().iter().sum::<usize>() as f64,
        );
        self.time::<f32, _>(
            &format!("nearest-of-{centres}-centres-to-host"),
            Cloud::uniform(count, 3),
            Rivals::default(),
            |points| {
                let pairs = self.device.pairs_between(points, &first).per_point();
                pairs.reduce(Distance, ArgMin).unwrap()
            },
            |pairs| pairs.iter().map(|pair| pair.unwrap().1).sum::<usize>() as f64,
        );
    }

    /// The gradient of the weighted sum of 1/r. A point's weight is its first coordinate.
    fn gravity(&self, count: usize) {
        let weights: Vec<f32> = uniform(3 * count).into_iter().step_by(3).collect();
        let weights = self.device.upload(&weights).unwrap();
        self.time::<f32, _>(
            "gradient-weighted",
            Cloud::uniform(count, 3),
            // Four for each axis, the root, two for its cube, two for the weights, and the sum.
            Rivals::default().with_instructions(18.0),
            |points| {
                let pairs = self.device.pairs(points).weights(&weights);
                pairs.gradient_resident(InverseDistance::new()).unwrap()
            },
            |gradient| sum_of_magnitudes(gradient.derivatives),
        );
    }

    /// The forces of one step of molecular dynamics.
    fn fluid<T: Uniform>(&self, count: usize) {
        self.time::<T, _>(
            "gradient-lennard-jones",
            Cloud::fluid(count),
            Rivals::default(),
            |points| {
                let pairs = self.device.pairs(points).periodic(&[side_of_fluid(count)]);
                let term = LennardJones::new(1.0, 1.0);
                pairs.cutoff(2.5).gradient_resident(term).unwrap()
            },
            |gradient| gradient.sum,
        );
    }

    /// In the periodic unit box, where no pair is as far apart as 0.87.
    fn histogram<T: Uniform>(&self, count: usize, bins: usize, last: f64, peers: &[&'static str]) {
        let edges = Bins::linear(bins, 0.0..=last).unwrap();
        self.time::<T, _>(
            &format!("histogram-{bins}-to-{last}"),
            Cloud::uniform(count, 3),
            Rivals::new(peers, "histogram", &[bins as f64, last]),
            |points| counts(self.device.histogram(points, &edges).periodic(&[1.0])),
            sum_of_bin_numbers,
        );
    }

    /// All pairs of the unit cube, with no box.
    fn open_histogram(&self, count: usize, bins: usize) {
        let edges = Bins::linear(bins, 0.0..=1.74).unwrap();
        self.time::<f32, _>(
            &format!("histogram-open-{bins}"),
            Cloud::uniform(count, 3),
            Rivals::default(),
            |points| counts(self.device.histogram(points, &edges)),
            sum_of_bin_numbers,
        );
    }

    /// By r-perp and r-par in the unit box. The sphere has the pairs of `histogram`, and the cylinder half as many again.
    fn projected_histogram(&self, count: usize, last: f64) {
        let [across, along] = [20, 40].map(|bins| Bins::linear(bins, 0.0..=last).unwrap());
        for (shape, is_cut_off) in [("sphere", true), ("cylinder", false)] {
            self.time::<f32, _>(
                &format!("histogram-20x40-{shape}-to-{last}"),
                Cloud::uniform(count, 3),
                Rivals::default(),
                |points| {
                    let job = self.device.histogram(points, &across).periodic(&[1.0]);
                    let job = job.quantity(Quantity::RPerp).axis(Quantity::RPar, &along);
                    counts(if is_cut_off { job.cutoff(last) } else { job })
                },
                sum_of_bin_numbers,
            );
        }
    }

    fn nearest<T: Uniform>(&self, cloud: Cloud, k: usize, peers: &[&'static str]) {
        self.time::<T, _>(
            &format!("nearest-{k}"),
            cloud,
            Rivals::new(peers, "nearest", &[k as f64]),
            |points| {
                let neighbors = self.device.neighbors(points, Metric::Euclidean);
                neighbors.nearest_resident(k).unwrap()
            },
            |nearest| sum_of_magnitudes(nearest.distances),
        );
    }

    fn within<T: Uniform>(&self, count: usize, radius: f64, peers: &[&'static str]) {
        self.time::<T, _>(
            &format!("within-{radius}"),
            Cloud::uniform(count, 3),
            Rivals::new(peers, "within", &[radius]),
            |points| {
                let neighbors = self.device.neighbors(points, Metric::Euclidean);
                neighbors.within(radius).unwrap()
            },
            |within| within.pairs.len() as f64,
        );
    }

    /// The neighbour list of molecular dynamics, left on the device or brought to the host.
    fn list<T: Uniform>(&self, cloud: Cloud, is_resident: bool) {
        let sides = [side_of_fluid(cloud.count)];
        self.time::<T, _>(
            if is_resident { "list" } else { "list-to-host" },
            cloud,
            Rivals::default(),
            |points| {
                let neighbors = self.device.neighbors(points, Metric::Euclidean);
                let neighbors = neighbors.periodic(&sides);
                match is_resident {
                    true => neighbors.within_resident(2.5).unwrap().pairs.rows(),
                    false => neighbors.within(2.5).unwrap().pairs.len(),
                }
            },
            |pairs| pairs as f64,
        );
    }

    /// A first call warms up, and gives the answer that peers must agree with.
    fn time<T: Uniform, Outcome>(
        &self,
        job: &str,
        cloud: Cloud,
        rivals: Rivals,
        call: impl Fn(&Table<T>) -> Outcome,
        answer_of: impl Fn(Outcome) -> f64,
    ) {
        let Cloud { count, width, .. } = cloud;
        let group = if self.is_gpu { "rows-gpu" } else { "rows-cpu" };
        let input = format!("{}-{count}x{width}-{}", cloud.name, type_name::<T>());
        let name = format!("{group}/{job}-{input}");
        if !self.filter.is_match(&name) {
            return;
        }
        let values: Vec<T> = (cloud.values)(count, width)
            .into_iter()
            .map(T::nearest)
            .collect();
        let table = Table::from_rows(&values, width).unwrap();
        let points = self.device.upload(table).unwrap();
        let answer = answer_of(call(&points));
        let seconds = median_seconds(|| drop(black_box(call(&points))));
        println!("{name}: {:.3} ms", 1e3 * seconds);

        let path = input_path(&input);
        if !rivals.peers.is_empty() {
            std::fs::write(&path, bytemuck::cast_slice(&values)).unwrap();
        }
        let script = |peer| {
            let (path, width) = (path.to_str().unwrap(), width.to_string());
            let start = ["rows.py", peer, path, type_name::<T>(), &width].map(String::from);
            (peer, [&start[..], &rivals.arguments].concat())
        };
        let instructions = rivals.instructions.filter(|_| self.is_gpu);
        let comparison = Comparison {
            tolerance: if size_of::<T>() == 4 { 1e-4 } else { 1e-10 },
            peers: rivals.peers.iter().copied().map(script).collect(),
            work: Vec::from_iter(
                instructions.map(|each| ("f32", each * (count as f64).powi(2) / 2.0)),
            ),
        };
        record(&name, answer, Some(seconds), comparison);
    }
}

fn median_seconds(call: impl Fn()) -> f64 {
    let (mut times, start) = (Vec::new(), Instant::now());
    while times.len() < LEAST_RUNS || start.elapsed().as_secs_f64() < LEAST_SECONDS {
        let start = Instant::now();
        call();
        times.push(start.elapsed().as_secs_f64());
    }
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn counts<T: Uniform>(job: Histogram<T>) -> Vec<u64> {
    job.run().unwrap().counts
}

/// Over all the pairs, with the bins numbered from 1.
fn sum_of_bin_numbers(counts: Vec<u64>) -> f64 {
    let each = counts.iter().zip(1..).map(|(count, bin)| count * bin);
    each.sum::<u64>() as f64
}

fn sum_of_magnitudes<T: Uniform>(table: Table<T>) -> f64 {
    let values = table.into_vec().unwrap().into_iter();
    values.map(|value| f64::abs(value.into())).sum()
}

/// Seeded points in no order, which are made only if their workload runs.
struct Cloud {
    name: &'static str,
    count: usize,
    width: usize,
    values: fn(usize, usize) -> Vec<f64>,
}

impl Cloud {
    fn uniform(count: usize, width: usize) -> Self {
        Self {
            name: "uniform",
            count,
            width,
            values: |count, width| uniform(count * width),
        }
    }

    /// A hundred clumps with dense cores, whose sizes span a factor of a hundred.
    fn clustered(count: usize, width: usize) -> Self {
        let values = |count, width: usize| {
            let (centres, mut random) = (uniform::<f64>(100 * width), Rng::with_seed(2));
            let point = |_| {
                let clump = random.usize(..100);
                let size = 0.1 * 0.01_f64.powf(clump as f64 / 100.0) * random.f64();
                let centre = centres[width * clump..][..width].iter();
                Vec::from_iter(centre.map(|x| x + size * (random.f64() - 0.5)))
            };
            (0..count).flat_map(point).collect()
        };
        Self {
            name: "clustered",
            values,
            ..Self::uniform(count, width)
        }
    }

    /// Uniform, at a fluid's density.
    fn gas(count: usize) -> Self {
        let values = |count, _| {
            let (shares, side) = (uniform::<f64>(3 * count), side_of_fluid(count));
            shares.into_iter().map(|share| side * share).collect()
        };
        Self {
            name: "gas",
            values,
            ..Self::uniform(count, 3)
        }
    }

    /// The same, but 7,000 of its atoms are all in range of each other, which doubles a million's pairs.
    fn gas_with_a_clump(count: usize) -> Self {
        let values = |count, width| {
            let mut values = (Self::gas(count).values)(count, width);
            for value in &mut values[..3 * 7000] {
                *value = 10.0 + value.fract();
            }
            values
        };
        Self {
            name: "gas-with-a-clump",
            values,
            ..Self::uniform(count, 3)
        }
    }

    /// Atoms near the sites of a lattice, so that none overlap.
    fn fluid(count: usize) -> Self {
        let values = |count: usize, _| {
            let (sites, mut random) = ((count as f64).cbrt().ceil() as usize, Rng::with_seed(2));
            let spacing = side_of_fluid(count) / sites as f64;
            let mut order: Vec<_> = (0..sites.pow(3)).collect();
            random.shuffle(&mut order);
            let steps = (order[..count].iter())
                .flat_map(|k| [k % sites, k / sites % sites, k / (sites * sites)]);
            steps
                .map(|step| spacing * (step as f64 + 0.2 * random.f64()))
                .collect()
        };
        Self {
            name: "fluid",
            values,
            ..Self::uniform(count, 3)
        }
    }
}

/// Of the box that holds so many atoms at a density of 0.8.
fn side_of_fluid(count: usize) -> f64 {
    (count as f64 / 0.8).cbrt()
}
