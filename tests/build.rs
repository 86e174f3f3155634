//! Tells the tests whether this is a CUDA machine, so that plain `cargo test` can test its GPU.

use std::process::Command;

fn main() {
    println!("cargo::rustc-check-cfg=cfg(cuda_machine)");
    println!("cargo::rerun-if-env-changed=CUDA_LIBRARY_PATH");
    println!("cargo::rerun-if-env-changed=CUDA_PATH");
    let has_gpu = Command::new("nvidia-smi")
        .arg("--list-gpus")
        .output()
        .is_ok_and(|listed| listed.status.success() && listed.stdout.starts_with(b"GPU"));
    if has_gpu && !find_cuda_helper::find_cuda_lib_dirs().is_empty() {
        println!("cargo::rustc-cfg=cuda_machine");
    }
}
