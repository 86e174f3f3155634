//! A metric in a job that does not store it. The rows are prepared once, where the job will run, and take the
//! points' place. The job's function is then what a [`Measurer`] makes of two of them.

use std::marker::PhantomData;

use tuplewise_gpu::Pair;
use tuplewise_gpu::arch::constant::Setting;
use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::jobs::distances::FindNorms;
use tuplewise_gpu::math::vector::{Scalar, Vector};
use tuplewise_gpu::ops::function::{Lanes, OfPair};
use tuplewise_gpu::ops::metric::{
    Measure, Measured, Measuring, MetricKind, Preparation, Variant, takes_every_metric,
};
use tuplewise_gpu::ops::reduce::Statistics;
use tuplewise_gpu::schedule::pairs;

use super::cpu::norms::find_row_norms;
use super::own::{Choice, Function};
use super::problem::Problem;
use super::{Distances, Metric, gpu};
use crate::base::memory;
use crate::base::ranks::Team;
use crate::data::place::{Array, Place};
use crate::data::resident::Resident;
use crate::data::table::{Strides, View};
use crate::jobs::pairs::passes::Passes;
use crate::primitives::points::Set;
use crate::runtime::cpu::Cpu;
use crate::runtime::parallel;
use crate::runtime::simd::{InstructionSet, Simd, Vectorised};
use crate::{Device, Pairs, Result, Table};

/// The values that a CPU thread prepares at a time.
const VALUES_IN_A_PIECE: usize = 1 << 14;

/// A job's rows, prepared for its metric.
pub(crate) struct PreparedRows<'a, T> {
    /// The job's, kept to the back end where the rows lie.
    pub device: Device,
    points: Table<'a, T>,
    others: Option<Table<'a, T>>,
    /// Those of each set, if the metric needs them. They are the job's attributes.
    norms: Option<(Table<'a, T>, Option<Table<'a, T>>)>,
    pub bytes: u64,
    pub measurer: Measurer<T>,
}

impl<'a, T: Simd> PreparedRows<'a, T> {
    /// An automatic device takes a GPU only if it `may`, and then always if the result is to stay `resident`.
    #[inline(never)]
    pub fn new(job: &Pairs<'a, T>, choice: Choice<T>, may: bool, resident: bool) -> Result<Self> {
        let checked = crate::jobs::pairs::problem::Problem::new(job, Statistics::NONE)?;
        let (device, others) = (job.device, checked.others.as_ref());
        let mut distances = Distances {
            others: others.map(|set| set.points.clone()),
            metric: choice,
            attributes: checked.rows.attributes.clone(),
            other_attributes: others.and_then(|set| set.attributes.clone()),
            domain: job.domain.clone(),
            ..device.distances(checked.rows.points.clone(), Metric::Euclidean)
        };
        let residents = Vec::from_iter(checked.tables().filter_map(Table::resident));
        // A spread is that of the one set, and not of two copies.
        let is_shared = job.is_doubled
            && matches!(
                distances.metric.metric(),
                Metric::SEuclidean | Metric::Mahalanobis
            );
        if is_shared {
            (distances.others, distances.other_attributes) = (None, None);
            (distances.domain.other_batch, distances.is_square) = (None, true);
        }
        let mut rows = Self::of(&distances, (&job.team, &residents), may, resident)?;
        if is_shared {
            rows.others = Some(rows.points.clone());
        }
        Ok(rows)
    }

