fn main() -> Result<(), tuplewise_build::Error> {
    // The CPU needs no kernels, and so no kernel compiler.
    if cfg!(feature = "cuda") {
        tuplewise_build::PtxBuilder::new("functions").build()?;
    }
    Ok(())
}
