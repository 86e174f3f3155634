//! The columns within a radius of each row. One pass counts them, so that another can store them. A row's count
//! or cursor stays in a register, so arithmetic limits the speed of both.

use super::entry::store_entry;
use super::search::{Ruler, Search};
use crate::arch::global::Global;
use crate::math::vector::{Four, MOST_LANES, Scalar, Twice, Vector};
use crate::ops::metric::MetricKind;
use crate::schedule::traversal::points::Place;
use crate::schedule::traversal::tree::Node;
use crate::schedule::traversal::walk::{Mask, Walker};
use crate::schedule::traversal::{
    Flags, FourColumns, POINTS_IN_A_LEAF, Packet, Variant, rank, rank_as_index,
};

/// For each of four columns: the rows that keep it, their squared distances, and its rank.
type FourPairs<P> = (
    Four<Mask<P>>,
    Four<<P as Packet>::Rows>,
    Four<<P as Packet>::Rows>,
);

/// In one set, a row has only the columns that come after it in the caller's order, unless the list is full.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FindWithin<T> {
    /// Its space's reach is of this radius.
    pub search: Search<T>,
    pub radius: T,
    /// The rows to search for, in the caller's order.
    pub first_index: u32,
    pub end_index: u32,
    /// For each of those rows, it gets the number of columns; or with `found`, it has the place of the first.
    pub by_row: Global<u32>,
    /// Gets each column's distance and the bits of its index, in no order; or [`Global::NONE`], to count them.
    pub found: Global<[T; 2]>,
    pub is_full: bool,
}

impl<T: Scalar> FindWithin<T> {
    /// Searches for the packet that starts at this row.
    ///
    /// # Safety
    /// The fields are as the variant says, and `first_row` is one of the set's and a multiple of the packet's
    /// rows. `found` is absent, or has room for each row's columns from its place on. Every thread of the
    /// packet makes this call.
    #[inline(always)]
    pub unsafe fn run<P: Packet<Rows: Vector<Scalar = T>>>(
        &self,
        (variant, kind): (Variant, MetricKind),
        first_row: u32,
    ) {
        let open = Variant {
            flags: Flags::PRUNED.and_if(variant.is(Flags::ONE_SET), Flags::ONE_SET),
            ..variant
        };
        // SAFETY: the caller's guarantees hold for either variant, as a box does not change how points lie in
        // memory. The whole packet takes one branch.
        unsafe {
            let walker = Walker::<T, P>::new(&self.search.space, variant, first_row);
            let wraps = variant.is(Flags::PERIODIC) && self.reaches_a_face(walker, kind);
            // A kernel has a loop for each, as its variant is a constant.
            if const { P::THREADS > 1 } && !wraps {
                self.walk::<P>((open, kind), first_row);
            } else {
                self.walk::<P>((if wraps { variant } else { open }, kind), first_row);
            }
        }
    }

    /// Whether any row might be within the radius of a face of the box. If none is, a pair whose nearest image
    /// lies across a face is too far apart either way, so the search can leave the box out.
    ///
    /// # Safety
    /// The job is periodic, and every thread of the packet makes this call.
    #[inline(always)]
    unsafe fn reaches_a_face<P: Packet<Rows: Vector<Scalar = T>>>(
        &self,
        walker: Walker<T, P>,
        kind: MetricKind,
    ) -> bool {
        let reach = T::select(kind == MetricKind::SQUARED, self.radius.sqrt(), self.radius);
        let mut is_near = false;
        // SAFETY: the points and the box have each axis below the width, and the whole packet votes.
        unsafe {
            for axis in 0..walker.variant.pairs.width {
                let side: T = P::read(walker.space.sides.skip(axis.into()));
                let rows: P::Rows = walker.rows.read::<P, _>(walker.variant, axis);
                // Far more than rounding can take from a difference, or from a distance.
                let margin = side.mul_add(T::constant(1e-6), reach * T::constant(1.01));
                let to_a_face = rows.lesser(P::Rows::splat(side) - rows);
                is_near |= (side < T::constant(f64::INFINITY))
                    & P::Rows::any(to_a_face.at_most(Vector::splat(margin)));
            }
            P::any(is_near)
        }
    }

