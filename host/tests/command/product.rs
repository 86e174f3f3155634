//! `tuplewise product`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::{Folder, Run, program};

impl Folder {
    /// A run of `product` that must succeed.
    #[track_caller]
    pub fn product(&self, line: &str) -> Run {
        let run = self.run(&format!("product {line}"));
        assert_eq!(run.status, 0, "{line}: {run:?}");
        run
    }

    /// Each is a command line, and its lines of output with a space between.
    #[track_caller]
    pub fn assert_products(&self, cases: &[(&str, &str)]) {
        for (line, expected) in cases {
            let out = self.product(line).out;
            assert_eq!(
                out.lines().collect::<Vec<_>>().join(" "),
                *expected,
                "{line}"
            );
        }
    }

    #[track_caller]
    pub fn assert_npy<T: bytemuck::Pod>(&self, line: &str, form: [&str; 2], values: &[T]) {
        self.product(&format!("{line} -o t.npy"));
        let file = self.read("t.npy");
        let (header, data) =
            file.split_at(10 + usize::from(u16::from_le_bytes([file[8], file[9]])));
        let header = String::from_utf8_lossy(header);
        assert!(
            form.iter().all(|part| header.contains(part)),
            "{line}: {header}"
        );
        assert!(data == bytemuck::cast_slice::<T, u8>(values), "{line}");
    }
}

#[test]
fn prints_rows_in_order() {
    Folder::with(&[]).assert_products(&[
        (
            "0.0,0.1,0.2 --repeat 2",
            "0.0,0.0 0.0,0.1 0.0,0.2 0.1,0.0 0.1,0.1 0.1,0.2 0.2,0.0 0.2,0.1 0.2,0.2",
        ),
        ("7,8 1:3", "7,1 7,2 7,3 8,1 8,2 8,3"),
        ("7,8 0.25,-1.5", "7,0.25 7,-1.5 8,0.25 8,-1.5"),
        ("-1:0 -2,-.5 --rows 1:3 -inf", "-1,-.5,-inf 0,-2,-inf"),
        (
            "9007199254740993,0.5,-0.0,nan,1e3",
            "9007199254740993 0.5 -0.0 nan 1e3",
        ),
        (
            "0:30 --repeat 7 --rows 4294967296:4294967297",
            "4,26,0,19,29,24,4",
        ),
        (
            "0:30 --repeat 7 --rows 27512614110:",
            "30,30,30,30,30,30,30",
        ),
        ("0:30 --repeat 12 --count", "787662783788549761"),
        ("0:9 --rows 3: --count", "7"),
        ("1:2 a=", "c0,a"),
        ("1:2 --repeat 0 --count", "1"),
    ]);
    assert_eq!(Folder::with(&[]).product("a=1:2 --repeat 0").out, "\n");
}

#[test]
fn values_come_out_as_they_were_typed() {
    let long: String = (0..70_000).map(|k| format!("{k}.50\n")).collect();
    let folder = Folder::with(&[("py.csv", "py\n3.1\n3.10\n"), ("long.csv", &long)]);
    folder.assert_products(&[
        (
            "py=3.9,3.10 share=1,1.0",
            "py,share 3.9,1 3.9,1.0 3.10,1 3.10,1.0",
        ),
        ("@py.csv --where py>3", "py 3.1 3.10"),
        ("@long.csv --rows 69999:", "69999.50"),
        (
            "+1,0.12345678901234567890123",
            "+1 0.12345678901234567890123",
        ),
        ("3.10,1e3 --type f64", "3.1 1000"),
        ("3.10,0.123456789 --precision f32", "3.10 0.12345679"),
    ]);
    let line = "product @py.csv 1e-3,1 --term c1 --reduce argmin";
    assert_eq!(folder.report(line)["argmin_row"], json!([3.1, 0.001]));
    let line = format!("{line} --rows 2:");
    assert_eq!(folder.report(&line)["argmin_row"], json!(["3.10", 0.001]));
    assert!(folder.on_cpu(&line).err.contains("(py=3.10, c1=1e-3)"));
}

#[test]
fn ranges_are_exact_and_never_stored() {
    Folder::with(&[]).assert_products(&[
        ("0:1:0.1", "0 0.1 0.2 0.3 0.4 0.5 0.6 0.7 0.8 0.9 1"),
        ("0.3:-0.35:-0.2", "0.3 0.1 -0.1 -0.3"),
        ("5:1:-2 3:3", "5,3 3,3 1,3"),
        ("1:2.5", "1 2"),
        ("1e-30:3e-30:1e-30", "1e-30 2e-30 3e-30"),
        ("0:1:0.1 --rows 3:4 --type f32", "0.3"),
        (
            "0:1e12 a,b --rows 2000000000000:",
            "1000000000000,a 1000000000000,b",
        ),
        (
            "0:1:1e-15 --rows 300000000000001:300000000000002",
            "0.300000000000001",
        ),
        (
            "1:18446744073709551615 --rows 18446744073709551614:",
            "18446744073709551615",
        ),
        ("0:1e17:4294967296 --type f32 --count", "23283065"),
        (
            "0.123456789 --precision f32 16777217",
            "0.12345679,16777217",
        ),
    ]);
}

