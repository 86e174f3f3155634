//! Parquet as output, which must hold what text does.

use std::fs::File;

use tuplewise_files::{Cell, ColumnType, Options, Source};

use crate::Folder;
use crate::columnar::ALIKE;

/// The table as CSV, with an empty cell for a null, and its types.
pub fn read_back(folder: &Folder, name: &str) -> (String, Vec<ColumnType>) {
    let file = File::open(folder.0.path().join(name)).unwrap();
    let source = Source::from_reader(name, file).unwrap();
    let table = source.read_typed(&Options::default()).unwrap();
    let (cells, names) = (table.values.values, table.names.unwrap());
    let line = |cells: &mut dyn Iterator<Item = Cell>| {
        let shown = cells.map(|cell| cell.shown().trim_matches('"').to_owned());
        Vec::from_iter(shown).join(",") + "\n"
    };
    let (rows, width) = cells.shape();
    let mut text = line(&mut names.iter().map(Cell::Word));
    text.extend((0..rows).map(|row| line(&mut (0..width).map(|it| cells.written(row, it)))));
    (text, (0..width).map(|it| cells.column_type(it)).collect())
}

/// A letter for each: words, i64, u64, i32, u8, f32 or f64.
pub fn types(letters: &str) -> Vec<ColumnType> {
    let of = |letter| match letter {
        'w' => ColumnType::WORDS,
        'i' => ColumnType::of::<i64>(),
        'u' => ColumnType::of::<u64>(),
        'n' => ColumnType::of::<i32>(),
        'b' => ColumnType::of::<u8>(),
        'f' => ColumnType::of::<f32>(),
        _ => ColumnType::of::<f64>(),
    };
    letters.chars().map(of).collect()
}

#[test]
fn every_subcommand_writes_it() {
    let folder = Folder::with(&[
        ("l.csv", "H,0,0\nO,3,4\nH,9,12\n"),
        ("g.csv", "k,n,x\n=a,1,\n,NA,2.5\n=a,,\n"),
    ]);
    for (line, letters, text) in [
        (
            "pairs p.csv --term distance --reduce sum,argmax -o",
            "dii",
            "sum,argmax_i,argmax_j\n30,0,2\n",
        ),
        (
            "pairs l.csv --labels 0 --term distance --cutoff 6 --per-point --reduce min,count -o",
            "wdi",
            "label,min,count\nH,5,1\nO,5,1\nH,,0\n",
        ),
        (
            "pairs l.csv --labels 0 --term squared-distance --gradient -o",
            "wdd",
            "label,c0,c1\nH,-24,-32\nO,-6,-8\nH,30,40\n",
        ),
        (
            "pairs p.csv --term distance --times p.csv -o",
            "dd",
            "c0,c1\n150,200\n90,120\n30,40\n",
        ),
        (
            "pairs g.csv --columns x --batch n --term 1 --reduce count,max -o",
            "wid",
            "system,count,max\n1,0,\nNA,0,\n,0,\n",
        ),
        (
            "distances p.csv --precision f32 -o",
            "f",
            "distance\n5\n15\n10\n",
        ),
        (
            "distances l.csv --labels 0 -o",
            "wwd",
            "i,j,distance\nH,O,5\nH,H,15\nO,H,10\n",
        ),
        (
            "distances l.csv --labels 0 --square --rows 2: -o",
            "wddd",
            "label,H,O,H_3\nH,15,10,0\n",
        ),
        (
            "histogram p.csv --bins 2 --range 0:20 -o",
            "ddi",
            "low,high,count\n0,10,1\n10,20,2\n",
        ),
        (
            "neighbors p.csv --nearest 1 -o",
            "i",
            "neighbor_0\n1\n0\n1\n",
        ),
        (
            "neighbors l.csv --labels 0 --nearest 1 -o",
            "ww",
            "i,neighbor_0\nH,O\nO,H\nH,O\n",
        ),
        (
            "neighbors l.csv --labels 0 --nearest 1 --distances",
            "wd",
            "i,distance_0\nH,5\nO,5\nH,10\n",
        ),
        ("neighbors l.csv --labels 0 --within 1 -o", "ww", "i,j\n"),
        ("neighbors p.csv --within 11 -o", "ii", "i,j\n0,1\n1,2\n"),
        (
            "neighbors p.csv --within 6 --box 50 --shifts",
            "nn",
            "shift_0,shift_1\n0,0\n",
        ),
        (
            "product a=1,2 b=-O2 c=0.5 d=18446744073709551615 -o",
            "iwdu",
            "a,b,c,d\n1,-O2,0.5,18446744073709551615\n2,-O2,0.5,18446744073709551615\n",
        ),
        (
            "product a=1:9 w=p,q --term a/4 --largest 1 -o",
            "iwd",
            "a,w,value\n9,p,2.25\n",
        ),
        (
            "product a=1:3 --term 2*a --where a>2 --type u8 -o",
            "bb",
            "a,value\n3,6\n",
        ),
        ("unique g.csv -o", "wid", "k,n,x\n=a,1,\n,,2.5\n=a,,\n"),
        ("unique g.csv --by k --counts", "i", "count\n2\n1\n"),
        (
            "columns g.csv --reduce count,var -o",
            "wid",
            "column,count,var\nn,1,\nx,1,\n",
        ),
        (
            "columns g.csv --by k --reduce sum,max -o",
            "wiidd",
            "k,n_sum,n_max,x_sum,x_max\n=a,1,1,0,\n,0,,2.5,2.5\n",
        ),
    ] {
        folder.on_cpu(&format!("{line} o.parquet"));
        let expected = (text.to_owned(), types(letters));
        assert_eq!(read_back(&folder, "o.parquet"), expected, "{line}");
    }
    folder.assert_refuses(
        "",
        1,
        &[
            (
                "distances --random 10001x1 --square -o d.parquet",
                "1 to 10000 columns",
            ),
            (
                "product a=1:3 --term a/4 --type u8 -o d.parquet",
                "u8 cannot hold the term 0.25",
            ),
        ],
    );
}

