//! Where a job's points lie: in open space, a box or any cells, and in one system or a batch.

use tuplewise_gpu::math::lattice::{Demands, Fault, Lattice, MOST_DIMENSIONS, Survey};

use super::batch::MOST_SYSTEMS;
use super::cell::Vectors;
use super::periodic::Sides;
use crate::base::error::require;
use crate::base::ranks::Team;
use crate::runtime::simd::Simd;
use crate::{Batch, Cell, Error, Formula, Result, Table};

/// What a job was given.
#[derive(Clone, Default)]
pub(crate) struct Domain {
    pub cell: Option<Cell>,
    pub batch: Option<Batch>,
    pub other_batch: Option<Batch>,
}

impl Domain {
    pub fn agree(&self, team: &Team) -> Result<()> {
        let all = (
            self.cell.as_ref().map(Cell::bits),
            &self.batch,
            &self.other_batch,
        );
        team.agree(all, "have different cells or batches")
    }

    /// Without a batch there is one.
    pub fn systems(&self) -> usize {
        let batches = self.batch.iter().chain(&self.other_batch);
        let cells = self.cell.iter().map(Cell::count).filter(|&count| count > 1);
        batches.map(Batch::len).chain(cells).max().unwrap_or(1)
    }
}

/// The systems of a job's rows, and of its columns.
#[derive(Clone)]
pub(crate) struct Batches {
    pub rows: Batch,
    /// `None` within one set.
    pub others: Option<Batch>,
    pub systems: usize,
}

impl Batches {
    fn new<T>(
        domain: &Domain,
        points: &Table<T>,
        others: Option<&Table<T>>,
    ) -> Result<Option<Self>> {
        let (systems, cells) = (
            domain.systems(),
            domain.cell.as_ref().map_or(1, Cell::count),
        );
        require!(
            others.is_some() || domain.other_batch.is_none(),
            "an other batch was given, but there is no other set of points"
        );
        require!(
            others.is_none() || domain.batch.is_some() == domain.other_batch.is_some(),
            "only one of the two sets has a batch; give one for each"
        );
        let Some(rows) = &domain.batch else {
            require!(
                cells == 1,
                "there are {cells} cells, and no batch to give them to"
            );
            return Ok(None);
        };
        require!(
            (cells == 1 || cells == systems) && systems <= MOST_SYSTEMS,
            "there are {cells} cells for {systems} systems; give one cell, or one for each"
        );
        let sets = [(rows, points, "batch")].into_iter();
        let other = (domain.other_batch.as_ref().zip(others)).map(|(a, b)| (a, b, "other batch"));
        for (batch, points, name) in sets.chain(other) {
            require!(
                batch.points as usize == points.rows(),
                "the {name} has {} rows, and there are {} points",
                batch.points,
                points.rows()
            );
            require!(
                batch.is_open_ended || batch.len() == systems,
                "the {name} has {} systems, and there are {systems} {}",
                batch.len(),
                if cells == systems {
                    "cells"
                } else {
                    "in the other set"
                }
            );
        }
        Ok(Some(Self {
            rows: rows.clone(),
            others: domain.other_batch.clone(),
            systems,
        }))
    }

    pub fn columns(&self) -> &Batch {
        self.others.as_ref().unwrap_or(&self.rows)
    }

    /// A system's pairs, each by one image.
    pub fn pairs(&self, system: usize) -> u64 {
        let rows = self.rows.rows(system).len() as u64;
        match &self.others {
            Some(others) => rows * others.rows(system).len() as u64,
            None => rows * rows.saturating_sub(1) / 2,
        }
    }
}

/// A [`Domain`] that has passed its checks. It has sides or vectors, but not both.
#[derive(Clone)]
pub(crate) struct Geometry<T> {
    /// Of one box, in which each pair goes to its nearest image.
    pub sides: Option<Sides<T>>,
    /// Of any cells that need [lattices](Lattice).
    pub vectors: Option<Vectors>,
    pub batches: Option<Batches>,
}

