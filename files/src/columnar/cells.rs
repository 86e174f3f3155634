//! Arrow's types: what each is to a job, its cells as they are stored, and their spelling.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrowPrimitiveType};
use arrow_schema::{DataType, TimeUnit};

use super::calendar;
use crate::{Cell, Guard, Value, ValueType};

/// What the cells of a field are, or the items of its lists.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    /// Booleans, and integers that fit an i64.
    Signed,
    Unsigned,
    Single,
    /// Also a column of the null type.
    Double,
    /// Integers over this power of ten.
    Decimal(i8),
    /// Dates, times and durations, which are stored as counts.
    Time,
    Words,
    Unsupported,
}

impl Kind {
    pub fn of(data_type: &DataType) -> Self {
        match item_type(data_type).map(Self::of_one) {
            Some(kind) if kind.is_number() => kind,
            _ => Self::of_one(data_type),
        }
    }

    fn of_one(data_type: &DataType) -> Self {
        use DataType::*;

        match *data_type {
            Boolean | Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 => Self::Signed,
            UInt64 => Self::Unsigned,
            Float16 | Float32 => Self::Single,
            Float64 | Null => Self::Double,
            Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) => {
                Self::Decimal(scale)
            }
            Date32 | Date64 | Timestamp(..) | Time32(_) | Time64(_) | Duration(_) => Self::Time,
            Utf8 | LargeUtf8 | Utf8View => Self::Words,
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Self::Words,
            Dictionary(_, ref values) => Self::of_one(values),
            _ => Self::Unsupported,
        }
    }

    pub fn is_number(self) -> bool {
        !matches!(self, Self::Time | Self::Words | Self::Unsupported)
    }

    /// The number that a stored cell stands for.
    #[inline]
    pub fn number(self, stored: Cell<'_>) -> Cell<'_> {
        match (self, stored) {
            (Self::Decimal(scale), Cell::Integer(digits)) if scale != 0 => {
                Cell::Double(nearest(digits, scale))
            }
            _ => stored,
        }
    }
}

/// A decimal, rounded once.
fn nearest(digits: i128, scale: i8) -> f64 {
    if digits.unsigned_abs() >> f64::MANTISSA_DIGITS == 0 && (0..=22).contains(&scale) {
        return digits as f64 / 10_u128.pow(scale as u32) as f64;
    }
    let text = format!("{digits}e{}", -i32::from(scale));
    text.parse().expect("it is a number")
}

/// `None` unless it is a list.
pub(super) fn item_type(data_type: &DataType) -> Option<&DataType> {
    match data_type {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            Some(item.data_type())
        }
        _ => None,
    }
}

/// The type of a column in a Parquet file.
#[derive(Clone, Debug, PartialEq)]
pub struct ColumnType {
    pub(super) data_type: DataType,
    /// The name of the lists that it has an item of, and that item's place.
    pub(super) list: Option<(Arc<str>, usize)>,
}

impl ColumnType {
    /// That of strings.
    pub const WORDS: Self = Self::new(DataType::Utf8);

    const fn new(data_type: DataType) -> Self {
        Self {
            data_type,
            list: None,
        }
    }

    /// That of `T`.
    pub fn of<T: Value>() -> Self {
        ValueType::of::<T>().into()
    }

