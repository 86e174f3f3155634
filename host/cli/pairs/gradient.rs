//! `--gradient`: a row of derivatives for each point, and the sum that they are of.

use serde_json::{Value, json};
use tuplewise::{Float, Gradient};
use tuplewise_files::{Contents, FileFloat, Shape, Value as _};

use super::totals::Totals;
use crate::failure::{Result, note};
use crate::output::{Output, json_number, print_lines};
use crate::reducing::{OfTerms, Reducing};
use crate::running::Watch;
use crate::sets::Sets;

/// `reducing` has the sum alone.
pub fn deliver<'a, T: Float + FileFloat>(
    gradient: Gradient<T>,
    watch: Watch,
    reducing: &Reducing,
    sets: &'a Sets<T>,
    output: &Output,
) -> Result<Totals<'a, T>> {
    let reduced = |sum| (reducing.chosen()).map(|chosen| chosen.and(Some(OfTerms::Sum(sum))));
    let systems = gradient.counts.iter().zip(&gradient.sums);
    let systems = Vec::from_iter(systems.map(|(&count, &sum)| (count, reduced(sum))));
    let totals = Totals::new(&systems, reducing, watch, sets);

    let Contents {
        values,
        names,
        labels,
        corner,
        ..
    } = &sets.first().contents;
    let (rows, width) = values.shape();
    let corner = labels.as_ref().map(|_| corner.as_slice());
    let header = output.header(corner, names.as_ref(), width);
    if let Some(mut writer) = output.table(Shape::Table(rows as u64, width), header.as_ref())? {
        writer
            .write_labelled(rows, labels.as_ref(), &gradient.derivatives.into_vec()?)
            .and_then(|()| writer.finish())
            .map_err(|error| output.failure(&error))?;
    }

    let virials = Some(&gradient.virial).filter(|virials| !virials.is_empty());
    if output.json {
        let mut report = totals.json();
        report["shape"] = json!([rows, width]);
        if let Some(virials) = virials {
            let row = |row: &[f64]| Value::from_iter(row.iter().copied().map(json_number));
            let matrix = |cells: &[f64]| Value::from_iter(cells.chunks(width).map(row));
            report["virial"] = match sets.batches {
                Some(_) => virials.chunks(width * width).map(matrix).collect(),
                None => matrix(virials),
            };
        }
        print_lines([report.to_string()])?;
        return Ok(totals);
    }
    let mut lines = totals.lines();
    lines.extend(virials.map(|virials| {
        let text =
            |cells: &[f64]| Vec::from_iter(cells.iter().map(|cell| cell.to_text())).join(",");
        format!(
            "virial {}",
            Vec::from_iter(virials.chunks(width * width).map(text)).join(" ")
        )
    }));
    if output.file.is_some() {
        print_lines(lines)?;
    } else {
        // Standard output has the table.
        lines.into_iter().for_each(note);
    }
    Ok(totals)
}
