//! A formula as a kernel's function.

use super::{PARAMETERS, PairVariables, Purpose, VARIABLES};
use crate::arch::constant::load_time_constant;
use crate::arch::formula::evaluate;
use crate::function::{Lanes, OfPair, OfRow};
use crate::vector::{Scalar, Vector};
use crate::{Pair, each_lane};

/// The load-time constants of a formula of a pair come after those of its kernel.
const FIRST_SLOT: usize = 8;
const VARIABLES_SLOT: usize = FIRST_SLOT;
const IS_LONG_SLOT: usize = FIRST_SLOT + 1;
const COLUMN_SLOTS: usize = FIRST_SLOT + 2;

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
        const FIRST: usize = PairVariables::FIRST_COLUMN;
        let mut variables = [V::zeroed(); FIRST + 2 * PairVariables::MOST_COLUMNS];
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
        [self.value::<V, _, EXACT>(&variables)]
    }

    #[inline(always)]
    fn is_long(&self) -> bool {
        load_time_constant::<IS_LONG_SLOT>() != 0
    }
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
