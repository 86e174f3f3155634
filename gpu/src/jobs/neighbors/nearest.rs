//! The `k` nearest columns of each row. A row keeps its nearest so far in a heap, whose worst rules out nodes.

use super::search::{Ruler, Search};
use crate::arch::global::Global;
use crate::each_lane;
use crate::math::periodic;
use crate::math::vector::{Scalar, Vector};
use crate::ops::metric::MetricKind;
use crate::schedule::traversal::points::Place;
use crate::schedule::traversal::walk::Walker;
use crate::schedule::traversal::{Flags, Memory, POINTS_IN_A_LEAF, Packet, Variant, rank_as_index};

#[derive(Clone, Copy)]
#[repr(C)]
pub struct FindNearest<T> {
    pub search: Search<T>,
    /// For each row in the caller's order, `k` of each.
    pub indices: Global<u64>,
    pub distances: Global<T>,
    /// At most the columns that a row can have.
    pub k: u32,
}

impl<T: Scalar> FindNearest<T> {
    /// Finds the neighbours of the packet that starts at this row.
    ///
    /// # Safety
    /// The fields are as the variant says, and `first_row` is one of the set's and a multiple of the packet's
    /// rows. `heaps` has room for `k > 0` entries for each of those rows, which no other packet touches. Every
    /// thread of the packet makes this call.
    #[inline(always)]
    pub unsafe fn run<P: Packet<Rows: Vector<Scalar = T>>>(
        &self,
        variant: (Variant, MetricKind),
        first_row: u32,
        heaps: Global<[T; 2]>,
    ) {
        let (tree, infinity) = (self.search.space.tree, P::Rows::constant(f64::INFINITY));
        // SAFETY: the row starts a packet of the space, the heaps have room, and the whole packet is here,
        // which the caller guarantees. Each thread has its own rows' heaps and results.
        unsafe {
            let ruler = Ruler::<T, P>::new(&self.search, variant, first_row);
            let ranks = ruler.walker.ranks();
            let (home, bounds) = if variant.0.is(Flags::ONE_SET) {
                (
                    (first_row + P::ROWS / 2).min(self.search.space.rows.count - 1)
                        / POINTS_IN_A_LEAF,
                    infinity,
                )
            } else {
                self.first_bounds(ruler)
            };
            let mut best = Best {
                first: Heap {
                    entries: heaps.skip(Walker::<T, P>::indent().into()),
                    size: self.k,
                },
                // Padding wants nothing.
                worst: P::Rows::select(ranks.less(infinity), bounds, Vector::constant(-1.0)),
                worst_ranks: infinity,
            };
            each_lane!(lane in P::Rows => {
                best.heap(lane).fill::<P>([bounds.lanes()[lane], T::constant(f64::INFINITY)])
            });

            // Outward from the home leaf, in ranges that double, so that the bounds are soon tight.
            let (mut leaves, mut span) = (home..home + 1, 1);
            loop {
                P::between_leaves();
                leaves.start = tree.next(
                    variant.0.pairs.width,
                    leaves.clone(),
                    #[inline(always)]
                    |node| P::any(P::Rows::any(best.would_take(ruler.to_node(node)))),
                );
                if leaves.start < leaves.end {
                    best.add_leaf(ruler, leaves.start);
                    leaves.start += 1;
                } else if span < tree.leaves {
                    let start = (home & !(span - 1)) ^ span;
                    leaves = start..tree.leaves.min(start + span);
                    span *= 2;
                } else {
                    break;
                }
            }
            each_lane!(lane in P::Rows => {
                if ranks.lanes()[lane] < T::constant(f64::INFINITY) {
                    self.deliver::<P>(best.heap(lane), rank_as_index(ranks.lanes()[lane]));
                }
            });
        }
    }

