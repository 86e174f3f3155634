//! Delimited text. The form is guessed from the first rows, and then every row is held to it.

mod body;
mod comments;
mod encoding;
mod form;
mod guess;
mod layout;
mod number;
mod parts;
mod plain;
mod profile;
mod records;
mod rows;
mod sample;
mod shortcut;
mod tally;
mod texts;
mod totals;

use std::collections::BTreeSet;
use std::io::Read;

use rayon::prelude::*;

pub use comments::Comments;
pub(super) use encoding::decoded;
pub(super) use layout::names_an_identifier;
pub(super) use number::{NumberReader, is_missing, is_number, is_whole, is_word, parse};
pub(super) use records::Lines;
pub use records::{MAX_COLUMNS, MAX_LINE_BYTES};

use super::select::Reading;
use super::{
    Column, Contents, FileFloat, Keyed, Keys, Matrix, Options, Outline, Part, Result, Typed, Values,
};
use body::Body;
use texts::Texts;

pub(super) fn outline(stream: &mut dyn Read, options: &Options) -> Result<Outline> {
    let (_, form, _) = body::start(stream, options, Reading::Floats)?;
    Ok(Outline {
        width: form.layout.width,
        names: form.layout.header.map(|(_, names)| names),
        selected: form.selection.runs,
    })
}

pub(super) fn read_floats<T: FileFloat>(
    stream: &mut dyn Read,
    options: &Options,
) -> Result<Contents<Keyed<Matrix<T>>>> {
    let mut contents = body::read(stream, options, Reading::Floats)?;
    let body = &mut contents.values;
    // The other texts have been read already, and need no type.
    let texts = std::mem::take(&mut body.rows.texts)
        .into_iter()
        .zip(body.selection.texts());
    let keys = BTreeSet::from_iter(&body.selection.keys);
    let of_keys = texts.map(|(texts, column)| match keys.contains(&column) {
        true => texts,
        false => Texts::default(),
    });
    let keys = body.keys(&body.typed(of_keys.collect(), &mut contents.notes));
    contents.try_map(|body| {
        let shape = (body.rows.count, body.selection.columns().count());
        let values = Matrix::from_rows(body.rows.values, shape).transposed_if(options.transpose);
        Ok(Keyed { values, keys })
    })
}

pub(super) fn read_numbers(
    stream: &mut dyn Read,
    options: &Options,
) -> Result<Contents<Keyed<Vec<Part>>>> {
    let mut contents = body::read::<f64>(stream, options, Reading::Numbers)?;
    let texts = std::mem::take(&mut contents.values.rows.texts);
    let columns = contents.values.typed(texts, &mut contents.notes);
    let mut rounded = None;
    let mut contents = contents.try_map(|body| {
        let (shape, keys) = (
            (body.rows.count, body.selection.columns().count()),
            body.keys(&columns),
        );
        let values;
        (values, rounded) = parts::split(body.rows.values, shape, options, &body.rows.wide);
        Ok(Keyed { values, keys })
    })?;
    contents.notes.extend(rounded.map(|column| {
        format!("took the whole numbers of selected column {column} as floats, which round: to stay exact, all must fit i64 or all u64, and those past 2^53 have no exponent")
    }));
    Ok(contents)
}

pub(super) fn read_typed(
    stream: &mut dyn Read,
    options: &Options,
) -> Result<Contents<Keyed<Typed>>> {
    let mut contents = body::read::<f64>(stream, options, Reading::Text)?;
    let body = &mut contents.values;
    let (mut texts, in_file) = (std::mem::take(&mut body.rows.texts), body.selection.texts());
    let places = body
        .selection
        .columns()
        .map(|column| in_file.partition_point(|&other| other < column));
    let mut places: Vec<usize> = places.collect();
    if options.transpose {
        let selected: Vec<_> = places
            .iter()
            .map(|&place| std::mem::take(&mut texts[place]))
            .collect();
        (texts, places) = (
            Texts::transposed(&selected, body.rows.count),
            (0..body.rows.count).collect(),
        );
    }
    let mut columns = body.typed(texts, &mut contents.notes);
    contents.try_map(|body| {
        let keys = body.keys(&columns);
        let take = |&place: &usize| std::mem::take(&mut columns[place]);
        Ok(Keyed {
            values: Typed::Columns(places.iter().map(take).collect()),
            keys,
        })
    })
}

impl<T> Body<T> {
    /// Gives each column of its texts a type, and notes the first doubt.
    fn typed(&self, texts: Vec<Texts>, notes: &mut Vec<String>) -> Vec<Column> {
        let read = |texts: Texts, reader: &NumberReader| {
            let mut reader = reader.clone();
            let (column, note) = Column::from_cells(texts.iter(), &mut reader);
            let has_mark = reader.mark().is_some() && !matches!(column.values, Values::Words(_));
            let doubtful = reader.has_doubt().then_some(texts);
            let sure_reader = (has_mark && doubtful.is_none()).then_some(reader);
            (column, note, doubtful, sure_reader)
        };
        let (in_file, as_written) = (self.selection.texts(), &self.selection.as_written);
        let fresh = &self.rows.numbers;
        let mut columns: Vec<_> = (texts.into_par_iter().enumerate())
            .map(|(place, texts)| match in_file.get(place) {
                Some(column) if as_written.contains(column) => {
                    (Column::of_words(texts.iter()), None, None, None)
                }
                _ => read(texts, fresh),
            })
            .collect();
        // One column's `0,5` says what another's `1.000` is not.
        if let Some(sure) = columns.iter_mut().find_map(|(.., sure)| sure.take()) {
            columns.par_iter_mut().for_each(|column| {
                if let Some(texts) = column.2.take() {
                    *column = read(texts, &sure);
                }
            });
        }
        notes.extend(columns.iter_mut().find_map(|(_, note, ..)| note.take()));
        columns.into_iter().map(|(column, ..)| column).collect()
    }

    /// Those of the columns of its texts.
    fn keys(&self, columns: &[Column]) -> Option<Keys> {
        let in_file = self.selection.texts();
        let key = |column: &usize| columns[in_file.partition_point(|other| other < column)].clone();
        self.selection.is_keyed.then(|| Keys {
            rows: self.rows.count,
            cells: Typed::Columns(self.selection.keys.iter().map(key).collect()),
            names: self.selection.names_with_keys(self.header.as_ref()),
        })
    }
}
