//! The leaves and the columns that are near a packet, in one [image](super::images) of one system.
//!
//! ```text
//!  nodes     of 16 leaves or more: a row in each lane, against the node
//!  leaves    a leaf in each lane, against the packet's box; then those that pass, as nodes are
//!  columns   a column in each lane, against the packet's box
//! ```
//!
//! The box makes most tests cheap. The rows' own test keeps a packet that is spread out from meeting all
//! that lies between them. Each bound is computed as a pair's displacement is, so rounding hides no pair.

use core::ops::Range;

use bytemuck::Zeroable;

use super::images::{Image, System};
use super::packet::{Register, ScalarOf};
use super::points::Place;
use super::tasks::Portion;
use super::tree::Node;
use super::visitor::Visitor;
use super::walk::{Mask, PairBatch, Walker};
use super::{Flags, OneColumn, POINTS_IN_A_LEAF, Packet, Space, Variant};
use crate::math::lattice::MOST_DIMENSIONS;
use crate::math::triple::Triple;
use crate::math::vector::{Scalar, Vector, power_of_two};

/// The level of the nodes whose leaves are tested together, and the number of those.
const GROUP_LEVEL: u32 = 2;
const IN_A_GROUP: u32 = 1 << (2 * GROUP_LEVEL);
const _: () = assert!(IN_A_GROUP == POINTS_IN_A_LEAF);

/// The columns of one leaf that may be in reach of a packet's rows, by one image.
pub struct NearColumns<'a, T> {
    /// Those of the whole system.
    pub rows: Range<u32>,
    pub image: &'a Image<T>,
    /// The position of the leaf's first column, and a bit for each from there on.
    pub first: u32,
    pub bits: u32,
}

/// Passes on the columns that a packet would meet.
struct Gatherer<F>(F);

impl<P: Packet, F: FnMut(NearColumns<ScalarOf<P>>)> Visitor<P> for Gatherer<F> {
    #[inline(always)]
    fn takes_columns(&mut self, columns: NearColumns<ScalarOf<P>>) -> bool {
        self.0(columns);
        true
    }

    #[inline(always)]
    unsafe fn add(&mut self, _: PairBatch<P, OneColumn>, _: Mask<P>) {}
}

impl<T: Scalar> Space<T> {
    /// Shows the columns that may be in reach of the packet which starts at this row, system by system.
    ///
    /// # Safety
    /// The space is complete and as the variant says, which [goes by corners](Variant::goes_by_corners). The row is
    /// one of its own and a multiple of the packet's rows, and every thread of the packet makes this call.
    #[inline(always)]
    pub unsafe fn each_near<P: Packet<Rows: Vector<Scalar = T>>>(
        &self,
        variant: Variant,
        row: u32,
        visit: impl FnMut(NearColumns<T>),
    ) {
        // SAFETY: the caller guarantees the space, the row and the packet.
        unsafe {
            Walker::<T, P>::new(self, variant, row)
                .walk(Portion::of(0..self.columns.leaves()), &mut Gatherer(visit))
        }
    }
}

impl Variant {
    /// Whether leaves and columns are tested against a packet's box.
    #[inline(always)]
    pub fn goes_by_corners(self) -> bool {
        self.is(Flags::SYSTEMS)
            & self.is(Flags::LIMITED)
            & (self.pairs.width <= MOST_DIMENSIONS)
            & !self.is(Flags::PERIODIC)
            & (self.is(Flags::IMAGES) | !self.is(Flags::LATTICE))
    }
}

/// The leaves of one group that are still to be met.
#[derive(Clone, Copy, Default)]
pub(super) struct Group {
    first: u32,
    end: u32,
    near: u32,
}

/// The least and the greatest of a packet's coordinates in one system.
pub(super) type Corners<T> = [Triple<T>; 2];

