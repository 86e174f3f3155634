//! Cells as the text of JSON, for results that `serde_json`'s values cannot hold.

use serde_json::json;
use tuplewise_files::Cell;

use crate::output::json_number;

pub fn list(values: impl Iterator<Item = String>) -> String {
    format!("[{}]", Vec::from_iter(values).join(","))
}

/// Spells cells so that those that differ still do. JSON is Unicode, so if a word is not UTF-8, all are
/// read as Latin-1, which has a character for every byte.
pub fn distinctly<'c>(cells: impl Iterator<Item = Option<Cell<'c>>> + Clone) -> Vec<String> {
    let is_broken = |cell| matches!(cell, Some(Cell::Word(word)) if str::from_utf8(word).is_err());
    let is_latin = cells.clone().any(is_broken);
    let spell = |cell| match cell {
        Some(Cell::Word(word)) if is_latin => {
            json!(String::from_iter(word.iter().copied().map(char::from))).to_string()
        }
        _ => spelled(cell),
    };
    cells.map(spell).collect()
}

pub fn spelled(cell: Option<Cell>) -> String {
    let value = match cell {
        None | Some(Cell::Missing) => json!(null),
        Some(Cell::Word(word)) => json!(String::from_utf8_lossy(word)),
        Some(Cell::Integer(value)) => return value.to_string(),
        Some(Cell::Single(value)) => json_number(value),
        Some(Cell::Double(value)) => json_number(value),
    };
    value.to_string()
}
