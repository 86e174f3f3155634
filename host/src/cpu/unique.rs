//! The CPU schedule of `unique`.
