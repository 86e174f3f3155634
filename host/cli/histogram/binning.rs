//! The options that give the bins, and the file of `--edges`.

use std::path::{Path, PathBuf};

use clap::Args;
use tuplewise::Bins;
use tuplewise::internal::MOST_BINS;
use tuplewise_files::{Contents, Matrix, Options, Source, Value, counted};

use crate::failure::{Failure, Result, note, note_without_advice};

#[derive(Args)]
#[group(skip)]
pub struct Binning {
    /// The number of bins. Each has its low edge and not its high one, but the last has both
    #[arg(
        long,
        value_name = "N",
        requires = "range",
        required_unless_present = "edges"
    )]
    bins: Option<usize>,

    /// The first edge and the last
    #[arg(long, value_name = "A:B", value_parser = parse_range, allow_hyphen_values = true)]
    #[arg(required_unless_present = "edges")]
    range: Option<(f64, f64)>,

    /// Space the edges evenly in the logarithm
    #[arg(long)]
    log: bool,

    /// Read the edges, as one column or one row, or as a low and a high edge on each line
    #[arg(long, value_name = "FILE", conflicts_with_all = ["bins", "range", "log"])]
    edges: Option<PathBuf>,
}

fn parse_range(text: &str) -> std::result::Result<(f64, f64), &'static str> {
    let range = text
        .split_once(':')
        .and_then(|(low, high)| Some((low.trim().parse().ok()?, high.trim().parse().ok()?)));
    range.ok_or("expected the first edge and the last, such as 0:2.5")
}

impl Binning {
    pub fn file(&self) -> Option<&Path> {
        self.edges.as_deref()
    }

    /// For what is wrong with the edges that these options gave.
    pub fn failure(&self, error: tuplewise::Error) -> Failure {
        match self.file() {
            Some(path) => Failure::Job(format!("--edges {}: {error}", path.display())),
            None => Failure::of_option("--range")(error),
        }
    }

    pub fn bins(&self, options: Options) -> Result<Bins> {
        if let Some(path) = self.file() {
            return read(path, options);
        }
        let given = self.bins.zip(self.range);
        let (count, (low, high)) = given.expect("both are required without --edges");
        if self.log {
            Bins::logarithmic(count, low..=high)
                .map_err(Failure::of_option("--bins, --range and --log"))
        } else {
            Bins::linear(count, low..=high).map_err(Failure::of_option("--bins and --range"))
        }
    }
}

fn read(path: &Path, options: Options) -> Result<Bins> {
    let source = Source::open(path)?;
    let name = source.name().to_owned();
    let contents = (source.read_floats(&options))
        .or_else(|error| read_named_row(path, options).ok_or(error))?;
    contents.notes.iter().for_each(note_without_advice);
    let is_npy = path
        .extension()
        .is_some_and(|end| end.eq_ignore_ascii_case("npy"));
    if let (true, (1, count @ 3..=5)) = (is_npy, contents.values.shape()) {
        note(format!(
            "the one row of {name} is read as {count} edges; if it is a histogram of one bin, use --bins 1"
        ));
    }
    let failure = |problem: String| Failure::Job(format!("--edges {name}: {problem}"));
    Bins::from_edges(&edges_in(&contents).map_err(failure)?)
        .map_err(|error| failure(error.to_string()))
}

/// A file such as `edges,0,1,2`.
fn read_named_row(path: &Path, options: Options) -> Option<Contents<Matrix<f64>>> {
    let options = Options {
        labels: Some("0".into()),
        header: Some(false),
        ..options
    };
    // A pipe cannot be read again.
    let source = (path != "-" && path.is_file()).then(|| Source::open(path))?;
    let contents = source.ok()?.read_floats(&options).ok()?;
    matches!(contents.values.shape(), (1, 2..)).then_some(contents)
}

fn edges_in(contents: &Contents<Matrix<f64>>) -> std::result::Result<Vec<f64>, String> {
    let (rows, width) = contents.values.shape();
    if rows.max(width) > MOST_BINS + 1 {
        return Err(format!("the number of bins must be from 1 to {MOST_BINS}"));
    }
    let names = contents.names.iter().flat_map(|names| names.iter());
    let is_a_histogram = names.take(2).eq([b"low".as_slice(), b"high"]);
    if rows == 0 || width <= 1 || (rows == 1 && !is_a_histogram) {
        return Ok(contents.values.iter().collect());
    }
    let (mut edges, highs) = (contents.values.column(0), contents.values.column(1));
    if let Some(row) = (1..rows).find(|&row| edges[row] != highs[row - 1]) {
        return Err(format!(
            "it has {} and {}, so each row must be a bin that starts where the last one ends, but row \
             {row} starts at {} after {}; or save the edges as one column or one row",
            counted(rows, "row"),
            counted(width, "column"),
            edges[row].to_text(),
            highs[row - 1].to_text(),
        ));
    }
    edges.extend(highs.last());
    Ok(edges)
}
