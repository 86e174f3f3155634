//! The variants of the kernels of `columns` that are assembled.

use tuplewise::internal::LoadOptions;

pub fn variants() -> Vec<(String, LoadOptions)> {
    Vec::new()
}
