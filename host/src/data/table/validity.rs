//! Which cells of a table are missing, and what they are to jobs that cannot skip them.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Storage, Strides, Table, View};
use crate::base::error::require;
use crate::base::memory::allocate;
use crate::data::mask::resident::ResidentMask;
use crate::runtime::simd::prefetch;
use crate::{Element, Error, Result};

/// How far a bitmap is fetched ahead of its use: a tile of a column.
const BYTES_AHEAD: usize = 2048;

/// A table's mask. Only this file knows how its bits lie.
#[derive(Clone)]
pub(crate) struct Validity<'a> {
    /// One for each column, or for each row if the table has since been transposed.
    bitmaps: Arc<[Option<Cow<'a, [u8]>>]>,
    /// The cells that a bitmap stands for.
    length: usize,
    is_transposed: bool,
    /// The copy beside a table that was uploaded.
    pub resident: Option<Arc<ResidentMask>>,
}

impl<'a, T: Element> Table<'a, T> {
    /// The same table with some cells missing, in place of any mask that it had. Nothing is copied.
    ///
    /// Give a bitmap for each column, or `None` for a column that has all its values. The layout is
    /// Arrow's: row `r` is present if bit `r % 8` of byte `r / 8` is 1. Bits past the last row are ignored,
    /// and so is whatever a missing cell holds.
    ///
    /// | Given to | A missing cell is |
    /// |---|---|
    /// | [`columns`](crate::Device::columns), as values | Skipped |
    /// | A job on points, or [`add_scaled`](crate::Device::add_scaled) | NaN, in a copy of the table |
    /// | [`Table::into_vec`], [`Table::row`] | NaN among floats, and otherwise an error |
    /// | [`Table::iter`], an index | NaN among floats, and otherwise zero |
    /// | `unique`, the keys of `columns`, or a product | An error |
    /// | [`upload`](crate::Device::upload), [`Table::download`], [`Table::transposed`], `to_f32` | Still missing |
    ///
    /// ```
    /// use tuplewise::{Device, Table, reductions::{Count, Sum}};
    ///
    /// let second: &[u8] = &[0b101];
    /// let table = Table::from(&[[1_i32, 2], [3, 0], [5, 6]]).with_validity([None, Some(second)])?;
    /// assert_eq!(Device::auto().columns(&table).reduce((Sum, Count))?, (vec![9, 8], vec![3, 2]));
    /// # Ok::<(), tuplewise::Error>(())
    /// ```
    pub fn with_validity(
        mut self,
        bitmaps: impl IntoIterator<Item = Option<&'a [u8]>>,
    ) -> Result<Self> {
        self.check_rows()?;
        self.copy.take();
        let ((rows, width), mut given) = (self.shape(), bitmaps.into_iter());
        let bitmaps: Arc<[_]> = (given.by_ref().take(width))
            .map(|it| it.map(Cow::from))
            .collect();
        require!(
            bitmaps.len() == width,
            "a mask has a bitmap or `None` for each of the table's {width} columns, and this one has {}",
            bitmaps.len()
        );
        require!(
            given.next().is_none(),
            "a mask has a bitmap or `None` for each of the table's {width} columns, and this one has more"
        );
        for (column, bitmap) in bitmaps.iter().enumerate() {
            let (bytes, needed) = (
                bitmap.as_ref().map_or(usize::MAX, |it| it.len()),
                rows.div_ceil(8),
            );
            require!(
                bytes >= needed,
                "the bitmap of column {column} has {bytes} bytes, and {rows} rows need {needed}"
            );
        }
        self.validity = (rows > 0 && bitmaps.iter().any(Option::is_some)).then_some(Validity {
            bitmaps,
            length: rows,
            is_transposed: false,
            resident: None,
        });
        Ok(self)
    }

    /// The table without a mask, where it is: a copy with NaN in the missing cells, if there are any.
    /// Among integers they are an error.
    #[inline(never)]
    pub(crate) fn with_nan_for_missing(mut self) -> Result<Self> {
        self.check_rows()?;
        let (Some((row, column)), Some(validity)) = (self.first_missing(), self.validity.take())
        else {
            return Ok(self);
        };
        let (nan, width) = (nan_for::<T>(row, column)?, self.width());
        let mut cells = self.clone().into_bits().into_vec()?;
        for column in 0..width {
            let bitmap = validity.column(column);
            for row in (0..self.rows()).filter(|&row| !bitmap.has(row)) {
                cells[row * width + column] = bytemuck::cast(nan);
            }
        }
        let mut copy = View::owning(cells, self.shape(), Strides::row_major(width)).into_table();
        if let Storage::Gpu(resident) = &self.storage {
            copy = resident.gpu().resident(&copy)?.into_table();
        }
        // SAFETY: each cell is a copy of one of the table's, or a NaN among floats.
        Ok(unsafe { Self::from_bits(copy) })
    }
}

impl<T> Table<'_, T> {
    /// Whether it has no value at this place: because its [mask](Table::with_validity) says so, or the place
    /// is outside the table.
    pub fn is_missing(&self, row: usize, column: usize) -> bool {
        row >= self.rows()
            || column >= self.width()
            || self.ragged.is_some()
            || !Bitmap::of(self.validity.as_ref(), column).has(row)
    }

    /// The row and column of a missing cell, if there is one.
    pub(crate) fn first_missing(&self) -> Option<(usize, usize)> {
        let validity = self.validity.as_ref()?;
        validity
            .bitmaps
            .iter()
            .enumerate()
            .find_map(|(number, bitmap)| {
                let bytes = bitmap.as_deref()?;
                let byte = bytes.iter().position(|&byte| byte != u8::MAX)?;
                let place = 8 * byte + bytes[byte].trailing_ones() as usize;
                let cell = if validity.is_transposed {
                    (number, place)
                } else {
                    (place, number)
                };
                (place < validity.length).then_some(cell)
            })
    }
}

