//! What the cells of a text mean: missing values, words beside numbers, spellings and integers.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{Folder, npy};

const MIN: &str = "pairs --term distance --reduce min";
const MISSING: [&str; 11] = [
    "", "NA", "na", "N/A", "NULL", "Null", "None", "NONE", "?", "\\N", "#N/A",
];

#[track_caller]
fn report(text: impl AsRef<[u8]>, line: &str) -> Value {
    let run = Folder::piped(text, &format!("{line} --json"));
    assert_eq!(run.status, 0, "{line}: {run:?}");
    serde_json::from_str(&run.out).unwrap()
}

#[track_caller]
fn assert_refused(text: impl AsRef<[u8]>, line: &str, part: &str) {
    let run = Folder::piped(text, line);
    assert!(run.status == 1 && run.err.contains(part), "{line}: {run:?}");
}

#[test]
fn columns_skips_missing_cells_and_a_missing_coordinate_is_nan() {
    for cell in MISSING {
        let text = format!("a,b\n1,2\n3,{cell}\n5,6\n");
        #[rustfmt::skip]
        Folder::assert_gives(&[
            (&text, "columns --reduce sum,mean,count", "column,sum,mean,count\na,9,3,3\nb,8,4,2\n", ""),
            (&text, "distances --metric sqeuclidean", "nan\n32\nnan\n", ""),
        ]);
    }
    let text = "k,t\na,1700000000123456789\na,1700000000123456791\nb,NA\n";
    let found = report(text, "columns --by k --reduce max,sum,count,mean,argmin");
    assert_eq!(found["max"], json!([[1700000000123456791_u64], [null]]));
    assert_eq!(found["sum"], json!([[3400000000246913580_u64], [0]]));
    assert_eq!(
        (&found["count"], &found["argmin"]),
        (&json!([2, 0]), &json!([[0], [null]]))
    );
    assert_eq!(found["mean"][1], json!([null]));
}

#[test]
fn a_group_has_a_count_for_each_column_if_they_differ() {
    let text = "k,x,y\na,1,\na,2,0.5\nb,3,1\n";
    #[rustfmt::skip]
    Folder::assert_gives(&[
        (text, "columns --by k --reduce count,sum", "k,x_count,x_sum,y_count,y_sum\na,2,3,1,0.5\nb,1,3,1,1\n", ""),
        (text, "columns --by k --reduce count --columns y", "k,count\na,1\nb,1\n", ""),
    ]);
    assert_eq!(
        report(text, "columns --by k --reduce count")["count"],
        json!([[2, 1], [1, 1]])
    );
}

#[test]
fn nan_spreads_unless_it_is_skipped() {
    let text = "9007199254740993,0.5\nnan,NaN\n,1\n";
    Folder::assert_gives(&[
        (text, "columns", "sum\nnan\nnan\n", ""),
        (
            text,
            "columns --skip-nan",
            "sum\n9007199254740993\n1.5\n",
            "",
        ),
    ]);
    let array = npy("f4", "(3, 2)", &[1.0, 2.0, 1.0, f32::NAN, 7.0, f32::NAN]);
    assert_eq!(
        report(&array, "columns --skip-nan --reduce count")["count"],
        json!([3, 1])
    );
    assert_eq!(
        report(&array, "columns --skip-nan --by 0 --reduce max")["max"],
        json!([[2.0], [null]])
    );
}

