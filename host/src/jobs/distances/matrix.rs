//! The results of a `distances` job.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use nalgebra::DMatrix;

use super::cpu::mirror;
use super::extent::{Extent, Form, Place};
use crate::base::error::require;
use crate::base::memory;
use crate::data::resident::Resident;
use crate::data::table::{Strides, View};
use crate::runtime::cpu::Cpu;
use crate::runtime::gpu::Buffer;
use crate::{Backend, Float, Result, Table};

/// Distances in the host's memory: a whole matrix, or a range of its rows.
///
/// Row `i` of a condensed matrix has the distances to the columns after `i`. A square or rectangular
/// one has whole rows. Either way the rows lie one after another, as in SciPy and NumPy.
///
/// ```
/// use tuplewise::{Device, Metric};
///
/// let condensed = Device::auto().distances(&[0.0, 1.0, 3.0], Metric::Euclidean).run()?;
/// assert_eq!(condensed.values(), [1.0, 3.0, 2.0]);
/// assert_eq!(condensed.get(2, 1), Some(2.0));
/// assert_eq!(condensed.to_square()?.row(1), Some([1.0, 0.0, 2.0].as_slice()));
/// # Ok::<(), tuplewise::Error>(())
/// ```
#[derive(Clone, PartialEq)]
pub struct DistanceMatrix<'a, T: Float> {
    extent: Extent,
    values: Cow<'a, [T]>,
}

impl<'a, T: Float> DistanceMatrix<'a, T> {
    pub(super) fn new(extent: Extent, values: impl Into<Cow<'a, [T]>>) -> Self {
        Self {
            extent,
            values: values.into(),
        }
    }

    /// The rows that it holds, by their numbers in the whole matrix.
    pub fn row_range(&self) -> Range<usize> {
        self.extent.rows.clone()
    }

    /// The number of columns in the whole matrix.
    pub fn width(&self) -> usize {
        self.extent.columns
    }

    /// Whether it holds only the pairs `i < j`.
    pub fn is_condensed(&self) -> bool {
        self.extent.form == Form::Condensed
    }

    /// All its values, row by row.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// [`DistanceMatrix::values`], which are copied only if they were borrowed.
    pub fn into_vec(self) -> Vec<T> {
        self.values.into_owned()
    }

    /// The same, borrowing nothing, so that a streamed block can be kept.
    pub fn into_owned(self) -> DistanceMatrix<'static, T> {
        DistanceMatrix::new(self.extent, self.values.into_owned())
    }

    /// The values of row `i`, if it is one of the [rows](DistanceMatrix::row_range).
    pub fn row(&self, i: usize) -> Option<&[T]> {
        Some(&self.values[self.extent.row(i)?])
    }

    /// The distance between `i` and `j`, or `None` if its rows do not tell it. Within one set their
    /// order does not matter, and a row is at 0 from itself, except by
    /// [`Metric::InnerProduct`](crate::Metric::InnerProduct), whose diagonal only a square holds.
    pub fn get(&self, i: usize, j: usize) -> Option<T> {
        Some(match self.extent.find(i, j)? {
            Place::Diagonal => T::zeroed(),
            Place::At(index) => self.values[index],
        })
    }

    /// The pairs `i < j` of its rows. A matrix between two sets has no such form.
    pub fn to_condensed(&self) -> Result<DistanceMatrix<'static, T>> {
        self.right_of_diagonal(Form::Condensed)
    }

    /// The square form of a whole matrix within one set.
    pub fn to_square(&self) -> Result<DistanceMatrix<'static, T>> {
        require!(
            self.extent.form == Form::Rectangle || self.row_range().len() == self.width(),
            "only a whole matrix can be made square, and this has the rows {:?} of {}",
            self.row_range(),
            self.width()
        );
        if self.extent.form == Form::Square {
            let values = memory::collect(self.values.iter().copied())?;
            return Ok(DistanceMatrix::new(self.extent.clone(), values));
        }
        require!(
            !self.is_condensed() || self.extent.has_zero_diagonal,
            "condensed inner products leave out the diagonal, which is not 0: ask the job for a square"
        );
        let mut square = self.right_of_diagonal(Form::Square)?;
        mirror(&Cpu::new(), &square.extent, square.values.to_mut());
        Ok(square)
    }

    /// A copy of its rows as a `nalgebra` matrix. A condensed matrix is first made
    /// [square](DistanceMatrix::to_square).
    pub fn to_matrix(&self) -> Result<DMatrix<T>> {
        let (rows, columns) = (self.row_range().len(), self.width());
        let by_columns = if self.is_condensed() {
            self.to_square()?.into_vec()
        } else {
            let mut values = memory::allocate(self.values.len())?;
            for (index, &value) in self.values.iter().enumerate() {
                values[index % columns * rows + index / columns] = value;
            }
            values
        };
        Ok(DMatrix::from_vec(rows, columns, by_columns))
    }

    /// A matrix of this form with the same cells right of the diagonal, and zeros elsewhere.
    fn right_of_diagonal(&self, form: Form) -> Result<DistanceMatrix<'static, T>> {
        require!(
            self.extent.form != Form::Rectangle,
            "the distances between two sets have no condensed or square form"
        );
        let extent = Extent {
            form,
            ..self.extent.clone()
        };
        let mut values = allocate(&extent)?;
        for i in self.row_range() {
            let count = self.width() - i - 1;
            let right =
                |extent: &Extent| extent.row(i).map_or(0..0, |row| row.end - count..row.end);
            values[right(&extent)].copy_from_slice(&self.values[right(&self.extent)]);
        }
        Ok(DistanceMatrix::new(extent, values))
    }
}

