//! The `unique` workloads: whole library calls, with the index, inverse and counts, on rows that are
//! already on the device, whose result stays there. `cargo xtask bench` runs them, on the CPU beside their peers.

#[allow(dead_code, reason = "these rows are not uniform floats")]
mod support;

use std::any::type_name;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use criterion::Criterion;
use rayon::prelude::*;
use support::{Comparison, input_path, workload};
use tuplewise::{Device, Element, Table};

#[derive(Clone, Copy, PartialEq)]
enum Order {
    First,
    Sorted,
    Consecutive,
}

/// Gives the random bits of a row's cell.
type Cell<'a> = &'a (dyn Fn(usize, usize) -> u64 + Sync);

fn main() {
    let criterion = &mut support::criterion();

    let mut cpu = Suite {
        criterion,
        device: Device::cpu(),
        group: "unique-cpu",
        rows: 1_000_000,
        by_columns: false,
    };
    cpu.drawn("1e5", 100_000, [&["Polars", "NumPy"], &["NumPy"]]);
    cpu.others();

    if Device::gpus().is_ok() {
        let device = Device::cuda(0).expect("the first GPU is usable");
        let mut gpu = Suite {
            device,
            group: "unique-gpu",
            rows: 10_000_000,
            ..cpu
        };
        gpu.drawn("100", 100, [&[], &[]]);
        gpu.drawn("1e6", 1_000_000, [&[], &[]]);
        gpu.others();
    }
    criterion.final_summary();
}

fn noise(a: usize, b: usize) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one((a, b))
}

/// Rows drawn at random from so many.
fn drawn_from(pool: usize) -> impl Fn(usize, usize) -> u64 {
    move |row, column| noise(noise(row, usize::MAX) as usize % pool, column)
}

struct Suite<'a> {
    criterion: &'a mut Criterion,
    device: Device,
    group: &'static str,
    rows: usize,
    by_columns: bool,
}

impl Suite<'_> {
    fn drawn(&mut self, name: &str, pool: usize, peers: [&[&'static str]; 2]) {
        self.both(
            &format!("of-{name}"),
            30,
            |bits| bits as u16,
            &drawn_from(pool),
            peers,
        );
    }

    /// Awkward data, and other widths, types and layouts, to show that none falls off a cliff.
    fn others(&mut self) {
        let (rows, short, none) = (self.rows, |bits| bits as u16, [&[][..]; 2]);
        self.both("distinct", 30, short, &noise, none);
        let awkward: [(&str, Cell); 6] = [
            ("all-equal", &|_, column| noise(0, column)),
            ("ascending", &|row, column| match column {
                0 | 1 => (row * (u32::MAX as usize / rows)) as u64 >> (16 - 16 * column),
                _ => noise(row, column),
            }),
            ("last-field", &|row, column| {
                noise(row * usize::from(column == 29), column)
            }),
            ("pairs-but-last", &|row, column| {
                noise(if column == 29 { row } else { row % (rows / 2) }, column)
            }),
            ("one-huge-group", &|row, column| {
                noise(row * (noise(row, usize::MAX) % 2) as usize, column)
            }),
            ("zeros-and-ones", &|row, column| noise(row, column) % 2),
        ];
        for (name, cell) in awkward {
            self.both(name, 30, short, cell, none);
        }
        let tenth = drawn_from(rows / 10);
        for width in [2, 5, 31, 129] {
            self.both("tenth", width, short, &tenth, none);
        }
        self.both("tenth", 61, |bits| bits as u8, &tenth, none);
        self.both("tenth", 15, |bits| (bits >> 40) as f32 / 7.0, &tenth, none);
        self.both(
            "decimals",
            7,
            |bits| (bits % 11) as f64 / 10.0,
            &noise,
            none,
        );
        self.one(
            "runs",
            Order::Consecutive,
            30,
            short,
            &|row, column| noise(row / 10, column),
            &[],
        );
        self.by_columns = true;
        self.both("column-major-tenth", 30, short, &tenth, none);
        self.both("column-major-distinct", 30, short, &noise, none);
        self.by_columns = false;
    }

    fn both<T: Element>(
        &mut self,
        name: &str,
        width: usize,
        narrow: fn(u64) -> T,
        cell: Cell,
        peers: [&[&'static str]; 2],
    ) {
        self.one(name, Order::First, width, narrow, cell, peers[0]);
        self.one(
            &format!("{name}-sorted"),
            Order::Sorted,
            width,
            narrow,
            cell,
            peers[1],
        );
    }

    fn one<T: Element>(
        &mut self,
        name: &str,
        order: Order,
        width: usize,
        narrow: fn(u64) -> T,
        cell: Cell,
        peers: &[&'static str],
    ) {
        let (device, rows, by_columns) = (&self.device, self.rows, self.by_columns);
        let name = format!("{name}-{rows}x{width}-{}", type_name::<T>());
        workload(self.criterion, self.group, &name, || {
            let place = |k| {
                if by_columns {
                    (k % rows, k / rows)
                } else {
                    (k / width, k % width)
                }
            };
            let places = (0..rows * width).into_par_iter().map(place);
            let values: Vec<T> = places
                .map(|(row, column)| narrow(cell(row, column)))
                .collect();
            let table = match by_columns {
                true => device
                    .upload(Table::from_rows(&values, rows).unwrap())
                    .unwrap()
                    .transposed(),
                false => device
                    .upload(Table::from_rows(&values, width).unwrap())
                    .unwrap(),
            };
            let path = input_path(&name);
            if !peers.is_empty() {
                std::fs::write(&path, bytemuck::cast_slice(&values)).unwrap();
            }
            let script = |&peer: &&'static str| {
                let arguments = [
                    "unique.py",
                    peer,
                    path.to_str().unwrap(),
                    &width.to_string(),
                ];
                (peer, Vec::from(arguments.map(String::from)))
            };
            let comparison = Comparison {
                peers: peers.iter().map(script).collect(),
                ..Comparison::default()
            };
            let call = move || {
                let job = device
                    .unique(&table)
                    .with_index()
                    .with_inverse()
                    .with_counts();
                let job = match order {
                    Order::First => job,
                    Order::Sorted => job.sorted(),
                    Order::Consecutive => job.consecutive(),
                };
                job.run_resident().unwrap().count as f64
            };
            (call, comparison)
        });
    }
}
