//! The `product` job, on every device.
