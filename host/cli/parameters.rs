//! `--set`.

use crate::failure::{Failure, Result};

pub fn parse_setting(text: &str) -> std::result::Result<(String, f64), &'static str> {
    let setting = text
        .split_once('=')
        .and_then(|(name, value)| Some((name.trim().to_owned(), value.trim().parse().ok()?)));
    setting.ok_or("expected a name and a number, such as sigma=0.5")
}

/// The values of `--set`, and the names that a term, metric or formula has asked for.
pub struct Parameters<'a> {
    settings: &'a [(String, f64)],
    taken: Vec<&'a str>,
}

impl<'a> Parameters<'a> {
    pub fn new(settings: &'a [(String, f64)]) -> Result<Self> {
        for (index, (name, _)) in settings.iter().enumerate() {
            if settings[..index].iter().any(|(earlier, _)| earlier == name) {
                return Err(Failure::Usage(format!("--set gives {name:?} twice")));
            }
        }
        Ok(Self {
            settings,
            taken: Vec::new(),
        })
    }

    pub fn take(&mut self, name: &'static str, default: f64) -> f64 {
        self.taken.push(name);
        self.settings
            .iter()
            .find(|(given, _)| given == name)
            .map_or(default, |&(_, value)| value)
    }

    /// For a name in a formula, which is a parameter only if it is given.
    pub fn take_if_given(&mut self, name: &str) {
        let given = self.settings.iter().find(|(given, _)| given == name);
        let given = given.map(|(name, _)| name.as_str());
        self.taken
            .extend(given.filter(|name| !self.taken.contains(name)));
    }

    pub fn has(&self, name: &str) -> bool {
        self.settings.iter().any(|(given, _)| given == name)
    }

    pub fn settings(&self) -> &'a [(String, f64)] {
        self.settings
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
        Err(Failure::Usage(format!(
            "this {owner} has no parameter {name:?}; it has {known}"
        )))
    }
}
