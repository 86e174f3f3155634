//! Reads a text's lines: says which are rows, and notes what became of the others.

use std::io::{BufRead, BufReader, Cursor, Read};

use super::NumberReader;
use super::comments::Mark;
use super::form::Form;
use super::records::{Line, Lines, Record, Records};
use super::rows::{RowReader, Rows};
use super::sample::{Head, Row};
use super::tally::Tally;
use super::totals::is_total;
use crate::select::{Reading, Selection, named_columns};
use crate::{Cell, Contents, Error, FileFloat, Options, Result, Skipped, Systems, Words, refuse};

/// Enough for every thread to have several pieces between reads.
const BUFFER_BYTES: usize = 4 << 20;

/// The bytes that tell another format from text.
const SIGNATURE_BYTES: u64 = 8;

pub(super) struct Body<T> {
    /// Its reader of numbers has read nothing, and is for its texts.
    pub rows: Rows<T>,
    pub selection: Selection,
    /// The name of every column of the file.
    pub header: Option<Words>,
}

/// Reads the lines that settle the form, and gives those after them too.
pub(super) fn start(
    stream: &mut dyn Read,
    options: &Options,
    reading: Reading,
) -> Result<(Head, Form, Lines<impl BufRead>)> {
    let mut decoded = super::encoding::decoded(stream)?;
    let mut signature = Vec::new();
    (decoded.by_ref().take(SIGNATURE_BYTES)).read_to_end(&mut signature)?;
    refuse_other_formats(&signature)?;
    let mut lines = Lines {
        stream: BufReader::with_capacity(BUFFER_BYTES, Cursor::new(signature).chain(decoded)),
        number: 0,
    };
    let head = Head::read(&mut lines, options)?;
    let form = Form::guess(&head, options, reading)?;
    Ok((head, form, lines))
}

/// Files that would otherwise pass for a header without rows, or get a baffling message.
fn refuse_other_formats(start: &[u8]) -> Result<()> {
    let is_control = |byte: &u8| matches!(byte, 0..=8 | 14..=26 | 28..=31);
    // Archives, workbooks and the like all have control codes among their first bytes.
    if start.iter().any(is_control) {
        refuse!(
            "this is neither .npy nor text in UTF-8 or in UTF-16 with a byte-order mark, nor Parquet, \
             Arrow or gzip; unpack it, or save it as CSV"
        );
    }
    if let [b'[' | b'{', b'[' | b'{' | b'"' | b'\r' | b'\n', ..] = start {
        refuse!("this looks like JSON or a printed array; save it as CSV or .npy");
    }
    Ok(())
}

