//! The kernels of `product`.

super::modules! {}
