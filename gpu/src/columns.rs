//! What both back ends share of the `columns` job.
