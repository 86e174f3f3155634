//! Writing a table as `.npy`, CSV or TSV, which can be gzipped, or Parquet, whole or not at all.

use std::io::{self, BufWriter, Write};
use std::marker::PhantomData;
use std::ops::Range;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::columnar::Encoder;
use super::destination::Form;
use super::draft::{Draft, Part, claim};
use super::guard::add_guarded_cells;
use super::{
    Cell, ColumnType, Destination, Guard, Shape, Value, Words, check_mapped_files, npy, parallel,
};

/// The values that a thread spells at once, and that all do between writes.
const VALUES_IN_A_PIECE: usize = 1 << 13;
const VALUES_IN_A_WRITE: usize = 32 * VALUES_IN_A_PIECE;

/// Writes a table some rows at a time. Dropped before [`Self::finish`], it leaves no file behind.
pub struct TableWriter<T> {
    table: UntypedWriter,
    element: PhantomData<T>,
}

/// All of a [`TableWriter`] but its type, so that it is compiled once.
pub struct UntypedWriter {
    value_type: ValueType,
    sink: BufWriter<Sink>,
    form: Form,
    /// For Parquet, until it is complete. It writes past the sink's buffer.
    encoder: Option<Encoder>,
    guard: Guard,
    guarded_cells: u64,
    shape: Shape,
    width: usize,
    /// `None` if the shape grows.
    rows: Option<u64>,
    rows_written: u64,
    line: Vec<u8>,
}

/// What a file must know of a [`Value`].
#[derive(Clone, Copy)]
pub struct ValueType {
    pub(super) npy_name: &'static str,
    bytes: usize,
}

impl ValueType {
    /// That of `T`.
    pub fn of<T: Value>() -> Self {
        Self {
            npy_name: T::NPY_TYPE,
            bytes: size_of::<T>(),
        }
    }
}

enum Sink {
    File(Draft),
    Gzip(Box<GzEncoder<Draft>>),
    Part(Part),
    StandardOutput,
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::File(draft) => draft.write(bytes),
            Self::Gzip(packer) => packer.write(bytes),
            Self::Part(part) => part.file.write(bytes),
            Self::StandardOutput => io::stdout().write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::File(draft) => draft.flush(),
            // No reader waits for a draft, and the packed bytes would depend on when this came.
            Self::Gzip(_) => Ok(()),
            Self::Part(part) => part.file.flush(),
            Self::StandardOutput => io::stdout().flush(),
        }
    }
}

impl UntypedWriter {
    /// Starts a file, unless the disk is sure to be too small. `header` names the columns, and first
    /// those of any labels. Parquet needs it if there are labels, and a `.npy` file holds neither.
    pub fn create(
        value_type: ValueType,
        destination: &Destination,
        shape: Shape,
        header: Option<&Words>,
    ) -> io::Result<Self> {
        let (rows, width) = shape.rows_and_width();
        let least_for_a_value = match destination.form {
            Form::Npy => value_type.bytes,
            // A digit and a delimiter.
            Form::Text(_) if !destination.is_gzipped => 2,
            Form::Text(_) | Form::Parquet => 0,
        };
        let least_bytes =
            (u128::from(rows) * width as u128).saturating_mul(least_for_a_value as u128);
        let draft = Draft::new(destination.path(), least_bytes)?;
        let encoder = destination.is_parquet().then(|| {
            let labels = header.map_or(0, |names| names.len() - width);
            Encoder::new(
                draft.file().try_clone()?,
                header,
                (labels, width),
                &value_type.into(),
            )
        });
        let form = (destination.form, destination.guard);
        let sink = match destination.is_gzipped {
            true => Sink::Gzip(GzEncoder::new(draft, Compression::fast()).into()),
            false => Sink::File(draft),
        };
        Ok(Self {
            encoder: encoder.transpose()?,
            ..Self::start(value_type, sink, form, shape, header)?
        })
    }

    /// Gives the columns of a Parquet file these types, for [`TableWriter::write_cells`].
    #[must_use]
    pub fn with_types(mut self, types: &[ColumnType]) -> Self {
        if let Some(encoder) = &mut self.encoder {
            encoder.set_types(types.iter().cloned());
        }
        self
    }

    /// Starts CSV on standard output.
    pub fn print(
        value_type: ValueType,
        shape: Shape,
        header: Option<&Words>,
        guard: Guard,
    ) -> io::Result<Self> {
        Self::start(
            value_type,
            Sink::StandardOutput,
            (Form::Text(b','), guard),
            shape,
            header,
        )
    }

    /// Where the file is until it is finished.
    pub fn temporary_path(&self) -> Option<&Path> {
        match self.sink.get_ref() {
            Sink::File(draft) => Some(draft.path()),
            _ => None,
        }
    }

    /// Opens a `.npy` file that another process has started, to write [some](Self::only) of its rows.
    pub fn join(value_type: ValueType, temporary_path: &Path, shape: Shape) -> io::Result<Self> {
        let sink = Sink::Part(Part::new(temporary_path)?);
        Self::start(value_type, sink, (Form::Npy, Guard::Off), shape, None)
    }