/// The `unsafe` methods need every thread of the packet to make the same call, with a system of the walker's.
impl<T: Scalar, P: Packet<Rows: Vector<Scalar = T>>> Walker<'_, T, P> {
    #[inline(always)]
    pub(super) fn goes_by_corners(&self) -> bool {
        (const { P::TAKES_SYSTEMS }) && self.variant.goes_by_corners()
    }

    /// # Safety
    /// See the block.
    #[inline(always)]
    pub(super) unsafe fn corners(&self, system: &System<P>) -> Corners<T> {
        if !self.goes_by_corners() {
            return Zeroable::zeroed();
        }
        let (rows, none) = (self.coordinates(), P::Rows::constant(f64::INFINITY));
        let least = core::convert::identity(
            #[inline(always)]
            // SAFETY: the whole packet is here, which the caller guarantees.
            |values| unsafe { P::least(Vector::select(system.has_row, values, none)) },
        );
        let greatest = rows.map(
            #[inline(always)]
            |values| least(values.negated()).negated(),
        );
        [rows.map(least), greatest]
    }

    /// # Safety
    /// The node is in the space's tree.
    #[inline(always)]
    pub(super) unsafe fn bounds(&self, node: Node<T>) -> Corners<T> {
        let bounds = Triple::of_width(
            self.variant.pairs.width,
            #[inline(always)]
            // SAFETY: the caller guarantees the node, and `axis < width`.
            |axis| unsafe { P::read::<T, [T; 2]>(node.bounds(axis).cast()) },
        );
        [bounds.map(|[low, _]| low), bounds.map(|[_, high]| high)]
    }

    /// A Euclidean distance that no image of any of the node's points is below: that to the ball around its box.
    ///
    /// # Safety
    /// The node is in the space's tree, and the job has lattices.
    #[inline(always)]
    pub unsafe fn least_distance(&self, system: &System<P>, node: Node<T>) -> P::Rows {
        // SAFETY: the caller guarantees the node and the lattice.
        let ([low, high], frame) = unsafe { (self.bounds(node), system.lattice.frame::<P>()) };
        let half = high.minus(low).times(T::constant(0.5));
        let difference =
            (self.coordinates()).minus(Triple::splat(low.plus(T::constant(1.0), half)));
        let nearest = frame
            .nearest_at_any_distance(difference, self.has(Flags::SKEWED))
            .vector;
        // Far more than rounding takes from a displacement, or from the middle of the box.
        let sizes = self.coordinates().magnitudes();
        let sizes = sizes.plus(Vector::constant(1.0), difference.magnitudes());
        let rounding =
            (sizes.0 + sizes.1 + sizes.2) * Vector::constant(power_of_two(6 - T::MANTISSA_BITS));
        let radius = length(half) * T::constant(1.001);
        length(nearest) * Vector::constant(0.999) - rounding - Vector::splat(radius)
    }

    /// Whether a point between the `rows`' corners may be in reach of an image of one between the `columns`'.
    #[inline(always)]
    fn may_meet<V: Vector<Scalar = T>>(
        &self,
        rows: Corners<V>,
        columns: Corners<V>,
        image: &Image<T>,
    ) -> V::Mask {
        let offset = Triple::splat(image.offset);
        let least = rows[0].minus(columns[1]).minus(offset);
        let least_opposite = offset.minus(rows[1].minus(columns[0]));
        if const { P::THREADS > 1 && size_of::<T>() == 8 } && !self.needs_rescaling {
            // A GPU takes five instructions for the greater of two doubles. At most one of these is positive.
            let doubled = least.zip(
                least_opposite,
                #[inline(always)]
                |above, below| (above + above.magnitude()) + (below + below.magnitude()),
            );
            return doubled
                .dot(doubled)
                .less(V::splat(self.space.reach.squared * T::constant(4.0)));
        }
        let gaps = least.zip(
            least_opposite,
            #[inline(always)]
            |above, below| match const { P::THREADS > 1 } {
                true => V::zeroed().greatest(above).greatest(below),
                false => V::zeroed().greater(above.greater(below)),
            },
        );
        if !self.needs_rescaling {
            return gaps.dot(gaps).less(V::splat(self.space.reach.squared));
        }
        let shares = gaps.times(V::splat(self.space.reach.inverse));
        !V::constant(1.0).less(shares.dot(shares))
    }

    /// A bit for each of 16 boxes that the packet's may meet. `boxes` gives a register of them from one on.
    ///
    /// # Safety
    /// See the block.
    #[inline(always)]
    unsafe fn near_among(
        &self,
        (corners, image): (Corners<T>, &Image<T>),
        boxes: impl Fn(u32) -> Corners<Register<P>>,
    ) -> u32 {
        let rows = [Triple::splat(corners[0]), Triple::splat(corners[1])];
        let (lanes, mut first, mut bits) = (Register::<P>::LANES as u32, 0, 0);
        while first < IN_A_GROUP {
            let near = self.may_meet(rows, boxes((first + P::thread()) % IN_A_GROUP), image);
            // SAFETY: the whole packet is here, which the caller guarantees.
            bits |= unsafe { P::votes(near) } << first;
            first += lanes * P::THREADS;
        }
        bits & ((1 << IN_A_GROUP) - 1)
    }

    /// A bit for each of the leaf's columns that may be near.
    ///
    /// # Safety
    /// See the block. `first` is the first point of one of the columns' leaves.
    #[inline(always)]
    pub(super) unsafe fn near_columns(
        &self,
        around: (Corners<T>, &Image<T>),
        first: Place<T>,
    ) -> u32 {
        // SAFETY: a leaf is padded to its full size, and each register starts at a multiple of its lanes.
        unsafe {
            self.near_among(
                around,
                #[inline(always)]
                |point| [first.skip(point).first_axes::<P, _>(self.variant); 2],
            )
        }
    }

    /// The next of the `leaves` that may be near, or their end. The group starts as the default.
    ///
    /// # Safety
    /// See the block. The leaves are the tree's.
    #[inline(always)]
    pub(super) unsafe fn next_near(
        &self,
        (system, corners, image): (&System<P>, Corners<T>, &Image<T>),
        leaves: Range<u32>,
        group: &mut Group,
    ) -> u32 {
        let (tree, width) = (self.space.tree, self.variant.pairs.width);
        let is_near_a_row = core::convert::identity(
            #[inline(always)]
            // SAFETY: each node is the tree's, and the whole packet takes the same steps.
            |node| unsafe {
                let [low, high] = self.bounds(node);
                let columns = [Triple::splat(low), Triple::splat(high)];
                let near = self.may_meet([self.coordinates(); 2], columns, image);
                P::any(P::Rows::any(near & system.has_row))
            },
        );
        loop {
            if group.near != 0 {
                let leaf = group.first + group.near.trailing_zeros();
                group.near &= group.near - 1;
                if is_near_a_row(tree.node(width, 0, leaf)) {
                    return leaf;
                }
                continue;
            }
            let rest = leaves.start.max(group.end)..leaves.end;
            // SAFETY: the leaves are the tree's, and the whole packet takes the same steps.
            unsafe {
                let start = tree.next_on(GROUP_LEVEL, width, rest, is_near_a_row);
                if start == leaves.end {
                    return start;
                }
                let first = start - start % IN_A_GROUP;
                let near = self.near_among(
                    (corners, image),
                    #[inline(always)]
                    |leaf| {
                        let mut boxes: Corners<Register<P>> = Zeroable::zeroed();
                        crate::each_lane!(lane in Register<P> => {
                            let leaf = (first + leaf + lane as u32).min(leaves.end - 1);
                            let [low, high] = self.bounds(tree.node(width, 0, leaf));
                            set_lane(&mut boxes[0], lane, low);
                            set_lane(&mut boxes[1], lane, high);
                        });
                        boxes
                    },
                );
                *group = Group {
                    first,
                    end: first + IN_A_GROUP,
                    near: near & bits_of(start..leaves.end, first),
                };
            }
        }
    }
}

