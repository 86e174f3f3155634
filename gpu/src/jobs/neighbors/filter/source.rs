//! Reads a set's prepared rows where they lie, so that no copy of them is needed.

use bytemuck::Zeroable;

use super::stage::{BYTES_FOR_A_SIDE, Line, Staged, arrive};
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::strided::Strided;
use crate::arch::thread::thread_number;
use crate::math::vector::{Four, Scalar, Vector};
use crate::ops::metric::{Unit, Values};
use crate::{each_lane, unrolled};

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Source<T> {
    pub table: Strided<T>,
    /// One for each row, or none if the rows need no preparation.
    pub units: Global<Unit>,
}

impl<T: Scalar> Source<T> {
    /// Whether every row is whole groups of four values, each at a multiple of 16 bytes.
    #[inline(always)]
    pub fn is_aligned(self) -> bool {
        let (table, in_a_load) = (self.table, T::Widest::LANES as u32);
        let remainders =
            ((table.row_stride as u32 | table.width) % 4) | table.first.misalignment(in_a_load);
        (table.column_stride == 1) & (remainders == 0)
    }

    /// # Safety
    /// The row is one of the table's, and there are units if it `has_units`. The result lives no longer than they do.
    #[inline(always)]
    pub(super) unsafe fn row(self, row: u32, has_units: bool) -> Row<T> {
        Row {
            first: self.table.cell(row.into(), 0),
            stride: self.table.column_stride,
            width: self.table.width,
            is_aligned: self.is_aligned(),
            has_units,
            unit: match has_units {
                // SAFETY: the row has a unit, which the caller guarantees.
                true => unsafe { self.units.skip(row.into()).load() },
                false => Unit::zeroed(),
            },
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Row<T> {
    pub first: Global<T>,
    stride: u64,
    width: u32,
    pub is_aligned: bool,
    has_units: bool,
    unit: Unit,
}

impl<T: Scalar> Row<T> {
    /// Those that can be [staged](Staged).
    #[inline(always)]
    pub fn lines(self) -> u32 {
        if self.is_aligned {
            self.width / Staged::<T>::AXES_IN_A_LINE
        } else {
            0
        }
    }

    /// As it is stored.
    ///
    /// # Safety
    /// The axis is below the width.
    #[inline(always)]
    pub unsafe fn value(self, axis: u32) -> T {
        let place = self.first.skip(u64::from(axis) * self.stride);
        // SAFETY: the row has this axis, which the caller guarantees.
        unsafe { place.load_vector() }
    }

    /// Four values from this axis on, as they are stored.
    ///
    /// # Safety
    /// The row is aligned and has those axes, of which the first is a multiple of four.
    #[inline(always)]
    pub unsafe fn group(self, axis: u32) -> Four<T> {
        // SAFETY: the row has these axes, at a multiple of 16 bytes, which the caller guarantees.
        unsafe { self.first.skip(axis.into()).load_vector() }
    }

    /// As it is stored.
    ///
    /// # Safety
    /// It is one of the row's [lines](Row::lines).
    #[inline(always)]
    pub unsafe fn line(self, line: u32) -> Line<T> {
        let (first, mut values) = (
            self.first.skip((line * Staged::<T>::AXES_IN_A_LINE).into()),
            [T::Widest::zeroed(); 8],
        );
        unrolled!(PART in 0 1 2 3 4 5 6 7 => {
            // SAFETY: the row has this line, at a multiple of 16 bytes, which the caller guarantees.
            values[PART as usize] = unsafe { first.skip(u64::from(PART) * T::Widest::LANES as u64).load_vector() };
        });
        values
    }

    #[inline(always)]
    pub fn prepared(self, value: T) -> T {
        if self.has_units {
            self.unit.apply(value)
        } else {
            value
        }
    }
}

/// A row's values as they are stored, which a whole block folds over together.
#[derive(Clone, Copy)]
struct Stored<T>(Row<T>, Staged<T>);

impl<T: Scalar> Values<T> for Stored<T> {
    #[inline(always)]
    fn width(self) -> u32 {
        self.0.width
    }

    #[inline(always)]
    fn first(self) -> T {
        // SAFETY: the search takes no empty rows.
        unsafe { self.0.value(0) }
    }

    #[inline(always)]
    fn fold(self, step: impl Fn(f64, T) -> f64) -> f64 {
        let (Self(row, staged), mut so_far) = (self, 0.0);
        let lines = row.lines();
        // SAFETY: only `FindUnits` makes one, whose threads all fold alike. The row has the lines and the axes.
        unsafe {
            staged.start(0, lines > 0);
            for line in 0..lines {
                arrive();
                staged.start(line + 1, line + 1 < lines);
                let values = staged.line(line);
                unrolled!(PART in 0 1 2 3 4 5 6 7 => {
                    each_lane!(lane in T::Widest => { so_far = step(so_far, values[PART as usize].lanes()[lane]) });
                });
            }
            // The next fold starts with the first stage again.
            arrive();
            let rest = lines * Staged::<T>::AXES_IN_A_LINE..row.width;
            rest.fold(so_far, |so_far, axis| step(so_far, row.value(axis)))
        }
    }
}

/// Finds the units of a source. Launched with a thread for each row.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FindUnits<T> {
    pub source: Source<T>,
    pub rows: u32,
    pub centres: bool,
}

impl<T: Scalar> Kernel for FindUnits<T> {
    fn shared_bytes(&self) -> u32 {
        BYTES_FOR_A_SIDE
    }

    #[inline(always)]
    unsafe fn run(self) {
        let number = thread_number() as u32;
        // SAFETY: threads past the end take the last row, so the whole block folds. A unit is one thread's alone.
        unsafe {
            let row = self.source.row(number.min(self.rows - 1), false);
            let unit = Unit::of(Stored(row, Staged::new(row, 0)), self.centres);
            if number < self.rows {
                self.source.units.skip(number.into()).store(unit);
            }
        }
    }
}
