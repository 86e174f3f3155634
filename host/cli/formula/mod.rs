//! Formulas as they are typed, in place of the name of a term or a metric.

mod columns;
pub mod range;
pub mod words;

pub use columns::{NamedColumn, PairFormula, Sides};
