//! The numbers that a user gives by name, to a term, a metric or a formula.

use crate::formula::is_of_a_pair;
use crate::{Error, Formula, Result};

/// The values, and the names that a term, metric or formula has asked for.
pub struct Parameters<'a> {
    settings: &'a [(String, f64)],
    taken: Vec<&'a str>,
}

impl<'a> Parameters<'a> {
    /// Their names differ.
    pub fn new(settings: &'a [(String, f64)]) -> Self {
        Self {
            settings,
            taken: Vec::new(),
        }
    }

    pub(super) fn take(&mut self, name: &'static str, default: f64) -> f64 {
        self.taken.push(name);
        self.settings
            .iter()
            .find(|(given, _)| given == name)
            .map_or(default, |&(_, value)| value)
    }

    /// Gives the formula every parameter, so that it can suggest one for a mistyped name.
    pub fn formula(&mut self, text: &str) -> Result<Formula> {
        let formula = Formula::new(text)?;
        for name in formula.names() {
            let given = self.settings.iter().find(|(given, _)| given == name);
            let given = given.map(|(name, _)| name.as_str());
            self.taken
                .extend(given.filter(|name| !self.taken.contains(name)));
        }
        let settings = self.settings.iter();
        Ok(settings.fold(formula, |formula, (name, value)| formula.set(name, *value)))
    }

    /// Whether the text is meant as a name, perhaps mistyped: words, none of which a pair formula would know.
    pub fn is_meant_as_a_name(&self, text: &str) -> bool {
        let is_known = |word: &str| is_of_a_pair(word) || (self.has(word) && word != text);
        let mut words = text.split(['-', ' ']);
        text.trim_start().starts_with(char::is_alphabetic)
            && text
                .chars()
                .all(|sign| sign.is_alphanumeric() || "-_ ".contains(sign))
            && words.clone().any(|word| word.len() > 1)
            && !words.any(is_known)
    }

    /// Whether it was given.
    pub fn has(&self, name: &str) -> bool {
        self.settings.iter().any(|(given, _)| given == name)
    }

    /// A name that nothing uses is likely a typo, which would otherwise leave a default in place.
    pub fn check_all_taken(&self, owner: &str) -> Result<()> {
        let Some((name, _)) = self
            .settings
            .iter()
            .find(|(name, _)| !self.taken.contains(&name.as_str()))
        else {
            return Ok(());
        };
        let known = if self.taken.is_empty() {
            "none".into()
        } else {
            self.taken.join(" and ")
        };
        Err(Error::invalid(format!(
            "this {owner} has no parameter {name:?}; it has {known}"
        )))
    }
}
