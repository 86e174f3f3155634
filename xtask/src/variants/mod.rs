//! The ways of loading each job's modules that `check-ptx` tries.

mod columns;
mod distances;
mod pairs;
mod product;
mod unique;

use tuplewise::internal::LoadOptions;

/// Each is a PTX file, and its options.
pub fn all() -> impl Iterator<Item = (String, LoadOptions)> {
    let jobs = [
        pairs::variants,
        distances::variants,
        product::variants,
        unique::variants,
        columns::variants,
    ];
    jobs.into_iter().flat_map(|variants| variants())
}
