//! The systems of a batch, from a label for each row.

use std::collections::HashSet;
use std::path::Path;

use super::source::check_one_for_each;
use super::text::parse;
use super::{Cell, Contents, Guard, Options, Result, Source, Words, quoted, refuse};

/// Runs of rows that have one label, in the file's order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Systems {
    /// Each one's label, as it is written. A whole number has no point, so that `1.0` matches `1`.
    pub labels: Words,
    /// Each one's rows.
    pub sizes: Vec<usize>,
}

impl Systems {
    /// Fails if a label comes back after another.
    pub(super) fn of<'a>(cells: impl Iterator<Item = Cell<'a>>) -> Result<Self> {
        let (mut systems, mut seen) = (Self::default(), HashSet::new());
        let (mut last_cell, mut last_label) = (None, None);
        for (row, cell) in cells.enumerate() {
            if last_cell.replace(cell) != Some(cell) {
                let label = label_of(cell);
                if last_label.as_ref() != Some(&label) {
                    if !seen.insert(label.clone()) {
                        refuse!(
                            "the rows of system {} are not adjacent: it comes again in row {row}; sort \
                             the rows by their system",
                            quoted(&label)
                        );
                    }
                    systems.labels.push(&label);
                    systems.sizes.push(0);
                    last_label = Some(label);
                }
            }
            *systems.sizes.last_mut().expect("the first row starts one") += 1;
        }
        Ok(systems)
    }
}

fn label_of(cell: Cell) -> Vec<u8> {
    let is_whole = |value: &f64| value.fract() == 0.0 && value.abs() < 1e15;
    let mut label = Vec::new();
    let cell = match cell {
        Cell::Word(word) => {
            match parse(word).filter(|value| word.contains(&b'.') && is_whole(value)) {
                Some(value) => Cell::Integer(value as i128),
                None => return word.to_vec(),
            }
        }
        number => number,
    };
    cell.push_text(&mut label, Guard::Off);
    label
}

/// Reads a file that holds a label for each of `points` points, as a column or as a row.
pub fn read_systems(path: &Path, points: usize, options: &Options) -> Result<Contents<Systems>> {
    let source = Source::open(path)?;
    let name = source.name().to_owned();
    // Labels can be words, so only their number shows whether there is a header.
    let options = Options {
        header: Some(false),
        text: vec!["0:".into()],
        ..options.for_other_files()
    };
    source.read_typed(&options)?.try_map(|table| {
        let (table, (rows, width)) = (&table.values, table.values.shape());
        let has_header = rows == points + 1 && table.is_text();
        // pandas saves its index too, under an empty corner.
        let has_index = has_header && width == 2 && table.cell(0, 0) == Cell::Word(b"");
        let [top, left] = [has_header, has_index].map(usize::from);
        let shape = (rows - top, width - left);
        check_one_for_each(points, "labels", shape).map_err(|error| error.at(&name))?;
        let cell = |place| table.written(top + place / shape.1, left + place % shape.1);
        Systems::of((0..points).map(cell)).map_err(|error| error.at(&name))
    })
}
