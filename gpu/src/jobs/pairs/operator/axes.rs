//! A sum for each axis of wide points, of a factor times the pair's difference, in time that is linear in the width.
//!
//! The sums lie in a row's tail. So do the factors of up to 64 columns, which then add to a few sums at a time.

use crate::arch::global::Global;
use crate::each_below;
use crate::math::vector::{Scalar, Vector};
use crate::schedule::traversal::cell::Cell;
use crate::schedule::traversal::{Columns, Flags, OneColumn, Packet, Tail};

const COLUMNS_IN_A_RUN: u32 = 64;
const MOST_AXES_AT_ONCE: usize = 8;

#[derive(Clone, Copy)]
pub struct AxisSums {
    tail: Tail,
    /// The columns whose factors wait.
    waiting: u32,
}

/// What the sums are of.
#[derive(Clone, Copy)]
pub struct Contents {
    /// The columns' coordinates, in place of the differences.
    pub is_through_dot: bool,
    /// Also what a term in Rust adds to each by itself.
    pub has_direct: bool,
    /// Whether a factor of zero drops even a pair that is infinitely far, or NaN.
    pub drops: bool,
}

impl AxisSums {
    pub const NONE: Self = Self {
        tail: Tail::NONE,
        waiting: 0,
    };

    /// The sums, the factors, any direct parts of the run, and the columns' addresses.
    pub fn tail_bytes<T>(width: u32, has_direct: bool) -> u64 {
        let values = u64::from(width) * (1 + u64::from(has_direct)) + u64::from(COLUMNS_IN_A_RUN);
        values * size_of::<T>() as u64 + 8 * u64::from(COLUMNS_IN_A_RUN)
    }

    #[inline(always)]
    fn factors<T>(self, width: u32) -> Tail {
        self.tail.skip::<T>(width)
    }

    #[inline(always)]
    fn address<V: Vector>(self, width: u32, slot: u32) -> Global<u64> {
        let addresses = (self.factors::<V::Scalar>(width)).skip::<V::Scalar>(COLUMNS_IN_A_RUN);
        addresses.skip::<u64>(slot).of_thread(V::LANES)
    }

    #[inline(always)]
    fn direct<T>(self, width: u32) -> Tail {
        (self.factors::<T>(width).skip::<T>(COLUMNS_IN_A_RUN)).skip::<u64>(COLUMNS_IN_A_RUN)
    }

    /// # Safety
    /// The tail is this thread's, and has [`AxisSums::tail_bytes`] for the width and the contents.
    #[inline(always)]
    pub unsafe fn new<T: Scalar, P: Packet<Rows: Vector<Scalar = T>>>(
        tail: Tail,
        width: u32,
        contents: Contents,
    ) -> Self {
        let (sums, zero) = (Self { tail, waiting: 0 }, P::Rows::constant(0.0));
        for axis in 0..width {
            // SAFETY: the caller guarantees the room.
            unsafe {
                tail.store::<P, _>(axis, zero);
                if contents.has_direct {
                    sums.direct::<T>(width).store::<P, _>(axis, zero);
                }
            }
        }
        sums
    }

    /// A lane that is no pair has a factor of zero.
    ///
    /// # Safety
    /// It was [made](AxisSums::new) for the cell's rows, and for these contents.
    #[inline(always)]
    pub unsafe fn add<T: Scalar, P: Packet<Rows: Vector<Scalar = T>>, C: Columns>(
        &mut self,
        cell: Cell<P, C>,
        mut factors: C::Of<P::Rows>,
        contents: Contents,
    ) {
        let width = cell.variant.pairs.width;
        // SAFETY: the tail has a slot for each column of a run.
        unsafe {
            if self.waiting + C::COUNT > COLUMNS_IN_A_RUN {
                self.end_run(cell.at_column(cell.address_of(0)), contents);
            }
            for column in 0..C::COUNT {
                let factors = C::rotate::<P::Rows>(&mut factors);
                self.factors::<T>(width)
                    .store::<P, _>(self.waiting, factors);
                P::store(
                    self.address::<P::Rows>(width, self.waiting),
                    cell.address_of(column),
                );
                self.waiting += 1;
            }
        }
    }

    /// # Safety
    /// It was [made](AxisSums::new) with direct parts, for this width, which the axis is below.
    #[inline(always)]
    pub unsafe fn add_direct<T: Scalar, P: Packet<Rows: Vector<Scalar = T>>>(
        &self,
        (axis, width): (u32, u32),
        values: P::Rows,
    ) {
        // SAFETY: the caller guarantees the axis.
        unsafe { self.direct::<T>(width).add::<P, _>(axis, values) }
    }

    /// Adds the columns that wait. The cell's own column is not read.
    ///
    /// # Safety
    /// As for [`AxisSums::add`].
    #[inline(always)]
    pub unsafe fn end_run<T: Scalar, P: Packet<Rows: Vector<Scalar = T>>>(
        &mut self,
        cell: Cell<P, OneColumn>,
        contents: Contents,
    ) {
        // A CPU's packet takes four registers for each.
        let at_once = if P::THREADS > 1 { MOST_AXES_AT_ONCE } else { 2 };
        let (width, zero) = (cell.variant.pairs.width, P::Rows::constant(0.0));
        // Another system's point, or one out of reach, may be infinitely far.
        let is_guarded =
            contents.drops | cell.variant.is(Flags::BATCHED) | cell.variant.is(Flags::LIMITED);
        let mut first = 0;
        // SAFETY: each slot that waits has a column of the job, and each axis is below the width.
        unsafe {
            while first < width {
                let mut sums = [zero, zero, zero, zero, zero, zero, zero, zero];
                for slot in 0..self.waiting {
                    let factors: P::Rows = self.factors::<T>(width).load::<P, _>(slot);
                    let cell = cell.at_column(P::load(self.address::<P::Rows>(width, slot)));
                    each_below!(k < MOST_AXES_AT_ONCE => {
                        if k < at_once {
                            let mut along = cell.along((first + k as u32).min(width - 1), contents.is_through_dot);
                            if is_guarded {
                                along = along.unless_zero(factors);
                            }
                            sums[k] = factors.mul_add(along, sums[k]);
                        }
                    });
                }
                each_below!(k < MOST_AXES_AT_ONCE => {
                    let axis = first + k as u32;
                    if k < at_once && axis < width {
                        if contents.has_direct {
                            sums[k] = sums[k] + self.direct::<T>(width).load::<P, _>(axis);
                            self.direct::<T>(width).store::<P, _>(axis, zero);
                        }
                        self.tail.add::<P, _>(axis, sums[k]);
                    }
                });
                first += at_once as u32;
            }
        }
        self.waiting = 0;
    }
}
