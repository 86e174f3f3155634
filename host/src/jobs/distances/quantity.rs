//! What a job that goes through pairs without reducing them measures of each, and all of such a job that is compiled
//! for each kind of function.

use std::marker::PhantomData;
use std::sync::Arc;

use tuplewise_gpu::arch::kernel::Kernel;
use tuplewise_gpu::jobs::histogram::Binned;
use tuplewise_gpu::math::vector::{Scalar, Vector};
use tuplewise_gpu::ops::formula::Spliced;
use tuplewise_gpu::ops::function::{Lanes, OfPair};
use tuplewise_gpu::ops::metric::{Measured, MetricKind, Metrics, Own};
use tuplewise_gpu::schedule::traversal::{Flags, Variant, WIDEST_PRUNED};
use tuplewise_gpu::terms::Distance;

use super::measured::{self, Measurer, OnCpu};
use super::own::{Choice, Function, TermUser};
use crate::base::float::HasNative;
use crate::formula::Compiled;
use crate::formula::interpret::{Interpreted, PairCode};
use crate::formula::splice::{LONGEST_UNROLLED, with_formula};
use crate::primitives::traversal::gpu::with_variant;
use crate::runtime::driver::LoadOptions;
use crate::runtime::gpu::Gpu;
use crate::runtime::module::{Entry, is_at_hand};
use crate::runtime::simd::{InstructionSet, Simd};
use crate::{Device, DistanceFunction, Metric, Pair, Result, Term};

/// A job's loops, for any function.
pub(crate) trait Sweep: 'static {
    /// A piece of the job for one of the CPU's threads.
    type Task<'a, T: 'a>;
    /// A kernel's arguments, less the function.
    type Work<T: Scalar>: Copy + 'static;

    /// # Safety
    /// The task is as its type says, and its points are those that the function is for.
    unsafe fn on_cpu<T: Simd>(task: Self::Task<'_, T>, function: impl Binned<T>);

    /// Gives `user` the kernel for this function, in a job that goes `by_systems` or in one that does not.
    fn with_kernel<T: Scalar, F: Binned<T> + 'static, U: KernelUser<Self::Work<T>, F>>(
        by_systems: bool,
        user: U,
    ) -> U::Output;
}

pub(crate) trait KernelUser<W, F> {
    type Output;

    fn of<K: Kernel>(self, arguments: fn(W, F) -> K) -> Self::Output;
}

/// A kernel that is loaded, with its function.
pub(crate) struct Launcher<'a, W>(Box<dyn Fn(u32, W) -> Result<()> + 'a>);

impl<W> Launcher<'_, W> {
    /// # Safety
    /// The blocks and the work are as the kernel documents, for the options that it was loaded with.
    pub unsafe fn launch(&self, blocks: u32, work: W) -> Result<()> {
        self.0(blocks, work)
    }
}

struct Loading<'a, 'd, F> {
    on: (&'d Device, &'a Gpu),
    /// That of the user's part of the function.
    name: &'static str,
    options: LoadOptions,
    function: F,
}

impl<'a, W: 'static, F: Copy + 'static> KernelUser<W, F> for Loading<'a, '_, F> {
    type Output = Result<Launcher<'a, W>>;

    fn of<K: Kernel>(self, arguments: fn(W, F) -> K) -> Self::Output {
        let ((device, gpu), function) = (self.on, self.function);
        let kernel = gpu.load(
            Entry::<K>::find(&device.user_kernels, self.name)?,
            self.options,
        )?;
        // SAFETY: only `Launcher::launch` calls it, whose caller guarantees that the work is valid.
        Ok(Launcher(Box::new(move |blocks, work| unsafe {
            kernel.launch(blocks, arguments(work, function))
        })))
    }
}

/// Asks whether a device has the kernel.
impl<W, F> KernelUser<W, F> for &Device {
    type Output = bool;

    fn of<K: Kernel>(self, _: fn(W, F) -> K) -> bool {
        is_at_hand(&Entry::<K>::find(&self.user_kernels, ""))
    }
}

/// What a job was given.
pub(crate) struct Given<T, S: Sweep> {
    pub choice: Choice<T>,
    /// The choice again, if it is a term.
    pub term: Option<Arc<dyn SweptTerm<T, S>>>,
}

pub(crate) fn given<H: HasNative, S: Sweep>(
    function: impl DistanceFunction,
) -> Given<H::Native, S> {
    struct Erasing<T, S>(PhantomData<(T, S)>);

    impl<T: Simd, S: Sweep> TermUser for Erasing<T, S> {
        type Output = Arc<dyn SweptTerm<T, S>>;

        fn of<F: Term>(term: F) -> Self::Output {
            Arc::new(term)
        }
    }

    Given {
        term: function.as_term::<Erasing<H::Native, S>>(),
        choice: function.choice::<H>(),
    }
}

impl<T> Choice<T> {
    /// Whether it is the Euclidean distance, which the traversal finds by itself.
    pub fn is_r(&self) -> bool {
        matches!(
            self,
            Self::Metric(Metric::Euclidean | Metric::Minkowski(2.0))
        )
    }
}

impl<T: Simd> Binned<T> for OnCpu<'_, T, Metrics> {
    const IS_SYMMETRIC: bool = true;
}

impl<T: Simd, F: Term> Binned<T> for OnCpu<'_, T, Own<F>> {}

impl<T: Simd> Binned<T> for OnCpu<'_, T, Own<Interpreted<'_, T>>> {
    const HAS_AXES: bool = true;

    #[inline(always)]
    fn on_axis<V: Vector<Scalar = T>>(&self, axis: u32, pair: impl Pair<Lanes<V, true>>) -> V {
        let mut function = *self;
        function.measuring.function.axis = axis as usize;
        function.values(pair)[0]
    }
}

