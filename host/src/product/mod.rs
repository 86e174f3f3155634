//! The `product` job.