impl<T: Simd> Geometry<T> {
    pub const OPEN: Self = Self {
        sides: None,
        vectors: None,
        batches: None,
    };

    pub fn new(domain: &Domain, points: &Table<T>, others: Option<&Table<T>>) -> Result<Self> {
        let (width, cell) = (Table::common_width(points, others)?, domain.cell.as_ref());
        if let (Some(vectors), Some(width)) = (cell.and_then(Cell::vectors), width) {
            require!(
                vectors.dimensions == width,
                "the cell has {} dimensions, and the points have {width} coordinates",
                vectors.dimensions
            );
        }
        let sides = cell.and_then(Cell::sides);
        let mut geometry = Self {
            vectors: cell
                .and_then(Cell::vectors)
                .filter(|_| sides.is_none())
                .cloned(),
            sides: sides.map(|sides| Sides::new(&sides, width)).transpose()?,
            batches: Batches::new(domain, points, others)?,
        };
        // Each system is then wrapped as it would be alone.
        if geometry.batches.is_some() {
            geometry.take_lattice();
        }
        geometry.first_lattice(0.0, (0.0, 1.0))?;
        Ok(geometry)
    }

    /// Makes a lattice of a box, if that has few enough axes and sides of ordinary sizes.
    pub fn take_lattice(&mut self) {
        let (least, most) = Lattice::<T>::MAGNITUDES;
        let sides = Vec::from_iter(self.sides.iter().flat_map(|it| &it.0).map(|it| it.widen()));
        let mut finite = sides.iter().filter(|side| side.is_finite()).peekable();
        if sides.len() <= MOST_DIMENSIONS as usize
            && finite.peek().is_some()
            && finite.all(|side| (least..=most).contains(side))
        {
            (self.sides, self.vectors) = (None, Some(Vectors::of_sides(&sides)));
        }
    }

    pub fn is_periodic(&self) -> bool {
        self.sides.is_some() || self.vectors.is_some()
    }

    /// For points of this width, with differences that go to the pair's image.
    pub fn formula(&self, formula: &Formula, width: usize) -> Formula {
        match (&self.vectors, &self.sides) {
            (Some(_), _) => formula.in_lattice(width),
            (_, sides) => {
                let sides = sides
                    .iter()
                    .flat_map(|sides| &sides.0)
                    .map(|side| side.widen());
                formula.in_box(Some(&Vec::from_iter(sides)), width)
            }
        }
    }

    /// `wrapping` is the job's largest coordinate, and its [roominess](Demands::roominess).
    pub fn demands(vectors: &Vectors, reach: f64, (largest, roominess): (f64, f64)) -> Demands {
        Demands {
            reach,
            largest,
            roominess,
            dimensions: vectors.dimensions as u32,
        }
    }

    /// That of the first system, if there are lattices.
    pub fn first_lattice(
        &self,
        reach: f64,
        wrapping: (f64, f64),
    ) -> Result<Option<(Lattice<T>, Survey)>> {
        let of = |vectors: &Vectors| {
            let (matrix, periodic) = vectors.of_system(0);
            Lattice::new(matrix, periodic, Self::demands(vectors, reach, wrapping))
                .map_err(|fault| Self::refusal(vectors, 0, fault))
        };
        self.vectors.as_ref().map(of).transpose()
    }

    pub fn refusal(vectors: &Vectors, system: usize, fault: Fault) -> Error {
        let cell = match vectors.count() {
            1 => "the cell".into(),
            _ => format!("the cell of system {system}"),
        };
        let (least, most) = Lattice::<T>::MAGNITUDES;
        Error::invalid(match fault {
            Fault::NOT_FINITE => format!("{cell} has a NaN or an infinity"),
            Fault::SINGULAR => format!(
                "{cell} is singular: a vector that repeats is zero, or lies in the line or plane of the others"
            ),
            _ => format!(
                "{cell} has a vector whose length is outside {least:.0e} to {most:.0e}, the range for {}",
                T::NAME
            ),
        })
    }
}
