//! A periodic cell, as a job is given it.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use tuplewise_gpu::math::lattice::{MOST_DIMENSIONS, Matrix};
use tuplewise_gpu::math::triple::Triple;

use crate::base::error::require;
use crate::{Error, Result};

/// A periodic cell of any shape, or one for each system of a [`Batch`](crate::Batch). A box is a cell with right angles.
///
/// ```
/// use tuplewise::{Cell, Device, Metric};
///
/// let h = 2.715;
/// let silicon = Cell::from_rows([[0.0, h, h], [h, 0.0, h], [h, h, 0.0]])?;
/// let atoms = [[0.0; 3], [h / 2.0; 3]];
/// let bonds = Device::auto().neighbors(&atoms, Metric::Euclidean).cell(&silicon).within(2.5)?;
/// assert_eq!(bonds.pairs, [[0, 1]; 4]);
/// # Ok::<(), tuplewise::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Cell(Shape);

#[derive(Clone, Debug, PartialEq)]
enum Shape {
    Sides(Vec<f64>),
    Vectors(Vectors),
}

/// The lattice vectors of some cells. Each of the two lists has one entry for all the cells, or one for each.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Vectors {
    /// Square matrices, row by row.
    pub values: Arc<[f64]>,
    /// A bit for each vector that repeats.
    pub periodic: Arc<[u8]>,
    pub dimensions: usize,
}

impl Cell {
    /// From its lattice vectors, a row each, in 1 to 3 `dimensions`. Several such matrices, one after another, give
    /// each system of a batch its own cell. All the vectors repeat, unless [`Cell::with_pbc`] says otherwise.
    pub fn new(vectors: &[f64], dimensions: usize) -> Result<Self> {
        require!(
            (1..=MOST_DIMENSIONS as usize).contains(&dimensions),
            "a cell has from 1 to {MOST_DIMENSIONS} dimensions, and this has {dimensions}; a box can have more"
        );
        require!(
            !vectors.is_empty() && vectors.len().is_multiple_of(dimensions * dimensions),
            "a cell in {dimensions} dimensions has {} numbers, and there are {}",
            dimensions * dimensions,
            vectors.len()
        );
        Ok(Self(Shape::Vectors(Vectors {
            values: vectors.into(),
            periodic: [u8::MAX].into(),
            dimensions,
        })))
    }

    /// As [`Cell::new`], for one cell.
    pub fn from_rows<const D: usize>(rows: [[f64; D]; D]) -> Result<Self> {
        Self::new(rows.as_flattened(), D)
    }

    /// A box with a side for each axis, or one for all, in any number of dimensions. An infinite side leaves its
    /// axis open.
    pub fn from_sides(sides: &[f64]) -> Self {
        Self(Shape::Sides(sides.into()))
    }

    /// Says which vectors repeat: by one flag for all, one for each vector, or one for each vector of each system.
    /// The other vectors are ignored, and can be zero.
    pub fn with_pbc(self, pbc: &[bool]) -> Result<Self> {
        let Shape::Vectors(vectors) = self.0 else {
            let reason = "a box takes no pbc: an infinite side leaves its axis open";
            return Err(Error::invalid(reason.into()));
        };
        let (dimensions, cells) = (vectors.dimensions, vectors.matrices());
        let periodic = if let &[all] = pbc {
            [if all { u8::MAX } else { 0 }].into()
        } else {
            let count = pbc.len() / dimensions;
            require!(
                count > 0
                    && pbc.len() == count * dimensions
                    && (count == 1 || cells == 1 || count == cells),
                "pbc has {} flags: give 1, or {dimensions}, or {dimensions} for each cell",
                pbc.len()
            );
            let bits = |flags: &[bool]| flags.iter().rfold(0, |bits, &is| bits << 1 | u8::from(is));
            pbc.chunks(dimensions).map(bits).collect()
        };
        Ok(Self(Shape::Vectors(Vectors {
            periodic,
            ..vectors
        })))
    }

    /// The number of cells. One is shared by all of a batch's systems.
    pub fn count(&self) -> usize {
        self.vectors().map_or(1, Vectors::count)
    }

    pub(crate) fn vectors(&self) -> Option<&Vectors> {
        match &self.0 {
            Shape::Sides(_) => None,
            Shape::Vectors(vectors) => Some(vectors),
        }
    }

