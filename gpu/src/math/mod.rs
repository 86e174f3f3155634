//! Vectors, functions of them, index maps and geometry.

pub mod curve;
pub mod element;
pub mod index;
pub mod lattice;
pub mod periodic;
pub mod triple;
pub mod vector;
