//! A formula as a kernel's function.

use super::{PARAMETERS, PairVariables, Purpose, VARIABLES};
use crate::arch::constant::{self, Setting, loaded};
use crate::arch::formula::evaluate;
use crate::math::vector::{Scalar, Vector};
use crate::ops::function::{MOST_EXTRAS, OfGradient, OfPair, OfRow};
use crate::ops::real::Lanes;
use crate::{Pair, each_lane};

const _: () = assert!(constant::FORMULA_COLUMNS.length == PairVariables::MOST_COLUMNS);

/// Whichever formula the module was loaded with. Every variable is an operand of its mark, and the
/// driver removes those that the formula does not read.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Spliced<T> {
    pub parameters: [T; PARAMETERS],
}

impl<T: Scalar> Spliced<T> {
    /// The most lanes that a [long](OfPair::is_long) formula is evaluated for at once.
    pub const LANES_IF_LONG: usize = 4;

    /// The load-time constants for a formula that reads these variables, and these of a point's
    /// coordinates and attributes.
    pub fn pair_constants(
        variables: PairVariables,
        columns: impl Iterator<Item = u32>,
        is_long: bool,
    ) -> impl Iterator<Item = Setting> {
        let own = [
            constant::FORMULA_VARIABLES.set(variables.0),
            constant::FORMULA_IS_LONG.set(is_long),
        ];
        constant::FORMULA_COLUMNS.set_row(columns).chain(own)
    }

    /// The further constants of a gradient.
    pub fn gradient_constants(has_direct_derivatives: bool, is_symmetric: bool) -> [Setting; 2] {
        [
            constant::FORMULA_HAS_DIRECT_DERIVATIVES.set(has_direct_derivatives),
            constant::FORMULA_IS_SYMMETRIC.set(is_symmetric),
        ]
    }

    #[inline(always)]
    fn evaluate<V: Vector<Scalar = T>, const N: usize, const PURPOSE: usize>(
        &self,
        variables: &[V; N],
    ) -> V {
        let mut values = V::zeroed();
        each_lane!(lane in V => {
            values.lanes_mut()[lane] = evaluate::<T, V, N, PURPOSE>(variables, lane, &self.parameters)
        });
        values
    }

    #[inline(always)]
    fn value<V: Vector<Scalar = T>, const N: usize, const EXACT: bool>(
        &self,
        variables: &[V; N],
    ) -> V {
        if const { EXACT } {
            self.evaluate::<V, N, { Purpose::EXACT }>(variables)
        } else {
            self.evaluate::<V, N, { Purpose::FAST }>(variables)
        }
    }
}

impl<T: Scalar> OfPair<T, 1> for Spliced<T> {
    const IS_BULKY: bool = true;

    #[inline(always)]
    fn values<V: Vector<Scalar = T>, const EXACT: bool>(
        &self,
        pair: impl Pair<Lanes<V, EXACT>>,
    ) -> [V; 1] {
        let mut variables = [V::zeroed(); PairVariables::PLACE_OF_AXIS];
        read_pair(pair, &mut variables);
        [self.value::<V, _, EXACT>(&variables)]
    }

    #[inline(always)]
    fn is_long(&self) -> bool {
        loaded!(FORMULA_IS_LONG) != 0
    }
}

impl<T: Scalar> Spliced<T> {
    /// The exact formula on one of a histogram's axes.
    #[inline(always)]
    pub fn on_axis(self, axis: u32) -> impl OfPair<T, 1> {
        OnAxis(self, axis)
    }
}

#[derive(Clone, Copy)]
struct OnAxis<T>(Spliced<T>, u32);

impl<T: Scalar> OfPair<T, 1> for OnAxis<T> {
    #[inline(always)]
    fn values<V: Vector<Scalar = T>, const EXACT: bool>(
        &self,
        pair: impl Pair<Lanes<V, EXACT>>,
    ) -> [V; 1] {
        let mut variables = [V::zeroed(); PairVariables::PLACE_OF_AXIS];
        read_pair(pair, &mut variables);
        [match self.1 {
            0 => self.0.evaluate::<V, _, { Purpose::ON_AXES[0] }>(&variables),
            1 => self.0.evaluate::<V, _, { Purpose::ON_AXES[1] }>(&variables),
            _ => self.0.evaluate::<V, _, { Purpose::ON_AXES[2] }>(&variables),
        }]
    }
}

/// Each program repeats what it needs of the others, and the driver merges the copies.
impl<T: Scalar> OfGradient<T> for Spliced<T> {
    const IS_SPLICED: bool = true;

