//! How a group is dealt into runs.
