//! The `product` workloads: whole library calls on lists that are already on the device, whose result
//! stays there. `cargo xtask bench` runs them, on the CPU beside their peers.

#[expect(dead_code, reason = "the lists are not random")]
mod support;

use std::any::type_name;
use std::hint::black_box;

use criterion::Criterion;
use support::{Comparison, workload};
use tuplewise::{Device, Element, Error, Product, ProductBlock, Table};

fn main() {
    let criterion = &mut support::criterion();

    let mut cpu = Suite {
        criterion,
        device: Device::cpu(),
        group: "product-cpu",
    };
    cpu.whole::<f32>(&[31; 5], &["NumPy"]);
    cpu.time::<u8>("6-of-60", &[60], &[], |list| list.combinations(6));
    cpu.time::<u8>("orders-of-11", &[11], &[], |list| list.permutations(11));
    cpu.every_shape::<u8>(1 << 29, &["NumPy"]);
    cpu.every_shape::<f64>(1 << 29, &["NumPy"]);

    if Device::gpus().is_ok() {
        let mut gpu = Suite {
            criterion,
            device: Device::cuda(0).expect("the first GPU is usable"),
            group: "product-gpu",
        };
        gpu.whole::<f32>(&[31; 6], &[]);
        gpu.whole::<u8>(&[31; 6], &[]);
        gpu.time::<u8>("6-of-100", &[100], &[], |list| list.combinations(6));
        gpu.time::<u8>("orders-of-12", &[12], &[], |list| list.permutations(12));
        gpu.every_shape::<u8>(8 << 30, &[]);
        gpu.every_shape::<u16>(8 << 30, &[]);
        gpu.every_shape::<f32>(8 << 30, &[]);
        gpu.every_shape::<f64>(8 << 30, &[]);
        gpu.transfers();
    }
    criterion.final_summary();
}

trait Cell: Element + From<u8> + Into<f64> {}
impl<T: Element + From<u8> + Into<f64>> Cell for T {}

struct Suite<'a> {
    criterion: &'a mut Criterion,
    device: Device,
    group: &'static str,
}

impl Suite<'_> {
    fn whole<T: Cell>(&mut self, lengths: &[u64], peers: &[&'static str]) {
        let name = format!("{}-to-the-{}", lengths[0], lengths.len());
        self.time::<T>(&name, lengths, peers, |product| product);
    }

    /// Results of about so many bytes in both layouts, to show that no shape falls off a cliff. Odd
    /// lengths are the hardest to align.
    fn every_shape<T: Cell>(&mut self, bytes: u64, peers: &[&'static str]) {
        let cells = bytes / size_of::<T>() as u64;
        let side = (cells / 2).isqrt() | 1;
        let long = (cells / 2 / 101) | 1;
        let sparse = |count: usize| -> Vec<u64> {
            let varies = |list: usize| list.is_multiple_of(count.div_ceil(18));
            (0..count)
                .map(|list| if varies(list) { 7 } else { 1 })
                .collect()
        };
        // Each with whether it is a window on a larger product.
        let shapes: [(&str, &[u64], bool); 9] = [
            ("two-lists", &[side, side], false),
            ("long-by-short", &[long, 101], false),
            ("short-by-long", &[101, long], false),
            ("three-long", &[1_000_003; 3], true),
            ("thirty-of-2", &[2; 30], true),
            ("thirty-of-3", &[3; 30], true),
            ("twelve-of-31", &[31; 12], true),
            ("seventy-mostly-of-1", &sparse(70), true),
            ("1001-mostly-of-1", &sparse(1001), true),
        ];
        for (name, lengths, is_window) in shapes {
            let count: u64 = lengths.iter().product();
            let rows = (cells / lengths.len() as u64) | 1;
            let rows = if is_window {
                count / 7..count / 7 + rows
            } else {
                0..count
            };
            let peers = if is_window { &[] } else { peers };
            self.time::<T>(name, lengths, peers, |product| product.rows(rows.clone()));
            self.time::<T>(&format!("{name}-column-major"), lengths, &[], |product| {
                product.rows(rows.clone()).column_major()
            });
        }
    }

    /// Lists that start on the host; indices; and 2 GiB that go to the host.
    fn transfers(&mut self) {
        let device = &self.device;
        let list: Vec<f32> = (0..31_u8).map(f32::from).collect();
        let sixth_power = || device.product([&list; 6]);
        let window = || sixth_power().rows(..(2 << 30) / 24);
        let jobs: [(&str, &dyn Fn()); 4] = [
            ("from-host-31-to-the-6-f32", &|| {
                black_box(sixth_power().run_resident().unwrap());
            }),
            ("indices-31-to-the-6-u32", &|| {
                black_box(sixth_power().indices::<u32>().run_resident().unwrap());
            }),
            ("streamed-f32", &|| {
                let take = |block: ProductBlock<f32>| Ok(_ = black_box(block));
                window().stream::<Error>(take).unwrap();
            }),
            ("to-host-f32", &|| _ = black_box(window().run().unwrap())),
        ];
        for (name, job) in jobs {
            let call = || {
                job();
                0.0
            };
            workload(self.criterion, self.group, name, || {
                (call, Comparison::default())
            });
        }
    }

    fn time<T: Cell>(
        &mut self,
        name: &str,
        lengths: &[u64],
        peers: &[&'static str],
        options: impl Fn(Product<T>) -> Product<T>,
    ) {
        let name = format!("{name}-{}", type_name::<T>());
        let (device, options, is_gpu) = (&self.device, &options, self.group.ends_with("gpu"));
        workload(self.criterion, self.group, &name, || {
            let upload = |(list, &length): (u64, &u64)| {
                let values = (0..length).map(|index| T::from(((index + list) % 251) as u8));
                device.upload(&values.collect::<Vec<T>>()).unwrap()
            };
            let lists: Vec<Table<T>> = (0..).zip(lengths).map(upload).collect();
            let run = move || options(device.product(&lists)).run_resident().unwrap();

            // The answer is the sum over the same scattered cells that the peers take.
            let table = run();
            let (rows, width) = (table.rows(), table.width());
            let cell = |k: usize| table.row(k * 2_654_435_761 % rows).unwrap()[k % width].into();
            let answer: f64 = (1..=100).map(cell).sum();

            let script = |peer: &str| {
                let named = ["product.py", peer, type_name::<T>()].map(String::from);
                let lengths = lengths.iter().map(u64::to_string);
                named.into_iter().chain(lengths).collect()
            };
            let bytes = (rows * width * size_of::<T>()) as f64;
            let comparison = Comparison {
                tolerance: 0.0,
                peers: peers.iter().map(|&peer| (peer, script(peer))).collect(),
                work: Vec::from_iter(is_gpu.then_some(("write", bytes))),
            };
            let call = move || {
                black_box(run());
                answer
            };
            (call, comparison)
        });
    }
}
