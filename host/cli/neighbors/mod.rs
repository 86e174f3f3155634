//! `tuplewise neighbors`.

mod tables;

use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};
use serde_json::json;
use tuplewise::{Device, Float, Metric, Neighbors, Table};
use tuplewise_files::{Destination, FileFloat, Shape, Source};
use tuplewise_gpu::schedule::traversal::MOST_POINTS;

use crate::failure::{Failure, Result, note};
use crate::formula;
use crate::metric::{self, mention_degrees};
use crate::output::{Output, print_lines};
use crate::parameters::{Parameters, parse_setting};
use crate::periodic::Periodic;
use crate::points::{Needs, Points};
use crate::running::{Precision, Running, Watch};
use crate::sets::Sets;
use tables::Tables;

pub const EXAMPLES: &str = "\
Examples:
  tuplewise neighbors points.csv --nearest 5
  tuplewise neighbors queries.npy library.npy --nearest 10 --metric cosine -o ids.npy --distances d.npy
  tuplewise neighbors cities.csv --labels name --metric haversine --nearest 3
  tuplewise neighbors points.csv --metric minkowski --set p=3 --within 0.05
  tuplewise neighbors liquid.npy --box 10 --within 2.5 -o pairs.npy
  tuplewise neighbors --random 1000000x3 --within 0.01 --json";

#[derive(Args)]
#[group(id = "search", required = true, multiple = false, args = ["nearest", "within"])]
pub struct Arguments {
    /// Give a row for each point of FILE: its K nearest other points, or those of OTHER, by distance and
    /// then by number. K can be up to 1024
    #[arg(long, value_name = "K", allow_negative_numbers = true)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    nearest: Option<u16>,

    /// Give a row i,j for each pair whose distance is less than R, by i and then by j
    #[arg(long, value_name = "R", allow_negative_numbers = true)]
    within: Option<f64>,

    #[arg(long, value_name = "NAME", default_value = "euclidean")]
    #[arg(help = format!("How to measure: {}", metric::names()))]
    metric: String,

    /// A parameter of the metric: minkowski's p (default 2)
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_setting)]
    set: Vec<(String, f64)>,

    #[command(flatten)]
    periodic: Periodic,

    /// Write the neighbours' distances too, to a .npy, .csv or .tsv file
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(Destination::new))]
    distances: Option<Destination>,

    #[command(flatten)]
    points: Points,

    #[command(flatten)]
    running: Running,

    #[command(flatten)]
    output: Output,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let Arguments { points, output, .. } = arguments;
    let parameters = Parameters::new(&arguments.set)?;
    if !formula::is_meant_as_a_name(&arguments.metric, &parameters) {
        return Err(Failure::Usage(format!(
            "--metric takes no formula here; give one of {}",
            metric::names()
        )));
    }
    let metric = metric::named(&arguments.metric, parameters)?;
    points.check([], output)?;
    let files = output.file.iter().chain(&arguments.distances);
    output.check_each(files, |output| points.check([], output))?;
    let device = arguments.running.device()?;
    let (sources, own) = points.open()?;
    match arguments.running.precision.unwrap_or(own) {
        Precision::F32 => arguments.run_in::<f32>(&device, metric, sources),
        Precision::F64 => arguments.run_in::<f64>(&device, metric, sources),
    }
}

impl Arguments {
    fn run_in<T: Float + FileFloat>(
        &self,
        device: &Device,
        metric: Metric,
        sources: Vec<Source>,
    ) -> Result<()> {
        self.check::<T>(metric)?;
        let needs = Needs {
            most_rows: Some(MOST_POINTS),
            shows_rows: !self.output.is_discarded() || self.distances.is_some(),
            precision: self.running.precision,
        };
        let loaded = self.points.load::<T>(sources, [None, None], None, needs)?;
        let sets = Sets::new(loaded.first, loaded.other)?;
        sets.notes().for_each(note);
        let (first, other) = (sets.first(), sets.other());
        mention_degrees(metric, &sets);
        self.running.mention_unused_gpu();

        let mut watch = Watch::new("neighbors");
        let job = match other {
            Some(other) => device.neighbors_between(first.table()?, other.table()?, metric),
            None => device.neighbors(first.table()?, metric),
        };
        let job = self.boxed(job, first.width())?;
        let job = job.progress(|progress| watch.update(progress));
        let distances = self.distances.as_ref().map(|file| self.output.to(file));
        let start = |shapes| Tables::start(&sets, (&self.output, distances.as_ref()), shapes);
        let (mut report, shape, tables);
        if let Some(radius) = self.within {
            let (mut count, mut growing) = (0, start([Shape::Growing(2), Shape::GrowingList])?);
            job.stream_within(radius, |block| {
                count += block.pairs.len();
                growing.write_pairs(&block)
            })?;
            (report, shape, tables) = (watch.report(), [count, 2], growing);
        } else {
            let k = usize::from(self.nearest.expect("one search is required"));
            let nearest = job.nearest(k)?;
            let rows = nearest.indices.rows();
            report = watch.report();
            let mut whole = start([Shape::Table(rows as u64, k); 2])?;
            whole.write_nearest(nearest)?;
            (shape, tables) = ([rows, k], whole);
        }
        tables.finish()?;
        report["shape"] = json!(shape);
        print_lines(self.output.json.then(|| report.to_string()))
    }

    /// A job without points finds a bad radius before a large file is read.
    fn check<T: Float>(&self, metric: Metric) -> Result<()> {
        self.periodic.check::<T>(metric)?;
        if let Some(radius) = self.within {
            let (cpu, width) = (Device::cpu(), self.periodic.fitting_width());
            let job = cpu.neighbors(Table::<T>::from_rows(&[], width)?, metric);
            self.boxed(job, width)?
                .within(radius)
                .map_err(Failure::of_option("--within"))?;
        }
        Ok(())
    }

    fn boxed<'a, T: Float>(&self, job: Neighbors<'a, T>, width: usize) -> Result<Neighbors<'a, T>> {
        Ok(match self.periodic.sides_for(width)? {
            Some(sides) => job.periodic(sides),
            None => job,
        })
    }
}
