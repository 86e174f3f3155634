//! The GPU schedule of `unique`.