    /// Takes just these rows of a `.npy` file, as other processes write the rest.
    pub fn only(mut self, rows: Range<u64>) -> io::Result<Self> {
        let header_bytes = npy::encode_header(self.value_type.npy_name, self.shape).len() as u64;
        let row_bytes = (self.width * self.value_type.bytes) as u64;
        let start_of = |row: u64| row.saturating_mul(row_bytes).saturating_add(header_bytes);
        let file = match self.sink.get_ref() {
            Sink::File(draft) => draft.file(),
            Sink::Part(part) => &part.file,
            _ => unreachable!("a .npy file is never printed or gzipped"),
        };
        // The process that starts the file has the first rows, and the header is still in its buffer.
        let is_first = matches!(self.sink.get_ref(), Sink::File(_));
        claim(
            file,
            if is_first { 0 } else { start_of(rows.start) }..start_of(rows.end),
        )?;
        self.rows = Some(rows.end - rows.start);
        Ok(self)
    }

    fn start(
        value_type: ValueType,
        sink: Sink,
        (form, guard): (Form, Guard),
        shape: Shape,
        header: Option<&Words>,
    ) -> io::Result<Self> {
        let mut sink = BufWriter::with_capacity(1 << 18, sink);
        let (mut line, mut guarded_cells) = (Vec::new(), 0);
        match (form, header) {
            _ if matches!(sink.get_ref(), Sink::Part(_)) => {}
            (Form::Npy, _) => line = npy::encode_header(value_type.npy_name, shape),
            (Form::Text(delimiter), Some(header)) => {
                guarded_cells = push_words(&mut line, header.iter(), (delimiter, guard));
                end_line(&mut line);
            }
            _ => {}
        }
        sink.write_all(&line)?;
        let (rows, width) = shape.rows_and_width();
        Ok(Self {
            value_type,
            sink,
            form,
            encoder: None,
            guard,
            guarded_cells,
            shape,
            width,
            rows: shape.grown_to(0).is_none().then_some(rows),
            rows_written: 0,
            line,
        })
    }

    /// Passes on the rows so far, for a reader that is waiting.
    pub fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }

    /// Writes all that is left after the last row, so that [`Self::finish`] needs no more room on the disk.
    pub fn complete(&mut self) -> io::Result<()> {
        if self.rows.is_some_and(|rows| self.rows_written < rows) {
            return Err(io::Error::other("the table lacks some of its rows"));
        }
        self.encoder.take().map_or(Ok(()), Encoder::finish)?;
        self.sink.flush()?;
        match self.sink.get_mut() {
            Sink::Gzip(packer) => packer.try_finish(),
            _ => Ok(()),
        }
    }

    /// Puts a finished file in its place, in one step.
    pub fn finish(mut self) -> io::Result<()> {
        check_mapped_files()?;
        self.complete()?;
        add_guarded_cells(self.guarded_cells);
        match self.sink.into_inner()? {
            Sink::File(mut draft) => {
                if let (Some(shape), Form::Npy) =
                    (self.shape.grown_to(self.rows_written), self.form)
                {
                    draft.rewrite_start(&npy::encode_header(self.value_type.npy_name, shape))?;
                }
                draft.finish()
            }
            Sink::Gzip(packer) => packer.finish()?.finish(),
            Sink::Part(part) => part.finish(),
            Sink::StandardOutput => Ok(()),
        }
    }

    /// The same writer, for values of the type that it was started with.
    pub fn typed<T: Value>(self) -> TableWriter<T> {
        assert_eq!(self.value_type.npy_name, T::NPY_TYPE);
        TableWriter {
            table: self,
            element: PhantomData,
        }
    }

    /// Appends rows of text, which `spell` gives a piece at a time, with the piece's guarded cells. It takes
    /// the places of the piece's values, and the delimiter.
    fn write_pieces(&mut self, rows: usize, count: usize, spell: &Spell) -> io::Result<()> {
        self.count_rows(rows, count)?;
        let Form::Text(delimiter) = self.form else {
            return Err(io::Error::other("only CSV and TSV hold spelled cells"));
        };
        if self.width == 0 {
            return (0..rows).try_for_each(|_| self.sink.write_all(b"\n"));
        }
        for first in (0..count).step_by(VALUES_IN_A_WRITE) {
            let starts = (first..count.min(first + VALUES_IN_A_WRITE)).step_by(VALUES_IN_A_PIECE);
            let piece =
                |start: usize| spell(start..count.min(start + VALUES_IN_A_PIECE), delimiter);
            for (text, guarded) in parallel::map(starts, piece) {
                self.sink.write_all(&text)?;
                self.guarded_cells += guarded;
            }
        }
        Ok(())
    }

    fn count_rows(&mut self, rows: usize, values: usize) -> io::Result<()> {
        let rows_left = self.rows.unwrap_or(u64::MAX) - self.rows_written;
        if rows.checked_mul(self.width) != Some(values) || rows_left < rows as u64 {
            return Err(io::Error::other("a row does not fit the table's shape"));
        }
        self.rows_written += rows as u64;
        Ok(())
    }
}

