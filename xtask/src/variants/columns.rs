//! The variants of the kernels of `columns` that are assembled.

use tuplewise_gpu::jobs::columns::{Scale, Variant};
use tuplewise_gpu::math::element::ElementType;
use tuplewise_gpu::ops::reduce::{Output, Statistics};

pub fn variants() -> Vec<super::Variant> {
    let integers = [1, 2, 4, 8].map(|bytes| ElementType::integer(bytes, true));
    let mut variants = Vec::new();
    for element in integers
        .into_iter()
        .chain([ElementType::F32, ElementType::F64])
    {
        let new = |outputs: &[Output]| Variant::new(element, outputs.iter().copied(), 1 << 40);
        let (every, _) = new(Output::ALL).passes();
        variants.extend([new(&[Output::Sum]), every, every.skipping(true, true)]);
        variants.push(new(&[Output::LogSumExp]).skipping(true, true));
        variants.extend(every.skipping(true, false).rescaled(Scale::Down));
    }
    let in_its_modules = |variant: Variant| {
        let modules = match variant.of.has(Statistics::LOG_SUM_EXP) {
            true => [
                "columns_exponentials",
                "grouped_exponentials",
                "finish_columns",
            ],
            false => ["columns", "grouped", "finish_columns"],
        };
        modules.map(|module| super::Variant::of(module, variant.constants()))
    };
    variants.into_iter().flat_map(in_its_modules).collect()
}
