mod chosen;
mod index;
mod large;
mod lazy;
mod reference;
mod refusals;
mod shapes;
mod streaming;

#[test]
fn the_kernels_are_intact() {
    let barriers = ["fill_1", "fill_2", "fill_4", "fill_8"].map(|kernel| (kernel, 1));
    crate::ptx::assert_intact(include_str!("../../../../host/ptx/product.ptx"), &barriers);
}
