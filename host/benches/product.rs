//! The `product` workloads.

fn main() {}
