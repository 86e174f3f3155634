//! Keys that are in a file of their own, with a key or a row of keys for each row of the table.

use std::path::Path;

use super::{
    Cell, ColumnType, Contents, Keyed, Options, Result, Skipped, Source, Typed, Words, counted,
    refuse,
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
            (keys.rows, self.skipped),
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

/// Reads a file that holds the keys of a table that has so many rows, besides those that it skipped.
pub fn read_keys(
    path: &Path,
    rows: (usize, Skipped),
    options: &Options,
) -> Result<Contents<Typed>> {
    read(Source::open(path)?, rows, options)?.try_map(|file| Ok(file.values))
}

/// What to do about empty lines that could be read in two ways.
const REMEDY: &str = "remove the lines that are no rows, and write a missing value as \"\"";

/// For a table that has so many rows, besides those that it skipped.
fn read(
    mut source: Source,
    (rows, skipped): (usize, Skipped),
    options: &Options,
) -> Result<Contents<Keyed<Typed>>> {
    let name = source.name().to_owned();
    let mut options = Options {
        text: options.text.clone(),
        keeps_totals: true,
        shows_rows: true,
        ..options.for_other_files()
    };
    let (mut first_line, mut ends_in_doubt) = (FirstLine::Sure, false);
    if let Some(mut layout) = Layout::of(&mut source, rows, &options, true)? {
        // Polars and DuckDB save a null as an empty line, and an editor can leave one at the end.
        if !layout.fits || layout.ends_empty {
            let without = Layout::of(&mut source, rows, &options, false)?;
            ends_in_doubt = (without.as_ref()).is_some_and(|it| !it.fits && it.ends_skipped);
            layout = without.filter(|it| it.fits).unwrap_or(layout);
        }
        (options, first_line) = (layout.options, layout.first_line);
    }
    let mut file = source.read_typed(&options)?;
    (file.notes).extend(first_line.note().map(|note| format!("{name}: {note}")));
    if let Typed::Array(array) = file.values.values {
        let is_a_row = array.shape() == (1, rows);
        file.values.values = Typed::Array(array.transposed_if(is_a_row));
    }
    let empty_rows = counted(skipped.total(), "empty row");
    let (found, width) = file.values.values.shape();
    if found != rows || width == 0 {
        let cause = (found > rows && skipped.total() > 0)
            .then(|| format!("; the table also has {empty_rows}, so {REMEDY}"));
        refuse!(
            "{name}: {} need as many rows of keys, but this has {} and {}{}",
            counted(rows, "row"),
            counted(found, "row"),
            counted(width, "column"),
            cause.unwrap_or_default(),
        );
    } else if (first_line == FirstLine::UnlikelyKey && file.skipped.total() > 0)
        || (first_line == FirstLine::Header && ends_in_doubt)
    {
        refuse!(
            "{name}: the first line could be a header or a key, as an empty line or a rule may or \
             may not be a key; {REMEDY}"
        );
    } else if could_have_keys(skipped, file.skipped, first_line) {
        refuse!(
            "{name}: the table has {empty_rows}, which may or may not have keys here; in both, {REMEDY}"
        );
    }
    Ok(file)
}

/// Whether the lines that were not taken as keys could be those of the table's skipped rows. Empty lines at the end
/// of both files shift nothing, but a header that is really a key does.
fn could_have_keys(of_table: Skipped, of_keys: Skipped, first_line: FirstLine) -> bool {
    let is_spare = first_line == FirstLine::Header;
    match of_table.among_rows {
        0 if of_table.at_the_end == 0 => false,
        0 => of_keys.among_rows > 0 || is_spare,
        rows => of_keys.total() + usize::from(is_spare) >= rows,
    }
}

/// What it was taken for, if only the number of lines decided that.
#[derive(Clone, Copy, PartialEq)]
enum FirstLine {
    Sure,
    Header,
    Key,
    /// It is a word that does not come again.
    UnlikelyKey,
}

impl FirstLine {
    fn note(self) -> Option<&'static str> {
        match self {
            Self::Sure => None,
            Self::Header => Some(
                "took the first line as the header, as there is one more than the table has rows",
            ),
            Self::Key | Self::UnlikelyKey => Some(
                "took the first line as a key, as there are only as many as the table has rows",
            ),
        }
    }
}

/// One way to read keys that are text.
struct Layout {
    options: Options,
    /// Whether it gives a key for each row of the table.
    fits: bool,
    /// Whether its last key is empty, and whether lines were skipped after that one.
    ends_empty: bool,
    ends_skipped: bool,
    first_line: FirstLine,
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
        let is_empty = |row| (0..width).all(|it| table.written(row, it) == Cell::Word(b""));
        let can_be_header = has_names || !((0..width).all(is_data) || below > 0 && is_empty(0));
        let is_header = has_names && has_numbers;
        let has_header = is_header || (can_be_header && lines == rows + 1);
        (options.header, options.transpose) = (Some(has_header), lines == 1 && rows > 1);
        let is_key = !has_numbers && lines == rows;
        let first_line = match (has_header && !is_header, is_key, has_names) {
            (true, ..) => FirstLine::Header,
            (_, true, true) => FirstLine::UnlikelyKey,
            (_, true, false) => FirstLine::Key,
            _ => FirstLine::Sure,
        };
        // The guess passed over these, and reading without a header will not.
        let first_rows =
            guess.skipped.above_the_header * usize::from(keeps_empty_lines && !has_header);
        Ok(Some(Self {
            fits: options.transpose || first_rows + lines == rows + usize::from(has_header),
            ends_empty: below > 0 && is_empty(below - 1),
            ends_skipped: guess.skipped.at_the_end > 0,
            options,
            first_line,
        }))
    }
}
