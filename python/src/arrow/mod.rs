//! Tables with the Arrow C stream interface.

pub mod cells;
mod codes;
mod take;

use std::ffi::CStr;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{
    ArrayRef, Int64Array, RecordBatch, RecordBatchIterator, RecordBatchOptions, RecordBatchReader,
};
use arrow_schema::{ArrowError, Field, Schema, SchemaRef};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::errors::{Failure, Result};

const STREAM: &CStr = c"arrow_array_stream";

/// A table that any library can take, as by `pyarrow.table` or `polars.DataFrame`.
#[pyclass(frozen, module = "tuplewise._native")]
pub struct ArrowTable {
    /// There is at least one.
    batches: Vec<RecordBatch>,
}

/// A column, in the chunks that it came in. There is at least one.
pub struct Column<'a> {
    pub field: &'a Field,
    pub chunks: Vec<&'a ArrayRef>,
}

impl From<ArrowError> for Failure {
    fn from(error: ArrowError) -> Self {
        Self::invalid(error.to_string())
    }
}

#[pymethods]
impl ArrowTable {
    /// Reads a stream to its end. No value is copied.
    #[new]
    fn new(python: Python, stream: &Bound<PyCapsule>) -> Result<Self> {
        let unread = |error| Failure::invalid(format!("the table cannot be read: {error}"));
        let stream = stream.pointer_checked(Some(STREAM))?;
        // SAFETY: a capsule of this name holds a stream, which its consumer moves out.
        let stream = unsafe { FFI_ArrowArrayStream::from_raw(stream.as_ptr().cast()) };
        // The producer's own threads may need the GIL.
        let reader = python.detach(|| RecordBatchStreamReader::try_new(stream));
        let (mut reader, mut batches) = (reader.map_err(unread)?, Vec::new());
        while let Some(batch) = python.detach(|| reader.next()) {
            python.check_signals()?;
            batches.extend(Some(batch.map_err(unread)?).filter(|batch| batch.num_rows() > 0));
        }
        if batches.is_empty() {
            batches.push(RecordBatch::new_empty(reader.schema()));
        }
        Ok(Self { batches })
    }

    /// A consumer converts the types itself, if it wants others.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        python: Python<'py>,
        requested_schema: Option<&Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        _ = requested_schema;
        let batches = self.batches.clone().into_iter().map(Ok);
        let reader = RecordBatchIterator::new(batches, self.schema().clone());
        PyCapsule::new_with_value(python, FFI_ArrowArrayStream::new(Box::new(reader)), STREAM)
    }

    #[pyo3(name = "__len__")]
    pub fn rows(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    fn __repr__(&self) -> String {
        let (rows, names) = (self.rows(), self.column_names());
        format!("<Arrow table of {rows} rows, with the columns {names:?}>")
    }

    #[getter]
    fn column_names(&self) -> Vec<String> {
        let fields = self.schema().fields().iter();
        fields.map(|field| field.name().clone()).collect()
    }

    fn select(&self, columns: Vec<usize>) -> Result<Self> {
        let batches = self.batches.iter().map(|batch| batch.project(&columns));
        let batches = batches.collect::<std::result::Result<_, _>>()?;
        Ok(Self { batches })
    }

    /// The cells in the rows that `places` has: in one column for all, or in one for each. Null gives null.
    fn take(&self, python: Python, places: &Self) -> Result<Self> {
        let lists = places.batches[0].columns().iter();
        let lists: Option<Vec<&Int64Array>> = lists.map(AsArray::as_primitive_opt).collect();
        let lists = lists.ok_or_else(|| Failure::invalid("places are int64"))?;
        let take = |(column, rows): (Column, &&Int64Array)| {
            let cells = take::take(&column.chunks, rows, column.is_ranked())?;
            let is_nullable = column.field.is_nullable() || cells.null_count() > 0;
            let field = column.field.clone().with_nullable(is_nullable);
            Ok((field.with_data_type(cells.data_type().clone()), cells))
        };
        let columns = self.columns().zip(lists.iter().cycle());
        let columns = python.detach(|| columns.map(take).collect::<Result<_>>())?;
        let mut table = Self::of_columns(columns, places.rows())?;
        *table.batches[0].schema_metadata_mut() = self.schema().metadata().clone();
        Ok(table)
    }

    /// The same, with every dictionary marked as ordered.
    fn ranked(&self) -> Result<Self> {
        let fields = self.schema().fields().iter();
        let fields = fields.map(|field| Field::clone(field).with_dict_is_ordered(true));
        let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
        let batch = |it: &RecordBatch| RecordBatch::try_new(schema.clone(), it.columns().into());
        let batches = self.batches.iter().map(batch);
        let batches = batches.collect::<std::result::Result<_, _>>()?;
        Ok(Self { batches })
    }
}

impl ArrowTable {
    pub fn of_columns(columns: Vec<(Field, ArrayRef)>, rows: usize) -> Result<Self> {
        let (fields, columns): (Vec<_>, _) = columns.into_iter().unzip();
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch =
            RecordBatch::try_new_with_options(Schema::new(fields).into(), columns, &options);
        Ok(Self {
            batches: vec![batch?],
        })
    }

    /// One column of row numbers, for `take`.
    pub fn of_places(places: &[usize]) -> Result<Self> {
        let cells = Int64Array::from_iter_values(places.iter().map(|&place| place as i64));
        let field = Field::new("row", arrow_schema::DataType::Int64, false);
        Self::of_columns(vec![(field, Arc::new(cells))], places.len())
    }

    pub fn columns(&self) -> impl Iterator<Item = Column<'_>> + Send {
        let fields = self.schema().fields().iter().enumerate();
        fields.map(|(number, field)| Column {
            field,
            chunks: Vec::from_iter(self.batches.iter().map(|batch| batch.column(number))),
        })
    }

    /// As a [`Running`](crate::running::Running) takes it. A word is many times slower than a number.
    pub fn size(&self) -> f64 {
        10.0 * self.rows() as f64 * self.schema().fields().len() as f64
    }

    fn schema(&self) -> &SchemaRef {
        self.batches[0].schema_ref()
    }
}
