//! A column of any type as numbers that a job can take.

use std::hash::Hash;
use std::ops::Range;

use ahash::RandomState;
use arrow_array::cast::AsArray;
use arrow_array::types::{
    ArrowDictionaryKeyType, Decimal32Type, Decimal64Type, Decimal128Type, Float16Type,
};
use arrow_array::{Array, ArrayRef, DictionaryArray, downcast_dictionary_array, new_empty_array};
use arrow_buffer::{ArrowNativeType, NullBuffer, NullBufferBuilder, ScalarBuffer, ToByteSlice};
use arrow_schema::DataType::{self, *};
use pyo3::exceptions::PyTypeError;
use tuplewise::Device;
use tuplewise::internal::map_below;

use super::Column;
use super::codes::{Hashed, MOST_PACKED, Numbering, codes, packed};
use crate::errors::{Failure, Result};

/// The rows that a thread takes at once.
const PIECE: usize = 1 << 16;

/// What a column's numbers must keep of its cells.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    Nothing,
    Equality,
    Order,
    Values,
}

/// The number of a null means nothing.
pub enum Cells {
    I64(ScalarBuffer<i64>),
    U64(ScalarBuffer<u64>),
    F64(ScalarBuffer<f64>),
    Codes(ScalarBuffer<u32>),
}

/// Evaluates `$body` with the numbers, and with the variant that holds such as `$same`.
macro_rules! with_cells {
    ($cells:expr, |$numbers:ident, $same:ident| $body:expr) => {
        $crate::arrow::cells::with_cells!($cells, $numbers, $same, $body, I64 U64 F64 Codes)
    };
    ($cells:expr, $numbers:ident, $same:ident, $body:expr, $($variant:ident)*) => {
        match $cells {
            $(Cells::$variant($numbers) => {
                let $same = Cells::$variant;
                $body
            })*
        }
    };
}

pub(crate) use with_cells;

