//! How the command fails, and what else it says on standard error.

use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

pub type Result<T> = std::result::Result<T, Failure>;

pub enum Failure {
    /// The data is bad, or the job failed.
    Job(String),
    /// A job in f32 needs f64. The words say what is out of range.
    OutOfRange(String),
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
            Self::OutOfRange(_) => return self.final_unless(false).report(),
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

    /// A job can start again in f64 only while it `is_fresh`, with no output that it cannot take back, and
    /// only if no other rank goes on in f32.
    pub fn final_unless(self, is_fresh: bool) -> Self {
        match self {
            Self::OutOfRange(what) if !is_fresh || !crate::ranks::team().is_alone() => {
                Self::Job(format!("{what}; pass --precision f64"))
            }
            failure => failure,
        }
    }

    /// What other ranks hear of it.
    pub fn message(&self) -> &str {
        match self {
            Self::Job(message) | Self::Usage(message) => message,
            Self::OutOfRange(_) => "a number is outside the range of f32",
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
            tuplewise::Error::OutOfRange { reason, .. } => {
                Self::OutOfRange(format!("{reason} is outside the range of f32"))
            }
            _ => Self::Job(error.to_string()),
        }
    }
}

impl From<tuplewise_files::Error> for Failure {
    fn from(error: tuplewise_files::Error) -> Self {
        Self::Job(error.to_string())
    }
}

pub fn note(message: impl Display) {
    if crate::ranks::is_first() {
        say("note", message);
    }
}

/// For a note on a file besides the points. It ends by advising an option, which would not apply to that file.
pub fn note_without_advice(message: impl AsRef<str>) {
    message.as_ref().split(';').take(1).for_each(note);
}

fn say(kind: &str, message: impl Display) {
    // `eprintln!` would panic on a closed standard error, and there is nowhere left to complain.
    let _ = writeln!(std::io::stderr(), "{kind}: {message}");
}
