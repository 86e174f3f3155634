//! Parquet and Arrow IPC: tables whose columns have names and types, and are decoded one by one.

mod calendar;
mod cells;
mod faults;
mod ipc;
mod pandas;
mod parquet;
mod read;
mod values;
mod write;

use std::fs::File;
use std::io::Read;
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{DataType, SchemaRef};
use bytes::Bytes;

pub use cells::ColumnType;
pub(super) use write::Encoder;
pub use write::MAX_PARQUET_COLUMNS;

use super::mapping::Mapping;
use super::memory::Expansion;
use super::select::{Choices, Reading, Selection, named_columns};
use super::text::names_an_identifier;
use super::{Error, Options, Result, Words, quoted, refuse};
use cells::Kind;

/// The formats that hold columns.
#[derive(Clone, Copy)]
pub(super) enum Container {
    Parquet,
    IpcFile,
    IpcStream,
}

impl Container {
    /// By a file's first eight bytes. Each has a control code, as a header of text can start with `PAR1`.
    pub fn of(start: &[u8]) -> Option<Self> {
        match start {
            [b'P', b'A', b'R', b'1', 0x15, ..] => Some(Self::Parquet),
            b"ARROW1\0\0" => Some(Self::IpcFile),
            [0xff, 0xff, 0xff, 0xff, _, _, _, _] => Some(Self::IpcStream),
            _ => None,
        }
    }
}

/// Takes some rows of the fields that were asked for.
type Visit<'a> = dyn FnMut(&[ArrayRef]) -> Result<ControlFlow<()>> + 'a;

/// Decodes one group of rows, a few at a time.
type Group<'a> = Box<dyn Fn(&mut Visit) -> Result<()> + Send + 'a>;

/// What the formats have in common: groups of rows, which can be decoded apart.
trait Groups: Sync {
    /// The rows that each claims to have.
    fn sizes(&self) -> Vec<i64>;

    /// Each one's decoder for these fields, which ascend. Fails if they would unpack to too much.
    fn decoders(&self, fields: &[usize], expansion: &Expansion) -> Result<Vec<Group<'_>>>;
}

/// A file whose schema has been read. A field is one of its columns, even if it holds lists.
pub(super) struct Columnar {
    groups: Box<dyn Groups>,
    sizes: Vec<usize>,
    rows: usize,
    schema: SchemaRef,
    names: Words,
    /// The fields in which pandas saved its index.
    index: Vec<usize>,
    file_bytes: u64,
    notes: Vec<String>,
}

struct MappedBytes(Arc<Mapping>);

impl AsRef<[u8]> for MappedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Columnar {
    /// Maps the `file`, which has this name, or else reads all of the stream: the schema can be at the end.
    pub fn open(
        container: Container,
        stream: &mut dyn Read,
        file: Option<(&File, &str)>,
    ) -> Result<Self> {
        let bytes = if let Some((file, name)) = file {
            let mapping = Mapping::new(file, name, 0..file.metadata()?.len())?;
            Bytes::from_owner(MappedBytes(mapping))
        } else {
            let mut bytes = Vec::new();
            stream.read_to_end(&mut bytes)?;
            bytes.into()
        };
        let (file_bytes, mut notes) = (bytes.len() as u64, Vec::new());
        let (schema, groups) = match container {
            Container::Parquet => parquet::open(bytes)?,
            Container::IpcFile => ipc::open_file(&bytes.into())?,
            Container::IpcStream => ipc::open_stream(&bytes.into(), &mut notes)?,
        };
        let sizes = groups.sizes().into_iter().map(usize::try_from);
        let sizes: Vec<_> = (sizes.collect::<std::result::Result<_, _>>())
            .map_err(|_| faults::corrupt("it has a negative number of rows"))?;
        let rows = (sizes.iter())
            .try_fold(0_usize, |rows, &size| rows.checked_add(size))
            .ok_or_else(|| faults::corrupt("its rows are too many to count"))?;
        let (schema, groups, index) = pandas::with_index(schema, groups, rows);
        let names = Words::from_iter(schema.fields().iter().map(|field| field.name()));
        if names.is_empty() {
            refuse!("the table has no columns");
        }
        Ok(Self {
            groups,
            sizes,
            rows,
            index,
            schema,
            names,
            file_bytes,
            notes,
        })
    }

    fn data_type(&self, field: usize) -> &DataType {
        self.schema.field(field).data_type()
    }

    fn kind(&self, field: usize) -> Kind {
        Kind::of(self.data_type(field))
    }

    fn is_list(&self, field: usize) -> bool {
        cells::item_type(self.data_type(field)).is_some()
    }

    /// Says what is wrong with a field.
    fn fault(&self, field: usize, fault: impl std::fmt::Display) -> Error {
        Error(format!("column {} {fault}", quoted(&self.names[field])))
    }

    /// The part that each field plays, by the rules for a header of text.
    fn select(&self, options: &Options, reading: Reading) -> Result<Selection> {
        let is_identifier = |&field: &usize| {
            reading == Reading::Floats
                && self.data_type(field).is_integer()
                && !self.index.contains(&field)
                && names_an_identifier(&self.names[field], &self.names)
        };
        let identifiers = Vec::from_iter((0..self.names.len()).filter(is_identifier));
        let choices = Choices {
            names: Some(&self.names),
            row_names: &self.index,
            why_row_names: "being pandas' index",
            identifiers: &identifiers,
            ..Choices::numbered(self.names.len())
        };
        let mut selection = choices.select(options, reading)?;
        if options.labels.is_none() {
            (selection.labels).take_if(|field| self.kind(*field) == Kind::Unsupported);
        }
        // Words that a formula names are no coordinates.
        if options.columns.is_empty() {
            let named = (options.mentioned.iter()).flat_map(|name| choices.named(name));
            selection.remove(&Vec::from_iter(
                named.filter(|&it| !self.kind(it).is_number()),
            ));
        }
        let others = selection.columns().filter(|&it| !self.kind(it).is_number());
        let others = Vec::from_iter(others.filter(|_| selection.leaves_out_words));
        // With nothing else to reduce, the first is refused.
        if !others.is_empty() && (selection.is_keyed || others.len() < selection.columns().count())
        {
            let shown = named_columns(&others, Some(&self.names));
            (selection.notes).push(format!("left out {shown} as not numbers"));
            selection.remove(&others);
        }
        Ok(selection)
    }

    /// Whether the coordinates that these options choose, and any appended numbers, are floats of at most 32 bits.
    pub fn is_single_precision(&self, options: &Options) -> bool {
        let is_single = |field| self.kind(field) == Kind::Single;
        // An outline numbers the items of the coordinates' lists past the fields.
        let appended = options.appended.iter().copied();
        let mut numbers = appended.filter(|&it| it < self.names.len() && self.kind(it).is_number());
        numbers.all(is_single)
            && (self.select(options, Reading::Floats)).is_ok_and(|it| it.columns().all(is_single))
    }
}
