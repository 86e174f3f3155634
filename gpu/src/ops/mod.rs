//! What is computed from a pair or a row, and how values combine: terms, metrics, formulas and reductions.

pub mod formula;
pub mod function;
pub mod metric;
pub mod own_reduction;
pub mod plain;
pub mod real;
pub mod reduce;
pub mod row_function;
pub mod term;
pub mod terms;
