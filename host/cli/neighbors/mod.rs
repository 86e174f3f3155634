//! `tuplewise neighbors`.

mod tables;

use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};
use serde_json::json;
use tuplewise::internal::Measure;
use tuplewise::{Device, Float, Formula, Neighbors, Table};
use tuplewise_files::{Destination, FileFloat, Source};
use tuplewise_gpu::schedule::traversal::MOST_POINTS;

use crate::batch::Batching;
use crate::failure::{Failure, Result};
use crate::formula::PairFormula;
use crate::formula::range::PairTrial;
use crate::metric::{Measuring, Packing};
use crate::output::{Output, print_lines};
use crate::periodic::{Geometry, Periodic};
use crate::points::{Needs, Points, Roles};
use crate::running::{Precision, Running, Watch};
use crate::sets::Sets;
use tables::{MISSING, Tables};

pub const EXAMPLES: &str = "\
Examples:
  tuplewise neighbors points.csv --nearest 5
  tuplewise neighbors queries.npy library.npy --nearest 10 --metric cosine -o ids.npy --distances d.npy
  tuplewise neighbors queries.npy library.npy --metric inner-product --within -0.8
  tuplewise neighbors fingerprints.npy --bits --metric hamming --nearest 5
  tuplewise neighbors cities.csv --labels name --metric haversine --nearest 3
  tuplewise neighbors points.csv --metric minkowski --set p=3 --within 0.05
  tuplewise neighbors balls.csv --columns x,y,z --metric 'r - size_i - size_j' --within 0
  tuplewise neighbors liquid.npy --box 10 --within 2.5 -o pairs.npy
  tuplewise neighbors crystals.xyz --within 5 --full -o pairs.npy --shifts s.npy --vectors d.npy
  tuplewise neighbors molecules.csv --batch molecule --nearest 8
  tuplewise neighbors --random 1000000x3 --within 0.01 --json";

#[derive(Args)]
#[group(id = "search", required = true, multiple = false, args = ["nearest", "within"])]
pub struct Arguments {
    /// Give a row for each point of FILE: its K nearest other points, or those of OTHER, by distance and
    /// then by number. K can be up to 1024. In a batch, a point with fewer gets -1
    #[arg(long, value_name = "K", allow_negative_numbers = true)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    nearest: Option<u16>,

    /// Give a row i,j for each pair whose distance is less than R, by i and then by j. In a box or cell, a
    /// pair has a row for each image in range, and so has a point with its own images
    #[arg(long, value_name = "R", allow_hyphen_values = true)]
    within: Option<f64>,

    /// Give both i,j and j,i
    #[arg(long, conflicts_with = "nearest")]
    full: bool,

    #[command(flatten)]
    measuring: Measuring,

    #[command(flatten)]
    packing: Packing,

    #[command(flatten)]
    periodic: Periodic,

    #[command(flatten)]
    batching: Batching,

    /// Write the neighbours' distances too, to a .npy, .csv, .tsv or .parquet file
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(Destination::new))]
    distances: Option<Destination>,

    /// Write each pair's shift S, the whole numbers of cell vectors that lead to the image of j
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(Destination::new))]
    #[arg(conflicts_with = "bits")]
    shifts: Option<Destination>,

    /// Write each pair's vector, x[j] - x[i] + S @ cell
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(Destination::new))]
    #[arg(conflicts_with = "bits")]
    vectors: Option<Destination>,

    #[command(flatten)]
    points: Points,

    #[command(flatten)]
    running: Running,

    #[command(flatten)]
    output: Output,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let Arguments { points, output, .. } = arguments;
    let measure = arguments.measuring.read()?;
    arguments.packing.check(&measure)?;
    let other_inputs = || arguments.batching.paths().chain(arguments.periodic.file());
    points.check(other_inputs(), output)?;
    let files = output
        .file
        .iter()
        .chain(arguments.further_files().into_iter().flatten());
    output.check_each(files, |output| points.check(other_inputs(), output))?;
    let device = arguments.running.device()?;
    let (sources, own) = points.open(arguments.roles(), measure.formula())?;
    match arguments.running.precision.unwrap_or(own) {
        Precision::F32 => arguments.run_in::<f32>(&device, &measure, sources),
        Precision::F64 => arguments.run_in::<f64>(&device, &measure, sources),
    }
}

