//! The kernels of `columns`.

super::modules! {}
