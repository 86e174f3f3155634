//! Writes Parquet, a group of rows at a time.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::sync::Arc;

use ::parquet::arrow::ArrowWriter;
use ::parquet::basic::Compression;
use ::parquet::errors::ParquetError;
use ::parquet::file::properties::{EnabledStatistics, WriterProperties};
use arrow_array::{RecordBatch, make_array};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType, Field, Schema};

use super::ColumnType;
use crate::{Cell, Words, memory};

/// The most that are written. The encoder has some state for each, and the footer an entry in each group.
pub const MAX_PARQUET_COLUMNS: usize = 10_000;

/// The bytes of a group's cells, at least and at most.
const GROUP_BYTES: [u64; 2] = [1 << 18, 1 << 26];
const ROWS_IN_A_GROUP: usize = 1 << 20;

/// Takes a table's cells, row by row.
pub(crate) struct Encoder {
    file: File,
    /// It starts with the first group, so the types can be set until then.
    writer: Option<ArrowWriter<File>>,
    columns: Vec<Pending>,
    /// The column of the next cell.
    next: usize,
    rows: usize,
    bytes: usize,
    group_bytes: usize,
}

/// A column's cells in the group that is being filled.
struct Pending {
    name: String,
    column_type: ColumnType,
    /// The bytes of a value, or 0 if they vary.
    size: usize,
    values: Vec<u8>,
    /// Where each word ends.
    ends: Vec<i32>,
    null_rows: Vec<u32>,
}

impl Encoder {
    /// The columns after the first `labels` have this type. Without a header, column 3 is `c3`.
    pub fn new(
        file: File,
        header: Option<&Words>,
        (labels, width): (usize, usize),
        value_type: &ColumnType,
    ) -> io::Result<Self> {
        if !(1..=MAX_PARQUET_COLUMNS).contains(&(labels + width)) {
            return Err(io::Error::other(format!(
                "Parquet is written with 1 to {MAX_PARQUET_COLUMNS} columns, and this has {}; write .npy",
                labels + width
            )));
        }
        let column = |column: usize| {
            let name = match header {
                Some(names) => unicode(&names[column]).into_owned(),
                None => format!("c{column}"),
            };
            match column < labels {
                true => Pending::new(name, ColumnType::WORDS),
                false => Pending::new(name, value_type.clone()),
            }
        };
        // A group is held as cells, and then also as pages. The job needs the rest.
        let group_bytes = (memory::limit() / 8).clamp(GROUP_BYTES[0], GROUP_BYTES[1]);
        Ok(Self {
            file,
            writer: None,
            columns: (0..labels + width).map(column).collect(),
            next: 0,
            rows: 0,
            bytes: 0,
            group_bytes: group_bytes as usize,
        })
    }

    /// For the first columns, before any cell.
    pub fn set_types(&mut self, types: impl IntoIterator<Item = ColumnType>) {
        for (column, column_type) in self.columns.iter_mut().zip(types) {
            *column = Pending::new(std::mem::take(&mut column.name), column_type);
        }
    }

    /// Appends a cell, which its column's type holds.
    pub fn push(&mut self, cell: Cell) -> io::Result<()> {
        let column = &mut self.columns[self.next];
        let is_float = column.column_type.data_type.is_floating();
        match cell {
            Cell::Missing => {
                column.null_rows.push(self.rows as u32);
                column.values.resize(column.values.len() + column.size, 0);
                self.bytes += column.size + size_of::<u32>();
                self.push_bytes(&[])
            }
            Cell::Word(word) if column.column_type.data_type == DataType::Utf8 => {
                self.push_bytes(unicode(word).as_bytes())
            }
            Cell::Word(bytes) => self.push_bytes(bytes),
            _ if column.size == 0 => self.push_bytes(cell.shown().as_bytes()),
            Cell::Integer(value) if !is_float => {
                let size = column.size;
                self.push_bytes(&value.to_le_bytes()[..size])
            }
            _ if column.size == 4 => self.push_bytes(&(cell.to_f64() as f32).to_le_bytes()),
            _ => self.push_bytes(&cell.to_f64().to_le_bytes()),
        }
    }

    /// An empty one is missing.
    pub fn push_label(&mut self, label: &[u8]) -> io::Result<()> {
        self.push(if label.is_empty() {
            Cell::Missing
        } else {
            Cell::Word(label)
        })
    }

    /// Appends cells of this size, which are in their columns' type already.
    pub fn push_values(&mut self, bytes: &[u8], size: usize) -> io::Result<()> {
        bytes
            .chunks(size)
            .try_for_each(|value| self.push_bytes(value))
    }

