//! The ways of loading each job's modules that `check-ptx` tries.

mod columns;
mod distances;
mod formula;
mod pairs;
mod points;
mod product;
mod rows;
mod unique;

use tuplewise::internal::{LoadOptions, Module};

use crate::ptx::path_of_module;

/// Each is a PTX file, and its options.
pub fn all() -> impl Iterator<Item = (String, LoadOptions)> {
    let jobs = [
        pairs::variants,
        distances::variants,
        product::variants,
        unique::variants,
        points::variants,
        columns::variants,
        formula::variants,
        rows::variants,
    ];
    jobs.into_iter().flat_map(|variants| variants())
}

fn with_path(kernel: tuplewise::Result<(Module, LoadOptions)>) -> (String, LoadOptions) {
    let (module, options) = kernel.expect("the variant is valid");
    (path_of_module(module), options)
}
