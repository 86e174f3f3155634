//! `--per-point`: a row for each point, and a column for each reduction.

use serde_json::json;
use tuplewise::Float;
use tuplewise::reductions::Answer;
use tuplewise_files::{Cell, ColumnType, FileFloat, Words};

use crate::cell_table::CellTable;
use crate::failure::Result;
use crate::output::{Output, print_lines};
use crate::reducing::{Counted, OfTerms, Reducing};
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
    let labels = points
        .contents
        .labels
        .as_ref()
        .filter(|_| output.holds_words());
    let corner = labels.map(|_| points.contents.corner.as_slice());
    let names = Words::from_iter(reductions.iter().map(ToString::to_string));
    let header = output.header(corner, Some(&names), names.len());
    let before = usize::from(labels.is_some());
    CellTable {
        rows: rows.len(),
        width: before + names.len(),
        cell: |row: usize, column: usize| match labels {
            Some(labels) if column == 0 => output.label(&labels[row]),
            _ => cell(rows[row].1[reductions[column - before] as usize]),
        },
    }
    .write_typed(output, header.as_ref(), labels.map(|_| ColumnType::WORDS))?;

    report["shape"] = json!([rows.len(), reductions.len()]);
    report["pairs"] = json!(rows.iter().map(|(count, _)| count).sum::<u64>());
    print_lines(output.json.then(|| report.to_string()))
}

/// Without enough pairs a number is missing, and a row's number is -1.
fn cell<T: Float>(answer: Option<OfTerms<T, (usize, usize)>>) -> Cell<'static> {
    match answer {
        Some(Answer::Count(count)) => Cell::from(count),
        Some(Answer::Sum(total) | Answer::Real(Some(total))) => Cell::Double(total),
        Some(Answer::Value(Some(term))) if size_of::<T>() == 4 => Cell::Single(term.into() as f32),
        Some(Answer::Value(Some(term))) => Cell::Double(term.into()),
        Some(Answer::Place(pair)) => Cell::Integer(pair.map_or(-1, |(_, j)| j as i128)),
        _ => Cell::Missing,
    }
}
