//! A file of edges.

use std::path::Path;

use tuplewise::Bins;
use tuplewise::internal::MOST_BINS;
use tuplewise_files::{Contents, Matrix, Options, Source, Value, counted};

use crate::failure::{Failure, Result, note, note_without_advice};

/// Messages put the `option` before its name.
pub fn read(path: &Path, option: &str, options: Options) -> Result<Bins> {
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
    let failure = |problem: String| Failure::Job(format!("{option}{name}: {problem}"));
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
    // An axis puts its name first, as in `r_low`.
    let ends = names.filter_map(|name| name.rsplit(|&byte| byte == b'_').next());
    let is_a_histogram = ends.take(2).eq([b"low".as_slice(), b"high"]);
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
