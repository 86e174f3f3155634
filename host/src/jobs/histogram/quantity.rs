//! What a histogram bins, and all of the job that is compiled for each kind of function.

use std::marker::PhantomData;
use std::sync::Arc;

use tuplewise_gpu::jobs::histogram::Binned;
use tuplewise_gpu::jobs::histogram::kernel::Histogram;
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::formula::{Purpose, Spliced};
use tuplewise_gpu::ops::metric::{Measured, Measuring, MetricKind, Metrics, Own};
use tuplewise_gpu::schedule::traversal::{Variant, WIDEST_PRUNED};
use tuplewise_gpu::terms::Distance;

use super::cpu::Task;
use super::gpu::Launcher;
use crate::base::float::HasNative;
use crate::formula::Compiled;
use crate::formula::interpret::PairCode;
use crate::formula::splice::{LONGEST_UNROLLED, with_formula};
use crate::jobs::distances::measured::{self, Measurer, OnCpu};
use crate::jobs::distances::own::{Choice, Function, TermUser};
use crate::runtime::driver::LoadOptions;
use crate::runtime::gpu::Gpu;
use crate::runtime::module::{Entry, UserKernel, is_at_hand};
use crate::runtime::simd::Simd;
use crate::{Device, DistanceFunction, Metric, Result, Term};

/// What a job was given.
pub(super) struct Given<T> {
    pub choice: Choice<T>,
    /// The choice again, if it is a term.
    pub term: Option<Arc<dyn BinnedTerm<T>>>,
}

pub(super) fn given<H: HasNative>(function: impl DistanceFunction) -> Given<H::Native> {
    struct Erasing<T>(PhantomData<T>);

    impl<T: Simd> TermUser for Erasing<T> {
        type Output = Arc<dyn BinnedTerm<T>>;

        fn of<F: Term>(term: F) -> Self::Output {
            Arc::new(term)
        }
    }

    Given {
        term: function.as_term::<Erasing<H::Native>>(),
        choice: function.choice::<H>(),
    }
}

impl<T> Given<T> {
    /// Whether it is the Euclidean distance, which the traversal finds by itself.
    pub fn is_r(&self) -> bool {
        matches!(
            self.choice,
            Choice::Metric(Metric::Euclidean | Metric::Minkowski(2.0))
        )
    }
}

impl<T: Simd, M: Measuring<T>> Binned<T> for OnCpu<'_, T, M> {}

pub(super) enum Quantity<'a, T> {
    Distance,
    Metric(&'a Measurer<T>, Metric),
    Formula(&'a Measurer<T>, &'a Compiled, Box<PairCode<T>>),
    Term(&'a Measurer<T>, &'a dyn BinnedTerm<T>),
}

impl<'a, T: Simd> Quantity<'a, T> {
    /// `metric` and `term` are those that the measurer was made from.
    pub fn new(
        measurer: &'a Measurer<T>,
        metric: Metric,
        term: Option<&'a dyn BinnedTerm<T>>,
    ) -> Self {
        match (&measurer.function, term) {
            (_, Some(term)) => Self::Term(measurer, term),
            (Some(Function::Formula(compiled)), _) => {
                Self::Formula(measurer, compiled, PairCode::new(compiled).into())
            }
            _ => Self::Metric(measurer, metric),
        }
    }

