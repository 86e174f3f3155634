//! `tuplewise unique`, as a shell runs it.

use serde_json::Value;

use crate::{Folder, npy};

const TUPLES: &str = "2,1\n1,2\n1,1\n1,1\n1,3\n2,2\n3,1\n2,1\n1,2\n1,1\n";

#[track_caller]
fn unique(text: &str, flags: &str) -> (String, String) {
    let run = Folder::with(&[("t.csv", text)]).run(&format!("unique t.csv --device cpu {flags}"));
    assert_eq!(run.status, 0, "{text:?} {flags}: {run:?}");
    (run.out, run.err)
}

#[test]
fn three_orders_and_the_count() {
    for (flags, expected) in [
        ("", "2,1\n1,2\n1,1\n1,3\n2,2\n3,1\n"),
        ("--sorted", "1,1\n1,2\n1,3\n2,1\n2,2\n3,1\n"),
        ("--consecutive --columns 0", "2\n1\n2\n3\n2\n1\n"),
        ("--by 1", "2,1\n1,2\n1,3\n"),
        ("--by 1,0 --sorted", "1,1\n2,1\n3,1\n1,2\n2,2\n1,3\n"),
        ("--by 1 --columns 0", "2\n1\n1\n"),
        ("--count", "6\n"),
        ("--transpose --count", "2\n"),
    ] {
        assert_eq!(
            unique(TUPLES, flags),
            (expected.into(), String::new()),
            "{flags}"
        );
    }
    let report: Value = serde_json::from_str(&unique(TUPLES, "--json").0).unwrap();
    assert!(report["count"] == 6 && report["device"] == "cpu" && report["seconds"].is_f64());
    assert_eq!(
        Folder::with(&[])
            .run("unique --random 1000x3 --count --device cpu")
            .out,
        "1000\n"
    );
}

#[test]
fn lists_are_i64_in_files_of_their_own() {
    let folder = Folder::with(&[("t.csv", TUPLES)]);
    let run = folder.run(
        "unique t.csv --device cpu --count --counts c.npy --index i.csv --inverse v.tsv -o r.npy",
    );
    assert_eq!((run.status, &*run.out), (0, "6\n"));
    assert_eq!(
        folder.read("c.npy"),
        npy("i8", "(6,)", &[2_i64, 2, 3, 1, 1, 1])
    );
    assert_eq!(folder.read("i.csv"), b"0\n1\n2\n4\n5\n6\n");
    assert_eq!(folder.read("v.tsv"), b"0\n1\n2\n2\n3\n4\n5\n0\n1\n2\n");
    assert_eq!(
        folder.read("r.npy"),
        npy("i8", "(6, 2)", &[2_i64, 1, 1, 2, 1, 1, 1, 3, 2, 2, 3, 1])
    );
}

#[test]
fn an_array_keeps_its_type() {
    let folder = Folder::with(&[]);
    let halves = [0x3c00_u16, 0x8000, 0x3c00, 0x0000, 0x7e00, 0x0000];
    for (input, flags, expected) in [
        (
            npy("u2", "(3, 2)", &[9_u16, 1, 9, 1, 3, 1]),
            "--sorted",
            npy("u2", "(2, 2)", &[3_u16, 1, 9, 1]),
        ),
        (
            npy("b1", "(3, 1)", &[1_u8, 0, 1]),
            "",
            npy("b1", "(2, 1)", &[1_u8, 0]),
        ),
        (
            npy("f2", "(3, 2)", &halves),
            "--by 1",
            npy("f2", "(1, 2)", &halves[..2]),
        ),
        (
            npy("i1", "(5, 0)", &[0_i8; 0]),
            "",
            npy("i1", "(1, 0)", &[0_i8; 0]),
        ),
        (
            npy("f4", "(0, 3)", &[0_f32; 0]),
            "--sorted",
            npy("f4", "(0, 3)", &[0_f32; 0]),
        ),
    ] {
        std::fs::write(folder.0.path().join("a.npy"), input).unwrap();
        let run = folder.run(&format!("unique a.npy --device cpu -o b.npy {flags}"));
        assert_eq!((run.status, folder.read("b.npy")), (0, expected), "{run:?}");
    }
}

#[test]
fn reading_never_merges_rows_that_differ() {
    for cells in [
        ["9007199254740992", "9007199254740993"],
        ["18446744073709551616", "18446744073709551617"],
        ["0.1", "0.10000000000000000001"],
        ["007", "7"],
        ["", "0"],
        ["", "nan"],
        ["Flat 5 # A", "Flat 5 # B"],
        ["red", "Red"],
        ["12 # B", "12 # C"],
        ["\"a \"", "a"],
    ] {
        let text = format!("1,{}\n1,{}\n", cells[0], cells[1]);
        assert_eq!(unique(&text, "--count").0, "2\n", "{cells:?}");
    }
    let (rows, notes) = unique("1;0,5\n1.000;0,5\n", "");
    assert!(
        rows == "1,0.5\n1.000,0.5\n" && notes.contains("pass --decimal ,"),
        "{notes}"
    );
    assert_eq!(unique("1\t0,5\n1,250\t0,5\n", "").0, "1,0.5\n1.250,0.5\n");
    let (rows, notes) = unique("10\n007\n9\n", "--sorted");
    assert!(
        rows == "007\n10\n9\n" && notes.contains("\"007\" has a leading zero"),
        "{notes}"
    );
    assert_eq!(
        unique("1\n1.0\n+1\n-0.0\n0\nNaN\nNA\n", "").0,
        "1\n-0.0\nNaN\n"
    );
}

