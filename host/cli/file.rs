//! The one table that a job takes in its own types, from a file or at random.

use std::path::{Path, PathBuf};

use clap::Args;
use tuplewise_files::{Array, Contents, Keyed, Options, Source};

use crate::failure::{Result, note};
use crate::grouping::Grouping;
use crate::input::Input;
use crate::output::Output;
use crate::random::{self, Random};
use crate::running::Precision;

#[derive(Args)]
#[group(skip)]
pub struct File {
    /// The table: .npy, delimited text, XYZ, Parquet or Arrow, or - for standard input
    #[arg(required_unless_present = "random")]
    file: Option<PathBuf>,

    #[command(flatten)]
    random: Random,

    #[command(flatten)]
    input: Input,
}

/// One of [`Source`]'s ways to read.
type Read<V> =
    fn(Source, &Options) -> std::result::Result<Contents<Keyed<V>>, tuplewise_files::Error>;

impl File {
    /// Fails before any work if this output could not be written, or would replace the file or that of its keys.
    pub fn check(&self, grouping: &Grouping, output: &Output) -> Result<()> {
        let keys = grouping.by.iter().map(Path::new);
        output.check(&Vec::from_iter(
            self.file.as_deref().into_iter().chain(keys),
        ))
    }

    pub fn is_random(&self) -> bool {
        self.file.is_none()
    }

    /// Reads the file as the `job` asks, and passes on the reader's notes.
    pub fn load<V>(
        &self,
        job: Options,
        precision: Option<Precision>,
        read: Read<V>,
        of_array: fn(Array) -> V,
    ) -> Result<Contents<Keyed<V>>> {
        let Random { shape, seed } = self.random;
        let options = self.input.options(job);
        if let Some(shape) = shape {
            options.check_rows(shape.0)?;
            let array = match precision {
                Some(Precision::F64) => Array::F64(random::points(shape, seed)?),
                _ => Array::F32(random::points(shape, seed)?),
            };
            return Ok(Contents::bare(Keyed {
                values: of_array(array),
                keys: None,
            }));
        }
        let path: &Path = self
            .file
            .as_deref()
            .expect("FILE is required without --random");
        let contents = read(Source::open(path)?, &options)?;
        contents.notes.iter().for_each(note);
        Ok(contents)
    }
}
