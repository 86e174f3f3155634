//! `tuplewise product` with `--where` and `--term`.

use std::fs;

use serde_json::{Value, json};

use crate::{Folder, npy};

fn cube(values: std::ops::RangeInclusive<i64>) -> Vec<[i64; 3]> {
    let mut rows = Vec::new();
    for a in values.clone() {
        for b in values.clone() {
            rows.extend(values.clone().map(|c| [a, b, c]));
        }
    }
    rows
}

fn report(folder: &Folder, line: &str) -> Value {
    serde_json::from_str(&folder.product(&format!("{line} --json")).out).unwrap()
}

#[test]
fn where_keeps_rows_in_order_or_counts_them() {
    let folder = Folder::with(&[]);
    let filter = "--where a<b&&a^2+b^2==c^2";
    let run = folder.product(&format!("a=1:100 b=1:100 c=1:100 {filter} --count"));
    assert_eq!(run.out, "52\n");

    let mut triples = cube(1..=30);
    triples.retain(|&[a, b, c]| a < b && a * a + b * b == c * c);
    let line = format!("a=1:30 b=1:30 c=1:30 {filter}");
    let lines: String = triples
        .iter()
        .map(|[a, b, c]| format!("{a},{b},{c}\n"))
        .collect();
    assert_eq!(folder.product(&line).out, format!("a,b,c\n{lines}"));
    assert_eq!(report(&folder, &line)["count"], triples.len());
    let shape = format!("({}, 3)", triples.len());
    folder.assert_npy(&line, ["<i8", &shape], triples.as_flattened());
}

#[test]
fn formulas_go_with_every_kind_of_axis() {
    Folder::with(&[("sizes.csv", "size\n1.50\n4\n")]).assert_products(&[
        ("0:2 -1,1 --where c0*c1>0", "1,1 2,1"),
        ("a=0:2 --repeat 2 --where a0>a1 --rows 4:", "a0,a1 2,0 2,1"),
        ("a=1,2 5,6 --where A+c1==7", "a,c1 1,6 2,5"),
        (
            "x=0:0.3:0.1 w=red,-O2 --where x>0.25",
            "x,w 0.3,red 0.3,-O2",
        ),
        (
            "id=9007199254740993 x=1,2 --where x>k --set k=1",
            "id,x 9007199254740993,2",
        ),
        ("@sizes.csv --term 2*size", "size,value 1.50,3 4,8"),
        ("-2,3 --term -1*c0 --where -c0<5", "-2,2 3,-3"),
        (
            "x=1:2 --term x/3 --precision f32",
            "x,value 1,0.33333334 2,0.6666667",
        ),
        (
            "x=1:2 --term x/4 --type u8 --precision f32",
            "x,value 1,0.25 2,0.5",
        ),
        (
            "x=1:1e10 --rows 9999999998: --term x+1",
            "x,value 9999999999,10000000000 10000000000,10000000001",
        ),
        ("x=0:1e9:0.1 --rows 3:4 --term x", "x,value 0.3,0.3"),
        ("x=1:3 --where x>3", "x"),
        ("x= --term x", "x,value"),
    ]);
}

#[test]
fn the_best_rows_come_first_with_ties_by_number_and_nan_last() {
    let folder = Folder::with(&[]);
    let term = |&[a, b, c]: &[i64; 3]| (a * b - c).pow(2) + a;
    let mut rows = cube(0..=30);
    rows.sort_by_key(term);
    let line = |row @ [a, b, c]: &[i64; 3]| format!("{a},{b},{c},{}\n", term(row));
    let lines: String = rows[..10].iter().map(line).collect();
    let run = folder.product("a=0:30 b=0:30 c=0:30 --term (a*b-c)^2+a --smallest 10");
    assert_eq!(run.out, format!("a,b,c,value\n{lines}"));
    folder.assert_products(&[
        ("-1,4,9,1 --term sqrt(c0) --largest 9", "9,3 4,2 1,1 -1,nan"),
        ("0:9 --term c0%3 --where c0>2 --largest 3", "5,2 8,2 4,1"),
        ("0:9 --term c0 --smallest 0", ""),
    ]);
}