#[test]
fn names_make_a_header_and_words_stay_text() {
    let folder = Folder::with(&[]);
    folder.assert_products(&[
        ("a=1 b=x --repeat 2", "a0,b0,a1,b1 1,x,1,x"),
        ("5 max-depth=-1", "c0,max-depth 5,-1"),
        (
            "v=a=1,say\"hi\",=A1,#1",
            "v a=1 \"say\"\"hi\"\"\" '=A1 \"#1\"",
        ),
        (
            "-O2,-O3 host:80 12:30,",
            "-O2,host:80,12:30 -O3,host:80,12:30",
        ),
        ("007,1.50", "007 1.50"),
    ]);
    assert!(
        folder
            .product("1,2o")
            .err
            .contains("\"2o\" is not a plain number")
    );
    assert_eq!(folder.product("red,green 1,2").err, "");
    folder.product("n=1 w=é -o t.tsv");
    assert_eq!(folder.read("t.tsv"), "n\tw\n1\té\n".as_bytes());
}

#[test]
fn npy_takes_a_type_that_holds_every_value() {
    let folder = Folder::with(&[]);
    folder.assert_npy(
        "7,8 -1:0",
        ["<i8", "(4, 2)"],
        &[7_i64, -1, 7, 0, 8, -1, 8, 0],
    );
    folder.assert_npy("7 0.25,-1.5", ["<f8", "(2, 2)"], &[7.0, 0.25, 7.0, -1.5]);
    folder.assert_npy("1,18446744073709551615", ["<u8", "(2, 1)"], &[1, u64::MAX]);
    folder.assert_npy(
        "255 1.0:2.0 --type U8",
        ["u1", "(2, 2)"],
        &[255_u8, 1, 255, 2],
    );
    folder.assert_npy::<u8>("a= 1", ["<i8", "(0, 2)"], &[]);
    folder.assert_npy::<u8>("0:1e9 --repeat 0", ["<i8", "(1, 0)"], &[]);
    // Rounded by way of an f64, the first would be a tie, and go down.
    let above_one = [1.0_f32.next_up(), 0.3];
    folder.assert_npy(
        "1.00000005960464477539063,0.3 --precision f32",
        ["<f4", "(2, 1)"],
        &above_one,
    );

    fs::rename(folder.0.path().join("t.npy"), folder.0.path().join("f.npy")).unwrap();
    folder.assert_npy("@f.npy", ["<f4", "(2, 1)"], &above_one);
    folder.assert_products(&[(
        "@f.npy 0.123456789",
        "1.0000001,0.123456789 0.3,0.123456789",
    )]);
}

#[test]
fn long_and_short_axes_stream_under_a_memory_limit() {
    let folder = Folder::with(&[]);
    for last in [99_i32, 99_999] {
        let rows = (-1..=1).flat_map(|a| (0..=last).map(move |b| [a, b]));
        let rows: Vec<[i32; 2]> = rows.skip(5).collect();
        let text: String = rows.iter().map(|[a, b]| format!("{a},{b}\n")).collect();
        for limit in ["", "--memory 2K --threads 3"] {
            let line = format!("-1:1 0:{last} --rows 5: {limit}");
            assert!(folder.product(&line).out == text, "{line}");
            folder.assert_npy(&format!("{line} --type i32"), ["<i4", ", 2)"], &rows);
        }
    }
}

#[test]
fn axes_come_from_files() {
    let folder = Folder::with(&[
        ("sizes.csv", "\u{feff}size\r\n1\r\n9007199254740993\r\n"),
        ("row.csv", "0,5;1,5\n"),
        ("colours.txt", "red\nlight blue\n\"a, b\"\n"),
        ("cities.txt", "New York\nLos Angeles\n"),
        ("typo.csv", "size\n1\n2o\n3\n"),
        ("words.csv", "red;green\n"),
        ("mixed.csv", "a,1.50,007,NA\n"),
        ("table.csv", "name;mass\nH;1\nHe;4\n"),
    ]);
    folder.assert_products(&[
        ("@sizes.csv", "size 1 9007199254740993"),
        ("n=@sizes.csv --rows :1", "n 1"),
        ("@row.csv", "0.5 1.5"),
        ("@colours.txt 1", "red,1 light blue,1 \"a, b\",1"),
        ("@colours.txt --header --rows :1", "red light blue"),
        ("@cities.txt 1", "New York,1 Los Angeles,1"),
        ("@words.csv", "red green"),
        ("@mixed.csv", "a 1.50 007 NA"),
        ("o=-O2,-O3 --verbatim", "o -O2 -O3"),
        ("@table.csv --columns name", "name H He"),
        ("@- --columns 1", "0 4 12"),
        ("@typo.csv", "size 1 2o 3"),
    ]);
    assert!(
        folder
            .product("@typo.csv")
            .err
            .contains("\"2o\" is not a plain number")
    );
    assert!(folder.product("@colours.txt").err.contains("pass --header"));
    assert_eq!(folder.product("@colours.txt --no-header").err, "");
}

