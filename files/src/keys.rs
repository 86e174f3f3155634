//! Keys that are in a file of their own, with a key or a row of keys for each row of the table.

use std::path::Path;

use super::{
    Cell, ColumnType, Contents, Keyed, Options, Result, Source, Typed, Words, counted, refuse,
};

impl<V> Contents<Keyed<V>> {
    /// Reads the file of [`Options::by`], unless that named columns.
    pub(super) fn read_any_file_of_keys(&mut self, options: &Options) -> Result<()> {
        let keys = self.values.keys.as_mut();
        let Some(keys) = keys.filter(|keys| keys.cells.shape().1 == 0) else {
            return Ok(());
        };
        let file = read(
            Source::open(Path::new(options.by[0].trim()))?,
            keys.rows,
            options,
        )?;
        let cells = file.values.values;
        let width = cells.shape().1;
        let name = |column: usize| match &file.names {
            Some(names) if !names[column].is_empty() => names[column].to_vec(),
            _ if width == 1 => b"key".to_vec(),
            _ => format!("key_{column}").into_bytes(),
        };
        let mut names = Words::from_iter((0..width).map(name));
        names.append(&keys.names);
        (keys.cells, keys.names) = (cells, names);
        self.notes.extend(file.notes);
        Ok(())
    }
}

fn read(mut source: Source, rows: usize, options: &Options) -> Result<Contents<Keyed<Typed>>> {
    let name = source.name().to_owned();
    let mut options = Options {
        text: options.text.clone(),
        keeps_totals: true,
        shows_rows: true,
        ..options.for_other_files()
    };
    let mut note = None;
    if let Some(mut layout) = Layout::of(&mut source, rows, &options, true)? {
        // Polars and DuckDB save a null as an empty line, and an editor can leave one at the end.
        if !layout.fits || layout.ends_empty {
            let without = Layout::of(&mut source, rows, &options, false)?;
            layout = without.filter(|it| it.fits).unwrap_or(layout);
        }
        (options, note) = (layout.options, layout.note);
    }
    let mut file = source.read_typed(&options)?;
    (file.notes).extend(note.map(|note| format!("{name}: {note}")));
    if let Typed::Array(array) = file.values.values {
        let is_a_row = array.shape() == (1, rows);
        file.values.values = Typed::Array(array.transposed_if(is_a_row));
    }
    match file.values.values.shape() {
        (found, 1..) if found == rows => Ok(file),
        (found, width) => refuse!(
            "{name}: {} need as many rows of keys, but this has {} and {}",
            counted(rows, "row"),
            counted(found, "row"),
            counted(width, "column"),
        ),
    }
}

/// One way to read keys that are text.
struct Layout {
    options: Options,
    /// Whether it gives a key for each row of the table.
    fits: bool,
    ends_empty: bool,
    /// What only the number of lines decided.
    note: Option<&'static str>,
}

impl Layout {
    /// For a table of so many rows. `None` unless the keys are text.
    fn of(
        source: &mut Source,
        rows: usize,
        options: &Options,
        keeps_empty_lines: bool,
    ) -> Result<Option<Self>> {
        let mut options = Options {
            keeps_empty_lines,
            ..options.clone()
        };
        let Some(guess) = source.peek_text(&options)? else {
            return Ok(None);
        };
        let (table, has_names) = (&guess.values.values, guess.names.is_some());
        let (below, width) = table.shape();
        let lines = below + usize::from(has_names);
        let is_of_numbers = |column| below > 0 && table.column_type(column) != ColumnType::WORDS;
        let has_numbers = (0..width).any(is_of_numbers);
        // Numbers are a header only as pandas' names for columns that have none.
        let is_data = |column| {
            is_of_numbers(column) && table.cell(0, column) != Cell::Integer(column as i128)
        };
        let can_be_header = has_names || !(0..width).all(is_data);
        let is_header = has_names && has_numbers;
        let has_header = is_header || (can_be_header && lines == rows + 1);
        (options.header, options.transpose) = (Some(has_header), lines == 1 && rows > 1);
        let note = if has_header && !is_header {
            Some("took the first line as the header, as there is one more than the table has rows")
        } else if !has_numbers && lines == rows {
            Some("took the first line as a key, as there are only as many as the table has rows")
        } else {
            None
        };
        Ok(Some(Self {
            fits: options.transpose || lines == rows + usize::from(has_header),
            ends_empty: below > 0 && width == 1 && table.written(below - 1, 0) == Cell::Word(b""),
            options,
            note,
        }))
    }
}