pub(super) fn read<T: FileFloat>(
    stream: &mut dyn Read,
    options: &Options,
    reading: Reading,
) -> Result<Contents<Body<T>>> {
    let (head, form, lines) = start(stream, options, reading)?;
    let mut reader = RowReader::new(&form, options);
    let tallies = read_lines(head, lines, &form, options, &mut reader)?;
    let mut later_notes = tallies.notes(options);
    if let Some(line) = reader.first_doubt {
        let at_line = |message| format!("line {line}: {message}");
        let note = reader
            .rows
            .numbers
            .verdict()
            .map_err(at_line)
            .map_err(Error)?;
        later_notes.extend(note.map(at_line));
    }
    let gaps = reader.with_gaps.of("row");
    later_notes.extend(gaps.map(|rows| format!("took the empty cells of {rows} as NaN")));

    let RowReader {
        mut rows,
        columns,
        text_columns,
        with_words,
        ..
    } = reader;
    let Form {
        layout,
        mut selection,
        sample,
        mut left_out,
        ..
    } = form;
    let (mut notes, mut header) = (layout.notes, layout.header);
    if let (Some(place), Some((line, names))) = (layout.doubtful_header, &header)
        && columns.is_empty()
        && !text_columns.is_empty()
        && rows.has_texts(&text_columns, names)
    {
        notes[place] = format!(
            "took line {line} as data, since it comes again; pass --header if it names the columns"
        );
        rows.prepend(&text_columns, selection.labels, names);
        header = None;
    }
    let header = header.map(|(_, names)| names);
    notes.append(&mut selection.notes);

    let is_out = Vec::from_iter(with_words.iter().map(Option::is_some));
    if let Some(refusal) = with_words.into_iter().flatten().next() {
        if !selection.is_keyed && !is_out.contains(&false) {
            return Err(refusal);
        }
        let columns = columns.iter().zip(&is_out).filter(|(_, is_out)| **is_out);
        left_out.extend(columns.map(|(&column, _)| column));
        left_out.sort_unstable();
        rows.remove_values(&is_out);
        selection.remove(&left_out);
    }
    if !left_out.is_empty() {
        let shown = named_columns(&left_out, header.as_ref());
        notes.push(format!("left out {shown} as text"));
    }
    notes.append(&mut later_notes);
    if rows.count == 0 {
        notes.push("there are no rows below the header".into());
    }
    rows.numbers = NumberReader::new(options, sample.delimiter);
    let systems = selection.batch.map(|column| {
        let labels = &rows.texts[text_columns.partition_point(|&other| other < column)];
        Systems::of(labels.iter().map(Cell::Word))
    });
    let words = |&column: &usize| {
        let cells = &rows.texts[text_columns.partition_point(|&other| other < column)];
        (column, cells.iter().collect())
    };
    Ok(Contents {
        words: selection.worded.iter().map(words).collect(),
        systems: systems.transpose()?,
        kinds: None,
        frames: None,
        skipped: tallies.skipped,
        names: header
            .as_ref()
            .map(|names| selection.columns().map(|column| &names[column]).collect()),
        labels: selection.labels.map(|_| std::mem::take(&mut rows.labels)),
        corner: header
            .as_ref()
            .zip(selection.labels)
            .map_or(Vec::new(), |(names, column)| names[column].to_vec()),
        weights: selection.weights.map(|_| std::mem::take(&mut rows.weights)),
        notes,
        values: Body {
            rows,
            selection,
            header,
        },
    })
}

/// The lines of a table that were not plainly rows.
#[derive(Default)]
struct Tallies {
    /// Those that could be comments: the rows, and the comments that nearly were.
    marked_rows: Tally,
    comments: Tally,
    empty_rows: Tally,
    rules: Tally,
    skipped: Skipped,
    /// Those labelled as totals: the one that was left out, and the others.
    totals: Tally,
    kept_totals: Tally,
}

