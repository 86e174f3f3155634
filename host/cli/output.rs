//! The options that say where results go, and the forms that numbers take there.

use std::io::{self, Write};
use std::path::{self, Path};

use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};
use same_file::Handle;
use tuplewise::internal::Size;
use tuplewise_files::{
    Cell, Destination, Guard, NoRoom, Shape, TableWriter, UntypedWriter, Value, ValueType, Words,
    check_mapped_files, counted, guarded_cells,
};

use crate::failure::{Failure, Result, note};
use crate::ranks;

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// Write the results to a .npy, .csv, .tsv or .parquet file instead of printing them. Text can end in .gz
    #[arg(id = "output", short, long, value_name = "FILE")]
    #[arg(value_parser = PathBufValueParser::new().try_map(Destination::new))]
    pub file: Option<Destination>,

    /// Print one JSON object, with the device and the seconds that the computation took
    #[arg(long)]
    pub json: bool,

    /// Put no ' before a word that a spreadsheet would take for a formula, such as =A1
    #[arg(long)]
    verbatim: bool,
}

impl Output {
    /// For a further result, which has a file of its own.
    pub fn to(&self, file: &Destination) -> Self {
        Self {
            file: Some(file.clone()),
            json: false,
            verbatim: self.verbatim,
        }
    }

    /// Fails before any work if the file could not be written, or would replace an input, or if two inputs are one stream.
    pub fn check(&self, inputs: &[&Path]) -> Result<()> {
        if inputs.iter().filter(|&&path| path == "-").count() > 1 {
            return Err(Failure::usage("standard input (-) can be read only once"));
        }
        let Some(file) = self.file.as_ref().filter(|_| ranks::is_first()) else {
            return Ok(());
        };
        if let Some(target) = identity(file.path()) {
            let is_target = |input: &&Path| match *input == "-" {
                true => Handle::stdin().is_ok_and(|input| input == target),
                false => identity(input).is_some_and(|input| input == target),
            };
            if inputs.iter().any(is_target) {
                return Err(Failure::Usage(format!(
                    "the output would replace the input {}",
                    file.path().display()
                )));
            } else if Handle::stdout().is_ok_and(|printed| printed == target) {
                return Err(taken_twice(file));
            }
        }
        file.check().map_err(|error| self.failure(&error))
    }

