//! `tuplewise unique`, as a shell runs it.
