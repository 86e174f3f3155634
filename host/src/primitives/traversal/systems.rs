//! A job's batches and lattices, where it runs. They take the same launches for any number of systems.

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::math::lattice::{Fault, Lattice, Survey};
use tuplewise_gpu::schedule::traversal::kernels::{ForEach, Step};
use tuplewise_gpu::schedule::traversal::systems::{
    FindSystems, MakeLattices, Unwrapping, WrapPoints,
};
use tuplewise_gpu::schedule::traversal::{Members, Systems};

use super::cpu::{Thread, for_each_item};
use crate::base::error::require;
use crate::data::place::{Array, Place, strided};
use crate::primitives::geometry::Geometry;
use crate::runtime::simd::Simd;
use crate::{Batch, Result, Table};

/// Runs or queues a step's items.
///
/// # Safety
/// The step's fields are at this place, as they say, for so many items.
pub(crate) unsafe fn run_step<S: Step + Sync>(place: Place, step: S, items: u32) -> Result<()> {
    // SAFETY: the caller guarantees the fields, and each item is run once.
    unsafe {
        match place {
            Place::Cpu(cpu) => {
                for_each_item(cpu, items, |item| step.run::<Thread<f32>>(item));
                Ok(())
            }
            Place::Gpu(gpu) => gpu.cover(items.into(), THREADS_IN_A_BLOCK, ForEach { step, items }),
        }
    }
}

/// [`Systems`], and the memory behind them.
pub(crate) struct Placed<T> {
    pub systems: Systems<T>,
    /// Of all the lattices.
    pub survey: Survey,
    /// Of the rows and of the columns, once they have been [wrapped](Placed::wrap) for a job that gives shifts.
    pub unwrappings: [Global<Unwrapping>; 2],
    _words: Vec<Array<u32>>,
    _doubles: Vec<Array<f64>>,
}

impl<T: Simd> Placed<T> {
    /// The memory that it takes for sets of so many `points` in all.
    pub fn bytes(geometry: &Geometry<T>, points: u64) -> u64 {
        let of_cell = size_of::<Lattice<T>>() as u64 + 80;
        let cells = geometry.vectors.as_ref().map_or(0, |it| it.count() as u64);
        let of_batches = (geometry.batches.as_ref()).map(|it| 4 * points + 32 * it.systems as u64);
        cells * of_cell + of_batches.unwrap_or(0)
    }

    /// The sets are the geometry's, and have been [fetched](Place::fetch). See [`Geometry::demands`] for the rest.
    /// With several cells it waits.
    pub fn new(
        place: Place,
        geometry: &Geometry<T>,
        (points, others): (&Table<T>, Option<&Table<T>>),
        (reach, wrapping): (f64, (f64, f64)),
    ) -> Result<Self> {
        let mut placed = Self {
            systems: Systems {
                largest: wrapping.0,
                ..Systems::NONE
            },
            survey: Survey::default(),
            unwrappings: [Global::NONE; 2],
            _words: Vec::new(),
            _doubles: Vec::new(),
        };
        if let Some(batches) = &geometry.batches {
            if geometry.vectors.is_some() {
                placed.systems.each_largest = placed.keep(place.zeros(batches.systems)?);
            }
            placed.systems.rows =
                placed.members(place, (&batches.rows, batches.systems), points)?;
            placed.systems.columns = match batches.others.as_ref().zip(others) {
                Some((batch, others)) => placed.members(place, (batch, batches.systems), others)?,
                None => placed.systems.rows,
            };
        }
        let Some(vectors) = &geometry.vectors else {
            return Ok(placed);
        };
        let count = vectors.count();
        if count == 1 {
            let (lattice, survey) = geometry
                .first_lattice(reach, wrapping)?
                .expect("it has vectors");
            let words = bytemuck::cast_slice(std::slice::from_ref(&lattice));
            placed.systems.lattices = placed.keep(place.holding(words.to_vec())?).cast();
            let largest = geometry.batches.as_ref().map(|it| it.columns().largest);
            placed.survey =
                survey.with_columns(largest.unwrap_or(others.unwrap_or(points).rows() as u32));
            return Ok(placed);
        }

        let lattices =
            place.allocate((count * size_of::<Lattice<T>>() / size_of::<f64>()) as u64)?;
        (placed.systems.lattices, placed.systems.stride) = (placed.keep(lattices).cast(), 1);
        let (values, periodic, survey) = (
            place.holding(vectors.values.to_vec())?,
            place.holding(vectors.periodic.to_vec())?,
            place.zeros::<f64>(Survey::FIELDS)?,
        );
        let stride = |entries: usize, length: usize| if entries == 1 { 0 } else { length as u32 };
        let make = MakeLattices {
            vectors: values.global(),
            periodic: periodic.global(),
            lattices: placed.systems.lattices,
            columns: placed.systems.columns,
            survey: survey.global().cast(),
            demands: Geometry::<T>::demands(vectors, reach, wrapping),
            strides: [
                stride(vectors.matrices(), vectors.dimensions.pow(2)),
                stride(vectors.periodic.len(), 1),
            ],
            count: count as u32,
        };
        // SAFETY: each list has one entry or `count`, there is room for so many lattices, and the survey is zeros.
        unsafe { run_step(place, make, make.count)? };
        placed.survey = bytemuck::cast_slice(&survey.read(0..Survey::FIELDS)?)[0];
        match placed.survey.fault as usize {
            0 => Ok(placed),
            fault => Err(Geometry::<T>::refusal(
                vectors,
                count - fault / 4,
                Fault(fault as u32 % 4),
            )),
        }
    }