/// What stands for the missing cell in this row and column.
pub(super) fn nan_for<T: Element>(row: usize, column: usize) -> Result<T> {
    match (T::TYPE.is_float(), size_of::<T>()) {
        (true, 4) => Ok(T::from_raw(f32::NAN.to_bits().into())),
        (true, _) => Ok(T::from_raw(f64::NAN.to_bits())),
        (false, _) => Err(Error::invalid(format!(
            "row {row}, column {column} is missing, and {} has no NaN to stand for it",
            std::any::type_name::<T>()
        ))),
    }
}

impl Validity<'_> {
    /// That of a table that `has` some of its cells, or `None` if it has them all.
    pub fn of(
        (rows, width): (usize, usize),
        has: impl Fn(usize, usize) -> bool,
    ) -> Result<Option<Self>> {
        let bitmap = |column| {
            if (0..rows).all(|row| has(row, column)) {
                return Ok(None);
            }
            let mut bytes = allocate::<u8>(rows.div_ceil(8))?;
            for row in 0..rows {
                bytes[row / 8] |= u8::from(has(row, column)) << (row % 8);
            }
            Ok(Some(Cow::Owned(bytes)))
        };
        let bitmaps: Arc<[_]> = (0..width).map(bitmap).collect::<Result<_>>()?;
        Ok(bitmaps.iter().any(Option::is_some).then_some(Self {
            bitmaps,
            length: rows,
            is_transposed: false,
            resident: None,
        }))
    }

    pub(super) fn transposed(self) -> Self {
        Self {
            is_transposed: !self.is_transposed,
            ..self.on_host()
        }
    }

    /// Without its copy on a GPU.
    pub(super) fn on_host(self) -> Self {
        Self {
            resident: None,
            ..self
        }
    }

    /// A copy on the host that borrows nothing.
    pub fn to_owned(&self) -> Result<Validity<'static>> {
        let copy = |bitmap: &[u8]| {
            let length = self.length.div_ceil(8);
            let mut bytes = allocate(length)?;
            bytes.copy_from_slice(&bitmap[..length]);
            Ok(Cow::Owned(bytes))
        };
        let bitmaps = self
            .bitmaps
            .iter()
            .map(|it| it.as_deref().map(copy).transpose());
        Ok(Validity {
            bitmaps: bitmaps.collect::<Result<_>>()?,
            length: self.length,
            is_transposed: self.is_transposed,
            resident: None,
        })
    }

    #[inline(always)]
    pub fn column(&self, column: usize) -> Bitmap<'_> {
        match self.is_transposed {
            true => Bitmap::Across(&self.bitmaps, column),
            false => self.bitmaps[column]
                .as_deref()
                .map_or(Bitmap::Full, Bitmap::Bytes),
        }
    }
}

/// The bits of one column.
#[derive(Clone, Copy)]
pub(crate) enum Bitmap<'a> {
    Full,
    Bytes(&'a [u8]),
    /// This bit of each row's bitmap.
    Across(&'a [Option<Cow<'a, [u8]>>], usize),
}

impl<'a> Bitmap<'a> {
    /// A column of a table that may have no mask.
    #[inline(always)]
    pub fn of(validity: Option<&'a Validity>, column: usize) -> Self {
        validity.map_or(Self::Full, |validity| validity.column(column))
    }

    /// Whether one of the table's rows is present.
    #[inline(always)]
    pub fn has(self, row: usize) -> bool {
        let bit = |bytes: &[u8], place: usize| bytes[place / 8] >> (place % 8) & 1 != 0;
        match self {
            Self::Full => true,
            Self::Bytes(bytes) => bit(bytes, row),
            Self::Across(rows, column) => {
                rows[row].as_deref().is_none_or(|bytes| bit(bytes, column))
            }
        }
    }

    /// The bits of up to 32 of the table's rows.
    #[inline(always)]
    pub fn gather(self, rows: &[u32]) -> u32 {
        rows.iter().rfold(0, |word, &row| {
            word << 1 | u32::from(self.has(row as usize))
        })
    }

    /// The bits of 32 rows from this one on. Past the table's end they are anything.
    #[inline(always)]
    pub fn word(self, row: usize) -> u32 {
        match self {
            Self::Full => u32::MAX,
            Self::Bytes(bytes) => {
                let rest = bytes.get(row / 8..).unwrap_or_default();
                let word = match rest.first_chunk() {
                    Some(&eight) => u64::from_le_bytes(eight),
                    None => rest
                        .iter()
                        .rfold(0, |word, &byte| word << 8 | u64::from(byte)),
                };
                (word >> (row % 8)) as u32
            }
            Self::Across(rows, _) => {
                let rows = row..rows.len().min(row + 32);
                rows.rfold(0, |word, row| word << 1 | u32::from(self.has(row)))
            }
        }
    }

    /// The [words](Bitmap::word) from this row on, so many rows `apart`.
    #[inline(always)]
    pub fn words(self, row: usize, apart: usize) -> [u32; 32] {
        if let Self::Bytes(bytes) = self
            && apart == 32
            && row.is_multiple_of(8)
            && let Some(bytes) = bytes.get(row / 8..).and_then(<[u8]>::first_chunk::<128>)
        {
            prefetch(bytes.as_ptr().wrapping_add(BYTES_AHEAD));
            prefetch(bytes.as_ptr().wrapping_add(BYTES_AHEAD + 64));
            return bytemuck::cast::<_, [u32; 32]>(*bytes).map(u32::from_le);
        }
        std::array::from_fn(|number| self.word(row + number * apart))
    }
}
