//! The columns within a radius of each row. One pass counts them, so that another can store them.

use super::search::{Ruler, Search};
use crate::arch::global::Global;
use crate::each_lane;
use crate::math::vector::{Scalar, Vector};
use crate::ops::metric::MetricKind;
use crate::schedule::traversal::{Flags, POINTS_IN_A_LEAF, Packet, Variant, rank, rank_as_index};

/// In one set, a row has only the columns that come after it in the caller's order.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FindWithin<T> {
    pub search: Search<T>,
    pub radius: T,
    /// The rows to search for, in the caller's order.
    pub first_index: u32,
    pub end_index: u32,
    /// For each of those rows, where its next column goes. Each column that is found adds one.
    pub cursors: Global<u64>,
    /// Each column's distance and rank, in no order; or [`Global::NONE`], to count alone.
    pub found: Global<[T; 2]>,
}

impl<T: Scalar> FindWithin<T> {
    /// Searches for the packet that starts at this row.
    ///
    /// # Safety
    /// The fields are as the variant says, and `first_row` is one of the set's and a multiple of the packet's
    /// rows. `found` is absent, or has room for each row's columns from its cursor on. Every thread of the
    /// packet makes this call.
    #[inline(always)]
    pub unsafe fn run<P: Packet<Rows: Vector<Scalar = T>>>(
        &self,
        (variant, kind): (Variant, MetricKind),
        first_row: u32,
    ) {
        let space = &self.search.space;
        // SAFETY: the row starts a packet of the space, `found` has room, and the whole packet is here, which
        // the caller guarantees. Each thread has its own rows' cursors, and what they point at.
        unsafe {
            let ruler = Ruler::<T, P>::new(&self.search, (variant, kind), first_row);
            let ranks = ruler.walker.ranks();
            let is_wanted = P::Rows::splat(rank(self.first_index)).at_most(ranks)
                & ranks.less(Vector::splat(rank(self.end_index)));
            let radii =
                P::Rows::select(is_wanted, Vector::splat(self.radius), Vector::constant(0.0));
            let mut leaf = if P::any(P::Rows::any(is_wanted)) {
                0
            } else {
                space.tree.leaves
            };
            loop {
                leaf = space.tree.next(
                    variant.pairs.width,
                    leaf..space.tree.leaves,
                    #[inline(always)]
                    |node| P::any(P::Rows::any(ruler.to_node(node).0.less(radii))),
                );
                if leaf == space.tree.leaves {
                    break;
                }
                let (start, needs_rescaling) = (
                    leaf * POINTS_IN_A_LEAF,
                    ruler.walker.needs_rescaling | space.columns.needs_rescaling::<P>(leaf),
                );
                let mut counts = P::Rows::constant(0.0);
                for point in 0..POINTS_IN_A_LEAF.min(space.columns.count - start) {
                    let column = space.columns.at(variant, start).skip(point);
                    let (distances, rank) = (
                        ruler.to_point(column, needs_rescaling),
                        column.ranks::<P, T>(variant),
                    );
                    let mut kept = distances.less(radii);
                    if variant.is(Flags::ONE_SET) {
                        kept = kept & ranks.less(Vector::splat(rank));
                    }
                    if !self.found.is_none() {
                        P::each_kept(
                            kept,
                            #[inline(always)]
                            |lane| {
                                let place = P::load(self.cursor(ranks.lanes()[lane]))
                                    + u64::from(counts.lanes()[lane].to_u32());
                                P::store(self.found.skip(place), [distances.lanes()[lane], rank]);
                            },
                        );
                    }
                    counts = P::Rows::select(kept, counts + Vector::constant(1.0), counts);
                }
                each_lane!(lane in P::Rows => {
                    let count = counts.lanes()[lane].to_u32();
                    if count > 0 {
                        let cursor = self.cursor(ranks.lanes()[lane]);
                        P::store(cursor, P::load(cursor) + u64::from(count));
                    }
                });
                leaf += 1;
            }
        }
    }

    #[inline(always)]
    fn cursor(&self, rank: T) -> Global<u64> {
        self.cursors
            .skip((rank_as_index(rank) - self.first_index).into())
    }
}
