//! A table's header and unnamed columns, and the notes that own up to each guess.

use super::guess::{Guess, counts_from, counts_rows};
use super::number::{is_missing, is_number, is_whole, parse};
use super::profile::Profile;
use super::records::SPACES;
use super::sample::{Head, Row, Sample};
use super::tally::Tally;
use crate::select::{Reading, is_named, list};
use crate::{Options, Result, Words, counted, refuse};

/// Fewer rows than this count 0, 1, 2 by chance too often to be worth a note.
const FEWEST_COUNTED_ROWS: usize = 4;

/// The form of a table, as guessed from its first rows.
#[derive(Default)]
pub(super) struct Layout {
    /// The number of columns, less any that trailing delimiters leave empty.
    pub width: usize,
    /// The line of the header, and a name for every column.
    pub header: Option<(u64, Words)>,
    /// The place of the header's note among `notes`, if the header could be a row of data.
    pub doubtful_header: Option<usize>,
    /// The first columns, if the header leaves them unnamed.
    pub row_names: Vec<usize>,
    /// The columns of whole numbers whose names say that they are no coordinates.
    pub identifiers: Vec<usize>,
    /// The columns with neither a name nor values: a sheet's margins and gaps.
    pub blanks: Vec<usize>,
    /// Rows on this line and after it are data.
    pub first_line: u64,
    /// The line of the first row that is plainly data.
    pub sure_line: u64,
    pub notes: Vec<String>,
}

impl Layout {
    pub(super) fn guess(
        head: &Head,
        sample: &Sample,
        profile: &Profile,
        options: &Options,
        reading: Reading,
    ) -> Result<Self> {
        let rows = &sample.rows;
        if rows.is_empty() && head.skipped > 0 {
            refuse!("the file is empty after the skipped lines, or holds only comments");
        } else if rows.is_empty() {
            refuse!("the file is empty, or holds only comments");
        }
        let guess = Guess::new(sample, profile, options, reading);
        let (start, has_header) = guess.start()?;
        let has_header =
            has_header || options.header.is_none() && heads_years(&rows[start], &rows[start + 1..]);
        let (first, data) = (&rows[start], &rows[start + usize::from(has_header)..]);
        let mut layout = Self {
            width: profile.width,
            first_line: first.line + u64::from(has_header),
            sure_line: rows.get(guess.sure).map_or(0, |row| row.line),
            ..Self::default()
        };
        let (count, first_line) = (start, rows[0].line);
        layout
            .notes
            .extend(Tally { count, first_line }.of("line").map(|lines| {
                format!(
                    "skipped {lines} as a title; --skip sets the number of lines above the table"
                )
            }));

        let line = first.line;
        let comment = head.comment_above(first, sample.delimiter);
        let comment = comment.filter(|row| row.filled == profile.width && row.numbers < row.filled);
        if has_header {
            let could_be_data =
                options.header.is_none() && !guess.is_asked_for(first) && profile.has_width(first);
            layout.doubtful_header = could_be_data.then_some(layout.notes.len());
            layout.take_header(first, sample.width, options)?;
            if comment.is_some() && options.header.is_some() && first.numbers > 0 {
                layout.notes.push(format!(
                    "took line {line} as the header; if the comment above it is the header, leave \
                     out --header"
                ));
            }
        } else if options.header.is_none() {
            // These head a column of row numbers. An empty first cell was a `#`.
            let is_corner =
                |cell: &[u8]| matches!(&cell.to_ascii_lowercase()[..], b"" | b"id" | b"index");
            let is_header = |row: &Row| guess.is_asked_for(row) || is_corner(&row.cells[0]);
            if let Some(row) = comment.filter(is_header) {
                layout.take_header(&row, sample.width, options)?;
            } else if profile.has_width(first) && could_be_names(first, &data[1..]) {
                layout.notes.push(format!(
                    "took line {line} as data; pass --header if it names the columns, or \
                     --no-header if not"
                ));
            }
        }
        layout.find_unnamed_columns(data, options, reading);
        let has_words = data.iter().any(|row| row.words > 0);
        if reading == Reading::Text
            && has_words
            && sample.delimiter == SPACES
            && options.delimiter.is_none()
        {
            layout.notes.push(
                "took spaces to separate the cells; pass --delimiter , if each line is one cell"
                    .into(),
            );
        }
        Ok(layout)
    }

