//! What the two searches for neighbours share: a Minkowski distance to a point and to a node, with the
//! bits that `distances` gives.

use crate::arch::constant::{self, Setting};
use crate::math::periodic;
use crate::math::vector::{Four, Scalar, Vector, power_of_two};
use crate::ops::metric::{MetricKind, length};
use crate::schedule::pairs::Batch;
use crate::schedule::traversal::points::Place;
use crate::schedule::traversal::tree::Node;
use crate::schedule::traversal::walk::Walker;
use crate::schedule::traversal::{Columns, Flags, FourColumns, OneColumn, Packet, Space, Variant};

/// A kernel is compiled for each width up to this, so that its rows stay in registers.
pub const WIDEST_SEARCHED: u32 = 32;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Search<T> {
    /// It is pruned, and its points have only coordinates.
    pub space: Space<T>,
    /// Minkowski's `p`.
    pub power: T,
}

/// The load-time constants that select a search.
pub fn constants((variant, kind): (Variant, MetricKind)) -> impl Iterator<Item = Setting> {
    let others = (variant.constants()).filter(|&(slot, _)| slot != constant::WIDTH.slot);
    others.chain([
        constant::WIDTH.set(variant.pairs.width),
        constant::METRIC_KIND.set(kind.0),
    ])
}

/// A thread's rows, measured by a kind of metric of the Minkowski family.
#[derive(Clone, Copy)]
pub(super) struct Ruler<'a, T, P: Packet> {
    pub walker: Walker<'a, T, P>,
    /// Those of the rows, which the assembler would load anew for each column.
    #[cfg(target_arch = "nvptx64")]
    coordinates: [P::Rows; WIDEST_SEARCHED as usize],
    kind: MetricKind,
    power: T,
}

impl<'a, T: Scalar, P: Packet<Rows: Vector<Scalar = T>>> Ruler<'a, T, P> {
    /// # Safety
    /// As for [`Walker::new`].
    #[inline(always)]
    pub unsafe fn new(
        search: &'a Search<T>,
        (variant, kind): (Variant, MetricKind),
        first_row: u32,
    ) -> Self {
        // SAFETY: the space is as the variant says, and `first_row` starts one of its packets, which the caller
        // guarantees.
        let walker = unsafe { Walker::new(&search.space, variant, first_row) };
        Self {
            walker,
            #[cfg(target_arch = "nvptx64")]
            coordinates: {
                let mut coordinates = [Vector::constant(0.0); WIDEST_SEARCHED as usize];
                crate::each_below!(axis < WIDEST_SEARCHED as usize => {
                    if (axis as u32) < variant.pairs.width {
                        // SAFETY: the walker's rows have each axis below the width.
                        coordinates[axis] = unsafe { walker.rows.read::<P, _>(variant, axis as u32) };
                    }
                });
                coordinates
            },
            kind,
            power: search.power,
        }
    }

    /// On a GPU the axis must be a constant, or the rows leave their registers.
    ///
    /// # Safety
    /// The axis is below the width.
    #[inline(always)]
    unsafe fn rows(&self, axis: u32) -> P::Rows {
        #[cfg(target_arch = "nvptx64")]
        return self.coordinates[axis as usize];
        #[cfg(not(target_arch = "nvptx64"))]
        // SAFETY: the walker's rows have each axis below the width, and the caller gives one.
        unsafe {
            self.walker.rows.read::<P, _>(self.walker.variant, axis)
        }
    }

    /// # Safety
    /// `column` is a point of the search's columns.
    #[inline(always)]
    pub unsafe fn to_point(self, column: Place<T>, needs_rescaling: bool) -> P::Rows {
        // SAFETY: the column is one of the space's, which the caller guarantees.
        let cell = unsafe { self.walker.cell::<OneColumn>(column, false) };
        // SAFETY: a measure asks only for axes below the width.
        unsafe {
            self.measure(
                needs_rescaling,
                #[inline(always)]
                move |axis| cell.load_apart(axis).0,
            )
        }
    }

    /// A distance that none of the node's points is below, and the least of their ranks.
    ///
    /// # Safety
    /// `node` is in the search's tree.
    #[inline(always)]
    pub unsafe fn to_node(self, node: Node<T>) -> (P::Rows, P::Rows) {
        // SAFETY: the node is in the tree, which the caller guarantees. A measure asks only for axes below the width.
        unsafe {
            let [rank, shrinkage]: [T; 2] = P::read(node.heading().cast::<T>());
            let needs_rescaling = self.walker.needs_rescaling | (shrinkage < T::constant(0.0));
            let distances = self.measure(
                needs_rescaling,
                #[inline(always)]
                move |axis| self.walker.gap(node, axis),
            );
            // The other ways to measure never give less for a larger gap. A margin would only hide ties, and
            // open all the nodes of a group that is small and far away.
            let needs_margin = (self.kind == MetricKind::MINKOWSKI)
                | (needs_rescaling & (self.kind == MetricKind::EUCLIDEAN));
            let factor = T::select(needs_margin, shrinkage.abs(), T::constant(1.0));
            (distances * Vector::splat(factor), Vector::splat(rank))
        }
    }

    /// [`Ruler::to_node`], with a second and faster loop for the commonest case.
    ///
    /// # Safety
    /// `node` is in the search's tree.
    #[inline(always)]
    pub unsafe fn to_node_quickly(self, node: Node<T>) -> (P::Rows, P::Rows) {
        // SAFETY: the node is in the tree, which the caller guarantees.
        unsafe {
            let [rank, shrinkage]: [T; 2] = P::read(node.heading().cast::<T>());
            if self.sums_squares() & !self.walker.needs_rescaling {
                // Its loads need not wait for the heading's.
                let squares = self.squares_to_node(node);
                if T::constant(0.0) < shrinkage {
                    return (self.finished(squares), Vector::splat(rank));
                }
            }
            self.to_node(node)
        }
    }

