//! The runs that a thread has in its registers.

use bytemuck::Zeroable;

use crate::jobs::columns::Variant;
use crate::ops::reduce::{Cell, ReduceCells, Stretch};

/// The loads that a thread has in flight, up to `most`. Each has a copy of the reduction's code, and a user's
/// large state takes longer to combine than a cell does to arrive.
pub const fn steps_in_a_batch<X: ReduceCells>(most: usize) -> usize {
    if X::ONLY.is_some() && size_of::<X::Partial>() > 128 {
        1
    } else {
        most
    }
}

pub struct Runs<X: ReduceCells, T: Cell, const N: usize> {
    pub reduction: X,
    pub variant: Variant,
    pub held: X::Runs<T, N>,
    /// The values that were present, if the variant skips any.
    counts: [u32; N],
}

impl<X: ReduceCells, T: Cell, const N: usize> Runs<X, T, N> {
    #[inline(always)]
    pub fn new(reduction: X) -> Self {
        Self {
            reduction,
            variant: Variant::loaded(),
            held: Zeroable::zeroed(),
            counts: Zeroable::zeroed(),
        }
    }

    #[inline(always)]
    fn value(&self, cell: T) -> T::Value {
        match T::IS_FLOAT {
            true => T::value_of(self.variant.scaled(cell).bits()),
            false => T::value_of(cell.bits() ^ self.reduction.bias()),
        }
    }

    #[inline(always)]
    pub fn start(&mut self, lane: usize, first: T, step: u32) {
        let first = (self.value(first), step);
        self.reduction
            .start_run::<T, N>(&mut self.held, lane, first);
    }

    /// Whether the `present` values, a bit for each, are a run's first. It is then to [start](Runs::start) afresh.
    #[inline(always)]
    pub fn are_first(&self, lane: usize, present: u32) -> bool {
        self.variant.skips_any() & (self.counts[lane] == 0) & (present != 0)
    }

    #[inline(always)]
    pub fn count(&mut self, lane: usize, present: u32) {
        self.counts[lane] += present.count_ones();
    }

    /// Does all that the variant does with one cell, given its bit in any mask, and its row and column.
    #[inline(always)]
    pub fn add(
        &mut self,
        lane: usize,
        step: u32,
        (cell, is_valid): (T, bool),
        (row, column): (u64, u64),
    ) {
        let present = (is_valid & !(T::IS_FLOAT & self.variant.skips(cell))).into();
        if self.are_first(lane, present) {
            self.start(lane, cell, step);
        }
        self.count(lane, present);
        let stretch = Stretch::<T, 1> {
            lane,
            first_step: step,
            values: [self.value(cell)],
            present,
            rows: [row],
            column,
        };
        self.reduction
            .add_cells::<T, N, 1>(&mut self.held, &stretch);
    }

    /// A run's partial after so many steps, given the row of each step.
    #[inline(always)]
    pub fn end(&self, lane: usize, steps: u32, row_of: impl Fn(u32) -> u64 + Copy) -> X::Partial {
        let count = if self.variant.skips_any() {
            self.counts[lane]
        } else {
            steps
        };
        match count {
            0 => self.reduction.empty(),
            _ => self
                .reduction
                .of_run::<T, N>(&self.held, lane, count, row_of),
        }
    }
}
