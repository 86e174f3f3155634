//! The kernels of `unique` have no variants.

use tuplewise::internal::LoadOptions;

use crate::ptx::path_of;

pub fn variants() -> Vec<(String, LoadOptions)> {
    Vec::from(["unique", "sort"].map(|module| (path_of(module), LoadOptions::default())))
}