#[inline(always)]
fn set_lane<V: Vector>(points: &mut Triple<V>, lane: usize, point: Triple<V::Scalar>) {
    points.0.lanes_mut()[lane] = point.0;
    points.1.lanes_mut()[lane] = point.1;
    points.2.lanes_mut()[lane] = point.2;
}

/// A bit for each of the 16 numbers from `first` on that is in the range.
#[inline(always)]
pub(super) fn bits_of(range: Range<u32>, first: u32) -> u32 {
    let below = |number: u32| (1 << number.saturating_sub(first).min(IN_A_GROUP)) - 1;
    below(range.end) & !below(range.start)
}

/// At any scale, and to a few roundings.
#[inline(always)]
fn length<V: Vector>(vector: Triple<V>) -> V {
    let sizes = vector.magnitudes();
    let longest = sizes.0.greater(sizes.1).greater(sizes.2);
    let squared = vector.dot(vector);
    let is_plain = V::constant(V::Scalar::TINY_SQUARE).less(squared)
        & squared.less(V::constant(V::Scalar::HUGE_SQUARE));
    if !V::any(!is_plain & V::zeroed().less(longest)) {
        return squared.sqrt();
    }
    let shares = Triple(sizes.0 / longest, sizes.1 / longest, sizes.2 / longest);
    V::select(
        V::zeroed().less(longest),
        shares.dot(shares).sqrt() * longest,
        longest,
    )
}
