//! The GPU schedule of `columns`.
