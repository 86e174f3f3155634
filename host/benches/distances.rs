//! The `distances` workloads: whole library calls on rows that are already on the device, whose
//! result stays there. `cargo xtask bench` runs them, on the CPU beside their peers.

mod support;

use std::any::type_name;
use std::cell::OnceCell;
use std::hint::black_box;

use criterion::Criterion;
use support::{Comparison, Uniform, input_path, uniform, workload};
use tuplewise::reductions::{ArgMin, Mean};
use tuplewise::{Bins, Device, Distances, Error, Metric, Table};

const WIDTHS: [usize; 16] = [1, 2, 3, 4, 5, 6, 8, 9, 16, 17, 31, 33, 64, 129, 257, 1025];
const OF_EMBEDDINGS: [Metric; 3] = [Metric::Euclidean, Metric::Cosine, Metric::InnerProduct];

fn main() {
    let criterion = &mut support::criterion();

    let mut cpu = Suite {
        criterion,
        device: Device::cpu(),
        group: "distances-cpu",
    };
    cpu.condensed::<f64>(Metric::Euclidean, (16_384, 3), &["SciPy"]);
    cpu.condensed::<f64>(Metric::Euclidean, (8192, 128), &["SciPy"]);
    cpu.every_metric::<f64>((1500, 64), &["SciPy"]);
    cpu.neighbouring_workloads::<f64>(4097);
    cpu.wide_sets::<f32>(2048);
    cpu.wide_sets::<f64>(2048);
    cpu.unstored::<f32>(2048);

    if Device::gpus().is_ok() {
        let mut gpu = Suite {
            criterion,
            device: Device::cuda(0).expect("the first GPU is usable"),
            group: "distances-gpu",
        };
        gpu.condensed::<f32>(Metric::Euclidean, (65_536, 3), &[]);
        gpu.condensed::<f32>(Metric::Euclidean, (32_768, 128), &[]);
        gpu.condensed::<f64>(Metric::Euclidean, (32_768, 128), &[]);
        gpu.condensed::<f32>(Metric::Euclidean, (16_384, 768), &[]);
        gpu.condensed::<f32>(Metric::CityBlock, (32_768, 128), &[]);
        gpu.condensed::<f64>(Metric::Euclidean, (65_536, 3), &[]);
        gpu.condensed::<f64>(Metric::Euclidean, (16_384, 768), &[]);
        gpu.every_metric::<f32>((16_384, 128), &[]);
        gpu.neighbouring_workloads::<f32>(32_769);
        gpu.wide_sets::<f32>(16_384);
        gpu.wide_sets::<f64>(16_384);
        gpu.unstored::<f32>(16_384);
        gpu.few_rows::<f32>((10_000_000, 16), &[8], &[Metric::Euclidean]);
        gpu.few_rows::<f32>((1_000_000, 768), &[1, 16, 32], &OF_EMBEDDINGS);
        gpu.few_rows::<f32>((1_000_000, 129), &[1], &[Metric::Euclidean]);
        gpu.few_rows::<f64>((1_000_000, 384), &[1], &[Metric::Euclidean]);
        gpu.packed_bits(16_384, 4_000_000);
        gpu.transfers();
    }
    criterion.final_summary();
}

struct Suite<'a> {
    criterion: &'a mut Criterion,
    device: Device,
    group: &'static str,
}

