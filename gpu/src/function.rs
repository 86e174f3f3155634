//! Users' functions as the back ends call them. A formula is one too, and needs to see the lanes.

use crate::each_below;
pub use crate::real::Lanes;
use crate::vector::{Scalar, Vector};
use crate::{Pair, RowFunction, Term, Terms};

/// `N` values of a pair of points of the type `T`.
pub trait OfPair<T: Scalar, const N: usize>: Copy {
    fn values<V: Vector<Scalar = T>, const EXACT: bool>(
        &self,
        pair: impl Pair<Lanes<V, EXACT>>,
    ) -> [V; N];

    /// Whether it is so long that a kernel should not repeat it for the lanes of a large batch.
    #[inline(always)]
    fn is_long(&self) -> bool {
        false
    }
}

impl<T: Scalar, F: Term> OfPair<T, 1> for F {
    #[inline(always)]
    fn values<V: Vector<Scalar = T>, const EXACT: bool>(
        &self,
        pair: impl Pair<Lanes<V, EXACT>>,
    ) -> [V; 1] {
        [self.value(pair).0]
    }
}

/// Sets [`Terms`] apart from a [`Term`], as one type can be both.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Several<F>(pub F);

impl<T: Scalar, F: Terms<N>, const N: usize> OfPair<T, N> for Several<F> {
    #[inline(always)]
    fn values<V: Vector<Scalar = T>, const EXACT: bool>(
        &self,
        pair: impl Pair<Lanes<V, EXACT>>,
    ) -> [V; N] {
        const { assert!(N >= 1 && N <= 16, "terms have from 1 to 16 values") };
        let (values, mut vectors) = (self.0.values(pair), [V::zeroed(); N]);
        each_below!(k < N => { vectors[k] = values[k].0 });
        vectors
    }
}

/// A value and a test of a row of `WIDTH` cells of the type `T`.
pub trait OfRow<T: Scalar, const WIDTH: usize>: Copy {
    fn value<V: Vector<Scalar = T>, const EXACT: bool>(&self, row: &[V; WIDTH]) -> V;
    fn keeps<V: Vector<Scalar = T>>(&self, row: &[V; WIDTH]) -> V::Mask;
}

impl<T: Scalar, F: RowFunction<WIDTH>, const WIDTH: usize> OfRow<T, WIDTH> for F {
    #[inline(always)]
    fn value<V: Vector<Scalar = T>, const EXACT: bool>(&self, row: &[V; WIDTH]) -> V {
        RowFunction::value(self, as_lanes::<V, EXACT, WIDTH>(row)).0
    }

    #[inline(always)]
    fn keeps<V: Vector<Scalar = T>>(&self, row: &[V; WIDTH]) -> V::Mask {
        RowFunction::keeps(self, as_lanes::<V, true, WIDTH>(row))
    }
}

/// `array::from_fn`, unrolled so that the cells stay in registers.
#[inline(always)]
pub fn row<V: Vector, const WIDTH: usize>(cell: impl Fn(usize) -> V) -> [V; WIDTH] {
    let mut row = [V::zeroed(); WIDTH];
    each_below!(k < WIDTH => { row[k] = cell(k) });
    row
}

#[inline(always)]
fn as_lanes<V: Vector, const EXACT: bool, const N: usize>(row: &[V; N]) -> [Lanes<V, EXACT>; N] {
    let mut lanes = [Lanes(V::zeroed()); N];
    each_below!(k < N => { lanes[k] = Lanes(row[k]) });
    lanes
}
