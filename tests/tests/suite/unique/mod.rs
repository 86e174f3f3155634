//! The `unique` job, on every device.
