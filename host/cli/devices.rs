//! `tuplewise devices`.

use tuplewise::{Device, GpuInfo};
use tuplewise_files::counted;

use crate::failure::Result;
use crate::output::print_lines;

pub const EXAMPLES: &str = "\
Examples:
  tuplewise devices
  tuplewise pairs points.csv --term distance --device cuda:1";

pub fn run() -> Result<()> {
    let mut lines = vec![format!(
        "cpu     {}",
        counted(rayon::current_num_threads(), "thread")
    )];
    match Device::gpus() {
        Ok(gpus) => lines.extend(gpus.iter().map(describe)),
        Err(why) => lines.push(format!("cuda    {why}")),
    }
    print_lines(lines)
}

fn describe(gpu: &GpuInfo) -> String {
    let GpuInfo {
        index,
        name,
        capability: (major, minor),
        ..
    } = gpu;
    let gibibytes = gpu.memory as f64 / f64::from(1 << 30);
    let line =
        format!("cuda:{index:<2} {name}, {gibibytes:.1} GiB, compute capability {major}.{minor}");
    match &gpu.problem {
        Some(problem) => format!("{line}; unusable: {problem}"),
        None => line,
    }
}
