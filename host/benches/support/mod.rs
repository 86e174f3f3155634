//! Times workloads with criterion, and leaves what `cargo xtask bench` needs to compare them.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use criterion::{Criterion, SamplingMode};
use serde_json::json;

/// What a workload is compared with.
#[derive(Default)]
pub struct Comparison {
    /// The relative difference allowed between a peer's answer and ours.
    pub tolerance: f64,
    /// Each peer's name, and its script in `xtask/peers` with the arguments.
    pub peers: Vec<(&'static str, Vec<String>)>,
    /// The operations that the workload cannot do without, by their names in `ceilings.py`.
    pub work: Vec<(&'static str, f64)>,
}

pub fn criterion() -> Criterion {
    let [warm_up, measurement] = [200, 1000].map(Duration::from_millis);
    let criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(warm_up)
        .measurement_time(measurement);
    criterion.nresamples(2000).configure_from_args()
}

/// Times the workload `group/name`. `prepare` runs once, and only if the filter keeps the workload;
/// it returns the call to time, whose result is the answer that peers must agree with.
pub fn workload<Call: FnMut() -> f64>(
    criterion: &mut Criterion,
    group: &str,
    name: &str,
    prepare: impl Fn() -> (Call, Comparison),
) {
    let mut prepared = None;
    let mut benchmarks = criterion.benchmark_group(group);
    benchmarks
        .sampling_mode(SamplingMode::Flat)
        .bench_function(name, |bencher| {
            let call = prepared.get_or_insert_with(|| {
                let (mut call, comparison) = prepare();
                record(&format!("{group}/{name}"), call(), None, comparison);
                call
            });
            bencher.iter(call);
        });
}

/// Where to put an input that peers read too.
pub fn input_path(name: &str) -> PathBuf {
    let folder = std::env::var_os("CRITERION_HOME")
        .map_or(env!("CARGO_TARGET_TMPDIR").into(), PathBuf::from);
    fs::create_dir_all(&folder).expect("the folder can be made");
    folder.join(name)
}

/// Leaves a workload's row. It has `seconds` if criterion did not time it.
pub fn record(
    name: &str,
    answer: f64,
    seconds: Option<f64>,
    Comparison {
        tolerance,
        peers,
        work,
    }: Comparison,
) {
    let work: serde_json::Map<_, _> = work
        .into_iter()
        .map(|(unit, count)| (unit.into(), count.into()))
        .collect();
    let row = json!({ "name": name, "answer": answer, "seconds": seconds, "tolerance": tolerance, "peers": peers, "work": work });
    let rows = OpenOptions::new()
        .create(true)
        .append(true)
        .open(input_path("rows.jsonl"));
    rows.and_then(|mut rows| writeln!(rows, "{row}"))
        .expect("the row can be written");
}

/// The types that workloads compute in.
pub trait Uniform: tuplewise::Float {
    fn nearest(value: f64) -> Self;
}

impl Uniform for f32 {
    fn nearest(value: f64) -> Self {
        value as f32
    }
}

impl Uniform for f64 {
    fn nearest(value: f64) -> Self {
        value
    }
}

/// Seeded values from 0 to 1.
pub fn uniform<T: Uniform>(count: usize) -> Vec<T> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..count).map(|_| T::nearest(random.f64())).collect()
}
