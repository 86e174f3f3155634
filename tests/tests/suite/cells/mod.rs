//! Cells of any shape, and batches of systems, against plain loops over images.

mod batches;
mod cases;
mod distances;
mod extremes;
mod gradient;
mod histogram;
mod input;
mod lattice;
mod law;
mod nearest;
mod refusals;
mod repeatable;
mod samples;
mod scene;
mod totals;
mod within;

use tuplewise::Device;

/// The device without pruning, and with it.
fn both_ways(device: &Device) -> [Device; 2] {
    [false, true].map(|always| device.clone().always_saving_pairs(always))
}

fn widened<T: Copy + Into<f64>>(values: &[T]) -> Vec<f64> {
    values.iter().map(|&value| value.into()).collect()
}
