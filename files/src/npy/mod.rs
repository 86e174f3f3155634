//! NumPy's `.npy` format.

mod dictionary;

use std::fs::File;
use std::io::{ErrorKind, Read};

use bytemuck::Pod;

use super::mapping::Mapping;
use super::matrix::Storage;
use super::{Array, Error, MAX_COLUMNS, Matrix, Result, Shape, quoted, refuse};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";

/// NumPy's own limit. The header of a plain array takes about 120 bytes.
const MAX_HEADER_BYTES: u32 = 10_000;

/// What a file says about the array in it.
pub(super) struct Header {
    /// NumPy's name for the type without its byte order, such as `f4`.
    element: String,
    swapped: bool,
    column_major: bool,
    /// That of a 3-D array has the rows of all its layers.
    shape: (usize, usize),
    /// The first two sides of a 3-D array.
    pub layers: Option<(usize, usize)>,
    /// The number of bytes before the values.
    length: u64,
}

impl Header {
    /// Reads the header of a file, from its first byte.
    pub(super) fn read(stream: &mut dyn Read) -> Result<Self> {
        let mut read = |bytes: &mut [u8]| {
            stream
                .read_exact(bytes)
                .map_err(|error| match error.kind() {
                    ErrorKind::UnexpectedEof => {
                        Error("the file is truncated inside its .npy header".into())
                    }
                    _ => error.into(),
                })
        };
        let mut start = [0; MAGIC.len() + 2];
        read(&mut start)?;
        let length_bytes = match start[MAGIC.len()] {
            1 => 2,
            2 | 3 => 4,
            version => refuse!("version {version} of the .npy format is not supported"),
        };
        let mut length = [0; 4];
        read(&mut length[..length_bytes])?;
        let length = u32::from_le_bytes(length);
        if length > MAX_HEADER_BYTES {
            refuse!("the .npy header claims {length} bytes, and the limit is {MAX_HEADER_BYTES}");
        }
        let mut text = vec![0; length as usize];
        read(&mut text)?;
        Self::parse(&text, (start.len() + length_bytes + text.len()) as u64)
    }

    fn parse(text: &[u8], length: u64) -> Result<Self> {
        if text.contains(&b'[') {
            refuse!(
                "this is a record array (structured, with named fields); save its numeric fields \
                 as a plain array, for example with numpy.column_stack"
            );
        }
        let Some((descriptor, column_major, lengths)) = dictionary::parse(text) else {
            refuse!("the .npy header is damaged: {}", quoted(text));
        };
        let (shape, layers) = match lengths[..] {
            [] => ((1, 1), None),
            [rows] => ((rows, 1), None),
            [rows, width] => ((rows, width), None),
            // No file is long enough for a product that overflows.
            [layers, rows, width] => ((layers.saturating_mul(rows), width), Some((layers, rows))),
            _ => refuse!(
                "the array has {} dimensions, and a table has 1 or 2; reshape it",
                lengths.len()
            ),
        };
        // Any other shape is bounded by the file's length.
        let sides = lengths.iter().copied().chain([shape.0]);
        if let Some(length) = sides.max().filter(|_| lengths.contains(&0))
            && length > MAX_COLUMNS
        {
            refuse!(
                "the array has no values, and a side of {length}; the limit for such a side is \
                 {MAX_COLUMNS}"
            );
        }
        let foreign = if cfg!(target_endian = "little") {
            '>'
        } else {
            '<'
        };
        Ok(Self {
            element: descriptor
                .strip_prefix(['<', '>', '|', '='])
                .unwrap_or(&descriptor)
                .to_owned(),
            swapped: descriptor.starts_with(foreign),
            column_major,
            shape,
            layers,
            length,
        })
    }

    pub(super) fn width(&self) -> usize {
        self.shape.1
    }

    /// Whether the values are floats that f32 holds exactly.
    pub(super) fn is_single_precision(&self) -> bool {
        matches!(&*self.element, "f2" | "f4")
    }

    /// Reads the values that follow the header in `stream`, or maps them if `file` is given.
    pub(super) fn read_array(
        &self,
        stream: &mut dyn Read,
        file: Option<(&File, &str)>,
    ) -> Result<Array> {
        Ok(match &*self.element {
            "i1" => Array::I8(self.read_matrix(stream, file)?),
            "i2" => Array::I16(self.read_matrix(stream, file)?),
            "i4" => Array::I32(self.read_matrix(stream, file)?),
            "i8" => Array::I64(self.read_matrix(stream, file)?),
            "b1" => Array::of_booleans(self.read_matrix(stream, file)?),
            "u1" => Array::U8(self.read_matrix(stream, file)?),
            "u2" => Array::U16(self.read_matrix(stream, file)?),
            "u4" => Array::U32(self.read_matrix(stream, file)?),
            "u8" => Array::U64(self.read_matrix(stream, file)?),
            "f2" => Array::F16(self.read_matrix(stream, file)?),
            "f4" => Array::F32(self.read_matrix(stream, file)?),
            "f8" => Array::F64(self.read_matrix(stream, file)?),
            other => refuse!("the array holds {}", unsupported(other)),
        })
    }

