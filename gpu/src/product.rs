//! What both back ends share of the `product` job.
