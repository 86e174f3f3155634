//! A table for a person at a terminal: aligned, rounded, and with a bar for its last column.

use tuplewise_files::{Cell, Value};

const GAP: &str = "  ";
/// The longest bar has this many characters even if its line must wrap.
const LEAST_ROOM: usize = 10;
const PART_BLOCKS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

pub fn lines<'a>(
    names: &[String],
    rows: usize,
    cell: impl Fn(usize, usize) -> Cell<'a>,
    line_width: usize,
) -> impl Iterator<Item = String> {
    let last = names.len() - 1;
    // Cells are spelled twice and not kept, as there can be millions.
    let width = |(column, name): (usize, &String)| {
        let widths = (0..rows).map(|row| shown(cell(row, column)).chars().count());
        widths.fold(name.chars().count(), usize::max)
    };
    let widths = Vec::from_iter(names.iter().enumerate().map(width));
    let taken: usize = widths.iter().map(|width| width + GAP.len()).sum();
    let room = line_width.saturating_sub(taken).max(LEAST_ROOM);

    let heights = (0..rows).map(|row| height(cell(row, last)).abs());
    let tallest = heights.fold(f64::MIN_POSITIVE, f64::max);
    let line = move |text: &dyn Fn(usize) -> String, height: f64| {
        let cells = widths.iter().enumerate();
        let cells = cells.map(|(column, width)| format!("{:>width$}{GAP}", text(column)));
        let text = cells.collect::<String>() + &bar(height / tallest * room as f64);
        text.trim_end().to_owned()
    };
    let header = line(&|column| names[column].clone(), 0.0);
    let row = move |row| line(&|column| shown(cell(row, column)), height(cell(row, last)));
    std::iter::once(header).chain((0..rows).map(row))
}

fn height(cell: Cell) -> f64 {
    match cell {
        Cell::Integer(count) => count as f64,
        Cell::Double(value) if value.is_finite() => value,
        _ => 0.0,
    }
}

/// Floats get six significant digits, and a word has quotes only if it needs escapes.
pub fn shown(cell: Cell) -> String {
    match cell {
        Cell::Double(value) => format!("{value:.5e}").parse().unwrap_or(value).to_text(),
        Cell::Word(word) => match str::from_utf8(word) {
            Ok(word) if !word.contains(char::is_control) => word.into(),
            _ => cell.shown(),
        },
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
