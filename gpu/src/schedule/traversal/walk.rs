//! A packet's way through a range of columns, by Euclidean distance.

use core::marker::PhantomData;
use core::ops::Range;

use super::cell::{Cell, Imaged};
use super::images::{Image, System};
use super::mirror::{LEAVES_IN_A_RING, POINTS_IN_A_RING};
use super::near::{Corners, Group, NearColumns, bits_of};
use super::packet::mirrors;
use super::points::Place;
use super::tasks::Portion;
use super::tree::Node;
use super::visitor::Visitor;
use super::{Columns, Flags, OneColumn, POINTS_IN_A_LEAF, Packet, Space, Variant};
#[cfg(target_arch = "nvptx64")]
use crate::math::triple::Triple;
use crate::math::vector::{Scalar, Vector};
use crate::ops::real::Lanes;
use crate::schedule::pairs::Separation;
use crate::schedule::tiling::Tile;
use crate::{Pair, each_below};

/// The most leaves' worth of columns whose values are added up in the points' own type.
const LEAVES_IN_A_RUN: u32 = 4;

pub(crate) type Mask<P> = <<P as Packet>::Rows as Vector>::Mask;
/// A batch of pairs, as a function sees it.
pub(crate) type PairBatch<P, C> = Separation<Cell<P, C>>;

/// The rows of one thread. Only [`Walker::new`] makes one, so its fields describe a job.
#[derive(Clone, Copy)]
pub(crate) struct Walker<'a, T, P: Packet> {
    pub space: &'a Space<T>,
    pub variant: Variant,
    /// The position of the packet's first row.
    pub first_row: u32,
    pub rows: Place<T>,
    /// Whether any of the packet's rows needs rescaling.
    pub needs_rescaling: bool,
    /// In a job that goes by systems, the rows' first axes, which the assembler would load anew for each column.
    #[cfg(target_arch = "nvptx64")]
    pub(super) coordinates: Triple<P::Rows>,
    packet: PhantomData<P>,
}

impl<'a, T: Scalar, P: Packet<Rows: Vector<Scalar = T>>> Walker<'a, T, P> {
    /// # Safety
    /// The space's points, tree and sides are complete and as the variant says, for as long as the walker is
    /// used. The first row is one of the space's, and a multiple of the packet's rows.
    #[inline(always)]
    pub unsafe fn new(space: &'a Space<T>, variant: Variant, first_row: u32) -> Self {
        let mut needs_rescaling = false;
        for leaf in Self::leaves_from(first_row) {
            // SAFETY: the set is padded to whole packets.
            needs_rescaling |= unsafe { space.rows.needs_rescaling::<P>(leaf) };
        }
        if const { P::TAKES_SYSTEMS } && variant.is(Flags::SYSTEMS) {
            needs_rescaling = !variant.is(Flags::PLAIN);
        }
        let rows = space.rows.at(variant, first_row + Self::indent());
        Self {
            space,
            variant,
            first_row,
            rows,
            needs_rescaling,
            #[cfg(target_arch = "nvptx64")]
            // SAFETY: the thread's rows are aligned, and in a set that is padded to whole packets.
            coordinates: unsafe { rows.first_axes::<P, _>(variant) },
            packet: PhantomData,
        }
    }

    /// The packet's rows before this thread's.
    #[inline(always)]
    pub fn indent() -> u32 {
        P::thread() * P::Rows::LANES as u32
    }

    #[inline(always)]
    fn leaves_from(first_row: u32) -> Range<u32> {
        let first = first_row / POINTS_IN_A_LEAF;
        first..first + P::ROWS.div_ceil(POINTS_IN_A_LEAF)
    }

    /// Whether any pair of the packet's rows with this leaf's columns may need rescaling.
    ///
    /// # Safety
    /// The columns have the leaf.
    #[inline(always)]
    pub unsafe fn needs_rescaling_with(&self, leaf: u32) -> bool {
        // SAFETY: the caller guarantees the leaf.
        self.needs_rescaling
            | (!self.has(Flags::SYSTEMS)
                && unsafe { self.space.columns.needs_rescaling::<P>(leaf) })
    }