    /// Those of a box, or of one cell that is a box.
    pub(crate) fn sides(&self) -> Option<Vec<f64>> {
        let vectors = match &self.0 {
            Shape::Sides(sides) => return Some(sides.clone()),
            Shape::Vectors(vectors) if vectors.count() == 1 => vectors,
            Shape::Vectors(_) => return None,
        };
        let side = |(axis, vector): (usize, &[f64])| {
            let is_along = (vector.iter().enumerate()).all(|(k, &it)| (it != 0.0) == (k == axis));
            match vectors.periodic[0] >> axis & 1 {
                0 => Some(f64::INFINITY),
                _ => Some(vector[axis]).filter(|side| is_along && side.is_finite() && *side > 0.0),
            }
        };
        let rows = vectors.values.chunks(vectors.dimensions);
        rows.enumerate().map(side).collect()
    }

    /// The least and the greatest of its vectors' finite lengths, to within a factor of 2; or zeros.
    pub(crate) fn lengths(&self) -> [f64; 2] {
        let widen =
            |[least, greatest]: [f64; 2], length: f64| match length.is_finite() && length > 0.0 {
                true => [least.min(length), greatest.max(length)],
                false => [least, greatest],
            };
        let none = [f64::INFINITY, 0.0];
        let [least, greatest] = match (self.sides(), self.vectors()) {
            (
                None,
                Some(Vectors {
                    values, dimensions, ..
                }),
            ) => (values.chunks(*dimensions))
                .map(|vector| vector.iter().fold(0.0, |size, it| it.abs().max(size)))
                .fold(none, widen),
            (sides, _) => sides.into_iter().flatten().fold(none, widen),
        };
        [least.min(greatest), greatest]
    }

    /// With each of its numbers changed by `scale`.
    pub(crate) fn scaled(&self, scale: impl Fn(f64) -> f64) -> Self {
        Self(match &self.0 {
            Shape::Sides(sides) => Shape::Sides(sides.iter().copied().map(scale).collect()),
            Shape::Vectors(vectors) => Shape::Vectors(Vectors {
                values: vectors.values.iter().copied().map(scale).collect(),
                ..vectors.clone()
            }),
        })
    }

    /// For ranks to compare.
    pub(crate) fn bits(&self) -> impl Hash {
        struct Bits<'a>(&'a Shape);

        impl Hash for Bits<'_> {
            fn hash<H: Hasher>(&self, state: &mut H) {
                let (values, periodic): (&[f64], &[u8]) = match self.0 {
                    Shape::Sides(sides) => (sides, &[]),
                    Shape::Vectors(vectors) => (&vectors.values, &vectors.periodic),
                };
                (bytemuck::cast_slice::<_, u64>(values), periodic).hash(state);
            }
        }

        Bits(&self.0)
    }
}

impl Vectors {
    /// Of a box with up to three axes.
    pub fn of_sides(sides: &[f64]) -> Self {
        let dimensions = sides.len();
        let value = |place: usize| match sides[place / dimensions] {
            side if side.is_finite() && place.is_multiple_of(dimensions + 1) => side,
            _ => 0.0,
        };
        let periodic = (sides.iter()).rfold(0, |bits, side| bits << 1 | u8::from(side.is_finite()));
        Self {
            values: (0..dimensions * dimensions).map(value).collect(),
            periodic: [periodic].into(),
            dimensions,
        }
    }

    pub fn matrices(&self) -> usize {
        self.values.len() / self.dimensions.pow(2)
    }

    pub fn count(&self) -> usize {
        self.matrices().max(self.periodic.len())
    }

    /// A system's vectors, and which of them repeat.
    pub fn of_system(&self, system: usize) -> (Matrix<f64>, Triple<bool>) {
        let (dimensions, width) = (self.dimensions, self.dimensions as u32);
        let values = &self.values[system % self.matrices() * dimensions * dimensions..];
        let row = |row| Triple::of_width(width, |axis| values[(row * width + axis) as usize]);
        let bits = self.periodic[system % self.periodic.len()];
        (
            Triple::of_width(width, row),
            Triple::from_fn(|vector| vector < width && bits >> vector & 1 != 0),
        )
    }
}
