//! Loops that prepare a job's input. They take its device's threads, and stop at its interrupt.

use crate::Device;
use crate::runtime::parallel;

/// The result of `work` for each number below `count`, in order.
pub fn map_below<R: Send>(
    device: &Device,
    count: usize,
    work: &(dyn Fn(usize) -> R + Sync),
) -> Vec<R> {
    device.cpu.install(|| parallel::map_below(count, work))
}

/// Equal values may change places.
pub fn sort<T: Ord + Copy + Send>(device: &Device, values: &mut [T]) {
    /// Even of words, so many are sorted in a fraction of a second.
    const PART: usize = 1 << 17;
    let parts = values.len().div_ceil(PART);
    (device.cpu)
        .install(|| parallel::sort_in_parts(values, parts, |it| *it, &<[T]>::sort_unstable));
}
