//! `tuplewise distances`.

use std::io;

use clap::Args;
use serde_json::json;
use tuplewise::internal::Measure;
use tuplewise::{Device, DistanceMatrix, Distances, Float};
use tuplewise_files::{
    FileFloat, Shape, Source, TableWriter, UntypedWriter, Value, ValueType, Words,
};

use crate::failure::Result;
use crate::formula::PairFormula;
use crate::formula::range::PairTrial;
use crate::metric::{Measuring, Packing};
use crate::output::{Output, print_lines};
use crate::periodic::Periodic;
use crate::points::{Needs, Points, Roles};
use crate::ranks;
use crate::rows::Rows;
use crate::running::{Precision, Running, Watch};
use crate::sets::Sets;

pub const EXAMPLES: &str = "\
Examples:
  tuplewise distances points.csv -o distances.npy
  tuplewise distances cities.csv --labels name --metric haversine --square
  tuplewise distances queries.npy library.npy --metric cosine -o scores.npy
  tuplewise distances fingerprints.npy --bits --metric jaccard -o distances.npy
  tuplewise distances points.csv --metric minkowski --set p=3 --rows 0:10
  tuplewise distances points.csv --metric 'exp(-r2/s)' --set s=0.5 --square
  tuplewise distances atoms.xyz --box 5.64
  tuplewise distances --random 50000x128 --memory 256M -o large.npy";

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    measuring: Measuring,

    #[command(flatten)]
    packing: Packing,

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

pub fn run(arguments: &Arguments) -> Result<()> {
    let measure = arguments.measuring.read()?;
    arguments.packing.check(&measure)?;
    arguments
        .points
        .check(arguments.periodic.file(), &arguments.output)?;
    let device = arguments.running.device()?;
    let (sources, own) = arguments.points.open(Roles::default(), measure.formula())?;
    match arguments.running.precision.unwrap_or(own) {
        Precision::F32 => arguments.run_in::<f32>(&device, &measure, sources),
        Precision::F64 => arguments.run_in::<f64>(&device, &measure, sources),
    }
}

impl Arguments {
    pub fn sharing(&self) -> ranks::Sharing<'_> {
        self.output
            .takes_parts()
            .map(|()| self.points.files().chain(self.periodic.file()).collect())
    }

    fn job<'a, T: Float + FileFloat>(
        &self,
        device: &'a Device,
        measure: &Measure,
        sets: &'a Sets<T>,
    ) -> Result<Distances<'a, T>> {
        let mut job = sets.distances(device, measure)?;
        if self.square {
            job = job.square();
        }
        Ok(sets.cell.iter().fold(job, Distances::cell))
    }

    fn run_in<T: Float + FileFloat>(
        &self,
        device: &Device,
        measure: &Measure<PairFormula>,
        sources: Vec<Source>,
    ) -> Result<()> {
        let geometry = (self.periodic).read::<T>(measure.metric(), &self.points, &sources)?;
        let needs = Needs {
            most_rows: None,
            shows_rows: !self.output.is_discarded(),
            precision: self.running.precision,
            bits: self.packing.bits,
        };
        let loaded =
            (self.points).load::<T>(sources, Roles::default(), measure.formula(), needs)?;
        let measure = measure.bound(loaded.formulas.into_iter().next());
        let mut sets = Sets::of_any_width(loaded.first, loaded.other, None);
        sets.give_notes(measure.metric(), &self.running);
        geometry.apply(&mut sets)?;
        let in_f64 = || self.run_on(device, &measure, &sets.widened());
        let outcome = self.run_on(device, &measure, &sets);
        self.running.or_in_f64(outcome, in_f64)
    }

    fn run_on<T: Float + FileFloat>(
        &self,
        device: &Device,
        measure: &Measure,
        sets: &Sets<T>,
    ) -> Result<()> {
        let (first, other) = (sets.first(), sets.other());
        let Rows { start, end } = self.rows.unwrap_or_default();
        let rows = start..end.unwrap_or(first.contents.values.shape().0);
        let job = self.job(device, measure, sets)?.rows(rows.clone());
        let (count, mine) = (
            job.value_count()?,
            ranks::my_part(|parts| job.split(parts))?,
        );
        let job = job.rows(mine.clone());
        let mut trial = PairTrial::new(
            measure.formula(),
            sets,
            (self.periodic.sides(), None),
            false,
        )?;
        if let Some(trial) = &mut trial {
            trial.sample(rows.clone(), |i, j| self.square || other.is_some() || i < j)?;
            trial.trial.check(true)?;
        }
        let columns = other.unwrap_or(first);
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
                .filter(|_| self.output.holds_words()),
            columns: columns.contents.labels.as_ref(),
        };
        let failed = |error| self.output.failure(&error);
        let header = labels.header(shape, &self.output);
        let writer = self
            .output
            .part(ValueType::of::<T>(), shape, header.as_ref())?;
        let mut writer = writer.map(UntypedWriter::typed);
        let mut watch = Watch::of_a_part("distances");
        job.progress(|progress| watch.update(progress))
            .stream(|block| {
                if let Some(trial) = &mut trial {
                    let is_fresh =
                        self.output.file.is_some() || block.row_range().start == rows.start;
                    check_overflows(trial, &block)
                        .map_err(|failure| failure.final_unless(is_fresh))?;
                }
                match &mut writer {
                    Some(writer) => labels.write(writer, &block).map_err(failed),
                    None => Ok(()),
                }
            })?;
        self.output.finish_part(writer.map(TableWriter::untyped))?;
        watch.join_parts()?;

        let mut report = watch.report();
        report["shape"] = dimensions;
        print_lines(self.output.json.then(|| report.to_string()))
    }
}

/// Fails if a value that is not finite is so only in f32, which a sample can miss.
fn check_overflows<T: Float + FileFloat>(
    trial: &mut PairTrial<T>,
    block: &DistanceMatrix<T>,
) -> Result<()> {
    const MOST_TRIED_IN_A_ROW: usize = 16;
    let is_finite = |value: &T| value.to_f64().is_finite();
    for i in block.row_range() {
        let row = block.row(i).unwrap_or_default();
        if !row.iter().fold(true, |all, value| all & is_finite(value)) {
            let first = if block.is_condensed() { i + 1 } else { 0 };
            let columns = (first..).zip(row).filter(|(_, value)| !is_finite(value));
            trial.add(
                columns
                    .take(MOST_TRIED_IN_A_ROW)
                    .map(|(j, _)| [i, j])
                    .collect(),
            )?;
        }
    }
    Ok(trial.trial.check(false)?)
}

/// The names of the matrix's rows and columns.
struct Labels<'a> {
    rows: Option<&'a Words>,
    columns: Option<&'a Words>,
}

impl Labels<'_> {
    /// With an empty corner above the rows' labels, as pandas and R write it.
    fn header(&self, shape: Shape, output: &Output) -> Option<Words> {
        match (shape, self.rows) {
            (Shape::Table(_, width), rows) => {
                output.header(rows.map(|_| b"".as_slice()), self.columns, width)
            }
            (_, Some(_)) => output.parquet_header(["i", "j", "distance"]),
            (_, None) => output.parquet_header(["distance"]),
        }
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
