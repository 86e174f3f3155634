//! What both back ends share of the `unique` job.
