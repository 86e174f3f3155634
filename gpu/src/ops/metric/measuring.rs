//! What a back end stores for a pair: one of the library's metrics, or a user's function.

use core::cell::Cell;

use super::images::Displaced;
use super::measure::{over, root, squares};
use super::{Axes, Measure, length};
use crate::Pair;
use crate::math::periodic::nearest_image;
use crate::math::vector::{Scalar, Vector};
use crate::ops::function::OfPair;
use crate::ops::real::Lanes;
use crate::sealed::Sealed;

pub trait Measuring<T: Scalar>: Copy {
    /// `indices` are those of each pair's row and column.
    ///
    /// # Safety
    /// As for [`Measure::distances`], and the rows have the attributes that a user's function is told of.
    unsafe fn distances<V: Vector<Scalar = T>>(
        &self,
        measure: Measure<T, impl Fn(u32) -> T + Copy>,
        pairs: impl Axes<Vector = V>,
        indices: impl Fn() -> (V, V) + Copy,
    ) -> V;

    /// [`Measuring::distances`] in a [skewed](super::Variant::is_skewed) cell.
    ///
    /// # Safety
    /// As for that, and the measure's factors are the lattice's frame.
    #[inline(always)]
    unsafe fn in_skewed_cell<V: Vector<Scalar = T>>(
        &self,
        mut measure: Measure<T, impl Fn(u32) -> T + Copy>,
        pairs: impl Axes<Vector = V>,
        indices: impl Fn() -> (V, V) + Copy,
    ) -> V {
        // The coordinates do not show how large an offset is.
        measure.variant.needs_rescaling = true;
        // SAFETY: the caller guarantees the rows and the frame.
        unsafe {
            let pairs = Displaced::new(pairs, measure.variant.axes, measure.factor);
            self.distances(measure, pairs, indices)
        }
    }

    /// As [`OfPair::is_long`].
    #[inline(always)]
    fn is_long(&self) -> bool {
        false
    }
}

/// Whichever metric the variant names.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Metrics;

impl<T: Scalar> Measuring<T> for Metrics {
    #[inline(always)]
    unsafe fn distances<V: Vector<Scalar = T>>(
        &self,
        measure: Measure<T, impl Fn(u32) -> T + Copy>,
        pairs: impl Axes<Vector = V>,
        _: impl Fn() -> (V, V) + Copy,
    ) -> V {
        // SAFETY: the rows were prepared for this measure, and every thread of the batch is here, which the
        // caller guarantees.
        unsafe { measure.distances(pairs) }
    }

    /// Only the Minkowski family takes a cell, and needs no copy of the other kinds' code.
    #[inline(always)]
    unsafe fn in_skewed_cell<V: Vector<Scalar = T>>(
        &self,
        Measure {
            variant,
            power,
            factor,
            ..
        }: Measure<T, impl Fn(u32) -> T + Copy>,
        pairs: impl Axes<Vector = V>,
        _: impl Fn() -> (V, V) + Copy,
    ) -> V {
        // SAFETY: the caller guarantees the rows and the frame.
        let displacement = &unsafe { Displaced::new(pairs, variant.axes, factor) }.displacement;
        length(
            (variant.kind, power),
            variant.axes,
            true,
            #[inline(always)]
            |axis| displacement.at(axis),
        )
    }
}

/// A user's function, of rows that were prepared as for the Euclidean distance.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Own<F> {
    /// The values that follow a row's coordinates.
    pub attributes: u32,
    pub function: F,
}

impl<F> Own<F> {
    #[inline(always)]
    pub fn map<G>(self, map: impl FnOnce(F) -> G) -> Own<G> {
        Own {
            attributes: self.attributes,
            function: map(self.function),
        }
    }
}

impl<T: Scalar, F: OfPair<T, 1>> Measuring<T> for Own<F> {
    #[inline(always)]
    unsafe fn distances<V: Vector<Scalar = T>>(
        &self,
        measure: Measure<T, impl Fn(u32) -> T + Copy>,
        pairs: impl Axes<Vector = V>,
        indices: impl Fn() -> (V, V) + Copy,
    ) -> V {
        let [values] = self.function.values::<V, true>(Rows {
            pairs,
            measure,
            attributes: self.attributes,
            indices,
            squares: &Cell::new(None),
            is_in_fold: &Cell::new(false),
        });
        values
    }

    #[inline(always)]
    fn is_long(&self) -> bool {
        self.function.is_long()
    }
}

/// A batch as a term sees it. Only [`Measuring::distances`] makes one, so the rows have the variant's axes and
/// the attributes. A term cannot branch on a lane's value, so all threads make the same calls.
#[derive(Clone, Copy)]
struct Rows<'a, A: Axes, I, M> {
    pairs: A,
    measure: M,
    attributes: u32,
    indices: I,
    /// The squared distances, kept once they are asked for, as the compiler cannot merge two folds that have barriers.
    squares: &'a Cell<Option<A::Vector>>,
    /// Whether the term's own fold is under way. It may ask for a distance in there.
    is_in_fold: &'a Cell<bool>,
}

