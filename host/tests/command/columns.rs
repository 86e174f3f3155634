//! `tuplewise columns`, as a shell runs it.

use serde_json::{Value, json};

use crate::{Folder, npy};

const SALES: &str = "shop,year,items,price\nRome,2024,3,0.5\nOslo,2024,5,1.5\nRome,2025,2,2\n,2024,1,4\nRome,2024,7,1\n";

#[track_caller]
fn columns(text: &str, flags: &str) -> String {
    let run = Folder::with(&[("t.csv", text)]).run(&format!("columns t.csv --device cpu {flags}"));
    assert_eq!(run.status, 0, "{text:?} {flags}: {run:?}");
    run.out
}

#[track_caller]
fn report(text: &str, flags: &str) -> Value {
    serde_json::from_str(&columns(text, &format!("{flags} --json"))).unwrap()
}

#[test]
fn a_row_for_each_column() {
    assert_eq!(columns("3,6\n5,1\n2,7\n", ""), "sum\n10\n14\n");
    assert_eq!(
        columns("3,5,2\n6,1,7\n", "--transpose --reduce SUM,argmin"),
        "sum,argmin\n10,2\n14,1\n"
    );
    assert_eq!(
        columns(
            SALES,
            "--columns price,items --reduce max,count,mean,var,std,min,argmax --ddof 4"
        ),
        format!(
            "column,max,count,mean,var,std,min,argmax\nprice,4,5,1.8,7.3,{},0.5,3\nitems,7,5,3.6,23.2,{},1,4\n",
            7.3_f64.sqrt(),
            23.2_f64.sqrt()
        )
    );
}

#[test]
fn json_has_a_list_for_each_reduction() {
    let found = report(SALES, "--labels shop --columns 2: --reduce sum,argmax,sum");
    assert_eq!(
        (&found["sum"], &found["columns"]),
        (&json!([18, 9.0]), &json!(["items", "price"]))
    );
    assert_eq!(
        (&found["argmax"], &found["argmax_labels"]),
        (&json!([4, 3]), &json!(["Rome", ""]))
    );
    assert!(found["device"] == "cpu" && found["seconds"].is_f64());

    let empty = report("a,b\n", "--reduce sum,min");
    assert_eq!(
        (&empty["sum"], &empty["min"]),
        (&json!([0, 0]), &json!([null, null]))
    );
    let edges = report("inf,-inf,nan\ninf,-inf,1\n", "--reduce min,argmin");
    assert_eq!(
        (&edges["min"], &edges["argmin"]),
        (&json!(["inf", "-inf", "nan"]), &json!([0, 0, 0]))
    );
}

#[test]
fn integers_stay_exact_in_long_files_too() {
    let row = format!(
        "{},{},-9007199254740993,9007199254740993,007\n",
        1_u64 << 62,
        u64::MAX
    );
    let text = format!(
        "{}1,1,1,0.5,1\n{}",
        "0,0,0,0,0\n".repeat(30_000),
        row.repeat(3)
    );
    let sums =
        "13835058055282163713,55340232221128654846,-27021597764222978,2.7021597764222976e+16,22";
    assert_eq!(
        columns(&text, ""),
        format!("sum\n{}\n", sums.replace(',', "\n"))
    );
    assert!(columns(&text, "--json").contains("[13835058055282163713,55340232221128654846,"));
    assert_eq!(
        columns(
            "2000000001\n2000000004\n2000000007\n2000000012\n",
            "--reduce mean,var"
        ),
        "mean,var\n2000000006,22\n"
    );
}

#[test]
fn whole_numbers_that_cannot_stay_exact_get_a_note() {
    let run = Folder::with(&[("t.csv", "0.5,-1\n1,18446744073709551615\n")]).run("columns t.csv");
    assert!(
        run.status == 0 && run.err.contains("column 1 as floats"),
        "{run:?}"
    );
}

