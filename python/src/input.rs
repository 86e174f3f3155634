//! A caller's array as a table, where it lies.

use std::ptr::{NonNull, with_exposed_provenance};

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use tuplewise::{Device, Element, Result, Table};

use crate::dlpack::{self, DataType};

/// An array of one or two dimensions. One dimension makes one column.
pub struct Input {
    _capsule: Py<PyCapsule>,
    address: usize,
    is_on_a_gpu: bool,
    pub data_type: DataType,
    pub dimensions: usize,
    pub shape: (usize, usize),
    strides: (usize, usize),
}

impl<'py> FromPyObject<'_, 'py> for Input {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let capsule = object.cast::<PyCapsule>()?.to_owned();
        let tensor = dlpack::look_into(&capsule)?;
        let refuse = |why: &str| PyValueError::new_err(format!("the array {why}"));
        let is_on_a_gpu = match tensor.device.kind {
            dlpack::Device::CPU | dlpack::Device::PINNED => false,
            dlpack::Device::CUDA | dlpack::Device::MANAGED => true,
            _ => return Err(refuse("is neither on the host nor on an NVIDIA GPU")),
        };
        let (dimensions @ (1 | 2), data_type) = (tensor.dimensions as usize, tensor.data_type)
        else {
            return Err(refuse("must have one or two dimensions"));
        };
        if data_type.lanes != 1 || !matches!(data_type.bits, 8 | 16 | 32 | 64) {
            return Err(unsupported());
        }
        // SAFETY: a tensor has a length for each dimension, and a stride too unless it has none.
        let both = |values: *const i64| unsafe {
            [
                values.read(),
                if dimensions == 2 {
                    values.add(1).read()
                } else {
                    1
                },
            ]
        };
        let [rows, width] = both(tensor.shape);
        let mut strides = [width, 1];
        if !tensor.strides.is_null() && rows > 0 && width > 0 {
            // A stride that is never taken can be anything.
            let [row, column] = both(tensor.strides);
            strides = [
                if rows > 1 { row } else { width },
                if width > 1 { column } else { 1 },
            ];
        }
        let address = tensor.data.expose_provenance() + tensor.byte_offset as usize;
        let is_dense = strides == [width, 1] || strides == [1, rows];
        let is_readable = rows == 0
            || width == 0
            || address != 0 && address.is_multiple_of(usize::from(data_type.bits / 8));
        if strides.iter().any(|&stride| stride < 0) || !is_readable || is_on_a_gpu && !is_dense {
            return Err(refuse("cannot be read as it lies; give a copy of it"));
        }
        Ok(Self {
            _capsule: capsule.unbind(),
            address,
            is_on_a_gpu,
            data_type,
            dimensions,
            shape: (rows as usize, width as usize),
            strides: (strides[0] as usize, strides[1] as usize),
        })
    }
}

impl Input {
    pub fn cells(&self) -> f64 {
        self.shape.0 as f64 * self.shape.1 as f64
    }

    /// Its cells as any number of their size. Each call gives a table that remembers nothing of the values.
    pub fn table<T: Element + tuplewise::bytemuck::Pod>(
        &self,
        device: &Device,
    ) -> Result<Table<'_, T>> {
        assert_eq!(usize::from(self.data_type.bits), 8 * size_of::<T>());
        let ((rows, width), address) = (self.shape, self.address);
        // SAFETY: the capsule keeps the cells, whose strides and alignment were checked, and any bits make a `T`. The
        // Python half has waited for the work that writes them.
        unsafe {
            if rows == 0 || width == 0 {
                Ok(Table::from_raw_parts(
                    NonNull::dangling().as_ptr(),
                    self.shape,
                    self.strides,
                ))
            } else if !self.is_on_a_gpu {
                Ok(Table::from_raw_parts(
                    with_exposed_provenance(address),
                    self.shape,
                    self.strides,
                ))
            } else if self.strides == (width, 1) {
                device.borrow_raw(address as u64, rows * width, width)
            } else {
                Ok(device
                    .borrow_raw(address as u64, rows * width, rows)?
                    .transposed())
            }
        }
    }
}

pub fn unsupported() -> PyErr {
    PyTypeError::new_err("the job does not take arrays of this type")
}

/// Evaluates `$body` with `$T` as the first type that the data type matches.
macro_rules! with_type {
    ($data_type:expr, |$T:ident| $body:expr, $($code:pat, $bits:literal => $type:ty;)*) => {
        match ($data_type.code, $data_type.bits) {
            $(($code, $bits) => {
                type $T = $type;
                $body
            })*
            _ => return Err($crate::input::unsupported().into()),
        }
    };
}

macro_rules! with_float {
    ($data_type:expr, |$T:ident| $body:expr) => {{
        use $crate::dlpack::DataType as D;
        $crate::input::with_type!($data_type, |$T| $body, D::FLOAT, 32 => f32; D::FLOAT, 64 => f64;)
    }};
}

/// A boolean is a `u8`, as nothing holds its byte to 0 or 1.
macro_rules! with_element {
    ($data_type:expr, |$T:ident| $body:expr) => {{
        use $crate::dlpack::DataType as D;
        $crate::input::with_type!($data_type, |$T| $body,
            D::FLOAT, 32 => f32; D::FLOAT, 64 => f64;
            D::INT, 8 => i8; D::INT, 16 => i16; D::INT, 32 => i32; D::INT, 64 => i64;
            D::UINT | D::BOOL, 8 => u8; D::UINT, 16 => u16; D::UINT, 32 => u32; D::UINT, 64 => u64;
        )
    }};
}

/// For a job that only copies its cells.
macro_rules! with_bits {
    ($data_type:expr, |$T:ident| $body:expr) => {
        $crate::input::with_type!($data_type, |$T| $body, _, 8 => u8; _, 16 => u16; _, 32 => u32; _, 64 => u64;)
    };
}

pub(crate) use {with_bits, with_element, with_float, with_type};
