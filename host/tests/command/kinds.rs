//! `tuplewise histogram --by`.

use std::f64::consts::PI;
use std::fs;

use serde_json::json;

use crate::cloud::{BOX, assert_close, cloud, distance, pairs};
use crate::lattice::flattened;
use crate::parquet_output::{read_back, types};
use crate::{Folder, npy};

const BIN: &str = "--bins 1 --range 0:9";
const WATER: &str = "kind,x\nO,0\nH,1\nH,3\n";
const OF_WATER: &str = "kind_i,kind_j,low,high,count\nH,H,0,9,1\nH,O,0,9,2\nO,O,0,9,0\n";

#[test]
fn a_trajectory_has_a_partial_g_for_each_pair_of_species() {
    let species = |row: usize| [2, 0, 1, 0, 0][row % 5];
    let frames = [cloud(40, 1), cloud(55, 2)];
    let (mut text, mut counts, mut totals) = (String::new(), [[0.0; 2]; 6], [0.0; 6]);
    for points in &frames {
        text += &format!("{}\nLattice=\"4 0 0 0 5 0 0 0 6\"\n", points.len());
        for (row, [x, y, z]) in points.iter().enumerate() {
            text += &format!("{} {x} {y} {z}\n", ["H", "Na", "O"][species(row)]);
        }
        for (i, j) in pairs(points.len()) {
            let group: usize = [[0, 1, 2], [1, 3, 4], [2, 4, 5]][species(i)][species(j)];
            totals[group] += 1.0;
            let r = distance(points[i], points[j], BOX);
            if r < 1.9 {
                counts[group][usize::from(r >= 0.95)] += 1.0;
            }
        }
    }
    let shells = [1.0, 7.0].map(|balls| balls * 4.0 / 3.0 * PI * 0.95_f64.powi(3) / 120.0);
    let g = (0..12).map(|cell| counts[cell / 2][cell % 2] / totals[cell / 2] / shells[cell % 2]);

    let folder = Folder::with(&[("t.xyz", &text)]);
    let line = "histogram t.xyz --bins 2 --range 0:1.9 --rdf --by species";
    let report = folder.report(line);
    let groups = [
        ["H", "H"],
        ["H", "Na"],
        ["H", "O"],
        ["Na", "Na"],
        ["Na", "O"],
        ["O", "O"],
    ];
    assert_eq!(report["groups"], json!(groups));
    assert_eq!(report["edges"], json!([0.0, 0.95, 1.9]));
    assert_eq!(
        report["counts"],
        json!(counts.map(|bins| bins.map(|count| count as u64)))
    );
    assert_close(&flattened(&report["g"]), &Vec::from_iter(g));
    assert_eq!(report["g"].as_array().unwrap().len(), 6);
    let run = folder.on_cpu(line);
    assert!(
        run.out
            .starts_with("kind_i,kind_j,low,high,count,g\nH,H,0,0.95,")
            && run.err.is_empty(),
        "{run:?}"
    );
}

#[test]
fn kinds_are_read_as_people_save_them() {
    let line = |by: &str| format!("histogram {BIN} --by {by}");
    let [by_name, by_number] = ["kind", "0"].map(line);
    Folder::assert_gives(&[
        (WATER, &by_name, OF_WATER, ""),
        ("O 0\nH 1\nH 3\n", &by_number, OF_WATER, ""),
        (
            "\u{feff}x;Kind\r\n0,5;O\r\n1,5;H\r\n3,5;H\r\n;\r\n",
            &by_name,
            OF_WATER,
            "",
        ),
        (",kind,x\n0,O,0\n1,H,1\n2,H,3\n", &by_name, OF_WATER, ""),
        (
            "\"kind\",\"x\"\n\"O\",\"0\"\n\"\",\"\"\n\"H\",\"1\"\n\"H\",\"3\"\n",
            &by_name,
            OF_WATER,
            "",
        ),
        ("kind, x\nO, 0\n H , 1\nH, 3\n", &by_name, OF_WATER, ""),
    ]);
    let folder = Folder::with(&[
        ("w.csv", WATER),
        ("x.csv", "0\n1\n3\n"),
        ("row.csv", "0,1,3\n"),
        ("k.txt", "O\nH\nH\n"),
        ("named.csv", "element\nO\nH\nH\n"),
    ]);
    folder.on_cpu("unique w.csv -o w.parquet");
    for input in [
        "w.parquet --by kind",
        "x.csv --by k.txt",
        "x.csv --by named.csv",
        "row.csv --transpose --by k.txt",
        "--random 3x2 --by k.txt",
    ] {
        assert_eq!(
            folder.on_cpu(&format!("histogram {input} {BIN}")).out,
            OF_WATER,
            "{input}"
        );
    }
}

