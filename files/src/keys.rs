//! Keys that are in a file of their own, with a key or a row of keys for each row of the table.

use std::path::Path;

use super::{ColumnType, Contents, Keyed, Options, Result, Source, Typed, Words, counted, refuse};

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
    if let Some(guess) = source.peek_text(&options)? {
        // Over words, only the number of rows shows whether there is a header.
        let (table, has_header) = (&guess.values.values, guess.names.is_some());
        let (below, width) = table.shape();
        let is_of_numbers = |column| below > 0 && table.column_type(column) != ColumnType::WORDS;
        let lines = below + usize::from(has_header);
        options.header = Some(lines == rows + 1 || (has_header && (0..width).any(is_of_numbers)));
        options.transpose = lines == 1 && rows > 1;
    }
    let mut file = source.read_typed(&options)?;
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
