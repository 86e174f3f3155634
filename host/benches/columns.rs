//! The `columns` workloads: whole library calls on tables that are already on the device, with their
//! results brought to the host unless a name says `resident`. `cargo xtask bench` runs them, on the CPU beside their peers.

#[allow(dead_code, reason = "these tables are filled by many threads")]
mod support;

use std::any::type_name;

use criterion::Criterion;
use probe::columns::{ColumnMin, ColumnSum};
use rayon::prelude::*;
use support::{Comparison, input_path, workload};
use tuplewise::reductions::{ArgMax, ArgMin, Max, Mean, Min, Sum, Var};
use tuplewise::{Device, Element, Kernels, Reduction, Table};

/// Makes a cell of random bits.
type Narrow<T> = fn(u64) -> T;
/// Gives a row's key, from its number and random bits.
type Key = fn(usize, u64) -> u32;

const UNIFORM: Narrow<f32> = |bits| (bits >> 40) as f32 / (1 << 24) as f32;

// SAFETY: `cargo xtask build-ptx` writes this file.
const PROBE_KERNELS: Kernels =
    unsafe { Kernels::from_ptx(include_str!("../../tests/probe/probe.ptx")) };

/// The reductions of a workload.
#[derive(Clone, Copy)]
enum Set {
    Sum,
    /// Sum, minimum, maximum and variance.
    Four,
    /// Those, and the rows of the extremes.
    Every,
}

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    ByRows,
    ByColumns,
    /// Row by row, and not uploaded.
    OnHost,
}

/// What a workload skips: a tenth of the cells, at random, or nothing.
#[derive(Clone, Copy, PartialEq)]
enum Skips {
    Nothing,
    Masked,
    Nan,
}

impl Skips {
    fn suffix(self) -> &'static str {
        ["", "-masked", "-skip-nan"][self as usize]
    }

    /// A bitmap for each column, or none.
    fn bitmaps(self, (rows, width): (usize, usize)) -> Vec<Option<Vec<u8>>> {
        let byte = |_, bits: u64| {
            (bits.to_le_bytes().iter()).fold(0, |byte, &part| byte << 1 | u8::from(part > 25))
        };
        let bitmap = |column| random(rows.div_ceil(8), 2 + column as u64, byte);
        (0..width)
            .map(|column| (self == Self::Masked).then(|| bitmap(column)))
            .collect()
    }
}

fn main() {
    let criterion = &mut support::criterion();

    let mut cpu = Suite {
        criterion,
        device: Device::cpu(),
        is_gpu: false,
        skips: Skips::Nothing,
    };
    cpu.floats(Set::Four, (1 << 22, 30), &["NumPy"]);
    cpu.floats(Set::Sum, (1 << 26, 2), &["NumPy"]);
    cpu.own_reductions(1 << 26);
    cpu.neighbouring_workloads(1 << 29);
    cpu.by_key(4_000_000, &["Polars"]);
    cpu.skipping(1 << 29, 4_000_000);

    if Device::gpus().is_ok() {
        let device = Device::cuda(0).expect("the first GPU is usable");
        let mut gpu = Suite {
            criterion,
            device,
            is_gpu: true,
            skips: Skips::Nothing,
        };
        gpu.floats(Set::Sum, (1 << 28, 2), &[]);
        for shape in [(1 << 28, 2), (1 << 24, 30), (1 << 19, 1000)] {
            gpu.floats(Set::Four, shape, &[]);
        }
        gpu.own_reductions(1 << 28);
        gpu.neighbouring_workloads(1 << 31);
        gpu.whole(Set::Four, (1 << 24, 30), Layout::OnHost, UNIFORM, &[]);
        gpu.by_key(10_000_000, &[]);
        gpu.resident(10_000_000, (101, 1 << 20));
        gpu.skipping(1 << 31, 10_000_000);
    }
    criterion.final_summary();
}

struct Suite<'a> {
    criterion: &'a mut Criterion,
    device: Device,
    is_gpu: bool,
    skips: Skips,
}

