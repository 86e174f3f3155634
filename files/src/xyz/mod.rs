//! XYZ and extended XYZ: frames of a count, a comment and so many atoms, which are read as one table.

mod comment;
mod properties;
mod table;

use std::io::Read;

pub(super) use comment::Comment;
pub use comment::{Lattice, flag};

use super::select::{Reading, first_few, is_named};
use super::{Comments, Contents, Options, Outline, Result, quoted, text};
use table::Table;

/// The frames of an XYZ file, or the layers of a 3-D array.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frames {
    /// The rows of each.
    pub sizes: Vec<usize>,
    /// The cell of each. An array has none.
    pub lattices: Vec<Lattice>,
}

pub(super) fn outline(stream: &mut dyn Read, options: &Options) -> Result<Outline> {
    let (mut table, options) = start(stream, options, Reading::Floats)?;
    text::outline(&mut table, &options)
}

pub(super) fn read<V>(
    stream: &mut dyn Read,
    options: &Options,
    reading: Reading,
    from_text: fn(&mut dyn Read, &Options) -> Result<Contents<V>>,
) -> Result<Contents<V>> {
    let (mut table, of_table) = start(stream, options, reading)?;
    let mut contents = from_text(&mut table, &of_table)?;
    let is_used = |name: &String| {
        let mut read = contents.names.iter().flat_map(|names| names.iter());
        read.any(|other| other == name.as_bytes())
            || options.names().any(|item| is_named(name.as_bytes(), item))
    };
    let gaps = table.properties.names.iter().zip(&table.gaps);
    let gaps = Vec::from_iter(gaps.filter(|(name, gap)| gap.is_some() && is_used(name)));
    if let Some(line) = gaps.iter().filter_map(|(_, line)| **line).min() {
        let names = first_few(
            gaps.iter().map(|(name, _)| quoted(name.as_bytes())),
            gaps.len(),
        );
        contents.notes.push(format!(
            "took {names} as missing where a frame has none, first in that of line {line}"
        ));
    }
    contents.frames = Some(table.frames);
    Ok(contents)
}

/// The table, and the options that leave nothing about its form to be guessed.
fn start<'a>(
    stream: &'a mut dyn Read,
    options: &Options,
    reading: Reading,
) -> Result<(Table<'a>, Options)> {
    let is_of_points = reading == Reading::Floats;
    let table = Table::new(stream, options, is_of_points && !options.takes_batches)?;
    let properties = &table.properties;
    let expanded = |items: &[String]| items.iter().map(|item| properties.expanded(item)).collect();
    let mut options = Options {
        columns: expanded(&options.columns),
        by: expanded(&options.by),
        text: expanded(&options.text),
        header: Some(true),
        skip: Some(0),
        delimiter: Some(b'\t'),
        comments: Comments::Absent,
        shows_rows: false,
        keeps_totals: true,
        ..options.clone()
    };
    if is_of_points && options.columns.is_empty() {
        options.columns = vec![properties.expanded("pos")];
    }
    options.labels = match options.labels.take() {
        Some(labels) => Some(labels).filter(|labels| labels != "none"),
        None if is_of_points => properties.labels(&options).map(|column| column.to_string()),
        None => None,
    };
    Ok((table, options))
}

/// The number that is alone on the line.
pub(super) fn count_in(line: &[u8]) -> Option<u64> {
    let digits = line.trim_ascii();
    text::is_whole(digits).then(|| str::from_utf8(digits).ok()?.parse().ok())?
}

/// Those of an atom's line. One in double quotes can hold blanks, and keeps the quotes.
pub(super) fn cells(mut line: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        line = line.trim_ascii_start();
        let end = match line.first()? {
            b'"' => comment::closing(line).map(|end| line.len().min(end + 1)),
            _ => line.iter().position(u8::is_ascii_whitespace),
        };
        line.split_off(..end.unwrap_or(line.len()))
    })
}