#[test]
fn numbers_are_sorted_by_value_and_keep_their_digits() {
    let folder = Folder::with(&[
        ("n.csv", "x,id\n0,10\n1,2.50\n3,1e1\n"),
        ("i.csv", "x,id\n0,10\n1,-2\n"),
    ]);
    let run = folder.on_cpu(&format!("histogram n.csv --header --by id {BIN}"));
    assert_eq!(
        run.out,
        "kind_i,kind_j,low,high,count\n2.50,2.50,0,9,0\n2.50,10,0,9,2\n10,10,0,9,1\n"
    );
    assert_eq!(
        run.err,
        "note: n.csv: took \"10\" and \"1e1\" as one kind\n"
    );
    let report = folder.report(&format!("histogram i.csv --by id {BIN}"));
    assert_eq!(report["groups"], json!([[-2, -2], [-2, 10], [10, 10]]));

    let array = npy("f4", "(2, 2)", &[70_f32, 0.0, 8.0, 1.0]);
    fs::write(folder.0.path().join("a.npy"), array).unwrap();
    folder.on_cpu(&format!("histogram a.npy --by 0 {BIN} -o h.npy"));
    let rows = [
        [8., 8., 0., 9., 0.],
        [8., 70., 0., 9., 1.],
        [70., 70., 0., 9., 0_f64],
    ];
    assert_eq!(folder.read("h.npy"), npy("f8", "(3, 5)", &rows));
}

#[test]
fn words_reach_every_kind_of_file() {
    let folder = Folder::with(&[("w.csv", WATER), ("odd.csv", "kind,x\n\"a,\"\"b\",0\n")]);
    let line = format!("histogram w.csv --by kind {BIN}");
    folder.on_cpu(&format!("{line} -o h.parquet"));
    assert_eq!(
        read_back(&folder, "h.parquet"),
        (OF_WATER.into(), types("wwddi"))
    );
    let run = folder.on_cpu(&format!("{line} -o h.npy"));
    assert!(run.err.contains("0 for \"H\", 1 for \"O\""), "{run:?}");
    let rows = [
        [0., 0., 0., 9., 1.],
        [0., 1., 0., 9., 2.],
        [1., 1., 0., 9., 0_f64],
    ];
    assert_eq!(folder.read("h.npy"), npy("f8", "(3, 5)", &rows));
    let run = folder.on_cpu(&format!("histogram odd.csv --by kind {BIN}"));
    assert!(
        run.out.ends_with("\n\"a,\"\"b\",\"a,\"\"b\",0,9,0\n"),
        "{run:?}"
    );
}

