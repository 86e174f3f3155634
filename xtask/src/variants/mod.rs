//! The ways of loading the modules that `check-ptx` tries.

mod columns;
mod distances;
mod filter;
mod formula;
mod histogram;
mod metrics;
mod operator;
mod pairs;
mod systems;
mod traversal;

use anyhow::{Result, ensure};
use tuplewise::internal::{LoadOptions, Module};
use tuplewise_gpu::arch::constant::Setting;
use tuplewise_gpu::manifest::MODULES;

use crate::ptx::path_of;

/// The H100's, for which the kernels are tuned.
pub const TUNED: (u32, u32) = (9, 0);
/// The oldest that CUDA 13's assembler knows, and a recent desktop card's.
const OTHERS: [(u32, u32); 2] = [(7, 5), (12, 0)];

/// A PTX file, as a card would load it.
#[derive(Clone, Debug)]
pub struct Variant {
    pub path: String,
    pub options: LoadOptions,
    pub capability: (u32, u32),
}

impl Variant {
    fn of(module: &str, constants: impl IntoIterator<Item = Setting>) -> Self {
        Self {
            path: path_of(module),
            options: LoadOptions::of(constants),
            capability: TUNED,
        }
    }

    /// As the library loads it.
    pub fn loaded((module, options): (Module, LoadOptions)) -> Self {
        let module = module.declaration().expect("it is built in");
        Self {
            options,
            ..Self::of(module.name, [])
        }
    }
}

/// Fails if a module has constants, and no variant that sets them.
pub fn all() -> Result<Vec<Variant>> {
    let jobs = [
        pairs::variants,
        distances::variants,
        columns::variants,
        filter::variants,
        formula::variants,
        traversal::variants,
        histogram::variants,
        metrics::variants,
        systems::variants,
        operator::variants,
    ];
    let mut variants: Vec<_> = jobs.into_iter().flat_map(|variants| variants()).collect();
    for module in MODULES.iter().filter(|module| !module.entries.is_empty()) {
        // Constants that are not set stay 1.
        let plain = Variant::of(module.name, []);
        if module.constants().next().is_none() {
            variants.push(plain.clone());
        }
        ensure!(
            variants.iter().any(|variant| variant.path == plain.path),
            "{} has no variant in xtask/src/variants",
            module.name
        );
        let others = OTHERS.into_iter().filter(|&other| other >= module.target);
        variants.extend(others.map(|capability| Variant {
            capability,
            ..plain.clone()
        }));
    }
    Ok(variants)
}

fn loaded(kernel: tuplewise::Result<(Module, LoadOptions)>) -> Variant {
    Variant::loaded(kernel.expect("the variant is valid"))
}