    /// A value that no points have less of, if they have at most three axes and are at least so far apart by the
    /// Euclidean distance. That may be negative, or NaN if nothing is known.
    #[inline(always)]
    pub fn at_least(self, distances: P::Rows) -> P::Rows {
        let distances = P::Rows::constant(0.0).greater(distances);
        match self.kind {
            MetricKind::SQUARED => distances * distances * Vector::constant(0.5),
            // Just below one over the root of 3.
            MetricKind::CHEBYSHEV | MetricKind::MINKOWSKI => distances * Vector::constant(0.57),
            _ => distances,
        }
    }

    /// Whether a distance that needs no rescaling follows from the sum of the squared gaps.
    #[inline(always)]
    pub fn sums_squares(self) -> bool {
        (self.kind == MetricKind::EUCLIDEAN) | (self.kind == MetricKind::SQUARED)
    }

    /// Whether [`Ruler::to_four`] serves its kind.
    #[inline(always)]
    pub fn takes_four(self) -> bool {
        self.kind != MetricKind::MINKOWSKI
    }

    /// The distances to four columns that need no rescaling, less any [root](Ruler::finished).
    ///
    /// # Safety
    /// As for [`Ruler::squares_of_four`].
    #[inline(always)]
    pub unsafe fn to_four(self, first: Place<T>) -> Four<P::Rows> {
        // SAFETY: there are four columns, which the caller guarantees, and each axis is below the width.
        unsafe {
            if self.sums_squares() {
                return self.squares_of_four(first);
            }
            let cell = self.walker.cell::<FourColumns>(first, false);
            let by = core::convert::identity(
                #[inline(always)]
                |kind| {
                    length(
                        (kind, self.power),
                        cell.variant.pairs.width,
                        false,
                        #[inline(always)]
                        move |axis| cell.load_apart(axis).0,
                    )
                },
            );
            // With a constant kind, the others' code is left out.
            if self.kind == MetricKind::CITY_BLOCK {
                by(MetricKind::CITY_BLOCK)
            } else {
                by(MetricKind::CHEBYSHEV)
            }
        }
    }

    /// Takes the root, if the kind ends with one.
    #[inline(always)]
    pub fn finished(self, values: P::Rows) -> P::Rows {
        if self.kind == MetricKind::EUCLIDEAN {
            values.sqrt_in_range()
        } else {
            values
        }
    }

    /// An upper bound on the values that are [`Ruler::finished`] as at most these distances. Padding stays negative.
    #[inline(always)]
    pub fn greatest_unfinished(self, distances: P::Rows) -> P::Rows {
        if self.kind != MetricKind::EUCLIDEAN {
            return distances;
        }
        // Twice what the root and these two products can lose by rounding.
        let margin = 1.0 + power_of_two(2 - T::MANTISSA_BITS);
        distances * distances.magnitude() * Vector::constant(margin)
    }

    /// # Safety
    /// The search's columns have four points from `first` on, which is at a multiple of four.
    #[inline(always)]
    pub unsafe fn squares_of_four(self, first: Place<T>) -> Four<P::Rows> {
        let Walker { space, variant, .. } = self.walker;
        sum_of_squares(
            variant,
            #[inline(always)]
            // SAFETY: there are four columns, which the caller guarantees, and each axis is below the width.
            |axis| unsafe {
                let columns = FourColumns::read::<P, P::Rows>(first.axis(axis));
                let apart = Four::repeat(self.rows(axis)) - columns;
                if variant.is(Flags::PERIODIC) {
                    periodic::gap(apart, Vector::splat(P::read(space.sides.skip(axis.into()))))
                } else {
                    apart
                }
            },
        )
    }

    /// # Safety
    /// `node` is in the search's tree.
    #[inline(always)]
    pub unsafe fn squares_to_node(self, node: Node<T>) -> P::Rows {
        let Walker { space, variant, .. } = self.walker;
        sum_of_squares(
            variant,
            #[inline(always)]
            // SAFETY: the node is in the tree, which the caller guarantees, and each axis is below the width.
            |axis| unsafe { node.gap::<P, _>((variant, space.sides), axis, self.rows(axis)) },
        )
    }

    /// # Safety
    /// `gap` can be called for every axis below the points' width.
    #[inline(always)]
    pub unsafe fn measure(
        self,
        needs_rescaling: bool,
        gap: impl Fn(u32) -> P::Rows + Copy,
    ) -> P::Rows {
        let metric = (self.kind, self.power);
        length(
            metric,
            self.walker.variant.pairs.width,
            needs_rescaling,
            gap,
        )
    }
}

/// With the bits of a metric's own sum. A kernel's is written out, as the driver does not always unroll a loop.
#[inline(always)]
fn sum_of_squares<V: Vector>(variant: Variant, gap: impl Fn(u32) -> V) -> V {
    let (width, mut sum) = (variant.pairs.width, V::zeroed());
    let mut add = core::convert::identity(
        #[inline(always)]
        |gap: V| sum = gap.mul_add(gap, sum),
    );
    #[cfg(target_arch = "nvptx64")]
    crate::each_below!(axis < WIDEST_SEARCHED as usize => {
        if (axis as u32) < width {
            add(gap(axis as u32));
        }
    });
    #[cfg(not(target_arch = "nvptx64"))]
    for axis in 0..width {
        add(gap(axis));
    }
    sum
}
