//! The CPU schedule of `product`.