/// The same pairs, for a thread to read by itself, while the block's shared memory serves another fold.
#[derive(Clone, Copy)]
struct Alone<A>(A);

impl<A: Axes> Axes for Alone<A> {
    type Vector = A::Vector;

    const TAKES_BOX: bool = A::TAKES_BOX;

    #[inline(always)]
    unsafe fn load(self, axis: u32) -> (A::Vector, A::Vector) {
        // SAFETY: the rows have this axis, which the caller guarantees.
        unsafe { self.0.load(axis) }
    }

    #[inline(always)]
    fn displacement(self, axis: u32) -> Option<A::Vector> {
        self.0.displacement(axis)
    }
}

/// Evaluates the body on the rows' pairs, in whichever way they can be folded now.
macro_rules! with_pairs {
    ($rows:ident, |$pairs:ident| $body:expr) => {
        if const { A::FOLDS_TOGETHER } && $rows.is_in_fold.get() {
            let $pairs = Alone($rows.pairs);
            $body
        } else {
            let $pairs = $rows.pairs;
            $body
        }
    };
}

type Exact<V> = Lanes<V, true>;

impl<A: Axes, I, M> Sealed for Rows<'_, A, I, M> {}

impl<V, A, I, F> Pair<Exact<V>> for Rows<'_, A, I, Measure<V::Scalar, F>>
where
    V: Vector,
    A: Axes<Vector = V>,
    I: Fn() -> (V, V) + Copy,
    F: Fn(u32) -> V::Scalar + Copy,
{
    #[inline(always)]
    fn squared_distance(self) -> Exact<V> {
        let squares = match self.squares.get() {
            Some(known) => known,
            // SAFETY: the rows have the variant's axes, and every thread's term makes the same calls.
            None => unsafe {
                with_pairs!(self, |pairs| squares(
                    self.measure.images(pairs),
                    self.measure.variant
                ))
            },
        };
        self.squares.set(Some(squares));
        Lanes(squares)
    }

    #[inline(always)]
    fn distance(self) -> Exact<V> {
        let squares = self.squared_distance().0;
        // SAFETY: the rows have the variant's axes, and every thread's term makes the same calls.
        Lanes(unsafe {
            with_pairs!(self, |pairs| root(
                self.measure.images(pairs),
                self.measure.variant,
                squares
            ))
        })
    }

    #[inline(always)]
    fn inverse_distance(self) -> Exact<V> {
        Lanes(V::constant(1.0) / self.distance().0)
    }

    #[inline(always)]
    fn dot(self) -> Exact<V> {
        Lanes(with_pairs!(self, |pairs| over!(
            pairs.sum(self.measure.variant, |sum, u: V, v, _| u.mul_add(v, sum))
        )))
    }

    #[inline(always)]
    fn fold(self, step: impl Fn(Exact<V>, Exact<V>, Exact<V>) -> Exact<V> + Copy) -> Exact<V> {
        Lanes(with_pairs!(self, |pairs| {
            let was_in_fold = self.is_in_fold.replace(true);
            let folded = over!(
                pairs.fold(0..self.measure.variant.axes, move |so_far, u, v, _| {
                    step(Lanes(so_far), Lanes(u), Lanes(v)).0
                })
            );
            self.is_in_fold.set(was_in_fold);
            folded
        }))
    }

    #[inline(always)]
    fn width(self) -> usize {
        self.measure.variant.axes as usize
    }

    #[inline(always)]
    fn difference(self, axis: usize) -> Exact<V> {
        let (of_i, of_j) = self.coordinate(axis);
        let Measure {
            variant,
            factor: side,
            ..
        } = self.measure;
        if let Some(displacement) = self.pairs.displacement(axis as u32)
            && axis < self.width()
        {
            Lanes(displacement)
        } else if const { A::TAKES_BOX } && variant.is_periodic && axis < self.width() {
            Lanes(nearest_image(of_i.0 - of_j.0, V::splat(side(axis as u32))))
        } else {
            Lanes(of_i.0 - of_j.0)
        }
    }

    #[inline(always)]
    fn is_displaced(self) -> bool {
        self.pairs.displacement(0).is_some()
    }

    #[inline(always)]
    fn indices(self) -> (Exact<V>, Exact<V>) {
        let (i, j) = (self.indices)();
        (Lanes(i), Lanes(j))
    }

    #[inline(always)]
    fn column(self, number: usize) -> (Exact<V>, Exact<V>) {
        let (row, column) = if number < (self.measure.variant.axes + self.attributes) as usize {
            // SAFETY: the rows have this value.
            unsafe { self.pairs.load(number as u32) }
        } else {
            (V::constant(f64::NAN), V::constant(f64::NAN))
        };
        (Lanes(row), Lanes(column))
    }
}