pub(crate) enum Quantity<'a, T, S: Sweep> {
    Distance,
    Metric(&'a Measurer<T>, Metric),
    Formula(&'a Measurer<T>, &'a Compiled, Box<PairCode<T>>),
    Term(&'a Measurer<T>, &'a dyn SweptTerm<T, S>),
}

impl<'a, T: Simd, S: Sweep> Quantity<'a, T, S> {
    /// `metric` and `term` are those that the measurer was made from.
    pub fn new(
        measurer: &'a Measurer<T>,
        metric: Metric,
        term: Option<&'a dyn SweptTerm<T, S>>,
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
    /// As for [`Sweep::on_cpu`], and the points have so many attributes.
    pub unsafe fn on_cpu(
        &self,
        task: S::Task<'_, T>,
        instruction_set: InstructionSet,
        attributes: u32,
    ) {
        // SAFETY: the task suits this quantity, which the caller guarantees.
        unsafe {
            match self {
                Self::Distance => S::on_cpu(task, Distance),
                Self::Metric(measurer, _) => {
                    S::on_cpu(task, measurer.for_cpu(instruction_set, Metrics))
                }
                Self::Formula(measurer, _, code) => {
                    code.with_function(instruction_set, |function| {
                        let own = Own {
                            attributes,
                            function,
                        };
                        S::on_cpu(task, measurer.for_cpu(instruction_set, own))
                    })
                }
                Self::Term(measurer, term) => {
                    term.on_cpu(measurer, task, instruction_set, attributes)
                }
            }
        }
    }

    /// `options` has the job's own constants.
    ///
    /// # Safety
    /// The rows were prepared on this GPU.
    pub unsafe fn load(
        &self,
        on: (&Device, &'a Gpu),
        variant: Variant,
        options: LoadOptions,
    ) -> Result<Launcher<'a, S::Work<T>>> {
        let mut options = with_variant(options, variant);
        if let Some(measurer) = self.measurer() {
            (options.constants).extend(measured::constants(measurer.variant));
        }
        // SAFETY: the options have the measurer's constants, the launcher borrows the measurer, and the caller
        // guarantees the GPU.
        unsafe {
            match *self {
                Self::Distance => load::<T, S, _>((on, ""), variant, options, Distance),
                Self::Metric(measurer, _) => {
                    load::<T, S, _>((on, ""), variant, options, measurer.for_gpu(Metrics))
                }
                Self::Formula(measurer, compiled, _) => {
                    let own = Own::<Spliced<T>> {
                        attributes: variant.pairs.attributes,
                        function: compiled.spliced(),
                    };
                    let options = formula_options::<T>(options, compiled);
                    load::<T, S, _>((on, ""), variant, options, measurer.for_gpu(own))
                }
                Self::Term(measurer, term) => term.load(measurer, on, variant, options),
            }
        }
    }
}

fn load<'a, T: Simd, S: Sweep, F: Binned<T> + 'static>(
    (on, name): ((&Device, &'a Gpu), &'static str),
    variant: Variant,
    options: LoadOptions,
    function: F,
) -> Result<Launcher<'a, S::Work<T>>> {
    S::with_kernel(
        variant.is(Flags::SYSTEMS),
        Loading {
            on,
            name,
            options,
            function,
        },
    )
}

pub(crate) fn formula_options<T: Scalar>(options: LoadOptions, compiled: &Compiled) -> LoadOptions {
    let is_long = compiled.instructions(compiled.exact_purposes()) > LONGEST_UNROLLED;
    with_formula::<T>(options, compiled, compiled.exact_purposes(), is_long)
}

/// The arms of [`Quantity`] for a user's term.
pub(crate) trait SweptTerm<T, S: Sweep>: Send + Sync {
    fn has_kernels(&self, device: &Device) -> bool;
    /// # Safety
    /// As for [`Quantity::on_cpu`].
    unsafe fn on_cpu(
        &self,
        measurer: &Measurer<T>,
        task: S::Task<'_, T>,
        set: InstructionSet,
        attributes: u32,
    );
    /// # Safety
    /// As for [`Measurer::for_gpu`].
    unsafe fn load<'a>(
        &self,
        measurer: &'a Measurer<T>,
        on: (&Device, &'a Gpu),
        variant: Variant,
        options: LoadOptions,
    ) -> Result<Launcher<'a, S::Work<T>>>
    where
        T: Scalar;
}

impl<T: Simd, S: Sweep, F: Term> SweptTerm<T, S> for F {
    fn has_kernels(&self, device: &Device) -> bool {
        // One macro makes the kernels of every variant.
        S::with_kernel::<T, Measured<T, Own<F>>, _>(false, device)
    }

    unsafe fn on_cpu(
        &self,
        measurer: &Measurer<T>,
        task: S::Task<'_, T>,
        set: InstructionSet,
        attributes: u32,
    ) {
        let own = Own {
            attributes,
            function: *self,
        };
        // SAFETY: the task suits this quantity, which the caller guarantees.
        unsafe { S::on_cpu(task, measurer.for_cpu(set, own)) }
    }

    unsafe fn load<'a>(
        &self,
        measurer: &'a Measurer<T>,
        on: (&Device, &'a Gpu),
        variant: Variant,
        options: LoadOptions,
    ) -> Result<Launcher<'a, S::Work<T>>> {
        let own = Own {
            attributes: variant.pairs.attributes,
            function: *self,
        };
        // SAFETY: the caller guarantees the options and the GPU, and the launcher borrows the measurer.
        let function = unsafe { measurer.for_gpu(own) };
        load::<T, S, _>((on, std::any::type_name::<F>()), variant, options, function)
    }
}