    /// # Safety
    /// As for [`FindWithin::run`].
    #[inline(always)]
    unsafe fn walk<P: Packet<Rows: Vector<Scalar = T>>>(
        &self,
        (variant, kind): (Variant, MetricKind),
        first_row: u32,
    ) {
        let space = &self.search.space;
        // SAFETY: the row starts a packet of the space, `found` has room, and the whole packet is here, which
        // the caller guarantees. Each thread has its own rows' places, and what they point at.
        unsafe {
            let ruler = Ruler::<T, P>::new(&self.search, (variant, kind), first_row);
            let ranks = ruler.walker.ranks();
            let is_wanted = P::Rows::splat(rank(self.first_index)).at_most(ranks)
                & ranks.less(Vector::splat(rank(self.end_index)));
            if !P::any(P::Rows::any(is_wanted)) {
                return;
            }
            // Nothing is below zero, so the other rows find nothing.
            let if_wanted =
                |limit| P::Rows::select(is_wanted, Vector::splat(limit), Vector::constant(0.0));
            let has_roots = kind == MetricKind::EUCLIDEAN;
            let limit_of_squares = T::select(has_roots, space.reach.squared, self.radius);
            let own = |lane: usize| {
                let index = rank_as_index(ranks.lanes()[lane]);
                self.by_row.skip((index - self.first_index).into())
            };
            let mut rows = Rows {
                ruler,
                found: self.found,
                ranks,
                least_ranks: if self.is_full {
                    Vector::constant(-1.0)
                } else {
                    ranks
                },
                radii: if_wanted(self.radius),
                squares: if_wanted(limit_of_squares),
                goes_by_squares: ruler.sums_squares() & !ruler.walker.needs_rescaling,
                has_roots,
                cursors: [0; MOST_LANES],
            };
            if !self.found.is_none() {
                P::each_kept(
                    is_wanted,
                    #[inline(always)]
                    |lane| rows.cursors[lane] = P::load(own(lane)),
                );
            }

            let (mut leaf, mut totals) = (0, <P::Rows as Vector>::Wide::constant(0.0));
            loop {
                P::between_leaves();
                leaf = space.tree.next(
                    variant.pairs.width,
                    leaf..space.tree.leaves,
                    #[inline(always)]
                    |node| P::any(P::Rows::any(rows.may_reach(node))),
                );
                if leaf == space.tree.leaves {
                    break;
                }
                // An `f32` could not count a long row.
                totals = totals + rows.meet(leaf).widen();
                leaf += 1;
            }
            if self.found.is_none() {
                P::each_kept(
                    is_wanted,
                    #[inline(always)]
                    |lane| P::store(own(lane), totals.lanes()[lane] as u32),
                );
            }
        }
    }
}

/// A thread's rows. They compare squared distances where they can, which spares most pairs their root.
struct Rows<'a, T, P: Packet> {
    ruler: Ruler<'a, T, P>,
    found: Global<[T; 2]>,
    ranks: P::Rows,
    /// In one set, what a column's rank must be above.
    least_ranks: P::Rows,
    /// What each row's distances must be below; and its squared distances, where they need no rescaling.
    radii: P::Rows,
    squares: P::Rows,
    goes_by_squares: bool,
    /// Whether a distance is the root of the squared one, and not that itself.
    has_roots: bool,
    /// The place in `found` of each row's next column.
    cursors: [u32; MOST_LANES],
}