    /// Rows of another set may lie far apart, so that one home does not serve them all. Each finds a leaf
    /// near it, and its bound is the farthest of `k` columns there. Also gives the first row's leaf.
    ///
    /// # Safety
    /// The ruler is of this job's search, and every thread of the packet makes this call.
    #[inline(always)]
    unsafe fn first_bounds<P: Packet<Rows: Vector<Scalar = T>>>(
        &self,
        ruler: Ruler<T, P>,
    ) -> (u32, P::Rows) {
        let (
            Walker {
                space,
                variant,
                rows,
                ..
            },
            mut home,
        ) = (ruler.walker, 0);
        // The position of each row's first column, in the bits of a float.
        let mut starts = P::Rows::constant(0.0);
        let mut bounds = P::Rows::constant(0.0);
        // SAFETY: each position is below `columns.count`, which is at least `k`, and the whole packet is here.
        unsafe {
            each_lane!(lane in P::Rows => {
                home = self.leaf_near::<P>(variant, rows.skip(lane as u32));
                let start = (home * POINTS_IN_A_LEAF + POINTS_IN_A_LEAF / 2).saturating_sub(self.k / 2);
                starts.lanes_mut()[lane] = T::from_word(start.min(space.columns.count - self.k).into());
            });
            for step in 0..self.k {
                bounds = bounds.greater(ruler.measure(
                    true,
                    #[inline(always)]
                    move |axis| {
                        let columns = starts.map_lanes(
                            #[inline(always)]
                            move |start| {
                                P::read(
                                    space
                                        .columns
                                        .at(variant, start.to_word() as u32 + step)
                                        .axis(axis),
                                )
                            },
                        );
                        let apart = rows.read::<P, P::Rows>(variant, axis) - columns;
                        if variant.is(Flags::PERIODIC) {
                            periodic::gap(
                                apart,
                                Vector::splat(P::read(space.sides.skip(axis.into()))),
                            )
                        } else {
                            apart
                        }
                    },
                ));
            }
            (P::first(home), bounds)
        }
    }

    /// The leaf that is reached by going down to the child whose box is nearest the row.
    ///
    /// # Safety
    /// The fields are as the variant says, and `row` is a place in the set of rows.
    #[inline(always)]
    pub(crate) unsafe fn leaf_near<M: Memory>(&self, variant: Variant, row: Place<T>) -> u32 {
        let (space, width, mut number) = (&self.search.space, variant.pairs.width, 0);
        for level in (0..space.tree.top()).rev() {
            let children = 4 * number..space.tree.nodes_on(level).min(4 * number + 4);
            let mut least = T::constant(f64::INFINITY);
            number = children.start;
            for child in children {
                let (node, mut gaps) = (space.tree.node(width, level, child), T::zeroed());
                for axis in 0..width {
                    // SAFETY: the child is a node of the tree, and `axis < width`.
                    gaps = gaps
                        + unsafe {
                            node.gap::<M, T>((variant, space.sides), axis, M::read(row.axis(axis)))
                        };
                }
                if gaps < least {
                    (least, number) = (gaps, child);
                }
            }
        }
        number
    }

    /// Empties the heap into the results, from the worst.
    ///
    /// # Safety
    /// The heap is full and has the size `k`, and `index` is that of the row that it belongs to.
    #[inline(always)]
    unsafe fn deliver<P: Packet>(&self, mut heap: Heap<T>, index: u32) {
        // SAFETY: the entries are the heap's, and the row's `k` results are this thread's alone.
        unsafe {
            let mut worst = P::load(heap.entry::<P>(0));
            while heap.size > 0 {
                heap.size -= 1;
                let place = u64::from(index) * u64::from(self.k) + u64::from(heap.size);
                P::store(self.distances.skip(place), worst[0]);
                P::store(self.indices.skip(place), rank_as_index(worst[1]).into());
                worst = heap.replace_worst::<P>(P::load(heap.entry::<P>(heap.size)));
            }
        }
    }
}

/// A thread's heaps, and the distance and rank at the top of each.
struct Best<V: Vector> {
    first: Heap<V::Scalar>,
    worst: V,
    worst_ranks: V,
}

