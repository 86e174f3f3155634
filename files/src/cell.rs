//! Single cells of any type, for tables whose columns differ.

use super::{Guard, Value, quoted};

/// A cell of a table to be written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    /// Text, which may be empty.
    Word(&'a [u8]),
    /// A whole number.
    Integer(i128),
    /// A float that is spelled with the digits of an f32.
    Single(f32),
    /// Any other float.
    Double(f64),
    /// No number. It is NaN, unless the file has nulls.
    Missing,
}

impl Cell<'_> {
    /// Appends it as a cell of a text file, and says whether the guard gave it an apostrophe.
    pub fn push_text(self, text: &mut Vec<u8>, guard: Guard) -> bool {
        match self {
            Self::Word(word) => return guard.push_word(text, word),
            // Spelling 64 bits is faster.
            Self::Integer(value) => match i64::try_from(value) {
                Ok(value) => value.push_text(text),
                Err(_) => text.extend_from_slice(itoa::Buffer::new().format(value).as_bytes()),
            },
            Self::Single(value) => value.push_text(text),
            Self::Double(value) => value.push_text(text),
            Self::Missing => f64::NAN.push_text(text),
        }
        false
    }

    /// The nearest f64, which is NaN if it is no number.
    #[inline]
    pub(super) fn to_f64(self) -> f64 {
        match self {
            // Converting 64 bits is faster.
            Self::Integer(value) => {
                i64::try_from(value).map_or_else(|_| value as f64, |it| it as f64)
            }
            Self::Single(value) => value.into(),
            Self::Double(value) => value,
            Self::Word(_) | Self::Missing => f64::NAN,
        }
    }

    /// How a message shows it.
    pub fn shown(self) -> String {
        let mut text = Vec::new();
        match self {
            Self::Word(word) => return quoted(word),
            number => number.push_text(&mut text, Guard::Off),
        };
        String::from_utf8_lossy(&text).into_owned()
    }
}

macro_rules! from {
    ($variant:ident: $($type:ty),*) => {$(
        impl From<$type> for Cell<'_> {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

from!(Integer: i8, i16, i32, i64, i128, u8, u16, u32, u64, super::array::Bool);
from!(Single: super::half::Half, f32);
from!(Double: f64);
