//! The columns of a key, and the order of their cells.

use bytemuck::{Pod, Zeroable};

use crate::math::element::ElementType;

/// Some evenly spaced columns of one type, in either processor's memory. Strides are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct KeyColumns {
    pub address: u64,
    pub row_stride: u64,
    pub column_stride: u64,
    pub columns: u32,
    pub element: ElementType,
}

impl KeyColumns {
    #[inline(always)]
    pub fn address_of(self, row: u32, column: u32) -> u64 {
        self.address + u64::from(row) * self.row_stride + u64::from(column) * self.column_stride
    }

    /// So many of its columns, from `first` on.
    pub fn part(self, first: u32, columns: u32) -> Self {
        Self {
            address: self.address_of(0, first),
            columns,
            ..self
        }
    }

    pub fn each_column(self) -> impl Iterator<Item = Self> {
        (0..self.columns).map(move |column| self.part(column, 1))
    }

    /// Whether a row's cells lie nearer to each other than a column's do.
    #[inline(always)]
    pub fn lies_by_rows(self) -> bool {
        self.columns > 1 && self.column_stride <= self.row_stride
    }

    /// Whether each row is one run of bytes.
    pub fn has_solid_rows(self) -> bool {
        self.columns == 1 || self.column_stride == u64::from(self.element.bytes())
    }

    /// The same bytes as the fewest aligned integers.
    pub fn as_wide_integers(self) -> Self {
        let own = self.element.bytes();
        let row_bytes = u64::from(self.columns) * u64::from(own);
        let bytes = match self.has_solid_rows() {
            true => 1 << (self.address | self.row_stride | row_bytes | 8).trailing_zeros(),
            false => own,
        };
        Self {
            column_stride: if bytes > own {
                bytes.into()
            } else {
                self.column_stride
            },
            columns: (row_bytes / u64::from(bytes)) as u32,
            element: ElementType::integer(bytes as usize, false),
            ..self
        }
    }
}

/// A cell's bits as an unsigned integer of its size, in the order of the values. The two zeros are
/// one, and so is every NaN, which comes last.
#[inline(always)]
pub fn ordered<B: Into<u64>>(bits: B, element: ElementType) -> u64 {
    let (bits, sign) = (bits.into(), 1 << (8 * size_of::<B>() - 1));
    if size_of::<B>() >= 4 && element.is_float() {
        let (infinity, nan) = match size_of::<B>() {
            4 => (0x7f80_0000, 0x7fc0_0000),
            _ => (0x7ff0 << 48, 0x7ff8 << 48),
        };
        match bits & !sign {
            magnitude if magnitude > infinity => sign | nan,
            // Unlike flipping the bits, this keeps a round number's trailing zeros.
            magnitude if bits & sign != 0 => sign - magnitude,
            magnitude => sign | magnitude,
        }
    } else if element.is_signed_integer() {
        bits ^ sign
    } else {
        bits
    }
}

/// Evaluates the body with the name standing for the unsigned integer that has an element's size.
#[doc(hidden)]
#[macro_export]
macro_rules! by_size {
    ($element:expr, $bits:ident => $body:expr) => {
        match $element.bytes() {
            1 => {
                type $bits = u8;
                $body
            }
            2 => {
                type $bits = u16;
                $body
            }
            4 => {
                type $bits = u32;
                $body
            }
            _ => {
                type $bits = u64;
                $body
            }
        }
    };
}