impl<T: Scalar, V: Vector<Scalar = T>> Best<V> {
    #[inline(always)]
    fn heap(&self, lane: usize) -> Heap<T> {
        Heap {
            entries: self.first.entries.skip(lane as u64),
            ..self.first
        }
    }

    #[inline(always)]
    fn would_take(&self, (distances, ranks): (V, V)) -> V::Mask {
        distances.less(self.worst) | (distances.equals(self.worst) & ranks.less(self.worst_ranks))
    }

    /// # Safety
    /// The columns have this leaf, and the heaps are filled.
    #[inline(always)]
    unsafe fn add_leaf<P: Packet<Rows = V>>(&mut self, ruler: Ruler<T, P>, leaf: u32) {
        let (Walker { space, variant, .. }, start) = (ruler.walker, leaf * POINTS_IN_A_LEAF);
        // SAFETY: the leaf is the columns', `start + point < columns.count`, and the heaps are this thread's.
        unsafe {
            let needs_rescaling =
                ruler.walker.needs_rescaling | space.columns.needs_rescaling::<P>(leaf);
            for point in 0..POINTS_IN_A_LEAF.min(space.columns.count - start) {
                let column = space.columns.at(variant, start).skip(point);
                let (distances, rank) = (
                    ruler.to_point(column, needs_rescaling),
                    column.ranks::<P, T>(variant),
                );
                let mut taken = self.would_take((distances, V::splat(rank)));
                if variant.is(Flags::ONE_SET) {
                    taken = taken & !ruler.walker.ranks().equals(V::splat(rank));
                }
                P::each_kept(
                    taken,
                    #[inline(always)]
                    |lane| {
                        let [worst, rank] = self
                            .heap(lane)
                            .replace_worst::<P>([distances.lanes()[lane], rank]);
                        self.worst.lanes_mut()[lane] = worst;
                        self.worst_ranks.lanes_mut()[lane] = rank;
                    },
                );
            }
        }
    }
}

/// Distances and ranks, none worse than its parent. The heaps of a packet are interleaved.
#[derive(Clone, Copy)]
struct Heap<T> {
    entries: Global<[T; 2]>,
    size: u32,
}

impl<T: Scalar> Heap<T> {
    #[inline(always)]
    fn entry<P: Packet>(self, number: u32) -> Global<[T; 2]> {
        self.entries.skip((number * P::ROWS).into())
    }

    /// # Safety
    /// The heap has room for its size, and no other thread touches it.
    #[inline(always)]
    unsafe fn fill<P: Packet>(self, entry: [T; 2]) {
        for number in 0..self.size {
            // SAFETY: it has room for its size.
            unsafe { P::store(self.entry::<P>(number), entry) };
        }
    }

    /// Puts `new` in the place of the worst entry, and returns the new worst.
    ///
    /// # Safety
    /// The heap is filled, has room for one entry at least, and no other thread touches it.
    #[inline(always)]
    unsafe fn replace_worst<P: Packet>(self, new: [T; 2]) -> [T; 2] {
        let is_worse = |one: [T; 2], other: [T; 2]| {
            (one[0] > other[0]) | ((one[0] == other[0]) & (one[1] > other[1]))
        };
        let (mut hole, mut top) = (0, new);
        // SAFETY: it has room for its size, and for one entry at least.
        unsafe {
            while 2 * hole + 1 < self.size {
                let (left, right) = (2 * hole + 1, (2 * hole + 2).min(self.size - 1));
                let (of_left, of_right) = (
                    P::load(self.entry::<P>(left)),
                    P::load(self.entry::<P>(right)),
                );
                let goes_right = is_worse(of_right, of_left);
                let pick = |k: usize| T::select(goes_right, of_right[k], of_left[k]);
                let child = [pick(0), pick(1)];
                if !is_worse(child, new) {
                    break;
                }
                P::store(self.entry::<P>(hole), child);
                if hole == 0 {
                    top = child;
                }
                hole = core::hint::select_unpredictable(goes_right, right, left);
            }
            P::store(self.entry::<P>(hole), new);
        }
        top
    }
}
