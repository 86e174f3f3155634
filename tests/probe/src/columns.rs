//! Reductions of columns.

use bytemuck::{Pod, Zeroable};
use tuplewise_gpu::{Reduction, column_kernels};

/// The sum, in `f64`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct ColumnSum;

impl Reduction for ColumnSum {
    type Value = f64;
    type State = f64;

    #[inline(always)]
    fn identity(&self) -> f64 {
        0.0
    }

    #[inline(always)]
    fn lift(&self, value: f64, _: (u64, u64)) -> f64 {
        value
    }

    #[inline(always)]
    fn combine(&self, one: f64, other: f64) -> f64 {
        one + other
    }
}

column_kernels!(ColumnSum, f32);

/// The least value.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct ColumnMin;

impl Reduction for ColumnMin {
    type Value = f32;
    type State = f32;

    #[inline(always)]
    fn identity(&self) -> f32 {
        f32::INFINITY
    }

    #[inline(always)]
    fn lift(&self, value: f32, _: (u64, u64)) -> f32 {
        value
    }

    #[inline(always)]
    fn combine(&self, one: f32, other: f32) -> f32 {
        one.min(other)
    }
}

column_kernels!(ColumnMin, f32);

/// Shows what a reduction is given, and in what order its states are combined.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Audit {
    /// Goes into every [`Audit::mark`].
    pub salt: u64,
}

/// What an [`Audit`] finds. It is aligned more strictly than any number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C, align(32))]
pub struct Findings {
    /// The number of values.
    pub count: u64,
    /// The wrapping sum of their marks.
    pub marks: u64,
    /// The least of their rows.
    pub first_row: u64,
    /// A hash of the values and of the tree by which they were combined.
    pub order: u64,
}

impl Audit {
    /// A hash of a value and its place.
    #[inline(always)]
    pub fn mark(&self, value: f64, (row, column): (u64, u64)) -> u64 {
        hash(hash(self.salt, value.to_bits()), hash(row, column))
    }
}

#[inline(always)]
fn hash(one: u64, other: u64) -> u64 {
    let mixed = (one.rotate_left(23) ^ other).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 29).wrapping_add(1)
}

impl Reduction for Audit {
    type Value = f64;
    type State = Findings;

    #[inline(always)]
    fn identity(&self) -> Findings {
        Findings {
            first_row: u64::MAX,
            ..Findings::zeroed()
        }
    }

    #[inline(always)]
    fn lift(&self, value: f64, place: (u64, u64)) -> Findings {
        Findings {
            count: 1,
            marks: self.mark(value, place),
            first_row: place.0,
            order: value.to_bits(),
        }
    }

    #[inline(always)]
    fn combine(&self, one: Findings, other: Findings) -> Findings {
        Findings {
            count: one.count + other.count,
            marks: one.marks.wrapping_add(other.marks),
            first_row: one.first_row.min(other.first_row),
            order: hash(one.order, other.order),
        }
    }
}

column_kernels!(Audit, bool, i16, f32, f64);

/// How often each remainder by 33 occurs: a state too large for batches, and of an odd size.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Remainders;

impl Reduction for Remainders {
    type Value = u8;
    type State = [u32; 33];

    #[inline(always)]
    fn identity(&self) -> [u32; 33] {
        [0; 33]
    }

    #[inline(always)]
    fn lift(&self, value: u8, _: (u64, u64)) -> [u32; 33] {
        let mut counts = [0; 33];
        for remainder in 0..33 {
            counts[usize::from(remainder)] = (value % 33 == remainder).into();
        }
        counts
    }

    #[inline(always)]
    fn combine(&self, mut one: [u32; 33], other: [u32; 33]) -> [u32; 33] {
        for remainder in 0..33 {
            one[remainder] += other[remainder];
        }
        one
    }
}

column_kernels!(Remainders, u8);
