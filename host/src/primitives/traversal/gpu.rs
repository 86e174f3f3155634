//! The GPU's side of the [`tuplewise_gpu::schedule::traversal`] schedule. Each call only queues its kernels.

use std::ops::Range;

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::arch::warp::WARP_SIZE;
use tuplewise_gpu::jobs::histogram::CountPairs;
use tuplewise_gpu::jobs::histogram::kernel::Histogram;
use tuplewise_gpu::jobs::neighbors::kernels::{Nearest, Within};
use tuplewise_gpu::jobs::neighbors::nearest::FindNearest;
use tuplewise_gpu::jobs::neighbors::within::FindWithin;
use tuplewise_gpu::jobs::pairs::gradient::{Derivatives, MOST_AXES_IN_A_PASS};
use tuplewise_gpu::jobs::pairs::slow::{ExtendedSummary, SlowLoop};
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::formula::{Purpose, Spliced};
use tuplewise_gpu::ops::metric::Formula;
use tuplewise_gpu::ops::reduction::{Merging, Summary};
use tuplewise_gpu::schedule::pairs::Summarise;
use tuplewise_gpu::schedule::traversal::kernels::{
    ArrangePoints, Phase, RecordRows, rows_in_a_block,
};
use tuplewise_gpu::schedule::traversal::{Arrange, POINTS_IN_A_STRIPE, Recorder, Records, Variant};
use tuplewise_gpu::terms::{BuiltIn, Chosen};

use crate::formula::Compiled;
use crate::jobs::pairs::gpu::{LONGEST_UNROLLED, purposes_of, with_formula};
use crate::runtime::driver::{LoadOptions, Module};
use crate::runtime::gpu::{Entry, Gpu, by_type};
use crate::runtime::ptx::UserKernel;
use crate::runtime::splice::with_gradient;
use crate::{Device, Result};

/// Leaves room in an SM for several blocks.
const MOST_SHARED_WORDS: u32 = 8192;

/// How a kernel is loaded for a variant, for built-in term number `term`, and with its own `spare` constant.
pub fn load_options(variant: Variant, term: u32, spare: u32) -> LoadOptions {
    LoadOptions {
        constants: variant.constants(term, spare).into(),
        ..LoadOptions::default()
    }
}

fn entry<T>(for_f32: (Module, &'static str), for_f64: (Module, &'static str)) -> Entry {
    let (module, name) = by_type::<T, _>(for_f32, for_f64);
    Entry { module, name }
}

fn blocks(rows: &Range<u32>, in_a_block: u32) -> u32 {
    (rows.end - rows.start).div_ceil(in_a_block)
}

/// # Safety
/// As for [`Arrange::run`].
pub(crate) unsafe fn arrange<T: Scalar>(
    gpu: &Gpu,
    variant: Variant,
    arrange: Arrange<T>,
) -> Result<()> {
    let entry = entry::<T>(
        (Module::Arrange, "arrange_f32"),
        (Module::Arrange, "arrange_f64"),
    );
    let kernel = gpu.load(entry, load_options(variant.for_arranging(), 0, 0))?;
    for (stage, items) in arrange.stages() {
        // SAFETY: the caller's promise, and the stages come in order.
        unsafe {
            kernel.launch(
                items.div_ceil(THREADS_IN_A_BLOCK),
                ArrangePoints {
                    arrange,
                    stage,
                    items,
                },
            )?
        };
    }
    Ok(())
}

/// Queues so many blocks of a phase, for one of the job's own passes.
type Launch<'a, T, P> = dyn Fn(u32, (Phase, u32), Records<T>, Global<P>) -> Result<()> + 'a;
type Load<T, P> = dyn FnOnce(&Gpu, Entry, LoadOptions) -> Result<Phases<'_, T, P>>;

/// A loaded [`RecordKernel`]. Its methods are safe if the records, and the room for totals if there is any, are
/// as [`RecordRows`] says, and the phases come in order.
pub(crate) struct Phases<'a, T, P>(Box<Launch<'a, T, P>>);

