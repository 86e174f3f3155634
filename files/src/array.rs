//! A matrix of any of NumPy's real types, and its conversion to the floats that jobs compute in.

use std::io;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::half::Half;
use super::{
    Cell, ColumnType, Contents, Destination, Error, Matrix, Options, Result, Shape, Source,
    TableWriter, Value, Words,
};

/// A table in the type that its `.npy` file gave it.
#[derive(Debug)]
#[expect(missing_docs, reason = "each variant is named after its type")]
pub enum Array {
    Bool(Matrix<Bool>),
    I8(Matrix<i8>),
    I16(Matrix<i16>),
    I32(Matrix<i32>),
    I64(Matrix<i64>),
    U8(Matrix<u8>),
    U16(Matrix<u16>),
    U32(Matrix<u32>),
    U64(Matrix<u64>),
    F16(Matrix<Half>),
    F32(Matrix<f32>),
    F64(Matrix<f64>),
}

/// A boolean of NumPy's. It is a byte, as a file can hold any.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(transparent)]
pub struct Bool(u8);

impl From<Bool> for i128 {
    fn from(value: Bool) -> Self {
        value.0.into()
    }
}

impl Value for Bool {
    const NPY_TYPE: &str = "b1";

    fn push_text(self, text: &mut Vec<u8>) {
        self.0.push_text(text);
    }

    fn to_f64(self) -> f64 {
        self.0.into()
    }
}

/// Evaluates `$body` on whichever matrix the array holds. `$wrap` is that matrix's variant.
macro_rules! with_matrix {
    ($array:expr, |$matrix:ident, $wrap:pat_param| $body:expr) => {
        with_matrix!($array, $matrix, $wrap, $body, Bool I8 I16 I32 I64 U8 U16 U32 U64 F16 F32 F64)
    };
    ($array:expr, $matrix:ident, $wrap:pat_param, $body:expr, $($variant:ident)*) => {
        match $array {
            $(Array::$variant($matrix) => {
                let $wrap = Array::$variant;
                $body
            })*
        }
    };
}
pub(super) use with_matrix;

impl Array {
    /// NumPy takes every byte but 0 as true.
    pub(super) fn of_booleans(matrix: Matrix<Bool>) -> Self {
        let bits = matrix.values().iter().fold(0, |bits, value| bits | value.0);
        if bits <= 1 {
            return Self::Bool(matrix);
        }
        let values = matrix.iter().map(|value| Bool(value.0.min(1)));
        Self::Bool(Matrix::from_rows(values.collect(), matrix.shape()))
    }

    /// The numbers of rows and of columns.
    pub fn shape(&self) -> (usize, usize) {
        with_matrix!(self, |matrix, _| matrix.shape())
    }

    pub(super) fn column_type(&self) -> ColumnType {
        fn of<T: Value>(_: &Matrix<T>) -> ColumnType {
            ColumnType::of::<T>()
        }
        with_matrix!(self, |matrix, _| of(matrix))
    }

    pub(super) fn select(self, runs: &[Range<usize>]) -> Self {
        with_matrix!(self, |matrix, wrap| wrap(matrix.select(runs)))
    }

    pub(super) fn copy_of(&self, columns: &[usize]) -> Self {
        with_matrix!(self, |matrix, wrap| wrap(
            matrix.copy_of(columns.iter().copied())
        ))
    }

    /// Writes these of its rows, in its own type.
    pub fn write_rows(&self, rows: &[usize], destination: &Destination) -> io::Result<()> {
        let width = self.shape().1;
        with_matrix!(self, |matrix, _| {
            let mut writer =
                TableWriter::create(destination, Shape::Table(rows.len() as u64, width), None)?;
            let mut cells = Vec::new();
            for &row in rows {
                cells.clear();
                cells.extend((0..width).map(|column| matrix.get(row, column)));
                writer.write_rows(1, &cells)?;
            }
            writer.finish()
        })
    }

    /// The same with any f64 rounded to f32.
    pub fn into_single_precision(self) -> Result<Self> {
        match self {
            Self::F64(matrix) => convert(&matrix, None).map(Self::F32),
            other => Ok(other),
        }
    }

    pub(super) fn transposed_if(self, transpose: bool) -> Self {
        with_matrix!(self, |matrix, wrap| wrap(matrix.transposed_if(transpose)))
    }

    pub(super) fn column_as_words(&self, column: usize) -> Words {
        let text = |row| with_matrix!(self, |matrix, _| matrix.get(row, column).to_text());
        (0..self.shape().0).map(text).collect()
    }

    /// The cells of one column.
    pub(super) fn column_as_cells(&self, column: usize) -> impl Iterator<Item = Cell<'static>> {
        (0..self.shape().0)
            .map(move |row| with_matrix!(self, |matrix, _| matrix.get(row, column).into()))
    }

    /// The same table in `T`, copied only if it is in another type. An integer must fit any `exact_bits`.
    pub(super) fn into_floats<T: FileFloat>(self, exact_bits: Option<u32>) -> Result<Matrix<T>> {
        T::unwrap_array(self)
            .or_else(|other| with_matrix!(other, |matrix, _| convert(&matrix, exact_bits)))
    }
}