#[test]
fn long_files_with_gaps_and_words_give_what_plain_loops_do() {
    let mut random = fastrand::Rng::with_seed(1);
    for rarity in [2, 50, 20_000] {
        let (mut text, mut expected) = (String::from("k,day,n,remark,x\n"), BTreeMap::new());
        for row in 0..30_000 {
            let key = random.u8(..5);
            let (counts, sums) = expected.entry(key).or_insert(([0; 2], [0; 2]));
            let [whole, half] = [0, 1].map(|column| {
                if random.u32(..rarity) == 0 {
                    return random.choice(MISSING).unwrap().to_owned();
                }
                let value = random.i64(-999..999);
                (counts[column], sums[column]) = (counts[column] + 1, sums[column] + value);
                (value as f64 / (1 + column) as f64).to_string()
            });
            let remark = if row % 7000 == 6999 { "late" } else { "" };
            text += &format!("{key},2024-01-0{},{whole},{remark},{half}\n", key + 1);
        }
        let found = report(&text, "columns --by k --sorted --reduce count,sum,min");
        assert_eq!(found["columns"], json!(["n", "x"]));
        for (group, (counts, sums)) in expected.into_values().enumerate() {
            assert_eq!(found["sum"][group], json!([sums[0], sums[1] as f64 / 2.0]));
            let count = &found["count"][group];
            assert!(
                *count == json!(counts) || json!([count, count]) == json!(counts),
                "{count}"
            );
        }
    }
}

#[test]
fn columns_leaves_out_a_column_without_numbers_but_not_one_with_a_typo() {
    #[rustfmt::skip]
    Folder::assert_gives(&[
        ("k,day,v\na,2024-01-01,2\n", "columns --by k", "k,v_sum\na,2\n", "left out column \"day\""),
        ("a,9007199254740993,b,1\nc,2,,2\n", "columns", "sum\n9007199254740995\n3\n", "columns 0, 2"),
        ("k,name\na,Nan\na,Al\n", "columns --by k --reduce count", "k,count\na,2\n", "\"name\""),
        ("film,v\n1917,1\nUp,2\nJaws,3\n", "columns", "column,sum\nv,6\n", "left out column \"film\""),
        (&format!("zip,v\n{}10115,1\n", "N1,1\nEC1,1\n".repeat(4000)), "columns", "column,sum\nv,8001\n", "\"zip\""),
        ("ip,v\n192.168.100.200,1.5\n10.0.0.1,2\n1.1.1.1,3\n", "columns", "column,sum\nv,6.5\n", "\"ip\""),
        ("v,w\n1,\n2,NA\n", "columns --reduce sum,count", "column,sum,count\nv,3,2\nw,0,0\n", ""),
    ]);
    assert_refused(
        "v,w\n1,2\n3,4o\n",
        "columns",
        "line 3, column 1 (\"w\"): \"4o\"",
    );
    assert_refused(
        "v,w\n1,2o\n3,4\n",
        "columns",
        "line 2, column 1 (\"w\"): \"2o\"",
    );
    assert_refused(
        format!("v,w\n{}2,5\n", "1,a\n".repeat(9000)),
        "columns",
        "line 9002 has a number",
    );
    assert_refused(
        "k,v\na,1\n",
        "columns --columns k,v",
        "\"a\" is not a number",
    );
    assert_refused(
        "v,w\n1,n.d.\n2,n.d.\n3,n.d.\n4,5\n",
        "columns",
        "\"n.d.\" is not a number",
    );
    assert_refused("k\na\nb\n", "columns", "\"a\" is not a number");
}

#[test]
fn the_header_shows_the_delimiter_whatever_signs_the_cells_hold() {
    let tags = "k,tags,v\na,1;2;3,5\nb,4;5;6,7\n";
    #[rustfmt::skip]
    Folder::assert_gives(&[
        (tags, "columns", "column,sum\nv,12\n", "\"tags\""),
        (tags, "unique --columns 2", "v\n5\n7\n", ""),
        ("place,v\n40.5 -74,1\n41 -73,2\n", "columns", "column,sum\nv,3\n", "\"place\""),
        ("k|v\na|1,5\nb|2,5\n", "columns", "column,sum\nv,4\n", ""),
        ("Survey, May\n1,5;2\n3,5;4\n", "columns", "sum\n5\n6\n", ""),
        ("x,mm y,mm\n1,5 2,5\n", "columns", "column,sum\n\"x,mm\",1.5\n\"y,mm\",2.5\n", ""),
        ("mass,kg;n\n1,5;2\n3,5;4\n", "columns", "column,sum\n\"mass,kg\",5\nn,6\n", ""),
    ]);
}

