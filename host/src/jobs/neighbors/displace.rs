//! Gives the pairs that any search has found their shifts and their vectors, where they lie.

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::jobs::neighbors::displace::Displace;

use super::Nearest;
use super::delivery::Block;
use super::problem::Problem;
use crate::base::error::require;
use crate::data::place::{Array, Place, strided};
use crate::primitives::geometry::Geometry;
use crate::primitives::periodic::wrapping;
use crate::primitives::traversal::systems::{Placed, run_step};
use crate::runtime::simd::Simd;
use crate::{Backend, Device, Result, Table};

/// What a search gives besides indices and distances.
#[derive(Clone, Copy, Default)]
pub(super) struct Extras {
    pub has_shifts: bool,
    pub has_vectors: bool,
}

impl Extras {
    pub fn are_any(self) -> bool {
        self.has_shifts || self.has_vectors
    }

    /// Those that a pair keeps, of points with this width.
    pub fn bytes<T>(self, width: usize) -> u64 {
        let in_an_axis =
            4 * usize::from(self.has_shifts) + size_of::<T>() * usize::from(self.has_vectors);
        (in_an_axis * width) as u64
    }
}

/// The shifts and the vectors of some pairs, where they were asked for.
pub(super) type Displaced<T> = (Option<Array<i32>>, Option<Array<T>>);

pub(super) struct Displacer<'a, T> {
    device: &'a Device,
    pub extras: Extras,
    pub width: usize,
    points: (Table<'a, T>, Option<Table<'a, T>>),
    geometry: Geometry<T>,
    reads_coordinates: bool,
    /// For the back end that the last pairs were on.
    ready: Option<Ready<'a, T>>,
}

struct Ready<'a, T> {
    backend: Backend,
    points: (Table<'a, T>, Option<Table<'a, T>>),
    placed: Placed<T>,
    sides: Option<Array<T>>,
}

impl<'a, T: Simd> Displacer<'a, T> {
    pub fn new(problem: &Problem<'a, T>, extras: Extras) -> Result<Self> {
        require!(
            !(extras.are_any() && problem.are_bits),
            "rows of bits are no points, and have no shifts or vectors"
        );
        let mut geometry = problem.geometry.clone();
        if extras.are_any() {
            geometry.take_lattice();
        }
        Ok(Self {
            device: problem.device,
            extras,
            width: problem.points.width(),
            points: (problem.points.clone(), problem.others.clone()),
            geometry,
            reads_coordinates: problem.reads_coordinates,
            ready: None,
        })
    }

    /// The most memory that it holds.
    pub fn bytes(&self) -> u64 {
        if !self.extras.are_any() {
            return 0;
        }
        let sets = || std::iter::once(&self.points.0).chain(&self.points.1);
        let points = sets().map(|set| set.rows() as u64).sum();
        let copies = sets()
            .filter(|set| set.resident().is_none())
            .map(Table::bytes);
        copies.fold(Placed::bytes(&self.geometry, points), u64::saturating_add)
    }

    pub fn of_block(&mut self, block: &mut Block<T>) -> Result<Displaced<T>> {
        let shifts = block.shifts.take();
        if !self.extras.has_vectors && (shifts.is_some() || !self.extras.has_shifts) {
            return Ok((shifts, None));
        }
        let place = match &block.pairs {
            Array::Gpu(buffer) => Place::Gpu(&buffer.gpu),
            Array::Host(..) => Place::Cpu(&self.device.cpu),
        };
        // SAFETY: a search has found these pairs, and any shifts.
        unsafe { self.run(place, (block.pairs.global().cast(), block.count, 0), shifts) }
    }

