//! The CPU schedule of `columns`.
