//! The kernels of `unique`.

super::modules! {}