    pub fn add_to(&mut self, nearest: &mut Nearest<T>) -> Result<()> {
        if !self.extras.are_any() {
            return Ok(());
        }
        let (indices, (rows, k)) = (&nearest.indices, nearest.indices.shape());
        let place =
            (indices.resident()).map_or(Place::Cpu(&self.device.cpu), |it| Place::Gpu(it.gpu()));
        // SAFETY: a search has found these neighbours, whose table lies row by row.
        let (shifts, vectors) =
            unsafe { self.run(place, (strided(indices).first.cast(), rows * k, k), None) }?;
        place.wait()?;
        let shape = (rows * k, self.width);
        nearest.shifts = shifts.map(|it| it.into_table(shape));
        nearest.vectors = vectors.map(|it| it.into_table(shape));
        Ok(())
    }

    /// # Safety
    /// The indices of `count` pairs are at this place, as [`Displace`] takes them with this `k`, and so are any shifts.
    unsafe fn run(
        &mut self,
        place: Place,
        (indices, count, k): (Global<u64>, usize, usize),
        given: Option<Array<i32>>,
    ) -> Result<Displaced<T>> {
        let (
            Extras {
                has_shifts,
                has_vectors,
            },
            width,
            are_given,
        ) = (self.extras, self.width as u64, given.is_some());
        let shifts = match given {
            None if has_shifts => Some(place.allocate(count as u64 * width)?),
            given => given,
        };
        let vectors = has_vectors
            .then(|| place.allocate(count as u64 * width))
            .transpose()?;
        let Ready {
            points,
            placed,
            sides,
            ..
        } = self.ready_at(place)?;
        let in_a_launch = (1 << 30) / k.max(1) * k.max(1);
        for first in (0..count).step_by(in_a_launch) {
            fn skip<E: bytemuck::Pod>(array: &Option<Array<E>>, cells: u64) -> Global<E> {
                array
                    .as_ref()
                    .map_or(Global::NONE, |it| it.global().skip(cells))
            }
            let displace = Displace {
                rows: strided(&points.0),
                columns: strided(points.1.as_ref().unwrap_or(&points.0)),
                indices: indices.skip(first as u64 * if k == 0 { 2 } else { 1 }),
                systems: placed.systems,
                sides: Array::global_or_none(sides.as_ref()),
                shifts: skip(&shifts, first as u64 * width),
                vectors: skip(&vectors, first as u64 * width),
                k: k as u32,
                first_row: (first / k.max(1)) as u32,
                has_shifts: are_given,
            };
            // SAFETY: the caller guarantees the pairs, which are of these points, and the arrays have room.
            unsafe { run_step(place, displace, in_a_launch.min(count - first) as u32)? };
        }
        Ok((shifts.filter(|_| has_shifts), vectors))
    }

    fn ready_at(&mut self, place: Place) -> Result<&Ready<'a, T>> {
        let ready = match self.ready.take().filter(|it| it.backend == place.backend()) {
            Some(ready) => ready,
            None => self.made_ready(place)?,
        };
        Ok(self.ready.insert(ready))
    }

    fn made_ready(&self, place: Place) -> Result<Ready<'a, T>> {
        let sets = std::iter::once(&self.points.0).chain(&self.points.1);
        let wrapping = match self.geometry.is_periodic() {
            true => wrapping(self.device, sets, self.reads_coordinates)?,
            false => (0.0, 1.0),
        };
        let others = self.points.1.as_ref().map(|others| place.fetch(others));
        let points = (place.fetch(&self.points.0)?, others.transpose()?);
        let mut placed = Placed::new(
            place,
            &self.geometry,
            (&points.0, points.1.as_ref()),
            (0.0, wrapping),
        )?;
        let mut sides = self.geometry.sides.clone();
        if let Some(sides) = &mut sides {
            sides.open_uncrossed(wrapping);
            let shifts = sides.0.iter().map(|side| wrapping.0 / side.widen());
            placed.survey.largest_shift = shifts.fold(0.0, f64::max);
        }
        if self.extras.has_shifts {
            placed.check_shifts()?;
        }
        Ok(Ready {
            backend: place.backend(),
            points,
            placed,
            sides: sides.map(|sides| place.holding(sides.0)).transpose()?,
        })
    }
}
