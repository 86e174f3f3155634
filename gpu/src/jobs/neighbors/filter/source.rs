//! Reads a set's prepared rows where they lie, so that no copy of them is needed.

use bytemuck::Zeroable;

use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::strided::Strided;
use crate::arch::thread::thread_number;
use crate::arch::warp::{WARP_SIZE, lane_id};
use crate::math::vector::{Four, Scalar, Vector};
use crate::ops::metric::{Unit, Values};
use crate::unrolled;

const BYTES_AHEAD: u32 = 256;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Source<T> {
    pub table: Strided<T>,
    /// One for each row, or none if the rows need no preparation.
    pub units: Global<Unit>,
}

impl<T: Scalar> Source<T> {
    /// # Safety
    /// The row is one of the table's, and there are units if it `has_units`. The result lives no longer than they do.
    #[inline(always)]
    pub(super) unsafe fn row(self, row: u32, has_units: bool) -> Row<T> {
        let Strided {
            first,
            row_stride,
            column_stride,
            width,
        } = self.table;
        let in_a_load = T::Widest::LANES as u32;
        Row {
            first: self.table.cell(row.into(), 0),
            stride: column_stride,
            width,
            is_aligned: (column_stride == 1)
                & ((row_stride as u32 % in_a_load) | first.misalignment(in_a_load) == 0),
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
    first: Global<T>,
    stride: u64,
    width: u32,
    /// Whether every row of the table can be read in groups.
    pub is_aligned: bool,
    has_units: bool,
    unit: Unit,
}

impl<T: Scalar> Row<T> {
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

    /// Asks for the value that is some cache lines past this axis, as too few loads are in flight to fill the bus.
    #[inline(always)]
    pub fn prefetch(self, axis: u32) {
        let ahead = axis + BYTES_AHEAD / size_of::<T>() as u32;
        if self.is_aligned && ahead < self.width {
            // SAFETY: the row has this axis.
            unsafe { self.first.skip(ahead.into()).prefetch() }
        }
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

/// As they are stored.
impl<T: Scalar> Values<T> for Row<T> {
    #[inline(always)]
    fn width(self) -> u32 {
        self.width
    }

    #[inline(always)]
    fn first(self) -> T {
        // SAFETY: the search takes no empty rows.
        unsafe { self.value(0) }
    }

    #[inline(always)]
    fn fold(self, step: impl Fn(f64, T) -> f64) -> f64 {
        let (mut so_far, mut axis) = (0.0, 0);
        // SAFETY: each axis is below the width, and groups are read only from an aligned row.
        unsafe {
            // A whole cache line at once, as each thread reads a row of its own.
            while self.is_aligned && axis + 32 <= self.width {
                let mut groups = [Four::<T>::zeroed(); 8];
                self.prefetch(axis);
                unrolled!(GROUP in 0 1 2 3 4 5 6 7 => { groups[GROUP as usize] = self.group(axis + 4 * GROUP) });
                unrolled!(GROUP in 0 1 2 3 4 5 6 7 => {
                    unrolled!(LANE in 0 1 2 3 => { so_far = step(so_far, groups[GROUP as usize].lanes()[LANE as usize]) });
                });
                axis += 32;
            }
            (axis..self.width).fold(so_far, |so_far, axis| step(so_far, self.value(axis)))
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
    #[inline(always)]
    unsafe fn run(self) {
        let row = thread_number();
        if row < self.rows.into() {
            // SAFETY: the row is the table's, and its unit is this thread's alone.
            unsafe {
                let unit = Unit::of(self.source.row(row as u32, false), self.centres);
                self.source.units.skip(row).store(unit);
            }
        }
    }
}

/// Copies some rows of a table, one after another. Launched with a warp for each.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TakeRows<T> {
    pub table: Strided<T>,
    /// Their numbers, or none for the first.
    pub numbers: Global<u32>,
    pub taken: Global<T>,
    pub count: u32,
}

impl<T: Scalar> Kernel for TakeRows<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let (place, mut axis) = (thread_number() / u64::from(WARP_SIZE), lane_id());
        if place >= self.count.into() {
            return;
        }
        // SAFETY: the numbers are the table's rows, and each cell of the copy has one thread.
        unsafe {
            let row = match self.numbers.is_none() {
                true => place,
                false => self.numbers.skip(place).load().into(),
            };
            let taken = self.taken.skip(place * u64::from(self.table.width));
            while axis < self.table.width {
                let value = self.table.cell(row, axis).load_cached();
                taken.skip(axis.into()).store(value);
                axis += WARP_SIZE;
            }
        }
    }
}
