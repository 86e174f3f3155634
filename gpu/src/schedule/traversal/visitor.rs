//! What a [walk](super::walk) shows its pairs to.

use core::ops::Range;

use super::near::NearColumns;
use super::packet::ScalarOf;
use super::walk::{Mask, PairBatch};
use super::{OneColumn, Packet};

/// What a thread does with the pairs that it meets.
pub(crate) trait Visitor<P: Packet> {
    /// As [`Recorder::TAKES_TWO_CELLS`](super::Recorder::TAKES_TWO_CELLS).
    const TAKES_TWO_CELLS: bool = false;

    /// Whether the packet's [plain](Packet::Plain) cells may be given to [`Visitor::add_all`].
    #[inline(always)]
    fn takes_plain(&self) -> bool {
        false
    }

    /// As [`Cell::is_ordered`](super::cell::Cell::is_ordered).
    #[inline(always)]
    fn is_ordered(&self) -> bool {
        false
    }

    /// Whether it searches the tree by itself, with [`Visitor::next_leaf`].
    #[inline(always)]
    fn finds_leaves(&self) -> bool {
        false
    }

    /// The first of these leaves that it is to be shown, or their end.
    ///
    /// # Safety
    /// It finds leaves, these are the tree's, and every thread of the packet makes this call.
    #[inline(always)]
    unsafe fn next_leaf(&mut self, leaves: Range<u32>) -> u32 {
        leaves.start
    }

    /// Whether it has taken all the pairs with this leaf by itself.
    ///
    /// # Safety
    /// The columns have the leaf, and every thread of the packet makes this call.
    #[inline(always)]
    unsafe fn takes_leaf(&mut self, _: u32) -> bool {
        false
    }

    /// Whether it has taken a leaf's columns as they are, in place of their pairs.
    #[inline(always)]
    fn takes_columns(&mut self, _: NearColumns<ScalarOf<P>>) -> bool {
        false
    }

    #[inline(always)]
    fn add_all(&mut self, _: PairBatch<P, P::Plain>) {}

    /// # Safety
    /// `kept` has only lanes whose row is a point, and in a limited job only pairs within the reach.
    unsafe fn add(&mut self, pair: PairBatch<P, OneColumn>, kept: Mask<P>);

    /// In a mirrored job, comes after each plain cell.
    ///
    /// # Safety
    /// Every thread of the packet makes this call.
    #[inline(always)]
    unsafe fn pass_on(&mut self) {}

    /// In a mirrored job, comes when the thread holds the sums of the four columns from this position.
    ///
    /// # Safety
    /// The set has those columns, and no other thread holds their sums in this round.
    #[inline(always)]
    unsafe fn end_ring(&mut self, _: u32) {}

    /// Comes after at most four leaves' worth of columns, and last of all.
    #[inline(always)]
    fn end_run(&mut self) {}
}