    fn keep(&mut self, array: Array<f64>) -> Global<f64> {
        self._doubles.push_mut(array).global()
    }

    fn members(
        &mut self,
        place: Place,
        (batch, systems): (&Batch, usize),
        points: &Table<T>,
    ) -> Result<Members> {
        let mut words = batch.ranges.as_flattened().to_vec();
        words.resize(2 * systems, batch.points);
        words.extend(&*batch.order);
        let (words, of_rows) = (place.holding(words)?, place.allocate(batch.points.into())?);
        let members = Members {
            ranges: words.global().cast(),
            systems: of_rows.global(),
        };
        let (order, count) = match batch.order.len() {
            0 => (Global::NONE, systems),
            count => (words.global().skip(2 * systems as u64), count),
        };
        let find = FindSystems {
            members,
            order,
            points: strided(points),
            each_largest: self.systems.each_largest,
            count: count as u32,
        };
        // SAFETY: the batch has been checked to be of these points, so its ranges cover them.
        unsafe { run_step(place, find, batch.points)? };
        self._words.extend([words, of_rows]);
        Ok(members)
    }

    /// Refuses points whose shifts would not fit 32 bits.
    pub fn check_shifts(&self) -> Result<()> {
        require!(
            self.survey.largest_shift < f64::from(1 << 29),
            "the points lie so many cells from the origin that their shifts would not fit 32 bits"
        );
        Ok(())
    }

    /// A copy of the rows, or else of the `others`, in their systems' cells. The job has lattices.
    pub fn wrap(
        &mut self,
        place: Place,
        (points, are_others): (&Table<T>, bool),
        keeps_shifts: bool,
    ) -> Result<Table<'static, T>> {
        require!(
            self.survey.is_skewed == 0.0 || self.survey.largest_shift < Survey::TOO_FAR,
            "the points lie over {:e} cells from the origin, which is too far to wrap them",
            Survey::TOO_FAR
        );
        let (shape @ (rows, width), mut unwrappings) = (points.shape(), Global::NONE);
        let wrapped = place.allocate(rows as u64 * width as u64)?;
        if keeps_shifts {
            unwrappings = self
                ._words
                .push_mut(place.allocate(4 * rows as u64)?)
                .global()
                .cast();
            self.unwrappings[usize::from(are_others)..].fill(unwrappings);
        }
        let systems = self.systems;
        let wrap = WrapPoints {
            systems,
            members: if are_others {
                systems.columns
            } else {
                systems.rows
            },
            points: strided(points),
            wrapped: wrapped.global(),
            unwrappings,
        };
        // SAFETY: the set is the one that the members were found for, and there is room for its rows.
        unsafe { run_step(place, wrap, rows as u32)? };
        Ok(wrapped.into_table(shape))
    }
}