impl Suite<'_> {
    /// Other widths, layouts and types of about so many bytes, to show that none falls off a cliff.
    fn neighbouring_workloads(&mut self, bytes: usize) {
        let shape = |width: usize, size: usize| ((bytes / size / width) | 1, width);
        for width in [1, 3, 5, 31, 129, 1001, 20_000] {
            self.floats(Set::Four, shape(width, 4), &[]);
        }
        for width in [2, 31, 1001, 20_000] {
            self.whole(Set::Four, shape(width, 4), Layout::ByColumns, UNIFORM, &[]);
        }
        for layout in [Layout::ByRows, Layout::ByColumns] {
            self.whole(Set::Four, (101, bytes >> 11), layout, UNIFORM, &[]);
        }
        self.floats(Set::Four, (100_000, 30), &[]);
        self.floats(Set::Every, shape(31, 4), &[]);

        let by_rows = Layout::ByRows;
        for set in [Set::Sum, Set::Four, Set::Every] {
            self.whole(set, shape(31, 1), by_rows, |bits| bits as i8, &[]);
        }
        self.whole(
            Set::Four,
            shape(31, 1),
            Layout::ByColumns,
            |bits| bits as u8,
            &[],
        );
        self.whole(Set::Four, shape(31, 2), by_rows, |bits| bits as u16, &[]);
        self.whole(Set::Four, shape(31, 4), by_rows, |bits| bits as i32, &[]);
        self.whole(Set::Four, shape(31, 8), by_rows, |bits| bits as i64, &[]);
        self.whole(Set::Four, shape(31, 8), by_rows, |bits| bits as f64, &[]);
    }

    /// Workloads of about so many bytes, and by key of so many rows, each with a mask and without.
    fn skipping(&mut self, bytes: usize, rows: usize) {
        let shape = |width: usize, size: usize| (bytes / size / width, width);
        let doubles: Narrow<f64> = |bits| bits as f64;
        for skips in [Skips::Masked, Skips::Nothing] {
            self.skips = skips;
            for set in [Set::Sum, Set::Four] {
                self.floats(set, shape(33, 4), &[]);
                self.whole(set, shape(33, 4), Layout::ByColumns, UNIFORM, &[]);
                self.whole(set, shape(33, 8), Layout::ByColumns, doubles, &[]);
                self.whole(
                    set,
                    shape(33, 8),
                    Layout::ByColumns,
                    |bits| bits as i64,
                    &[],
                );
                self.whole(set, shape(33, 1), Layout::ByColumns, |bits| bits as i8, &[]);
                self.floats(set, shape(1000, 4), &[]);
            }
            for width in [3, 33] {
                self.grouped("100", (rows, width), |_, bits| (bits % 100) as u32, &[]);
            }
            if self.is_gpu {
                self.whole(Set::Four, shape(33, 4), Layout::OnHost, UNIFORM, &[]);
            }
        }
        self.skips = Skips::Nan;
        let gappy: Narrow<f32> = |bits| {
            if bits.is_multiple_of(10) {
                f32::NAN
            } else {
                UNIFORM(bits)
            }
        };
        for set in [Set::Sum, Set::Four] {
            self.whole(set, shape(33, 4), Layout::ByRows, gappy, &[]);
        }
        self.skips = Skips::Nothing;
    }

    fn floats(&mut self, set: Set, shape: (usize, usize), peers: &[&'static str]) {
        self.whole(set, shape, Layout::ByRows, UNIFORM, peers);
    }

    fn whole<T: Element>(
        &mut self,
        set: Set,
        (rows, width): (usize, usize),
        layout: Layout,
        narrow: Narrow<T>,
        peers: &[&'static str],
    ) {
        let set_name = ["sum", "four", "every"][set as usize];
        let layout_name = ["", "-column-major", "-from-host"][layout as usize];
        let name = format!(
            "{set_name}-{rows}x{width}-{}{layout_name}{}",
            type_name::<T>(),
            self.skips.suffix()
        );
        let skips = self.skips;
        let (device, is_gpu, group) = (&self.device, self.is_gpu, self.group());
        workload(self.criterion, group, &name, || {
            let values = random(rows * width, 0, |_, bits| narrow(bits));
            let mut comparison = compare(peers, set_name, width, &values, None);
            let strides = match layout {
                Layout::ByColumns => (1, rows),
                _ => (width, 1),
            };
            let bitmaps = skips.bitmaps((rows, width));
            // On the CPU an upload would copy the table row by row.
            let uploaded = (is_gpu && layout != Layout::OnHost).then(|| {
                comparison.work = vec![("read", size_of_val(&*values) as f64)];
                let table = Table::from_strides(&values, (rows, width), strides);
                device.upload(masked(table, &bitmaps)).unwrap()
            });
            let call = move || {
                let on_host = || {
                    masked(
                        Table::from_strides(&values, (rows, width), strides),
                        &bitmaps,
                    )
                };
                let mut job = device.columns(uploaded.clone().unwrap_or_else(on_host));
                if skips == Skips::Nan {
                    job = job.skip_nan();
                }
                let more = matches!(set, Set::Four | Set::Every).then_some((Min, Max, Var));
                let rows = matches!(set, Set::Every).then_some((ArgMin, ArgMax));
                let (means, more, _) = job.reduce((Mean, more, rows)).unwrap();
                means[0].unwrap() + more.map_or(0.0, |(_, _, var)| var[width - 1].unwrap())
            };
            (call, comparison)
        });
    }

    /// A user's sum and minimum, of about as many values as the library's sum of two columns.
    fn own_reductions(&mut self, rows: usize) {
        self.own("sum", ColumnSum, (rows, 2));
        self.own("min", ColumnMin, (rows / 16, 30));
    }

    fn own<Q: Reduction<Value: From<f32>, State: Into<f64>>>(
        &mut self,
        name: &str,
        reduction: Q,
        (rows, width): (usize, usize),
    ) {
        let (device, is_gpu, group) = (&self.device, self.is_gpu, self.group());
        let name = format!("own-{name}-{rows}x{width}-f32");
        workload(self.criterion, group, &name, || {
            let device = device.clone().with_kernels(PROBE_KERNELS).unwrap();
            let values = random(rows * width, 0, |_, bits| UNIFORM(bits));
            let comparison = Comparison {
                work: Vec::from_iter(is_gpu.then_some(("read", size_of_val(&*values) as f64))),
                ..Comparison::default()
            };
            let table = device
                .upload(Table::from_rows(&values, width).unwrap())
                .unwrap();
            let call = move || device.columns(&table).fold(reduction).unwrap()[0].into();
            (call, comparison)
        });
    }

    /// Four statistics of `f32` columns by a `u32` key, which includes finding the groups.
    fn by_key(&mut self, rows: usize, peers: &[&'static str]) {
        let keys: [(&str, Key); 6] = [
            ("100", |_, bits| (bits % 100) as u32),
            ("1e5", |_, bits| (bits % 100_000) as u32),
            ("1", |_, _| 7),
            ("runs-of-100", |row, _| row as u32 / 100),
            ("one-huge-group", |_, bits| {
                (bits % 2 * (bits % 200_001)) as u32
            }),
            ("distinct", |row, _| (row as u32).wrapping_mul(0x9e37_79b9)),
        ];
        for (name, key) in keys {
            let peers = if matches!(name, "100" | "1e5") {
                peers
            } else {
                &[]
            };
            self.grouped(name, (rows, 2), key, peers);
        }
        self.grouped("100", (rows, 30), keys[0].1, peers);
    }

    /// Results that stay on the device: sums of two columns by random keys, and four statistics of a wide table.
    fn resident(&mut self, rows: usize, wide: (usize, usize)) {
        let (device, group) = (&self.device, self.group());
        let upload = |(rows, width)| {
            let values = random(rows * width, 0, |_, bits| UNIFORM(bits));
            device
                .upload(Table::from_rows(&values, width).unwrap())
                .unwrap()
        };
        let keys: [(&str, Key, bool); 6] = [
            ("1e5", |_, bits| (bits % 100_000) as u32, false),
            ("1e7", |_, bits| (bits % 10_000_000) as u32, false),
            ("1e7-sorted", |_, bits| (bits % 10_000_000) as u32, true),
            (
                "1e7-spread",
                |_, bits| ((bits % 10_000_000) as u32).wrapping_mul(0x9e37_79b9),
                false,
            ),
            ("zipf", |_, bits| 1e7_f32.powf(UNIFORM(bits)) as u32, false),
            (
                "one-among-singles",
                |row, bits| (bits % 2) as u32 * row as u32,
                false,
            ),
        ];
        for (name, key, is_sorted) in keys {
            let name = format!("sum-by-{name}-{rows}x2-f32-resident");
            workload(self.criterion, group, &name, || {
                let (values, keys) = (upload((rows, 2)), random(rows, 1, key));
                let keys = device.upload(&keys).unwrap();
                let call = move || {
                    let job = device.columns(&values).by(&keys);
                    let job = if is_sorted { job.sorted() } else { job };
                    job.reduce_resident(Sum).unwrap().count as f64
                };
                (call, Comparison::default())
            });
        }
        let name = format!("four-{}x{}-f32-resident", wide.0, wide.1);
        workload(self.criterion, group, &name, || {
            let values = upload(wide);
            let call = move || {
                let tables = device
                    .columns(&values)
                    .reduce_resident((Mean, Min, Max, Var));
                tables.unwrap().0.width() as f64
            };
            (call, Comparison::default())
        });
    }

    fn grouped(
        &mut self,
        name: &str,
        (rows, width): (usize, usize),
        key: Key,
        peers: &[&'static str],
    ) {
        let (device, group) = (&self.device, self.group());
        let skips = self.skips;
        let name = format!("by-{name}-{rows}x{width}-f32{}", skips.suffix());
        workload(self.criterion, group, &name, || {
            let (values, keys) = (
                random(rows * width, 0, |_, bits| UNIFORM(bits)),
                random(rows, 1, key),
            );
            let comparison = compare(peers, "by-key", width, &values, Some(&keys));
            let bitmaps = skips.bitmaps((rows, width));
            let values = device
                .upload(masked(Table::from_rows(&values, width), &bitmaps))
                .unwrap();
            let keys = device.upload(&keys).unwrap();
            let call = move || {
                let job = device.columns(&values).by(&keys);
                let (sums, _, _, var) = job.reduce((Sum, Min, Max, Var)).unwrap().values;
                sums[0][0] + var[width - 1][0].unwrap_or_default()
            };
            (call, comparison)
        });
    }

    fn group(&self) -> &'static str {
        if self.is_gpu {
            "columns-gpu"
        } else {
            "columns-cpu"
        }
    }
}

fn masked<'a, T: Element>(
    table: tuplewise::Result<Table<'a, T>>,
    bitmaps: &'a [Option<Vec<u8>>],
) -> Table<'a, T> {
    table
        .unwrap()
        .with_validity(bitmaps.iter().map(Option::as_deref))
        .unwrap()
}