#[test]
fn fortran_drops_the_e_of_a_long_exponent() {
    #[rustfmt::skip]
    Folder::assert_gives(&[
        ("1.0 0.25-101\n2.0 0.25-101\n", "columns", "sum\n3\n5e-102\n", ""),
        ("-1.5+101\n-.5+100\n", "columns --reduce min,max", "min,max\n-1.5e+101,-5e+99\n", ""),
    ]);
    for range in ["10-101", "0.5-10", "12.5-100"] {
        assert_refused(format!("1\n{range}\n"), "columns", "is not a number");
    }
}

#[test]
fn an_identifier_is_no_coordinate_unless_it_is_chosen() {
    let with = |name| format!("{name},x,y\n101,0,0\n205,3,4\n309,3,4\n");
    for name in ["id", "Index", "label", "user_id", "objID", "Row No."] {
        Folder::assert_gives(&[(&with(name), MIN, "min 0\n", "out of the coordinates")]);
    }
    for name in ["grid", "RAPID", "NO", "heat index"] {
        Folder::assert_gives(&[(&with(name), MIN, "min 104\n", "")]);
    }
    let text = with("id");
    #[rustfmt::skip]
    Folder::assert_gives(&[
        (&text, &format!("{MIN} --columns id,x,y"), "min 104\n", ""),
        (&text, &format!("{MIN} --columns 0:"), "min 104\n", ""),
        (&text, "pairs --term r*(id_j-id_i)", "sum 1560\n", ""),
        (&text, "pairs --term distance --weights id", "sum 259570\n", ""),
        (&text, "columns", "column,sum\nid,615\nx,6\ny,8\n", ""),
        ("index,x\n0.5,0\n3.5,4\n", MIN, "min 5\n", ""),
        ("id\n1\n4\n", MIN, "min 3\n", "for want of others"),
        ("row,x\n1,0\n5,3\n", MIN, "min 3\n", "out of the coordinates"),
        ("row,col\n1,0\n5,3\n", MIN, "min 5\n", ""),
        ("# id x y\n101 0 0\n205 3 4\n", MIN, "min 5\n", "out of the coordinates"),
        ("# cluster centres\n0 0\n3 4\n", MIN, "min 5\n", ""),
    ]);
}

#[test]
fn an_integer_that_the_job_would_round_is_refused_unless_the_precision_is_given() {
    let text = "1700000000000000001\n1700000000000000100\n";
    let rounding = "f64 would round the integer 1700000000000000001 to 1700000000000000000";
    for line in [
        "distances",
        MIN,
        "neighbors --nearest 1",
        "histogram --bins 1 --range 0:1",
    ] {
        assert_refused(text, line, rounding);
    }
    assert_refused("0.5\n".repeat(9000) + text, "distances", "line 9001");
    assert_refused(
        npy("i8", "(2,)", &[0, -(1_i64 << 53) - 1]),
        "distances",
        "row 1, column 0: f64 would round the integer -9",
    );
    let beside = "x,t\n0,1\n1,1700000000000000001\n";
    assert_refused(beside, "pairs --columns x --term t_j-t_i", rounding);
    assert_refused(beside, "pairs --weights t --term distance", rounding);
    assert_refused(
        npy("u8", "(1, 2)", &[0, u64::MAX]),
        "pairs --weights 1 --term distance",
        "would round",
    );
    #[rustfmt::skip]
    Folder::assert_gives(&[
        (text, "distances --precision f64", "0\n", ""),
        (beside, "distances --columns x", "1\n", ""),
        ("1700000000000000000\n1700000000000000256\n", "distances", "256\n", ""),
        ("1.700000000000000001e18\n1.7e18\n", "distances", "0\n", ""),
    ]);

    let folder = Folder::with(&[("w.txt", "16777217\n1\n")]);
    let line = "--random 2x1 --term distance --weights w.txt";
    folder.assert_refuses(
        "pairs",
        1,
        &[(line, "f32 would round the integer 16777217 to 16777216")],
    );
    folder.pairs(&format!("{line} --precision f32"));
}

