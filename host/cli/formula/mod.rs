//! Formulas as they are typed, in place of the name of a term or a metric.

mod columns;
pub mod range;

use tuplewise::Formula;

use crate::failure::Result;
use crate::parameters::Parameters;
pub use columns::{NamedColumn, PairFormula, Sides};

/// The variables that are made from all of a pair's coordinates.
const OF_ALL_COORDINATES: [&str; 3] = ["r", "r2", "dot"];

/// Gives the formula every parameter, so that it can suggest one for a mistyped name.
pub fn parse(text: &str, parameters: &mut Parameters) -> Result<Formula> {
    let formula = Formula::new(text)?;
    for name in formula.names() {
        parameters.take_if_given(name);
    }
    let settings = parameters.settings().iter();
    Ok(settings.fold(formula, |formula, (name, value)| formula.set(name, *value)))
}

/// Whether the text is meant as a name, perhaps mistyped: words, none of which a pair formula would know.
pub fn is_meant_as_a_name(text: &str, parameters: &Parameters) -> bool {
    let is_known = |word: &str| {
        OF_ALL_COORDINATES.contains(&word)
            || ["i", "j", "pi"].contains(&word)
            || columns::split_side(word).is_some()
            || (parameters.has(word) && word != text)
    };
    let mut words = text.split(['-', ' ']);
    text.trim_start().starts_with(char::is_alphabetic)
        && text
            .chars()
            .all(|sign| sign.is_alphanumeric() || "-_ ".contains(sign))
        && words.clone().any(|word| word.len() > 1)
        && !words.any(is_known)
}
