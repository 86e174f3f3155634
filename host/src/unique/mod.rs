//! The `unique` job.
