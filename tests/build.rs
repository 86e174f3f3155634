//! Decides whether the GPU tests run: where there is a GPU, and anywhere with the `cuda` feature.

use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(gpu_tests)");
    if cfg!(feature = "cuda") || has_gpu() {
        println!("cargo::rustc-cfg=gpu_tests");
    }
}

fn has_gpu() -> bool {
    Command::new("nvidia-smi")
        .arg("--list-gpus")
        .output()
        .is_ok_and(|listed| listed.status.success() && listed.stdout.starts_with(b"GPU"))
}
