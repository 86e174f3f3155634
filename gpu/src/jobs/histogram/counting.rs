//! What a histogram does with the pairs that its walk meets.
//!
//! ```text
//!  a node    is passed over, or counted at once if it lies in one cell     (`nodes`)
//!  a leaf    in bulk, has every pair counted with no test, in a bin or not
//!  a column  otherwise, has its pairs in a bin counted one by one
//! ```

use core::hint::select_unpredictable;
use core::ops::Range;

use bytemuck::Zeroable;

use super::binning::in_last_bits;
use super::nodes::Judge;
use super::seen::{Held, Seen};
use super::shape::{Quantity, Shape};
use super::{Binned, CountPairs, Counter, Kept, quantities};
use crate::arch::global::Global;
use crate::arch::opaque::pinned;
use crate::each_lane;
use crate::math::lattice::MOST_DIMENSIONS;
use crate::math::triple::Triple;
use crate::math::vector::{Four, Scalar, Vector};
use crate::schedule::pairs;
use crate::schedule::traversal::boxes::rows_in_a_box;
use crate::schedule::traversal::cell::Cell;
use crate::schedule::traversal::packet::Register;
use crate::schedule::traversal::points::Place;
use crate::schedule::traversal::visitor::Visitor;
use crate::schedule::traversal::walk::{Mask, PairBatch, Walker};
use crate::schedule::traversal::{
    Columns, Flags, FourColumns, OneColumn, POINTS_IN_A_LEAF, Packet, rank_as_index,
};

pub(super) struct Counting<'a, T, P: Packet, F, C> {
    job: &'a CountPairs<T>,
    shape: Shape,
    walker: &'a Walker<'a, T, P>,
    function: &'a F,
    counter: &'a mut C,
    judge: Judge<P>,
    /// The rows' kinds, and what [`Counting::first_group`] gives for them.
    kinds: [P::Rows; 2],
}