#[test]
fn distinct_rows_keep_their_types_and_nulls() {
    let folder = Folder::with_tables();
    for (file, _) in ALIKE {
        let line = format!("unique {file} --columns 0,2:");
        folder.on_cpu(&format!("{line} -o o.parquet"));
        assert_eq!(
            folder.on_cpu("unique o.parquet").out,
            folder.on_cpu(&line).out
        );
        let options = Options {
            columns: vec!["0".into(), "2:".into()],
            ..Options::default()
        };
        let source = Source::open(&folder.0.path().join(file)).unwrap();
        let cells = source.read_typed(&options).unwrap().values.values;
        let types = Vec::from_iter((0..cells.shape().1).map(|it| cells.column_type(it)));
        assert_eq!(read_back(&folder, "o.parquet").1, types, "{file}");
    }
    folder.on_cpu("unique awkward.parquet --columns gaps,word,float -o o.parquet");
    let report = folder.report("columns o.parquet --by gaps,word,float");
    let keys = r#"[[null,null,"","nan"],[1.0,null,null,null],[3.0,4.0,"",0.1]]"#;
    assert_eq!(report["keys"].to_string(), keys);
}

#[test]
fn a_memory_limit_makes_more_row_groups_of_the_same_rows() {
    let folder = Folder::with(&[]);
    let line = "product a=1:150 w=p,qq,rrr b=0:9.9:0.1";
    folder.on_cpu(&format!("{line} -o one.parquet"));
    folder.on_cpu(&format!("{line} --memory 1M -o several.parquet"));
    assert_ne!(folder.read("one.parquet"), folder.read("several.parquet"));
    for name in ["one.parquet", "several.parquet"] {
        assert!(
            read_back(&folder, name).0 == folder.on_cpu(line).out,
            "{name}"
        );
    }
}

#[test]
fn an_empty_label_is_null() {
    let folder = Folder::with(&[("t.csv", "name,x\na,1\n,2\n")]);
    for job in ["unique", "pairs --term distance --per-point"] {
        folder.on_cpu(&format!("{job} t.csv --labels name -o t.parquet"));
        let report = folder.report("columns t.parquet --by name");
        assert_eq!(report["keys"], serde_json::json!([["a"], [null]]), "{job}");
    }
}
