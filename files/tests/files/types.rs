//! Columns of text keep their types.

use std::time::Instant;

use tuplewise_files::{Typed, Values};

use crate::{options, source};

fn columns(text: impl AsRef<[u8]>, flags: &str) -> Vec<Values> {
    match source(text)
        .unwrap()
        .read_typed(&options(flags))
        .unwrap()
        .values
        .values
    {
        Typed::Columns(columns) => columns.into_iter().map(|column| column.values).collect(),
        Typed::Array(array) => panic!("text gave {array:?}"),
    }
}

fn words(words: &[&str]) -> Values {
    Values::Words(words.iter().collect())
}

#[test]
fn each_column_takes_the_first_type_that_loses_nothing() {
    assert_eq!(
        columns(
            "i,u,f,w\n9007199254740992,18446744073709551615,1,red\n-9007199254740993,0,2.5,7\n",
            ""
        ),
        [
            Values::I64(vec![9007199254740992, -9007199254740993]),
            Values::U64(vec![u64::MAX, 0]),
            Values::F64(vec![1.0, 2.5]),
            words(&["red", "7"]),
        ]
    );
    assert_eq!(
        columns("1.000000000000000056e-01\n0\n", ""),
        [Values::F64(vec![0.1, 0.0])]
    );
    assert_eq!(
        columns("0,5;1\n2;2\n", "--columns 0"),
        [Values::F64(vec![0.5, 2.0])]
    );
}

#[test]
fn cells_that_differ_are_never_merged() {
    for cells in [
        ["007", "7"],
        ["9007199254740993", "0.5"],
        ["1e-999", "0"],
        ["192.168.100.101", "192168100101"],
        ["18446744073709551616", "18446744073709552000"],
        ["1152921504606847000", "nan"],
        ["1,234", "1.234"],
    ] {
        let text = format!("k\tv\n1\t{}\n2\t{}\n", cells[0], cells[1]);
        assert_eq!(columns(text, "--columns v"), [words(&cells)]);
    }
    let latin1 = columns(b"name,n\ncaf\xe9,1\ncaf\xe8,2\n", "--columns name");
    assert_eq!(
        latin1,
        [Values::Words(
            [b"caf\xe9", b"caf\xe8"].into_iter().collect()
        )]
    );
}

#[test]
fn tables_of_words_and_transposed_ones() {
    assert_eq!(
        columns("red,big\nblue,small\n", "--no-header"),
        [words(&["red", "blue"]), words(&["big", "small"])]
    );
    assert_eq!(
        columns("1,2,3\n4,5,6.5\n", "--transpose"),
        [Values::I64(vec![1, 2, 3]), Values::F64(vec![4.0, 5.0, 6.5])]
    );
}

#[test]
fn quotes_keep_tabs_and_empty_cells_between_spaces() {
    assert_eq!(
        columns(
            "\"a\tb\" 1\n\"\"\t2\n\"\"\"\n\tc\"\t3\nd\"\t4\n",
            "--no-header"
        ),
        [
            words(&["a\tb", "", "\"\n\tc", "d\""]),
            Values::I64(vec![1, 2, 3, 4])
        ]
    );
}

#[test]
fn padding_around_quotes_changes_nothing() {
    let cells = ["b,c", "d;e\tf", " g ", "say \"h\"", "two\nlines", "", "i"];
    for delimiter in [",", ";", "\t", "|"] {
        for (before, after) in [("", ""), (" ", ""), ("", " "), ("   ", "  ")] {
            let quoted = |cell: &str| format!("{before}\"{}\"{after}", cell.replace('"', "\"\""));
            let row = |cell| format!("{0}{delimiter}7{delimiter}{0}\n", quoted(cell));
            let text = cells.map(row).concat();
            assert_eq!(
                columns(&text, "--no-header"),
                [words(&cells), Values::I64(vec![7; 7]), words(&cells)],
                "{text:?}"
            );
        }
    }
}

#[test]
fn quotes_after_padding_tell_the_delimiter_unless_they_are_prose() {
    assert_eq!(
        columns("\"a;b\", \"c;d\"\n\"e;f\", \"g;h\"\n", "--no-header"),
        [words(&["a;b", "e;f"]), words(&["c;d", "g;h"])]
    );
    assert_eq!(
        columns("a\tI said, \"no\"\nb\tso, \"yes\"\n", "--no-header"),
        [
            words(&["a", "b"]),
            words(&["I said, \"no\"", "so, \"yes\""])
        ]
    );
}

#[test]
fn the_first_row_is_read_as_any_other() {
    for (text, expected) in [
        ("\"\"\na\n", vec![words(&["", "a"])]),
        ("\"\",\na,b\n", vec![words(&["", "a"]), words(&["", "b"])]),
        ("say \"a\nb\n", vec![words(&["say \"a", "b"])]),
        ("1 # a,b\n", vec![words(&["1 # a"]), words(&["b"])]),
    ] {
        assert_eq!(columns(text, "--no-header"), expected, "{text:?}");
    }
}

#[test]
fn many_keys_beside_many_empty_columns_take_linear_time() {
    const KEYS: usize = 300_000;
    let row = |cell: &str| format!("{cell},").repeat(KEYS) + &",".repeat(KEYS) + cell + "\n";
    let text = row("a") + &row("1");
    let [without, with] = [String::new(), format!("--by 0:{KEYS}")].map(|keys| {
        let start = Instant::now();
        let flags = format!("--header --delimiter , {keys}");
        assert_eq!(columns(&text, &flags).len(), KEYS + 1);
        start.elapsed()
    });
    assert!(with < 10 * without, "{with:?} against {without:?}");
}
