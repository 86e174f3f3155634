//! `tuplewise distances`.

use std::io;

use clap::Args;
use serde_json::json;
use tuplewise::io::{FileFloat, Shape, Source, TableWriter, Value, Words};
use tuplewise::{Device, DistanceFunction, DistanceMatrix, Distances, Float, Metric};

use crate::failure::{Result, note};
use crate::formula::{self, PairFormula};
use crate::metric::{self, mention_degrees};
use crate::output::{Output, print_lines};
use crate::parameters::{Parameters, parse_setting};
use crate::periodic::Periodic;
use crate::points::{Loaded, Needs, Points};
use crate::ranks;
use crate::rows::Rows;
use crate::running::{Precision, Running, Watch};
use crate::set::Set;

pub const EXAMPLES: &str = "\
Examples:
  tuplewise distances points.csv -o distances.npy
  tuplewise distances cities.csv --labels name --metric haversine --square
  tuplewise distances queries.npy library.npy --metric cosine -o scores.npy
  tuplewise distances points.csv --metric minkowski --set p=3 --rows 0:10
  tuplewise distances points.csv --metric 'exp(-r2/s)' --set s=0.5 --square
  tuplewise distances atoms.xyz --skip 2 --labels 0 --box 5.64
  tuplewise distances --random 50000x128 --memory 256M -o large.npy";

#[derive(Args)]
pub struct Arguments {
    #[arg(long, value_name = "NAME|FORMULA", default_value = "euclidean", help = metric_help())]
    #[arg(allow_hyphen_values = true)]
    metric: String,

    /// A parameter of the metric: minkowski's p (default 2), or a name in a formula
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_setting)]
    set: Vec<(String, f64)>,

    /// Whole rows, instead of the pairs i < j in one list
    #[arg(long, conflicts_with = "other")]
    square: bool,

    /// Only the rows from A up to, and not including, B
    #[arg(long, value_name = "A:B")]
    rows: Option<Rows<usize>>,

    #[command(flatten)]
    periodic: Periodic,

    #[command(flatten)]
    points: Points,

    #[command(flatten)]
    running: Running,

    #[command(flatten)]
    output: Output,
}

fn metric_help() -> String {
    format!(
        "How to measure: {}, or a formula as for pairs, such as 'abs(x_i - x_j)'",
        metric::names()
    )
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let parameters = Parameters::new(&arguments.set)?;
    let (metric, formula) = if formula::is_meant_as_a_name(&arguments.metric, &parameters) {
        (Some(metric::named(&arguments.metric, parameters)?), None)
    } else {
        (None, Some(PairFormula::new(&arguments.metric, parameters)?))
    };
    arguments.points.check([], &arguments.output)?;
    let device = arguments.running.device()?;
    let (sources, own) = arguments.points.open()?;
    match arguments.running.precision.unwrap_or(own) {
        Precision::F32 => arguments.run_in::<f32>(&device, metric, formula, sources),
        Precision::F64 => arguments.run_in::<f64>(&device, metric, formula, sources),
    }
}