impl<T: Scalar, P: bytemuck::Pod> Phases<'_, T, P> {
    pub unsafe fn clear(&self, records: Records<T>) -> Result<()> {
        let blocks = records.band.rows.div_ceil(THREADS_IN_A_BLOCK);
        self.0(0, (Phase::CLEAR, blocks), records, Global::NONE)
    }

    pub unsafe fn sweep(&self, pass: u32, records: Records<T>) -> Result<()> {
        let blocks = records.band.rows.div_ceil(rows_in_a_block::<T>()) * records.tasks.chunks;
        self.0(pass, (Phase::SWEEP, blocks), records, Global::NONE)
    }

    pub unsafe fn rounds_from(&self, first: u32, records: Records<T>) -> Result<()> {
        let warps = records.band.rows.div_ceil(POINTS_IN_A_STRIPE) * (records.tasks.chunks / 2);
        let blocks = warps.div_ceil(THREADS_IN_A_BLOCK / WARP_SIZE);
        self.0(
            0,
            (Phase::rounds_from(first), blocks),
            records,
            Global::NONE,
        )
    }

    pub unsafe fn gather(&self, pass: u32, records: Records<T>, totals: Global<P>) -> Result<()> {
        let blocks = records.band.rows.div_ceil(THREADS_IN_A_BLOCK);
        self.0(pass, (Phase::GATHER, blocks), records, totals)
    }
}

/// The kernel of a recorder whose total is a `P`.
pub(crate) struct RecordKernel<T, P> {
    pub entry: Entry,
    pub options: LoadOptions,
    load: Box<Load<T, P>>,
}

impl<T: Scalar, P: 'static> RecordKernel<T, P> {
    /// `entry` takes the recorder that `for_pass` gives.
    fn new<X>(entry: Entry, options: LoadOptions, for_pass: impl Fn(u32) -> X + 'static) -> Self
    where
        X: Recorder<T, Merging: Merging<Partial = P>> + 'static,
    {
        let load: Box<Load<T, P>> = Box::new(|gpu, entry, options| {
            let kernel = gpu.load::<RecordRows<T, X>>(entry, options)?;
            Ok(Phases(Box::new(
                move |pass, (phase, blocks), records, totals| {
                    let arguments = RecordRows {
                        records,
                        totals,
                        phase,
                        recorder: for_pass(pass),
                    };
                    // SAFETY: see `Phases`.
                    unsafe { kernel.launch(blocks, arguments) }
                },
            )))
        });
        Self {
            entry,
            options,
            load,
        }
    }

    /// `F` is the user's part of the recorder.
    pub fn own<F, X>(
        device: &Device,
        variant: Variant,
        for_pass: impl Fn(u32) -> X + 'static,
    ) -> Result<Self>
    where
        X: Recorder<T, Merging: Merging<Partial = P>> + 'static,
    {
        let entry = UserKernel::find::<RecordRows<T, X>, F>(&device.user_kernels)?;
        Ok(Self::new(entry, load_options(variant, 0, 0), for_pass))
    }

    pub fn load(self, gpu: &Gpu) -> Result<Phases<'_, T, P>> {
        (self.load)(gpu, self.entry, self.options)
    }
}

/// Whether a formula's value is spliced for few lanes at a time.
pub(crate) fn is_long(compiled: &Compiled) -> bool {
    compiled.instructions(&[Purpose::FAST]) > LONGEST_UNROLLED
}

/// The recorder of one of a gradient's passes.
pub(crate) fn derivatives<F>(function: F, pass: u32) -> Derivatives<F> {
    Derivatives {
        function,
        first_axis: pass * MOST_AXES_IN_A_PASS,
    }
}

impl<T: Scalar> RecordKernel<T, [Summary; 1]> {
    pub fn built_in(term: BuiltIn, variant: Variant) -> Self {
        let entry = entry::<T>(
            (Module::ByRowF32, "by_row_f32_BuiltIn"),
            (Module::ByRowF64, "by_row_f64_BuiltIn"),
        );
        Self::new(
            entry,
            load_options(variant, term.kind as u32, 0),
            move |_| Summarise(Chosen::<true>(term)),
        )
    }

    pub fn built_in_gradient(term: BuiltIn, variant: Variant) -> Self {
        let entry = entry::<T>(
            (Module::GradientF32, "gradient_f32_BuiltIn"),
            (Module::GradientF64, "gradient_f64_BuiltIn"),
        );
        Self::new(
            entry,
            load_options(variant, term.kind as u32, 0),
            move |pass| derivatives(Chosen::<true>(term), pass),
        )
    }

