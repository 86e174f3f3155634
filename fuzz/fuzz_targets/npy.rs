//! An input is a line of flags, a line with a `.npy` header's text, and then the values.

#![no_main]

use std::io::Cursor;

use libfuzzer_sys::fuzz_target;
use tuplewise_files::Source;
use tuplewise_fuzz::{Request, first_line, own_file, use_one_thread};

const MAGIC: &[u8] = b"\x93NUMPY";

fuzz_target!(init: use_one_thread(), |input: &[u8]| {
    if let Some((flags, rest)) = first_line(input) {
        check(&Request::new(flags), framed(rest));
    }
});

/// A mutation would seldom keep a header's length right. Without such a line, the input supplies that too.
fn framed(input: &[u8]) -> Vec<u8> {
    match first_line(input) {
        Some((header, values)) => {
            let length = (header.len() as u16).to_le_bytes();
            [MAGIC, &[1, 0], &length, header.as_bytes(), values].concat()
        }
        None => [MAGIC, input].concat(),
    }
}

/// A file is mapped and a stream is copied, and both give the same.
fn check(request: &Request, bytes: Vec<u8>) {
    let path = own_file(&bytes);
    let mapped = request.read(Source::open(&path));
    let name = path.display().to_string();
    let copied = request.read(Source::from_reader(&name, Cursor::new(bytes)));
    assert_eq!(mapped, copied);
}
