//! The variants of the kernels of `columns` that are assembled.

use tuplewise_gpu::jobs::columns::{Scale, Variant, Wanted};
use tuplewise_gpu::math::element::ElementType;

pub fn variants() -> Vec<super::Variant> {
    let integers = [1, 2, 4, 8].map(|bytes| ElementType::integer(bytes, true));
    let extremes = Wanted::LEAST_AND_ROW.and(Wanted::GREATEST_AND_ROW);
    let mut variants = Vec::new();
    for element in integers
        .into_iter()
        .chain([ElementType::F32, ElementType::F64])
    {
        let new = |wanted| Variant::new(element, wanted, 1 << 40);
        let every = new(Wanted::SUM.and(Wanted::SPREAD).and(extremes));
        variants.extend([new(Wanted::SUM), every, every.skipping(true, true)]);
        if element == ElementType::F64 {
            variants.push(every.skipping(true, false).rescaled(Scale::Down));
        }
    }
    let in_both_modules = |variant: Variant| {
        ["columns", "grouped"].map(|module| super::Variant::of(module, variant.constants()))
    };
    variants.into_iter().flat_map(in_both_modules).collect()
}
