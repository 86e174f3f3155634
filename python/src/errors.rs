//! The exception for each of the library's errors.

use pyo3::PyErr;
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use tuplewise::{Backend, Error};

pyo3::create_exception!(
    tuplewise._native,
    GpuMemoryError,
    PyMemoryError,
    "The GPU refused an allocation."
);

pub type Result<T> = std::result::Result<T, Failure>;

/// An exception that `?` can make of the library's errors too.
pub struct Failure(PyErr);

impl Failure {
    pub fn invalid(message: impl Into<String>) -> Self {
        Self(PyValueError::new_err(message.into()))
    }

    /// For what is no fault of the arguments.
    pub fn runtime(message: impl Into<String>) -> Self {
        Self(PyRuntimeError::new_err(message.into()))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        // The library's remedies name its own calls.
        let message = (error.to_string())
            .replace(
                "stream it in blocks, or ask for less of it",
                "ask for less of it at a time",
            )
            .replace(
                "the i64 of a table; `reduce` gives it as an i128",
                "int64; convert the values to floats",
            );
        let cause = match &error {
            Error::ResultTooLarge { cause, .. } => cause,
            error => error,
        };
        if let Error::OutOfMemory {
            backend: Backend::Cuda(_),
            ..
        } = cause
        {
            return Self(GpuMemoryError::new_err(message));
        }
        match error {
            Error::InvalidInput { .. }
            | Error::InvalidFormula { .. }
            | Error::OutOfRange { .. } => Self::invalid(message),
            Error::MemoryLimit { .. }
            | Error::OutOfMemory { .. }
            | Error::ResultTooLarge { .. } => Self(PyMemoryError::new_err(message)),
            _ => Self::runtime(message),
        }
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}