    pub fn formula(compiled: &Compiled, variant: Variant) -> Self {
        let entry = entry::<T>(
            (Module::FormulaByRowF32, "by_row_f32_Formula"),
            (Module::FormulaByRowF64, "by_row_f64_Formula"),
        );
        let purposes = purposes_of(variant.pairs.statistics);
        let options = with_formula::<T>(
            load_options(variant, 0, 0),
            compiled,
            &purposes,
            is_long(compiled),
        );
        let function: Spliced<T> = compiled.spliced();
        Self::new(entry, options, move |_| Summarise(function))
    }

    pub fn formula_gradient(compiled: &Compiled, variant: Variant) -> Self {
        let entry = entry::<T>(
            (Module::FormulaGradientF32, "gradient_f32_Formula"),
            (Module::FormulaGradientF64, "gradient_f64_Formula"),
        );
        let (options, function) = with_gradient::<T>(load_options(variant, 0, 0), compiled);
        Self::new(entry, options, move |pass| derivatives(function, pass))
    }
}

impl<T: Scalar> RecordKernel<T, ExtendedSummary> {
    pub fn slow(variant: Variant, for_pass: impl Fn(u32) -> SlowLoop + 'static) -> Self {
        let entry = entry::<T>((Module::SlowF32, "slow_f32"), (Module::SlowF64, "slow_f64"));
        Self::new(entry, load_options(variant, 0, 0), for_pass)
    }
}

/// Adds these rows' pairs to the `totals` of so many bins.
///
/// # Safety
/// As for [`CountPairs::sweep`].
pub(crate) unsafe fn count<T: Scalar>(
    gpu: &Gpu,
    variant: Variant,
    job: CountPairs<T>,
    rows: Range<u32>,
    (totals, bins): (Global<[u64; 3]>, u32),
) -> Result<()> {
    let words = bins * Histogram::<T>::words_in_a_bin(variant.pairs.weighted);
    let is_shared = words <= MOST_SHARED_WORDS;
    let entry = entry::<T>(
        (Module::Histogram, "histogram_f32"),
        (Module::Histogram, "histogram_f64"),
    );
    let kernel = gpu.load(entry, load_options(variant, 0, is_shared.into()))?;
    let arguments = Histogram {
        job,
        totals,
        first_row: rows.start,
        shared_words: if is_shared { words } else { 0 },
    };
    // SAFETY: the caller's promise.
    unsafe {
        kernel.launch(
            blocks(&rows, rows_in_a_block::<T>()) * job.tasks.chunks,
            arguments,
        )
    }
}

/// # Safety
/// As for [`Nearest`]. The rows are whole blocks, or reach the set's end.
pub(crate) unsafe fn nearest<T: Scalar>(
    gpu: &Gpu,
    (variant, formula): (Variant, Formula),
    job: FindNearest<T>,
    rows: Range<u32>,
    heaps: Global<[T; 2]>,
) -> Result<()> {
    let entry = entry::<T>(
        (Module::Nearest, "nearest_f32"),
        (Module::Nearest, "nearest_f64"),
    );
    let kernel = gpu.load(entry, load_options(variant, 0, formula.0))?;
    // SAFETY: the caller's promise.
    unsafe {
        kernel.launch(
            blocks(&rows, THREADS_IN_A_BLOCK),
            Nearest {
                job,
                heaps,
                first_row: rows.start,
            },
        )
    }
}

/// # Safety
/// As for [`nearest`].
pub(crate) unsafe fn within<T: Scalar>(
    gpu: &Gpu,
    (variant, formula): (Variant, Formula),
    job: FindWithin<T>,
    rows: Range<u32>,
) -> Result<()> {
    let entry = entry::<T>(
        (Module::Within, "within_f32"),
        (Module::Within, "within_f64"),
    );
    let kernel = gpu.load(entry, load_options(variant, 0, formula.0))?;
    // SAFETY: the caller's promise.
    unsafe {
        kernel.launch(
            blocks(&rows, THREADS_IN_A_BLOCK),
            Within {
                job,
                first_row: rows.start,
            },
        )
    }
}