fn convert<S: Pod + Into<Cell<'static>>, T: FileFloat>(
    matrix: &Matrix<S>,
    exact_bits: Option<u32>,
) -> Result<Matrix<T>> {
    let (rows, width) = matrix.shape();
    let mut values = Vec::with_capacity(rows * width);
    // A table without columns can claim more rows than could ever be stepped through.
    for row in 0..if width == 0 { 0 } else { rows } {
        for column in 0..width {
            let rounded = to_float(matrix.get(row, column).into(), exact_bits);
            values.push(rounded.map_err(|fault| at_cell(&fault, (row, column)))?);
        }
    }
    Ok(Matrix::from_rows(values, (rows, width)))
}

#[cold]
fn at_cell(fault: &str, (row, column): (usize, usize)) -> Error {
    Error(format!("row {row}, column {column}: {fault}"))
}

/// The nearest `T`, or why there is none. An integer must fit any `exact_bits`.
#[inline]
pub(super) fn to_float<T: FileFloat>(
    number: Cell,
    exact_bits: Option<u32>,
) -> std::result::Result<T, String> {
    let Some(rounded) = T::nearest(number.to_f64()) else {
        return Err(too_large(number, T::TOO_LARGE));
    };
    if let (Cell::Integer(integer), Some(bits)) = (number, exact_bits)
        && integer.unsigned_abs() >> bits > 0
    {
        check_wide_integer(integer, bits)?;
    }
    Ok(rounded)
}

#[cold]
fn too_large(value: Cell, fault: &str) -> String {
    format!("{} {fault}", value.shown())
}

/// For an integer whose magnitude takes more than `bits`.
fn check_wide_integer(integer: i128, bits: u32) -> std::result::Result<(), String> {
    let magnitude = integer.unsigned_abs();
    if (magnitude >> magnitude.trailing_zeros()) >> bits > 0 {
        check_integer(&magnitude.to_string(), integer as f64, bits)?;
    }
    Ok(())
}

/// Fails if floats of so many `bits` would round the integer that has these `digits` and is nearest to `value`.
pub(super) fn check_integer(
    digits: &str,
    value: f64,
    bits: u32,
) -> std::result::Result<(), String> {
    let (name, rounded) = match bits {
        f32::MANTISSA_DIGITS => ("f32", f64::from(value as f32)),
        _ => ("f64", value),
    };
    if format!("{:.0}", rounded.abs()) == digits {
        return Ok(());
    }
    let sign = if value < 0.0 { "-" } else { "" };
    Err(format!(
        "{name} would round the integer {sign}{digits} to {rounded:.0}; pass --precision {name} to allow that"
    ))
}

/// A float type that a file can be read as.
pub trait FileFloat: Pod + Send + Value + fast_float2::FastFloat {
    /// What is said of a value beyond this type's range.
    const TOO_LARGE: &str;

    /// The number of significant bits.
    const MANTISSA_DIGITS: u32;

    /// The nearest value, which may be an infinity.
    fn rounded(value: f64) -> Self;

    /// The nearest value, unless that would turn a finite number into an infinity.
    fn nearest(value: f64) -> Option<Self> {
        Some(Self::rounded(value))
            .filter(|rounded| rounded.to_f64().is_finite() || !value.is_finite())
    }

    /// The array's matrix if it has this type, or else the array back.
    fn unwrap_array(array: Array) -> std::result::Result<Matrix<Self>, Array>;

    /// As [`Source::read_floats`]. It is not generic, so the reader is compiled once, in this crate.
    fn read(source: Source, options: &Options) -> Result<Contents<Matrix<Self>>>;
}

impl FileFloat for f32 {
    const TOO_LARGE: &str = "is too large for f32; pass --precision f64";
    const MANTISSA_DIGITS: u32 = f32::MANTISSA_DIGITS;

    fn rounded(value: f64) -> Self {
        value as f32
    }

    fn unwrap_array(array: Array) -> std::result::Result<Matrix<Self>, Array> {
        match array {
            Array::F32(matrix) => Ok(matrix),
            other => Err(other),
        }
    }

    #[inline(never)]
    fn read(source: Source, options: &Options) -> Result<Contents<Matrix<Self>>> {
        source.read_as(options)
    }
}

impl FileFloat for f64 {
    const TOO_LARGE: &str = "is too large for f64";
    const MANTISSA_DIGITS: u32 = f64::MANTISSA_DIGITS;

    fn rounded(value: f64) -> Self {
        value
    }

    fn unwrap_array(array: Array) -> std::result::Result<Matrix<Self>, Array> {
        match array {
            Array::F64(matrix) => Ok(matrix),
            other => Err(other),
        }
    }

    #[inline(never)]
    fn read(source: Source, options: &Options) -> Result<Contents<Matrix<Self>>> {
        source.read_as(options)
    }
}
