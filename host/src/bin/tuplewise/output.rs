//! The options that say where results go, and the forms that numbers take there.

use std::fs;
use std::io::{self, Write};
use std::path::{self, Path};

use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};
use tuplewise::io::{Destination, Shape, TableWriter, Value, Words};

use crate::failure::{Failure, Result};
use crate::ranks;

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// Write the results to a .npy, .csv or .tsv file instead of printing them
    #[arg(id = "output", short, long, value_name = "FILE")]
    #[arg(value_parser = PathBufValueParser::new().try_map(Destination::new))]
    pub file: Option<Destination>,

    /// Print one JSON object, with the device and the seconds that the computation took
    #[arg(long)]
    pub json: bool,
}

/// For the jobs whose results have the user's words.
#[derive(Args, Clone, Copy, Default)]
#[group(skip)]
pub struct Wording {
    /// Put no ' before a word that a spreadsheet would take for a formula, such as =A1, -O2 or @bob
    #[arg(long, help_heading = "Output")]
    pub verbatim: bool,
}

impl Output {
    /// For a further result, which has a file of its own.
    pub fn to(file: &Destination) -> Self {
        Self {
            file: Some(file.clone()),
            json: false,
        }
    }

    /// Fails before any work if the file could not be written, or would replace an input.
    pub fn check(&self, inputs: &[&Path]) -> Result<()> {
        let Some(file) = self.file.as_ref().filter(|_| ranks::is_first()) else {
            return Ok(());
        };
        if let Ok(target) = fs::canonicalize(file.path())
            && inputs
                .iter()
                .any(|input| fs::canonicalize(input).is_ok_and(|input| input == target))
        {
            return Err(Failure::Usage(format!(
                "the output would replace the input {}",
                file.path().display()
            )));
        }
        file.check().map_err(|error| self.failure(&error))
    }

    /// Starts the table where it is to go, which is nowhere with `--json` and no file, or on a later rank.
    pub fn table<T: Value>(
        &self,
        shape: Shape,
        header: Option<&Words>,
    ) -> Result<Option<TableWriter<T>>> {
        let writer = match &self.file {
            _ if !ranks::is_first() => return Ok(None),
            Some(file) => TableWriter::create(file, shape, header),
            None if self.is_discarded() => return Ok(None),
            None => TableWriter::print(shape, header),
        };
        writer.map(Some).map_err(|error| self.failure(&error))
    }

    /// Whether the table goes nowhere.
    pub fn is_discarded(&self) -> bool {
        self.json && self.file.is_none()
    }

    /// Whether the table goes where it can have labels.
    pub fn is_text(&self) -> bool {
        self.file.as_ref().is_none_or(Destination::is_text)
    }

    /// What an error in writing the table means.
    pub fn failure(&self, error: &io::Error) -> Failure {
        match &self.file {
            Some(file) => cannot_write(file, error),
            None => cannot_print(error),
        }
    }
}

/// Applies `check` to each file of a job that writes several, and refuses two names for one file.
pub fn check_each<'a>(
    files: impl IntoIterator<Item = &'a Destination>,
    check: impl Fn(&Output) -> Result<()>,
) -> Result<()> {
    let mut paths = Vec::new();
    for file in files {
        check(&Output::to(file))?;
        let absolute = path::absolute(file.path()).unwrap_or_default();
        let in_folder = || {
            let folder = absolute.parent()?.canonicalize().ok()?;
            Some(folder.join(absolute.file_name()?))
        };
        let path = absolute.canonicalize().ok().or_else(in_folder);
        if paths.contains(&path) {
            return Err(Failure::usage(format_args!(
                "two results would go to {}",
                file.path().display()
            )));
        }
        paths.push(path);
    }
    Ok(())
}

pub fn cannot_write(file: &Destination, error: &io::Error) -> Failure {
    Failure::Job(format!("cannot write {}: {error}", file.path().display()))
}

fn cannot_print(error: &io::Error) -> Failure {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Failure::ClosedPipe,
        _ => Failure::Job(format!("cannot write to standard output: {error}")),
    }
}

pub fn print_lines(lines: impl IntoIterator<Item = String>) -> Result<()> {
    let mut out = io::stdout().lock();
    let written = lines
        .into_iter()
        .filter(|_| ranks::is_first())
        .try_for_each(|line| writeln!(out, "{line}"));
    written.map_err(|error| cannot_print(&error))
}

/// JSON has no numbers that are not finite, so those become strings.
pub fn json_number(value: impl Value) -> serde_json::Value {
    // By way of its digits, so that an f32 does not gain those of the f64 that equals it.
    let text = value.to_text();
    let number = text.parse().ok().and_then(serde_json::Number::from_f64);
    number.map_or_else(|| text.into(), Into::into)
}
