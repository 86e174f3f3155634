//! A result for each point.

use super::function::PairFunction;
use super::{Pairs, by_row, function};
use crate::base::memory;
use crate::primitives::reductions::{Outcome, PairReduction};
use crate::{Float, Reduction, Result, Term, Terms};

/// A reduction for each point `i`, from [`Pairs::per_point`]: over every other point `j` of its set, or over
/// all of the other set. Results are in the order of the points.
///
/// ```
/// use tuplewise::reductions::{ArgMin, Sum};
/// use tuplewise::{Device, terms::Distance};
///
/// let each = Device::auto().pairs(&[0.0, 1.0, 5.0]).per_point().reduce(Distance, (Sum, ArgMin))?;
/// assert_eq!(each, [(6.0, Some((0, 1))), (5.0, Some((1, 0))), (9.0, Some((2, 1)))]);
/// # Ok::<(), tuplewise::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "nothing is computed until `reduce` or `fold` is called"]
pub struct PerPoint<'a, T>(pub(super) Pairs<'a, T>);

impl<T: Float> PerPoint<'_, T> {
    /// As [`Pairs::reduce`].
    pub fn reduce<R: PairReduction<T>>(
        self,
        term: impl PairFunction,
        reduction: R,
    ) -> Result<Vec<R::Output>> {
        let ddof = self.0.ddof;
        let output = |summary| reduction.output(&Outcome::new(summary, ddof));
        self.0.together(|job| {
            memory::collect(
                term.per_point::<T>(job, reduction.statistics())?
                    .each()
                    .map(output),
            )
        })
    }

    /// As [`Pairs::reduce_each`].
    pub fn reduce_each<R: PairReduction<T>, const N: usize>(
        self,
        terms: impl Terms<N>,
        reduction: R,
    ) -> Result<Vec<[R::Output; N]>> {
        let ddof = self.0.ddof;
        let output = |summary| reduction.output(&Outcome::new(summary, ddof));
        self.0.together(|job| {
            let summarised =
                function::per_point_of_each::<T, N>(job, terms, reduction.statistics())?;
            memory::collect(summarised.each().map(|summaries| summaries.map(output)))
        })
    }

    /// As [`Pairs::fold`].
    pub fn fold<Q: Reduction<Value = f64>>(
        self,
        term: impl Term,
        reduction: Q,
    ) -> Result<Vec<Q::State>> {
        self.0
            .together(|job| by_row::fold_term::<T, _, Q>(job, term, reduction))
    }

    /// As [`Pairs::fold_all`].
    pub fn fold_all<Q: Reduction<Value = [f64; N]>, const N: usize>(
        self,
        terms: impl Terms<N>,
        reduction: Q,
    ) -> Result<Vec<Q::State>> {
        self.0
            .together(|job| by_row::fold_terms::<T, _, Q, N>(job, terms, reduction))
    }
}