#[test]
fn json_reports_the_count_and_no_table() {
    let folder = Folder::with(&[]);
    for line in ["0:9 a,b", "0:9 1,2", "0:9 1,2 --count", "0:9 1,2 -o t.csv"] {
        let report: Value =
            serde_json::from_str(&folder.product(&format!("{line} --json")).out).unwrap();
        assert_eq!(
            (&report["count"], &report["device"]),
            (&json!(20), &json!("cpu"))
        );
        assert!(report["seconds"].is_f64());
    }
}

#[test]
fn the_first_rows_of_a_huge_product_come_at_once() {
    let mut command = Command::new(program());
    command.args(["product", "0:30", "--repeat", "12"]);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let second = BufReader::new(child.stdout.take().unwrap()).lines().nth(1);
    assert_eq!(second.unwrap().unwrap(), "0,0,0,0,0,0,0,0,0,0,0,1");
    assert!(child.wait().unwrap().success());
}

#[test]
fn mistakes_are_refused_before_any_row() {
    let folder = Folder::with(&[
        ("ragged.csv", "1\n2,3\n4\n"),
        ("kept.csv", "old"),
        ("wide.csv", "0.5\n16777217\n"),
    ]);
    for (line, status, part) in [
        ("0:30 --repeat 13", 1, "24417546297445042591 rows"),
        ("1 --repeat 1000000000000", 1, "at most 1048576 lists"),
        ("0:9 --rows 5:11", 1, "reach 11, and there are 10"),
        (
            "0:30 --repeat 12 --type u8 -o t.npy",
            1,
            "9451953405462597132 bytes",
        ),
        (
            "0:30 --repeat 12 -o kept.csv",
            1,
            "25306842988819211676 bytes",
        ),
        ("@wide.csv --type f32", 1, "f32 cannot hold 16777217"),
        ("0:9 --memory 1", 1, "needs at least"),
        ("0:256 --type u8", 1, "axis 0: u8 cannot hold 256"),
        (
            "1 x=-1:1e12 --type u64",
            1,
            "axis \"x\": u64 cannot hold -1",
        ),
        ("0:2:0.5 --type i32", 1, "i32 cannot hold 0.5"),
        ("nan --type i32", 1, "i32 cannot hold nan"),
        ("0:1e12 --type f32", 1, "f32 cannot hold 999999999999"),
        ("1e39 --type f32", 1, "f32 cannot hold"),
        ("1e-999", 1, "f64 cannot hold 1e-999"),
        (
            "9007199254740993 0.5 -o t.npy",
            1,
            "f64 cannot hold 9007199254740993",
        ),
        ("1,red -o t.npy", 1, "\"red\" is a word"),
        ("@absent.csv", 1, "absent.csv: "),
        ("@p.csv", 1, "3 rows and 2 columns"),
        ("@ragged.csv", 1, "ragged.csv: line"),
        ("", 2, "AXIS"),
        ("0:1 -x", 2, "unexpected argument"),
        ("0:1:0", 2, "the step is zero"),
        ("5:1", 2, "leads away"),
        ("1:x", 2, "\"x\" is not a number"),
        ("1:2:3:4", 2, "START:STOP"),
        ("0:inf", 2, "finite"),
        ("0:1e30", 2, "1000000000000000000000000000001 values"),
        ("1,,2", 2, "empty value"),
        ("a=1 a=2", 2, "two columns are named \"a\""),
        ("@- @-", 2, "standard input"),
        ("@kept.csv -o kept.csv", 2, "would replace"),
        ("0:9 --rows 5:1", 2, "--rows"),
        ("0:9 --type u7", 2, "u16"),
    ] {
        let run = folder.run(&format!("product {line}"));
        assert!(
            run.status == status && run.out.is_empty() && run.err.contains(part),
            "{line}: {run:?}"
        );
    }
    assert_eq!(folder.read("kept.csv"), b"old");
    assert_eq!(fs::read_dir(folder.0.path()).unwrap().count(), 4);
}