impl<T: Float> fmt::Debug for DistanceMatrix<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        describe("DistanceMatrix", &self.extent, formatter)
    }
}

/// Distances that stay where they were computed, from
/// [`Distances::run_resident`](crate::Distances::run_resident).
pub struct ResidentDistances<T: Float> {
    pub(super) extent: Extent,
    pub(super) values: Values<T>,
}

pub(super) enum Values<T> {
    Host(Vec<T>),
    Gpu(Buffer),
}

impl<T: Float> ResidentDistances<T> {
    /// As [`DistanceMatrix::row_range`].
    pub fn row_range(&self) -> Range<usize> {
        self.extent.rows.clone()
    }

    /// As [`DistanceMatrix::width`].
    pub fn width(&self) -> usize {
        self.extent.columns
    }

    /// As [`DistanceMatrix::is_condensed`].
    pub fn is_condensed(&self) -> bool {
        self.extent.form == Form::Condensed
    }

    /// The number of values.
    pub fn value_count(&self) -> u64 {
        self.extent.len()
    }

    /// Whose memory they are in.
    pub fn backend(&self) -> Backend {
        match &self.values {
            Values::Host(_) => Backend::Cpu,
            Values::Gpu(buffer) => buffer.backend(),
        }
    }

    /// The [values](DistanceMatrix::values) as a table, where they are. A condensed matrix makes one column.
    pub fn into_table(self) -> Table<'static, T> {
        let shape = match self.is_condensed() {
            true => (self.value_count() as usize, 1),
            false => (self.row_range().len(), self.width()),
        };
        let strides = Strides::row_major(shape.1);
        match self.values {
            Values::Host(values) => View::owning(values, shape, strides).into_table(),
            Values::Gpu(buffer) => Resident::new(buffer, shape, strides).into_table(),
        }
    }

    /// Fetches one distance, as [`DistanceMatrix::get`] gives it.
    pub fn get(&self, i: usize, j: usize) -> Result<Option<T>> {
        let mut value = [T::zeroed()];
        match (self.extent.find(i, j), &self.values) {
            (None, _) => return Ok(None),
            (Some(Place::Diagonal), _) => {}
            (Some(Place::At(index)), Values::Host(values)) => value[0] = values[index],
            (Some(Place::At(index)), Values::Gpu(buffer)) => buffer.read(index, &mut value)?,
        }
        Ok(Some(value[0]))
    }

    /// Moves them to the host's memory.
    pub fn download(self) -> Result<DistanceMatrix<'static, T>> {
        let values = match self.values {
            Values::Host(values) => values,
            Values::Gpu(buffer) => {
                let mut values = allocate(&self.extent)?;
                buffer.download(&mut values)?;
                values
            }
        };
        Ok(DistanceMatrix::new(self.extent, values))
    }
}

impl<T: Float> fmt::Debug for ResidentDistances<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        describe("ResidentDistances", &self.extent, formatter)
    }
}

fn describe(name: &str, extent: &Extent, formatter: &mut fmt::Formatter) -> fmt::Result {
    let mut fields = formatter.debug_struct(name);
    fields
        .field("form", &extent.form)
        .field("rows", &extent.rows);
    fields
        .field("columns", &extent.columns)
        .finish_non_exhaustive()
}

/// Zeros for a result.
pub(super) fn allocate<T: Float>(extent: &Extent) -> Result<Vec<T>> {
    let length = usize::try_from(extent.len()).unwrap_or(usize::MAX);
    memory::allocate(length).map_err(|error| error.blaming_result(extent.bytes::<T>()))
}
