//! The `pairs` job: its options. [`problem`] checks them, and [`run`] picks a back end.

pub(crate) mod problem;
pub(crate) mod run;

use std::ops::ControlFlow;

use crate::function::PairFunction;
use crate::progress::Callback;
use crate::reductions::{Outcome, PairReduction};
use crate::{Device, Float, Progress, Reduction, Result, Table, Term, Terms};

impl Device {
    /// Starts a reduction over the pairs `i < j` of one set of points.
    pub fn pairs<'a, T: Float>(&'a self, points: impl Into<Table<'a, T>>) -> Pairs<'a, T> {
        Pairs {
            device: self,
            points: points.into(),
            others: None,
            weights: None,
            other_weights: None,
            attributes: None,
            other_attributes: None,
            ddof: 1,
            progress: Box::new(|_| ControlFlow::Continue(())),
        }
    }

    /// Starts a reduction over every pair of a point `i` of `points` and a point `j` of `others`.
    pub fn pairs_between<'a, T: Float>(
        &'a self,
        points: impl Into<Table<'a, T>>,
        others: impl Into<Table<'a, T>>,
    ) -> Pairs<'a, T> {
        Pairs {
            others: Some(others.into()),
            ..self.pairs(points)
        }
    }
}

/// A reduction over pairs of points, from [`Device::pairs`] or [`Device::pairs_between`].
///
/// It computes in the points' type, and carries sums in `f64`. On one back end and kind of
/// processor, the same input gives the same bits, whatever its layout, the number of threads or the
/// memory limit.
///
/// ```
/// use tuplewise::{Device, reductions::Sum, terms::InverseDistance};
///
/// let positions = [[0.0, 0.0, 0.0], [2.0, 0.0, 0.0]];
/// let charges = [1.0, -3.0];
/// let energy = Device::auto().pairs(&positions).weights(&charges).reduce(InverseDistance::new(), Sum)?;
/// assert!((energy + 1.5).abs() < 1e-15);
/// # Ok::<(), tuplewise::Error>(())
/// ```
#[must_use = "nothing is computed until `reduce` or `fold` is called"]
pub struct Pairs<'a, T> {
    device: &'a Device,
    points: Table<'a, T>,
    others: Option<Table<'a, T>>,
    weights: Option<Table<'a, T>>,
    other_weights: Option<Table<'a, T>>,
    attributes: Option<Table<'a, T>>,
    other_attributes: Option<Table<'a, T>>,
    ddof: u64,
    progress: Box<Callback<'a>>,
}

impl<'a, T: Float> Pairs<'a, T> {
    /// Gives each point a weight, such as a mass or a charge. Every pair's term is multiplied by
    /// `w_i w_j` before it is reduced. That is in the points' type, so in `f32` choose units in
    /// which the product is neither tiny nor huge. Between two sets, a set without weights has weights of 1.
    pub fn weights(mut self, weights: impl Into<Table<'a, T>>) -> Self {
        self.weights = Some(weights.into());
        self
    }

    /// As [`Pairs::weights`], for the second set of [`Device::pairs_between`].
    pub fn other_weights(mut self, weights: impl Into<Table<'a, T>>) -> Self {
        self.other_weights = Some(weights.into());
        self
    }

    /// Gives each point a row of up to 32 more values, such as a charge and a radius. A term of your own
    /// or a formula can read them, and they do not enter the distance.
    pub fn attributes(mut self, attributes: impl Into<Table<'a, T>>) -> Self {
        self.attributes = Some(attributes.into());
        self
    }

    /// As [`Pairs::attributes`], for the second set of [`Device::pairs_between`]. It needs as many as the first.
    pub fn other_attributes(mut self, attributes: impl Into<Table<'a, T>>) -> Self {
        self.other_attributes = Some(attributes.into());
        self
    }

    /// Variances divide by the number of pairs less this. The default is 1.
    pub fn ddof(mut self, ddof: u64) -> Self {
        self.ddof = ddof;
        self
    }

    /// Calls `callback` on this thread: first when the back end is ready and nothing is done, then
    /// several times a second, and last when all is done. If it returns [`ControlFlow::Break`], the
    /// job ends with [`Error::Cancelled`](crate::Error::Cancelled).
    pub fn progress(
        mut self,
        callback: impl FnMut(Progress) -> ControlFlow<()> + Send + 'a,
    ) -> Self {
        self.progress = Box::new(callback);
        self
    }

    /// Applies `term` to every pair, reduces the values in one pass, and waits for the result.
    pub fn reduce<R: PairReduction<T>>(
        self,
        term: impl PairFunction,
        reduction: R,
    ) -> Result<R::Output> {
        let ddof = self.ddof;
        let summary = term.summarise(self, reduction.statistics())?;
        Ok(reduction.output(&Outcome { summary, ddof }))
    }

    /// As [`Pairs::reduce`], for each of a term's several values.
    pub fn reduce_each<R: PairReduction<T>, const N: usize>(
        self,
        terms: impl Terms<N>,
        reduction: R,
    ) -> Result<[R::Output; N]> {
        let ddof = self.ddof;
        let summaries = T::summarise_terms(self, terms, reduction.statistics())?;
        Ok(summaries.map(|summary| reduction.output(&Outcome { summary, ddof })))
    }

    /// As [`Pairs::reduce`], by a reduction of your own.
    pub fn fold<Q: Reduction<Value = f64>>(
        self,
        term: impl Term,
        reduction: Q,
    ) -> Result<Q::State> {
        T::fold_term(self, term, reduction)
    }

    /// As [`Pairs::fold`], of a term's several values together.
    pub fn fold_all<Q: Reduction<Value = [f64; N]>, const N: usize>(
        self,
        terms: impl Terms<N>,
        reduction: Q,
    ) -> Result<Q::State> {
        T::fold_terms(self, terms, reduction)
    }
}

impl<T> std::fmt::Debug for Pairs<'_, T> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let mut fields = formatter.debug_struct("Pairs");
        fields
            .field("points", &self.points)
            .field("others", &self.others)
            .finish_non_exhaustive()
    }
}