#[test]
fn two_sets_pair_each_kind_with_each() {
    let folder = Folder::with(&[
        ("w.csv", WATER),
        ("s.csv", "kind,x\nNa,0\nH,1\nNa,2\nNa,4\n"),
        ("z.csv", "x,z\n0,11\n1,1\n2,11\n"),
        ("x.csv", "0\n1\n3\n"),
        ("k.txt", "O\nH\nH\n"),
    ]);
    for (input, groups, counts) in [
        (
            "w.csv s.csv --by kind",
            json!([["H", "H"], ["H", "Na"], ["O", "H"], ["O", "Na"]]),
            json!([[2], [6], [1], [3]]),
        ),
        (
            "w.csv z.csv --by kind --other-by z",
            json!([["H", 1], ["H", 11], ["O", 1], ["O", 11]]),
            json!([[2], [4], [1], [2]]),
        ),
        (
            "x.csv w.csv --other-by kind",
            json!([[0, "H"], [0, "O"]]),
            json!([[6], [3]]),
        ),
        (
            "w.csv x.csv --by kind --other-by none",
            json!([["H", 0], ["O", 0]]),
            json!([[6], [3]]),
        ),
        (
            "x.csv x.csv --by k.txt",
            json!([["H", 0], ["O", 0]]),
            json!([[6], [3]]),
        ),
    ] {
        let report = folder.report(&format!("histogram {input} {BIN}"));
        assert_eq!(
            [&report["groups"], &report["counts"]],
            [&groups, &counts],
            "{input}"
        );
    }
}

#[test]
fn kinds_go_with_axes_weights_batches_and_metrics() {
    let folder = Folder::with(&[(
        "a.csv",
        "s,kind,x,w\n0,O,0,2\n0,H,1,3\n0,H,3,5\n1,O,9,7\n1,H,8,1\n",
    )]);
    let report = |line| {
        folder.report(&format!(
            "histogram a.csv --by kind --batch s --weights w {line}"
        ))
    };
    let of_axes = report("--axis r 0:3:2 --axis kind_i=='O' 0:1:2");
    let none = [[0, 0], [0, 0]];
    assert_eq!(
        of_axes["counts"],
        json!([[[0, 0], [1, 0]], [[0, 2], [0, 1]], none])
    );
    assert_eq!(of_axes["weights"][1], json!([[0.0, 13.0], [0.0, 10.0]]));
    let of_a_metric = report("--metric sqeuclidean --bins 3 --range 0:9");
    assert_eq!(
        of_a_metric["counts"],
        json!([[0, 1, 0], [2, 0, 1], [0, 0, 0]])
    );
}

#[test]
fn no_points_have_no_groups() {
    let folder = Folder::with(&[("none.csv", "kind,x\n")]);
    let line = format!("histogram none.csv --by kind {BIN}");
    assert_eq!(folder.on_cpu(&line).out, "kind_i,kind_j,low,high,count\n");
    let report = folder.report(&line);
    assert_eq!([&report["groups"], &report["counts"]], [&json!([]); 2]);
}

#[test]
fn bad_kinds_are_refused() {
    let distinct = |count| String::from_iter((0..count).map(|row| format!("0,{row}\n")));
    let folder = Folder::with(&[
        ("w.csv", WATER),
        ("word.csv", "kind,x\nO,0\n,1\n"),
        ("number.csv", "kind,x\n1,0\n2,1\nNA,2\n"),
        ("nan.csv", "kind,x\nnan,0\n1.5,1\n"),
        ("many.csv", &distinct(1025)),
        ("most.csv", &distinct(1024)),
        ("short.txt", "1\n2\n"),
    ]);
    folder.assert_refuses(
        "histogram --bins 200 --range 0:9 -o h.csv",
        1,
        &[
            (
                "word.csv --by kind",
                "word.csv: the kind of row 1 is missing",
            ),
            ("number.csv --by kind", "row 2 is missing"),
            ("nan.csv --by kind", "row 0 is missing"),
            ("many.csv --by 1", "1025 kinds"),
            (
                "most.csv --by 1",
                "524800 pairs of kinds are too many cells",
            ),
            (
                "w.csv --by knid",
                "the kinds are neither a file nor a column",
            ),
            ("w.csv p.csv --by kind", "p.csv: "),
            ("w.csv --by kind --columns kind,x", "holds the kinds"),
            ("w.csv --by kind --transpose", "must come from a file"),
            ("p.csv --by short.txt", "3 rows need as many"),
            ("p.csv --by p.csv", "one column"),
        ],
    );
    folder.assert_refuses(
        "histogram --bins 2 --range 0:9",
        2,
        &[
            ("w.csv --other-by kind", "OTHER"),
            ("p.csv --by w.csv -o w.csv", "would replace the input"),
        ],
    );
}
