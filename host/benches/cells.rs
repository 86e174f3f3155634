//! Lists and forces in cells and batches: whole library calls on atoms that are already on the device, whose
//! result stays there. `rows` has a GPU's half lists, and forces alone, in a box.

#[allow(dead_code, reason = "these workloads leave no input for a peer")]
mod support;

use std::any::type_name;

use criterion::Criterion;
use fastrand::Rng;
use support::{Comparison, Uniform, uniform, workload};
use tuplewise::terms::LennardJones;
use tuplewise::{Batch, Cell, Device, Metric, Table};

const MILLION: usize = 1_000_000;
const DENSITY: f64 = 0.8;
const CUTOFF: f64 = 2.5;

fn main() {
    let criterion = &mut support::criterion();
    let mut cpu = Suite {
        criterion,
        group: "cells-cpu",
        device: &Device::cpu(),
    };
    cpu.list::<f64>(200_000, false);

    if Device::gpus().is_ok() {
        let mut gpu = Suite {
            criterion,
            group: "cells-gpu",
            device: &Device::cuda(0).expect("the first GPU is usable"),
        };
        gpu.list::<f32>(MILLION, true);
        for (is_skewed, has_virial) in [(false, true), (true, false), (true, true)] {
            gpu.forces(MILLION, is_skewed, has_virial);
        }
        for has_own_cells in [false, true] {
            gpu.lists_of_systems(10_000, 50, has_own_cells);
        }
        gpu.nearest_in_clouds(1024, 1024, 16);
    }
    criterion.final_summary();
}

struct Suite<'a> {
    criterion: &'a mut Criterion,
    group: &'static str,
    device: &'a Device,
}

impl Suite<'_> {
    /// Of uniform atoms in a cube: the half list, or the full one with shifts.
    fn list<T: Uniform>(&mut self, count: usize, is_full: bool) {
        let kind = if is_full {
            "full-list-with-shifts"
        } else {
            "half-list"
        };
        let (name, device) = (format!("{kind}-{count}-{}", type_name::<T>()), self.device);
        workload(self.criterion, self.group, &name, || {
            let side = side_of(count);
            let atoms = upload::<T>(device, uniform::<f64>(3 * count).iter().map(|x| side * x));
            let call = move || {
                let job = device
                    .neighbors(&atoms, Metric::Euclidean)
                    .periodic(&[side]);
                let job = if is_full { job.full().shifts() } else { job };
                job.within_resident(CUTOFF)
                    .expect("the search runs")
                    .pairs
                    .rows() as f64
            };
            (call, Comparison::default())
        });
    }

    /// Of atoms near the sites of a lattice, so that none overlap.
    fn forces(&mut self, count: usize, is_skewed: bool, has_virial: bool) {
        let shape = if is_skewed { "skewed" } else { "box" };
        let virial = if has_virial { "-with-virial" } else { "" };
        let (name, device) = (
            format!("lennard-jones{virial}-{shape}-{count}-f32"),
            self.device,
        );
        workload(self.criterion, self.group, &name, || {
            let (side, sites) = (side_of(count), (count as f64).cbrt().ceil() as usize);
            let (spacing, random) = (side / sites as f64, &mut Rng::with_seed(2));
            let mut order = Vec::from_iter(0..sites.pow(3));
            random.shuffle(&mut order);
            let steps = (order[..count].iter())
                .flat_map(|k| [k % sites, k / sites % sites, k / (sites * sites)]);
            let atoms = upload::<f32>(
                device,
                steps.map(|step| spacing * (step as f64 + 0.2 * random.f64())),
            );
            // It leans by whole sites, so the same atoms fill it.
            let cell = match is_skewed {
                true => Cell::from_rows(leaning(side, spacing * (sites / 3) as f64))
                    .expect("it is a cell"),
                false => Cell::from_sides(&[side]),
            };
            let call = move || {
                let job = device.pairs(&atoms).cell(&cell).cutoff(CUTOFF);
                let job = if has_virial { job.virial() } else { job };
                job.gradient_resident(LennardJones::new(1.0, 1.0))
                    .expect("the job runs")
                    .sum
            };
            (call, Comparison::default())
        });
    }

    /// Full lists of uniform atoms, in one box or in a skewed cell each.
    fn lists_of_systems(&mut self, systems: usize, size: usize, has_own_cells: bool) {
        let cells = if has_own_cells {
            "own-cells"
        } else {
            "one-box"
        };
        let (name, device) = (
            format!("full-lists-{cells}-{systems}x{size}-f32"),
            self.device,
        );
        workload(self.criterion, self.group, &name, || {
            let side = side_of(size);
            let shares = uniform::<f64>(3 * systems * size);
            let atoms = upload::<f32>(device, shares.iter().map(|x| side * x));
            let leans = uniform::<f64>(systems).into_iter();
            let vectors = leans
                .flat_map(|lean| leaning(side, 0.3 * side * lean))
                .flatten();
            let cell = match has_own_cells {
                true => Cell::new(&Vec::from_iter(vectors), 3).expect("the cells are whole"),
                false => Cell::from_sides(&[side]),
            };
            let batch = Batch::from_sizes(vec![size; systems]).expect("the batch is small");
            let call = move || {
                let job = device
                    .neighbors(&atoms, Metric::Euclidean)
                    .cell(&cell)
                    .batch(&batch);
                job.full()
                    .within_resident(1.9)
                    .expect("the search runs")
                    .pairs
                    .rows() as f64
            };
            (call, Comparison::default())
        });
    }

    fn nearest_in_clouds(&mut self, clouds: usize, size: usize, k: usize) {
        let (name, device) = (format!("nearest-{k}-{clouds}x{size}-f32"), self.device);
        workload(self.criterion, self.group, &name, || {
            let points = upload::<f32>(device, uniform(3 * clouds * size).into_iter());
            let batch = Batch::from_sizes(vec![size; clouds]).expect("the batch is small");
            let call = move || {
                let job = device.neighbors(&points, Metric::Euclidean).batch(&batch);
                job.nearest_resident(k)
                    .expect("the search runs")
                    .indices
                    .rows() as f64
            };
            (call, Comparison::default())
        });
    }
}

fn upload<T: Uniform>(
    device: &Device,
    coordinates: impl Iterator<Item = f64>,
) -> Table<'static, T> {
    let values = Vec::from_iter(coordinates.map(T::nearest));
    let table = Table::from_rows(&values, 3).expect("the rows are whole");
    device.upload(table).expect("the atoms fit")
}

/// Of the cube that holds so many atoms.
fn side_of(count: usize) -> f64 {
    (count as f64 / DENSITY).cbrt()
}

/// A skewed cell whose lattice tiles space with the cube too, so atoms in that have the same density.
fn leaning(side: f64, lean: f64) -> [[f64; 3]; 3] {
    [[side, 0.0, 0.0], [lean, side, 0.0], [lean, -lean, side]]
}
