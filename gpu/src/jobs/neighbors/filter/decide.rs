//! Gives candidates their exact distances, and ranks them. A thread takes a pair, and memory limits the speed.

use core::ops::Range;

use super::source::{Row, Source};
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::thread::thread_number;
use crate::jobs::neighbors::candidate::Candidate;
use crate::math::vector::{Scalar, Vector};
use crate::ops::metric::expansion::SquaredNorm;
use crate::ops::metric::{Axes, Measure, MetricKind, Step, Variant};
use crate::unrolled;

/// Launched with a thread for each pair.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Decide<T> {
    /// They have units if the kind of metric is the cosine.
    pub rows: Source<T>,
    pub columns: Source<T>,
    /// One for each axis, if the metric has factors.
    pub factors: Global<T>,
    /// Each is a column, with its row in the high word.
    pub pairs: Global<u64>,
    pub distances: Global<T>,
    pub count: u32,
}

impl<T: Scalar> Kernel for Decide<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let (number, width) = (thread_number(), self.rows.table.width);
        if number >= self.count.into() {
            return;
        }
        let (variant, factors) = (Variant::loaded(width), self.factors);
        let has_units = variant.kind == MetricKind::COSINE;
        // SAFETY: the pair's rows are the sources', with the variant's axes, and its distance is this thread's alone.
        unsafe {
            let measure = Measure {
                variant,
                width: T::from_u32(width),
                power: T::zeroed(),
                factor: move |axis: u32| factors.skip(axis.into()).load_vector(),
            };
            let pair = self.pairs.skip(number).load();
            let rows = Rows(
                self.rows.row((pair >> 32) as u32, has_units),
                self.columns.row(pair as u32, has_units),
            );
            self.distances.skip(number).store(measure.distances(rows));
        }
    }
}

#[derive(Clone, Copy)]
struct Rows<T>(Row<T>, Row<T>);

impl<T: Scalar> Axes for Rows<T> {
    type Vector = T;

    const TAKES_HEAVY: bool = false;
    const TAKES_BOX: bool = false;

    #[inline(always)]
    unsafe fn load(self, axis: u32) -> (T, T) {
        // SAFETY: the rows have this axis, which the caller guarantees.
        unsafe { (self.0.value(axis), self.1.value(axis)) }
    }

    #[inline(always)]
    unsafe fn fold(self, axes: Range<u32>, step: impl Step<T>) -> T {
        let mut so_far = T::zeroed();
        // SAFETY: the rows have these axes, which the caller guarantees.
        unsafe { self.each(axes, |u, v, axis| so_far = step(so_far, u, v, axis)) };
        so_far
    }

    #[inline(always)]
    unsafe fn squared_norms(self, axes: u32) -> (T, T) {
        let (mut of_row, mut of_column) = (SquaredNorm::default(), SquaredNorm::default());
        // SAFETY: the rows have these axes, which the caller guarantees.
        unsafe {
            self.each(0..axes, |u, v, _| {
                of_row.include(u);
                of_column.include(v);
            })
        };
        (of_row.value(), of_column.value())
    }
}

impl<T: Scalar> Rows<T> {
    /// Visits the two values on each axis in order. A thread reads rows of its own, so it takes whole sectors at once.
    ///
    /// # Safety
    /// The rows have these axes.
    #[inline(always)]
    unsafe fn each(self, axes: Range<u32>, mut visit: impl FnMut(T, T, u32)) {
        let mut axis = axes.start;
        // SAFETY: the rows have these axes, which the caller guarantees, and groups are read only where aligned.
        unsafe {
            if self.0.is_aligned && self.1.is_aligned && axis.is_multiple_of(4) {
                while axis + 8 <= axes.end {
                    let of_row = [self.0.group(axis), self.0.group(axis + 4)];
                    let of_column = [self.1.group(axis), self.1.group(axis + 4)];
                    unrolled!(PLACE in 0 1 2 3 4 5 6 7 => {
                        let (group, lane) = (PLACE as usize / 4, PLACE as usize % 4);
                        visit(of_row[group].lanes()[lane], of_column[group].lanes()[lane], axis + PLACE);
                    });
                    axis += 8;
                }
            }
            while axis < axes.end {
                let (u, v) = self.load(axis);
                visit(u, v, axis);
                axis += 1;
            }
        }
    }
}

/// For rows with few candidates: each counts those that precede it. Launched with a thread for each pair.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Rank<T> {
    /// As [`Trim`](super::Trim) and [`Decide`] left them.
    pub pairs: Global<u64>,
    pub spans: Global<[u32; 2]>,
    pub candidates: Global<T>,
    /// These two get `k` values for each of the whole job's rows.
    pub indices: Global<u64>,
    pub distances: Global<T>,
    pub first_row: u32,
    pub count: u32,
    pub k: u32,
}

impl<T: Scalar> Kernel for Rank<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let number = thread_number();
        if number >= self.count.into() {
            return;
        }
        // SAFETY: a row's span holds its pairs. Their columns differ, so each gets a rank of its own.
        unsafe {
            let candidate = |place: u64| {
                let column = self.pairs.skip(place).cast::<u32>().load_cached();
                Candidate::new(self.candidates.skip(place).load_cached(), column)
            };
            let (own, row) = (candidate(number), self.pairs.skip(number).load() >> 32);
            let [start, length] = self.spans.skip(row - u64::from(self.first_row)).load();
            let mut rank = 0;
            for place in start..start + length {
                rank += u32::from(candidate(place.into()).precedes(own));
            }
            if rank < self.k {
                let place = row * u64::from(self.k) + u64::from(rank);
                self.indices.skip(place).store(own.index.into());
                self.distances.skip(place).store(own.distance());
            }
        }
    }
}
