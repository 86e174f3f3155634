//! The jobs in which each point visits its partners: per point, gradients, boxes, cutoffs and histograms.

mod control;
mod counts;
mod cutoff;
mod derivatives;
mod gradient;
mod histogram;
mod images;
mod large;
mod magnitudes;
mod mirrored;
mod own;
mod per_point;
mod periodic;
mod reference;
mod refusals;
mod repeatable;
mod resident;
mod scene;

use tuplewise::Device;

/// A batch, a group of rows or a tile ends next to each of these on some device.
const RAGGED_COUNTS: [usize; 13] = [2, 3, 15, 16, 17, 31, 32, 33, 127, 128, 129, 511, 513];

/// Each width that has code of its own, the first that has none, and one past a run of axes.
const WIDTHS: [usize; 10] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 41];

/// The device without pruning or mirroring, and with them.
fn both_ways(device: &Device) -> [Device; 2] {
    [false, true].map(|always| device.clone().always_saving_pairs(always))
}
