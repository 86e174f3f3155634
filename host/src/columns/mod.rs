//! The `columns` job.
