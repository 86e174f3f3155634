//! Finds out whether the NVIDIA driver is linked, or loaded at run time.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(tuplewise_loader)");
    // The published crate links the driver, as it already does for `cust`. The workspace's `loader`
    // crate, where it is patched in, sets `tuplewise_loader` instead.
    #[cfg(feature = "cuda")]
    find_cuda_helper::include_cuda();
}