    /// Applies `check` to each file of a job that writes several, and refuses two names for one file.
    pub fn check_each<'a>(
        &self,
        files: impl IntoIterator<Item = &'a Destination>,
        check: impl Fn(&Output) -> Result<()>,
    ) -> Result<()> {
        let mut places = Vec::new();
        for file in files {
            check(&self.to(file))?;
            // A file that does not exist yet is known by its folder and its name.
            let in_folder = || {
                let path = path::absolute(file.path()).ok()?;
                Some((path.parent()?.canonicalize().ok()?, file.path().file_name()))
            };
            let place = identity(file.path()).ok_or_else(in_folder);
            if places.contains(&place) {
                return Err(taken_twice(file));
            }
            places.push(place);
        }
        Ok(())
    }

    /// A file may well be opened in a spreadsheet. Standard output more often goes to a program, which
    /// needs `-O2` as it is.
    pub fn guard(&self) -> Guard {
        match self.file {
            _ if self.verbatim => Guard::Off,
            Some(_) => Guard::Formulas,
            None => Guard::Calls,
        }
    }

    /// Starts the table where it is to go, which is nowhere with `--json` and no file, or on a later rank.
    pub fn table<T: Value>(
        &self,
        shape: Shape,
        header: Option<&Words>,
    ) -> Result<Option<TableWriter<T>>> {
        Ok(self
            .untyped_table(ValueType::of::<T>(), shape, header)?
            .map(UntypedWriter::typed))
    }

    /// As [`Output::table`], but compiled once for all types.
    pub fn untyped_table(
        &self,
        value_type: ValueType,
        shape: Shape,
        header: Option<&Words>,
    ) -> Result<Option<UntypedWriter>> {
        let writer = match &self.file {
            _ if !ranks::is_first() => return Ok(None),
            Some(file) => UntypedWriter::create(
                value_type,
                &file.clone().with_guard(self.guard()),
                shape,
                header,
            ),
            None if self.is_discarded() => return Ok(None),
            None => UntypedWriter::print(value_type, shape, header, self.guard()),
        };
        writer.map(Some).map_err(|error| self.failure(&error))
    }

    /// Whether the table goes nowhere.
    pub fn is_discarded(&self) -> bool {
        self.json && self.file.is_none()
    }

    pub fn is_text(&self) -> bool {
        self.file.as_ref().is_none_or(Destination::is_text)
    }

    pub fn is_parquet(&self) -> bool {
        self.file.as_ref().is_some_and(Destination::is_parquet)
    }

    /// Whether the table goes where it can have labels.
    pub fn holds_words(&self) -> bool {
        self.is_text() || self.is_parquet()
    }

    /// A row's label as a cell. In Parquet an empty one is null.
    pub fn label<'a>(&self, label: &'a [u8]) -> Cell<'a> {
        match label {
            [] if self.is_parquet() => Cell::Missing,
            _ => Cell::Word(label),
        }
    }

    /// The `corner` above any labels, and then the `names` of so many columns. Text without names has no header.
    pub fn header(
        &self,
        corner: Option<&[u8]>,
        names: Option<&Words>,
        width: usize,
    ) -> Option<Words> {
        if !self.is_parquet() {
            return Some(corner.into_iter().chain(names?.iter()).collect());
        }
        let corner = corner.map(|name| if name.is_empty() { b"label" } else { name });
        let name = |column| match names.map(|names| &names[column]) {
            None | Some([]) => format!("c{column}").into_bytes(),
            Some(name) => name.to_vec(),
        };
        Some(
            (corner
                .map(<[u8]>::to_vec)
                .into_iter()
                .chain((0..width).map(name)))
            .collect(),
        )
    }

    /// The header of a table that has none in text.
    pub fn parquet_header(&self, names: impl IntoIterator<Item: AsRef<[u8]>>) -> Option<Words> {
        self.is_parquet().then(|| names.into_iter().collect())
    }

    /// What an error in writing the table means.
    pub fn failure(&self, error: &io::Error) -> Failure {
        match &self.file {
            Some(file) => cannot_write(file, error),
            None => cannot_print(error),
        }
    }
}

/// What all the names of a plain file share. To open a pipe for this would disturb its writer.
fn identity(path: &Path) -> Option<Handle> {
    path.is_file().then(|| Handle::from_path(path).ok())?
}

fn taken_twice(file: &Destination) -> Failure {
    Failure::Usage(format!("two results would go to {}", file.path().display()))
}

/// For the end of a job.
pub fn mention_guarded_cells() {
    if let count @ 1.. = guarded_cells() {
        note(format_args!(
            "put a ' before {} that a spreadsheet would take for a formula; --verbatim leaves it out",
            counted(count as usize, "cell")
        ));
    }
}

pub fn cannot_write(file: &Destination, error: &io::Error) -> Failure {
    let reason = match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(&NoRoom { needed, free }) => format!(
            "it needs at least {}, and the disk has {} free",
            Size(needed),
            Size(free)
        ),
        None => error.to_string(),
    };
    Failure::Job(format!("cannot write {}: {reason}", file.path().display()))
}

fn cannot_print(error: &io::Error) -> Failure {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Failure::ClosedPipe,
        _ => Failure::Job(format!("cannot write to standard output: {error}")),
    }
}

pub fn print_lines(lines: impl IntoIterator<Item = String>) -> Result<()> {
    print_with(|out| (lines.into_iter()).try_for_each(|line| writeln!(out, "{line}")))
}

/// Lends standard output to `write`, on the rank that prints.
pub fn print_with(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    check_mapped_files().map_err(|error| Failure::Job(error.to_string()))?;
    if !ranks::is_first() {
        return Ok(());
    }
    write(&mut io::stdout().lock()).map_err(|error| cannot_print(&error))
}

/// JSON has no numbers that are not finite, so those become strings.
pub fn json_number(value: impl Value) -> serde_json::Value {
    // By way of its digits, so that an f32 does not gain those of the f64 that equals it.
    let text = value.to_text();
    let number = text.parse().ok().and_then(serde_json::Number::from_f64);
    number.map_or_else(|| text.into(), Into::into)
}