    #[inline]
    fn push_bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        let column = &mut self.columns[self.next];
        column.values.extend_from_slice(bytes);
        self.bytes += bytes.len();
        if column.size == 0 {
            let end = column.values.len().try_into();
            (column.ends).push(end.map_err(|_| io::Error::other("a word is longer than 2 GB"))?);
            self.bytes += size_of::<i32>();
        }
        self.next += 1;
        if self.next == self.columns.len() {
            (self.next, self.rows) = (0, self.rows + 1);
            if self.bytes >= self.group_bytes || self.rows == ROWS_IN_A_GROUP {
                self.write_group()?;
            }
        }
        Ok(())
    }

    /// Writes the last rows and the footer.
    pub fn finish(mut self) -> io::Result<()> {
        self.write_group()?.finish().map(drop).map_err(cause)
    }

    fn write_group(&mut self) -> io::Result<&mut ArrowWriter<File>> {
        let batch = self.take_batch().map_err(io::Error::other)?;
        let writer = match self.writer.take() {
            Some(writer) => writer,
            None => {
                // Dictionaries and statistics would take several times as long as the values.
                let properties = WriterProperties::builder()
                    .set_compression(Compression::SNAPPY)
                    .set_dictionary_enabled(false)
                    .set_statistics_enabled(EnabledStatistics::None)
                    .set_offset_index_disabled(true);
                let file = self.file.try_clone()?;
                ArrowWriter::try_new(file, batch.schema(), Some(properties.build()))
                    .map_err(cause)?
            }
        };
        let writer = self.writer.insert(writer);
        (writer.write(&batch).and_then(|()| writer.flush())).map_err(cause)?;
        Ok(writer)
    }

    fn take_batch(&mut self) -> Result<RecordBatch, ArrowError> {
        let rows = std::mem::take(&mut self.rows);
        self.bytes = 0;
        let (mut fields, mut arrays, mut taken) = (Vec::new(), Vec::new(), HashSet::new());
        let is_next_item =
            |_: &Pending, next: &Pending| matches!(next.column_type.list, Some((_, 1..)));
        for columns in self.columns.chunk_by_mut(is_next_item) {
            let (name, data) = match columns[0].column_type.list.clone() {
                Some((name, _)) => (name.to_string(), take_lists(columns, rows)?),
                None => (columns[0].name.clone(), columns[0].take(rows)?),
            };
            // Readers refuse two columns of one name.
            let (mut distinct, mut copy) = (name.clone(), 0);
            while !taken.insert(distinct.clone()) {
                copy = (copy + 1).max(fields.len());
                distinct = format!("{name}_{copy}");
            }
            fields.push(Field::new(distinct, data.data_type().clone(), true));
            arrays.push(make_array(data));
        }
        RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)
    }
}

impl Pending {
    fn new(name: String, column_type: ColumnType) -> Self {
        let size = match column_type.data_type {
            DataType::Boolean => 1,
            DataType::FixedSizeBinary(size) => size as usize,
            ref other => other.primitive_width().unwrap_or(0),
        };
        Self {
            name,
            column_type,
            size,
            values: Vec::new(),
            ends: Vec::new(),
            null_rows: Vec::new(),
        }
    }

    fn take(&mut self, rows: usize) -> Result<ArrayData, ArrowError> {
        let values = std::mem::take(&mut self.values);
        let buffers = match self.column_type.data_type {
            DataType::Boolean => {
                vec![BooleanBuffer::collect_bool(rows, |row| values[row] != 0).into_inner()]
            }
            DataType::Utf8 | DataType::Binary => {
                let offsets = Vec::from_iter(std::iter::once(0).chain(self.ends.drain(..)));
                vec![Buffer::from_vec(offsets), Buffer::from_vec(values)]
            }
            _ => vec![Buffer::from_vec(values)],
        };
        ArrayData::builder(self.column_type.data_type.clone())
            .len(rows)
            .buffers(buffers)
            .nulls(nulls(std::mem::take(&mut self.null_rows), rows))
            .align_buffers(true)
            .build()
    }
}

/// Puts the items of lists together again. A list of nothing but nulls is null.
fn take_lists(columns: &mut [Pending], rows: usize) -> Result<ArrayData, ArrowError> {
    let (width, size) = (columns.len(), columns[0].size);
    let mut items = Pending::new(String::new(), columns[0].column_type.clone());
    items.values = vec![0; rows * width * size];
    let mut nulls_in = vec![0; rows];
    for (item, column) in columns.iter_mut().enumerate() {
        for (row, value) in std::mem::take(&mut column.values).chunks(size).enumerate() {
            items.values[(row * width + item) * size..][..size].copy_from_slice(value);
        }
        for row in column.null_rows.drain(..) {
            items.null_rows.push(row * width as u32 + item as u32);
            nulls_in[row as usize] += 1;
        }
    }
    let null_rows = (0..rows as u32).filter(|&row| nulls_in[row as usize] == width);
    let offsets = Vec::from_iter((0..=rows).map(|row| (row * width) as i32));
    ArrayData::builder(DataType::new_list(
        items.column_type.data_type.clone(),
        true,
    ))
    .len(rows)
    .add_buffer(Buffer::from_vec(offsets))
    .nulls(nulls(null_rows.collect(), rows))
    .add_child_data(items.take(rows * width)?)
    .build()
}

fn nulls(null_rows: Vec<u32>, rows: usize) -> Option<NullBuffer> {
    (!null_rows.is_empty()).then(|| {
        let mut bits = vec![u8::MAX; rows.div_ceil(8)];
        (null_rows.iter()).for_each(|row| bits[*row as usize / 8] &= !(1 << (row % 8)));
        BooleanBuffer::new(Buffer::from_vec(bits), 0, rows).into()
    })
}

/// Parquet's strings are UTF-8. A word that is not is read as Latin-1, which has a character for every byte.
fn unicode(word: &[u8]) -> std::borrow::Cow<'_, str> {
    str::from_utf8(word).map_or_else(
        |_| word.iter().copied().map(char::from).collect(),
        Into::into,
    )
}

/// The system's own error, if there is one.
fn cause(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(error) => io::Error::other(error),
        other => io::Error::other(other),
    }
}
