//! The variants of the kernels of `product` that are assembled.

use tuplewise::internal::LoadOptions;

use crate::ptx::path_of;

/// There is only one, as a product's shape is all in the arguments.
pub fn variants() -> Vec<(String, LoadOptions)> {
    vec![(path_of("product"), LoadOptions::default())]
}
