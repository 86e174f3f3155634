//! The committed PTX files, and how each is built.

use std::fs;

use anyhow::{Result, ensure};
use tuplewise_build::PtxBuilder;
use tuplewise_gpu::manifest::{MODULES, Module};

/// For the library's own modules. Larger ones take the driver too long to load.
const MOST_BYTES_IN_A_MODULE: usize = 400_000;

/// Committed so that the tests can run a term from outside the library without a kernel compiler.
pub const OWN_TERM: &str = "tests/probe/probe.ptx";

pub fn path_of(module: &str) -> String {
    format!("host/ptx/{module}.ptx")
}

pub fn build(check: bool, only: &str) -> Result<()> {
    let built_in = |module: &Module| {
        let (major, minor) = module.target;
        let builder = PtxBuilder::new("gpu").arch(&format!("sm_{major}{minor}"));
        (
            path_of(module.name),
            builder.cfg("tuplewise_module", module.name),
        )
    };
    let own_term = (OWN_TERM.to_owned(), PtxBuilder::new("tests/probe"));
    let modules = MODULES.iter().map(built_in).chain([own_term]);
    let mut stale = Vec::new();
    for (path, builder) in modules.filter(|(path, _)| path.contains(only)) {
        let fresh = fs::read_to_string(builder.build()?)?;
        ensure!(
            fresh.len() <= MOST_BYTES_IN_A_MODULE || path == OWN_TERM,
            "{path} would have {} bytes: split it",
            fresh.len()
        );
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