    #[inline(always)]
    fn is_symmetric(&self) -> bool {
        loaded!(FORMULA_IS_SYMMETRIC) != 0
    }

    #[inline(always)]
    fn is_long(&self) -> bool {
        OfPair::is_long(self)
    }

    #[inline(always)]
    fn value_and_slope<V: Vector<Scalar = T>>(&self, pair: impl Pair<Lanes<V, false>>) -> (V, V) {
        let mut variables = [V::zeroed(); PairVariables::PLACE_OF_AXIS];
        read_pair(pair, &mut variables);
        (
            self.evaluate::<V, _, { Purpose::FAST }>(&variables),
            self.evaluate::<V, _, { Purpose::SLOPE }>(&variables),
        )
    }

    #[inline(always)]
    fn with_extras<V: Vector<Scalar = T>>(
        &self,
        pair: impl Pair<Lanes<V, false>>,
        is_second: V,
        count: u32,
    ) -> (V, V, [V; MOST_EXTRAS]) {
        let (mut variables, zero) = ([V::zeroed(); PairVariables::IS_SECOND + 1], V::zeroed());
        read_pair(pair, &mut variables);
        variables[PairVariables::IS_SECOND] = is_second;
        let mut extras = [zero, zero, zero, zero];
        crate::unrolled!(EXTRA in 0 1 2 3 => {
            if EXTRA < count {
                extras[EXTRA as usize] = self.evaluate::<V, _, { Purpose::EXTRA + EXTRA as usize }>(&variables);
            }
        });
        (
            self.evaluate::<V, _, { Purpose::FAST }>(&variables),
            self.evaluate::<V, _, { Purpose::SLOPE }>(&variables),
            extras,
        )
    }

    #[inline(always)]
    fn has_direct_derivatives<V: Vector<Scalar = T>>(&self, _: impl Pair<Lanes<V, false>>) -> bool {
        loaded!(FORMULA_HAS_DIRECT_DERIVATIVES) != 0
    }

    #[inline(always)]
    fn direct_derivatives<V: Vector<Scalar = T>>(
        &self,
        pair: impl Pair<Lanes<V, false>>,
        axis: usize,
    ) -> (V, V) {
        const ON_AXIS: usize = PairVariables::ON_AXIS;
        let mut variables = [V::zeroed(); ON_AXIS + 2];
        read_pair(pair, &mut variables);
        let mut place = T::from_f64(-1.0);
        crate::unrolled!(COLUMN in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 => {
            if loaded!(FORMULA_COLUMNS[COLUMN as usize]) == axis as u32 {
                place = T::from_f64(COLUMN as f64);
            }
        });
        variables[PairVariables::PLACE_OF_AXIS] = V::splat(place);
        let (of_i, of_j) = pair.coordinate(axis);
        (variables[ON_AXIS], variables[ON_AXIS + 1]) = (of_i.0, of_j.0);
        (
            self.evaluate::<V, _, { Purpose::BY_I }>(&variables),
            self.evaluate::<V, _, { Purpose::BY_J }>(&variables),
        )
    }
}

/// Fills in the pair's own variables, and its columns.
#[inline(always)]
fn read_pair<V: Vector, const EXACT: bool, const N: usize>(
    pair: impl Pair<Lanes<V, EXACT>>,
    variables: &mut [V; N],
) {
    const FIRST: usize = PairVariables::FIRST_COLUMN;
    PairVariables(loaded!(FORMULA_VARIABLES)).compute(
        pair,
        #[inline(always)]
        |number, value| variables[number] = value,
    );
    crate::unrolled!(COLUMN in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 => {
        const NUMBER: usize = COLUMN as usize;
        let column = PairVariables::column(pair, loaded!(FORMULA_COLUMNS[NUMBER]) as usize);
        (variables[FIRST + 2 * NUMBER], variables[FIRST + 2 * NUMBER + 1]) = column;
    });
}

impl<T: Scalar> OfRow<T, VARIABLES> for Spliced<T> {
    #[inline(always)]
    fn value<V: Vector<Scalar = T>, const EXACT: bool>(&self, row: &[V; VARIABLES]) -> V {
        Self::value::<V, _, EXACT>(self, row)
    }

    #[inline(always)]
    fn keeps<V: Vector<Scalar = T>>(&self, row: &[V; VARIABLES]) -> V::Mask {
        !self
            .evaluate::<V, _, { Purpose::TEST }>(row)
            .equals(V::zeroed())
    }
}
