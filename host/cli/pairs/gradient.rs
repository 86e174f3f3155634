//! `--gradient`: a row of derivatives for each point, and the sum that they are of.

use serde_json::json;
use tuplewise::{Float, Gradient};
use tuplewise_files::{Contents, FileFloat, Shape, Words};

use crate::failure::{Result, note};
use crate::output::{Output, print_lines};
use crate::reducing::{OfTerms, Reducing};
use crate::results::{Answer, Item, Results};
use crate::running::Watch;
use crate::set::Set;

/// `reducing` has the sum alone.
pub fn deliver<T: Float + FileFloat>(
    gradient: Gradient<T>,
    watch: Watch,
    reducing: &Reducing,
    points: &Set<T>,
    output: &Output,
) -> Result<Results<T>> {
    let reduced = (reducing.chosen()).map(|sum| sum.and(Some(OfTerms::Sum(gradient.sum))));
    let pair = |pair| Answer::Pair(pair, None);
    let results = Results::new(Item::Pair, reducing, (gradient.count, reduced), pair, watch);

    let Contents {
        values,
        names,
        labels,
        corner,
        ..
    } = &points.contents;
    let (rows, width) = values.shape();
    let corner = labels.as_ref().map(|_| corner.as_slice());
    let header: Option<Words> = names
        .as_ref()
        .map(|names| corner.into_iter().chain(names.iter()).collect());
    if let Some(mut writer) = output.table(Shape::Table(rows as u64, width), header.as_ref())? {
        writer
            .write_labelled(rows, labels.as_ref(), &gradient.derivatives.into_vec()?)
            .and_then(|()| writer.finish())
            .map_err(|error| output.failure(&error))?;
    }

    if output.json {
        let mut report = results.json();
        report["shape"] = json!([rows, width]);
        print_lines([report.to_string()])?;
    } else if output.file.is_some() {
        print_lines(results.lines())?;
    } else {
        // Standard output has the table.
        results.lines().for_each(note);
    }
    Ok(results)
}
