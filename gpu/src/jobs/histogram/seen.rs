//! A batch of pairs as the named quantities see it: from the traversal, or from registers.

use crate::Pair;
use crate::math::periodic;
use crate::math::triple::Triple;
use crate::math::vector::Vector;
use crate::ops::function::Lanes;
use crate::schedule::pairs::Batch;
use crate::schedule::traversal::walk::PairBatch;
use crate::schedule::traversal::{Columns, Packet};

pub(super) trait Seen<V>: Copy {
    fn squared(self) -> V;
    fn r(self) -> V;
    /// The first three differences. In a periodic box they may have lost their signs.
    fn apart(self) -> Triple<V>;
    /// The first three coordinates of the rows, and of the columns.
    fn points(self) -> [Triple<V>; 2];
}

impl<P: Packet, C: Columns> Seen<C::Of<P::Rows>> for PairBatch<P, C> {
    #[inline(always)]
    fn squared(self) -> C::Of<P::Rows> {
        Pair::<Lanes<_, true>>::squared_distance(self).0
    }

    #[inline(always)]
    fn r(self) -> C::Of<P::Rows> {
        Pair::<Lanes<_, true>>::distance(self).0
    }

    #[inline(always)]
    fn apart(self) -> Triple<C::Of<P::Rows>> {
        Triple::of_width(
            self.variant.width,
            #[inline(always)]
            // SAFETY: `axis < width`.
            |axis| unsafe { self.batch.load_apart(axis).0 },
        )
    }

    #[inline(always)]
    fn points(self) -> [Triple<C::Of<P::Rows>>; 2] {
        let Triple(x, y, z) = Triple::of_width(
            self.variant.width,
            #[inline(always)]
            // SAFETY: `axis < width`.
            |axis| unsafe { <[_; 2]>::from(self.batch.read(axis)) },
        );
        [Triple(x[0], y[0], z[0]), Triple(x[1], y[1], z[1])]
    }
}

/// Pairs of up to three coordinates that are in registers, and whose squares need no rescaling.
#[derive(Clone, Copy)]
pub(super) struct Held<V> {
    points: [Triple<V>; 2],
    apart: Triple<V>,
}

impl<V: Vector> Held<V> {
    /// They go to the nearest image if there are `sides`.
    #[inline(always)]
    pub fn new(points: [Triple<V>; 2], sides: Option<Triple<V::Scalar>>) -> Self {
        let apart = match sides {
            None => points[0].minus(points[1]),
            // The other way round, or the compiler shares the differences between the arms, and keeps them all.
            Some(sides) => points[1].minus(points[0]).zip(
                Triple::splat(sides),
                #[inline(always)]
                |difference, side| periodic::gap_of_finite(difference, side),
            ),
        };
        Self { points, apart }
    }
}

impl<V: Vector> Seen<V> for Held<V> {
    #[inline(always)]
    fn squared(self) -> V {
        self.apart.dot(self.apart)
    }

    #[inline(always)]
    fn r(self) -> V {
        self.squared().sqrt_in_range()
    }

    #[inline(always)]
    fn apart(self) -> Triple<V> {
        self.apart
    }

    #[inline(always)]
    fn points(self) -> [Triple<V>; 2] {
        self.points
    }
}