    /// The first of i64, u64, a decimal of 38 digits, f32, f64 and strings that is of these cells' sort. A cell
    /// comes back if it is an integer among floats, which would round it.
    pub fn fitting<'a>(cells: impl Iterator<Item = Cell<'a>>) -> Result<Self, Cell<'a>> {
        let (mut integers, mut rounded) = (None, None);
        let (mut has_singles, mut has_doubles) = (false, false);
        for cell in cells {
            match cell {
                Cell::Word(_) => return Ok(Self::WORDS),
                Cell::Integer(value) => {
                    let (least, most) = integers.unwrap_or((value, value));
                    integers = Some((value.min(least), value.max(most)));
                    rounded = rounded.or((value as f64 as i128 != value).then_some(cell));
                }
                Cell::Single(_) => has_singles = true,
                Cell::Double(_) => has_doubles = true,
                Cell::Missing => {}
            }
        }
        Ok(Self::new(match integers {
            None if has_singles && !has_doubles => DataType::Float32,
            Some((least, most)) if !has_singles && !has_doubles => {
                if least >= i64::MIN.into() && most <= i64::MAX.into() {
                    DataType::Int64
                } else if least >= 0 && most <= u64::MAX.into() {
                    DataType::UInt64
                } else {
                    DataType::Decimal128(38, 0)
                }
            }
            _ => rounded.map_or(Ok(DataType::Float64), Err)?,
        }))
    }

    /// That of what [`stored`] gives for a field, or for the items of its lists.
    pub(super) fn of_field(data_type: &DataType) -> Self {
        use DataType::*;

        Self::new(match item_type(data_type).unwrap_or(data_type) {
            Dictionary(_, values) => return Self::of_field(values),
            Float16 => Float32,
            Null => Float64,
            &(Decimal32(digits, scale) | Decimal64(digits, scale)) => Decimal128(digits, scale),
            LargeUtf8 | Utf8View => Utf8,
            LargeBinary | BinaryView => Binary,
            // Parquet has none of these three.
            Date64 => Date32,
            Time32(_) => Time32(TimeUnit::Millisecond),
            Timestamp(TimeUnit::Second, zone) => Timestamp(TimeUnit::Millisecond, zone.clone()),
            other => other.clone(),
        })
    }

    /// What a stored cell is to a job. A date is its `spelling`.
    pub(crate) fn meaning<'a>(&self, stored: Cell<'a>, spelling: Option<&'a [u8]>) -> Cell<'a> {
        match (Kind::of_one(&self.data_type), stored, spelling) {
            (Kind::Time | Kind::Words, _, Some(word)) => Cell::Word(word),
            (Kind::Single, Cell::Double(value), _) => Cell::Single(value as f32),
            (kind, ..) => kind.number(stored),
        }
    }

    /// Whether a stored cell is written otherwise than as itself.
    pub(super) fn has_spellings(&self) -> bool {
        matches!(Kind::of_one(&self.data_type), Kind::Time | Kind::Decimal(_))
            || matches!(self.data_type, DataType::FixedSizeBinary(_))
    }

    /// Appends a stored cell's text, which a null lacks.
    pub(super) fn spell(&self, stored: Cell, text: &mut Vec<u8>) {
        match (&self.data_type, stored) {
            (_, Cell::Missing) => {}
            (DataType::FixedSizeBinary(_), Cell::Word(bytes)) => {
                for (place, byte) in bytes.iter().enumerate() {
                    // Sixteen bytes are how a UUID is kept.
                    let starts_a_part = bytes.len() == 16 && matches!(place, 4 | 6 | 8 | 10);
                    text.extend(starts_a_part.then_some(b'-'));
                    text.extend([byte >> 4, byte & 15].map(|it| b"0123456789abcdef"[it as usize]));
                }
            }
            (_, Cell::Word(word)) => text.extend_from_slice(word),
            (DataType::Date32, Cell::Integer(days)) => calendar::push_date(days as i64, text),
            (&DataType::Time32(unit) | &DataType::Time64(unit), Cell::Integer(ticks)) => {
                calendar::push_time(ticks as i64, unit, text);
            }
            (DataType::Timestamp(unit, zone), Cell::Integer(ticks)) => {
                calendar::push_timestamp(ticks as i64, *unit, text);
                text.extend(zone.iter().flat_map(|_| b"+00:00"));
            }
            (&DataType::Duration(unit), Cell::Integer(ticks)) => {
                push_decimal(ticks, calendar::decimals(unit) as i8, text);
                text.push(b's');
            }
            (&DataType::Decimal128(_, scale), Cell::Integer(digits)) => {
                push_decimal(digits, scale, text);
            }
            _ => _ = self.meaning(stored, None).push_text(text, Guard::Off),
        }
    }
}

fn push_decimal(digits: i128, scale: i8, text: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let magnitude = buffer.format(digits.unsigned_abs()).as_bytes();
    let places = usize::from(scale.unsigned_abs());
    text.extend((digits < 0).then_some(b'-'));
    if scale > 0 {
        text.resize(
            text.len() + (places + 1).saturating_sub(magnitude.len()),
            b'0',
        );
        text.extend_from_slice(magnitude);
        text.insert(text.len() - places, b'.');
    } else {
        text.extend_from_slice(magnitude);
        text.resize(text.len() + if digits == 0 { 0 } else { places }, b'0');
    }
}

impl From<ValueType> for ColumnType {
    fn from(value_type: ValueType) -> Self {
        Self::new(match value_type.npy_name {
            "b1" => DataType::Boolean,
            "i1" => DataType::Int8,
            "i2" => DataType::Int16,
            "i4" => DataType::Int32,
            "i8" => DataType::Int64,
            "u1" => DataType::UInt8,
            "u2" => DataType::UInt16,
            "u4" => DataType::UInt32,
            "u8" => DataType::UInt64,
            "f2" | "f4" => DataType::Float32,
            _ => DataType::Float64,
        })
    }
}

/// Gives the cell in a place of an array.
pub(super) type Cells<'a> = Box<dyn Fn(usize) -> Cell<'a> + 'a>;