    /// The sample's rows of data.
    pub(super) fn data<'a>(&self, sample: &'a Sample) -> &'a [Row] {
        &sample.rows[sample
            .rows
            .partition_point(|row| row.line < self.first_line)..]
    }

    fn take_header(&mut self, row: &Row, most_columns: usize, options: &Options) -> Result<()> {
        let line = row.line;
        let is_one_short = row.cells.len() + 1 == self.width;
        if !is_one_short && (row.cells.len() < self.width || row.filled > most_columns) {
            refuse!(
                "line {line}: the header has {}, but the rows have {}; to leave it out, pass \
                 --skip {line} --no-header",
                counted(row.filled, "name"),
                counted(self.width, "column"),
            );
        }
        self.width = self.width.max(row.filled);
        let corner = is_one_short.then_some(&b""[..]);
        let names = corner.into_iter().chain(row.cells.iter()).take(self.width);
        self.header = Some((line, names.collect()));
        let names = list(&row.cells);
        let note =
            format!("took line {line} as the header ({names}); pass --no-header if it is data");
        self.notes.extend(options.header.is_none().then_some(note));
        Ok(())
    }

    fn find_unnamed_columns(&mut self, data: &[Row], options: &Options, reading: Reading) {
        let data = data.iter().filter(|row| row.cells.len() >= self.width);
        let cells = |column: usize| data.clone().map(move |row| &row.cells[column]);
        let rows = data.clone().count();
        let is_empty = |&column: &usize| rows > 0 && cells(column).all(<[u8]>::is_empty);
        let columns = 0..self.width;
        let is_chosen = options.picks_columns();
        if let Some((_, names)) = &self.header {
            // The second is what pandas makes of its own empty corner.
            let is_unnamed = |&column: &usize| {
                names[column].is_empty() || names[column].starts_with(b"Unnamed: ")
            };
            self.blanks = columns
                .clone()
                .filter(is_unnamed)
                .filter(is_empty)
                .collect();
            let first_named = columns.clone().find(|column| !is_unnamed(column));
            let leading = 0..first_named.unwrap_or(0);
            self.row_names = leading.clone().filter(|column| !is_empty(column)).collect();
            let is_identifier = |&column: &usize| {
                let mut present = cells(column).filter(|cell| !is_missing(cell));
                reading == Reading::Floats
                    && names_an_identifier(&names[column], names)
                    && present.all(|cell| parse(cell).is_some_and(|value| value.fract() == 0.0))
            };
            self.identifiers = columns.clone().filter(is_identifier).collect();
            let mut stray = (leading.end..self.width).filter(is_unnamed);
            if let Some(column) = stray.find(|column| !is_chosen && !is_empty(column)) {
                self.notes.push(format!(
                    "column {column} has no name in the header; --labels or --columns leaves it \
                     out of the values"
                ));
            }
        } else if rows > 1 {
            // Without a header, a gap between values may be values that are missing.
            self.blanks = columns.take_while(is_empty).collect();
        }

        let first = (0..).zip(&self.blanks).take_while(|(a, b)| a == *b).count();
        if !is_chosen
            && self.row_names.is_empty()
            && !self.identifiers.contains(&first)
            && first + 1 < self.width
            && rows >= FEWEST_COUNTED_ROWS
            && counts_rows(cells(first))
        {
            self.notes.push(format!(
                "took column {first} as values, though it counts the rows; pass --labels {first} \
                 if it names them, or --columns {first}: if not"
            ));
        }
    }
}

/// Whether the name is like `index`, `Row No.`, `user_id` or `objID`.
pub(crate) fn names_an_identifier(name: &[u8], header: &Words) -> bool {
    const NAMES: &str = "index nr rowid rowindex rowno rownum rownumber serial key uid objid objectid class cluster";
    let name = String::from_utf8_lossy(name);
    let lower = name.to_lowercase();
    let mut words = lower.split(|sign: char| !sign.is_alphanumeric());
    let joined = String::from_iter(words.clone());
    let stem = name.strip_suffix("ID").or(name.strip_suffix("Id"));
    NAMES.split(' ').any(|known| known == joined)
        // With a column, a row is a place in a grid.
        || (joined == "row" && !header.iter().any(|name| is_named(name, "col") || is_named(name, "column")))
        // `NO` is a gas.
        || matches!(&*name, "No" | "No." | "no" | "no.")
        || matches!(words.next_back(), Some("id" | "ids" | "idx" | "label" | "labels"))
        || stem.is_some_and(|stem| stem.ends_with(char::is_lowercase))
}

/// Whether all the row's numbers are years, and those of no row below it.
fn alone_has_years(row: &Row, below: &[Row]) -> bool {
    let is_year = |value: f64| value.fract() == 0.0 && (1900.0..2100.0).contains(&value);
    let is_years = |row: &Row| row.numbers > 0 && row.cells.iter().filter_map(parse).all(is_year);
    is_years(row) && !below.is_empty() && !below.iter().any(is_years)
}

/// Whether the row is like `country,2023,2024`: a word, and years that are too regular to be values.
fn heads_years(row: &Row, below: &[Row]) -> bool {
    let years = Vec::from_iter(row.cells.iter().filter_map(parse));
    let is_regular = match Vec::from_iter(years.array_windows().map(|[a, b]| b - a))[..] {
        [] => false,
        [step] => step.abs() == 1.0,
        [step, ref rest @ ..] => step != 0.0 && rest.iter().all(|&other| other == step),
    };
    row.words > 0 && is_regular && alone_has_years(row, below)
}

/// Whether a row with numbers is like pandas' `0,1,2`, or like `gene,0,6,12` or `2023,2024`.
fn could_be_names(row: &Row, below: &[Row]) -> bool {
    let is_whole_row = |row: &Row| {
        let mut numbers = row.cells.iter().filter(|cell| is_number(cell));
        numbers.all(is_whole)
    };
    let rises = |row: &Row| {
        let values = row.cells.iter().filter_map(parse);
        values.is_sorted_by(|a, b| a < b)
    };
    let (is_whole, has_word) = (is_whole_row(row), row.words > 0);
    let is_alike = |other: &Row| rises(other) && (!is_whole || is_whole_row(other));
    let stands_out = !below.is_empty() && !below.iter().any(is_alike);
    let counts = counts_from(0, row.cells.iter().take(row.filled));
    match row.numbers {
        0 => false,
        _ if alone_has_years(row, below) => true,
        1 if has_word => stands_out,
        1 => counts && !below.iter().all(is_whole_row),
        _ if is_whole => counts || (rises(row) && (has_word || stands_out)),
        _ => rises(row) && has_word && stands_out,
    }
}