impl<T: Scalar, P: Packet<Rows: Vector<Scalar = T>>> Rows<'_, T, P> {
    /// The rows for which a point of the node may be near enough.
    ///
    /// # Safety
    /// `node` is in the search's tree.
    #[inline(always)]
    unsafe fn may_reach(&self, node: Node<T>) -> Mask<P> {
        // SAFETY: the node is in the tree, which the caller guarantees.
        unsafe {
            let [_, shrinkage]: [T; 2] = P::read(node.heading().cast::<T>());
            if self.goes_by_squares {
                // Its loads need not wait for the heading's.
                let squares = self.ruler.squares_to_node(node);
                let (near, needs_rescaling) = (squares.less(self.squares), shrinkage < T::zeroed());
                if !needs_rescaling {
                    return near;
                }
            }
            self.ruler.to_node(node).0.less(self.radii)
        }
    }

    /// Stores each row's columns in a leaf, or without `found` gives their number.
    ///
    /// # Safety
    /// The leaf holds a point of the columns. `found` is absent, or has room for what the rows keep of it.
    #[inline(always)]
    unsafe fn meet(&mut self, leaf: u32) -> P::Rows {
        let Walker { space, variant, .. } = self.ruler.walker;
        let start = leaf * POINTS_IN_A_LEAF;
        let first = space.columns.at(variant, start);
        let points = POINTS_IN_A_LEAF.min(space.columns.count - start);
        let mut counts = P::Rows::constant(0.0);
        let mut count = core::convert::identity(
            #[inline(always)]
            |kept| counts = P::Rows::select(kept, counts + Vector::constant(1.0), counts),
        );
        // SAFETY: each column is one of the leaf's points, and there is room, which the caller guarantees.
        unsafe {
            let needs_rescaling = space.columns.needs_rescaling::<P>(leaf);
            if !self.goes_by_squares | needs_rescaling | (points < POINTS_IN_A_LEAF) {
                let needs_rescaling = needs_rescaling | self.ruler.walker.needs_rescaling;
                for point in 0..points {
                    let column = first.skip(point);
                    let distances = self.ruler.to_point(column, needs_rescaling);
                    let ranks = Vector::splat(column.ranks::<P, T>(variant));
                    let mut kept = distances.less(self.radii);
                    if variant.is(Flags::ONE_SET) {
                        kept = kept & self.least_ranks.less(ranks) & !self.ranks.equals(ranks);
                    }
                    if self.found.is_none() {
                        count(kept);
                    } else {
                        self.store(kept, (distances, ranks), false);
                    }
                }
            } else if self.found.is_none() {
                for quarter in 0..POINTS_IN_A_LEAF / 4 {
                    let (Twice(Twice(a, b), Twice(c, d)), ..) = self.four(first.skip(4 * quarter));
                    count(a);
                    count(b);
                    count(c);
                    count(d);
                }
            } else {
                for quarter in 0..POINTS_IN_A_LEAF / 4 {
                    let (kept, squares, ranks) = self.four(first.skip(4 * quarter));
                    if Four::<P::Rows>::any(kept) {
                        self.store(kept.0.0, (squares.0.0, ranks.0.0), self.has_roots);
                        self.store(kept.0.1, (squares.0.1, ranks.0.1), self.has_roots);
                        self.store(kept.1.0, (squares.1.0, ranks.1.0), self.has_roots);
                        self.store(kept.1.1, (squares.1.1, ranks.1.1), self.has_roots);
                    }
                }
            }
        }
        counts
    }

    /// # Safety
    /// The search's columns have four points from `first` on, which is at a multiple of four.
    #[inline(always)]
    unsafe fn four(&self, first: Place<T>) -> FourPairs<P> {
        // SAFETY: there are four columns, which the caller guarantees.
        let (squares, ranks) = unsafe {
            let cell = self.ruler.walker.cell::<FourColumns>(first, false);
            (self.ruler.squares_of_four(first), cell.ranks().1)
        };
        let mut kept = squares.less(Four::repeat(self.squares));
        if self.ruler.walker.variant.is(Flags::ONE_SET) {
            kept = kept
                & Four::repeat(self.least_ranks).less(ranks)
                & !Four::repeat(self.ranks).equals(ranks);
        }
        (kept, squares, ranks)
    }

    /// Stores a column for each row that is `kept`, with its value or the root of that.
    ///
    /// # Safety
    /// `found` has room at each of those rows' cursors, for this thread alone.
    #[inline(always)]
    unsafe fn store(
        &mut self,
        kept: Mask<P>,
        (mut values, ranks): (P::Rows, P::Rows),
        takes_roots: bool,
    ) {
        if !P::Rows::any(kept) {
            return;
        }
        if takes_roots {
            values = values.sqrt_in_range();
        }
        P::each_kept(
            kept,
            #[inline(always)]
            |lane| {
                let place = self.found.skip(self.cursors[lane].into());
                let index = T::from_word(rank_as_index(ranks.lanes()[0]).into());
                // SAFETY: there is room, which the caller guarantees.
                unsafe { store_entry::<T, P>(place, [values.lanes()[lane], index]) };
                self.cursors[lane] += 1;
            },
        );
    }
}
