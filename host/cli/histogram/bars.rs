//! A table for a person at a terminal: aligned, rounded, and with a bar for its last column.

use tuplewise_files::{Cell, Value};

const GAP: &str = "  ";
/// The longest bar has this many characters even if its line must wrap.
const LEAST_ROOM: usize = 10;
const PART_BLOCKS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

pub fn lines<'a>(
    names: &[&str],
    rows: usize,
    cell: impl Fn(usize, usize) -> Cell<'a>,
    line_width: usize,
) -> impl Iterator<Item = String> {
    let last = names.len() - 1;
    let column = |(column, name): (usize, &&str)| {
        let texts = (0..rows).map(|row| shown(cell(row, column)));
        let texts = Vec::from_iter(std::iter::once(name.to_string()).chain(texts));
        (texts.iter().map(String::len).max().unwrap_or(0), texts)
    };
    let columns = Vec::from_iter(names.iter().enumerate().map(column));
    let taken: usize = columns.iter().map(|(width, _)| width + GAP.len()).sum();
    let room = line_width.saturating_sub(taken).max(LEAST_ROOM);

    let heights = (0..rows).map(|row| match cell(row, last) {
        Cell::Integer(count) => count as f64,
        Cell::Double(value) if value.is_finite() => value,
        _ => 0.0,
    });
    // The header has no bar.
    let heights = Vec::from_iter(std::iter::once(0.0).chain(heights));
    let tallest = (heights.iter()).fold(f64::MIN_POSITIVE, |most, height| height.abs().max(most));
    heights.into_iter().enumerate().map(move |(line, height)| {
        let cells = columns
            .iter()
            .map(|(width, texts)| format!("{:>width$}{GAP}", texts[line]));
        let text = cells.collect::<String>() + &bar(height / tallest * room as f64);
        text.trim_end().to_owned()
    })
}

/// Floats get six significant digits.
fn shown(cell: Cell) -> String {
    match cell {
        Cell::Double(value) => format!("{value:.5e}").parse().unwrap_or(value).to_text(),
        _ => cell.shown(),
    }
}

/// Any length but 0 shows, and a negative one is shaded.
fn bar(length: f64) -> String {
    if length < 0.0 {
        return "░".repeat((-length).ceil() as usize);
    }
    let eighths = (8.0 * length).ceil() as usize;
    "█".repeat(eighths / 8) + PART_BLOCKS[eighths % 8]
}
