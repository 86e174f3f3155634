//! How the columns vary, for the metrics that measure in units of that. All of it is in `f64`, and every sum takes
//! its terms in one order, so the CPU's loops give the same bits.
//!
//! A set is cut into [`Parts`] of consecutive rows. A thread goes down one column of a part, or one pair of
//! columns, and [`MergeParts`] then takes the parts in order. Neighbouring threads read neighbouring columns.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::strided::Strided;
use crate::arch::thread::thread_number;
use crate::math::vector::{Four, Scalar, Twice, Vector};
use crate::unrolled;

/// What a column's values are measured from, and in.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Scale {
    /// The mean is in two parts, as one number loses too much where it is far from zero.
    pub anchor: f64,
    pub rest: f64,
    /// The divisor of [`Pass::SQUARES`], and the factor of [`Pass::PRODUCTS`].
    pub unit: f64,
}

impl Scale {
    #[inline(always)]
    fn deviation(self, value: f64) -> f64 {
        value - self.anchor - self.rest
    }

    /// A factor of [`Pass::PRODUCTS`].
    #[inline(always)]
    pub fn standardised(self, value: f64) -> f64 {
        self.deviation(value) * self.unit
    }
}

/// What is found of the deviations from the columns' [`Scale`]s.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Pass(u32);

impl Pass {
    pub const SUM: Self = Self(0);
    /// The largest magnitude that is not NaN.
    pub const LARGEST: Self = Self(1);
    pub const SQUARES: Self = Self(2);
    /// The lower triangle of a matrix that lies column by column: the sum for each two columns.
    pub const PRODUCTS: Self = Self(3);

    /// How many numbers it gives.
    #[inline(always)]
    pub fn sums(self, width: u32) -> u64 {
        u64::from(width) * u64::from(if self == Self::PRODUCTS { width } else { 1 })
    }

    /// What a value adds, in any pass but [`Pass::PRODUCTS`].
    #[inline(always)]
    pub fn term(self, scale: Scale, value: f64) -> f64 {
        let deviation = scale.deviation(value);
        match self {
            Self::SUM => deviation,
            Self::LARGEST => deviation.abs(),
            _ => (deviation / scale.unit) * (deviation / scale.unit),
        }
    }

    /// Every result starts from zero.
    #[inline(always)]
    pub fn merge(self, earlier: f64, later: f64) -> f64 {
        if self == Self::LARGEST {
            earlier.greater(later)
        } else {
            earlier + later
        }
    }
}

/// Runs of a set's rows, which start `step` apart and have up to `length` rows. Neither is zero.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Parts {
    pub rows: u64,
    pub step: u64,
    pub length: u64,
}

impl Parts {
    pub fn count(self) -> u64 {
        self.rows.div_ceil(self.step)
    }

    /// It is empty past the last part.
    #[inline(always)]
    pub fn part(self, number: u64) -> Range<u64> {
        let first = number * self.step;
        first..self.rows.min(first + self.length)
    }
}

/// Launched with a thread for each of the pass's sums in each part.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SumParts<T> {
    pub table: Strided<T>,
    /// One for each column.
    pub scales: Global<Scale>,
    /// Room for a number a thread.
    pub partials: Global<f64>,
    pub parts: Parts,
    pub pass: Pass,
}

impl<T: Scalar> Kernel for SumParts<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let Self { table, pass, .. } = self;
        // Neither divisor is zero, but the compiler would add a call to panic.
        let (sums, width) = (pass.sums(table.width).max(1), table.width.max(1));
        let (rows, sum) = (
            self.parts.part(thread_number() / sums),
            thread_number() % sums,
        );
        if rows.is_empty() {
            return;
        }
        let (column, other) = (sum as u32 % width, sum as u32 / width);
        // SAFETY: the rows are the table's, both columns are below its width, and the partial is this thread's.
        unsafe {
            let cell = |row, column| table.cell(row, column).load_vector::<T>();
            let scale = self.scales.skip(column.into()).load();
            let total = if pass != Pass::PRODUCTS {
                fold_rows(
                    rows,
                    |row| cell(row, column),
                    |total, value| pass.merge(total, pass.term(scale, value.widen())),
                )
            } else if other <= column {
                let other_scale = self.scales.skip(other.into()).load();
                fold_rows(
                    rows,
                    |row| [cell(row, column), cell(row, other)],
                    |total, [u, v]| {
                        total + scale.standardised(u.widen()) * other_scale.standardised(v.widen())
                    },
                )
            } else {
                0.0
            };
            self.partials.skip(thread_number()).store(total);
        }
    }
}

