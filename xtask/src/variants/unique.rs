//! The variants of the kernels of `unique` that are assembled.

use tuplewise::internal::LoadOptions;

pub fn variants() -> Vec<(String, LoadOptions)> {
    Vec::new()
}
