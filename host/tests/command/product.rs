//! `tuplewise product`, as a shell runs it.