/// There are few threads, so each loads several rows before it uses one.
#[inline(always)]
fn fold_rows<V: Pod>(
    Range {
        start: mut row,
        end,
    }: Range<u64>,
    load: impl Fn(u64) -> V,
    add: impl Fn(f64, V) -> f64,
) -> f64 {
    let mut total = 0.0;
    while end - row >= 8 {
        let mut loaded = [V::zeroed(); 8];
        unrolled!(K in 0 1 2 3 4 5 6 7 => { loaded[K as usize] = load(row + u64::from(K)) });
        unrolled!(K in 0 1 2 3 4 5 6 7 => { total = add(total, loaded[K as usize]) });
        row += 8;
    }
    (row..end).fold(total, |total, row| add(total, load(row)))
}

/// Launched with a thread for each of the `sums`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MergeParts {
    /// The sums of each part in turn. The first part's become those of all.
    pub partials: Global<f64>,
    pub parts: u64,
    pub sums: u64,
    pub pass: Pass,
}

impl Kernel for MergeParts {
    #[inline(always)]
    unsafe fn run(self) {
        if thread_number() < self.sums {
            let mine = self.partials.skip(thread_number());
            // SAFETY: each part has this sum, which only this thread touches.
            unsafe {
                mine.store(fold_rows(
                    0..self.parts,
                    |part| mine.skip(part * self.sums).load(),
                    |total, partial| self.pass.merge(total, partial),
                ));
            }
        }
    }
}

/// Multiplies a matrix into each row less an origin. Launched with a thread for each column of each
/// [`Whiten::ROWS_IN_A_THREAD`] rows.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Whiten<T> {
    pub table: Strided<T>,
    /// It has the table's shape, and lies row by row.
    pub whitened: Global<T>,
    /// Square, and column by column.
    pub matrix: Global<f64>,
    pub origin: Global<f64>,
    pub rows: u64,
}

impl<T> Whiten<T> {
    pub const ROWS_IN_A_THREAD: u64 = 4;

    /// A whitened value's sum so far, with one more of the row's values.
    #[inline(always)]
    pub fn add<V: Vector>(sum: V, factor: V, value: V, origin: V) -> V {
        sum + factor * (value - origin)
    }
}

impl<T: Scalar> Kernel for Whiten<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let width = u64::from(self.table.width.max(1));
        let first = thread_number() / width * Self::ROWS_IN_A_THREAD;
        let column = thread_number() % width;
        if first >= self.rows {
            return;
        }
        let mut sums = Four::<f64>::zeroed();
        // SAFETY: rows past the end repeat the last, and are not stored. Each thread has its own cells.
        unsafe {
            for axis in 0..self.table.width {
                let value = |down: u64| {
                    let cell = self.table.cell((first + down).min(self.rows - 1), axis);
                    cell.load_vector::<T>().widen()
                };
                let factor = self.matrix.skip(u64::from(axis) * width + column);
                sums = Self::add(
                    sums,
                    Vector::splat(factor.load_vector()),
                    Twice(Twice(value(0), value(1)), Twice(value(2), value(3))),
                    Vector::splat(self.origin.skip(axis.into()).load_vector()),
                );
            }
            unrolled!(DOWN in 0 1 2 3 => {
                let row = first + u64::from(DOWN);
                if row < self.rows {
                    let place = self.whitened.skip(row * width + column);
                    place.store(T::from_f64(sums.lanes()[DOWN as usize]));
                }
            });
        }
    }
}
