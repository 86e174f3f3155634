//! What a user is told when their crate cannot become kernels.

use std::fs;

use tuplewise_build::{Error, PtxBuilder};

#[test]
#[ignore = "needs rust-src"]
fn a_crate_that_gives_no_kernels_is_told_why() {
    let folder = tempfile::tempdir().unwrap();
    let manifest =
        "[package]\nname = 'terms'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n[workspace]\n";
    fs::write(folder.path().join("Cargo.toml"), manifest).unwrap();
    let error_of = |source: &str| {
        fs::write(folder.path().join("lib.rs"), source).unwrap();
        PtxBuilder::new(folder.path()).build().unwrap_err()
    };
    let valid =
        "#![no_std]\n#[panic_handler]\nfn panic(_: &core::panic::PanicInfo) -> ! { loop {} }\n";

    for source in [
        "pub fn needs_std() {}",
        &format!("{valid}const MISTAKE: u8 = 0.5;"),
    ] {
        let error = error_of(source);
        assert!(matches!(error, Error::Compile { .. }), "{error}");
        assert!(error.to_string().contains("no_std"));
    }
    assert!(error_of(valid).to_string().contains("pair_kernels!"));
}
