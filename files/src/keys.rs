//! Keys that are in a file of their own, with a key or a row of keys for each row of the table.

use std::path::Path;

use super::{Contents, Keyed, Options, Result, Source, Typed, Words, counted, refuse};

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
    // Keys can be words, so only their number shows whether there is a header.
    let (found, width) = source.shape_without_header(&options)?;
    options.header = source.is_text().then_some(found == rows + 1);
    options.transpose = found == 1 && rows > 1 && width == rows;
    let file = source.read_typed(&options)?;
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