impl Arguments {
    fn roles(&self) -> Roles<'_> {
        Roles {
            batching: Some(&self.batching),
            ..Roles::default()
        }
    }

    fn further_files(&self) -> [Option<&Destination>; 3] {
        [&self.distances, &self.shifts, &self.vectors].map(Option::as_ref)
    }

    fn run_in<T: Float + FileFloat>(
        &self,
        device: &Device,
        measure: &Measure<PairFormula>,
        sources: Vec<Source>,
    ) -> Result<()> {
        let geometry = (self.periodic).read::<T>(measure.metric(), &self.points, &sources)?;
        self.check::<T>(measure, &geometry)?;
        let needs = Needs {
            most_rows: Some(MOST_POINTS),
            shows_rows: !self.output.is_discarded()
                || self.further_files().iter().any(Option::is_some),
            precision: self.running.precision,
            bits: self.packing.bits,
        };
        let loaded = (self.points).load::<T>(sources, self.roles(), measure.formula(), needs)?;
        let measure = measure.bound(loaded.formulas.into_iter().next());
        let mut sets = match measure {
            Measure::Named(_) => Sets::new(loaded.first, loaded.other, loaded.batches)?,
            Measure::Formula(_) => Sets::of_any_width(loaded.first, loaded.other, loaded.batches),
        };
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
        let mut trial = self.trial(measure, sets)?;
        let mut watch = Watch::new("neighbors");
        let job = self.job(device, measure, sets)?;
        let job = job.progress(|progress| watch.update(progress));
        let further = self.further_files().map(|file| Some(self.output.to(file?)));
        let start = |k| {
            Tables::start(
                sets,
                &self.output,
                further.each_ref().map(Option::as_ref),
                k,
            )
        };
        let (mut report, shape, tables);
        if let Some(radius) = self.within {
            let (mut count, mut growing) = (0, start(None)?);
            job.stream_within(radius, |block| {
                let is_fresh = self.output.file.is_some() || count == 0;
                check_overflows(&mut trial, &block.distances, |place| block.pairs[place])
                    .map_err(|failure| failure.final_unless(is_fresh))?;
                count += block.pairs.len();
                growing.write_pairs(&block)
            })?;
            (report, shape, tables) = (watch.report(), [count, 2], growing);
        } else {
            let k = usize::from(self.nearest.expect("one search is required"));
            let nearest = job.nearest(k)?;
            let rows = nearest.indices.rows();
            report = watch.report();
            let (indices, values) = (nearest.indices.into_vec()?, nearest.distances.into_vec()?);
            check_overflows(&mut trial, &values, |place| [place / k, indices[place]])?;
            let mut whole = start(Some(k))?;
            let shifts = nearest.shifts.map(Table::into_vec).transpose()?;
            let vectors = nearest.vectors.map(Table::into_vec).transpose()?;
            whole.write_images(rows * k, shifts.as_deref(), vectors.as_deref())?;
            whole.write_nearest(&indices, &values, k)?;
            (shape, tables) = ([rows, k], whole);
        }
        tables.finish()?;
        report["shape"] = json!(shape);
        print_lines(self.output.json.then(|| report.to_string()))
    }

    fn job<'a, T: Float + FileFloat>(
        &self,
        device: &'a Device,
        measure: &Measure,
        sets: &'a Sets<T>,
    ) -> Result<Neighbors<'a, T>> {
        let mut job = Neighbors::among(sets.distances(device, measure)?);
        if self.full {
            job = job.full();
        }
        if self.shifts.is_some() {
            job = job.shifts();
        }
        if self.vectors.is_some() {
            job = job.vectors();
        }
        job = sets.cell.iter().fold(job, Neighbors::cell);
        Ok(sets.give_batches(job, Neighbors::batch, Neighbors::other_batch))
    }

    /// Fails if a formula leaves the range of f32 on a sample of the pairs that the search computes.
    fn trial<'a, T: Float + FileFloat>(
        &'a self,
        measure: &Measure,
        sets: &'a Sets<T>,
    ) -> Result<Option<PairTrial<'a, T>>> {
        let mut trial = PairTrial::new(
            measure.formula(),
            sets,
            (self.periodic.sides(), None),
            false,
        )?;
        if let Some(trial) = &mut trial {
            let has_both = self.nearest.is_some() || self.full;
            let has = |i, j| sets.other().is_some() || i < j || (i > j && has_both);
            trial.sample(0..sets.first().contents.values.shape().0, has)?;
            trial.trial.check(true)?;
        }
        Ok(trial)
    }

    /// A job without points finds a bad radius before a large file is read.
    fn check<T: Float>(&self, measure: &Measure<PairFormula>, geometry: &Geometry) -> Result<()> {
        let (cpu, width) = (Device::cpu(), geometry.width);
        let outcome = match (self.within, measure) {
            (None, _) => return Ok(()),
            (Some(radius), &Measure::Named(metric)) => {
                let job = cpu.neighbors(Table::<T>::from_rows(&[], width)?, metric);
                let job = geometry
                    .single_cell()
                    .into_iter()
                    .fold(job, Neighbors::cell);
                job.within(radius).map(drop)
            }
            // All formulas take the same radii, and one beyond f32 makes the job take f64.
            (Some(radius), Measure::Formula(_)) => {
                let job = cpu.neighbors(Table::<f64>::from_rows(&[], width)?, &Formula::new("r")?);
                job.within(radius).map(drop)
            }
        };
        outcome.map_err(Failure::of_option("--within"))
    }
}

/// Fails if a value that is not finite is so only in f32, which a sample can miss.
fn check_overflows<T: Float + FileFloat>(
    trial: &mut Option<PairTrial<T>>,
    values: &[T],
    pair_at: impl Fn(usize) -> [usize; 2],
) -> Result<()> {
    const MOST_TRIED: usize = 4096;
    let Some(trial) = trial else {
        return Ok(());
    };
    let places = (0..values.len())
        .filter(|&place| !values[place].to_f64().is_finite() && pair_at(place)[1] != MISSING);
    let apart = places.clone().count().div_ceil(MOST_TRIED).max(1);
    trial.add(places.step_by(apart).map(&pair_at).collect())?;
    Ok(trial.trial.check(false)?)
}
