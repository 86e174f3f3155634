//! The committed PTX files, and how each is built.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Result, ensure};
use tuplewise_build::PtxBuilder;
use tuplewise_gpu::manifest::{MODULES, Module};

use crate::split::Compiled;

/// For the library's own modules. Larger ones take the driver too long to load.
const MOST_BYTES_IN_A_MODULE: usize = 400_000;

/// Committed so that the tests can run a term from outside the library without a kernel compiler.
pub const OWN_TERM: &str = "tests/probe/probe.ptx";

pub fn path_of(module: &str) -> String {
    format!("host/ptx/{module}.ptx")
}

pub fn build(check: bool, only: &str) -> Result<()> {
    let is_wanted = |module: &&Module| path_of(module.name).contains(only);
    let modules = Vec::from_iter(MODULES.iter().filter(is_wanted));
    let mut files = Vec::new();
    for target in BTreeSet::from_iter(modules.iter().map(|module| module.target)) {
        let together = modules.iter().filter(|module| module.target == target);
        files.extend(build_together(target, &Vec::from_iter(together.copied()))?);
    }
    if OWN_TERM.contains(only) {
        let built = PtxBuilder::new("tests/probe").build()?;
        files.push((OWN_TERM.to_owned(), fs::read_to_string(built)?));
    }

    let mut stale = Vec::new();
    for (path, fresh) in files {
        let state = if fs::read_to_string(&path).is_ok_and(|committed| committed == fresh) {
            "up to date"
        } else if check {
            stale.push(path.clone());
            "stale"
        } else {
            fs::write(&path, &fresh)?;
            "written"
        };
        println!("{path}: {state}, {} KB", fresh.len() / 1000);
    }
    ensure!(
        stale.is_empty(),
        "run `cargo xtask build-ptx` and commit {}",
        stale.join(", ")
    );
    Ok(())
}

/// Each module's path and text. They share one run of the compiler, as checking the crate takes longer than
/// compiling most modules does.
fn build_together(
    (major, minor): (u32, u32),
    modules: &[&Module],
) -> Result<Vec<(String, String)>> {
    let builder = PtxBuilder::new("gpu").arch(&format!("sm_{major}{minor}"));
    let builder = (modules.iter()).fold(builder, |builder, module| {
        builder.cfg("tuplewise_module", module.name)
    });
    let text = fs::read_to_string(builder.build()?)?;
    let compiled = Compiled::parse(&text)?;
    let has = |module: &Module, entry: &str| module.entries.iter().any(|&(name, _)| name == entry);
    let file = |module: &&Module| {
        // The operations of formulas are no kernels, so the manifest does not list them.
        let text = match module.entries {
            [] => compiled.part(|entry| !MODULES.iter().any(|module| has(module, entry))),
            _ => compiled.part(|entry| has(module, entry)),
        };
        let (path, bytes) = (path_of(module.name), text.len());
        ensure!(
            bytes <= MOST_BYTES_IN_A_MODULE,
            "{path} would have {bytes} bytes: split it"
        );
        Ok((path, text))
    };
    modules.iter().map(file).collect()
}
