//! The GPU schedule of `product`.
