//! What the back ends share of a formula: the [`Operation`]s that it is made of, and its operands.
//!
//! The CPU interprets the operations. For the GPU each is compiled alone, and the host pastes them into
//! a kernel whose function is [`Spliced`].

mod operation;
mod spliced;

pub use operation::{Apply, Operation, Visitor, operations};
pub use spliced::Spliced;

pub use crate::arch::formula::{PARAMETERS, VARIABLES};

use super::real::Lanes;
use crate::Pair;
use crate::math::vector::Vector;

/// The numbers of the programs that a job may need of a formula.
pub struct Purpose;

impl Purpose {
    /// The value, by the fastest instructions.
    pub const FAST: usize = 0;
    /// The value, with the same bits on every processor.
    pub const EXACT: usize = 1;
    /// Whether a row counts: it does unless this is zero.
    pub const TEST: usize = 2;
    /// The value's derivative by `r`, divided by `r`.
    pub const SLOPE: usize = 3;
    /// The direct derivative by point `i`'s coordinate on one axis.
    pub const BY_I: usize = 4;
    /// That by point `j`'s.
    pub const BY_J: usize = 5;
    /// The exact values on a histogram's axes. It has no derivatives, so the later ones take their numbers.
    pub const ON_AXES: [usize; 3] = [Self::EXACT, Self::SLOPE, Self::BY_I];
    /// The first of the [extras](super::function::OfGradient::with_extras).
    pub const EXTRA: usize = 6;
    pub const COUNT: usize = Self::EXTRA + super::function::MOST_EXTRAS;
}

/// A set of a pair's first variables. Those after them are its columns: `i`'s, then `j`'s, of each in turn.
#[derive(Clone, Copy, Debug, Default)]
pub struct PairVariables(pub u32);

impl PairVariables {
    pub const SQUARED_DISTANCE: usize = 0;
    pub const DISTANCE: usize = 1;
    pub const INVERSE_DISTANCE: usize = 2;
    pub const DOT: usize = 3;
    pub const I: usize = 4;
    pub const J: usize = 5;
    pub const FIRST_COLUMN: usize = 6;
    /// The coordinates and attributes that one formula can name.
    pub const MOST_COLUMNS: usize = 16;
    /// For a direct derivative: the place of its axis among the formula's columns, or else -1.
    pub const PLACE_OF_AXIS: usize = Self::FIRST_COLUMN + 2 * Self::MOST_COLUMNS;
    /// For an extra: 1 if the row is `j`, and otherwise 0.
    pub const IS_SECOND: usize = Self::PLACE_OF_AXIS;
    /// For a direct derivative: `i`'s coordinate on its axis, which `j`'s follows.
    pub const ON_AXIS: usize = Self::PLACE_OF_AXIS + 1;
    /// In a lattice, the columns from this number on are the pair's [differences](Pair::difference), on `i`'s side.
    pub const FIRST_DIFFERENCE: usize = u32::MAX as usize - 3;

    /// `i`'s value in the column with this number, and `j`'s.
    #[inline(always)]
    pub fn column<V: Vector, const EXACT: bool>(
        pair: impl Pair<Lanes<V, EXACT>>,
        number: usize,
    ) -> (V, V) {
        if pair.is_displaced() && number >= Self::FIRST_DIFFERENCE {
            return (
                pair.difference(number - Self::FIRST_DIFFERENCE).0,
                V::zeroed(),
            );
        }
        let (of_i, of_j) = pair.column(number);
        (of_i.0, of_j.0)
    }

    #[inline(always)]
    pub fn has(self, variable: usize) -> bool {
        self.0 >> variable & 1 != 0
    }

    /// Computes each, and gives it to `put` with its number.
    #[inline(always)]
    pub fn compute<V: Vector, const EXACT: bool>(
        self,
        pair: impl Pair<Lanes<V, EXACT>>,
        mut put: impl FnMut(usize, V),
    ) {
        if self.has(Self::SQUARED_DISTANCE)
            | self.has(Self::DISTANCE)
            | self.has(Self::INVERSE_DISTANCE)
        {
            let squared = pair.squared_distance().0;
            if self.has(Self::SQUARED_DISTANCE) {
                put(Self::SQUARED_DISTANCE, squared);
            }
            if self.has(Self::DISTANCE) {
                put(Self::DISTANCE, pair.distance().0);
            }
            if self.has(Self::INVERSE_DISTANCE) {
                put(Self::INVERSE_DISTANCE, pair.inverse_distance().0);
            }
        }
        if self.has(Self::DOT) {
            put(Self::DOT, pair.dot().0);
        }
        if self.has(Self::I) | self.has(Self::J) {
            let (i, j) = pair.indices();
            put(Self::I, i.0);
            put(Self::J, j.0);
        }
    }
}
