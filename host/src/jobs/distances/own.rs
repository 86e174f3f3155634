//! A term or a formula in place of a metric.

use std::sync::Arc;

use tuplewise_gpu::ops::metric::Own;

use super::Metric;
use super::cpu::Work;
use super::gpu::kernel::{Kernel, Launcher, Shape};
use crate::base::float::HasNative;
use crate::formula::Compiled;
use crate::jobs::pairs::built_in::check_parameters;
use crate::primitives::points::Needs;
use crate::runtime::gpu::Gpu;
use crate::runtime::simd::Simd;
use crate::{Device, Formula, Result, Term};

/// What [`Device::distances`] takes: a [`Metric`], a [`Term`], or a reference to a [`Formula`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a metric",
    label = "expected a `Metric`, a `Term` or a `&Formula`",
    note = "borrow a formula, as `&formula`; a closure cannot run on a GPU"
)]
pub trait DistanceFunction: sealed::OfDistances {}

#[diagnostic::do_not_recommend]
impl<F: sealed::OfDistances> DistanceFunction for F {}

#[allow(private_interfaces, reason = "nothing outside can name the trait")]
pub(crate) mod sealed {
    use super::{Arc, Choice, Formula, HasNative, Metric, Term, TermUser};

    pub trait OfDistances {
        fn choice<H: HasNative>(self) -> Choice<H::Native>;

        fn as_term<U: TermUser>(&self) -> Option<U::Output> {
            None
        }
    }

    impl OfDistances for Metric {
        fn choice<H: HasNative>(self) -> Choice<H::Native> {
            Choice::Metric(self)
        }
    }

    impl<F: Term> OfDistances for F {
        fn choice<H: HasNative>(self) -> Choice<H::Native> {
            Choice::Term(Arc::new(self))
        }

        fn as_term<U: TermUser>(&self) -> Option<U::Output> {
            Some(U::of(*self))
        }
    }

    impl OfDistances for &Formula {
        fn choice<H: HasNative>(self) -> Choice<H::Native> {
            Choice::Formula(self.clone())
        }
    }
}

/// Lets a later job compile its own schedule for a term's type.
pub trait TermUser {
    type Output;

    fn of<F: Term>(term: F) -> Self::Output;
}

/// What a job was given.
pub(crate) enum Choice<T> {
    Metric(Metric),
    Formula(Formula),
    /// A histogram's formula on each axis that has one.
    OnAxes(Vec<Option<Formula>>),
    Term(Arc<dyn AnyTerm<T>>),
}

impl<T> Choice<T> {
    /// How the rows are prepared and rescaled.
    pub fn metric(&self) -> Metric {
        match self {
            Self::Metric(metric) => *metric,
            _ => Metric::Euclidean,
        }
    }
}

impl<T> std::fmt::Display for Choice<T> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Metric(metric) => metric.fmt(formatter),
            Self::Formula(formula) => formula.fmt(formatter),
            Self::OnAxes(formulas) => {
                let texts = Vec::from_iter(formulas.iter().flatten().map(Formula::to_string));
                texts.join(" and ").fmt(formatter)
            }
            Self::Term(term) => term.name().fmt(formatter),
        }
    }
}

/// The same once the job has passed its checks, unless it is a metric.
pub(crate) enum Function<T> {
    Formula(Compiled),
    Term(Arc<dyn AnyTerm<T>>),
}

/// All of a job that is compiled for each term.
pub(crate) trait AnyTerm<T>: Send + Sync {
    fn name(&self) -> &'static str;
    fn check(&self, width: Option<usize>, attributes: u32) -> Result<()>;
    /// # Safety
    /// The work's problem has so many attributes, which have passed [`AnyTerm::check`].
    unsafe fn fill(&self, work: Work<T>, attributes: u32);
    fn has_kernels(&self, device: &Device) -> bool;
    fn load<'g>(&self, device: &Device, gpu: &'g Gpu, shape: Shape) -> Result<Launcher<'g, T>>;
}

impl<T: Simd, F: Term> AnyTerm<T> for F {
    fn name(&self) -> &'static str {
        std::any::type_name::<F>()
    }

    fn check(&self, width: Option<usize>, attributes: u32) -> Result<()> {
        check_parameters::<T>(self.built_in())?;
        Needs::of_term::<F>().check(width, attributes)
    }

    unsafe fn fill(&self, work: Work<T>, attributes: u32) {
        // SAFETY: the problem has these attributes, which the caller guarantees.
        unsafe {
            work.fill(Own {
                attributes,
                function: *self,
            })
        };
    }

    fn has_kernels(&self, device: &Device) -> bool {
        Kernel::<T, Own<F>>::is_at_hand(device)
    }

    fn load<'g>(&self, device: &Device, gpu: &'g Gpu, shape: Shape) -> Result<Launcher<'g, T>> {
        let measuring = Own {
            attributes: shape.attributes,
            function: *self,
        };
        Kernel::of_term(device, shape.variant)?.load(gpu, measuring)
    }
}