impl Column<'_> {
    /// Whether its cells can be added up. An extension's numbers stand for something else, such as a month.
    pub fn has_values(&self) -> bool {
        let data_type = self.value_type();
        (data_type.is_numeric() || matches!(data_type, Boolean | Null))
            && self.has_order()
            && self.field.extension_type_name().is_none()
    }

    /// Whether its cells can be compared. If not, they can only be counted.
    pub fn has_order(&self) -> bool {
        match self.value_type() {
            Decimal256(..) | Interval(_) => false,
            Boolean | Null => true,
            other => other.is_primitive() || words(&new_empty_array(other), 0..0).is_some(),
        }
    }

    pub fn has_floats(&self) -> bool {
        self.value_type().is_floating()
    }

    /// Whether the numbers that keep its values could lose their order.
    pub fn values_lose_order(&self) -> bool {
        self.is_ranked()
            || matches!(
                self.value_type(),
                Decimal32(..) | Decimal64(..) | Decimal128(..)
            )
    }

    /// Whether its order is that of the entries of its dictionary.
    pub fn is_ranked(&self) -> bool {
        self.field.dict_is_ordered() == Some(true)
    }

    fn value_type(&self) -> &DataType {
        match self.field.data_type() {
            Dictionary(_, values) => values,
            data_type => data_type,
        }
    }

    fn rows(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.len()).sum()
    }

    /// `None` if there is no null.
    pub fn nulls(&self) -> Option<NullBuffer> {
        let mut all = NullBufferBuilder::new(self.rows());
        for chunk in &self.chunks {
            match chunk.logical_nulls() {
                Some(nulls) => all.append_buffer(&nulls),
                None => all.append_n_non_nulls(chunk.len()),
            }
        }
        all.finish().filter(|nulls| nulls.null_count() > 0)
    }

    pub fn cells(&self, device: &Device, keep: Keep) -> Result<Cells> {
        Ok(match self.chunks[0].data_type() {
            data_type if keep == Keep::Nothing || data_type == &Null => {
                Cells::Codes(vec![0; self.rows()].into())
            }
            Boolean => Cells::Codes(self.converted(device, |chunk, rows| {
                let truths = chunk.as_boolean().values();
                rows.map(|row| truths.value(row).into()).collect()
            })),
            Int8 => Cells::I64(self.widened::<i8, _>(device)),
            Int16 => Cells::I64(self.widened::<i16, _>(device)),
            Int32 | Date32 | Time32(_) => Cells::I64(self.widened::<i32, _>(device)),
            Int64 | Date64 | Time64(_) | Timestamp(..) | Duration(_) => {
                Cells::I64(self.own(device))
            }
            UInt8 => Cells::I64(self.widened::<u8, _>(device)),
            UInt16 => Cells::I64(self.widened::<u16, _>(device)),
            UInt32 => Cells::I64(self.widened::<u32, _>(device)),
            UInt64 => Cells::U64(self.own(device)),
            Float16 => Cells::F64(self.converted(device, |chunk, rows| {
                let halves = &chunk.as_primitive::<Float16Type>().values()[rows];
                halves.iter().map(|half| half.to_f64()).collect()
            })),
            Float32 => Cells::F64(self.widened::<f32, _>(device)),
            Float64 => Cells::F64(self.own(device)),
            Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale)
                if keep == Keep::Values =>
            {
                let unit = 10_f64.powi((*scale).into());
                Cells::F64(self.converted(device, |chunk, rows| {
                    let digits = digits(chunk, rows).into_iter();
                    digits.map(|digits| digits as f64 / unit).collect()
                }))
            }
            Decimal32(..) | Decimal64(..) | Decimal128(..) => self.coded(device, keep, digits)?,
            Dictionary(..) => self.looked_up(device, keep)?,
            _ if words(self.chunks[0], 0..0).is_some() => self.coded_words(device, keep)?,
            data_type => {
                return Err(PyTypeError::new_err(format!(
                    "column {:?} holds {data_type}, and a job takes only numbers, words, booleans, dates \
                     and times; leave it out",
                    self.field.name()
                ))
                .into());
            }
        })
    }

    /// Each is a chunk's number, and some of its rows.
    fn pieces(&self) -> Vec<(usize, Range<usize>)> {
        let of_chunk = |(number, chunk): (usize, &&ArrayRef)| {
            let rows = chunk.len();
            let starts = (0..rows).step_by(PIECE);
            starts.map(move |start| (number, start..rows.min(start + PIECE)))
        };
        self.chunks.iter().enumerate().flat_map(of_chunk).collect()
    }

    fn by_pieces<T: ArrowNativeType>(
        &self,
        device: &Device,
        convert: impl Fn(usize, Range<usize>) -> Vec<T> + Sync,
    ) -> ScalarBuffer<T> {
        let pieces = self.pieces();
        let convert = |piece: usize| convert(pieces[piece].0, pieces[piece].1.clone());
        map_below(device, pieces.len(), &convert).concat().into()
    }

    fn converted<T: ArrowNativeType>(
        &self,
        device: &Device,
        convert: impl Fn(&ArrayRef, Range<usize>) -> Vec<T> + Sync,
    ) -> ScalarBuffer<T> {
        self.by_pieces(device, |chunk, rows| convert(self.chunks[chunk], rows))
    }

    fn widened<N: ArrowNativeType, T: ArrowNativeType + From<N>>(
        &self,
        device: &Device,
    ) -> ScalarBuffer<T> {
        self.converted(device, |chunk, rows| {
            stored::<N>(chunk)[rows]
                .iter()
                .map(|&value| value.into())
                .collect()
        })
    }

    /// One chunk is read where it lies.
    fn own<T: ArrowNativeType>(&self, device: &Device) -> ScalarBuffer<T> {
        match self.chunks[..] {
            [only] => stored(only),
            _ => self.widened::<T, T>(device),
        }
    }

    fn coded<'a, W: Hash + Ord + Copy + Send + Sync>(
        &'a self,
        device: &Device,
        keep: Keep,
        read: impl Fn(&'a ArrayRef, Range<usize>) -> Vec<W> + Sync,
    ) -> Result<Cells> {
        let (name, pieces) = (self.field.name(), self.pieces());
        if u32::try_from(self.rows()).is_err() {
            let message =
                format!("column {name:?} has 2^32 rows or more, which are too many to compare");
            return Err(Failure::invalid(message));
        }
        let piece = |piece: usize| read(self.chunks[pieces[piece].0], pieces[piece].1.clone());
        let codes = codes(device, pieces.len(), &piece, keep == Keep::Order);
        Ok(Cells::Codes(codes.into()))
    }

    /// Short words go as integers, which are compared without a trip to the column's bytes.
    fn coded_words(&self, device: &Device, keep: Keep) -> Result<Cells> {
        let read = |chunk, rows| words(chunk, rows).unwrap_or_default();
        let are_long = self.by_pieces(device, |chunk, rows| {
            let words = read(self.chunks[chunk], rows);
            vec![u8::from(words.iter().any(|word| word.len() > MOST_PACKED))]
        });
        match are_long.contains(&1) {
            true => {
                let hasher = RandomState::new();
                let hashed = |word| Hashed(word, hasher.hash_one(word));
                self.coded(device, keep, |chunk, rows| {
                    read(chunk, rows).into_iter().map(hashed).collect()
                })
            }
            false => self.coded(device, keep, |chunk, rows| {
                read(chunk, rows).into_iter().map(packed).collect()
            }),
        }
    }

    /// The numbers of its dictionaries' values, for each key.
    fn looked_up(&self, device: &Device, keep: Keep) -> Result<Cells> {
        // Chunks mostly share one. For each chunk: where its own lies among them all.
        let (mut chunks, mut spans) = (Vec::<&ArrayRef>::new(), Vec::<Range<usize>>::new());
        for chunk in &self.chunks {
            let (values, last) = (
                chunk.as_any_dictionary().values(),
                spans.last().cloned().unwrap_or_default(),
            );
            if chunks
                .last()
                .is_some_and(|it| it.to_data().ptr_eq(&values.to_data()))
            {
                spans.push(last);
            } else {
                chunks.push(values);
                spans.push(last.end..last.end + values.len());
            }
        }
        let field = self.field;
        let mut values = Column { field, chunks }.cells(device, keep)?;
        if keep == Keep::Order && self.is_ranked() {
            let ranks = with_cells!(&values, |values, _same| ranks(values, &spans));
            values = Cells::Codes(ranks.ok_or_else(|| {
                let name = field.name();
                Failure::invalid(format!(
                    "the chunks of column {name:?} give its categories no one order"
                ))
            })?);
        }
        Ok(with_cells!(values, |values, same| same(self.by_pieces(
            device,
            |number, rows| {
                let (chunk, values) = (self.chunks[number], &values[spans[number].clone()]);
                downcast_dictionary_array!(
                    chunk => look_up(chunk, rows, values),
                    _ => unreachable!("all the chunks have one type")
                )
            }
        ))))
    }
}