impl Suite<'_> {
    fn every_metric<T: Uniform>(&mut self, (count, width): (usize, usize), peers: &[&'static str]) {
        for metric in Metric::all() {
            match metric {
                Metric::Haversine => self.condensed::<T>(metric, (count, 2), &[]),
                Metric::InnerProduct => self.condensed::<T>(metric, (count, width), &[]),
                Metric::Minkowski(_) => {
                    self.condensed::<T>(Metric::Minkowski(3.0), (count, width), peers)
                }
                _ => self.condensed::<T>(metric, (count, width), peers),
            }
        }
    }

    /// Other widths, shapes and layouts, to show that none falls off a cliff.
    fn neighbouring_workloads<T: Uniform>(&mut self, count: usize) {
        for width in WIDTHS {
            self.condensed::<T>(Metric::Euclidean, (count, width), &[]);
        }
        for width in [3, 128] {
            self.other::<T>("square", (count, width), |device, rows| {
                keep(device.distances(rows, Metric::Euclidean).square());
            });
        }
        self.other::<T>("between", (count, 128), |device, rows| {
            keep(device.distances_between(rows, rows, Metric::Euclidean));
        });
        self.other::<T>("column-major", (128, count), |device, rows| {
            keep(device.distances(rows.clone().transposed(), Metric::Euclidean));
        });
    }

    /// Two sets whose pairs all come from their products; all from their differences; and some from each.
    fn wide_sets<T: Uniform>(&mut self, count: usize) {
        const WIDTH: usize = 768;
        for (name, clumps, offset) in [
            ("normal", None, 0.0),
            ("far-away", None, 100.0),
            ("100-clumps", Some(100), 0.0),
            ("5-clumps", Some(5), 0.0),
        ] {
            let name = format!("between-{name}-{count}x{WIDTH}-{}", type_name::<T>());
            let device = &self.device;
            workload(self.criterion, self.group, &name, || {
                let mut random = fastrand::Rng::with_seed(1);
                let centres = normal(clumps.unwrap_or(0) * WIDTH, &mut random);
                let [rows, others] = [(); 2].map(|()| {
                    let mut values = Vec::new();
                    for _ in 0..count {
                        let centre =
                            clumps.map(|clumps| &centres[random.usize(..clumps) * WIDTH..]);
                        let noise = normal(WIDTH, &mut random).into_iter().enumerate();
                        values.extend(noise.map(|(axis, noise)| {
                            T::nearest(
                                centre.map_or(offset + noise, |centre| centre[axis] + 0.05 * noise),
                            )
                        }));
                    }
                    device
                        .upload(Table::from_rows(&values, WIDTH).unwrap())
                        .unwrap()
                });
                let call = move || {
                    keep(device.distances_between(&rows, &others, Metric::Euclidean));
                    0.0
                };
                (call, Comparison::default())
            });
        }
    }

    /// The cosine in the jobs that keep no matrix, beside the matrix itself.
    fn unstored<T: Uniform>(&mut self, count: usize) {
        for shape in [3, 128, 768].map(|width| (count, width)) {
            self.other::<T>("cosine-stored", shape, |device, rows| {
                keep(device.distances(rows, Metric::Cosine));
            });
            self.other::<T>("cosine-mean", shape, |device, rows| {
                black_box(device.pairs(rows).reduce(Metric::Cosine, Mean).unwrap());
            });
            self.other::<T>("cosine-mean-per-point", shape, |device, rows| {
                let job = device.pairs(rows).per_point();
                black_box(job.reduce_resident(Metric::Cosine, Mean).unwrap());
            });
            self.other::<T>("cosine-argmin-per-point", shape, |device, rows| {
                let job = device.pairs(rows).per_point();
                black_box(job.reduce_resident(Metric::Cosine, ArgMin).unwrap());
            });
            self.other::<T>("cosine-histogram", shape, |device, rows| {
                let job = device.histogram(rows, &Bins::linear(100, 0.0..=1.0).unwrap());
                black_box(job.metric(Metric::Cosine).run_resident().unwrap());
            });
        }
    }

    /// The distances from a long set to each short one, and the short one's 10 nearest.
    fn few_rows<T: Uniform>(
        &mut self,
        (count, width): (usize, usize),
        shorts: &[usize],
        metrics: &[Metric],
    ) {
        let (device, sets) = (&self.device, OnceCell::new());
        let upload = || {
            let values = uniform::<T>((count + shorts.iter().sum::<usize>()) * width);
            let mut rest = values.as_slice();
            let next = |rows: &usize| {
                let table = Table::from_rows(rest.split_off(..rows * width).unwrap(), width);
                device.upload(table.unwrap()).unwrap()
            };
            Vec::from_iter([count].iter().chain(shorts).map(next))
        };
        for (number, rows) in shorts.iter().enumerate() {
            for (&metric, job) in metrics
                .iter()
                .flat_map(|it| [(it, "to"), (it, "nearest-for")])
            {
                let name = format!("{metric}-{job}-{rows}-{count}x{width}-{}", type_name::<T>());
                workload(self.criterion, self.group, &name, || {
                    let sets = sets.get_or_init(upload);
                    let (long, short) = (sets[0].clone(), sets[1 + number].clone());
                    let call = move || {
                        if job == "to" {
                            keep(device.distances_between(&long, &short, metric));
                        } else {
                            let search = device.neighbors_between(&short, &long, metric);
                            black_box(search.nearest_resident(10).unwrap());
                        }
                        0.0
                    };
                    (call, Comparison::default())
                });
            }
        }
    }

    /// Rows of 2,048 bits: all the distances within one set, and one row's 10 nearest in a library.
    fn packed_bits(&mut self, in_the_set: usize, in_the_library: usize) {
        let device = &self.device;
        let upload = |count: usize| {
            let mut bytes = vec![[0_u8; 256]; count];
            fastrand::Rng::with_seed(count as u64).fill(bytes.as_flattened_mut());
            device.upload(&bytes).unwrap()
        };
        let name = format!("hamming-bits-{in_the_set}x2048-f32");
        workload(self.criterion, self.group, &name, || {
            let rows = upload(in_the_set);
            let call = move || {
                keep::<f32>(device.distances_of_bits(&rows, Metric::Hamming).unwrap());
                0.0
            };
            (call, Comparison::default())
        });
        let name = format!("jaccard-bits-nearest-for-1-{in_the_library}x2048-f32");
        workload(self.criterion, self.group, &name, || {
            let [query, library] = [1, in_the_library].map(upload);
            let call = move || {
                let search =
                    device.neighbors_between_bits::<f32>(&query, &library, Metric::Jaccard);
                black_box(search.unwrap().nearest_resident(10).unwrap());
                0.0
            };
            (call, Comparison::default())
        });
    }

    /// Each moves 2 GiB between the host and the GPU.
    fn transfers(&mut self) {
        self.other::<f32>("streamed", (32_768, 3), |device, rows| {
            let job = device.distances(rows, Metric::Euclidean);
            job.stream::<Error>(|block| Ok(_ = black_box(block)))
                .unwrap();
        });
        self.other::<f32>("to-host", (32_768, 3), |device, rows| {
            black_box(device.distances(rows, Metric::Euclidean).run().unwrap());
        });
        let device = &self.device;
        workload(self.criterion, self.group, "upload-4194304x128-f32", || {
            let values = vec![[1.0_f32; 128]; 1 << 22];
            (
                move || device.upload(&values).unwrap().rows() as f64,
                Comparison::default(),
            )
        });
    }

    fn condensed<T: Uniform>(
        &mut self,
        metric: Metric,
        (count, width): (usize, usize),
        peers: &[&'static str],
    ) {
        let name = format!("{metric}-{count}x{width}-{}", type_name::<T>());
        let (device, is_gpu) = (&self.device, self.group.ends_with("gpu"));
        workload(self.criterion, self.group, &name, || {
            let values = values::<T>(metric, count * width);
            let path = input_path(&name);
            if !peers.is_empty() {
                std::fs::write(&path, bytemuck::cast_slice(&values)).unwrap();
            }
            let script = |peer| {
                let (path, width, metric) = (
                    path.to_str().unwrap(),
                    width.to_string(),
                    metric.to_string(),
                );
                Vec::from(
                    [
                        "distances.py",
                        peer,
                        path,
                        type_name::<T>(),
                        &width,
                        &metric,
                    ]
                    .map(String::from),
                )
            };
            let rows = device
                .upload(Table::from_rows(&values, width).unwrap())
                .unwrap();

            // The answer is the sum over the same scattered pairs that the peers take.
            let matrix = device.distances(&rows, metric).run_resident().unwrap();
            let scattered = (1..=100).map(|k| matrix.get(k * 7919 % count, k * 104_729 % count));
            let answer: f64 = scattered
                .map(|distance| distance.unwrap().map_or(0.0, Into::into))
                .sum();

            let pairs = (count * (count - 1) / 2) as f64;
            let mut work = Vec::new();
            if is_gpu && matches!(metric, Metric::Euclidean | Metric::CityBlock) {
                work.push(("write", pairs * size_of::<T>() as f64));
                // Wide Euclidean distances take one multiply-add an axis, and in `f64` the tensor cores may.
                if metric == Metric::CityBlock || width < 64 {
                    work.push((type_name::<T>(), pairs * 2.0 * width as f64));
                } else if size_of::<T>() == 4 {
                    work.push((type_name::<T>(), pairs * width as f64));
                }
            }
            let comparison = Comparison {
                tolerance: if size_of::<T>() == 4 { 1e-4 } else { 1e-10 },
                peers: peers.iter().map(|&peer| (peer, script(peer))).collect(),
                work,
            };
            let call = move || {
                keep(device.distances(&rows, metric));
                answer
            };
            (call, comparison)
        });
    }

    fn other<T: Uniform>(
        &mut self,
        name: &str,
        (count, width): (usize, usize),
        job: fn(&Device, &Table<T>),
    ) {
        let (name, device) = (
            format!("{name}-{count}x{width}-{}", type_name::<T>()),
            &self.device,
        );
        workload(self.criterion, self.group, &name, || {
            let rows = device
                .upload(Table::from_rows(&uniform::<T>(count * width), width).unwrap())
                .unwrap();
            let call = move || {
                job(device, &rows);
                0.0
            };
            (call, Comparison::default())
        });
    }
}

fn keep<T: Uniform>(job: Distances<T>) {
    black_box(job.run_resident().unwrap());
}

/// Standard normal values, by the method of Box and Muller.
fn normal(count: usize, random: &mut fastrand::Rng) -> Vec<f64> {
    let value = |_| {
        (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
    };
    (0..count).map(value).collect()
}

/// Uniform values, or zeros and ones for the metrics that count.
fn values<T: Uniform>(metric: Metric, count: usize) -> Vec<T> {
    use Metric::*;
    let mut values = uniform::<T>(count);
    if matches!(
        metric,
        Hamming | Jaccard | Dice | RogersTanimoto | RussellRao | SokalSneath | Yule
    ) {
        values
            .iter_mut()
            .for_each(|value| *value = T::nearest((*value).into().round()));
    }
    values
}
