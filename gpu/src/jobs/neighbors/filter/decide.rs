//! Gives candidates their exact distances, and ranks them. A thread takes a pair, and memory limits the speed.

use core::ops::Range;

use bytemuck::Zeroable;

use super::source::{Row, Source};
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::thread::{THREADS_IN_A_BLOCK, block_idx_x, thread_idx_x, thread_number};
use crate::jobs::neighbors::candidate::Candidate;
use crate::math::vector::{Four, Scalar, Vector};
use crate::ops::metric::expansion::{Expansion, SquaredNorm};
use crate::ops::metric::{Axes, Measure, MetricKind, Step, Variant};
use crate::unrolled;

/// An order for rows with long lists, in which those that share candidates come together and find them in the L2 cache.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Visits {
    /// The place of each row among the spans, or none if the pairs go as they lie.
    pub order: Global<u32>,
    /// As [`Trim`](super::Trim) left them.
    pub spans: Global<[u32; 2]>,
    /// Enough for the longest span.
    pub blocks_in_a_row: u32,
}

impl Visits {
    pub const NONE: Self = Self {
        order: Global::NONE,
        spans: Global::NONE,
        blocks_in_a_row: 1,
    };

    /// The place of this thread's pair, which is past the last if it has none.
    ///
    /// # Safety
    /// The launch has the blocks of the rows in the order, if there is one.
    #[inline(always)]
    unsafe fn my_pair(self) -> u64 {
        if self.order.is_none() {
            return thread_number();
        }
        let (block, in_a_row) = (block_idx_x(), self.blocks_in_a_row.max(1));
        // SAFETY: the order has this block's row, which has a span.
        let [start, length] = unsafe {
            let row = self.order.skip((block / in_a_row).into()).load();
            self.spans.skip(row.into()).load()
        };
        let place = block % in_a_row * THREADS_IN_A_BLOCK + thread_idx_x();
        if place < length { (start + place).into() } else { u64::MAX }
    }
}

/// Launched with a thread for each pair, or with the blocks that the visits say.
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
    pub visits: Visits,
    pub count: u32,
}

impl<T: Scalar> Kernel for Decide<T> {
    #[inline(always)]
    unsafe fn run(self) {
        // SAFETY: the launch is as the visits say.
        let (number, width) = (unsafe { self.visits.my_pair() }, self.rows.table.width);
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
            let distance = match variant.expands() {
                true => rows.in_one_pass(measure),
                false => measure.distances(rows),
            };
            self.distances.skip(number).store(distance);
        }
    }
}

#[derive(Clone, Copy)]
struct Rows<T>(Row<T>, Row<T>);

impl<T: Scalar> Axes for Rows<T> {
    type Vector = T;

    const TAKES_HEAVY: bool = false;
    const TAKES_BOX: bool = false;
    const EXPANDS: bool = false;

    #[inline(always)]
    unsafe fn load(self, axis: u32) -> (T, T) {
        // SAFETY: the rows have this axis, which the caller guarantees.
        unsafe { (self.0.prepared(self.0.value(axis)), self.1.prepared(self.1.value(axis))) }
    }

    #[inline(always)]
    unsafe fn fold(self, axes: Range<u32>, step: impl Step<T>) -> T {
        let mut so_far = T::zeroed();
        // SAFETY: the rows have these axes, which the caller guarantees.
        unsafe { self.each(axes, |u, v, axis| so_far = step(so_far, u, v, axis)) };
        so_far
    }
}

impl<T: Scalar> Rows<T> {
    /// [`Measure::distances`] for a variant that expands. That reads the rows up to three times, and here they come
    /// from main memory each time, so this takes all three sums at once.
    ///
    /// # Safety
    /// As for that.
    #[inline(always)]
    unsafe fn in_one_pass(self, measure: Measure<T, impl Fn(u32) -> T + Copy>) -> T {
        let (variant, expansion) = (measure.variant, Expansion::<T>::new(measure.variant.axes));
        let (mut of_row, mut of_column) = (SquaredNorm::default(), SquaredNorm::default());
        // Each is the total of the runs that have ended, and the sum of the one that has not.
        let (mut products, mut squares, mut start) = ([T::zeroed(); 2], [T::zeroed(); 2], 0);
        while start < variant.axes {
            let end = variant.axes.min(start + expansion.run.min(variant.run()));
            // SAFETY: the rows have the variant's axes, which the caller guarantees.
            unsafe {
                self.each(
                    start..end,
                    #[inline(always)]
                    |u, v, _| {
                        products[1] = u.mul_add(v, products[1]);
                        squares[1] = (u - v).mul_add(u - v, squares[1]);
                        of_row.include(u);
                        of_column.include(v);
                    },
                )
            };
            let closed = |[total, part]: [T; 2], run: u32| match end == variant.axes || end & (run - 1) == 0 {
                true => [total + part, T::zeroed()],
                false => [total, part],
            };
            (products, squares, start) = (closed(products, expansion.run), closed(squares, variant.run()), end);
        }
        let norms = match variant.has_unit_rows() {
            true => T::constant(2.0),
            false => of_row.value() + of_column.value(),
        };
        match expansion.squares(norms, products[0]) {
            (accepted, true) => measure.of_squares(accepted),
            // SAFETY: the rows have the variant's axes, and no threads work together on them.
            _ => unsafe { measure.of_any_squares(self, squares[0]) },
        }
    }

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
                while axis + 16 <= axes.end {
                    let mut groups = [(Four::<T>::zeroed(), Four::<T>::zeroed()); 4];
                    unrolled!(GROUP in 0 1 2 3 => {
                        groups[GROUP as usize] = (self.0.group(axis + 4 * GROUP), self.1.group(axis + 4 * GROUP));
                    });
                    unrolled!(PLACE in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 => {
                        let ((u, v), lane) = (groups[PLACE as usize / 4], PLACE as usize % 4);
                        visit(self.0.prepared(u.lanes()[lane]), self.1.prepared(v.lanes()[lane]), axis + PLACE);
                    });
                    axis += 16;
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
