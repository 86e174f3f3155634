//! The command's reader and writer.

mod arrays;
mod batches;
mod forms;
mod memory;
mod properties;
mod refusals;
mod types;
mod writing;
mod xyz;

use std::io::Cursor;

use tuplewise_files::{Comments, Contents, Error, Matrix, Options, Source, Words};

/// Options, from flags in the command's spelling.
fn options(flags: &str) -> Options {
    let mut options = Options::default();
    let mut words = flags.split_whitespace();
    while let Some(flag) = words.next() {
        let mut value = || words.next().unwrap();
        match flag {
            "--columns" => options.columns = value().split(',').map(String::from).collect(),
            "--by" => options.by = value().split(',').map(String::from).collect(),
            "--labels" => options.labels = Some(value().into()),
            "--weights" => options.weights = Some(value().into()),
            "--batch" => options.batch = Some(value().into()),
            "--batches" => options.takes_batches = true,
            "--header" => options.header = Some(true),
            "--no-header" => options.header = Some(false),
            "--skip" => options.skip = Some(value().parse().unwrap()),
            "--delimiter" => options.delimiter = value().bytes().next(),
            "--decimal" => options.decimal = value().bytes().next(),
            "--comment" => {
                options.comments = match value() {
                    "none" => Comments::Absent,
                    mark => Comments::StartingWith(mark.into()),
                }
            }
            "--exact" => options.exact_bits = Some(f64::MANTISSA_DIGITS),
            "--transpose" => options.transpose = true,
            _ => panic!("no such flag: {flag}"),
        }
    }
    options
}

fn source(bytes: impl AsRef<[u8]>) -> Result<Source, Error> {
    Source::from_reader("t", Cursor::new(bytes.as_ref().to_vec()))
}

fn read(bytes: impl AsRef<[u8]>, flags: &str) -> Result<Contents<Matrix<f64>>, Error> {
    source(bytes)?.read_floats(&options(flags))
}

fn rows(matrix: &Matrix<f64>) -> Vec<Vec<f64>> {
    let values: Vec<f64> = matrix.iter().collect();
    values
        .chunks(matrix.shape().1)
        .map(<[f64]>::to_vec)
        .collect()
}

fn texts(words: Option<&Words>) -> Vec<String> {
    words
        .unwrap()
        .iter()
        .map(|word| String::from_utf8_lossy(word).into_owned())
        .collect()
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, flags: &str, part: &str) {
    let message = read(bytes, flags).unwrap_err().to_string();
    assert!(
        message.starts_with("t: ") && message.contains(part),
        "{message:?} lacks {part:?}"
    );
}
