//! What the two searches for neighbours share: a Minkowski distance to a point and to a node, with the
//! bits that `distances` gives.

use crate::math::vector::{Scalar, Vector};
use crate::ops::metric::{self, Axes, Measure, MetricKind};
use crate::schedule::pairs::Batch;
use crate::schedule::traversal::points::Place;
use crate::schedule::traversal::tree::Node;
use crate::schedule::traversal::walk::Walker;
use crate::schedule::traversal::{OneColumn, Packet, Space, Variant};

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Search<T> {
    /// It is pruned, and its points have only coordinates.
    pub space: Space<T>,
    /// Minkowski's `p`.
    pub power: T,
}

/// A thread's rows, measured by a kind of metric of the Minkowski family.
#[derive(Clone, Copy)]
pub(super) struct Ruler<'a, T, P> {
    pub walker: Walker<'a, T, P>,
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
        Self {
            // SAFETY: the space is as the variant says, and `first_row` starts one of its packets, which the
            // caller guarantees.
            walker: unsafe { Walker::new(&search.space, variant, first_row) },
            kind,
            power: search.power,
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

    /// # Safety
    /// `gap` can be called for every axis below the points' width.
    #[inline(always)]
    pub unsafe fn measure(
        self,
        needs_rescaling: bool,
        gap: impl Fn(u32) -> P::Rows + Copy,
    ) -> P::Rows {
        let variant = metric::Variant::new(self.kind, self.walker.variant.pairs.width);
        let measure = Measure {
            variant: metric::Variant {
                needs_rescaling,
                is_long: false,
                ..variant
            },
            width: T::zeroed(),
            power: self.power,
            factor: |_| T::zeroed(),
        };
        // SAFETY: the gaps have the variant's axes.
        unsafe { measure.minkowski_family(Gaps(gap)) }
    }
}

/// Pairs of a point that lies at the gaps, and the origin.
#[derive(Clone, Copy)]
struct Gaps<F>(F);

impl<V: Vector, F: Fn(u32) -> V + Copy> Axes for Gaps<F> {
    type Vector = V;

    #[inline(always)]
    unsafe fn load(self, axis: u32) -> (V, V) {
        (self.0(axis), V::zeroed())
    }
}
