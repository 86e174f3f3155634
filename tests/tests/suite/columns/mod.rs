//! The `columns` job, on every device.