impl<'a, T, P, F, C> Counting<'a, T, P, F, C>
where
    T: Scalar,
    P: Packet<Rows: Vector<Scalar = T>>,
    F: Binned<T>,
    C: Counter<T>,
{
    /// # Safety
    /// As for [`CountPairs::sweep`], and the walker is over the job's space.
    #[inline(always)]
    pub unsafe fn new(
        job: &'a CountPairs<T>,
        shape: Shape,
        walker: &'a Walker<'a, T, P>,
        function: &'a F,
        counter: &'a mut C,
    ) -> Self {
        let shape = shape.of::<T, F>();
        let mut counting = Self {
            job,
            shape,
            walker,
            function,
            counter,
            // SAFETY: the whole packet is here, which the caller guarantees.
            judge: unsafe { Judge::new(job, shape, walker) },
            kinds: [Vector::constant(0.0); 2],
        };
        if shape.is(Shape::KINDS) {
            let (ranks, last) = (walker.ranks(), job.space.rows.count - 1);
            each_lane!(lane in P::Rows => {
                // SAFETY: the index is a row's. Padding takes the last.
                let kind = unsafe { kind::<P>(job.kinds.rows, rank_as_index(ranks.lanes()[lane]).min(last)) };
                counting.kinds[0].lanes_mut()[lane] = T::from_u32(kind);
                counting.kinds[1].lanes_mut()[lane] = T::from_u32(counting.first_group(kind));
            });
        }
        counting
    }

    /// The group of this kind with another, less the other. Within one set, that holds if the other is not the lesser.
    #[inline(always)]
    fn first_group(&self, kind: u32) -> u32 {
        match self.walker.variant.is(Flags::ONE_SET) {
            true => kind * (2 * self.job.kinds.count - kind - 1) / 2,
            false => kind * self.job.kinds.count,
        }
    }

    /// Each pair's group, [in its last bits](in_last_bits).
    #[inline(always)]
    fn groups(&self, cell: Cell<P, OneColumn>) -> P::Rows {
        if !self.shape.is(Shape::KINDS) {
            return Vector::constant(0.0);
        }
        let index = rank_as_index(cell.ranks().1.lanes()[0]);
        // SAFETY: the walk shows only columns that are points.
        let kind = unsafe { kind::<P>(self.job.kinds.columns, index) };
        let mut groups = self.kinds[1] + Vector::splat(T::from_u32(kind));
        if self.walker.variant.is(Flags::ONE_SET) {
            let reversed = self.kinds[0] + Vector::splat(T::from_u32(self.first_group(kind)));
            groups = groups.least(reversed);
        }
        in_last_bits(groups)
    }

    /// The rows' weights and the columns', if the job has weights.
    #[inline(always)]
    fn weights<N: Columns>(&self, cell: Cell<P, N>) -> Option<[N::Of<P::Rows>; 2]> {
        let pairs = cell.variant.pairs;
        if !pairs.weighted {
            return None;
        }
        // SAFETY: weighted points have their weights after their attributes.
        let (rows, columns) = unsafe { cell.read(pairs.width + pairs.attributes) };
        Some([rows, columns])
    }

    /// Counts all the pairs with a leaf.
    ///
    /// # Safety
    /// The shape is the job's, which is in bulk, and the packet [meets all](Walker::meets_all) of the leaf. If an axis
    /// is mu, no pair needs rescaling.
    #[inline(always)]
    unsafe fn add_leaf(&mut self, shape: Shape, leaf: u32) {
        let (walker, variant) = (self.walker, self.walker.variant);
        let mut first = self.job.space.columns.at(variant, leaf * POINTS_IN_A_LEAF);
        // SAFETY: each cell is in the leaf.
        unsafe {
            if const { P::THREADS > 1 } {
                let rows = walker.coordinates().map(P::Plain::repeat::<P::Rows>);
                for _ in 0..pinned(POINTS_IN_A_LEAF / P::Plain::COUNT) {
                    let keys = if variant.pairs.width > MOST_DIMENSIONS {
                        let squared = walker.plain::<P::Plain>(first).squared();
                        Triple(squared, squared, squared)
                    } else {
                        self.keys(shape, [rows, self.columns::<P::Plain, P::Rows>(first)])
                    };
                    self.counter.add_all(self.job, shape, keys);
                    first = first.after(variant, P::Plain::COUNT, false);
                }
                return;
            }
            // A register of rows at a time, as only some may be near.
            let (lanes, zero) = (Register::<P>::LANES, Four::<Register<P>>::zeroed());
            let boxes = lanes.div_ceil(rows_in_a_box::<P>() as usize);
            for start in (0..P::Rows::LANES).step_by(lanes) {
                if self.judge.near_boxes() >> (start / rows_in_a_box::<P>() as usize)
                    & ((1 << boxes) - 1)
                    == 0
                {
                    continue;
                }
                let rows = walker.coordinates().map(
                    #[inline(always)]
                    |rows| Four::repeat(Register::<P>::load(&rows.lanes()[start..])),
                );
                for column in (0..POINTS_IN_A_LEAF).step_by(FourColumns::COUNT as usize) {
                    let keys = self.keys(
                        shape,
                        [
                            rows,
                            self.columns::<FourColumns, Register<P>>(first.skip(column)),
                        ],
                    );
                    let pairs = Kept {
                        kept: zero.equals(zero),
                        keys,
                        ..Kept::none()
                    };
                    self.counter
                        .add_kept(self.job, shape, pairs.in_bins(self.job, shape));
                }
            }
        }
    }

    /// The same a column at a time, for a GPU's job that is not in bulk.
    ///
    /// # Safety
    /// As for [`Counting::add_leaf`], but the job goes by leaves.
    #[inline(always)]
    unsafe fn add_columns(&mut self, leaf: u32) {
        let (walker, shape, zero) = (
            self.walker,
            self.shape.without(Shape::IN_BULK),
            P::Rows::constant(0.0),
        );
        let mut column = (self.job.space.columns).at(walker.variant, leaf * POINTS_IN_A_LEAF);
        for _ in 0..pinned(POINTS_IN_A_LEAF) {
            // SAFETY: the column is in the leaf, and the shape and the groups are the job's.
            unsafe {
                let (cell, columns) = (
                    walker.cell(column, false),
                    self.columns::<OneColumn, P::Rows>(column),
                );
                let pairs = Kept {
                    kept: zero.equals(zero),
                    keys: self.keys(shape.in_bulk(), [walker.coordinates(), columns]),
                    groups: self.groups(cell),
                    weights: self.weights(cell),
                };
                self.counter
                    .add_kept(self.job, shape, pairs.in_bins(self.job, shape));
            }
            column = column.after(walker.variant, 1, false);
        }
    }

    /// The first three coordinates of some columns, each for the rows `V`.
    ///
    /// # Safety
    /// They are the job's, and start at a multiple of their number.
    #[inline(always)]
    unsafe fn columns<N: Columns, V: Vector<Scalar = T>>(
        &self,
        first: Place<T>,
    ) -> Triple<N::Of<V>> {
        Triple::of_width(
            self.walker.variant.pairs.width,
            #[inline(always)]
            // SAFETY: the caller guarantees the columns, and `axis < width`.
            |axis| unsafe { N::read::<P, V>(first.axis(axis)) },
        )
    }

    /// Those of some rows with some columns of the leaf that was last found. A pair past a cutoff is past the last edge.
    #[inline(always)]
    fn keys<V: Vector<Scalar = T>>(&self, shape: Shape, points: [Triple<V>; 2]) -> Triple<V> {
        let of = core::convert::identity(
            #[inline(always)]
            |shape: Shape, pairs: Held<V>| (quantities::keys(shape, pairs), pairs.squared()),
        );
        let (mut keys, squared) = match self.judge.sides_to_wrap(self.walker.variant) {
            None => of(shape, Held::new(points, None)),
            sides => of(shape.without(Shape::MIDPOINT), Held::new(points, sides)),
        };
        if shape.is(Shape::CUT_OFF) {
            let is_near = squared.less(V::splat(self.job.space.reach.squared));
            keys.0 = V::select(is_near, keys.0, V::constant(f64::INFINITY));
        }
        keys
    }
}