    #[inline(always)]
    pub fn ranks(&self) -> P::Rows {
        // SAFETY: this thread's rows are aligned, and in a set that is padded to whole packets, as `new` requires.
        unsafe { self.rows.ranks::<P, _>(self.variant) }
    }

    /// # Safety
    /// The space's columns have a cell's worth of points from `columns` on, which starts at a multiple of their number.
    #[inline(always)]
    pub unsafe fn cell<C: Columns>(&self, columns: Place<T>, is_ordered: bool) -> Cell<P, C> {
        Cell {
            is_ordered,
            // SAFETY: the rows are this thread's, and the caller guarantees the columns.
            ..unsafe { Cell::new(self.variant, [self.rows, columns], self.space.sides) }
        }
    }

    /// How far the rows are from a node on one axis.
    ///
    /// # Safety
    /// `node` is in the space's tree, and the axis is below the points' width.
    #[inline(always)]
    pub unsafe fn gap(&self, node: Node<T>, axis: u32) -> P::Rows {
        // SAFETY: the node is the tree's, and `axis < width`, which the caller guarantees.
        unsafe {
            let rows = self.rows.read::<P, _>(self.variant, axis);
            node.gap::<P, _>((self.variant, self.space.sides), axis, rows)
        }
    }

    /// Shows the visitor each pair of its rows with a column in this portion.
    ///
    /// # Safety
    /// The columns have the portion's leaves, and every thread of the packet makes this same call.
    #[inline(always)]
    pub unsafe fn walk(&self, portion: Portion, visitor: &mut impl Visitor<P>) {
        let (mut next_row, mut in_the_run) = (Some(self.first_row), 0);
        // SAFETY: each row is one of the packet's points, and every thread takes the same systems and images.
        unsafe {
            while let Some(row) = next_row {
                let system = self.system_at(row);
                let mut leaves = portion.leaves.clone();
                if self.has(Flags::BATCHED) {
                    let all = system.leaves();
                    leaves = all.start + leaves.start..all.end.min(all.start + leaves.end);
                }
                let corners = self.corners(&system);
                let mut images = self.images((&system, corners), &portion);
                while let Some(counts) = images.next() {
                    let image = self.image(&system, counts);
                    let around = (&system, corners, &image);
                    self.walk_image(around, leaves.clone(), visitor, &mut in_the_run);
                    if !self.has(Flags::IMAGES) {
                        break;
                    }
                    P::between_leaves();
                }
                next_row = self.row_after(&system);
            }
        }
        if in_the_run > 0 {
            visitor.end_run();
        }
    }

    /// `in_the_run` counts the columns that the visitor has met since its last run ended.
    ///
    /// # Safety
    /// The leaves are the system's, and every thread of the packet makes this same call.
    #[inline(always)]
    unsafe fn walk_image(
        &self,
        around @ (system, ..): (&System<P>, Corners<T>, &Image<T>),
        leaves: Range<u32>,
        visitor: &mut impl Visitor<P>,
        in_the_run: &mut u32,
    ) {
        let (variant, columns) = (self.variant, self.space.columns);
        let own = Self::leaves_from(self.first_row);
        let Range {
            start: mut leaf,
            end,
        } = leaves;
        if variant.is_triangle() {
            leaf = leaf.max(own.start);
        }
        // A kernel for systems has no plain cells.
        let may_be_plain = (const { P::THREADS == 1 || !P::TAKES_SYSTEMS })
            && visitor.takes_plain()
                & !variant.is(Flags::LIMITED)
                & !self.has(Flags::SYSTEMS)
                & !self.needs_rescaling;
        let mut group = Group::default();
        // SAFETY: each leaf is below `end`, so the columns have it, and every thread of the packet takes the
        // same leaves.
        unsafe {
            while leaf < end {
                P::between_leaves();
                if may_be_plain {
                    let mut plain_end = end.min(columns.count / POINTS_IN_A_LEAF);
                    if variant.is(Flags::ONE_SET) && leaf < own.end {
                        plain_end = plain_end.min(own.start);
                    }
                    leaf = self.add_plain_leaves(leaf..plain_end, visitor);
                } else if visitor.finds_leaves() {
                    leaf = visitor.next_leaf(leaf..end);
                } else if variant.is(Flags::PRUNED) && self.goes_by_corners() {
                    leaf = self.next_near(around, leaf..end, &mut group);
                } else if variant.is(Flags::PRUNED) {
                    leaf = self.space.tree.next(
                        variant.pairs.width,
                        leaf..end,
                        #[inline(always)]
                        |node| self.is_near(system, node),
                    );
                }
                if leaf < end && visitor.takes_leaf(leaf) {
                    leaf += 1;
                } else if leaf < end {
                    let met = self.add_leaf(around, leaf, visitor);
                    if self.goes_by_corners()
                        && *in_the_run + met <= (LEAVES_IN_A_RUN - 1) * POINTS_IN_A_LEAF
                    {
                        *in_the_run += met;
                    } else {
                        visitor.end_run();
                        *in_the_run = 0;
                    }
                    leaf += 1;
                }
            }
        }
    }

