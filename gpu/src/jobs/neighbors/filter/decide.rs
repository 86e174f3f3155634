//! Gives candidates their exact distances, and ranks them. A thread takes a pair, and memory limits the speed.

use core::ops::Range;

use bytemuck::Zeroable;

use super::source::{Row, Source};
use super::stage::{BYTES_FOR_A_SIDE, Staged, arrive};
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::thread::{THREADS_IN_A_BLOCK, block_idx_x, thread_idx_x, thread_number};
use crate::jobs::neighbors::candidate::Candidate;
use crate::math::vector::{Four, Scalar, Vector};
use crate::ops::metric::expansion::{Expansion, SquaredNorm};
use crate::ops::metric::{Axes, Measure, MetricKind, Step, Variant};
use crate::{each_lane, unrolled};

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

    /// The places of this block's pairs, of so many in all. There may be none, or more than it has threads.
    ///
    /// # Safety
    /// The launch has the blocks of the rows in the order, if there is one.
    #[inline(always)]
    unsafe fn my_pairs(self, count: u32) -> Range<u32> {
        let (block, in_a_row) = (block_idx_x(), self.blocks_in_a_row.max(1));
        if self.order.is_none() {
            return block * THREADS_IN_A_BLOCK..count;
        }
        // SAFETY: the order has this block's row, which has a span.
        let [start, length] = unsafe {
            let row = self.order.skip((block / in_a_row).into()).load();
            self.spans.skip(row.into()).load()
        };
        start + block % in_a_row * THREADS_IN_A_BLOCK..start + length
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
    /// Whether neighbouring pairs seldom have one row, so that the rows are [staged](Staged) as the columns are.
    pub stages_rows: bool,
}

impl<T: Scalar> Kernel for Decide<T> {
    fn shared_bytes(&self) -> u32 {
        (1 + u32::from(self.stages_rows)) * BYTES_FOR_A_SIDE
    }

    #[inline(always)]
    unsafe fn run(self) {
        // SAFETY: the launch is as the visits say.
        let (places, width) = (
            unsafe { self.visits.my_pairs(self.count) },
            self.rows.table.width,
        );
        if places.start >= places.end {
            return;
        }
        // Threads past the end take the last pair, so the whole block stages.
        let place = places.start + thread_idx_x();
        let number = u64::from(place.min(places.end - 1));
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
                true => rows.in_one_pass(measure, self.stages_rows),
                false => measure.distances(rows),
            };
            if place < places.end {
                self.distances.skip(number).store(distance);
            }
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
        unsafe {
            (
                self.0.prepared(self.0.value(axis)),
                self.1.prepared(self.1.value(axis)),
            )
        }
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
    /// As for that, and every thread of the block makes this call, with the shared memory of the sides that it stages.
    #[inline(always)]
    unsafe fn in_one_pass(
        self,
        measure: Measure<T, impl Fn(u32) -> T + Copy>,
        stages_rows: bool,
    ) -> T {
        let (variant, expansion) = (measure.variant, Expansion::<T>::new(measure.variant.axes));
        let (Self(row, column), mut sums) = (self, Sums::new());
        let (lines, in_a_line) = (row.lines().min(column.lines()), Staged::<T>::AXES_IN_A_LINE);
        // SAFETY: the rows have the lines and the axes, and the whole block is here, which the caller guarantees.
        unsafe {
            let (rows, columns) = (Staged::new(row, 1), Staged::new(column, 0));
            let start = |line: u32| {
                rows.start(line, stages_rows & (line < lines));
                columns.start(line, line < lines);
            };
            start(0);
            for line in 0..lines {
                arrive();
                start(line + 1);
                let of_row = if stages_rows {
                    rows.line(line)
                } else {
                    row.line(line)
                };
                let of_column = columns.line(line);
                unrolled!(PART in 0 1 2 3 4 5 6 7 => {
                    let (u, v) = (of_row[PART as usize], of_column[PART as usize]);
                    each_lane!(lane in T::Widest => {
                        sums.include(row.prepared(u.lanes()[lane]), column.prepared(v.lanes()[lane]));
                    });
                });
                sums.reach((line + 1) * in_a_line, variant, expansion);
            }
            for axis in lines * in_a_line..variant.axes {
                let (u, v) = self.load(axis);
                sums.include(u, v);
                sums.reach(axis + 1, variant, expansion);
            }
        }
        let Sums {
            of_row,
            of_column,
            products,
            squares,
        } = sums;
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

/// All that a pair's expansion can need.
struct Sums<T> {
    of_row: SquaredNorm<T>,
    of_column: SquaredNorm<T>,
    /// Each is the total of the runs that have ended, and the sum of the one that has not.
    products: [T; 2],
    squares: [T; 2],
}

impl<T: Scalar> Sums<T> {
    #[inline(always)]
    fn new() -> Self {
        Self {
            of_row: SquaredNorm::default(),
            of_column: SquaredNorm::default(),
            products: [T::zeroed(); 2],
            squares: [T::zeroed(); 2],
        }
    }

    #[inline(always)]
    fn include(&mut self, u: T, v: T) {
        self.of_row.include(u);
        self.of_column.include(v);
        self.products[1] = u.mul_add(v, self.products[1]);
        self.squares[1] = (u - v).mul_add(u - v, self.squares[1]);
    }

    /// Ends the runs that so many axes complete. Every run is whole lines, and a power of two.
    #[inline(always)]
    fn reach(&mut self, axes: u32, variant: Variant, expansion: Expansion<T>) {
        let ended =
            |[total, part]: [T; 2], run: u32| match axes == variant.axes || axes & (run - 1) == 0 {
                true => [total + part, T::zeroed()],
                false => [total, part],
            };
        self.products = ended(self.products, expansion.run);
        self.squares = ended(self.squares, variant.run());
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
