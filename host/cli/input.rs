//! The options that say how to read a file.

use clap::Args;
use tuplewise_files::{Comments, Options};

#[derive(Args)]
#[command(next_help_heading = "Input")]
#[group(id = "selection", args = ["columns", "labels", "transpose"])]
pub struct Input {
    /// Use these columns: names, numbers from 0, or half-open ranges such as 1: or 2:5
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Vec<String>,

    /// The column that names the rows [default: the species of an XYZ file, which "none" leaves out]
    #[arg(long, value_name = "COL")]
    labels: Option<String>,

    #[command(flatten)]
    form: TextForm,

    /// Columns are the points
    #[arg(long)]
    transpose: bool,
}

impl Input {
    pub fn has_columns(&self) -> bool {
        !self.columns.is_empty()
    }

    pub fn is_transposed(&self) -> bool {
        self.transpose
    }

    /// Adds them to what the job itself asks of the reader.
    pub fn options(&self, job: Options) -> Options {
        Options {
            columns: self.columns.clone(),
            labels: self.labels.clone(),
            transpose: self.transpose,
            ..self.form.options(job)
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Input")]
#[group(id = "form")]
pub struct TextForm {
    /// The first row names the columns [default: when none of its selected cells is a number]
    #[arg(long, conflicts_with = "no_header")]
    header: bool,

    /// The first row is data
    #[arg(long)]
    no_header: bool,

    /// Ignore the first N lines [default: a title, if there is one]
    #[arg(long, value_name = "N")]
    skip: Option<u64>,

    /// The character between cells, or "tab", or "space" for any run of blanks [default: guessed]
    #[arg(long, value_name = "C", value_parser = parse_delimiter)]
    delimiter: Option<u8>,

    /// The decimal mark, "." or "," [default: guessed]
    #[arg(long, value_name = "C", value_parser = parse_decimal)]
    decimal: Option<u8>,

    /// Lines that start with C are comments, whatever they hold; or "none" [default: # lines that do not fit the table]
    #[arg(long, value_name = "C", value_parser = parse_comment)]
    comment: Option<Comments>,
}

impl TextForm {
    /// Adds them to what the job itself asks of the reader.
    pub fn options(&self, job: Options) -> Options {
        Options {
            header: (self.header || self.no_header).then_some(self.header),
            skip: self.skip,
            delimiter: self.delimiter,
            decimal: self.decimal,
            comments: self.comment.clone().unwrap_or_default(),
            ..job
        }
    }
}

fn parse_delimiter(text: &str) -> Result<u8, &'static str> {
    match text.to_ascii_lowercase().as_bytes() {
        b"tab" | b"\\t" | b"\t" => Ok(b'\t'),
        b"space" | b" " => Ok(b' '),
        &[sign] if sign.is_ascii_punctuation() && !b"\"#.+-".contains(&sign) => Ok(sign),
        _ => Err("expected \"tab\", \"space\", or one punctuation mark other than \" # . + -"),
    }
}

fn parse_comment(text: &str) -> Result<Comments, &'static str> {
    match text.trim() {
        "" => Err("expected what a comment starts with, such as \"#\" or \"%\", or \"none\""),
        word if word.eq_ignore_ascii_case("none") => Ok(Comments::Absent),
        mark => Ok(Comments::StartingWith(mark.into())),
    }
}

fn parse_decimal(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        &[mark @ (b'.' | b',')] => Ok(mark),
        _ => Err("expected \".\" or \",\""),
    }
}
