//! The variants of the kernels of `columns` that are assembled.

use tuplewise::internal::LoadOptions;
use tuplewise_gpu::columns::{Variant, Wanted};
use tuplewise_gpu::element::ElementType;

use crate::ptx::path_of;

pub fn variants() -> Vec<(String, LoadOptions)> {
    let integers = [1, 2, 4, 8].map(|bytes| ElementType::integer(bytes, true));
    let extremes = Wanted::LEAST_AND_ROW.and(Wanted::GREATEST_AND_ROW);
    let mut variants = Vec::new();
    for element in integers
        .into_iter()
        .chain([ElementType::F32, ElementType::F64])
    {
        for wanted in [Wanted::SUM, Wanted::SUM.and(Wanted::SPREAD).and(extremes)] {
            let options = LoadOptions {
                constants: Variant::new(element, wanted, 1 << 40).constants().into(),
                ..LoadOptions::default()
            };
            variants
                .extend(["columns", "grouped"].map(|module| (path_of(module), options.clone())));
        }
    }
    variants
}