/// For each entry of the dictionaries at these `spans`, its place in the longest. `None` unless that has the
/// entries of all the others, in their order.
fn ranks<T: ArrowNativeType>(entries: &[T], spans: &[Range<usize>]) -> Option<ScalarBuffer<u32>> {
    let longest = spans.iter().max_by_key(|span| span.len())?;
    let mut numbering = Numbering::new();
    for entry in &entries[longest.clone()] {
        numbering.number(entry.to_byte_slice());
    }
    let known = numbering.words.len();
    let ranks = entries
        .iter()
        .map(|it| numbering.number(it.to_byte_slice()));
    let ranks = ScalarBuffer::from_iter(ranks);
    let mut distinct = spans.chunk_by(PartialEq::eq).map(|same| same[0].clone());
    (numbering.words.len() == known && distinct.all(|span| ranks[span].is_sorted()))
        .then_some(ranks)
}

/// The key of a null can be anything.
fn look_up<K: ArrowDictionaryKeyType, T: ArrowNativeType>(
    chunk: &DictionaryArray<K>,
    rows: Range<usize>,
    values: &[T],
) -> Vec<T> {
    let keys = chunk.keys().values()[rows].iter();
    keys.map(|key| values.get(key.as_usize()).copied().unwrap_or_default())
        .collect()
}

/// For an array of a primitive type that is stored as `T`.
fn stored<T: ArrowNativeType>(chunk: &ArrayRef) -> ScalarBuffer<T> {
    let data = chunk.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

/// Of decimals, without their point.
fn digits(chunk: &ArrayRef, rows: Range<usize>) -> Vec<i128> {
    fn widened<N: Copy + Into<i128>>(digits: &[N]) -> Vec<i128> {
        digits.iter().map(|&digits| digits.into()).collect()
    }
    match chunk.data_type() {
        Decimal32(..) => widened(&chunk.as_primitive::<Decimal32Type>().values()[rows]),
        Decimal64(..) => widened(&chunk.as_primitive::<Decimal64Type>().values()[rows]),
        _ => widened(&chunk.as_primitive::<Decimal128Type>().values()[rows]),
    }
}

/// `None` unless it holds text or bytes. A null is empty, as its own bytes may lead nowhere.
pub fn words(chunk: &ArrayRef, rows: Range<usize>) -> Option<Vec<&[u8]>> {
    macro_rules! read {
        ($array:expr) => {{
            let array = $array;
            let word = |row| match array.is_valid(row) {
                true => AsRef::<[u8]>::as_ref(array.value(row)),
                false => &[],
            };
            Some(rows.map(word).collect())
        }};
    }
    match chunk.data_type() {
        Utf8 => read!(chunk.as_string::<i32>()),
        LargeUtf8 => read!(chunk.as_string::<i64>()),
        Utf8View => read!(chunk.as_string_view()),
        Binary => read!(chunk.as_binary::<i32>()),
        LargeBinary => read!(chunk.as_binary::<i64>()),
        BinaryView => read!(chunk.as_binary_view()),
        FixedSizeBinary(_) => read!(chunk.as_fixed_size_binary()),
        _ => None,
    }
}
