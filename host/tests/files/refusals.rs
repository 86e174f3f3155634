//! Text files that must not be read, and what is said of them.

use std::io::{Read, repeat};

use tuplewise::io::{MAX_COLUMNS, Source};

use crate::{assert_refused, options, read, source};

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
fn bad_cells() {
    assert_refused(
        "1,2\n3,4o\n",
        "",
        "line 2, column 1: \"4o\" is not a number",
    );
    assert_refused("1,2\r3,4\r\r5,x\r", "", "line 4, column 1");
    assert_refused("\"a\nb\",1\nc,x\n", "--labels 0", "line 3, column 1");
    assert_refused(
        "1,2\n3,\n5,6\n",
        "",
        "line 2, column 1: the cell is empty; write NA",
    );
    assert_refused(
        "1\t2\t3\n4\t\t6\n",
        "",
        "line 2, column 1: the cell is empty",
    );
    assert_refused("1,2\n#DIV/0!,4\n", "", "line 2, column 0: \"#DIV/0!\"");
    assert_refused("1 2\n**** ****\n3 4\n", "", "line 2, column 0");
    assert_refused("1,2\n3,1e999\n", "", "\"1e999\" is too large for f64");
    assert_refused(
        "1,2\n\"3,4\n5,6\n",
        "",
        "line 2, column 0: a quote opens here",
    );
    assert_refused(
        "x,q\n1,heavy\n2,3\n",
        "--weights q",
        "line 2, column 1 (\"q\")",
    );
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
fn a_bad_first_row_is_neither_header_nor_title() {
    assert_refused("1,2o\n3,4\n5,6\n", "", "line 1, column 1: \"2o\"");
    assert_refused(
        "1,2o\n3,4\n5,6\n",
        "--columns 1",
        "line 1, column 1: \"2o\"",
    );
    assert_refused("2o\n3\n4\n", "", "line 1, column 0: \"2o\"");
    assert_refused("1 2o\n3 4\n5 6\n", "", "line 1, column 1: \"2o\"");
    assert_refused(",2\n3,4\n5,6\n", "", "line 1, column 0: the cell is empty");
    assert_refused("1,\n3,4\n5,6\n", "", "line 1, column 1: the cell is empty");
    assert_refused(
        "1,2\n3,4,5\n6,7,8\n",
        "",
        "line 1, column 2: the row has 2 cells",
    );
    assert_refused(
        "x,y\nfoo,bar\n3,4\n",
        "",
        "line 2, column 0 (\"x\"): \"foo\"",
    );
    assert_refused("x,y\n3,4\n", "--no-header", "line 1, column 0: \"x\"");
    assert_refused("gene,0,6\ng1,1,2\n", "", "--labels 0");
}

#[test]
fn ragged_rows() {
    assert_refused(
        "1,2\n3\n5,6\n",
        "",
        "line 2, column 1: the row has 1 cell, but the table has 2 columns",
    );
    assert_refused(
        "1,2\n3,4,5\n6,7\n",
        "",
        "line 2, column 2: the row has 3 cells",
    );
    assert_refused("1,2\n3,4,5\n", "", "line 1, column 2: the row has 2 cells");
    assert_refused(
        "x,y\n1,2\n3,4,5\n",
        "",
        "line 3, column 2: the row has 3 cells",
    );
    assert_refused(
        "x,y,z\n1,2\n3,4\n",
        "",
        "line 1, column 2: the row has 3 cells",
    );
    assert_refused("x,y,z\n1,2\n3,4\n", "--header", "the header has 3 names");
    assert_refused(
        "2\nwater\nO 0 0 0\nH 1 0 0\n",
        "--labels 0",
        "pass --skip 2",
    );
    assert_refused("1,2\n".repeat(5000) + "3\n", "", "line 5001, column 1");
    assert_refused(
        "My points\n0 0 0\n3 4 5\n",
        "",
        "pass --header if it is a header and column 0 names the rows, or --skip 1",
    );
}

#[test]
fn thousands_separators() {
    assert_refused(
        "1,234\t5\n2,500\t6\n",
        "",
        "line 1: the comma in \"1,234\" could mark decimals or thousands",
    );
    assert_refused(
        "1.5,2\n\"1,234\",3\n",
        "",
        "marks thousands, pass --decimal .",
    );
    assert_refused("1,5;2\n1.234;3\n", "", "marks thousands, pass --decimal ,");
    assert_refused(
        "1,234\t2.5\n",
        "",
        "marks thousands above, pass --decimal .",
    );
    assert_refused("1,5;2\n1,234.5;3\n", "", "line 2, column 0");
    assert_refused("1.5;2\n12,34.5;3\n", "", "\"12,34.5\" is not a number");
    assert_refused(
        "1.5;2\n",
        "--decimal ,",
        "\"1.5\" does not keep to the decimal mark",
    );
}

#[test]
fn a_remedy_fits_the_fault() {
    for (text, remedy) in [
        ("id,x\na,1\nNA,2\nb,3\n", "pass --labels 0"),
        ("x,y\n1,5%\n2,7%\n", "without units"),
        (
            "x,y\nm,m\n1,2\n",
            "if this line holds units, put a # before it",
        ),
        ("x,y\n1,2\n3,4\nTotal,6\n", "put a # before it"),
        ("x,y\n1,2\n3,4\n\nSource: a survey\n", "put a # before it"),
        ("x,y\n1,2\nx,y\n3,4\n", "put a # before it"),
        ("Samples,2,\n,,\n1,2,3\n4,5,6\n", "if a title, --skip 1"),
    ] {
        assert_refused(text, "", remedy);
    }
}

#[test]
fn a_column_is_left_out_only_while_it_is_empty() {
    let text = ",1,2\n".repeat(500) + "7,1,2\n";
    assert_refused(
        text,
        "",
        "line 501, column 0: \"7\" is in a column that was empty",
    );
    assert_refused("1,,3\n4,,6\n", "", "line 1, column 1: the cell is empty");
}

#[test]
fn columns_that_are_not_there() {
    assert_refused(
        "x,y\n1,2\n",
        "--columns x,w",
        "line 1: no column is named \"w\"; the header has \"x\", \"y\"",
    );
    assert_refused("1,2\n", "--columns x", "there is no header");
    assert_refused("x,y\n1,2\n", "--columns y,0:", "gives column 1 twice");
    assert_refused("1,2\n", "--columns 2", "column 2 is out of range");
    assert_refused("1,2\n", "--columns 0:3", "column 0:3 is out of range");
    assert_refused("1,2\n", "--columns 1:1", "the range 1:1 is empty");
    assert_refused(
        "x,x\n1,2\n",
        "--columns x",
        "columns 0 and 1 are both named",
    );
    assert_refused(
        "x,q\n1,2\n",
        "--columns x,q --weights q",
        "holds the weights",
    );
    assert_refused(
        "x,q\n1,2\n",
        "--weights mass",
        "neither a file nor a column",
    );
    assert_refused(
        "x,q\n1,2\n",
        "--weights q --transpose",
        "must come from a file",
    );
    assert_refused("1\n2\n", "--labels 0", "no column is left");
}

#[test]
fn files_without_a_table() {
    assert_refused("", "", "the file is empty");
    assert_refused("# nothing\n\n", "", "the file is empty");
    assert_refused(
        "1,2\n",
        "--skip 18446744073709551615",
        "after the skipped lines",
    );
    assert_refused(b"PK\x03\x04\x14\x00", "", "neither .npy nor text");
    assert_refused("[[1,2],[3,4]]", "", "JSON");
    assert_refused("{\"x\":[1,2]}", "", "JSON");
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
