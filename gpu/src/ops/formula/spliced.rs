//! A formula as a kernel's function.

use super::{PARAMETERS, PairVariables, Purpose, VARIABLES};
use crate::arch::constant::load_time_constant;
use crate::arch::formula::evaluate;
use crate::math::vector::{Scalar, Vector};
use crate::ops::function::{OfGradient, OfPair, OfRow};
use crate::ops::real::Lanes;
use crate::{Pair, each_lane};

/// The load-time constants of a formula of a pair come after those of its kernel.
const FIRST_SLOT: usize = 8;
const VARIABLES_SLOT: usize = FIRST_SLOT;
const IS_LONG_SLOT: usize = FIRST_SLOT + 1;
const COLUMN_SLOTS: usize = FIRST_SLOT + 2;
const HAS_DIRECT_DERIVATIVES_SLOT: usize = COLUMN_SLOTS + PairVariables::MOST_COLUMNS;
const IS_SYMMETRIC_SLOT: usize = HAS_DIRECT_DERIVATIVES_SLOT + 1;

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

    /// The load-time constants, from the slot that it gives on, for a formula that reads these
    /// variables, and these of a point's coordinates and attributes.
    pub fn pair_constants(
        variables: PairVariables,
        columns: &[u32],
        is_long: bool,
    ) -> (usize, impl Iterator<Item = u32>) {
        let columns = columns.iter().copied().chain(core::iter::repeat(u32::MAX));
        let constants = [variables.0, is_long.into()].into_iter();
        (
            FIRST_SLOT,
            constants.chain(columns.take(PairVariables::MOST_COLUMNS)),
        )
    }

    /// The load-time constants that follow those, for a gradient.
    pub fn gradient_constants(has_direct_derivatives: bool, is_symmetric: bool) -> [u32; 2] {
        [has_direct_derivatives.into(), is_symmetric.into()]
    }

    #[inline(always)]
    fn evaluate<V: Vector<Scalar = T>, const N: usize, const PURPOSE: usize>(
        &self,
        variables: &[V; N],
    ) -> V {
        let mut values = V::zeroed();
        each_lane!(lane in V => {
            values.lanes_mut()[lane] = evaluate::<V, N, PURPOSE>(variables, lane, &self.parameters)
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
        load_time_constant::<IS_LONG_SLOT>() != 0
    }
}

/// Each program repeats what it needs of the others, and the driver merges the copies.
impl<T: Scalar> OfGradient<T> for Spliced<T> {
    const IS_SPLICED: bool = true;

    #[inline(always)]
    fn is_symmetric(&self) -> bool {
        load_time_constant::<IS_SYMMETRIC_SLOT>() != 0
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
    fn has_direct_derivatives<V: Vector<Scalar = T>>(&self, _: impl Pair<Lanes<V, false>>) -> bool {
        load_time_constant::<HAS_DIRECT_DERIVATIVES_SLOT>() != 0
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
            if load_time_constant::<{ COLUMN_SLOTS + COLUMN as usize }>() == axis as u32 {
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
    PairVariables(load_time_constant::<VARIABLES_SLOT>()).compute(
        pair,
        #[inline(always)]
        |number, value| variables[number] = value,
    );
    crate::unrolled!(COLUMN in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 => {
        const NUMBER: usize = COLUMN as usize;
        let (of_i, of_j) = pair.column(load_time_constant::<{ COLUMN_SLOTS + NUMBER }>() as usize);
        (variables[FIRST + 2 * NUMBER], variables[FIRST + 2 * NUMBER + 1]) = (of_i.0, of_j.0);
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
