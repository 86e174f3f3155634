fn main() -> Result<(), tuplewise_build::Error> {
    tuplewise_build::PtxBuilder::new("kernel").build().map(drop)
}
