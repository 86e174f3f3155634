//! A job's table as an array that any library can take over.

use std::any::Any;
use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};
use tuplewise::reductions::Answer;
use tuplewise::{Backend, Element, Table};

use crate::dlpack::{self, DataType};
use crate::errors::{Failure, Result};
use crate::running::Call;

/// A complete result, which `from_dlpack` takes without a copy.
#[pyclass(frozen, module = "tuplewise._native")]
pub struct Output(Arc<Array>);

struct Array {
    _owner: Box<dyn Any + Send + Sync>,
    address: usize,
    device: dlpack::Device,
    data_type: DataType,
    dimensions: usize,
    /// Those of its first `dimensions` axes count.
    shape: [i64; 2],
    strides: [i64; 2],
}

#[pymethods]
impl Output {
    /// No stream need wait for it, and it goes only to its own device, so the other options change nothing.
    #[pyo3(signature = (*, max_version = None, **_options))]
    fn __dlpack__<'py>(
        &self,
        python: Python<'py>,
        max_version: Option<(u32, u32)>,
        _options: Option<&Bound<PyDict>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let array = Arc::clone(&self.0);
        let tensor = dlpack::Tensor {
            data: with_exposed_provenance_mut(array.address),
            device: array.device,
            dimensions: array.dimensions as i32,
            data_type: array.data_type,
            shape: array.shape.as_ptr(),
            strides: array.strides.as_ptr(),
            byte_offset: 0,
        };
        let is_versioned = max_version.is_some_and(|(major, _)| major >= 1);
        // SAFETY: the array holds the shape, the strides and the values' owner.
        unsafe { dlpack::capsule(python, tensor, array, is_versioned) }
    }

    fn __dlpack_device__(&self) -> (i32, i32) {
        (self.0.device.kind, self.0.device.index)
    }
}

/// The tables of a reduction of values of the type `T`, whose sums have the type `S`.
pub type Tables<T, S> = Answer<
    Table<'static, u64>,
    Table<'static, S>,
    Table<'static, f64>,
    Table<'static, T>,
    Table<'static, usize>,
>;

/// The reduction of all of a function's values, which have the type `T` and lie at places of the type `P`.
pub type Total<T, P> = Answer<u64, f64, Option<f64>, Option<T>, Option<P>>;

impl Call<'_> {
    /// A table where the caller's arrays are. With one dimension it has one row or one column, and with none, one cell.
    pub fn array<T: Element>(
        &self,
        table: Table<'static, T>,
        data_type: DataType,
        dimensions: usize,
    ) -> Result<Output> {
        let (rows, width) = (table.rows(), table.width());
        let by_columns = rows > 1 && width > 1 && table.strides() == Some((1, rows));
        let (owner, address, device) = if self.is_on_a_gpu {
            self.on_the_gpu(table)?
        } else {
            on_the_host(
                if by_columns {
                    table.transposed()
                } else {
                    table
                }
                .into_vec()?,
            )
        };
        let (rows, width) = (rows as i64, width as i64);
        let (shape, strides) = match dimensions {
            2 if by_columns => ([rows, width], [1, rows]),
            2 => ([rows, width], [width.max(1), 1]),
            _ => ([rows * width, 1], [1, 1]),
        };
        Ok(Output(Arc::new(Array {
            _owner: owner,
            address,
            device,
            data_type,
            dimensions,
            shape,
            strides,
        })))
    }

    /// As [`Call::array`], for a few values that the host has.
    pub fn values<T: Element>(
        &self,
        values: &[T],
        data_type: DataType,
        dimensions: usize,
    ) -> Result<Output> {
        let table = match self.is_on_a_gpu {
            true => self.device.queue_upload(values)?,
            false => tuplewise::Device::cpu().upload(values)?,
        };
        self.array(table, data_type, dimensions)
    }

    /// The values have this `data_type`.
    pub fn reduced<T: Element, S: Element>(
        &self,
        tables: Tables<T, S>,
        data_type: DataType,
        dimensions: usize,
    ) -> Result<Output> {
        match tables {
            Answer::Count(counts) => self.array(counts, DataType::I64, dimensions),
            Answer::Sum(sums) if data_type.is_float() => {
                self.array(sums, DataType::F64, dimensions)
            }
            Answer::Sum(sums) => self.array(sums, DataType::I64, dimensions),
            Answer::Real(reals) => self.array(reals, DataType::F64, dimensions),
            Answer::Value(values) => self.array(values, data_type, dimensions),
            Answer::Place(places) => self.array(places, DataType::I64, dimensions),
        }
    }

    /// Without enough values, a number is NaN.
    pub fn total<T: Element + From<f32>, P>(
        &self,
        total: Total<T, P>,
        of_place: impl FnOnce(Option<P>) -> Result<Output>,
    ) -> Result<Output> {
        match total {
            Answer::Count(count) => self.unsigned(count),
            Answer::Sum(sum) => self.values(&[sum], DataType::F64, 0),
            Answer::Real(real) => self.values(&[real.unwrap_or(f64::NAN)], DataType::F64, 0),
            Answer::Value(value) => {
                let data_type = DataType::of::<T>(DataType::FLOAT);
                self.values(&[value.unwrap_or(f32::NAN.into())], data_type, 0)
            }
            Answer::Place(place) => of_place(place),
        }
    }

    /// As an `int64`, unless it is too large for one.
    pub fn unsigned(&self, number: u64) -> Result<Output> {
        self.values(&[number], type_up_to(number), 0)
    }

    fn on_the_gpu<T: Element>(&self, mut table: Table<'static, T>) -> Result<Placed> {
        if table.backend() == Backend::Cpu {
            table = self.device.upload(table)?;
        }
        let (Backend::Cuda(index), Some(address)) = (table.backend(), table.device_address())
        else {
            return Err(Failure::invalid(
                "a result has missing cells, which an array cannot hold",
            ));
        };
        let bytes = table.rows() * table.width() * size_of::<T>();
        let device = dlpack::Device {
            kind: dlpack::Device::CUDA,
            index: index as i32,
        };
        let owner = self.card.lend(Box::new(table), bytes);
        Ok((Box::new(owner), address as usize, device))
    }
}

/// The type for numbers of rows up to this one.
pub fn type_up_to(largest: u64) -> DataType {
    match i64::try_from(largest) {
        Ok(_) => DataType::I64,
        Err(_) => DataType::of::<u64>(DataType::UINT),
    }
}

/// What keeps some values, their address, and where that is.
type Placed = (Box<dyn Any + Send + Sync>, usize, dlpack::Device);

fn on_the_host<T: Element>(mut values: Vec<T>) -> Placed {
    let address = values.as_mut_ptr().expose_provenance();
    let device = dlpack::Device {
        kind: dlpack::Device::CPU,
        index: 0,
    };
    (Box::new(values), address, device)
}