    pub fn measurer(&self) -> Option<&'a Measurer<T>> {
        match *self {
            Self::Distance => None,
            Self::Metric(measurer, _) | Self::Formula(measurer, ..) | Self::Term(measurer, _) => {
                Some(measurer)
            }
        }
    }

    /// Whether it depends on a pair's two points alone, and not on their numbers or their order.
    pub fn is_a_metric(&self) -> bool {
        matches!(self, Self::Distance | Self::Metric(..))
    }

    /// What each CPU thread needs.
    pub fn bytes(&self) -> u64 {
        match self {
            Self::Formula(.., code) => code.bytes(),
            _ => 0,
        }
    }

    /// A Euclidean distance from which no value is below `end`, if one is known and could prune the job.
    pub fn reach(&self, end: T) -> Option<T> {
        /// Far more than the rounding of either distance.
        const MARGIN: f64 = 1.01;
        let measurer = match self {
            Self::Distance => return Some(end),
            Self::Metric(measurer, metric) if metric.is_minkowski() => measurer,
            _ => return None,
        };
        let (axes, end) = (measurer.variant.axes, end.widen().max(T::TINY_SQUARE));
        let of_norm = |p: f64| end * f64::from(axes).powf((0.5 - 1.0 / p).max(0.0));
        let reach = T::from_f64(
            MARGIN
                * match measurer.variant.kind {
                    MetricKind::SQUARED => end.sqrt(),
                    MetricKind::CHEBYSHEV => of_norm(f64::INFINITY),
                    MetricKind::MINKOWSKI => of_norm(measurer.power.widen()),
                    _ => end,
                },
        );
        ((1..=WIDEST_PRUNED).contains(&axes) && reach.widen().is_finite()).then_some(reach)
    }

    /// # Safety
    /// As for [`Task::count`].
    pub unsafe fn count(&self, task: Task<T>) {
        let (instruction_set, attributes) = (task.instruction_set, task.variant.pairs.attributes);
        // SAFETY: the task suits this quantity, which the caller guarantees.
        unsafe {
            match self {
                Self::Distance => task.count(Distance),
                Self::Metric(measurer, _) => task.count(measurer.for_cpu(instruction_set, Metrics)),
                Self::Formula(measurer, _, code) => {
                    code.with_function(instruction_set, |function| {
                        let own = Own {
                            attributes,
                            function,
                        };
                        task.count(measurer.for_cpu(instruction_set, own))
                    })
                }
                Self::Term(measurer, term) => term.count(measurer, task),
            }
        }
    }

    /// `options` has the constants of the traversal and of the bins.
    ///
    /// # Safety
    /// The rows were prepared on this GPU.
    pub unsafe fn load(
        &self,
        (device, gpu): (&Device, &'a Gpu),
        variant: Variant,
        mut options: LoadOptions,
    ) -> Result<Launcher<'a, T>> {
        let attributes = variant.pairs.attributes;
        if let Some(measurer) = self.measurer() {
            (options.constants).extend(measured::constants(measurer.variant));
        }
        // SAFETY: the options have the measurer's constants, the launcher borrows the measurer, and the caller
        // guarantees the GPU.
        unsafe {
            match *self {
                Self::Distance => Launcher::new(gpu, Entry::built_in(), options, Distance),
                Self::Metric(measurer, _) => {
                    Launcher::new(gpu, Entry::built_in(), options, measurer.for_gpu(Metrics))
                }
                Self::Formula(measurer, compiled, _) => {
                    let own = Own::<Spliced<T>> {
                        attributes,
                        function: compiled.spliced(),
                    };
                    let options = formula_options::<T>(options, compiled);
                    Launcher::new(gpu, Entry::built_in(), options, measurer.for_gpu(own))
                }
                Self::Term(measurer, term) => {
                    term.load(measurer, (device, gpu), attributes, options)
                }
            }
        }
    }
}

pub(crate) fn formula_options<T: Scalar>(options: LoadOptions, compiled: &Compiled) -> LoadOptions {
    let is_long = compiled.instructions(&[Purpose::EXACT]) > LONGEST_UNROLLED;
    with_formula::<T>(options, compiled, &[Purpose::EXACT], is_long)
}

/// The arms of [`Quantity`] for a user's term.
pub(super) trait BinnedTerm<T>: Send + Sync {
    fn has_kernels(&self, device: &Device) -> bool;
    /// # Safety
    /// As for [`Quantity::count`].
    unsafe fn count(&self, measurer: &Measurer<T>, task: Task<T>);
    /// # Safety
    /// As for [`Measurer::for_gpu`].
    unsafe fn load<'a>(
        &self,
        measurer: &'a Measurer<T>,
        on: (&Device, &'a Gpu),
        attributes: u32,
        options: LoadOptions,
    ) -> Result<Launcher<'a, T>>;
}

type OwnKernel<T, F> = Histogram<T, Measured<T, Own<F>>>;

impl<T: Simd, F: Term> BinnedTerm<T> for F {
    fn has_kernels(&self, device: &Device) -> bool {
        is_at_hand(&UserKernel::find::<OwnKernel<T, F>, F>(
            &device.user_kernels,
        ))
    }

    unsafe fn count(&self, measurer: &Measurer<T>, task: Task<T>) {
        let own = Own {
            attributes: task.variant.pairs.attributes,
            function: *self,
        };
        let function = measurer.for_cpu(task.instruction_set, own);
        // SAFETY: the task suits this quantity, which the caller guarantees.
        unsafe { task.count(function) }
    }

    unsafe fn load<'a>(
        &self,
        measurer: &'a Measurer<T>,
        (device, gpu): (&Device, &'a Gpu),
        attributes: u32,
        options: LoadOptions,
    ) -> Result<Launcher<'a, T>> {
        let entry = UserKernel::find::<OwnKernel<T, F>, F>(&device.user_kernels)?;
        let own = Own {
            attributes,
            function: *self,
        };
        // SAFETY: the caller guarantees the options and the GPU, and the launcher borrows the measurer.
        Launcher::new(gpu, entry, options, unsafe { measurer.for_gpu(own) })
    }
}
