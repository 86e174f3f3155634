//! Parquet's row groups.

use ::parquet::arrow::ProjectionMask;
use ::parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use ::parquet::arrow::{ArrowBinaryType, ArrowStringType};
use ::parquet::basic::Compression;
use arrow_schema::{DataType, FieldRef, Schema, SchemaRef};
use bytes::Bytes;

use super::faults::{corrupt, decoded};
use super::{Group, Groups, Visit};
use crate::memory::Expansion;
use crate::{Result, parallel, refuse};

/// About the bytes that are decoded at once.
const BYTES_IN_A_BATCH: u64 = 1 << 20;

struct RowGroups {
    bytes: Bytes,
    metadata: ArrowReaderMetadata,
}

pub(super) fn open(bytes: Bytes) -> Result<(SchemaRef, Box<dyn Groups>)> {
    if !bytes.ends_with(b"PAR1") {
        refuse!("the file is truncated: it starts as Parquet does, but lacks the footer");
    }
    // A view does not copy a dictionary's word for each of its rows, which the memory limit would miss.
    let options = ArrowReaderOptions::new()
        .with_arrow_string_type(Some(ArrowStringType::Utf8View))
        .with_arrow_binary_type(Some(ArrowBinaryType::BinaryView));
    let mut metadata = decoded(|| ArrowReaderMetadata::load(&bytes, options.clone()))?;
    let stored = metadata.schema().clone();
    let fields = Vec::from_iter(stored.fields().iter().map(decodable));
    let schema = SchemaRef::new(Schema::new_with_metadata(fields, stored.metadata().clone()));
    if schema != stored {
        let (footer, options) = (
            metadata.metadata().clone(),
            options.with_schema(schema.clone()),
        );
        metadata = decoded(|| ArrowReaderMetadata::try_new(footer, options))?;
    }
    Ok((schema, Box::new(RowGroups { bytes, metadata })))
}

/// pandas' categories can ask for a dictionary of anything. The decoder cannot make some, and only one of words saves time.
fn decodable(field: &FieldRef) -> FieldRef {
    match field.data_type() {
        DataType::Dictionary(_, values) if !values.is_string() && !values.is_binary() => {
            (field.as_ref().clone().with_data_type((**values).clone())).into()
        }
        _ => field.clone(),
    }
}

impl Groups for RowGroups {
    fn sizes(&self) -> Vec<i64> {
        let groups = self.metadata.metadata().row_groups().iter();
        groups.map(|group| group.num_rows()).collect()
    }

    fn decoders(&self, fields: &[usize], expansion: &Expansion) -> Result<Vec<Group<'_>>> {
        let schema = self.metadata.parquet_schema();
        let is_chosen = |leaf| (fields.binary_search(&schema.get_column_root_idx(leaf))).is_ok();
        let (mut decoders, mut unpacked) = (Vec::<Group>::new(), 0_u64);
        for (number, group) in self.metadata.metadata().row_groups().iter().enumerate() {
            let mut bytes = 0_u64;
            let chunks = group.columns().iter().take(schema.num_columns());
            for (_, chunk) in chunks.enumerate().filter(|&(leaf, _)| is_chosen(leaf)) {
                if let Compression::BROTLI(_) | Compression::LZO = chunk.compression() {
                    refuse!(
                        "Brotli and LZO are not supported; save it with snappy, zstd, gzip or lz4"
                    );
                }
                let words = chunk.unencoded_byte_array_data_bytes().unwrap_or(0);
                let (Ok(count), Ok(pages)) = (
                    u64::try_from(chunk.num_values()),
                    u64::try_from(chunk.uncompressed_size().max(words)),
                ) else {
                    return Err(corrupt("a column has a negative size"));
                };
                // A value of a fixed size is copied out of its dictionary, however long it is.
                let size = chunk.column_descr().type_length().max(8) as u64;
                bytes = bytes.saturating_add(count.saturating_mul(size));
                unpacked = unpacked.saturating_add(pages.max(count));
            }
            let in_a_row = (bytes / (group.num_rows() as u64).max(1)).max(1);
            expansion.check(in_a_row)?;
            let rows_at_once = BYTES_IN_A_BATCH.div_ceil(in_a_row) as usize;
            let fields = fields.to_vec();
            decoders.push(Box::new(move |visit| {
                self.decode(number, &fields, rows_at_once, visit)
            }));
        }
        expansion.check(unpacked)?;
        Ok(decoders)
    }
}

impl RowGroups {
    /// Threads share the fields, as a file often has only one group.
    fn decode(
        &self,
        group: usize,
        fields: &[usize],
        rows_at_once: usize,
        visit: &mut Visit,
    ) -> Result<()> {
        let reader = |fields: &[usize]| {
            let mask = ProjectionMask::roots(self.metadata.parquet_schema(), fields.to_vec());
            let (bytes, metadata) = (self.bytes.clone(), self.metadata.clone());
            ParquetRecordBatchReaderBuilder::new_with_metadata(bytes, metadata)
                .with_row_groups(vec![group])
                .with_projection(mask)
                .with_batch_size(rows_at_once)
                .build()
        };
        let shares = fields.chunks(fields.len().div_ceil(rayon::current_num_threads()));
        let readers = shares.map(|fields| decoded(|| reader(fields)));
        let mut readers = readers.collect::<Result<Vec<_>>>()?;
        loop {
            let next = |it: &mut ParquetRecordBatchReader| decoded(|| it.next().transpose());
            let mut arrays = Vec::new();
            for batch in parallel::map(&mut readers, next) {
                arrays.extend(batch?.iter().flat_map(|batch| batch.columns()).cloned());
            }
            if arrays.is_empty() || visit(&arrays)?.is_break() {
                return Ok(());
            }
        }
    }
}
