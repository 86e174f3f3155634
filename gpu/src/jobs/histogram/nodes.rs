//! Judges the tree's nodes by the keys that their boxes allow: a node is out of reach, in one cell, or to be opened.

use core::ops::Range;

use bytemuck::Zeroable;

use super::quantities::bounded_keys;
use super::shape::Shape;
use super::{CountPairs, Counter, Entry};
use crate::each_lane;
use crate::math::triple::Triple;
use crate::math::vector::{Scalar, Vector};
use crate::schedule::traversal::boxes::{Boxes, rows_in_a_box};
use crate::schedule::traversal::packet::{Register, ScalarOf};
use crate::schedule::traversal::walk::Walker;
use crate::schedule::traversal::{Flags, POINTS_IN_A_LEAF, Packet, Variant};

pub(super) struct Judge<P: Packet> {
    boxes: Boxes<Register<P>>,
    /// The first three of a periodic box.
    sides: Triple<ScalarOf<P>>,
    /// What the widest bin leaves for a node, beside the packet.
    room: ScalarOf<P>,
    /// The leaves before this one that are still to come need no test.
    near_until: u32,
    wraps: bool,
    /// A bit for each of this thread's boxes that may be in reach of those leaves.
    near_boxes: u64,
}

/// The `unsafe` methods need every thread of the packet to make the same call, with the job that the walker is of.
impl<T: Scalar, P: Packet<Rows: Vector<Scalar = T>>> Judge<P> {
    /// # Safety
    /// See the block.
    #[inline(always)]
    pub unsafe fn new(job: &CountPairs<T>, shape: Shape, walker: &Walker<T, P>) -> Self {
        let mut judge = Self {
            boxes: Zeroable::zeroed(),
            sides: walker.sides(),
            room: T::zeroed(),
            near_until: 0,
            near_boxes: u64::MAX,
            wraps: walker.variant.is(Flags::PERIODIC),
        };
        if shape.is(Shape::JUDGES_NODES) {
            judge.boxes = walker.boxes();
            if shape.is(Shape::COUNTS_NODES) {
                // SAFETY: the whole packet is here, which the caller guarantees.
                judge.room = job.widest_bin - unsafe { walker.longest_side() };
            }
        }
        judge
    }

    /// The periodic box's sides, if a pair with the leaf that was last found may go round it.
    #[inline(always)]
    pub fn sides_to_wrap(&self, variant: Variant) -> Option<Triple<T>> {
        (variant.is(Flags::PERIODIC) & self.wraps).then_some(self.sides)
    }

    /// A bit for each of this thread's boxes that may be in reach of the leaf that was last found.
    #[inline(always)]
    pub fn near_boxes(&self) -> u64 {
        self.near_boxes
    }

    /// The first of the leaves whose pairs are to be met, or their end. It counts the nodes that it can on the way.
    ///
    /// # Safety
    /// See the block. The shape judges nodes, the leaves are the tree's, and the counter is the job's.
    #[inline(always)]
    pub unsafe fn next_leaf(
        &mut self,
        (job, shape): (&CountPairs<T>, Shape),
        walker: &Walker<T, P>,
        leaves: Range<u32>,
        counter: &mut impl Counter<T>,
    ) -> u32 {
        if leaves.start < self.near_until {
            return leaves.start;
        }
        let (variant, end) = (walker.variant, leaves.end);
        let in_reach = core::convert::identity(
            #[inline(always)]
            |apart: Triple<Register<P>>| {
                let keys = bounded_keys(shape, apart);
                let mut near = apart
                    .dot(apart)
                    .less(Vector::splat(job.space.reach.squared));
                shape.each_axis(
                    #[inline(always)]
                    |axis| {
                        if shape.is_bounded(shape.quantity(axis)) {
                            near = near
                                & keys
                                    .at(axis)
                                    .at_most(Vector::splat(job.axes.at(axis).highest));
                        }
                    },
                );
                near
            },
        );
        job.space.tree.find(
            0,
            variant.pairs.width,
            leaves,
            #[inline(always)]
            // SAFETY: each node is the tree's, and the whole packet takes the same steps.
            |node, level, first| unsafe {
                if first < self.near_until {
                    return true;
                }
                let gaps = walker.gaps(&self.boxes, self.sides, node);
                let near = in_reach(gaps.least);
                if !P::any(Register::<P>::any(near)) {
                    return false;
                }
                let under = first..end.min(first + (1 << (2 * level)));
                // The threads agree, but only a vote shows that to the builder's check.
                let fits = core::convert::identity(
                    #[inline(always)]
                    |room| shape.is(Shape::COUNTS_NODES) && P::any(gaps.longest_side < room),
                );
                if fits(self.room) && walker.meets_all(under.clone()) {
                    let pairs = (under.end - under.start) * POINTS_IN_A_LEAF * rows_in_a_box::<P>();
                    if count_node::<T, P>((job, shape), [gaps.least, gaps.greatest], pairs, counter)
                    {
                        return false;
                    }
                }
                // Four leaves that are all in reach need no tests of their own, unless they may lie in one cell.
                if level == 0
                    || (level == 1
                        && !fits(self.room + self.room)
                        && !P::any(Register::<P>::any(!in_reach(gaps.greatest))))
                {
                    (self.near_until, self.near_boxes) = (under.end, Register::<P>::bits(near));
                    self.wraps =
                        variant.is(Flags::PERIODIC) && P::any(Register::<P>::any(gaps.wraps));
                }
                true
            },
        )
    }
}

/// Counts so many pairs for each box of rows, if no edge lies between its least and its greatest keys, and says so.
///
/// # Safety
/// The shape counts nodes, the counter is the job's, and every thread of the packet makes this call.
#[inline(always)]
unsafe fn count_node<T: Scalar, P: Packet<Rows: Vector<Scalar = T>>>(
    (job, shape): (&CountPairs<T>, Shape),
    [least, greatest]: [Triple<Register<P>>; 2],
    pairs: u32,
    counter: &mut impl Counter<T>,
) -> bool {
    let (least, greatest) = (bounded_keys(shape, least), bounded_keys(shape, greatest));
    let (mut slots, zero) = (least, Register::<P>::zeroed());
    let (mut is_in_a_bin, mut crosses) = (zero.equals(zero), zero.less(zero));
    // SAFETY: the job has these axes, a slot has a threshold after it, and the whole packet is here.
    unsafe {
        shape.each_axis(
            #[inline(always)]
            |axis| {
                let (binning, least, mut next) = (job.axes.at(axis), least.at(axis), zero);
                let estimates = binning.estimates(shape.spacing(axis), least);
                each_lane!(lane in Register<P> => {
                    let slot = binning.slot::<P>((shape, axis), least.lanes()[lane], estimates.lanes()[lane]);
                    slots.at_mut(axis).lanes_mut()[lane] = T::from_word(slot.into());
                    next.lanes_mut()[lane] = P::read(binning.thresholds.skip(slot.into()));
                });
                crosses = crosses | next.at_most(greatest.at(axis));
                is_in_a_bin = is_in_a_bin & binning.holds(least);
            },
        );
        if P::any(Register::<P>::any(crosses)) {
            return false;
        }
        let bits = Register::<P>::bits(is_in_a_bin);
        each_lane!(lane in Register<P> => {
            if bits >> lane & 1 != 0 {
                let slots = Triple::from_fn(|axis| slots.at_ref(axis).lanes()[lane].to_word() as u32);
                counter.add(job, shape, Entry { group: 0, slots, pairs, weight: None });
            }
        });
    }
    true
}