    /// The same for the rows of these distances, in a job that also has these `residents`.
    #[inline(never)]
    pub fn of(
        distances: &Distances<'a, T>,
        (team, residents): (&Team, &[&Resident]),
        may: bool,
        resident: bool,
    ) -> Result<Self> {
        let (device, metric, mut problem) = (
            distances.device,
            distances.metric.metric(),
            Problem::new(distances)?,
        );
        let pairs = match &problem.geometry.batches {
            Some(batches) => (0..batches.systems)
                .map(|system| batches.pairs(system))
                .sum(),
            None => problem.extent.len(),
        };
        let has_pairs = problem.extent.len() > 0;
        problem.variant.is_skewed = false;
        team.agree(
            (distances.metric.to_string(), problem.power.to_word()),
            "have different metrics",
        )?;
        let repays = device.repays_a_gpu::<T>(problem.cost() * pairs as f64, team)?;
        problem.gpu = device.gpu_for(residents.iter().copied(), (repays || resident) && may)?;
        let place = problem.gpu.map_or(Place::Cpu(&device.cpu), Place::Gpu);
        let bytes = bytes(place, &problem, metric);
        device.spare_memory(bytes)?;

        problem.take_in_points(distances)?;
        let needs_norms = problem.needs_norms() && has_pairs;
        let prepared = |table: &Table<'a, T>| match place {
            // So that they are uploaded only once.
            Place::Gpu(_) if needs_norms => place.fetch(table),
            _ if problem.preparation == Preparation::NONE || !has_pairs => Ok(table.clone()),
            Place::Cpu(cpu) => prepared_on_cpu(cpu, &problem, table.on_host()),
            Place::Gpu(gpu) => gpu::prepared_table(gpu, &problem, table),
        };
        let points = prepared(&problem.points)?;
        let others = problem.others.as_ref().map(prepared).transpose()?;
        let mut norms = None;
        if needs_norms {
            let of_others = others.as_ref().map(|others| squared_norms(place, others));
            norms = Some((squared_norms(place, &points)?, of_others.transpose()?));
        }
        let (mut variant, mut factors) = (problem.variant, problem.by_axis().to_vec());
        if variant.kind == MetricKind::STANDARDISED {
            // Without pairs there is no spread, but a schedule may still measure a point against itself.
            factors.resize(variant.axes as usize, T::zeroed());
        }
        if variant.kind.can_rescale() {
            // Wrapping can make a tiny coordinate of an ordinary one.
            variant.needs_rescaling = variant.is_periodic;
            for table in std::iter::once(&points).chain(&others) {
                variant.needs_rescaling |= device.survey(table)?.needs_rescaling::<T>();
            }
        }
        Ok(Self {
            device: device.clone().kept_to(place.backend()),
            points,
            others,
            norms,
            bytes,
            measurer: Measurer {
                variant,
                width: T::from_u32(problem.measured_width),
                power: problem.power,
                factors: place.holding(factors)?,
                instructions: (problem.cost() - 2.0 * f64::from(variant.axes)) as u32,
                reads_coordinates: problem.reads_coordinates(),
                function: problem.function,
            },
        })
    }

    /// The sets that it prepared, with these attributes unless the metric needs norms in their place.
    pub fn sets(&self, attributes: &[Option<Table<'a, T>>; 2]) -> (Set<'a, T>, Option<Set<'a, T>>) {
        let [of_rows, of_others] = match self.norms.clone() {
            Some((of_rows, of_others)) => [Some(of_rows), of_others],
            None => attributes.clone(),
        };
        let set = |points: &Table<'a, T>, attributes| Set {
            points: points.clone(),
            attributes,
            weights: None,
        };
        (
            set(&self.points, of_rows),
            self.others.as_ref().map(|it| set(it, of_others)),
        )
    }

    /// Gives `work` the job that the rows were prepared for, on those rows and their back end.
    pub fn run<R>(&self, job: Pairs<T>, work: impl FnOnce(Pairs<T>) -> Result<R>) -> Result<R> {
        let mut job = job;
        (job.device, job.points, job.others) =
            (&self.device, self.points.clone(), self.others.clone());
        if let Some((norms, of_others)) = self.norms.clone() {
            job = (of_others.into_iter()).fold(job.attributes(norms), Pairs::other_attributes);
        }
        Passes::new(job).run(self.bytes, work)
    }
}

/// The memory for the prepared rows and the factors, and for making them.
fn bytes<T: Simd>(place: Place, problem: &Problem<T>, metric: Metric) -> u64 {
    let (for_spread, is_changed) = (
        problem.spread_bytes(metric),
        problem.preparation != Preparation::NONE,
    );
    let in_a_row = u64::from(problem.values_in_a_row()) * size_of::<T>() as u64;
    let of_table = |table: &Table<T>| {
        let is_read = is_changed || for_spread > 0 || problem.needs_norms();
        let upload =
            u64::from(matches!(place, Place::Gpu(_)) && is_read) * place.bytes_to_fetch(table);
        let norm = u64::from(problem.needs_norms()) * size_of::<T>() as u64;
        let kept = u64::from(is_changed) * in_a_row + norm;
        (table.rows() as u64)
            .saturating_mul(kept)
            .saturating_add(upload)
    };
    let besides = for_spread.saturating_add(in_a_row);
    (problem.tables().map(of_table)).fold(besides, u64::saturating_add)
}

fn prepared_on_cpu<'a, T: Simd>(
    cpu: &Cpu,
    problem: &Problem<T>,
    view: &View<T>,
) -> Result<Table<'a, T>> {
    let (rows, values) = (view.shape().0, problem.values_in_a_row() as usize);
    let mut prepared = memory::allocate(rows.saturating_mul(values))?;
    let of_piece = |first: usize, piece: &mut [T]| {
        let mut raw = vec![T::zeroed(); problem.width as usize];
        for (row, output) in (first / values..).zip(piece.chunks_mut(values)) {
            view.copy_rows(row..row + 1, &mut raw, Strides::row_major(view.shape().1));
            problem.preparation.apply(
                problem.width,
                |column| raw[column as usize],
                |axis, value| output[axis as usize] = value,
            );
        }
    };
    let length = VALUES_IN_A_PIECE.next_multiple_of(values);
    cpu.install(|| parallel::for_each_chunk(&mut prepared, length, &of_piece));
    Ok(View::owning(prepared, (rows, values), Strides::row_major(values)).into_table())
}

