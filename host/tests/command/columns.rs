//! `tuplewise columns`, as a shell runs it.
