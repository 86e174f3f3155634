//! `--per-point`: a row for each point, and a column for each reduction.

use serde_json::json;
use tuplewise::Float;
use tuplewise_files::{Cell, FileFloat, Words};

use crate::cell_table::CellTable;
use crate::failure::Result;
use crate::output::{Output, print_lines};
use crate::reducing::{Counted, Reducing, Reduction};
use crate::running::Watch;
use crate::set::Set;

pub fn deliver<T: Float + FileFloat>(
    rows: &[Counted<T>],
    watch: Watch,
    reducing: &Reducing,
    points: &Set<T>,
    output: &Output,
) -> Result<()> {
    let mut report = watch.report();

    let reductions = reducing.list();
    let labels = points.contents.labels.as_ref().filter(|_| output.is_text());
    let corner = labels.map(|_| points.contents.corner.clone());
    let names = reductions.iter().map(|name| name.to_string().into_bytes());
    let header: Words = corner.into_iter().chain(names).collect();
    let before = usize::from(labels.is_some());
    CellTable {
        rows: rows.len(),
        width: header.len(),
        cell: |row: usize, column: usize| match labels {
            Some(labels) if column == 0 => Cell::Word(&labels[row]),
            _ => cell(&rows[row], reductions[column - before]),
        },
    }
    .write(output, Some(&header))?;

    report["shape"] = json!([rows.len(), reductions.len()]);
    report["pairs"] = json!(rows.iter().map(|(count, _)| count).sum::<u64>());
    print_lines(output.json.then(|| report.to_string()))
}

/// Without enough pairs a number is NaN, and a row's number is -1.
fn cell<T: Float>((count, reduced): &Counted<T>, reduction: Reduction) -> Cell<'static> {
    let (_, sum, mean, var, std, min, max, argmin, argmax) = *reduced;
    let total = |value: Option<f64>| Cell::Double(value.unwrap_or(f64::NAN));
    let term = |value: Option<T>| match value.map(Into::<f64>::into) {
        Some(value) if size_of::<T>() == 4 => Cell::Single(value as f32),
        value => total(value),
    };
    let place = |pair: Option<(usize, usize)>| Cell::Integer(pair.map_or(-1, |(_, j)| j as i128));
    match reduction {
        Reduction::Count => Cell::from(*count),
        Reduction::Sum => total(sum),
        Reduction::Mean => total(mean.flatten()),
        Reduction::Var => total(var.flatten()),
        Reduction::Std => total(std.flatten()),
        Reduction::Min => term(min.flatten()),
        Reduction::Max => term(max.flatten()),
        Reduction::Argmin => place(argmin.flatten()),
        Reduction::Argmax => place(argmax.flatten()),
    }
}