#[test]
fn words_and_empty_cells_are_values() {
    let people = "name,city,age\nAnn,New York,\nBob,Paris,\nAnn,New York,\nCy,\"Rome, GA\",10\nDi,,9\nEd,Paris,9.0\n";
    for (flags, expected) in [
        (
            "--by city",
            "name,city,age\nAnn,New York,\nBob,Paris,\nCy,\"Rome, GA\",10\nDi,,9\n",
        ),
        ("--columns age --sorted", "age\n\"\"\n9\n10\n"),
        (
            "--columns city --labels NAME --sorted",
            "name,city\nDi,\nAnn,New York\nBob,Paris\nCy,\"Rome, GA\"\n",
        ),
        ("--count", "5\n"),
    ] {
        assert_eq!(unique(people, flags).0, expected, "{flags}");
    }
    assert_eq!(unique("a,1\n=b+c,2\n", "").0, "a,1\n'=b+c,2\n");
}

#[test]
fn files_of_words_as_people_save_them() {
    let clean = "first name,home city,years\nAnn,New York,\nBob,Paris,1.5\n";
    for text in [
        "first name,home city,years\nAnn,New York,\nAnn,New York,\nBob,Paris,1.5\nBob,Paris,1.50\n",
        "\u{feff}Members;;\r\n\r\nfirst name;home city;years\r\nAnn;New York;\r\n;;\r\nBob;Paris;1,5\r\n",
        "Members of the club\nfirst name\thome city\tyears\n\"Ann\"\t\"New York\"\t\nBob\tParis\t1.5",
    ] {
        assert_eq!(unique(text, "").0, clean, "{text:?}");
    }
    for text in [
        "New York\nSan Jose\nLas Vegas\n",
        "Route 66\nParis\nRoute 9 West\nRoute 1\n",
        "12 Main St,Rome\n7 Elm St,Oslo\n",
    ] {
        assert_eq!(unique(text, "--no-header").0, text);
    }
    let (rows, notes) = unique("red\n#00ff00\nblue\n", "--no-header");
    assert!(
        rows == "red\n\"#00ff00\"\nblue\n" && notes.contains("--comment"),
        "{notes}"
    );
}

#[test]
fn rows_come_back_as_they_were_written() {
    for (text, flags) in [
        (
            "id,version,phone,code,ip\n1,3.10,+4712345678,1E5,192.168.100.101\n2,NA,+4787654321,2E3,192.168.100.102\n",
            "--by id",
        ),
        ("1,\"a;b\"\n2,\"c;d\"\n", ""),
        ("k\na\n\"\"\n\" a\"\n", ""),
        ("a,b\n\"\",\n1,2\n", ""),
        ("Drama|War\nComedy\nWar|Crime\n", "--no-header"),
        (
            "Student name,Exam score\nAnn,absent\nBob,71\nCy,64\n",
            "--header",
        ),
        (
            "name,city,\nAnn,x,\nBob,y,\nCy,Bern,3\nDi,Rome,4\n",
            "--header",
        ),
        ("Ann,,\nBob,,\nCy,Bern,3\nDi,Rome,4\n", "--no-header"),
        ("k,1\n-x,2\n@bob,3\n", "--verbatim"),
    ] {
        assert_eq!(unique(text, flags).0, text);
    }
    assert_eq!(
        unique("tags,n\nred;blue,1\nred;green,2\n", "--by 0").0,
        "tags,n\n\"red;blue\",1\n\"red;green\",2\n"
    );
    assert_eq!(unique("1 2\n1  2 # again\n", "").0, "1,2\n");
    assert_eq!(unique("1.234,50;x\n7;y\n", "").0, "1234.50,x\n7,y\n");
    assert_eq!(unique("1,\n2,0\n", "--columns 1").0, "\"\"\n0\n");
    for (text, expected) in [
        ("a,1\n# of things,two\n", "skipped 1 comment"),
        ("Area 51\nRoute 66\n", "--delimiter ,"),
    ] {
        assert!(unique(text, "").1.contains(expected), "{text:?}");
    }
}

#[test]
fn a_long_file_is_read_as_a_short_one() {
    let row = |k: usize| {
        format!(
            "w{},{},{}\n",
            k % 7,
            k % 11,
            if k.is_multiple_of(13) {
                String::new()
            } else {
                format!("{}.5", k % 13)
            }
        )
    };
    let distinct: String = (1..=1001).map(row).collect();
    let text = format!("{distinct}---\n,,\n{}", distinct.repeat(40));
    assert_eq!(unique(&text, "--threads 3").0, distinct);
}

#[test]
fn refusals_leave_no_file() {
    let folder = Folder::with(&[
        ("w.csv", "a,1\nb,2\n"),
        ("big.csv", "9007199254740993,0.5\n"),
    ]);
    for (line, status, expected) in [
        (
            "w.csv -o out.npy --index i.npy",
            1,
            "cannot hold \"a\"; write .csv",
        ),
        (
            "big.csv -o out.npy",
            1,
            "cannot hold 9007199254740993 beside",
        ),
        ("p.csv --by 2", 1, "column 2 is out of range"),
        ("p.csv --by 0,0:2", 1, "column 0 twice"),
        ("p.csv --memory 1K -o out.npy", 1, "bytes of working memory"),
        ("p.csv --sorted --consecutive", 2, "cannot be used with"),
        (
            "p.csv --index out.npy -o ../FOLDER/out.npy",
            2,
            "two results would go to",
        ),
        ("p.csv --inverse p.csv", 2, "would replace the input"),
    ] {
        let line = line.replace(
            "FOLDER",
            folder.0.path().file_name().unwrap().to_str().unwrap(),
        );
        let run = folder.run(&format!("unique --device cpu {line}"));
        assert!(
            run.status == status && run.err.contains(expected),
            "{line}: {run:?}"
        );
        assert_eq!(
            std::fs::read_dir(folder.0.path()).unwrap().count(),
            3,
            "{line}"
        );
    }
}
