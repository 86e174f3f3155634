//! The `unique` workloads.

fn main() {}