#[test]
fn reductions_count_the_kept_rows_and_number_them_all() {
    let folder = Folder::with(&[]);
    // The terms are 4, 1, 0, 1, at the rows 2, 4, 6, 8, and again a row later.
    let line = "x=0:2:0.5 w=red,7up --where x>0 --term (2*x-3)^2 --reduce";
    let run = folder.product(&format!("{line} count,sum,mean,argmin"));
    assert_eq!(run.out, "count 8\nsum 12\nmean 1.5\nargmin 6\n");
    assert!(
        run.err.contains("the argmin is row 6 (x=1.5, w=\"red\")"),
        "{run:?}"
    );

    let variance = report(&folder, &format!("{line} var --ddof 0"))["var"].as_f64();
    assert!((variance.unwrap() - 2.25).abs() < 1e-14);

    let mut found = report(
        &folder,
        &format!("{line} max,argmax --rows 3: --device cpu"),
    );
    assert!(found["seconds"].take().is_f64());
    let expected = json!({
        "device": "cpu", "seconds": null, "count": 7, "max": 4.0, "argmax": 3, "argmax_row": [0.5, "7up"],
    });
    assert_eq!(found, expected);

    let none = report(&folder, "0:3 --where c0>3 --term c0 --reduce sum,argmin");
    let found = ["count", "sum", "argmin", "argmin_row"].map(|key| none.get(key).cloned());
    assert_eq!(json!(found), json!([0, 0.0, null, null]));

    folder.product("0:99 --repeat 9 --rows 9007199254740993:9007199254740994 --term c8 --reduce max,argmax -o r.csv");
    assert_eq!(folder.read("r.csv"), b"max,93\nargmax,9007199254740993\n");
    folder.assert_npy(
        "3:5 --term c0 --reduce sum,argmax",
        ["<f8", "(2,)"],
        &[12.0, 2.0],
    );

    let run = folder.product("x=-1:1 --term 1/x --reduce sum");
    assert!(
        run.err
            .contains("first row whose term is inf is row 1 (x=0)"),
        "{run:?}"
    );
}

#[test]
fn a_npy_file_has_a_type_that_holds_the_terms_too() {
    let folder = Folder::with(&[]);
    fs::write(
        folder.0.path().join("a.npy"),
        npy("f4", "(2,)", &[0.1_f32, 2.0]),
    )
    .unwrap();
    folder.assert_npy("1,2 --term c0/4", ["<f8", "(2, 2)"], &[1.0, 0.25, 2.0, 0.5]);
    folder.assert_npy(
        "@a.npy --term 3*c0",
        ["<f4", "(2, 2)"],
        &[0.1_f32, 3.0 * 0.1, 2.0, 6.0],
    );
    folder.assert_npy(
        "1:9 --term c0^2 --largest 1 --type u8",
        ["u1", "(1, 2)"],
        &[9_u8, 81],
    );
    folder.assert_npy::<i64>("1:9 --where c0>9", ["<i8", "(0, 1)"], &[]);
}

#[test]
fn a_memory_limit_changes_no_byte() {
    let folder = Folder::with(&[]);
    let kept = cube(0..=39)
        .into_iter()
        .filter(|[a, b, c]| (a + b + c) % 3 == 0);
    let cells: Vec<f64> = kept
        .flat_map(|[a, b, c]| [a, b, c, a * b - c])
        .map(|cell| cell as f64)
        .collect();
    let shape = format!("({}, 4)", cells.len() / 4);
    for limit in ["", "--memory 1M --threads 1"] {
        let line = format!("0:39 --repeat 3 --where (c0+c1+c2)%3==0 --term c0*c1-c2 {limit}");
        folder.assert_npy(&line, ["<f8", &shape], &cells);
    }
}

#[test]
fn mistakes_leave_no_output() {
    let folder = Folder::with(&[("kept.npy", "old")]);
    for (line, status, part) in [
        ("rate=1:3 --where rte>1", 2, "rate"),
        ("x.y=1:3 --term x", 2, "`c0`"),
        ("a=1:3 --where a>", 2, "^"),
        ("a=1:3 --repeat 2 --term a", 2, "^"),
        ("a=1:3 --term a --set a=1", 2, "^"),
        ("a=1:3 --term a --set k=1", 2, "no parameter \"k\""),
        ("a=1:3 --set k=1", 2, "no --where or --term"),
        (
            "a=red,green --where a>0",
            2,
            "`a` holds words, such as \"red\"",
        ),
        (
            "value=1:3 --term value",
            2,
            "two columns are named \"value\"",
        ),
        ("1:3 --reduce sum", 2, "--term"),
        ("1:3 --smallest 1", 2, "--term"),
        ("1:3 --count --smallest 1", 2, "cannot be used with"),
        ("1:3 --count --term c0", 2, "cannot be used with"),
        (
            "1:3 --term c0 --reduce sum --largest 1",
            2,
            "cannot be used with",
        ),
        (
            "1:3 --term c0 --smallest 1 --largest 1",
            2,
            "cannot be used with",
        ),
        ("1:3 --term c0 --ddof 0", 2, "--reduce"),
        ("1:3 --type u8 --precision f32", 2, "only with a formula"),
        (
            "9007199254740993 --where sqrt(c0)>0",
            1,
            "f64, which cannot hold 9007199254740993",
        ),
        (
            "0:1e8 --term c0 --precision f32 --reduce sum",
            1,
            "pass --precision f64",
        ),
        ("0:1:1e-17 --where c0>0 --count", 1, "15 digits"),
        (
            "1:20 --term c0^2 --type u8 -o kept.npy",
            1,
            "u8 cannot hold the term 256",
        ),
    ] {
        let run = folder.run(&format!("product {line}"));
        assert!(
            run.status == status && run.out.is_empty() && run.err.contains(part),
            "{line}: {run:?}"
        );
    }
    assert_eq!(folder.read("kept.npy"), b"old");
    assert_eq!(fs::read_dir(folder.0.path()).unwrap().count(), 2);
}
