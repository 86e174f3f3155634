//! `--set`.

use tuplewise::internal::Parameters;

use crate::failure::{Failure, Result};

pub fn parse_setting(text: &str) -> std::result::Result<(String, f64), &'static str> {
    let setting = text
        .split_once('=')
        .and_then(|(name, value)| Some((name.trim().to_owned(), value.trim().parse().ok()?)));
    setting.ok_or("expected a name and a number, such as sigma=0.5")
}

pub fn parameters(settings: &[(String, f64)]) -> Result<Parameters<'_>> {
    for (index, (name, _)) in settings.iter().enumerate() {
        if settings[..index].iter().any(|(earlier, _)| earlier == name) {
            return Err(Failure::Usage(format!("--set gives {name:?} twice")));
        }
    }
    Ok(Parameters::new(settings))
}