    /// # Safety
    /// `node` is in the space's tree, and every thread of the packet makes this call.
    #[inline(always)]
    unsafe fn is_near(&self, system: &System<P>, node: Node<T>) -> bool {
        let (inverse, mut squares) = (
            P::Rows::splat(self.space.reach.inverse),
            P::Rows::constant(0.0),
        );
        // SAFETY: `axis < width`; the node is the tree's, and the whole packet is here, which the caller guarantees.
        unsafe {
            if self.has(Flags::LATTICE) {
                let is_far =
                    P::Rows::constant(1.0).less(self.least_distance(system, node) * inverse);
                return P::any(P::Rows::any(!is_far & system.has_row));
            }
            for axis in 0..self.variant.pairs.width {
                let share = self.gap(node, axis) * inverse;
                squares = share.mul_add(share, squares);
            }
            P::any(P::Rows::any(!P::Rows::constant(1.0).less(squares)))
        }
    }

    /// Stops at a run of leaves of which one needs rescaling, and gives the first that it did not add.
    ///
    /// # Safety
    /// The columns have these leaves, all full, and every thread of the packet makes this same call.
    #[inline(always)]
    unsafe fn add_plain_leaves<V: Visitor<P>>(&self, leaves: Range<u32>, visitor: &mut V) -> u32 {
        let (variant, columns, mut leaf) = (self.variant, self.space.columns, leaves.start);
        let (is_ring, at_once) = (
            mirrors::<P>(variant),
            P::Plain::COUNT * (1 + u32::from(V::TAKES_TWO_CELLS)),
        );
        let steps_in_a_leaf = POINTS_IN_A_LEAF / at_once;
        let in_a_run = if is_ring {
            LEAVES_IN_A_RING
        } else {
            LEAVES_IN_A_RUN
        };
        let indent = if is_ring {
            P::thread() * P::Plain::COUNT
        } else {
            0
        };
        // SAFETY: each cell lies in a full leaf at a multiple of its columns, and the whole packet takes the
        // same steps.
        unsafe {
            while leaf < leaves.end {
                let end = leaves.end.min((leaf | (in_a_run - 1)) + 1);
                if (is_ring && end - leaf < in_a_run)
                    || columns.quartet_needs_rescaling::<P>(leaf)
                        | columns.quartet_needs_rescaling::<P>(end - 1)
                {
                    break;
                }
                let first = columns.at(variant, leaf * POINTS_IN_A_LEAF);
                let mut next = first;
                for step in 0..(end - leaf) * steps_in_a_leaf {
                    let mut place =
                        first.later(variant, (indent + step * at_once) % POINTS_IN_A_RING);
                    // On a GPU, working each address out afresh would take a tenth of a short function's time.
                    if P::THREADS > 1 && !is_ring {
                        let is_last = (step + 1).is_multiple_of(steps_in_a_leaf);
                        (place, next) = (next, next.after(variant, at_once, is_last));
                    }
                    each_below!(number < if V::TAKES_TWO_CELLS { 2_usize } else { 1 } => {
                        let cell = self.cell(place.skip(number as u32 * P::Plain::COUNT), visitor.is_ordered());
                        visitor.add_all(Separation::new(cell, variant.pairs, Tile::ORIGIN, false));
                    });
                    if is_ring {
                        visitor.pass_on();
                    }
                }
                visitor.end_run();
                if is_ring {
                    visitor.end_ring(leaf * POINTS_IN_A_LEAF + indent);
                }
                leaf = end;
            }
        }
        leaf
    }

