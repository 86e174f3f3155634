//! The bounds of a set's leaves, of each four of those, and so on up.

use core::ops::Range;

use super::{Flags, Memory, Variant};
use crate::arch::global::Global;
use crate::math::periodic;
use crate::math::vector::{Scalar, Vector, power_of_two};

/// Its shape follows from the number of leaves, so it holds no links and a search needs no stack.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tree<T> {
    pub nodes: Global<T>,
    pub leaves: u32,
}

impl<T: Scalar> Tree<T> {
    /// The root's level. The leaves' is 0.
    #[inline(always)]
    pub fn top(self) -> u32 {
        (u32::BITS - self.leaves.saturating_sub(1).leading_zeros()).div_ceil(2)
    }

    #[inline(always)]
    pub fn nodes_on(self, level: u32) -> u32 {
        (self.leaves + (1 << (2 * level)) - 1) >> (2 * level)
    }

    /// The values that it has room for.
    pub fn size(self, width: u32) -> u64 {
        u64::from(self.first_slot(self.top() + 1)) * u64::from(Node::<T>::values(width))
    }

    #[inline(always)]
    fn first_slot(self, level: u32) -> u32 {
        2 * self.leaves - ((2 * self.leaves) >> level) + level
    }

    #[inline(always)]
    pub(crate) fn node(self, width: u32, level: u32, number: u32) -> Node<T> {
        let slot = u64::from(self.first_slot(level) + number);
        Node(self.nodes.skip(slot * u64::from(Node::<T>::values(width))))
    }

    /// The first of the `leaves` such that it and the nodes on the way to it are `wanted`, or their end.
    #[inline(always)]
    pub(crate) fn next(
        self,
        width: u32,
        leaves: Range<u32>,
        wanted: impl Fn(Node<T>) -> bool,
    ) -> u32 {
        self.next_on(0, width, leaves, wanted)
    }

    /// As [`Tree::next`], but asks of no node below the `lowest` level.
    #[inline(always)]
    pub(crate) fn next_on(
        self,
        lowest: u32,
        width: u32,
        leaves: Range<u32>,
        wanted: impl Fn(Node<T>) -> bool,
    ) -> u32 {
        self.find(
            lowest,
            width,
            leaves,
            #[inline(always)]
            |node, _, _| wanted(node),
        )
    }

    /// As [`Tree::next_on`], and also tells `wanted` a node's level and the first of the leaves that is under it.
    #[inline(always)]
    pub(crate) fn find(
        self,
        lowest: u32,
        width: u32,
        leaves: Range<u32>,
        mut wanted: impl FnMut(Node<T>, u32, u32) -> bool,
    ) -> u32 {
        let top = self.top();
        let highest_from = |leaf: u32| (leaf.trailing_zeros() / 2).max(lowest).min(top);
        let (mut leaf, mut level) = (leaves.start, highest_from(leaves.start));
        while leaf < leaves.end {
            if !wanted(self.node(width, level, leaf >> (2 * level)), level, leaf) {
                if lowest > 0 {
                    leaf &= u32::MAX << (2 * level);
                }
                leaf += 1 << (2 * level);
                level = highest_from(leaf);
            } else if level <= lowest {
                return leaf;
            } else {
                level -= 1;
            }
        }
        leaves.end
    }
}

/// Pairs of values: first the least rank and a [shrinkage](Node::SHRINKAGE), negated if a bound needs rescaling;
/// then each axis's least and greatest coordinate. Those are points' own, so nothing is rounded.
#[derive(Clone, Copy)]
pub(crate) struct Node<T>(Global<T>);

impl<T: Scalar> Node<T> {
    /// Times this, the distance to a node's box is below that to any point in it, however each is rounded.
    /// A node whose points are in one spot has 1 instead, as the distances are then the same.
    pub const SHRINKAGE: f64 = 1.0 - power_of_two(if size_of::<T>() == 4 { -10 } else { -39 });

    #[inline(always)]
    fn values(width: u32) -> u32 {
        2 * width + 2
    }

    #[inline(always)]
    pub fn heading(self) -> Global<[T; 2]> {
        self.0.cast()
    }

    #[inline(always)]
    pub fn bounds(self, axis: u32) -> Global<[T; 2]> {
        self.heading().skip(u64::from(axis) + 1)
    }

    /// How far coordinates are from its range on their axis. No point in it has a lesser gap.
    ///
    /// # Safety
    /// The node is in a tree that is complete, and has the axis, as do the `sides` of a periodic job.
    #[inline(always)]
    pub unsafe fn gap<M: Memory, V: Vector<Scalar = T>>(
        self,
        (variant, sides): (Variant, Global<T>),
        axis: u32,
        coordinates: V,
    ) -> V {
        // SAFETY: the node is written, and has this axis, which the caller guarantees.
        let [low, high]: [T; 2] = unsafe { M::read(self.bounds(axis).cast::<T>()) };
        let (below, above) = (V::splat(low) - coordinates, coordinates - V::splat(high));
        let direct = below.greater(above).greater(V::zeroed());
        if !variant.is(Flags::PERIODIC) {
            return direct;
        }
        // SAFETY: the sides of a periodic job have this axis, which the caller guarantees.
        let side = V::splat(unsafe { M::read(sides.skip(axis.into())) });
        direct.lesser(periodic::gap(below.lesser(above), side))
    }
}