/// Values made from their numbers and from seeded random bits.
fn random<T: Element>(count: usize, seed: u64, value: impl Fn(usize, u64) -> T + Sync) -> Vec<T> {
    const CHUNK: usize = 1 << 20;
    let mut values = bytemuck::zeroed_vec(count);
    let chunks = values.par_chunks_mut(CHUNK).enumerate();
    chunks.for_each(|(chunk, cells)| {
        let mut random = fastrand::Rng::with_seed(seed << 32 | chunk as u64);
        for (cell, number) in cells.iter_mut().zip(chunk * CHUNK..) {
            *cell = value(number, random.u64(..));
        }
    });
    values
}

/// Peers, if there are any, get `f32` values.
fn compare<T: Element>(
    peers: &[&'static str],
    job: &str,
    width: usize,
    values: &[T],
    keys: Option<&[u32]>,
) -> Comparison {
    let mut comparison = Comparison {
        // Peers add in `f32`.
        tolerance: 1e-3,
        ..Comparison::default()
    };
    if peers.is_empty() {
        return comparison;
    }
    let save = |name: String, bytes: &[u8]| {
        let path = input_path(&name);
        std::fs::write(&path, bytes).unwrap();
        path.to_str().unwrap().to_owned()
    };
    let mut arguments = vec![job.to_owned(), width.to_string()];
    arguments.push(save(
        format!("columns-{}", values.len()),
        bytemuck::cast_slice(values),
    ));
    arguments.extend(keys.map(|keys| {
        let name = format!("keys-{}-{}", keys.len(), keys.iter().max().unwrap());
        save(name, bytemuck::cast_slice(keys))
    }));
    for &peer in peers {
        let script = ["columns.py", peer].map(String::from).into_iter();
        comparison
            .peers
            .push((peer, script.chain(arguments.clone()).collect()));
    }
    comparison
}
