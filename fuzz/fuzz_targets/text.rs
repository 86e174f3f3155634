//! An input is a line of flags, and then a text file. With the flag `long` its first row is repeated, and
//! with `quoted` it is only cells, with a CR between each two.

#![no_main]

use std::io::{self, Cursor, Read};

use libfuzzer_sys::fuzz_target;
use tuplewise_files::{Cell, Error, Options, Source};
use tuplewise_fuzz::{Request, first_line, use_one_thread};

/// A few more than the guesses look at.
const MANY_ROWS: usize = 202;

/// Never has a whole row ready, so the rows past the guesses take no shortcut.
struct Trickle(Cursor<Vec<u8>>);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.by_ref().take(1).read(buffer)
    }
}

fuzz_target!(init: use_one_thread(), |input: &[u8]| {
    if let Some((flags, text)) = first_line(input) {
        check(flags, text);
    }
});

fn check(flags: &str, text: &[u8]) {
    let request = Request::new(flags);
    let first_row = text.split_inclusive(|&byte| byte == b'\n').next();
    if flags.contains("quoted") {
        check_quoted(text, if flags.contains("space") { b' ' } else { b',' });
    } else if let Some(row) = first_row.filter(|row| flags.contains("long") && row.len() < 16) {
        let text = [&row.repeat(MANY_ROWS), text].concat();
        let trickle = Source::from_reader("t", Trickle(Cursor::new(text.clone())));
        assert_eq!(request.read(source(text)), request.read(trickle));
    } else {
        _ = request.read(source(text.to_vec()));
    }
}

/// Any bytes come back from between quotes, but for line ends, which all become LF.
fn check_quoted(cells: &[u8], delimiter: u8) {
    let cells: Vec<_> = cells.split(|&byte| byte == b'\r').collect();
    // The first row makes its column words, and keeps control codes from the file's start.
    let mut text = Vec::new();
    for cell in [&b"the first"[..]].iter().chain(&cells) {
        let pieces: Vec<_> = cell.split(|&byte| byte == b'"').collect();
        let escaped = pieces.join(&b"\"\""[..]);
        text.extend([b"\"", &*escaped, &[b'"', delimiter], b"1\n"].concat());
    }
    let options = Options {
        header: Some(false),
        skip: Some(0),
        delimiter: Some(delimiter),
        ..Options::default()
    };
    let table = source(text)
        .unwrap()
        .read_typed(&options)
        .unwrap()
        .values
        .values;
    assert_eq!(table.shape(), (cells.len() + 1, 2));
    for (row, cell) in (1..).zip(cells) {
        assert_eq!(table.cell(row, 0), Cell::Word(cell));
    }
}

fn source(text: Vec<u8>) -> Result<Source, Error> {
    Source::from_reader("t", Cursor::new(text))
}
