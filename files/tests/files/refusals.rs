//! Text files that must not be read, and what is said of them.

use std::collections::BTreeMap;
use std::io::{Read, repeat};

use tuplewise_files::{MAX_COLUMNS, Source};

use crate::{assert_refused, options, read, source};

/// For each kind of fault, its cases: a text, the flags, and part of the message.
#[test]
fn each_fault_is_named() {
    let kinds: BTreeMap<String, Vec<[String; 3]>> =
        serde_json::from_str(include_str!("refusals.json")).unwrap();
    for [text, flags, part] in kinds.values().flatten() {
        assert_refused(text, flags, part);
    }
}

#[test]
fn a_message_has_the_file_line_column_and_remedy() {
    assert_eq!(
        read("# made by hand\r\nname,x\r\n\r\na,1\r\n", "")
            .unwrap_err()
            .to_string(),
        "t: line 4, column 0 (\"name\"): \"a\" is not a number; pass --labels 0 if this column \
         names the rows, or choose columns with --columns"
    );
}

#[test]
fn a_number_too_large_for_f32() {
    let error = source("1,1e39\n")
        .unwrap()
        .read_floats::<f32>(&options(""))
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "t: line 1, column 1: \"1e39\" is too large for f32; pass --precision f64"
    );
}

#[test]
fn a_ragged_row_past_the_guesses() {
    assert_refused("1,2\n".repeat(5000) + "3\n", "", "line 5001, column 1");
}

#[test]
fn a_column_is_left_out_only_while_it_is_empty() {
    let text = ",1,2\n".repeat(500) + "7,1,2\n";
    assert_refused(
        text,
        "",
        "line 501, column 0: \"7\" is in a column that was empty",
    );
}

#[test]
fn a_binary_file() {
    let (zip, xz, seven_zip) = (b"PK\x03\x04\x14\0", b"\xfd7zXZ\0", b"7z\xbc\xaf'\x1c");
    for start in [zip, xz, seven_zip] {
        assert_refused(start, "", "neither .npy nor text");
    }
}

#[test]
fn limits() {
    let endless = Source::from_reader("t", b"1\n".chain(repeat(b'7'))).unwrap();
    let error = endless.read_floats::<f64>(&options("")).unwrap_err();
    assert_eq!(
        error.to_string(),
        "t: line 2: longer than the limit of 64 MiB"
    );

    let widest = "7,".repeat(MAX_COLUMNS - 1) + "7";
    assert_eq!(read(&widest, "").unwrap().values.shape(), (1, MAX_COLUMNS));
    assert_refused(
        widest + ",7",
        "",
        "line 1: more than the limit of 2000000 columns",
    );
    assert_refused(
        "7 ".repeat(MAX_COLUMNS + 1),
        "",
        "line 1: more than the limit of 2000000 columns",
    );
}