/// The norms of some rows, as a column. On a GPU, the rows are there.
fn squared_norms<'a, T: Simd>(place: Place, table: &Table<T>) -> Result<Table<'a, T>> {
    let (rows, width) = (table.rows(), table.width());
    let mut norms = place.allocate::<T>(rows as u64)?;
    match (place, &mut norms) {
        (Place::Cpu(cpu), Array::Host(norms, _)) => {
            let (view, values) = (table.on_host(), width + 1);
            let of_piece = |first: usize, piece: &mut [T]| {
                let mut rows = vec![T::zeroed(); piece.len() * values];
                view.copy_rows(
                    first..first + piece.len(),
                    &mut rows,
                    Strides::row_major(values),
                );
                T::dispatch(cpu.instruction_set, RowNorms(&mut rows, values));
                for (norm, row) in piece.iter_mut().zip(rows.chunks(values)) {
                    *norm = row[width];
                }
            };
            let length = VALUES_IN_A_PIECE.div_ceil(width);
            cpu.install(|| parallel::for_each_chunk(norms, length, &of_piece));
        }
        (Place::Gpu(gpu), norms) => {
            let table = gpu.resident(table)?;
            let arguments = FindNorms {
                table: table.strided(),
                rows: rows as u64,
                norms: norms.global(),
            };
            // SAFETY: the table has those rows, and there is room for a norm of each.
            unsafe { gpu.cover(rows as u64, THREADS_IN_A_BLOCK, arguments)? };
        }
        _ => unreachable!("an array is where it was allocated"),
    }
    norms.into_table_at(place, (rows, 1))
}

/// The arguments of [`find_row_norms`].
struct RowNorms<'a, T>(&'a mut [T], usize);

impl<T: Scalar> Vectorised<T> for RowNorms<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<R: Vector<Scalar = T, Register = R>>(self) {
        find_row_norms::<R>(self.0, self.1);
    }
}

/// All that a metric needs besides two prepared rows.
pub(crate) struct Measurer<T> {
    pub variant: Variant,
    width: T,
    pub power: T,
    /// As [`Problem::by_axis`].
    factors: Array<T>,
    /// `None` for a metric.
    pub function: Option<Function<T>>,
    /// Those of a pair, past a simple term's.
    pub instructions: u32,
    /// The job must open the same axes of a box as [`Problem::take_in_points`] has.
    pub reads_coordinates: bool,
}

impl<T: Simd> Measurer<T> {
    /// The function for the CPU.
    pub fn for_cpu<M>(&self, instruction_set: InstructionSet, measuring: M) -> OnCpu<'_, T, M> {
        OnCpu {
            instruction_set,
            measurer: self,
            measuring,
        }
    }

    /// The function for a kernel.
    ///
    /// # Safety
    /// Any kernel that runs it was loaded with the [`constants`], on the GPU where the rows were prepared, and is
    /// queued before `self` is dropped.
    pub unsafe fn for_gpu<M>(&self, measuring: M) -> Measured<T, M> {
        // SAFETY: the factors are the problem's, and the caller guarantees the rest.
        unsafe { Measured::new(self.measure(self.factors.global()), measuring) }
    }

    #[inline(always)]
    fn measure<F>(&self, factor: F) -> Measure<T, F> {
        Measure {
            variant: self.variant,
            width: self.width,
            power: self.power,
            factor,
        }
    }
}

/// The load-time constants of a [`Measured`].
pub(crate) fn constants(variant: Variant) -> [Setting; 6] {
    variant.constants(variant.axes <= pairs::Variant::WIDEST_CONSTANT)
}

/// Each batch is a call, as a schedule has several loops, and a copy of every metric in each would take long
/// to compile.
#[derive(Clone, Copy)]
pub(crate) struct OnCpu<'a, T, M> {
    instruction_set: InstructionSet,
    measurer: &'a Measurer<T>,
    pub measuring: M,
}

impl<T: Simd, M: Measuring<T>> OfPair<T, 1> for OnCpu<'_, T, M> {
    const IS_A_METRIC: bool = true;

    #[inline(always)]
    fn values<V: Vector<Scalar = T>, const EXACT: bool>(
        &self,
        pair: impl Pair<Lanes<V, EXACT>>,
    ) -> [V; 1] {
        const { assert!(takes_every_metric::<V>()) };
        let call = Call(self, pair.without_distances(), PhantomData);
        [T::dispatch(self.instruction_set, call)]
    }
}

struct Call<'a, T, M, P, L>(&'a OnCpu<'a, T, M>, P, PhantomData<L>);

impl<T, M, P, V, const EXACT: bool> Vectorised<T> for Call<'_, T, M, P, Lanes<V, EXACT>>
where
    T: Scalar + Simd,
    M: Measuring<T>,
    P: Pair<Lanes<V, EXACT>>,
    V: Vector<Scalar = T>,
{
    type Output = V;

    #[inline(always)]
    fn run<R: Vector<Scalar = T, Register = R>>(self) -> V {
        let Self(function, pair, _) = self;
        // Only the instruction set that the batch is made of is compiled.
        if const { R::LANES == V::Register::LANES }
            && let Array::Host(factors, _) = &function.measurer.factors
        {
            let measure = (function.measurer).measure(|axis: u32| factors[axis as usize]);
            return measure.of_pair(&function.measuring, pair);
        }
        unreachable!("a job keeps to one back end and instruction set")
    }
}
