//! Minkowski's reduction: the shortest vectors that span a lattice. They are nearly at right angles, however skewed
//! the cell was given.

use bytemuck::Zeroable;

use super::{FACES, Matrix};
use crate::math::triple::Triple;
use crate::math::vector::{Vector, power_of_two};

/// Past this a shift is not exact in `f32`, and the cell is singular in all but its rounding.
const LARGEST_SHIFT: f64 = power_of_two(24);
/// A vector that is so much shorter than those that make it up is only their rounding.
const NOISE: f64 = 1e-12;

/// A lattice vector, and the counts of some basis that make it.
#[derive(Clone, Copy, Zeroable)]
pub(super) struct Combination {
    pub vector: Triple<f64>,
    pub counts: Triple<f64>,
}

impl Combination {
    #[inline(always)]
    fn of(counts: Triple<f64>, basis: Matrix<f64>) -> Self {
        Self {
            vector: counts.combine(basis),
            counts,
        }
    }

    #[inline(always)]
    pub fn square(self) -> f64 {
        self.vector.dot(self.vector)
    }

    #[inline(always)]
    fn or_shorter(self, other: Self) -> Self {
        if other.square() < self.square() {
            other
        } else {
            self
        }
    }
}

#[inline(always)]
pub(super) fn identity() -> Matrix<f64> {
    Triple::from_fn(|row| Triple::from_fn(|axis| f64::from(u8::from(row == axis))))
}

/// `None` if the vectors that are not zero are dependent. Their magnitudes are near 1. A basis that is already
/// reduced stays as it is.
#[inline(always)]
pub(super) fn reduced(given: Matrix<f64>) -> Option<Triple<Combination>> {
    /// Each at least halves a vector, or is one of the last few.
    const MOST_ROUNDS: u32 = 600;
    let lengths = given.map(|vector| Vector::sqrt(vector.dot(vector)));
    let mut basis = identity().map(|counts| Combination::of(counts, given));
    // The three take turns as the first, which is shortened by the others, their sum and their difference.
    let (mut turns, mut unchanged) = (0, 0);
    while (unchanged < 3) | (turns % 3 != 0) {
        let Triple(mut own, one, other) = basis;
        let is_used = own.square() > 0.0;
        unchanged += 1;
        for choice in 0..4 {
            let (of_one, of_other) = match choice {
                0 => (1.0, 0.0),
                1 => (0.0, 1.0),
                2 => (1.0, 1.0),
                _ => (1.0, -1.0),
            };
            let counts = one.counts.times(of_one).plus(of_other, other.counts);
            let step = Combination::of(counts, given);
            let share = own.vector.dot(step.vector) / step.square();
            // The share of a zero vector is NaN.
            if share.magnitude() > 0.5 + 1e-9 {
                let steps = (share + 0.5).rounded_down();
                own = Combination::of(own.counts.plus(-steps, counts), given);
                unchanged = 0;
            }
        }
        let sizes = own.counts.magnitudes();
        let is_sound = (Vector::sqrt(own.square()) > NOISE * sizes.dot(lengths))
            & (sizes.reduce(f64::greater) < LARGEST_SHIFT);
        if (is_used & !is_sound) | (turns > MOST_ROUNDS) {
            return None;
        }
        (basis, turns) = (Triple(one, other, own), turns + 1);
    }
    Some(basis)
}

/// Of a reduced basis: the shortest vector with each pattern of odd counts. By Voronoi's theorem no others bound the
/// cell of the points that are nearest to the origin.
#[inline(always)]
pub(super) fn faces(basis: Matrix<f64>) -> [Combination; FACES] {
    let of = |a, b, c| Combination::of(Triple(a, b, c), basis);
    // A count of a vector that does not repeat would make an image of its own.
    let used = basis.map(|vector| f64::from(u8::from(vector != Triple::zeroed())));
    let Triple(a, b, c) = used;
    [
        of(a, 0.0, 0.0),
        of(0.0, b, 0.0),
        of(0.0, 0.0, c),
        of(a, b, 0.0).or_shorter(of(a, -b, 0.0)),
        of(a, 0.0, c).or_shorter(of(a, 0.0, -c)),
        of(0.0, b, c).or_shorter(of(0.0, b, -c)),
        (of(a, b, c).or_shorter(of(a, b, -c))).or_shorter(of(a, -b, c).or_shorter(of(a, -b, -c))),
    ]
}

/// For each vector, the one in their span whose product with it is 1, and with the others 0.
#[inline(always)]
pub(super) fn duals(basis: Matrix<f64>) -> Matrix<f64> {
    let without = |vector: Triple<f64>, other: Triple<f64>| match other.dot(other) {
        0.0 => vector,
        square => vector.plus(-vector.dot(other) / square, other),
    };
    let dual = |own, one, other| over_square(without(without(own, one), without(other, one)));
    let Triple(a, b, c) = basis;
    Triple(dual(a, b, c), dual(b, c, a), dual(c, a, b))
}

/// Zero stays zero.
#[inline(always)]
pub(super) fn over_square(vector: Triple<f64>) -> Triple<f64> {
    let square = vector.dot(vector);
    vector.map(|value| f64::select(square == 0.0, 0.0, value / square))
}
