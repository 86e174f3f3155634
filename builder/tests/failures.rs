//! What a user is told when their crate cannot become kernels.

use std::fs;

use tuplewise_build::{Error, PtxBuilder};

/// With jump threading on, Rust 1.95 copies this barrier into both arms of the first branch.
const THREADABLE: &str = r#"
unsafe extern "C" {
    #[link_name = "llvm.nvvm.barrier.cta.sync.aligned.all"]
    fn barrier(number: u32);
    #[link_name = "llvm.nvvm.read.ptx.sreg.tid.x"]
    fn thread() -> u32;
}

#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn twice(out: *mut u32) {
    unsafe {
        let first = if thread() % 32 == 0 {
            out.write_volatile(1);
            Some(out.add(3).read_volatile())
        } else {
            None
        };
        barrier(0);
        if let Some(value) = first {
            out.add(1).write_volatile(value);
        }
    }
}
"#;

#[test]
#[ignore = "needs rust-src"]
fn a_crate_that_gives_no_usable_kernels_is_told_why() {
    let folder = tempfile::tempdir().unwrap();
    let manifest =
        "[package]\nname = 'terms'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n[workspace]\n";
    fs::write(folder.path().join("Cargo.toml"), manifest).unwrap();
    let build = |source: &str| {
        fs::write(folder.path().join("lib.rs"), source).unwrap();
        PtxBuilder::new(folder.path()).build()
    };
    let error_of = |source: &str| build(source).unwrap_err();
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

    let kernel = format!(
        "#![feature(link_llvm_intrinsics)]\n#![allow(internal_features)]\n{valid}{THREADABLE}"
    );
    build(&kernel).unwrap();
    let copied = kernel.replace("write_volatile(1);", "write_volatile(1); barrier(0);");
    assert!(
        error_of(&copied)
            .to_string()
            .starts_with("`twice` could hang")
    );
    let renamed = error_of(&kernel.replace("aligned.all", "gone")).to_string();
    assert!(renamed.contains("lacks an intrinsic"), "{renamed}");
}