impl Arguments {
    pub fn sharing(&self) -> ranks::Sharing<'_> {
        self.output
            .takes_parts()
            .map(|()| self.points.files().collect())
    }

    fn job<'a, T: Float + FileFloat>(
        &self,
        device: &'a Device,
        (first, other): (&'a Set<T>, Option<&'a Set<T>>),
        metric: impl DistanceFunction,
    ) -> Result<Distances<'a, T>> {
        let mut job = match other {
            Some(other) => device.distances_between(first.table()?, other.table()?, metric),
            None if self.square => device.distances(first.table()?, metric).square(),
            None => device.distances(first.table()?, metric),
        };
        if let Some(sides) = self.periodic.sides_for(first.width())? {
            job = job.periodic(sides);
        }
        if let Some(attributes) = first.attribute_table()? {
            job = job.attributes(attributes);
        }
        if let Some(attributes) = other.map(Set::attribute_table).transpose()?.flatten() {
            job = job.other_attributes(attributes);
        }
        Ok(job)
    }

    /// There is either a metric or a formula.
    fn run_in<T: Float + FileFloat>(
        &self,
        device: &Device,
        metric: Option<Metric>,
        formula: Option<PairFormula>,
        sources: Vec<Source>,
    ) -> Result<()> {
        self.periodic.check::<T>(metric.unwrap_or_default())?;
        let needs = Needs {
            most_rows: None,
            shows_rows: !self.output.is_discarded(),
            precision: self.running.precision,
        };
        let Loaded {
            first,
            other,
            formula,
        } = self
            .points
            .load::<T>(sources, [None, None], formula.as_ref(), needs)?;
        for set in std::iter::once(&first).chain(&other) {
            set.contents.notes.iter().for_each(note);
            if metric == Some(Metric::Haversine) {
                mention_degrees(set);
            }
        }
        self.running.mention_unused_gpu();

        let Rows { start, end } = self.rows.unwrap_or_default();
        let rows = start..end.unwrap_or(first.contents.values.shape().0);
        let sets = (&first, other.as_ref());
        let job = match &formula {
            Some(formula) => self.job(device, sets, formula)?,
            None => self.job(device, sets, metric.unwrap_or_default())?,
        };
        let job = job.rows(rows.clone());
        let (count, mine) = (
            job.value_count()?,
            ranks::my_part(|parts| job.split(parts))?,
        );
        let job = job.rows(mine.clone());
        let columns = other.as_ref().unwrap_or(&first);
        let (shape, dimensions) = match columns.contents.values.shape().0 {
            width if self.square || other.is_some() => (
                Shape::Table(mine.len() as u64, width),
                json!([rows.len(), width]),
            ),
            _ => (Shape::List(job.value_count()?), json!([count])),
        };

        let labels = Labels {
            rows: first
                .contents
                .labels
                .as_ref()
                .filter(|_| self.output.is_text()),
            columns: columns.contents.labels.as_ref(),
        };
        let failed = |error| self.output.failure(&error);
        let mut writer = self.output.part(shape, labels.header(shape).as_ref())?;
        let mut watch = Watch::of_a_part("distances");
        job.progress(|progress| watch.update(progress))
            .stream(|block| match &mut writer {
                Some(writer) => labels.write(writer, &block).map_err(failed),
                None => Ok(()),
            })?;
        self.output.finish_part(writer)?;
        watch.join_parts()?;

        let mut report = watch.report();
        report["shape"] = dimensions;
        print_lines(self.output.json.then(|| report.to_string()))
    }
}

/// The names of the matrix's rows and columns.
struct Labels<'a> {
    rows: Option<&'a Words>,
    columns: Option<&'a Words>,
}

impl Labels<'_> {
    /// With an empty corner above the rows' labels, as pandas and R write it.
    fn header(&self, shape: Shape) -> Option<Words> {
        let columns = self.columns.filter(|_| matches!(shape, Shape::Table(..)))?;
        let corner = self.rows.map(|_| b"".as_slice());
        Some(corner.into_iter().chain(columns.iter()).collect())
    }

    fn write<T: Float + Value>(
        &self,
        writer: &mut TableWriter<T>,
        block: &DistanceMatrix<T>,
    ) -> io::Result<()> {
        let (values, rows) = (block.values(), block.row_range());
        let Some(labels) = self.rows else {
            let lines = if block.is_condensed() {
                values.len()
            } else {
                rows.len()
            };
            return writer.write_rows(lines, values);
        };
        for i in rows {
            let row = block.row(i).unwrap_or_default();
            if block.is_condensed() {
                for (j, &distance) in (i + 1..).zip(row) {
                    writer.write_row([&labels[i], &labels[j]], &[distance])?;
                }
            } else {
                writer.write_row([&labels[i]], row)?;
            }
        }
        Ok(())
    }
}