/// The cells of an array whose [`Kind`] is supported, as they are stored: a date or a decimal is an integer.
pub(super) fn stored(array: &dyn Array) -> Cells<'_> {
    use DataType::*;
    use TimeUnit::*;

    fn unless_null<'a>(array: &'a dyn Array, cell: impl Fn(usize) -> Cell<'a> + 'a) -> Cells<'a> {
        match array.nulls().filter(|nulls| nulls.null_count() > 0) {
            None => Box::new(cell),
            Some(nulls) => Box::new(move |place| match nulls.is_valid(place) {
                true => cell(place),
                false => Cell::Missing,
            }),
        }
    }
    fn mapped<'a, T: ArrowPrimitiveType>(
        array: &'a dyn Array,
        cell: impl Fn(T::Native) -> Cell<'a> + 'a,
    ) -> Cells<'a> {
        let values: &[T::Native] = array.as_primitive::<T>().values();
        unless_null(array, move |place| cell(values[place]))
    }
    macro_rules! plain {
        ($type:ty) => {
            mapped::<$type>(array, Cell::from)
        };
    }
    macro_rules! words {
        ($words:expr) => {{
            let words = $words;
            unless_null(array, move |place| Cell::Word(words.value(place).as_ref()))
        }};
    }

    match array.data_type() {
        Null => Box::new(|_| Cell::Missing),
        Boolean => {
            let flags = array.as_boolean().values();
            unless_null(array, move |place| u8::from(flags.value(place)).into())
        }
        Int8 => plain!(Int8Type),
        Int16 => plain!(Int16Type),
        Int32 => plain!(Int32Type),
        Int64 => plain!(Int64Type),
        UInt8 => plain!(UInt8Type),
        UInt16 => plain!(UInt16Type),
        UInt32 => plain!(UInt32Type),
        UInt64 => plain!(UInt64Type),
        Float16 => mapped::<Float16Type>(array, |value| value.to_f32().into()),
        Float32 => plain!(Float32Type),
        Float64 => plain!(Float64Type),
        Decimal32(..) => plain!(Decimal32Type),
        Decimal64(..) => plain!(Decimal64Type),
        Decimal128(..) => plain!(Decimal128Type),
        Date32 => plain!(Date32Type),
        Date64 => mapped::<Date64Type>(array, |ticks| ticks.div_euclid(86_400_000).into()),
        Time32(Second) => mapped::<Time32SecondType>(array, |it| (i64::from(it) * 1000).into()),
        Time32(_) => plain!(Time32MillisecondType),
        Time64(Microsecond) => plain!(Time64MicrosecondType),
        Time64(_) => plain!(Time64NanosecondType),
        Timestamp(Second, _) => {
            mapped::<TimestampSecondType>(array, |it| (i128::from(it) * 1000).into())
        }
        Timestamp(Millisecond, _) => plain!(TimestampMillisecondType),
        Timestamp(Microsecond, _) => plain!(TimestampMicrosecondType),
        Timestamp(Nanosecond, _) => plain!(TimestampNanosecondType),
        Duration(Second) => plain!(DurationSecondType),
        Duration(Millisecond) => plain!(DurationMillisecondType),
        Duration(Microsecond) => plain!(DurationMicrosecondType),
        Duration(Nanosecond) => plain!(DurationNanosecondType),
        Utf8 => words!(array.as_string::<i32>()),
        LargeUtf8 => words!(array.as_string::<i64>()),
        Utf8View => words!(array.as_string_view()),
        Binary => words!(array.as_binary::<i32>()),
        LargeBinary => words!(array.as_binary::<i64>()),
        BinaryView => words!(array.as_binary_view()),
        FixedSizeBinary(_) => words!(array.as_fixed_size_binary()),
        Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let (keys, values) = (stored(dictionary.keys()), stored(dictionary.values()));
            Box::new(move |place| match keys(place) {
                Cell::Integer(key) => values(key as usize),
                _ => Cell::Missing,
            })
        }
        other => unreachable!("{other} has been refused"),
    }
}

/// Gives the places of a row's items, or `None` for a list that is null.
pub(super) type Rows<'a> = Box<dyn Fn(usize) -> Option<Range<usize>> + 'a>;

/// An array's items, and where each row has its own. One that is not of lists has an item in each row.
pub(super) fn items(array: &dyn Array) -> (Cells<'_>, Rows<'_>) {
    let nulls = array.nulls();
    let is_there = move |row| nulls.is_none_or(|nulls| nulls.is_valid(row));
    macro_rules! by_offsets {
        ($offset:ty) => {{
            let lists = array.as_list::<$offset>();
            let ends = lists.value_offsets();
            let row = move |row| is_there(row).then(|| ends[row] as usize..ends[row + 1] as usize);
            (stored(lists.values()), Box::new(row))
        }};
    }
    match array.data_type() {
        DataType::List(_) => by_offsets!(i32),
        DataType::LargeList(_) => by_offsets!(i64),
        &DataType::FixedSizeList(_, width) => {
            let width = width as usize;
            let row = move |row| is_there(row).then(|| row * width..(row + 1) * width);
            (stored(array.as_fixed_size_list().values()), Box::new(row))
        }
        _ => (stored(array), Box::new(|row| Some(row..row + 1))),
    }
}