fn read_lines<T: FileFloat>(
    head: Head,
    rest: Lines<impl BufRead>,
    form: &Form,
    options: &Options,
    reader: &mut RowReader<T>,
) -> Result<Tallies> {
    let (layout, selection) = (&form.layout, &form.selection);
    let lines = Lines {
        stream: Cursor::new(head.text).chain(rest.stream),
        number: head.skipped,
    };
    let last_plot_line = head.marks.last_plot_line;
    let mut records = Records::new(lines, form.sample.delimiter, head.marks);
    records.ends_in_text = reader.text_columns.last() == Some(&(layout.width - 1))
        || selection.reading == Reading::Text;
    // Among numbers alone, `"",""` is how a sheet that quotes every cell saves an empty row.
    let keeps_quoted_gaps = selection.reading.takes_words(options) || layout.width == 1;
    let starts_with_a_number =
        form.profile.is_numeric.first() == Some(&true) && reader.columns.contains(&0);
    let is_nearly_a_row =
        |row: &Record| !starts_with_a_number && form.profile.has_width(&Row::of(row));

    let (mut tallies, mut last_blank_lines) = (Tallies::default(), 0);
    // A row that is labelled as totals waits, until it is known whether it is the last.
    let mut waiting: Option<Record> = None;
    let keep = |row: Record, reader: &mut RowReader<T>, tallies: &mut Tallies| {
        let label = selection.labels.map(|column| row.cell(column));
        if label
            .or(row.cells().find(|cell| !cell.is_empty()))
            .is_some_and(is_total)
        {
            tallies.kept_totals.add(row.line);
        }
        reader.push(&row)
    };
    while let Some(kind) = records.advance()? {
        if kind == Line::Empty {
            records.row.fill();
        }
        let (row, line) = (&records.row, records.row.line);
        let is_like_nulls = kind == Line::Empty && row.width() >= layout.width;
        let is_gap = is_like_nulls
            && keeps_quoted_gaps
            && (options.keeps_empty_lines || records.text.contains(&b'"'));
        // The guesses pass over rows of `""`, so one can stand above the first row that they saw.
        if line < layout.first_line && !(is_gap && layout.header.is_none()) && kind != Line::Rule {
            if kind == Line::Marked(Mark::Doubtful)
                && layout.header.as_ref().is_none_or(|header| header.0 != line)
                && is_nearly_a_row(row)
            {
                tallies.comments.add(line);
            }
            if is_like_nulls && layout.header.is_some() {
                tallies.skipped.above_the_header += 1;
            } else if is_like_nulls && line == tallies.skipped.at_the_end as u64 + 1 {
                // Nothing stands above it, so it is not the gap under a title.
                tallies.skipped.at_the_end += 1;
            }
            continue;
        }
        match kind {
            Line::Rule => {
                tallies.rules.add(line);
                tallies.skipped.at_the_end +=
                    usize::from(layout.width == 1 && selection.reading == Reading::Text);
                continue;
            }
            Line::Empty if !is_gap => {
                tallies.empty_rows.add(line);
                tallies.skipped.at_the_end += usize::from(is_like_nulls);
                last_blank_lines = if row.width() > 1 {
                    0
                } else {
                    last_blank_lines + 1
                };
                continue;
            }
            Line::Marked(mark) if !form.takes(row, mark) => {
                if is_nearly_a_row(row) {
                    tallies.comments.add(line);
                }
                continue;
            }
            Line::Marked(_) => tallies.marked_rows.add(line),
            Line::Row | Line::Empty => {}
        }
        last_blank_lines = 0;
        tallies.skipped.among_rows += std::mem::take(&mut tallies.skipped.at_the_end);
        if let Some(earlier) = waiting.take() {
            keep(earlier, reader, &mut tallies)?;
        }
        form.check_row(row)?;
        if row.cells().any(is_total) && !options.keeps_totals {
            waiting = Some(row.clone());
            continue;
        }
        reader.push(row)?;
        let RowReader { rows, shortcut, .. } = reader;
        if let Some(shortcut) = shortcut
            && line >= last_plot_line.max(layout.first_line)
            && !rows.numbers.has_doubt()
        {
            let before = rows.count;
            records.lend(|text| (shortcut.read(text, rows), rows.count - before))?;
        }
    }
    match waiting {
        Some(last) if reader.is_row_of_sums(&last) => tallies.totals.add(last.line),
        Some(last) => keep(last, reader, &mut tallies)?,
        None => {}
    }
    tallies.empty_rows.count -= last_blank_lines;
    Ok(tallies)
}

impl Tallies {
    fn notes(&self, options: &Options) -> Vec<String> {
        let empty_rows = self
            .empty_rows
            .of("empty row")
            .filter(|_| options.shows_rows);
        let notes = [
            self.marked_rows.of("line").map(|lines| {
                format!("took {lines} as data that fits the table; pass --comment '#' if # starts only comments")
            }),
            self.comments.of("comment").map(|lines| {
                format!("skipped {lines} of the table's width; pass --comment none if # starts only rows")
            }),
            empty_rows.map(|rows| format!("row numbers leave out {rows}")),
            self.rules.of("rule").map(|rules| format!("skipped {rules}")),
            self.totals.of("row").map(|row| format!("left out {row} of totals, which is the sum of the rows above")),
            self.kept_totals.of("row").map(|rows| {
                format!("took {rows} labelled as totals as data; only a last row that is the sum of those above is left out")
            }),
        ];
        notes.into_iter().flatten().collect()
    }
}
