//! A histogram as JSON. It is written as it is spelled, since `serde_json`'s values would take several times
//! the memory of the counts.

use std::io::{self, BufWriter, Write};

use serde_json::{Value, to_writer};

use super::kinds::Spelling;
use super::table::Counts;
use crate::json::distinctly;
use crate::output::json_number;

/// The `report` has the device and the seconds. Keys are sorted, as in every job's object.
pub fn write(out: &mut dyn Write, counts: &Counts, report: &Value) -> io::Result<()> {
    let (out, found) = (&mut BufWriter::with_capacity(1 << 18, out), &counts.found);
    let mut shape = Vec::from_iter(counts.groups.map(|_| found.groups.len()));
    shape.extend(counts.bin_counts());

    write!(out, r#"{{"counts":"#)?;
    nested(out, &shape, &found.counts, &|out, count| {
        Ok(to_writer(out, count)?)
    })?;
    write!(out, r#","device":{},"edges":"#, report["device"])?;
    match counts.quantities {
        [] => list(out, &found.edges, float)?,
        _ => list(out, &found.axes, |out, edges| list(out, edges, float))?,
    }
    if let Some(g) = &counts.g {
        write!(out, r#","g":"#)?;
        nested(out, &shape, g, &float)?;
    }
    if let Some(groups) = counts.groups {
        let kinds = |side| distinctly(groups.spelled(side, Spelling::Json).into_iter().map(Some));
        let [kinds, others] = [0, 1].map(kinds);
        write!(out, r#","groups":"#)?;
        list(out, &found.groups, |out, &[a, b]| {
            write!(out, "[{},{}]", kinds[a as usize], others[b as usize])
        })?;
    }
    write!(out, r#","seconds":{}"#, report["seconds"])?;
    if let Some(weights) = &found.weights {
        write!(out, r#","weights":"#)?;
        nested(out, &shape, weights, &float)?;
    }
    writeln!(out, "}}")?;
    out.flush()
}

fn float<W: Write>(out: &mut W, &value: &f64) -> io::Result<()> {
    Ok(match value.is_finite() {
        true => to_writer(out, &value),
        false => to_writer(out, &json_number(value)),
    }?)
}

fn list<W: Write, V>(
    out: &mut W,
    items: impl IntoIterator<Item = V>,
    write: impl Fn(&mut W, V) -> io::Result<()>,
) -> io::Result<()> {
    out.write_all(b"[")?;
    for (place, item) in items.into_iter().enumerate() {
        if place > 0 {
            out.write_all(b",")?;
        }
        write(out, item)?;
    }
    out.write_all(b"]")
}

/// Lists within lists, with the first of the `shape` outermost.
fn nested<W: Write, V>(
    out: &mut W,
    shape: &[usize],
    values: &[V],
    write: &impl Fn(&mut W, &V) -> io::Result<()>,
) -> io::Result<()> {
    match &shape[1..] {
        [] => list(out, values, write),
        inner => list(out, values.chunks(inner.iter().product()), |out, part| {
            nested(out, inner, part, write)
        }),
    }
}
