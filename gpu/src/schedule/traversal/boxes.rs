//! Bounds on the differences between a packet's rows and a node's points, of up to three coordinates.
//!
//! A few neighbouring rows share a box, and a lane tests that. It is nearly as tight as testing each row, and a jump of
//! the curve spoils only one box. The bounds are rounded as a pair's differences are, so they hold exactly.

use core::ops::Range;

use bytemuck::Zeroable;

use super::packet::Register;
use super::points::Place;
use super::tree::Node;
use super::walk::{PairBatch, Walker};
use super::{Columns, Flags, POINTS_IN_A_LEAF, Packet};
use crate::each_lane;
use crate::math::triple::Triple;
use crate::math::vector::{Scalar, Vector};
use crate::schedule::pairs::Separation;
use crate::schedule::tiling::Tile;

/// The least and the greatest coordinates of each box.
pub(crate) type Boxes<V> = [Triple<V>; 2];

#[inline(always)]
pub(crate) fn rows_in_a_box<P: Packet>() -> u32 {
    (P::Rows::LANES / Register::<P>::LANES) as u32
}

/// How far each box is from a node.
pub(crate) struct Gaps<V: Vector> {
    /// On each axis, by the minimum image.
    pub least: Triple<V>,
    pub greatest: Triple<V>,
    /// Whether a pair may go round the periodic box.
    pub wraps: V::Mask,
    /// That of the node's own box.
    pub longest_side: V::Scalar,
}

impl<T: Scalar, P: Packet<Rows: Vector<Scalar = T>>> Walker<'_, T, P> {
    /// Those of this thread's rows.
    #[inline(always)]
    pub fn boxes(&self) -> Boxes<Register<P>> {
        let (rows, mut boxes): (_, Boxes<Register<P>>) = (self.coordinates(), Zeroable::zeroed());
        crate::unrolled!(AXIS in 0 1 2 => {
            each_lane!(row in P::Rows => {
                let (lane, value) = (row / rows_in_a_box::<P>() as usize, rows.at_ref(AXIS).lanes()[row]);
                let [low, high] = &mut boxes;
                let (low, high) = (&mut low.at_mut(AXIS).lanes_mut()[lane], &mut high.at_mut(AXIS).lanes_mut()[lane]);
                (*low, *high) = match row % rows_in_a_box::<P>() as usize {
                    0 => (value, value),
                    _ => (low.lesser(value), high.greater(value)),
                };
            });
        });
        boxes
    }

    /// That of the box around the whole packet.
    ///
    /// # Safety
    /// Every thread of the packet makes this call.
    #[inline(always)]
    pub unsafe fn longest_side(&self) -> T {
        let sides = self.coordinates().map(
            #[inline(always)]
            // SAFETY: the whole packet is here, which the caller guarantees.
            |values| unsafe { P::least(values.negated()).negated() - P::least(values) },
        );
        sides.reduce(T::greater)
    }

    /// The `sides` are the [walker's](Walker::sides).
    ///
    /// # Safety
    /// The node is in the space's tree.
    #[inline(always)]
    pub unsafe fn gaps(
        &self,
        [lows, highs]: &Boxes<Register<P>>,
        sides: Triple<T>,
        node: Node<T>,
    ) -> Gaps<Register<P>> {
        // SAFETY: the caller guarantees the node.
        let ([low, high], zero) = (unsafe { self.bounds(node) }, Register::<P>::zeroed());
        let mut gaps = Gaps {
            least: Triple(zero, zero, zero),
            greatest: Triple(zero, zero, zero),
            wraps: zero.less(zero),
            longest_side: high.minus(low).reduce(T::greatest),
        };
        crate::unrolled!(AXIS in 0 1 2 => {
            if AXIS < self.variant.pairs.width {
                let above = lows.at(AXIS) - Vector::splat(high.at(AXIS));
                let below = Register::<P>::splat(low.at(AXIS)) - highs.at(AXIS);
                let (mut least, mut greatest) = (zero.greatest(above).greatest(below), above.least(below).magnitude());
                if self.variant.is(Flags::PERIODIC) {
                    let side = Register::<P>::splat(sides.at(AXIS));
                    gaps.wraps = gaps.wraps | (side - greatest).less(greatest);
                    (least, greatest) = (least.least(side - greatest), greatest.least(side - least));
                }
                (*gaps.least.at_mut(AXIS), *gaps.greatest.at_mut(AXIS)) = (least, greatest);
            }
        });
        gaps
    }

    /// Whether each of the packet's rows makes a pair with each column of these leaves, in a total without systems.
    #[inline(always)]
    pub fn meets_all(&self, leaves: Range<u32>) -> bool {
        let after = self.first_row + P::ROWS;
        (after <= self.space.rows.count)
            & (leaves.end <= self.space.columns.count / POINTS_IN_A_LEAF)
            & (!self.variant.is(Flags::ONE_SET) | (after <= leaves.start * POINTS_IN_A_LEAF))
    }

    /// The first three of a periodic box, with zeros for any that the job lacks.
    #[inline(always)]
    pub fn sides(&self) -> Triple<T> {
        Triple::of_width(
            self.variant.pairs.width * u32::from(self.variant.is(Flags::PERIODIC)),
            #[inline(always)]
            // SAFETY: a periodic job has a side for each axis.
            |axis| unsafe { P::read(self.space.sides.skip(axis.into())) },
        )
    }

    /// The pairs with some columns, without rescaling.
    ///
    /// # Safety
    /// As for [`Walker::cell`], in a job without lattices.
    #[inline(always)]
    pub unsafe fn plain<C: Columns>(&self, columns: Place<T>) -> PairBatch<P, C> {
        // SAFETY: the caller guarantees the columns, and the variant is the job's.
        unsafe {
            Separation::new(
                self.cell(columns, false),
                self.variant.pairs,
                Tile::ORIGIN,
                false,
            )
        }
    }
}