/// # Safety
/// The kinds are absent, or have this index.
#[inline(always)]
unsafe fn kind<P: Packet>(kinds: Global<u32>, index: u32) -> u32 {
    match kinds.is_none() {
        true => 0,
        // SAFETY: the caller guarantees the index.
        false => unsafe { P::read(kinds.skip(index.into())) },
    }
}

impl<T, P, F, C> Visitor<P> for Counting<'_, T, P, F, C>
where
    T: Scalar,
    P: Packet<Rows: Vector<Scalar = T>>,
    F: Binned<T>,
    C: Counter<T>,
{
    /// It repays its code for wide rows: a GPU's columns share their loads, and the CPU finds no `r` besides.
    #[inline(always)]
    fn takes_plain(&self) -> bool {
        !F::IS_R
            && self.walker.variant.pairs.width > pairs::Variant::WIDEST_CONSTANT
            && !(self.function.is_long() | self.shape.is(Shape::KINDS) | self.shape.has_axis(1))
    }

    #[inline(always)]
    fn is_ordered(&self) -> bool {
        !F::IS_SYMMETRIC && self.walker.variant.reorders_pairs()
    }

    #[inline(always)]
    fn finds_leaves(&self) -> bool {
        self.shape.is(Shape::JUDGES_NODES)
    }

    #[inline(always)]
    unsafe fn next_leaf(&mut self, leaves: Range<u32>) -> u32 {
        // SAFETY: the judge and the counter are the job's, and the caller guarantees the leaves and the packet.
        unsafe { (self.judge).next_leaf((self.job, self.shape), self.walker, leaves, self.counter) }
    }

    #[inline(always)]
    unsafe fn takes_leaf(&mut self, leaf: u32) -> bool {
        let (shape, walker) = (self.shape, self.walker);
        // SAFETY: the columns have the leaf. Of the keys, only that of mu depends on rescaling.
        unsafe {
            let has_a_loop = match const { P::THREADS > 1 } {
                true => shape.is(Shape::IN_BULK) | shape.is(Shape::BY_LEAVES),
                false => shape.is(Shape::IN_BULK) & shape.is(Shape::BY_LEAVES),
            };
            if !has_a_loop
                || !walker.meets_all(leaf..leaf + 1)
                || (shape.has(Quantity::MU) && walker.needs_rescaling_with(leaf))
            {
                return false;
            }
            if (const { P::THREADS > 1 }) && !shape.is(Shape::IN_BULK) {
                self.add_columns(leaf);
                return true;
            }
            // The CPU has no load-time constants, so the commonest shape gets a loop of its own.
            match (const { P::THREADS == 1 }) && shape == shape.only(Quantity::R) {
                true => self.add_leaf(shape.in_bulk().only(Quantity::R), leaf),
                false => self.add_leaf(shape.in_bulk(), leaf),
            }
        }
        true
    }

    #[inline(always)]
    fn add_all(&mut self, pair: PairBatch<P, P::Plain>) {
        if const { !F::IS_R } {
            let shape = self.shape.only(Quantity::FUNCTION).without(Shape::KINDS);
            let is_a_point = self.walker.ranks().less(Vector::constant(f64::INFINITY));
            let (mut values, mut weights) =
                (self.function.on_axis(0, pair), self.weights(pair.batch));
            // A loop, as each copy of the counting takes much PTX.
            for _ in 0..P::Plain::COUNT {
                let next = P::Plain::rotate::<P::Rows>;
                let (keys, mut of_column) = (next(&mut values), None);
                if let Some([rows, columns]) = &mut weights {
                    of_column = Some([next(rows), next(columns)]);
                }
                let pairs = Kept {
                    kept: is_a_point,
                    keys: Triple(keys, keys, keys),
                    weights: of_column,
                    ..Kept::none()
                };
                // SAFETY: a job that takes plain cells has one axis, and no kinds.
                unsafe {
                    self.counter
                        .add_kept(self.job, shape, pairs.in_bins(self.job, shape))
                };
            }
        }
    }

    #[inline(always)]
    unsafe fn add(&mut self, pair: PairBatch<P, OneColumn>, kept: Mask<P>) {
        let (shape, groups) = (self.shape, self.groups(pair.batch));
        let mut keys = quantities::keys(shape, pair);
        if const { !F::HAS_AXES } {
            keys.0 = self.function.on_axis(0, pair);
        } else if const { !F::IS_R } {
            // A loop, as each copy of a formula takes much PTX.
            for axis in 0..pinned(shape.axes()) {
                if shape.quantity(axis) == Quantity::FUNCTION {
                    let values = self.function.on_axis(axis, pair);
                    crate::unrolled!(AXIS in 0 1 2 => {
                        *keys.at_mut(AXIS) = select_unpredictable(AXIS == axis, values, keys.at(AXIS));
                    });
                }
            }
        }
        let pairs = Kept {
            kept,
            keys,
            groups,
            weights: self.weights(pair.batch),
        };
        // SAFETY: the shape and the groups are the job's.
        unsafe {
            self.counter
                .add_kept(self.job, shape, pairs.in_bins(self.job, shape))
        }
    }
}