#[test]
fn a_row_for_each_group() {
    for (flags, expected) in [
        (
            "--by shop --columns items,price",
            "shop,items_sum,price_sum\nRome,12,3.5\nOslo,5,1.5\n,1,4\n",
        ),
        (
            "--by year,shop --sorted --columns items --reduce count,argmax",
            "year,shop,count,items_argmax\n2024,,1,3\n2024,Oslo,1,1\n2024,Rome,2,4\n2025,Rome,1,2\n",
        ),
        (
            "--by 1 --labels 0 --consecutive --reduce max",
            "year,items_max,price_max\n2024,5,1.5\n2025,2,2\n2024,7,4\n",
        ),
        (
            "--by 0:2 --columns price --reduce var",
            "shop,year,price_var\nRome,2024,0.125\nOslo,2024,nan\nRome,2025,nan\n,2024,nan\n",
        ),
    ] {
        assert_eq!(columns(SALES, flags), expected, "{flags}");
        let saved = format!(
            "Sales;;;\r\n{}",
            SALES
                .replace(',', ";")
                .replace('.', ",")
                .replace('\n', "\r\n")
        );
        assert_eq!(columns(&saved, flags), expected, "{flags}");
    }
    assert_eq!(
        columns("1,007\n2,7\n3,007\n", "--by 1"),
        "c1,c0_sum\n007,4\n7,2\n"
    );
    assert_eq!(
        columns("k\na\nb\na\n", "--by k --reduce count"),
        "k,count\na,2\nb,1\n"
    );
    assert_eq!(
        report(SALES, "--by shop --reduce count")["count"],
        json!([3, 1, 1])
    );
    let found = report(SALES, "--by shop --columns 2:");
    assert_eq!(
        (&found["groups"], &found["keys"]),
        (&json!(3), &json!([["Rome"], ["Oslo"], [""]]))
    );
    assert_eq!(found["sum"], json!([[12, 3.5], [5, 1.5], [1, 4.0]]));
}

#[test]
fn arrays_in_and_out() {
    let folder = Folder::with(&[]);
    std::fs::write(
        folder.0.path().join("a.npy"),
        npy("u1", "(3, 2)", &[200_u8, 1, 250, 0, 100, 1]),
    )
    .unwrap();
    for (flags, expected) in [
        (
            "--reduce sum,min",
            npy("i8", "(2, 2)", &[550_i64, 100, 2, 0]),
        ),
        (
            "--by 1 --reduce mean --sorted",
            npy("f8", "(2, 2)", &[0.0, 250.0, 1.0, 150.0]),
        ),
    ] {
        let run = folder.run(&format!("columns a.npy --device cpu -o b.npy {flags}"));
        assert_eq!((run.status, folder.read("b.npy")), (0, expected), "{run:?}");
    }
    assert_eq!(
        columns("0.1,16777217\n", "--precision f32 --reduce sum,max"),
        "sum,max\n0.10000000149011612,0.1\n16777217,16777217\n"
    );
}

#[test]
fn refusals_name_the_cause() {
    let folder = Folder::with(&[("s.csv", SALES), ("typo.csv", "a,1\nb,2o\n")]);
    for (line, status, expected) in [
        (
            "s.csv --columns 0:",
            1,
            "line 2, column 0 (\"shop\"): \"Rome\" is not a number; pass --labels 0",
        ),
        (
            "typo.csv --by 0",
            1,
            "line 2, column 1: \"2o\" is not a number",
        ),
        ("s.csv --by town", 1, "no column is named \"town\""),
        ("s.csv --by shop -o out.npy", 1, "cannot hold \"Rome\""),
        ("p.csv --sorted", 2, "need --by"),
        ("p.csv --reduce median", 2, "invalid value"),
    ] {
        let run = folder.run(&format!("columns --device cpu {line}"));
        assert!(
            run.status == status && run.err.contains(expected),
            "{line}: {run:?}"
        );
    }
}

#[test]
fn a_mean_is_between_the_extremes() {
    assert_eq!(
        columns(&"1000000000000.2\n".repeat(1000), "--reduce mean,max"),
        "mean,max\n1000000000000.2,1000000000000.2\n"
    );
}

#[test]
fn a_sum_is_right_where_its_parts_overflow() {
    assert_eq!(
        columns("1.5e308\n1.5e308\n-1.5e308\n", "--reduce sum,mean"),
        "sum,mean\n1.5e+308,5e+307\n"
    );
}
