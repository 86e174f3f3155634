//! The kinds of function that a job can be given, and what they ask of its tables.

use tuplewise_gpu::jobs::pairs::slow::ExtendedSummary;
use tuplewise_gpu::ops::reduction::Statistics;
use tuplewise_gpu::schedule::pairs::Variant;

use crate::base::error::require;
use crate::jobs::distances::own::Choice;
use crate::jobs::pairs::built_in::Summaries;
use crate::jobs::product::mapped::Function;
use crate::{
    Differentiable, Float, Formula, Gradient, Metric, Pairs, Result, RowFunction, Table, Term,
    Terms,
};

/// What [`Pairs::reduce`] takes: a [`Term`], or a reference to a [`Formula`].
pub trait PairFunction: sealed::OfPair + Copy {}

/// What [`Pairs::gradient`] takes: a [`Differentiable`] term, or a reference to a [`Formula`].
pub trait GradientFunction: sealed::OfGradient + Copy {}

/// What [`Device::distances`](crate::Device::distances) takes: a [`Metric`], a [`Term`], or a reference to
/// a [`Formula`].
pub trait DistanceFunction: sealed::OfDistances {}

/// What [`Product::map`](crate::Product::map) takes: a [`RowFunction`], or a reference to a [`Formula`].
pub trait ProductFunction<const WIDTH: usize>: sealed::OfRow<WIDTH> {}

#[allow(private_interfaces, reason = "nothing outside can name these traits")]
mod sealed {
    use super::*;

    pub trait OfPair {
        fn total<T: Float>(self, job: Pairs<T>, statistics: Statistics) -> Result<ExtendedSummary>;
        fn per_point<T: Float>(self, job: Pairs<T>, statistics: Statistics) -> Result<Summaries>;
    }

    pub trait OfGradient {
        fn gradient<T: Float>(self, job: Pairs<T>, resident: bool) -> Result<Gradient<T>>;
    }

    pub trait OfDistances {
        fn choice<T: Float>(self) -> Choice<T>;
    }

    pub trait OfRow<const WIDTH: usize> {
        fn function<T: Float>(self) -> Function<T>;
    }

    impl<F: Term> OfPair for F {
        fn total<T: Float>(self, job: Pairs<T>, statistics: Statistics) -> Result<ExtendedSummary> {
            if const { F::IS_BUILT_IN } {
                let term = self.built_in().expect("it says so");
                T::built_in_total(job, term, statistics, &|job, term| {
                    T::summarise_term(job, self.with_parameters_of(term), statistics)
                })
            } else if job.is_plain() {
                Ok(T::summarise_term(job, self, statistics)?.into())
            } else {
                Ok(T::summarise_term_by_row(job, self, statistics)?.total()[0].into())
            }
        }

        fn per_point<T: Float>(self, job: Pairs<T>, statistics: Statistics) -> Result<Summaries> {
            if const { F::IS_BUILT_IN } {
                T::built_in_per_point(job, self.built_in().expect("it says so"), statistics)
            } else {
                Ok(T::summarise_term_by_row(job, self, statistics)?.into())
            }
        }
    }

    impl OfPair for &Formula {
        fn total<T: Float>(self, job: Pairs<T>, statistics: Statistics) -> Result<ExtendedSummary> {
            if job.is_plain() {
                Ok(T::summarise_formula(job, self, statistics)?.into())
            } else {
                Ok(T::summarise_formula_by_row(job, self, statistics)?.total()[0].into())
            }
        }

        fn per_point<T: Float>(self, job: Pairs<T>, statistics: Statistics) -> Result<Summaries> {
            Ok(T::summarise_formula_by_row(job, self, statistics)?.into())
        }
    }

    impl<F: Differentiable> OfGradient for F {
        fn gradient<T: Float>(self, job: Pairs<T>, resident: bool) -> Result<Gradient<T>> {
            if const { F::IS_BUILT_IN } {
                T::built_in_gradient(job, self.built_in().expect("it says so"), resident)
            } else {
                T::term_gradient(job, self, resident)
            }
        }
    }