#[test]
fn keys_and_kept_rows_come_out_as_they_went_in() {
    let lists = "k,n\n\"1,2\",1\n\"1,20\",1\n\"3,4\",1\n";
    let sections = "section,n\n2.1,1\n2.10,1\n";
    #[rustfmt::skip]
    Folder::assert_gives(&[
        (lists, "unique --by k --count", "3\n", ""),
        (lists, "unique", lists, ""),
        (lists, "columns --by k", "k,n_sum\n\"1,2\",1\n\"1,20\",1\n\"3,4\",1\n", ""),
        (lists, "unique --by k --count --decimal ,", "2\n", "--text"),
        (sections, "columns --by section", "section,n_sum\n2.1,2\n", "\"2.1\" and \"2.10\" as one number; --text"),
        (sections, "unique --count", "1\n", "--text"),
        (sections, "columns --by section --text section", "section,n_sum\n2.1,1\n2.10,1\n", ""),
        (sections, "unique --text 0", sections, ""),
        ("1,5;a\n-1.234,5;a\n", "unique", "1.5,a\n-1234.5,a\n", ""),
        ("k\tn\n1,2\t1\n3,4\t1\n", "columns --by k --text k", "k,n_sum\n\"1,2\",1\n\"3,4\",1\n", ""),
        ("k,n\nNA,1\nNone,1\n", "unique --count", "2\n", ""),
    ]);
    assert!(
        !Folder::piped("2.10,a\n2.1,b\n2.10,a\n", "unique")
            .err
            .contains("--text")
    );
    assert_refused(
        sections,
        "columns --by section --text n",
        "not among the keys",
    );
}

#[test]
fn distinct_keys_stay_distinct_in_json() {
    let keys = |cells: &[&[u8]]| {
        let rows = cells.iter().flat_map(|cell| [cell, &b",1\n"[..]].concat());
        let text = Vec::from_iter(b"k,n\n".iter().copied().chain(rows));
        report(text, "columns --by k")["keys"].take()
    };
    assert_eq!(
        keys(&[b"caf\xe9", b"caf\xe8", "café".as_bytes()]),
        json!([["café"], ["cafè"], ["cafÃ©"]])
    );
    assert_eq!(
        keys(&[b"9007199254740993", b"9007199254740992", b"", b"NA", b"0"]),
        json!([
            [9007199254740993_u64],
            [9007199254740992_u64],
            [""],
            [null],
            [0]
        ])
    );
    assert_eq!(
        keys(&[b"0.5", b"inf", b"-inf", b"nan"]),
        json!([[0.5], ["inf"], ["-inf"], ["nan"]])
    );
}

#[test]
fn a_missing_number_is_nan_in_an_array() {
    let folder = Folder::with(&[("t.csv", "a,b\n1,\n2,NA\n3,4\n")]);
    folder.on_cpu("unique t.csv -o u.npy");
    let expected = [1.0, f64::NAN, 2.0, f64::NAN, 3.0, 4.0];
    assert_eq!(folder.read("u.npy"), npy("f8", "(3, 2)", &expected));
}

#[test]
fn a_word_and_a_run_of_years_are_a_header() {
    #[rustfmt::skip]
    Folder::assert_gives(&[
        ("land,2023,2024\na,1,2\nb,3,4\n", "columns", "column,sum\n2023,4\n2024,6\n", "as the header"),
        ("land,1990,2000,2010\na,1,2,3\n", "columns", "column,sum\n1990,1\n2000,2\n2010,3\n", "as the header"),
        ("rent,1950,2010\nfood,1,2\n", "columns", "sum\n1951\n2012\n", "as data"),
        ("a,2023,2024\nb,2001,2007\n", "columns", "sum\n4024\n4031\n", ""),
    ]);
}
