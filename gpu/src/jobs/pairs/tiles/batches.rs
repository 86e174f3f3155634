//! The pairs that a thread computes at once, and where it reads their points.

use crate::arch::global::Global;
use crate::arch::shared::Shared;
use crate::math::vector::{Four, Scalar, Twice, Vector};
use crate::schedule::pairs::{Batch, Variant};

pub const ROWS_IN_A_STRIP: u32 = 128;

/// Consecutive points of a [`Packed`](crate::jobs::pairs::pack::Packed) set.
#[derive(Clone, Copy)]
pub struct Points<T> {
    pub first: Global<T>,
    pub pitch: u64,
    /// The first one's row or column in the tile.
    pub number: u32,
}

impl<T: Scalar> Points<T> {
    #[inline(always)]
    pub fn skip(self, count: u32) -> Self {
        Self {
            first: self.first.skip(count.into()),
            number: self.number + count,
            ..self
        }
    }

    /// One coordinate of the first points.
    ///
    /// # Safety
    /// The points have this axis, end within their set's pitch, and start at a multiple of their number.
    #[inline(always)]
    pub unsafe fn load<V: Vector>(self, axis: u32) -> V {
        // SAFETY: the points have the axis, are aligned and end within the pitch, which the caller guarantees.
        unsafe { self.first.skip(u64::from(axis) * self.pitch).load_vector() }
    }
}

/// A copy of a tile's columns in shared memory. They lie in groups of a [`Plain`] batch's columns,
/// each stored axis by axis, so that a batch's loads have constant offsets from one address.
#[derive(Clone, Copy)]
pub struct Staged<T> {
    /// The start of a group.
    pub first: Shared<T>,
    pub values_in_a_point: u32,
}

impl<T: Scalar> Staged<T> {
    /// `count` is a whole number of groups.
    #[inline(always)]
    pub fn skip(self, count: u32) -> Self {
        Self {
            first: self.first.skip(count * self.values_in_a_point),
            ..self
        }
    }

    #[inline(always)]
    pub fn place(self, column: u32, axis: u32) -> Shared<T> {
        let in_group = column % Plain::<T>::COLUMNS;
        let group = self.skip(column - in_group).first;
        group.skip(axis * Plain::<T>::COLUMNS + in_group)
    }
}

/// Four columns by two groups of rows, half a strip apart so that a warp loads each without gaps:
/// 32 pairs in `f32`, and 16 in `f64`.
#[derive(Clone, Copy)]
pub struct Plain<T> {
    pub rows: Points<T>,
    pub columns: Points<T>,
    /// The same columns, if the points are narrow.
    pub staged: Staged<T>,
}

/// A value for each of a [`Plain`] batch's rows.
type Rows<T> = Twice<<T as Scalar>::Widest>;

impl<T: Scalar> Plain<T> {
    pub const COLUMNS: u32 = 4;

    #[inline(always)]
    pub fn skip(self, columns: u32) -> Self {
        Self {
            columns: self.columns.skip(columns),
            staged: self.staged.skip(columns),
            ..self
        }
    }
}

impl<T: Scalar> Batch for Plain<T> {
    type Vector = Four<Rows<T>>;

    // The slower arithmetic of f64 hides the latency.
    const LOADS_AHEAD: bool = size_of::<T>() == 4;

    #[inline(always)]
    unsafe fn load(self, axis: u32) -> (Self::Vector, Self::Vector) {
        // SAFETY: the kernel keeps the points in range and stages narrow ones; the caller keeps to
        // their axes.
        unsafe {
            let lower = self.rows.skip(ROWS_IN_A_STRIP / 2);
            let rows = Twice(self.rows.load(axis), lower.load(axis));
            let columns = if Variant::loaded_is_narrow() {
                self.staged.place(0, axis).load()
            } else {
                self.columns.load(axis)
            };
            (Four::repeat(rows), Four::splat_quarters(columns))
        }
    }

    #[inline(always)]
    fn row(self) -> Self::Vector {
        let upper = self.rows.number;
        let lower = upper + ROWS_IN_A_STRIP / 2;
        Four::repeat(Twice(Vector::counting(upper), Vector::counting(lower)))
    }

    #[inline(always)]
    fn column(self) -> Self::Vector {
        Four::splat_quarters(Vector::counting(self.columns.number))
    }
}

/// One column by one group of rows. It is small so that the masking and rescaling, which few strips
/// need, do not take registers that would lower the occupancy.
#[derive(Clone, Copy)]
pub struct Edge<T> {
    pub rows: Points<T>,
    pub column: Points<T>,
}

impl<T: Scalar> Batch for Edge<T> {
    type Vector = T::Widest;

    #[inline(always)]
    unsafe fn load(self, axis: u32) -> (T::Widest, T::Widest) {
        // SAFETY: the kernel keeps the points within the pitch, and the caller keeps to their axes.
        unsafe { (self.rows.load(axis), Vector::splat(self.column.load(axis))) }
    }

    #[inline(always)]
    fn row(self) -> T::Widest {
        Vector::counting(self.rows.number)
    }

    #[inline(always)]
    fn column(self) -> T::Widest {
        Vector::splat(T::from_u32(self.column.number))
    }
}