    impl OfGradient for &Formula {
        fn gradient<T: Float>(self, job: Pairs<T>, resident: bool) -> Result<Gradient<T>> {
            T::formula_gradient(job, self, resident)
        }
    }

    impl OfDistances for Metric {
        fn choice<T: Float>(self) -> Choice<T> {
            Choice::Metric(self)
        }
    }

    impl<F: Term> OfDistances for F {
        fn choice<T: Float>(self) -> Choice<T> {
            T::term_as_metric(self)
        }
    }

    impl OfDistances for &Formula {
        fn choice<T: Float>(self) -> Choice<T> {
            Choice::Formula(self.clone())
        }
    }

    impl<F: RowFunction<WIDTH>, const WIDTH: usize> OfRow<WIDTH> for F {
        fn function<T: Float>(self) -> Function<T> {
            T::row_function(self)
        }
    }

    /// A formula fits any width, which no function in Rust can claim.
    impl OfRow<{ usize::MAX }> for &Formula {
        fn function<T: Float>(self) -> Function<T> {
            Function::Formulas {
                test: None,
                value: Some(self.clone()),
            }
        }
    }
}

impl<F: sealed::OfPair + Copy> PairFunction for F {}
impl<F: sealed::OfGradient + Copy> GradientFunction for F {}
impl<F: sealed::OfDistances> DistanceFunction for F {}
impl<F: sealed::OfRow<WIDTH>, const WIDTH: usize> ProductFunction<WIDTH> for F {}

/// What a term in Rust says of the points that it is for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Needs {
    name: &'static str,
    width: Option<usize>,
    attributes: usize,
}

impl Needs {
    pub fn of_term<F: Term>() -> Self {
        Self {
            name: std::any::type_name::<F>(),
            width: F::WIDTH,
            attributes: F::ATTRIBUTES,
        }
    }

    pub fn of_terms<F: Terms<N>, const N: usize>() -> Self {
        Self {
            name: std::any::type_name::<F>(),
            width: F::WIDTH,
            attributes: F::ATTRIBUTES,
        }
    }

    /// `width` is `None` if no point shows it.
    pub fn check(self, width: Option<usize>, attributes: u32) -> Result<()> {
        let name = self.name;
        if let (Some(needed), Some(width)) = (self.width, width) {
            require!(
                needed == width,
                "`{name}` is for points with {needed} coordinates, and these have {width}"
            );
        }
        require!(
            self.attributes <= attributes as usize,
            "`{name}` reads {} attributes of each point, and the job was given {attributes}",
            self.attributes
        );
        Ok(())
    }
}

/// How many attributes each point has, given each set and its attributes.
pub(crate) fn attribute_count<T>(
    (points, attributes): (&Table<T>, Option<&Table<T>>),
    (others, other_attributes): (Option<&Table<T>>, Option<&Table<T>>),
) -> Result<u32> {
    let count_of = |points: &Table<T>, attributes: Option<&Table<T>>, name| {
        let Some(attributes) = attributes else {
            return Ok(0);
        };
        let ((rows, count), most) = (attributes.shape(), Variant::MOST_ATTRIBUTES);
        require!(
            rows == points.rows(),
            "there are {rows} rows of {name} for {} points",
            points.rows()
        );
        require!(
            count <= most as usize,
            "each point has {count} {name}, and the limit is {most}"
        );
        Ok(count as u32)
    };
    let count = count_of(points, attributes, "attributes")?;
    match others {
        Some(others) => {
            let other_count = count_of(others, other_attributes, "other attributes")?;
            require!(
                count == other_count,
                "the first set's points have {count} attributes, and the second's have {other_count}"
            );
        }
        None => {
            require!(
                other_attributes.is_none(),
                "other attributes were given, but there is no other set of points"
            );
        }
    }
    Ok(count)
}
