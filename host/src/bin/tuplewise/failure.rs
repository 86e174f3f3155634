//! How the command fails, and what else it says on standard error.

use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

pub type Result<T> = std::result::Result<T, Failure>;

pub enum Failure {
    /// The data is bad, or the job failed.
    Job(String),
    /// The command line is wrong, whatever the data.
    Usage(String),
    /// The parser's own complaint, or the help that was asked for.
    Parsing(clap::Error),
    /// Whoever was reading the output has had enough.
    ClosedPipe,
}

impl Failure {
    pub fn report(self) -> ExitCode {
        let (message, status) = match self {
            Self::Job(message) => (message, 1),
            Self::Usage(message) => (message, 2),
            Self::Parsing(error) => {
                _ = error.print();
                return ExitCode::from(error.exit_code() as u8);
            }
            Self::ClosedPipe => return ExitCode::SUCCESS,
        };
        say("error", message);
        ExitCode::from(status)
    }

    /// What other ranks hear of it.
    pub fn message(&self) -> &str {
        match self {
            Self::Job(message) | Self::Usage(message) => message,
            Self::Parsing(_) => "it does not take these arguments",
            Self::ClosedPipe => "its output was closed",
        }
    }

    pub fn usage(message: impl Display) -> Self {
        Self::Usage(message.to_string())
    }

    /// Blames these options for what the library refuses.
    pub fn of_option(options: &str) -> impl Fn(tuplewise::Error) -> Self {
        move |error| Self::Usage(format!("{options}: {error}"))
    }
}

impl From<tuplewise::Error> for Failure {
    fn from(error: tuplewise::Error) -> Self {
        match error {
            tuplewise::Error::InvalidFormula { .. } => Self::usage(error),
            _ => Self::Job(error.to_string()),
        }
    }
}

impl From<tuplewise::io::Error> for Failure {
    fn from(error: tuplewise::io::Error) -> Self {
        Self::Job(error.to_string())
    }
}

pub fn note(message: impl Display) {
    if crate::ranks::is_first() {
        say("note", message);
    }
}

fn say(kind: &str, message: impl Display) {
    // `eprintln!` would panic on a closed standard error, and there is nowhere left to complain.
    let _ = writeln!(std::io::stderr(), "{kind}: {message}");
}
