//! The `columns` workloads.

fn main() {}
