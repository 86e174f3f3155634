//! Stands in for `find_cuda_helper`, through which `cust` demands a CUDA toolkit and links `libcuda`.
//!
//! Nothing is linked in its place. `tuplewise` defines the driver's functions itself, and forwards
//! them to a driver that it loads at run time.

/// Sets `cfg(tuplewise_loader)` for the crate being built. The build scripts of `cust`, `cust_raw` and
/// `tuplewise` call it, and only `tuplewise` reads the setting.
pub fn include_cuda() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cfg=tuplewise_loader");
}