type Spell<'a> = dyn Fn(Range<usize>, u8) -> (Vec<u8>, u64) + Sync + 'a;

impl<T: Value> TableWriter<T> {
    /// As [`UntypedWriter::create`].
    pub fn create(
        destination: &Destination,
        shape: Shape,
        header: Option<&Words>,
    ) -> io::Result<Self> {
        Ok(UntypedWriter::create(ValueType::of::<T>(), destination, shape, header)?.typed())
    }

    /// Appends a row, which starts with its labels unless the file is `.npy`.
    pub fn write_row<'a>(
        &mut self,
        labels: impl IntoIterator<Item = &'a [u8]>,
        values: &[T],
    ) -> io::Result<()> {
        let Form::Text(delimiter) = self.table.form else {
            if let Some(encoder) = &mut self.table.encoder {
                labels
                    .into_iter()
                    .try_for_each(|label| encoder.push_label(label))?;
            }
            return self.write_rows(1, values);
        };
        self.table.count_rows(1, values.len())?;
        self.table.line.clear();
        self.table.guarded_cells +=
            push_words(&mut self.table.line, labels, (delimiter, self.table.guard));
        for value in values {
            value.push_text(&mut self.table.line);
            self.table.line.push(delimiter);
        }
        end_line(&mut self.table.line);
        self.table.sink.write_all(&self.table.line)
    }

    /// Appends so many rows without labels. Threads share the spelling of text.
    pub fn write_rows(&mut self, rows: usize, values: &[T]) -> io::Result<()> {
        if let Form::Text(_) = self.table.form {
            return self.write_spelled(rows, values, |_, value, text| {
                value.push_text(text);
                false
            });
        }
        self.table.count_rows(rows, values.len())?;
        const { assert!(cfg!(target_endian = "little"), "the header says so") };
        let bytes = bytemuck::cast_slice(values);
        match &mut self.table.encoder {
            Some(encoder) => encoder.push_values(bytes, size_of::<T>()),
            None => self.table.sink.write_all(bytes),
        }
    }

    /// As [`Self::write_rows`], for Parquet alone. `cell` gives what a value stands for, given its column.
    pub fn write_cells<'a>(
        &mut self,
        rows: usize,
        values: &[T],
        cell: &dyn Fn(usize, T) -> Cell<'a>,
    ) -> io::Result<()> {
        self.table.count_rows(rows, values.len())?;
        let Some(encoder) = &mut self.table.encoder else {
            return Err(io::Error::other(
                "only Parquet holds cells of several types",
            ));
        };
        let mut columns = (0..self.table.width).cycle().zip(values);
        columns.try_for_each(|(column, &value)| encoder.push(cell(column, value)))
    }

    /// As [`Self::write_rows`], but with any labels, as in [`Self::write_row`].
    pub fn write_labelled(
        &mut self,
        rows: usize,
        labels: Option<&Words>,
        values: &[T],
    ) -> io::Result<()> {
        let Some(labels) = labels.filter(|_| self.table.form != Form::Npy) else {
            return self.write_rows(rows, values);
        };
        (labels.iter().zip(values.chunks(self.table.width.max(1))))
            .try_for_each(|(label, row)| self.write_row([label], row))
    }

    /// As [`Self::write_rows`], for text alone. `push_text` appends a value's cell, given its column,
    /// and says whether the cell was [guarded](Guard).
    pub fn write_spelled(
        &mut self,
        rows: usize,
        values: &[T],
        push_text: impl Fn(usize, T, &mut Vec<u8>) -> bool + Sync,
    ) -> io::Result<()> {
        let width = self.table.width;
        let spell = |piece: Range<usize>, delimiter| {
            let (mut text, mut guarded, mut column) = (Vec::new(), 0, piece.start % width);
            for &value in &values[piece] {
                guarded += u64::from(push_text(column, value, &mut text));
                column = if column + 1 == width { 0 } else { column + 1 };
                text.push(if column == 0 { b'\n' } else { delimiter });
            }
            (text, guarded)
        };
        self.table.write_pieces(rows, values.len(), &spell)
    }

    /// As [`UntypedWriter::flush`].
    pub fn flush(&mut self) -> io::Result<()> {
        self.table.flush()
    }

    /// As [`UntypedWriter::complete`].
    pub fn complete(&mut self) -> io::Result<()> {
        self.table.complete()
    }

    /// As [`UntypedWriter::finish`].
    pub fn finish(self) -> io::Result<()> {
        self.table.finish()
    }

    /// The same writer, for code that need not know its type.
    pub fn untyped(self) -> UntypedWriter {
        self.table
    }
}

/// Gives the number of words that were guarded.
fn push_words<'a>(
    line: &mut Vec<u8>,
    words: impl IntoIterator<Item = &'a [u8]>,
    (delimiter, guard): (u8, Guard),
) -> u64 {
    let mut guarded = 0;
    for word in words {
        guarded += u64::from(guard.push_word(line, word));
        line.push(delimiter);
    }
    guarded
}

/// Replaces the delimiter after the last cell.
fn end_line(line: &mut Vec<u8>) {
    line.pop();
    line.push(b'\n');
}