    /// Gives the number of columns that it met.
    ///
    /// # Safety
    /// The leaf holds a point of the system's columns, and every thread of the packet makes this same call.
    #[inline(always)]
    unsafe fn add_leaf(
        &self,
        (system, corners, image): (&System<P>, Corners<T>, &Image<T>),
        leaf: u32,
        visitor: &mut impl Visitor<P>,
    ) -> u32 {
        let (variant, Space { columns, reach, .. }) = (self.variant, self.space);
        let start = leaf * POINTS_IN_A_LEAF;
        let (first, rows) = (
            columns.at(variant, start),
            P::Rows::counting(Self::indent()),
        );
        // Counted from the packet's first row. Where it is rounded, it is far from all of them.
        let first_column = T::from_f64(f64::from(start) - f64::from(self.first_row));
        let (mut column, mut next) = (first_column, 0);
        let count = POINTS_IN_A_LEAF.min(columns.count - start);
        // SAFETY: each column is one of the system's, and `kept` leaves out other rows and any pair beyond the reach.
        unsafe {
            let needs_rescaling = self.needs_rescaling_with(leaf);
            let mut left = bits_of(system.columns.clone(), start);
            if self.goes_by_corners() {
                left &= self.near_columns((corners, image), first);
            }
            let met = left.count_ones();
            let near = NearColumns {
                rows: system.rows.clone(),
                image,
                first: start,
                bits: left,
            };
            if visitor.takes_columns(near) {
                return met;
            }
            let (is_triangle, meets_itself) = match variant.is_triangle() {
                true => (true, self.has(Flags::IMAGES) && image.is_forward),
                false => (
                    false,
                    !variant.is(Flags::ONE_SET) || (self.has(Flags::IMAGES) && !image.is_own),
                ),
            };
            // A thread with one row decides all of the leaf's pairs at once.
            let position = self.first_row + Self::indent();
            let partners = match is_triangle {
                _ if !P::Rows::any(system.has_row) => 0,
                true => bits_of(position + u32::from(!meets_itself)..u32::MAX, start),
                false => !bits_of(position..position + u32::from(!meets_itself), start),
            };
            while if const { P::TAKES_SYSTEMS } {
                left != 0
            } else {
                next < count
            } {
                let (mut point, lowest) = (next, left & left.wrapping_neg());
                if const { P::TAKES_SYSTEMS } {
                    (point, left) = (left.trailing_zeros(), left & (left - 1));
                    column = first_column + T::from_u32(point);
                }
                let own = Vector::splat(column);
                (next, column) = (next + 1, column + T::constant(1.0));

                let mut cell = self.cell::<OneColumn>(first.skip(point), visitor.is_ordered());
                let displacement;
                if self.has(Flags::LATTICE) {
                    displacement = self.displacement((system, image), first.skip(point));
                    cell.image = Imaged::new(&displacement, system.lattice, image);
                }
                cell.is_displaced = self.has(Flags::LATTICE);
                let pair = Separation::new(cell, variant.pairs, Tile::ORIGIN, needs_rescaling);
                let mut kept = system.has_row;
                if const { P::TAKES_SYSTEMS && P::Rows::LANES == 1 } {
                    kept = P::Rows::constant(0.0).less(Vector::splat(T::select(
                        partners & lowest != 0,
                        T::constant(1.0),
                        T::zeroed(),
                    )));
                } else if is_triangle && meets_itself {
                    kept = kept & rows.at_most(own);
                } else if is_triangle {
                    kept = kept & rows.less(own);
                } else if !meets_itself {
                    kept = kept & !rows.equals(own);
                }
                if variant.is(Flags::LIMITED) {
                    let (size, limit): (Lanes<_, true>, _) = if needs_rescaling {
                        (pair.distance(), reach.radius)
                    } else {
                        (pair.squared_distance(), reach.squared)
                    };
                    kept = kept & size.0.less(Vector::splat(limit));
                    if !P::Rows::any(kept) {
                        continue;
                    }
                }
                visitor.add(pair, kept);
            }
            met
        }
    }
}