    fn read_matrix<T: Pod>(
        &self,
        stream: &mut dyn Read,
        file: Option<(&File, &str)>,
    ) -> Result<Matrix<T>> {
        let (rows, width) = self.shape;
        let claimed = (rows as u128 * width as u128).saturating_mul(size_of::<T>() as u128);
        let require = |held: u64| {
            if u128::from(held) < claimed {
                refuse!(
                    "the file is truncated: its header claims {rows} x {width} values \
                     ({claimed} bytes), but only {held} bytes follow"
                );
            }
            Ok(claimed as usize)
        };
        let mappable = match file {
            Some((file, name)) => {
                let bytes = require(file.metadata()?.len().saturating_sub(self.length))?;
                let is_aligned = self.length.is_multiple_of(align_of::<T>() as u64);
                (bytes > 0 && is_aligned && !self.swapped).then_some((file, name, bytes))
            }
            None => None,
        };
        let storage = if let Some((file, name, bytes)) = mappable {
            Storage::Mapped(Mapping::new(
                file,
                name,
                self.length..self.length + bytes as u64,
            )?)
        } else {
            let (values, bytes) =
                self.copy_values(stream, claimed.try_into().unwrap_or(u64::MAX))?;
            require(bytes)?;
            Storage::Owned(values)
        };
        let stored_shape = if self.column_major {
            (width, rows)
        } else {
            (rows, width)
        };
        let matrix = Matrix::from_storage(storage, stored_shape).transposed_if(self.column_major);
        let Some((layers, each)) = self.layers.filter(|_| self.column_major) else {
            return Ok(matrix);
        };
        // In Fortran's order the layers' rows are interleaved, which no strides can undo.
        let value = |place: usize| {
            let (row, column) = (place / width, place % width);
            matrix.get(row % each * layers + row / each, column)
        };
        Ok(Matrix::from_rows(
            (0..rows * width).map(value).collect(),
            self.shape,
        ))
    }

    /// The values in up to `most_bytes`, and the bytes that there were. A pipe has no length to
    /// check first, so memory grows only with what arrives.
    fn copy_values<T: Pod>(&self, stream: &mut dyn Read, most_bytes: u64) -> Result<(Vec<T>, u64)> {
        const BLOCK_BYTES: u64 = 1 << 16;
        let mut stream = stream.take(most_bytes);
        let (mut values, mut block) = (Vec::new(), Vec::new());
        while stream.by_ref().take(BLOCK_BYTES).read_to_end(&mut block)? > 0 {
            values.extend(block.chunks_exact_mut(size_of::<T>()).map(|bytes| {
                if self.swapped {
                    bytes.reverse();
                }
                bytemuck::pod_read_unaligned::<T>(bytes)
            }));
            block.clear();
        }
        let bytes = most_bytes - stream.limit();
        // Gzip checks its sum only when it is asked for more.
        stream.into_inner().take(1).read_to_end(&mut block)?;
        Ok((values, bytes))
    }
}

fn unsupported(element: &str) -> String {
    let what = match element.chars().next() {
        Some('c') => "complex numbers; save their real and imaginary parts as columns",
        Some('f') => "long doubles, whose layout depends on the machine; save them as float64",
        Some('O') => "Python objects; save them with .astype(float)",
        Some('S' | 'U') => "text; save it as CSV",
        Some('M' | 'm') => "dates or durations; save them as int64",
        _ => return format!("values of the unknown type {}", quoted(element.as_bytes())),
    };
    what.to_owned()
}

/// Everything that comes before the little-endian, row-major values of type `element`. It has 128
/// bytes whatever the shape, so one can replace another.
pub(super) fn encode_header(element: &str, shape: Shape) -> Vec<u8> {
    const BEFORE_TEXT: usize = MAGIC.len() + 4;
    let shape = match shape {
        Shape::List(length) => format!("({length},)"),
        Shape::Table(rows, width) => format!("({rows}, {width})"),
        Shape::Growing(width) => format!("(0, {width})"),
        Shape::GrowingList => "(0,)".into(),
    };
    let text = format!("{{'descr': '<{element}', 'fortran_order': False, 'shape': {shape}, }}");
    // The format starts the values at a multiple of 64 bytes.
    let padded = (BEFORE_TEXT + text.len() + 1).next_multiple_of(64) - BEFORE_TEXT - 1;
    let text = format!("{text:padded$}\n");
    [
        MAGIC,
        &[1, 0],
        &(text.len() as u16).to_le_bytes(),
        text.as_bytes(),
    ]
    .concat()
}
