//! The committed PTX files, and how each is built.

use std::fs;

use anyhow::{Result, ensure};
use tuplewise_build::PtxBuilder;

/// For the library's own modules. Larger ones take the driver too long to load.
const MOST_BYTES_IN_A_MODULE: usize = 400_000;

pub const SUPPORT: &str = "host/ptx/support.ptx";
pub const PAIRS_F32: &str = "host/ptx/pairs_f32.ptx";
pub const PAIRS_F64: &str = "host/ptx/pairs_f64.ptx";
/// Committed so that the tests can run a term from outside the library without a kernel compiler.
pub const OWN_TERM: &str = "tests/probe/probe.ptx";

pub fn build(check: bool) -> Result<()> {
    let built_in = |module| PtxBuilder::new("gpu").cfg("tuplewise_module", module);
    let modules = [
        (SUPPORT, built_in("support")),
        (PAIRS_F32, built_in("pairs_f32")),
        (PAIRS_F64, built_in("pairs_f64")),
        (OWN_TERM, PtxBuilder::new("tests/probe")),
    ];
    let mut stale = Vec::new();
    for (path, builder) in modules {
        let fresh = fs::read_to_string(builder.build()?)?;
        ensure!(
            fresh.len() <= MOST_BYTES_IN_A_MODULE || path == OWN_TERM,
            "{path} would have {} bytes: split it",
            fresh.len()
        );
        let state = if fs::read_to_string(path).is_ok_and(|committed| committed == fresh) {
            "up to date"
        } else if check {
            stale.push(path);
            "stale"
        } else {
            fs::write(path, &fresh)?;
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
