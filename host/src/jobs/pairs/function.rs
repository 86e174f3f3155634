//! The kinds of function that `pairs` takes, and the schedule that each goes to.

use tuplewise_gpu::jobs::pairs::slow::ExtendedSummary;
use tuplewise_gpu::ops::reduction::{Statistics, Summary};

use super::built_in::{self, Summaries};
use super::by_row::{self, Summarised};
use super::run;
use crate::base::float::HasNative;
use crate::{Differentiable, Formula, Gradient, Pairs, Reduction, Result, Term, Terms};

/// What [`Pairs::reduce`] takes: a [`Term`], or a reference to a [`Formula`].
pub trait PairFunction: OfPair + Copy {}

/// What [`Pairs::gradient`] takes: a [`Differentiable`] term, or a reference to a [`Formula`].
pub trait GradientFunction: OfGradient + Copy {}

impl<F: OfPair + Copy> PairFunction for F {}
impl<F: OfGradient + Copy> GradientFunction for F {}

pub trait OfPair {
    fn total<H: HasNative>(
        self,
        job: Pairs<H::Native>,
        statistics: Statistics,
    ) -> Result<ExtendedSummary>;
    fn per_point<H: HasNative>(
        self,
        job: Pairs<H::Native>,
        statistics: Statistics,
    ) -> Result<Summaries>;
}

pub trait OfGradient {
    fn gradient<H: HasNative>(
        self,
        job: Pairs<H::Native>,
        resident: bool,
    ) -> Result<Gradient<H::Native>>;
}

impl<F: Term> OfPair for F {
    fn total<H: HasNative>(
        self,
        job: Pairs<H::Native>,
        statistics: Statistics,
    ) -> Result<ExtendedSummary> {
        if const { F::IS_BUILT_IN } {
            built_in::total(job, self.built_in().expect("it says so"), statistics)
        } else if job.is_plain() {
            Ok(run::summarise_term(job, self, statistics)?.into())
        } else {
            Ok(by_row::summarise_term(job, self, statistics)?.total()[0].into())
        }
    }

    fn per_point<H: HasNative>(
        self,
        job: Pairs<H::Native>,
        statistics: Statistics,
    ) -> Result<Summaries> {
        if const { F::IS_BUILT_IN } {
            built_in::per_point(job, self.built_in().expect("it says so"), statistics)
        } else {
            Ok(by_row::summarise_term(job, self, statistics)?.into())
        }
    }
}

impl OfPair for &Formula {
    fn total<H: HasNative>(
        self,
        job: Pairs<H::Native>,
        statistics: Statistics,
    ) -> Result<ExtendedSummary> {
        if job.is_plain() {
            Ok(run::summarise_formula(job, self, statistics)?.into())
        } else {
            Ok(by_row::summarise_formula(job, self, statistics)?.total()[0].into())
        }
    }

    fn per_point<H: HasNative>(
        self,
        job: Pairs<H::Native>,
        statistics: Statistics,
    ) -> Result<Summaries> {
        Ok(by_row::summarise_formula(job, self, statistics)?.into())
    }
}

impl<F: Differentiable> OfGradient for F {
    fn gradient<H: HasNative>(
        self,
        job: Pairs<H::Native>,
        resident: bool,
    ) -> Result<Gradient<H::Native>> {
        if const { F::IS_BUILT_IN } {
            built_in::gradient(job, self.built_in().expect("it says so"), resident)
        } else {
            by_row::term_gradient(job, self, resident)
        }
    }
}

impl OfGradient for &Formula {
    fn gradient<H: HasNative>(
        self,
        job: Pairs<H::Native>,
        resident: bool,
    ) -> Result<Gradient<H::Native>> {
        by_row::formula_gradient(job, self, resident)
    }
}

pub(super) fn total_of_each<H: HasNative, const N: usize>(
    job: Pairs<H::Native>,
    terms: impl Terms<N>,
    statistics: Statistics,
) -> Result<[Summary; N]> {
    if job.is_plain() {
        run::summarise_terms(job, terms, statistics)
    } else {
        Ok(by_row::summarise_terms(job, terms, statistics)?.total())
    }
}

pub(super) fn per_point_of_each<H: HasNative, const N: usize>(
    job: Pairs<H::Native>,
    terms: impl Terms<N>,
    statistics: Statistics,
) -> Result<Summarised<N>> {
    by_row::summarise_terms(job, terms, statistics)
}

pub(super) fn fold<H: HasNative, Q: Reduction<Value = f64>>(
    job: Pairs<H::Native>,
    term: impl Term,
    reduction: Q,
) -> Result<Q::State> {
    if job.is_plain() {
        run::fold_term(job, term, reduction)
    } else {
        Ok(by_row::fold_term::<H, _, Q>(job, term, reduction)?[0])
    }
}

pub(super) fn fold_all<H: HasNative, Q: Reduction<Value = [f64; N]>, const N: usize>(
    job: Pairs<H::Native>,
    terms: impl Terms<N>,
    reduction: Q,
) -> Result<Q::State> {
    if job.is_plain() {
        run::fold_terms(job, terms, reduction)
    } else {
        Ok(by_row::fold_terms::<H, _, Q, N>(job, terms, reduction)?[0])
    }
}
